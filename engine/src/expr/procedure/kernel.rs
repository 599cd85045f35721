//! Lowers a call of a kernel from a procedure, which launches it.

use std::sync::Arc;

use weft_kernels::{Argument, Parameter, Template};

use super::call::{CallSite, wrong_count};
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Hold, Object, Operand, Place};
use crate::expr::launch::{Bound, refuse_unfit};
use crate::expr::term::Form;
use crate::program::Label;

impl Builder<'_> {
    pub(super) fn call_kernel(&mut self, overloads: &[Template], site: CallSite) -> Result<()> {
        let CallSite { operands, over, location } = site;
        let mut candidates = Vec::new();
        let mut first_error = None;
        for template in overloads.iter().filter(|template| template.parameters().len() == operands.len()) {
            let pairs = template.parameters().iter().zip(&operands);
            match pairs.map(|(parameter, operand)| self.bind_operand(parameter, operand)).collect::<Result<Vec<_>>>() {
                Ok(bound) => candidates.push((template, bound)),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        if candidates.is_empty() {
            let name = format!("`{}`", overloads[0].name());
            return Err(first_error
                .unwrap_or_else(|| wrong_count(&name, overloads[0].parameters().len(), operands.len(), &location)));
        }
        let describe = |(parameter, bound): (&Parameter, &Bound)| match (bound, bound.argument(parameter)) {
            (Bound::Term(term, _), Argument::Array(element, rank)) if term.is_weak => {
                Argument::WeakArray(element, rank)
            }
            (_, argument) => argument,
        };
        let arguments =
            candidates.iter().map(|(template, bound)| template.parameters().iter().zip(bound).map(describe).collect());
        let arguments: Vec<Vec<Argument>> = arguments.collect();
        let choices: Vec<_> =
            candidates.iter().zip(&arguments).map(|(found, arguments)| (found.0, &arguments[..])).collect();
        let launched_here = |error: Error| error.map(|error| error.label(location.clone(), "launched here"));
        let (index, instance) = Template::instantiate(&choices).map_err(Error::invalid).map_err(launched_here)?;
        let (template, mut bound) = candidates.swap_remove(index);

        // An argument that is not a whole variable of the right type is passed through a copy.
        let mut copies = Vec::new();
        for ((parameter, bound), operand) in template.parameters().iter().zip(&mut bound).zip(&operands) {
            let Bound::Term(term, code) = bound else { continue };
            let param = instance.params().iter().find(|param| param.name == parameter.name);
            let element = &param.expect("only a grid, a mesh or a matrix has other names").element;
            self.evaluation.learn_type(term, element.scalar());
            if parameter.is_array {
                let (converted, more) = self.capture_code(|builder| builder.convert(term.clone(), element))?;
                code.extend(more);
                *term = converted;
            }
            let Some(place) = operand.place().filter(|_| parameter.mutable) else { continue };
            if term.slot().is_none() || term.slot() != self.evaluation.slot_of_variable(place.variable) {
                self.code.append(code);
                let slot = self.temporary_in(&term.ty, &term.shape, self.slab_of(term), &operand.location)?;
                self.slots[slot].is_reassigned = true;
                let copy = self.term_of(slot, &operand.location);
                self.assign_in_its_shape(&copy, term.clone())?;
                term.clone_from(&copy);
                copies.push((place, copy));
            }
        }
        self.copy_what_is_overwritten(template.parameters(), &operands, &mut bound)?;
        let over = over.map(|term| (term, Vec::new()));
        // In a profile, a launch has its kernel's name, as an entry's does.
        let entity = self.entity.map(|entity| self.scope.names.entities[entity].clone());
        let outer = self.label.replace(Arc::new(Label { name: instance.name().to_owned(), entity }));
        let launched = self.launch_instance(template, &instance, bound, over, &location);
        self.label = outer;
        launched?;
        for (place, copy) in copies {
            let is_weak = self.storage_of(place)?.is_weak;
            self.write_place(&Place { hold: Hold::Lent, ..place.clone() }, copy.weak_if(is_weak))?;
        }
        Ok(())
    }

    /// An expression such as `if is_first { a } else { b }` may turn out to be the very array that the kernel writes.
    /// It is a value, so the kernel reads a copy. A variable or a `&` is passed by reference, and so is refused later.
    fn copy_what_is_overwritten(
        &mut self,
        parameters: &[Parameter],
        operands: &[Operand],
        bound: &mut [Bound],
    ) -> Result<()> {
        let mut written = Vec::new();
        let mut values = Vec::new();
        for ((parameter, operand), bound) in parameters.iter().zip(operands).zip(bound) {
            let (term, code) = match bound {
                Bound::Term(term, code) if parameter.is_array => (term, code),
                Bound::Sparse(matrix, code) => (&mut matrix.values, code),
                _ => continue,
            };
            if parameter.mutable {
                written.extend(term.slot());
            } else if operand.place().is_none() && !operand.location.text().starts_with('&') {
                values.push((term, code));
            }
        }
        for (term, code) in values {
            if term.slot().is_some_and(|slot| written.contains(&slot)) {
                let (copy, more) = self.capture_code(|builder| builder.copy(term))?;
                code.extend(more);
                term.form = Form::Stored(copy);
            }
        }
        Ok(())
    }

    fn bind_operand(&mut self, parameter: &Parameter, operand: &Operand) -> Result<Bound<'static>> {
        let location = &operand.location;
        match &operand.value {
            Object::Spatial(component) if parameter.is_spatial => {
                return Ok(Bound::Spatial(component.clone(), self.spatial_type(component)?));
            }
            other if parameter.is_spatial => {
                let message = format!("{} is given for `{}`", other.summary(), parameter.location.text());
                return Err(with_help(
                    invalid(message, location),
                    "take the grid, the mesh or the `Bvh` as a parameter, and pass that on",
                ));
            }
            Object::Function(_) => {
                let help = "call the closure here on whole arrays, and give the kernel the result";
                return Err(with_help(invalid("a launch cannot give a kernel a closure", location), help));
            }
            _ if parameter.mutable && operand.place().is_none() => {
                return Err(self.cannot_write(&operand.value, location));
            }
            other if parameter.is_sparse => {
                let Some(matrix) = self.sparse_of(other, location)? else {
                    let message = format!("{} is given for `{}`", other.summary(), parameter.location.text());
                    return Err(invalid(message, location));
                };
                return Ok(Bound::Sparse(Box::new(matrix), Vec::new()));
            }
            _ => {}
        }
        let (term, code) = self.capture_code(|builder| {
            let term = builder.term(operand.value.clone(), location)?;
            if parameter.is_array { builder.spread_list(term) } else { Ok(term) }
        })?;
        refuse_unfit(parameter, &term, location.text())?;
        Ok(Bound::Term(term, code))
    }
}
