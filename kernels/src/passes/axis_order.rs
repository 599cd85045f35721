//! Chooses the order of a launch's axes that matches the arrays' memory order, for a kernel such as
//! `v[[j, i]] = u[[j, i]]`.

use super::repeatable::faults_repeat;
use super::usage::{AccessPattern, usage};
use crate::ir::{Binary, Block, Kernel, Op};

/// A write out of order costs more than a load, and an access in a loop more than one outside.
const WRITE_WEIGHT: f64 = 2.0;
const LOOP_WEIGHT: f64 = 8.0;

/// The launch's axes that an integer depends on, as a bit set.
#[derive(Clone, Copy, Default)]
struct Axes {
    all: u8,
    /// The axes along which it mostly has stride 1.
    unit: u8,
}

/// The axes from the slowest to the fastest, if another axis should be last and reordering the threads cannot change
/// the result.
pub fn better_axis_order(kernel: &Kernel) -> Option<Vec<u8>> {
    let rank = kernel.rank.filter(|&rank| rank > 1 && !kernel.is_stacked)?;
    let mut survey = Survey {
        axes: vec![Axes::default(); kernel.values.len()],
        depths: vec![[None; 4]; kernel.values.len()],
        totals: [(0.0, 0.0); 4],
    };
    survey.block(&kernel.body, 1.0);
    let depth = |axis: u8| {
        let (sum, weight) = survey.totals[usize::from(axis)];
        if weight > 0.0 { sum / weight } else { f64::INFINITY }
    };
    let mut order: Vec<u8> = (0..rank).collect();
    order.sort_by(|&a, &b| depth(b).total_cmp(&depth(a)));
    let last = order[order.len() - 1];
    if depth(last) >= 0.5 || depth(rank - 1) - depth(last) < 0.25 || depth(rank - 1).is_infinite() {
        return None;
    }
    let may_meet = usage(kernel).iter().any(|usage| usage.writes() == AccessPattern::Any && !usage.is_sum_only());
    (!may_meet && !kernel.body.any(&|op| matches!(op, Op::Print(..))) && faults_repeat(kernel)).then_some(order)
}

/// The kernel for a launch whose axes are in that order.
pub fn with_axis_order(kernel: &Kernel, order: &[u8]) -> Kernel {
    let mut kernel = kernel.clone();
    // Each thread index is read once, at the top of the kernel.
    for inst in &mut kernel.body.insts {
        if let Op::ThreadIndex(axis) = &mut inst.op {
            *axis = order.iter().position(|other| other == axis).map_or(*axis, |position| position as u8);
        }
    }
    kernel
}

struct Survey {
    axes: Vec<Axes>,
    /// For each element and each axis of the launch: how many of the array's axes come after the one that this launch
    /// axis indexes.
    depths: Vec<[Option<u8>; 4]>,
    /// For each axis of the launch, the weighted sum of those over all accesses, and the sum of the weights.
    totals: [(f64, f64); 4],
}

impl Survey {
    fn block(&mut self, block: &Block, weight: f64) {
        for inst in &block.insts {
            let inner_weight = if matches!(inst.op, Op::Loop { .. }) { LOOP_WEIGHT * weight } else { weight };
            inst.op.blocks().for_each(|inner| self.block(inner, inner_weight));
            if let Some(access) = inst.op.access() {
                let weight = if matches!(inst.op, Op::Load(_)) { weight } else { WRITE_WEIGHT * weight };
                for (total, depth) in self.totals.iter_mut().zip(self.depths[access.element.index()]) {
                    *total =
                        depth.map_or(*total, |depth| (total.0 + weight * f64::from(depth.min(2)), total.1 + weight));
                }
            } else if let Op::Element { indices, .. } = &inst.op {
                for (depth, index) in (0..).zip(indices.iter().rev()) {
                    let Axes { all, unit } = self.axes[index.index()];
                    for axis in (0..4).filter(|axis| all >> axis & 1 == 1) {
                        // An index that is multiplied counts as an outer axis, as `j` does in `u[j * n + i]`.
                        let is_scaled = unit != 0 && unit >> axis & 1 == 0;
                        self.depths[inst.results[0].index()][axis] = Some(depth + u8::from(is_scaled));
                    }
                }
            } else if inst.op.is_pure() {
                self.axes[inst.results[0].index()] = self.of(&inst.op);
            }
        }
    }

    fn of(&self, op: &Op) -> Axes {
        let mut axes = Axes::default();
        op.operands(|value| {
            axes.all |= self.axes[value.index()].all;
            axes.unit |= self.axes[value.index()].unit;
        });
        match *op {
            Op::ThreadIndex(axis) => Axes { all: 1 << axis, unit: 1 << axis },
            Op::Binary(Binary::Mul | Binary::Shl, ..) | Op::Compare(..) => Axes { unit: 0, ..axes },
            _ => axes,
        }
    }
}
