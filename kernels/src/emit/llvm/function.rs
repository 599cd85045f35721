//! The function around the bodies: its parameters, and the loops over rows, runs and vectors.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::shapes::{Mode, Shapes};
use super::text::{Label, Reg, Ty, Variable, Writer};
use super::{Emitter, Isa, Layout, Module, REPORT_STRIDE, Target, width};
use crate::ir::{Kernel, Op, ParamId, Value};
use crate::passes::{Usage, usage};
use crate::types::comma_separated;

/// A second body is not worth compiling for a kernel of more instructions than this.
const LARGEST_WITH_INTERIOR: usize = 2500;

pub(super) fn memory(param: ParamId) -> Reg {
    Reg::new(Ty::POINTER, format!("%array{}", param.0))
}

pub(super) fn dim(param: ParamId, axis: usize) -> Reg {
    Reg::new(Ty::I32, format!("%dim{}.{axis}", param.0))
}

fn launch_dim(axis: usize) -> Reg {
    Reg::new(Ty::I32, format!("%launch{axis}"))
}

struct Function<'a> {
    kernel: &'a Kernel,
    target: Target,
    usage: Vec<Usage>,
    definitions: FxHashMap<Value, &'a Op>,
    likely: Shapes,
    out: Writer,
    rank: usize,
    /// The position of the next thread to run.
    position: Variable,
    /// Whether the last run of the interior is known to end inside the next vector.
    at_edge: Variable,
}

pub(super) fn emit(kernel: &Kernel, target: Target) -> Module {
    let (mut out, mut size, mut reported) = (Writer::default(), 0, 0);
    let mut definitions = FxHashMap::default();
    kernel.body.walk(&mut |inst| {
        size += 1;
        definitions.extend(inst.results.iter().map(|&result| (result, &inst.op)));
        if let Op::Element { indices: values, .. } | Op::Assert { values, .. } | Op::Print(_, values) = &inst.op {
            reported = values.len().max(reported);
        }
    });
    out.scratch(reported * REPORT_STRIDE);
    let likely = Shapes::new(kernel, if target.layout == Layout::Packed { Mode::Packed } else { Mode::Hopeful });
    let (position, at_edge) = (out.variable(&Reg::new(Ty::I32, "%begin")), out.variable(&Reg::zero(Ty::BOOL)));
    let mut function = Function {
        kernel,
        target,
        usage: usage(kernel),
        definitions,
        likely,
        out,
        rank: kernel.rank.unwrap_or(1).into(),
        position,
        at_edge,
    };
    super::local::reserve(kernel, &mut function.out, width::widest(kernel, target));
    function.read_parameters();
    function.loops(matches!(target.layout, Layout::Rows | Layout::Streams) && size <= LARGEST_WITH_INTERIOR);
    function.finish()
}

impl Function<'_> {
    fn read_parameters(&mut self) {
        for axis in 0..self.rank {
            let pointer = self.out.offset(&Reg::new(Ty::POINTER, "%shape"), 4 * axis);
            self.out.line(format_args!("{} = load i32, {pointer}, !range !0", launch_dim(axis).name));
        }
        for (id, param) in (0..).map(ParamId).zip(&self.kernel.params) {
            for axis in 0..usize::from(param.rank) {
                let pointer = self.out.offset(&Reg::new(Ty::POINTER, "%arrays"), 24 * id.index() + 8 + 4 * axis);
                self.out.line(format_args!("{} = load i32, {pointer}, !range !0", dim(id, axis).name));
            }
        }
    }

    fn loops(&mut self, has_interior: bool) {
        let [row, vector, next] = self.out.labels();
        let end = Reg::new(Ty::I32, "%end");
        self.out.enter(row);
        let start = self.out.get(&self.position);
        let (outer, row_start, row_end) = if self.rank == 1 || self.target.layout == Layout::Packed {
            (Vec::new(), Reg::zero(Ty::I32), end.clone())
        } else {
            let mut indices = self.indices(&start);
            let row_start = self.out.binary("sub", &start, &indices.pop().unwrap_or_else(|| start.clone()));
            let row_end = self.out.binary("add", &row_start, &launch_dim(self.rank - 1));
            (indices, row_start, self.out.intrinsic("umin", &[&row_end, &end]))
        };

        self.out.enter(vector);
        let first = self.out.get(&self.position);
        let left = self.out.binary("sub", &row_end, &first);
        let thread = [outer, vec![self.out.binary("sub", &first, &row_start)]].concat();
        if has_interior {
            self.interior(&first, &left, &thread, next);
        }
        self.general(&first, &left, thread, !has_interior);

        self.out.enter(next);
        let position = self.out.get(&self.position);
        let in_row = self.out.compare("ult", &position, &row_end);
        self.out.jump_if(&in_row, vector);
        let in_range = self.out.compare("ult", &position, &end);
        self.out.jump_if(&in_range, row);
        self.out.line(format_args!("ret i32 0"));
    }

    /// The index along each axis, of one position or of a vector of them.
    fn indices(&mut self, position: &Reg) -> Vec<Reg> {
        let (mut rest, mut indices) = (position.clone(), Vec::new());
        for axis in (1..self.rank).rev() {
            let dim =
                if rest.ty.lanes > 0 { self.out.splat(&launch_dim(axis), rest.ty.lanes) } else { launch_dim(axis) };
            let quotient = self.out.divide(&rest, &dim, false);
            let whole = self.out.binary("mul", &quotient, &dim);
            indices.push(self.out.binary("sub", &rest, &whole));
            rest = quotient;
        }
        indices.push(rest);
        indices.reverse();
        indices
    }

    fn emitter<'e>(&'e mut self, shapes: &'e Shapes, lanes: usize, first: &Reg, thread: Vec<Reg>) -> Emitter<'e> {
        Emitter {
            kernel: self.kernel,
            target: self.target,
            usage: &self.usage,
            definitions: &self.definitions,
            streams: Vec::new(),
            end_thread: first.clone(),
            out: &mut self.out,
            lanes,
            shapes,
            likely: &self.likely,
            is_hot: true,
            values: vec![None; self.kernel.values.len()],
            mask: None,
            first_thread: first.clone(),
            thread,
            progress: None,
            deferred: Vec::new(),
            postponed: Vec::new(),
            combined: Vec::new(),
            totals: Vec::new(),
            spilled: Vec::new(),
        }
    }

    /// Runs whole vectors for as long as the interior's assumptions hold and jumps to `next`, or falls through.
    fn interior(&mut self, first: &Reg, left: &Reg, thread: &[Reg], next: Label) {
        let (kernel, shapes) = (self.kernel, Shapes::new(self.kernel, Mode::Interior));
        let lanes = width::interior(kernel, self.target, &shapes);
        let [edge, again] = self.out.labels();
        let (is_short, at_edge) = (self.out.compare_with("ult", left, lanes as i64), self.out.get(&self.at_edge));
        self.out.set(&self.at_edge, &Reg::zero(Ty::BOOL));
        let is_futile = self.out.binary("or", &is_short, &at_edge);
        self.out.jump_if(&is_futile, edge);

        let mut length = self.out.convert("zext", left, Ty::I64);
        let mut body = self.emitter(&shapes, lanes, first, thread.to_vec());
        body.hoist(&kernel.body, &Reg::integer(Ty::BOOL, 1), &mut length);
        body.combine_sums(&mut length);
        body.postpone_sums(&mut length);
        let rest = body.out.binary_with("and", &length, lanes as i64 - 1);
        let length = body.out.binary("sub", &length, &rest);
        let is_empty = body.out.compare_with("eq", &length, 0);
        body.out.jump_if(&is_empty, edge);

        body.start_totals();
        body.find_streams(&kernel.body);
        let counter = body.out.variable(&Reg::zero(Ty::I64));
        body.out.enter(again);
        body.out.line(format_args!("; interior body"));
        let progress = body.out.get(&counter);
        let narrow = body.out.convert("trunc", &progress, Ty::I32);
        body.first_thread = body.out.binary("add", first, &narrow);
        body.end_thread = body.out.binary_with("add", &body.first_thread, lanes as i64);
        body.prefetch_streams(&progress);
        body.progress = Some(progress.clone());
        body.block(&kernel.body);
        let progress = body.out.binary_with("add", &progress, lanes as i64);
        body.out.set(&counter, &progress);
        let has_more = body.out.compare("ult", &progress, &length);
        body.out.jump_if(&has_more, again);
        body.finish_totals();
        body.finish_combined(&length);
        body.add_postponed(&length);

        let ends_early = self.out.compare_with("ne", &rest, 0);
        self.out.set(&self.at_edge, &ends_early);
        let length = self.out.convert("trunc", &length, Ty::I32);
        let position = self.out.binary("add", first, &length);
        self.out.set(&self.position, &position);
        self.out.jump(next);
        self.out.start(edge);
    }

    /// Runs one vector under a mask, assuming nothing.
    fn general(&mut self, first: &Reg, left: &Reg, mut thread: Vec<Reg>, is_hot: bool) {
        self.out.line(format_args!("; general body"));
        let (kernel, lanes) = (self.kernel, width::general(self.kernel, self.target));
        let ramp = Reg::ramp(Ty::I32.with_lanes(lanes), 1);
        let is_packed = self.target.layout == Layout::Packed;
        if is_packed {
            let firsts = self.out.splat(first, lanes);
            let positions = self.out.binary("add", &firsts, &ramp);
            thread = self.indices(&positions);
        }
        let count = self.out.intrinsic("umin", &[left, &Reg::integer(Ty::I32, lanes as i64)]);
        let position =
            if lanes == 1 { self.out.binary_with("add", first, 1) } else { self.out.binary("add", first, &count) };
        self.out.set(&self.position, &position);
        let counts = self.out.splat(&count, lanes);
        let mask = (lanes > 1).then(|| self.out.compare("slt", &ramp, &counts));
        let shapes = Shapes::new(
            kernel,
            if is_packed {
                Mode::Packed
            } else if lanes == 1 {
                Mode::Scalar
            } else {
                Mode::Row
            },
        );
        Emitter { mask, is_hot, end_thread: position, ..self.emitter(&shapes, lanes, first, thread) }
            .block(&kernel.body);
    }

    /// The entry point hands the arrays to an inner function, whose parameters can say that they do not overlap.
    fn finish(self) -> Module {
        const SHARED: &str = "ptr noalias %arrays, ptr noalias %shape, i32 %begin, i32 %end, \
                              ptr noalias align 64 %scratch, ptr %report, ptr %context";
        let arrays = (0..).map(ParamId).zip(&self.kernel.params).map(|(id, param)| {
            let readable = if param.rank == 0 && param.element.size() > 0 {
                format!(" dereferenceable({})", param.element.size())
            } else {
                String::new()
            };
            // Other threads may write a shared array meanwhile.
            let exclusive = if self.usage[id.index()].is_shared() && !self.usage[id.index()].is_sum_only() {
                ""
            } else {
                " noalias"
            };
            format!("ptr{exclusive}{readable} align {} {}", param.element.align(), memory(id).name)
        });
        let all = comma_separated(arrays.chain([SHARED.to_owned()]));
        let mut text =
            format!("define internal i32 @threads({all}) noinline #0 {{\n{}{}}}\n\n", self.out.allocas, self.out.code);
        let _ = writeln!(text, "define i32 @kernel({SHARED}) #0 {{");
        for id in (0..self.kernel.params.len() as u32).map(ParamId) {
            let _ = writeln!(text, "  %entry{} = getelementptr i8, ptr %arrays, i64 {}", id.0, 24 * id.0);
            let _ = writeln!(text, "  {} = load ptr, ptr %entry{}", memory(id).name, id.0);
        }
        let _ = writeln!(text, "  %status = call i32 @threads({all})\n  ret i32 %status\n}}\n");
        text.extend(self.out.declarations);
        let bits = if self.target.isa == Isa::Avx512 { 512 } else { 256 };
        let _ = writeln!(
            text,
            "\nattributes #0 = {{ nounwind \"prefer-vector-width\"=\"{bits}\" \"min-legal-vector-width\"=\"{bits}\" \
             \"probe-stack\"=\"inline-asm\" }}\n!0 = !{{i32 0, i32 -2147483648}}\n!1 = !{{!\"branch_weights\", i32 1, i32 1000000}}"
        );
        Module { text, scratch_bytes: self.out.scratch_bytes }
    }
}
