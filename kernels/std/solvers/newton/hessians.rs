//! Each of these calls `then(a, m, weights)` with a Hessian and its preconditioner, as the Krylov methods take them. A
//! procedure cannot return closures.

use super::super::elements::inverse_block;

#[procedure]
fn with_operator<A, M, W, F>(a: A, m: M, one: W, then: F) -> _ { then(a, m, one) }

#[procedure]
fn with_matrix<A, M, W, F>(a: A, m: M, one: W, then: F) -> _ { then(|v| a * v, m, one) }

#[procedure]
fn with_jacobi<A, K, F>(a: A, fixed: K, then: F) -> _ { then(|v| a * v, |r| r, inverse_block(definite(diagonal(a)), fixed)) }

#[procedure]
fn with_multigrid<A, K, N, W, F>(a: A, fixed: K, modes: N, one: W, then: F) -> _ {
    let key = intrinsic::fingerprint(a, fixed, modes);
    then(|v| a * v, |r| intrinsic::multigrid(key, a, fixed, modes, r), one)
}

#[procedure]
fn with_factors<A, K, N, W, F>(a: A, fixed: K, modes: N, one: W, then: F) -> _ {
    let key = intrinsic::fingerprint(a, fixed, modes);
    then(|v| a * v, |r| intrinsic::direct(key, a, fixed, modes, r), one)
}

/// A preconditioner must be positive, even where the energy is not convex.
fn definite<S: Float>(entry: S) -> S { entry.abs() }

/// The block if all its pivots are positive, and otherwise the sizes on its diagonal.
fn definite<S, const N: usize>(block: Matrix<S, N, N>) -> Matrix<S, N, N> {
    let mut rest = block;
    let mut is_definite = true;
    for k in 0..N {
        is_definite &= rest[[k, k]] > 0.0;
        let pivot = if is_definite { rest[[k, k]] } else { S::MAX };
        for col in k + 1..N { rest[col] -= rest[k] * (rest[[k, col]] / pivot); }
    }
    if is_definite { block } else { Matrix::<S, N, N>::from_diagonal(block.diagonal().abs()) }
}
