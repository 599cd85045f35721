//! Closures. A closure's value is a reference to each variable that it captures, and the checker has put its body at
//! each call.

use std::mem::take;

use super::{Flow, Leaf, Lowerer};
use crate::check::tree::{ClosureBody, ClosureCall, LocalId};
use crate::types::Type;

impl Lowerer<'_> {
    pub(super) fn capture(&mut self, captured: &[LocalId]) -> Flow<Vec<Leaf>> {
        let mut references = Vec::new();
        for &id in captured {
            let place = self.frame().locals[id].clone().ok_or_else(|| self.error("this variable has no value here"))?;
            let index = self.references.len();
            self.references.push(place);
            // A loop that calls the closure need not carry an immutable capture, so a constant stays constant.
            if !self.frame().body.mutable[id] {
                self.read_only.insert(index);
            }
            references.push(Leaf::Reference(index));
        }
        Ok(references)
    }

    pub(super) fn call_closure(&mut self, call: &ClosureCall, output: &Type) -> Flow<Vec<Leaf>> {
        let held = self.locals.held();
        let references = self.expr(&call.closure)?;
        let arguments = call.arguments.iter().map(|argument| self.expr(argument)).collect::<Flow<Vec<_>>>()?;
        let result = self.inline_closure(&call.code, &references, &arguments, output)?;
        self.release_all_but(held, &result);
        Ok(result)
    }

    pub(super) fn inline_closure(
        &mut self,
        code: &ClosureBody,
        references: &[Leaf],
        arguments: &[Vec<Leaf>],
        output: &Type,
    ) -> Flow<Vec<Leaf>> {
        for (&id, &reference) in code.captures.iter().zip(references) {
            let Leaf::Reference(index) = reference else { return Err(self.chosen_at_run_time().into()) };
            self.frame_mut().locals[id] = Some(self.references[index].clone());
        }
        // As in a function, no jump can leave the call.
        let scopes = take(&mut self.frame_mut().scopes);
        let targets = take(&mut self.frame_mut().targets);
        let span = self.builder.span;
        let result = self.scope(output, |this| {
            code.params.iter().zip(arguments).try_for_each(|(param, value)| this.bind(param, value).map(drop))?;
            this.expr(&code.value)
        })?;
        self.builder.span = span;
        self.frame_mut().scopes = scopes;
        self.frame_mut().targets = targets;
        Ok(result)
    }
}
