//! `for` over a struct of the built-ins, such as what `HashGrid::query` returns.
//!
//! Such a struct gives its items in batches, which keeps threads that run in lockstep together:
//!
//! ```text
//! let mut walk = source;
//! while walk.has_batch() {
//!     walk.load_batch();
//!     while walk.has_item() { let pattern = walk.take_item(); body }
//! }
//! ```

use super::Checker;
use super::overload::Style;
use super::table::Ty;
use super::tree::{Expr, Header, Kind, LocalId, Loop, Pattern, PatternKind};
use crate::diagnostic::Result;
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
            let walk = this.declare(&"#walk".into(), this.ty_of(&source), true, source.span);
            let binding = Pattern { kind: PatternKind::Bind(walk, None), ty: source.ty, span };
            let start = this.make_unit(Kind::Let(binding, Some(Box::new(source))), span);
            let batches = this.while_method(walk, "has_batch", None, span, |this| {
                let load = this.call_on(walk, "load_batch", span)?;
                let items = this.while_method(walk, "has_item", label, span, |this| {
                    let inner = this.targets.len() - 1;
                    this.targets[inner].breaks_outer = true;
                    let item = this.call_on(walk, "take_item", span)?;
                    let pattern = this.irrefutable(pattern, this.ty_of(&item))?;
                    Ok(vec![this.make_unit(Kind::Let(pattern, Some(Box::new(item))), span), this.loop_body(body)?])
                })?;
                Ok(vec![load, items])
            })?;
            Ok(this.make_unit(Kind::Sequence(vec![start, batches]), span))
        })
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
        let (first, first_local) = (self.mentions.len(), self.locals.len());
        let header = Header::While(self.call_on(walk, method, span)?);
        let (steps, _) = self.with_target(label, true, None, steps)?;
        let (body, mentions) = (self.make_unit(Kind::Sequence(steps), span), first..self.mentions.len());
        Ok(self.make_unit(Kind::Loop(Box::new(Loop { header, body, mentions, first_local })), span))
    }

    fn call_on(&mut self, walk: LocalId, method: &str, span: Span) -> Result<Expr> {
        self.mentions.push(walk);
        let receiver = self.make(Kind::Local(walk), self.locals[walk].ty, span);
        let name = ast::Segment { ident: ast::Ident { name: method.into(), span }, arguments: Vec::new() };
        self.call_one_of(self.builtin_methods(method), Style::Method(None), &name, vec![receiver], span)
    }

    /// Private ones too.
    pub(super) fn builtin_methods(&self, name: &str) -> Vec<crate::resolve::FunctionId> {
        self.items.associated(name).iter().copied().filter(|&id| self.items.function(id).builtin).collect()
    }
}
