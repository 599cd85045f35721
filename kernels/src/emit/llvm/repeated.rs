//! Loads at an index such as `j / 2`, where groups of neighbouring lanes load the same element.
//!
//! Whichever lane the first group starts in, each lane's element is either at its position in a fixed pattern, or one
//! further on. So two short windows of the row hold them all.

use super::Emitter;
use super::access_state::Field;
use super::parameters::dim;
use super::text::{Reg, Ty};
use super::uniformity::{Assumption, Repeated};
use crate::ir::Access;

/// The elements that a window holds.
fn window_length(lanes: usize, repeats: usize) -> usize {
    lanes.div_ceil(repeats).next_power_of_two()
}

/// How many elements past the last lane's the windows may extend.
pub(super) fn overreach(lanes: usize, repeats: usize) -> usize {
    if lanes.is_multiple_of(repeats) { 0 } else { window_length(lanes, repeats) }
}

/// What to load from each element.
#[derive(Clone, Copy)]
struct Wanted<'a> {
    access: &'a Access,
    word: Ty,
    fields: &'a [Field],
    repeats: usize,
}

impl Emitter<'_> {
    pub(super) fn load_repeated(&mut self, access: &Access, word: Ty, fields: &[Field], repeats: usize) -> Vec<Reg> {
        let wanted = Wanted { access, word, fields, repeats };
        match self.uniformities.assumptions.get(&access.element) {
            Some(&Assumption::Repeated(index)) => self.load_by_phase(wanted, index),
            _ => self.load_if_repeated(wanted),
        }
    }

    /// The fields in the fixed pattern, from that column on.
    fn pattern(&mut self, Wanted { access, word, fields, repeats }: Wanted<'_>, column: &Reg) -> Vec<Reg> {
        let origin = self.origin(access);
        let size = self.element_size(access);
        let address = self.out.step(&origin, column, size);
        let words = size / word.bytes();
        let window = self.out.load(word.with_lanes(window_length(self.lanes, repeats) * words), &address, None);
        let place = |field: &Field, lane: usize| lane / repeats * words + field.offset / word.bytes();
        fields.iter().map(|field| self.out.shuffle(&window, self.lanes, |lane| place(field, lane))).collect()
    }

    fn blend_windows(&mut self, wanted: Wanted<'_>, first: &Reg, is_at_place: &Reg) -> Vec<Reg> {
        let second = self.out.binary_with("add", first, 1);
        let at_place = self.pattern(wanted, first);
        let further = self.pattern(wanted, &second);
        at_place
            .iter()
            .zip(&further)
            .map(|(at_place, further)| self.out.select(is_at_place, at_place, further))
            .collect()
    }

    /// For the interior, which has proved that the windows are inside the row. The first lane's dividend shows where a
    /// group starts.
    fn load_by_phase(&mut self, wanted: Wanted<'_>, Repeated { dividend, divisor, step }: Repeated) -> Vec<Reg> {
        let present = self.held(dividend);
        let quotient = self.out.binary_with("udiv", &present, divisor);
        let first = self.out.binary_with("add", &quotient, step);
        // If advancing by whole vectors does not change the phase, use that at the start of the run.
        let start = self.starts.get(&dividend).filter(|_| self.lanes.is_multiple_of(wanted.repeats)).cloned();
        let phase = self.out.binary_with("urem", &start.unwrap_or(present), divisor);
        let is_in_step = self.out.compare_with("eq", &phase, 0);
        let shifted = |this: &mut Self| {
            let phases = this.out.splat(&phase, this.lanes);
            let room = Reg::integers(phases.ty, |lane| divisor - lane as i64 % divisor);
            let is_at_place = this.out.compare("slt", &phases, &room);
            this.blend_windows(wanted, &first, &is_at_place)
        };
        self.either_way(&is_in_step, |this| this.pattern(wanted, &first), shifted)
    }

    /// Tests the lanes' positions, and gathers if they have no such pattern.
    fn load_if_repeated(&mut self, wanted: Wanted<'_>) -> Vec<Reg> {
        let Wanted { access, word, fields, repeats } = wanted;
        let positions = self.held(access.element);
        let first = self.out.lane(&positions, &Reg::zero(Ty::I32));
        let firsts = self.out.splat(&first, self.lanes);
        let expected = self.out.binary("add", &firsts, &Reg::integers(firsts.ty, |lane| (lane / repeats) as i64));
        let beyond = self.out.binary("sub", &positions, &expected);
        let is_stray = self.out.compare_with("ugt", &beyond, 1);
        let has_pattern = self.in_none(&is_stray);
        let row_length = dim(access.array, self.facts.indices(access.element).len() - 1);
        let needed = Reg::integer(Ty::I32, window_length(self.lanes, repeats) as i64);
        let room = self.out.intrinsic("usub.sat", &[&row_length, &needed]);
        let is_inside = self.out.compare("ult", &first, &room);
        let is_usable = self.out.binary("and", &has_pattern, &is_inside);
        let from_windows = |this: &mut Self| {
            let is_at_place = this.out.compare("eq", &positions, &expected);
            this.blend_windows(wanted, &first, &is_at_place)
        };
        self.either_way(&is_usable, from_windows, |this| this.gather(access, word, fields))
    }
}
