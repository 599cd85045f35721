//! Evaluates the integer constants that types and patterns need before lowering: sizes, and the values that `match`
//! tests.

use super::Checker;
use super::deferred::Pending;
use super::env::Env;
use super::errors::not_constant;
use super::path::Named;
use super::power::{no_power_operator, two_stars};
use super::table::{Allowed, Node, Ty};
use crate::diagnostic::{Error, Result};
use crate::resolve::FunctionId;
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp, ExprKind, Literal, UnaryOp};

impl Checker<'_> {
    pub(super) fn const_argument(&mut self, value: &ast::Expr) -> Result<Ty> {
        match &value.kind {
            // A bare parameter may still be unknown, and is then inferred from the argument.
            ExprKind::Path(path) => return self.type_path(path),
            ExprKind::Discard => return Ok(self.table.unknown(Allowed::ANY)),
            _ => {}
        }
        let result = self.table.unknown(Allowed::ANY);
        if !self.try_const_argument(value, result)? {
            self.pending.push(Pending::Constant { value: value.clone(), env: self.env.clone(), result });
        }
        Ok(result)
    }

    pub(super) fn try_const_argument(&mut self, value: &ast::Expr, result: Ty) -> Result<bool> {
        self.infer_factor(value, result)?;
        let Some(integer) = self.integer(value)? else { return Ok(false) };
        let integer = self.table.constant(i64::try_from(integer).map_err(|_| overflow(value.span))?);
        self.unify(result, integer, value.span).map(|()| true)
    }

    /// In `[T; R * C]`, the length and one factor determine the other.
    fn infer_factor(&mut self, value: &ast::Expr, result: Ty) -> Result<()> {
        let (ExprKind::Binary(BinaryOp::Mul, left, right), Node::Const(product)) =
            (&value.kind, self.table.node(result))
        else {
            return Ok(());
        };
        for (known, other) in [(left, right), (right, left)] {
            if let ExprKind::Path(path) = &other.kind
                && let Some(ty) = path.as_ident().and_then(|ident| Some(self.env.generic(&ident.name)?.1))
                && self.table.is_blank(ty)
                && let Some(factor) = self.integer(known)?.and_then(|factor| i64::try_from(factor).ok())
                && let Some(quotient) = product.checked_div(factor)
            {
                let quotient = self.table.constant(quotient);
                self.unify(ty, quotient, value.span)?;
            }
        }
        Ok(())
    }

    /// `None` while it depends on a generic argument that is not known yet.
    pub(super) fn integer(&mut self, value: &ast::Expr) -> Result<Option<i128>> {
        macro_rules! operand {
            ($operand:expr) => {
                match self.integer($operand)? {
                    Some(integer) => integer,
                    None => return Ok(None),
                }
            };
        }
        let result = match &value.kind {
            ExprKind::Literal(Literal::Integer(integer, _)) => Some(*integer),
            ExprKind::Literal(Literal::Bool(truth)) => Some(i128::from(*truth)),
            ExprKind::Path(path) => return self.named_integer(path),
            ExprKind::Block(None, ast::Block { items, statements, tail: Some(tail) })
                if items.is_empty() && statements.is_empty() =>
            {
                return self.integer(tail);
            }
            ExprKind::Unary(UnaryOp::Neg, operand) => operand!(operand).checked_neg(),
            _ if let Some(stars) = two_stars(&self.items.sources, value) => return Err(no_power_operator(stars)),
            ExprKind::Binary(op, left, right) => binary(*op, operand!(left), operand!(right)),
            ExprKind::If(condition, then, Some(otherwise)) => {
                return if operand!(condition) != 0 { self.integer(then) } else { self.integer(otherwise) };
            }
            ExprKind::Cast(operand, ty) => {
                let ty = self.ty(ty)?;
                match self.table.node(ty) {
                    Node::Scalar(scalar) if scalar.is_integer() => {
                        Some(scalar.to_integer(scalar.wrap(operand!(operand))))
                    }
                    _ => return Err(not_constant(value.span)),
                }
            }
            ExprKind::Method(receiver, method, arguments) => match (&*method.ident.name, &arguments[..]) {
                ("min", [other]) => Some(operand!(receiver).min(operand!(other))),
                ("max", [other]) => Some(operand!(receiver).max(operand!(other))),
                ("pow", [power]) => operand!(receiver).checked_pow(operand!(power).try_into().unwrap_or(u32::MAX)),
                _ => return Err(not_constant(value.span)),
            },
            _ => return Err(not_constant(value.span)),
        };
        result.map(Some).ok_or_else(|| overflow(value.span))
    }

    fn named_integer(&mut self, path: &ast::Path) -> Result<Option<i128>> {
        if path.as_ident().is_some_and(|ident| self.visible.contains_key(&ident.name)) {
            return Err(not_constant(path.span));
        }
        match self.named(path, false)? {
            Named::Functions(functions) => {
                let value = self.constant_value(functions[0], path.span)?;
                for &other in &functions[1..] {
                    if self.items.function(other).is_constant && self.constant_value(other, path.span)? != value {
                        return Err(Error::new(path.span, "this name is imported from more than one place")
                            .help("write its whole path"));
                    }
                }
                Ok(value)
            }
            Named::Associated(base, segment) => match self.associated_integer(base, &segment.ident)? {
                Some(integer) => Ok(Some(integer)),
                None => Ok(self.try_project(base, &segment.ident)?.and_then(|ty| self.table.value(ty)).map(i128::from)),
            },
            Named::Type(ty) if self.table.is_blank(ty) => Ok(None),
            Named::Type(ty) => {
                self.table.value(ty).map(|value| Some(value.into())).ok_or_else(|| not_constant(path.span))
            }
            Named::Intrinsic(_) => Err(not_constant(path.span)),
        }
    }

    pub(super) fn constant_value(&mut self, id: FunctionId, span: Span) -> Result<Option<i128>> {
        let constant = self.items.function(id);
        if !constant.is_constant {
            return Err(not_constant(span));
        }
        self.in_constant(Env::new(constant.scope), &constant.syntax.body)
    }

    pub(super) fn in_constant(&mut self, env: Env, value: &ast::Expr) -> Result<Option<i128>> {
        let locals = std::mem::take(&mut self.visible);
        let integer = self.with_env(env, |this| this.nested(value.span, |this| this.integer(value)));
        self.visible = locals;
        integer
    }

    /// `i32::MAX` and its like, a variant's discriminant, or an integer constant of a user's `impl` block.
    pub(super) fn associated_integer(&mut self, base: Ty, name: &ast::Ident) -> Result<Option<i128>> {
        if let Some(discriminant) = self.variant(base, &name.name)? {
            return Ok(Some(discriminant));
        }
        if let Node::Scalar(scalar) = self.table.node(base)
            && scalar.is_integer()
        {
            match &*name.name {
                "MIN" => return Ok(Some(*scalar.range().start())),
                "MAX" => return Ok(Some(*scalar.range().end())),
                "BITS" => return Ok(Some(scalar.bits().into())),
                _ => {}
            }
        }
        for id in self.items.associated(&name.name).to_vec() {
            let constant = self.items.function(id);
            if constant.is_constant && !constant.builtin && !self.table.is_blank(base) {
                let snapshot = self.snapshot();
                let env = self.function_env(&constant)?;
                if env.self_type.is_some_and(|owner| self.table.unify(owner, base)) {
                    return self.in_constant(env, &constant.syntax.body);
                }
                self.restore(&snapshot);
            }
        }
        Ok(None)
    }
}

fn binary(op: BinaryOp, a: i128, b: i128) -> Option<i128> {
    let power = || 2_i128.checked_pow(b.try_into().ok()?);
    match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        BinaryOp::Mul => a.checked_mul(b),
        BinaryOp::Div => a.checked_div(b),
        BinaryOp::Rem => a.checked_rem(b),
        BinaryOp::Shl => a.checked_mul(power()?),
        BinaryOp::Shr => Some(a.div_euclid(power()?)),
        BinaryOp::BitAnd | BinaryOp::And => Some(a & b),
        BinaryOp::BitOr | BinaryOp::Or => Some(a | b),
        BinaryOp::BitXor => Some(a ^ b),
        BinaryOp::Eq => Some((a == b).into()),
        BinaryOp::Ne => Some((a != b).into()),
        BinaryOp::Lt => Some((a < b).into()),
        BinaryOp::Le => Some((a <= b).into()),
        BinaryOp::Gt => Some((a > b).into()),
        BinaryOp::Ge => Some((a >= b).into()),
    }
}

fn overflow(span: Span) -> Error {
    Error::new(span, "this constant overflows, or divides by zero")
}
