//! Uniformity analysis: how each value can differ between the threads of a block that compute it.

use weft_kernels::ir::{Block, Inst, Kernel, Op, Value};

use super::linear;
use super::registers::Uniformity;

/// Which of the thread's indices differ within a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spread {
    OneThread,
    LastAxis,
    AllAxes,
}

pub(super) struct Uniformities {
    pub by_value: Vec<Uniformity>,
    /// For each value, whether it is the position of the element that has the thread's own indices.
    pub is_own: Vec<bool>,
}

pub(super) fn uniformities(kernel: &Kernel, spread: Spread) -> Uniformities {
    let by_value = vec![Uniformity::Uniform; kernel.values.len()];
    let mut analysis = Analysis { kernel, spread, by_value, is_own: own_positions(kernel), again: true };
    while std::mem::take(&mut analysis.again) {
        analysis.block(&kernel.body);
    }
    Uniformities { by_value: analysis.by_value, is_own: analysis.is_own }
}

fn own_positions(kernel: &Kernel) -> Vec<bool> {
    let mut axis_of = vec![None; kernel.values.len()];
    let mut is_own = vec![false; kernel.values.len()];
    kernel.body.walk(&mut |inst| match &inst.op {
        Op::ThreadIndex(axis) => axis_of[inst.results[0].index()] = Some(*axis),
        Op::Element { indices, .. } => {
            let axes = indices.iter().map(|index| axis_of[index.index()]);
            is_own[inst.results[0].index()] = axes.eq((0..kernel.rank.unwrap_or(0)).map(Some));
        }
        _ => (),
    });
    is_own
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    spread: Spread,
    by_value: Vec<Uniformity>,
    is_own: Vec<bool>,
    /// Whether a loop's argument was widened after its uses were visited, so that the analysis must run again.
    again: bool,
}

impl Analysis<'_> {
    fn uniformity(&self, value: Value) -> Uniformity {
        self.by_value[value.index()]
    }

    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            let least = self.inst(inst);
            inst.results.iter().for_each(|&result| self.by_value[result.index()] = self.uniformity(result).max(least));
        }
    }

    /// The narrowest uniformity that the results can have.
    fn inst(&mut self, inst: &Inst) -> Uniformity {
        let uniform_or_varying =
            |uniformity: Uniformity| if uniformity == Uniformity::Uniform { uniformity } else { Uniformity::Varying };
        match &inst.op {
            Op::ThreadIndex(axis) => match self.spread {
                // Each line of the launch would be a run, and many runs cost more than computing the lanes.
                Spread::AllAxes => Uniformity::Varying,
                Spread::LastAxis if Some(axis + 1) == self.kernel.rank => Uniformity::Linear,
                _ => Uniformity::Uniform,
            },
            Op::Atomic(..) => Uniformity::Varying,
            Op::LocalLoad(local, _) if self.kernel.locals[local.index()].table.is_none() => Uniformity::Varying,
            Op::If { condition, then, otherwise } => {
                self.block(then);
                self.block(otherwise);
                self.follow(&inst.results, &then.yields);
                self.follow(&inst.results, &otherwise.yields);
                uniform_or_varying(self.uniformity(*condition))
            }
            Op::Loop { init, last, body } => {
                self.follow(&body.args, init);
                self.block(body);
                self.again |= self.follow(&body.args, &body.yields[1..]);
                self.follow(&inst.results, &body.yields[1..]);
                let ending =
                    last.map_or(Uniformity::Uniform, |last| self.uniformity(last)).max(self.uniformity(body.yields[0]));
                uniform_or_varying(ending)
            }
            op => {
                let mut widest = Uniformity::Uniform;
                op.operands(|value| widest = widest.max(self.uniformity(value)));
                if inst.results.iter().any(|result| self.is_own[result.index()]) {
                    widest.min(Uniformity::Linear)
                } else if linear::has_rule(self.kernel, inst) {
                    widest
                } else {
                    uniform_or_varying(widest)
                }
            }
        }
    }

    /// Widens each target's uniformity to its source's, and returns whether anything changed.
    fn follow(&mut self, targets: &[Value], sources: &[Value]) -> bool {
        let mut changed = false;
        for (&target, &source) in targets.iter().zip(sources) {
            if self.uniformity(source) > self.uniformity(target) {
                self.by_value[target.index()] = self.uniformity(source);
                changed = true;
            }
        }
        changed
    }
}
