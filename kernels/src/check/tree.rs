//! The checked body of one instance of a function: names resolved, and a type on every expression.

use std::ops::Range;

use crate::resolve::FunctionId;
use crate::source::Span;
use crate::syntax::ast::{BinaryOp, Literal, TemplatePiece, UnaryOp};
use crate::types::Type;

/// A function with all its generic arguments, those of its `impl` block first.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct InstanceKey {
    pub function: FunctionId,
    pub generics: Vec<Type>,
}

pub(crate) struct Body {
    pub params: Vec<Pattern>,
    pub output: TypeId,
    /// Whether the signature leaves part of a type for the body to infer.
    pub has_inferred_signature: bool,
    pub value: Expr,
    pub types: Vec<Type>,
    pub callees: Vec<Callee>,
    /// Whether each local may change.
    pub mutable: Vec<bool>,
    /// Every mention of a local, in the order of the text.
    pub mentions: Vec<LocalId>,
    pub builtin: bool,
}

/// An index into `Body::types`.
pub(crate) type TypeId = usize;
/// An index into `Body::callees`.
pub(crate) type CalleeId = usize;
pub(crate) type LocalId = usize;
/// How many loops and labelled blocks, in this function or closure, enclose the one that is meant.
pub(crate) type Depth = usize;

/// `T` is how types are held, which differs while they are being inferred.
#[derive(Clone, Debug)]
pub(crate) enum Callee<T = Type> {
    Function(FunctionId, Vec<T>),
    /// A primitive operator on scalars. So is `Binary`, except that `==` and `!=` take any type.
    Unary(UnaryOp),
    Binary(BinaryOp),
    /// With its generic arguments.
    Intrinsic(Intrinsic, Vec<T>),
}

pub(crate) struct Expr {
    pub kind: Kind,
    pub ty: TypeId,
    pub span: Span,
}

pub(crate) enum Kind {
    Literal(Literal),
    Zero,
    Local(LocalId),
    /// What a `&mut` refers to.
    Deref(Box<Expr>),
    Borrow(Box<Expr>),
    /// A field, a component or a column, by position.
    Part(Box<Expr>, usize),
    /// Like `Part`, with a position that is computed at run time.
    Index(Box<Expr>, Box<Expr>),
    /// An element of an array. The scalars of the index expressions are the indices.
    Element(Box<Expr>, Vec<Expr>),
    /// An entry of a sparse matrix. The expression is the call that locates it, whose first argument is the matrix.
    Entry(Box<Expr>),
    /// The parts of a composite in the order written, with their positions, and the `..base` that supplies the others.
    Compose(Vec<(usize, Expr)>, Option<Box<Expr>>),
    Repeat(Box<Expr>),
    Swizzle(Box<Expr>, Vec<usize>),
    /// A receiver is borrowed if the callee takes `&mut self`.
    Call(CalleeId, Vec<Expr>),
    /// A closure, as the variables that it captures.
    Closure(Vec<LocalId>),
    CallClosure(Box<ClosureCall>),
    /// `&&` or `||`
    Lazy(BinaryOp, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>),
    Assign(Box<Expr>, Box<Expr>),
    /// `place op= value`
    Update {
        op: BinaryOp,
        callee: CalleeId,
        place: Box<Expr>,
        value: Box<Expr>,
    },
    Let(Pattern, Option<Box<Expr>>),
    /// Its value is the last expression's.
    Sequence(Vec<Expr>),
    Labelled(Box<Expr>),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    Loop(Box<Loop>),
    Break(Depth, Option<Box<Expr>>),
    Continue(Depth),
    Return(Option<Box<Expr>>),
    Panic(Vec<TemplatePiece>, Vec<Expr>),
    Print(Vec<TemplatePiece>, Vec<Expr>),
    CompileError(String),
}

/// A call of a closure, with a copy of its body that was checked for these arguments.
pub(crate) struct ClosureCall {
    pub closure: Expr,
    pub arguments: Vec<Expr>,
    pub code: ClosureBody,
}

/// Its locals and types are those of the function that holds the call. `return` leaves it, and no `break` can.
pub(crate) struct ClosureBody {
    /// A local for each of the closure's references, which stands for the captured variable itself.
    pub captures: Vec<LocalId>,
    pub params: Vec<Pattern>,
    pub value: Expr,
}

pub(crate) struct Loop {
    pub header: Header,
    pub body: Expr,
    /// The part of `Body::mentions` that lies in the loop.
    pub mentions: Range<usize>,
    /// Locals from this one on are declared in the loop.
    pub first_local: LocalId,
}

pub(crate) enum Header {
    Forever,
    While(Expr),
    /// The adapters apply in order. The pattern takes an index before the item for each `enumerate`.
    For {
        pattern: Pattern,
        source: Source,
        adapters: Vec<Adapter>,
    },
}

pub(crate) enum Source {
    Range {
        start: Expr,
        end: Expr,
        inclusive: bool,
    },
    /// The items of a `[T; N]`.
    Items(Expr),
    /// The columns and values in a row of a sparse matrix.
    Row(Expr),
}

pub(crate) enum Adapter {
    Reverse,
    StepBy(Expr),
    Enumerate,
}

pub(crate) struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone)]
pub(crate) struct Pattern {
    pub kind: PatternKind,
    pub ty: TypeId,
    pub span: Span,
}

#[derive(Clone)]
pub(crate) enum PatternKind {
    Wildcard,
    Bind(LocalId, Option<Box<Pattern>>),
    /// A single value is a range too, and `bool` is 0 or 1.
    Range(Range<i128>),
    Or(Vec<Pattern>),
    /// Patterns for some of the parts, by position.
    Parts(Vec<(usize, Pattern)>),
}

macro_rules! intrinsics {
    ($($variant:ident $name:literal $arity:literal,)*) => {
        /// What the built-ins call as `intrinsic::name(..)`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Intrinsic {
            $($variant,)*
        }

        impl Intrinsic {
            /// With the number of its arguments.
            pub fn from_name(name: &str) -> Option<(Intrinsic, usize)> {
                match name {
                    $($name => Some((Intrinsic::$variant, $arity)),)*
                    _ => None,
                }
            }
        }
    };
}

intrinsics! {
    Abs "abs" 1,
    Sqrt "sqrt" 1,
    Floor "floor" 1,
    Ceil "ceil" 1,
    Trunc "trunc" 1,
    RoundTiesEven "round_ties_even" 1,
    CountOnes "count_ones" 1,
    LeadingZeros "leading_zeros" 1,
    TrailingZeros "trailing_zeros" 1,
    Min "min" 2,
    Max "max" 2,
    MulHigh "mul_high" 2,
    MulAdd "mul_add" 3,
    LooseMulAdd "loose_mul_add" 3,
    Transmute "transmute" 1,
    Bits "bits" 0,
    IsSigned "is_signed" 0,
    IsFloat "is_float" 0,
    Differentiates "differentiates" 0,
    Order "order" 0,
    Default "default" 0,
    Near "near" 3,
    Derive "derive" 2,
    Shadow "shadow" 2,
    Perturbation "perturbation" 2,
    Scaled "scaled" 2,
    Gradient "gradient" 1,
    Jacobian "jacobian" 1,
    Hessian "hessian" 1,
    Remember "remember" 2,
    Recall "recall" 2,
    ThreadIndex "thread_index" 2,
    Len "len" 1,
    Dim "dim" 2,
    AtomicAdd "atomic_add" 2,
    AtomicMin "atomic_min" 2,
    AtomicMax "atomic_max" 2,
    AtomicExchange "atomic_exchange" 2,
    AtomicCompareExchange "atomic_compare_exchange" 3,
}
