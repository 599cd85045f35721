//! Rewrites a kernel for one shard's rows. Its `tid()`, `dim()` and indices still refer to the whole arrays, and the
//! slab's bounds check catches an index beyond the halo.

use rustc_hash::FxHashMap;

use super::{Division, Window};
use crate::diagnostic::Diagnostic;
use crate::ir::{
    Binary, Block, Compare, Format, Inst, Kernel, Message, MessageId, Op, Param, ParamId, Piece, Value, ValueInfo,
};
use crate::passes::rebuild::rebuild;
use crate::passes::{AccessPattern, usage};
use crate::source::Span;
use crate::types::{Scalar, Type};

/// Each printed line starts with its thread's indices between two of these, so that shards' lines can be put in order.
pub const LINE_MARK: char = '\u{1}';

pub struct Localised {
    /// It takes one more parameter: an `i32` that `Division::Rows` adds to the thread's index along its axis.
    pub kernel: Kernel,
    checks: FxHashMap<MessageId, Check>,
}

/// A message whose first values are indices into a slab.
struct Check {
    param: usize,
    original: MessageId,
    /// Whether the row may have been moved by a period.
    wraps: bool,
}

impl Localised {
    /// The error for a fault, in terms of the whole arrays.
    pub fn fault(&self, windows: &[Option<Window>], message: MessageId, thread: &[i32], values: &[u64]) -> Diagnostic {
        let check = self.checks.get(&message).and_then(|check| Some((check, windows[check.param].as_ref()?)));
        let Some((check, window)) = check else { return self.kernel.fault(message, thread, values) };
        let mut index: Vec<i32> = values[..window.shape.len()].iter().map(|&bits| bits as i32).collect();
        let row = i64::from(index[window.axis]) + window.held.start;
        index[window.axis] = if check.wraps { row.rem_euclid(window.rows()) } else { row } as i32;
        let values = index.iter().map(|&at| u64::from(at as u32)).chain(window.shape.iter().map(|&dim| dim as u64));
        let error = self.kernel.fault(check.original, thread, &values.collect::<Vec<_>>());
        if index.iter().zip(&window.shape).any(|(&at, &dim)| !(0..dim as i32).contains(&at)) {
            return error;
        }
        let Window { axis, owned, held, .. } = window;
        let index = if let [only] = index[..] { only.to_string() } else { format!("{index:?}") };
        let message = format!("index {index} of `{}` is beyond the halo", self.kernel.params[check.param].name);
        Diagnostic { message, ..error }
            .note(format!("along axis {axis}, the thread's shard owns {owned:?}, and with its halo holds {held:?}"))
            .help("in `[shard]`, give the entity a wider `halo`, or `periodic = true` if its indices wrap")
    }
}

pub fn localise(kernel: &Kernel, windows: &[Option<Window>], division: Division) -> Localised {
    let mut rewriter = Rewriter {
        kernel: kernel.clone(),
        windows,
        division,
        is_written: usage(kernel).iter().map(|usage| usage.writes() != AccessPattern::Nothing).collect(),
        checks: FxHashMap::default(),
        deferred: FxHashMap::default(),
        needs: FxHashMap::default(),
        insts: Vec::new(),
        span: Span::default(),
    };
    rewriter.kernel.params.push(Param {
        name: "_first".into(),
        element: Type::I32,
        rank: 0,
        mutable: false,
        shape: None,
    });
    let body = rewriter.block(&kernel.body.insts);
    let Rewriter { mut kernel, checks, .. } = rewriter;
    kernel.body.insts = body;
    rebuild(&mut kernel, &|_, _, _| None);
    Localised { kernel, checks }
}

struct Rewriter<'a> {
    kernel: Kernel,
    windows: &'a [Option<Window>],
    division: Division,
    is_written: Vec<bool>,
    checks: FxHashMap<MessageId, Check>,
    /// For `Division::Everywhere`: the elements whose lookup is deferred, and done only if this shard has them.
    deferred: FxHashMap<Value, Deferred>,
    /// For each value, the deferred elements that it is computed from.
    needs: FxHashMap<Value, Vec<Value>>,
    insts: Vec<Inst>,
    span: Span,
}

#[derive(Clone)]
struct Deferred {
    is_here: Value,
    element: Op,
    require_here: Op,
}

impl Rewriter<'_> {
    fn value(&mut self, ty: Scalar, constant: Option<u64>) -> Value {
        self.kernel.values.push(ValueInfo { ty, constant });
        Value(self.kernel.values.len() as u32 - 1)
    }

    fn integer(&mut self, value: i64) -> Value {
        self.value(Scalar::I32, Some(Scalar::I32.wrap(value.into())))
    }

    fn push(&mut self, op: Op, results: Vec<Value>) {
        self.insts.push(Inst { op, results, span: self.span });
    }

    fn emit(&mut self, op: Op, ty: Scalar) -> Value {
        let result = self.value(ty, None);
        self.push(op, vec![result]);
        result
    }

    fn with(&mut self, op: Binary, a: Value, b: i64) -> Value {
        let b = self.integer(b);
        self.emit(Op::Binary(op, a, b), Scalar::I32)
    }

    fn is_less(&mut self, a: Value, b: i64) -> Value {
        let b = self.integer(b);
        self.emit(Op::Compare(Compare::Lt, a, b), Scalar::Bool)
    }

    fn is_within(&mut self, index: Value, range: std::ops::Range<i64>) -> Value {
        let distance = self.with(Binary::Sub, index, range.start);
        let distance = self.emit(Op::Cast(distance), Scalar::U32);
        let len = self.value(Scalar::U32, Some((range.end - range.start) as u64));
        self.emit(Op::Compare(Compare::Lt, distance, len), Scalar::Bool)
    }

    fn message(&mut self, pieces: Vec<Piece>, span: Span) -> MessageId {
        self.kernel.messages.push(Message { pieces, span });
        MessageId(self.kernel.messages.len() as u32 - 1)
    }

    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Inst> {
        let outer = std::mem::take(&mut self.insts);
        let span = self.span;
        build(self);
        self.span = span;
        std::mem::replace(&mut self.insts, outer)
    }

    fn block(&mut self, insts: &[Inst]) -> Vec<Inst> {
        self.nested(|this| {
            for (position, inst) in insts.iter().enumerate() {
                this.span = inst.span;
                if let (Op::Element { array, indices, .. }, Division::FirstElement(first)) = (&inst.op, this.division)
                    && let Some(window) = this.windows[array.index()].as_ref().filter(|_| inst.results[0] == first)
                {
                    // Clamp the row, since some shard must own an out-of-bounds index to report it.
                    let row = this.with(Binary::Max, indices[window.axis], 0);
                    let row = this.with(Binary::Min, row, window.rows() - 1);
                    let condition = this.is_within(row, window.owned.clone());
                    let insts = this.nested(|this| insts[position..].iter().for_each(|inst| this.inst(inst)));
                    let then = Block { insts, ..Block::default() };
                    return this.push(Op::If { condition, then, otherwise: Block::default() }, Vec::new());
                }
                this.inst(inst);
            }
        })
    }

    fn inst(&mut self, inst: &Inst) {
        self.span = inst.span;
        let mut op = inst.op.clone();
        let mut needs = Vec::<Value>::new();
        let windows = self.windows;
        op.operands(|value| needs.extend(self.needs.get(&value).into_iter().flatten()));
        needs.sort_unstable();
        needs.dedup();
        match &mut op {
            Op::ThreadIndex(axis) => op = self.thread_index(*axis),
            Op::Dim(array, axis) if let Some(window) = &windows[array.index()] => {
                op = Op::Cast(self.integer(window.shape[usize::from(*axis)] as i64));
            }
            Op::Element { array, indices, message } if let Some(window) = &windows[array.index()] => {
                return self.element(*array, window, indices, *message, inst.results[0]);
            }
            Op::Print(message, values) => self.mark_line(message, values),
            op if let Some(element) = op.access().map(|it| it.element).filter(|it| self.deferred.contains_key(it)) => {
                return self.access_if_here(inst, element, &needs);
            }
            op => op.blocks_mut().for_each(|block| block.insts = self.block(&block.insts)),
        }
        if !needs.is_empty() {
            self.needs.extend(inst.results.iter().map(|&result| (result, needs.clone())));
        }
        self.push(op, inst.results.clone());
    }

    fn thread_index(&mut self, axis: u8) -> Op {
        if !matches!(self.division, Division::Rows { axis: divided, .. } if divided == axis) {
            return Op::ThreadIndex(axis);
        }
        let first = Op::Argument(ParamId(self.kernel.params.len() as u32 - 1), 0, None);
        Op::Binary(Binary::Add, self.emit(Op::ThreadIndex(axis), Scalar::I32), self.emit(first, Scalar::I32))
    }

    fn mark_line(&mut self, message: &mut MessageId, values: &mut Vec<Value>) {
        let mut pieces = vec![Piece::Text(LINE_MARK.into())];
        for axis in 0..self.kernel.rank.unwrap_or(0) {
            let index = self.thread_index(axis);
            values.insert(axis.into(), self.emit(index, Scalar::I32));
            pieces.push(Piece::Value(Type::I32, Format { zeros: true, width: 10, ..Format::default() }));
        }
        let original = self.kernel.messages[message.index()].clone();
        *message = self.message([pieces, vec![Piece::Text(LINE_MARK.into())], original.pieces].concat(), original.span);
    }

    fn check(&mut self, array: ParamId, original: MessageId, wraps: bool) -> MessageId {
        let holes = 2 * usize::from(self.kernel.params[array.index()].rank);
        let pieces = vec![Piece::Value(Type::I32, Format::default()); holes];
        let message = self.message(pieces, self.kernel.messages[original.index()].span);
        self.checks.insert(message, Check { param: array.index(), original, wraps });
        message
    }

    fn element(&mut self, array: ParamId, window: &Window, whole: &[Value], original: MessageId, result: Value) {
        let axis = window.axis;
        let held = &window.held;
        let is_everywhere = self.division == Division::Everywhere;
        let mut indices = whole.to_vec();
        indices[axis] = self.with(Binary::Sub, whole[axis], held.start);
        let message = self.check(array, original, false);
        let values = indices.repeat(2);
        for checked in (0..whole.len()).filter(|&checked| is_everywhere || window.periodic && checked == axis) {
            let condition = self.is_within(whole[checked], 0..window.shape[checked] as i64);
            self.push(Op::Assert { condition, message, values: values.clone() }, Vec::new());
        }
        // Wrap a row by a period only if it is not held directly, so that an owned row never maps to its halo copy.
        let row = indices[axis];
        if held.start < 0 {
            let is_held = self.is_less(row, held.end - held.start);
            let moved = self.with(Binary::Sub, row, window.rows());
            indices[axis] = self.emit(Op::Select(is_held, row, moved), Scalar::I32);
        }
        if held.end > window.rows() {
            let is_before = self.is_less(row, 0);
            let moved = self.with(Binary::Add, row, window.rows());
            indices[axis] = self.emit(Op::Select(is_before, moved, indices[axis]), Scalar::I32);
        }
        let row = indices[axis];
        let element = Op::Element { array, indices, message: self.check(array, original, window.periodic) };
        if !is_everywhere {
            return self.push(element, vec![result]);
        }
        // A halo does not reflect this thread's own writes, so a written array is read only in owned rows.
        let rows = if self.is_written[array.index()] { &window.owned } else { held };
        let is_here = self.is_within(row, rows.start - held.start..rows.end - held.start);
        let require_here = Op::Assert { condition: is_here, message, values };
        self.deferred.insert(result, Deferred { is_here, element, require_here });
    }

    /// A load gives zeros on a shard that lacks the element. It is a fault only to write a value that is computed from
    /// them.
    fn access_if_here(&mut self, inst: &Inst, element: Value, needs: &[Value]) {
        let deferred = self.deferred[&element].clone();
        let types: Vec<_> = inst.results.iter().map(|&result| self.kernel.ty(result)).collect();
        let [found, zeros] =
            [None, Some(0)].map(|bits| types.iter().map(|&ty| self.value(ty, bits)).collect::<Vec<_>>());
        let insts = self.nested(|this| {
            needs.iter().for_each(|need| this.push(this.deferred[need].require_here.clone(), Vec::new()));
            let position = this.emit(deferred.element, Scalar::I32);
            let mut op = inst.op.clone();
            op.operands_mut(|value| *value = if *value == element { position } else { *value });
            this.push(op, found.clone());
        });
        let then = Block { insts, yields: found, ..Block::default() };
        let otherwise = Block { yields: zeros, ..Block::default() };
        self.push(Op::If { condition: deferred.is_here, then, otherwise }, inst.results.clone());
        self.needs.extend(inst.results.iter().map(|&result| (result, vec![element])));
    }
}
