//! The kernel's outer loops: over rows, over runs of the interior body, and over the general body's vectors between
//! runs.

use std::rc::Rc;

use super::assumptions::Horizon;
use super::columns::Columns;
use super::facts::Facts;
use super::hoist::Hoisting;
use super::packing::Packing;
use super::parameters::{self, launch_dim};
use super::tables::Tables;
use super::text::{Label, Reg, Ty, Variable, Writer};
use super::uniformity::{Along, Mode, Uniformities};
use super::{Emitter, LARGEST_WITH_COPIES, Layout, Module, SCALAR_HEADING, Target, WideLoops, width};
use crate::ir::{Inst, Value};

struct Function<'a> {
    facts: &'a Facts<'a>,
    target: Target,
    wide_loops: &'a WideLoops,
    along: Along,
    likely: Rc<Uniformities>,
    out: Writer,
    /// The position of the next thread to run.
    position: Variable,
    /// Whether the last run of the interior is known to end inside the next vector.
    at_edge: Variable,
    /// The indices along the axes whose loops are open.
    outer: Vec<Reg>,
    /// The integers that depend only on those indices.
    known: Vec<(Value, Reg)>,
}

/// Where a run, or a vector of the general body, starts.
struct Start {
    /// The row-major position of its first thread.
    first: Reg,
    /// Its position from the start of the row.
    column: Reg,
    /// How many threads of the row are still to run.
    left: Reg,
}

/// The interior that runs across the ends of short rows.
struct Packed {
    packing: Packing,
    tables: Tables,
    /// The uniformity that it assumes, and the likely one.
    uniformities: [Rc<Uniformities>; 2],
    lanes: usize,
}

pub(super) fn emit(facts: &Facts<'_>, target: Target, wide_loops: &WideLoops) -> Module {
    let along = if target.layout == Layout::Scalar { Along::Nothing } else { Along::LastAxis };
    let mut out = parameters::begin(facts.kernel);
    super::local::reserve(facts.kernel, &mut out, width::widest(facts.kernel, target));
    let mut function = Function {
        facts,
        target,
        wide_loops,
        along,
        likely: Rc::new(Uniformities::new(facts, along, Mode::Likely)),
        position: out.variable(&Reg::new(Ty::I32, "%begin")),
        at_edge: out.variable(&Reg::zero(Ty::BOOL)),
        outer: Vec::new(),
        known: Vec::new(),
        out,
    };
    function.rows();
    let mut module = parameters::finish(facts, function.out, target.isa);
    if along == Along::Nothing {
        module.text.insert_str(0, SCALAR_HEADING);
    }
    module
}

fn end() -> Reg {
    Reg::new(Ty::I32, "%end")
}

impl Function<'_> {
    fn rows(&mut self) {
        let last_axis = self.facts.kernel.rank.unwrap_or(1) - 1;
        let may_copy = self.along != Along::Nothing && self.facts.size <= LARGEST_WITH_COPIES;
        self.compute_known();
        let columns = (last_axis > 0 && self.along != Along::Nothing).then(|| Columns::new(last_axis, &mut self.out));
        let packed = self.target.packing.filter(|_| may_copy).map(|packing| self.prepare_packed(packing));

        let [locate, done] = self.out.labels();
        self.out.enter(locate);
        let lengths: Vec<_> = (1..=last_axis.into()).map(launch_dim).collect();
        let position = self.out.get(&self.position);
        let mut indices = self.out.unravel(&position, &lengths);
        let first_row = self.out.binary("sub", &position, &indices.remove(lengths.len()));
        let counters: Vec<_> = indices.iter().map(|index| self.out.variable(index)).collect();
        let row_starts = self.out.variable(&first_row);
        let mut tops = Vec::new();
        for counter in &counters {
            let [top] = self.out.labels();
            self.out.enter(top);
            tops.push(top);
            self.outer.push(self.out.get(counter));
            if let Some(packed) =
                packed.as_ref().filter(|packed| usize::from(packed.packing.long_axis) + 1 == self.outer.len())
            {
                self.packed_interior(packed, locate, done);
            }
            self.compute_known();
        }

        let row_start = self.out.get(&row_starts);
        let next_row = self.out.binary("add", &row_start, &launch_dim(last_axis.into()));
        self.row(&row_start, &next_row, columns.as_ref(), may_copy && self.target.layout != Layout::ShortRows);
        let position = self.out.get(&self.position);
        let in_range = self.out.compare("ult", &position, &end());
        self.out.jump_unless(&in_range, done);
        self.out.set(&row_starts, &next_row);
        for (axis, (counter, top)) in counters.iter().zip(tops).enumerate().rev() {
            let following = self.out.binary_with("add", &self.outer[axis], 1);
            self.out.set(counter, &following);
            let is_inside = self.out.compare("ult", &following, &launch_dim(axis));
            self.out.jump_if(&is_inside, top);
            self.out.set(counter, &Reg::zero(Ty::I32));
        }
        self.out.enter(done);
        self.out.line(format_args!("ret i32 0"));
    }

    fn row(&mut self, row_start: &Reg, next_row: &Reg, columns: Option<&Columns>, has_interior: bool) {
        let [vector, next] = self.out.labels();
        let row_end = self.out.intrinsic("umin", &[next_row, &end()]);
        columns.iter().for_each(|columns| columns.start_row(&mut self.out));
        self.out.enter(vector);
        let first = self.out.get(&self.position);
        let left = self.out.binary("sub", &row_end, &first);
        let start = Start { column: self.out.binary("sub", &first, row_start), first, left };
        if has_interior {
            self.interior(&start, columns, next);
        }
        self.general(&start, columns, !has_interior);
        self.out.enter(next);
        columns.iter().for_each(|columns| columns.step(&mut self.out));
        let position = self.out.get(&self.position);
        let in_row = self.out.compare("ult", &position, &row_end);
        self.out.jump_if(&in_row, vector);
    }

    /// Computes the integers that the latest outer index determines, once for all the bodies.
    fn compute_known(&mut self) {
        let facts = self.facts;
        let axes = self.outer.len() as u8;
        let is_new = |inst: &&Inst| axes == 0 || !facts.is_of_axes(inst.results[0], 0..axes - 1);
        let mut body = self.emitter([self.likely.clone(), self.likely.clone()], 1);
        let values = facts.integers_of_axes(0..axes).into_iter().filter(is_new).map(|inst| {
            let value = body.compute(&inst.op, inst.results[0]);
            body.define(inst.results[0], value.clone());
            (inst.results[0], value)
        });
        let mut values: Vec<_> = values.collect();
        self.known.append(&mut values);
    }

    fn emitter(&mut self, uniformities: [Rc<Uniformities>; 2], lanes: usize) -> Emitter<'_> {
        let mut emitter = Emitter::new(self.facts, self.target, self.wide_loops, &mut self.out, uniformities, lanes);
        emitter.thread = self.outer.clone();
        for (value, reg) in &self.known {
            emitter.define(*value, reg.clone());
            emitter.ready.insert(*value);
        }
        emitter
    }

    fn row_emitter(&mut self, mode: Mode, lanes: usize, start: &Start) -> Emitter<'_> {
        let mut emitter =
            self.emitter([Rc::new(Uniformities::new(self.facts, self.along, mode)), self.likely.clone()], lanes);
        emitter.first_thread = start.first.clone();
        emitter.thread.push(start.column.clone());
        emitter
    }

    /// Runs whole vectors for as long as the interior's assumptions hold, and jumps to `next`. Falls through if it
    /// cannot run any.
    fn interior(&mut self, start: &Start, columns: Option<&Columns>, next: Label) {
        let lanes = width::interior(self.facts, self.target, &self.likely).min(self.target.most_lanes);
        let [edge] = self.out.labels();
        let is_short = self.out.compare_with("ult", &start.left, lanes as i64);
        let at_edge = self.out.get(&self.at_edge);
        self.out.set(&self.at_edge, &Reg::zero(Ty::BOOL));
        let is_futile = self.out.binary("or", &is_short, &at_edge);
        self.out.jump_if(&is_futile, edge);

        let mut body = self.row_emitter(Mode::Interior, lanes, start);
        let mut hoisting = Hoisting::new(body.facts, &body.kernel.body, &body.uniformities, Horizon::Run);
        match columns {
            Some(columns) => columns.hoist(&mut body, &mut hoisting, &start.column, edge),
            None => body.hoist(&mut hoisting, &|_| true),
        }
        let limits = [body.overall_limit(&hoisting), body.out.convert("zext", &start.left, Ty::I64)];
        let (position, ends_early) = body.run(&hoisting, &limits, edge, None);
        self.out.set(&self.at_edge, &ends_early);
        self.out.set(&self.position, &position);
        self.out.jump(next);
        self.out.start(edge);
    }

    fn prepare_packed(&mut self, packing: Packing) -> Packed {
        let uniformities = [Mode::Interior, Mode::Likely]
            .map(|mode| Rc::new(Uniformities::new(self.facts, Along::Packed(packing), mode)));
        let lanes = width::interior(self.facts, self.target, &uniformities[1]);
        Packed { packing, tables: self.emitter(uniformities.clone(), lanes).fill_tables(packing), uniformities, lanes }
    }

    /// At the start of a cell, runs whole vectors for as long as the assumptions hold, and jumps away. Falls through if
    /// it cannot run any.
    fn packed_interior(&mut self, packed: &Packed, locate: Label, done: Label) {
        let (cell, [by_rows]) = (packed.packing.cell() as i64, self.out.labels());
        let first = self.out.get(&self.position);
        let phase = self.out.binary_with("urem", &first, cell);
        let is_at_start = self.out.compare_with("eq", &phase, 0);
        let is_worth_trying = self.out.binary("and", &is_at_start, &packed.tables.are_usable);
        self.out.jump_unless(&is_worth_trying, by_rows);

        let mut body = self.emitter(packed.uniformities.clone(), packed.lanes);
        body.first_thread = first.clone();
        let mut hoisting = Hoisting::new(body.facts, &body.kernel.body, &body.uniformities, Horizon::Run);
        body.hoist(&mut hoisting, &|_| true);
        let long_axis = usize::from(packed.packing.long_axis);
        let cells_left = body.out.binary("sub", &launch_dim(long_axis), &body.thread[long_axis]);
        let threads_left = body.out.binary("sub", &end(), &first);
        let [cells_left, threads_left] =
            [cells_left, threads_left].map(|left| body.out.convert("zext", &left, Ty::I64));
        let limits = [body.overall_limit(&hoisting), cells_left].map(|cells| body.out.binary_with("mul", &cells, cell));
        let (position, _) =
            body.run(&hoisting, &[&limits[..], &[threads_left]].concat(), by_rows, Some(&packed.tables));
        self.out.set(&self.position, &position);
        let in_range = self.out.compare("ult", &position, &end());
        self.out.jump_if(&in_range, locate);
        self.out.jump(done);
        self.out.start(by_rows);
    }

    /// Runs one vector under a mask, assuming nothing.
    fn general(&mut self, start: &Start, columns: Option<&Columns>, is_hot: bool) {
        self.out.line(format_args!("; general body"));
        if !is_hot && self.target.layout == Layout::Line && width::has_few_edges(self.facts) {
            self.along = Along::Nothing;
        }
        let lanes = if self.along == Along::Nothing { 1 } else { width::general(self.facts.kernel, self.target) };
        let position = self.position.clone();
        let mut body = self.row_emitter(Mode::General, lanes, start);
        body.is_hot = is_hot;
        if lanes > 1 {
            body.keep_to(&start.left);
        }
        body.end_thread = body.out.binary("add", &start.first, &body.lanes_in_use);
        body.out.set(&position, &body.end_thread);
        columns.iter().for_each(|columns| columns.recall(&mut body, &start.column));
        body.block(&body.kernel.body);
    }
}
