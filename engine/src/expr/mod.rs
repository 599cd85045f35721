//! Whole-array expressions, lowered to launches.

mod text;
mod value;

pub use text::{Source, Text};
pub use value::Value;
