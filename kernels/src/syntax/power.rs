//! Refuses `x**2`. Rust reads it as `x * (*2)`, and since kernels let `*` stand before any value, it would double `x`.

use super::ast::{Expr, ExprKind, Pattern, PatternKind, UnaryOp};
use super::reader::Reader;
use crate::diagnostic::{Error, Result};
use crate::source::Span;

impl Reader {
    /// Notes that a parameter or a variable is a reference. For one, `a**name` is a product in Rust too.
    pub(super) fn note_reference(&self, pattern: &Pattern) {
        if let PatternKind::Name { ident, .. } = &pattern.kind {
            self.references.borrow_mut().insert(ident.name.to_string());
        }
    }

    /// `star` is the operator of a product, and `right` its second factor.
    pub(super) fn refuse_power(&self, star: Span, right: &Expr) -> Result<()> {
        let mut factor = right;
        while let ExprKind::Cast(value, _) = &factor.kind {
            factor = value;
        }
        let ExprKind::Unary(UnaryOp::Deref, exponent) = &factor.kind else { return Ok(()) };
        let is_reference = matches!(&exponent.kind, ExprKind::Path(path)
            if path.as_ident().is_some_and(|name| &*name.name == "self" || self.references.borrow().contains(&*name.name)));
        if self.is_generated || factor.span.start != star.end || is_reference {
            return Ok(());
        }
        Err(Error::new(Span { end: star.end + 1, ..star }, "there is no operator `**`")
            .help("for a power, write `x.powi(2)` or `x.powf(0.5)`, or `n.pow(2)` for an integer"))
    }
}
