//! Retries the decisions that were deferred until type inference knows more.

use super::Checker;
use super::deferred::Pending;
use super::errors::cannot_infer;
use super::table::{Allowed, Node, Ty};
use crate::diagnostic::Result;
use crate::source::Span;
use crate::types::Scalar;

/// Retrying every decision after each forced one is quadratic, so it is done only for this many.
const MOST_RETRIED: usize = 200;

impl Checker<'_> {
    /// With `force`, numbers that nothing has constrained take their default types, and failure to decide is an error.
    fn attempt(&mut self, pending: &Pending, force: bool) -> Result<bool> {
        match pending {
            Pending::Call(call) => self.try_call(call, force),
            Pending::Operation(operation) => self.try_operation(operation, force),
            Pending::Projection { base, name, result } => match self.try_project(*base, name)? {
                Some(ty) => self.unify(ty, *result, name.span).map(|()| true),
                None if force => Err(cannot_infer(name.span)),
                None => Ok(false),
            },
            Pending::Constant { value, env, result } => {
                let done = self.with_env(env.clone(), |this| this.try_const_argument(value, *result))?;
                if force && !done { Err(cannot_infer(value.span)) } else { Ok(done) }
            }
        }
    }

    pub(super) fn decide_or_wait(&mut self, pending: Pending) -> Result<()> {
        if !self.attempt(&pending, false)? {
            self.pending.push(pending);
        }
        Ok(())
    }

    /// Makes the decisions from the `first`th on that can be made without guessing.
    pub(super) fn solve(&mut self, first: usize) -> Result<()> {
        let mut progress = true;
        while progress && self.pending.len() > first {
            progress = false;
            for pending in self.pending.split_off(first) {
                if self.attempt(&pending, false)? {
                    progress = true;
                } else {
                    self.pending.push(pending);
                }
            }
        }
        Ok(())
    }

    /// Forces decisions, oldest first, until `done` or until none is left.
    pub(super) fn force_until(&mut self, done: impl Fn(&Self) -> bool) -> Result<()> {
        self.solve(0)?;
        while !done(self) && !self.pending.is_empty() {
            // A projection or a size is often waiting for a call's result, so force calls first.
            let is_choice = |pending: &Pending| matches!(pending, Pending::Call(_) | Pending::Operation(_));
            let oldest = self.pending.remove(self.pending.iter().position(is_choice).unwrap_or(0));
            self.attempt(&oldest, true)?;
            if self.pending.len() <= MOST_RETRIED {
                self.solve(0)?;
            }
        }
        Ok(())
    }

    /// The type's outermost constructor, which must be known by now, unless it is some scalar.
    pub(super) fn known(&mut self, ty: Ty, span: Span) -> Result<Node> {
        if self.table.is_blank(ty) {
            self.force_until(|this| !this.table.is_blank(ty))?;
        }
        if self.table.is_blank(ty) { Err(cannot_infer(span)) } else { Ok(self.table.node(ty)) }
    }

    pub(super) fn known_size(&mut self, ty: Ty, span: Span) -> Result<usize> {
        match self.known(ty, span)? {
            Node::Const(size) => Ok(size.max(0) as usize),
            _ => Err(cannot_infer(span)),
        }
    }

    /// Makes every decision that is left.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.force_until(|_| false)?;
        for ty in std::mem::take(&mut self.never) {
            if self.table.allowed(ty) == Allowed::ANY {
                let unit = self.table.unit();
                self.table.unify(ty, unit);
            }
        }
        Ok(())
    }

    /// The type that a number takes when nothing says otherwise.
    pub(super) fn default_scalar(&self, allowed: Allowed) -> Option<Scalar> {
        let mut choices = self.defaults.into_iter().chain([Scalar::U32]).chain(Scalar::ALL);
        choices.find(|&scalar| allowed.overlaps(Allowed::only(scalar))).filter(|_| allowed.is_within(Allowed::NUMBER))
    }

    pub(super) fn apply_defaults(&mut self, ty: Ty) {
        for unknown in self.table.unknowns(ty).unwrap_or_default() {
            if let Some(scalar) = self.default_scalar(self.table.allowed(unknown)) {
                let scalar = self.table.scalar(scalar);
                self.table.unify(unknown, scalar);
            }
        }
    }
}
