//! Register allocation, and how values are represented in registers.
//!
//! A lane has 32 or 64 bits. Narrow integers are sign- or zero-extended, an `f16` is stored as its bits, and a `bool`
//! is all ones or all zeros.

use weft_kernels::Scalar;
use weft_kernels::ir::{Block, Kernel, Value};

/// A value's uniformity: how it may differ between the threads of a block. Each variant can hold the values of those
/// before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Uniformity {
    Uniform,
    /// Held as `Runs` in each block where a few are enough, and otherwise lane by lane.
    Linear,
    Varying,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register {
    /// Uniform registers are numbered separately from the others.
    pub slot: u32,
    /// Where it starts in the scratch.
    pub line: u32,
    /// A mask for lane numbers: all ones, or zero if the register is uniform. This saves each handler a test of
    /// `uniformity`.
    pub significant: u16,
    pub ty: Scalar,
    pub uniformity: Uniformity,
    /// Whether its values may be left in an array. It must then be read only through `Machine::operand`.
    pub may_borrow: bool,
}

impl Register {
    #[inline]
    pub fn is_uniform(self) -> bool {
        self.uniformity == Uniformity::Uniform
    }

    #[inline]
    pub fn is_linear(self) -> bool {
        self.uniformity == Uniformity::Linear
    }

    #[inline]
    pub fn is_wide(self) -> bool {
        self.ty.size() == 8
    }

    /// The entry of a local array that starts here.
    #[inline]
    pub fn entry(self, index: u32, layout: Layout) -> Register {
        layout.register(self.slot + index * slots(self.ty), self.ty, self.uniformity)
    }
}

#[inline(always)]
pub(super) fn narrow_lane(ty: Scalar, bits: u64) -> u32 {
    match ty {
        Scalar::Bool => u32::from(bits != 0).wrapping_neg(),
        Scalar::I8 => bits as i8 as u32,
        Scalar::I16 => bits as i16 as u32,
        _ => bits as u32,
    }
}

#[inline]
fn slots(ty: Scalar) -> u32 {
    if ty.size() == 8 { 2 } else { 1 }
}

/// The scratch has one line for each uniform slot, followed by `height` lines for each varying one.
#[derive(Clone, Copy, Default)]
pub(super) struct Layout {
    pub uniform: usize,
    pub varying: usize,
    /// The rows of a block.
    pub height: usize,
}

impl Layout {
    #[inline]
    pub fn lines(self) -> usize {
        self.uniform + self.varying * self.height
    }

    #[inline]
    fn register(self, slot: u32, ty: Scalar, uniformity: Uniformity) -> Register {
        let (line, significant) = match uniformity {
            Uniformity::Uniform => (slot, 0),
            _ => ((self.uniform + slot as usize * self.height) as u32, u16::MAX),
        };
        Register { slot, line, significant, ty, uniformity, may_borrow: false }
    }
}

/// Allocates registers, reusing the most recently freed first, since it is still in the cache.
#[derive(Default)]
pub(super) struct Allocator {
    layout: Layout,
    /// The slots that have been handed out.
    pub uniform: usize,
    pub varying: usize,
    free: [[Vec<u32>; 2]; 2],
}

impl Allocator {
    pub fn new(layout: Layout) -> Allocator {
        Allocator { layout, ..Allocator::default() }
    }

    pub fn take(&mut self, ty: Scalar, uniformity: Uniformity) -> Register {
        match self.free_list(ty, uniformity).pop() {
            Some(slot) => self.layout.register(slot, ty, uniformity),
            None => self.reserve(ty, uniformity, 1),
        }
    }

    /// Allocates consecutive registers that have never been used.
    pub fn reserve(&mut self, ty: Scalar, uniformity: Uniformity, len: u32) -> Register {
        let taken = if uniformity == Uniformity::Uniform { &mut self.uniform } else { &mut self.varying };
        let first = self.layout.register(*taken as u32, ty, uniformity);
        *taken += (len * slots(ty)) as usize;
        first
    }

    pub fn release(&mut self, register: Register) {
        self.free_list(register.ty, register.uniformity).push(register.slot);
    }

    fn free_list(&mut self, ty: Scalar, uniformity: Uniformity) -> &mut Vec<u32> {
        &mut self.free[usize::from(uniformity == Uniformity::Uniform)][slots(ty) as usize - 1]
    }
}

/// For each result, the last instruction of its own block that needs it, or the block's length if it is yielded.
pub(super) fn last_uses(kernel: &Kernel) -> Vec<usize> {
    struct Walk {
        depth: Vec<Option<usize>>,
        last: Vec<usize>,
        /// The walk's position in each enclosing block.
        path: Vec<usize>,
    }

    impl Walk {
        fn read(&mut self, value: Value) {
            if let Some(depth) = self.depth[value.index()] {
                self.last[value.index()] = self.path[depth];
            }
        }

        fn block(&mut self, block: &Block) {
            let depth = self.path.len();
            self.path.push(0);
            for inst in &block.insts {
                inst.op.operands(|value| self.read(value));
                inst.op.blocks().for_each(|block| self.block(block));
                for &result in &inst.results {
                    self.depth[result.index()] = Some(depth);
                    self.read(result);
                }
                self.path[depth] += 1;
            }
            block.yields.iter().for_each(|&value| self.read(value));
            self.path.pop();
        }
    }

    let count = kernel.values.len();
    let mut walk = Walk { depth: vec![None; count], last: vec![0; count], path: Vec::new() };
    walk.block(&kernel.body);
    walk.last
}
