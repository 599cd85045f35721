//! How an expression calls an operation by name.

use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, Type};

use crate::array::string_use;
use crate::error::{Error, Result};
use crate::program::{Operation, Shape};

pub(crate) struct Function {
    pub name: &'static str,
    /// How a call is written. The function accepts `axis = k` if this text has it.
    pub usage: &'static str,
    pub parameters: &'static [Parameter],
    /// Whether a weakly typed first argument gives a weakly typed result.
    pub keeps_weak_type: bool,
    /// Checks the arguments and the axis. The operation gets the arguments as its inputs, and has one output.
    pub resolve: fn(&[Operand], Option<usize>) -> Result<Resolved>,
}

/// How an argument is converted before the operation gets it.
#[derive(Clone, Copy)]
pub(crate) enum Parameter {
    /// A list becomes an array.
    Array,
    /// Like `Array`, and `bool`s become 0 and 1.
    Numbers,
    /// It is converted to the first argument's element type.
    LikeFirst,
    /// A list with an integer for each axis of the first argument becomes `i64`s.
    Corner,
}

/// What is known of an argument before the run.
pub(crate) struct Operand {
    pub ty: Type,
    pub shape: Shape,
    /// The value of a `Parameter::Corner`, if it is constant.
    pub corner: Option<Vec<usize>>,
    /// The type and shape, for a message.
    pub summary: String,
    pub location: Location,
    /// Whether the entry that uses it runs on a GPU.
    pub is_on_gpu: bool,
}

pub(crate) struct Resolved {
    pub operation: Arc<dyn Operation>,
    pub ty: Type,
    pub shape: Shape,
}

impl Resolved {
    pub fn new(operation: impl Operation, ty: &Type, shape: Shape) -> Resolved {
        Resolved { operation: Arc::new(operation), ty: ty.clone(), shape }
    }
}

impl Operand {
    /// The error for an unsuitable argument. Its kind is `StringUse` if the argument holds strings.
    pub fn refuse(&self, wanted: &str) -> Error {
        let message = format!("{wanted}, and this is {}", self.summary);
        let error =
            if self.ty == Type::String { string_use(message) } else { Error::invalid(Diagnostic::error(message)) };
        error.at(&self.location)
    }

    pub fn require_one_axis(&self, function: &str) -> Result<()> {
        if self.shape.rank() == 1 {
            return Ok(());
        }
        let message = format!("`{function}` takes an array of one axis, and this is {}", self.summary);
        let error = Diagnostic::error(message).at(self.location.clone());
        Err(Error::invalid(error.help("flatten it with `reshape(a, [a.len()])`")))
    }
}
