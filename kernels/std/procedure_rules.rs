//! Derivative rules for procedures
//!
//! These are for procedures and scenes' expressions, and not for kernels: see [procedures](procedures.md#derivative-rules).

// The engine lowers each call itself.

/// `compute()`, with the derivative of `model(value)`. `back(value, seed)` maps the value's adjoint to the model's.
#[procedure]
pub fn with_derivative<C, M, B>(compute: C, model: M, back: B) -> _ { with_derivative(compute, model, back) }

/// Within `back`: the transpose of the derivative of `f` at a point, applied to the seed.
#[procedure]
pub fn pull_back<F, X, S>(f: F, at: X, seed: S) -> X { pull_back(f, at, seed) }
