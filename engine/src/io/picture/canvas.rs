//! Pixels, lettering, and the PNG and GIF encoders.

use std::io::{self, Write};

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use super::Rgb;
use super::palette::quantise;

pub(super) const LETTER_WIDTH: usize = get_raster_width(FontWeight::Regular, RasterHeight::Size16);

pub(in crate::io) struct Canvas {
    pub(super) width: usize,
    height: usize,
    pixels: Vec<Rgb>,
}

impl Canvas {
    pub(super) fn new(width: usize, height: usize, background: Rgb) -> Canvas {
        Canvas { width, height, pixels: vec![background; width * height] }
    }

    pub(super) fn set(&mut self, x: usize, y: usize, color: Rgb) {
        if x < self.width && y < self.height {
            self.pixels[y * self.width + x] = color;
        }
    }

    /// Writes from the top left corner of the first letter, on a plain background.
    pub(super) fn write(&mut self, text: &str, [left, top]: [usize; 2], ink: Rgb, background: Rgb) {
        let raster = |letter| get_raster(letter, FontWeight::Regular, RasterHeight::Size16);
        for (position, letter) in text.chars().filter_map(|letter| raster(letter).or(raster('?'))).enumerate() {
            for (y, row) in letter.rows().enumerate() {
                for (x, &coverage) in row.iter().enumerate() {
                    // Sixteen shades leave room for a colour map in a GIF's palette.
                    let share = f32::from(coverage >> 4) / 15.0;
                    let mix =
                        |at: usize| (f32::from(ink[at]) * share + f32::from(background[at]) * (1.0 - share)).round();
                    self.set(left + position * LETTER_WIDTH + x, top + y, [0, 1, 2].map(|at| mix(at) as u8));
                }
            }
        }
    }

    pub fn write_png(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut encoder = png::Encoder::new(out, self.width as u32, self.height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.pixels.as_flattened())?;
        Ok(writer.finish()?)
    }

    /// The start of a looping GIF of this size, and this picture as one of its frames.
    pub fn gif(&self, frames_per_second: f64) -> io::Result<(Vec<u8>, Vec<u8>)> {
        let (width, height) = (self.width as u16, self.height as u16);
        let mut encoder = gif::Encoder::new(Vec::new(), width, height, &[]).map_err(io::Error::other)?;
        encoder.set_repeat(gif::Repeat::Infinite).map_err(io::Error::other)?;
        let start = encoder.get_ref().clone();
        let (palette, places) = quantise(&self.pixels);
        let mut frame = gif::Frame::from_palette_pixels(width, height, places, palette.into_flattened(), None);
        // Browsers slow anything shorter than two hundredths of a second right down.
        frame.delay = (100.0 / frames_per_second).round().max(2.0) as u16;
        encoder.write_frame(&frame).map_err(io::Error::other)?;
        let frame = encoder.get_ref()[start.len()..].to_vec();
        Ok((start, frame))
    }
}
