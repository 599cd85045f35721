//! Lines and arrows, whose widths are in pixels. In 2-D they are marks of the drawing, and in 3-D they have a depth.

use glam::{DVec2, DVec3, Vec3};

use super::Rgb;
use super::camera::Lens;
use super::paint::{Colors, Tint};
use super::raster::{Corner, NEAR, Raster};
use crate::io::figure::{Drawing, Pen};

/// Lines are cut off this many pixels outside the picture.
const MARGIN: f64 = 64.0;

/// A line whose colour changes is drawn in pieces of about this many pixels.
const PIECE: f64 = 4.0;

/// A drawing is slow with a path that has very many parts.
const MAX_PATH: usize = 512;

/// A destination for lines and triangles of one colour. Points are in pixels, with their depths.
pub(super) trait Target {
    fn line(&mut self, ends: [DVec3; 2], width: f64, color: Rgb);
    fn triangle(&mut self, corners: [DVec3; 3], width: f64, color: Rgb);
}

pub(super) struct Strokes<'a> {
    pub target: &'a mut dyn Target,
    pub lens: &'a Lens,
    pub size: [usize; 2],
    pub width: f64,
    pub colors: &'a Colors,
}

impl Strokes<'_> {
    pub fn line(&mut self, ends: [DVec3; 2], tints: [Tint; 2]) {
        let Some((ends, shares)) = self.visible(ends) else { return };
        let color_at = |share: f64| self.colors.color(tints[0].lerp(tints[1], share as f32));
        let is_plain = color_at(shares[0]) == color_at(shares[1]);
        let pieces =
            if is_plain { 1.0 } else { (ends[0].truncate().distance(ends[1].truncate()) / PIECE).ceil().max(1.0) };
        for piece in 0..pieces as usize {
            let [start, middle, end] = [0.0, 0.5, 1.0].map(|part| (piece as f64 + part) / pieces);
            let color = color_at(shares[0] + (shares[1] - shares[0]) * middle);
            self.target.line([between(ends, start), between(ends, end)], self.width, color);
        }
    }

    /// From its tail to its tip. The head of a short one shrinks with it.
    pub fn arrow(&mut self, ends: [DVec3; 2], tint: Tint) {
        let Some(([tail, tip], [_, reached])) = self.visible(ends) else { return };
        let color = self.colors.color(tint);
        let length = tail.truncate().distance(tip.truncate());
        if reached < 1.0 || length < self.width {
            return self.target.line([tail, tip], self.width, color);
        }
        let head = self.head_length().min(0.55 * length);
        let neck = between([tail, tip], 1.0 - 0.9 * head / length);
        self.target.line([tail, neck], self.width.min(0.45 * head), color);
        self.triangle(tip, (tip - tail).truncate() / length * head, color);
    }

    /// A head alone, centred on the second point.
    pub fn head(&mut self, ends: [DVec3; 2], tint: Tint) {
        let Some(([from, to], [_, 1.0])) = self.visible(ends) else { return };
        let Some(forwards) = (to - from).truncate().try_normalize() else { return };
        let head = forwards * self.head_length() * 1.15;
        self.triangle(to + head.extend(0.0) / 2.0, head, self.colors.color(tint));
    }

    fn head_length(&self) -> f64 {
        4.0 + 3.0 * self.width
    }

    fn triangle(&mut self, tip: DVec3, head: DVec2, color: Rgb) {
        let corner = |side: f64| tip + (head.perp() * side - head).extend(0.0);
        self.target.triangle([tip, corner(0.38), corner(-0.38)], self.width, color);
    }

    /// Clips a world-space line to what is in front of the eye and near the picture. Returns its ends in pixels, and
    /// how far along the line they lie.
    fn visible(&self, ends: [DVec3; 2]) -> Option<([DVec3; 2], [f64; 2])> {
        let [from, to] = ends.map(|end| self.lens.view(end));
        if !(to - from).is_finite() {
            return None;
        }
        let [width, height] = self.size.map(|side| side as f64);
        let reach = (DVec2::new(width, height) / 2.0 + MARGIN) / height * self.lens.height;
        let clearances = |point: DVec3| {
            let reach = reach * if self.lens.is_flat { 1.0 } else { point.z };
            [point.z - f64::from(NEAR), reach.x - point.x, reach.x + point.x, reach.y - point.y, reach.y + point.y]
        };
        let mut shares = [0.0_f64, 1.0];
        for (start, end) in clearances(from).into_iter().zip(clearances(to)) {
            match (start < 0.0, end < 0.0) {
                (true, true) => return None,
                (true, false) => shares[0] = shares[0].max(start / (start - end)),
                (false, true) => shares[1] = shares[1].min(start / (start - end)),
                (false, false) => {}
            }
        }
        let ends = shares.map(|share| self.lens.project_precisely(from.lerp(to, share), self.size));
        // Rounding can defeat the clipping of a line that is vastly longer than the picture.
        let is_near = |end: &DVec3| end.z > 0.0 && end.truncate().abs().cmplt(DVec2::splat(1e5)).all();
        (shares[0] <= shares[1] && ends.iter().all(is_near)).then_some((ends, shares))
    }
}

/// Perspective-correct interpolation along a line in the picture: the reciprocal of the depth is linear.
fn between([from, to]: [DVec3; 2], share: f64) -> DVec3 {
    from.lerp(to, share).with_z(1.0 / ((1.0 - share) / from.z + share / to.z))
}

impl Target for Raster<'_> {
    fn line(&mut self, ends: [DVec3; 2], width: f64, color: Rgb) {
        Raster::line(self, ends, width, color);
    }

    fn triangle(&mut self, corners: [DVec3; 3], width: f64, color: Rgb) {
        let corner = |point| Corner { place: self.unproject(point, width), normal: Vec3::ZERO, tint: Vec3::ZERO };
        Raster::triangle(self, corners.map(corner), &|_| color);
    }
}

/// Merges consecutive lines of one colour into a single path of a drawing.
pub(super) struct Paths<'a> {
    drawing: &'a mut Drawing,
    /// A NaN separates two pieces.
    points: Vec<DVec2>,
    pen: (Rgb, f64),
}

impl<'a> Paths<'a> {
    pub fn new(drawing: &'a mut Drawing) -> Paths<'a> {
        Paths { drawing, points: Vec::new(), pen: ([0; 3], 0.0) }
    }

    pub fn finish(&mut self) {
        if !self.points.is_empty() {
            self.drawing.line(&self.points, Pen::new(self.pen.0, self.pen.1));
            self.points.clear();
        }
    }
}

impl Target for Paths<'_> {
    fn line(&mut self, ends: [DVec3; 2], width: f64, color: Rgb) {
        let [from, to] = ends.map(DVec3::truncate);
        if self.pen != (color, width) || self.points.len() >= MAX_PATH {
            self.finish();
            self.pen = (color, width);
        }
        match self.points.last() {
            Some(last) if last.distance(from) < 1e-6 => self.points.push(to),
            Some(_) => self.points.extend([DVec2::NAN, from, to]),
            None => self.points.extend([from, to]),
        }
    }

    fn triangle(&mut self, corners: [DVec3; 3], _: f64, color: Rgb) {
        self.finish();
        self.drawing.polygon(&corners.map(DVec3::truncate), color);
    }
}
