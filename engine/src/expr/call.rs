//! Lowers calls of operations. An operation's rules say how to handle sharded operands.

use std::any::Any;
use std::sync::Arc;

use weft_kernels::{Location, Type};

use super::builder::{Builder, invalid};
use super::term::{Form, Term};
use crate::error::Result;
use crate::ops::{self, Function, Operand, Parameter};
use crate::program::{Call, Kind, Operation, Shape, Slot};

impl Builder<'_> {
    /// Calls an operation that has one output. If the inputs are constant, a varying shape may become known.
    pub fn result_of(
        &mut self,
        operation: impl Operation,
        inputs: Vec<Slot>,
        ty: &Type,
        shape: &Shape,
        location: &Location,
    ) -> Result<Term> {
        self.result_of_shared(Arc::new(operation), inputs, ty, shape, location)
    }

    fn result_of_shared(
        &mut self,
        operation: Arc<dyn Operation>,
        mut inputs: Vec<Slot>,
        ty: &Type,
        shape: &Shape,
        location: &Location,
    ) -> Result<Term> {
        if let Some(output) = self.call_on_shards(&operation, &mut inputs, (ty, shape), location)? {
            return Ok(Term::new(ty.clone(), shape.clone(), Form::Stored(output), location));
        }
        let output = self.temporary(ty, shape, location)?;
        let is_shaped_beforehand = shape.known().is_none() && (&*operation as &dyn Any).is::<ops::Convert>();
        let call = Kind::Call(Call { operation, inputs: inputs.clone(), outputs: vec![output] });
        if is_shaped_beforehand {
            self.emit(Kind::call(ops::Resize::Like, inputs, vec![output]), location);
            self.emit(call, location);
        } else {
            self.compute(call, location)?;
        }
        Ok(self.term_of(output, location))
    }

    /// Lowers a call of an `ops::Function`. `terms` has one for each of its parameters.
    pub(super) fn call_operation(
        &mut self,
        function: &Function,
        terms: Vec<Term>,
        axis: Option<usize>,
        location: &Location,
    ) -> Result<Term> {
        let is_weak = function.keeps_weak_type && terms[0].is_weak;
        let first = terms[0].clone();
        let mut inputs = Vec::new();
        let mut operands = Vec::new();
        for (term, parameter) in terms.into_iter().zip(function.parameters) {
            let term = match parameter {
                Parameter::Numbers if term.ty == Type::BOOL => term.wrapped("", " as i32", Type::I32),
                Parameter::Array | Parameter::Numbers => self.spread_list(term)?,
                Parameter::LikeFirst => self.convert(term, &first.ty)?,
                Parameter::Corner => term,
            };
            let (slot, corner) = match parameter {
                Parameter::Corner => self.corner(&first, term.clone())?,
                _ => (self.store(&term)?, None),
            };
            inputs.push(slot);
            operands.push(Operand {
                summary: term.summary(),
                ty: term.ty,
                shape: term.shape,
                corner,
                location: term.location,
                is_on_gpu: self.scope.device.is_gpu(),
            });
        }
        let resolved = (function.resolve)(&operands, axis)?;
        Ok(self.result_of_shared(resolved.operation, inputs, &resolved.ty, &resolved.shape, location)?.weak_if(is_weak))
    }

    /// A list with one integer for each axis of `array`, and its value if that is constant.
    fn corner(&mut self, array: &Term, list: Term) -> Result<(Slot, Option<Vec<usize>>)> {
        let location = list.location.clone();
        let (slot, count) = self.store_counts(list)?;
        if count != array.shape.rank() {
            let message = format!("expected one index for each axis of {}, found {count}", array.summary());
            return Err(invalid(message, &location));
        }
        Ok((slot, self.constant_counts(slot, &location)?))
    }
}
