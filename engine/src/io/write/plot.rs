//! Line plots as SVG.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::Named;
use super::table::{index_of, row_count};
use crate::io::columns::columns;
use crate::io::interval::Interval;
use crate::io::names::xml_text;

/// When a curve has this many points, it is thinned to half as many.
const MAX_POINTS: usize = 4096;

const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 440.0;
const LETTER_WIDTH: f64 = 7.5;
const COLORS: [&str; 8] = ["#2a6fb0", "#e07b1a", "#2f9461", "#cc3d4a", "#8659b5", "#1ba3b8", "#a8861d", "#66707c"];

/// Any number of samples, in bounded memory: of each stretch it keeps the lowest and the highest, so no spike is lost.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Plot {
    x_name: String,
    x_range: Interval,
    curves: Vec<Curve>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Curve {
    name: String,
    /// The bits of x and y.
    points: Vec<[u64; 2]>,
    /// The extremes of the latest stretch, which has `seen` of its `stretch` samples.
    pending: Vec<[u64; 2]>,
    seen: u64,
    stretch: u64,
}

impl Plot {
    pub fn is_empty(&self) -> bool {
        self.curves.is_empty()
    }

    /// If the columns have been edited so that a curve is lost, it returns the plot as it was.
    pub fn add(&mut self, arrays: &Named, along: usize) -> io::Result<Option<Plot>> {
        let ((x_name, xs), mut all) = (&arrays[along], Vec::new());
        for (_, (name, array)) in arrays.iter().enumerate().filter(|(position, _)| *position != along) {
            all.extend(columns(name, array.ty()).into_iter().map(|column| (array, column)));
        }
        let mut replaced = None;
        if self.x_name != *x_name || !self.curves.iter().map(|it| &it.name).eq(all.iter().map(|it| &it.1.name)) {
            replaced = self.set_columns(x_name, &all.iter().map(|(_, column)| &column.name).collect::<Vec<_>>());
        }
        let x_column = &columns("", xs.ty())[0];
        for row in 0..row_count(arrays)? {
            let x = x_column.number(xs.element(index_of(xs, row)));
            self.x_range = self.x_range.including([x]);
            for (curve, (array, column)) in self.curves.iter_mut().zip(&all) {
                curve.push([x, column.number(array.element(index_of(array, row)))].map(f64::to_bits));
            }
        }
        Ok(replaced)
    }

    /// Keeps the curves that are still wanted. If it cannot keep all, it returns the plot as it was.
    fn set_columns(&mut self, x_name: &str, names: &[&String]) -> Option<Plot> {
        let earlier = std::mem::take(self);
        let has_same_axis = earlier.x_name == x_name;
        let is_kept = |curve: &Curve| has_same_axis && names.contains(&&curve.name);
        self.x_name = x_name.to_string();
        if earlier.curves.iter().any(is_kept) {
            self.x_range = earlier.x_range;
        }
        for &name in names {
            let kept = earlier.curves.iter().find(|curve| has_same_axis && curve.name == *name).cloned();
            let new = || Curve { name: name.clone(), points: Vec::new(), pending: Vec::new(), seen: 0, stretch: 2 };
            self.curves.push(kept.unwrap_or_else(new));
        }
        (!earlier.curves.iter().all(is_kept)).then_some(earlier)
    }

    pub fn write_svg(&self, out: &mut dyn Write) -> io::Result<()> {
        let ys = Interval::default().including(self.curves.iter().flat_map(Curve::samples).map(|[_, y]| y)).or_wider();
        let margin = ys.radius() / 12.0;
        let (xs, ys) = (self.x_range.or_wider(), ys.including([ys.low - margin, ys.high + margin]));
        let (x_ticks, y_ticks) = (xs.ticks(8), ys.ticks(8));
        let widest = y_ticks.iter().map(|(_, label)| label.len()).max().unwrap_or(0);
        let (left, right) = (20.0 + LETTER_WIDTH * widest as f64, WIDTH - 28.0);
        let (legend, top) = self.legend(left);
        let (bottom, height) = (top + HEIGHT - 90.0, top + HEIGHT - 38.0);
        let across = |x: f64| left + xs.fraction(x) * (right - left);
        let down = |y: f64| bottom - ys.fraction(y) * (bottom - top);
        writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"sans-serif\" font-size=\"13\" fill=\"#333\">\n\
             <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n{legend}"
        )?;
        for (x, label) in x_ticks.iter().map(|(x, label)| (across(*x), label)) {
            writeln!(out, "<path d=\"M{x:.1} {top}V{bottom}\" stroke=\"#e6e8eb\"/>")?;
            writeln!(out, "<text x=\"{x:.1}\" y=\"{}\" text-anchor=\"middle\">{label}</text>", bottom + 19.0)?;
        }
        for (y, label) in y_ticks.iter().map(|(y, label)| (down(*y), label)) {
            writeln!(out, "<path d=\"M{left} {y:.1}H{right}\" stroke=\"#e6e8eb\"/>")?;
            writeln!(out, "<text x=\"{}\" y=\"{:.1}\" text-anchor=\"end\">{label}</text>", left - 8.0, y + 4.5)?;
        }
        writeln!(out, "<path d=\"M{left} {top}V{bottom}H{right}\" fill=\"none\" stroke=\"#777\"/>")?;
        let (middle, name) = ((left + right) / 2.0, xml_text(&self.x_name));
        writeln!(out, "<text x=\"{middle}\" y=\"{}\" text-anchor=\"middle\">{name}</text>", bottom + 41.0)?;
        for (curve, color) in self.curves.iter().zip(COLORS.iter().cycle()) {
            // A NaN or an infinity breaks the line.
            let samples: Vec<[f64; 2]> = curve.samples().collect();
            for run in samples.split(|[x, y]| !x.is_finite() || !y.is_finite()).filter(|run| !run.is_empty()) {
                let points: Vec<_> = run.iter().map(|&[x, y]| format!("{:.2},{:.2}", across(x), down(y))).collect();
                let (points, width) = match &points[..] {
                    [only] => (format!("{only} {only}"), 6.0),
                    _ => (points.join(" "), 1.8),
                };
                writeln!(
                    out,
                    "<polyline points=\"{points}\" fill=\"none\" stroke=\"{color}\" stroke-width=\"{width}\" \
                     stroke-linejoin=\"round\" stroke-linecap=\"round\"/>"
                )?;
            }
        }
        writeln!(out, "</svg>")
    }

    /// The legend, and where the axes start below it.
    fn legend(&self, left: f64) -> (String, f64) {
        let (mut text, mut x, mut y) = (String::new(), left, 22.0);
        for (curve, color) in self.curves.iter().zip(COLORS.iter().cycle()) {
            let width = 44.0 + LETTER_WIDTH * curve.name.chars().count() as f64;
            if x > left && x + width > WIDTH {
                (x, y) = (left, y + 20.0);
            }
            text += &format!("<path d=\"M{x} {}h18\" stroke=\"{color}\" stroke-width=\"3\"/>\n", y - 4.0);
            text += &format!("<text x=\"{}\" y=\"{y}\">{}</text>\n", x + 24.0, xml_text(&curve.name));
            x += width;
        }
        (text, y + 16.0)
    }
}

impl Curve {
    fn push(&mut self, point: [u64; 2]) {
        self.pending.push(point);
        self.pending = extremes(&self.pending);
        self.seen += 1;
        if self.seen >= self.stretch {
            self.points.append(&mut self.pending);
            self.seen = 0;
        }
        if self.points.len() >= MAX_POINTS {
            self.points = self.points.chunks(4).flat_map(extremes).collect();
            self.stretch = self.stretch.saturating_mul(2);
        }
    }

    fn samples(&self) -> impl Iterator<Item = [f64; 2]> {
        self.points.iter().chain(&self.pending).map(|point| point.map(f64::from_bits))
    }
}

/// The lowest and the highest point, in their order.
fn extremes(points: &[[u64; 2]]) -> Vec<[u64; 2]> {
    let order = |a: &usize, b: &usize| f64::from_bits(points[*a][1]).total_cmp(&f64::from_bits(points[*b][1]));
    let kept = [(0..points.len()).min_by(order), (0..points.len()).max_by(order)];
    (0..points.len()).filter(|&index| kept.contains(&Some(index))).map(|index| points[index]).collect()
}
