//! Calls of closures with arguments that the engine supplies, and trials: calls that are lowered only to check them and
//! learn the result's type.

use weft_kernels::{Location, Scalar};

use super::call::CallSite;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Object, Operand};
use crate::expr::term::Term;
use crate::program::{Block, access};

impl Builder<'_> {
    pub(super) fn call_with<const N: usize>(
        &mut self,
        function: &Object,
        terms: [Term; N],
        location: &Location,
    ) -> Flow<Object> {
        let operand = |term: Term| {
            let location = term.location.clone();
            Operand { value: Object::Value(term.clone()), unread: Object::Value(term), location }
        };
        let site = CallSite { operands: terms.map(operand).into(), over: None, location: location.clone() };
        self.call_object(function.clone(), site)
    }

    pub(super) fn call_on_terms<const N: usize>(
        &mut self,
        function: &Object,
        terms: [Term; N],
        location: &Location,
    ) -> Flow<Term> {
        let result = self.call_with(function, terms, location)?;
        Ok(self.term(result, location)?)
    }

    /// The value or array that a closure would return.
    pub(super) fn try_closure<const N: usize>(&mut self, closure: &Operand, terms: [Term; N]) -> Result<Term> {
        let (result, _) = self.trial(closure, terms)?;
        self.tried_term(result, &closure.location)
    }

    /// What a closure would return. It must not change what it captures, since a gradient calls it at other times, and
    /// more often, than an ordinary run does.
    pub(super) fn try_unchanging<const N: usize>(&mut self, closure: &Operand, terms: [Term; N]) -> Result<Object> {
        let (result, code) = self.trial(closure, terms)?;
        let touched = access(&code);
        let mut variable_slots =
            closure.value.writable().into_iter().filter_map(|variable| self.evaluation.slot_of_variable(variable));
        if variable_slots.any(|slot| touched.get(&slot) == Some(&true)) {
            let error = invalid("this closure changes a variable that it captures", &closure.location);
            return Err(with_help(error, "let it change a copy of its own, as after `let mut copy = variable;`"));
        }
        Ok(result)
    }

    /// The result of a trial as one value or one array.
    pub(super) fn tried_term(&mut self, result: Object, location: &Location) -> Result<Term> {
        self.capture_code(|builder| builder.term(result, location)).map(|(term, _)| term)
    }

    fn trial<const N: usize>(&mut self, closure: &Operand, terms: [Term; N]) -> Result<(Object, Block)> {
        let Operand { value, location, .. } = closure;
        let facts = self.evaluation.facts.clone();
        let lowered = self.nested(|builder| builder.call_with(value, terms, location));
        self.evaluation.facts = facts;
        let (result, code) = lowered?;
        Ok((result.ok_or_else(|| invalid("this never gives a value", location))?, code))
    }

    /// Reads an array argument. If it is weakly typed, it takes the float type that the closure returns for it.
    pub(super) fn typed_by(&mut self, closure: &Operand, array: &Operand) -> Result<Term> {
        let array = self.operand_term(array).and_then(|term| self.spread_list(term))?;
        if !array.is_weak || array.is_single() {
            return Ok(array);
        }
        let floats = self.convert(array.clone(), &array.ty.with_scalar(Scalar::F64))?.weak_if(true);
        let image = self.try_closure(closure, [floats])?;
        let ty = array.ty.with_scalar(image.ty.scalar().unwrap_or(Scalar::F64));
        self.convert(array, &ty)
    }
}

pub(super) fn require_closure(Operand { value, location, .. }: &Operand, what: &str, help: &str) -> Result<()> {
    match value {
        Object::Function(_) => Ok(()),
        _ => Err(with_help(
            invalid(format!("{what} must be a closure, and this is {}", value.summary()), location),
            help,
        )),
    }
}
