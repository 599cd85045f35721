//! Keeps the estimate of a launch's cost, and discards it when the arguments suggest much more work.

use weft_kernels::Type;
use weft_kernels::ir::{Kernel, Op};

use super::lock;
use super::pace::{Cost, Pacer};
use crate::array::{Buffer, Newest};

/// If a length or an integer argument grows by this factor, the estimate is discarded, since it may bound a loop.
const GROWTH: u64 = 4;

pub(super) struct LaunchCost {
    /// The maximum number of instructions that a thread runs, if that is known.
    instructions: Option<usize>,
    cost: Option<Cost>,
    /// The arguments' sizes when the estimate was started.
    sizes: Vec<u64>,
}

impl LaunchCost {
    pub fn new(kernel: &Kernel) -> LaunchCost {
        // Threads that update the same element are serialised.
        let is_unbounded = kernel.body.any(&|op| matches!(op, Op::Loop { .. } | Op::Atomic(..) | Op::Accumulate(..)));
        let mut instructions = 1;
        kernel.body.walk(&mut |inst| instructions += inst.results.len().max(1));
        LaunchCost { instructions: (!is_unbounded).then_some(instructions), cost: None, sizes: Vec::new() }
    }

    /// Whether nothing is known of its cost until it has run.
    pub fn is_untimed(&self) -> bool {
        self.cost.as_ref().map_or(self.instructions.is_none(), |cost| lock(cost).is_untimed())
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
