//! VTK's lists of cells, checked against the points.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::io::cell_type::{CELL_TYPES, CellType};
use crate::io::read::numbers::Numbers;
use crate::io::read::scanner::Scanner;
use crate::io::read::volume::Volume;

/// Numbers, with where they are in the file.
#[derive(Default)]
pub(super) struct Located {
    pub numbers: Numbers,
    pub start: usize,
    /// Whether they are words from `start` on.
    pub is_text: bool,
}

impl Located {
    /// An error that names the line of one number, if they are text.
    pub fn error(&self, file: &Scanner<'_>, index: usize, message: String) -> Error {
        let mut words = file.at(self.start);
        for _ in 0..if self.is_text { index + 1 } else { 0 } {
            words.word();
        }
        words.error(message)
    }

    /// The ranges that end at each of these offsets from `first` on, in a list of `len` nodes.
    pub fn ranges(&self, file: &Scanner<'_>, first: usize, len: usize) -> Result<Vec<Range<usize>>> {
        let mut start = 0;
        let range = |index| match self.numbers.index(index) {
            Some(end) if (start..=len).contains(&end) => Ok(std::mem::replace(&mut start, end)..end),
            _ => {
                let offset = self.numbers.float(index);
                Err(self.error(file, index, format!("expected an offset from {start} to {len}, found {offset}")))
            }
        };
        (first..self.numbers.len()).map(range).collect()
    }
}

/// The nodes of cells, which count from the first of `points`.
pub(super) struct CellList {
    pub nodes: Located,
    pub ranges: Vec<Range<usize>>,
    pub points: Range<usize>,
}

impl CellList {
    /// `number_of` returns VTK's type number for each cell.
    pub fn add_to(&self, volume: &mut Volume, file: &Scanner<'_>, number_of: impl Fn(usize) -> usize) -> Result<()> {
        let mut nodes = Vec::new();
        for (index, range) in self.ranges.iter().enumerate() {
            nodes.clear();
            for at in range.clone() {
                let Some(node) = self.nodes.numbers.index(at).filter(|&node| node < self.points.len()) else {
                    let node = self.nodes.numbers.float(at);
                    let message = format!("cell {index} has the point {node}, but there are {}", self.points.len());
                    return Err(self.nodes.error(file, at, message));
                };
                nodes.push((self.points.start + node) as i32);
            }
            let (cell, order) = classify(number_of(index), nodes.len());
            if let Some(CellType { name, nodes: needed, .. }) = cell.filter(|cell| cell.nodes != nodes.len()) {
                let message = format!("cell {index} is a `{name}`, but has {} points and not {needed}", nodes.len());
                return Err(self.nodes.error(file, range.start, message));
            }
            volume.push_cell(cell, &nodes, order);
        }
        Ok(())
    }
}

/// Checks that each type is one of VTK's numbers.
pub(super) fn check_types(types: &Located, file: &Scanner<'_>) -> Result<()> {
    let is_unknown = |&index: &usize| !matches!(types.numbers.index(index), Some(0..=16 | 21..=37 | 41 | 42 | 51..=81));
    match (0..types.numbers.len()).find(is_unknown) {
        Some(index) => Err(types.error(file, index, format!("{} is no type of cell", types.numbers.float(index)))),
        None => Ok(()),
    }
}

pub(super) const POLY_VERTEX: usize = 2;
pub(super) const POLY_LINE: usize = 4;
pub(super) const TRIANGLE_STRIP: usize = 6;
pub(super) const POLYGON: usize = 7;
const PIXEL: usize = 8;
const VOXEL: usize = 11;
const PYRAMID: usize = 14;
const LAGRANGE_CURVE: usize = 68;
const LAGRANGE_TRIANGLE: usize = 69;
const LAGRANGE_QUADRILATERAL: usize = 70;
const LAGRANGE_TETRAHEDRON: usize = 71;
const LAGRANGE_HEXAHEDRON: usize = 72;

/// A cell's type, and each node's position in the file. A variable-size type, such as a polygon, is treated as the
/// fixed-size type with the same number of nodes.
fn classify(number: usize, nodes: usize) -> (Option<&'static CellType>, Option<&'static [usize]>) {
    let name = match (number, nodes) {
        (PIXEL, _) => return (CellType::named("quad"), Some(&[0, 1, 3, 2])),
        (VOXEL, _) => return (CellType::named("hexahedron"), Some(&[0, 1, 3, 2, 4, 5, 7, 6])),
        // Gmsh gives quadratic pyramids the number of linear ones.
        (PYRAMID, 13 | 14) => return (None, None),
        (POLY_VERTEX, 1) => "vertex",
        (POLY_LINE | LAGRANGE_CURVE, 2) => "line",
        (LAGRANGE_CURVE, 3) => "line3",
        (POLYGON | TRIANGLE_STRIP | LAGRANGE_TRIANGLE, 3) => "triangle",
        (LAGRANGE_TRIANGLE, 6) => "triangle6",
        (POLYGON | LAGRANGE_QUADRILATERAL, 4) => "quad",
        (LAGRANGE_QUADRILATERAL, 9) => "quad9",
        (LAGRANGE_TETRAHEDRON, 4) => "tetra",
        (LAGRANGE_TETRAHEDRON, 10) => "tetra10",
        (LAGRANGE_HEXAHEDRON, 8) => "hexahedron",
        _ => {
            let cell = CELL_TYPES.iter().find(|cell| cell.vtk.is_some_and(|vtk| usize::from(vtk) == number));
            return (cell, cell.and_then(CellType::vtk_order));
        }
    };
    (CellType::named(name), None)
}
