//! Finding the points and the triangles that an output writes or draws, and copying them.

use weft_kernels::{Scalar, Type};

use super::settings::prepare_numbers;
use crate::array::{Buffer, ElementType};
use crate::error::{Error, Result};
use crate::expr::{Text, Value, invalid, quoted, with_help};
use crate::sim::{Expression, Simulation};

/// Where points and triangles come from.
pub(super) enum Geometry {
    /// A `Mesh` component, by its full name.
    Mesh(String),
    Arrays(Expression, Option<Expression>),
}

pub(super) fn no_points(entity: &Text, arrays: &[String]) -> Error {
    let error =
        invalid(format!("the entity `{}` has no `position` to supply the points", entity.as_str()), &entity.location());
    with_help(error, format!("its arrays are {}; a grid is written as .vti, or drawn as an `image`", quoted(arrays)))
}

impl Geometry {
    /// An entity's geometry, and the names of the arrays that it uses: its `position` with the triangles over it, or
    /// else its mesh.
    pub fn of_entity(entity: &Text, simulation: &mut Simulation) -> Result<Option<(Geometry, Vec<String>)>> {
        let arrays = simulation.array_names(entity)?;
        let meshes = simulation.meshes(entity)?;
        let has_position = arrays.iter().any(|name| name == "position");
        if let Some((name, used)) =
            meshes.into_iter().find(|(_, used)| !has_position || used.contains(&"position".into()))
        {
            return Ok(Some((Geometry::Mesh(name), used)));
        } else if !has_position {
            return Ok(None);
        }
        let points = simulation.prepare_array(entity.as_str(), "position")?;
        check_points(&points, &entity.into())?;
        let mut used = vec!["position".to_string()];
        for name in arrays.into_iter().filter(|name| name == "triangle" || name == "triangles") {
            let triangles = simulation.prepare_array(entity.as_str(), &name)?;
            if is_triangle(&triangles.element_type().0) {
                used.push(name);
                return Ok(Some((Geometry::Arrays(points, Some(triangles)), used)));
            }
        }
        Ok(Some((Geometry::Arrays(points, None), used)))
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<(Buffer, Option<Buffer>)> {
        match self {
            Geometry::Mesh(name) => {
                let (points, triangles) = simulation.mesh(name)?;
                Ok((points.0.try_clone()?, Some(triangles.0.try_clone()?)))
            }
            Geometry::Arrays(points, triangles) => {
                let triangles = triangles.as_ref().map(|triangles| copy_of(triangles, simulation)).transpose()?;
                Ok((copy_of(points, simulation)?, triangles))
            }
        }
    }
}

/// An expression of points, or a plain list of coordinates such as `[[0, 0], [1, 2]]`.
pub(super) fn prepare_points(value: &Value, simulation: &mut Simulation) -> Result<Expression> {
    let points = prepare_numbers(value, simulation)?;
    let is_plain = points.is_weakly_typed() && points.element_type().0.leaf_count() == 1;
    match points.shape() {
        Some(&[.., len @ (2 | 3)]) if is_plain => {
            simulation.prepare_as(value.clone(), &ElementType(Type::Vector(Scalar::F64, len as u32)))
        }
        _ => check_points(&points, value).map(|()| points),
    }
}

/// A fourth number, which is often a mass or padding, is ignored.
fn check_points(points: &Expression, location: &Value) -> Result<()> {
    match &points.element_type().0 {
        ty if ty.scalar().is_some() && ty.leaf_count() <= 4 => Ok(()),
        other => Err(invalid(format!("points are 2-D or 3-D vectors, not `{other}`"), &location.location())),
    }
}

pub(super) fn is_triangle(ty: &Type) -> bool {
    ty.leaf_count() == 3 && ty.scalar().is_some_and(|scalar| scalar.is_integer())
}

/// Only the first shard writes frames, so only it gathers them.
pub(super) fn copy_of(expression: &Expression, simulation: &mut Simulation) -> Result<Buffer> {
    simulation.sharded_value(expression)?.0.into_whole_on_first()
}
