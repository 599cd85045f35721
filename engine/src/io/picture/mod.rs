//! Pictures, drawn on the CPU: a colour-mapped field, or shaded points and meshes.

mod camera;
mod field;
mod occlusion;
mod paint;
mod raster;
mod solids;

use std::io;

use serde::{Deserialize, Serialize};

pub(crate) use self::camera::Camera;
use self::paint::Colors;
pub(crate) use self::paint::{COLORMAPS, Colormap, Paint};
pub(crate) use super::figure::Rgb;
use super::figure::{Canvas, Drawing, Figure, Layout, Subject};
use super::interval::Interval;
use super::write::buffer_bytes;
use crate::array::Buffer;

const DEFAULT_SIZE: [usize; 2] = [720, 540];

pub(crate) struct Picture {
    /// One field, or any number of points and meshes.
    pub layers: Vec<Layer>,
    pub camera: Camera,
    pub figure: Figure,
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
    #[serde(flatten)]
    layout: Layout,
}

impl Picture {
    pub(super) fn bytes(&self) -> usize {
        let [width, height] = self.figure.size.unwrap_or(DEFAULT_SIZE);
        let arrays = self.layers.iter().flat_map(|layer| match &layer.shape {
            Shape::Field { .. } => [None, None, layer.paint.values()],
            Shape::Points { centres: points, radius: other, .. } | Shape::Mesh { points, triangles: other } => {
                [Some(points), other.as_ref(), layer.paint.values()]
            }
        });
        16 * width * height + arrays.flatten().map(buffer_bytes).sum::<usize>()
    }

    pub(super) fn draw(&self, view: &mut View) -> io::Result<Drawing> {
        view.ranges.resize(self.layers.len(), Interval::default());
        view.radii.resize(self.layers.len(), None);
        let colors: Vec<Colors> =
            self.layers.iter().zip(&mut view.ranges).map(|(it, seen)| it.paint.colors(seen)).collect();
        let field = match self.layers[0].shape {
            Shape::Field { rows, columns, is_xy } => Some(field::Field { rows, columns, is_xy }),
            _ => None,
        };
        let subject = Subject {
            natural_size: field.as_ref().map_or(DEFAULT_SIZE, field::Field::natural_size),
            shares_natural_size: field.is_none(),
            extent: field.as_ref().map(field::Field::extent),
            space: None,
            bars: colors.iter().find_map(Colors::scale).map(|scale| scale.bar()).into_iter().collect(),
        };
        let mut layout = std::mem::take(&mut view.layout);
        let drawing = self.figure.draw(&subject, &mut layout, |area| {
            let mut canvas = Canvas::new(area[0], area[1], self.figure.background);
            match field {
                Some(field) => field.draw(&colors[0], area, &mut canvas),
                None => solids::draw(self, &colors, view, area, &mut canvas)?,
            }
            let mut drawing = Drawing::new(area, self.figure.background);
            drawing.image(canvas);
            Ok(drawing)
        });
        view.layout = layout;
        drawing
    }
}
