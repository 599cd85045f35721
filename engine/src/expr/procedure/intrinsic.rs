//! Intrinsics: functions that only the standard library's procedures can call, as `intrinsic::name(..)`.

use weft_kernels::Type;
use weft_kernels::syntax::ast;

use super::call::CallSite;
use crate::error::Result;
use crate::expr::builder::{Builder, invalid};
use crate::expr::evaluation::object::{Flow, Object, Operand, Stop};
use crate::expr::term::Term;
use crate::ops;
use crate::program::{Kind, Slot};

impl Builder<'_> {
    /// The name of the intrinsic that a path means here, if any.
    pub(super) fn intrinsic_named<'p>(&self, path: &'p ast::Path) -> Option<&'p str> {
        let [module, function] = &path.segments[..] else { return None };
        let is_intrinsic =
            &*module.ident.name == "intrinsic" && self.scope.compiler.program.is_builtin(self.namespace());
        is_intrinsic.then_some(&function.ident.name)
    }

    pub(super) fn call_intrinsic(&mut self, name: &str, site: CallSite) -> Flow<Object> {
        let location = &site.location;
        match (name, &site.operands[..]) {
            ("derive", [compute, model, back]) => {
                self.derive(&compute.value, &model.value, &back.value, location).map(Object::Value)
            }
            ("pull_back", [function, at, seed]) => {
                let at = self.operand_term(at)?;
                let seed = self.operand_term(seed)?;
                self.pull_back(&function.value, at, seed, location).map(Object::Value)
            }
            // Each element's row-major position in the whole array.
            ("positions", [array]) => {
                let array = self.operand_term(array)?;
                Ok(Object::Value(self.positions_in(&array)?))
            }
            // The array itself, or if it is sharded a copy of all of it.
            ("whole", [array]) => {
                let array = self.operand_term(array)?;
                Ok(Object::Value(self.whole_term(array, location)?))
            }
            ("exchange", [array, number]) if let Some(place) = array.place() => {
                let buffers = self.evaluation.buffer_lists.entry(place.variable).or_default().clone();
                let storage = self.storage_of(place)?;
                let outputs = vec![self.store(&storage)?];
                let inputs = vec![self.store_i32(number)?];
                self.emit(Kind::call(ops::Exchange(buffers), inputs, outputs), location);
                Ok(Object::UNIT)
            }
            ("count_iterations", [iterations]) => {
                let inputs = vec![self.store_i32(iterations)?];
                self.emit(Kind::call(ops::CountIterations, inputs, Vec::new()), location);
                Ok(Object::UNIT)
            }
            // Like `panic!`, but the message is just the `String`.
            ("fault", [message]) => {
                let inputs = vec![self.operand_term(message).and_then(|term| self.store(&term))?];
                let pieces = vec![ops::TextPiece::Value(0, Default::default())];
                self.emit(Kind::call(ops::Panic(pieces), inputs, Vec::new()), location);
                Err(Stop::Diverges)
            }
            ("fingerprint", operands) if let Some(system) = operands.as_array() => {
                Ok(Object::Value(self.fingerprint(system, location)?))
            }
            ("direct" | "direct_transposed" | "multigrid", operands) if let Some(operands) = operands.as_array() => {
                Ok(Object::Value(self.solve_on_host(name, operands, location)?))
            }
            _ => Err(invalid(format!("no intrinsic `{name}` takes these arguments"), location).into()),
        }
    }

    pub(super) fn operand_term(&mut self, operand: &Operand) -> Result<Term> {
        self.term(operand.value.clone(), &operand.location)
    }

    fn store_i32(&mut self, operand: &Operand) -> Result<Slot> {
        self.operand_term(operand).and_then(|term| self.store_as(term, &Type::I32))
    }
}
