//! A round: one run of a method from a residual of norm 1, and what can end it.

const RUNNING: i32 = 0;
/// It has reached its target or its limit.
const DONE: i32 = 1;
/// Its residual has not had a new low for a long time.
const STALLED: i32 = 2;
/// It would have to divide by zero, or has overflowed.
const BROKEN: i32 = 3;
/// It met a direction that the operator maps to almost nothing, after moving far along it.
const FLAT: i32 = 4;
/// The operator or the preconditioner gave NaN or infinity in the first iteration.
const NOT_FINITE: i32 = 5;

struct Round<S> {
    end: i32,
    /// How many rounds came before.
    number: i32,
    iterations: i32,
    limit: i32,
    /// The iterations without a new low after which it has stalled.
    patience: i32,
    target: S,
    /// The lowest residual that the method's recurrence has given, and after how many iterations.
    lowest: S,
    lowest_at: i32,
    /// Whether it has met curvatures of both signs.
    is_indefinite: bool,
    /// Whether it is for a step of Newton's method, and so follows the first negative curvature downhill and ends.
    seeks_descent: bool,
}

impl<S> Round<S> {
    fn new(target: S, limit: i32, patience: i32) -> Self {
        Round { end: if target < 1.0 { RUNNING } else { DONE }, limit, patience, target, lowest: 1.0, ..Self::ZERO }
    }

    /// A round that ends flat has spoilt its solution. This is its repetition as far as its lowest residual.
    fn repeated_if_spoilt(self) -> Self {
        let limit = self.lowest_at.max(1);
        if self.end != FLAT || self.iterations <= limit { return self; }
        Round { seeks_descent: self.seeks_descent, ..Self::new(self.target, limit, self.patience) }
    }

    fn is_running(self) -> bool { self.end == RUNNING }

    /// After an iteration that left this residual.
    fn advanced(mut self, residual: S) -> Self {
        self = self.unless_finite(residual);
        if !self.is_running() { return self; }
        self.iterations += 1;
        if residual < self.lowest {
            self.lowest = residual;
            self.lowest_at = self.iterations;
        }
        if residual <= self.target || self.iterations >= self.limit {
            self.end = DONE;
        } else if self.iterations - self.lowest_at >= self.patience {
            self.end = STALLED;
        }
        self
    }

    /// Ended, unless the value is finite.
    fn unless_finite(self, value: S) -> Self {
        self.ended_if(!value.is_finite(), if self.iterations == 0 { NOT_FINITE } else { BROKEN })
    }

    /// The first end stays.
    fn ended_if(mut self, condition: bool, end: i32) -> Self {
        if condition && self.is_running() { self.end = end; }
        self
    }
}

/// Whether one gain of an operator is nothing beside another. In `f32` it leaves room for the condition numbers past
/// 1 / ε that a diagonal scaling easily gives, and that do no harm.
fn is_negligible<S>(gain: S, largest: S) -> bool {
    gain <= largest * if S::MANTISSA_DIGITS > 24 { 1e-15 } else { 2e-9 }
}
