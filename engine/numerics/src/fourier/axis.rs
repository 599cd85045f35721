//! Divides the lines along one axis of an array between threads. The array is viewed as `[outer, len, inner]`, and a
//! block is one `[len, inner]`.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use faer::{ContiguousFwd, MatMut, MatRef};

use super::memory::{CacheLine, Memory};
use crate::threads::{Threads, for_each, parts};

/// About how many bytes a thread writes at a time.
pub(super) const TASK_BYTES: usize = 1 << 17;

/// Threads that take neighbouring lines may write to the same cache lines, so a block is cut into no more parts than this.
const MOST_SHARES: usize = 32;
/// The number of lines in each part is a multiple of this.
const SHARE_STEP: usize = 16;

/// Neighbouring lines of a block. A row of the view is one line, so each of its columns is contiguous.
pub(super) type Lines<'a, T> = MatRef<'a, T, usize, usize, ContiguousFwd>;
pub(super) type LinesMut<'a, T> = MatMut<'a, T, usize, usize, ContiguousFwd>;

/// A way to transform lines. Without a source, it transforms the target in place.
pub(super) trait Method: Send + Sync + 'static {
    type Input: Pod + Send + Sync;
    type Output: Pod + Send + Sync;

    /// The lengths of an input line and of an output line.
    fn lengths(&self) -> [usize; 2];

    /// The working memory that it needs for blocks of that many lines.
    fn memory_len(&self, inner: usize) -> usize;

    fn run(&self, source: Option<Lines<Self::Input>>, target: LinesMut<Self::Output>, memory: &mut [CacheLine]);

    /// Like `run`, for one contiguous line of the last axis.
    fn run_contiguous(&self, source: Option<&[Self::Input]>, target: &mut [Self::Output], memory: &mut [CacheLine]) {
        self.run(source.map(|source| lines(source, 1)), lines_mut(target, 1), memory);
    }
}

fn lines<T>(block: &[T], inner: usize) -> Lines<'_, T> {
    MatRef::from_column_major_slice(block, inner, block.len() / inner)
        .try_as_col_major()
        .expect("a slice is contiguous")
}

fn lines_mut<T>(block: &mut [T], inner: usize) -> LinesMut<'_, T> {
    let len = block.len() / inner;
    MatMut::from_column_major_slice_mut(block, inner, len).try_as_col_major_mut().expect("a slice is contiguous")
}

/// The transform along one axis, with its element types erased.
pub(super) trait Pass: Send + Sync {
    /// The size in bytes of one block of the target.
    fn block_bytes(&self) -> usize;

    fn run(&self, source: Option<&[u8]>, target: &mut [u8], threads: &dyn Threads);
}

pub(super) fn pass(method: impl Method, inner: usize) -> Box<dyn Pass> {
    Box::new(Axis { memory: Memory::new(method.memory_len(inner)), method, inner })
}

struct Axis<M> {
    method: M,
    inner: usize,
    memory: Memory,
}

impl<M: Method> Pass for Axis<M> {
    fn block_bytes(&self) -> usize {
        self.method.lengths()[1] * self.inner * size_of::<M::Output>()
    }

    fn run(&self, source: Option<&[u8]>, target: &mut [u8], threads: &dyn Threads) {
        let source: Option<&[M::Input]> = source.map(cast_slice);
        let target: &mut [M::Output] = cast_slice_mut(target);
        let [source_len, target_len] = self.method.lengths().map(|len| len * self.inner);
        let blocks_per_task = (TASK_BYTES / self.block_bytes()).max(1);
        for_each(threads, target.chunks_mut(blocks_per_task * target_len).enumerate(), |(task, target)| {
            let blocks = target.chunks_exact_mut(target_len).zip(task * blocks_per_task..);
            let blocks = blocks.map(|(target, at)| (source.map(|all| &all[at * source_len..][..source_len]), target));
            if self.inner == 1 {
                return self.memory.lend(|memory| {
                    blocks.for_each(|(source, target)| self.method.run_contiguous(source, target, memory));
                });
            }
            let blocks = blocks.map(|(from, to)| (from.map(|from| lines(from, self.inner)), lines_mut(to, self.inner)));
            if blocks_per_task == 1 {
                blocks.for_each(|(source, target)| self.share_out(source, target, threads));
            } else {
                self.memory.lend(|memory| blocks.for_each(|(source, target)| self.method.run(source, target, memory)));
            }
        });
    }
}

impl<M: Method> Axis<M> {
    fn share_out(&self, source: Option<Lines<M::Input>>, target: LinesMut<M::Output>, threads: &dyn Threads) {
        let tasks = (self.block_bytes() / TASK_BYTES).clamp(1, MOST_SHARES);
        let share = self.inner.div_ceil(tasks).next_multiple_of(SHARE_STEP);
        let shares = parts(target, self.inner.div_ceil(share), |rest| {
            let lines = share.min(rest.nrows());
            rest.split_at_row_mut(lines)
        });
        for_each(threads, shares.enumerate(), |(number, target)| {
            let source = source.map(|source| source.subrows(number * share, target.nrows()));
            self.memory.lend(|memory| self.method.run(source, target, memory));
        });
    }
}
