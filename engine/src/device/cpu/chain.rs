//! Runs a launch block by block with the first level of a reduction that reads what it writes, so that each block of
//! the reduction finds its elements in the cache. Both keep their own code, so the results are the same as if they ran
//! one after the other.
#![expect(unsafe_code, reason = "calls `Stages::run`, after checking what it requires")]

use weft_kernels::ir::Op;
use weft_kernels::passes::{AccessPattern, usage};

use super::binding::dims;
use super::compiled::Compiled;
use crate::device::launch::{GroupFault, Launch, Operand, PrintLog};
use crate::device::thread_count;

/// With fewer blocks for each worker, the work would be divided too unevenly.
const FEWEST_BLOCKS: usize = 8;

pub(crate) struct Chain {
    producer: Compiled,
    producer_shape: Vec<usize>,
    reduction: Compiled,
    /// The reduction's shape is `[1, blocks, width]`.
    reduction_shape: Vec<usize>,
    /// The number of elements that the threads of one block read.
    block: usize,
}

/// A fault, and whether it is the producer's.
pub(crate) type ChainFault = (GroupFault, bool);

impl Chain {
    /// Whether a group can be the producer: each thread writes only the element at its own row-major position, and
    /// there are enough blocks. `shape_of` returns an operand's shape.
    pub fn can_lead<'a>(
        launches: &[Launch],
        shape: &[usize],
        shape_of: impl Fn(usize) -> Option<&'a [usize]>,
        block: usize,
        workers: usize,
    ) -> bool {
        let threads = thread_count(shape);
        let in_order = AccessPattern::Own(std::array::from_fn(|axis| (axis < shape.len()).then_some(axis as u8)));
        let keeps_to_own = |Launch { kernel, arguments, .. }: &Launch| {
            let mut written =
                usage(kernel).into_iter().zip(arguments).filter(|(used, _)| used.writes() != AccessPattern::Nothing);
            let is_covered = |dims: &[usize]| dims == shape || shape.len() == 1 && thread_count(dims) == threads;
            kernel.params.iter().all(|param| !param.mutable || usize::from(param.rank) == shape.len())
                && written.all(|(used, &operand)| {
                    used.pattern() == in_order && !used.is_sum_only() && shape_of(operand).is_some_and(is_covered)
                })
                && !kernel.is_stacked
                && !kernel.body.any(&|op| matches!(op, Op::Print(..)))
        };
        threads >= FEWEST_BLOCKS * workers * block && launches.iter().all(keeps_to_own)
    }

    /// The producer must have passed `can_lead`. The reduction must read arrays with as many elements as the producer
    /// has threads, each only within its own blocks. It must print nothing, and write nothing that the producer uses.
    pub fn new(producer: (Compiled, &[usize]), reduction: (Compiled, &[usize]), block: usize) -> Chain {
        Chain {
            producer: producer.0,
            producer_shape: producer.1.to_vec(),
            reduction: reduction.0,
            reduction_shape: reduction.1.to_vec(),
            block,
        }
    }

    pub fn run(&mut self, operands: &mut [Operand<'_>]) -> Result<(), ChainFault> {
        self.producer.bind(operands).map_err(|error| (GroupFault { launch: 0, error }, true))?;
        self.reduction.bind(operands).map_err(|error| (GroupFault { launch: 0, error }, false))?;
        let Chain { producer, producer_shape, reduction, reduction_shape, block } = &*self;
        let elements = thread_count(producer_shape);
        let [_, blocks, width, _] = dims(reduction_shape).map(|dim| dim as usize);
        let chunks = blocks.min(32 * producer.workers.count());
        let (first, second) = (&producer.members, &reduction.members);
        let first_faults = &producer.faults;
        let second_faults = &reduction.faults;
        producer.workers.share_out(chunks, &|chunk| {
            for number in chunk * blocks / chunks..(chunk + 1) * blocks / chunks {
                let written = (number * block) as u32..((number + 1) * block).min(elements) as u32;
                let summing = (number * width) as u32..((number + 1) * width) as u32;
                let mut printed = PrintLog::default();
                // SAFETY: `bind` has checked each array against its parameter, and the operands stay borrowed. The
                // ranges lie inside their shapes and are disjoint. By what `new` is promised, this block's threads are
                // the only ones to write the elements that its part of the reduction reads, and they have ended by
                // then.
                unsafe {
                    first.run(0, dims(producer_shape), written, 1, first_faults, &mut printed);
                    second.run(0, dims(reduction_shape), summing, 1, second_faults, &mut printed);
                }
            }
        });
        if !self.producer.faults.any() && !self.reduction.faults.any() {
            return Ok(());
        }
        let first = self.producer.report(&self.producer_shape, &mut String::new()).map_err(|fault| (fault, true));
        let second = self.reduction.report(&self.reduction_shape, &mut String::new()).map_err(|fault| (fault, false));
        first.and(second)
    }
}
