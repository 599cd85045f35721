//! Runs rounds of a method until the true residual is small enough, or else faults.

use super::elements::{free, noise, norm, over};
use super::progress::{BAD_OPERATOR, BAD_RIGHT_SIDE, ITERATE, NOT_DEFINITE, NOT_SYMMETRIC, Progress};
use super::progress::{ROUNDING, SOLVED, SURVEY, Survey, TOO_FEW_ITERATIONS};
use super::round::FLAT;

/// Solves `a x = b` over the free unknowns, where `b` is zero at the fixed ones. The method works with `stand_in`, which
/// is `a` or close to it. Each round starts from a residual of norm 1, so the scale of `b` does not matter.
#[procedure]
fn iterate<F, A, N, M, W, K, V, G>(method: F, a: A, stand_in: N, m: M, weights: W, fixed: K, b: V, guess: V, goal: G) -> V {
    let mut progress = Progress::new(goal, norm(b));
    let mut x = free(free(guess, fixed), progress.load == 0.0);
    while progress.verdict == ITERATE {
        let residual = free(b - a(x), fixed);
        progress = progress.with_residual(norm(residual));
        if progress.verdict == SURVEY {
            let length = norm(x);
            let direction = over(x, length);
            progress = progress.with_survey(survey(a, fixed, b, x), length, inner(direction, b));
        }
        if progress.verdict == ITERATE {
            let (correction, round) = method(stand_in, m, weights, fixed, over(residual, progress.residual), progress.next_round());
            x += free(progress.residual * correction, round.end == FLAT);
            progress = progress.after(round);
        }
    }
    if progress.verdict != SOLVED {
        fail(progress, norm(free(a(zeros_like(b)), fixed)) > 0.0);
    }
    intrinsic::count_iterations(progress.iterations);
    x
}

#[procedure]
fn survey<A, K, V>(a: A, fixed: K, b: V, x: V) -> _ {
    let u = free(probe(b, x, intrinsic::positions(b)), fixed);
    let au = free(a(u), fixed);
    let length = norm(au);
    let v = over(au, length);
    let av = free(a(v), fixed);
    Survey::new(norm(u), length, norm(av), inner(u, v), inner(u, av), inner(v, av))
}

/// Noise in the unknowns that the solve has reached. An operator may be symmetric over those alone, as one is that has
/// rows of the identity for a boundary at zero.
fn probe<T>(b: T, x: T, position: i32) -> T { free(noise(b, position), b == T::ZERO && x == T::ZERO) }

/// `is_affine` says whether the operator gives something for zero.
#[procedure]
fn fail<S>(progress: Progress<S>, is_affine: bool) {
    let is_for_minimum = progress.goal.is_for_minimum;
    let subject = match progress.goal.is_for_derivative {
        _ if is_for_minimum => "the solve for the derivative of `newton`",
        true => "the transposed solve for the derivative",
        false => "the solve",
    };
    let residual = progress.residual / progress.load;
    let tolerance = progress.goal.tolerance;
    let iterations = progress.iterations;
    let cause = match progress.verdict {
        BAD_RIGHT_SIDE => "the right side has a NaN or an infinity, or the operator makes one of the fixed values",
        BAD_OPERATOR => "the operator, the preconditioner or the guess has a NaN or an infinity",
        NOT_SYMMETRIC if is_for_minimum => "the gradient is not that of an energy, since its own derivative is not symmetric",
        _ if is_for_minimum => "the true Hessian is singular or indefinite, so this is no isolated minimum, and has no derivative",
        _ if is_affine => "the operator is not linear, since it does not give zero for zero. Move that part to the right side",
        NOT_SYMMETRIC => "the operator is not symmetric, as \"cg\" needs. Use the method \"bicgstab\" or \"gmres\"",
        NOT_DEFINITE => "the operator or the preconditioner is not definite, as \"cg\" needs. Use the method \"gmres\"",
        ROUNDING => "rounding allows no less. Leave the tolerance out, or raise it",
        TOO_FEW_ITERATIONS => "too few iterations for an ill-conditioned or singular system. Allow more, or precondition it",
        _ => "the system is singular and has no solution, or is too ill-conditioned for this method and precision",
    };
    let outcome = format!("its relative residual is {residual:.2e} after {iterations} iterations");
    intrinsic::fault(format!("{subject} failed: {outcome}, and the tolerance is {tolerance:e}\nlikely cause: {cause}"));
}
