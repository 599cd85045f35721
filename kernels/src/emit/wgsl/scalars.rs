//! How scalars are held in WGSL, and conversions between them.
//!
//! Narrow integers are held in 32 bits, sign- or zero-extended, and an `f16` is its bits in a `u32`.

use super::{Emitter, record};
use crate::types::Scalar::{self, *};

/// The scalar that holds one of this type.
pub(super) fn holder(ty: Scalar) -> Scalar {
    match ty {
        I8 | I16 => I32,
        U8 | U16 | F16 => U32,
        _ => ty,
    }
}

pub(super) fn name(ty: Scalar) -> &'static str {
    holder(ty).name()
}

/// The unsigned integer that holds its bits.
pub(super) fn word(ty: Scalar) -> Scalar {
    if ty.size() == 8 { U64 } else { U32 }
}

/// A literal, unless it is a float that is not finite.
pub(super) fn literal(ty: Scalar, bits: u64) -> String {
    match holder(ty) {
        Bool => (bits != 0).to_string(),
        I32 => format!("i32({})", ty.to_integer(bits)),
        I64 if bits == 1 << 63 => format!("({}li - 1li)", -i64::MAX),
        I64 => format!("{}li", bits as i64),
        U64 => format!("{bits}lu"),
        F32 => format!("{:e}f", f32::from_bits(bits as u32)),
        F64 => format!("{:e}lf", f64::from_bits(bits)),
        _ => format!("{bits}u"),
    }
}

/// Brings a holder's value into the range of a narrow integer.
pub(super) fn wrap(value: &str, ty: Scalar) -> String {
    match ty {
        I8 | I16 => format!("((({value}) << {0}u) >> {0}u)", 32 - ty.bits()),
        U8 | U16 | F16 => format!("(({value}) & {}u)", ty.mask()),
        _ => value.to_owned(),
    }
}

/// The bits, zero-extended to a `word`.
pub(super) fn to_bits(value: &str, ty: Scalar) -> String {
    match ty {
        Bool => format!("u32({value})"),
        I8 | I16 => format!("(bitcast<u32>({value}) & {}u)", ty.mask()),
        I32 | F32 | I64 | F64 => format!("bitcast<{}>({value})", word(ty)),
        _ => value.to_owned(),
    }
}

/// The value in the low bits of a `word`.
pub(super) fn from_bits(bits: &str, ty: Scalar) -> String {
    match holder(ty) {
        Bool => format!("(({bits} & 255u) != 0u)"),
        U32 | U64 => wrap(bits, ty),
        holder => wrap(&format!("bitcast<{holder}>({bits})"), ty),
    }
}

/// The bits as a `vec2<u32>`, low half first.
pub(super) fn to_pair(value: &str, ty: Scalar) -> String {
    let bits = to_bits(value, ty);
    if ty.size() == 8 { format!("vec2(u32({bits}), u32({bits} >> 32u))") } else { format!("vec2({bits}, 0u)") }
}

pub(super) fn join_halves(low: &str, high: &str) -> String {
    format!("(u64({low}) | (u64({high}) << 32u))")
}

/// Tests the bits, since a driver may assume that there are no NaNs.
pub(super) fn is_nan(value: &str, ty: Scalar) -> String {
    let (magnitude, infinity) = (literal(word(ty), ty.mask() >> 1), literal(word(ty), ty.round(f64::INFINITY)));
    format!("(({} & {magnitude}) > {infinity})", to_bits(value, ty))
}

pub(super) fn is_not_finite(value: &str, ty: Scalar) -> String {
    let exponent = literal(word(ty), ty.round(f64::INFINITY));
    format!("(({} & {exponent}) == {exponent})", to_bits(value, ty))
}

/// An optimisation barrier: the same float, computed in a way that the driver cannot see through.
pub(super) fn pin(value: &str, ty: Scalar) -> String {
    from_bits(&format!("({} ^ {}({}))", to_bits(value, ty), word(ty), record::ZERO), ty)
}

/// WGSL's own conversions leave the rounding, overflow and subnormals of `f16` to the driver.
const WIDEN_F16: &str = "(half: u32) -> f32 {
    let magnitude = half & 0x7fffu;
    let normal = (magnitude << 13u) + select(0x38000000u, 0x70000000u, magnitude >= 0x7c00u);
    let bits = select(normal, bitcast<u32>(f32(magnitude) * 0x1p-24f), magnitude < 0x400u);
    return bitcast<f32>(bits | ((half & 0x8000u) << 16u));
}";

const NARROW_F16: &str = "(x: f32) -> u32 {
    let magnitude = bitcast<u32>(x) & 0x7fffffffu;
    let normal = (magnitude - 0x38000000u + 0xfffu + ((magnitude >> 13u) & 1u)) >> 13u;
    let finite = select(min(normal, 0x7c00u), u32(round(abs(x) * 0x1p24f)), magnitude < 0x38800000u);
    return select(finite, 0x7e00u, magnitude > 0x7f800000u) | ((bitcast<u32>(x) >> 16u) & 0x8000u);
}";

impl Emitter<'_> {
    pub(super) fn constant(&mut self, ty: Scalar, bits: u64) -> String {
        let value = ty.to_f64(bits);
        if !matches!(ty, F32 | F64) || value.is_normal() || (bits == 0 && self.kernel.fast_math) {
            return literal(ty, bits);
        }
        // WGSL has no literal for infinities and NaN, and a driver that sees a zero drops `x * 0.0` and `x + 0.0`.
        from_bits(&format!("({} ^ {}({}))", literal(word(ty), bits), word(ty), super::record::ZERO), ty)
    }

    pub(super) fn cast(&mut self, value: &str, from: Scalar, to: Scalar) -> String {
        match (from, to) {
            _ if from == to => value.to_owned(),
            (F16, _) => self.call("widen_f16", |_| WIDEN_F16.into(), &[value]),
            (_, F16) => self.call("narrow_f16", |_| NARROW_F16.into(), &[value]),
            (Bool, _) => format!("{}(u32({value}))", name(to)),
            (_, F32 | F64) => format!("{to}({value})"),
            (F32 | F64, _) => self.call(&format!("{from}_to_{to}"), |_| saturating_cast(from, to), &[value]),
            _ => {
                let bits = match (word(from), word(to)) {
                    (U32, U64) if from.is_signed() => format!("bitcast<u64>(i64({value}))"),
                    (_, word) => format!("{word}({})", to_bits(value, holder(from))),
                };
                from_bits(&bits, to)
            }
        }
    }
}

fn saturating_cast(from: Scalar, to: Scalar) -> String {
    let (least, most) = to.range().into_inner();
    let [low, high] = [least, most + 1].map(|bound| literal(from, from.round(bound as f64)));
    let [least, most, zero] = [least, most, 0].map(|bound| literal(to, to.wrap(bound)));
    format!(
        "(x: {from}) -> {to} {{
    let clamped = select(select({to}(x), {least}, x <= {low}), {most}, x >= {high});
    return select(clamped, {zero}, {});
}}",
        is_nan("x", from),
        to = name(to),
    )
}
