//! Turns divisions into multiplications, where one reciprocal serves several of them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Block, Kernel, Op, Value};
use crate::passes::rebuild::rebuild;

pub(super) fn use_reciprocals(kernel: &mut Kernel) {
    let mut search = Search {
        kernel,
        launch_wide: kernel.launch_wide_values(),
        loop_depths: FxHashMap::default(),
        chosen: FxHashSet::default(),
    };
    search.block(&kernel.body, 0);
    let chosen = search.chosen;
    rebuild(kernel, &|builder, op, old| {
        let &Op::Binary(Binary::Div, dividend, divisor) = op else { return None };
        chosen.contains(&old.results[0]).then(|| {
            let one = builder.constant(old.types[0], old.types[0].round(1.0));
            let reciprocal = builder.binary(Binary::Div, one, divisor);
            vec![builder.binary(Binary::Mul, dividend, reciprocal)]
        })
    });
}

struct Search<'a> {
    kernel: &'a Kernel,
    launch_wide: Vec<bool>,
    /// How many loops enclose each value's definition.
    loop_depths: FxHashMap<Value, usize>,
    /// The quotients to compute from a reciprocal.
    chosen: FxHashSet<Value>,
}

impl Search<'_> {
    fn block(&mut self, block: &Block, loop_depth: usize) {
        self.loop_depths.extend(block.args.iter().map(|&arg| (arg, loop_depth)));
        let mut quotients_by: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
        for inst in &block.insts {
            let inner_depth = loop_depth + usize::from(matches!(inst.op, Op::Loop { .. }));
            inst.op.blocks().for_each(|inner| self.block(inner, inner_depth));
            self.loop_depths.extend(inst.results.iter().map(|&result| (result, loop_depth)));
            // A quotient that is the same in every thread is already computed only once.
            if let Op::Binary(Binary::Div, _, divisor) = inst.op
                && self.kernel.ty(divisor).is_float()
                && !self.launch_wide[inst.results[0].index()]
            {
                quotients_by.entry(divisor).or_default().push(inst.results[0]);
            }
        }
        for (divisor, quotients) in quotients_by {
            let ty = self.kernel.ty(divisor);
            let pays = match self.kernel.constant(divisor) {
                // Far from 1, the reciprocal may overflow or lose digits.
                Some(bits) => (1e-37..1e37).contains(&ty.to_f64(bits).abs()),
                None => {
                    quotients.len() > 1 || self.launch_wide[divisor.index()] || self.loop_depths[&divisor] < loop_depth
                }
            };
            if pays {
                self.chosen.extend(quotients);
            }
        }
    }
}
