//! The kinds of layer, and the keys that each takes.

use crate::expr::{Text, Value};

/// A layer as the user has described it.
#[derive(Clone, Debug)]
pub(in crate::output) struct Layer {
    pub kind: LayerKind,
    pub subject: Text,
    /// For a mesh: each type of cell, and its nodes.
    pub cells: Vec<(Text, Text)>,
    pub settings: Vec<(Text, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::output) enum LayerKind {
    Image,
    Slice,
    Contours,
    Isosurface,
    Streamlines,
    Arrows,
    Points,
    Lines,
    Mesh,
}

/// The keys that position a grid. When set on the output, they apply to all its grids.
pub(crate) const GRID_KEYS: [&str; 3] = ["axes", "origin", "spacing"];

/// The keys that control how values are mapped to colours.
pub(super) const MAP_KEYS: [&str; 4] = ["colormap", "range", "log", "label"];

/// The keys of all kinds, apart from [`GRID_KEYS`].
#[rustfmt::skip]
pub(crate) const LAYER_KEYS: [&str; 23] = [
    "color", "colormap", "range", "log", "label", "width", "smooth", "normal", "through", "outline", "levels", "seeds",
    "density", "at", "length", "stride", "radius", "glow", "segments", "along", "triangles", "edges", "wireframe",
];

impl LayerKind {
    /// What messages call it.
    pub(super) fn name(self) -> &'static str {
        match self {
            LayerKind::Image => "an image",
            LayerKind::Slice => "a slice",
            LayerKind::Contours => "contours",
            LayerKind::Isosurface => "an isosurface",
            LayerKind::Streamlines => "streamlines",
            LayerKind::Arrows => "arrows",
            LayerKind::Points => "points",
            LayerKind::Lines => "lines",
            LayerKind::Mesh => "a mesh",
        }
    }

    /// Its keys, apart from [`MAP_KEYS`].
    pub(super) fn keys(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            LayerKind::Image => &["smooth"],
            LayerKind::Slice => &["normal", "through", "smooth", "outline", "width"],
            LayerKind::Contours => &["levels", "color", "width"],
            LayerKind::Isosurface => &["levels", "color", "edges", "wireframe", "outline", "width"],
            LayerKind::Streamlines => &["seeds", "density", "color", "outline", "width"],
            LayerKind::Arrows => &["at", "length", "stride", "color", "outline", "width"],
            LayerKind::Points => &["color", "radius", "glow"],
            LayerKind::Lines => &["segments", "along", "color", "width"],
            LayerKind::Mesh => &["color", "triangles", "edges", "wireframe", "width"],
        };
        [own, if self.may_have_grid() { &GRID_KEYS } else { &[] }].concat()
    }

    pub(super) fn may_have_grid(self) -> bool {
        !matches!(self, LayerKind::Points | LayerKind::Lines | LayerKind::Mesh)
    }

    /// Whether it fills an area, so that lines drawn over it need a contrasting colour.
    pub(super) fn is_filled(self) -> bool {
        matches!(self, LayerKind::Image | LayerKind::Mesh)
    }

    /// The default width of its lines, in pixels.
    pub(super) fn usual_width(self) -> f64 {
        match self {
            LayerKind::Lines => 1.5,
            LayerKind::Arrows => 1.3,
            LayerKind::Contours | LayerKind::Streamlines => 1.1,
            _ => 0.8,
        }
    }
}
