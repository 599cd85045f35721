//! Operators. On scalars they are primitive. On other types they call a method, named as in `std::ops`.

use super::Checker;
use super::deferred::{Call, LateCheck, Operation, Operator, Pending, Style};
use super::errors::cannot_infer;
use super::table::{Allowed, Node, Ty};
use super::tree::{Callee, CalleeId, Expr, Kind};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Constructor, FunctionId};
use crate::source::Span;
use crate::syntax::ast::{self, BinaryOp, UnaryOp};
use crate::types::Scalar;

impl Checker<'_> {
    fn operate(&mut self, operator: Operator, operands: Vec<(Ty, Span)>, span: Span) -> Result<(CalleeId, Ty)> {
        let result = match operator {
            Operator::Binary(op) if op.is_comparison() => self.table.scalar(Scalar::Bool),
            _ => self.table.unknown(Allowed::ANY),
        };
        let callee = self.new_callee(span);
        self.decide_or_wait(Pending::Operation(Operation { operator, callee, operands, result, span }))?;
        Ok((callee, result))
    }

    fn operation(&mut self, operator: Operator, operands: Vec<Expr>, span: Span) -> Result<Expr> {
        let (callee, result) = self.operate(operator, self.operands(&operands), span)?;
        Ok(self.make(Kind::Call(callee, operands), result, span))
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: &ast::Expr, span: Span) -> Result<Expr> {
        let operand = self.value(operand)?;
        if op == UnaryOp::Deref { Ok(operand) } else { self.operation(Operator::Unary(op), vec![operand], span) }
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: &ast::Expr, right: &ast::Expr, span: Span) -> Result<Expr> {
        if matches!(op, BinaryOp::And | BinaryOp::Or) {
            let left = self.condition(left)?;
            let flow = self.flow.clone();
            let right = self.condition(right)?;
            self.flow = flow;
            let ty = self.ty_of(&left);
            return Ok(self.make(Kind::Lazy(op, Box::new(left), Box::new(right)), ty, span));
        }
        let operands = vec![self.value(left)?, self.value(right)?];
        if op == BinaryOp::Ne && !self.user_methods("eq", &operands[0]).is_empty() {
            let equal = self.operation(Operator::Binary(BinaryOp::Eq), operands, span)?;
            return self.operation(Operator::Unary(UnaryOp::Not), vec![equal], span);
        }
        self.operation(Operator::Binary(op), operands, span)
    }

    /// `place op= value`
    pub(super) fn update(&mut self, op: BinaryOp, place: &ast::Expr, value: &ast::Expr, span: Span) -> Result<Expr> {
        let value = self.value(value)?;
        let place = self.value(place)?;
        self.check_assignable(&place)?;
        let name = format!("{}_assign", op.method());
        let own = self.user_methods(&name, &place);
        if !own.is_empty() {
            let name = ast::Segment { ident: ast::Ident { name: name.into(), span }, arguments: Vec::new() };
            return self.call_one_of(own, Style::Method(None), &name, vec![place, value], span);
        }
        let target = self.ty_of(&place);
        let operands = vec![(target, place.span), (self.ty_of(&value), value.span)];
        let (callee, result) = self.operate(Operator::Binary(op), operands, span)?;
        self.unify(target, result, span)?;
        Ok(self.make_unit(Kind::Update { op, callee, place: Box::new(place), value: Box::new(value) }, span))
    }

    fn user_methods(&mut self, name: &str, receiver: &Expr) -> Vec<FunctionId> {
        self.own_methods(name, self.ty_of(receiver))
    }

    /// The methods that a user gave a struct or an enum.
    fn own_methods(&mut self, name: &str, ty: Ty) -> Vec<FunctionId> {
        if !matches!(self.table.node(ty), Node::Apply(Constructor::Struct(_) | Constructor::Enum(_), _)) {
            return Vec::new();
        }
        let mut methods = self.candidates(name, |function, _| function.has_self);
        methods.retain(|&id| !self.items.function(id).builtin && self.belongs_to(id, ty));
        methods
    }

    pub(super) fn try_operation(&mut self, operation: &Operation, force: bool) -> Result<bool> {
        let Operation { operator, callee, ref operands, result, span } = *operation;
        let (symbol, method, allowed) = operator.description();
        let (left, right) = (operands[0].0, operands[operands.len() - 1].0);
        let is_equality = matches!(operator, Operator::Binary(BinaryOp::Eq | BinaryOp::Ne));
        // Enums are ordered by their discriminants.
        let compares_enums =
            matches!(operator, Operator::Binary(op) if op.is_comparison()) && self.as_enum(left).is_some();
        if (is_equality || compares_enums) && self.own_methods(method, left).is_empty() {
            if !self.table.unify(left, right) {
                return Err(self.no_operator(symbol, operands, span));
            }
            self.late.push((span, LateCheck::Data(left, "compared")));
        } else {
            if self.table.is_blank(left) || self.table.is_blank(right) {
                if !force {
                    return Ok(false);
                }
                if !self.table.unify(left, right) || self.table.is_blank(left) {
                    return Err(cannot_infer(span));
                }
            }
            let mut is_primitive = self.table.is_scalar(left) && self.table.is_scalar(right);
            if is_primitive {
                let is_shift = matches!(operator, Operator::Binary(BinaryOp::Shl | BinaryOp::Shr));
                let mark = self.table.mark();
                let fits = self.table.restrict(left, allowed)
                    && if is_shift { self.table.restrict(right, allowed) } else { self.table.unify(left, right) };
                if !fits {
                    self.table.undo(mark);
                    return Err(self.no_operator(symbol, operands, span));
                }
                if !matches!(operator, Operator::Binary(op) if op.is_comparison()) {
                    self.unify(result, left, span)?;
                }
            }
            // The remainder of floats is a built-in.
            if is_primitive && method == "rem" && self.table.allowed(left).overlaps(Allowed::FLOAT) {
                if force {
                    self.apply_defaults(left);
                } else if !self.table.is_settled(left) {
                    return Ok(false);
                }
                is_primitive = !self.table.allowed(left).overlaps(Allowed::FLOAT);
            }
            if !is_primitive {
                let candidates = self.candidates(method, |function, _| function.has_self);
                let style = Style::Operator(symbol);
                let arguments = operands.clone();
                let call =
                    Call { callee, name: method.into(), style, candidates, explicit: vec![], arguments, result, span };
                return self.try_call(&call, force);
            }
        }
        self.callees[callee].0 = Some(match operator {
            Operator::Unary(op) => Callee::Unary(op),
            Operator::Binary(op) => Callee::Binary(op),
        });
        Ok(true)
    }

    pub(super) fn no_operator(&self, symbol: &str, operands: &[(Ty, Span)], span: Span) -> Error {
        let types: Vec<_> = operands.iter().map(|(ty, _)| self.describe(*ty)).collect();
        let error = Error::new(span, format!("there is no `{symbol}` for {}", types.join(" and ")));
        let all_are = |allowed| operands.iter().all(|(ty, _)| self.table.allowed(*ty).is_within(allowed));
        if symbol == "^" && operands.iter().any(|(ty, _)| self.is_made_of_floats(*ty)) {
            error.help("`^` is exclusive or: for a power, write `x.powi(2)` or `x.powf(0.5)`")
        } else if operands.len() == 2 && all_are(Allowed::NUMBER) && types[0] != types[1] {
            error
                .help("numbers are not converted silently: use `as`, or write `1.0` for a float and `1` for an integer")
        } else if operands.iter().any(|(ty, _)| self.as_enum(*ty).is_some()) {
            error.help("an enum is no number: compare it with a variant, or convert it with `as i32`")
        } else {
            error
        }
    }

    fn is_made_of_floats(&self, ty: Ty) -> bool {
        let scalar = match self.table.node(ty) {
            Node::Apply(Constructor::Vector | Constructor::Complex, arguments) => arguments[0],
            _ => ty,
        };
        self.table.allowed(scalar).is_within(Allowed::FLOAT)
    }
}
