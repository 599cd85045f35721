//! A value as written in a scene: a literal, an expression in a string, or either with a fixed type.

use std::sync::Arc;

use weft_kernels::Type;

use super::document::{Node, error_at, locate};
use crate::array::{AnyArray, ElementType, Literal};
use crate::error::Result;
use crate::expr::{Source, Text, Value};
use crate::sim::Kernels;

#[derive(Clone, Debug)]
pub(super) enum SceneValue {
    Expression(Text),
    /// A literal, with its source text.
    Literal(Literal, Text),
    /// A value other than a literal that was passed in from code, with its source text. A string in it is always an
    /// expression.
    Value(Arc<Value>, Text),
}

impl SceneValue {
    pub fn new(value: impl Into<Value>) -> SceneValue {
        let value = value.into();
        let location = value.location();
        let location = Source(location.source.clone()).text(location.text(), location.range.clone());
        match value.as_literal() {
            Some(literal) => SceneValue::Literal(literal.clone(), location),
            None => SceneValue::Value(Arc::new(value), location),
        }
    }

    /// A text that distinguishes this value from others.
    pub fn spelling(&self) -> String {
        match self {
            SceneValue::Value(value, _) if let Some(array) = value.as_array() => format!("{array:?}"),
            SceneValue::Literal(literal, _) => format!("{literal:?}"),
            _ => self.location().as_str().to_string(),
        }
    }

    pub fn read(node: &Node<'_>) -> Result<SceneValue> {
        match node.as_str() {
            Some(_) => node.text().map(SceneValue::Expression),
            None => Ok(SceneValue::Literal(node.literal()?, node.location())),
        }
    }

    /// Like `read`, but also accepts `{ type = .., value = .. }`. No struct has a field named `type`, so this cannot be
    /// confused with a struct literal.
    pub fn read_typed(node: &Node<'_>, kernels: &Kernels) -> Result<(Option<ElementType>, SceneValue)> {
        if !node.entries().is_ok_and(|entries| entries.iter().any(|entry| entry.key == "type")) {
            return Ok((None, SceneValue::read(node)?));
        }
        let table = node.table(&["type", "value"])?;
        let element = table.read("type", |name| kernels.element_type(name.text()?))?;
        Ok((element, SceneValue::read(table.require("value", "write it as `{ type = \"f32\", value = 1.0 }`")?)?))
    }

    /// Reads the value of `args`, `to` or `equals`, where only a literal can have a fixed type.
    pub fn read_value(node: &Node<'_>, kernels: &Kernels) -> Result<Value> {
        match SceneValue::read_typed(node, kernels)? {
            (None, given) => Ok(given.value()),
            (Some(element), SceneValue::Expression(text)) if element.0 != Type::String => {
                Err(error_at(&text, "an expression takes no `type` here", format!("write `\"(..) as {element}\"`")))
            }
            (Some(element), given) => Ok(Value::from(given.array(&element)?).at(given.location())),
        }
    }

    pub fn location(&self) -> &Text {
        let (SceneValue::Expression(location) | SceneValue::Literal(_, location) | SceneValue::Value(_, location)) =
            self;
        location
    }

    pub fn value(&self) -> Value {
        match self {
            SceneValue::Expression(text) => text.into(),
            SceneValue::Literal(literal, location) => Value::from(literal.clone()).at(location),
            SceneValue::Value(value, _) => Value::clone(value),
        }
    }

    /// The literal as an array of that type. A string is text here, never an expression.
    pub fn array(&self, element: &ElementType) -> Result<AnyArray> {
        let array = match self {
            SceneValue::Expression(text) | SceneValue::Value(_, text) => {
                Literal::from(text.as_str()).to_array(&element.0)
            }
            SceneValue::Literal(literal, _) => literal.to_array(&element.0),
        };
        array.map(AnyArray).map_err(|error| locate(error, self.location()))
    }

    /// The value to store in something of this element type. If that type is `String`, a string is taken as literal
    /// text, unless it starts with a quote or `as_string(`, or reads a name for which `is_declared` is true.
    pub fn value_for(&self, element: &ElementType, is_declared: &dyn Fn(&str) -> bool) -> Result<Value> {
        let is_expression = |text: &Text| {
            let reads_a_name = self.value().names_read().is_ok_and(|names| names.iter().any(|name| is_declared(name)));
            reads_a_name || ["\"", "as_string("].iter().any(|start| text.as_str().starts_with(start))
        };
        match self {
            SceneValue::Value(..) => Ok(self.value()),
            SceneValue::Expression(text) if is_expression(text) => Ok(self.value()),
            _ if element.0 == Type::String => Ok(Value::from(self.array(element)?).at(self.location())),
            _ => Ok(self.value()),
        }
    }
}
