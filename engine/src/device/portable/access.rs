//! Loads, stores and sums of adjacent scalars. Where lanes access consecutive elements, a row of 16 moves at a time.

use std::hint::black_box;
use std::num::Wrapping;
use std::ops::Add;

use bytemuck::{Pod, Zeroable};
use weft_kernels::Scalar;
use weft_kernels::ir::Binary;

use super::address::Address;
use super::arithmetic::{any, lanes};
use super::interleave::{interleave, separate};
use super::linear::expand;
use super::machine::{Column, Handler, LANES, Machine, Mask, vectorised};
use super::mask::{FULL, for_each_thread, lanes_of};
use super::registers::Register;
use super::scalar_access::{self, Update};

/// With at least this many active lanes, loading a whole row costs less than finding them.
const CROWDED: u32 = 6;

/// The maximum number of adjacent scalars of this type that move together.
pub(super) fn group_limit(ty: Scalar) -> usize {
    if ty.size() == 4 { 4 } else { 1 }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    /// Inactive lanes may load too, since the element is either written by no thread or is their own.
    Load,
    Store,
    /// Unlike the others, this must not happen twice.
    Sum,
}

/// Transfers the active lanes in order. `single` moves one lane's group, at a position. `consecutive` moves the groups
/// of 16 lanes, starting at a lane and a position, and returns whether it could. It is called only if the groups are
/// whole elements.
#[inline(always)]
fn transfer(
    machine: &mut Machine<'_>,
    position: Register,
    effect: Effect,
    is_whole: bool,
    single: impl Fn(usize, u32),
    consecutive: impl Fn(usize, u32) -> bool,
) {
    #[cfg(test)]
    let single = |lane, position| {
        super::tests::count_single();
        single(lane, position);
    };
    let mask = machine.mask;
    if position.is_linear()
        && (mask.is_dense() || effect == Effect::Load && is_whole && !mask.is_sparse)
        && let runs = &machine.runs[position.slot as usize]
        && !runs.is_empty()
    {
        for (mut rest, ramp) in runs.within(mask.span()) {
            if is_whole && ramp.stride == 1 && rest.len() >= LANES {
                while rest.start < rest.end && (effect != Effect::Sum || rest.len() >= LANES) {
                    // The last row overlaps the one before it.
                    let lane = rest.start.min(rest.end - LANES);
                    consecutive(lane, ramp.origin.wrapping_add(lane as u32));
                    rest.start += LANES;
                }
            }
            for lane in rest {
                single(lane, ramp.at(lane as u32));
            }
        }
        return;
    }
    expand(machine, position);
    let positions = machine.column::<u32>(position);
    // Hidden from the optimiser, which would otherwise scalarise it.
    let ramp = black_box(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    for row in machine.rows() {
        let word = mask.word(row);
        let start = row * LANES;
        if word == FULL || effect == Effect::Load && word.count_ones() >= CROWDED && mask.spanned(row) == FULL {
            let is_done = is_whole && is_consecutive(positions, row, ramp) && consecutive(start, positions.lane(start));
            if !is_done {
                for lane in start..start + LANES {
                    single(lane, positions.lane(lane));
                }
            }
        } else {
            for lane in lanes_of(row, word) {
                single(lane, positions.lane(lane));
            }
        }
    }
}

#[inline(always)]
fn is_consecutive(positions: Column<'_, u32>, row: usize, ramp: &[u32; LANES]) -> bool {
    let first = positions.lane(row * LANES);
    let all = positions.get(row);
    positions.lane(row * LANES + LANES - 1).wrapping_sub(first) == LANES as u32 - 1
        && !any(black_box(lanes(|lane| all[lane] ^ first.wrapping_add(ramp[lane]))))
}

/// Calls a function that is generic over the number of 32-bit scalars in a group.
macro_rules! by_count {
    ($function:ident::<$T:ty>($address:expr, $values:expr $(, $more:expr)*)) => {
        match *$values {
            [a] => $function::<$T, 1>($address, [a] $(, $more)*),
            [a, b] => $function::<$T, 2>($address, [a, b] $(, $more)*),
            [a, b, c] => $function::<$T, 3>($address, [a, b, c] $(, $more)*),
            _ => $function::<$T, 4>($address, [$values[0], $values[1], $values[2], $values[3]] $(, $more)*),
        }
    };
}

/// Loads a group of adjacent scalars. Unless `Address::is_plain`, the group is a single scalar.
pub(super) fn load(address: Address, outs: &[Register]) -> Handler {
    let out = outs[0];
    match (address.is_plain(out.ty), out.is_wide()) {
        (true, true) => load_group::<u64, 1>(address, [out]),
        (true, false) => by_count!(load_group::<u32>(address, outs)),
        (false, _) => scalar_access::load(address, out),
    }
}

/// The linear position that lane 0 would have, if the mask spans whole rows and their lanes access consecutive
/// elements.
#[inline(always)]
fn first_of_whole_rows(machine: &Machine<'_>, position: Register) -> Option<u32> {
    let Mask { start, end, .. } = machine.mask;
    if !(start | end).is_multiple_of(LANES) {
        return None;
    }
    let run = machine.runs[position.slot as usize].find(start as u32)?;
    (run.ramp.stride == 1 && run.end as usize >= end).then_some(run.ramp.origin)
}

fn load_group<T: Pod, const N: usize>(address: Address, outs: [Register; N]) -> Handler
where
    [T; N]: Pod,
{
    if address.position.is_uniform() {
        return vectorised(
            #[inline(always)]
            move |machine| {
                let elements = address.elements(machine);
                let position = machine.uniform(address.position).lane(0);
                let group: [T; N] = elements.memory.get(elements.at(position)).unwrap_or(Zeroable::zeroed());
                for part in 0..N {
                    machine.uniform(outs[part]).set(0, [group[part]; LANES]);
                }
                Ok(())
            },
        );
    }
    let is_whole = address.element_size == size_of::<[T; N]>();
    vectorised(
        #[inline(always)]
        move |machine| {
            let elements = address.elements(machine);
            if N == 1 && outs[0].may_borrow {
                let first = first_of_whole_rows(machine, address.position);
                if machine.borrow(outs[0], first.map(|first| (elements.memory, elements.at(first)))) {
                    return Ok(());
                }
            }
            let mut columns = machine.columns::<T, N>(outs);
            for column in &mut columns {
                *column = column.varying();
            }
            transfer(
                machine,
                address.position,
                Effect::Load,
                is_whole,
                #[inline(always)]
                |lane, position| {
                    if let Some(group) = elements.memory.get::<[T; N]>(elements.at(position)) {
                        for part in 0..N {
                            columns[part].set_lane(lane, group[part]);
                        }
                    }
                },
                #[inline(always)]
                |lane, position| {
                    #[cfg(test)]
                    super::tests::count_copied_row();
                    let Some(groups) = elements.memory.get(elements.at(position)) else { return false };
                    separate(groups, columns, lane);
                    true
                },
            );
            Ok(())
        },
    )
}

/// Stores a group of adjacent scalars. Unless `Address::is_plain`, the group is a single scalar.
pub(super) fn store(address: Address, values: &[Register]) -> Handler {
    let value = values[0];
    match (address.is_plain(value.ty), value.is_wide()) {
        (true, true) => write_group::<u64, 1>(address, [value], || Effect::Store, |_, new| new),
        (true, false) => by_count!(write_group::<u32>(address, values, || Effect::Store, |_, new| new)),
        (false, _) => scalar_access::store(address, value),
    }
}

/// Adds to a group of adjacent scalars of one type. Unless `Address::is_plain`, the group is a single scalar.
pub(super) fn accumulate(address: Address, values: &[Register]) -> Handler {
    let value = values[0];
    let sum = || Effect::Sum;
    match value.ty {
        ty if !address.is_plain(ty) => scalar_access::atomic(address, Update::Combine(Binary::Add), value, None),
        Scalar::F32 => by_count!(write_group::<f32>(address, values, sum, Add::add)),
        Scalar::F64 => write_group::<f64, 1>(address, [value], sum, Add::add),
        Scalar::I64 | Scalar::U64 => write_group::<Wrapping<u64>, 1>(address, [value], sum, Add::add),
        _ => by_count!(write_group::<Wrapping<u32>>(address, values, sum, Add::add)),
    }
}

/// The effect is a closure so that it is a constant in each instance.
fn write_group<T: Pod, const N: usize>(
    address: Address,
    values: [Register; N],
    effect: impl Fn() -> Effect + Send + Sync + 'static,
    merge: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Handler
where
    [T; N]: Pod,
{
    let is_whole = address.element_size == size_of::<[T; N]>();
    vectorised(
        #[inline(always)]
        move |machine| {
            let elements = address.elements(machine);
            let values = machine.columns::<T, N>(values);
            let merge_lane = {
                #[inline(always)]
                |group: &mut [T; N], lane| {
                    for part in 0..N {
                        group[part] = merge(group[part], values[part].lane(lane));
                    }
                }
            };
            if address.position.is_uniform() {
                let offset = elements.at(machine.uniform(address.position).lane(0));
                elements.memory.change(offset, |group| for_each_thread(machine, |lane| merge_lane(group, lane)));
                return Ok(());
            }
            transfer(
                machine,
                address.position,
                effect(),
                is_whole,
                #[inline(always)]
                |lane, position| elements.memory.change(elements.at(position), |group| merge_lane(group, lane)),
                #[inline(always)]
                |lane, position| {
                    let new = interleave(values, lane);
                    elements.memory.change(
                        elements.at(position),
                        #[inline(always)]
                        |groups: &mut [[T; N]; LANES]| {
                            for (old, &new) in groups.as_flattened_mut().iter_mut().zip(new.as_flattened()) {
                                *old = merge(*old, new);
                            }
                        },
                    );
                    true
                },
            );
            Ok(())
        },
    )
}
