//! A picture or a plot that has been copied out of a simulation, and drawing it in memory.

use std::sync::{Arc, Mutex, PoisonError};

use weft_kernels::Diagnostic;

use crate::error::{Error, Result};
use crate::io::figure::{Canvas, Chart};
use crate::io::picture::{Orbit, Picture, View};
use crate::io::write::Plot;

/// A snapshot of everything that a picture or a plot shows. [`Preview::frame`](crate::Preview::frame) returns one. It
/// can be drawn any number of times, on any thread, while the simulation continues.
pub struct Frame(pub(super) Content);

pub(super) enum Content {
    /// The frames of one picture share a view, which keeps the camera and the colour range steady between them.
    Picture(Picture, Arc<Mutex<View>>),
    Plot(Plot, Chart),
}

/// A drawing in memory.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pixels {
    /// The number of pixels in a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// Red, green and blue in sRGB, and an alpha of 255, for each pixel. Rows run from the top.
    pub rgba: Vec<u8>,
}

impl Frame {
    /// The maximum width or height, in pixels.
    pub const MAX_SIDE: usize = 4096;

    /// Whether it is a plot, which ignores an [`Orbit`].
    pub fn is_plot(&self) -> bool {
        matches!(self.0, Content::Plot(..))
    }

    /// Whether it is a 3-D picture. Only those can be rotated.
    pub fn is_3d(&self) -> bool {
        matches!(&self.0, Content::Picture(picture, _) if !picture.is_flat())
    }

    /// Draws it as it would appear in its file, at this width and height, with the camera moved by `orbit`.
    pub fn draw(&mut self, size: [usize; 2], orbit: Orbit) -> Result<Pixels> {
        if !size.iter().all(|side| (1..=Frame::MAX_SIDE).contains(side)) {
            return Err(cannot_draw(format_args!(
                "its size is {size:?}, and a side has 1 to {} pixels",
                Frame::MAX_SIDE
            )));
        } else if !(orbit.zoom > 0.0
            && [orbit.azimuth, orbit.elevation, orbit.zoom].iter().chain(&orbit.pan).all(|it| it.is_finite()))
        {
            return Err(cannot_draw("an orbit needs finite numbers, and a zoom above 0"));
        }
        match &mut self.0 {
            Content::Picture(picture, _) => {
                picture.figure.size = Some(size);
                picture.camera.orbit = orbit;
            }
            Content::Plot(_, chart) => chart.figure.size = Some(size),
        }
        let canvas = self.rasterise()?;
        Ok(Pixels { width: canvas.width, height: canvas.height, rgba: canvas.rgba().to_vec() })
    }

    /// Encodes the frame as a PNG file, with the size and the orbit of the last [`draw`](Frame::draw), if there has
    /// been one.
    pub fn to_png(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.rasterise()?.write_png(&mut bytes).map_err(cannot_draw)?;
        Ok(bytes)
    }

    fn rasterise(&self) -> Result<Canvas> {
        let drawing = match &self.0 {
            Content::Picture(picture, view) => {
                picture.draw(&mut view.lock().unwrap_or_else(PoisonError::into_inner)).map_err(cannot_draw)?
            }
            Content::Plot(plot, chart) => plot.draw(chart),
        };
        Ok(drawing.rasterise())
    }
}

impl std::fmt::Debug for Pixels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Pixels").field("width", &self.width).field("height", &self.height).finish_non_exhaustive()
    }
}

pub(super) fn cannot_draw(cause: impl std::fmt::Display) -> Error {
    Error::invalid(Diagnostic::error(format!("cannot draw the frame: {cause}")))
}
