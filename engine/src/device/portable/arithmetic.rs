//! Lane-wise arithmetic. These operations never fault, so they ignore the mask.

use bytemuck::Pod;
use half::f16;
use weft_kernels::Scalar::*;
use weft_kernels::ir::{Binary, Compare, Unary};

use super::machine::{Handler, LANES, vectorised};
use super::registers::Register;

/// Like `std::array::from_fn`, but certain to be inlined into the vectorised code.
#[inline(always)]
pub(super) fn lanes<T: Pod>(lane: impl Fn(usize) -> T) -> [T; LANES] {
    let mut lanes = [T::zeroed(); LANES];
    let mut index = 0;
    while index < LANES {
        lanes[index] = lane(index);
        index = index.wrapping_add(1);
    }
    lanes
}

#[inline(always)]
pub(super) fn truth(holds: bool) -> u32 {
    u32::from(holds).wrapping_neg()
}

#[inline(always)]
pub(super) fn any(lanes: [u32; LANES]) -> bool {
    lanes.iter().fold(0, |any, lane| any | lane) != 0
}

fn map1<A: Pod, R: Pod>(out: Register, a: Register, f: impl Fn(A) -> R + Send + Sync + 'static) -> Handler {
    map3(out, [a; 3], move |a, _: u32, _: u32| f(a))
}

fn map2<A: Pod, R: Pod>(
    out: Register,
    [a, b]: [Register; 2],
    f: impl Fn(A, A) -> R + Send + Sync + 'static,
) -> Handler {
    map3(out, [a, b, b], move |a, b, _: u32| f(a, b))
}

fn map3<A: Pod, B: Pod, C: Pod, R: Pod>(
    out: Register,
    [a, b, c]: [Register; 3],
    f: impl Fn(A, B, C) -> R + Send + Sync + 'static,
) -> Handler {
    if out.is_uniform() {
        return vectorised(
            #[inline(always)]
            move |machine| {
                let (a, b, c) = (machine.uniform(a), machine.uniform(b), machine.uniform(c));
                machine.uniform(out).set(0, [f(a.lane(0), b.lane(0), c.lane(0)); LANES]);
                Ok(())
            },
        );
    }
    vectorised(
        #[inline(always)]
        move |machine| {
            let out = machine.column(out).varying();
            let (a, b, c) = (machine.operand(a), machine.operand(b), machine.operand(c));
            let in_row = {
                #[inline(always)]
                |row| {
                    let (a, b, c) = (a.get(row), b.get(row), c.get(row));
                    out.set(row, lanes(|lane| f(a[lane], b[lane], c[lane])));
                }
            };
            // `for_each` might not be inlined into the vectorised code.
            if machine.mask.is_sparse {
                for row in machine.rows() {
                    in_row(row);
                }
            } else {
                for row in machine.spanned_rows() {
                    in_row(row);
                }
            }
            Ok(())
        },
    )
}

/// Evaluates `$work` with `$T` as the type of the lanes that hold a `$ty`. Each kind lists as few types as it can,
/// because each type adds a copy of the loop.
macro_rules! with_lane {
    (float $ty:expr, $T:ident => $work:expr) => { with_lane!($ty, $T => $work; F32 => f32, _ => f64) };
    (bits $ty:expr, $T:ident => $work:expr) => { with_lane!($ty, $T => $work; I64 | U64 | F64 => u64, _ => u32) };
    (integer $ty:expr, $T:ident => $work:expr) => {
        with_lane!($ty, $T => $work; I64 => i64, U64 => u64, I8 | I16 | I32 => i32, _ => u32)
    };
    (number $ty:expr, $T:ident => $work:expr) => {
        with_lane!($ty, $T => $work; F32 => f32, F64 => f64, I64 => i64, U64 => u64, I8 | I16 | I32 => i32, _ => u32)
    };
    ($ty:expr, $T:ident => $work:expr; $($scalars:pat => $lane:ty),+) => {
        match $ty {
            $($scalars => {
                type $T = $lane;
                $work
            })+
        }
    };
}

pub(super) fn copy(out: Register, a: Register) -> Handler {
    with_lane!(bits out.ty, T => map1(out, a, |a: T| a))
}

pub(super) fn select(out: Register, operands: [Register; 3]) -> Handler {
    with_lane!(bits out.ty, T => map3(out, operands, |condition: i32, a: T, b: T| if condition < 0 { a } else { b }))
}

pub(super) fn mul_add(out: Register, operands: [Register; 3]) -> Handler {
    with_lane!(float out.ty, T => map3(out, operands, T::mul_add))
}

/// The handler that wraps a 32-bit result back into a narrow integer's range, if one is needed.
pub(super) fn wrap(out: Register) -> Option<Handler> {
    let unused = 32_u32.saturating_sub(out.ty.bits());
    match out.ty {
        I8 | I16 => Some(map1(out, out, move |a: i32| a.wrapping_shl(unused).wrapping_shr(unused))),
        U8 | U16 | F16 => Some(map1(out, out, move |a: u32| a & u32::MAX.wrapping_shr(unused))),
        _ => None,
    }
}

pub(super) fn unary(op: Unary, out: Register, a: Register) -> Handler {
    let ty = out.ty;
    let mask = ty.mask();
    let bits = ty.bits();
    match op {
        Unary::Neg if ty.is_float() => with_lane!(float ty, T => map1(out, a, |a: T| -a)),
        Unary::Neg => with_lane!(bits ty, T => map1(out, a, T::wrapping_neg)),
        Unary::Not => with_lane!(bits ty, T => map1(out, a, |a: T| !a)),
        Unary::Abs => with_lane!(float ty, T => map1(out, a, T::abs)),
        Unary::Sqrt => with_lane!(float ty, T => map1(out, a, T::sqrt)),
        Unary::Recip => with_lane!(float ty, T => map1(out, a, |a: T| 1.0 / a)),
        Unary::RecipSqrt => with_lane!(float ty, T => map1(out, a, |a: T| 1.0 / a.sqrt())),
        Unary::Floor => with_lane!(float ty, T => map1(out, a, T::floor)),
        Unary::Ceil => with_lane!(float ty, T => map1(out, a, T::ceil)),
        Unary::Trunc => with_lane!(float ty, T => map1(out, a, T::trunc)),
        Unary::RoundTiesEven => with_lane!(float ty, T => map1(out, a, T::round_ties_even)),
        Unary::CountOnes => with_lane!(bits ty, T => map1(out, a, move |a: T| (a & mask as T).count_ones() as T)),
        Unary::LeadingZeros => {
            with_lane!(bits ty, T => map1(out, a, move |a: T| (a << (T::BITS - bits)).leading_zeros().min(bits) as T))
        }
        Unary::TrailingZeros => with_lane!(bits ty, T => map1(out, a, move |a: T| a.trailing_zeros().min(bits) as T)),
    }
}

pub(super) fn binary(op: Binary, out: Register, operands: [Register; 2]) -> Handler {
    let ty = out.ty;
    let amounts = ty.bits() - 1;
    macro_rules! map {
        ($kind:ident, |$a:ident, $b:ident| $work:expr) => {
            with_lane!($kind ty, T => map2(out, operands, move |$a: T, $b: T| -> T { $work }))
        };
    }
    match (op, ty.is_float()) {
        (Binary::Add, true) => map!(float, |a, b| a + b),
        (Binary::Sub, true) => map!(float, |a, b| a - b),
        (Binary::Mul, true) => map!(float, |a, b| a * b),
        (Binary::Div, true) => map!(float, |a, b| a / b),
        (Binary::Min, true) => map!(float, |a, b| if (b < a) | a.is_nan() { b } else { a }),
        (Binary::Max, true) => map!(float, |a, b| if (b > a) | a.is_nan() { b } else { a }),
        (Binary::Add, _) => map!(bits, |a, b| a.wrapping_add(b)),
        (Binary::Sub, _) => map!(bits, |a, b| a.wrapping_sub(b)),
        (Binary::Mul, _) => map!(bits, |a, b| a.wrapping_mul(b)),
        (Binary::Div | Binary::Rem, _) if !out.is_wide() && !out.is_uniform() => match ty.is_signed() {
            true => divide::<i32>(op, out, operands),
            false => divide::<u32>(op, out, operands),
        },
        (Binary::Div, _) => map!(integer, |a, b| if b == 0 { a } else { a.wrapping_div(b) }),
        (Binary::Rem, _) => map!(integer, |a, b| if b == 0 { 0 } else { a.wrapping_rem(b) }),
        (Binary::Min, _) => map!(integer, |a, b| a.min(b)),
        (Binary::Max, _) => map!(integer, |a, b| a.max(b)),
        (Binary::And, _) => map!(bits, |a, b| a & b),
        (Binary::Or, _) => map!(bits, |a, b| a | b),
        (Binary::Xor, _) => map!(bits, |a, b| a ^ b),
        (Binary::Shl, _) => map!(bits, |a, b| a.wrapping_shl(b as u32 & amounts)),
        (Binary::Shr, _) => map!(integer, |a, b| a.wrapping_shr(b as u32 & amounts)),
        (Binary::OverCubedRoot, _) => map!(float, |a, b| {
            let root = 1.0 / b.sqrt();
            root * root * root * a
        }),
        (Binary::Modelled | Binary::Shadowed | Binary::Perturbation | Binary::Scaled, _) => {
            unreachable!("only code that is being differentiated has `{op:?}`")
        }
        (Binary::MulHigh, _) => map!(bits, |a, b| a.carrying_mul(b, 0).1),
    }
}

/// The low 32 bits of a float's integer part, if that has at most 51 bits. Unlike `as`, this vectorises.
#[inline(always)]
fn truncate(x: f64) -> u32 {
    (x.trunc() + (3_u64 << 51) as f64).to_bits() as u32
}

/// `Div` or `Rem` of 32-bit lanes. Vector units divide only floats. That is exact here, since no quotient of such
/// integers is so near a whole number that an `f64` rounds to it.
fn divide<T: Pod + Into<f64>>(op: Binary, out: Register, operands: [Register; 2]) -> Handler {
    vectorised(
        #[inline(always)]
        move |machine| {
            let out = machine.column(out).varying();
            let (a, b) = (machine.operand::<u32>(operands[0]), machine.operand::<u32>(operands[1]));
            let float = |bits: u32| bytemuck::cast::<u32, T>(bits).into();
            for row in machine.rows() {
                let (a, b) = (a.get(row), b.get(row));
                // An index that is wrapped around an axis is mostly inside it already.
                if op == Binary::Rem && !any(lanes(|lane| truth(a[lane] >= b[lane]) | (b[lane] >> 31))) {
                    out.set(row, a);
                    continue;
                }
                let b = lanes(|lane| b[lane].max(1));
                let quotient = lanes(|lane| truncate(float(a[lane]) / float(b[lane])));
                match op {
                    Binary::Rem => {
                        out.set(row, lanes(|lane| a[lane].wrapping_sub(quotient[lane].wrapping_mul(b[lane]))))
                    }
                    _ => out.set(row, quotient),
                }
            }
            Ok(())
        },
    )
}

pub(super) fn compare(op: Compare, out: Register, operands: [Register; 2]) -> Handler {
    let ty = operands[0].ty;
    match op {
        Compare::Eq => with_lane!(number ty, T => map2(out, operands, |a: T, b| truth(a == b))),
        Compare::Ne => with_lane!(number ty, T => map2(out, operands, |a: T, b| truth(a != b))),
        Compare::Lt => with_lane!(number ty, T => map2(out, operands, |a: T, b| truth(a < b))),
        Compare::Le => with_lane!(number ty, T => map2(out, operands, |a: T, b| truth(a <= b))),
    }
}

pub(super) fn cast(out: Register, a: Register) -> Handler {
    match (a.ty, out.ty) {
        (from, to) if from == to => copy(out, a),
        (F16, _) => map1(out, a, |a: u32| f16::from_bits(a as u16).to_f32()),
        (_, F16) => map1(out, a, |a: f32| u32::from(f16::from_f32(a).to_bits())),
        (Bool, to) => with_lane!(bits to, T => map1(out, a, |a: u32| (a & 1) as T)),
        (from, to @ (F32 | F64)) => {
            with_lane!(number from, A => with_lane!(float to, T => map1(out, a, |a: A| a as T)))
        }
        (from @ (F32 | F64), I64) => with_lane!(float from, A => map1(out, a, |a: A| a as i64)),
        (from @ (F32 | F64), U64) => with_lane!(float from, A => map1(out, a, |a: A| a as u64)),
        (from @ (F32 | F64), to) => {
            let (least, most) = (*to.range().start() as f64, *to.range().end() as f64);
            let saturate = move |x: f64| {
                let raised = if x < least { least } else { x };
                truncate(if raised > most { most } else { raised }) & truth(!x.is_nan())
            };
            match from {
                F32 => map1(out, a, move |a: f32| saturate(a.into())),
                _ => map1(out, a, saturate),
            }
        }
        _ if a.is_wide() == out.is_wide() => copy(out, a),
        _ if a.is_wide() => map1(out, a, |a: u64| a as u32),
        (from, _) if from.is_signed() => map1(out, a, |a: i32| i64::from(a)),
        _ => map1(out, a, |a: u32| u64::from(a)),
    }
}
