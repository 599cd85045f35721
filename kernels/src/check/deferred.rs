//! The calls, operations and checks that are deferred until type inference knows more.

use std::rc::Rc;

use super::env::Env;
use super::table::{Allowed, Ty};
use super::tree::{CalleeId, Pattern};
use crate::diagnostic::Error;
use crate::resolve::{FunctionId, Name};
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp, Literal, UnaryOp};

pub(super) enum Pending {
    Call(Call),
    Operation(Operation),
    Projection { base: Ty, name: ast::Ident, result: Ty },
    Constant { value: ast::Expr, env: Rc<Env>, result: Ty },
}

#[derive(Clone)]
pub(super) struct Call {
    pub callee: CalleeId,
    pub name: Name,
    pub style: Style,
    pub candidates: Vec<FunctionId>,
    /// The generic arguments after `::`.
    pub explicit: Vec<Ty>,
    pub arguments: Vec<(Ty, Span)>,
    pub result: Ty,
    pub span: Span,
}

#[derive(Clone)]
pub(super) enum Style {
    Free,
    /// `Type::name(..)`
    Associated(Ty),
    /// With the reason, if there is one, why the receiver cannot be borrowed mutably.
    Method(Option<Error>),
    Operator(&'static str),
}

#[derive(Clone, Copy)]
pub(super) enum Operator {
    Unary(UnaryOp),
    Binary(BinaryOp),
}

pub(super) struct Operation {
    pub operator: Operator,
    pub callee: CalleeId,
    pub operands: Vec<(Ty, Span)>,
    pub result: Ty,
    pub span: Span,
}

impl Operator {
    /// Its symbol, its method, and the scalars that it takes.
    pub fn description(self) -> (&'static str, &'static str, Allowed) {
        use BinaryOp::*;
        match self {
            Operator::Unary(UnaryOp::Neg) => ("-", "neg", Allowed::SIGNED),
            Operator::Unary(_) => ("!", "not", Allowed::BITS),
            Operator::Binary(op @ (Add | Sub | Mul | Div | Rem)) => (op.symbol(), op.method(), Allowed::NUMBER),
            Operator::Binary(op @ (BitAnd | BitOr | BitXor)) => (op.symbol(), op.method(), Allowed::BITS),
            Operator::Binary(op @ (Shl | Shr)) => (op.symbol(), op.method(), Allowed::INTEGER),
            Operator::Binary(op) => (op.symbol(), op.method(), Allowed::SCALAR),
        }
    }
}

pub(super) enum LateCheck {
    Fits(Literal, Ty),
    Cast(Ty, Ty),
    /// The type must be plain data. The text says what is done to the value, for the error.
    Data(Ty, &'static str),
    Number(Ty),
    Covers(Ty, Vec<Pattern>),
    /// A new variable, which would match everything, must not have the name of a variant of its type.
    NoVariant(Ty, Name),
}
