//! The line search of Newton's method, and when the method has succeeded or failed, and why.
//!
//! The residual is the Euclidean norm of the gradient. The size of a point or of a step is that of its largest float.

use super::super::progress::Goal;
use super::super::round::{NOT_FINITE, Round};

// What is to happen next.
const TRY: i32 = 0;
const FIND_STEP: i32 = 1;
const SOLVED: i32 = 2;
// The causes of failure.
const BAD_ENERGY: i32 = 3;
const BAD_GRADIENT: i32 = 4;
const BAD_HESSIAN: i32 = 5;
const EDGE: i32 = 6;
const MISMATCH: i32 = 7;
const ROUNDING: i32 = 8;
const TOO_FEW_ITERATIONS: i32 = 9;
const NO_MINIMUM: i32 = 10;

/// A line search halves the step this often, and then takes tenths.
const HALVINGS: i32 = 12;
const MOST_TRIALS: i32 = 80;
/// The setbacks after which rounding is suspected, if the step is a few units in the last place, and if it is merely tiny.
const FEW_SETBACKS: i32 = 3;
const MANY_SETBACKS: i32 = 10;

/// What a call asks for.
struct Aim<S> {
    has_tolerance: bool,
    tolerance: S,
    limit: i32,
}

impl<S> Aim<S> {
    fn new() -> Self { Aim { has_tolerance: false, tolerance: 0.0, limit: 500 } }

    fn with_tolerance(self, tolerance: S) -> Self { Aim { has_tolerance: true, tolerance, ..self } }

    fn with_limit(self, limit: i32) -> Self { Aim { limit, ..self } }
}

struct Descent<S> {
    verdict: i32,
    aim: Aim<S>,
    goal: Goal<S>,
    /// The steps that have been found. It is 0 while the guess is tried.
    iterations: i32,
    /// Of the present point.
    energy: S,
    residual: S,
    size: S,
    /// Of the guess.
    first_residual: S,
    first_size: S,
    /// The whole step's size, and the energy's slope along it at its start.
    step: S,
    slope: S,
    /// How much of the step to try next, and how many trials of it came before.
    share: S,
    trials: i32,
    /// Whether the last trial became the present point, and whether it went too far to judge by its slope.
    has_moved: bool,
    has_overshot: bool,
    /// Whether the next trial asks if the minimum is within rounding.
    is_probe: bool,
    lowest_energy: S,
    lowest_residual: S,
    shortest_step: S,
    /// The iterations in a row that have brought a new low of none of those three.
    setbacks: i32,
}

impl<S> Descent<S> {
    fn new(aim: Aim<S>, goal: Goal<S>) -> Self {
        Descent { verdict: TRY, aim, goal, lowest_energy: S::MAX, lowest_residual: S::MAX, shortest_step: S::MAX, ..Self::ZERO }
    }

    fn is_running(self) -> bool { self.verdict == TRY || self.verdict == FIND_STEP }

    /// A step needs few digits, since the next one corrects it.
    fn first_round(self) -> Round<S> { Round { seeks_descent: true, ..Round::new(1e-3, self.goal.limit, self.goal.limit) } }

    /// The step's shares of the solution for the unit vector downhill, and of that vector, given their inner product. A Hessian
    /// without curvature gives no solution, and then the line search must find the scale.
    fn mixture(self, overlap: S) -> Vector<S, 2> {
        let is_useful = overlap > 0.0 && (overlap * self.residual).is_finite();
        let blind = if self.size > 0.0 { self.size } else { 1.0 };
        Vector::from_array(if is_useful { [self.residual, 0.0] } else { [0.0, blind] })
    }

    fn with_step(mut self, round: Round<S>, slope: S, step: S) -> Self {
        self.verdict = if round.end == NOT_FINITE { BAD_HESSIAN } else { TRY };
        self.iterations += 1;
        self.setbacks = if step < 0.999 * self.shortest_step { 0 } else { self.setbacks + 1 };
        self.shortest_step = self.shortest_step.min(step);
        Descent { step, slope, share: 1.0, trials: 0, has_overshot: false, ..self }
    }

    /// After the energy, its slope along the step, the residual and the size have been found at a trial point.
    fn with_trial(mut self, energy: S, slope: S, residual: S, size: S) -> Self {
        let is_inside = energy.is_finite() && residual.is_finite() && size.is_finite();
        self.has_moved = is_inside && (self.iterations == 0 || if self.is_probe { slope < 0.0 } else { self.accepts(energy, slope) });
        if self.has_moved {
            self.moved(energy, residual, size)
        } else if self.iterations == 0 {
            Descent { verdict: if residual.is_finite() { BAD_ENERGY } else { BAD_GRADIENT }, ..self }
        } else if self.is_probe {
            self.within_rounding()
        } else {
            self.has_overshot = !is_inside || slope > -0.8 * self.slope;
            self.backtracked(is_inside)
        }
    }

    /// Armijo's condition. Near the minimum the energy's change is lost in rounding long before the slope is, so there the slope
    /// decides, as in Hager and Zhang's approximate Wolfe conditions. Terms that cancel can make any change mere rounding, so
    /// a short step is judged in that way too.
    fn accepts(self, energy: S, slope: S) -> bool {
        let rise = energy - self.energy;
        let is_short = self.share * self.step <= S::EPSILON.sqrt().sqrt() * self.size.max(1.0);
        let may_be_rounding = is_short || rise.abs() <= 1e3 * S::EPSILON * self.energy.abs();
        let is_far_enough = self.trials == 0 || self.has_overshot || slope >= 0.9 * self.slope;
        rise < 1e-4 * self.share * self.slope || may_be_rounding && is_far_enough && slope <= -0.8 * self.slope
    }

    fn backtracked(mut self, was_inside: bool) -> Self {
        self.trials += 1;
        self.share *= if self.trials <= HALVINGS { 0.5 } else { 0.1 };
        if self.trials < MOST_TRIALS && self.share * self.step > S::EPSILON * self.size { return self; }
        if self.has_step_of_ulps() || was_inside && self.has_tiny_step() { return self.probing(); }
        let has_overflowed = self.size > self.first_size.max(1.0) / S::EPSILON;
        Descent { verdict: if has_overflowed { NO_MINIMUM } else if was_inside { MISMATCH } else { EDGE }, ..self }
    }

    fn moved(mut self, energy: S, residual: S, size: S) -> Self {
        if self.iterations == 0 {
            self.first_residual = residual;
            self.first_size = size;
        }
        // Beside a barrier a step is as short, but it halves the residual.
        let was_idle = self.share == 1.0 && self.step <= 4.0 * S::EPSILON * size && residual > 0.7 * self.residual;
        let was_fast = residual <= 0.1 * self.residual;
        if self.is_probe || energy < self.lowest_energy || residual < 0.999 * self.lowest_residual { self.setbacks = 0; }
        self.lowest_energy = self.lowest_energy.min(energy);
        self.lowest_residual = self.lowest_residual.min(residual);
        self = Descent { energy, residual, size, is_probe: false, ..self };
        if self.has_converged(was_fast) {
            Descent { verdict: SOLVED, ..self }
        } else if was_idle || self.has_stalled() {
            self.probing()
        } else if self.iterations < self.aim.limit {
            Descent { verdict: FIND_STEP, ..self }
        } else {
            let is_lost = self.iterations >= 20 && (self.setbacks >= MANY_SETBACKS || residual >= 0.9 * self.first_residual);
            Descent { verdict: if is_lost { NO_MINIMUM } else { TOO_FEW_ITERATIONS }, ..self }
        }
    }

    /// A fall of the residual proves little: beside a barrier it starts huge, and halves with each of many tiny steps. So by
    /// default the convergence must have become fast, or else the steps must shrink and the residual fall much further.
    fn has_converged(self, was_fast: bool) -> bool {
        if self.residual <= self.aim.tolerance || self.aim.has_tolerance { return self.residual <= self.aim.tolerance; }
        let target = self.goal.tolerance * self.first_residual;
        let scale = self.size.max(self.first_size);
        let is_shrinking = self.step == self.shortest_step && self.step <= self.goal.tolerance * scale;
        was_fast && self.residual <= target && self.step <= S::EPSILON.sqrt() * scale
            || is_shrinking && self.residual <= self.goal.tolerance * target
    }

    fn has_stalled(self) -> bool {
        self.setbacks >= FEW_SETBACKS && self.has_step_of_ulps() || self.setbacks >= MANY_SETBACKS && self.has_tiny_step()
    }

    fn has_step_of_ulps(self) -> bool { self.step <= 64.0 * S::EPSILON * self.size }

    fn has_tiny_step(self) -> bool { self.step <= S::EPSILON.sqrt() * self.size }

    /// Steps are tiny at the minimum, but also near a saddle and with a Hessian that is too stiff. A much longer one tells which:
    /// it passes the minimum, or else it is progress.
    fn probing(self) -> Self {
        let share = 16.0 * (S::EPSILON * self.size / self.step.max(S::MIN_POSITIVE)).max(1.0);
        Descent { verdict: TRY, is_probe: true, share: share.min(S::MAX), ..self }
    }

    /// A body that nothing holds runs off until all is rounding, and that is no minimum.
    fn within_rounding(self) -> Self {
        let has_run_off = self.residual > 1e-2 * self.first_residual && self.size > 10.0 * self.first_size;
        Descent { verdict: if has_run_off { NO_MINIMUM } else if self.aim.has_tolerance { ROUNDING } else { SOLVED }, ..self }
    }
}
