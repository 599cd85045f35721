//! `Interval`: a range of floats, for axes and colour scales.

use serde::{Deserialize, Serialize};

/// The range of the finite numbers seen so far. It is serialised as bits, so that a resumed run draws the same.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "[u64; 2]", into = "[u64; 2]")]
pub(crate) struct Interval {
    pub low: f64,
    pub high: f64,
}

impl Default for Interval {
    fn default() -> Interval {
        Interval { low: f64::INFINITY, high: f64::NEG_INFINITY }
    }
}

impl From<[u64; 2]> for Interval {
    fn from([low, high]: [u64; 2]) -> Interval {
        Interval { low: f64::from_bits(low), high: f64::from_bits(high) }
    }
}

impl From<Interval> for [u64; 2] {
    fn from(interval: Interval) -> [u64; 2] {
        [interval.low.to_bits(), interval.high.to_bits()]
    }
}

impl Interval {
    pub fn including(self, values: impl IntoIterator<Item = f64>) -> Interval {
        let include = |it: Interval, value: f64| Interval { low: it.low.min(value), high: it.high.max(value) };
        values.into_iter().filter(|value| value.is_finite()).fold(self, include)
    }

    pub fn middle(self) -> f64 {
        if self.low <= self.high { self.low / 2.0 + self.high / 2.0 } else { 0.0 }
    }

    /// Half the length. Unlike the full length, it cannot overflow.
    pub fn radius(self) -> f64 {
        (self.high / 2.0 - self.low / 2.0).max(0.0)
    }

    /// This interval, widened if it is too short to have ticks.
    pub fn or_wider(self) -> Interval {
        let middle = self.middle();
        if self.radius() > (middle.abs() * 1e-14).max(1e-290) {
            return self;
        }
        let radius = if middle.abs() > 1e-280 { middle.abs() / 10.0 } else { 1.0 };
        Interval { low: (middle - radius).max(f64::MIN), high: (middle + radius).min(f64::MAX) }
    }

    /// 0 at `low` and 1 at `high`.
    pub fn fraction(self, value: f64) -> f64 {
        (value / 2.0 - self.low / 2.0) / self.radius()
    }
}
