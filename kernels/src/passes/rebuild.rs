//! Feeds a kernel through the builder again, which simplifies it, and lets a pass replace instructions on the way.

use crate::ir::{Block, Builder, Inst, Kernel, Op, Value};
use crate::types::Scalar;

/// Called for each instruction that has no blocks, with its operands already rebuilt. It may build a replacement, and
/// return the values that stand for the results.
pub(super) type Replace<'a> = &'a dyn Fn(&mut Builder, &Op, Old<'_>) -> Option<Vec<Value>>;

/// An instruction's results in the kernel as it was, and their types.
pub(super) struct Old<'a> {
    pub results: &'a [Value],
    pub types: &'a [Scalar],
}

pub(super) fn rebuild(kernel: &mut Kernel, replace: Replace<'_>) {
    let mut rebuilder = Rebuilder { kernel, builder: Builder::new(), new: vec![None; kernel.values.len()], replace };
    rebuilder.block(&kernel.body);
    (kernel.values, kernel.body) = rebuilder.builder.finish();
}

/// The first value that a nested block yields, if the replacements make that a constant whatever the values from
/// outside the block.
pub(super) fn first_yield_if_constant(kernel: &Kernel, block: &Block, replace: Replace<'_>) -> Option<u64> {
    let mut builder = Builder::new();
    let new = kernel.values.iter().map(|value| Some(builder.value(value.ty))).collect();
    let mut rebuilder = Rebuilder { kernel, builder, new, replace };
    let yields = rebuilder.block(block);
    rebuilder.builder.bits(yields[0])
}

struct Rebuilder<'a> {
    kernel: &'a Kernel,
    builder: Builder,
    new: Vec<Option<Value>>,
    replace: Replace<'a>,
}

impl Rebuilder<'_> {
    fn value(&mut self, old: Value) -> Value {
        match self.kernel.constant(old) {
            Some(bits) => self.builder.constant(self.kernel.ty(old), bits),
            None => self.new[old.index()].expect("a value is defined before it is used"),
        }
    }

    /// Returns what it yields.
    fn block(&mut self, block: &Block) -> Vec<Value> {
        for inst in &block.insts {
            self.builder.span = inst.span;
            let results = match &inst.op {
                Op::If { condition, then, otherwise } => self.branch(inst, *condition, [then, otherwise]),
                Op::Loop { init, last, body } => self.repeat(inst, init, *last, body),
                _ => self.simple_inst(inst),
            };
            inst.results.iter().zip(results).for_each(|(old, new)| self.new[old.index()] = Some(new));
        }
        block.yields.iter().map(|&value| self.value(value)).collect()
    }

    fn simple_inst(&mut self, inst: &Inst) -> Vec<Value> {
        let mut op = inst.op.clone();
        op.operands_mut(|value| *value = self.value(*value));
        let types: Vec<_> = inst.results.iter().map(|&value| self.kernel.ty(value)).collect();
        if let Some(results) = (self.replace)(&mut self.builder, &op, Old { results: &inst.results, types: &types }) {
            return results;
        }
        self.builder.add(op, &types, &self.kernel.params)
    }

    fn branch(&mut self, inst: &Inst, condition: Value, arms: [&Block; 2]) -> Vec<Value> {
        let condition = self.value(condition);
        if let Some(truth) = self.builder.truth(condition) {
            return self.block(arms[usize::from(!truth)]);
        }
        let [(then, first), (otherwise, second)] = [true, false].map(|truth| {
            self.builder.open(Some((condition, truth)));
            let yields = self.block(arms[usize::from(!truth)]);
            (self.builder.close(), yields)
        });
        let pairs: Vec<_> = first.into_iter().zip(second).map(|(a, b)| [Some(a), Some(b)]).collect();
        self.builder.span = inst.span;
        self.builder.finish_if(condition, [then, otherwise], &pairs)
    }

    fn repeat(&mut self, inst: &Inst, init: &[Value], last: Option<Value>, body: &Block) -> Vec<Value> {
        let init: Vec<_> = init.iter().map(|&value| self.value(value)).collect();
        let last = last.map(|last| self.value(last));
        self.builder.open(None);
        let args: Vec<_> = body.args.iter().map(|&arg| self.builder.value(self.kernel.ty(arg))).collect();
        // A value that the loop never changes is not carried.
        let is_fixed = |position: usize| position < init.len() && body.yields[position + 1] == body.args[position];
        for (position, old) in body.args.iter().enumerate() {
            self.new[old.index()] = Some(if is_fixed(position) { init[position] } else { args[position] });
        }
        let yields = self.block(body);
        let next = |position: usize| if is_fixed(position) { args[position] } else { yields[position + 1] };
        let carried: Vec<_> =
            (0..init.len()).map(|position| [init[position], args[position], next(position)]).collect();
        let region = self.builder.close();
        self.builder.span = inst.span;
        self.builder.finish_loop(region, last.zip(args.last().copied()), yields[0], &carried)
    }
}
