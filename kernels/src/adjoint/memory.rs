//! An adjoint's parameters, and how it reaches them.
//!
//! While it is being written it has every one that it could need, in the order of `sources`. Those that it does not use
//! are then dropped, so that the engine keeps no array that the way back never reads.

use std::sync::Arc;

use super::study::Study;
use super::{Bound, Sweeps, validated};
use crate::diagnostic::Result;
use crate::ir::{
    Access, Atomic, Binary, Block, Compare, Format, Kernel, Message, MessageId, Op, Param, ParamId, Piece, Value,
};
use crate::passes::{self, Reach};
use crate::types::{Scalar, Type};

/// The tape's height stops growing here, which is past what any memory holds.
const TALLEST_TAPE: i32 = 1 << 30;

/// What a parameter of an adjoint is bound to. Numbers are those of the original kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The contents before the launch. If the parameter is mutable, they are spoilt.
    Primal(usize),
    Adjoint(usize),
    /// Amounts for the engine to add to the adjoint: a copy of the array for each bin, joined along axis 0.
    Sums(usize),
    /// `i32`s: the first thread of the range and three unused, then the launch's shape and each parameter's, padded to 4.
    Sizes,
    /// An array with a row for each entry and a column for each thread of the range. Its contents do not matter.
    Tape,
    /// One `i32`, which is raised to the number of rows that the tapes need.
    Height,
}

/// An element of `Source::Sums`: a list of `scalar`, with one for every `unit` bytes of the original.
#[derive(Clone, Copy)]
pub struct Sums {
    pub scalar: Scalar,
    pub unit: usize,
}

impl Sums {
    pub fn of(element: &Type, is_wide: bool) -> Sums {
        let has = |scalar| element.leaves().iter().any(|leaf| leaf.scalar == scalar);
        let scalar = if is_wide || has(Scalar::F64) { Scalar::F64 } else { Scalar::F32 };
        Sums { scalar, unit: if has(Scalar::F32) { 4 } else { 8 } }
    }
}

impl Study<'_> {
    fn sums(&self, param: usize) -> Option<Sums> {
        let Param { element, rank, .. } = &self.kernel.params[param];
        (*rank == 0 || self.request.summed[param]).then(|| Sums::of(element, self.request.wide_sums))
    }

    fn sources(&self) -> Vec<Source> {
        let params = 0..self.kernel.params.len();
        let adjoints =
            params.clone().map(|k| if self.sums(k).is_some() { Source::Sums(k) } else { Source::Adjoint(k) });
        let others = [Source::Sizes, Source::Height].into_iter().chain(Scalar::ALL.map(|_| Source::Tape));
        params.map(Source::Primal).chain(adjoints).chain(others).collect()
    }

    /// The parameter for `Source::Sizes`, or one of those after it.
    fn extra(&self, position: usize) -> ParamId {
        ParamId((2 * self.kernel.params.len() + position) as u32)
    }
}

pub(super) fn parameters(study: &Study) -> Vec<Param> {
    let (originals, mut tapes) = (&study.kernel.params, Scalar::ALL.into_iter().map(Type::Scalar));
    let list = |scalar, len: usize| Type::Fixed(Arc::new(Type::Scalar(scalar)), len as u32);
    let written =
        |name: &str, element, rank| Param { name: name.to_owned(), element, rank, mutable: true, shape: None };
    let parameter = |source| match source {
        Source::Primal(k) => Param { mutable: study.replayed[k], ..originals[k].clone() },
        Source::Adjoint(k) | Source::Sums(k) => {
            let Param { name, element, rank, .. } = &originals[k];
            let sums = study.sums(k).map(|sums| list(sums.scalar, element.size() / sums.unit));
            written(&format!("{name}_adjoint"), sums.unwrap_or_else(|| element.clone()), (*rank).max(1))
        }
        Source::Sizes => Param { mutable: false, ..written("sizes", list(Scalar::I32, 4 * (originals.len() + 2)), 0) },
        Source::Height => written("height", Type::I32, 1),
        Source::Tape => written("tape", tapes.next().unwrap_or(Type::BOOL), 2),
    };
    study.sources().into_iter().map(parameter).collect()
}

/// The original's, and then one for each rank of array that only the adjoint has.
pub(super) fn messages(kernel: &Kernel) -> Vec<Message> {
    let lost = |rank: usize| {
        let numbers = (0..2 * rank).flat_map(|_| [Piece::Text(" ".into()), Piece::Value(Type::I32, Format::default())]);
        let text = Piece::Text("the kernel took another path when it was run again, so its threads must race:".into());
        let span = kernel.body.insts.last().map(|inst| inst.span).unwrap_or_default();
        Message { pieces: std::iter::once(text).chain(numbers).collect(), span }
    };
    kernel.messages.iter().cloned().chain([1, 2].map(lost)).collect()
}

/// Optimises an adjoint, and leaves it only the parameters that it uses.
pub(super) fn bind(kernel: Kernel, study: &Study) -> Result<Bound> {
    let mut kernel = validated(kernel)?;
    passes::optimise(&mut kernel);
    let usages = passes::usage(&kernel);
    kernel.params.iter_mut().zip(usages).for_each(|(param, usage)| param.mutable = usage.writes() != Reach::Nothing);
    let (kept, sources) = (passes::drop_unused_params(&mut kernel), study.sources());
    Ok(Bound { kernel: Arc::new(validated(kernel)?), sources: kept.into_iter().map(|param| sources[param]).collect() })
}

impl Sweeps<'_> {
    fn size(&mut self, row: usize, column: u8) -> Value {
        self.builder.pure(Op::Argument(self.study.extra(0), 16 * row as u32 + 4 * u32::from(column), None), Scalar::I32)
    }

    pub(super) fn dim(&mut self, array: ParamId, axis: u8) -> Value {
        self.size(2 + array.index(), axis)
    }

    pub(super) fn thread_index(&mut self, axis: u8) -> Value {
        if self.taped.is_empty() {
            return self.builder.pure(Op::ThreadIndex(axis), Scalar::I32);
        }
        let (column, first) = (self.builder.pure(Op::ThreadIndex(0), Scalar::I32), self.size(0, 0));
        let mut index = self.builder.binary(Binary::Add, column, first);
        for later in axis + 1..self.study.kernel.rank.unwrap_or(1) {
            let dim = self.size(1, later);
            index = self.builder.binary(Binary::Div, index, dim);
        }
        let dim = self.size(1, axis);
        if axis == 0 { index } else { self.builder.binary(Binary::Rem, index, dim) }
    }

    pub(super) fn adjoint_param(&self, param: ParamId) -> ParamId {
        ParamId(param.0 + self.study.kernel.params.len() as u32)
    }

    /// An old access, on an array of the same shape.
    pub(super) fn access(&mut self, old: &Access, array: ParamId) -> Access {
        let Op::Element { indices, message, .. } = self.study.elements[&old.element] else {
            unreachable!("an access takes an element");
        };
        let mut indices = self.values(indices);
        if array != old.array && self.study.sums(old.array.index()).is_some() {
            let (bin, rows) = (self.bin(), self.dim(old.array, 0));
            let first = self.builder.binary(Binary::Mul, rows, bin);
            indices[0] = self.builder.binary(Binary::Add, indices[0], first);
        }
        let element = self.builder.emit_once(Op::Element { array, indices, message: *message }, &[Scalar::I32])[0];
        Access { array, element, shift: old.shift.map(|shift| self.value(shift)), offsets: old.offsets.clone() }
    }

    /// The start of an element of an array that only the adjoint has.
    fn new_access(&mut self, array: ParamId, indices: Vec<Value>) -> Access {
        let message = MessageId((self.study.kernel.messages.len() + indices.len() - 1) as u32);
        let element = self.builder.emit_once(Op::Element { array, indices, message }, &[Scalar::I32])[0];
        Access { array, element, shift: None, offsets: vec![0] }
    }

    pub(super) fn add_to_element(&mut self, old: &Access, amounts: Vec<Value>) {
        let target = self.access(old, self.adjoint_param(old.array));
        if let Some(sums) = self.study.sums(old.array.index()) {
            return self.add_to_sums(sums, target, amounts);
        }
        // A kernel that takes a flat range of threads no longer shows whose element this is.
        let op = if let Reach::Own(_) = self.study.usages[old.array.index()].reach() {
            let types: Vec<_> = amounts.iter().map(|&amount| self.builder.ty(amount)).collect();
            let earlier = self.builder.emit(Op::Load(target.clone()), &types).into_iter().zip(amounts);
            Op::Store(
                target,
                earlier.map(|(earlier, amount)| self.builder.binary(Binary::Add, earlier, amount)).collect(),
            )
        } else {
            Op::Accumulate(target, amounts)
        };
        self.builder.emit(op, &[]);
    }

    /// Which copy of the sums this thread adds to. An odd factor spreads the rows of a launch over them.
    fn bin(&mut self) -> Value {
        let mut bin = self.builder.constant(Scalar::I32, 0);
        for axis in 0..self.study.kernel.rank.unwrap_or(0) {
            let (rows, index) = (self.builder.binary_with(Binary::Mul, bin, 257), self.thread_index(axis));
            bin = self.builder.binary(Binary::Add, rows, index);
        }
        self.builder.binary_with(Binary::And, bin, self.study.request.bins - 1)
    }

    pub(super) fn add_to_value(&mut self, param: ParamId, offset: u32, shift: Option<Value>, amount: Value) {
        let bin = self.bin();
        let shift = shift.map(|shift| self.value(shift));
        let target = Access { offsets: vec![offset], shift, ..self.new_access(self.adjoint_param(param), vec![bin]) };
        if let Some(sums) = self.study.sums(param.index()) {
            self.add_to_sums(sums, target, vec![amount]);
        }
    }

    fn add_to_sums(&mut self, sums: Sums, mut target: Access, amounts: Vec<Value>) {
        let factor = (sums.scalar.size() / sums.unit) as u32;
        target.offsets.iter_mut().for_each(|offset| *offset *= factor);
        target.shift = target.shift.map(|shift| self.builder.binary_with(Binary::Mul, shift, factor));
        let amounts = amounts.into_iter().map(|amount| self.builder.pure(Op::Cast(amount), sums.scalar)).collect();
        self.builder.emit(Op::Accumulate(target, amounts), &[]);
    }

    /// The values of a frame that are on the tape, each with its tape and its row there, and the frame's height.
    pub(super) fn layout(&self, frame: &[Value]) -> (Vec<(Value, usize, i32)>, i32) {
        let mut heights = Scalar::ALL.map(|_| 0);
        let cells = frame.iter().filter(|old| self.taped.contains(old)).map(|&old| {
            let tape = Scalar::ALL.iter().take_while(|&&ty| ty != self.study.kernel.ty(old)).count();
            heights[tape] += 1;
            (old, tape, heights[tape] - 1)
        });
        (cells.collect(), heights.into_iter().fold(0, i32::max))
    }

    /// The store of a value to a row of the present frame, or without one, the load from there.
    fn tape_op(&mut self, tape: usize, row: i32, stored: Option<Value>) -> Op {
        let row = self.builder.binary_with(Binary::Add, self.top, row);
        if self.study.function.is_some() {
            let local = self.local_tape(tape);
            return stored.map_or(Op::LocalLoad(local, row), |value| Op::LocalStore(local, row, value));
        }
        let column = self.builder.pure(Op::ThreadIndex(0), Scalar::I32);
        let cell = self.new_access(self.study.extra(2 + tape), vec![row, column]);
        match stored {
            Some(value) => Op::Store(cell, vec![value]),
            None => Op::Load(cell),
        }
    }

    pub(super) fn push(&mut self, frame: &[Value]) {
        let (cells, height) = self.layout(frame);
        for (old, tape, row) in if self.measures { Vec::new() } else { cells } {
            let store = self.tape_op(tape, row, Some(self.saved[&old]));
            self.builder.emit(store, &[]);
        }
        self.top = self.builder.binary_with(Binary::Add, self.top, height);
        if self.measures && height > 0 {
            self.top = self.builder.binary_with(Binary::Min, self.top, TALLEST_TAPE);
        }
    }

    pub(super) fn pop(&mut self, body: &Block) {
        let frame = self.frames[&std::ptr::from_ref(body)].clone();
        let (cells, height) = self.layout(&frame);
        self.top = self.builder.binary_with(Binary::Sub, self.top, height);
        for old in frame.into_iter().filter(|old| !self.taped.contains(old)) {
            let missing = self.builder.value(self.study.kernel.ty(old));
            self.missing.push((missing, old));
            self.saved.insert(old, missing);
        }
        for (old, tape, row) in cells {
            let load = self.tape_op(tape, row, None);
            self.saved.insert(old, self.builder.emit(load, &[self.study.kernel.ty(old)])[0]);
        }
    }

    pub(super) fn report_height(&mut self) {
        let first = self.builder.constant(Scalar::I32, 0);
        let height = self.new_access(self.study.extra(1), vec![first]);
        // Few threads raise it, so most need no atomic operation.
        let known = self.builder.emit(Op::Load(height.clone()), &[Scalar::I32])[0];
        let is_taller = self.builder.compare(Compare::Lt, known, self.top);
        let arms = [true, false].map(|raises| {
            self.builder.open(None);
            if raises {
                self.builder.emit(Op::Atomic(Atomic::Max, height.clone(), self.top), &[Scalar::I32]);
            }
            self.builder.close()
        });
        self.builder.finish_if(is_taller, arms, &[]);
    }
}
