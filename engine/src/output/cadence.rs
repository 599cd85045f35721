//! How often an output or a check is due during a run.

/// At most one of the two fields is set.
#[derive(Clone, Copy, Default)]
pub(crate) struct Cadence {
    /// A number of steps.
    pub every: Option<u64>,
    /// A length of simulated time.
    pub interval: Option<f64>,
}

impl Cadence {
    /// It can be due only after a multiple of this many steps. For an interval that is 1, since any step may reach it.
    pub fn period(self) -> Option<u64> {
        self.every.or(self.interval.map(|_| 1))
    }

    /// Whether this step is a multiple of `every`.
    pub fn counts(self, step: u64) -> bool {
        self.every.is_some_and(|period| step.is_multiple_of(period))
    }
}

/// How many steps can run after step `done` before one of these cadences may be due, up to `most`.
pub(crate) fn steps_to_next(cadences: impl IntoIterator<Item = Cadence>, done: u64, most: u64) -> u64 {
    cadences.into_iter().filter_map(Cadence::period).map(|period| period - done % period).fold(most, u64::min)
}
