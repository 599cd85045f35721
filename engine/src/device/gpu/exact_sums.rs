//! A launch whose float sums must be reproducible. It adds to exact accumulators, and then one more launch for each
//! array rounds them into the array.

use std::sync::{Arc, Mutex};

use weft_kernels::emit::wgsl::{Accumulators, Options};
use weft_kernels::ir::Kernel;
use weft_kernels::{Scalar, Type};

use super::dispatch::Dispatch;
use super::{Stream, adapter, lock};
use crate::array::Buffer;
use crate::device::{Launch, Operand, Role};
use crate::error::Result;

/// The accumulators that all the launches of a stream share. They are zero between launches, unless one has failed.
#[derive(Default)]
pub(super) struct Pool(Mutex<Vec<Buffer>>);

impl Pool {
    pub fn discard(&self) {
        lock(&self.0).clear();
    }
}

pub(super) struct ExactLaunch {
    pool: Arc<Pool>,
    /// The most words in one binding.
    longest: usize,
    /// Its operands, and those of each sum, are the pool's buffers followed by the caller's.
    adding: Dispatch,
    sums: Vec<Sum>,
}

struct Sum {
    accumulators: Accumulators,
    /// The array's position among the caller's operands.
    operand: usize,
    settling: Dispatch,
}

impl Sum {
    fn scalars(&self, operands: &[Operand<'_>]) -> usize {
        let array = operands[self.operand].buffer();
        array.len() * array.element_size() / self.accumulators.ty.size()
    }

    fn words(&self, operands: &[Operand<'_>]) -> usize {
        self.scalars(operands).saturating_mul(self.accumulators.words())
    }
}

impl ExactLaunch {
    /// `kernel` is the launch's kernel with its sums deferred. Fails if the adapter has too few bindings for that.
    pub fn new(
        stream: &Arc<Stream>,
        pool: &Arc<Pool>,
        launch: &Launch,
        kernel: Kernel,
        accumulators: Vec<Accumulators>,
    ) -> Result<ExactLaunch> {
        let count = accumulators.len();
        let dispatch = |kernel: Kernel, arguments: Vec<usize>, options: Options| {
            Dispatch::with(stream, &Launch { kernel: Arc::new(kernel), arguments, role: Role::Kernel }, options, &[])
        };
        let mut sums = Vec::new();
        for (position, &accumulators) in accumulators.iter().enumerate() {
            let operand = launch.arguments[accumulators.array.index()];
            let (kernel, options) = accumulators.settling();
            let settling = dispatch(kernel, vec![count + operand, position], options)?;
            sums.push(Sum { accumulators, operand, settling });
        }
        let arguments = launch.arguments.iter().map(|operand| count + operand).chain(0..count).collect();
        Ok(ExactLaunch {
            pool: pool.clone(),
            longest: adapter::max_array_size(&stream.context.limits) as usize / 4,
            adding: dispatch(kernel, arguments, Options { accumulators, ..Options::default() })?,
            sums,
        })
    }

    pub fn compile(&mut self) -> Result<()> {
        self.adding.compile()?;
        self.sums.iter_mut().try_for_each(|sum| sum.settling.compile())
    }

    pub fn needs_timing(&self) -> bool {
        self.adding.needs_timing()
    }

    /// Whether each array's accumulators fit in a binding.
    pub fn fits(&self, operands: &[Operand<'_>]) -> bool {
        self.sums.iter().all(|sum| sum.words(operands) <= self.longest)
    }

    /// The operands must fit.
    pub fn run(
        &mut self,
        shape: &[usize],
        operands: &mut [Operand<'_>],
        notes: &[Option<String>],
        printed: &mut String,
    ) -> Result<()> {
        let pool = self.pool.clone();
        let mut buffers = lock(&pool.0);
        self.make_room(&mut buffers, operands)?;
        let scalars: Vec<usize> = self.sums.iter().map(|sum| sum.scalars(operands)).collect();
        let lent = operands.iter_mut().map(Operand::reborrow);
        let mut all: Vec<_> = buffers[..self.sums.len()].iter_mut().map(Operand::Write).chain(lent).collect();
        let outcome = self.adding.run(shape, &mut all, notes, printed).and_then(|()| {
            let mut sums = self.sums.iter_mut().zip(scalars);
            sums.try_for_each(|(sum, scalars)| sum.settling.run(&[scalars], &mut all, &[None], printed))
        });
        outcome.inspect_err(|_| buffers.clear())
    }

    fn make_room(&self, buffers: &mut Vec<Buffer>, operands: &[Operand<'_>]) -> Result<()> {
        for (position, sum) in self.sums.iter().enumerate() {
            let held = buffers.get(position).map_or(0, Buffer::len);
            let needed = sum.words(operands).max(1);
            if needed > held {
                // An array that grows in every step should not get new accumulators each time.
                let words = needed.max((held + held / 2).min(self.longest));
                buffers.truncate(position);
                buffers.push(Buffer::zeros(Type::Scalar(Scalar::U32), &[words])?);
            }
        }
        Ok(())
    }
}
