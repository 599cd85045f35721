//! A thread's inputs: its index, the shapes of arrays, and the values of parameters.

use weft_kernels::ir::ParamId;

use super::arithmetic::lanes;
use super::linear;
use super::locals::look_up;
use super::machine::{Handler, LANES, MOST_ROWS, vectorised};
use super::registers::{Register, Uniformity};
use super::runs::Ramp;

pub(super) fn dim(out: Register, array: ParamId, axis: usize) -> Handler {
    vectorised(
        #[inline(always)]
        move |machine| {
            machine.uniform(out).set(0, [machine.frame.arrays[array.index()].dims[axis]; LANES]);
            Ok(())
        },
    )
}

pub(super) fn argument(
    out: Register,
    param: ParamId,
    param_size: usize,
    offset: usize,
    shift: Option<Register>,
) -> Handler {
    vectorised(
        #[inline(always)]
        move |machine| {
            let memory = machine.memory(param, param_size);
            let scalar = |shift: usize| memory.load(offset.saturating_add(shift), out.ty.size());
            match shift {
                Some(shift) => look_up(machine, out, shift, scalar),
                None => machine.scalars(out).fill(0, scalar(0)),
            }
            Ok(())
        },
    )
}

pub(super) fn thread_index(out: Register, axis: usize) -> Handler {
    match out.uniformity {
        Uniformity::Uniform => vectorised(
            #[inline(always)]
            move |machine| {
                machine.uniform(out).set(0, [machine.block.index[axis]; LANES]);
                Ok(())
            },
        ),
        Uniformity::Linear => Box::new(move |machine| {
            linear::set(machine, out, Ramp { origin: machine.block.index[axis], stride: 1 });
            Ok(())
        }),
        Uniformity::Varying => vectorised(
            #[inline(always)]
            move |machine| {
                let block = machine.block;
                let column = machine.column::<u32>(out).varying();
                let first = block.index[axis];
                let dim = machine.frame.shape[axis] as u32;
                let stride = machine.frame.shape[axis + 1..].iter().product::<i32>() as u32;
                let steps = Carries::new(block.first % stride, stride);
                let laps = Carries::new(first, dim);
                for row in machine.rows() {
                    let steps = lanes(|lane| steps.after(((row * LANES) as u32).wrapping_add(lane as u32)));
                    let wrapped = lanes(|lane| steps[lane].wrapping_sub(laps.after(steps[lane]).wrapping_mul(dim)));
                    column.set(row, lanes(|lane| first.wrapping_add(wrapped[lane])));
                }
                Ok(())
            },
        ),
    }
}

/// Computes `(start + count) / period` by a multiplication, for a start below the period and a count below a block's
/// length.
#[derive(Clone, Copy)]
struct Carries {
    start: u32,
    reciprocal: u32,
}

impl Carries {
    const LONGEST: u32 = (MOST_ROWS * LANES) as u32;
    /// The quotient is exact while the dividend times the period is below 2 to this power.
    const FRACTION_BITS: u32 = 2 * Self::LONGEST.ilog2() + 2;

    #[inline(always)]
    fn new(start: u32, period: u32) -> Carries {
        // A longer period carries at most once, and only the distance to its end matters.
        let short = period.min(Self::LONGEST);
        Carries {
            start: start.saturating_sub(period - short),
            reciprocal: (1_u32 << Self::FRACTION_BITS).div_ceil(short),
        }
    }

    #[inline(always)]
    fn after(self, count: u32) -> u32 {
        self.start.wrapping_add(count).wrapping_mul(self.reciprocal) >> Self::FRACTION_BITS
    }
}
