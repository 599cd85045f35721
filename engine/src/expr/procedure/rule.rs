//! Custom derivative rules in a user's procedure. This checks calls of `with_derivative` and `pull_back`, even in a run
//! without a gradient. `nested` then lowers them as it does the library's.

use weft_kernels::Location;
use weft_kernels::syntax::ast::Expr;

use super::named::may_have_shape_of;
use super::trial::require_closure;
use crate::array::has_floats;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Object, Operand};
use crate::expr::term::Term;

const USAGE: &str = "write `with_derivative(|| value, |value| model, |value, seed| adjoint)`";

impl Builder<'_> {
    pub(super) fn with_derivative(&mut self, arguments: &[Expr], location: &Location) -> Flow<Object> {
        let operands = self.operands(arguments)?;
        let [compute, model, back] = &operands[..] else {
            let error = invalid(format!("this `with_derivative` takes 3 closures, not {}", operands.len()), location);
            return Err(with_help(error, USAGE).into());
        };
        for (closure, what) in [(compute, "the value"), (model, "the model"), (back, "the adjoint")] {
            require_closure(closure, what, USAGE)?;
        }
        let value = self.in_rule(false, |builder| builder.try_unchanging(compute, []))?;
        let value = self.floats_of(&value, "the value", &compute.location)?;
        let (like, _) = self.capture_code(|builder| builder.temporary_like(&value, location))?;
        let modelled = self.in_rule(false, |builder| builder.try_unchanging(model, [like.clone()]))?;
        let adjoint = self.in_rule(true, |builder| builder.try_unchanging(back, [like.clone(), like]))?;
        self.check_adjoint(&modelled, &adjoint, model, back)?;
        Ok(Object::Value(self.derive(&compute.value, &model.value, &back.value, location)?))
    }

    pub(super) fn checked_pull_back(&mut self, arguments: &[Expr], location: &Location) -> Flow<Object> {
        const HELP: &str = "write `pull_back(|x| f(x), at, seed)`, in the last closure of `with_derivative`";
        let operands = self.operands(arguments)?;
        let [function, at, seed] = &operands[..] else {
            let error = invalid(format!("`pull_back` takes 3 arguments, not {}", operands.len()), location);
            return Err(with_help(error, HELP).into());
        };
        if !self.evaluation.is_in_rule {
            return Err(with_help(invalid("`pull_back` runs only in a rule's backward pass", location), HELP).into());
        }
        require_closure(function, "the function", HELP)?;
        let point = self.operand_term(at)?;
        let point = self.floats_of(&Object::Value(point), "the point", &at.location)?;
        let point = self.stored(point.weak_if(false))?;
        let image = self.in_rule(false, |builder| builder.try_unchanging(function, [point.clone()]))?;
        let image = self.floats_of(&image, "the function's result", &function.location)?;
        let given = self.operand_term(seed)?;
        let converted = self.convert(given.clone(), &image.ty).ok().filter(|seed| may_have_shape_of(seed, &image));
        let Some(converted) = converted else {
            let message = format!("the seed is {}, and the function gives {}", given.summary(), image.summary());
            return Err(with_help(invalid(message, &seed.location), "give a seed of that type and shape").into());
        };
        Ok(Object::Value(self.pull_back(&function.value, point, converted, location)?))
    }

    /// Refuses anything but one value or one array that has floats.
    fn floats_of(&mut self, object: &Object, what: &str, location: &Location) -> Result<Term> {
        let help = match object {
            Object::Value(term) if has_floats(&term.ty) => return Ok(term.clone()),
            Object::Sparse(_) => "take its entries, with `.values()`",
            Object::Tuple(parts) if !parts.is_empty() => "make it one array, whose elements may be vectors or structs",
            _ => "only floats have derivatives",
        };
        Err(with_help(invalid(format!("{what} is {}", object.summary()), location), help))
    }

    fn check_adjoint(&mut self, modelled: &Object, adjoint: &Object, model: &Operand, back: &Operand) -> Result<()> {
        match (modelled, adjoint) {
            (Object::Tuple(parts), Object::Tuple(adjoints)) if parts.len() == adjoints.len() && !parts.is_empty() => {
                return parts
                    .iter()
                    .zip(adjoints)
                    .try_for_each(|(part, own)| self.check_adjoint(part, own, model, back));
            }
            (Object::Tuple(parts), _) if !parts.is_empty() => {}
            _ => {
                let like = self.floats_of(modelled, "the model", &model.location)?;
                if let Object::Value(own) = adjoint
                    && may_have_shape_of(own, &like)
                    && self.capture_code(|builder| builder.convert(own.clone(), &like.ty)).is_ok()
                {
                    return Ok(());
                }
            }
        }
        let message = format!("the adjoint is {}, and the model {}", adjoint.summary(), modelled.summary());
        Err(with_help(invalid(message, &back.location), "give an adjoint of the model's type and shape"))
    }
}
