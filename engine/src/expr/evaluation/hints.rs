//! What one attempt at lowering learns about locals, for the next.
//!
//! The type of `let mut x = 0.0`, and whether a local's shape changes at run time, depend on statements that come after
//! the `let`. So the outermost call is lowered again until nothing more is learnt.

use std::collections::HashMap;

use weft_kernels::{Namespace, Scalar, Span};

use crate::array::Slab;
use crate::error::Error;
use crate::program::Shape;

/// Where a local is declared, in which instance of its procedure, and which part of a tuple it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::expr) struct Declaration {
    pub span: Span,
    pub namespace: Namespace,
    pub part: usize,
}

#[derive(Clone, Copy, Default)]
pub(in crate::expr) struct Hint {
    /// Whether it starts as an unsuffixed float, and not as an unsuffixed integer.
    pub is_float: bool,
    pub scalar: Option<Scalar>,
    /// Whether anything has needed it to be of some type. An immutable local then goes on adapting to each use.
    pub is_constrained: bool,
    pub shape_varies: bool,
}

#[derive(Default)]
pub(in crate::expr) struct Hints {
    pub all: Vec<Hint>,
    positions: HashMap<Declaration, usize>,
    /// The array that a single value fills, because the local is given such an array later. The key also has the
    /// fingerprint of the call, since each level of a recursion has other shapes.
    pub filled: HashMap<(usize, u64), (Shape, Option<Slab>)>,
    /// The loops that could not be unrolled, each with the reason. An iteration that is never run may be at fault.
    pub rolled: HashMap<Declaration, Error>,
    /// Whether the present attempt has learnt anything, and whether it has a mutable local that is still weakly typed.
    pub has_news: bool,
    pub has_weak_local: bool,
    /// The present attempt's immutable locals that are weakly typed.
    pub weak_constants: Vec<usize>,
    /// Whether a local that nothing has constrained is now taken to be `i32` or `f32`.
    pub applies_defaults: bool,
}

impl Hints {
    pub fn position(&mut self, declaration: Declaration) -> usize {
        *self.positions.entry(declaration).or_insert_with(|| {
            self.all.push(Hint::default());
            self.all.len() - 1
        })
    }

    /// Notes that numbers made from these locals are used as that type. Of two float types the wider wins.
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

    /// Notes a use whose effect on their types cannot be followed.
    pub fn keep_adapting(&mut self, locals: &[usize]) {
        locals.iter().for_each(|&local| self.all[local].is_constrained = true);
    }

    pub fn learn_shape_varies(&mut self, local: usize) {
        self.has_news |= !std::mem::replace(&mut self.all[local].shape_varies, true);
    }
}

/// The type of an unsuffixed number that nothing constrains.
pub(in crate::expr) fn default_scalar(plain: Scalar) -> Scalar {
    if plain.is_float() { Scalar::F32 } else { Scalar::I32 }
}
