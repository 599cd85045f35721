//! How values are held in registers, and when a register is free again.
//!
//! A lane has 32 or 64 bits. Narrow integers are extended as their sign says, an `f16` is its bits, and a `bool` is all
//! ones or all zeros.

use weft_kernels::Scalar;
use weft_kernels::ir::{Block, Kernel, Value};

use super::machine::{LANES, Machine};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Register {
    pub slot: u32,
    pub ty: Scalar,
    pub varying: bool,
}

impl Register {
    pub fn is_wide(self) -> bool {
        self.ty.size() == 8
    }

    /// The entry of a local array that starts here.
    pub fn entry(self, index: u32) -> Register {
        Register { slot: self.slot + index * slots(self.ty), ..self }
    }

    /// The value in one lane, as the IR's bits.
    #[inline]
    pub fn bits(self, machine: &Machine<'_>, row: usize, lane: usize) -> u64 {
        match self.is_wide() {
            true => machine.column(self).lane(row, lane),
            false => u64::from(machine.column::<u32>(self).lane(row, lane)) & self.ty.mask(),
        }
    }

    #[inline]
    pub fn set_bits(self, machine: &Machine<'_>, row: usize, lane: usize, bits: u64) {
        match self.is_wide() {
            true => machine.column(self).set_lane(row, lane, bits),
            false => machine.column(self).set_lane(row, lane, narrow_lane(self.ty, bits)),
        }
    }

    /// Gives every lane of a row the same value.
    #[inline(always)]
    pub fn fill(self, machine: &Machine<'_>, row: usize, bits: u64) {
        match self.is_wide() {
            true => machine.column(self).set(row, [bits; LANES]),
            false => machine.column(self).set(row, [narrow_lane(self.ty, bits); LANES]),
        }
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

fn slots(ty: Scalar) -> u32 {
    if ty.size() == 8 { 2 } else { 1 }
}

/// Hands out registers, the last one freed first, since it is still in the cache.
#[derive(Default)]
pub(super) struct Allocator {
    /// The slots of a row.
    pub width: u32,
    /// The slots that are used in every row.
    pub varying: u32,
    free: [[Vec<u32>; 2]; 2],
}

impl Allocator {
    pub fn take(&mut self, ty: Scalar, varying: bool) -> Register {
        let slot = self.free_list(ty, varying).pop().unwrap_or_else(|| {
            self.varying += u32::from(varying) * slots(ty);
            self.reserve(ty, 1).slot
        });
        Register { slot, ty, varying }
    }

    /// Consecutive new registers.
    pub fn reserve(&mut self, ty: Scalar, len: u32) -> Register {
        let first = Register { slot: self.width, ty, varying: true };
        self.width += len * slots(ty);
        first
    }

    pub fn release(&mut self, register: Register) {
        self.free_list(register.ty, register.varying).push(register.slot);
    }

    fn free_list(&mut self, ty: Scalar, varying: bool) -> &mut Vec<u32> {
        &mut self.free[usize::from(varying)][slots(ty) as usize - 1]
    }
}

/// For each result, the last instruction of its own block that needs it, or the block's length if it is yielded.
pub(super) fn last_uses(kernel: &Kernel) -> Vec<usize> {
    struct Walk {
        depth: Vec<Option<usize>>,
        last: Vec<usize>,
        /// Where the walk is in each block around it.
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
