//! A typed value that an expression stands for, which may not have been computed yet.

use std::rc::Rc;

use weft_kernels::{Argument, Location, Scalar, Type};

use super::elementwise::Node;
use crate::array::axes;
use crate::routine::Slot;

pub(crate) const I64: Type = Type::Scalar(Scalar::I64);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    /// A single value has no axes.
    Known(Vec<usize>),
    /// Only the rank is known before the run.
    Varying(usize),
}

impl Shape {
    pub const SINGLE: Shape = Shape::Known(Vec::new());

    pub fn rank(&self) -> usize {
        match self {
            Shape::Known(dims) => dims.len(),
            Shape::Varying(rank) => *rank,
        }
    }

    pub fn known(&self) -> Option<&[usize]> {
        if let Shape::Known(dims) = self { Some(dims) } else { None }
    }

    pub fn has_one_element(&self) -> bool {
        self.known().is_some_and(|dims| dims.iter().all(|&dim| dim == 1))
    }
}

#[derive(Clone)]
pub(crate) struct Term {
    pub ty: Type,
    pub shape: Shape,
    pub form: Form,
    /// Whether it adapts to what it meets.
    pub plain: bool,
    /// The items, if it was written as a list.
    pub items: Vec<Term>,
    /// For each integer division behind a plain integer, a `bool` that says whether it lost a remainder.
    pub remainders: Vec<Term>,
    /// The `if` or `match` that made it, if it is a plain array.
    pub recipe: Option<Rc<Node>>,
    pub place: Location,
}

#[derive(Clone)]
pub(crate) enum Form {
    /// In a buffer of exactly its type and shape.
    Stored(Slot),
    /// Kernel text for one element, nested that deep.
    Formula(Vec<Piece>, usize),
}

#[derive(Clone)]
pub(crate) enum Piece {
    Text(String),
    /// The element at the formula's own row-major position.
    Element(Slot),
    /// The only element.
    Single(Slot),
    /// The array itself, seen with that rank.
    Whole(Slot, u8),
}

impl Piece {
    pub fn text(text: impl Into<String>) -> Piece {
        Piece::Text(text.into())
    }

    pub fn slot(&self) -> Option<Slot> {
        match self {
            Piece::Text(_) => None,
            Piece::Element(slot) | Piece::Single(slot) | Piece::Whole(slot, _) => Some(*slot),
        }
    }
}

impl Term {
    pub fn new(ty: Type, shape: Shape, form: Form, place: &Location) -> Term {
        Term {
            ty,
            shape,
            form,
            plain: false,
            items: Vec::new(),
            remainders: Vec::new(),
            recipe: None,
            place: place.clone(),
        }
    }

    /// Only numbers can be plain.
    pub fn plain_if(mut self, plain: bool) -> Term {
        self.plain = plain && self.ty.scalar().is_some_and(|scalar| scalar != Scalar::Bool);
        self
    }

    pub fn is_single(&self) -> bool {
        self.shape.rank() == 0
    }

    /// Whether it is a list that can stand for an array as well as for a vector or a matrix.
    pub fn is_list(&self) -> bool {
        self.is_single() && axes(&self.ty).next().is_some() && (self.plain || !self.items.is_empty())
    }

    pub fn has_scalar(&self, test: impl Fn(Scalar) -> bool) -> bool {
        self.ty.scalar().is_some_and(test)
    }

    /// What the compiler should know of one element.
    pub fn argument(&self) -> Argument {
        if self.plain { Argument::Plain(self.ty.clone()) } else { Argument::Value(self.ty.clone()) }
    }

    /// Text for one element, which can stand as the operand of any operator.
    pub fn pieces(&self) -> Vec<Piece> {
        match &self.form {
            Form::Stored(slot) if self.is_single() => vec![Piece::Single(*slot)],
            Form::Stored(slot) => vec![Piece::Element(*slot)],
            Form::Formula(pieces, _) => [&[Piece::text("(")], &pieces[..], &[Piece::text(")")]].concat(),
        }
    }

    pub fn depth(&self) -> usize {
        if let Form::Formula(_, depth) = self.form { depth } else { 0 }
    }

    /// A term of the same shape, whose element is this one's between two texts.
    pub fn wrapped(&self, before: &str, after: &str, ty: Type) -> Term {
        let pieces = [vec![Piece::text(before)], self.pieces(), vec![Piece::text(after)]].concat();
        Term::new(ty, self.shape.clone(), Form::Formula(pieces, self.depth() + 2), &self.place)
    }

    /// The type and shape, for a message.
    pub fn summary(&self) -> String {
        match &self.shape {
            _ if self.is_list() => format!("a list of shape {:?}", axes(&self.ty).collect::<Vec<_>>()),
            _ if self.is_single() && self.plain => {
                if self.has_scalar(Scalar::is_float) { "a float" } else { "an integer" }.to_owned()
            }
            _ if self.is_single() => format!("one `{}`", self.ty),
            Shape::Known(dims) => format!("an array of `{}` with shape {dims:?}", self.ty),
            Shape::Varying(rank) => format!("an array of `{}` with {rank} axes", self.ty),
        }
    }
}
