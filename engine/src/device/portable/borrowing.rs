//! Finds the loads that need no copy: their values can stay in the array, and arithmetic reads them there.

use weft_kernels::ir::{Access, Block, Inst, Kernel, Op};
use weft_kernels::passes::{AccessPattern, Usage};

use super::registers::Uniformity;

/// How many instructions are searched for a write to the array.
const FARTHEST: usize = 64;

/// For each value, whether it is a whole element at a linear position, only arithmetic reads it, and its array does
/// not change meanwhile.
pub(super) fn borrowable(
    kernel: &Kernel,
    usage: &[Usage],
    uniformities: &[Uniformity],
    last_use: &[usize],
) -> Vec<bool> {
    let mut search = Search { kernel, usage, uniformities, last_use, borrowable: vec![false; kernel.values.len()] };
    search.block(&kernel.body);
    search.borrowable
}

struct Search<'a> {
    kernel: &'a Kernel,
    usage: &'a [Usage],
    uniformities: &'a [Uniformity],
    last_use: &'a [usize],
    borrowable: Vec<bool>,
}

impl Search<'_> {
    fn block(&mut self, block: &Block) {
        for (index, inst) in block.insts.iter().enumerate() {
            if let (Op::Load(load), &[value]) = (&inst.op, &inst.results[..]) {
                let size = self.kernel.ty(value).size();
                let life = &block.insts[index..block.insts.len().min(self.last_use[value.index()] + 1)];
                self.borrowable[value.index()] = size >= 4
                    && size == self.kernel.params[load.array.index()].element.size()
                    && load.shift.is_none()
                    && self.uniformities[load.element.index()] == Uniformity::Linear
                    && self.stays_the_same(load, life);
            }
            if !inst.op.is_pure() {
                inst.op.operands(|value| self.borrowable[value.index()] = false);
            }
            inst.op.blocks().for_each(|inner| self.block(inner));
        }
        block.yields.iter().for_each(|value| self.borrowable[value.index()] = false);
    }

    fn stays_the_same(&self, load: &Access, during: &[Inst]) -> bool {
        let usage = self.usage[load.array.index()];
        let writes = |op: &Op| !matches!(op, Op::Load(_)) && op.access().is_some_and(|it| it.array == load.array);
        let has_write = |inst: &Inst| writes(&inst.op) || inst.op.blocks().any(|inner| inner.any(&writes));
        usage.writes() == AccessPattern::Nothing
            || !usage.is_shared() && during.len() <= FARTHEST && !during.iter().any(has_write)
    }
}
