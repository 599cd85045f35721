//! When a solve has succeeded or failed, and why. Only true residuals count here.

use super::round::{DONE, FLAT, NOT_FINITE, Round, STALLED, is_negligible};

// What is to happen next.
const ITERATE: i32 = 0;
const SURVEY: i32 = 1;
const SOLVED: i32 = 2;
// The causes of failure.
const BAD_RIGHT_SIDE: i32 = 3;
const BAD_OPERATOR: i32 = 4;
const NOT_SYMMETRIC: i32 = 5;
const NOT_DEFINITE: i32 = 6;
const SINGULAR: i32 = 7;
const ROUNDING: i32 = 8;
const TOO_FEW_ITERATIONS: i32 = 9;

/// Rounds in a row that leave the residual no lower, after which a solve has failed.
const MOST_SETBACKS: i32 = 4;

/// What a call asks for.
struct Goal<S> {
    tolerance: S,
    /// The residual that will do if no round lowers it any further.
    fallback: S,
    /// Whether a residual as small as rounding allows will do.
    accepts_rounding: bool,
    needs_symmetry: bool,
    limit: i32,
    default_limit: i32,
    patience: i32,
    is_for_derivative: bool,
    /// Whether that is the derivative of `newton`.
    is_for_minimum: bool,
}

impl<S> Goal<S> {
    fn new(unknowns: i64, needs_symmetry: bool) -> Self {
        let limit = (10_000 + 10 * unknowns).min(i32::MAX as i64) as i32;
        let tolerance = Self::default_tolerance();
        Goal {
            tolerance,
            fallback: tolerance,
            accepts_rounding: true,
            needs_symmetry,
            limit,
            default_limit: limit,
            patience: 500,
            is_for_derivative: false,
            is_for_minimum: false,
        }
    }

    fn default_tolerance() -> S { if S::MANTISSA_DIGITS > 24 { 1e-10 } else { 1e-5 } }

    fn one(self) -> S { 1.0 }

    fn with_tolerance(self, tolerance: S) -> Self { Goal { tolerance, fallback: tolerance, accepts_rounding: false, ..self } }

    fn with_limit(self, limit: i32) -> Self { Goal { limit, patience: self.patience.max(limit), ..self } }

    /// The solve with the transpose has no guess, so the user's limit may be too low for it.
    fn for_derivative(self) -> Self {
        let tolerance = self.tolerance.min(Self::default_tolerance());
        Goal { tolerance, accepts_rounding: true, limit: self.limit.max(self.default_limit), is_for_derivative: true, ..self }
    }

    fn for_minimum(self) -> Self { Goal { is_for_minimum: true, ..self.for_derivative() } }
}

/// What two applications of the operator show: to noise `u`, and to the result `v`, scaled to a norm of 1.
struct Survey<S> {
    /// A lower bound on its norm.
    norm: S,
    is_asymmetric: bool,
    is_indefinite: bool,
}

impl<S> Survey<S> {
    /// From the norms of `u`, `a u` and `a v`, and from three inner products.
    fn new(u: S, au: S, av: S, u_v: S, u_av: S, v_av: S) -> Self {
        let gain = au / u;
        let norm = gain.max(av);
        let noticeable = 0.1 * S::EPSILON.sqrt();
        // These are `a` in the basis of `u` and `v`, scaled by its norm.
        let uu = gain / norm * (u_v / u);
        let uv = u_av / u / norm;
        let vu = gain / norm;
        let vv = v_av / norm;
        Survey { norm, is_asymmetric: (uv - vu).abs() > noticeable, is_indefinite: uv * vu - uu * vv > noticeable }
    }
}

struct Progress<S> {
    verdict: i32,
    goal: Goal<S>,
    /// The norms of the right side, of the present residual and of the lowest so far.
    load: S,
    residual: S,
    best: S,
    iterations: i32,
    rounds: i32,
    setbacks: i32,
    /// How the last round ended.
    end: i32,
    is_indefinite: bool,
    /// After a round that ended flat, the target for its repetition, which is the last round. Otherwise 0.
    retreat: S,
    has_retreated: bool,
}

impl<S> Progress<S> {
    fn new(goal: Goal<S>, load: S) -> Self {
        Progress {
            verdict: ITERATE,
            goal,
            load,
            residual: S::MAX,
            best: S::MAX,
            iterations: 0,
            rounds: 0,
            setbacks: 0,
            end: DONE,
            is_indefinite: false,
            retreat: 0.0,
            has_retreated: false,
        }
    }

    fn with_residual(mut self, residual: S) -> Self {
        if residual < 0.999 * self.best {
            self.setbacks = 0;
        } else if !(residual < 0.1 * self.residual) {
            self.setbacks += 1;
        }
        self.residual = residual;
        self.best = self.best.min(residual);
        // A guess is seldom as good as rounding allows, unless it is very good.
        let may_be_rounding = residual < self.load * if self.rounds == 0 { (1e8 * S::EPSILON).min(1e-2) } else { 1e-2 };
        self.verdict = if self.end == NOT_FINITE || self.rounds == 0 && !(self.load.is_finite() && residual.is_finite()) {
            if self.load.is_finite() { BAD_OPERATOR } else { BAD_RIGHT_SIDE }
        } else if residual <= self.goal.tolerance * self.load {
            SOLVED
        } else if self.is_over() || self.end == STALLED || self.goal.accepts_rounding && may_be_rounding {
            SURVEY
        } else {
            ITERATE
        };
        self
    }

    fn is_over(self) -> bool {
        self.iterations >= self.goal.limit || self.setbacks >= MOST_SETBACKS || self.has_retreated || !self.residual.is_finite()
    }

    /// `solution` is the norm of the present one, and `overlap` the part of the right side that lies along it.
    fn with_survey(mut self, survey: Survey<S>, solution: S, overlap: S) -> Self {
        // A singular system without a solution can seem to have a huge one, which is all rounding.
        let is_spurious = is_negligible(overlap.abs() / solution, survey.norm)
            && self.load < S::EPSILON.sqrt() * survey.norm * solution;
        let floor = (10.0 * S::EPSILON * survey.norm * solution).min(1e-2 * self.load);
        let is_rounding = self.residual <= floor && !is_spurious;
        let is_unfit = self.goal.needs_symmetry && survey.is_asymmetric;
        let is_over = self.is_over() || is_unfit && self.end == STALLED && self.setbacks > 0;
        self.verdict = if is_rounding && self.goal.accepts_rounding {
            SOLVED
        } else if !is_over {
            ITERATE
        } else if self.residual <= self.goal.fallback * self.load {
            SOLVED
        } else if is_rounding {
            ROUNDING
        } else if is_unfit {
            NOT_SYMMETRIC
        } else if self.goal.needs_symmetry && (self.is_indefinite || survey.is_indefinite) {
            NOT_DEFINITE
        } else if self.iterations >= self.goal.limit && self.retreat == 0.0 {
            TOO_FEW_ITERATIONS
        } else {
            SINGULAR
        };
        self
    }

    /// A later round aims lower, since the recurrence has proved too hopeful.
    fn next_round(self) -> Round<S> {
        let wanted = self.goal.tolerance * (self.load / self.residual) * if self.rounds == 0 { 1.0 } else { 0.5 };
        let target = wanted.max(S::EPSILON).max(self.retreat);
        Round { number: self.rounds, ..Round::new(target, self.goal.limit - self.iterations, self.goal.patience) }
    }

    /// A round that ends flat has spoilt its solution. It is dropped, and repeated as far as its lowest residual.
    fn after(mut self, round: Round<S>) -> Self {
        self.iterations += round.iterations;
        self.rounds += 1;
        self.end = round.end;
        self.is_indefinite |= round.is_indefinite;
        self.has_retreated = self.retreat > 0.0;
        if round.end == FLAT { self.retreat = 1.5 * round.lowest; }
        if round.end == STALLED { self.goal.patience = self.goal.patience.min(i32::MAX / 4) * 4; }
        self
    }
}
