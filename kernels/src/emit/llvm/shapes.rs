//! How each value varies across the lanes of a vector.
//!
//! In the interior of a row more is known than at its edges: a clamp picks its linear side, a wrapped index does not
//! wrap, and a test of the index comes out the same in every lane. Each such assumption is recorded, and `interior`
//! works out at run time how many threads it holds for.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Block, Inst, Kernel, Op, Unary, Value};
use crate::types::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// Each lane's value is the one before plus a stride, with wrapping. Only 32-bit integers have a stride but 0.
    Linear(i64),
    Varying,
}

pub(super) const UNIFORM: Shape = Shape::Linear(0);

const LARGEST_STRIDE: i64 = 1 << 20;
/// A constant period below this many strides leaves runs too short to be worth finding.
const SHORTEST_PERIOD: i128 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// The lanes lie along one row.
    Row,
    Interior,
    /// What the interior assumes, also of values that cannot be hoisted. This only guides guesses.
    Hopeful,
    /// The lanes may span rows.
    Packed,
    /// There is one lane.
    Scalar,
}

#[derive(Clone, Copy)]
pub(super) enum Assumption {
    /// A comparison keeps the result that it has in the first lane.
    SameResult,
    /// A minimum, a maximum or a select gives this operand.
    Gives(Value),
    /// A division, a remainder, a right shift or a low-bit mask keeps its quotient.
    SameQuotient,
    /// An element's indices are in bounds.
    InBounds,
}

pub(super) struct Shapes {
    shapes: Vec<Shape>,
    /// Whether a value follows from the launch and the thread alone, and is linear along a whole run of the interior.
    hoisted: Vec<bool>,
    pub assumptions: FxHashMap<Value, Assumption>,
}

impl Shapes {
    pub fn new(kernel: &Kernel, mode: Mode) -> Shapes {
        let hoisted = kernel.values.iter().map(|value| value.constant.is_some()).collect();
        let shapes = Shapes { shapes: vec![UNIFORM; kernel.values.len()], hoisted, assumptions: FxHashMap::default() };
        let mut analysis = Analysis { kernel, mode, shapes, seen: vec![false; kernel.values.len()], again: true };
        while std::mem::take(&mut analysis.again) {
            analysis.block(&kernel.body);
        }
        analysis.shapes
    }

    pub fn of(&self, value: Value) -> Shape {
        self.shapes[value.index()]
    }

    pub fn is_hoisted(&self, value: Value) -> bool {
        self.hoisted[value.index()]
    }

    /// The stride of a value that does not vary freely.
    pub fn stride(&self, value: Value) -> i64 {
        if let Shape::Linear(stride) = self.of(value) { stride } else { 0 }
    }

    /// Whether an element is known to be in bounds in every lane, running or not.
    pub fn is_proven(&self, element: Value) -> bool {
        self.assumptions.contains_key(&element)
    }
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    mode: Mode,
    shapes: Shapes,
    /// The loop arguments that have a shape yet.
    seen: Vec<bool>,
    /// Whether a loop's argument changed shape after its uses were seen.
    again: bool,
}

fn join(a: Shape, b: Shape) -> Shape {
    if a == b { a } else { Shape::Varying }
}

fn linear(stride: i64) -> Shape {
    if stride.abs() <= LARGEST_STRIDE { Shape::Linear(stride) } else { Shape::Varying }
}

impl Analysis<'_> {
    fn of(&self, value: Value) -> Shape {
        self.shapes.of(value)
    }

    fn block(&mut self, block: &Block) {
        for inst in &block.insts {
            let results: Vec<Shape> = match &inst.op {
                Op::If { condition, then, otherwise } => {
                    self.block(then);
                    self.block(otherwise);
                    let merged = then.yields.iter().zip(&otherwise.yields).map(|(&a, &b)| join(self.of(a), self.of(b)));
                    merged.map(|shape| if self.of(*condition) == UNIFORM { shape } else { Shape::Varying }).collect()
                }
                Op::Loop { init, last, body } => {
                    self.carry(&body.args, init);
                    self.block(body);
                    self.again |= self.carry(&body.args, &body.yields[1..]);
                    // Lanes that are still running agree on a counter, but they leave with different ones.
                    let together = last.iter().chain(&body.yields[..1]).all(|&value| self.of(value) == UNIFORM);
                    body.args.iter().map(|&arg| if together { self.of(arg) } else { Shape::Varying }).collect()
                }
                _ if inst.results.is_empty() => continue,
                _ => vec![self.plain(inst); inst.results.len()],
            };
            inst.results.iter().zip(results).for_each(|(result, shape)| self.shapes.shapes[result.index()] = shape);
        }
    }

    /// Widens each argument's shape to take in its source's, and tells whether any changed.
    fn carry(&mut self, args: &[Value], sources: &[Value]) -> bool {
        let mut changed = false;
        for (&arg, &source) in args.iter().zip(sources) {
            let is_first = !std::mem::replace(&mut self.seen[arg.index()], true);
            let shape = if is_first { self.of(source) } else { join(self.of(arg), self.of(source)) };
            changed |= std::mem::replace(&mut self.shapes.shapes[arg.index()], shape) != shape;
        }
        changed
    }

    fn plain(&mut self, inst: &Inst) -> Shape {
        let result = inst.results[0];
        let mut can_hoist = self.mode == Mode::Interior;
        let mut is_linear = true;
        inst.op.operands(|value| {
            can_hoist &= self.shapes.is_hoisted(value);
            is_linear &= self.of(value) != Shape::Varying;
        });
        can_hoist |= self.mode == Mode::Hopeful && inst.op.is_pure() && is_linear;
        let mut shape = self.exact(&inst.op, self.kernel.ty(result));
        let assumed = match inst.op {
            _ if !can_hoist => None,
            Op::Element { .. } => Some((shape, Assumption::InBounds)),
            _ if shape == Shape::Varying => self.assumed(&inst.op),
            _ => None,
        };
        if let Some((better, assumption)) = assumed {
            shape = better;
            self.shapes.assumptions.insert(result, assumption);
        }
        let is_computed = inst.op.is_pure() || matches!(inst.op, Op::Element { .. });
        self.shapes.hoisted[result.index()] = can_hoist && is_computed && shape != Shape::Varying;
        shape
    }

    /// The shape that holds wherever the vector lies.
    fn exact(&self, op: &Op, ty: Scalar) -> Shape {
        use Shape::{Linear, Varying};
        let mut all_uniform = true;
        op.operands(|value| all_uniform &= self.of(value) == UNIFORM);
        let factor = |value: Value| self.kernel.constant(value).map(|bits| i64::from(bits as i32));
        match *op {
            _ if self.mode == Mode::Scalar => UNIFORM,
            Op::ThreadIndex(_) if self.mode == Mode::Packed => Varying,
            Op::ThreadIndex(axis) => Linear((self.kernel.rank == Some(axis + 1)).into()),
            Op::Atomic(..) => Varying,
            Op::LocalLoad(local, _) if self.kernel.locals[local.index()].table.is_none() => Varying,
            _ if all_uniform => UNIFORM,
            Op::Element { ref indices, .. } => match indices.split_last().map(|(&last, rest)| (self.of(last), rest)) {
                Some((Linear(stride @ 1..), rest)) if rest.iter().all(|&index| self.of(index) == UNIFORM) => {
                    Linear(stride)
                }
                _ => Varying,
            },
            _ if !matches!(ty, Scalar::I32 | Scalar::U32) => Varying,
            Op::Cast(a) => self.of(a),
            Op::Select(condition, a, b) if self.of(condition) == UNIFORM => join(self.of(a), self.of(b)),
            Op::Unary(Unary::Neg | Unary::Not, a) => match self.of(a) {
                Linear(stride) => Linear(-stride),
                Varying => Varying,
            },
            Op::Binary(op, a, b) => match (op, self.of(a), self.of(b), factor(b)) {
                (Binary::Add, Linear(a), Linear(b), _) => linear(a + b),
                (Binary::Sub, Linear(a), Linear(b), _) => linear(a - b),
                (Binary::Mul, Linear(a), _, Some(factor)) => linear(a * factor),
                (Binary::Shl, Linear(a), _, Some(amount)) => linear(a << (amount & 31)),
                _ => Varying,
            },
            _ => Varying,
        }
    }

    /// A better shape for an operation on hoisted values, and what it takes for that to hold.
    fn assumed(&self, op: &Op) -> Option<(Shape, Assumption)> {
        let stride = |value: Value| self.shapes.stride(value);
        let steeper = |a: Value, b: Value| {
            let chosen = if stride(a).abs() >= stride(b).abs() { a } else { b };
            Some((self.of(chosen), Assumption::Gives(chosen)))
        };
        match *op {
            Op::Compare(..) => Some((UNIFORM, Assumption::SameResult)),
            Op::Binary(Binary::Min | Binary::Max, a, b) | Op::Select(_, a, b) => steeper(a, b),
            Op::Binary(op, a, b) if stride(a) > 0 && stride(b) == 0 => {
                let constant = self.kernel.constant(b).map(|bits| self.kernel.ty(b).to_integer(bits));
                let (shape, period) = match (op, constant) {
                    (Binary::Div, _) => (UNIFORM, constant),
                    (Binary::Rem, _) => (self.of(a), constant),
                    (Binary::Shr, Some(amount)) => (UNIFORM, Some(1 << (amount & 31))),
                    (Binary::And, Some(mask)) if mask & (mask + 1) != 0 => return None,
                    (Binary::And, _) => (self.of(a), constant.map(|mask| mask + 1)),
                    _ => return None,
                };
                let is_long = period.is_none_or(|period| period >= SHORTEST_PERIOD * i128::from(stride(a)));
                is_long.then_some((shape, Assumption::SameQuotient))
            }
            _ => None,
        }
    }
}
