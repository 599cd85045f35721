//! Lowers a `set` entry, and the assignment that a call's `into` shares with it.

use weft_kernels::{Location, Type};

use super::planner::{Planner, Task, labelled};
use super::targets::{set_target, sparse_target};
use crate::error::Result;
use crate::expr::{Builder, Computed, EntityId, STEP, SparseComponent, Term, Text, Value, invalid};
use crate::program::{I64, VariableId};

impl Planner<'_, '_> {
    pub(super) fn set(
        &mut self,
        target: &Text,
        value: &Value,
        resize: bool,
        default_entity: Option<EntityId>,
    ) -> Result<Task> {
        let names = self.builder.scope.names;
        let matrix = sparse_target(names, target, default_entity);
        let id = matrix.map_or_else(|| set_target(names, target, default_entity), |matrix| Ok(matrix.values))?;
        let outer = std::mem::replace(&mut self.builder.entity, default_entity);
        let lowered = self.builder.capture_code(|builder| match matrix {
            Some(matrix) => {
                builder.lower_any(value).and_then(|new| assign_sparse(builder, matrix, new, &value.location()))
            }
            None => assign(builder, id, &target.location(), resize, |builder, ty| builder.lower_as(value, ty)),
        });
        self.builder.entity = outer;
        Ok(labelled(lowered?.1, format!("set {}", names.full_name(id)), None))
    }
}

pub(super) fn assign_sparse(
    builder: &mut Builder,
    component: &SparseComponent,
    value: Computed,
    location: &Location,
) -> Result<()> {
    let target = builder.sparse_component(component, location)?;
    let note = format!("while setting `{}`, {}", builder.scope.names.full_name(component.values), target.summary());
    builder.assign_sparse(&target, value, location).map_err(|error| error.map(|error| error.note(note)))
}

/// Assigns to an array or a parameter. `lower` takes the target's type, and returns the value.
pub(super) fn assign(
    builder: &mut Builder,
    id: VariableId,
    location: &Location,
    resize: bool,
    lower: impl FnOnce(&mut Builder, &Type) -> Result<Term>,
) -> Result<()> {
    let names = builder.scope.names;
    let name = names.full_name(id);
    if id == STEP {
        return Err(invalid("`step` is counted by the simulation, and cannot be set", location));
    } else if resize && names.variables[id].entity.is_none() {
        return Err(invalid(format!("only an array can be resized, and `{name}` is a parameter"), location));
    }
    let assigned = builder.variable(id, location).and_then(|target| {
        let term = lower(builder, &target.ty)?;
        if resize { builder.assign_resizing(&target, term) } else { builder.assign(&target, term) }
    });
    let ty = (builder.scope.buffer)(id).ty();
    let note = match names.variables[id].is_weak && *ty == I64 {
        true => format!("`{name}` keeps its type, and it starts as an integer: for a float, write a decimal point"),
        false => format!("while setting `{name}`, which holds `{ty}`"),
    };
    assigned.map_err(|error| error.map(|error| error.note(note)))
}
