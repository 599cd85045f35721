//! Masks: which lanes are active, and how a condition splits them.

use std::hint::black_box;
use std::ops::Range;

use bytemuck::Pod;
use glam::Vec4;

use super::arithmetic::lanes;
use super::linear::expand;
use super::machine::{Column, Handler, LANES, MOST_ROWS, Machine, Mask, Words, set_bits, vectorised};
use super::registers::Register;

/// The word of a row whose lanes are all active.
pub(super) const FULL: u32 = (1 << LANES) - 1;

impl Mask<'_> {
    /// A mask of all these lanes. There must be at least one.
    #[inline(always)]
    pub fn dense(Range { start, end }: Range<usize>) -> Self {
        let rows = u32::MAX << (start / LANES) & u32::MAX >> (MOST_ROWS - end.div_ceil(LANES));
        Mask { start, end, rows, is_sparse: false, words: None }
    }

    #[inline(always)]
    pub fn span(self) -> Range<usize> {
        self.start..self.end
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.rows == 0
    }

    #[inline(always)]
    pub fn is_dense(self) -> bool {
        self.words.is_none()
    }

    /// A bit for each active lane of a row. The row must have one.
    #[inline(always)]
    pub fn word(self, row: usize) -> u32 {
        if let Some(words) = self.words { words.get(row) } else { self.spanned(row) }
    }

    /// A bit for each lane of the row that is in the span. The row must have an active lane.
    #[inline(always)]
    pub fn spanned(self, row: usize) -> u32 {
        let first = row * LANES;
        if first >= self.start && first + LANES <= self.end {
            return FULL;
        }
        FULL << self.start.saturating_sub(first) & FULL >> (first + LANES).saturating_sub(self.end)
    }
}

/// The lanes whose bits are set in a row's word, lowest first.
#[inline(always)]
pub(super) fn lanes_of(row: usize, word: u32) -> impl Iterator<Item = usize> {
    set_bits(word).map(move |lane| row * LANES + lane)
}

/// Visits each active lane, in order.
#[inline(always)]
pub(super) fn for_each_thread(machine: &Machine<'_>, mut visit: impl FnMut(usize)) {
    let Some(words) = machine.mask.words else {
        for lane in machine.mask.span() {
            visit(lane);
        }
        return;
    };
    for row in machine.rows() {
        for lane in lanes_of(row, words.get(row)) {
            visit(lane);
        }
    }
}

/// The word of the lanes that hold `true`. The optimiser would test them one by one, so glam gathers their signs.
#[inline(always)]
pub(super) fn word_of(truths: [u32; LANES]) -> u32 {
    let quads: [[f32; 4]; LANES / 4] = bytemuck::cast(truths);
    let mut word = 0;
    for (index, quad) in quads.into_iter().enumerate() {
        word |= Vec4::from_array(quad).is_negative_bitmask() << (4 * index);
    }
    word
}

/// Splits the mask into the lanes where the condition is true, and those where it is false. Their words are stored in
/// the register `words`, which may be the one that holds the current mask's.
#[inline(always)]
pub(super) fn split<'a>(machine: &mut Machine<'a>, condition: Register, words: Register) -> [Mask<'a>; 2] {
    let column = machine.column(words).varying();
    let words = [Words::new(column, 0), Words::new(column, 1)];
    if let Some(sides) = split_by_runs(machine, condition, words) {
        return sides;
    }
    expand(machine, condition);
    let mask = machine.mask;
    let condition = machine.column::<u32>(condition);
    let mut counts = [0; 2];
    // A bit for each row that has a lane of that side.
    let mut occupied = [0_u32; 2];
    for row in machine.rows() {
        let on = mask.word(row);
        let holds = word_of(condition.get(row));
        for (side, word) in [on & holds, on & !holds].into_iter().enumerate() {
            words[side].set(row, word);
            counts[side] += word.count_ones() as usize;
            occupied[side] |= u32::from(word != 0) << row;
        }
    }
    [tightest(words[0], occupied[0], counts[0]), tightest(words[1], occupied[1], counts[1])]
}

#[inline(always)]
fn tightest(words: Words<'_>, occupied: u32, count: usize) -> Mask<'_> {
    if occupied == 0 {
        return Mask::default();
    }
    let (first, last) = (occupied.trailing_zeros() as usize, occupied.ilog2() as usize);
    let start = first * LANES + words.get(first).trailing_zeros() as usize;
    let end = last * LANES + words.get(last).ilog2() as usize + 1;
    Mask { start, end, rows: occupied, is_sparse: is_sparse(occupied), words: (count < end - start).then_some(words) }
}

/// Whether at most two thirds of the rows between the first active one and the last are active.
#[inline(always)]
fn is_sparse(rows: u32) -> bool {
    3 * rows.count_ones() <= 2 * (u32::BITS - rows.leading_zeros() - rows.trailing_zeros())
}

/// Splits the mask from the condition's runs alone. That works if the mask is not divided, or if it is dense and the
/// condition changes at most twice.
#[inline(always)]
fn split_by_runs<'a>(machine: &Machine<'a>, condition: Register, words: [Words<'a>; 2]) -> Option<[Mask<'a>; 2]> {
    if !condition.is_linear() {
        return None;
    }
    let mask = machine.mask;
    let runs = &machine.runs[condition.slot as usize];
    let first = runs.find(mask.start as u32)?;
    let first_holds = first.ramp.origin != 0;
    let sides = |of_first, other| Some(if first_holds { [of_first, other] } else { [other, of_first] });
    if first.end as usize >= mask.end {
        return sides(mask, Mask::default());
    }
    let second = runs.find(first.end).filter(|_| mask.is_dense())?;
    let head = Mask::dense(mask.start..first.end as usize);
    let middle = Mask::dense(head.end..mask.end.min(second.end as usize));
    if middle.end == mask.end {
        return sides(head, middle);
    }
    runs.find(second.end).filter(|third| third.end as usize >= mask.end)?;
    let rows = head.rows | Mask::dense(middle.end..mask.end).rows;
    let words = words[usize::from(!first_holds)];
    for row in set_bits(rows) {
        let hole = if middle.rows >> row & 1 == 1 { middle.spanned(row) } else { 0 };
        words.set(row, mask.spanned(row) & !hole);
    }
    sides(Mask { rows, is_sparse: is_sparse(rows), words: Some(words), ..mask }, middle)
}

/// Copies the active lanes, and leaves the others.
#[inline(always)]
pub(super) fn blend_columns<T: Pod>(machine: &Machine<'_>, target: Column<'_, T>, source: Column<'_, T>) {
    // Hidden from the optimiser, which would otherwise scalarise the loop to test each bit.
    let bits = black_box(&const { lane_bits() });
    let mask = machine.mask;
    for row in machine.rows() {
        let word = mask.word(row);
        let new = source.get(row);
        let old = target.get(row);
        target.set(row, lanes(|lane| if word & bits[lane] == 0 { old[lane] } else { new[lane] }));
    }
}

const fn lane_bits() -> [u32; LANES] {
    let mut bits = [0; LANES];
    let mut lane = 0;
    while lane < LANES {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
}

pub(super) fn blend(target: Register, source: Register) -> Handler {
    vectorised(
        #[inline(always)]
        move |machine| {
            match target.is_wide() {
                true => blend_columns::<u64>(machine, machine.column(target).varying(), machine.column(source)),
                false => blend_columns::<u32>(machine, machine.column(target).varying(), machine.column(source)),
            }
            Ok(())
        },
    )
}
