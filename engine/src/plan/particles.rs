//! Lowers `keep`, `reorder` and `append`: entries that remove, permute or add elements in several arrays at once.

use weft_kernels::{Location, Scalar, Type};

use super::planner::{Planner, Task, labelled};
use super::targets::listed_arrays;
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::expr::{Builder, EntityId, Term, Text, Value, invalid, with_help};
use crate::ops;
use crate::program::{Kind, Shape, Slot};

impl Planner<'_, '_> {
    pub(super) fn keep(&mut self, mask: &Value, arrays: &[Text], default_entity: Option<EntityId>) -> Result<Task> {
        self.task("keep", default_entity, |builder| {
            let mask = one_axis(builder, mask, "the mask of `keep`")?;
            if mask.ty != Type::BOOL {
                let error =
                    invalid(format!("a mask is an array of `bool`, and this is {}", mask.summary()), &mask.location);
                return Err(with_help(error, "compare the elements, as in `keep = \"age < 10.0\"`"));
            }
            let location = mask.location.clone();
            let mask = builder.store(&mask)?;
            let mask = builder.whole(mask, &location)?;
            let mut selection = vec![mask];
            // A GPU then scans the mask, and the host waits for the new length, once for all the arrays.
            if builder.scope.device.is_gpu() {
                let positions =
                    builder.result_of(ops::TruePositions, vec![mask], &Type::I32, &Shape::Varying(1), &location)?;
                selection.push(builder.store(&positions)?);
            }
            // The mask may be one of the arrays, so none changes before all have been filtered.
            let mut swaps = Vec::new();
            for array in terms(builder, arrays, &location)? {
                let slot = builder.store(&array)?;
                let inputs = [&[slot], &selection[..]].concat();
                let kept = builder.result_of(ops::Filter, inputs, &array.ty, &Shape::Varying(1), &location)?;
                swaps.push(Kind::Swap(slot, builder.store(&kept)?));
            }
            swaps.into_iter().for_each(|swap| builder.emit(swap, &location));
            Ok(())
        })
    }

    pub(super) fn reorder(&mut self, order: &Value, arrays: &[Text], default_entity: Option<EntityId>) -> Result<Task> {
        self.task("reorder", default_entity, |builder| {
            let order = one_axis(builder, order, "the order of `reorder`")?;
            let location = order.location.clone();
            let is_weak = order.is_weak && order.has_scalar(Scalar::is_integer);
            let order = if is_weak { builder.convert(order, &Type::I32)? } else { order };
            // Copy the order, since it may be one of the arrays being reordered.
            let slot = builder.copy(&order)?;
            let order = builder.term_of(slot, &location);
            for array in terms(builder, arrays, &location)? {
                if let Some((held, given)) =
                    array.shape.known().zip(order.shape.known()).filter(|(held, given)| held != given)
                {
                    let error =
                        invalid(format!("`reorder` has {} positions for {} elements", given[0], held[0]), &location);
                    return Err(with_help(error, "give one position for each element, as `argsort` does"));
                }
                let gathered = builder.gather(array.clone(), order.clone(), &location)?;
                builder.assign(&array, gathered)?;
            }
            Ok(())
        })
    }

    pub(super) fn append(
        &mut self,
        source: &Text,
        target: &Text,
        arrays: &[Text],
        fills: &[(Text, Value)],
    ) -> Result<Task> {
        let names = self.builder.scope.names;
        let location = source.location();
        let from = names.find_entity(source.as_str(), &location)?;
        let to = names.find_entity(target.as_str(), &target.location())?;
        self.task("append", Some(to), |builder| {
            let mut given = Vec::new();
            let mut lacking = Vec::new();
            for id in listed_arrays(names, arrays, Some(to))? {
                let array = builder.variable(id, &location)?;
                let name = &names.variables[id].name;
                if names.array(from, name).is_some() {
                    let new = builder.variable(names.find_array(from, name, &location)?, &location)?;
                    let new = builder.convert(new, &array.ty);
                    let explain = |error: Error| error.map(|error| error.note(format!("while appending to `{name}`")));
                    given.push((array, new.map_err(explain)?));
                } else {
                    let fill = fills.iter().rev().find(|(filled, _)| filled.as_str() == name);
                    lacking.push((array, fill.map(|(_, value)| value)));
                }
            }
            let Some((_, model)) = given.first().cloned() else {
                let message =
                    format!("`{}` has none of the arrays that it should add to `{}`", source.as_str(), target.as_str());
                return Err(with_help(invalid(message, &location), "give it an array with the name of one of those"));
            };
            let mut additions = Vec::new();
            for (array, new) in given {
                // An entity may be appended to itself.
                let new = if from == to { builder.copy(&new)? } else { builder.store(&new)? };
                additions.push((array, builder.whole(new, &location)?));
            }
            if additions.len() > 1 {
                builder.require_same_shape(additions.iter().map(|(_, new)| *new).collect(), &location);
            }
            for (array, fill) in lacking {
                let new = filled_like(builder, &model, additions[0].1, &array.ty, fill)?;
                additions.push((array, new));
            }
            additions.into_iter().try_for_each(|(array, new)| extend(builder, &array, new))
        })
    }

    fn task(
        &mut self,
        name: &str,
        default_entity: Option<EntityId>,
        build: impl FnOnce(&mut Builder) -> Result<()>,
    ) -> Result<Task> {
        let outer = std::mem::replace(&mut self.builder.entity, default_entity);
        let lowered = self.builder.capture_code(build);
        self.builder.entity = outer;
        let entity = default_entity.map(|entity| self.builder.scope.names.entities[entity].clone());
        Ok(labelled(lowered?.1, name.to_owned(), entity))
    }
}

fn one_axis(builder: &mut Builder, value: &Value, what: &str) -> Result<Term> {
    let term = builder.lower(value)?;
    let term = builder.spread_list(term)?;
    if term.shape.rank() != 1 {
        return Err(invalid(format!("{what} is an array of one axis, and this is {}", term.summary()), &term.location));
    }
    Ok(term)
}

/// The listed arrays, which have one axis.
fn terms(builder: &mut Builder, arrays: &[Text], location: &Location) -> Result<Vec<Term>> {
    let names = builder.scope.names;
    let mut terms = Vec::new();
    for id in listed_arrays(names, arrays, builder.entity)? {
        let term = builder.variable(id, location)?;
        if term.shape.rank() != 1 {
            return Err(invalid(
                format!("`{}` should have one axis, and is {}", names.full_name(id), term.summary()),
                location,
            ));
        }
        terms.push(term);
    }
    Ok(terms)
}

/// New elements in the shape of `model`, which is stored in `slot`. They are `fill` if that is a single value, or else
/// zero.
fn filled_like(builder: &mut Builder, model: &Term, slot: Slot, ty: &Type, fill: Option<&Value>) -> Result<Slot> {
    let location = &model.location;
    let lowered = fill.map(|fill| builder.capture_code(|builder| builder.lower_as(fill, ty))).transpose()?;
    let value = match lowered.filter(|(term, _)| term.is_single()) {
        Some((term, code)) => {
            builder.code.extend(code);
            term
        }
        None => builder.constant(Buffer::zeros(ty.clone(), &[])?, location),
    };
    let value = builder.store(&value)?;
    let new = builder.temporary(ty, &model.shape, location)?;
    if model.shape.known().is_none() {
        builder.emit(Kind::call(ops::Resize::Like, vec![slot], vec![new]), location);
    }
    builder.emit(Kind::call(ops::Copy, vec![value], vec![new]), location);
    Ok(new)
}

fn extend(builder: &mut Builder, array: &Term, new: Slot) -> Result<()> {
    let location = &array.location;
    if builder.slots[new].shape.rank() != array.shape.rank() {
        return Err(invalid(
            format!("cannot append {} to {}", builder.term_of(new, location).summary(), array.summary()),
            location,
        ));
    }
    let slot = builder.store(array)?;
    builder.emit(Kind::call(ops::Append, vec![new], vec![slot]), location);
    Ok(())
}
