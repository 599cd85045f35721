//! `Term`: the typed value of an expression, which may not have been computed yet. Also `Node`, an operation on terms.

use std::sync::Arc;

use weft_kernels::{Argument, Location, Scalar, Type};

use crate::array::{Buffer, item_axes};
use crate::program::{Shape, Slot};

#[derive(Clone)]
pub(crate) struct Term {
    pub ty: Type,
    pub shape: Shape,
    pub form: Form,
    /// Whether it is weakly typed: like an unsuffixed literal, it takes the other operand's type.
    pub is_weak: bool,
    /// The items, if it was written as a list.
    pub items: Vec<Term>,
    /// For each integer division in a weakly typed integer, a `bool` that says whether it lost a remainder.
    pub remainders: Vec<Term>,
    /// The `if` or `match` that made it, if it is a weakly typed array. That is lowered again once the type is known.
    pub recipe: Option<Arc<Node>>,
    /// If it is weakly typed, the procedure's locals that it is computed from. How it is used determines their types.
    pub weak_locals: Vec<usize>,
    pub location: Location,
}

#[derive(Clone)]
pub(crate) enum Form {
    /// In a buffer of exactly its type and shape.
    Stored(Slot),
    /// Kernel text for one element, and its nesting depth.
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
    /// No text. The formula has this array's shape, and is sharded as that is.
    Like(Slot),
    /// The formula's own row-major position, as an `i32`.
    Position,
}

impl Piece {
    pub fn text(text: impl Into<String>) -> Piece {
        Piece::Text(text.into())
    }

    /// The array that has the formula's shape.
    pub fn shape_source(&self) -> Option<Slot> {
        if let Piece::Element(slot) | Piece::Like(slot) = self { Some(*slot) } else { None }
    }

    /// The slot whose contents it reads.
    pub fn slot(&self) -> Option<Slot> {
        match self {
            Piece::Text(_) | Piece::Like(_) | Piece::Position => None,
            Piece::Element(slot) | Piece::Single(slot) | Piece::Whole(slot, _) => Some(*slot),
        }
    }
}

impl Term {
    pub fn new(ty: Type, shape: Shape, form: Form, location: &Location) -> Term {
        Term {
            ty,
            shape,
            form,
            is_weak: false,
            items: Vec::new(),
            remainders: Vec::new(),
            recipe: None,
            weak_locals: Vec::new(),
            location: location.clone(),
        }
    }

    /// A placeholder with a buffer's type and shape, which cannot be computed.
    pub fn like(buffer: &Buffer, location: &Location) -> Term {
        Term::new(buffer.ty().clone(), Shape::Known(buffer.shape().to_vec()), Form::Formula(Vec::new(), 0), location)
    }

    /// The slot that holds it, if it has been computed.
    pub fn slot(&self) -> Option<Slot> {
        if let Form::Stored(slot) = self.form { Some(slot) } else { None }
    }

    /// Sets whether it is weakly typed, which only numbers can be.
    pub fn weak_if(mut self, is_weak: bool) -> Term {
        self.is_weak = is_weak && self.ty.scalar().is_some_and(|scalar| scalar != Scalar::Bool);
        self
    }

    pub fn is_single(&self) -> bool {
        self.shape.rank() == 0
    }

    /// Whether it is a list that can stand for an array as well as for a vector or a matrix.
    pub fn is_list(&self) -> bool {
        self.is_single() && item_axes(&self.ty).next().is_some() && (self.is_weak || !self.items.is_empty())
    }

    pub fn has_scalar(&self, test: impl Fn(Scalar) -> bool) -> bool {
        self.ty.scalar().is_some_and(test)
    }

    /// What the compiler should know of one element.
    pub fn argument(&self) -> Argument {
        if self.is_weak { Argument::Weak(self.ty.clone()) } else { Argument::Value(self.ty.clone()) }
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

    /// A term of the same shape, whose formula is this one's with text before and after.
    pub fn wrapped(&self, before: &str, after: &str, ty: Type) -> Term {
        let pieces = [vec![Piece::text(before)], self.pieces(), vec![Piece::text(after)]].concat();
        Term::new(ty, self.shape.clone(), Form::Formula(pieces, self.depth() + 2), &self.location)
    }

    /// The same numbers, cast to another scalar.
    pub fn with_scalar(self, scalar: Scalar) -> Term {
        let ty = self.ty.with_scalar(scalar);
        match ty {
            _ if ty == self.ty => self,
            // The user may define a `Complex` too.
            Type::Complex(_) => self.wrapped("", &format!(" as std::{ty}"), ty),
            _ => self.wrapped("", &format!(" as {ty}"), ty),
        }
    }

    /// The type and shape, for a message.
    pub fn summary(&self) -> String {
        match &self.shape {
            _ if self.is_list() => format!("a list of shape {:?}", item_axes(&self.ty).collect::<Vec<_>>()),
            _ if self.is_single() && self.is_weak && self.ty.as_scalar().is_some() => {
                if self.has_scalar(Scalar::is_float) { "a float" } else { "an integer" }.to_owned()
            }
            _ if self.is_single() => format!("one `{}`", self.ty),
            Shape::Known(dims) => format!("an array of `{}` with shape {dims:?}", self.ty),
            Shape::Varying(rank) => format!("an array of `{}` with {rank} axes", self.ty),
        }
    }
}

/// An element-wise operation: kernel text with operands in it.
#[derive(Clone, Default)]
pub(crate) struct Node {
    pub parts: Vec<Part>,
    /// Whether the result is weakly typed if all the operands are.
    pub keeps_weak_type: bool,
}

#[derive(Clone)]
pub(crate) enum Part {
    Text(String),
    /// Applied element by element.
    Operand(Term),
    /// Like `Operand`, but it only chooses between other operands, so it does not affect whether the result is weakly
    /// typed.
    Condition(Term),
    /// An array that the text sees whole, with that rank.
    Whole(Term, u8),
}

impl Node {
    /// Interleaves texts and operands. There is one more text than operands.
    pub fn between(texts: &[&str], operands: impl IntoIterator<Item = Term>) -> Node {
        let mut node = Node { parts: Vec::new(), keeps_weak_type: true };
        let mut operands = operands.into_iter();
        for text in texts {
            node.text(text);
            node.parts.extend(operands.next().map(Part::Operand));
        }
        node
    }

    pub fn text(&mut self, text: &str) {
        self.parts.push(Part::Text(text.to_owned()));
    }

    /// Adds a term, with a list written out as `[..]` of its items.
    pub fn spell_out(&mut self, term: Term) {
        if term.items.is_empty() {
            return self.parts.push(Part::Operand(term));
        }
        for (index, item) in term.items.into_iter().enumerate() {
            self.text(if index == 0 { "[" } else { ", " });
            self.spell_out(item);
        }
        self.text("]");
    }

    pub fn operands(&self) -> impl Iterator<Item = &Term> {
        self.parts.iter().filter_map(|part| match part {
            Part::Text(_) => None,
            Part::Operand(term) | Part::Condition(term) | Part::Whole(term, _) => Some(term),
        })
    }
}
