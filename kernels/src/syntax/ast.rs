//! The syntax tree. Unlike syn's it can be sent between threads, and has only what the language has.

use std::sync::Arc;

use crate::ir::Format;
use crate::source::{Source, Span};
use crate::types::Scalar;

#[derive(Clone, Debug)]
pub struct Ident {
    pub name: Arc<str>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Path {
    /// The `T` of `<T>::NAME`.
    pub root: Option<Box<Type>>,
    pub segments: Vec<Segment>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub ident: Ident,
    pub arguments: Vec<Type>,
}

impl Path {
    pub(crate) fn from_ident(ident: Ident) -> Path {
        Path { root: None, span: ident.span, segments: vec![Segment { ident, arguments: Vec::new() }] }
    }

    /// The name, if the path is nothing more.
    pub fn as_ident(&self) -> Option<&Ident> {
        match &self.segments[..] {
            [only] if self.root.is_none() && only.arguments.is_empty() => Some(&only.ident),
            _ => None,
        }
    }
}

/// A type, or a const generic argument.
#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    Path(Path),
    Reference {
        mutable: bool,
        target: Box<Type>,
    },
    Fixed(Box<Type>, Box<Expr>),
    Tuple(Vec<Type>),
    Const(Box<Expr>),
    /// `type_of!(expr)`
    Of(Box<Expr>),
    /// `_`
    Infer,
}

/// Parentheses have no node, but the span of the expression inside includes them.
#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Path(Path),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `a = b`, or `a += b` and its like.
    Assign(Option<BinaryOp>, Box<Expr>, Box<Expr>),
    Cast(Box<Expr>, Type),
    /// A tuple's fields are named `0`, `1` and so on.
    Field(Box<Expr>, Ident),
    Index(Box<Expr>, Box<Expr>),
    Call(Path, Vec<Expr>),
    /// A call of something that is not a path, as in `(self.f)(x)`.
    Invoke(Box<Expr>, Vec<Expr>),
    Closure(Arc<Closure>),
    Method(Box<Expr>, Segment, Vec<Expr>),
    Reference {
        mutable: bool,
        target: Box<Expr>,
    },
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    /// `[value; len]`
    Repeat(Box<Expr>, Box<Expr>),
    Struct {
        path: Path,
        fields: Vec<(Ident, Expr)>,
        rest: Option<Box<Expr>>,
    },
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Block(Option<Ident>, Block),
    If(Box<Expr>, Box<Expr>, Option<Box<Expr>>),
    Match(Box<Expr>, Vec<Arm>),
    /// `while`, or `loop` where there is no condition.
    While {
        label: Option<Ident>,
        condition: Option<Box<Expr>>,
        body: Box<Expr>,
    },
    For {
        label: Option<Ident>,
        pattern: Box<Pattern>,
        source: Box<Expr>,
        body: Box<Expr>,
    },
    Break(Option<Ident>, Option<Box<Expr>>),
    Continue(Option<Ident>),
    Return(Option<Box<Expr>>),
    /// `panic!`, and what a failed assertion does.
    Panic(Template),
    Print(Template),
    /// `format!`, which only procedures and scene expressions can evaluate.
    Format(Template),
    /// `_in_scope!(index, expr)`, whose names are those of another namespace. Only generated text can hold it.
    InScope(usize, Box<Expr>),
    /// `compile_error!`, which is an error only where constant conditions do not rule it out.
    CompileError(String),
    /// `_` as the target of an assignment.
    Discard,
}

#[derive(Clone, Debug)]
pub struct Closure {
    pub params: Vec<(Pattern, Option<Type>)>,
    pub output: Option<Type>,
    pub body: Expr,
    pub is_move: bool,
}

#[derive(Clone, Debug)]
pub enum Literal {
    Bool(bool),
    /// A minus sign before it is part of it.
    Integer(i128, Option<Scalar>),
    /// The digits are kept, so that they are rounded once, to the type that is inferred.
    Float(String, Option<Scalar>),
    /// Only scene expressions can use one.
    String(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    Not,
    Deref,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
}

impl BinaryOp {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "==", "!=", "<", "<=", ">", ">=", "&&", "||"]
            [self as usize]
    }

    /// The method that gives the operator its meaning for types other than scalars.
    pub(crate) fn method(self) -> &'static str {
        [
            "add", "sub", "mul", "div", "rem", "bitand", "bitor", "bitxor", "shl", "shr", "eq", "ne", "lt", "le", "gt",
            "ge",
        ]
        .get(self as usize)
        .unwrap_or(&"")
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge)
    }
}

/// A format string with its arguments.
#[derive(Clone, Debug, Default)]
pub struct Template {
    pub pieces: Vec<TemplatePiece>,
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub enum TemplatePiece {
    Text(String),
    Argument(usize, Format),
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub items: Vec<Item>,
    pub statements: Vec<Statement>,
    pub tail: Option<Box<Expr>>,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Let { pattern: Pattern, ty: Option<Type>, value: Option<Box<Expr>> },
    Expr(Expr),
}

#[derive(Clone, Debug)]
pub struct Arm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
    /// 1 for `ref x`, and -1 for `&x`. A shared reference is a copy of its target, so this only decides what `a**x` means.
    pub references: i32,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    Wildcard,
    /// `..` among other patterns.
    Rest,
    /// A new variable, unless the name is a constant's.
    Name {
        ident: Ident,
        mutable: bool,
        inner: Option<Box<Pattern>>,
    },
    /// A literal or a constant's path.
    Value(Box<Expr>),
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
    },
    Or(Vec<Pattern>),
    /// `(a, b)`, or `Name(a, b)`.
    Tuple(Option<Path>, Vec<Pattern>),
    Array(Vec<Pattern>),
    Struct {
        path: Path,
        fields: Vec<(Ident, Pattern)>,
        rest: bool,
    },
}

#[derive(Clone, Debug)]
pub enum Item {
    Function(Arc<Function>),
    Outline(Outline),
    Const(Arc<Const>),
    Struct(Arc<Struct>),
    Enum(Arc<Enum>),
    Alias(Arc<Alias>),
    Impl(Arc<Impl>),
    /// Without items it is `mod name;`.
    Module(Ident, Option<Vec<Item>>),
    /// `use path as name`, or `use path::*` where there is no name.
    Use(Vec<Ident>, Option<Ident>),
}

#[derive(Clone, Debug)]
pub struct Generic {
    pub ident: Ident,
    /// The type of a const generic.
    pub constant: Option<Type>,
    pub bounds: Vec<Ident>,
    pub callable: Option<Arc<FnBound>>,
}

/// `Fn(f32) -> f32`, or the same with `FnMut` or `FnOnce`.
#[derive(Clone, Debug)]
pub struct FnBound {
    pub params: Vec<Type>,
    pub output: Option<Type>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub ident: Ident,
    pub generics: Vec<Generic>,
    /// `self` is a parameter like the others, of type `Self`.
    pub params: Vec<(Pattern, Type)>,
    pub has_self: bool,
    pub output: Option<Type>,
    pub body: Expr,
    pub kernel: Option<KernelAttribute>,
    pub is_procedure: bool,
    pub public: bool,
    pub docs: String,
    pub signature: Span,
}

/// A built-in function that has been found, and is parsed only if something refers to its name.
#[derive(Clone, Debug)]
pub struct Outline {
    pub name: Arc<str>,
    pub public: bool,
    pub source: Arc<Source>,
    pub span: Span,
}

/// `#[kernel(fast_math, instances(f32, Vec3))]`
#[derive(Clone, Debug, Default)]
pub struct KernelAttribute {
    pub fast_math: bool,
    /// Each has the generic arguments of one instance: as a tuple, if the kernel takes several.
    pub instances: Vec<Type>,
}

#[derive(Clone, Debug)]
pub struct Const {
    pub ident: Ident,
    pub ty: Type,
    pub value: Expr,
    pub public: bool,
    pub docs: String,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub ident: Ident,
    pub generics: Vec<Generic>,
    pub fields: Vec<(Ident, Type)>,
    pub public: bool,
    pub docs: String,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub ident: Ident,
    /// The integer of its `#[repr(..)]`.
    pub scalar: Scalar,
    pub variants: Vec<Variant>,
    pub public: bool,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub ident: Ident,
    pub discriminant: Option<Expr>,
    /// Whether it is marked `#[default]`.
    pub is_default: bool,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub ident: Ident,
    pub generics: Vec<Generic>,
    pub ty: Type,
    pub public: bool,
}

#[derive(Clone, Debug)]
pub struct Impl {
    pub generics: Vec<Generic>,
    pub self_type: Type,
    /// Functions, constants and types.
    pub items: Vec<Item>,
}
