//! What Gmsh and VTK files hold: points, cells of any types, data arrays and physical groups.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use glam::{DMat3, DVec3};
use weft_kernels::Scalar;

use super::numbers::{Numbers, reserve};
use super::surface::Surface;
use super::{MAX_IMPLIED, refuse};
use crate::error::Result;
use crate::io::cell_type::CellType;

#[derive(Default)]
pub(super) struct Volume {
    /// Three numbers for each point, unless the grid implies them.
    pub points: Numbers,
    pub grid: Option<Grid>,
    /// The cells in the file's order, unless there is a grid.
    pub blocks: Vec<Block>,
    pub fields: Vec<Field>,
    pub group_names: Vec<GroupName>,
    pub memberships: Vec<Membership>,
}

/// Consecutive cells of one type.
#[derive(Clone)]
pub(super) struct Block {
    /// `None` for polygons, polyhedra and the like. They are kept only so that the cell data lines up.
    pub cell: Option<&'static CellType>,
    /// Their indices among all the cells.
    pub cells: Range<usize>,
    pub nodes: Vec<i32>,
}

/// Points in a box, with x running fastest.
pub(super) struct Grid {
    pub size: [usize; 3],
    pub points: GridPoints,
}

pub(super) enum GridPoints {
    Listed,
    /// The first point, and the step along each axis.
    Regular(DVec3, DMat3),
    /// The coordinates along each axis.
    Rectilinear([Numbers; 3]),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Support {
    Points,
    Cells,
    /// VTK's field data, which belongs to no point or cell.
    Whole,
}

/// A data array.
pub(super) struct Field {
    pub name: String,
    pub support: Support,
    /// The numbers in a row. It is never 0.
    pub components: usize,
    pub numbers: Numbers,
    /// The point or the cell of each row, if the file says so.
    pub owners: Option<Vec<u32>>,
}

/// Gmsh numbers the physical groups of each dimension separately.
pub(super) struct GroupName {
    pub name: String,
    pub dimension: usize,
    pub tag: i32,
}

/// Cells that are in the same physical groups.
pub(super) struct Membership {
    pub cells: Range<usize>,
    pub dimension: usize,
    pub tags: Rc<[i32]>,
}

impl Volume {
    pub fn point_count(&self) -> usize {
        self.grid.as_ref().map_or(self.points.len() / 3, |grid| grid.size.iter().product())
    }

    pub fn cell_count(&self) -> usize {
        match &self.grid {
            Some(grid) => grid.cells().iter().product(),
            None => self.blocks.last().map_or(0, |block| block.cells.end),
        }
    }

    /// How many rows a data array has, if the mesh decides that.
    pub fn rows(&self, support: Support) -> Option<usize> {
        match support {
            Support::Points => Some(self.point_count()),
            Support::Cells => Some(self.cell_count()),
            Support::Whole => None,
        }
    }

    /// `order` gives each node's position in `nodes`.
    pub fn push_cell(&mut self, cell: Option<&'static CellType>, nodes: &[i32], order: Option<&[usize]>) {
        let address = |cell: Option<&CellType>| cell.map(std::ptr::from_ref);
        if self.blocks.last().is_none_or(|block| address(block.cell) != address(cell)) {
            let first = self.cell_count();
            self.blocks.push(Block { cell, cells: first..first, nodes: Vec::new() });
        }
        let Some(block) = self.blocks.last_mut() else { return };
        block.cells.end += 1;
        match order {
            Some(order) => block.nodes.extend(order.iter().map(|&position| nodes[position])),
            None => block.nodes.extend(cell.map_or(&[][..], |_| nodes)),
        }
    }

    /// Three numbers for each point.
    pub fn coordinates(&self) -> Result<Cow<'_, Numbers>> {
        let Some(grid) = &self.grid else { return Ok(Cow::Borrowed(&self.points)) };
        let point: &dyn Fn([usize; 3]) -> DVec3 = match &grid.points {
            GridPoints::Listed => return Ok(Cow::Borrowed(&self.points)),
            GridPoints::Regular(origin, steps) => &move |at| origin + steps * DVec3::from(at.map(|it| it as f64)),
            GridPoints::Rectilinear(axes) => &move |at| std::array::from_fn(|axis| axes[axis].float(at[axis])).into(),
        };
        self.check_implied_size()?;
        let numbers = indices(grid.size).flat_map(|at| point(at).to_array());
        Numbers::implied(Scalar::F64, 3 * self.point_count(), numbers.map(f64::to_bits)).map(Cow::Owned)
    }

    /// The cells, whether they are listed or implied.
    pub fn cell_blocks(&self) -> Result<Cow<'_, [Block]>> {
        let Some(grid) = &self.grid else { return Ok(Cow::Borrowed(&self.blocks)) };
        self.check_implied_size()?;
        let [x, y, _] = grid.size;
        let strides = [1, x, x * y];
        let steps: Vec<usize> = (0..3).filter(|&axis| grid.size[axis] > 1).map(|axis| strides[axis]).collect();
        // Each bit of a corner is a step along one axis.
        let corners = [0b000, 0b001, 0b011, 0b010, 0b100, 0b101, 0b111, 0b110].into_iter().take(1 << steps.len());
        let offset = |corner: usize| steps.iter().enumerate().map(|(bit, step)| (corner >> bit & 1) * step).sum();
        let offsets: Vec<usize> = corners.map(offset).collect();
        let firsts = indices(grid.cells()).map(|[i, j, k]| i + j * x + k * x * y);
        let mut nodes = reserve(self.cell_count() * offsets.len())?;
        nodes.extend(firsts.flat_map(|first| offsets.iter().map(move |offset| (first + offset) as i32)));
        Ok(Cow::Owned(vec![Block { cell: grid.cell_type(), cells: 0..self.cell_count(), nodes }]))
    }

    /// The points, with the triangles and quadrilaterals as faces.
    pub fn surface(&self) -> Result<Surface> {
        let mut surface = Surface::with_coordinates();
        let coordinates = self.coordinates()?;
        surface.values.extend((0..coordinates.len()).map(|index| coordinates.float(index)));
        for block in self.cell_blocks()?.iter() {
            let Some(cell) = block.cell.filter(|cell| matches!(cell.name, "triangle" | "quad")) else { continue };
            for face in block.nodes.chunks_exact(cell.nodes) {
                surface.corners.extend(face.iter().map(|&node| i64::from(node)));
                surface.end_face();
            }
        }
        match surface.face_ends[..] {
            [] => {
                Err(refuse("it has no triangles or quadrilaterals", "read its cells, and take their `boundary_faces`"))
            }
            _ => Ok(surface),
        }
    }

    /// Rejects a huge implied grid, which a few bytes can declare, unless a data array shows that it is intended.
    fn check_implied_size(&self) -> Result<()> {
        let count = self.point_count();
        if count <= MAX_IMPLIED || self.points.len() > 0 || self.fields.iter().any(|it| it.support != Support::Whole) {
            return Ok(());
        }
        Err(refuse(format!("a grid of {count} points has no data, and the limit is {MAX_IMPLIED}"), "check its size"))
    }
}

impl Grid {
    /// `None` if the number of points exceeds the limit for an array.
    pub fn new(size: [usize; 3], points: GridPoints) -> Option<Grid> {
        crate::array::element_count(&size).ok()?;
        Some(Grid { size: if size.contains(&0) { [0, 1, 1] } else { size }, points })
    }

    pub fn cell_type(&self) -> Option<&'static CellType> {
        let dimension = self.size.iter().filter(|&&points| points > 1).count();
        CellType::named(["vertex", "line", "quad", "hexahedron"][dimension])
    }

    fn cells(&self) -> [usize; 3] {
        self.size.map(|points| if points > 1 { points - 1 } else { points })
    }

    /// The shape of an array on the points or the cells: x is last, and z and y are left out if they have one point.
    pub fn shape(&self, support: Support) -> Vec<usize> {
        let rank = self.size.iter().rposition(|&points| points > 1).map_or(1, |axis| axis + 1);
        let size = if support == Support::Cells { self.cells() } else { self.size };
        size[..rank].iter().rev().copied().collect()
    }
}

fn indices([x, y, z]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..z).flat_map(move |k| (0..y).flat_map(move |j| (0..x).map(move |i| [i, j, k])))
}
