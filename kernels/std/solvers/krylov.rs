//! The Krylov methods. Each runs one round for `a x = residual` over the free unknowns, from zero, and gives `x`.
//!
//! The preconditioner is `weights * m(r)`. The weights apply element by element, and so join other formulas and need no
//! trip through memory of their own. The arithmetic on single values is in methods of structs, so that it takes few
//! launches, and on a GPU few waits.

use super::elements::{dots, free, gram, noise, norm, over};
use super::round::{BROKEN, DONE, FLAT, Round, is_negligible};

/// Conjugate gradients. On `cpu` each sum is taken as its arrays are written, so without `m` an iteration takes three trips
/// through memory: `a` with `p·q`, `r` with its products, and `x` with `p`. Elsewhere the two sums take trips of their own.
#[procedure]
fn cg<A, M, W, K, V, R>(a: A, m: M, weights: W, fixed: K, residual: V, round: R) -> (V, R) {
    let mut r = residual;
    let mut x = zeros_like(r);
    let mut p = free(weights * m(r), fixed);
    let mut state = Cg::new(round, inner(r, p));
    while state.round.is_running() {
        let q = a(p);
        state = state.with_curvature(inner(p, q));
        r = free(r - state.alpha * q, fixed);
        let z = m(r);
        state = state.with_residual(sum(dots(r, r, free(weights * z, fixed))));
        x += state.alpha * p;
        p = free(weights * z + state.beta * p, fixed);
    }
    (x, state.round)
}

struct Cg<S> {
    round: Round<S>,
    alpha: S,
    beta: S,
    rz: S,
    /// The square of the direction's length, in the norm that the preconditioner gives.
    pp: S,
    /// The least and the greatest curvature so far, and whether the last was negative.
    least: S,
    greatest: S,
    is_negative: bool,
}

impl<S> Cg<S> {
    fn new(round: Round<S>, rz: S) -> Self {
        let round = round.unless_finite(rz).ended_if(rz == 0.0, BROKEN);
        Cg { round, alpha: 0.0, beta: 0.0, rz, pp: rz.abs(), least: S::MAX, greatest: 0.0, is_negative: false }
    }

    /// A negative definite operator is as good as a positive one, and an indefinite one often converges too.
    fn with_curvature(mut self, pq: S) -> Self {
        let curvature = pq.abs() / self.pp;
        self.least = self.least.min(curvature);
        self.greatest = self.greatest.max(curvature);
        let is_clear = curvature > 100.0 * S::EPSILON * self.greatest;
        if is_clear {
            self.round.is_indefinite |= self.round.iterations > 0 && self.is_negative != (pq < 0.0);
            self.is_negative = pq < 0.0;
        }
        self.round = self.round.unless_finite(pq).ended_if(is_negligible(self.least, self.greatest), FLAT);
        let turns = self.round.seeks_descent && (pq < 0.0 || self.rz < 0.0);
        self.round = self.round.ended_if(turns && !is_clear, FLAT);
        self.alpha = if self.round.is_running() { self.rz / if turns { pq.abs() } else { pq } } else { 0.0 };
        self.round = self.round.ended_if(turns, DONE);
        self
    }

    fn with_residual(mut self, products: Vector<S, 2>) -> Self {
        let rz = products[1];
        self.round.is_indefinite |= rz != 0.0 && (rz < 0.0) != (self.rz < 0.0);
        self.round = self.round.advanced(products[0].sqrt()).unless_finite(rz).ended_if(rz == 0.0, BROKEN);
        self.beta = rz / self.rz;
        self.pp = rz.abs() + self.beta * self.beta * self.pp;
        self.rz = rz;
        self
    }
}

/// Van der Vorst's BiCGSTAB, preconditioned from the right. A later round takes another shadow residual, since the one
/// before may have broken down on its own.
#[procedure]
fn bicgstab<A, M, W, K, V, R>(a: A, m: M, weights: W, fixed: K, residual: V, round: R) -> (V, R) {
    let mut r = residual;
    let shadow = free(r + round.disturbance(r.len()) * noise(r, intrinsic::positions(r) + round.number), fixed);
    let mut x = zeros_like(r);
    let mut p = r;
    let mut state = Bicgstab::new(round, inner(shadow, r));
    while state.round.is_running() {
        let y = free(weights * m(p), fixed);
        let v = a(y);
        state = state.with_projection(inner(shadow, v));
        r = free(r - state.alpha * v, fixed);
        let z = free(weights * m(r), fixed);
        let t = a(z);
        // Alpha keeps the squares in range, whatever the scale of the operator.
        state = state.with_gram(sum(gram(r, free(state.alpha * t, fixed))));
        x += state.alpha * y + state.omega * z;
        r = free(r - state.omega * t, fixed);
        state = state.with_residual(sum(dots(r, r, shadow)));
        p = free(r + state.beta * (p - state.omega * v), fixed);
    }
    (x, state.round)
}

struct Bicgstab<S> {
    round: Round<S>,
    alpha: S,
    beta: S,
    omega: S,
    rho: S,
}

impl<S> Round<S> {
    /// What to scale noise of that length by, for it to weigh about as much as the residual. In the first round, 0.
    fn disturbance(self, len: i32) -> S { if self.number == 0 { 0.0 } else { 1.0 / (len as S).sqrt() } }
}

impl<S> Bicgstab<S> {
    fn new(round: Round<S>, rho: S) -> Self { Bicgstab { round, alpha: 0.0, beta: 0.0, omega: 0.0, rho } }

    fn with_projection(mut self, projection: S) -> Self {
        let alpha = over(self.rho, projection);
        self.round = self.round.unless_finite(projection).ended_if(!alpha.is_normal(), BROKEN);
        self.alpha = if self.round.is_running() { alpha } else { 0.0 };
        self
    }

    /// Omega minimises the residual, but is kept away from zero, as Sleijpen and van der Vorst advise.
    fn with_gram(mut self, gram: Vector<S, 3>) -> Self {
        let s = gram[0].sqrt();
        let t = gram[2].sqrt();
        let cosine = over(gram[1], s * t);
        self.omega = self.alpha * cosine.abs().max(0.7).copysign(cosine) * over(s, t);
        self
    }

    fn with_residual(mut self, products: Vector<S, 2>) -> Self {
        self.beta = over(products[1], self.rho) * over(self.alpha, self.omega);
        self.rho = products[1];
        self.round = self.round.advanced(products[0].sqrt()).ended_if(!self.beta.is_normal(), BROKEN);
        self
    }
}

/// One cycle of GMRES, of at most `restart` iterations, preconditioned from the right and with modified Gram-Schmidt.
#[procedure]
fn gmres<A, M, W, K, V, S>(a: A, m: M, weights: W, fixed: K, residual: V, round: Round<S>, restart: i32) -> (V, Round<S>) {
    // A row for each column of the Hessenberg matrix, which Givens rotations make triangular.
    let mut columns = zeros::<S>([restart, restart]);
    let mut rotations = zeros::<Vector<S, 2>>([restart]);
    let mut right_side = (arange(restart + 1) == 0) as i32 as S;
    let mut state = Gmres::new(round, restart);
    // The basis is on the shelf of `v`.
    let mut v = residual;
    while state.round.is_running() {
        let k = state.round.iterations;
        let mut w = free(a(free(weights * m(v), fixed)), fixed);
        intrinsic::exchange(&mut v, k);
        for j in 0..=k {
            intrinsic::exchange(&mut v, j);
            let overlap = inner(w, v);
            w -= overlap * v;
            intrinsic::exchange(&mut v, j);
            columns[[k, j]] = overlap;
        }
        let length = norm(w);
        v = over(w, length);
        rotate(&mut columns, &mut rotations, &mut right_side, k, length).over([1]);
        state = state.with_column(columns[[k, k]], right_side[k + 1]);
    }
    substitute(&mut right_side, columns, state.round.iterations).over([1]);
    let mut combination = zeros_like(residual);
    for j in 0..state.round.iterations {
        intrinsic::exchange(&mut v, j);
        combination += right_side[j] * v;
        intrinsic::exchange(&mut v, j);
    }
    (free(weights * m(combination), fixed), state.round)
}

struct Gmres<S> {
    round: Round<S>,
    restart: i32,
    /// The greatest entry on the diagonal of the triangle.
    greatest: S,
}

impl<S> Gmres<S> {
    fn new(round: Round<S>, restart: i32) -> Self { Gmres { round, restart, greatest: 0.0 } }

    /// A column that would make the triangle singular is left out.
    fn with_column(mut self, diagonal: S, residual: S) -> Self {
        self.greatest = self.greatest.max(diagonal);
        let round = self.round.unless_finite(diagonal).ended_if(is_negligible(diagonal, self.greatest), BROKEN);
        self.round = round.advanced(residual.abs());
        self.round = self.round.ended_if(self.round.iterations == self.restart, DONE);
        self
    }
}

/// Applies the earlier rotations to column `k`, and finds the one that removes the entry `below` its diagonal.
#[kernel]
fn rotate<S>(columns: &mut Array2<S>, rotations: &mut Array<Vector<S, 2>>, right_side: &mut Array<S>, k: i32, below: S) {
    let mut upper = columns[[k, 0]];
    for j in 0..k {
        let turn = rotations[j];
        let lower = columns[[k, j + 1]];
        columns[[k, j]] = turn.x * upper + turn.y * lower;
        upper = turn.x * lower - turn.y * upper;
    }
    let diagonal = upper.hypot(below);
    let turn = over(Vector::from_array([upper, below]), diagonal);
    columns[[k, k]] = diagonal;
    rotations[k] = turn;
    right_side[k + 1] = -turn.y * right_side[k];
    right_side[k] = turn.x * right_side[k];
}

/// Solves the triangle of the first `count` columns, in place.
#[kernel]
fn substitute<S>(right_side: &mut Array<S>, columns: &Array2<S>, count: i32) {
    for k in (0..count).rev() {
        let mut rest = right_side[k];
        for later in k + 1..count { rest -= columns[[later, k]] * right_side[later]; }
        right_side[k] = rest / columns[[k, k]];
    }
}

/// For a preconditioner that is the inverse, but for rounding.
#[procedure]
fn correct<A, M, W, K, V, R>(a: A, m: M, weights: W, fixed: K, residual: V, round: R) -> (V, R) {
    (m(residual), round.advanced(0.0))
}
