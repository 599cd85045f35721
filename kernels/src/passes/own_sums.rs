//! Turns `+=`, `|=` and the like into a non-atomic load, operation and store where no other thread writes the element.

use super::rebuild::rebuild;
use super::usage::{AccessPattern, Usage, usage, writes_apart};
use crate::ir::{Atomic, Binary, Kernel, Op};
use crate::types::Scalar;

pub fn make_own_sums_non_atomic(kernel: &mut Kernel) {
    // An array that is only added to already needs no atomics, and its sums can be combined across shards, so leave
    // those.
    let is_plain = |(usage, is_apart): (&Usage, bool)| {
        matches!(usage.writes(), AccessPattern::Own(_)) || is_apart && !usage.is_sum_only()
    };
    let is_own: Vec<_> = usage(kernel).iter().zip(writes_apart(kernel)).map(is_plain).collect();
    rebuild(kernel, &|builder, op, _| {
        let (combination, access, amounts) = match op {
            Op::Accumulate(access, amounts) => (Binary::Add, access, &amounts[..]),
            Op::Atomic(Atomic::Bitwise(combination), access, bits) => {
                (*combination, access, std::slice::from_ref(bits))
            }
            _ => return None,
        };
        if !is_own[access.array.index()] {
            return None;
        }
        let types: Vec<_> = amounts.iter().map(|&amount| builder.ty(amount)).collect();
        let earlier = builder.emit(Op::Load(access.clone()), &types);
        let sums = earlier.iter().zip(amounts).zip(types).map(|((&earlier, &amount), ty)| {
            let wide = if ty == Scalar::F16 { Scalar::F32 } else { ty };
            let [earlier, amount] = [earlier, amount].map(|value| builder.pure(Op::Cast(value), wide));
            let sum = builder.binary(combination, earlier, amount);
            builder.pure(Op::Cast(sum), ty)
        });
        let store = Op::Store(access.clone(), sums.collect());
        builder.emit(store, &[]);
        Some(earlier)
    });
}
