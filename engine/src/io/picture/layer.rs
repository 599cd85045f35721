//! What a layer holds: copies of a simulation's arrays, and how to show them.

use glam::DVec3;

use super::Rgb;
use super::grid::Grid;
use super::paint::Paint;
use crate::array::Buffer;
use crate::io::{CellType, buffer_bytes};

pub(crate) struct Layer {
    pub shape: Shape,
    /// On a shape with a grid, it has one value, or one for each node.
    pub paint: Paint,
    pub style: Style,
}

pub(crate) enum Shape {
    Image(Grid),
    /// A plane through a 3-D grid, by default through its middle.
    Slice {
        grid: Grid,
        normal: DVec3,
        through: Option<DVec3>,
    },
    /// Contours on a 2-D grid, with two nodes to a cell, or isosurfaces in a 3-D one, with three. The points are in the
    /// grid's own coordinates.
    Levels {
        grid: Grid,
        points: Vec<DVec3>,
        nodes: Vec<u32>,
    },
    Streamlines {
        grid: Grid,
        vectors: Buffer,
        seeds: Option<Buffer>,
        density: f64,
    },
    /// `length` is that of the arrow for a vector of length 1.
    Arrows {
        anchors: Anchors,
        vectors: Buffer,
        length: Option<f64>,
        stride: Option<usize>,
    },
    /// Spheres or, with `glows`, additive light.
    Points {
        centres: Buffer,
        radius: Option<Buffer>,
        glows: bool,
    },
    /// Without segments, neighbours along that axis of the points are joined.
    Lines {
        points: Buffer,
        segments: Option<Buffer>,
        along: Option<usize>,
    },
    /// Without cells, the points are a 2-D array whose neighbours are joined.
    Mesh {
        points: Buffer,
        cells: Vec<(&'static CellType, Buffer)>,
    },
}

/// Where arrows are.
pub(crate) enum Anchors {
    Tails(Buffer),
    Centres(Grid),
}

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub width: Width,
    /// The colour of a surface's edges.
    pub edges: Option<Rgb>,
    /// Whether a surface is only its edges.
    pub is_wireframe: bool,
    /// Whether the box of a grid is drawn.
    pub has_outline: bool,
    /// Whether an image's cells blend into each other.
    pub is_smooth: Option<bool>,
}

/// The width of lines, in pixels.
#[derive(Clone, Copy)]
pub(crate) enum Width {
    Given(f64),
    /// In a picture of the usual size. It grows with a larger one.
    Usual(f64),
}

impl Width {
    pub(super) fn in_picture(self, [width, height]: [usize; 2]) -> f64 {
        match self {
            Width::Given(pixels) => pixels,
            Width::Usual(pixels) => pixels * ((width * height) as f64 / (720.0 * 720.0)).sqrt().max(1.0),
        }
    }
}

impl Layer {
    pub(super) fn bytes(&self) -> usize {
        let arrays = match &self.shape {
            Shape::Image(_) | Shape::Slice { .. } => Vec::new(),
            Shape::Levels { points, nodes, .. } => {
                return size_of_val(&points[..])
                    + size_of_val(&nodes[..])
                    + self.paint.values().map_or(0, buffer_bytes);
            }
            Shape::Arrows { anchors: Anchors::Tails(tails), vectors, .. } => vec![tails, vectors],
            Shape::Arrows { vectors, .. } => vec![vectors],
            Shape::Streamlines { vectors: main, seeds: other, .. }
            | Shape::Points { centres: main, radius: other, .. }
            | Shape::Lines { points: main, segments: other, .. } => other.iter().chain([main]).collect(),
            Shape::Mesh { points, cells } => cells.iter().map(|(_, nodes)| nodes).chain([points]).collect(),
        };
        arrays.into_iter().chain(self.paint.values()).map(buffer_bytes).sum()
    }
}

impl Shape {
    pub(super) fn grid(&self) -> Option<&Grid> {
        match self {
            Shape::Image(grid)
            | Shape::Slice { grid, .. }
            | Shape::Levels { grid, .. }
            | Shape::Streamlines { grid, .. }
            | Shape::Arrows { anchors: Anchors::Centres(grid), .. } => Some(grid),
            _ => None,
        }
    }

    /// Whether it has two dimensions.
    pub(super) fn is_flat(&self) -> bool {
        let is_flat = |vectors: &Buffer| vectors.ty().leaf_count() == 2;
        match self {
            Shape::Arrows { anchors: Anchors::Tails(tails), vectors, .. } => is_flat(tails) && is_flat(vectors),
            Shape::Points { centres: points, .. } | Shape::Lines { points, .. } | Shape::Mesh { points, .. } => {
                is_flat(points)
            }
            _ => self.grid().is_some_and(|grid| grid.rank == 2),
        }
    }
}

impl Style {
    pub(super) fn shows_edges(self) -> bool {
        self.is_wireframe || self.edges.is_some()
    }
}
