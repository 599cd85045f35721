//! How often an output or a check falls due before the end of a run.

/// It has at most one of the two.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cadence {
    /// A number of steps.
    pub every: Option<u64>,
    /// A length of the physical time.
    pub interval: Option<f64>,
}

impl Cadence {
    /// It can fall due only after a multiple of this number of steps. Any step may reach a multiple of an interval.
    pub fn period(self) -> Option<u64> {
        self.every.or(self.interval.map(|_| 1))
    }

    /// Whether its `every` counts this step.
    pub fn counts(self, step: u64) -> bool {
        self.every.is_some_and(|period| step.is_multiple_of(period))
    }
}

/// How many steps can follow `done` steps before one of these may fall due, up to `most`.
pub(crate) fn steps_to_next(cadences: impl IntoIterator<Item = Cadence>, done: u64, most: u64) -> u64 {
    cadences.into_iter().filter_map(Cadence::period).map(|period| period - done % period).fold(most, u64::min)
}
