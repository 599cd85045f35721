//! What can be checked in a procedure before its shapes are known: names, numbers of arguments, `mut`, and `break`.
//!
//! The engine types the body at each call, since what an operator means depends on which operands are arrays.

use super::call::swizzle;
use super::env::Env;
use super::path::{ARRAY_FUNCTIONS, Named};
use super::table::Allowed;
use super::{Checker, Target};
use crate::diagnostic::{Error, Result, nearest};
use crate::resolve::FunctionId;
use crate::source::Span;
use crate::syntax::ast::{self, Expr, ExprKind, PatternKind, Statement, TypeKind, UnaryOp};

/// Methods that launches, ranges and conversions have, and no `impl` block defines.
const SPECIAL_METHODS: [&str; 9] =
    ["over", "enumerate", "step_by", "rev", "into", "clone", "rows", "columns", "values"];

/// What may be written through a name.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    ReadOnly,
    Mutable,
    /// It may hold a `&mut`, which is known only at a call.
    Unknown,
}

impl Checker<'_> {
    pub fn check_procedure(mut self, id: FunctionId) -> Result<()> {
        let function = self.items.function(id);
        let mut env = self.function_env(&function)?;
        self.signature(&function, env.clone(), |_, _, _| Ok(()))?;
        env.scope = self.items.procedure_scope(id, Vec::new())?;
        self.env = env.into();
        let mut walk = Walk { checker: self, access: Vec::new() };
        for (pattern, ty) in &function.syntax.params {
            walk.declare(pattern, access_of(ty));
        }
        walk.expr(&function.syntax.body)
    }
}

struct Walk<'a> {
    checker: Checker<'a>,
    /// For each of the checker's locals.
    access: Vec<Access>,
}

impl Walk<'_> {
    fn declare(&mut self, pattern: &ast::Pattern, access: Access) {
        match &pattern.kind {
            PatternKind::Name { ident, mutable: false, inner: None } if self.checker.names_constant(ident) => {}
            PatternKind::Name { ident, mutable, inner } => {
                let ty = self.checker.table.unknown(Allowed::ANY);
                self.checker.declare(&ident.name, ty, *mutable, pattern.span);
                self.access.resize(self.checker.locals.len(), if *mutable { Access::Mutable } else { access });
                inner.iter().for_each(|inner| self.declare(inner, access));
            }
            PatternKind::Or(parts) | PatternKind::Tuple(_, parts) | PatternKind::Array(parts) => {
                parts.iter().for_each(|part| self.declare(part, access));
            }
            PatternKind::Struct { fields, .. } => fields.iter().for_each(|(_, field)| self.declare(field, access)),
            PatternKind::Wildcard | PatternKind::Rest | PatternKind::Value(_) | PatternKind::Range { .. } => {}
        }
    }

    /// Runs `work`, and then forgets the locals and the items that it declared.
    fn scoped(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let count = self.checker.declared.len();
        let env = self.checker.env.clone();
        let result = work(self);
        self.checker.forget_locals(count);
        self.checker.env = env;
        result
    }

    fn within(
        &mut self,
        label: Option<&ast::Ident>,
        is_loop: bool,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let label = label.map(|label| label.name.clone());
        self.checker.targets.push(Target { label, is_loop, value: None, is_left: false, breaks_outer: false });
        let result = self.scoped(work);
        self.checker.targets.pop();
        result
    }

    fn local(&self, path: &ast::Path) -> Option<usize> {
        path.as_ident().and_then(|ident| self.checker.visible.get(&ident.name)).copied()
    }

    fn parts(&mut self, expr: &Expr) -> Result<()> {
        expr.parts().into_iter().try_for_each(|part| self.expr(part))
    }

    fn expr(&mut self, expr: &Expr) -> Result<()> {
        match &expr.kind {
            ExprKind::Path(path) if self.local(path).is_none() => self.checker.named(path, false).map(drop),
            ExprKind::Call(path, arguments) => self.call(path, arguments, expr.span),
            ExprKind::Method(_, method, _) => self.parts(expr).and_then(|()| self.method(&method.ident)),
            ExprKind::Assign(_, target, value) => self.expr(value).and_then(|()| self.assigned(target)),
            ExprKind::Reference { mutable: true, target } => self.expr(target).and_then(|()| self.written(target)),
            ExprKind::Cast(value, ty) => self.expr(value).and_then(|()| self.checker.ty(ty).map(drop)),
            ExprKind::Struct { path, .. } => self.checker.type_path(path).and_then(|_| self.parts(expr)),
            ExprKind::Block(None, block) => self.scoped(|this| this.block(block, expr.span)),
            ExprKind::Block(label, block) => self.within(label.as_ref(), false, |this| this.block(block, expr.span)),
            ExprKind::While { label, .. } => self.within(label.as_ref(), true, |this| this.parts(expr)),
            ExprKind::For { label, pattern, source, body } => {
                self.expr(source)?;
                self.within(label.as_ref(), true, |this| {
                    this.declare(pattern, Access::ReadOnly);
                    this.expr(body)
                })
            }
            ExprKind::Match(subject, arms) => {
                self.expr(subject)?;
                arms.iter().try_for_each(|arm| {
                    self.scoped(|this| {
                        this.declare(&arm.pattern, Access::ReadOnly);
                        arm.guard.iter().chain([&arm.body]).try_for_each(|part| this.expr(part))
                    })
                })
            }
            ExprKind::Closure(closure) => {
                let targets = std::mem::take(&mut self.checker.targets);
                let result = self.scoped(|this| {
                    for (pattern, ty) in &closure.params {
                        this.declare(pattern, ty.as_ref().map_or(Access::Unknown, access_of));
                    }
                    this.expr(&closure.body)
                });
                self.checker.targets = targets;
                result
            }
            ExprKind::Break(label, _) => self.leave("break", label.as_ref(), expr.span).and_then(|()| self.parts(expr)),
            ExprKind::Continue(label) => self.leave("continue", label.as_ref(), expr.span),
            _ => self.parts(expr),
        }
    }

    fn block(&mut self, block: &ast::Block, span: Span) -> Result<()> {
        if !block.items.is_empty() {
            let scope = self.checker.items.block_scope(&block.items, span, self.checker.env.scope)?;
            self.checker.env = Env { scope, ..Env::clone(&self.checker.env) }.into();
        }
        for statement in &block.statements {
            match statement {
                Statement::Expr(expr) => self.expr(expr)?,
                Statement::Let { pattern, ty, value } => {
                    value.iter().try_for_each(|value| self.expr(value))?;
                    ty.iter().try_for_each(|ty| self.checker.ty(ty).map(drop))?;
                    let borrows = |part: &Expr| matches!(part.kind, ExprKind::Reference { mutable: true, .. });
                    let access = match value.as_deref() {
                        None => Access::Mutable,
                        Some(value) if borrows(value) => Access::Mutable,
                        Some(Expr { kind: ExprKind::Tuple(parts), .. }) if parts.iter().any(borrows) => Access::Unknown,
                        Some(_) => Access::ReadOnly,
                    };
                    self.declare(pattern, access);
                }
            }
        }
        block.tail.iter().try_for_each(|tail| self.expr(tail))
    }

    fn call(&mut self, path: &ast::Path, arguments: &[Expr], span: Span) -> Result<()> {
        let name = path.segments.last().map_or("", |last| &*last.ident.name);
        let is_array_function = ARRAY_FUNCTIONS.contains(&name) && (path.segments.len() == 1 || name == "swap");
        let items = &self.checker.items;
        let is_builtin = |id: &FunctionId| items.function(*id).builtin;
        let is_solver = ["solve", "newton"].contains(&name)
            && items.lookup_path(self.checker.env.scope, path).functions.iter().any(is_builtin);
        let is_array_function = is_array_function || is_solver;
        for argument in arguments {
            match &argument.kind {
                // `axis = k`
                ExprKind::Assign(None, _, value) if is_array_function => self.expr(value)?,
                _ => self.expr(argument)?,
            }
        }
        let is_free = |ident: &ast::Ident| self.checker.items.lookup(self.checker.env.scope, &ident.name).is_empty();
        let is_method = path.as_ident().is_some_and(is_free) && self.is_method(name);
        if self.local(path).is_some() || is_array_function || is_method {
            return Ok(());
        }
        let named = self.checker.named(path, false).map_err(|error| match name {
            "initial" => error.help("only a scene's expression has `initial(..)`: pass its value as an argument"),
            _ => error.suggest(name, ARRAY_FUNCTIONS),
        });
        let Named::Functions(candidates) = named? else { return Ok(()) };
        let functions: Vec<_> = candidates.iter().map(|&id| self.checker.items.function(id)).collect();
        if functions[0].builtin && ["tid", "tid2", "tid3", "tid4"].contains(&name) {
            return Err(Error::new(span, format!("a procedure has no thread, and so no `{name}()`"))
                .help("launch a kernel, or take every index at once with `arange(n)`"));
        }
        match &functions[..] {
            _ if functions.iter().any(|function| function.syntax.params.len() == arguments.len()) => Ok(()),
            [only] => {
                let wanted = only.syntax.params.len();
                let plural = if wanted == 1 { "" } else { "s" };
                Err(Error::new(span, format!("`{name}` takes {wanted} argument{plural}, not {}", arguments.len()))
                    .label(only.syntax.signature, "it is defined here"))
            }
            _ => {
                let error = Error::new(span, format!("no `{name}` takes {} arguments", arguments.len()));
                Err(self.checker.with_candidates(error, &candidates))
            }
        }
    }

    fn is_method(&self, name: &str) -> bool {
        !self.checker.candidates(name, |function, _| function.has_self).is_empty()
    }

    fn method(&self, method: &ast::Ident) -> Result<()> {
        let name = &*method.name;
        if self.is_method(name) || SPECIAL_METHODS.contains(&name) || swizzle(name).is_some() {
            return Ok(());
        }
        let items = &self.checker.items;
        let known: Vec<_> = items.all_associated().into_iter().map(|id| items.function(id)).collect();
        let known = known.iter().filter(|function| function.syntax.has_self && function.is_visible(false));
        let error = Error::new(method.span, format!("there is no method `{name}`"));
        Err(match nearest(name, known.map(|function| &*function.syntax.ident.name).chain(SPECIAL_METHODS)) {
            _ if ARRAY_FUNCTIONS.contains(&name) => error.help(format!("it is a function: write `{name}(a)`")),
            Some(near) => error.help(format!("did you mean `{near}`?")),
            None => error,
        })
    }

    fn assigned(&mut self, target: &Expr) -> Result<()> {
        match &target.kind {
            ExprKind::Discard => Ok(()),
            ExprKind::Tuple(parts) => parts.iter().try_for_each(|part| self.assigned(part)),
            _ if !matches!(&target.place_root().kind, ExprKind::Path(path) if self.local(path).is_some()) => {
                self.expr(target)?;
                Err(Error::new(target.span, "this cannot be assigned to")
                    .help("assign to a `mut` variable or a `&mut` parameter, or to an element or a field of one"))
            }
            _ => self.expr(target).and_then(|()| self.written(target)),
        }
    }

    fn written(&self, place: &Expr) -> Result<()> {
        let ExprKind::Path(path) = &place.place_root().kind else { return Ok(()) };
        let Some(id) = self.local(path).filter(|&id| self.access[id] == Access::ReadOnly) else { return Ok(()) };
        let local = &self.checker.locals[id];
        let name = &local.name;
        let help = match place.kind {
            ExprKind::Unary(UnaryOp::Deref, _) => format!("take it as `{name}: &mut ..`"),
            _ => format!("write `mut {name}` for a copy that can change, or take a parameter as `{name}: &mut ..`"),
        };
        Err(Error::new(place.span, format!("`{name}` is not mutable"))
            .label(local.span, "it is declared here")
            .help(help))
    }

    fn leave(&self, keyword: &str, label: Option<&ast::Ident>, span: Span) -> Result<()> {
        let is_meant =
            |target: &&Target| label.map_or(target.is_loop, |label| target.label.as_ref() == Some(&label.name));
        match (self.checker.targets.iter().rfind(is_meant), label) {
            (Some(target), _) if target.is_loop || keyword == "break" => Ok(()),
            (None, Some(label)) => Err(Error::new(label.span, format!("there is no label `'{}`", label.name))),
            _ => Err(Error::new(span, format!("this `{keyword}` is outside any loop"))),
        }
    }
}

fn access_of(ty: &ast::Type) -> Access {
    match &ty.kind {
        TypeKind::Reference { mutable: true, .. } => Access::Mutable,
        TypeKind::Tuple(parts) if parts.iter().any(|part| access_of(part) != Access::ReadOnly) => Access::Unknown,
        _ => Access::ReadOnly,
    }
}
