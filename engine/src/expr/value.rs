//! `Value`: an expression, a literal or an array, as the public interface accepts them.

use weft_kernels::syntax::ast::Expr;
use weft_kernels::syntax::ast::ExprKind;
use weft_kernels::syntax::parse_expression;
use weft_kernels::{Location, Snippet};

use super::text::Text;
use super::walk;
use crate::array::{AnyArray, Array, Element, Literal};
use crate::error::{Error, Result};

/// An expression, a literal or an array, for use as an argument, a parameter's value, a shape or a condition.
///
/// | made from | it is |
/// | --- | --- |
/// | a string or a [`Text`] | an expression, such as `"dt / 2"` |
/// | a number, a `bool`, a `[T; N]` or `Vec` of them, a glam vector, or a [`Literal`] | weakly typed: it adapts to the type that receives it |
/// | an [`Array`] or an [`AnyArray`] | of that array's type; one of rank 0 is a single value |
///
/// A string converts to an expression. Strings inside a list are expressions too, as in `["n + 1", 64]`, unless
/// `String` elements are expected.
#[derive(Clone, Debug)]
pub struct Value {
    pub(crate) content: Content,
    pub(crate) location: Option<Location>,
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
        Value { content, location: None, entity: None }
    }

    /// Makes errors about a literal point at the location of `text`.
    pub(crate) fn at(mut self, text: &Text) -> Value {
        self.location = Some(text.location());
        self
    }

    /// Makes a bare array name mean this entity's array, where it has one, even if other entities have one too.
    #[doc(hidden)]
    pub fn in_entity(mut self, entity: &str) -> Value {
        self.entity = Some(entity.to_owned());
        self
    }

    /// The names that it may read, each once. Use them to order values that depend on each other.
    ///
    /// `a.b` yields both `a.b` and `a`, since it may be an entity's array or a field. Some names may be constants of
    /// the kernels, or unknown.
    #[doc(hidden)]
    pub fn names_read(&self) -> Result<Vec<String>> {
        self.list_names(walk::names)
    }

    /// The subset of [`Value::names_read`] that is read element by element, so that the result has the shape of any
    /// array among them. A name that is only indexed, measured or reduced is left out.
    #[doc(hidden)]
    pub fn names_read_by_element(&self) -> Result<Vec<String>> {
        self.list_names(walk::names_by_element)
    }

    fn list_names(&self, list: fn(&Expr) -> Vec<String>) -> Result<Vec<String>> {
        let text = match &self.content {
            Content::Expression(text) => Some(text.0.clone()),
            Content::Literal(literal) => as_expression(literal).map(|text| Snippet::new(text, self.location())),
            Content::Array(_) => None,
        };
        text.map_or(Ok(Vec::new()), |text| Ok(list(&parse_expression(&text).map_err(Error::invalid)?)))
    }

    /// Its text, trimmed, if it is one expression or one string.
    #[doc(hidden)]
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Expression(text) => Some(text.as_str().trim()),
            Content::Literal(Literal::String(text)) => Some(text.trim()),
            _ => None,
        }
    }

    /// Its texts, if it is a list of strings or has one [`text`](Value::text).
    #[doc(hidden)]
    pub fn texts(&self) -> Option<Vec<&str>> {
        let Content::Literal(Literal::List(items)) = &self.content else { return Some(vec![self.text()?]) };
        items.iter().map(|item| if let Literal::String(text) = item { Some(text.as_str()) } else { None }).collect()
    }

    /// Like `text`, with its location.
    pub(crate) fn as_snippet(&self) -> Option<Snippet> {
        match &self.content {
            Content::Expression(text) => Some(text.0.clone()),
            _ => self.text().map(|text| Snippet::new(text, self.location())),
        }
    }

    /// Whether it is one `format!(..)`.
    pub(crate) fn is_format(&self) -> bool {
        self.as_snippet()
            .and_then(|text| parse_expression(&text).ok())
            .is_some_and(|expr| matches!(expr.kind, ExprKind::Format(_)))
    }

    /// The array or the typed single value that it was made from, if any.
    #[doc(hidden)]
    pub fn as_array(&self) -> Option<&AnyArray> {
        if let Content::Array(array) = &self.content { Some(array) } else { None }
    }

    /// Its literal, if it is one with no expression inside. Such a literal can be converted directly to the type that
    /// receives it.
    #[doc(hidden)]
    pub fn as_literal(&self) -> Option<&Literal> {
        match &self.content {
            Content::Literal(literal) if !has_strings(literal) => Some(literal),
            _ => None,
        }
    }

    pub(crate) fn location(&self) -> Location {
        match (&self.content, &self.location) {
            (Content::Expression(text), _) => text.location(),
            (_, Some(location)) => location.clone(),
            (Content::Literal(literal), None) => {
                Text::from(spell(literal).chars().take(200).collect::<String>()).location()
            }
            (Content::Array(array), None) => Text::from(array.0.summary()).location(),
        }
    }
}

/// The text of a string, or of a list with strings in it.
pub(super) fn as_expression(literal: &Literal) -> Option<String> {
    has_strings(literal).then(|| spell(literal))
}

fn has_strings(literal: &Literal) -> bool {
    match literal {
        Literal::List(items) => items.iter().any(has_strings),
        _ => matches!(literal, Literal::String(_)),
    }
}

fn spell(literal: &Literal) -> String {
    match literal {
        Literal::Bool(value) => value.to_string(),
        Literal::Integer(value) => value.to_string(),
        Literal::Float(value) if value.is_finite() => format!("{value:?}"),
        Literal::Float(value) => format!("({:?} / 0.0)", if value.is_nan() { 0.0 } else { value.signum() }),
        Literal::String(text) => text.clone(),
        Literal::List(items) => format!("[{}]", items.iter().map(spell).collect::<Vec<_>>().join(", ")),
        Literal::Table(_) => "{ .. }".to_owned(),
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

impl<T: Element> From<Array<T>> for Value {
    fn from(array: Array<T>) -> Value {
        AnyArray::from(array).into()
    }
}

impl<T: Into<Literal>, const N: usize> From<[T; N]> for Value {
    fn from(items: [T; N]) -> Value {
        Literal::from(items).into()
    }
}

impl<T: Into<Literal>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Value {
        Literal::from(items).into()
    }
}

macro_rules! weak_values {
    ($($scalar:ty),*; $($vector:ident),*) => {
        $(impl From<$scalar> for Value {
            fn from(number: $scalar) -> Value {
                Literal::from(number).into()
            }
        })*
        $(impl From<glam::$vector> for Value {
            fn from(vector: glam::$vector) -> Value {
                vector.to_array().into()
            }
        })*
    };
}

weak_values!(
    bool, i8, i16, i32, i64, u8, u16, u32, u64, usize, half::f16, f32, f64;
    Vec2, Vec3, Vec4, DVec2, DVec3, DVec4, IVec2, IVec3, IVec4, UVec2, UVec3, UVec4, Quat, DQuat
);
