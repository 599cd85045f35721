//! Pixels, and the PNG and GIF encoders.

use std::io::{self, Write};

use tiny_skia::PixmapMut;

use super::color::Rgb;
use super::palette::quantise;

/// Opaque pixels, in rows from the top.
#[derive(Clone)]
pub(crate) struct Canvas {
    pub width: usize,
    pub height: usize,
    pixels: Vec<[u8; 4]>,
}

impl Canvas {
    pub fn new(width: usize, height: usize, [red, green, blue]: Rgb) -> Canvas {
        Canvas { width, height, pixels: vec![[red, green, blue, u8::MAX]; width * height] }
    }

    /// A position outside the canvas is ignored.
    pub fn set(&mut self, x: usize, y: usize, [red, green, blue]: Rgb) {
        if x < self.width && y < self.height {
            self.pixels[y * self.width + x] = [red, green, blue, u8::MAX];
        }
    }

    /// Red, green, blue and an alpha of 255 for each pixel.
    pub fn rgba(&self) -> &[u8] {
        self.pixels.as_flattened()
    }

    fn rgb(&self) -> Vec<Rgb> {
        self.rgba().as_chunks().0.iter().map(|&[red, green, blue, _]| [red, green, blue]).collect()
    }

    /// Copies as much of another canvas as fits, with its top left corner at this position.
    pub(super) fn paste(&mut self, other: &Canvas, [left, top]: [usize; 2]) {
        let width = other.width.min(self.width.saturating_sub(left));
        let rows = self.pixels.chunks_exact_mut(self.width.max(1)).skip(top);
        for (row, source) in rows.zip(other.pixels.chunks_exact(other.width.max(1))).filter(|_| width > 0) {
            row[left..left + width].copy_from_slice(&source[..width]);
        }
    }

    /// `None` if the canvas is empty.
    pub(super) fn pixmap(&mut self) -> Option<PixmapMut<'_>> {
        PixmapMut::from_bytes(self.pixels.as_flattened_mut(), self.width as u32, self.height as u32)
    }

    pub fn write_png(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(out, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.rgb().as_flattened())?;
        Ok(writer.finish()?)
    }

    /// Returns the header of a looping GIF of this size, and this picture encoded as one of its frames.
    pub fn gif(&self, frames_per_second: f64) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let (width, height) = (self.width as u16, self.height as u16);
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[]).map_err(io::Error::other)?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
        let start = encoder.get_ref().clone();
        let (palette, places) = quantise(&self.rgb());
        let mut frame = gif::Frame::from_palette_pixels(width, height, places, palette.into_flattened(), None);
        // Browsers play frames shorter than two hundredths of a second much more slowly.
        frame.delay = (100.0 / frames_per_second).round().max(2.0) as u16;
        encoder.write_frame(&frame).map_err(io::Error::other)?;
        let frame = encoder.get_ref()[start.len()..].to_vec();
        Ok((start, frame))
    }
}
