//! Constant folding: the value of an operation on constants.

use super::{Binary, Compare, Unary};
use crate::types::Scalar;

pub fn unary(op: Unary, ty: Scalar, bits: u64) -> u64 {
    let sign = 1 << (ty.bits() - 1);
    // An `f64` has enough digits that rounding its result again gives the right `f32`.
    let float = |function: fn(f64) -> f64| ty.round(function(ty.to_f64(bits)));
    match op {
        Unary::Neg if ty.is_float() => bits ^ sign,
        Unary::Neg => bits.wrapping_neg() & ty.mask(),
        Unary::Not => !bits & ty.mask(),
        Unary::Abs => bits & !sign,
        Unary::Sqrt => float(f64::sqrt),
        Unary::Recip => float(f64::recip),
        Unary::RecipSqrt => float(|x| x.sqrt().recip()),
        Unary::Floor => float(f64::floor),
        Unary::Ceil => float(f64::ceil),
        Unary::Trunc => float(f64::trunc),
        Unary::RoundTiesEven => float(f64::round_ties_even),
        Unary::CountOnes => bits.count_ones().into(),
        Unary::LeadingZeros => (bits.leading_zeros() - (64 - ty.bits())).into(),
        Unary::TrailingZeros => bits.trailing_zeros().min(ty.bits()).into(),
    }
}

pub fn binary(op: Binary, ty: Scalar, a: u64, b: u64) -> u64 {
    let is_nan = compare(Compare::Ne, ty, a, a);
    let (x, y) = (ty.to_integer(a), ty.to_integer(b));
    let float = |function: fn(f64, f64) -> f64| ty.round(function(ty.to_f64(a), ty.to_f64(b)));
    let amount = b as u32 % ty.bits();
    match op {
        Binary::Min if is_nan || compare(Compare::Lt, ty, b, a) => b,
        Binary::Max if is_nan || compare(Compare::Lt, ty, a, b) => b,
        Binary::Min | Binary::Max | Binary::Modelled | Binary::Shadowed | Binary::Perturbation => a,
        Binary::Scaled => float(|a, b| if a == 0.0 { 0.0 } else { a * b }),
        Binary::Add if ty.is_float() => float(|a, b| a + b),
        Binary::Sub if ty.is_float() => float(|a, b| a - b),
        Binary::Mul if ty.is_float() => float(|a, b| a * b),
        Binary::Div if ty.is_float() => float(|a, b| a / b),
        Binary::OverCubedRoot => float(|a, b| a * b.sqrt().recip().powi(3)),
        Binary::Add => ty.wrap(x + y),
        Binary::Sub => ty.wrap(x - y),
        Binary::Mul => ty.wrap(x.wrapping_mul(y)),
        Binary::Div => ty.wrap(x.checked_div(y).unwrap_or(x)),
        Binary::Rem => ty.wrap(x.checked_rem(y).unwrap_or(0)),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => ty.wrap(x << amount),
        Binary::Shr => ty.wrap(x >> amount),
        Binary::MulHigh => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
    }
}

pub fn compare(op: Compare, ty: Scalar, a: u64, b: u64) -> bool {
    let order = if ty.is_float() {
        ty.to_f64(a).partial_cmp(&ty.to_f64(b))
    } else {
        Some(ty.to_integer(a).cmp(&ty.to_integer(b)))
    };
    order.map_or(op == Compare::Ne, |order| match op {
        Compare::Eq => order.is_eq(),
        Compare::Ne => order.is_ne(),
        Compare::Lt => order.is_lt(),
        Compare::Le => order.is_le(),
    })
}

pub fn mul_add(ty: Scalar, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|bits| ty.to_f64(bits));
    ty.round(if ty == Scalar::F32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) })
}

pub fn cast(from: Scalar, to: Scalar, bits: u64) -> u64 {
    match to {
        _ if from.is_float() => to.round(from.to_f64(bits)),
        Scalar::F32 => (from.to_integer(bits) as f32).to_bits().into(),
        Scalar::F16 | Scalar::F64 => to.round(from.to_f64(bits)),
        _ => to.wrap(from.to_integer(bits)),
    }
}
