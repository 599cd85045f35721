//! Handles the `min` or `max` of an empty array.

use weft_kernels::{Location, Type};

use super::builder::{Builder, invalid};
use super::term::{Form, Node, Part, Term};
use super::value::Value;
use crate::array::Buffer;
use crate::error::Result;
use crate::ops::{NotEmpty, Tree};
use crate::program::{Kind, Shape};

impl Builder<'_> {
    /// Guards `extreme`, the result of the reduction `name` over `array`, which is meaningless if that is empty. That
    /// is a fault, though under a condition only if it is reached. In an output's column it is recorded instead.
    pub(super) fn require_elements(
        &mut self,
        extreme: Term,
        name: &str,
        array: &Term,
        axis: Option<usize>,
        location: &Location,
    ) -> Result<Term> {
        let is_column = self.compared_lengths.is_some() && !self.inside_initial;
        if is_column && !self.guarded {
            let length = self.length(array, axis, location)?;
            self.compared_lengths.get_or_insert_default().push(length);
            return Ok(extreme);
        }
        match &array.shape {
            Shape::Known(dims) if Tree::new(dims, axis).len > 0 => Ok(extreme),
            _ if self.guarded => {
                let float = extreme.ty.scalar().filter(|it| it.is_float() && !matches!(extreme.ty, Type::Fixed(..)));
                let otherwise = match float.filter(|_| is_column) {
                    Some(float) => format!("_x = _x * (f32::NAN as {float});"),
                    None => format!("panic!(\"there is no `{name}` of an empty array\");"),
                };
                let length = self.length(array, axis, location)?;
                let mut node = Node::between(&["{ let mut _x = ", "; if "], [extreme]);
                node.parts.push(Part::Condition(length));
                node.text(&format!(" == 0 {{ {otherwise} }} _x }}"));
                self.apply(node, location)
            }
            Shape::Known(dims) => {
                Err(invalid(format!("there is no `{name}` of an empty array, of shape {dims:?}"), location))
            }
            Shape::Varying(_) => {
                let inputs = vec![self.shape_source(array)?];
                self.emit(Kind::call(NotEmpty(axis), inputs, Vec::new()), location);
                Ok(extreme)
            }
        }
    }

    /// A `bool` that says whether an output's column needs the `min` or `max` of an empty array.
    pub fn lacks_extreme(&mut self, column: &Value) -> Result<Term> {
        let location = column.location();
        self.compared_lengths = Some(Vec::new());
        let (_, code) = self.capture_code(|builder| builder.lower(column))?;
        let mut is_known_empty = false;
        let mut varying = Vec::new();
        for length in self.compared_lengths.take().unwrap_or_default() {
            match length.form {
                Form::Stored(slot) if let Some(value) = self.value_of(slot) => {
                    is_known_empty |= value.bytes() == [0; 8]
                }
                _ => varying.push(length),
            }
        }
        if !varying.is_empty() {
            self.code.extend(code);
        }
        let known = self.constant(Buffer::of_value(is_known_empty)?, &location);
        varying.into_iter().try_fold(known, |so_far, length| {
            self.apply(Node::between(&["", " || ", " == 0"], [so_far, length]), &location)
        })
    }
}
