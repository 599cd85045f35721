//! `newton`, which docs/minimising.md describes.
//!
//! The engine reads a call's named arguments, and calls `minimise`. Each iteration takes a step from conjugate gradients,
//! and `descent` says how much of it to take, and when to stop.

mod descent;
mod hessians;

use super::elements::{choose, free, largest, norm};
use super::iterate::iterate;
use super::krylov::cg;
use self::descent::{BAD_ENERGY, BAD_GRADIENT, BAD_HESSIAN, Descent, EDGE, FIND_STEP, MISMATCH, ROUNDING, SOLVED, TRY};
use self::descent::TOO_FEW_ITERATIONS;

/// Gives the minimum of `energy` that lies downhill from `guess`. The engine lowers each call itself, since it may have named
/// arguments.
#[procedure]
pub fn newton<E, G, H, V>(energy: E, gradient: G, hessian: H, guess: V) -> V { newton(energy, gradient, hessian, guess) }

/// The minimum, with the derivative of the exact one: what changes the gradient by `dg` moves it by minus the inverse of the
/// Hessian times `dg`. That Hessian is derived from `gradient`, since the user's may be projected, and only preconditions.
///
/// `with_hessian(x, then)` is one of the procedures in `hessians`. `goal` is that of a solve of this size.
#[procedure]
fn minimise<E, G, H, V, K, A, L>(energy: E, gradient: G, with_hessian: H, guess: V, fixed: K, aim: A, goal: L) -> V {
    let compute = || descend(energy, gradient, with_hessian, guess, fixed, aim, goal);
    let force = |x| free(-gradient(choose(x, guess, fixed)), fixed);
    let back = |x, seed| with_hessian(x, |_, m, weights| {
        let exact = |v| intrinsic::pull_back(gradient, x, v);
        iterate(cg, exact, exact, m, weights, fixed, free(seed, fixed), zeros_like(seed), goal.for_minimum())
    });
    choose(intrinsic::derive(compute, force, back), guess, fixed)
}

/// The first trial is a step of zero. So each closure is inlined once, which keeps the program short.
#[procedure]
fn descend<E, G, H, V, K, A, L>(energy: E, gradient: G, with_hessian: H, guess: V, fixed: K, aim: A, goal: L) -> V {
    let mut x = guess;
    let mut step = zeros_like(x);
    let mut uphill = zeros_like(x);
    let mut descent = Descent::new(aim, goal);
    while descent.is_running() {
        if descent.verdict == TRY {
            let trial = x + descent.share * step;
            let value = energy(trial);
            // The gradient may fault outside the domain.
            let slopes = if value.is_finite() { free(gradient(trial), fixed) } else { zeros_like(x) };
            descent = descent.with_trial(value, inner(slopes, step), norm(slopes), extent(trial));
            if descent.has_moved {
                x = trial;
                uphill = slopes;
            }
        }
        if descent.verdict == FIND_STEP {
            let downhill = uphill / -descent.residual;
            let (solution, round) = with_hessian(x, |a, m, weights| {
                let (mut solution, mut round) = (zeros_like(x), descent.first_round());
                while round.is_running() {
                    (solution, round) = cg(a, m, weights, fixed, downhill, round);
                    intrinsic::count_iterations(round.iterations);
                    round = round.repeated_if_spoilt();
                }
                (solution, round)
            });
            let weights = descent.mixture(inner(solution, downhill));
            step = free(weights.x * solution, weights.x == 0.0) + weights.y * downhill;
            descent = descent.with_step(round, inner(uphill, step), extent(step));
        }
    }
    if descent.verdict != SOLVED {
        fail(descent);
    }
    x
}

/// The size of the largest float.
#[procedure]
fn extent<V>(v: V) -> _ { if v.is_empty() { norm(v) } else { max(largest(v)) } }

#[procedure]
fn fail<S>(descent: Descent<S>) {
    let cause = match descent.verdict {
        BAD_ENERGY => "the energy is not finite at the guess, which must lie within its domain",
        BAD_GRADIENT => "the gradient has a NaN or an infinity at the guess",
        BAD_HESSIAN => "the Hessian or the preconditioner has a NaN or an infinity",
        EDGE => "the energy falls up to the edge of its domain, so the gradient is not zero at its least value. Add a barrier, \
                 which rises without bound there",
        MISMATCH => "the energy does not fall where the gradient says. The gradient is not the energy's, or the energy has a kink, \
                     or both are lost in rounding: for that, give a `tolerance` above the residual",
        ROUNDING => "rounding allows no less. Give a `tolerance` above the residual, or use `f64`",
        TOO_FEW_ITERATIONS => "too few iterations, or a Hessian that is far from the energy's. Allow more, or start closer",
        _ => "the energy has no minimum, as when nothing holds a loaded body, or it has a kink, or the Hessian is far \
              too stiff. If the residual is only rounding, give a `tolerance` above it",
    };
    let Descent { residual, first_residual, iterations, aim, .. } = descent;
    let outcome = if descent.verdict == BAD_ENERGY || descent.verdict == BAD_GRADIENT {
        format!("it has no residual to start from")
    } else if aim.has_tolerance {
        format!("its residual, the gradient's norm, is {residual:.2e} after {iterations} iterations, and the tolerance is {:e}", aim.tolerance)
    } else {
        format!("its residual, the gradient's norm, is {residual:.2e} after {iterations} iterations, and was {first_residual:.2e} at first")
    };
    intrinsic::fault(format!("Newton's method failed: {outcome}\nlikely cause: {cause}"));
}
