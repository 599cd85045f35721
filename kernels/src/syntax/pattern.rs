//! Patterns.

use syn::punctuated::Punctuated;

use super::ast::{Expr, ExprKind, Pattern, PatternKind, Type};
use super::reader::Reader;
use crate::diagnostic::Result;

impl Reader {
    pub(super) fn pattern(&self, pattern: &syn::Pat) -> Result<Pattern> {
        let (kind, span) = match pattern {
            syn::Pat::Wild(wild) => (PatternKind::Wildcard, self.span(wild.underscore_token.span)),
            syn::Pat::Rest(rest) => (PatternKind::Rest, self.span(rest.dot2_token.spans[0])),
            syn::Pat::Ident(name) if name.by_ref.is_some() && name.mutability.is_some() => {
                return self.refuse(name, "kernels have no `ref mut`", "borrow the field itself: `&mut value.field`");
            }
            syn::Pat::Ident(name) => {
                let inner = name.subpat.as_ref().map(|(_, inner)| self.pattern(inner).map(Box::new)).transpose()?;
                let ident = self.ident(&name.ident);
                let span = ident.span;
                (PatternKind::Name { ident, mutable: name.mutability.is_some(), inner }, span)
            }
            syn::Pat::Lit(literal) => return Ok(value_pattern(self.literal(&literal.lit)?)),
            syn::Pat::Path(path) => {
                let path = self.path(path.qself.as_ref(), &path.path)?;
                return Ok(value_pattern(Expr { span: path.span, kind: ExprKind::Path(path) }));
            }
            syn::Pat::Range(range) => {
                let (start, end, inclusive, span) = self.range(range)?;
                (PatternKind::Range { start, end, inclusive }, span)
            }
            syn::Pat::Or(or) => {
                let cases = self.patterns(&or.cases)?;
                let span = cases.iter().map(|case| case.span).reduce(|a, b| a.to(b)).unwrap_or_default();
                (PatternKind::Or(cases), span)
            }
            syn::Pat::Tuple(tuple) => {
                (PatternKind::Tuple(None, self.patterns(&tuple.elems)?), self.span(tuple.paren_token.span.join()))
            }
            syn::Pat::TupleStruct(tuple) => {
                let path = self.path(tuple.qself.as_ref(), &tuple.path)?;
                let span = path.span.to(self.span(tuple.paren_token.span.close()));
                (PatternKind::Tuple(Some(path), self.patterns(&tuple.elems)?), span)
            }
            syn::Pat::Slice(array) => {
                (PatternKind::Array(self.patterns(&array.elems)?), self.span(array.bracket_token.span.join()))
            }
            syn::Pat::Struct(record) => {
                let path = self.path(record.qself.as_ref(), &record.path)?;
                let span = path.span.to(self.span(record.brace_token.span.close()));
                let fields =
                    record.fields.iter().map(|field| Ok((self.member(&field.member), self.pattern(&field.pat)?)));
                (
                    PatternKind::Struct { path, fields: fields.collect::<Result<_>>()?, rest: record.rest.is_some() },
                    span,
                )
            }
            syn::Pat::Paren(inner) => return self.pattern(&inner.pat),
            // A shared reference is a copy of its target.
            syn::Pat::Reference(inner) if inner.mutability.is_none() => {
                let inner = self.pattern(&inner.pat)?;
                return Ok(Pattern { references: inner.references - 1, ..inner });
            }
            _ => return self.refuse(pattern, "kernels have no such pattern", "use names, literals, tuples or structs"),
        };
        let is_ref = matches!(pattern, syn::Pat::Ident(name) if name.by_ref.is_some());
        Ok(Pattern { kind, span, references: is_ref.into() })
    }

    fn patterns<Separator>(&self, patterns: &Punctuated<syn::Pat, Separator>) -> Result<Vec<Pattern>> {
        patterns.iter().map(|pattern| self.pattern(pattern)).collect()
    }

    /// A pattern that may end in `: Type`.
    pub(super) fn typed_pattern(&self, pattern: &syn::Pat) -> Result<(Pattern, Option<Type>)> {
        match pattern {
            syn::Pat::Type(typed) => Ok((self.pattern(&typed.pat)?, Some(self.ty(&typed.ty)?))),
            _ => Ok((self.pattern(pattern)?, None)),
        }
    }

    /// A pattern that may end in `if condition`.
    pub(super) fn guarded_pattern(&self, pattern: &syn::Pat) -> Result<(Pattern, Option<Expr>)> {
        match pattern {
            syn::Pat::Guard(guarded) => Ok((self.pattern(&guarded.pat)?, Some(self.expr(&guarded.guard)?))),
            _ => Ok((self.pattern(pattern)?, None)),
        }
    }
}

fn value_pattern(value: Expr) -> Pattern {
    let span = value.span;
    Pattern::new(PatternKind::Value(Box::new(value)), span)
}
