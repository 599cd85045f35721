//! Bounds checks, and the instructions that reach arrays, arguments and local arrays.

use std::hint::black_box;
use std::num::Wrapping;
use std::ops::{Add, Range};

use bytemuck::{Pod, Zeroable};
use glam::{Mat4, Vec4, Vec4Swizzles};
use weft_kernels::Scalar;
use weft_kernels::ir::{Binary, MessageId, ParamId};

use super::arithmetic::{combine, lanes, truth};
use super::control::{active, any, for_each_thread, record};
use super::machine::{Column, LANES, Machine, Memory, Outcome, Step, vectorised};
use super::registers::Register;

/// The position in a lane whose indices are out of bounds. It lies past the end of every array.
const NOWHERE: u32 = u32::MAX;

pub(super) fn dim(out: Register, array: ParamId, axis: usize) -> Step {
    vectorised(
        #[inline(always)]
        move |machine| {
            machine.column(out).set(0, [machine.frame.arrays[array.index()].dims[axis]; LANES]);
            Ok(())
        },
    )
}

pub(super) fn argument(out: Register, param: ParamId, param_size: usize, offset: usize) -> Step {
    vectorised(
        #[inline(always)]
        move |machine| {
            out.fill(machine, 0, machine.memory(param, param_size).load(offset, out.ty.size()));
            Ok(())
        },
    )
}

pub(super) fn shifted_argument(
    out: Register,
    param: ParamId,
    param_size: usize,
    offset: usize,
    shift: Register,
) -> Step {
    Box::new(move |machine| {
        let memory = machine.memory(param, param_size);
        look_up(machine, out, shift, |shift| memory.load(offset.saturating_add(shift), out.ty.size()));
        Ok(())
    })
}

/// Sets each lane of `out`, switched on or not, to the bits that `entry` gives for its index.
#[inline(always)]
fn look_up(machine: &Machine<'_>, out: Register, index: Register, entry: impl Fn(usize) -> u64) {
    let entry = |row, lane| entry(machine.column::<u32>(index).lane(row, lane) as usize);
    for row in machine.rows(out) {
        match index.varying {
            true => (0..LANES).for_each(|lane| out.set_bits(machine, row, lane, entry(row, lane))),
            false => out.fill(machine, row, entry(0, 0)),
        }
    }
}

pub(super) struct Element {
    pub out: Register,
    pub mask: Register,
    pub array: ParamId,
    pub indices: Vec<Register>,
    pub message: MessageId,
}

impl Element {
    pub fn step(self) -> Step {
        match self.indices.len() {
            1 => self.of_rank::<1>(),
            2 => self.of_rank::<2>(),
            3 => self.of_rank::<3>(),
            _ => self.of_rank::<4>(),
        }
    }

    fn of_rank<const RANK: usize>(self) -> Step {
        let indices: [Register; RANK] = std::array::from_fn(|axis| self.indices[axis]);
        vectorised(
            #[inline(always)]
            move |machine| {
                let dims = machine.frame.arrays[self.array.index()].dims;
                let (out, indices) = (machine.column(self.out), machine.columns::<u32, RANK>(indices));
                // Comparing in each row would cost more than the positions do.
                let mut highest = [[0; LANES]; RANK];
                for row in machine.rows(self.out) {
                    let mut position = [0_u32; LANES];
                    for axis in 0..RANK {
                        let (index, dim) = (indices[axis].get(row), dims[axis] as u32);
                        position = lanes(|lane| position[lane].wrapping_mul(dim).wrapping_add(index[lane]));
                        highest[axis] = lanes(|lane| highest[axis][lane].max(index[lane]));
                    }
                    out.set(row, position);
                }
                let mut has_strays = false;
                for axis in 0..RANK {
                    let dim = dims[axis] as u32;
                    if any(lanes(|lane| truth(highest[axis][lane] >= dim))) {
                        has_strays = true;
                        for row in machine.rows(self.out) {
                            let (position, index) = (out.get(row), indices[axis].get(row));
                            out.set(row, lanes(|lane| position[lane] | truth(index[lane] >= dim)));
                        }
                    }
                }
                if has_strays { self.check(machine) } else { Ok(()) }
            },
        )
    }

    /// Faults if a lane that is switched on is out of bounds.
    #[inline(always)]
    fn check(&self, machine: &Machine<'_>) -> Outcome {
        for row in machine.rows(self.mask) {
            let (on, position) = (machine.column::<u32>(self.mask).get(row), machine.column::<u32>(self.out).get(row));
            if let Some(lane) = active(lanes(|lane| on[lane] & truth(position[lane] == NOWHERE))).next() {
                let mut fault = record(machine, row, lane, self.message, &self.indices);
                let shape = &machine.frame.arrays[self.array.index()].dims[..self.indices.len()];
                fault.values.extend(shape.iter().map(|&dim| dim as u64));
                return Err(Box::new(fault));
            }
        }
        Ok(())
    }
}

/// Where each lane finds a scalar.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub array: ParamId,
    pub element_size: usize,
    pub position: Register,
    pub shift: Option<Register>,
    pub offset: usize,
    pub mask: Register,
    /// Whether other blocks may write or reach it meanwhile.
    pub shared: bool,
}

impl Place {
    #[inline(always)]
    fn of(&self, position: u32) -> usize {
        // An element has far fewer than 2³² bytes.
        let bytes = u64::from(position).wrapping_mul(self.element_size as u64).wrapping_add(self.offset as u64);
        usize::try_from(bytes).unwrap_or(usize::MAX)
    }

    #[inline(always)]
    fn in_lane(&self, machine: &Machine<'_>, row: usize, lane: usize) -> usize {
        let shift = self.shift.map_or(0, |shift| machine.column::<i32>(shift).lane(row, lane));
        self.of(machine.column(self.position).lane(row, lane)).wrapping_add_signed(shift as isize)
    }

    /// Whether scalars of this type can move in groups, by plain loads and stores.
    pub fn is_plain(&self, ty: Scalar) -> bool {
        !self.shared && self.shift.is_none() && ty.size() >= 4
    }
}

/// Finds the rows whose lanes are all switched on, and reach consecutive elements.
#[derive(Clone, Copy)]
struct Order<'a> {
    positions: Column<'a, u32>,
    mask: Option<Column<'a, u32>>,
    /// Each lane's number. This and the flaws are hidden from the optimiser, which would take their vectors apart.
    ramp: &'static [u32; LANES],
}

impl<'a> Order<'a> {
    #[inline(always)]
    fn new(positions: Column<'a, u32>, mask: Option<Column<'a, u32>>) -> Order<'a> {
        Order { positions, mask, ramp: black_box(&[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]) }
    }

    /// One test of many rows is much cheaper than one of each.
    #[inline(always)]
    fn holds_in(&self, rows: Range<usize>) -> bool {
        let mut flaws = [0; LANES];
        for row in rows {
            let (first, all) = (self.positions.lane(row, 0), self.positions.get(row));
            let on = if let Some(mask) = self.mask { mask.get(row) } else { [u32::MAX; LANES] };
            flaws = lanes(|lane| flaws[lane] | all[lane] ^ first.wrapping_add(self.ramp[lane]) | !on[lane]);
        }
        !any(black_box(flaws))
    }
}

/// The most adjacent scalars of this type that move together.
pub(super) fn group_limit(ty: Scalar) -> usize {
    if ty.size() == 4 { 4 } else { 1 }
}

/// Calls a function that is generic over the number of 32-bit scalars in a group.
macro_rules! by_count {
    ($function:ident::<$T:ty>($place:expr, $values:expr $(, $more:expr)?)) => {
        match *$values {
            [a] => $function::<$T, 1>($place, [a] $(, $more)?),
            [a, b] => $function::<$T, 2>($place, [a, b] $(, $more)?),
            [a, b, c] => $function::<$T, 3>($place, [a, b, c] $(, $more)?),
            _ => $function::<$T, 4>($place, [$values[0], $values[1], $values[2], $values[3]] $(, $more)?),
        }
    };
}

/// Loads adjacent scalars: one, unless the place is plain.
pub(super) fn load(place: Place, outs: &[Register]) -> Step {
    let out = outs[0];
    match (place.is_plain(out.ty), out.is_wide()) {
        (true, true) => load_group::<u64, 1>(place, [out]),
        (true, false) => by_count!(load_group::<u32>(place, outs)),
        (false, _) => vectorised(
            #[inline(always)]
            move |machine| {
                let memory = machine.memory(place.array, place.element_size);
                let bits = |row, lane| memory.load(place.in_lane(machine, row, lane), out.ty.size());
                match out.varying {
                    true => for_each_thread(machine, place.mask, |row, lane| {
                        out.set_bits(machine, row, lane, bits(row, lane));
                    }),
                    false => out.fill(machine, 0, bits(0, 0)),
                }
                Ok(())
            },
        ),
    }
}

/// Lanes that are switched off load too: an element that no one writes, or one of their own.
fn load_group<T: Pod, const N: usize>(place: Place, outs: [Register; N]) -> Step
where
    [T; N]: Pod,
{
    let is_whole = place.element_size == size_of::<[T; N]>();
    vectorised(
        #[inline(always)]
        move |machine| {
            let (place, memory) = (place, machine.memory(place.array, place.element_size));
            let (positions, columns) = (machine.column::<u32>(place.position), machine.columns::<T, N>(outs));
            if !place.position.varying {
                let group: [T; N] = memory.get(place.of(positions.lane(0, 0))).unwrap_or(Zeroable::zeroed());
                (0..N).for_each(|part| columns[part].set(0, [group[part]; LANES]));
                return Ok(());
            }
            let (rows, order) = (machine.rows(place.position), Order::new(positions, None));
            let is_in_order = is_whole && order.holds_in(rows.clone());
            for row in rows {
                let first = place.of(positions.lane(row, 0));
                if N == 1
                    && (is_in_order || is_whole && order.holds_in(row..row + 1))
                    && let Some(all) = memory.get::<[T; LANES]>(first)
                {
                    columns[0].set(row, all);
                } else if N > 1 && is_in_order && memory.get::<[[T; N]; LANES]>(first).is_some() {
                    transpose(memory, first, machine.columns(outs), row);
                } else {
                    for lane in 0..LANES {
                        let Some(group) = memory.get::<[T; N]>(place.of(positions.lane(row, lane))) else { continue };
                        for part in 0..N {
                            columns[part].set_lane(row, lane, group[part]);
                        }
                    }
                }
            }
            Ok(())
        },
    )
}

/// Loads a row of consecutive groups of 32-bit scalars. The optimiser would move them one by one, so glam shuffles them.
#[inline(always)]
fn transpose<const N: usize>(memory: Memory<'_>, first: usize, outs: [Column<'_, f32>; N], row: usize) {
    for quad in 0..LANES / 4 {
        let start = first.wrapping_add(quad * size_of::<[[f32; N]; 4]>());
        let mut groups = [Vec4::ZERO; 4];
        for (lane, group) in groups.iter_mut().enumerate() {
            // Four words at a time, but none past the fourth group.
            let word = (lane * N).min(4 * N - 4);
            let Some(words) = memory.get::<[f32; 4]>(start.wrapping_add(4 * word)) else { return };
            *group = match (Vec4::from_array(words), lane * N - word) {
                (words, 0) => words,
                (words, 1) => words.yzww(),
                (words, _) => words.zwww(),
            };
        }
        let parts = Mat4::from_cols(groups[0], groups[1], groups[2], groups[3]).transpose();
        for (part, out) in outs.iter().enumerate() {
            out.set_quad(row, quad, parts.col(part).to_array());
        }
    }
}

/// Stores adjacent scalars: one, unless the place is plain.
pub(super) fn store(place: Place, values: &[Register]) -> Step {
    let value = values[0];
    match (place.is_plain(value.ty), value.is_wide()) {
        (true, true) => write_group::<u64, 1>(place, [value], |_, new| new),
        (true, false) => by_count!(write_group::<u32>(place, values, |_, new| new)),
        (false, _) => Box::new(move |machine| {
            let memory = machine.memory(place.array, place.element_size);
            for_each_thread(machine, place.mask, |row, lane| {
                memory.store(place.in_lane(machine, row, lane), value.ty.size(), value.bits(machine, row, lane));
            });
            Ok(())
        }),
    }
}

/// Adds to adjacent scalars of one type: one, unless the place is plain.
pub(super) fn accumulate(place: Place, values: &[Register]) -> Step {
    let value = values[0];
    match value.ty {
        ty if !place.is_plain(ty) => atomic(place, Update::Combine(Binary::Add), value, None),
        Scalar::F32 => by_count!(write_group::<f32>(place, values, Add::add)),
        Scalar::F64 => write_group::<f64, 1>(place, [value], Add::add),
        Scalar::I64 | Scalar::U64 => write_group::<Wrapping<u64>, 1>(place, [value], Add::add),
        _ => by_count!(write_group::<Wrapping<u32>>(place, values, Add::add)),
    }
}

fn write_group<T: Pod, const N: usize>(
    place: Place,
    values: [Register; N],
    merge: impl Fn(T, T) -> T + Send + Sync + 'static,
) -> Step
where
    [T; N]: Pod,
{
    let is_whole = place.element_size == size_of::<[T; N]>();
    vectorised(
        #[inline(always)]
        move |machine| {
            let (place, memory) = (place, machine.memory(place.array, place.element_size));
            let (positions, mask) = (machine.column::<u32>(place.position), machine.column::<u32>(place.mask));
            let values = machine.columns::<T, N>(values);
            let (rows, order) = (machine.rows(place.mask), Order::new(positions, Some(mask)));
            let is_in_order = is_whole && order.holds_in(rows.clone());
            for row in rows {
                if is_in_order || is_whole && order.holds_in(row..row + 1) {
                    memory.change(
                        place.of(positions.lane(row, 0)),
                        #[inline(always)]
                        |groups: &mut [[T; N]; LANES]| {
                            for (part, value) in values.iter().enumerate() {
                                for (group, new) in groups.iter_mut().zip(value.get(row)) {
                                    group[part] = merge(group[part], new);
                                }
                            }
                        },
                    );
                    continue;
                }
                for lane in active(mask.get(row)) {
                    memory.change(
                        place.of(positions.lane(row, lane)),
                        #[inline(always)]
                        |group: &mut [T; N]| {
                            for part in 0..N {
                                group[part] = merge(group[part], values[part].lane(row, lane));
                            }
                        },
                    );
                }
            }
            Ok(())
        },
    )
}

#[derive(Clone, Copy)]
pub(super) enum Update {
    Combine(Binary),
    Exchange,
    CompareExchange(Register),
}

pub(super) fn atomic(place: Place, update: Update, value: Register, out: Option<Register>) -> Step {
    Box::new(move |machine| {
        let (memory, size) = (machine.memory(place.array, place.element_size), value.ty.size());
        for_each_thread(machine, place.mask, |row, lane| {
            let (offset, operand) = (place.in_lane(machine, row, lane), value.bits(machine, row, lane));
            let change = |old| match update {
                Update::Combine(op) => combine(op, value.ty, old, operand),
                Update::CompareExchange(expected) if expected.bits(machine, row, lane) != old => old,
                _ => operand,
            };
            let old = if place.shared {
                memory.update(offset, size, change)
            } else {
                let old = memory.load(offset, size);
                memory.store(offset, size, change(old));
                old
            };
            if let Some(out) = out {
                out.set_bits(machine, row, lane, old);
            }
        });
        Ok(())
    })
}

pub(super) fn table_load(out: Register, table: Vec<u64>, index: Register) -> Step {
    Box::new(move |machine| {
        look_up(machine, out, index, |index| table.get(index).map_or(0, |&bits| bits));
        Ok(())
    })
}

/// An entry of a local array, which is `len` consecutive registers.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub first: Register,
    pub len: u32,
    pub index: Register,
    pub mask: Register,
}

impl Entry {
    pub fn load(self, out: Register) -> Step {
        self.transfer(move |entry| (out, entry))
    }

    pub fn store(self, value: Register) -> Step {
        self.transfer(move |entry| (entry, value))
    }

    /// `ends` gives the target and the source of a copy under the mask.
    fn transfer(self, ends: impl Fn(Register) -> (Register, Register) + Send + Sync + 'static) -> Step {
        vectorised(
            #[inline(always)]
            move |machine| {
                match self.first.is_wide() {
                    true => self.copy::<u64>(machine, &ends),
                    false => self.copy::<u32>(machine, &ends),
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn copy<T: Pod>(self, machine: &Machine<'_>, ends: &impl Fn(Register) -> (Register, Register)) {
        let columns = |row, lane| {
            let index = machine.column::<u32>(self.index).lane(row, lane).min(self.len.saturating_sub(1));
            let (target, source) = ends(self.first.entry(index));
            (machine.column::<T>(target), machine.column::<T>(source))
        };
        if self.index.varying {
            return for_each_thread(machine, self.mask, |row, lane| {
                let (target, source) = columns(row, lane);
                target.set_lane(row, lane, source.lane(row, lane));
            });
        }
        let (target, source) = columns(0, 0);
        for row in machine.rows(self.mask) {
            let (on, new, old) = (machine.column::<i32>(self.mask).get(row), source.get(row), target.get(row));
            target.set(row, lanes(|lane| if on[lane] < 0 { new[lane] } else { old[lane] }));
        }
    }
}
