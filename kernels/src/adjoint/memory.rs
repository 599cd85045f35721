//! How an adjoint accesses its parameters and its tape.

use super::parameters::Sums;
use super::writer::AdjointWriter;
use crate::ir::{Access, Atomic, Binary, Block, Compare, MessageId, Op, ParamId, Value};
use crate::passes::AccessPattern;
use crate::types::Scalar;

/// The tape's measured height saturates here, which is more than any memory holds.
const TALLEST_TAPE: i32 = 1 << 30;

impl AdjointWriter<'_> {
    fn size(&mut self, row: usize, column: u8) -> Value {
        self.builder
            .pure(Op::Argument(self.analysis.extra(0), 16 * row as u32 + 4 * u32::from(column), None), Scalar::I32)
    }

    pub(super) fn dim(&mut self, array: ParamId, axis: u8) -> Value {
        self.size(2 + array.index(), axis)
    }

    pub(super) fn thread_index(&mut self, axis: u8) -> Value {
        if self.taped.is_empty() {
            return self.builder.pure(Op::ThreadIndex(axis), Scalar::I32);
        }
        let column = self.builder.pure(Op::ThreadIndex(0), Scalar::I32);
        let first = self.size(0, 0);
        let mut index = self.builder.binary(Binary::Add, column, first);
        for later in axis + 1..self.analysis.kernel.rank.unwrap_or(1) {
            let dim = self.size(1, later);
            index = self.builder.binary(Binary::Div, index, dim);
        }
        let dim = self.size(1, axis);
        if axis == 0 { index } else { self.builder.binary(Binary::Rem, index, dim) }
    }

    pub(super) fn adjoint_param(&self, param: ParamId) -> ParamId {
        ParamId(param.0 + self.analysis.kernel.params.len() as u32)
    }

    /// An old access, redirected to another array of the same shape.
    pub(super) fn access(&mut self, old: &Access, array: ParamId) -> Access {
        let Op::Element { indices, message, .. } = self.analysis.elements[&old.element] else {
            unreachable!("an access takes an element");
        };
        let mut indices = self.values(indices);
        if array != old.array && self.analysis.sums(old.array.index()).is_some() {
            let bin = self.bin();
            let rows = self.dim(old.array, 0);
            let first = self.builder.binary(Binary::Mul, rows, bin);
            indices[0] = self.builder.binary(Binary::Add, indices[0], first);
        }
        let element = self.builder.emit_once(Op::Element { array, indices, message: *message }, &[Scalar::I32])[0];
        Access { array, element, shift: old.shift.map(|shift| self.value(shift)), offsets: old.offsets.clone() }
    }

    /// The start of an element of an array that only the adjoint has.
    fn new_access(&mut self, array: ParamId, indices: Vec<Value>) -> Access {
        let message = MessageId((self.analysis.kernel.messages.len() + indices.len() - 1) as u32);
        let element = self.builder.emit_once(Op::Element { array, indices, message }, &[Scalar::I32])[0];
        Access { array, element, shift: None, offsets: vec![0] }
    }

    pub(super) fn add_to_element(&mut self, old: &Access, amounts: Vec<Value>) {
        let target = self.access(old, self.adjoint_param(old.array));
        if let Some(sums) = self.analysis.sums(old.array.index()) {
            return self.add_to_sums(sums, target, amounts);
        }
        // With a flat range of threads, the indices no longer show that this is the thread's own element, so use the
        // known usage.
        let op = if let AccessPattern::Own(_) = self.analysis.usages[old.array.index()].pattern() {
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
        for axis in 0..self.analysis.kernel.rank.unwrap_or(0) {
            let rows = self.builder.binary_with(Binary::Mul, bin, 257);
            let index = self.thread_index(axis);
            bin = self.builder.binary(Binary::Add, rows, index);
        }
        self.builder.binary_with(Binary::And, bin, self.analysis.request.bins - 1)
    }

    pub(super) fn add_to_value(&mut self, param: ParamId, offset: u32, shift: Option<Value>, amount: Value) {
        let bin = self.bin();
        let shift = shift.map(|shift| self.value(shift));
        let target = Access { offsets: vec![offset], shift, ..self.new_access(self.adjoint_param(param), vec![bin]) };
        if let Some(sums) = self.analysis.sums(param.index()) {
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
            let tape = Scalar::ALL.iter().take_while(|&&ty| ty != self.analysis.kernel.ty(old)).count();
            heights[tape] += 1;
            (old, tape, heights[tape] - 1)
        });
        (cells.collect(), heights.into_iter().fold(0, i32::max))
    }

    /// Stores a value to a row of the current frame, or loads from there if `stored` is `None`.
    fn tape_op(&mut self, tape: usize, row: i32, stored: Option<Value>) -> Op {
        let row = self.builder.binary_with(Binary::Add, self.top, row);
        if self.analysis.function.is_some() {
            let local = self.local_tape(tape);
            return stored.map_or(Op::LocalLoad(local, row), |value| Op::LocalStore(local, row, value));
        }
        let column = self.builder.pure(Op::ThreadIndex(0), Scalar::I32);
        let cell = self.new_access(self.analysis.extra(2 + tape), vec![row, column]);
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
            let missing = self.builder.value(self.analysis.kernel.ty(old));
            self.missing.push((missing, old));
            self.saved.insert(old, missing);
        }
        for (old, tape, row) in cells {
            let load = self.tape_op(tape, row, None);
            self.saved.insert(old, self.builder.emit(load, &[self.analysis.kernel.ty(old)])[0]);
        }
    }

    pub(super) fn report_height(&mut self) {
        let first = self.builder.constant(Scalar::I32, 0);
        let height = self.new_access(self.analysis.extra(1), vec![first]);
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
