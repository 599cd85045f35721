//! Text made from values: `print`, `println!`, `format!` and `panic!`.
//!
//! Example: `{ print = 'format!("{:.3} and {:e}", sum(u), rate)' }`

use std::fmt::Write;

use weft_kernels::Diagnostic;
use weft_kernels::ir;

use crate::array::Buffer;
use crate::error::{Error, ErrorKind, Result};
use crate::program::{Batching, Context, Derivative, Effect, Operation, Rules, Sharding, Writes};

#[derive(Clone)]
pub(crate) enum TextPiece {
    Text(String),
    /// An input, as Rust would format it. An array prints as nested brackets, with the format applied to each element.
    Value(usize, ir::Format),
    /// An input, as the entry `print` shows it.
    Shown(usize),
}

/// Prints the pieces, and a line break.
pub(crate) struct Print(pub Vec<TextPiece>);

/// The output is one `String`.
pub(crate) struct Format(pub Vec<TextPiece>);

/// A fault with that message.
pub(crate) struct Panic(pub Vec<TextPiece>);

impl Operation for Print {
    fn name(&self) -> String {
        format!("print[{:?}]", outline(&self.0))
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::Prints,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        context.output.catch_up()?;
        render(&self.0, inputs, &mut context.output.printed)?;
        context.output.printed.push('\n');
        Ok(())
    }
}

impl Operation for Format {
    fn name(&self) -> String {
        format!("format[{:?}]", outline(&self.0))
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::None,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let text = &mut outputs[0].strings_mut()[0];
        text.clear();
        render(&self.0, inputs, text)
    }
}

impl Operation for Panic {
    fn name(&self) -> String {
        format!("panic[{:?}]", outline(&self.0))
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Fills,
            derivative: Derivative::Zero,
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let mut message = String::new();
        render(&self.0, inputs, &mut message)?;
        Err(Error::new(ErrorKind::Fault, Diagnostic::error(message)))
    }
}

fn outline(pieces: &[TextPiece]) -> String {
    pieces.iter().map(|piece| if let TextPiece::Text(text) = piece { text } else { "{}" }).collect()
}

fn render(pieces: &[TextPiece], inputs: &[&Buffer], text: &mut String) -> Result<()> {
    inputs.iter().try_for_each(|input| input.fetch())?;
    for piece in pieces {
        match piece {
            TextPiece::Text(piece) => text.push_str(piece),
            TextPiece::Value(input, format) => inputs[*input].write_formatted(text, *format),
            TextPiece::Shown(input) => _ = write!(text, "{}", inputs[*input]),
        }
    }
    Ok(())
}
