//! Accesses that move one scalar of one lane at a time: those to shared elements or narrow types, and atomic updates.
//!
//! Each is generic over a closure that returns the type. For the common types that is a constant, so the loop does not
//! test it.

use weft_kernels::Scalar::{self, *};
use weft_kernels::ir::Binary;

use super::address::Address;
use super::machine::{Handler, Machine, Memory};
use super::mask::for_each_thread;
use super::registers::Register;

/// Evaluates `$work` with `$as` as a closure that returns a type which is loaded and stored in the same way as `$ty`.
macro_rules! by_size {
    ($ty:expr, $as:ident => $work:expr) => {
        match $ty {
            I32 | U32 | F32 => by_size!(@ U32, $as => $work),
            I64 | U64 | F64 => by_size!(@ U64, $as => $work),
            U8 => by_size!(@ U8, $as => $work),
            Bool => by_size!(@ Bool, $as => $work),
            other => by_size!(@ other, $as => $work),
        }
    };
    (@ $ty:expr, $as:ident => $work:expr) => {{
        let $as = move || $ty;
        $work
    }};
}

pub(super) fn load(address: Address, out: Register) -> Handler {
    by_size!(out.ty, ty => Box::new(move |machine| {
    let offsets = address.offsets(machine);
    let scalars = machine.scalars(Register { ty: ty(), ..out });
            let bits = |lane| offsets.elements.memory.load(offsets.of(lane), ty().size());
            match out.is_uniform() {
                true => scalars.fill(0, bits(0)),
                false => for_each_thread(machine, #[inline(always)] |lane| scalars.set_lane(lane, bits(lane))),
            }
            Ok(())
        }))
}

pub(super) fn store(address: Address, value: Register) -> Handler {
    by_size!(value.ty, ty => Box::new(move |machine| {
    let offsets = address.offsets(machine);
    let scalars = machine.scalars(Register { ty: ty(), ..value });
            let memory = offsets.elements.memory;
            for_each_thread(machine, #[inline(always)] |lane| memory.store(offsets.of(lane), ty().size(), scalars.lane(lane)));
            Ok(())
        }))
}

#[derive(Clone, Copy)]
pub(super) enum Update {
    Combine(Binary),
    Exchange,
    CompareExchange(Register),
}

/// `out` gets the earlier value.
pub(super) fn atomic(address: Address, update: Update, value: Register, out: Option<Register>) -> Handler {
    macro_rules! common {
        ($($op:ident $ty:ident),+) => {
            match (update, value.ty) {
                $((Update::Combine(Binary::$op), $ty) => {
                    updating(address, value, out, || $ty, |_, _, old, operand| combine(Binary::$op, $ty, old, operand))
                })+
                (_, ty) => updating(address, value, out, move || ty, move |machine, lane, old, operand| match update {
                    Update::Combine(op) => combine(op, ty, old, operand),
                    Update::CompareExchange(expected) if machine.scalars(expected).lane(lane) != old => old,
                    _ => operand,
                }),
            }
        };
    }
    common!(Add I32, Add U32, Add F32, Add F64, Min I32, Min F32, Min F64, Max I32, Max F32, Max F64)
}

/// `change` takes the lane, the scalar's bits and the operand's.
fn updating(
    address: Address,
    value: Register,
    out: Option<Register>,
    ty: impl Fn() -> Scalar + Send + Sync + 'static,
    change: impl Fn(&Machine<'_>, usize, u64, u64) -> u64 + Send + Sync + 'static,
) -> Handler {
    Box::new(move |machine| {
        let offsets = address.offsets(machine);
        let machine = &*machine;
        let memory = offsets.elements.memory;
        let operands = machine.scalars(Register { ty: ty(), ..value });
        let outs = out.map(|out| machine.scalars(Register { ty: ty(), ..out }));
        let in_lane = {
            #[inline(always)]
            |lane, old| {
                if let Some(outs) = outs {
                    outs.set_lane(lane, old);
                }
                change(machine, lane, old, operands.lane(lane))
            }
        };
        if address.is_uniform() {
            // The block's updates are combined in a register, and applied to the array once.
            update(memory, offsets.of(0), ty().size(), address.shared, |mut bits| {
                for_each_thread(machine, |lane| bits = in_lane(lane, bits));
                bits
            });
        } else {
            for_each_thread(
                machine,
                #[inline(always)]
                |lane| update(memory, offsets.of(lane), ty().size(), address.shared, |old| in_lane(lane, old)),
            );
        }
        Ok(())
    })
}

/// Updates a scalar, atomically if it is shared.
#[inline(always)]
fn update(memory: Memory<'_>, offset: usize, size: usize, shared: bool, change: impl Fn(u64) -> u64) {
    #[cfg(test)]
    super::tests::count_single();
    loop {
        let old = memory.load(offset, size);
        let new = change(old);
        if !shared {
            return memory.store(offset, size, new);
        }
        // Skip the write if nothing changed. A maximum seldom does, and its cache line can then stay shared by all
        // cores.
        if new == old || memory.replace(offset, size, old, new) {
            return;
        }
    }
}

/// The result of an atomic update, from the bits of two scalars.
#[inline(always)]
fn combine(op: Binary, ty: Scalar, a: u64, b: u64) -> u64 {
    let single = |bits: u64| f32::from_bits(bits as u32);
    let less = |a, b| match ty {
        F32 => single(a) < single(b),
        F16 | F64 => ty.to_f64(a) < ty.to_f64(b),
        _ => ty.to_integer(a) < ty.to_integer(b),
    };
    match (op, ty) {
        (Binary::Add, F32) => u64::from((single(a) + single(b)).to_bits()),
        (Binary::Add, F16 | F64) => ty.round(ty.to_f64(a) + ty.to_f64(b)),
        (Binary::Add, _) => a.wrapping_add(b) & ty.mask(),
        (Binary::And, _) => a & b,
        (Binary::Or, _) => a | b,
        (Binary::Xor, _) => a ^ b,
        _ if ty.is_float() && ty.to_f64(a).is_nan() => b,
        (Binary::Min, _) if less(b, a) => b,
        (Binary::Max, _) if less(a, b) => b,
        _ => a,
    }
}
