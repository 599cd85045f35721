//! Pictures, drawn on the CPU.
//!
//! Each layer is broken down into primitives (`parts`), which `framing` fits into the picture and `render` draws.
//! `figure` then adds the axes, the title and the colour bars around it.

mod camera;
mod framing;
mod grid;
mod image;
mod layer;
mod occlusion;
mod paint;
mod parts;
mod raster;
mod render;
mod skin;
mod streamlines;
mod strokes;
mod surface;

use std::io;

use glam::{DVec2, DVec3};
use serde::{Deserialize, Serialize};

pub(crate) use self::camera::Camera;
pub use self::camera::Orbit;
use self::framing::{DEFAULT_SIZE, Framing, Seen};
pub(crate) use self::grid::{Grid, Placement};
pub(crate) use self::layer::{Anchors, Layer, Shape, Style, Width};
use self::paint::Colors;
pub(crate) use self::paint::{COLORMAPS, Colormap, Paint};
use self::render::Item;
pub(crate) use self::streamlines::MAX_SEEDS;
pub(crate) use super::figure::Rgb;
use super::figure::{ColorBar, Drawing, Figure, Layout, Space, Subject, ink};
use super::interval::Interval;

/// More scales would leave no room for the picture.
const MAX_BARS: usize = 3;

pub(crate) struct Picture {
    pub layers: Vec<Layer>,
    pub camera: Camera,
    pub figure: Figure,
    pub frames_per_second: f64,
}

/// What earlier frames have shown. The framing and the colour ranges only ever widen, which keeps an animation steady.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct View {
    #[serde(flatten)]
    seen: Seen,
    /// For each layer, the range of its values.
    ranges: Vec<Interval>,
    /// For each layer of arrows, the range of its vectors' lengths.
    #[serde(default)]
    lengths: Vec<Interval>,
    #[serde(flatten)]
    layout: Layout,
}

impl Picture {
    /// Whether all its layers have two dimensions.
    pub fn is_flat(&self) -> bool {
        self.layers.iter().all(|layer| layer.shape.is_flat())
    }

    pub(super) fn bytes(&self) -> usize {
        let [width, height] = self.figure.size.unwrap_or(DEFAULT_SIZE);
        16 * width * height + self.layers.iter().map(Layer::bytes).sum::<usize>()
    }

    pub fn draw(&self, view: &mut View) -> io::Result<Drawing> {
        view.ranges.resize(self.layers.len(), Interval::default());
        view.lengths.resize(self.layers.len(), Interval::default());
        let ink = ink(self.figure.background);
        let mut colors = Vec::new();
        let mut parts = Vec::new();
        for (index, layer) in self.layers.iter().enumerate() {
            colors.push(layer.paint.colors(&mut view.ranges[index], ink));
            parts.push(parts::of_layer(layer, &colors[index], &mut view.lengths[index], ink)?);
        }
        let has_axes = self.figure.has_axes();
        let framing = Framing::new(&self.layers, &mut parts, &self.camera, self.is_flat(), has_axes, &mut view.seen);
        let project = |area: [usize; 2], point: DVec3| {
            let lens = framing.lens(area);
            let place = lens.project_precisely(lens.view(point), area);
            if place.z > 0.0 { place.truncate() } else { DVec2::NAN }
        };
        let extent = framing.extent();
        let subject = Subject {
            natural_size: framing.natural_size,
            shares_natural_size: !framing.has_window(),
            extent,
            space: extent.is_none().then_some(Space { bounds: framing.world, project: &project }),
            bars: self.bars(&colors),
        };
        let mut items = Vec::new();
        for ((layer, colors), parts) in self.layers.iter().zip(&colors).zip(&parts) {
            items.extend(parts.iter().map(|part| Item { part, colors, style: layer.style }));
        }
        let content = |area| Ok(render::draw(&items, &framing.lens(area), area, self.figure.background));
        self.figure.draw(&subject, &mut view.layout, content)
    }

    /// The distinct colour bars. A picture with only points and meshes shows just the first.
    fn bars(&self, colors: &[Colors]) -> Vec<ColorBar> {
        let is_solid = |layer: &Layer| matches!(layer.shape, Shape::Points { .. } | Shape::Mesh { .. });
        let mut bars: Vec<ColorBar> = Vec::new();
        for bar in colors.iter().filter_map(Colors::bar) {
            let ends = |bar: &ColorBar| (bar.axis.range.low, bar.axis.range.high, bar.axis.is_log);
            if !bars.iter().any(|other| ends(other) == ends(bar) && other.levels == bar.levels) {
                bars.push(bar.clone());
            }
        }
        bars.truncate(if self.layers.iter().all(is_solid) { 1 } else { MAX_BARS });
        bars
    }
}
