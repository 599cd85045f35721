//! One curve or set of measurements in a plot: its line, markers and error bars.

use std::collections::HashSet;

use glam::DVec2;

use super::color::{Rgb, is_light, mix};
use super::drawing::{Dash, Drawing, Pen};
use super::page::{Page, USUAL_EM};
use super::rect::Rect;

const COLORS: [Rgb; 8] = [
    [0x2a, 0x6f, 0xb0],
    [0xe0, 0x7b, 0x1a],
    [0x2f, 0x94, 0x61],
    [0xcc, 0x3d, 0x4a],
    [0x86, 0x59, 0xb5],
    [0x1b, 0xa3, 0xb8],
    [0xa8, 0x86, 0x1d],
    [0x66, 0x70, 0x7c],
];

pub(crate) const LINES: [(&str, Option<Dash>); 5] = [
    ("solid", Some(Dash::Solid)),
    ("dashed", Some(Dash::Dashed)),
    ("dotted", Some(Dash::Dotted)),
    ("dash-dot", Some(Dash::Alternating)),
    ("none", None),
];

pub(crate) const MARKERS: [(&str, Option<Marker>); 7] = [
    ("circle", Some(Marker::Circle)),
    ("square", Some(Marker::Square)),
    ("triangle", Some(Marker::Triangle)),
    ("diamond", Some(Marker::Diamond)),
    ("cross", Some(Marker::Cross)),
    ("plus", Some(Marker::Plus)),
    ("none", None),
];

/// With more points than this, those that would make no visible difference are left out.
const MANY: usize = 4096;

#[derive(Clone, Copy)]
pub(crate) enum Marker {
    Circle,
    Square,
    Triangle,
    Diamond,
    Cross,
    Plus,
}

/// What the user has chosen. The inner `None` is the choice of no line, or of no marker.
#[derive(Clone, Default)]
pub(crate) struct Style {
    pub label: Option<String>,
    pub color: Option<Rgb>,
    pub line: Option<Option<Dash>>,
    pub width: Option<f64>,
    pub marker: Option<Option<Marker>>,
    pub marker_size: Option<f64>,
}

#[derive(Default)]
pub(crate) struct Samples {
    pub points: Vec<DVec2>,
    /// For x and for y, how far each point's error bar reaches below and above it. Either may be empty.
    pub errors: [Vec<[f64; 2]>; 2],
}

/// A style with all its defaults filled in.
pub(super) struct Look {
    pen: Pen,
    has_line: bool,
    marker: Option<Marker>,
    radius: f64,
    bar_pen: Pen,
}

impl Look {
    /// The look of the series with index `position` in the plot. For measured data, `measurement` is the number of
    /// measured series before it.
    pub fn new(style: &Style, position: usize, measurement: Option<usize>, page: &Page<'_>) -> Look {
        let unit = page.em / USUAL_EM;
        let usual = COLORS[position % COLORS.len()];
        let color = style.color.unwrap_or(if is_light(page.ink) { mix(usual, [255; 3], 0.25) } else { usual });
        // When the colours have run out, the next curves are dashed.
        let usual_line = LINES[position / COLORS.len() % (LINES.len() - 1)].1;
        let line = style.line.unwrap_or(if measurement.is_none() || matches!(style.marker, Some(None)) {
            usual_line
        } else {
            None
        });
        let usual_marker = MARKERS[measurement.unwrap_or(0) % (MARKERS.len() - 1)].1.filter(|_| line.is_none());
        Look {
            pen: Pen { dash: line.unwrap_or(Dash::Solid), ..Pen::new(color, style.width.unwrap_or(1.8 * unit)) },
            has_line: line.is_some(),
            marker: style.marker.unwrap_or(usual_marker),
            radius: style.marker_size.unwrap_or(7.0 * unit) / 2.0,
            bar_pen: Pen::new(color, 1.2 * unit),
        }
    }

    pub fn has_line(&self) -> bool {
        self.has_line
    }

    pub fn has_markers(&self) -> bool {
        self.marker.is_some()
    }

    /// Draws points and error bars whose positions are in pixels. A point that is not finite leaves a gap.
    pub fn draw(&self, drawing: &mut Drawing, area: Rect, points: &[DVec2], bars: &[[DVec2; 2]]) {
        let area = area.grown(0.01);
        let is_crowded = points.len() > MANY;
        let mut rules = Vec::new();
        let mut taken = HashSet::new();
        for (ends, inside) in bars.iter().filter_map(|&ends| Some((ends, area.clip(ends)?))) {
            if !is_crowded || taken.insert(inside.map(|end| end.as_ivec2())) {
                let cap = (inside[1] - inside[0]).normalize_or_zero().perp() * 0.85 * self.radius;
                rules.push(inside);
                rules.extend(ends.iter().filter(|&&end| area.contains(end)).map(|end| [end - cap, end + cap]));
            }
        }
        drawing.rules(rules, self.bar_pen);
        for run in points.split(|point| !point.is_finite()).filter(|_| self.has_line) {
            match run {
                &[only] if area.contains(only) => drawing.disc(only, 1.6 * self.pen.width, self.pen.color),
                _ if is_crowded => drawing.line_within(area, &by_columns(run), self.pen),
                _ => drawing.line_within(area, run, self.pen),
            }
        }
        let mut taken = HashSet::new();
        for &point in points.iter().filter(|&&point| self.marker.is_some() && area.contains(point)) {
            if !is_crowded || taken.insert(point.as_ivec2()) {
                self.draw_marker(drawing, point);
            }
        }
    }

    /// Draws its sample in a legend.
    pub fn draw_key(&self, drawing: &mut Drawing, key: Rect, has_errors: [bool; 2]) {
        let centre = key.centre();
        let reach = key.size() / 2.0;
        if self.has_line {
            drawing.rules([[centre - DVec2::X * reach, centre + DVec2::X * reach]], self.pen);
        }
        let bars = DVec2::AXES.into_iter().zip(has_errors).filter(|(_, has_error)| *has_error);
        let bars: Vec<_> = bars.map(|(axis, _)| [centre - axis * reach.y, centre + axis * reach.y]).collect();
        Look { has_line: false, ..*self }.draw(drawing, key.grown(1.0), &[centre], &bars);
    }

    fn draw_marker(&self, drawing: &mut Drawing, centre: DVec2) {
        let color = self.pen.color;
        let at = |[x, y]: [f64; 2]| centre + self.radius * DVec2::new(x, y);
        let pen = Pen::new(color, 0.45 * self.radius);
        match self.marker {
            Some(Marker::Circle) => drawing.disc(centre, self.radius, color),
            Some(Marker::Square) => {
                drawing.polygon(&[[-0.9, -0.9], [0.9, -0.9], [0.9, 0.9], [-0.9, 0.9]].map(at), color)
            }
            Some(Marker::Triangle) => drawing.polygon(&[[0.0, -1.3], [1.2, 0.8], [-1.2, 0.8]].map(at), color),
            Some(Marker::Diamond) => {
                drawing.polygon(&[[0.0, -1.3], [1.1, 0.0], [0.0, 1.3], [-1.1, 0.0]].map(at), color)
            }
            Some(Marker::Cross) => {
                drawing.rules([[[-1.0, -1.0], [1.0, 1.0]], [[-1.0, 1.0], [1.0, -1.0]]].map(|it| it.map(at)), pen)
            }
            Some(Marker::Plus) => {
                drawing.rules([[[-1.2, 0.0], [1.2, 0.0]], [[0.0, -1.2], [0.0, 1.2]]].map(|it| it.map(at)), pen)
            }
            None => {}
        }
    }
}

/// Decimates a line. Of each run of points in one column of pixels, it keeps the first, the highest, the lowest and the
/// last.
fn by_columns(points: &[DVec2]) -> Vec<DVec2> {
    let mut kept = Vec::new();
    for column in points.chunk_by(|a, b| a.x.floor() == b.x.floor()) {
        let order = |a: &usize, b: &usize| column[*a].y.total_cmp(&column[*b].y);
        let extremes = [(0..column.len()).min_by(order), (0..column.len()).max_by(order)];
        let is_kept = |index: &usize| *index == 0 || *index == column.len() - 1 || extremes.contains(&Some(*index));
        kept.extend((0..column.len()).filter(is_kept).map(|index| column[index]));
    }
    kept
}
