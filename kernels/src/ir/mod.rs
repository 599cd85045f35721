//! The intermediate representation: what one thread does, as scalar operations in structured SSA form.
//!
//! Calls are inlined, and vectors and structs are split into scalars, before a kernel gets here. The comments on
//! `Op` are the semantics that every device implements. No operation has undefined behaviour: the arithmetic is total,
//! so a device may run it in lanes that are switched off.

mod append;
mod builder;
mod display;
pub mod evaluate;
mod message;
mod simplify;
mod validate;

pub(crate) use append::Appender;
pub(crate) use builder::{Builder, Region};
pub use message::{Format, Message, Piece, Style};
pub use validate::validate;

use rustc_hash::FxHashSet;

use crate::diagnostic::Diagnostic;
use crate::source::{Sources, Span};
use crate::types::{Scalar, Type, comma_separated};

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}

handle! {
    /// A scalar: a constant, which is visible everywhere, or the result of an instruction or the argument of a block,
    /// which is visible from there to the end of that block, nested blocks included.
    Value
}
handle! {
    /// An index into `Kernel::params`.
    ParamId
}
handle! {
    /// An index into `Kernel::locals`.
    LocalId
}
handle! {
    /// An index into `Kernel::messages`.
    MessageId
}

/// One instance of a kernel, ready for a device.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    pub params: Vec<Param>,
    /// The launch rank that its `tid` calls need. If it has none, a launch may have any rank.
    pub rank: Option<u8>,
    /// Whether float operations may be fused, reordered and turned into refined reciprocals. `passes` does that, and
    /// only a GPU's driver goes further.
    pub fast_math: bool,
    /// Whether the first axis of its launch indexes the copies of a batch, which share no written data. `passes::stack`
    /// makes such kernels.
    pub is_stacked: bool,
    pub values: Vec<ValueInfo>,
    pub locals: Vec<Local>,
    pub messages: Vec<Message>,
    pub body: Block,
    pub sources: Sources,
}

/// An array, or a single value, which a device sees as an array of rank 0. Arrays are row-major, and a mutable one
/// overlaps no other parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    pub name: String,
    pub element: Type,
    pub rank: u8,
    pub mutable: bool,
    /// The shape that it has in every launch, if that is known, with 1 for the axes past its rank. A device may
    /// specialise on it.
    pub shape: Option<[i32; 4]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueInfo {
    pub ty: Scalar,
    /// A constant's bits.
    pub constant: Option<u64>,
}

/// A thread's local array: scalars that are indexed at run time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Local {
    pub ty: Scalar,
    pub len: u32,
    /// The contents, if it is a constant table, which is never stored to. Otherwise each thread has its own copy, and
    /// stores to an entry before it uses a load from there.
    pub table: Option<Vec<u64>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Block {
    pub args: Vec<Value>,
    pub insts: Vec<Inst>,
    pub yields: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    pub results: Vec<Value>,
    /// The user's code that it came from. For a built-in's code, that is the user's call.
    pub span: Span,
}

/// Some scalars of one array element. Their types are those of the values that are loaded or stored. A `bool` is one
/// byte, 0 or 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub array: ParamId,
    /// The result of an `Op::Element` on the same array.
    pub element: Value,
    /// An `i32` count of bytes to add to each offset. In any thread that gets here, it keeps the access aligned and
    /// inside the element.
    pub shift: Option<Value>,
    /// Bytes from the start of the element, ascending.
    pub offsets: Vec<u32>,
}

/// An operation. Only `Cast` (to and from `f32`), `Bitcast`, `Select`, control flow, memory and messages see `f16`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// This thread's `i32` index along an axis of the launch.
    ThreadIndex(u8),
    /// The `i32` length of an axis of an array.
    Dim(ParamId, u8),
    /// The scalar at a byte offset in a value parameter. It may have a shift, with the same rules as `Access::shift`.
    Argument(ParamId, u32, Option<Value>),
    Unary(Unary, Value),
    /// The operands and the result have one type.
    Binary(Binary, Value, Value),
    /// As in Rust, with `false < true`: a NaN is only ever `Ne`.
    Compare(Compare, Value, Value),
    /// `a * b + c` with one rounding.
    MulAdd(Value, Value, Value, Fusion),
    /// The second operand if the first is true, else the third.
    Select(Value, Value, Value),
    /// Rust's `as` to the result's type: integers wrap, floats saturate and NaN becomes 0. Never to `bool`, and from
    /// `bool` only to an integer.
    Cast(Value),
    /// The same bits as the result's type, which has the same size and is not `bool`.
    Bitcast(Value),
    /// The `i32` row-major position of an element, from an `i32` index for each axis. If any is out of bounds the
    /// thread faults, and the message's values are the indices followed by the array's shape.
    Element {
        array: ParamId,
        indices: Vec<Value>,
        message: MessageId,
    },
    /// One result for each offset.
    Load(Access),
    Store(Access, Vec<Value>),
    /// Adds each value to its scalar. No update is lost, and a thread sees its own.
    Accumulate(Access, Vec<Value>),
    /// An indivisible update of one scalar, with its earlier value as the result.
    Atomic(Atomic, Access, Value),
    /// An `i32` index, which is in bounds in a thread that gets here.
    LocalLoad(LocalId, Value),
    /// The index, then the value.
    LocalStore(LocalId, Value, Value),
    /// The thread faults unless the condition holds. It then touches no more memory.
    Assert {
        condition: Value,
        message: MessageId,
        values: Vec<Value>,
    },
    Print(MessageId, Vec<Value>),
    /// Runs one block. The results are what that block yields.
    If {
        condition: Value,
        then: Block,
        otherwise: Block,
    },
    /// A do-while loop: runs `body` at least once. The body yields a `bool`, whether to repeat, and then the
    /// loop-carried values. Those start as `init`, are the body's arguments, and end as the results.
    ///
    /// With `last`, an unsigned 32- or 64-bit integer, the loop is counted: the body has one more argument, after the
    /// carried ones, which counts from 0, and the iteration in which it equals `last` is the final one.
    Loop {
        init: Vec<Value>,
        last: Option<Value>,
        body: Block,
    },
}

/// The result has the operand's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Wraps for integers, and flips the sign of floats.
    Neg,
    /// Of integers and `bool`.
    Not,
    /// Of floats, as are the next seven.
    Abs,
    Sqrt,
    /// An estimate of `1 / sqrt(x)`, to a few ulp. Only in `fast_math` kernels. A device always gives the same result
    /// for the same operand.
    RecipSqrt,
    /// An estimate of `1 / x` for `f32`, with the same rules.
    Recip,
    Floor,
    Ceil,
    Trunc,
    RoundTiesEven,
    /// Of integers, as are the next two.
    CountOnes,
    LeadingZeros,
    TrailingZeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// Integers wrap, here and in `Sub` and `Mul`.
    Add,
    Sub,
    Mul,
    /// For integers `MIN / -1` is `MIN`, and `x / 0` is `x`: the fault comes from a separate `Assert`.
    Div,
    /// Of integers. `MIN % -1` and `x % 0` are 0.
    Rem,
    /// Of integers and `bool`, as are `Or` and `Xor`.
    And,
    Or,
    Xor,
    /// Of integers. The amount is taken modulo the width, here and in `Shr`.
    Shl,
    /// Keeps the sign of a signed integer.
    Shr,
    /// `if b < a || a.is_nan() { b } else { a }`
    Min,
    /// `if b > a || a.is_nan() { b } else { a }`
    Max,
    /// The upper half of the full product of two `u32` or two `u64`.
    MulHigh,
    /// Of `f32`: an estimate of `a / sqrt(b)³`, with the same rules as `Unary::RecipSqrt`.
    OverCubedRoot,
    /// Of floats: the value of the first operand, with the derivative of the second, which is called its model. This
    /// and the next three occur only in a kernel that is being differentiated.
    Modelled,
    /// The first operand, with the second as its shadow, or with none if they are the same value. Any earlier shadow
    /// ends here. `adjoint::shadow` explains shadows.
    Shadowed,
    /// How far to perturb values that are equal. It is the first operand, or the second if the function uses a result
    /// of this operation whose operands are the same value. `adjoint::shadow` explains why.
    Perturbation,
    /// The product, but 0 if the first operand is 0, whatever the second. It has the derivative of a product.
    Scaled,
}

/// Whether a `MulAdd` may round twice under `fast_math`, on a GPU that has no fused instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fusion {
    /// The source says `mul_add`, and may rely on the exact product, as `%` and `powf` do.
    Required,
    /// It is fused only for speed.
    Optional,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compare {
    Eq,
    Ne,
    Lt,
    Le,
}

/// Of any scalar, but a `bool` has no `Add`, `Min` or `Max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Add,
    /// `Binary::Min` of the stored value and the operand, in that order.
    Min,
    Max,
    Exchange,
    /// Stores the operand if the stored bits are those of this value.
    CompareExchange(Value),
    /// `Binary::And`, `Or` or `Xor`, for `&=`, `|=` and `^=`. Nothing may use the result, so a device is free to update
    /// the two halves of a scalar one after the other.
    Bitwise(Binary),
}

impl Atomic {
    /// The operation that combines the stored value with the operand, or `None` if the operand replaces it.
    pub fn combination(self) -> Option<Binary> {
        match self {
            Atomic::Add => Some(Binary::Add),
            Atomic::Min => Some(Binary::Min),
            Atomic::Max => Some(Binary::Max),
            Atomic::Bitwise(op) => Some(op),
            Atomic::Exchange | Atomic::CompareExchange(_) => None,
        }
    }
}

impl Kernel {
    pub fn ty(&self, value: Value) -> Scalar {
        self.values[value.index()].ty
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        self.values[value.index()].constant
    }

    /// A kernel with the same parameters and messages, and other code.
    pub(crate) fn with_code(&self, values: Vec<ValueInfo>, locals: Vec<Local>, body: Block) -> Kernel {
        Kernel {
            name: self.name.clone(),
            params: self.params.clone(),
            messages: self.messages.clone(),
            sources: self.sources.clone(),
            values,
            locals,
            body,
            ..*self
        }
    }

    /// For each value, whether it is launch-wide: it depends only on constants, arguments and shapes, and so is the
    /// same in every thread.
    pub fn launch_wide_values(&self) -> Vec<bool> {
        let mut launch_wide: Vec<bool> = self.values.iter().map(|value| value.constant.is_some()).collect();
        self.body.walk(&mut |inst| {
            let mut is_launch_wide = inst.op.is_pure() && !matches!(inst.op, Op::ThreadIndex(_));
            inst.op.operands(|value| is_launch_wide &= launch_wide[value.index()]);
            inst.results.iter().for_each(|result| launch_wide[result.index()] = is_launch_wide);
        });
        launch_wide
    }

    /// For each value, how many times it is an operand or is yielded.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.values.len()];
        self.body.walk(&mut |inst| {
            inst.op.operands(|value| uses[value.index()] += 1);
            inst.op.blocks().flat_map(|block| &block.yields).for_each(|value| uses[value.index()] += 1);
        });
        uses
    }

    /// The error for a fault of the thread with that index.
    pub fn fault(&self, message: MessageId, thread: &[i32], values: &[u64]) -> Diagnostic {
        let message = &self.messages[message.index()];
        let thread = match thread {
            [index] => index.to_string(),
            indices => format!("({})", comma_separated(indices)),
        };
        Diagnostic::error(message.render(values))
            .label(self.sources.locate(message.span), format!("in kernel `{}`, thread {thread}", self.name))
    }
}

impl Block {
    /// Visits every instruction, an outer one before those in it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Inst)) {
        for inst in &self.insts {
            visit(inst);
            inst.op.blocks().for_each(|block| block.walk(visit));
        }
    }

    /// The number of instructions, those of nested blocks included.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.walk(&mut |_| size += 1);
        size
    }

    /// Its arguments, and all the values that it and its nested blocks define.
    pub fn defined_values(&self) -> FxHashSet<Value> {
        let mut values: FxHashSet<Value> = self.args.iter().copied().collect();
        self.walk(&mut |inst| values.extend(inst.op.blocks().flat_map(|block| &block.args).chain(&inst.results)));
        values
    }

    /// Whether the test holds for an instruction here or in a nested block.
    pub fn any(&self, test: &impl Fn(&Op) -> bool) -> bool {
        self.insts.iter().any(|inst| test(&inst.op) || inst.op.blocks().any(|block| block.any(test)))
    }
}

/// One list of each operation's operands serves both the shared and the mutable visit.
macro_rules! visit_operands {
    ($op:expr, $visit:ident) => {{
        if let Op::Load(access) | Op::Store(access, _) | Op::Accumulate(access, _) | Op::Atomic(_, access, _) = $op {
            let Access { element, shift, .. } = access;
            $visit(element);
            shift.into_iter().for_each(&mut $visit);
        }
        match $op {
            Op::ThreadIndex(_) | Op::Dim(..) | Op::Argument(_, _, None) | Op::Load(_) => {}
            Op::Binary(_, a, b)
            | Op::Compare(_, a, b)
            | Op::LocalStore(_, a, b)
            | Op::Atomic(Atomic::CompareExchange(a), _, b) => [a, b].into_iter().for_each($visit),
            Op::Argument(_, _, Some(a))
            | Op::Unary(_, a)
            | Op::Cast(a)
            | Op::Bitcast(a)
            | Op::LocalLoad(_, a)
            | Op::Atomic(_, _, a)
            | Op::If { condition: a, .. } => $visit(a),
            Op::MulAdd(a, b, c, _) | Op::Select(a, b, c) => [a, b, c].into_iter().for_each($visit),
            Op::Element { indices: list, .. } | Op::Store(_, list) | Op::Accumulate(_, list) | Op::Print(_, list) => {
                list.into_iter().for_each($visit)
            }
            Op::Assert { condition, values, .. } => std::iter::once(condition).chain(values).for_each($visit),
            Op::Loop { init, last, .. } => init.into_iter().chain(last).for_each($visit),
        }
    }};
}

impl Op {
    /// Visits the values that the operation itself reads, not those that its blocks do.
    pub fn operands(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |value: &Value| visit(*value);
        visit_operands!(self, visit)
    }

    pub fn operand_list(&self) -> Vec<Value> {
        let mut list = Vec::new();
        self.operands(|value| list.push(value));
        list
    }

    pub fn operands_mut(&mut self, mut visit: impl FnMut(&mut Value)) {
        visit_operands!(self, visit)
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Op::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Op::Loop { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    pub fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match self {
            Op::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Op::Loop { body, .. } => [Some(body), None],
            _ => [None, None],
        };
        blocks.into_iter().flatten()
    }

    pub fn access(&self) -> Option<&Access> {
        match self {
            Op::Load(access) | Op::Store(access, _) | Op::Accumulate(access, _) | Op::Atomic(_, access, _) => {
                Some(access)
            }
            _ => None,
        }
    }

    /// Whether it has no operands, and reads only the launch's arguments or shapes, or the thread's index.
    pub fn is_launch_data(&self) -> bool {
        matches!(self, Op::ThreadIndex(_) | Op::Dim(..) | Op::Argument(_, _, None))
    }

    /// Whether it is a hardware estimate, whose last bits depend on the device.
    pub fn is_estimate(&self) -> bool {
        matches!(self, Op::Unary(Unary::RecipSqrt | Unary::Recip, _) | Op::Binary(Binary::OverCubedRoot, ..))
    }

    /// Whether its one result depends on nothing but its operands, the thread and the launch, and it cannot fault.
    pub fn is_pure(&self) -> bool {
        matches!(
            self,
            Op::ThreadIndex(_)
                | Op::Dim(..)
                | Op::Argument(_, _, None)
                | Op::Unary(..)
                | Op::Binary(..)
                | Op::Compare(..)
                | Op::MulAdd(..)
                | Op::Select(..)
                | Op::Cast(_)
                | Op::Bitcast(_)
        )
    }
}
