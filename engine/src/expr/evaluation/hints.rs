//! Hints: what one attempt at lowering a procedure learns about its locals, for the next attempt.
//!
//! The type of `let mut x = 0.0`, and whether a local's shape changes at run time, depend on statements that come after
//! the `let`. So the outermost call is lowered again until nothing more is learnt.

use std::collections::HashMap;

use weft_kernels::{Namespace, Scalar, Span};

use crate::array::Slab;
use crate::error::Error;
use crate::program::Shape;

/// Identifies a local by where it is declared, the instance of its procedure, and its position in a tuple.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::expr) struct Declaration {
    pub span: Span,
    pub namespace: Namespace,
    pub part: usize,
}

#[derive(Clone, Copy, Default)]
pub(in crate::expr) struct Hint {
    /// Whether its initial value is an unsuffixed float, rather than an unsuffixed integer.
    pub is_float: bool,
    pub scalar: Option<Scalar>,
    /// Whether any use has required a particular type. If so, an immutable local stays weakly typed, and adapts to each
    /// use.
    pub is_constrained: bool,
    pub shape_varies: bool,
}

#[derive(Default)]
pub(in crate::expr) struct Hints {
    pub all: Vec<Hint>,
    positions: HashMap<Declaration, usize>,
    /// For a local that starts as a single value and is later assigned an array: that array's shape, which the value is
    /// broadcast to. The key includes the call's fingerprint, since each level of a recursion has different shapes.
    pub filled: HashMap<(usize, u64), (Shape, Option<Slab>)>,
    /// The loops that failed to unroll, each with the error. That may come from an iteration that never runs.
    pub rolled: HashMap<Declaration, Error>,
    /// Whether the current attempt has learnt anything, and whether it has a mutable local that is still weakly typed.
    pub has_news: bool,
    pub has_weak_local: bool,
    /// The current attempt's immutable locals that are weakly typed.
    pub weak_constants: Vec<usize>,
    /// Whether an unconstrained local now defaults to `i32` or `f32`.
    pub applies_defaults: bool,
}

impl Hints {
    pub fn position(&mut self, declaration: Declaration) -> usize {
        *self.positions.entry(declaration).or_insert_with(|| {
            self.all.push(Hint::default());
            self.all.len() - 1
        })
    }

    /// Records that numbers computed from these locals are used as that type. Of two float types, the wider wins.
    pub fn learn_type(&mut self, locals: &[usize], scalar: Scalar) {
        for &local in locals {
            let Some(hint) = self.all.get_mut(local) else { continue };
            hint.is_constrained = true;
            let fits = if hint.is_float { scalar.is_float() } else { scalar.is_integer() };
            if fits && hint.scalar.is_none_or(|known| hint.is_float && scalar.size() > known.size()) {
                hint.scalar = Some(scalar);
                self.has_news = true;
            }
        }
    }

    /// Whether another attempt is needed. Defaults apply only once there is nothing more to learn without them.
    pub fn end_attempt(&mut self) -> bool {
        let is_open = self.weak_constants.drain(..).any(|local| !self.all[local].is_constrained);
        let has_weak_local = std::mem::take(&mut self.has_weak_local) || is_open;
        std::mem::take(&mut self.has_news) || has_weak_local && !std::mem::replace(&mut self.applies_defaults, true)
    }

    /// Records a use whose effect on these locals' types cannot be inferred, so that they stay weakly typed.
    pub fn keep_adapting(&mut self, locals: &[usize]) {
        locals.iter().for_each(|&local| self.all[local].is_constrained = true);
    }

    pub fn learn_shape_varies(&mut self, local: usize) {
        self.has_news |= !std::mem::replace(&mut self.all[local].shape_varies, true);
    }
}

/// The type of an unsuffixed number that nothing constrains.
pub(in crate::expr) fn default_scalar(weak: Scalar) -> Scalar {
    if weak.is_float() { Scalar::F32 } else { Scalar::I32 }
}
