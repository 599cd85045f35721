//! Makes divisions by several powers of one number, as in a Lennard-Jones force, share that number's reciprocal.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Binary, Block, Builder, Kernel, Op, Value};
use crate::passes::rebuild::rebuild;

/// Each factor adds the reciprocal's rounding error to the result.
const HIGHEST_POWER: u32 = 4;

#[derive(Clone, Copy)]
struct Power {
    base: Value,
    exponent: u32,
}

pub(super) fn share_reciprocals(kernel: &mut Kernel) {
    let mut search = Search { kernel, powers: FxHashMap::default(), exponents: FxHashMap::default() };
    search.block(&kernel.body);
    let exponents = search.exponents;
    if exponents.is_empty() {
        return;
    }
    rebuild(kernel, &|builder, op, old| {
        let &Op::Binary(Binary::Div, dividend, divisor) = op else { return None };
        let exponent = *exponents.get(&old.results[0])?;
        let base = base_of(builder, divisor, exponent)?;
        let one = builder.constant(old.types[0], old.types[0].round(1.0));
        let reciprocal = builder.binary(Binary::Div, one, base);
        let power = (1..exponent).fold(reciprocal, |power, _| builder.binary(Binary::Mul, power, reciprocal));
        Some(vec![builder.binary(Binary::Mul, dividend, power)])
    });
}

/// The base `b` such that the value is `b` to the power `exponent`.
fn base_of(builder: &Builder, value: Value, exponent: u32) -> Option<Value> {
    if exponent == 1 {
        return Some(value);
    }
    let &Op::Binary(Binary::Mul, a, b) = builder.definition(value)? else { return None };
    (1..exponent)
        .find_map(|of_a| base_of(builder, a, of_a).filter(|&base| base_of(builder, b, exponent - of_a) == Some(base)))
}

struct Search<'a> {
    kernel: &'a Kernel,
    /// The products whose factors are all the same.
    powers: FxHashMap<Value, Power>,
    /// For each quotient to rewrite, the exponent of its divisor.
    exponents: FxHashMap<Value, u32>,
}

impl Search<'_> {
    fn power(&self, value: Value) -> Power {
        self.powers.get(&value).copied().unwrap_or(Power { base: value, exponent: 1 })
    }

    fn block(&mut self, block: &Block) {
        // Grouped by the base of their divisors.
        let mut quotients: FxHashMap<Value, Vec<(Value, u32)>> = FxHashMap::default();
        for inst in &block.insts {
            inst.op.blocks().for_each(|inner| self.block(inner));
            let Op::Binary(op, a, b) = inst.op else { continue };
            let result = inst.results[0];
            let [a, b] = [a, b].map(|operand| self.power(operand));
            if op == Binary::Mul && a.base == b.base && a.exponent + b.exponent <= HIGHEST_POWER {
                self.powers.insert(result, Power { base: a.base, exponent: a.exponent + b.exponent });
            } else if op == Binary::Div && self.kernel.ty(result).is_float() {
                quotients.entry(b.base).or_default().push((result, b.exponent));
            }
        }
        for sharing in quotients.into_values() {
            if sharing.iter().map(|&(_, exponent)| exponent).collect::<FxHashSet<_>>().len() > 1 {
                self.exponents.extend(sharing);
            }
        }
    }
}
