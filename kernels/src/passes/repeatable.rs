//! Whether threads that have partly run would fault in the same way if they ran again. If so, a device may run them in
//! any order, and search for the first fault only once it knows that there is one.

use super::usage::{AccessPattern, usage};
use crate::ir::{Block, Kernel, Op, Value};

/// True if no check, and no loop's trip count, depends on an array that the kernel writes.
pub fn faults_repeat(kernel: &Kernel) -> bool {
    faults_ignore(kernel, usage(kernel).iter().map(|usage| usage.writes() != AccessPattern::Nothing).collect())
}

/// Like `faults_repeat`, even if any array is written in between.
pub fn faults_ignore_arrays(kernel: &Kernel) -> bool {
    faults_ignore(kernel, vec![true; kernel.params.len()])
}

fn faults_ignore(kernel: &Kernel, is_written: Vec<bool>) -> bool {
    let mut search = Search {
        is_written,
        is_changed: vec![false; kernel.values.len()],
        has_changed_local: false,
        has_grown: true,
        repeats: true,
    };
    while search.repeats && std::mem::take(&mut search.has_grown) {
        search.block(&kernel.body, false);
    }
    search.repeats
}

struct Search {
    is_written: Vec<bool>,
    /// The values that a second run may compute differently.
    is_changed: Vec<bool>,
    has_changed_local: bool,
    has_grown: bool,
    repeats: bool,
}

impl Search {
    fn mark(&mut self, value: Value, is_changed: bool) {
        self.has_grown |= is_changed && !self.is_changed[value.index()];
        self.is_changed[value.index()] |= is_changed;
    }

    /// `may_be_skipped` says whether a second run may differ in getting here at all.
    fn block(&mut self, block: &Block, may_be_skipped: bool) {
        for inst in &block.insts {
            let mut is_changed = false;
            inst.op.operands(|value| is_changed |= self.is_changed[value.index()]);
            match &inst.op {
                Op::Element { .. } | Op::Assert { .. } => self.repeats &= !is_changed && !may_be_skipped,
                Op::Load(access) | Op::Atomic(_, access, _) => is_changed |= self.is_written[access.array.index()],
                Op::LocalLoad(..) => is_changed |= self.has_changed_local,
                Op::LocalStore(..) if (is_changed || may_be_skipped) && !self.has_changed_local => {
                    (self.has_changed_local, self.has_grown) = (true, true);
                }
                Op::If { then, otherwise, .. } => {
                    for arm in [then, otherwise] {
                        self.block(arm, may_be_skipped || is_changed);
                        self.follow(&inst.results, &arm.yields);
                    }
                }
                Op::Loop { init, last, body } => {
                    self.follow(&body.args, init);
                    self.block(body, may_be_skipped);
                    self.follow(&body.args, &body.yields[1..]);
                    self.follow(&inst.results, &body.yields[1..]);
                    self.repeats &= !last.iter().chain(&body.yields[..1]).any(|value| self.is_changed[value.index()]);
                    is_changed = false;
                }
                _ => {}
            }
            inst.results.iter().for_each(|&result| self.mark(result, is_changed));
        }
    }

    fn follow(&mut self, targets: &[Value], sources: &[Value]) {
        for (&target, source) in targets.iter().zip(sources) {
            self.mark(target, self.is_changed[source.index()]);
        }
    }
}
