//! The instructions that keep hash grids, meshes and trees of boxes up to date.

use weft_kernels::{Scalar, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::component::{SpatialComponent, SpatialKind};
use super::term::Term;
use crate::error::{Error, Result};
use crate::ops::Rebuild;
use crate::program::{Kind, Shape, Slot};
use crate::spatial::Structured;

/// The float that a cell's size or a period is kept in. An `f32` stays one, so that a GPU without `f64` can keep it.
fn float_for(length: &Term) -> Scalar {
    if length.ty.scalar() == Some(Scalar::F32) && !length.plain { Scalar::F32 } else { Scalar::F64 }
}

impl Builder<'_> {
    /// The type that a kernel sees.
    pub fn spatial_type(&self, component: &SpatialComponent) -> Result<Type> {
        let ty_of = |id| (self.scope.buffer)(id).ty();
        let refuse = |id, wanted: &str| {
            let (name, kind) = (self.scope.names.full_name(id), component.kind.name());
            let error =
                invalid(format!("a `{kind}` cannot be made from `{name}`, of `{}`", ty_of(id)), &component.place);
            Err(with_help(error, format!("its {wanted}")))
        };
        let arguments = match (&component.kind, ty_of(component.points)) {
            (SpatialKind::Mesh { triangles }, _) if *ty_of(*triangles) != Type::Vector(Scalar::I32, 3) => {
                return refuse(*triangles, "triangles must be `IVec3`");
            }
            (SpatialKind::Mesh { .. }, Type::Vector(scalar @ (Scalar::F32 | Scalar::F64), 3)) => {
                vec![Type::Scalar(*scalar)]
            }
            (SpatialKind::Mesh { .. }, _) => return refuse(component.points, "points must be `Vec3` or `DVec3`"),
            (SpatialKind::Bvh { upper }, lower) if ty_of(*upper) != lower => {
                return refuse(*upper, &format!("upper corners must have the type of the lower ones, `{lower}`"));
            }
            (_, Type::Vector(scalar @ (Scalar::F32 | Scalar::F64), len @ (2 | 3))) => {
                vec![Type::Scalar(*scalar), Type::Const(i64::from(*len))]
            }
            (SpatialKind::Bvh { .. }, _) => {
                return refuse(component.points, "corners must be `Vec2`, `Vec3`, `DVec2` or `DVec3`");
            }
            _ => return refuse(component.points, "points must be `Vec2`, `Vec3`, `DVec2` or `DVec3`"),
        };
        self.scope.compiler.program.builtin_struct(component.kind.name(), arguments).map_err(Error::invalid)
    }

    /// The slots of the points, and of the cell size and the period, the triangles or the upper corners.
    pub fn spatial_inputs(&mut self, component: &SpatialComponent) -> Result<Vec<Slot>> {
        let points = self.slot_of(component.points)?;
        let what = format!("a `{}`", component.kind.name());
        self.refuse_sharded(points, &what, &component.place)?;
        let (cell, period) = match &component.kind {
            SpatialKind::Mesh { triangles: second } | SpatialKind::Bvh { upper: second } => {
                let second = self.slot_of(*second)?;
                self.refuse_sharded(second, &what, &component.place)?;
                return Ok(vec![points, second]);
            }
            SpatialKind::HashGrid { cell, period } => (self.lower(cell)?, self.lower(period)?),
        };
        let is_one_length = period.ty.as_scalar().is_some() && period.shape == Shape::SINGLE;
        let float = float_for(&period);
        let lengths = if is_one_length { Type::Scalar(float) } else { self.slots[points].ty.with_scalar(float) };
        let size = Type::Scalar(float_for(&cell));
        let place = period.place.clone();
        let explain = |error| with_help(at(error, &place), "`period` has a length for each axis of the points");
        Ok(vec![points, self.store_as(cell, &size)?, self.store_as(period, &lengths).map_err(explain)?])
    }

    /// Adds the instructions that rebuild it if need be, and gives the slot of each of its fields.
    pub fn spatial_fields(&mut self, component: &SpatialComponent) -> Result<Vec<Slot>> {
        let element = |ty: &Type| if let Type::Array(element, _) = ty { Type::clone(element) } else { ty.clone() };
        let elements: Vec<Type> = self.spatial_type(component)?.field_types().map(element).collect();
        let slots: Vec<Slot> = component.fields.iter().map(|&id| self.slot_of(id)).collect::<Result<_>>()?;
        let (inputs, mut code) = self.apart(|builder| builder.spatial_inputs(component))?;
        let kind = match component.kind {
            SpatialKind::HashGrid { .. } => Structured::HashGrid,
            SpatialKind::Mesh { .. } => Structured::Mesh,
            SpatialKind::Bvh { .. } => Structured::Bvh,
        };
        let rebuild = Rebuild {
            kind,
            elements,
            structure: component.structure.clone(),
            is_for_gpu: self.scope.device.is_gpu(),
            place: component.place.clone(),
        };
        code.push(self.instruction(Kind::call(rebuild, inputs, slots.clone()), &component.place));
        self.push_cached(code);
        Ok(slots)
    }
}
