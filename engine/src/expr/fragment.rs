//! Lowers fragments: parts of an expression that hold loops, assignments, patterns, closures or `&mut`.
//!
//! These cannot be typed one operation at a time. The whole text goes to the kernel compiler, with a placeholder, or
//! hole, for each value that it takes from the scene.

use weft_kernels::Snippet;
use weft_kernels::syntax::ast::{Block, Expr, ExprKind, Pattern, PatternKind, Statement};

use super::builder::{Builder, invalid, with_help};
use super::lower::kernel_rank;
use super::term::{Node, Part, Term};
use super::walk::{as_name, children};
use crate::error::Result;

struct Hole<'a> {
    expr: &'a Expr,
    /// Whether an array here is used as a whole (indexed, measured or borrowed), rather than element by element.
    is_whole: bool,
    /// Whether it stands for a struct's field as well as its value, as in `Pair { low, high }`.
    is_shorthand: bool,
}

struct Search<'a, 'b, 'c> {
    builder: &'b Builder<'c>,
    /// The variables of the fragment itself that are in scope.
    bound: Vec<&'a str>,
    holes: Vec<Hole<'a>>,
    /// A `return`, which is refused because it would leave the generated kernel.
    returns: Option<&'a Expr>,
}

impl Builder<'_> {
    pub(super) fn fragment(&mut self, expr: &Expr, text: &Snippet) -> Result<Term> {
        let node = self.fragment_node(expr, text)?;
        let term = self.apply(node, &text.locate(expr.span.range()))?;
        if term.ty.scalar().is_none() {
            return Ok(term);
        }
        // Annotate the type, so that its literals are inferred in the kernel as they were here.
        Ok(term.wrapped(&format!("{{ let _x: {} = ", term.ty), "; _x }", term.ty.clone()).weak_if(term.is_weak))
    }

    pub(super) fn fragment_node(&mut self, expr: &Expr, text: &Snippet) -> Result<Node> {
        let mut search = Search { builder: self, bound: Vec::new(), holes: Vec::new(), returns: None };
        search.inside(expr);
        let Search { mut holes, returns, .. } = search;
        if let Some(found) = returns {
            let error = invalid("an expression cannot `return`", &text.locate(found.span.range()));
            return Err(with_help(error, "write it in a `fn` of the kernels, and call that"));
        }
        // A macro may repeat or reorder its arguments, and a name inside its format string has no text of its own.
        holes.retain(|hole| as_name(hole.expr).is_none_or(|name| text.text[hole.expr.span.range()].ends_with(name)));
        holes.sort_by_key(|hole| hole.expr.span.start);
        holes.dedup_by_key(|hole| hole.expr.span.start);

        let mut node = Node { parts: Vec::new(), keeps_weak_type: !matches!(expr.kind, ExprKind::Call(..)) };
        let mut end = expr.span.range().start;
        for hole in holes {
            let range = hole.expr.span.range();
            node.text(text.text.get(end..range.start).unwrap_or(""));
            end = range.end;
            if hole.is_shorthand {
                node.text(&format!("{}: ", &text.text[range]));
            }
            let term = self.guarding(|builder| builder.expr(hole.expr, text))?;
            node.parts.push(match kernel_rank(&term) {
                rank if hole.is_whole && !term.is_single() => Part::Whole(term, rank?),
                _ => Part::Operand(term),
            });
        }
        node.text(text.text.get(end..expr.span.range().end).unwrap_or(""));
        Ok(node)
    }

    /// Whether an `if`, a `match` or a call has a part that cannot be lowered by itself.
    pub(super) fn needs_fragment(&self, expr: &Expr) -> bool {
        let binds = |pattern| {
            bound_names(pattern).iter().any(|name| !self.scope.compiler.program.defines(self.namespace(), name))
        };
        // What `matches!` expands to has no text of its own.
        let is_from_macro = |child: &Expr| child.span == expr.span;
        matches!(&expr.kind, ExprKind::Match(_, arms) if arms.iter().any(|arm| binds(&arm.pattern)))
            || children(expr)
                .into_iter()
                .any(|child| has_no_value(child) || is_from_macro(child) || self.names_function(child))
    }

    /// Whether it is the bare name of one of the user's functions, which can only be passed as a closure.
    fn names_function(&self, expr: &Expr) -> bool {
        let is_free = |name: &&str| !self.is_variable(name);
        as_name(expr)
            .filter(is_free)
            .is_some_and(|name| self.scope.compiler.program.has_user_function(self.namespace(), name))
    }
}

fn has_no_value(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Panic(_) | ExprKind::Closure(_) | ExprKind::Reference { mutable: true, .. } => true,
        ExprKind::Reference { target, .. } => has_no_value(target),
        ExprKind::Block(_, block) => block.tail.as_deref().is_none_or(has_no_value),
        _ => false,
    }
}

impl<'a> Search<'a, '_, '_> {
    fn visit(&mut self, expr: &'a Expr, is_whole: bool) {
        if self.is_from_scene(expr) {
            self.holes.push(Hole { expr, is_whole, is_shorthand: false });
        } else {
            self.inside(expr);
        }
    }

    fn is_from_scene(&self, expr: &Expr) -> bool {
        let builder = self.builder;
        let names = builder.scope.names;
        let is_free = |name: &&str| !self.bound.contains(name);
        match &expr.kind {
            ExprKind::Path(_) => as_name(expr)
                .filter(is_free)
                .is_some_and(|name| builder.is_variable(name) && !builder.evaluation.binds_function(name)),
            ExprKind::Field(base, field) => {
                let is_in_sight = |name: &&str| builder.evaluation.sees_scene() && !builder.evaluation.binds(name);
                let entity = as_name(base).filter(is_free).filter(is_in_sight).and_then(|name| names.entity(name));
                entity.is_some_and(|entity| names.array(entity, &field.name).is_some())
            }
            ExprKind::Call(path, arguments) => {
                (path.as_ident().is_some_and(|ident| builder.is_whole_array_call(&ident.name, arguments))
                    || builder.scope.compiler.program.may_be_procedure(builder.namespace(), path))
                    && !super::walk::names(expr).iter().any(|name| self.bound.contains(&name.as_str()))
            }
            _ => false,
        }
    }

    fn inside(&mut self, expr: &'a Expr) {
        let outer = self.bound.len();
        match &expr.kind {
            ExprKind::Block(_, block) => self.block(block),
            ExprKind::Match(subject, arms) => {
                self.visit(subject, false);
                for arm in arms {
                    self.bound.extend(bound_names(&arm.pattern));
                    arm.guard.iter().chain([&arm.body]).for_each(|part| self.visit(part, false));
                    self.bound.truncate(outer);
                }
            }
            ExprKind::For { pattern, source, body, .. } => {
                self.visit(source, false);
                self.bound.extend(bound_names(pattern));
                self.visit(body, false);
            }
            ExprKind::Closure(closure) => {
                self.bound.extend(closure.params.iter().flat_map(|(pattern, _)| bound_names(pattern)));
                // A `return` inside a closure leaves only the closure.
                let returns = self.returns;
                self.visit(&closure.body, false);
                self.returns = returns;
            }
            ExprKind::While { condition, body, .. } => {
                condition.iter().chain([body]).for_each(|part| self.visit(part, false));
            }
            ExprKind::Range { start, end, .. } => start.iter().chain(end).for_each(|part| self.visit(part, false)),
            ExprKind::Break(_, value) => value.iter().for_each(|value| self.visit(value, false)),
            ExprKind::Return(_) => self.returns = Some(expr),
            ExprKind::Panic(template) | ExprKind::Print(template) => {
                template.arguments.iter().for_each(|argument| self.visit(argument, false));
            }
            ExprKind::Assign(_, target, value) => [target, value].into_iter().for_each(|part| self.visit(part, false)),
            ExprKind::Struct { fields, rest, .. } => {
                for (name, value) in fields {
                    if name.span == value.span && self.is_from_scene(value) {
                        self.holes.push(Hole { expr: value, is_whole: false, is_shorthand: true });
                    } else {
                        self.visit(value, false);
                    }
                }
                rest.iter().for_each(|rest| self.visit(rest, false));
            }
            kind => {
                let takes_whole = match kind {
                    ExprKind::Method(_, method, _) => match &*method.ident.name {
                        "is_empty" => !self.builder.scope.compiler.program.has_user_method("is_empty", 1),
                        name => matches!(name, "len" | "dim"),
                    },
                    _ => matches!(kind, ExprKind::Index(..) | ExprKind::Reference { .. }),
                };
                for (position, child) in children(expr).into_iter().enumerate() {
                    self.visit(child, takes_whole && position == 0);
                }
            }
        }
        self.bound.truncate(outer);
    }

    fn block(&mut self, block: &'a Block) {
        for statement in &block.statements {
            match statement {
                Statement::Let { pattern, value, .. } => {
                    value.iter().for_each(|value| self.visit(value, false));
                    self.bound.extend(bound_names(pattern));
                }
                Statement::Expr(expr) => self.visit(expr, false),
            }
        }
        block.tail.iter().for_each(|tail| self.visit(tail, false));
    }
}

fn bound_names(pattern: &Pattern) -> Vec<&str> {
    match &pattern.kind {
        PatternKind::Name { ident, inner, .. } => {
            inner.iter().flat_map(|inner| bound_names(inner)).chain([&*ident.name]).collect()
        }
        PatternKind::Or(parts) | PatternKind::Tuple(_, parts) | PatternKind::Array(parts) => {
            parts.iter().flat_map(bound_names).collect()
        }
        PatternKind::Struct { fields, .. } => fields.iter().flat_map(|(_, field)| bound_names(field)).collect(),
        _ => Vec::new(),
    }
}
