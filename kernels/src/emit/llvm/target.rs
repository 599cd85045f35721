//! What to generate code for: the processor, and the kind of launch.

use super::packing::{Packing, thread_count};
use crate::ir::{Block, Kernel, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// How many `f32` fill a vector register: 4, 8 or 16.
    pub lanes: usize,
    pub isa: Isa,
    /// Whether the processor's gather instruction beats a load for each lane.
    pub has_fast_gather: bool,
    pub layout: Layout,
    /// Set if short rows are packed, which adds another interior body that runs across their ends.
    pub packing: Option<Packing>,
    /// Whether the launch reads more than the caches hold, so that prefetching pays.
    pub is_streaming: bool,
    /// The maximum width of the interior. A row must hold a few of its vectors.
    pub most_lanes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Isa {
    Avx512,
    Avx2,
    /// AArch64's. No special instructions are used.
    Neon,
    /// SSE, for which none are used either.
    Other,
}

impl Isa {
    /// Masked loads and gathers come with it.
    pub fn has_avx2(self) -> bool {
        matches!(self, Isa::Avx512 | Isa::Avx2)
    }
}

/// How threads are laid out in lanes. Each layout is correct for any launch, but fast only for its own kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    /// Along the last axis, with a fast body for the interior of each row and a general one for its edges.
    Rows,
    /// Like `Rows`, along one long axis. It has so few edges that the general body may be scalar, which is quick to
    /// compile.
    Line,
    /// Like `Rows`, but with only the general body, for rows too short to have an interior.
    ShortRows,
    /// One thread at a time, in scalar code.
    Scalar,
}

/// More than this is not likely to be in a core's own cache.
const CACHED_BYTES: f64 = 2e6;
/// From this length on, the threads after the last whole vector cost next to nothing.
const SHORTEST_LINE: usize = 2048;

impl Target {
    /// For launches of about this shape.
    pub fn new(lanes: usize, isa: Isa, kernel: &Kernel, shape: &[usize]) -> Target {
        let threads = thread_count(shape);
        let shape = if kernel.rank > Some(1) && kernel.rank == Some(shape.len() as u8) { shape } else { &[threads] };
        let packing = Packing::best(kernel, shape, lanes);
        let row = shape[shape.len() - 1];
        let layout = match row {
            _ if threads == 1 => Layout::Scalar,
            _ if row < lanes * if packing.is_some() { 3 } else { 1 } && threads > 0 => Layout::ShortRows,
            _ if shape.len() == 1 && row >= SHORTEST_LINE => Layout::Line,
            _ => Layout::Rows,
        };
        let is_usual = |&wide: &usize| row % wide == 0 || row >= 4 * wide;
        Target {
            lanes,
            isa,
            has_fast_gather: false,
            layout,
            packing,
            is_streaming: threads as f64 * bytes_read(kernel, &kernel.body) > CACHED_BYTES,
            most_lanes: [4 * lanes, 2 * lanes].into_iter().find(is_usual).unwrap_or(lanes),
        }
    }
}

/// An estimate of the bytes that one thread loads.
fn bytes_read(kernel: &Kernel, block: &Block) -> f64 {
    let each = block.insts.iter().map(|inst| match &inst.op {
        Op::Load(_) => inst.results.iter().map(|&result| kernel.ty(result).size() as f64).sum(),
        Op::Loop { body, .. } => 16.0 * bytes_read(kernel, body),
        op => op.blocks().map(|block| bytes_read(kernel, block)).sum(),
    });
    each.sum()
}
