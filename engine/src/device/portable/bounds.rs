//! Bounds checks, which turn indices into positions.
//!
//! An inactive lane may be out of bounds. Its position is then all ones, which is past the end of every array.

use weft_kernels::ir::{MessageId, ParamId};

use super::arithmetic::{any, lanes, truth};
use super::control::record;
use super::linear::{self, Fallback};
use super::machine::{Handler, LANES, Machine, Outcome, vectorised};
use super::mask::{lanes_of, word_of};
use super::registers::{Register, Uniformity};
use super::runs::{LaneRange, Ramp};

pub(super) struct Element {
    pub out: Register,
    pub array: ParamId,
    pub indices: Vec<Register>,
    /// Whether the indices are the thread's own, in order.
    pub is_own: bool,
    pub message: MessageId,
}

impl Element {
    pub fn handler(self) -> Handler {
        match self.indices.len() {
            1 => self.of_rank::<1>(),
            2 => self.of_rank::<2>(),
            3 => self.of_rank::<3>(),
            _ => self.of_rank::<4>(),
        }
    }

    fn of_rank<const RANK: usize>(self) -> Handler {
        let indices: [Register; RANK] = std::array::from_fn(|axis| self.indices[axis]);
        match self.out.uniformity {
            Uniformity::Uniform => self.once(indices),
            Uniformity::Linear => self.by_runs(indices),
            Uniformity::Varying => self.by_lanes(indices),
        }
    }

    fn once<const RANK: usize>(self, indices: [Register; RANK]) -> Handler {
        vectorised(
            #[inline(always)]
            move |machine| {
                let dims = machine.frame.arrays[self.array.index()].dims;
                let mut position = 0;
                for axis in 0..RANK {
                    let index = machine.uniform::<u32>(indices[axis]).lane(0);
                    let dim = dims[axis] as u32;
                    if index >= dim {
                        return self.fault(machine, machine.mask.start);
                    }
                    position = u32::wrapping_mul(position, dim).wrapping_add(index);
                }
                machine.uniform(self.out).set(0, [position; LANES]);
                Ok(())
            },
        )
    }

    fn by_runs<const RANK: usize>(self, indices: [Register; RANK]) -> Handler {
        let Element { out, array, is_own, .. } = self;
        let can_have_runs = indices.iter().all(|index| index.uniformity != Uniformity::Varying);
        let fallback = Fallback::new(out, &indices, self.by_lanes(indices));
        Box::new(move |machine| {
            let dims = machine.frame.arrays[array.index()].dims;
            let shape = machine.frame.shape;
            if is_own && dims[0] >= shape[0] && (1..RANK).all(|axis| dims[axis] == shape[axis]) {
                linear::set(machine, out, Ramp { origin: machine.block.first, stride: 1 });
                return Ok(());
            }
            let position = |lanes: LaneRange, indices: [Ramp; RANK]| {
                let mut position = Ramp::flat(0);
                for (index, dim) in indices.into_iter().zip(dims) {
                    if !lanes.is_inside(index, dim as u32) {
                        return None;
                    }
                    position = position.times(dim as u32).plus(index);
                }
                lanes.all(position)
            };
            if can_have_runs && linear::apply(machine, out, &indices, position).is_some() {
                return Ok(());
            }
            fallback.run(machine)
        })
    }

    fn by_lanes<const RANK: usize>(self, indices: [Register; RANK]) -> Handler {
        vectorised(
            #[inline(always)]
            move |machine| {
                let dims = machine.frame.arrays[self.array.index()].dims;
                let out = machine.column(self.out).varying();
                let indices = machine.columns::<u32, RANK>(indices);
                // Track the highest index and compare once. Comparing in each row would cost more than computing the
                // positions.
                let mut highest = [[0; LANES]; RANK];
                for row in machine.rows() {
                    let mut position = [0_u32; LANES];
                    for axis in 0..RANK {
                        let index = indices[axis].get(row);
                        let dim = dims[axis] as u32;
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
                        for row in machine.rows() {
                            let position = out.get(row);
                            let index = indices[axis].get(row);
                            out.set(row, lanes(|lane| position[lane] | truth(index[lane] >= dim)));
                        }
                    }
                }
                if has_strays { self.check(machine) } else { Ok(()) }
            },
        )
    }

    /// Faults if an active lane is out of bounds.
    #[inline(always)]
    fn check(&self, machine: &Machine<'_>) -> Outcome {
        let positions = machine.column(self.out);
        for row in machine.rows() {
            if let Some(lane) = lanes_of(row, machine.mask.word(row) & word_of(positions.get(row))).next() {
                return self.fault(machine, lane);
            }
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, machine: &Machine<'_>, lane: usize) -> Outcome {
        let mut fault = record(machine, lane, self.message, &self.indices);
        let shape = &machine.frame.arrays[self.array.index()].dims[..self.indices.len()];
        fault.values.extend(shape.iter().map(|&dim| dim as u64));
        Err(Box::new(fault))
    }
}
