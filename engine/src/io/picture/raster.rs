//! A depth-buffered rasteriser with four samples to a pixel. It works in view space.

use glam::{DVec2, DVec3, Vec2, Vec3};

use super::Rgb;
use super::camera::Lens;
use super::occlusion::Occlusion;
use super::paint::{Tint, to_rgb, to_vector};
use crate::io::figure::Canvas;

/// Samples along a pixel's side.
const SAMPLES: usize = 2;

/// Nothing nearer to the eye is drawn.
pub(super) const NEAR: f32 = 1e-3;

/// Glowing points contain this much white, so that they saturate to white where many overlap.
const WHITENESS: f32 = 0.04;

/// Towards the key light, which is above the viewer's left shoulder, and the fill light.
const KEY: Vec3 = Vec3::new(-0.424, 0.678, -0.6);
const FILL: Vec3 = Vec3::new(0.8, -0.1, -0.592);
/// Halfway between the key light and the viewer.
const GLINT: Vec3 = Vec3::new(-0.237, 0.379, -0.894);

#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub place: Vec3,
    /// Zero on a surface that is not lit, so that its colours can be read against the scale.
    pub normal: Vec3,
    pub tint: Tint,
}

impl Corner {
    fn towards(self, other: Corner, share: f32) -> Corner {
        Corner {
            place: self.place.lerp(other.place, share),
            normal: self.normal.lerp(other.normal, share),
            tint: self.tint.lerp(other.tint, share),
        }
    }
}

pub(super) struct Raster<'a> {
    lens: &'a Lens,
    /// In samples.
    width: usize,
    height: usize,
    depths: Vec<f32>,
    colors: Vec<Rgb>,
    /// For each pixel, the light of glowing points, if there are any.
    light: Vec<Vec3>,
}

impl<'a> Raster<'a> {
    /// A raster that draws over this canvas.
    pub fn new(behind: &Canvas, lens: &'a Lens) -> Raster<'a> {
        let [width, height] = [behind.width, behind.height].map(|pixels| pixels * SAMPLES);
        let mut colors = Vec::with_capacity(width * height);
        for row in behind.rgba().as_chunks().0.chunks(behind.width) {
            colors.extend(row.iter().flat_map(|&[red, green, blue, _]| [[red, green, blue]; SAMPLES]));
            colors.extend_from_within(colors.len() - width..);
        }
        Raster { lens, width, height, depths: vec![f32::INFINITY; width * height], colors, light: Vec::new() }
    }

    fn size(&self) -> Vec2 {
        Vec2::new(self.width as f32, self.height as f32)
    }

    /// The length in view space that a sample covers at that depth.
    fn sample_length(&self, depth: f32) -> f32 {
        self.lens.height as f32 * self.lens.shrink(depth) / self.height as f32
    }

    /// The columns and rows of the samples whose centres may lie in a box.
    fn covered(&self, low: Vec2, high: Vec2) -> [std::ops::Range<usize>; 2] {
        let low = low + 0.249;
        let high = high + 0.751;
        [low.x as usize..(high.x as usize).min(self.width), low.y as usize..(high.y as usize).min(self.height)]
    }

    /// An unlit sphere is drawn as a flat disc.
    pub fn sphere(&mut self, centre: Vec3, radius: f32, color: Rgb, is_lit: bool) {
        if !(centre.is_finite() && centre.z > NEAR && radius >= 0.0) {
            return;
        }
        // However small or far, it stays visible.
        let reach = (radius / self.sample_length(centre.z)).max(0.75 * SAMPLES as f32);
        let middle = self.lens.project(centre, self.size());
        let [columns, rows] = self.covered(middle - reach, middle + reach);
        for y in rows {
            for x in columns.clone() {
                let at = y * self.width + x;
                let offset = (sample_place(x, y) - middle) / reach;
                if offset.length_squared() < 1.0 && centre.z - radius < self.depths[at] {
                    let normal = Vec3::new(offset.x, -offset.y, -(1.0 - offset.length_squared()).sqrt());
                    match is_lit {
                        true => self.plot(at, centre.z + radius * normal.z, || shade(to_vector(color), normal, 0.3)),
                        false => self.plot(at, centre.z, || color),
                    }
                }
            }
        }
    }

    pub fn triangle(&mut self, corners: [Corner; 3], paint: &dyn Fn(Tint) -> Rgb) {
        if corners.iter().any(|corner| !corner.place.is_finite()) {
            return;
        } else if corners.iter().all(|corner| corner.place.z >= NEAR) {
            return self.fill(corners, paint);
        }
        let mut kept = Vec::new();
        for (from, to) in [(0, 1), (1, 2), (2, 0)].map(|(from, to)| (corners[from], corners[to])) {
            kept.extend((from.place.z >= NEAR).then_some(from));
            if (from.place.z >= NEAR) != (to.place.z >= NEAR) {
                kept.push(from.towards(to, (NEAR - from.place.z) / (to.place.z - from.place.z)));
            }
        }
        (2..kept.len()).for_each(|last| self.fill([kept[0], kept[last - 1], kept[last]], paint));
    }

    fn fill(&mut self, corners: [Corner; 3], paint: &dyn Fn(Tint) -> Rgb) {
        let [a, b, c] = corners.map(|corner| self.lens.project(corner.place, self.size()));
        let [columns, rows] = self.covered(a.min(b).min(c), a.max(b).max(c));
        let area = (b - a).perp_dot(c - a);
        if area == 0.0 {
            return;
        }
        // Both sides are lit, and the back is a little darker.
        let (side, brightness) = if area < 0.0 { (1.0, 1.0) } else { (-1.0, 0.92) };
        let nearness = Vec3::from_array(corners.map(|corner| -side / self.lens.shrink(corner.place.z)));
        let mix = |shares: Vec3, part: fn(&Corner) -> Vec3| {
            part(&corners[0]) * shares.x + part(&corners[1]) * shares.y + part(&corners[2]) * shares.z
        };
        for y in rows {
            for x in columns.clone() {
                // Neighbours compute a shared edge from the same two numbers, so no sample slips between them.
                let [a, b, c] = [a, b, c].map(|corner| corner - sample_place(x, y));
                let shares = Vec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b)) * nearness;
                if shares.min_element() >= 0.0 {
                    let shares = shares / shares.element_sum();
                    let color = || {
                        let color = paint(mix(shares, |corner| corner.tint));
                        let normal = mix(shares, |corner| corner.normal).try_normalize();
                        normal.map_or(color, |normal| shade(brightness * to_vector(color), side * normal, 0.12))
                    };
                    self.plot(y * self.width + x, mix(shares, |corner| corner.place).z, color);
                }
            }
        }
    }

    fn plot(&mut self, at: usize, depth: f32, color: impl FnOnce() -> Rgb) {
        if depth < self.depths[at] {
            (self.depths[at], self.colors[at]) = (depth, color());
        }
    }

    /// Draws a line with round caps. Its ends are in pixels, with their depths, and must not be far outside the
    /// picture.
    pub fn line(&mut self, ends: [DVec3; 2], width: f64, color: Rgb) {
        let [from, to] = ends.map(|end| end.truncate() * SAMPLES as f64);
        let radius = width * SAMPLES as f64 / 2.0;
        let reach = radius + 0.5;
        let [columns, rows] = self.covered((from.min(to) - reach).as_vec2(), (from.max(to) + reach).as_vec2());
        let along = to - from;
        // How far to the side of its middle it reaches within a row.
        let spread = (reach + 0.5) * along.length() / along.y.abs();
        for y in rows {
            let middle = from.x + (y as f64 + 0.5 - from.y) * along.x / along.y;
            let first = (middle - spread - 1.0).max(columns.start as f64);
            let end = (middle + spread + 1.0).min(columns.end as f64);
            for x in if along.y == 0.0 { columns.clone() } else { first as usize..end as usize } {
                let offset: DVec2 = sample_place(x, y).as_dvec2() - from;
                let share = (offset.dot(along) / along.length_squared().max(1e-12)).clamp(0.0, 1.0);
                let coverage = (reach - offset.distance(along * share)).min(1.0).min(2.0 * radius) as f32;
                let depth = (1.0 / ((1.0 - share) / ends[0].z + share / ends[1].z)) as f32;
                // A depth bias. Without it, a surface that the line lies on would hide half of it.
                let depth = depth - 3.0 * (reach as f32 + 0.5) * self.sample_length(depth);
                let at = y * self.width + x;
                if coverage > 0.0 && depth < self.depths[at] {
                    self.colors[at] = to_rgb(to_vector(self.colors[at]).lerp(to_vector(color), coverage));
                    if coverage == 1.0 {
                        self.depths[at] = depth;
                    }
                }
            }
        }
    }

    /// The view-space position of a point that is given as for [`Raster::line`], with the same depth bias.
    pub fn unproject(&self, point: DVec3, width: f64) -> Vec3 {
        let depth = point.z as f32;
        let depth = depth - 3.0 * (width as f32 + 1.5) * self.sample_length(depth);
        let offset = (point.truncate().as_vec2() * SAMPLES as f32 - self.size() / 2.0) * self.sample_length(depth);
        Vec3::new(offset.x, -offset.y, depth)
    }

    /// Adds a soft spot of light. The total light of all `count` points is about the same for any count.
    pub fn glow(&mut self, centre: Vec3, radius: f32, color: Rgb, count: usize) {
        let (width, height) = (self.width / SAMPLES, self.height / SAMPLES);
        self.light.resize(width * height, Vec3::ZERO);
        if !(centre.is_finite() && centre.z > NEAR) {
            return;
        }
        let reach = (radius / self.sample_length(centre.z) / SAMPLES as f32).max(1.6);
        let middle = self.lens.project(centre, self.size()) / SAMPLES as f32;
        let peak = (0.12 * (width * height) as f32 / (count as f32 * reach * reach)).min(2.0);
        let color = to_vector(color) / 255.0;
        for y in (middle.y - reach) as usize..((middle.y + reach + 1.0) as usize).min(height) {
            for x in (middle.x - reach) as usize..((middle.x + reach + 1.0) as usize).min(width) {
                let fade = 1.0 - (Vec2::new(x as f32, y as f32) + 0.5).distance_squared(middle) / (reach * reach);
                if fade > 0.0 && centre.z < self.depths[(y * self.width + x) * SAMPLES] {
                    self.light[y * width + x] += (color * color + WHITENESS) * (peak * fade * fade);
                }
            }
        }
    }

    /// Darkens the hollows of all that has been drawn so far.
    pub fn occlude(&mut self) {
        let occlusion = Occlusion::of(&self.depths, self.width, SAMPLES, self.sample_length(1.0));
        for (x, y) in self.pixels() {
            let mut openness = None;
            for at in self.samples(x, y).into_iter().filter(|&at| self.depths[at].is_finite()) {
                let openness = *openness.get_or_insert_with(|| occlusion.openness(x, y));
                self.colors[at] = to_rgb(to_vector(self.colors[at]) * openness);
            }
        }
    }

    /// Averages the samples into the canvas.
    pub fn resolve(&self, canvas: &mut Canvas) {
        for (pixel, (x, y)) in self.pixels().enumerate() {
            let samples = self.samples(x, y).map(|at| to_vector(self.colors[at]));
            let mut color = samples.iter().sum::<Vec3>() / samples.len() as f32;
            if let Some(&light) = self.light.get(pixel).filter(|light| **light != Vec3::ZERO) {
                color += (255.0 - color) * (light / (1.0 + light)).map(f32::sqrt);
            }
            canvas.set(x, y, to_rgb(color));
        }
    }

    fn pixels(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let [width, height] = [self.width, self.height].map(|samples| samples / SAMPLES);
        (0..height).flat_map(move |y| (0..width).map(move |x| (x, y)))
    }

    fn samples(&self, x: usize, y: usize) -> [usize; 4] {
        let first = (y * self.width + x) * SAMPLES;
        [first, first + 1, first + self.width, first + self.width + 1]
    }
}

/// A pixel's samples lie on a rotated grid, so that a nearly horizontal or vertical edge crosses them one at a time.
fn sample_place(x: usize, y: usize) -> Vec2 {
    Vec2::new(x as f32 + [0.75, 0.25][y % 2], y as f32 + [0.25, 0.75][x % 2])
}

/// A square root approximates the sRGB curve.
fn shade(color: Vec3, normal: Vec3, gloss: f32) -> Rgb {
    let light = 0.17 + 0.07 * normal.y + 0.8 * normal.dot(KEY).max(0.0) + 0.16 * normal.dot(FILL).max(0.0);
    let glint = gloss * normal.dot(GLINT).max(0.0).powi(32);
    to_rgb(color * light.sqrt() + 255.0 * glint)
}
