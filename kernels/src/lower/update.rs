//! Compound assignment.

use super::large::is_large;
use super::storage::{Place, Root};
use super::{Flow, Leaf, Lowerer};
use crate::check::tree::{Callee, CalleeId, Expr};
use crate::diagnostic::Result;
use crate::ir::{Atomic, Binary, Op, Unary, Value};
use crate::source::Span;
use crate::syntax::ast::BinaryOp;
use crate::types::Type;

fn bitwise(op: BinaryOp) -> Option<Binary> {
    match op {
        BinaryOp::BitAnd => Some(Binary::And),
        BinaryOp::BitOr => Some(Binary::Or),
        BinaryOp::BitXor => Some(Binary::Xor),
        _ => None,
    }
}

impl Lowerer<'_> {
    pub(super) fn update(
        &mut self,
        op: BinaryOp,
        callee: CalleeId,
        target: &Expr,
        value: &Expr,
        span: Span,
    ) -> Flow<()> {
        let operand = self.expr(value)?;
        let place = self.written_place(target)?;
        self.at(span);
        let body = self.frame().body.clone();
        let callee = &body.callees[callee];
        let is_users = matches!(callee, Callee::Function(id, _) if !self.instances.items.function(*id).builtin);
        let is_in_array = matches!(place.root, Root::Element(..));
        let is_sum = matches!(op, BinaryOp::Add | BinaryOp::Sub);
        if is_in_array && is_sum && is_users {
            return Err(self
                .error(format!("`{}=` on an element of `{}` could lose updates", op.symbol(), place.ty))
                .help(format!("update its fields, or define `fn {}_assign(&mut self, ..)` that does", op.method()))
                .into());
        }
        if is_in_array && !is_users && (is_sum || bitwise(op).is_some()) {
            return Ok(self.update_element(op, &place, operand)?);
        }
        self.check_call(callee, [&place.ty, &body.types[value.ty]], &place.ty, span)?;
        let earlier = self.read(&place)?;
        let result = self.apply(callee, &[earlier, operand], span)?;
        Ok(self.write(&place, &result)?)
    }

    /// An atomic update, which cannot be lost to another thread's. A scalar operand applies to each component, or to a
    /// real part.
    fn update_element(&mut self, op: BinaryOp, place: &Place, operand: Vec<Leaf>) -> Result<()> {
        self.views.note_write(&place.root);
        if operand.iter().any(Leaf::is_stored) {
            let source = self.spill(&operand, &place.ty)?;
            return self.for_each_group([place, &source], |this, [place, source]| {
                this.read_scalars(source).map(|operands| this.update_scalars(op, place, &operands))
            });
        }
        let operands = self.scalars(&operand)?;
        if is_large(&place.ty) && operands.iter().all(|&operand| operand == operands[0]) {
            return self.for_each_group([place], |this, [place]| {
                this.update_scalars(op, place, &operands);
                Ok(())
            });
        }
        self.update_scalars(op, place, &operands);
        Ok(())
    }

    fn update_scalars(&mut self, op: BinaryOp, place: &Place, operands: &[Value]) {
        let mut scalars = place.ty.leaves();
        if matches!(place.ty, Type::Complex(_)) {
            scalars.truncate(operands.len());
        }
        let operands = operands.iter().copied().cycle().take(scalars.len());
        if let Some(op) = bitwise(op) {
            for (leaf, bits) in scalars.iter().zip(operands) {
                let Some(access) = self.access(place, std::slice::from_ref(leaf)) else { continue };
                self.builder.emit(Op::Atomic(Atomic::Bitwise(op), access, bits), &[leaf.scalar]);
            }
        } else if let Some(access) = self.access(place, &scalars).filter(|_| !scalars.is_empty()) {
            let amounts =
                operands.map(|amount| if op == BinaryOp::Sub { self.unary(Unary::Neg, amount) } else { amount });
            let accumulate = Op::Accumulate(access, amounts.collect());
            self.builder.emit(accumulate, &[]);
        }
    }
}
