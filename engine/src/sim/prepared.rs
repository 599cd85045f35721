//! A prepared expression, which is kept so that it can be lowered again whenever the stages are.

use weft_kernels::Type;

use super::state::{Compiled, Lowered};
use crate::array::Slab;
use crate::error::Result;
use crate::expr::{Builder, Term, Value};
use crate::program::{Shape, Slot, VariableId};

pub(super) struct Prepared {
    pub value: Value,
    pub purpose: Purpose,
    pub compiled: Option<Compiled>,
    /// What the last compilation found.
    pub term: Option<Found>,
}

pub(super) enum Purpose {
    /// The value, perhaps converted to elements of this type.
    Value(Option<Type>),
    /// This array, whose name need not be an expression.
    Array(VariableId),
    /// The value, which is unspecified while it needs the `min` or `max` of an empty array.
    Column,
    /// Whether a `Column` currently has no value.
    IsMissing,
}

pub(super) struct Found {
    pub ty: Type,
    pub shape: Shape,
    pub is_weak: bool,
    pub slab: Option<Slab>,
    pub may_be_missing: bool,
}

impl Prepared {
    pub fn lower(&self, builder: &mut Builder) -> Result<Lowered<Found>> {
        let (slot, found) = match &self.purpose {
            Purpose::Value(element) => lower(builder, &self.value, element.as_ref()),
            Purpose::Array(id) => builder.variable(*id, &self.value.location()).and_then(|term| store(builder, term)),
            Purpose::Column => {
                builder.compared_lengths = Some(Vec::new());
                lower(builder, &self.value, None)
            }
            Purpose::IsMissing => builder.lacks_extreme(&self.value).and_then(|term| store(builder, term)),
        }?;
        Ok((Some(slot), found))
    }
}

pub(super) fn lower(builder: &mut Builder, value: &Value, element: Option<&Type>) -> Result<(Slot, Found)> {
    let term = match element {
        Some(ty) => builder.lower_as(value, ty)?,
        None => {
            let term = builder.lower(value)?;
            builder.spread_list(term)?
        }
    };
    store(builder, term)
}

fn store(builder: &mut Builder, term: Term) -> Result<(Slot, Found)> {
    let slot = builder.store(&term)?;
    let may_be_missing = builder.compared_lengths.as_ref().is_some_and(|lengths| !lengths.is_empty());
    let slab = builder.slab(slot).cloned();
    Ok((slot, Found { ty: term.ty, shape: term.shape, is_weak: term.is_weak, slab, may_be_missing }))
}
