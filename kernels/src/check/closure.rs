//! Closures as values: what they capture, and their types.
//!
//! A closure's type identifies its source text, and holds the types of its captures and of the generics in scope. So
//! any function that is given the type can check the body, which `closure_call` does at each call.

use std::sync::Arc;

use super::Checker;
use super::table::{Node, Ty};
use super::tree::{Expr, Kind, LocalId, Pattern, PatternKind};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Capture, Closure, ClosureCode, ClosureId, Constructor};
use crate::source::Span;
use crate::syntax::ast;

impl Checker<'_> {
    pub(super) fn closure(&mut self, syntax: &Arc<ast::Closure>, span: Span) -> Result<Expr> {
        let mut steps = Vec::new();
        let mut captures = Vec::new();
        let mut captured = Vec::new();
        for ident in syntax.free_names() {
            let Some(&id) = self.visible.get(&ident.name) else { continue };
            let value = self.local(id, ident.span)?;
            let local = &self.locals[id];
            let is_moved = syntax.is_move || local.is_moved;
            captures.push(Capture {
                name: ident.name.clone(),
                mutable: local.mutable && !is_moved,
                is_moved,
                span: local.span,
            });
            // An immutable capture needs no copy.
            captured.push(if is_moved && local.mutable { self.copy_of(value, &mut steps) } else { id });
        }
        let closure = self.closure_value(ClosureCode::Written(syntax.clone()), captures, captured, span);
        let ty = self.ty_of(&closure);
        self.check_if_annotated(syntax, ty, span)?;
        steps.push(closure);
        Ok(self.make(Kind::Sequence(steps), ty, span))
    }

    /// Adds a step that puts the value in a new variable.
    fn copy_of(&mut self, value: Expr, steps: &mut Vec<Expr>) -> LocalId {
        let span = value.span;
        let copy = self.declare(&"#moved".into(), self.ty_of(&value), false, span);
        let pattern = Pattern { kind: PatternKind::Bind(copy, None), ty: value.ty, span };
        steps.push(self.make_unit(Kind::Let(pattern, Some(Box::new(value))), span));
        copy
    }

    /// The name of a function, as a closure that captures nothing.
    pub(super) fn function_value(&mut self, path: &ast::Path, span: Span) -> Expr {
        self.closure_value(ClosureCode::Named(path.clone()), Vec::new(), Vec::new(), span)
    }

    fn closure_value(&mut self, code: ClosureCode, captures: Vec<Capture>, captured: Vec<LocalId>, span: Span) -> Expr {
        let (generics, generic_types): (Vec<_>, Vec<_>) = self.env.generics.iter().cloned().unzip();
        let capture_types = captured.iter().map(|&id| self.locals[id].ty);
        let arguments: Vec<Ty> = capture_types.chain(generic_types).chain(self.env.self_type).collect();
        let id = self.items.add_closure(Closure { code, span, scope: self.env.scope, captures, generics });
        let ty = self.table.apply(Constructor::Closure(id), &arguments);
        self.make(Kind::Closure(captured), ty, span)
    }

    /// The closure that a type is, or refers to.
    pub(super) fn as_closure(&self, ty: Ty) -> Option<ClosureId> {
        match self.table.node(self.table.target(ty).unwrap_or(ty)) {
            Node::Apply(Constructor::Closure(id), _) => Some(id),
            _ => None,
        }
    }

    /// The error for two types that do not unify, if they are different closures.
    pub(super) fn different_closures(&self, expected: Ty, found: Ty, span: Span) -> Option<Error> {
        let (first, _) =
            self.as_closure(expected).zip(self.as_closure(found)).filter(|(first, second)| first != second)?;
        let error = Error::new(span, "a closure cannot be chosen at run time, or stored in an array")
            .label(self.items.closure(first).span, "this is the other")
            .note("each closure and each function has a type of its own, so that its calls can be inlined");
        Some(error.help("write one closure, and put the `if` or `match` inside it"))
    }
}
