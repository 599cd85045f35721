//! `for` over a built-in iterator struct, such as what `HashGrid::query` returns.
//!
//! Such a struct yields its items in batches, which keeps threads that run in lockstep from diverging:
//!
//! ```text
//! let mut walk = source;
//! let mut batch = walk.empty_batch();
//! while walk.has_batch() {
//!     walk.load_batch(&mut batch);
//!     while walk.has_item() { let pattern = walk.take_item(&mut batch); body }
//! }
//! ```
//!
//! The batch is a separate variable, so that it can be in memory. The iterator cannot be, since it refers to arrays.

use super::Checker;
use super::deferred::Style;
use super::table::Ty;
use super::tree::{Expr, Header, Kind, LocalId, Loop, Pattern, PatternKind};
use crate::diagnostic::Result;
use crate::resolve::Constructor;
use crate::source::Span;
use crate::syntax::ast;

impl Checker<'_> {
    pub(super) fn has_batches(&mut self, ty: Ty) -> bool {
        self.builtin_methods("has_batch").into_iter().any(|id| self.belongs_to(id, ty))
    }

    pub(super) fn for_batches(
        &mut self,
        label: Option<&ast::Ident>,
        pattern: &ast::Pattern,
        source: Expr,
        body: &ast::Expr,
        span: Span,
    ) -> Result<Expr> {
        self.with_locals(|this| {
            let (walk, let_walk) = this.hidden_variable("#walk", source, span);
            let empty = this.call_on(walk, "empty_batch", None, span)?;
            let (batch, let_batch) = this.hidden_variable("#batch", empty, span);
            let batches = this.while_method(walk, "has_batch", None, span, |this| {
                let load = this.call_on(walk, "load_batch", Some(batch), span)?;
                let items = this.while_method(walk, "has_item", label, span, |this| {
                    let inner = this.targets.len() - 1;
                    this.targets[inner].breaks_outer = true;
                    let item = this.call_on(walk, "take_item", Some(batch), span)?;
                    let pattern = this.irrefutable(pattern, this.ty_of(&item))?;
                    Ok(vec![this.make_unit(Kind::Let(pattern, Some(Box::new(item))), span), this.loop_body(body)?])
                })?;
                Ok(vec![load, items])
            })?;
            Ok(this.make_unit(Kind::Sequence(vec![let_walk, let_batch, batches]), span))
        })
    }

    /// `let mut name = value;`
    fn hidden_variable(&mut self, name: &str, value: Expr, span: Span) -> (LocalId, Expr) {
        let id = self.declare(&name.into(), self.ty_of(&value), true, value.span);
        let binding = Pattern { kind: PatternKind::Bind(id, None), ty: value.ty, span };
        (id, self.make_unit(Kind::Let(binding, Some(Box::new(value))), span))
    }

    /// `while walk.method() { steps }`
    fn while_method(
        &mut self,
        walk: LocalId,
        method: &str,
        label: Option<&ast::Ident>,
        span: Span,
        steps: impl FnOnce(&mut Self) -> Result<Vec<Expr>>,
    ) -> Result<Expr> {
        let first = self.mentions.len();
        let first_local = self.locals.len();
        let header = Header::While(self.call_on(walk, method, None, span)?);
        let (steps, _) = self.with_target(label, true, None, steps)?;
        let body = self.make_unit(Kind::Sequence(steps), span);
        let mentions = first..self.mentions.len();
        Ok(self.make_unit(Kind::Loop(Box::new(Loop { header, body, mentions, first_local })), span))
    }

    /// `walk.method()`, or `walk.method(&mut batch)`
    fn call_on(&mut self, walk: LocalId, method: &str, batch: Option<LocalId>, span: Span) -> Result<Expr> {
        let mut arguments = vec![self.local(walk, span)?];
        if let Some(batch) = batch {
            let batch = self.local(batch, span)?;
            let ty = self.table.apply(Constructor::Mut, &[self.ty_of(&batch)]);
            arguments.push(self.make(Kind::Borrow(Box::new(batch)), ty, span));
        }
        let name = ast::Segment { ident: ast::Ident { name: method.into(), span }, arguments: Vec::new() };
        self.call_one_of(self.builtin_methods(method), Style::Method(None), &name, arguments, span)
    }

    /// The built-in methods of that name, including private ones.
    pub(super) fn builtin_methods(&self, name: &str) -> Vec<crate::resolve::FunctionId> {
        self.items.associated(name).iter().copied().filter(|&id| self.items.function(id).builtin).collect()
    }
}
