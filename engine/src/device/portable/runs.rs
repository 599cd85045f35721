//! Integers that are piecewise linear in the lane number, and the rules that keep them so.
//!
//! In a block of 512 threads, `(j - 1).clamp(0, n - 1)` is two runs: 0 in the first lane, and `lane - 1` in the others.
//! A rule sees each operand as one linear function (a ramp) over a range of lanes. It returns the result for as many of
//! those lanes as one ramp describes. If it cannot, it returns `None`, and the operation is computed lane by lane.

use std::ops::Range;

/// More runs would cost as much as computing the lanes.
const MOST_RUNS: usize = 5;

/// `origin + stride * lane`, which wraps as the integers of a kernel do. A `bool` has no stride.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ramp {
    pub origin: u32,
    pub stride: u32,
}

impl Ramp {
    #[inline(always)]
    pub fn flat(value: u32) -> Ramp {
        Ramp { origin: value, stride: 0 }
    }

    #[inline(always)]
    pub fn at(self, lane: u32) -> u32 {
        self.origin.wrapping_add(self.stride.wrapping_mul(lane))
    }

    #[inline(always)]
    pub fn plus(self, other: Ramp) -> Ramp {
        Ramp { origin: self.origin.wrapping_add(other.origin), stride: self.stride.wrapping_add(other.stride) }
    }

    #[inline(always)]
    pub fn minus(self, other: Ramp) -> Ramp {
        self.plus(other.times(u32::MAX))
    }

    #[inline(always)]
    pub fn times(self, factor: u32) -> Ramp {
        Ramp { origin: self.origin.wrapping_mul(factor), stride: self.stride.wrapping_mul(factor) }
    }

    /// The value of every lane, if they are all equal.
    #[inline(always)]
    pub fn constant(self) -> Option<u32> {
        (self.stride == 0).then_some(self.origin)
    }
}

/// A ramp that covers the lanes from the end of the previous run to `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Run {
    pub ramp: Ramp,
    pub end: u32,
}

/// The runs of a linear register. If there are none, its values are only in its lanes.
#[derive(Clone, Copy, Default)]
pub(super) struct Runs {
    start: u32,
    count: u32,
    /// Whether the register's lanes have the values too.
    pub is_expanded: bool,
    each: [Run; MOST_RUNS],
}

impl Runs {
    #[inline(always)]
    pub fn set(&mut self, start: u32, first: Run) {
        (self.start, self.count, self.is_expanded) = (start, 1, false);
        self.each[0] = first;
    }

    /// Fails if there is no room.
    #[inline(always)]
    pub fn push(&mut self, run: Run) -> Option<()> {
        let last = self.each.get_mut(self.count as usize - 1)?;
        if last.ramp == run.ramp {
            last.end = run.end;
        } else {
            *self.each.get_mut(self.count as usize)? = run;
            self.count += 1;
        }
        Some(())
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        (self.count, self.is_expanded) = (0, true);
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The run that has this lane.
    #[inline(always)]
    pub fn find(&self, lane: u32) -> Option<Run> {
        self.each.iter().take(self.count as usize).find(|run| run.end > lane).copied()
    }

    /// Each ramp, with the part of the range that it covers, which may be empty.
    #[inline(always)]
    pub fn within(&self, lanes: Range<usize>) -> impl Iterator<Item = (Range<usize>, Ramp)> {
        let mut start = lanes.start.max(self.start as usize);
        self.each.iter().take(self.count as usize).map(move |run| {
            let part = start..lanes.end.min(run.end as usize).max(start);
            start = part.end;
            (part, run.ramp)
        })
    }
}

/// A non-empty range of lanes in which no operand starts a new run.
#[derive(Clone, Copy)]
pub(super) struct LaneRange {
    pub start: u32,
    pub end: u32,
}

/// A ramp's values in a range, as numbers that do not wrap.
#[derive(Clone, Copy)]
struct Numbers {
    first: i64,
    last: i64,
    stride: i64,
}

impl LaneRange {
    #[inline(always)]
    pub fn all(self, ramp: Ramp) -> Option<Run> {
        Some(Run { ramp, end: self.end })
    }

    /// `None` if the ramp wraps within this range.
    #[inline(always)]
    fn numbers(self, ramp: Ramp, is_signed: bool) -> Option<Numbers> {
        let number = |bits: u32| if is_signed { i64::from(bits as i32) } else { i64::from(bits) };
        let first = number(ramp.at(self.start));
        let stride = i64::from(ramp.stride as i32);
        let last = first + stride * i64::from(self.end - 1 - self.start);
        (number(last as u32) == last).then_some(Numbers { first, last, stride })
    }

    #[inline(always)]
    fn difference(self, a: Ramp, b: Ramp, is_signed: bool) -> Option<Numbers> {
        let (a, b) = (self.numbers(a, is_signed)?, self.numbers(b, is_signed)?);
        Some(Numbers { first: a.first - b.first, last: a.last - b.last, stride: a.stride - b.stride })
    }

    /// `ramp`, for as long as the numbers stay in `least..=most`. The first number must be in that range.
    #[inline(always)]
    fn while_between(self, numbers: Numbers, least: i64, most: i64, ramp: Ramp) -> Option<Run> {
        if least <= numbers.last && numbers.last <= most {
            return self.all(ramp);
        }
        let room = if numbers.stride > 0 { most - numbers.first } else { numbers.first - least };
        let steps = if numbers.stride.abs() == 1 { room } else { room / numbers.stride.abs() };
        Some(Run { ramp, end: self.start + steps as u32 + 1 })
    }

    /// `below` where `a < b`, and else `otherwise`.
    #[inline(always)]
    pub fn if_less(self, [a, b]: [Ramp; 2], is_signed: bool, below: Ramp, otherwise: Ramp) -> Option<Run> {
        let difference = self.difference(a, b, is_signed)?;
        match difference.first {
            ..0 => self.while_between(difference, i64::MIN, -1, below),
            _ => self.while_between(difference, 0, i64::MAX, otherwise),
        }
    }

    #[inline(always)]
    pub fn if_equal(self, [a, b]: [Ramp; 2], equal: Ramp, otherwise: Ramp) -> Option<Run> {
        let difference = self.numbers(a.minus(b), true)?;
        match difference.first {
            ..0 => self.while_between(difference, i64::MIN, -1, otherwise),
            0 => self.while_between(difference, 0, 0, equal),
            _ => self.while_between(difference, 1, i64::MAX, otherwise),
        }
    }

    /// The quotient by a positive divisor, rounded towards zero.
    #[inline(always)]
    pub fn quotient(self, a: Ramp, divisor: u32, is_signed: bool) -> Option<Run> {
        let numbers = self.numbers(a, is_signed)?;
        let divisor = Some(divisor as i32).filter(|&divisor| divisor > 0).map(i64::from)?;
        if (numbers.last - numbers.first).abs() > divisor * MOST_RUNS as i64 {
            return None;
        }
        let quotient = if numbers.first.abs() < divisor { 0 } else { numbers.first / divisor };
        let least = quotient * divisor - if quotient > 0 { 0 } else { divisor - 1 };
        let most = quotient * divisor + if quotient < 0 { 0 } else { divisor - 1 };
        self.while_between(numbers, least, most, Ramp::flat(quotient as u32))
    }

    /// `a >> amount`, for an amount below 32.
    #[inline(always)]
    pub fn shift_right(self, a: Ramp, amount: u32, is_signed: bool) -> Option<Run> {
        let numbers = self.numbers(a, is_signed)?;
        let shifted = numbers.first >> amount;
        self.while_between(numbers, shifted << amount, ((shifted + 1) << amount) - 1, Ramp::flat(shifted as u32))
    }

    /// Whether every lane is in `0..len`.
    #[inline(always)]
    pub fn is_inside(self, index: Ramp, len: u32) -> bool {
        let first = index.at(self.start);
        let last = i64::from(first) + i64::from(index.stride as i32) * i64::from(self.end - 1 - self.start);
        first < len && (last as u64) < u64::from(len)
    }
}
