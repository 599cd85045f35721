//! What stands wherever a value is wanted.

use weft_kernels::Location;

use super::Text;
use crate::array::{AnyArray, Literal};
use crate::error::Result;

/// An argument, a parameter's value, a shape or a condition.
///
/// | made from | it is |
/// | --- | --- |
/// | a string or a [`Text`] | an expression, such as `"dt / 2"` |
/// | a number, a `bool`, an array of numbers or a [`Literal`] | plain: it adapts to the type that receives it |
/// | an [`AnyArray`] | of that array's type; one of rank 0 is a single value |
///
/// Strings inside a list are expressions too, as in `["n + 1", 64]`, unless `String` elements are wanted.
#[derive(Clone, Debug)]
pub struct Value {
    pub(crate) content: Content,
    pub(crate) place: Option<Location>,
    pub(crate) entity: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Expression(Text),
    Literal(Literal),
    Array(AnyArray),
}

impl Value {
    fn new(content: Content) -> Value {
        Value { content, place: None, entity: None }
    }

    /// Makes errors about a literal point at the place of `text`.
    pub fn at(mut self, text: &Text) -> Value {
        self.place = Some(text.place());
        self
    }

    /// Makes a bare array name mean this entity's array, where it has one, even if other entities have one too.
    pub fn within(mut self, entity: &str) -> Value {
        self.entity = Some(entity.to_owned());
        self
    }

    /// The names that it may read, each once. `a.b` gives both `a.b` and `a`, since it is either an entity's array or a
    /// field. Some may be constants of the kernels, or nothing at all.
    pub fn names(&self) -> Result<Vec<String>> {
        todo!()
    }
}

impl<T: Into<Text>> From<T> for Value {
    fn from(text: T) -> Value {
        Value::new(Content::Expression(text.into()))
    }
}

/// A literal that is one string is an expression.
impl From<Literal> for Value {
    fn from(literal: Literal) -> Value {
        Value::new(Content::Literal(literal))
    }
}

impl From<AnyArray> for Value {
    fn from(array: AnyArray) -> Value {
        Value::new(Content::Array(array))
    }
}
