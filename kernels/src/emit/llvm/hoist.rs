//! Hoisting: computes, ahead of a body, the values that its assumptions depend on, and for how many lanes all of those
//! hold.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::Emitter;
use super::assumptions::Horizon;
use super::facts::Facts;
use super::parameters::dim;
use super::text::{Reg, Ty};
use super::uniformity::{Assumption, Mode, Uniformities};
use crate::ir::{Access, Block, Inst, Op, ParamId, Value};

/// A second copy of a longer loop is not worth compiling.
const LARGEST_TESTED_BODY: usize = 300;

/// Instructions that run under the same hoisted conditions.
pub(super) struct Region<'a> {
    /// The enclosing region, the condition, and the value of the condition that leads here.
    entry: Option<(usize, Value, bool)>,
    /// The limits of those of its assumptions that have been emitted so far.
    pub limits: Vec<Reg>,
    insts: Vec<&'a Inst>,
}

/// A block divided into regions, the first of which always runs.
pub(super) struct Hoisting<'a> {
    horizon: Horizon,
    pub regions: Vec<Region<'a>>,
    /// The instructions with hoisted results, in order.
    pub hoisted: Vec<&'a Inst>,
}

impl<'a> Hoisting<'a> {
    pub fn new(facts: &Facts<'_>, block: &'a Block, uniformities: &Uniformities, horizon: Horizon) -> Hoisting<'a> {
        let mut hoisting = Hoisting { horizon, regions: Vec::new(), hoisted: Vec::new() };
        hoisting.add_region(facts, block, uniformities, None);
        hoisting
    }

    fn add_region(
        &mut self,
        facts: &Facts<'_>,
        block: &'a Block,
        uniformities: &Uniformities,
        entry: Option<(usize, Value, bool)>,
    ) {
        self.regions.push(Region { entry, limits: Vec::new(), insts: Vec::new() });
        self.add(facts, block, uniformities, self.regions.len() - 1);
    }

    fn add(&mut self, facts: &Facts<'_>, block: &'a Block, uniformities: &Uniformities, region: usize) {
        for inst in &block.insts {
            match &inst.op {
                Op::If { condition, then, otherwise } if uniformities.is_hoisted(*condition) => {
                    self.add_region(facts, then, uniformities, Some((region, *condition, true)));
                    self.add_region(facts, otherwise, uniformities, Some((region, *condition, false)));
                }
                Op::Assert { condition, .. } if uniformities.assumes(facts, *condition) => {
                    self.regions[region].insts.push(inst)
                }
                op => op.blocks().for_each(|inner| self.add(facts, inner, uniformities, region)),
            }
            let Some(result) = inst.results.first() else { continue };
            if uniformities.is_hoisted(*result) {
                self.hoisted.push(inst);
            }
            if uniformities.assumptions.contains_key(result) {
                self.regions[region].insts.push(inst);
            }
        }
    }
}

impl Emitter<'_> {
    /// Defines the chosen hoisted values for the first lane, and narrows each region's limit by the chosen assumptions.
    /// For an element's bounds, each index is chosen separately.
    pub(super) fn hoist(&mut self, hoisting: &mut Hoisting<'_>, is_chosen: &dyn Fn(Value) -> bool) {
        hoisting.hoisted.iter().filter(|inst| is_chosen(inst.results[0])).for_each(|inst| self.hoist_inst(inst));
        let horizon = hoisting.horizon;
        let mut always_bounded = FxHashSet::default();
        for (position, region) in hoisting.regions.iter_mut().enumerate() {
            let mut bounded = always_bounded.clone();
            for inst in &region.insts {
                if let Op::Assert { condition, .. } = inst.op {
                    region.limits.extend(is_chosen(condition).then(|| self.held(condition)));
                    continue;
                }
                if let Op::Element { array, indices, .. } = &inst.op {
                    for (axis, &index) in indices.iter().enumerate() {
                        let is_new = self.uniformities.is_hoisted(index) && bounded.insert((*array, axis, index));
                        if is_new && is_chosen(index) {
                            region.limits.extend(self.bounds_limits(horizon, *array, axis, index));
                        }
                    }
                }
                if is_chosen(inst.results[0]) {
                    region.limits.extend(self.limits(horizon, inst, self.uniformities.assumptions[&inst.results[0]]));
                }
            }
            if position == 0 {
                always_bounded = bounded;
            }
        }
    }

    /// The limit of all the regions that are reached.
    pub(super) fn overall_limit(&mut self, hoisting: &Hoisting<'_>) -> Reg {
        let mut skipped = vec![Reg::zero(Ty::BOOL)];
        let mut limits = hoisting.regions[0].limits.clone();
        for region in &hoisting.regions {
            let Some((outer, condition, truth)) = region.entry else { continue };
            let is_not_taken = self.out.compare_with("ne", &self.held(condition), truth.into());
            let is_skipped = self.out.binary("or", &skipped[outer], &is_not_taken);
            skipped.push(is_skipped.clone());
            if !region.insts.is_empty() {
                let limit = self.all_of(hoisting.horizon, &region.limits);
                limits.push(self.either(hoisting.horizon, [is_skipped, limit]));
            }
        }
        self.all_of(hoisting.horizon, &limits)
    }

    /// Records the current hoisted values as those at the start of a run. `advance` computes later ones from them.
    pub(super) fn start_run(&mut self, hoisting: &Hoisting<'_>) {
        for result in hoisting.hoisted.iter().flat_map(|inst| &inst.results) {
            self.starts.insert(*result, self.held(*result));
        }
    }

    /// Advances a hoisted value from the start of the run to the current vector.
    pub(super) fn advance(&mut self, value: Value) {
        let stride = self.uniformities.stride(value);
        let Some((start, progress)) = self.starts.get(&value).cloned().zip(self.progress.clone()) else { return };
        let progress = match &self.cells {
            Some(cells) if !matches!(self.uniformities.assumptions.get(&value), Some(Assumption::InCells(_))) => {
                cells.progress.clone()
            }
            _ => progress,
        };
        if stride != 0 {
            let progress = self.out.convert("trunc", &progress, start.ty);
            let distance = self.out.binary_with("mul", &progress, stride);
            let moved = self.out.binary("add", &start, &distance);
            self.define(value, moved);
        }
    }

    /// A refined uniformity under which some iterations of a loop's body are faster, as when an index that it clamps is
    /// in range.
    pub(super) fn better_uniformities(&self, body: &Block) -> Option<Rc<Uniformities>> {
        let is_innermost = !body.any(&|op| matches!(op, Op::Loop { .. }));
        if self.run_start.is_none() || self.cells.is_some() || !is_innermost || body.size() > LARGEST_TESTED_BODY {
            return None;
        }
        let better = self.uniformities.within(self.facts, body, Mode::Interior);
        let is_gain = |(value, assumption): (&Value, &Assumption)| {
            !matches!(assumption, Assumption::InBounds) && !self.uniformities.assumptions.contains_key(value)
        };
        better.assumptions.iter().any(is_gain).then(|| Rc::new(better))
    }

    /// Whether the assumptions that the current uniformity adds to the outer one hold in this iteration of a loop.
    pub(super) fn test_iteration(&mut self, body: &Block, outer: &Uniformities) -> Reg {
        let mut hoisting = Hoisting::new(self.facts, body, &self.uniformities, Horizon::Vector);
        hoisting.hoisted.iter().for_each(|inst| self.advance(inst.results[0]));
        hoisting.hoisted.retain(|inst| !outer.is_hoisted(inst.results[0]));
        for region in &mut hoisting.regions {
            region.insts.retain(|inst| match inst.op {
                Op::Assert { condition, .. } => !outer.is_hoisted(condition),
                _ => !outer.assumptions.contains_key(&inst.results[0]),
            });
        }
        self.hoist(&mut hoisting, &|_| true);
        self.overall_limit(&hoisting)
    }

    fn hoist_inst(&mut self, inst: &Inst) {
        let result = inst.results[0];
        let value = match &inst.op {
            _ if self.ready.contains(&result) => return,
            Op::Element { array, indices, .. } => match self.uniformities.assumptions[&result] {
                Assumption::InCells(_) => self.own_position(*array, indices),
                _ => self.first_position(*array, indices),
            },
            op if self.tests_sign_of_remainder(op) => Reg::zero(Ty::BOOL),
            Op::Load(access) => return self.load_ahead(access, &inst.results),
            Op::LocalLoad(local, index) => return self.local_load(*local, *index, result),
            op => self.compute(op, result),
        };
        self.define(result, value);
    }

    /// A speculative load of an element that has not been checked yet. If it is out of bounds the body does not use the
    /// result, so any value will do.
    fn load_ahead(&mut self, access: &Access, results: &[Value]) {
        let is_inside = self.is_inside(access.array, self.facts.indices(access.element));
        let element = self.first_address(access);
        for (&offset, &result) in access.offsets.iter().zip(results) {
            let field = self.out.offset(&element, offset as usize);
            let spare = self.out.in_scratch(0);
            let address = self.out.select(&is_inside, &field, &spare);
            let value = self.out.load(Ty::of(self.kernel.ty(result)), &address, None);
            self.define(result, value);
        }
    }

    fn is_inside(&mut self, array: ParamId, indices: &[Value]) -> Reg {
        indices.iter().enumerate().fold(Reg::integer(Ty::BOOL, 1), |so_far, (axis, &index)| {
            let is_inside = self.out.compare("ult", &self.held(index), &dim(array, axis));
            self.out.binary("and", &so_far, &is_inside)
        })
    }
}
