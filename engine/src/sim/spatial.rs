//! The public interface to hash grids, meshes and BVHs.

use std::path::Path;
use std::sync::Arc;

use glam::Vec3;
use weft_kernels::{Scalar, Type};

use super::Simulation;
use crate::array::{AnyArray, Array, Buffer, ElementType};
use crate::error::Result;
use crate::expr::{EntityId, Role, SpatialComponent, SpatialKind, Text, Value, at, invalid};
use crate::io::load_mesh;
use crate::program::VariableId;
use crate::spatial::{check_corners, check_triangles, read_cell, read_period};

/// A hash grid, a mesh or a bounding volume hierarchy, for [`Simulation::attach`]. Kernels take it as `&HashGrid`,
/// `&Mesh` or `&Bvh`.
///
/// An array of the same entity is given by its bare name, and any other as `entity.array`.
///
/// ```
/// use weft::glam::Vec2;
/// use weft::{Array, Device, Op, Simulation, Spatial, kernels};
///
/// let kernels = kernels! {
///     #[kernel]
///     fn count(neighbours: &mut Array<i32>, position: &Array<Vec2>, near: &HashGrid) {
///         for other in near.query(position[tid()], 1.5) {
///             if other != tid() { neighbours[tid()] += 1; }
///         }
///     }
/// };
/// let mut crowd = Simulation::new(&Device::cpu(), &kernels);
/// crowd.insert("people", "position", Array::from_slice(&[Vec2::ZERO, Vec2::X, Vec2::splat(9.0)])?)?;
/// crowd.insert("people", "neighbours", Array::<i32>::zeros([3])?)?;
/// crowd.attach("people", "near", Spatial::hash_grid("position", 1.5))?;
/// crowd.run(Op::kernel("count"))?;
/// assert_eq!(crowd.read::<i32>("neighbours")?, [1, 1, 0]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Spatial(Recipe);

#[derive(Clone, Debug)]
enum Recipe {
    HashGrid { points: Text, cell: Box<Value>, period: Box<Value> },
    Mesh { points: Text, triangles: Text },
    Bvh { lower: Text, upper: Text },
    Loaded(Box<[AnyArray; 2]>),
}

impl Spatial {
    /// A grid over 2-D or 3-D points. Queries are fastest when `cell` is about their radius.
    pub fn hash_grid(points: impl Into<Text>, cell: impl Into<Value>) -> Spatial {
        Spatial::periodic_hash_grid(points, cell, f64::INFINITY)
    }

    /// A grid whose space wraps. `period` is a length for each axis, or one for all. An infinite one does not wrap.
    pub fn periodic_hash_grid(points: impl Into<Text>, cell: impl Into<Value>, period: impl Into<Value>) -> Spatial {
        Spatial(Recipe::HashGrid {
            points: points.into(),
            cell: Box::new(cell.into()),
            period: Box::new(period.into()),
        })
    }

    /// A mesh over an array of 3-D points and one of `IVec3`.
    pub fn mesh(points: impl Into<Text>, triangles: impl Into<Text>) -> Spatial {
        Spatial(Recipe::Mesh { points: points.into(), triangles: triangles.into() })
    }

    /// A bounding volume hierarchy over 2-D or 3-D boxes, from an array of their lower corners and one of their upper
    /// ones.
    pub fn bvh(lower: impl Into<Text>, upper: impl Into<Text>) -> Spatial {
        Spatial(Recipe::Bvh { lower: lower.into(), upper: upper.into() })
    }

    /// A mesh that never moves, from an OBJ, PLY, STL, Gmsh or VTK file. `point` is `Vec3` or `DVec3`.
    pub fn load_mesh(path: impl AsRef<Path>, point: &ElementType) -> Result<Spatial> {
        let (points, triangles) = load_mesh(path.as_ref())?;
        let points = AnyArray::from(Array::from_slice(&points)?);
        let points = match point.0 {
            Type::Vector(Scalar::F32, 3) => points.convert::<Vec3>()?.into(),
            Type::Vector(Scalar::F64, 3) => points,
            _ => return Err(crate::array::invalid(format!("a mesh's points are `Vec3` or `DVec3`, not `{point}`"))),
        };
        Ok(Spatial(Recipe::Loaded(Box::new([points, Array::from_slice(&triangles)?.into()]))))
    }
}

impl Simulation {
    /// Attaches a hash grid, a mesh or a `Bvh` to an entity, replacing any component of that name. The arrays and
    /// parameters that it reads must exist. If they have changed, it is rebuilt before the next launch that takes it.
    pub fn attach(&mut self, entity: impl Into<Text>, name: impl Into<Text>, spatial: Spatial) -> Result<()> {
        let entity_name = entity.into();
        let name = name.into();
        let entity = self.owner(&entity_name, &name)?;
        let find = |array: &Text| {
            let id = self.state.names.find(array.as_str(), Some(entity), &array.location())?;
            let is_array = self.state.names.variables[id].entity.is_some();
            if !is_array || self.state.names.array(entity, name.as_str()) == Some(id) {
                return Err(invalid(format!("`{}` must name another array", array.as_str()), &array.location()));
            }
            Ok(id)
        };
        let (points, kind) = match spatial.0 {
            Recipe::HashGrid { points, cell, period } => {
                let [cell, period] = [cell, period].map(|value| Box::new(value.in_entity(entity_name.as_str())));
                (find(&points)?, SpatialKind::HashGrid { cell, period })
            }
            Recipe::Mesh { points, triangles } => (find(&points)?, SpatialKind::Mesh { triangles: find(&triangles)? }),
            Recipe::Bvh { lower, upper } => (find(&lower)?, SpatialKind::Bvh { upper: find(&upper)? }),
            Recipe::Loaded(arrays) => {
                let [points, triangles] = *arrays;
                let triangles = self.part(entity, &format!("{}.triangles", name.as_str()), triangles.0);
                (self.part(entity, &format!("{}.points", name.as_str()), points.0), SpatialKind::Mesh { triangles })
            }
        };
        let mut component = SpatialComponent {
            points,
            kind,
            fields: Vec::new(),
            structure: Default::default(),
            location: name.location(),
        };
        for field in 0..self.check_spatial(&component)? {
            let field = if field == 0 { name.as_str().to_owned() } else { format!("{}.{field}", name.as_str()) };
            component.fields.push(self.part(entity, &field, Buffer::zeros(Type::BOOL, &[0])?));
        }
        let id = component.fields[0];
        self.state.names.variables[id].role = Role::Spatial(Arc::new(component));
        Ok(())
    }

    /// The points and the triangles of a mesh. `name` is `entity.name`, or a bare name if that is unambiguous.
    pub fn mesh(&self, name: impl Into<Text>) -> Result<(&AnyArray, &AnyArray)> {
        let name = name.into();
        let storage = &self.state.storage;
        let id = self.state.names.find_component(name.as_str(), None, &name.location())?;
        match self.state.names.spatial(id).map(|component| (component.points, &component.kind)) {
            Some((points, SpatialKind::Mesh { triangles })) => Ok((storage.get(points), storage.get(*triangles))),
            _ => Err(invalid(format!("`{}` is not a `Mesh`", name.as_str()), &name.location())),
        }
    }

    /// The full name of each of an entity's meshes, with the names of the arrays of that entity which it is made of.
    #[doc(hidden)]
    pub fn meshes(&self, entity: impl Into<Text>) -> Result<Vec<(String, Vec<String>)>> {
        let entity = entity.into();
        let names = &self.state.names;
        let entity = Some(names.find_entity(entity.as_str(), &entity.location())?);
        let is_own = |id: &VariableId| names.variables[*id].entity == entity;
        let meshes = (0..names.variables.len()).filter(is_own).filter_map(|id| {
            let component = names.spatial(id)?;
            let SpatialKind::Mesh { triangles } = component.kind else { return None };
            let parts = [component.points, triangles].into_iter().filter(is_own);
            Some((names.full_name(id), parts.map(|part| names.variables[part].name.clone()).collect()))
        });
        Ok(meshes.collect())
    }

    /// Reports the mistakes that can be detected now, and returns the number of fields of the kernels' struct.
    fn check_spatial(&mut self, component: &SpatialComponent) -> Result<usize> {
        let mut input = |position: usize| {
            self.state.evaluate(|builder| {
                let fields = builder.spatial_type(component)?.field_types().count();
                Ok((builder.spatial_inputs(component)?[position], fields))
            })
        };
        let (second, fields) = input(1)?;
        match &component.kind {
            SpatialKind::HashGrid { cell, period } => {
                read_cell(&second).map_err(|error| at(error, &cell.location()))?;
                read_period(&input(2)?.0).map_err(|error| at(error, &period.location()))?;
            }
            SpatialKind::Bvh { .. } => {
                check_corners(&input(0)?.0, &second).map_err(|error| at(error, &component.location))?;
            }
            // If all the indices are equal, assume that a kernel will fill them in later.
            _ if second.bytes().chunks(4).all(|index| index == &second.bytes()[..4]) => {}
            SpatialKind::Mesh { .. } => {
                let points = self.state.storage.get(component.points).len();
                check_triangles(&second, points).map_err(|error| at(error, &component.location))?;
            }
        }
        Ok(fields)
    }

    pub(super) fn part(&mut self, entity: EntityId, name: &str, buffer: Buffer) -> VariableId {
        self.forget_plans();
        self.put(entity, name, buffer, Role::Part)
    }
}
