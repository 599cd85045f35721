//! Decides whether to pack a launch's short trailing axes into one long row, so that vectors run across the ends of
//! rows.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::facts::Facts;
use crate::ir::{Binary, Kernel, Op, Unary, Value};

/// A smaller launch is not worth specialised code, unless its rows leave most lanes idle.
const FEWEST_THREADS: usize = 1 << 15;
/// The maximum number of vectors in a cell. It is lower if the kernel tests a short index, since that costs something
/// in every vector.
const MOST_VECTORS: usize = 32;
const MOST_VECTORS_WITH_TESTS: usize = 20;
/// The maximum number of loads for one neighbour along the row.
const MOST_WINDOWS: usize = 5;
/// The size in bytes of the largest element that may be such a neighbour.
const LARGEST_NEIGHBOUR: usize = 32;
/// How many operations deep an index is followed.
const DEEPEST_GUESS: usize = 12;

/// Which axes are packed. A *cell* is a set of threads that differ only along the short axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Packing {
    /// The axis before the short ones.
    pub(super) long_axis: u8,
    /// The expected lengths of the short axes, padded with zeros.
    lengths: [u16; 3],
}

/// A last index that seems to be the thread's own plus a constant, except at one end of the row.
#[derive(Clone, Copy)]
pub(super) struct Neighbour {
    pub step: i64,
    /// How many other distances from the thread's own index it may have at that end. `None` if it is simply the sum
    /// everywhere.
    pub exceptions: Option<usize>,
}

pub(super) fn thread_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &length| count.saturating_mul(length))
}

impl Packing {
    pub(super) fn lengths(&self) -> Vec<usize> {
        self.lengths.into_iter().filter(|&length| length > 0).map(usize::from).collect()
    }

    pub(super) fn short_axes(&self) -> Range<u8> {
        self.long_axis + 1..self.long_axis + 1 + self.lengths().len() as u8
    }

    /// How many threads a cell has.
    pub(super) fn cell(&self) -> usize {
        self.lengths().iter().product()
    }

    pub(super) fn best(kernel: &Kernel, shape: &[usize], lanes: usize) -> Option<Packing> {
        let is_large = thread_count(shape) >= FEWEST_THREADS;
        let fits = |&axis: &usize| {
            let most = if is_large { MOST_VECTORS * lanes } else { lanes - 1 };
            (1..=most).contains(&thread_count(&shape[axis + 1..]))
                && thread_count(&shape[axis..]) >= 4 * lanes
                && shape[axis] >= 8
        };
        let candidates = (0..shape.len() - 1).filter(fits).map(|axis| Packing {
            long_axis: axis as u8,
            lengths: std::array::from_fn(|short| shape.get(axis + 1 + short).map_or(0, |&length| length as u16)),
        });
        let candidates: Vec<_> = candidates.collect();
        let facts = (!candidates.is_empty()).then(|| Facts::new(kernel))?;
        let is_tiny = |packing: &&Packing| packing.cell() <= lanes / 2;
        candidates.iter().find(|packing| packing.suits(&facts, lanes)).or(candidates.iter().find(is_tiny)).copied()
    }

    /// Whether every element that depends on the short axes is adjacent to those of the next threads.
    fn suits(&self, facts: &Facts<'_>, lanes: usize) -> bool {
        let kernel = facts.kernel;
        // For each value that depends on the short indices, whether it is independent of memory.
        let mut is_short: FxHashMap<Value, bool> = FxHashMap::default();
        let mut suits = !kernel.body.any(&|op| matches!(op, Op::Loop { .. })) || self.cell() < lanes;
        kernel.body.walk(&mut |inst| {
            let mut depends = matches!(inst.op, Op::ThreadIndex(axis) if axis > self.long_axis);
            inst.op.operands(|value| depends |= is_short.contains_key(&value));
            match &inst.op {
                Op::Element { indices, .. } if depends => {
                    suits &= self.neighbour(facts, inst.results[0], indices).is_some()
                }
                Op::If { condition, .. } if is_short.get(condition) == Some(&true) => {
                    suits &= self.cell() <= MOST_VECTORS_WITH_TESTS * lanes;
                }
                _ => {}
            }
            let mut is_pure = inst.op.is_pure();
            inst.op.operands(|value| is_pure &= is_short.get(&value) != Some(&false));
            is_short.extend(inst.results.iter().filter(|_| depends).map(|&result| (result, is_pure)));
        });
        suits
    }

    /// Matches an element whose last indices are the thread's own short ones, or that is only read and is next to that
    /// one.
    pub(super) fn neighbour(&self, facts: &Facts<'_>, element: Value, indices: &[Value]) -> Option<Neighbour> {
        let lengths = self.lengths();
        let short = &indices[indices.len().checked_sub(lengths.len()).filter(|&outer| outer > 0)?..];
        let is_own = |axis: u8, index: Value| facts.definition(index) == Some(&Op::ThreadIndex(axis));
        let (&last, rest) = short.split_last()?;
        let last_axis = self.long_axis + lengths.len() as u8;
        if !(self.long_axis + 1..).zip(rest).all(|(axis, &index)| is_own(axis, index)) {
            return None;
        }
        let neighbour = match facts.split_constant(last) {
            (Some(base), step) if is_own(last_axis, base) => Neighbour { step, exceptions: None },
            _ => {
                let Guess { step, is_wrapped, .. } = facts
                    .is_of_axes(last, last_axis..last_axis + 1)
                    .then(|| guess(facts, last, DEEPEST_GUESS))?
                    .filter(|it| it.slope == 1)?;
                let distances = step.unsigned_abs().min(if is_wrapped { 1 } else { u64::MAX });
                Neighbour { step, exceptions: Some(distances as usize) }
            }
        };
        let is_near = 2 * neighbour.step.unsigned_abs() < lengths[lengths.len() - 1] as u64;
        let is_small = facts.element_size(element) <= LARGEST_NEIGHBOUR;
        let is_usable =
            is_near && is_small && neighbour.exceptions < Some(MOST_WINDOWS) && facts.is_only_loaded(element);
        (is_usable || is_own(last_axis, last)).then_some(neighbour)
    }
}

/// An integer as `slope` times an index plus `step`, if nothing clamps or wraps it and the arrays' lengths cancel.
#[derive(Clone, Copy, Default)]
struct Guess {
    slope: i64,
    step: i64,
    is_wrapped: bool,
}

fn guess(facts: &Facts<'_>, value: Value, depth: usize) -> Option<Guess> {
    let of = |value: Value| guess(facts, value, depth.checked_sub(1)?);
    let sum = |a: Guess, b: Guess, sign: i64| Guess {
        slope: a.slope + sign * b.slope,
        step: a.step + sign * b.step,
        is_wrapped: a.is_wrapped || b.is_wrapped,
    };
    Some(match facts.definition(value) {
        None => Guess { step: facts.split_constant(value).1, ..Guess::default() },
        Some(Op::ThreadIndex(_)) => Guess { slope: 1, ..Guess::default() },
        _ if facts.is_launch_wide(value) && facts.split_constant(value).1 == 0 => Guess::default(),
        Some(&Op::Binary(op @ (Binary::Add | Binary::Sub), a, b)) => {
            sum(of(a)?, of(b)?, if op == Binary::Add { 1 } else { -1 })
        }
        Some(&Op::Binary(Binary::Rem | Binary::And, a, _)) => Guess { is_wrapped: true, ..of(a)? },
        Some(&Op::Unary(Unary::Neg, a)) => sum(Guess::default(), of(a)?, -1),
        Some(&Op::Cast(a)) => of(a)?,
        Some(&(Op::Binary(Binary::Min | Binary::Max, a, b) | Op::Select(_, a, b))) => {
            // The simpler operand is the one that is chosen where nothing is clamped or wrapped.
            let is_first = facts.is_launch_wide(b) || !facts.is_launch_wide(a) && a < b;
            of(if is_first { a } else { b })?
        }
        _ => return None,
    })
}
