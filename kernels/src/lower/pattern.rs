//! Patterns and `match`.

use super::{Flow, Leaf, Lowerer};
use crate::check::tree::{Arm, Pattern, PatternKind};
use crate::diagnostic::Result;
use crate::ir::{Binary, Compare, Value};
use crate::types::Type;

impl Lowerer<'_> {
    /// Declares the pattern's variables, and returns whether the value matches.
    pub(super) fn bind(&mut self, pattern: &Pattern, value: &[Leaf]) -> Result<Value> {
        let ty = self.frame().body.types[pattern.ty].clone();
        let mut matches = self.builder.boolean(!matches!(pattern.kind, PatternKind::Or(_)));
        match &pattern.kind {
            PatternKind::Wildcard => {}
            PatternKind::Bind(id, inner) => {
                self.at(pattern.span);
                self.declare(*id, value, ty)?;
                if let Some(inner) = inner {
                    matches = self.bind(inner, value)?;
                }
            }
            PatternKind::Range(range) => {
                let value = self.scalars(value)?[0];
                let ty = self.builder.ty(value);
                let (least, most) = (range.start.max(*ty.range().start()), (range.end - 1).min(*ty.range().end()));
                if least >= most {
                    let is_equal = self.builder.compare_with(Compare::Eq, value, least);
                    return Ok(if least == most { is_equal } else { self.builder.boolean(false) });
                }
                let is_below = self.builder.compare_with(Compare::Lt, value, least);
                let is_not_below = self.builder.not(is_below);
                let is_not_above = self.builder.compare_with(Compare::Le, value, most);
                matches = self.builder.binary(Binary::And, is_not_below, is_not_above);
            }
            PatternKind::Or(cases) => {
                for case in cases {
                    let case = self.bind(case, value)?;
                    matches = self.builder.binary(Binary::Or, matches, case);
                }
            }
            PatternKind::Parts(parts) => {
                for (position, part) in parts {
                    let (part_type, offset) = ty.part(*position);
                    let part = self.bind(part, &value[offset.leaf..][..part_type.leaf_count()])?;
                    matches = self.builder.binary(Binary::And, matches, part);
                }
            }
        }
        Ok(matches)
    }

    /// The arms are emitted in sequence, not nested, so that there can be any number of them.
    pub(super) fn select(&mut self, value: &[Leaf], arms: &[Arm], ty: &Type) -> Flow<Vec<Leaf>> {
        let scope = self.frame().scopes.len();
        let result = self.scope(ty, |this| {
            for (position, arm) in arms.iter().enumerate() {
                let is_running = this.is_running();
                this.when(is_running, |this| {
                    this.resume()?;
                    let mut matches = this.bind(&arm.pattern, value)?;
                    if position + 1 == arms.len() && arm.guard.is_none() {
                        matches = this.builder.boolean(true);
                    }
                    let take = |this: &mut Self| this.expr(&arm.body).and_then(|result| this.jump(scope, result));
                    Ok(this.when(matches, |this| match &arm.guard {
                        Some(guard) => this.scalar(guard).and_then(|holds| Ok(this.when(holds, take)?)),
                        None => take(this),
                    })?)
                })?;
            }
            Ok(Vec::new())
        })?;
        self.resume_with(Some(result))
    }
}
