//! The partial evaluator's values: what an expression of a procedure stands for during lowering.

use std::sync::Arc;

use weft_kernels::syntax::ast;
use weft_kernels::{Location, Namespace, Snippet};

use crate::error::Error;
use crate::expr::component::SpatialComponent;
use crate::expr::sparse_term::{Computed, SparseTerm};
use crate::expr::term::Term;

/// A position in `Evaluation::variables`.
pub(in crate::expr) type VariableIndex = usize;

#[derive(Clone)]
pub(in crate::expr) enum Object {
    Value(Term),
    /// An lvalue: a mutable variable, or a part of one, that has not been read yet.
    Place(Place),
    /// Its parts may be arrays of different shapes. With none, it is `()`.
    Tuple(Vec<Object>),
    Function(Arc<Function>),
    Spatial(Arc<SpatialComponent>),
    /// The parts of a `SparseTerm`, each a value or a place.
    Sparse(Vec<Object>),
}

impl From<SparseTerm> for Object {
    fn from(matrix: SparseTerm) -> Object {
        Object::Sparse(matrix.into_parts().map(Object::Value).into())
    }
}

impl From<Computed> for Object {
    fn from(computed: Computed) -> Object {
        match computed {
            Computed::Term(term) => Object::Value(term),
            Computed::Sparse(matrix) => Object::from(*matrix),
        }
    }
}

#[derive(Clone)]
pub(in crate::expr) struct Place {
    pub variable: VariableIndex,
    pub path: Vec<Projection>,
    pub hold: Hold,
    pub location: Location,
}

#[derive(Clone)]
pub(in crate::expr) enum Projection {
    Field(Arc<str>),
    Index(Term),
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::expr) enum Hold {
    /// A `mut` local, which takes the shape of whatever is assigned to it.
    Owned,
    /// A variable bound to a `&mut`. Its shape is fixed, and `let` copies its value.
    Lent,
    /// The expression `&mut place`. `let` binds the reference, and does not copy.
    Borrowed,
}

/// A closure, or the name of a function, a kernel or a procedure.
pub(in crate::expr) struct Function {
    /// An `ExprKind::Closure` or an `ExprKind::Path`.
    pub syntax: ast::Expr,
    pub surroundings: Surroundings,
    /// The variables that a call may write.
    pub writes: Vec<VariableIndex>,
    /// A unique id: how many expressions had been lowered when it was made.
    pub identity: usize,
}

/// A lexical environment: what the names in some source text mean.
#[derive(Clone)]
pub(in crate::expr) struct Surroundings {
    pub text: Arc<Snippet>,
    pub namespace: Namespace,
    /// Whether the text is a scene's, and so can name its arrays and parameters.
    pub is_scene: bool,
    /// Later ones shadow earlier ones.
    pub bindings: Vec<(Arc<str>, Object)>,
}

/// An argument of a call.
#[derive(Clone)]
pub(in crate::expr) struct Operand {
    pub value: Object,
    /// The argument before its variables were read, which is what a `&mut` parameter takes.
    pub unread: Object,
    pub location: Location,
}

impl Operand {
    pub fn place(&self) -> Option<&Place> {
        self.unread.place()
    }

    /// Whether it holds no `&mut` and no function, like the values of a scene's expression.
    pub fn is_value(&self) -> bool {
        self.unread.leaves().iter().all(|leaf| !leaf.is_borrowed() && !matches!(leaf, Object::Function(_)))
    }
}

/// Why an expression has no value.
pub(in crate::expr) enum Stop {
    /// Control never gets past it, as after `return` or `panic!`. What follows is not lowered.
    Diverges,
    Failed(Error),
}

pub(in crate::expr) type Flow<T> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Failed(error)
    }
}

/// The value, or `None` if control never gets there.
pub(in crate::expr) fn reached<T>(flow: Flow<T>) -> Result<Option<T>, Error> {
    match flow {
        Ok(value) => Ok(Some(value)),
        Err(Stop::Diverges) => Ok(None),
        Err(Stop::Failed(error)) => Err(error),
    }
}

impl Object {
    pub const UNIT: Object = Object::Tuple(Vec::new());

    pub fn is_unit(&self) -> bool {
        matches!(self, Object::Tuple(parts) if parts.is_empty())
    }

    /// The variable that it refers to. For a sparse matrix, that is the variable of its values.
    pub fn place(&self) -> Option<&Place> {
        match self {
            Object::Place(place) => Some(place),
            Object::Sparse(parts) => parts[2].place(),
            _ => None,
        }
    }

    pub fn is_borrowed(&self) -> bool {
        self.place().is_some_and(|place| place.hold == Hold::Borrowed)
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self, Object::Sparse(_))
    }

    /// Maps the parts of a tuple or a sparse matrix. Anything else stays as it is.
    pub fn map_parts(self, change: impl FnMut(Object) -> Result<Object, Error>) -> Result<Object, Error> {
        match self {
            Object::Tuple(parts) => parts.into_iter().map(change).collect::<Result<_, _>>().map(Object::Tuple),
            Object::Sparse(parts) => parts.into_iter().map(change).collect::<Result<_, _>>().map(Object::Sparse),
            other => Ok(other),
        }
    }

    /// Itself, or for a tuple or a sparse matrix its parts at any depth.
    pub fn leaves(&self) -> Vec<&Object> {
        match self {
            Object::Tuple(parts) | Object::Sparse(parts) => parts.iter().flat_map(Object::leaves).collect(),
            _ => vec![self],
        }
    }

    /// The number of a tuple's parts, at any depth.
    pub fn size(&self) -> usize {
        if let Object::Tuple(parts) = self { parts.iter().map(|part| 1 + part.size()).sum() } else { 0 }
    }

    /// The variables that can be written through it.
    pub fn writable(&self) -> Vec<VariableIndex> {
        let of_leaf = |leaf: &Object| match leaf {
            Object::Place(place) => vec![place.variable],
            Object::Function(function) => function.writes.clone(),
            _ => Vec::new(),
        };
        self.leaves().into_iter().flat_map(of_leaf).collect()
    }

    /// For a message.
    pub fn summary(&self) -> String {
        match self {
            Object::Value(term) => term.summary(),
            Object::Place(_) => "a `&mut`".to_owned(),
            Object::Tuple(parts) if parts.is_empty() => "no value".to_owned(),
            Object::Tuple(parts) => format!("a tuple of {}", parts.len()),
            Object::Sparse(_) => "a sparse matrix".to_owned(),
            Object::Function(_) => "a closure".to_owned(),
            Object::Spatial(component) => format!("a `{}`", component.kind.name()),
        }
    }
}

impl Surroundings {
    pub fn scene(text: &Snippet) -> Surroundings {
        Surroundings { text: Arc::new(text.clone()), namespace: Namespace::ROOT, is_scene: true, bindings: Vec::new() }
    }

    pub fn binding(&self, name: &str) -> Option<&Object> {
        self.bindings.iter().rev().find(|(bound, _)| &**bound == name).map(|(_, object)| object)
    }

    /// The same text and namespace, with other variables.
    pub fn with(&self, bindings: Vec<(Arc<str>, Object)>) -> Surroundings {
        Surroundings { text: self.text.clone(), namespace: self.namespace, is_scene: self.is_scene, bindings }
    }
}
