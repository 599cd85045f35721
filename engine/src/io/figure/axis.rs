//! Linear and logarithmic axes, their ticks, and how the numbers on them are written.

use crate::io::interval::Interval;

/// The range of an axis or of a colour scale.
#[derive(Clone, Copy)]
pub(crate) struct Axis {
    pub range: Interval,
    pub is_log: bool,
}

#[derive(Default)]
pub(super) struct Ticks {
    /// In rising order, each with its label.
    pub major: Vec<(f64, String)>,
    pub minor: Vec<f64>,
}

/// An end of a range that was rounded to an `f32` still gets its tick.
const TOLERANCE: f64 = 1e-6;

impl Axis {
    /// The range is widened if it is empty or too short to have ticks. On a logarithmic axis it must be above zero.
    pub fn new(range: Interval, is_log: bool) -> Axis {
        let Interval { low, high } = range;
        let range = match is_log {
            false => range.or_wider(),
            true if low > 0.0 && high > low * (1.0 + 1e-9) => range,
            true if high > 0.0 => Interval { low: (high / 10.0).max(5e-324), high: (high * 10.0).min(f64::MAX) },
            true => Interval { low: 1.0, high: 10.0 },
        };
        Axis { range, is_log }
    }

    /// 0 at the low end and 1 at the high end. On a logarithmic axis, zero and below are at minus infinity.
    pub fn fraction(self, value: f64) -> f64 {
        match self.is_log {
            true if value <= 0.0 => f64::NEG_INFINITY,
            true => self.exponents().fraction(value.log10()),
            false => self.range.fraction(value),
        }
    }

    /// This axis, extended at each end by that fraction of its length.
    pub(super) fn padded(self, share: f64) -> Axis {
        let Interval { low, high } = self.range;
        let ends = if self.is_log {
            let factor = 10_f64.powf(2.0 * share * self.exponents().radius());
            [(low / factor).max(5e-324), high * factor]
        } else {
            let margin = 2.0 * share * self.range.radius();
            [low - margin, high + margin]
        };
        Axis { range: self.range.including(ends), ..self }
    }

    /// Round numbers that divide the axis into at most about `most` intervals. There are at least two.
    pub(super) fn ticks(self, most: usize) -> Ticks {
        let by_decades = self.is_log.then(|| self.log_ticks(most)).filter(|ticks| ticks.major.len() >= 2);
        let even = |most| Some(self.even_ticks(most)).filter(|ticks| ticks.major.len() >= 2);
        by_decades.or_else(|| (most..most + 6).find_map(even)).unwrap_or_default()
    }

    fn exponents(self) -> Interval {
        Interval { low: self.range.low.log10(), high: self.range.high.log10() }
    }

    fn has(self, value: f64) -> bool {
        (-TOLERANCE..=1.0 + TOLERANCE).contains(&self.fraction(value))
    }

    /// Multiples of 1, 2 or 5 times a power of ten.
    fn even_ticks(self, most: usize) -> Ticks {
        let least_step = self.range.radius() / most.max(2) as f64 * 2.0 * (1.0 - TOLERANCE);
        let power = least_step.log10().floor() as i32;
        let steps = [1, 2, 5].map(|digits| Decimal { digits, power });
        let step = steps.into_iter().find(|step| step.value() >= least_step);
        let step = step.unwrap_or(Decimal { digits: 1, power: power.saturating_add(1) });
        let first = (self.range.low / step.value()).floor() as i64;
        let multiples = (0..most.max(2) as i64 + 3)
            .map(|index| Decimal { digits: first.saturating_add(index).saturating_mul(step.digits), ..step });
        let is_plain = self.is_of_everyday_size();
        let label = |tick: Decimal| if is_plain { tick.plain() } else { tick.scientific() };
        let major = multiples.filter(|tick| self.has(tick.value())).map(|tick| (tick.value(), label(tick)));
        Ticks { major: major.collect(), minor: Vec::new() }
    }

    /// Ticks at powers of ten. If there are few, their multiples by two and five are added.
    fn log_ticks(self, most: usize) -> Ticks {
        let exponents = self.exponents();
        let powers = exponents.low.floor() as i32..=exponents.high.ceil() as i32;
        let multiples = |digits: &[i64]| -> Vec<Decimal> {
            let all = powers.clone().flat_map(|power| digits.iter().map(move |&digits| Decimal { digits, power }));
            all.filter(|tick| self.has(tick.value())).collect()
        };
        let decades = multiples(&[1]);
        let length = 2.0 * exponents.radius();
        let strides = [1, 2, 3, 5, 10, 20, 50, 100];
        let stride = strides.into_iter().find(|&stride| length <= f64::from(stride) * most as f64).unwrap_or(200);
        let finer = multiples(&[1, 2, 5]);
        let major: Vec<(f64, String)> = if decades.len() < 2 || (decades.len() == 2 && finer.len() <= most + 1) {
            let is_plain = self.is_of_everyday_size();
            let label = |tick: &Decimal| if is_plain { tick.plain() } else { tick.scientific() };
            finer.iter().filter(|_| finer.len() >= 3).map(|tick| (tick.value(), label(tick))).collect()
        } else {
            let is_labelled = |tick: &&Decimal| tick.power % stride == 0;
            let stride_leaves_two = decades.iter().filter(is_labelled).count() >= 2;
            let labelled = decades.iter().filter(|tick| is_labelled(tick) || !stride_leaves_two);
            labelled.map(|tick| (tick.value(), format!("10^{{{}}}", signed(tick.power)))).collect()
        };
        let minor = match stride {
            1 => multiples(&[2, 3, 4, 5, 6, 7, 8, 9]),
            ..=5 => decades,
            _ => Vec::new(),
        };
        let minor = minor.iter().map(|tick| tick.value()).filter(|value| major.iter().all(|(it, _)| it != value));
        Ticks { minor: minor.collect(), major }
    }

    fn is_of_everyday_size(self) -> bool {
        (1e-3..1e6).contains(&self.range.low.abs().max(self.range.high.abs()))
    }
}

/// `digits` times ten to the `power`. Labels are written from these, so they show no rounding errors.
#[derive(Clone, Copy)]
struct Decimal {
    digits: i64,
    power: i32,
}

impl Decimal {
    fn value(self) -> f64 {
        format!("{}e{}", self.digits, self.power).parse().unwrap_or(f64::NAN)
    }

    fn plain(self) -> String {
        signed(format!("{:.*}", self.power.min(0).unsigned_abs() as usize, self.value()))
    }

    fn scientific(self) -> String {
        let digits = self.digits.unsigned_abs().to_string();
        let (first, rest) = digits.split_at(1);
        let sign = if self.digits < 0 { "−" } else { "" };
        let exponent = signed(self.power + rest.len() as i32);
        match rest.trim_end_matches('0') {
            _ if self.digits == 0 => "0".to_string(),
            "" => format!("{sign}{first}×10^{{{exponent}}}"),
            fraction => format!("{sign}{first}.{fraction}×10^{{{exponent}}}"),
        }
    }
}

/// With a true minus sign.
fn signed(number: impl ToString) -> String {
    number.to_string().replace('-', "−")
}

/// Formats with four significant digits, or with all the digits before the decimal point if there are more.
pub(crate) fn short_number(value: f64) -> String {
    let rounded = format!("{value:.3e}");
    let Some((mantissa, exponent)) = rounded.split_once('e') else { return signed(value) };
    match exponent.parse::<i32>().unwrap_or(0) {
        _ if value == 0.0 => "0".to_string(),
        exponent @ -3..=6 => signed(format!("{value:.0$}", (3 - exponent).max(0) as usize)),
        exponent => signed(format!("{mantissa}×10^{{{exponent}}}")),
    }
}
