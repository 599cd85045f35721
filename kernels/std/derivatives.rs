//! Derivatives
//!
//! `f` is a function or a closure of one argument, whose N floats count in memory order. See
//! [derivatives inside a kernel](derivatives.md).

/// The derivative of a float, in the shape of `x`.
pub fn gradient<X, Y, F: Fn(X) -> Y>(f: F, x: X) -> X { intrinsic::gradient(f(x)) }

/// An M by N matrix, for a result of M floats: `[[i, j]]` is the derivative of float `i` by float `j`.
pub fn jacobian<X, Y, F: Fn(X) -> Y>(f: F, x: X) -> Matrix<X::_Float, Y::_FLOATS, X::_FLOATS> { intrinsic::jacobian(f(x)) }

/// The symmetric N by N matrix of a float's second derivatives.
pub fn hessian<X, Y, F: Fn(X) -> Y>(f: F, x: X) -> Matrix<X::_Float, X::_FLOATS, X::_FLOATS> { intrinsic::hessian(f(x)) }

/// `value`, with the derivatives of `model`.
pub fn with_derivative<V>(value: V, model: V) -> V { intrinsic::derive(value, model) }
