//! Output files: what a frame holds, and the sink that turns an output's frames into files.

mod csv;
mod earlier;
mod growing;
mod matrix_market;
mod mesh;
mod npz;
mod placement;
mod plot;
mod sink;
mod table;
mod vtk;

pub(crate) use self::csv::save_csv;
pub(crate) use self::matrix_market::save_matrix_in;
pub(crate) use self::plot::{Curves, Plot};
pub(crate) use self::sink::{Progress, STEP, Sink};
pub(crate) use self::table::Named;
use super::picture::Picture;
use super::{CellType, buffer_bytes};
use crate::array::Buffer;

/// When a frame was taken.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub step: u64,
    /// The physical time, if there is one.
    pub time: Option<f64>,
}

/// A copy of everything that one frame of an output shows.
pub(crate) enum Frame {
    /// Points, perhaps joined by cells, with other arrays: `.vtu`, `.ply`, `.obj` or `.pvd`.
    Cloud(Cloud),
    /// `.vti` or `.pvd`.
    Grid(Grid),
    /// `.npz` or `.csv`.
    Arrays(Named),
    /// `.svg` or `.png`.
    Curves(Curves),
    /// `.png`, `.gif` or `.svg`.
    Picture(Picture),
}

pub(crate) struct Cloud {
    pub points: Buffer,
    /// Only VTK files support cells other than triangles.
    pub cells: Vec<Cells>,
    pub arrays: Named,
}

/// The cells of one type.
pub(crate) struct Cells {
    pub cell: &'static CellType,
    /// An element for each cell, or a row of integers.
    pub nodes: Buffer,
}

impl Cells {
    fn len(&self) -> usize {
        self.nodes.len() * self.nodes.ty().leaf_count() / self.cell.nodes
    }
}

pub(crate) struct Grid {
    pub arrays: Named,
    /// Whether x is the first axis, rather than the last.
    pub is_xy: bool,
    pub origin: [f64; 3],
    pub spacing: [f64; 3],
}

impl Frame {
    /// Roughly the memory that it holds, or needs while it is written.
    pub fn bytes(&self) -> usize {
        let named = |arrays: &Named| arrays.iter().map(|(_, array)| buffer_bytes(array)).sum::<usize>();
        match self {
            Frame::Cloud(Cloud { points, cells, arrays }) => {
                buffer_bytes(points)
                    + cells.iter().map(|block| buffer_bytes(&block.nodes)).sum::<usize>()
                    + named(arrays)
            }
            Frame::Grid(Grid { arrays, .. }) | Frame::Arrays(arrays) => named(arrays),
            Frame::Curves(Curves { columns, chart, .. }) => {
                let points = chart.data.iter().map(|(_, samples)| size_of_val(&samples.points[..]));
                named(columns) + points.sum::<usize>()
            }
            Frame::Picture(picture) => picture.bytes(),
        }
    }
}
