//! The free names of a closure: those that it uses and does not declare. It captures the ones that are enclosing
//! variables.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ast::{Block, Closure, Expr, ExprKind, Ident, Path, Pattern, PatternKind, Statement, Type, TypeKind};

#[derive(Default)]
struct Search<'a> {
    /// The variables in scope, the latest last, and how many of them have each name.
    declared: Vec<&'a str>,
    counts: FxHashMap<&'a str, usize>,
    free: Vec<&'a Ident>,
}

impl Closure {
    /// The first use of each, in the order of evaluation.
    pub fn free_names(&self) -> Vec<&Ident> {
        let mut search = Search::default();
        search.closure(self);
        let mut seen = FxHashSet::default();
        search.free.retain(|ident| seen.insert(&ident.name));
        search.free
    }
}

impl<'a> Search<'a> {
    fn scoped(&mut self, work: impl FnOnce(&mut Self)) {
        let outer = self.declared.len();
        work(self);
        for name in self.declared.drain(outer..) {
            *self.counts.entry(name).or_default() -= 1;
        }
    }

    fn closure(&mut self, closure: &'a Closure) {
        self.scoped(|this| {
            closure.params.iter().flat_map(|(_, ty)| ty).chain(&closure.output).for_each(|ty| this.ty(ty));
            closure.params.iter().for_each(|(pattern, _)| this.declare(pattern));
            this.expr(&closure.body);
        });
    }

    fn declare(&mut self, pattern: &'a Pattern) {
        match &pattern.kind {
            PatternKind::Name { ident, inner, .. } => {
                self.declared.push(&ident.name);
                *self.counts.entry(&ident.name).or_default() += 1;
                inner.iter().for_each(|inner| self.declare(inner));
            }
            PatternKind::Or(parts) | PatternKind::Tuple(_, parts) | PatternKind::Array(parts) => {
                parts.iter().for_each(|part| self.declare(part));
            }
            PatternKind::Struct { fields, .. } => fields.iter().for_each(|(_, field)| self.declare(field)),
            PatternKind::Wildcard | PatternKind::Rest | PatternKind::Value(_) | PatternKind::Range { .. } => {}
        }
    }

    fn path(&mut self, path: &'a Path) {
        self.free.extend(path.as_ident().filter(|ident| self.counts.get(&*ident.name).is_none_or(|&count| count == 0)));
        self.path_types(path);
    }

    fn path_types(&mut self, path: &'a Path) {
        let arguments = path.segments.iter().flat_map(|segment| &segment.arguments);
        arguments.chain(path.root.as_deref()).for_each(|ty| self.ty(ty));
    }

    /// `type_of!` may name a variable.
    fn ty(&mut self, ty: &'a Type) {
        match &ty.kind {
            TypeKind::Path(path) => self.path_types(path),
            TypeKind::Reference { target: inner, .. } | TypeKind::Fixed(inner, _) => self.ty(inner),
            TypeKind::Tuple(types) => types.iter().for_each(|ty| self.ty(ty)),
            TypeKind::Const(value) | TypeKind::Of(value) => self.expr(value),
            TypeKind::Infer => {}
        }
    }

    fn block(&mut self, block: &'a Block) {
        for statement in &block.statements {
            match statement {
                Statement::Expr(expr) => self.expr(expr),
                Statement::Let { pattern, ty, value } => {
                    ty.iter().for_each(|ty| self.ty(ty));
                    self.all(value.as_deref());
                    self.declare(pattern);
                }
            }
        }
        self.all(block.tail.as_deref());
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::Path(path) => self.path(path),
            ExprKind::Unary(_, only)
            | ExprKind::InScope(_, only)
            | ExprKind::Field(only, _)
            | ExprKind::Reference { target: only, .. } => self.expr(only),
            ExprKind::Binary(_, first, second)
            | ExprKind::Assign(_, first, second)
            | ExprKind::Index(first, second)
            | ExprKind::Repeat(first, second) => self.all([&**first, second]),
            ExprKind::Cast(value, ty) => {
                self.expr(value);
                self.ty(ty);
            }
            ExprKind::Call(path, arguments) => {
                self.path(path);
                self.all(arguments);
            }
            ExprKind::Invoke(callee, arguments) => self.all([&**callee].into_iter().chain(arguments)),
            ExprKind::Closure(closure) => self.closure(closure),
            ExprKind::Method(receiver, name, arguments) => {
                name.arguments.iter().for_each(|ty| self.ty(ty));
                self.all([&**receiver].into_iter().chain(arguments));
            }
            ExprKind::Tuple(items) | ExprKind::Array(items) => self.all(items),
            ExprKind::Struct { path, fields, rest } => {
                self.path_types(path);
                self.all(fields.iter().map(|(_, value)| value).chain(rest.as_deref()));
            }
            ExprKind::Range { start, end, .. } => self.all(start.as_deref().into_iter().chain(end.as_deref())),
            ExprKind::Block(_, block) => self.scoped(|this| this.block(block)),
            ExprKind::If(condition, then, otherwise) => {
                self.all([&**condition, then].into_iter().chain(otherwise.as_deref()))
            }
            ExprKind::Match(subject, arms) => {
                self.expr(subject);
                for arm in arms {
                    self.scoped(|this| {
                        this.declare(&arm.pattern);
                        this.all(arm.guard.iter().chain([&arm.body]));
                    });
                }
            }
            ExprKind::While { condition, body, .. } => self.all(condition.as_deref().into_iter().chain([&**body])),
            ExprKind::For { pattern, source, body, .. } => {
                self.expr(source);
                self.scoped(|this| {
                    this.declare(pattern);
                    this.expr(body);
                });
            }
            ExprKind::Break(_, value) | ExprKind::Return(value) => self.all(value.as_deref()),
            ExprKind::Panic(template) | ExprKind::Print(template) | ExprKind::Format(template) => {
                self.all(&template.arguments)
            }
            ExprKind::Literal(_) | ExprKind::Continue(_) | ExprKind::CompileError(_) | ExprKind::Discard => {}
        }
    }
}
