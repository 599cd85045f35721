//! Ties a launch to the estimate of its cost, and drops that when the arguments suggest much more work.

use weft_kernels::Type;
use weft_kernels::ir::{Kernel, Op};

use super::lock;
use super::pace::{Cost, Pacer};
use crate::array::{Buffer, Newest};

/// A length or an integer that grows by this factor may well bound a loop.
const GROWTH: u64 = 4;

pub(super) struct LaunchCost {
    /// The most instructions that a thread runs, if that is known.
    instructions: Option<usize>,
    cost: Option<Cost>,
    /// Those of the arguments when the estimate began.
    sizes: Vec<u64>,
}

impl LaunchCost {
    pub fn new(kernel: &Kernel) -> LaunchCost {
        // Threads that update one element take turns.
        let is_unbounded = kernel.body.any(&|op| matches!(op, Op::Loop { .. } | Op::Atomic(..) | Op::Accumulate(..)));
        let mut instructions = 1;
        kernel.body.walk(&mut |inst| instructions += inst.results.len().max(1));
        LaunchCost { instructions: (!is_unbounded).then_some(instructions), cost: None, sizes: Vec::new() }
    }

    /// Whether only a run can tell anything of it.
    pub fn is_blind(&self) -> bool {
        self.cost.as_ref().map_or(self.instructions.is_none(), |cost| lock(cost).is_blind())
    }

    pub fn estimate<'a>(
        &mut self,
        pacer: &Pacer,
        threads: u32,
        arguments: impl Iterator<Item = &'a Buffer> + Clone,
    ) -> Cost {
        let sizes = arguments.map(size);
        if self.instructions.is_none() && sizes.clone().zip(&self.sizes).any(|(now, &then)| now / GROWTH > then) {
            self.cost = None;
        }
        let cost = self.cost.get_or_insert_with(|| {
            self.sizes = sizes.collect();
            pacer.guess(self.instructions, threads)
        });
        cost.clone()
    }
}

/// An array's length, or the magnitude of an integer that the host knows.
fn size(argument: &Buffer) -> u64 {
    match *argument.ty() {
        Type::Scalar(scalar)
            if scalar.is_integer() && argument.shape().is_empty() && argument.newest() != Newest::Remote =>
        {
            let unused = 64 - 8 * scalar.size();
            let bits = scalar.read(argument.bytes());
            if scalar.is_signed() { ((bits << unused) as i64 >> unused).unsigned_abs() } else { bits }
        }
        _ => argument.len() as u64,
    }
}
