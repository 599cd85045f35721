//! Tracing a NaN or an infinity back to the operation that made it.
//!
//! The compiler computes both arms of a short `if`, and built-ins make infinities on purpose and then handle them. So
//! making one is not itself a fault. Instead the value is tainted with its origin, which is reported once the value has
//! an effect.

use weft_kernels::Span;
use weft_kernels::ir::{Binary, Inst, Kernel, Op, Value};

/// A scalar of the running thread.
#[derive(Clone, Copy, Default)]
pub(super) struct Register {
    pub bits: u64,
    /// Set if it is, or was computed from, a NaN or an infinity that this thread made.
    pub origin: Option<Origin>,
}

#[derive(Clone, Copy)]
pub(super) struct Origin {
    pub span: Span,
    /// The NaN or infinity that was made.
    pub value: f64,
}

/// The origin of an arithmetic result.
pub(super) fn of_result(kernel: &Kernel, inst: &Inst, bits: u64, registers: &[Register]) -> Option<Origin> {
    let ty = kernel.ty(inst.results[0]);
    let mut inherited = None;
    inst.op.operands(|operand| inherited = inherited.or(registers[operand.index()].origin));
    let value = if ty.is_float() { ty.to_f64(bits) } else { 0.0 };
    let Some(origin) = inherited else {
        if value.is_finite() || matches!(inst.op, Op::Bitcast(_) | Op::Argument(..)) {
            return None;
        }
        // A value that the scene supplied, such as an infinite limit, may propagate.
        let mut is_new = true;
        inst.op.operands(|operand| {
            is_new &= !passes_on(kernel.ty(operand).to_f64(registers[operand.index()].bits), value)
        });
        return is_new.then_some(Origin { span: inst.span, value });
    };
    let is_cleared = match inst.op {
        // `a && b` does not depend on `b` if `a` is false.
        Op::Binary(op @ (Binary::And | Binary::Or), a, b) if ty.bits() == 1 => {
            let decides = |it: Value| {
                registers[it.index()].origin.is_none() && (registers[it.index()].bits == 1) == (op == Binary::Or)
            };
            decides(a) || decides(b)
        }
        Op::Compare(..) | Op::Cast(_) => value.is_finite() && is_internal(kernel, origin.span, inst.span),
        _ => ty.is_float() && value.is_finite() && is_internal(kernel, origin.span, inst.span),
    };
    (!is_cleared).then_some(origin)
}

/// Whether a non-finite result only propagates a non-finite operand.
pub(super) fn passes_on(operand: f64, result: f64) -> bool {
    operand.is_nan() || operand.is_infinite() && result.is_infinite()
}

/// The origin of the value that a select or an `if` picked. A built-in such as `ln` makes its NaN or its -∞ by picking
/// a constant.
pub(super) fn of_choice(kernel: &Kernel, span: Span, chosen: Value, register: Register) -> Option<Origin> {
    let value = kernel.constant(chosen).map_or(0.0, |bits| kernel.ty(chosen).to_f64(bits));
    let is_made = (value.is_nan() || value == f64::NEG_INFINITY) && {
        let location = kernel.sources.locate(span);
        location.text().ends_with(')') && !location.text().contains("INFINITY") && !location.text().contains("NAN")
    };
    register.origin.or(is_made.then_some(Origin { span, value }))
}

/// Whether both spans are inside one built-in. Its code has the span of its call, or of an earlier call that it shares
/// work with.
fn is_internal(kernel: &Kernel, made: Span, used: Span) -> bool {
    let method = |span| {
        let location = kernel.sources.locate(span);
        let (start, _) = location.text().strip_suffix(')')?.split_once('(')?;
        Some(start.rsplit(['.', ':']).next()?.to_string()).filter(|name| name.ends_with(char::is_alphanumeric))
    };
    made == used || method(made).is_some_and(|name| Some(name) == method(used))
}
