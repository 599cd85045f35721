//! A 2-D array as an image.

use super::paint::Colors;
use crate::io::figure::Canvas;

/// The longer side of a picture that is given no size, unless the field has more cells than that.
const SIDE: usize = 640;
const MAX_SIDE: usize = 2048;

/// Cells up to this many pixels wide blend into each other. Larger ones are squares.
const MAX_BLENDED: f64 = 12.0;

pub(super) struct Field {
    pub rows: usize,
    pub columns: usize,
    pub is_xy: bool,
}

impl Field {
    /// The cells across and down.
    fn cells(&self) -> [usize; 2] {
        if self.is_xy { [self.rows, self.columns] } else { [self.columns, self.rows] }
    }

    fn index(&self, x: usize, y: usize) -> usize {
        if self.is_xy { x * self.columns + (self.columns - 1 - y) } else { y * self.columns + x }
    }

    /// A whole number of pixels to a cell, where they fit.
    pub fn natural_size(&self) -> [usize; 2] {
        let longest = self.rows.max(self.columns).max(1);
        let side = (longest * ((SIDE + longest / 2) / longest).max(1)).min(MAX_SIDE);
        self.cells().map(|cells| (cells * side / longest).max(1))
    }

    /// The indices at its edges: left and right, and bottom and top.
    pub fn extent(&self) -> [[f64; 2]; 2] {
        let [right, end] = self.cells().map(|cells| cells as f64 - 0.5);
        [[-0.5, right], if self.is_xy { [-0.5, end] } else { [end, -0.5] }]
    }

    /// Draws it as large as fits the area, in the middle, with square cells.
    pub fn draw(&self, colors: &Colors<'_>, area: [usize; 2], canvas: &mut Canvas) {
        let cells = self.cells();
        if cells.contains(&0) {
            return;
        }
        let zoom = (area[0] as f64 / cells[0] as f64).min(area[1] as f64 / cells[1] as f64);
        let pixels = [0, 1].map(|axis| ((cells[axis] as f64 * zoom).round() as usize).clamp(1, area[axis]));
        let blends = zoom <= MAX_BLENDED && colors.scale().is_some();
        let [across, down] = [0, 1].map(|axis| weights(cells[axis], pixels[axis], blends));
        let [left, top] = [0, 1].map(|axis| (area[axis] - pixels[axis]) / 2);
        for (y, rows) in down.iter().enumerate() {
            for (x, columns) in across.iter().enumerate() {
                let color = match colors {
                    Colors::Mapped(values, scale) => {
                        let row = |y| columns.iter().map(|&(x, weight)| weight * values[self.index(x, y)]).sum::<f64>();
                        scale.color(rows.iter().map(|&(y, weight)| weight * row(y)).sum())
                    }
                    Colors::Given(_) => colors.of(self.index(columns[0].0, rows[0].0)),
                };
                canvas.set(left + x, top + y, color);
            }
        }
    }
}

/// For each pixel along an axis, the cells that it shows and their shares: a tent as wide as a cell or a pixel.
fn weights(cells: usize, pixels: usize, blends: bool) -> Vec<Vec<(usize, f64)>> {
    let stride = cells as f64 / pixels as f64;
    let shares = |pixel: usize| {
        let (centre, reach) = ((pixel as f64 + 0.5) * stride, stride.max(1.0));
        if !blends {
            return vec![((centre as usize).min(cells - 1), 1.0)];
        }
        let near = (centre - reach) as usize..((centre + reach) as usize + 1).min(cells);
        let tent = near.map(|cell| (cell, reach - (cell as f64 + 0.5 - centre).abs())).filter(|(_, it)| *it > 1e-9);
        let total: f64 = tent.clone().map(|(_, weight)| weight).sum();
        tent.map(|(cell, weight)| (cell, weight / total)).collect()
    };
    (0..pixels).map(shares).collect()
}
