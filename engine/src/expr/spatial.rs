//! The instructions that keep hash grids, meshes and trees of boxes up to date.

use weft_kernels::{Scalar, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::component::{SpatialComponent, SpatialKind};
use super::term::Term;
use crate::error::{Error, Result};
use crate::ops::Rebuild;
use crate::program::{Kind, Shape, Slot};

/// The float type for a cell size or a period. An `f32` stays one, so that a GPU without `f64` can store it.
fn float_for(length: &Term) -> Scalar {
    if length.ty.scalar() == Some(Scalar::F32) && !length.is_weak { Scalar::F32 } else { Scalar::F64 }
}

impl Builder<'_> {
    /// The type that a kernel sees.
    pub fn spatial_type(&self, component: &SpatialComponent) -> Result<Type> {
        let ids = match component.kind {
            SpatialKind::HashGrid { .. } => [component.points; 2],
            SpatialKind::Mesh { triangles: second } | SpatialKind::Bvh { upper: second } => [component.points, second],
        };
        let types = ids.map(|id| (self.scope.buffer)(id).ty());
        let arguments = component.kind.structured().type_arguments(types[0], types[1]).map_err(|(input, wanted)| {
            let name = self.scope.names.full_name(ids[input]);
            let message = format!("a `{}` cannot be made from `{name}`, of `{}`", component.kind.name(), types[input]);
            with_help(invalid(message, &component.location), format!("its {wanted}"))
        })?;
        self.scope.compiler.program.builtin_struct(component.kind.name(), arguments).map_err(Error::invalid)
    }

    /// The slots of the points, and of the cell size and the period, the triangles or the upper corners.
    pub fn spatial_inputs(&mut self, component: &SpatialComponent) -> Result<Vec<Slot>> {
        let points = self.slot_of(component.points)?;
        let what = format!("a `{}`", component.kind.name());
        self.refuse_sharded(points, &what, &component.location)?;
        let (cell, period) = match &component.kind {
            SpatialKind::Mesh { triangles: second } | SpatialKind::Bvh { upper: second } => {
                let second = self.slot_of(*second)?;
                self.refuse_sharded(second, &what, &component.location)?;
                return Ok(vec![points, second]);
            }
            SpatialKind::HashGrid { cell, period } => (self.lower(cell)?, self.lower(period)?),
        };
        let is_one_length = period.ty.as_scalar().is_some() && period.shape == Shape::SINGLE;
        let float = float_for(&period);
        let lengths = if is_one_length { Type::Scalar(float) } else { self.slots[points].ty.with_scalar(float) };
        let size = Type::Scalar(float_for(&cell));
        let location = period.location.clone();
        let explain = |error| with_help(at(error, &location), "`period` has a length for each axis of the points");
        Ok(vec![points, self.store_as(cell, &size)?, self.store_as(period, &lengths).map_err(explain)?])
    }

    /// Adds the instructions that rebuild the component if necessary, and returns the slot of each of its fields.
    pub fn spatial_fields(&mut self, component: &SpatialComponent) -> Result<Vec<Slot>> {
        let element = |ty: &Type| if let Type::Array(element, _) = ty { Type::clone(element) } else { ty.clone() };
        let elements: Vec<Type> = self.spatial_type(component)?.field_types().map(element).collect();
        let slots: Vec<Slot> = component.fields.iter().map(|&id| self.slot_of(id)).collect::<Result<_>>()?;
        let (inputs, mut code) = self.capture_code(|builder| builder.spatial_inputs(component))?;
        let rebuild = Rebuild {
            kind: component.kind.structured(),
            elements,
            structure: component.structure.clone(),
            is_for_gpu: self.scope.device.is_gpu(),
            location: component.location.clone(),
        };
        code.push(self.instruction(Kind::call(rebuild, inputs, slots.clone()), &component.location));
        self.push_cached(code);
        Ok(slots)
    }
}
