//! A plot: curves and measured data between two axes.

use std::sync::Arc;

use glam::DVec2;

use super::axis::Axis;
use super::color::mix;
use super::drawing::{Drawing, Pen};
use super::legend::{Entry, Legend, Place};
use super::page::{Figure, Page};
use super::rect::Rect;
use super::ruler::{Ruler, Side};
use super::series::{Look, Samples, Style};
use crate::io::interval::Interval;

const USUAL_SIZE: [usize; 2] = [760, 440];

/// The padding around the data, as a fraction of an axis that has no given range.
const PADDING: f64 = 0.04;

/// A page coordinate that is effectively infinite, but still safe for arithmetic.
const FAR: f64 = 1e300;

/// Everything about a plot in one frame, except its computed curves.
#[derive(Clone)]
pub(crate) struct Chart {
    pub figure: Figure,
    /// For x and y.
    pub scales: [Scale; 2],
    /// By default there is a legend, unless the y label already names the only curve.
    pub shows_legend: Option<bool>,
    pub legend_place: Option<Place>,
    pub has_grid: bool,
    /// For curves, by their names.
    pub styles: Vec<(String, Style)>,
    pub data: Vec<(Style, Arc<Samples>)>,
}

/// What the user has chosen for an axis.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scale {
    pub is_log: bool,
    /// The values at the left and the right, or at the bottom and the top. An end that is not finite is taken from the
    /// data.
    pub range: Option<[f64; 2]>,
}

struct Series<'a> {
    label: &'a str,
    samples: &'a Samples,
    look: Look,
}

/// The axes as they lie on the page.
struct Axes {
    area: Rect,
    rulers: [Ruler; 2],
}

impl Chart {
    /// `x_name` is the default label of the x axis.
    pub fn draw(&self, x_name: &str, curves: &[(&str, Samples)]) -> Drawing {
        let mut page = Page::new(&self.figure, self.figure.size.unwrap_or(USUAL_SIZE));
        let series = self.series(&page, curves);
        series.iter().for_each(|series| self.warn_of_hidden(series, &mut page.drawing));
        let only_name = if let [only] = &series[..] { only.label } else { "" };
        let labels = [0, 1].map(|axis| self.figure.labels[axis].as_deref().unwrap_or([x_name, only_name][axis]));
        let ranges = [0, 1].map(|axis| self.axis(axis, &series));
        let has_stamp = self.figure.shows_stamp == Some(true);
        let header = page.header_height(has_stamp);
        let Some(mut axes) = Axes::new(&page, ranges, labels, header) else {
            let [width, height] = page.drawing.size;
            let message = format!("{width} by {height} pixels leave no room for the plot");
            page.drawing.warn(message, "give a larger `size` or a smaller `font_size`");
            return page.drawing;
        };
        let mut title_bottom = axes.area.min.y;
        let mut legend = self.legend(&page, &series, &axes);
        if let Some((entries, Place::Above)) = &legend {
            let height = entries.height_above(axes.area.size().x);
            match Axes::new(&page, ranges, labels, header.max(0.5 * page.em) + height) {
                Some(lower) => {
                    axes = lower;
                    title_bottom = axes.area.min.y - entries.height_above(axes.area.size().x) + 0.3 * page.em;
                }
                None => {
                    page.drawing.warn("there is no room for the legend".to_string(), "give a larger `size`");
                    legend = None;
                }
            }
        }
        if self.has_grid {
            axes.draw_grid(&mut page);
        }
        for series in &series {
            let (points, bars) = axes.places(series.samples);
            series.look.draw(&mut page.drawing, axes.area, &points, &bars);
        }
        axes.draw(&mut page, labels);
        if let Some((legend, place)) = legend {
            legend.draw(&mut page, axes.area, place);
        }
        page.write_header(has_stamp, [axes.area.min.x, axes.area.max.x], title_bottom);
        page.drawing
    }

    /// The curves, and then the measurements, which are drawn over them.
    fn series<'a>(&'a self, page: &Page<'_>, curves: &'a [(&'a str, Samples)]) -> Vec<Series<'a>> {
        let mut series = Vec::new();
        for (name, samples) in curves {
            let style = self.styles.iter().rfind(|(styled, _)| styled == name).map(|(_, style)| style);
            let look = Look::new(style.unwrap_or(&Style::default()), series.len(), None, page);
            series.push(Series {
                label: style.and_then(|style| style.label.as_deref()).unwrap_or(name),
                samples,
                look,
            });
        }
        for (measurement, (style, samples)) in self.data.iter().enumerate() {
            let look = Look::new(style, series.len(), Some(measurement), page);
            series.push(Series { label: style.label.as_deref().unwrap_or(""), samples, look });
        }
        series
    }

    /// Whether a point can be shown on both axes.
    fn can_show(&self, point: DVec2) -> bool {
        point.is_finite() && (0..2).all(|axis| !self.scales[axis].is_log || point[axis] > 0.0)
    }

    /// Warns of values that a logarithmic axis leaves out. Zeros alone are expected, since times and errors start
    /// there.
    fn warn_of_hidden(&self, series: &Series<'_>, drawing: &mut Drawing) {
        let finite = || series.samples.points.iter().filter(|point| point.is_finite());
        let has_negative = finite().any(|point| (0..2).any(|axis| self.scales[axis].is_log && point[axis] < 0.0));
        if has_negative || (finite().next().is_some() && !finite().any(|&point| self.can_show(point))) {
            let message = format!("`{}` has values of zero or less, which a logarithmic axis leaves out", series.label);
            drawing.warn(message, "plot its `abs`, or use a linear axis");
        }
    }

    /// An axis, and whether it is reversed. It covers the points that are within the other axis's range.
    fn axis(&self, axis: usize, series: &[Series<'_>]) -> (Axis, bool) {
        let Scale { is_log, range } = self.scales[axis];
        let [other_low, other_high] = self.scales[1 - axis].limits();
        let mut seen = Interval::default();
        for Series { samples, .. } in series {
            let is_shown = |point: DVec2| self.can_show(point) && (other_low..=other_high).contains(&point[1 - axis]);
            for (index, point) in samples.points.iter().enumerate().filter(|(_, point)| is_shown(**point)) {
                let [below, above] = samples.errors[axis].get(index).copied().unwrap_or_default();
                let values = [point[axis], point[axis] - below, point[axis] + above];
                seen = seen.including(values.into_iter().filter(|&value| !is_log || value > 0.0));
            }
        }
        let [low, high] = self.scales[axis].limits();
        let automatic = Axis::new(seen.including([low, high]), is_log);
        // Lines may run from edge to edge, but markers need room.
        let is_tight = axis == 0 && !series.iter().any(|series| series.look.has_markers());
        let automatic = automatic.padded(if is_tight { 0.0 } else { PADDING }).range;
        let chosen = Interval {
            low: if low.is_finite() { low } else { automatic.low },
            high: if high.is_finite() { high } else { automatic.high },
        };
        (Axis::new(chosen, is_log), range.is_some_and(|[start, end]| start > end))
    }

    fn legend<'a>(&self, page: &Page<'_>, series: &'a [Series<'a>], axes: &Axes) -> Option<(Legend<'a>, Place)> {
        let entry = |series: &'a Series<'a>| Entry {
            text: series.label,
            look: &series.look,
            has_errors: series.samples.errors.each_ref().map(|errors| !errors.is_empty()),
        };
        let entries: Vec<Entry<'a>> = series.iter().filter(|series| !series.label.is_empty()).map(entry).collect();
        if entries.is_empty() || !self.shows_legend.unwrap_or(series.len() > 1) {
            return None;
        }
        let legend = Legend::new(page, entries, axes.area.size().x);
        let place = self.legend_place.unwrap_or_else(|| {
            let mut drawn = Vec::new();
            for series in series {
                let (points, mut bars) = axes.places(series.samples);
                drawn.append(&mut bars);
                drawn.extend(points.iter().map(|&point| [point; 2]));
                drawn.extend(points.array_windows().filter(|_| series.look.has_line()));
            }
            legend.free_place(axes.area, &drawn)
        });
        Some((legend, place))
    }
}

impl Scale {
    /// The lowest and highest values that it allows.
    fn limits(self) -> [f64; 2] {
        let [start, end] = self.range.unwrap_or([f64::NAN; 2]);
        let [low, high] = if start > end { [end, start] } else { [start, end] };
        [if low.is_finite() { low } else { f64::NEG_INFINITY }, if high.is_finite() { high } else { f64::INFINITY }]
    }
}

impl Axes {
    /// Fills the page below `top`, if that leaves room.
    fn new(page: &Page<'_>, [x, y]: [(Axis, bool); 2], labels: [&str; 2], top: f64) -> Option<Axes> {
        let size = page.drawing.bounds().max;
        let top = top.max(page.em).round();
        let bottom = size.y - Ruler::thickness(page, Ruler::number_height(page), labels[0]);
        let y = Ruler::new(page, y.0, y.1, DVec2::Y * (bottom - top));
        let left = Ruler::thickness(page, y.widest(), labels[1]);
        let longest = size.x - left - 1.2 * page.em;
        let x = Ruler::new(page, x.0, x.1, DVec2::X * longest);
        let right = (left + longest - (x.overhang(longest) - 0.5 * page.em).max(0.0)).round();
        let area = Rect { min: DVec2::new(left, top), max: DVec2::new(right, bottom) };
        (area.size().min_element() >= 2.0 * page.em).then_some(Axes { area, rulers: [x, y] })
    }

    /// A coordinate on the page. A value of zero or less is far below a logarithmic axis.
    fn coordinate(&self, axis: usize, value: f64) -> f64 {
        let length = self.rulers[axis].fraction(value) * self.area.size()[axis];
        (if axis == 0 { self.area.min.x + length } else { self.area.max.y - length }).clamp(-FAR, FAR)
    }

    /// The page positions of the points and the error bars. A point that cannot be shown is NaN.
    fn places(&self, samples: &Samples) -> (Vec<DVec2>, Vec<[DVec2; 2]>) {
        let place = |point: &DVec2| match (0..2).all(|axis| !self.rulers[axis].axis.is_log || point[axis] > 0.0) {
            true if point.is_finite() => DVec2::new(self.coordinate(0, point.x), self.coordinate(1, point.y)),
            _ => DVec2::NAN,
        };
        let places: Vec<DVec2> = samples.points.iter().map(place).collect();
        let mut bars = Vec::new();
        for (axis, errors) in samples.errors.iter().enumerate() {
            for ((point, &place), [below, above]) in samples.points.iter().zip(&places).zip(errors) {
                bars.push([point[axis] - below, point[axis] + above].map(|value| {
                    let mut end = place;
                    end[axis] = self.coordinate(axis, value);
                    end
                }));
            }
        }
        (places, bars)
    }

    fn draw_grid(&self, page: &mut Page<'_>) {
        let mut lines = Vec::new();
        for (axis, ruler) in self.rulers.iter().enumerate() {
            for value in ruler.values() {
                let mut ends = [self.area.min, self.area.max];
                let coordinate = page.snap_within(self.coordinate(axis, value), self.area, axis);
                ends.iter_mut().for_each(|end| end[axis] = coordinate);
                lines.push(ends);
            }
        }
        let pen = Pen { color: mix(page.figure.background, page.ink, 0.1), ..page.hairline() };
        page.drawing.rules(lines, pen);
    }

    fn draw(&self, page: &mut Page<'_>, labels: [&str; 2]) {
        let [x, y] = &self.rulers;
        let pen = page.hairline();
        page.drawing.outline(self.area, pen);
        x.draw_beside(page, self.area, Side::Bottom, Ruler::number_height(page), labels[0]);
        y.draw_beside(page, self.area, Side::Left, y.widest(), labels[1]);
    }
}
