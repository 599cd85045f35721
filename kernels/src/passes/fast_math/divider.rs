//! Turns divisions into refined reciprocal estimates, in code that would otherwise be limited by the processor's single
//! divider.

use rustc_hash::FxHashSet;

use crate::ir::{Binary, Block, Kernel, Op, Unary, Value};
use crate::passes::rebuild::rebuild;
use crate::types::Scalar;

/// The weight of an instruction in a loop, relative to one outside.
const LOOP_WEIGHT: f64 = 16.0;

pub(super) fn relieve_the_divider(kernel: &mut Kernel) {
    let mut load = Load {
        kernel,
        launch_wide: kernel.launch_wide_values(),
        divider: 0.0,
        others: 0.0,
        quotients: FxHashSet::default(),
    };
    load.block(&kernel.body, 1.0);
    let Load { divider, others, quotients, .. } = load;
    if divider * division_cost() <= others {
        return;
    }
    rebuild(kernel, &|builder, op, old| {
        let &Op::Binary(Binary::Div, dividend, divisor) = op else { return None };
        quotients.contains(&old.results[0]).then(|| {
            let reciprocal = builder.unary(Unary::Recip, divisor);
            vec![builder.binary(Binary::Mul, dividend, reciprocal)]
        })
    });
}

/// How many other instructions the host runs while it divides one vector of `f32`.
fn division_cost() -> f64 {
    #[cfg(target_arch = "x86_64")]
    return if is_x86_feature_detected!("avx512f") { 22.0 } else { 10.0 };
    #[cfg(not(target_arch = "x86_64"))]
    0.0
}

struct Load<'a> {
    kernel: &'a Kernel,
    launch_wide: Vec<bool>,
    /// The work for the divider, in divisions, and the number of other instructions.
    divider: f64,
    others: f64,
    quotients: FxHashSet<Value>,
}

impl Load<'_> {
    fn block(&mut self, block: &Block, weight: f64) {
        for inst in &block.insts {
            let inner_weight = if matches!(inst.op, Op::Loop { .. }) { LOOP_WEIGHT * weight } else { weight };
            inst.op.blocks().for_each(|inner| self.block(inner, inner_weight));
            let result = inst.results.first().copied();
            match (&inst.op, result.filter(|&result| self.kernel.ty(result) == Scalar::F32)) {
                _ if result.is_some_and(|result| self.launch_wide[result.index()]) => {}
                (&Op::Binary(Binary::Div, _, divisor), Some(quotient)) if self.kernel.constant(divisor).is_none() => {
                    self.divider += weight;
                    self.quotients.insert(quotient);
                }
                (Op::Unary(Unary::Sqrt, _), Some(_)) => self.divider += 1.5 * weight,
                (op, _) => self.others += weight * op.access().map_or(1.0, |access| 3.0 * access.offsets.len() as f64),
            }
        }
    }
}
