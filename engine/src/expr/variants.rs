//! Variants of enums that a scene names without their enum, as in `fill = "Wall"`.

use weft_kernels::{Location, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::names::quoted;
use super::term::Term;
use super::value::{Content, Value};
use crate::array::Literal;
use crate::error::Result;

impl Builder<'_> {
    /// The enums that have a variant of this name, unless the name means something else of the user's.
    fn enums_meant_by(&self, name: &str) -> Vec<Type> {
        let program = &self.scope.compiler.program;
        let enums = program.enums_with_variant(name);
        if enums.is_empty() || self.is_variable(name) || program.user_defines(self.namespace(), name) {
            Vec::new()
        } else {
            enums
        }
    }

    /// Whether a value consists of names of variants, so that it cannot be lowered until the expected type is known.
    pub fn names_variants(&self, value: &Value) -> bool {
        let is_variant = |text: &str| !self.enums_meant_by(text).is_empty();
        match &value.content {
            Content::Expression(text) => is_variant(text.as_str().trim()),
            Content::Literal(literal) => value.as_literal().is_none() && all_strings(literal, &is_variant),
            Content::Array(_) => false,
        }
    }

    /// The variant that a name in an expression stands for, if any enum has it.
    pub(super) fn variant(&mut self, name: &str, location: &Location) -> Result<Option<Term>> {
        match &self.enums_meant_by(name)[..] {
            [] => Ok(None),
            [only] => Ok(Some(self.constant(Literal::from(name).to_value(only)?, location))),
            several => {
                let error = invalid(format!("`{name}` is ambiguous: more than one enum has such a variant"), location);
                Err(with_help(
                    error,
                    format!("write one of {}", quoted(several.iter().map(|ty| format!("{ty}::{name}")))),
                ))
            }
        }
    }

    /// Lowers a value to elements of a type that contains enums. Returns `None` if one of its strings is an expression.
    pub(super) fn variants_as(&mut self, value: &Value, ty: &Type) -> Result<Option<Term>> {
        let literal = match &value.content {
            _ if !ty.has_enum() => return Ok(None),
            Content::Expression(text) => &Literal::from(text.as_str()),
            Content::Literal(literal) => literal,
            Content::Array(_) => return Ok(None),
        };
        if !all_strings(literal, &|text| !self.is_variable(text)) {
            return Ok(None);
        }
        let is_unknown_name = |text: &str| {
            text.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
                && !self.scope.compiler.program.user_defines(self.namespace(), text)
        };
        match literal.to_array(ty) {
            Ok(buffer) => Ok(Some(self.constant(buffer, &value.location()))),
            Err(error) if all_strings(literal, &is_unknown_name) => Err(at(error, &value.location())),
            Err(_) => Ok(None),
        }
    }
}

/// Whether every string that could be an expression passes the test. One in a table never is.
fn all_strings(literal: &Literal, test: &dyn Fn(&str) -> bool) -> bool {
    match literal {
        Literal::String(text) => test(text.trim()),
        Literal::List(items) => items.iter().all(|item| all_strings(item, test)),
        _ => true,
    }
}
