//! `format!`, and a procedure's `println!` and `panic!`.

use weft_kernels::syntax::ast::{ExprKind, Template, TemplatePiece};
use weft_kernels::{Location, Snippet, Type};

use super::builder::Builder;
use super::term::Term;
use crate::error::Result;
use crate::ops::{self, TextPiece};
use crate::program::{Kind, Shape, Slot};

impl Builder<'_> {
    /// A `format!` in a scene's expression.
    pub(super) fn format(&mut self, template: &Template, text: &Snippet, location: &Location) -> Result<Term> {
        let terms = template.arguments.iter().map(|argument| match &argument.kind {
            ExprKind::Tuple(parts) if parts.is_empty() => Ok(None),
            _ => self.expr(argument, text).map(Some),
        });
        let terms = terms.collect::<Result<_>>()?;
        self.format_template(template, terms, location)
    }

    /// `terms` has one for each of the template's arguments, except those that are part of its text.
    pub(super) fn format_template(
        &mut self,
        template: &Template,
        terms: Vec<Option<Term>>,
        location: &Location,
    ) -> Result<Term> {
        let (pieces, inputs) = self.text_pieces(template, terms)?;
        self.result_of(ops::Format(pieces), inputs, &Type::String, &Shape::SINGLE, location)
    }

    pub(super) fn print_template(
        &mut self,
        template: &Template,
        terms: Vec<Option<Term>>,
        location: &Location,
    ) -> Result<()> {
        let (pieces, inputs) = self.text_pieces(template, terms)?;
        self.emit(Kind::call(ops::Print(pieces), inputs, Vec::new()), location);
        Ok(())
    }

    pub(super) fn panic_template(
        &mut self,
        template: &Template,
        terms: Vec<Option<Term>>,
        location: &Location,
    ) -> Result<()> {
        let (pieces, inputs) = self.text_pieces(template, terms)?;
        self.emit(Kind::call(ops::Panic(pieces), inputs, Vec::new()), location);
        Ok(())
    }

    fn text_pieces(&mut self, template: &Template, terms: Vec<Option<Term>>) -> Result<(Vec<TextPiece>, Vec<Slot>)> {
        let mut inputs = Vec::new();
        let mut positions = Vec::new();
        for term in terms {
            positions.push(term.as_ref().map(|_| inputs.len()));
            if let Some(term) = term {
                let slot = self.store(&term)?;
                inputs.push(self.whole(slot, &term.location)?);
            }
        }
        let pieces = template.pieces.iter().map(|piece| match *piece {
            TemplatePiece::Text(ref text) => TextPiece::Text(text.clone()),
            TemplatePiece::Argument(index, format) => {
                positions[index].map_or(TextPiece::Text("()".to_owned()), |input| TextPiece::Value(input, format))
            }
        });
        Ok((pieces.collect(), inputs))
    }
}
