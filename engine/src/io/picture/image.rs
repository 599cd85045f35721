//! A 2-D array as an upright image.

use std::ops::Range;

use glam::DVec3;

use super::camera::Lens;
use super::grid::Grid;
use super::paint::Colors;
use crate::io::figure::Canvas;

/// Unless the user says otherwise, cells up to this many pixels wide blend into each other. Larger ones are squares.
const MAX_BLENDED: f64 = 12.0;

pub(super) fn draw(grid: &Grid, colors: &Colors, is_smooth: Option<bool>, lens: &Lens, canvas: &mut Canvas) {
    let size = [canvas.width, canvas.height];
    let [start, .., end] =
        grid.corners(0.5).map(|corner| lens.project_precisely(lens.view(grid.to_world(corner)), size));
    let cell = (end - start) / DVec3::from(grid.nodes.map(|count| count as f64));
    if !cell.is_finite() {
        return;
    }
    let is_small = cell.x.abs().min(cell.y.abs()) <= MAX_BLENDED + 1e-9;
    let blends = is_smooth.unwrap_or(is_small && colors.bar().is_some());
    let [across, down] = [0, 1].map(|axis| {
        let pixels = between(start[axis], end[axis], size[axis]);
        let centre = |pixel: usize| (pixel as f64 + 0.5 - start[axis]) / cell[axis];
        let reach = blends.then_some(cell[axis].abs().recip().max(1.0));
        pixels.map(|pixel| (pixel, weights(centre(pixel), reach, grid.nodes[axis]))).collect::<Vec<_>>()
    });
    for (y, rows) in &down {
        for (x, columns) in &across {
            let row = |&(y, share): &(usize, f64)| {
                columns.iter().map(move |&(x, weight)| (grid.index([x, y, 0]), share * weight))
            };
            canvas.set(*x, *y, colors.color(colors.mix(rows.iter().flat_map(row))));
        }
    }
}

/// The pixels whose centres lie between two edges.
fn between(one: f64, other: f64, count: usize) -> Range<usize> {
    one.min(other).round() as usize..(one.max(other).round() as usize).min(count)
}

/// The cells that a pixel samples along an axis, and their weights: a tent filter with a radius of `reach` cells, or
/// else the nearest cell.
fn weights(centre: f64, reach: Option<f64>, cells: usize) -> Vec<(usize, f64)> {
    let Some(reach) = reach else { return vec![(((centre + 1e-9) as usize).min(cells - 1), 1.0)] };
    let near = (centre - reach) as usize..((centre + reach + 1.0) as usize).min(cells);
    let tent = near.map(|cell| (cell, reach - (cell as f64 + 0.5 - centre).abs())).filter(|(_, it)| *it > 1e-9);
    let total: f64 = tent.clone().map(|(_, weight)| weight).sum();
    tent.map(|(cell, weight)| (cell, weight / total)).collect()
}
