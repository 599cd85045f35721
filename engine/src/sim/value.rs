//! What a program can ask of a `Value` that it has been handed.

use crate::array::Literal;
use crate::error::Result;
use crate::expr::{Content, Value};

impl Value {
    /// Makes a bare array name mean this entity's array, where it has one, even if other entities have one too.
    pub fn in_entity(self, entity: &str) -> Value {
        self.within(entity)
    }

    /// The names that it may read, each once, from which a program can order values that depend on each other. `a.b` gives
    /// both `a.b` and `a`, since it is either an entity's array or a field. Some may be constants of the kernels, or unknown.
    pub fn names_read(&self) -> Result<Vec<String>> {
        self.names()
    }

    /// Its text without the space around it, if it is one expression or one string.
    pub fn text(&self) -> Option<&str> {
        self.as_text()
    }

    /// Its texts, if it is a list of strings or has one [`text`](Value::text).
    pub fn texts(&self) -> Option<Vec<&str>> {
        let Content::Literal(Literal::List(items)) = &self.content else { return Some(vec![self.text()?]) };
        items.iter().map(|item| if let Literal::String(text) = item { Some(text.as_str()) } else { None }).collect()
    }
}
