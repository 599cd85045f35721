//! Arithmetic by the IR's rules, where WGSL's differ.

use rustc_hash::FxHashMap;

use super::Emitter;
use super::control::name;
use super::scalars::{self, from_bits, holder, is_nan, is_not_finite, literal, pin, to_bits, word, wrap};
use crate::ir::{Binary, Compare, Fusion, Kernel, Op, Unary, Value};
use crate::types::Scalar::{self, *};

const ROUND_MAGNITUDE: &str = "(x: f64) -> f64 {
    let whole = floor(abs(x));
    let rest = abs(x) - whole;
    let is_odd = floor(0.5lf * whole) != 0.5lf * whole;
    return select(whole, whole + 1.0lf, rest > 0.5lf || (rest == 0.5lf && is_odd));
}";

/// The float results that must be pinned: the driver must round them, and must not optimise across them.
///
/// Drivers fuse `a * b + c` and fold `(x + y) - y`. Without `fast_math` they may do neither. With it, a sum is pinned
/// only if one of its own terms is then subtracted again, since the rounding is the point of writing that. A `mul_add`
/// that must be fused is pinned too, and so is its addend, which is often the rounded product whose error it computes.
pub(super) fn pinned_values(kernel: &Kernel) -> Vec<bool> {
    let mut pinned = vec![false; kernel.values.len()];
    let mut made: FxHashMap<Value, (Binary, [Value; 2])> = FxHashMap::default();
    kernel.body.walk(&mut |inst| match inst.op {
        Op::Binary(op @ (Binary::Add | Binary::Sub | Binary::Mul | Binary::Div), a, b) if kernel.ty(a).is_float() => {
            made.insert(inst.results[0], (op, [a, b]));
            pinned[inst.results[0].index()] = !kernel.fast_math;
            let is_sum = |op| matches!(op, Binary::Add | Binary::Sub);
            for (sum, term) in [(a, b), (b, a)] {
                let cancels = |(inner, terms): &(Binary, [Value; 2])| is_sum(*inner) && terms.contains(&term);
                pinned[sum.index()] |= is_sum(op) && made.get(&sum).is_some_and(cancels);
            }
        }
        Op::MulAdd(_, _, addend, fusion) => {
            pinned[inst.results[0].index()] = !kernel.fast_math || fusion == Fusion::Required;
            if fusion == Fusion::Required {
                pinned[addend.index()] |= kernel.constant(addend).is_none();
            }
        }
        // Drivers also drop a conversion that is followed by its inverse, though the first one rounds.
        Op::Cast(a) if matches!(kernel.ty(inst.results[0]), F32 | F64) => {
            let (from, to) = (kernel.ty(a), kernel.ty(inst.results[0]));
            pinned[inst.results[0].index()] = from.size() >= to.size() && (from.is_float() || !kernel.fast_math);
        }
        _ => {}
    });
    pinned
}

impl Emitter<'_> {
    pub(super) fn unary(&mut self, op: Unary, a: &str, ty: Scalar) -> String {
        let sign = literal(word(ty), 1 << (ty.bits() - 1));
        match op {
            Unary::Neg if ty.is_float() && self.kernel.fast_math => format!("-{a}"),
            Unary::Neg if ty.is_float() => from_bits(&format!("({} ^ {sign})", to_bits(a, ty)), ty),
            Unary::Neg => wrap(&format!("{} - {a}", literal(ty, 0)), ty),
            Unary::Not if ty == Bool => format!("!{a}"),
            Unary::Not => wrap(&format!("~{a}"), ty),
            Unary::Abs => format!("abs({a})"),
            Unary::Sqrt if ty == F64 && self.target.estimates_f64_division => {
                self.call("refined_sqrt", |_| refined("x: f64", "sqrt(x)", "0.5lf * fma(-y, y, x) / y"), &[a])
            }
            Unary::Sqrt => format!("sqrt({a})"),
            Unary::Recip => format!("1.0f / {a}"),
            Unary::RecipSqrt if ty == F64 => {
                let root = self.unary(Unary::Sqrt, a, ty);
                self.binary(Binary::Div, "1.0lf", &root, ty)
            }
            Unary::RecipSqrt => format!("inverseSqrt({a})"),
            Unary::Floor => format!("floor({a})"),
            Unary::Ceil => format!("ceil({a})"),
            // Mesa's versions lose the sign of zero, truncate through an `i32`, and round ties towards zero.
            Unary::Trunc | Unary::RoundTiesEven if ty == F64 => {
                let magnitude = match op {
                    Unary::Trunc => format!("floor(abs({a}))"),
                    _ => self.call("round_magnitude", |_| ROUND_MAGNITUDE.into(), &[a]),
                };
                from_bits(&format!("({} | ({} & {sign}))", to_bits(&magnitude, ty), to_bits(a, ty)), ty)
            }
            Unary::Trunc => format!("trunc({a})"),
            Unary::RoundTiesEven => format!("round({a})"),
            Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros => {
                let pair = self.bind("let", scalars::to_pair(a, ty));
                let low = format!("{pair}.x");
                let high = format!("{pair}.y");
                let bits = ty.bits();
                let both = |count: &str, first: &str, second: &str| {
                    format!("({count}({first}) + select(0u, {count}({second}), {first} == 0u))")
                };
                let count = match (op, bits) {
                    (Unary::CountOnes, _) => format!("(countOneBits({low}) + countOneBits({high}))"),
                    (Unary::LeadingZeros, 64) => both("countLeadingZeros", &high, &low),
                    (Unary::LeadingZeros, _) => format!("(countLeadingZeros({low}) - {}u)", 32 - bits),
                    (_, 64) => both("countTrailingZeros", &low, &high),
                    _ => format!("min(countTrailingZeros({low}), {bits}u)"),
                };
                self.cast(&count, U32, ty)
            }
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: &str, b: &str, ty: Scalar) -> String {
        let infix = |symbol: &str| wrap(&format!("({a} {symbol} {b})"), ty);
        let amount = || format!("(u32({}) & {}u)", to_bits(b, holder(ty)), ty.bits() - 1);
        match op {
            Binary::Add => infix("+"),
            Binary::Sub => infix("-"),
            Binary::Mul => infix("*"),
            Binary::Div if ty == F64 && self.target.estimates_f64_division => {
                self.call("refined_quotient", |_| refined("a: f64, b: f64", "a / b", "fma(-y, b, a) / b"), &[a, b])
            }
            // WGSL defines `x / 0` and `MIN / -1` as the IR does.
            Binary::Div => infix("/"),
            // Vulkan leaves the remainder of negative numbers undefined.
            Binary::Rem if ty.is_signed() => format!("select({a} - {a} / {b} * {b}, {0}, {b} == {0})", literal(ty, 0)),
            Binary::Rem => infix("%"),
            Binary::And => format!("({a} & {b})"),
            Binary::Or => format!("({a} | {b})"),
            Binary::Xor if ty == Bool => format!("({a} != {b})"),
            Binary::Xor => format!("({a} ^ {b})"),
            Binary::Shl => wrap(&format!("({a} << {})", amount()), ty),
            Binary::Shr => format!("({a} >> {})", amount()),
            Binary::Min if ty == Bool => format!("({a} & {b})"),
            Binary::Max if ty == Bool => format!("({a} | {b})"),
            Binary::Min | Binary::Max if ty.is_float() => {
                let [less, greater] = if op == Binary::Min { [b, a] } else { [a, b] };
                format!("select({a}, {b}, ({}) | {})", self.compare(Compare::Lt, less, greater, ty), is_nan(a, ty))
            }
            Binary::Min => format!("min({a}, {b})"),
            Binary::Max => format!("max({a}, {b})"),
            Binary::OverCubedRoot => {
                let root = self.bind("let", format!("inverseSqrt({b})"));
                format!("({root} * {root} * {root} * {a})")
            }
            Binary::Modelled | Binary::Shadowed | Binary::Perturbation | Binary::Scaled => {
                unreachable!("only code that is being differentiated has `{op:?}`")
            }
            Binary::MulHigh if ty == U32 && self.target.i64 => format!("u32((u64({a}) * u64({b})) >> 32u)"),
            Binary::MulHigh => self.call(&format!("mul_high_{ty}"), |_| mul_high(ty), &[a, b]),
        }
    }

    /// Like `compare`, but a constant that is not NaN needs no test for NaN.
    pub(super) fn comparison(&self, op: Compare, operands: [Value; 2]) -> String {
        let ty = self.kernel.ty(operands[0]);
        let may_be_nan = |value: Value| self.kernel.constant(value).is_none_or(|bits| ty.to_f64(bits).is_nan());
        let [a, b] = operands.map(name);
        self.guarded_comparison(op, [&a, &b], operands.map(may_be_nan), ty)
    }

    pub(super) fn compare(&self, op: Compare, a: &str, b: &str, ty: Scalar) -> String {
        self.guarded_comparison(op, [a, b], [true; 2], ty)
    }

    /// If the driver assumes that there are no NaNs, a test of the bits overrides its comparison. The operands are
    /// pinned, or it could conclude from the same assumption that those bits never occur.
    fn guarded_comparison(&self, op: Compare, operands: [&str; 2], may_be_nan: [bool; 2], ty: Scalar) -> String {
        let [a, b] = operands;
        let raw = raw_comparison(op, a, b, ty);
        if !ty.is_float() || !self.target.assumes_no_nan {
            return raw;
        }
        let suspects = operands.into_iter().zip(may_be_nan).filter(|(_, may_be_nan)| *may_be_nan);
        suspects.fold(format!("({raw})"), |outcome, (operand, _)| {
            let is_nan = is_nan(&pin(operand, ty), ty);
            if op == Compare::Ne { format!("({outcome} | {is_nan})") } else { format!("({outcome} & !{is_nan})") }
        })
    }

    pub(super) fn mul_add(&mut self, operands: [&str; 3], fusion: Fusion, ty: Scalar) -> String {
        let is_split = if ty == F64 { self.target.splits_f64_fma } else { self.target.splits_f32_fma };
        if is_split && (fusion == Fusion::Required || !self.kernel.fast_math) {
            return self.call(&format!("fused_{ty}"), |this| this.fused(ty), &operands);
        }
        format!("fma({})", operands.join(", "))
    }

    /// `a * b + c` from the exact product as two floats (Dekker) and an exact sum (Knuth), so that it is right to an
    /// ulp even where the terms cancel.
    fn fused(&mut self, ty: Scalar) -> String {
        let keep = |value: &str| pin(&format!("({value})"), ty);
        let dropped = if ty == F32 { 12 } else { 27 };
        let half = literal(word(ty), 1 << (dropped - 1));
        let mask = literal(word(ty), ty.mask() >> dropped << dropped);
        let head = |x: &str| from_bits(&format!("(({} + {half}) & {mask})", to_bits(x, ty)), ty);
        let steps = [
            ("a1", head("a")),
            ("b1", head("b")),
            ("a2", keep("a - a1")),
            ("b2", keep("b - b1")),
            ("product", keep("a * b")),
            ("e1", keep(&format!("{} - product", keep("a1 * b1")))),
            ("e2", keep(&format!("e1 + {}", keep("a1 * b2")))),
            ("e3", keep(&format!("e2 + {}", keep("a2 * b1")))),
            ("product_error", keep(&format!("e3 + {}", keep("a2 * b2")))),
            ("sum", keep("product + c")),
            ("share", keep("sum - product")),
            (
                "sum_error",
                keep(&format!("{} + {}", keep(&format!("product - {}", keep("sum - share"))), keep("c - share"))),
            ),
            ("error", keep("sum_error + product_error")),
        ];
        let steps: String = steps.iter().map(|(name, value)| format!("    let {name} = {value};\n")).collect();
        // An infinity or an overflow makes the error term invalid. Test its bits, since a driver would fold
        // `error - error`.
        let is_plain = format!("{} | (error == {})", is_not_finite("error", ty), literal(ty, 0));
        format!("(a: {ty}, b: {ty}, c: {ty}) -> {ty} {{\n{steps}    return select(sum + error, sum, {is_plain});\n}}")
    }
}

/// A function that refines an estimate `y` by two Newton steps, each of which doubles its digits. For a zero, an
/// infinity or a NaN the steps are meaningless, and the estimate is already right.
fn refined(parameters: &str, estimate: &str, correction: &str) -> String {
    let step = format!("y = {};", pin(&format!("(y + {correction})"), F64));
    format!(
        "({parameters}) -> f64 {{
    let estimate = {estimate};
    var y = estimate;
    {step}
    {step}
    return select(y, estimate, {} | (estimate == 0.0lf));
}}",
        is_not_finite("y", F64),
        estimate = pin(&format!("({estimate})"), F64),
    )
}

fn raw_comparison(op: Compare, a: &str, b: &str, ty: Scalar) -> String {
    match op {
        Compare::Ne if a == b && ty.is_float() => is_nan(a, ty),
        Compare::Eq | Compare::Le if a == b && ty.is_float() => format!("!{}", is_nan(a, ty)),
        Compare::Eq => format!("{a} == {b}"),
        // WGSL's own `!=` is false for a NaN.
        Compare::Ne => format!("!({a} == {b})"),
        Compare::Lt if ty == Bool => format!("!{a} & {b}"),
        Compare::Le if ty == Bool => format!("!{a} | {b}"),
        Compare::Lt => format!("{a} < {b}"),
        Compare::Le => format!("{a} <= {b}"),
    }
}

fn mul_high(ty: Scalar) -> String {
    let half = ty.bits() / 2;
    let low = literal(ty, ty.mask() >> (ty.bits() / 2));
    format!(
        "(a: {ty}, b: {ty}) -> {ty} {{
    let first = (a >> {half}u) * (b & {low}) + (((a & {low}) * (b & {low})) >> {half}u);
    let second = (a & {low}) * (b >> {half}u) + (first & {low});
    return (a >> {half}u) * (b >> {half}u) + (first >> {half}u) + (second >> {half}u);
}}"
    )
}
