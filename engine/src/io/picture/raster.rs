//! A depth-buffered rasteriser with four samples to a pixel. It works in view space.

use glam::{Vec2, Vec3};

use super::Rgb;
use super::camera::Lens;
use super::occlusion::Occlusion;
use crate::io::figure::Canvas;

/// Samples along a pixel's side.
const SAMPLES: usize = 2;

/// Nothing nearer to the eye is drawn.
const NEAR: f32 = 1e-3;

/// Glowing points have this much white, so that where many overlap they burn out.
const WHITENESS: f32 = 0.04;

/// Towards the key light, which is above the viewer's left shoulder, and the fill light.
const KEY: Vec3 = Vec3::new(-0.424, 0.678, -0.6);
const FILL: Vec3 = Vec3::new(0.8, -0.1, -0.592);
/// Halfway between the key light and the viewer.
const GLINT: Vec3 = Vec3::new(-0.237, 0.379, -0.894);

#[derive(Clone, Copy)]
pub(super) struct Corner {
    place: Vec3,
    normal: Vec3,
    color: Vec3,
}

impl Corner {
    pub fn new(place: Vec3, normal: Vec3, color: Rgb) -> Corner {
        Corner { place, normal, color: to_vector(color) }
    }

    fn towards(self, other: Corner, share: f32) -> Corner {
        Corner {
            place: self.place.lerp(other.place, share),
            normal: self.normal.lerp(other.normal, share),
            color: self.color.lerp(other.color, share),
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
    pub fn new(pixels: [usize; 2], lens: &'a Lens) -> Raster<'a> {
        let [width, height] = pixels.map(|pixels| pixels * SAMPLES);
        let (depths, colors) = (vec![f32::INFINITY; width * height], vec![[0; 3]; width * height]);
        Raster { lens, width, height, depths, colors, light: Vec::new() }
    }

    fn size(&self) -> Vec2 {
        Vec2::new(self.width as f32, self.height as f32)
    }

    /// The length in view space that a sample covers at that depth.
    fn sample_length(&self, depth: f32) -> f32 {
        self.lens.height * self.lens.shrink(depth) / self.height as f32
    }

    /// The columns and rows of the samples whose centres may lie in a box.
    fn covered(&self, low: Vec2, high: Vec2) -> [std::ops::Range<usize>; 2] {
        let (low, high) = (low + 0.499, high + 0.501);
        [low.x as usize..(high.x as usize).min(self.width), low.y as usize..(high.y as usize).min(self.height)]
    }

    pub fn sphere(&mut self, centre: Vec3, radius: f32, color: Rgb) {
        if !(centre.is_finite() && centre.z > NEAR && radius >= 0.0) {
            return;
        }
        // However small or far, it stays visible.
        let reach = (radius / self.sample_length(centre.z)).max(0.75 * SAMPLES as f32);
        let (middle, color) = (self.lens.project(centre, self.size()), to_vector(color));
        let [columns, rows] = self.covered(middle - reach, middle + reach);
        for y in rows {
            for x in columns.clone() {
                let at = y * self.width + x;
                let offset = (Vec2::new(x as f32, y as f32) + 0.5 - middle) / reach;
                if offset.length_squared() < 1.0 && centre.z - radius < self.depths[at] {
                    let normal = Vec3::new(offset.x, -offset.y, -(1.0 - offset.length_squared()).sqrt());
                    self.plot(at, centre.z + radius * normal.z, || shade(color, normal, 0.3));
                }
            }
        }
    }

    pub fn triangle(&mut self, corners: [Corner; 3]) {
        if corners.iter().any(|corner| !corner.place.is_finite()) {
            return;
        } else if corners.iter().all(|corner| corner.place.z >= NEAR) {
            return self.fill(corners);
        }
        let mut kept = Vec::new();
        for (from, to) in [(0, 1), (1, 2), (2, 0)].map(|(from, to)| (corners[from], corners[to])) {
            kept.extend((from.place.z >= NEAR).then_some(from));
            if (from.place.z >= NEAR) != (to.place.z >= NEAR) {
                kept.push(from.towards(to, (NEAR - from.place.z) / (to.place.z - from.place.z)));
            }
        }
        (2..kept.len()).for_each(|last| self.fill([kept[0], kept[last - 1], kept[last]]));
    }

    fn fill(&mut self, corners: [Corner; 3]) {
        let [a, b, c] = corners.map(|corner| self.lens.project(corner.place, self.size()));
        let [columns, rows] = self.covered(a.min(b).min(c), a.max(b).max(c));
        let area = (b - a).perp_dot(c - a);
        if area == 0.0 {
            return;
        }
        // Both sides are lit, and the back is a little darker.
        let (side, brightness) = if area < 0.0 { (1.0, 1.0) } else { (-1.0, 0.92) };
        let is_flat = self.lens.is_flat;
        let nearness = Vec3::from_array(corners.map(|corner| -side / self.lens.shrink(corner.place.z)));
        let mix = |shares: Vec3, part: fn(&Corner) -> Vec3| {
            part(&corners[0]) * shares.x + part(&corners[1]) * shares.y + part(&corners[2]) * shares.z
        };
        for y in rows {
            for x in columns.clone() {
                // Neighbours compute a shared edge from the same two numbers, so no sample slips between them.
                let [a, b, c] = [a, b, c].map(|corner| corner - (Vec2::new(x as f32, y as f32) + 0.5));
                let shares = Vec3::new(b.perp_dot(c), c.perp_dot(a), a.perp_dot(b)) * nearness;
                if shares.min_element() >= 0.0 {
                    let shares = shares / shares.element_sum();
                    let normal = || side * mix(shares, |corner| corner.normal).normalize_or_zero();
                    let paint = mix(shares, |corner| corner.color);
                    // A 2-D mesh has no shape for light to show, and its colours are read against the scale.
                    let color = || if is_flat { to_rgb(paint) } else { shade(brightness * paint, normal(), 0.12) };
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

    /// Adds a soft spot of light. All `count` points together give about the same light, however many they are.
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

    /// Averages the samples into the top of the canvas.
    pub fn resolve(&self, background: Rgb, canvas: &mut Canvas) {
        let width = self.width / SAMPLES;
        let occlusion =
            (!self.lens.is_flat).then(|| Occlusion::of(&self.depths, self.width, SAMPLES, self.sample_length(1.0)));
        for y in 0..self.height / SAMPLES {
            for x in 0..width {
                let first = (y * self.width + x) * SAMPLES;
                let (mut sum, mut openness) = (Vec3::ZERO, None);
                for at in [first, first + 1, first + self.width, first + self.width + 1] {
                    sum += match self.depths[at] {
                        f32::INFINITY => to_vector(background),
                        _ => {
                            to_vector(self.colors[at])
                                * *openness
                                    .get_or_insert_with(|| occlusion.as_ref().map_or(1.0, |it| it.openness(x, y)))
                        }
                    };
                }
                let mut color = sum / (SAMPLES * SAMPLES) as f32;
                if let Some(&light) = self.light.get(y * width + x).filter(|light| **light != Vec3::ZERO) {
                    color += (255.0 - color) * (light / (1.0 + light)).map(f32::sqrt);
                }
                canvas.set(x, y, to_rgb(color));
            }
        }
    }
}

/// A square root stands in for sRGB's curve.
fn shade(color: Vec3, normal: Vec3, gloss: f32) -> Rgb {
    let light = 0.17 + 0.07 * normal.y + 0.8 * normal.dot(KEY).max(0.0) + 0.16 * normal.dot(FILL).max(0.0);
    let glint = gloss * normal.dot(GLINT).max(0.0).powi(32);
    to_rgb(color * light.sqrt() + 255.0 * glint)
}

fn to_vector(color: Rgb) -> Vec3 {
    Vec3::from_array(color.map(f32::from))
}

fn to_rgb(color: Vec3) -> Rgb {
    (color + 0.5).to_array().map(|part| part as u8)
}
