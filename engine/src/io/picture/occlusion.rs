//! Screen-space ambient occlusion: a sample is in a hollow if it lies behind the line between two samples on either
//! side of it.

use glam::{IVec2, Vec2};

/// The pairs of samples that each pixel looks at.
const PAIRS: usize = 10;

/// One spiral of pairs is distributed over the pixels of a tile this wide, and a blur of the same width combines them.
/// If every pixel used the same pattern, each object would cast a few sharp copies of itself.
const TILE: usize = 3;

/// The radius of the spiral, as a fraction of the picture's height.
const REACH: f32 = 0.03;

const GOLDEN_ANGLE: f32 = 2.399_963;

pub(super) struct Occlusion {
    width: usize,
    /// For each pixel whose first sample shows anything, from 0 in the open to 1 in a pit.
    hollows: Vec<Option<f32>>,
}

impl Occlusion {
    /// `depths` has rows of `width` samples, with `samples` along a pixel's side. One sample covers `sample_length` at
    /// depth 1.
    pub fn of(depths: &[f32], width: usize, samples: usize, sample_length: f32) -> Occlusion {
        let size = IVec2::new(width as i32, (depths.len() / width) as i32);
        let spiral: [IVec2; PAIRS * TILE * TILE] = std::array::from_fn(|k| {
            let distance = 2.0 + REACH * size.y as f32 * k as f32 / (PAIRS * TILE * TILE) as f32;
            (Vec2::from_angle(GOLDEN_ANGLE * k as f32) * distance).round().as_ivec2()
        });
        let depth_at = |at: IVec2| match at.min_element() >= 0 && at.cmplt(size).all() {
            true => depths[at.y as usize * width + at.x as usize],
            false => f32::INFINITY,
        };
        let hollow_at = |x: usize, y: usize| {
            let at = IVec2::new(x as i32, y as i32) * samples as i32;
            let depth = Some(depth_at(at)).filter(|depth| depth.is_finite())?;
            let pairs = spiral.iter().skip(y % TILE * TILE + x % TILE).step_by(TILE * TILE).map(|&offset| {
                let span = offset.as_vec2().length() * sample_length * depth;
                hollow((depth - depth_at(at + offset)) / span, (depth - depth_at(at - offset)) / span)
            });
            Some(pairs.sum::<f32>() / PAIRS as f32)
        };
        let (columns, rows) = (width / samples, size.y as usize / samples);
        let hollows = (0..rows * columns).map(|pixel| hollow_at(pixel % columns, pixel / columns)).collect();
        Occlusion { width: columns, hollows }
    }

    /// The fraction of the light that reaches a pixel.
    pub fn openness(&self, x: usize, y: usize) -> f32 {
        let around = |at: usize, len: usize| at.saturating_sub(TILE / 2)..(at + TILE / 2 + 1).min(len);
        let rows = around(y, self.hollows.len() / self.width);
        let near = rows.flat_map(|y| &self.hollows[y * self.width..][around(x, self.width)]).flatten();
        1.0 - 0.8 * near.clone().sum::<f32>() / near.count().max(1) as f32
    }
}

/// From the slopes at which the surface rises towards the eye on two opposite sides.
fn hollow(one: f32, other: f32) -> f32 {
    if !(one + other).is_finite() {
        return 0.0;
    }
    // As angles, so that the slight creases of a mesh stay slight where it is seen edge on.
    let fold = (one.atan() + other.atan() - 0.2).clamp(0.0, 1.0);
    // What floats far in front casts little shade.
    fold * (8.0 / one.max(other).abs()).min(1.0)
}
