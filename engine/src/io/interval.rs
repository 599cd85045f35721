//! Ranges of numbers, and the ticks that label them.

use serde::{Deserialize, Serialize};

/// The finite numbers seen so far lie from `low` to `high`. It is saved as bits, so a resumed run draws the same.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "[u64; 2]", into = "[u64; 2]")]
pub(super) struct Interval {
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

    /// Half the length, which unlike the whole cannot overflow.
    pub fn radius(self) -> f64 {
        (self.high / 2.0 - self.low / 2.0).max(0.0)
    }

    /// The same, but widened if it is too short to have ticks.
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

    /// At most about `most` round numbers in it, with their labels.
    pub fn ticks(self, most: usize) -> Vec<(f64, String)> {
        let least_step = self.radius() / most.max(2) as f64 * 2.0;
        let power = least_step.log10().floor();
        let factor = [1.0, 2.0, 5.0].into_iter().find(|factor| factor * 10_f64.powf(power) >= least_step);
        let (factor, power) = factor.map_or((1.0, power + 1.0), |factor| (factor, power));
        let step = factor * 10_f64.powf(power);
        let magnitude = self.low.abs().max(self.high.abs()).log10().floor();
        let label = |value: f64| match magnitude {
            _ if value == 0.0 => "0".to_string(),
            -3.0..=4.0 => format!("{value:.0$}", (-power).max(0.0) as usize),
            _ => format!("{value:.0$e}", (magnitude - power).clamp(0.0, 16.0) as usize),
        };
        let first = (self.low / step - 1e-9).ceil();
        let values = (0..=most.max(2)).map(|index| (first + index as f64) * step);
        values.take_while(|&value| self.fraction(value) <= 1.0 + 1e-9).map(|value| (value, label(value))).collect()
    }
}
