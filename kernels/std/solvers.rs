//! `solve`, which docs/solving.md describes.
//!
//! The engine reads a call's named arguments, and calls one of the procedures here. Those take the fixed unknowns
//! out and give the derivative its rule. `iterate` runs rounds of a method in `krylov`, each from the true residual, until
//! `progress` has a verdict.

mod elements;
mod round;
mod krylov;
mod progress;
mod iterate;
pub mod newton;
pub mod rigid_body;

use elements::{choose, free, inverse_block};
use iterate::iterate;
use progress::Goal;

/// Gives `x` with `a x = b`. The engine lowers each call itself, since it may have named arguments.
#[procedure]
pub fn solve<A, V>(a: A, b: V) -> V { solve(a, b) }

/// `m` is the preconditioner. A method that needs symmetry keeps `a` in place of its transpose, which is cheaper, and
/// `iterate` corrects the result if they differ.
#[procedure]
fn solve_closure<A, V, X, K, F, M, T, G>(
    a: A, b: V, guess: X, fixed: K, has_values: bool, method: F, needs_symmetry: bool, m: M, m_transposed: T, goal: G,
) -> V {
    let one = goal.one();
    let forward = |b, guess| iterate(method, a, a, m, one, fixed, b, guess, goal);
    let transposed = |v| intrinsic::pull_back(a, v, v);
    let stand_in = |v| if needs_symmetry { a(v) } else { transposed(v) };
    let backward = |b, guess| iterate(method, transposed, stand_in, m_transposed, one, fixed, b, guess, goal.for_derivative());
    with_exact_derivative(a, b, guess, fixed, has_values, forward, backward)
}

/// The preconditioner is `m`, after which come Jacobi's weights if `is_jacobi`.
#[procedure]
fn solve_matrix<A, V, X, K, F, M, T, G>(
    a: A, b: V, guess: X, fixed: K, has_values: bool, method: F, is_jacobi: bool, m: M, m_transposed: T, goal: G,
) -> V {
    let invert = |matrix, m, b, guess, goal| {
        let apply = |x| matrix * x;
        let weights = if is_jacobi { inverse_block(diagonal(matrix), fixed) } else { goal.one() };
        iterate(method, apply, apply, m, weights, fixed, b, guess, goal)
    };
    let forward = |b, guess| invert(a, m, b, guess, goal);
    let backward = |b, guess| invert(transpose(a), m_transposed, b, guess, goal.for_derivative());
    with_exact_derivative(|x| a * x, b, guess, fixed, has_values, forward, backward)
}

/// The host applies the inverse, and `iterate` tests the residual as for any method.
#[procedure]
fn solve_directly<A, V, X, K, N, G>(a: A, b: V, guess: X, fixed: K, has_values: bool, modes: N, goal: G) -> V {
    let key = intrinsic::fingerprint(a, fixed, modes);
    let inverse = |r| intrinsic::direct(key, a, fixed, modes, r);
    let transposed = |r| intrinsic::direct_transposed(key, a, fixed, modes, r);
    solve_matrix(a, b, guess, fixed, has_values, krylov::correct, false, inverse, transposed, goal)
}

/// A hierarchy is built for `like`. A method that needs symmetry uses that of `a` for the transpose too.
#[procedure]
fn solve_with_multigrid<A, V, X, K, F, N, G>(
    a: A, b: V, guess: X, fixed: K, has_values: bool, method: F, needs_symmetry: bool, modes: N, goal: G,
) -> V {
    let invert = |matrix, like, b, guess, goal| {
        let apply = |x| matrix * x;
        let key = intrinsic::fingerprint(like, fixed, modes);
        iterate(method, apply, apply, |r| intrinsic::multigrid(key, like, fixed, modes, r), goal.one(), fixed, b, guess, goal)
    };
    let forward = |b, guess| invert(a, a, b, guess, goal);
    let backward = |b, guess| {
        let transposed = transpose(a);
        invert(transposed, if needs_symmetry { a } else { transposed }, b, guess, goal.for_derivative())
    };
    with_exact_derivative(|x| a * x, b, guess, fixed, has_values, forward, backward)
}

/// The solution, with the derivative of the exact one: what changes the residual by `dr` moves the solution by the inverse
/// of `a` times `dr`. `has_values` says whether the fixed unknowns may differ from zero.
#[procedure]
fn with_exact_derivative<A, V, X, K, F, B>(a: A, b: V, guess: X, fixed: K, has_values: bool, forward: F, backward: B) -> V {
    // It gets the shape of `b`, and is sharded as that is.
    let guess = zeros_like(b) + guess;
    let load = if has_values { free(b - a(choose(zeros_like(b), guess, fixed)), fixed) } else { free(b, fixed) };
    let x = intrinsic::derive(|| forward(load, guess), |x| load - a(x), |_, seed| backward(free(seed, fixed), zeros_like(seed)));
    if has_values { choose(x, guess, fixed) } else { x }
}
