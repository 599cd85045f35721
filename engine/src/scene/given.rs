//! A value as written in a scene: a literal, an expression in a string, or either with a fixed type.

use std::sync::Arc;

use weft_kernels::Type;

use super::document::{Node, error_at, locate};
use crate::array::{AnyArray, ElementType, Literal};
use crate::error::Result;
use crate::expr::{Source, Text, Value};
use crate::sim::Kernels;

#[derive(Clone, Debug)]
pub(super) enum Given {
    Expression(Text),
    /// A literal, with its source text.
    Literal(Literal, Text),
    /// A value other than a literal that was passed in from code, with its source text. A string in it is always an
    /// expression.
    Value(Arc<Value>, Text),
}

impl Given {
    pub fn new(value: impl Into<Value>) -> Given {
        let value = value.into();
        let place = value.place();
        let place = Source(place.source.clone()).text(place.text(), place.range.clone());
        match value.as_literal() {
            Some(literal) => Given::Literal(literal.clone(), place),
            None => Given::Value(Arc::new(value), place),
        }
    }

    /// A text that distinguishes this value from others.
    pub fn spelling(&self) -> String {
        match self {
            Given::Value(value, _) if let Some(array) = value.as_array() => format!("{array:?}"),
            Given::Literal(literal, _) => format!("{literal:?}"),
            _ => self.place().as_str().to_string(),
        }
    }

    pub fn read(node: &Node<'_>) -> Result<Given> {
        match node.as_str() {
            Some(_) => node.text().map(Given::Expression),
            None => Ok(Given::Literal(node.literal()?, node.place())),
        }
    }

    /// Like `read`, but also accepts `{ type = .., value = .. }`. No struct has a field named `type`, so this cannot be
    /// confused with a struct literal.
    pub fn read_typed(node: &Node<'_>, kernels: &Kernels) -> Result<(Option<ElementType>, Given)> {
        if !node.entries().is_ok_and(|entries| entries.iter().any(|entry| entry.key == "type")) {
            return Ok((None, Given::read(node)?));
        }
        let table = node.table(&["type", "value"])?;
        let element = table.read("type", |name| kernels.element_type(name.text()?))?;
        Ok((element, Given::read(table.require("value", "write it as `{ type = \"f32\", value = 1.0 }`")?)?))
    }

    /// Reads the value of `args`, `to` or `equals`, where only a literal can have a fixed type.
    pub fn read_value(node: &Node<'_>, kernels: &Kernels) -> Result<Value> {
        match Given::read_typed(node, kernels)? {
            (None, given) => Ok(given.value()),
            (Some(element), Given::Expression(text)) if element.0 != Type::String => {
                Err(error_at(&text, "an expression takes no `type` here", format!("write `\"(..) as {element}\"`")))
            }
            (Some(element), given) => Ok(Value::from(given.array(&element)?).at(given.place())),
        }
    }

    pub fn place(&self) -> &Text {
        let (Given::Expression(place) | Given::Literal(_, place) | Given::Value(_, place)) = self;
        place
    }

    pub fn value(&self) -> Value {
        match self {
            Given::Expression(text) => text.into(),
            Given::Literal(literal, place) => Value::from(literal.clone()).at(place),
            Given::Value(value, _) => Value::clone(value),
        }
    }

    /// The literal as an array of that type. A string is text here, never an expression.
    pub fn array(&self, element: &ElementType) -> Result<AnyArray> {
        let array = match self {
            Given::Expression(text) | Given::Value(_, text) => Literal::from(text.as_str()).to_array(&element.0),
            Given::Literal(literal, _) => literal.to_array(&element.0),
        };
        array.map(AnyArray).map_err(|error| locate(error, self.place()))
    }

    /// The value to store in something of this element type. If that type is `String`, a string is taken as literal
    /// text, unless it starts with a quote or `as_string(`, or reads a name for which `is_declared` is true.
    pub fn value_for(&self, element: &ElementType, is_declared: &dyn Fn(&str) -> bool) -> Result<Value> {
        let is_expression = |text: &Text| {
            let reads_a_name = self.value().names_read().is_ok_and(|names| names.iter().any(|name| is_declared(name)));
            reads_a_name || ["\"", "as_string("].iter().any(|start| text.as_str().starts_with(start))
        };
        match self {
            Given::Value(..) => Ok(self.value()),
            Given::Expression(text) if is_expression(text) => Ok(self.value()),
            _ if element.0 == Type::String => Ok(Value::from(self.array(element)?).at(self.place())),
            _ => Ok(self.value()),
        }
    }
}
