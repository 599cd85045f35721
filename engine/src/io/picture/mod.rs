//! Pictures, drawn on the CPU: a colour-mapped field, or shaded points and meshes.

mod camera;
mod canvas;
mod field;
mod occlusion;
mod paint;
mod palette;
mod raster;
mod solids;

use std::io;

use serde::{Deserialize, Serialize};

pub(crate) use self::camera::Camera;
pub(super) use self::canvas::Canvas;
pub(crate) use self::paint::{COLORMAPS, Colormap, Paint};
use self::paint::{Colors, STRIP_HEIGHT};
use super::interval::Interval;
use super::write::buffer_bytes;
use crate::array::Buffer;

/// Red, green and blue in sRGB.
pub(crate) type Rgb = [u8; 3];

const DEFAULT_SIZE: [usize; 2] = [720, 540];

pub(crate) struct Picture {
    /// One field, or any number of points and meshes.
    pub layers: Vec<Layer>,
    pub camera: Camera,
    /// In pixels, the scale included.
    pub size: Option<[usize; 2]>,
    pub background: Rgb,
    pub shows_scale: bool,
    pub frames_per_second: f64,
}

pub(crate) struct Layer {
    pub shape: Shape,
    pub paint: Paint,
}

pub(crate) enum Shape {
    /// With `is_xy`, the first axis runs to the right and the second up. Otherwise it looks as it prints.
    Field { rows: usize, columns: usize, is_xy: bool },
    /// Spheres or, with `glows`, light that adds up.
    Points { centres: Buffer, radius: Option<Buffer>, glows: bool },
    /// Without triangles, the points are a 2-D array whose neighbours are joined.
    Mesh { points: Buffer, triangles: Option<Buffer> },
}

/// What earlier frames have shown. The camera and the colours only ever widen, which keeps a film steady.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct View {
    bounds: [Interval; 3],
    /// For each layer.
    ranges: Vec<Interval>,
    /// For each layer of points that has no radius, its bits.
    radii: Vec<Option<u64>>,
    size: Option<[usize; 2]>,
}

impl Picture {
    pub(super) fn bytes(&self) -> usize {
        let [width, height] = self.size.unwrap_or(DEFAULT_SIZE);
        let arrays = self.layers.iter().flat_map(|layer| match &layer.shape {
            Shape::Field { .. } => [None, None, layer.paint.values()],
            Shape::Points { centres: points, radius: other, .. } | Shape::Mesh { points, triangles: other } => {
                [Some(points), other.as_ref(), layer.paint.values()]
            }
        });
        16 * width * height + arrays.flatten().map(buffer_bytes).sum::<usize>()
    }

    pub(super) fn draw(&self, step: u64, view: &mut View) -> io::Result<Canvas> {
        view.ranges.resize(self.layers.len(), Interval::default());
        view.radii.resize(self.layers.len(), None);
        let colors: Vec<Colors> =
            self.layers.iter().zip(&mut view.ranges).map(|(it, seen)| it.paint.colors(seen)).collect();
        let scale = colors.iter().find_map(Colors::scale).filter(|_| self.shows_scale);
        let strip = if scale.is_some() { STRIP_HEIGHT } else { 0 };
        let field = match self.layers[0].shape {
            Shape::Field { rows, columns, is_xy } => Some(field::Field { rows, columns, is_xy }),
            _ => None,
        };
        let natural = field.as_ref().map_or(DEFAULT_SIZE, |field| field.natural_size(strip));
        let [width, height] = self.size.unwrap_or(*view.size.get_or_insert(natural));
        // A picture that is too small for a scale goes without.
        let scale = scale.filter(|_| height >= 2 * strip || self.size.is_none());
        let area = [width, height.saturating_sub(if scale.is_some() { strip } else { 0 }).max(1)];
        let mut canvas = Canvas::new(width, height, self.background);
        match field {
            Some(field) => field.draw(&colors[0], area, &mut canvas),
            None => solids::draw(self, &colors, view, area, &mut canvas)?,
        }
        if let Some(scale) = scale {
            scale.draw(step, area[1], self.background, &mut canvas);
        }
        Ok(canvas)
    }
}
