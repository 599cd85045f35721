//! Deciding whether each array of an entity is written as point data, cell data or field data.

use weft_kernels::Type;

use super::{Cells, Cloud, Frame, Grid};
use crate::array::Buffer;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Points,
    Cells,
    /// VTK's field data, which belongs to no point or cell.
    Field,
}

/// An array that is on neither the points nor the cells.
pub(crate) struct Misplaced {
    /// Its position among the frame's arrays.
    pub index: usize,
    pub reason: String,
    /// Whether it is written as field data. Otherwise it is left out.
    pub is_field_data: bool,
}

impl Cloud {
    pub(super) fn section(&self, array: &Buffer) -> Section {
        match array.len() {
            len if len == self.points.len() => Section::Points,
            _ if self.first_cell(array).is_some() => Section::Cells,
            _ => Section::Field,
        }
    }

    /// The first cell that an array applies to, if it has one element for every cell, or for every cell of exactly one
    /// type.
    pub(super) fn first_cell(&self, array: &Buffer) -> Option<usize> {
        let start = |block: usize| self.cells[..block].iter().map(Cells::len).sum();
        let mut fitting = (0..self.cells.len()).filter(|&block| self.cells[block].len() == array.len());
        match (fitting.next(), fitting.next()) {
            (Some(only), None) => Some(start(only)),
            _ => (!self.cells.is_empty() && start(self.cells.len()) == array.len()).then_some(0),
        }
    }
}

impl Grid {
    /// The shape that holds the most elements.
    pub(super) fn shape(&self) -> &[usize] {
        let arrays = self.arrays.iter().map(|(_, array)| array);
        let grids = arrays.filter(|array| array.shape().len() <= 3 && *array.ty() != Type::String);
        let total = |shape: &&[usize]| grids.clone().filter(|it| it.shape() == *shape).map(Buffer::len).sum::<usize>();
        grids.clone().map(Buffer::shape).rev().max_by_key(total).unwrap_or(&[0])
    }
}

impl Frame {
    /// The arrays that a file with this extension cannot place.
    pub fn misplaced(&self, format: &str) -> Vec<Misplaced> {
        let is_ply = format == "ply";
        let (arrays, grid_shape) = match self {
            Frame::Cloud(cloud) => (&cloud.arrays, &[][..]),
            Frame::Grid(grid) => (&grid.arrays, grid.shape()),
            _ => return Vec::new(),
        };
        let reason = |array: &Buffer| match self {
            _ if *array.ty() == Type::String => Some("only .npz and .csv hold strings".to_string()),
            Frame::Cloud(cloud) => match cloud.section(array) {
                Section::Points => None,
                Section::Cells => is_ply.then(|| "only .vtu holds values for triangles".to_string()),
                Section::Field if cloud.cells.iter().any(|block| block.len() == array.len()) => {
                    Some(format!("there are {} cells of several types", array.len()))
                }
                Section::Field => {
                    Some(format!("its length is {}, and there are {} points", array.len(), cloud.points.len()))
                }
            },
            _ => (array.shape() != grid_shape)
                .then(|| format!("its shape is {:?}, and the grid's is {grid_shape:?}", array.shape())),
        };
        let misplaced = arrays.iter().enumerate().filter_map(|(index, (_, array))| {
            let is_field_data = !is_ply && *array.ty() != Type::String && array.len() > 0;
            Some(Misplaced { index, reason: reason(array)?, is_field_data })
        });
        misplaced.collect()
    }
}
