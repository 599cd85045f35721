//! Accumulating the curves of a plot from frame to frame.

use std::io;

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::Named;
use super::table::{index_of, row_count};
use crate::io::columns::columns;
use crate::io::figure::{Chart, Drawing, Samples};
use crate::io::interval::Interval;

/// When a curve has this many points, it is thinned to half as many.
const MAX_POINTS: usize = 4096;

/// One frame of a plot.
pub(crate) struct Curves {
    /// If empty, the frame only sets the plot's appearance.
    pub columns: Named,
    /// The index of the column on the horizontal axis.
    pub along: usize,
    pub chart: Chart,
}

/// Holds any number of samples in bounded memory. Of each stretch of samples it keeps the lowest and the highest, so no
/// spike is lost.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Plot {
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

    /// Adds a frame. If the columns have been edited so that a curve is lost, it returns the earlier plot.
    pub fn add(&mut self, Curves { columns: arrays, along, chart }: &Curves) -> io::Result<Option<Plot>> {
        let Some((x_name, xs)) = arrays.get(*along) else { return Ok(None) };
        let mut all = Vec::new();
        for (_, (name, array)) in arrays.iter().enumerate().filter(|(position, _)| position != along) {
            all.extend(columns(name, array.ty()).into_iter().map(|column| (array, column)));
        }
        let mut replaced = None;
        if self.x_name != *x_name || !self.curves.iter().map(|it| &it.name).eq(all.iter().map(|it| &it.1.name)) {
            replaced = self.set_columns(x_name, &all.iter().map(|(_, column)| &column.name).collect::<Vec<_>>());
        }
        let x_column = &columns("", xs.ty())[0];
        let is_log = chart.scales[0].is_log;
        let rows = row_count(arrays)?;
        let x_of = |row: usize| x_column.number(xs.element(index_of(xs, row)));
        // Do not draw a line from the end of one frame's profile back to the start of the next.
        let starts_again = rows > 1 && self.x_range.including([x_of(0)]).radius() <= self.x_range.radius();
        if starts_again && self.x_range.radius() > 0.0 {
            self.curves.iter_mut().for_each(|curve| curve.end_line(x_of(0)));
        }
        for row in 0..rows {
            let x = x_of(row);
            self.x_range = self.x_range.including([x]);
            for (curve, (array, column)) in self.curves.iter_mut().zip(&all) {
                curve.push([x, column.number(array.element(index_of(array, row)))].map(f64::to_bits), is_log);
            }
        }
        Ok(replaced)
    }

    /// Keeps the curves that are still wanted. If any is dropped, it returns the earlier plot.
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

    pub fn draw(&self, chart: &Chart) -> Drawing {
        let samples = |curve: &Curve| Samples { points: curve.samples().collect(), ..Samples::default() };
        let curves: Vec<_> = self.curves.iter().map(|curve| (curve.name.as_str(), samples(curve))).collect();
        chart.draw(&self.x_name, &curves)
    }
}

impl Curve {
    /// `is_log` says whether x is logarithmic.
    fn push(&mut self, point: [u64; 2], is_log: bool) {
        self.pending.push(point);
        self.pending = extremes(&self.pending);
        self.seen += 1;
        if self.seen >= self.stretch {
            self.points.append(&mut self.pending);
            self.seen = 0;
        }
        if self.points.len() < MAX_POINTS {
            return;
        }
        match is_log.then(|| thin_by_ratio(&self.points)).filter(|points| points.len() <= MAX_POINTS * 3 / 4) {
            Some(points) => self.points = points,
            None => {
                self.points = self.points.chunks(4).flat_map(extremes).collect();
                self.stretch = self.stretch.saturating_mul(2);
            }
        }
    }

    fn end_line(&mut self, x: f64) {
        self.points.append(&mut self.pending);
        self.points.push([x, f64::NAN].map(f64::to_bits));
        self.seen = 0;
    }

    fn samples(&self) -> impl Iterator<Item = DVec2> {
        self.points.iter().chain(&self.pending).map(|point| DVec2::from_array(point.map(f64::from_bits)))
    }
}

/// Thins by stretches of equal length on a logarithmic x axis. Stretches of equal counts would leave the first decades
/// empty.
fn thin_by_ratio(points: &[[u64; 2]]) -> Vec<[u64; 2]> {
    let exponent = |point: &[u64; 2]| f64::from_bits(point[0]).log10();
    let range = Interval::default().including(points.iter().map(exponent)).or_wider();
    let stretch = |point: &[u64; 2]| (range.fraction(exponent(point)) * (MAX_POINTS / 4) as f64).floor() as i64;
    points.chunk_by(|a, b| stretch(a) == stretch(b)).flat_map(extremes).collect()
}

/// The lowest and the highest point, in their order.
fn extremes(points: &[[u64; 2]]) -> Vec<[u64; 2]> {
    let order = |a: &usize, b: &usize| f64::from_bits(points[*a][1]).total_cmp(&f64::from_bits(points[*b][1]));
    let kept = [(0..points.len()).min_by(order), (0..points.len()).max_by(order)];
    (0..points.len()).filter(|&index| kept.contains(&Some(index))).map(|index| points[index]).collect()
}
