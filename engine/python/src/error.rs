//! The engine's errors as `weft.Error`.

use std::fmt::Display;

use pyo3::prelude::*;
use weft::ErrorKind;

pyo3::import_exception!(weft_engine._errors, Error);

/// An exception, which `?` makes of the engine's errors too. Making one needs no GIL.
pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

/// A `weft.Error` of the kind `invalid`, worded as the engine's are.
pub fn invalid(message: impl Display, help: impl Display) -> Failure {
    refusal("invalid", message, help)
}

pub fn refusal(kind: &'static str, message: impl Display, help: impl Display) -> Failure {
    Failure(Error::new_err((format!("error: {message}\n  = help: {help}"), kind)))
}

impl From<weft::Error> for Failure {
    fn from(error: weft::Error) -> Failure {
        let kind = match error.kind() {
            ErrorKind::StringUse => "string_use",
            ErrorKind::Io => "io",
            ErrorKind::Fault => "fault",
            ErrorKind::Device => "device",
            ErrorKind::Cancelled => "cancelled",
            _ => "invalid",
        };
        let file = error.file().map(str::to_owned);
        Failure(Error::new_err((error.to_string(), kind, file, error.line(), error.column())))
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Failure {
        Failure(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> PyErr {
        failure.0
    }
}
