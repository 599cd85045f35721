//! Which values can differ between the threads of a block that reach them.

use weft_kernels::ir::{Block, Kernel, Op, Value};

use super::Spread;

pub(super) fn varying_values(kernel: &Kernel, spread: Spread) -> Vec<bool> {
    let mut analysis = Analysis { kernel, spread, varying: vec![false; kernel.values.len()], again: true };
    while std::mem::take(&mut analysis.again) {
        analysis.block(&kernel.body);
    }
    analysis.varying
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    spread: Spread,
    varying: Vec<bool>,
    /// Whether a loop's argument was found to vary after its uses were seen.
    again: bool,
}

impl Analysis<'_> {
    fn varies(&self, value: Value) -> bool {
        self.varying[value.index()]
    }

    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            let mut varies = false;
            match &inst.op {
                Op::ThreadIndex(axis) => {
                    let is_last = Some(axis + 1) == self.kernel.rank;
                    varies = self.spread == Spread::AllAxes || (self.spread == Spread::LastAxis && is_last);
                }
                Op::Atomic(..) => varies = true,
                Op::LocalLoad(local, index) => {
                    varies = self.varies(*index) || self.kernel.locals[local.index()].table.is_none();
                }
                Op::If { condition, then, otherwise } => {
                    self.block(then);
                    self.block(otherwise);
                    self.follow(&inst.results, &then.yields);
                    self.follow(&inst.results, &otherwise.yields);
                    varies = self.varies(*condition);
                }
                Op::Loop { init, last, body } => {
                    self.follow(&body.args, init);
                    self.block(body);
                    self.again |= self.follow(&body.args, &body.yields[1..]);
                    self.follow(&inst.results, &body.yields[1..]);
                    varies = self.varies(body.yields[0]) || last.is_some_and(|last| self.varies(last));
                }
                op => op.operands(|value| varies |= self.varies(value)),
            }
            inst.results.iter().for_each(|result| self.varying[result.index()] |= varies);
        }
    }

    /// Makes each target vary if its source does, and tells whether that is news.
    fn follow(&mut self, targets: &[Value], sources: &[Value]) -> bool {
        let mut changed = false;
        for (target, &source) in targets.iter().zip(sources) {
            if self.varies(source) {
                changed |= !std::mem::replace(&mut self.varying[target.index()], true);
            }
        }
        changed
    }
}
