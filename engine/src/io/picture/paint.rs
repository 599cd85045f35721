//! Colours and colour maps.

use colorous::Gradient;
use glam::Vec3;

use super::Rgb;
use crate::array::Buffer;
use crate::io::columns::{magnitudes, triples};
use crate::io::figure::{Axis, ColorBar};
use crate::io::interval::Interval;

/// The number of colours in a map. Together with those of the text, they fill a GIF's palette exactly.
const LEVELS: usize = 231;

/// The colour for NaN. It is in no colour map.
const NAN_COLOR: Rgb = [255, 0, 255];

#[derive(Clone, Copy)]
pub(crate) struct Colormap {
    pub name: &'static str,
    gradient: Gradient,
    is_reversed: bool,
    /// Whether its middle stands for zero, unless a range says otherwise.
    pub is_diverging: bool,
}

/// The first is the default.
pub(crate) const COLORMAPS: [Colormap; 10] = {
    const fn map(name: &'static str, gradient: Gradient, is_reversed: bool, is_diverging: bool) -> Colormap {
        Colormap { name, gradient, is_reversed, is_diverging }
    }
    [
        map("viridis", colorous::VIRIDIS, false, false),
        map("inferno", colorous::INFERNO, false, false),
        map("magma", colorous::MAGMA, false, false),
        map("plasma", colorous::PLASMA, false, false),
        map("cividis", colorous::CIVIDIS, false, false),
        map("turbo", colorous::TURBO, false, false),
        map("grey", colorous::GREYS, true, false),
        map("blues", colorous::BLUES, true, false),
        map("coolwarm", colorous::RED_BLUE, true, true),
        map("spectral", colorous::SPECTRAL, true, true),
    ]
};

pub(crate) enum Paint {
    Solid(Rgb),
    /// Whichever of dark and light stands out from the background.
    Ink,
    /// Red, green and blue from 0 to 1.
    Direct(Buffer),
    Mapped {
        values: Buffer,
        map: Colormap,
        range: Option<[f64; 2]>,
        is_log: bool,
        label: String,
    },
}

/// A layer's paint, prepared for lookup. A single value applies to every element.
pub(super) enum Colors {
    Given(Vec<Rgb>),
    Mapped(Vec<f64>, ColorBar),
}

/// The quantity that is interpolated across a shape: either red, green and blue, or the position along the colour map
/// in x. Interpolating a map's colours instead would produce some that are not on its scale.
pub(super) type Tint = Vec3;

impl Paint {
    pub(crate) fn values(&self) -> Option<&Buffer> {
        match self {
            Paint::Solid(_) | Paint::Ink => None,
            Paint::Direct(values) | Paint::Mapped { values, .. } => Some(values),
        }
    }

    /// `seen` is the range of values in earlier frames, and is extended by this frame's.
    pub(super) fn colors(&self, seen: &mut Interval, ink: Rgb) -> Colors {
        let (values, map, range, is_log, label) = match self {
            Paint::Solid(color) => return Colors::Given(vec![*color]),
            Paint::Ink => return Colors::Given(vec![ink]),
            Paint::Direct(values) => {
                let color = |it: glam::DVec3| it.to_array().map(|part| (part * 255.0).round() as u8);
                return Colors::Given(triples(values).into_iter().map(color).collect());
            }
            Paint::Mapped { values, map, range, is_log, label } => (magnitudes(values), map, range, *is_log, label),
        };
        *seen = seen.including(values.iter().copied().filter(|&value| !is_log || value > 0.0));
        let range = match *range {
            Some([low, high]) => Interval { low, high },
            None if map.is_diverging && !is_log => seen.including([-seen.low, -seen.high]),
            None => *seen,
        };
        let level = |index| {
            map.gradient.eval_rational(if map.is_reversed { LEVELS - 1 - index } else { index }, LEVELS).as_array()
        };
        let axis = Axis::new(range, is_log);
        Colors::Mapped(values, ColorBar { levels: (0..LEVELS).map(level).collect(), axis, label: label.clone() })
    }
}

impl Colors {
    pub fn len(&self) -> usize {
        match self {
            Colors::Given(colors) => colors.len(),
            Colors::Mapped(values, _) => values.len(),
        }
    }

    pub fn bar(&self) -> Option<&ColorBar> {
        if let Colors::Mapped(_, bar) = self { Some(bar) } else { None }
    }

    pub fn tint(&self, index: usize) -> Tint {
        self.mix(std::iter::once((index, 1.0)))
    }

    /// The weighted sum of some elements.
    pub fn mix(&self, weights: impl Iterator<Item = (usize, f64)>) -> Tint {
        let last = self.len() - 1;
        match self {
            Colors::Given(colors) => weights.map(|(at, weight)| to_vector(colors[at.min(last)]) * weight as f32).sum(),
            Colors::Mapped(values, bar) => {
                let value: f64 = weights.map(|(at, weight)| values[at.min(last)] * weight).sum();
                // Infinities must stay apart from NaN when they are interpolated.
                Vec3::X * if value.is_nan() { f32::NAN } else { bar.axis.fraction(value).clamp(-1e6, 1e6) as f32 }
            }
        }
    }

    pub fn color(&self, tint: Tint) -> Rgb {
        match self {
            Colors::Given(_) => to_rgb(tint),
            Colors::Mapped(..) if tint.x.is_nan() => NAN_COLOR,
            Colors::Mapped(_, bar) => bar.levels[((tint.x * LEVELS as f32) as usize).min(LEVELS - 1)],
        }
    }
}

pub(super) fn to_vector(color: Rgb) -> Vec3 {
    Vec3::from_array(color.map(f32::from))
}

pub(super) fn to_rgb(color: Vec3) -> Rgb {
    (color + 0.5).to_array().map(|part| part as u8)
}
