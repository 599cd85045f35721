//! The IR builder. It does constant folding, simplification and common subexpression elimination as each instruction is
//! added.

use rustc_hash::FxHashMap;

use super::{Binary, Block, Compare, Inst, MessageId, Op, Param, Unary, Value, ValueInfo};
use crate::source::Span;
use crate::types::Scalar;

/// A branch is worth turning into selects if both its arms together cost no more than this many simple instructions.
const SPECULATION_BUDGET: usize = 24;

pub(crate) struct Builder {
    /// Given to each instruction that is added.
    pub span: Span,
    values: Vec<ValueInfo>,
    /// The defining operation of each value that comes from a pure one.
    definitions: FxHashMap<Value, Op>,
    constants: FxHashMap<(Scalar, u64), Value>,
    /// Instructions that read only the launch or the thread's index. Each is emitted once, at the top of the kernel.
    prelude: Vec<Inst>,
    open: Vec<OpenBlock>,
    /// The visible values that need not be computed again, and their keys in order.
    known: FxHashMap<Key, Value>,
    known_order: Vec<Key>,
    added: usize,
}

/// The lookup key of a known value. The scalar is the value's type.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    /// It is the first result of this operation.
    Result(Op, Scalar),
    /// It was given to `remember` with these values.
    Remembered(Vec<Value>, Scalar),
}

struct OpenBlock {
    insts: Vec<Inst>,
    /// A condition whose value is known inside.
    fact: Option<(Value, bool)>,
    known: usize,
    first_value: usize,
}

/// The instructions of a block that has been closed.
pub(crate) struct Region {
    pub insts: Vec<Inst>,
    first_value: usize,
}

/// A point in the current block to roll back to.
pub(crate) struct Checkpoint {
    insts: usize,
    known: usize,
    added: usize,
}

impl Builder {
    pub fn new() -> Builder {
        Builder {
            span: Span::default(),
            values: Vec::new(),
            definitions: FxHashMap::default(),
            constants: FxHashMap::default(),
            prelude: Vec::new(),
            open: vec![OpenBlock { insts: Vec::new(), fact: None, known: 0, first_value: 0 }],
            known: FxHashMap::default(),
            known_order: Vec::new(),
            added: 0,
        }
    }

    pub fn finish(mut self) -> (Vec<ValueInfo>, Block) {
        self.prelude.append(&mut self.open[0].insts);
        (self.values, Block { insts: self.prelude, ..Block::default() })
    }

    /// How many instructions have been added.
    pub fn size(&self) -> usize {
        self.added
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn ty(&self, value: Value) -> Scalar {
        self.values[value.index()].ty
    }

    pub fn bits(&self, value: Value) -> Option<u64> {
        self.values[value.index()].constant
    }

    pub fn definition(&self, value: Value) -> Option<&Op> {
        self.definitions.get(&value)
    }

    /// A condition's value, if it is constant or an enclosing branch has tested it.
    pub fn truth(&self, condition: Value) -> Option<bool> {
        let (condition, positive) = self.without_not(condition);
        let tested = || self.open.iter().rev().take(8).filter_map(|block| block.fact).find(|fact| fact.0 == condition);
        self.bits(condition)
            .map(|bits| bits != 0)
            .or_else(|| tested().map(|fact| fact.1))
            .map(|truth| truth == positive)
    }

    pub(super) fn without_not(&self, condition: Value) -> (Value, bool) {
        match self.definition(condition) {
            Some(Op::Unary(Unary::Not, inner)) => (*inner, false),
            _ => (condition, true),
        }
    }

    /// A value that the caller will make a block's argument.
    pub fn value(&mut self, ty: Scalar) -> Value {
        self.values.push(ValueInfo { ty, constant: None });
        Value(self.values.len() as u32 - 1)
    }

    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        *self.constants.entry((ty, bits)).or_insert_with(|| {
            self.values.push(ValueInfo { ty, constant: Some(bits) });
            Value(self.values.len() as u32 - 1)
        })
    }

    pub fn integer(&mut self, ty: Scalar, value: impl Into<i128>) -> Value {
        self.constant(ty, ty.wrap(value.into()))
    }

    pub fn float(&mut self, ty: Scalar, value: f64) -> Value {
        self.constant(ty, ty.round(value))
    }

    /// Whether it is a float, and the constant 0 of either sign.
    pub fn is_zero(&self, value: Value) -> bool {
        let ty = self.ty(value);
        ty.is_float() && self.bits(value).is_some_and(|bits| ty.to_f64(bits) == 0.0)
    }

    pub fn boolean(&mut self, truth: bool) -> Value {
        self.constant(Scalar::Bool, truth.into())
    }

    /// Adds an instruction without simplifying it.
    pub fn emit(&mut self, op: Op, types: &[Scalar]) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        self.push(Inst { op, results: results.clone(), span: self.span });
        results
    }

    fn push(&mut self, inst: Inst) {
        self.added += 1;
        self.current().push(inst);
    }

    fn current(&mut self) -> &mut Vec<Inst> {
        &mut self.open.last_mut().expect("the root block stays open").insts
    }

    /// Adds an idempotent instruction, unless an equal one is visible.
    pub fn emit_once(&mut self, op: Op, types: &[Scalar]) -> Vec<Value> {
        let mut key = op.clone();
        match &mut key {
            Op::Element { message, .. } => *message = MessageId(0),
            Op::Assert { message, values, .. } => (*message, *values) = (MessageId(0), Vec::new()),
            _ => {}
        }
        let key = Key::Result(key, types.first().copied().unwrap_or(Scalar::Bool));
        if let Some(first) = self.known.get(&key) {
            return (first.0..).take(types.len()).map(Value).collect();
        }
        let results = self.emit(op, types);
        self.known.insert(key.clone(), results.first().copied().unwrap_or(Value(0)));
        self.known_order.push(key);
        results
    }

    /// Adds an instruction that is copied from other code and has no blocks, and simplifies it as far as its kind
    /// allows.
    pub fn add(&mut self, op: Op, types: &[Scalar], params: &[Param]) -> Vec<Value> {
        match op {
            _ if op.is_pure() => vec![self.pure(op, types[0])],
            Op::Assert { condition, message, values } => {
                self.assert(condition, message, values);
                Vec::new()
            }
            Op::Element { .. } | Op::Argument(..) => self.emit_once(op, types),
            Op::Load(ref access) if !params[access.array.index()].mutable => self.emit_once(op, types),
            _ => self.emit(op, types),
        }
    }

    /// Lets `recall` find a value by the same key, wherever an instruction that is added now would be visible.
    pub fn remember(&mut self, key: Vec<Value>, value: Value) -> Value {
        let key = Key::Remembered(key, self.ty(value));
        if !self.known.contains_key(&key) {
            self.known.insert(key.clone(), value);
            self.known_order.push(key);
        }
        value
    }

    pub fn recall(&self, key: Vec<Value>, otherwise: Value) -> Value {
        self.known.get(&Key::Remembered(key, self.ty(otherwise))).copied().unwrap_or(otherwise)
    }

    pub fn pure(&mut self, op: Op, ty: Scalar) -> Value {
        if op.is_launch_data() {
            let key = Key::Result(op.clone(), ty);
            if let Some(&value) = self.known.get(&key) {
                return value;
            }
            let value = self.value(ty);
            self.prelude.push(Inst { op: op.clone(), results: vec![value], span: self.span });
            self.definitions.insert(value, op);
            self.known.insert(key, value);
            return value;
        }
        if let Some(value) = self.fold(&op, ty).or_else(|| self.simplify(&op, ty)) {
            return value;
        }
        let value = self.emit_once(op.clone(), &[ty])[0];
        self.definitions.insert(value, op);
        value
    }

    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.pure(Op::Unary(op, a), self.ty(a))
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.pure(Op::Binary(op, a, b), self.ty(a))
    }

    /// With an integer constant as the second operand.
    pub fn binary_with(&mut self, op: Binary, a: Value, b: impl Into<i128>) -> Value {
        let b = self.integer(self.ty(a), b);
        self.binary(op, a, b)
    }

    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.pure(Op::Compare(op, a, b), Scalar::Bool)
    }

    pub fn compare_with(&mut self, op: Compare, a: Value, b: impl Into<i128>) -> Value {
        let b = self.integer(self.ty(a), b);
        self.compare(op, a, b)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.pure(Op::Select(condition, a, b), self.ty(a))
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    pub fn assert(&mut self, condition: Value, message: MessageId, values: Vec<Value>) {
        if self.truth(condition) != Some(true) {
            self.emit_once(Op::Assert { condition, message, values }, &[]);
        }
    }

    /// Starts a nested block, in which a condition may be known to have a value.
    pub fn open(&mut self, fact: Option<(Value, bool)>) {
        let fact = fact.map(|(condition, truth)| {
            let (condition, positive) = self.without_not(condition);
            (condition, truth == positive)
        });
        self.open.push(OpenBlock {
            insts: Vec::new(),
            fact,
            known: self.known_order.len(),
            first_value: self.values.len(),
        });
    }

    pub fn close(&mut self) -> Region {
        let block = self.open.pop().expect("a block is open");
        self.forget(block.known);
        Region { insts: block.insts, first_value: block.first_value }
    }

    fn forget(&mut self, known: usize) {
        for key in self.known_order.drain(known..) {
            self.known.remove(&key);
        }
    }

    pub fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint { insts: self.current().len(), known: self.known_order.len(), added: self.added }
    }

    pub fn roll_back(&mut self, checkpoint: Checkpoint) {
        self.current().truncate(checkpoint.insts);
        self.forget(checkpoint.known);
        self.added = checkpoint.added;
    }

    /// Adds a branch, or selects if its arms are cheap, and merges each pair of values. `None` stands for a value that
    /// will not be used.
    pub fn finish_if(&mut self, condition: Value, arms: [Region; 2], pairs: &[[Option<Value>; 2]]) -> Vec<Value> {
        let cost =
            arms.iter().flat_map(|arm| &arm.insts).try_fold(0, |sum, inst| Some(sum + self.speculation_cost(inst)?));
        let is_flat = cost.is_some_and(|cost| cost <= SPECULATION_BUDGET);
        let first_inner = arms[0].first_value;
        let mut merged = vec![None; pairs.len()];
        if is_flat {
            for (arm, taken) in arms.into_iter().zip([true, false]) {
                arm.insts.into_iter().for_each(|inst| self.speculate(inst, condition, taken));
            }
        } else {
            let [mut then, mut otherwise] = arms.map(|arm| Block { insts: arm.insts, ..Block::default() });
            let mut results = Vec::new();
            for (pair, merged) in pairs.iter().zip(&mut merged) {
                let is_inner = |value: &&Value| value.index() >= first_inner && self.bits(**value).is_none();
                let Some(ty) = pair.iter().flatten().find(is_inner).map(|&value| self.ty(value)) else { continue };
                let zero = self.constant(ty, 0);
                then.yields.push(pair[0].unwrap_or(zero));
                otherwise.yields.push(pair[1].unwrap_or(zero));
                results.push(*merged.insert(self.value(ty)));
            }
            self.push(Inst { op: Op::If { condition, then, otherwise }, results, span: self.span });
        }
        let select = |(pair, merged): (&[Option<Value>; 2], Option<Value>)| match (merged, *pair) {
            (Some(value), _) | (_, [Some(value), None] | [None, Some(value)]) => value,
            (_, [Some(a), Some(b)]) => self.select(condition, a, b),
            (_, [None, None]) => condition,
        };
        pairs.iter().zip(merged).map(select).collect()
    }

    fn speculation_cost(&self, inst: &Inst) -> Option<usize> {
        match inst.op {
            Op::Binary(Binary::Div | Binary::Rem, _, divisor) if self.ty(divisor).is_integer() => Some(20),
            Op::Binary(Binary::Div, ..) | Op::Unary(Unary::Sqrt, _) => Some(8),
            Op::Assert { .. } => Some(1),
            _ => inst.op.is_pure().then_some(1),
        }
    }

    /// Moves an instruction out of an arm that runs when the condition is `taken`.
    fn speculate(&mut self, mut inst: Inst, tested: Value, taken: bool) {
        if let Op::Assert { condition, .. } = &mut inst.op {
            let skipped = if taken { self.not(tested) } else { tested };
            *condition = self.binary(Binary::Or, skipped, *condition);
        }
        self.current().push(inst);
    }

    /// Adds a loop. Each carried value is given as its initial value, its block argument and its next value.
    pub fn finish_loop(
        &mut self,
        body: Region,
        count: Option<(Value, Value)>,
        again: Value,
        carried: &[[Value; 3]],
    ) -> Vec<Value> {
        let column = |column: usize| carried.iter().map(move |values| values[column]);
        let body = Block {
            args: column(1).chain(count.map(|(_, counter)| counter)).collect(),
            insts: body.insts,
            yields: std::iter::once(again).chain(column(2)).collect(),
        };
        let types: Vec<_> = column(0).map(|value| self.ty(value)).collect();
        let results =
            self.emit(Op::Loop { init: column(0).collect(), last: count.map(|(last, _)| last), body }, &types);
        let result = |([init, arg, next], result): (&[Value; 3], Value)| if next == arg { *init } else { result };
        carried.iter().zip(results).map(result).collect()
    }
}
