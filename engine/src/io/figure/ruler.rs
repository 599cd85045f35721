//! The ticks along one side of a figure, with their numbers and the axis's label.

use glam::DVec2;

use super::axis::Axis;
use super::page::{CAP_HEIGHT, Label, Page};
use super::rect::Rect;

/// Lengths in ems.
const TICK: f64 = 0.35;
const MINOR_TICK: f64 = 0.2;
const NUMBER_GAP: f64 = 0.35;
const NUMBER_SIZE: f64 = 0.93;
const LABEL_GAP: f64 = 0.85;

const MOST_TICKS: f64 = 9.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Bottom,
    Left,
    Right,
}

/// The ticks that were chosen for an axis of some length.
pub(super) struct Ruler {
    pub axis: Axis,
    /// Whether its values decrease to the right, or upwards.
    is_reversed: bool,
    major: Vec<(f64, Label)>,
    minor: Vec<f64>,
}

impl Ruler {
    /// Chooses as many ticks as possible while keeping their labels well apart, on an axis that runs along `span`.
    pub fn new(page: &Page<'_>, axis: Axis, is_reversed: bool, span: DVec2) -> Ruler {
        let is_clear = |low: &(f64, Label), high: &(f64, Label)| {
            let apart = span.abs() * (axis.fraction(high.0) - axis.fraction(low.0));
            apart.cmpge(low.1.extent().midpoint(high.1.extent()) + DVec2::new(0.9, 0.7) * page.em).any()
        };
        let with_at_most = |most: usize| {
            let ticks = axis.ticks(most);
            let major = ticks.major.iter().map(|(value, text)| (*value, page.label(text, NUMBER_SIZE))).collect();
            Ruler { axis, is_reversed, major, minor: ticks.minor }
        };
        let most = (span / DVec2::new(3.8, 2.6)).length() / page.em;
        let most = most.clamp(4.0, MOST_TICKS) as usize;
        // Two numbers do not show whether an axis is linear.
        let most = (most..most + 3).find(|&most| axis.ticks(most).major.len() > 2).unwrap_or(most);
        let mut candidates = (2..=most).rev().map(with_at_most);
        candidates.find(|ruler| ruler.major.array_windows().all(|[low, high]| is_clear(low, high))).unwrap_or_else(
            || {
                let mut ruler = with_at_most(2);
                ruler.major.dedup_by(|high, low| !is_clear(low, high));
                ruler
            },
        )
    }

    /// 0 at the left or the bottom, and 1 at the other end.
    pub fn fraction(&self, value: f64) -> f64 {
        if self.is_reversed { 1.0 - self.axis.fraction(value) } else { self.axis.fraction(value) }
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.major.iter().map(|(value, _)| *value)
    }

    /// The width of its widest number.
    pub fn widest(&self) -> f64 {
        self.major.iter().map(|(_, label)| label.extent().x).fold(0.0, f64::max)
    }

    /// How far its numbers reach past the right end of a horizontal axis of that length.
    pub fn overhang(&self, length: f64) -> f64 {
        let past = |(value, label): &(f64, Label)| label.extent().x / 2.0 - (1.0 - self.fraction(*value)) * length;
        self.major.iter().map(past).fold(0.0, f64::max)
    }

    /// The room that a ruler needs between its axis and the edge of the page, if its tick labels take up `numbers`.
    pub fn thickness(page: &Page<'_>, numbers: f64, label: &str) -> f64 {
        let label = if label.is_empty() { 0.0 } else { LABEL_GAP + CAP_HEIGHT };
        (numbers + (TICK + NUMBER_GAP + label + 0.9) * page.em).round()
    }

    /// The room that numbers take below an axis.
    pub fn number_height(page: &Page<'_>) -> f64 {
        (CAP_HEIGHT * NUMBER_SIZE + 0.15) * page.em
    }

    /// Draws it along a side of a rectangle. The axis label is placed beyond the tick labels, which take up `numbers`.
    pub fn draw_beside(&self, page: &mut Page<'_>, area: Rect, side: Side, numbers: f64, label: &str) {
        let [top_left, top_right, bottom_right, bottom_left] = area.corners();
        let (start, end, outward) = match side {
            Side::Bottom => (bottom_left, bottom_right, DVec2::Y),
            Side::Left => (bottom_left, top_left, DVec2::NEG_X),
            Side::Right => (bottom_right, top_right, DVec2::X),
        };
        let along = usize::from(side != Side::Bottom);
        let place = |value: f64| {
            let mut place = start.lerp(end, self.fraction(value));
            place[along] = page.snap_within(place[along], area, along);
            place
        };
        let major = self.values().map(place).collect();
        let minor = self.minor.iter().copied().map(place).collect();
        self.draw_ticks(page, major, minor, outward);
        Ruler::draw_label(page, label, start.midpoint(end), outward, numbers);
    }

    /// Drops the tick labels that would touch those of another axis, as where two axes meet, and adds its own to
    /// `taken`.
    pub fn avoid(&mut self, page: &Page<'_>, place: &dyn Fn(f64) -> DVec2, outward: DVec2, taken: &mut Vec<DVec2>) {
        let size = DVec2::new(self.widest(), Ruler::number_height(page));
        let centre = |value: f64| place(value) + outward * ((TICK + NUMBER_GAP) * page.em + size / 2.0);
        let room = size + NUMBER_GAP * page.em;
        self.major.retain(|(value, _)| taken.iter().all(|other| (centre(*value) - other).abs().cmpge(room).any()));
        taken.extend(self.values().map(centre));
    }

    /// Draws it along any line. `place` maps a value to its position on the page.
    pub fn draw_along(&self, page: &mut Page<'_>, place: &dyn Fn(f64) -> DVec2, outward: DVec2, label: &str) {
        let ends = [self.axis.range.low, self.axis.range.high].map(place);
        let pen = page.hairline();
        page.drawing.rules([ends], pen);
        self.draw_ticks(page, self.values().map(place).collect(), Vec::new(), outward);
        let numbers = outward.abs().dot(DVec2::new(self.widest(), Ruler::number_height(page)));
        Ruler::draw_label(page, label, ends[0].midpoint(ends[1]), outward, numbers);
    }

    fn draw_ticks(&self, page: &mut Page<'_>, major: Vec<DVec2>, minor: Vec<DVec2>, outward: DVec2) {
        let pen = page.hairline();
        for (places, ems) in [(&major, TICK), (&minor, MINOR_TICK)] {
            let tick = outward * (ems * page.em).round();
            page.drawing.rules(places.iter().map(|&place| [place, place + tick]), pen);
        }
        // Superscripts need a little more room under an axis.
        let gap = outward * (TICK + NUMBER_GAP) * page.em + DVec2::Y * outward.y.max(0.0) * 0.15 * page.em;
        for (place, (_, number)) in major.iter().zip(&self.major) {
            page.write(number.clone(), place + gap, anchor(outward));
        }
    }

    fn draw_label(page: &mut Page<'_>, text: &str, middle: DVec2, outward: DVec2, numbers: f64) {
        if text.is_empty() {
            return;
        }
        let is_upright = outward.x.abs() > 0.9;
        let room = page.drawing.bounds().max[usize::from(is_upright)] - page.em;
        let label = page.label_within(text, 1.0, room);
        let at = middle + outward * (numbers + (TICK + NUMBER_GAP + LABEL_GAP) * page.em);
        page.write(if is_upright { label.turned() } else { label }, at, anchor(outward));
    }
}

/// The point of a label that faces an axis, if the label stands in that direction from it.
fn anchor(outward: DVec2) -> DVec2 {
    0.5 - 0.5 * outward / outward.abs().max_element()
}
