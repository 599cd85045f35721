//! The one description of a figure, from which both its pixels and its SVG are made.

use glam::DVec2;

use super::canvas::Canvas;
use super::color::Rgb;
use super::font::Lettering;
use super::rect::Rect;

/// A list of marks on a background, from back to front. Positions are in pixels from the top left corner, so the middle
/// of the first pixel is (0.5, 0.5). Anything outside is clipped, however far away it is.
pub(crate) struct Drawing {
    pub size: [usize; 2],
    pub background: Rgb,
    pub(super) marks: Vec<Mark>,
    /// Warnings about what could not be drawn as requested.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Warning {
    pub message: String,
    pub help: &'static str,
}

pub(super) enum Mark {
    Image(Canvas, [usize; 2]),
    Inset(Drawing, [usize; 2]),
    /// With round joins and ends.
    Line(Vec<DVec2>, Pen),
    /// Separate segments, such as ticks. Solid ones end exactly at their points.
    Rules(Vec<[DVec2; 2]>, Pen),
    Polygon(Vec<DVec2>, Rgb),
    Disc(DVec2, f64, Rgb),
    Text(Text),
}

pub(super) struct Text {
    /// As the user wrote it.
    pub source: String,
    pub lettering: Lettering,
    /// Where its baseline starts.
    pub origin: DVec2,
    /// The pixels in an em.
    pub size: f64,
    pub color: Rgb,
    /// Whether it reads upwards.
    pub is_turned: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Pen {
    pub color: Rgb,
    pub width: f64,
    pub dash: Dash,
    pub opacity: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dash {
    Solid,
    Dashed,
    Dotted,
    /// Alternating dashes and dots.
    Alternating,
}

impl Pen {
    pub fn new(color: Rgb, width: f64) -> Pen {
        Pen { color, width, dash: Dash::Solid, opacity: 1.0 }
    }

    /// The alternating lengths of dashes and gaps. Round caps make each dash one line width longer.
    pub(super) fn dashes(&self) -> Vec<f64> {
        let widths: &[f64] = match self.dash {
            Dash::Solid => &[],
            Dash::Dashed => &[3.5, 3.0],
            Dash::Dotted => &[0.1, 2.2],
            Dash::Alternating => &[4.5, 2.5, 0.1, 2.5],
        };
        widths.iter().map(|widths| widths * self.width.max(1.0)).collect()
    }
}

impl Drawing {
    pub fn new(size: [usize; 2], background: Rgb) -> Drawing {
        Drawing { size, background, marks: Vec::new(), warnings: Vec::new() }
    }

    /// Puts pixels in the top left corner.
    pub fn image(&mut self, canvas: Canvas) {
        self.marks.push(Mark::Image(canvas, [0, 0]));
    }

    /// A point that is not finite breaks the line.
    pub fn line(&mut self, points: &[DVec2], pen: Pen) {
        self.line_within(self.bounds().grown(pen.width), points, pen);
    }

    pub(super) fn line_within(&mut self, area: Rect, points: &[DVec2], pen: Pen) {
        self.marks.extend(area.clip_polyline(points).into_iter().map(|part| Mark::Line(part, pen)));
    }

    pub(super) fn rules(&mut self, segments: impl IntoIterator<Item = [DVec2; 2]>, pen: Pen) {
        let bounds = self.bounds().grown(pen.width);
        let segments: Vec<_> = segments.into_iter().filter_map(|ends| bounds.clip(ends)).collect();
        if !segments.is_empty() {
            self.marks.push(Mark::Rules(segments, pen));
        }
    }

    /// A line around the outside of a rectangle.
    pub(super) fn outline(&mut self, area: Rect, pen: Pen) {
        let corners = area.grown(pen.width / 2.0).corners();
        let side = |from: usize| {
            let ends = [corners[from], corners[(from + 1) % 4]];
            [ends[0], ends[1] + (ends[1] - ends[0]).normalize_or_zero() * pen.width / 2.0]
        };
        self.rules((0..4).map(side), pen);
    }

    pub fn polygon(&mut self, corners: &[DVec2], color: Rgb) {
        let Some(&first) = corners.first().filter(|_| corners.iter().all(|corner| corner.is_finite())) else { return };
        let low = corners.iter().fold(first, |low, &corner| low.min(corner));
        let high = corners.iter().fold(first, |high, &corner| high.max(corner));
        if high.cmpge(DVec2::ZERO).all() && low.cmple(self.bounds().max).all() {
            self.marks.push(Mark::Polygon(corners.to_vec(), color));
        }
    }

    pub fn disc(&mut self, centre: DVec2, radius: f64, color: Rgb) {
        let bounds = self.bounds();
        if bounds.corners().iter().all(|corner| corner.distance(centre) <= radius) {
            self.polygon(&bounds.corners(), color);
        } else if radius > 0.0 && radius.is_finite() && bounds.grown(radius).contains(centre) {
            self.marks.push(Mark::Disc(centre, radius, color));
        }
    }

    /// Embeds another drawing, with its top left corner at `corner`.
    pub(super) fn inset(&mut self, mut inner: Drawing, corner: DVec2) {
        self.warnings.append(&mut inner.warnings);
        self.marks.push(Mark::Inset(inner, pixels(corner)));
    }

    pub fn warn(&mut self, message: String, help: &'static str) {
        self.warnings.push(Warning { message, help });
    }

    pub(super) fn bounds(&self) -> Rect {
        Rect::new(DVec2::ZERO, vector(self.size))
    }
}

pub(super) fn vector([width, height]: [usize; 2]) -> DVec2 {
    DVec2::new(width as f64, height as f64)
}

pub(super) fn pixels(vector: DVec2) -> [usize; 2] {
    vector.round().to_array().map(|length| length as usize)
}
