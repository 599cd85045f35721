//! Expressions: the dispatch, literals, composites and casts.

use super::Checker;
use super::deferred::LateCheck;
use super::env::Env;
use super::table::{Allowed, Node, Ty};
use super::tree::{Expr, Kind};
use crate::diagnostic::{Error, Result};
use crate::resolve::Constructor;
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind, Literal};
use crate::types::{Scalar, comma_separated};

impl Checker<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        self.expression_depth += 1;
        let checked = self.dispatch(expr);
        self.expression_depth -= 1;
        checked
    }

    fn dispatch(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Literal(literal) => self.literal(literal, span),
            ExprKind::Path(path) => self.name(path, span),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, span),
            ExprKind::Binary(op, left, right) => self.binary(*op, left, right, span),
            ExprKind::Assign(None, place, value) => self.assign(place, value, span),
            ExprKind::Assign(Some(op), place, value) => self.update(*op, place, value, span),
            ExprKind::Cast(value, ty) => self.cast(value, ty, span),
            ExprKind::Field(base, field) => self.field(base, field, span),
            ExprKind::Index(base, index) => self.index(base, index, span),
            ExprKind::Call(path, arguments) => self.call(path, arguments, span),
            ExprKind::Invoke(callee, arguments) => {
                let callee = self.value(callee)?;
                self.call_closure(callee, arguments, span)
            }
            ExprKind::Closure(closure) => self.closure(closure, span),
            ExprKind::Method(receiver, name, arguments) => self.method(receiver, name, arguments, span),
            ExprKind::Reference { mutable, target } => self.borrow(*mutable, target, span),
            ExprKind::Tuple(parts) => {
                let parts = self.arguments(parts)?;
                let types: Vec<_> = parts.iter().map(|part| self.ty_of(part)).collect();
                let ty = self.table.apply(Constructor::Tuple, &types);
                Ok(self.make(Kind::Compose(parts.into_iter().enumerate().collect(), None), ty, span))
            }
            ExprKind::Array(items) => {
                let shape = [self.table.unknown(Allowed::ANY), self.table.constant(items.len() as i64)];
                let ty = self.table.apply(Constructor::Fixed, &shape);
                self.compose(ty, items, span)
            }
            ExprKind::Repeat(item, len) => {
                let item = self.value(item)?;
                let shape = [self.ty_of(&item), self.const_argument(len)?];
                let ty = self.table.apply(Constructor::Fixed, &shape);
                Ok(self.make(Kind::Repeat(Box::new(item)), ty, span))
            }
            ExprKind::Struct { path, fields, rest } => self.struct_literal(path, fields, rest.as_deref(), span),
            ExprKind::Block(label, block) => self.block(label.as_ref(), block, span),
            ExprKind::If(condition, then, otherwise) => self.branch(condition, then, otherwise.as_deref(), span),
            ExprKind::Match(value, arms) => self.select(value, arms, span),
            ExprKind::While { label, condition, body } => {
                self.while_loop(label.as_ref(), condition.as_deref(), body, span)
            }
            ExprKind::For { label, pattern, source, body } => {
                self.for_loop(label.as_ref(), pattern, source, body, span)
            }
            ExprKind::Break(label, value) => self.leave(label.as_ref(), value.as_deref(), span),
            ExprKind::Continue(label) => self.next_iteration(label.as_ref(), span),
            ExprKind::Return(value) => self.return_value(value.as_deref(), span),
            ExprKind::Panic(template) => {
                let arguments = self.printed(template)?;
                Ok(self.make_never(Kind::Panic(template.pieces.clone(), arguments), span))
            }
            ExprKind::Print(template) => {
                let arguments = self.printed(template)?;
                Ok(self.make_unit(Kind::Print(template.pieces.clone(), arguments), span))
            }
            ExprKind::Format(_) => Err(Error::new(span, "kernels have no heap, and so no `format!`")
                .help("print with `println!`, or make the text in a procedure or a scene's expression")),
            ExprKind::InScope(index, inner) => {
                let scope = self.items.scope(*index).ok_or_else(|| Error::new(span, "there is no such namespace"))?;
                self.with_env(Env { scope, ..Env::clone(&self.env) }, |this| this.expr(inner))
            }
            ExprKind::CompileError(message) => Ok(self.make_never(Kind::CompileError(message.clone()), span)),
            ExprKind::Range { .. } => Err(Error::new(span, "a range can only follow `for x in`")),
            ExprKind::Discard => Err(Error::new(span, "`_` is not a value")),
        }
    }

    /// Checks an expression, and dereferences it if it is a `&mut`.
    pub(super) fn value(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let expr = self.expr(expr)?;
        Ok(self.through_reference(expr))
    }

    pub(super) fn through_reference(&mut self, expr: Expr) -> Expr {
        let span = expr.span;
        match self.table.target(self.ty_of(&expr)) {
            Some(target) => self.make(Kind::Deref(Box::new(expr)), target, span),
            None => expr,
        }
    }

    /// Checks an expression against a type. A `&mut` is dereferenced, unless that type may be a reference.
    pub(super) fn expect(&mut self, expr: &ast::Expr, ty: Ty) -> Result<Expr> {
        let mut expr = self.expr(expr)?;
        if self.table.target(ty).is_none() && !self.table.is_blank(ty) {
            expr = self.through_reference(expr);
        }
        self.unify(ty, self.ty_of(&expr), blame(&expr))?;
        Ok(expr)
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Expr> {
        let ty = self.table.scalar(Scalar::Bool);
        self.expect(expr, ty)
    }

    pub(super) fn literal(&mut self, literal: &Literal, span: Span) -> Result<Expr> {
        let ty = match literal {
            Literal::Bool(_) => self.table.scalar(Scalar::Bool),
            Literal::Integer(_, Some(scalar)) | Literal::Float(_, Some(scalar)) => self.table.scalar(*scalar),
            Literal::Integer(..) => self.table.unknown(Allowed::INTEGER),
            Literal::Float(..) => self.table.unknown(Allowed::FLOAT),
            Literal::String(_) => {
                return Err(Error::new(span, "kernels have no `String` values").help("text can only be printed"));
            }
        };
        self.late.push((span, LateCheck::Fits(literal.clone(), ty)));
        Ok(self.make(Kind::Literal(literal.clone()), ty, span))
    }

    fn cast(&mut self, value: &ast::Expr, ty: &ast::Type, span: Span) -> Result<Expr> {
        let target = self.ty(ty)?;
        let is_float = self.table.allowed(target).is_within(Allowed::FLOAT);
        // A literal is converted directly to the target type, not by way of `i32` or `f32`.
        let value = match &value.kind {
            ExprKind::Literal(Literal::Float(..)) if is_float => {
                let literal = self.value(value)?;
                self.table.unify(self.ty_of(&literal), target);
                literal
            }
            ExprKind::Literal(Literal::Integer(integer, None)) => {
                let wide = if *integer < 0 { Scalar::I64 } else { Scalar::U64 };
                self.literal(&Literal::Integer(*integer, Some(wide)), value.span)?
            }
            _ => self.value(value)?,
        };
        self.late.push((span, LateCheck::Cast(self.ty_of(&value), target)));
        Ok(self.make(Kind::Cast(Box::new(value)), target, span))
    }

    fn compose(&mut self, ty: Ty, parts: &[ast::Expr], span: Span) -> Result<Expr> {
        let parts = parts.iter().enumerate().map(|(position, part)| {
            let part_type = self.part_type(ty, position)?;
            Ok((position, self.expect(part, part_type)?))
        });
        let parts = parts.collect::<Result<_>>()?;
        Ok(self.make(Kind::Compose(parts, None), ty, span))
    }

    /// `T(a, b)`: a value from its parts, in order.
    pub(super) fn construct(&mut self, ty: Ty, parts: &[ast::Expr], span: Span) -> Result<Expr> {
        let count = self.part_count(ty, span)?;
        if self.as_enum(ty).is_some() {
            return Err(Error::new(span, format!("{} is an enum, not a struct", self.describe(ty)))
                .help("name one of its variants; to choose it by a number, use `match`"));
        }
        if !matches!(self.table.node(ty), Node::Apply(..)) || self.table.allowed(ty) == Allowed::ARRAY {
            return Err(Error::new(span, format!("{} is no struct", self.describe(ty))).help("convert with `as`"));
        }
        if count != parts.len() {
            return Err(Error::new(span, format!("{} has {count} fields, not {}", self.describe(ty), parts.len())));
        }
        self.compose(ty, parts, span)
    }

    fn struct_literal(
        &mut self,
        path: &ast::Path,
        fields: &[(ast::Ident, ast::Expr)],
        rest: Option<&ast::Expr>,
        span: Span,
    ) -> Result<Expr> {
        let ty = self.type_path(path)?;
        let mut parts = Vec::new();
        for (name, value) in fields {
            let (position, part_type) = self.part_named(ty, name)?;
            parts.push((position, self.expect(value, part_type)?));
        }
        let rest = rest.map(|rest| self.expect(rest, ty).map(Box::new)).transpose()?;
        self.check_named_once(ty, &parts, rest.is_some(), span)?;
        Ok(self.make(Kind::Compose(parts, rest), ty, span))
    }

    /// Each field must be named once, or at most once if `..` stands for the others.
    pub(super) fn check_named_once<T>(
        &mut self,
        ty: Ty,
        parts: &[(usize, T)],
        has_rest: bool,
        span: Span,
    ) -> Result<()> {
        let names = self.part_names(ty, span)?;
        let is_struct = matches!(self.table.node(ty), Node::Apply(Constructor::Struct(_), _));
        if !is_struct && (names.is_empty() || names.len() != self.part_count(ty, span)?) {
            return Err(Error::new(span, format!("{} is no struct", self.describe(ty))));
        }
        let mut counts = vec![0; names.len()];
        parts.iter().for_each(|(position, _)| counts[*position] += 1);
        let with_count = |test: fn(usize) -> bool| {
            comma_separated(
                names.iter().zip(&counts).filter(|(_, count)| test(**count)).map(|(name, _)| format!("`{name}`")),
            )
        };
        let twice = with_count(|count| count > 1);
        let missing = with_count(|count| count == 0);
        if !twice.is_empty() {
            return Err(Error::new(span, format!("{twice} is named twice")));
        }
        if !has_rest && !missing.is_empty() {
            return Err(Error::new(span, format!("this {} lacks {missing}", self.describe(ty))));
        }
        Ok(())
    }

    fn printed(&mut self, template: &ast::Template) -> Result<Vec<Expr>> {
        let arguments = template.arguments.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>>>()?;
        for (ty, span) in self.operands(&arguments) {
            self.late.push((span, LateCheck::Data(ty, "printed")));
        }
        Ok(arguments)
    }
}

/// Where an expression's value comes from: in a block, its last line.
fn blame(expr: &Expr) -> Span {
    match &expr.kind {
        Kind::Sequence(steps) => steps.last().map_or(expr.span, blame),
        _ => expr.span,
    }
}
