//! Rasterising a drawing into anti-aliased pixels.

use glam::DVec2;
use tiny_skia::{FillRule, LineCap, LineJoin, Paint, Path, PathBuilder, Stroke, StrokeDash, Transform};

use super::canvas::Canvas;
use super::color::Rgb;
use super::drawing::{Dash, Drawing, Mark, Pen, Text};
use super::font::OUTLINE_UNITS;

/// The time to fill a path grows with the square of its crossings, so a long solid line is stroked in pieces.
const PIECE: usize = 64;

impl Drawing {
    pub fn rasterise(&self) -> Canvas {
        let mut canvas = Canvas::new(self.size[0], self.size[1], self.background);
        for mark in &self.marks {
            match mark {
                Mark::Image(image, corner) => canvas.paste(image, *corner),
                Mark::Inset(inner, corner) => canvas.paste(&inner.rasterise(), *corner),
                Mark::Line(points, pen) => {
                    let piece = if pen.dash == Dash::Solid && pen.opacity >= 1.0 { PIECE } else { points.len() };
                    for start in (0..points.len() - 1).step_by(piece) {
                        let path = polylines([&points[start..points.len().min(start + piece + 1)]]);
                        stroke(&mut canvas, path, pen, LineCap::Round);
                    }
                }
                Mark::Rules(segments, pen) => {
                    let cap = if pen.dash == Dash::Solid { LineCap::Butt } else { LineCap::Round };
                    for piece in segments.chunks(PIECE) {
                        stroke(&mut canvas, polylines(piece.iter().map(|ends| &ends[..])), pen, cap);
                    }
                }
                Mark::Polygon(corners, color) => {
                    fill(&mut canvas, polylines([&corners[..]]).as_ref(), *color, Transform::identity());
                }
                Mark::Disc(centre, radius, color) => {
                    let circle = PathBuilder::from_circle(centre.x as f32, centre.y as f32, *radius as f32);
                    fill(&mut canvas, circle.as_ref(), *color, Transform::identity());
                }
                Mark::Text(text) => write(&mut canvas, text),
            }
        }
        canvas
    }
}

fn polylines<'a>(lines: impl IntoIterator<Item = &'a [DVec2]>) -> Option<Path> {
    let mut path = PathBuilder::new();
    for (first, rest) in lines.into_iter().filter_map(<[DVec2]>::split_first) {
        path.move_to(first.x as f32, first.y as f32);
        rest.iter().for_each(|point| path.line_to(point.x as f32, point.y as f32));
    }
    path.finish()
}

fn paint([red, green, blue]: Rgb, opacity: f64) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, (opacity * 255.0).round() as u8);
    paint
}

fn fill(canvas: &mut Canvas, path: Option<&Path>, color: Rgb, transform: Transform) {
    if let Some((mut pixmap, path)) = canvas.pixmap().zip(path) {
        pixmap.fill_path(path, &paint(color, 1.0), FillRule::Winding, transform, None);
    }
}

fn stroke(canvas: &mut Canvas, path: Option<Path>, pen: &Pen, line_cap: LineCap) {
    let dash = StrokeDash::new(pen.dashes().iter().map(|&length| length as f32).collect(), 0.0);
    let stroke = Stroke { width: pen.width as f32, line_cap, line_join: LineJoin::Round, dash, ..Stroke::default() };
    if let Some((mut pixmap, path)) = canvas.pixmap().zip(path) {
        pixmap.stroke_path(&path, &paint(pen.color, pen.opacity), &stroke, Transform::identity(), None);
    }
}

fn write(canvas: &mut Canvas, text: &Text) {
    let size = text.size as f32;
    let origin = text.origin.as_vec2();
    let line = match text.is_turned {
        true => Transform::from_row(0.0, -size, size, 0.0, origin.x, origin.y),
        false => Transform::from_row(size, 0.0, 0.0, size, origin.x, origin.y),
    };
    for glyph in &text.lettering.glyphs {
        let scale = (glyph.scale / OUTLINE_UNITS) as f32;
        let transform = line.pre_translate(glyph.at.x as f32, glyph.at.y as f32).pre_scale(scale, scale);
        fill(canvas, Some(&glyph.outline), text.color, transform);
    }
}
