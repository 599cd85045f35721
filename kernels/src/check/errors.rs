//! Errors that several parts of the checker report.

use crate::diagnostic::Error;
use crate::source::Span;

pub(super) fn not_constant(span: Span) -> Error {
    Error::new(span, "this must be an integer that is known when the kernel is compiled")
        .help("use literals, `const` items, const generics and arithmetic on them")
}

pub(super) fn cannot_infer(span: Span) -> Error {
    Error::new(span, "the type of this cannot be inferred").help("name it, as in `let x: Vec3` or `zero::<f32>()`")
}

pub(super) fn not_a_function(span: Span) -> Error {
    Error::new(span, "this is a value, not a function")
}
