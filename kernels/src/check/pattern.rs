//! Patterns.

use super::Checker;
use super::deferred::LateCheck;
use super::errors::not_constant;
use super::table::{Allowed, Ty};
use super::tree::{Pattern, PatternKind};
use crate::diagnostic::{Error, Result};
use crate::resolve::Constructor;
use crate::source::Span;
use crate::syntax::ast;

impl Checker<'_> {
    /// A pattern that must match every value, as in `let`.
    pub(super) fn irrefutable(&mut self, pattern: &ast::Pattern, ty: Ty) -> Result<Pattern> {
        let checked = self.pattern(pattern, ty)?;
        if !matches!(checked.kind, PatternKind::Bind(_, None)) {
            self.late.push((pattern.span, LateCheck::Covers(ty, vec![checked.clone()])));
        }
        Ok(checked)
    }

    pub(super) fn pattern(&mut self, pattern: &ast::Pattern, ty: Ty) -> Result<Pattern> {
        let span = pattern.span;
        let kind = match &pattern.kind {
            ast::PatternKind::Wildcard => PatternKind::Wildcard,
            ast::PatternKind::Rest => return Err(Error::new(span, "`..` can only stand once, among other patterns")),
            ast::PatternKind::Name { ident, mutable: false, inner: None } if self.names_constant(ident) => {
                let path = ast::ExprKind::Path(ast::Path::from_ident(ident.clone()));
                let value = self.pattern_value(&ast::Expr { kind: path, span }, ty)?;
                PatternKind::Range(value..value + 1)
            }
            ast::PatternKind::Name { ident, mutable, inner } => {
                let inner = inner.as_ref().map(|inner| self.pattern(inner, ty).map(Box::new)).transpose()?;
                if inner.is_none() && !self.items.enums_with_variant(&ident.name).is_empty() {
                    self.late.push((span, LateCheck::NoVariant(ty, ident.name.clone())));
                }
                PatternKind::Bind(self.declare(&ident.name, ty, *mutable, span), inner)
            }
            ast::PatternKind::Value(value) => {
                let value = self.pattern_value(value, ty)?;
                PatternKind::Range(value..value.saturating_add(1))
            }
            ast::PatternKind::Range { start, end, inclusive } => {
                let start = start.as_ref().map_or(Ok(i128::MIN), |start| self.pattern_value(start, ty))?;
                let end = end.as_ref().map_or(Ok(i128::MAX), |end| self.pattern_value(end, ty))?;
                PatternKind::Range(start..end.saturating_add(i128::from(*inclusive)))
            }
            ast::PatternKind::Or(cases) => {
                let count = self.declared.len();
                let cases = cases.iter().map(|case| self.pattern(case, ty)).collect::<Result<_>>()?;
                if self.declared.len() > count {
                    return Err(
                        Error::new(span, "a pattern with `|` cannot bind names").help("write an arm for each case")
                    );
                }
                PatternKind::Or(cases)
            }
            ast::PatternKind::Tuple(path, parts) => {
                self.unify_with_pattern(ty, path.as_ref(), Constructor::Tuple, parts, span)?;
                self.positional(parts, ty, span)?
            }
            ast::PatternKind::Array(parts) => {
                self.unify_with_pattern(ty, None, Constructor::Fixed, parts, span)?;
                self.positional(parts, ty, span)?
            }
            ast::PatternKind::Struct { path, fields, rest } => {
                self.unify_with_pattern(ty, Some(path), Constructor::Tuple, &[], span)?;
                let mut parts = Vec::new();
                for (name, part) in fields {
                    let (position, part_type) = self.part_named(ty, name)?;
                    parts.push((position, self.pattern(part, part_type)?));
                }
                self.check_named_once(ty, &parts, *rest, span)?;
                PatternKind::Parts(parts)
            }
        };
        Ok(Pattern { kind, ty: self.record(ty, span), span })
    }

    pub(super) fn names_constant(&self, ident: &ast::Ident) -> bool {
        self.items.names_constant(self.env.scope, &ident.name)
    }

    fn pattern_value(&mut self, value: &ast::Expr, ty: Ty) -> Result<i128> {
        self.expect(value, ty)?;
        if self.as_enum(ty).is_none() && !self.table.restrict(ty, Allowed::BITS) {
            let message = format!("`match` tests integers, `bool` and enums, not {}", self.describe(ty));
            return Err(Error::new(value.span, message).help("compare with `if`"));
        }
        self.integer(value)?.ok_or_else(|| not_constant(value.span))
    }

    /// Gives a type what the shape of a pattern says about it.
    fn unify_with_pattern(
        &mut self,
        ty: Ty,
        path: Option<&ast::Path>,
        constructor: Constructor,
        parts: &[ast::Pattern],
        span: Span,
    ) -> Result<()> {
        let has_rest = parts.iter().any(|part| matches!(part.kind, ast::PatternKind::Rest));
        let mut unknowns = |count| (0..count).map(|_| self.table.unknown(Allowed::ANY)).collect::<Vec<_>>();
        let arguments = match (path, constructor) {
            (Some(path), _) => return self.type_path(path).and_then(|named| self.unify(ty, named, span)),
            (None, Constructor::Tuple) if has_rest => return Ok(()),
            (None, Constructor::Tuple) => unknowns(parts.len()),
            _ if has_rest => unknowns(2),
            _ => vec![unknowns(1)[0], self.table.constant(parts.len() as i64)],
        };
        let shape = self.table.apply(constructor, &arguments);
        self.unify(ty, shape, span)
    }

    fn positional(&mut self, parts: &[ast::Pattern], ty: Ty, span: Span) -> Result<PatternKind> {
        let count = self.part_count(ty, span)?;
        let rest = parts.iter().position(|part| matches!(part.kind, ast::PatternKind::Rest));
        if if rest.is_some() { parts.len() > count + 1 } else { parts.len() != count } {
            return Err(Error::new(span, format!("{} has {count} parts, not {}", self.describe(ty), parts.len())));
        }
        let mut checked = Vec::new();
        for (index, part) in parts.iter().enumerate().filter(|(index, _)| Some(*index) != rest) {
            let position = if rest.is_some_and(|rest| index > rest) { count + index - parts.len() } else { index };
            let part_type = self.part_type(ty, position)?;
            checked.push((position, self.pattern(part, part_type)?));
        }
        Ok(PatternKind::Parts(checked))
    }
}
