//! The scale that says which value each colour stands for.

use glam::DVec2;

use super::axis::Axis;
use super::canvas::Canvas;
use super::color::Rgb;
use super::drawing::{Mark, pixels};
use super::page::{Page, USUAL_EM};
use super::rect::Rect;
use super::ruler::{Ruler, Side};

#[derive(Clone)]
pub(crate) struct ColorBar {
    /// From the low end to the high end.
    pub levels: Vec<Rgb>,
    pub axis: Axis,
    pub label: String,
}

/// The gap before an upright bar, and its width, in ems.
const GAP: f64 = 1.0;
const WIDTH: f64 = 1.0;

impl ColorBar {
    /// Lengths in the strip under a picture are multiples of this.
    pub(super) fn strip_unit(page: &Page<'_>) -> f64 {
        page.em.max(USUAL_EM) / USUAL_EM
    }

    pub(super) fn strip_height(page: &Page<'_>) -> f64 {
        (66.0 * ColorBar::strip_unit(page)).round()
    }

    /// Draws it in a strip from `top` down, between `ends`. Its label and any stamp go above the bar.
    pub(super) fn draw_strip(&self, page: &mut Page<'_>, [left, right]: [f64; 2], top: f64, has_stamp: bool) {
        let unit = ColorBar::strip_unit(page);
        let length = (right - left).max(2.0);
        let baseline = top + 21.0 * unit;
        let mut room = length;
        if has_stamp {
            let stamp = page.label_within(&page.figure.stamp, 1.0, length);
            room -= stamp.extent().x + page.em;
            page.write(stamp, DVec2::new(left + length, baseline), DVec2::ONE);
        }
        if room > page.em {
            let label = page.label_within(&self.one_line_label(), 1.0, room);
            page.write(label, DVec2::new(left, baseline), DVec2::Y);
        }
        let bar = Rect::new(DVec2::new(left, top + 28.0 * unit).round(), DVec2::new(length, 10.0 * unit).round());
        self.paint(page, bar, Side::Bottom);
        Ruler::new(page, self.axis, false, DVec2::X * length).draw_beside(page, bar, Side::Bottom, 0.0, "");
    }

    /// The width that it takes to the right of a picture, if its tick labels are `numbers` wide.
    pub(super) fn upright_width(&self, page: &Page<'_>, numbers: f64) -> f64 {
        ((GAP + WIDTH) * page.em).round() + Ruler::thickness(page, numbers, &self.label)
    }

    /// Draws it as high as `area`, in the room that starts at `left`.
    pub(super) fn draw_upright(&self, page: &mut Page<'_>, area: Rect, left: f64, numbers: f64) {
        let corner = DVec2::new(left + GAP * page.em, area.min.y).round();
        let bar = Rect::new(corner, DVec2::new(WIDTH * page.em, area.size().y).round());
        self.paint(page, bar, Side::Right);
        let pen = page.hairline();
        page.drawing.outline(bar, pen);
        let ruler = Ruler::new(page, self.axis, false, DVec2::Y * bar.size());
        ruler.draw_beside(page, bar, Side::Right, numbers, &self.one_line_label());
    }

    /// By default the label is an expression, which may have been written on several lines.
    fn one_line_label(&self) -> String {
        self.label.split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn paint(&self, page: &mut Page<'_>, bar: Rect, numbered_side: Side) {
        let [width, height] = pixels(bar.size());
        let mut canvas = Canvas::new(width, height, page.figure.background);
        for (x, y) in (0..height).flat_map(|y| (0..width).map(move |x| (x, y))) {
            let (along, length) = if numbered_side == Side::Bottom { (x, width) } else { (height - 1 - y, height) };
            if let Some(&color) = self.levels.get((2 * along + 1) * self.levels.len() / (2 * length)) {
                canvas.set(x, y, color);
            }
        }
        page.drawing.marks.push(Mark::Image(canvas, pixels(bar.min)));
    }
}
