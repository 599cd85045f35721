//! Colours and colour maps.

use colorous::Gradient;

use super::Rgb;
use crate::array::Buffer;
use crate::io::columns::{magnitudes, triples};
use crate::io::figure::{Axis, ColorBar};
use crate::io::interval::Interval;

/// With the lettering, this many colours fit a GIF's palette exactly.
const LEVELS: usize = 231;

/// No colour map has it.
const NAN_COLOR: Rgb = [255, 0, 255];

#[derive(Clone, Copy)]
pub(crate) struct Colormap {
    pub name: &'static str,
    gradient: Gradient,
    is_reversed: bool,
    /// Whether its middle stands for zero, unless a range says otherwise.
    is_diverging: bool,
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
    /// Red, green and blue from 0 to 1.
    Direct(Buffer),
    Mapped {
        values: Buffer,
        map: Colormap,
        range: Option<[f64; 2]>,
        label: String,
    },
}

/// A layer's paint, ready to look up. One value serves every element.
pub(super) enum Colors<'a> {
    Given(Vec<Rgb>),
    Mapped(Vec<f64>, Scale<'a>),
}

pub(super) struct Scale<'a> {
    levels: Vec<Rgb>,
    range: Interval,
    label: &'a str,
}

impl Paint {
    pub(crate) fn values(&self) -> Option<&Buffer> {
        match self {
            Paint::Solid(_) => None,
            Paint::Direct(values) | Paint::Mapped { values, .. } => Some(values),
        }
    }

    /// `seen` is the range of earlier frames, and takes in this one's.
    pub(super) fn colors(&self, seen: &mut Interval) -> Colors<'_> {
        let (values, map, range, label) = match self {
            Paint::Solid(color) => return Colors::Given(vec![*color]),
            Paint::Direct(values) => {
                let color = |it: glam::DVec3| it.to_array().map(|part| (part * 255.0).round() as u8);
                return Colors::Given(triples(values).into_iter().map(color).collect());
            }
            Paint::Mapped { values, map, range, label } => (magnitudes(values), map, range, label),
        };
        *seen = seen.including(values.iter().copied());
        let range = match *range {
            Some([low, high]) => Interval { low, high },
            None if map.is_diverging => seen.including([-seen.low, -seen.high]),
            None => *seen,
        };
        let level = |index| {
            map.gradient.eval_rational(if map.is_reversed { LEVELS - 1 - index } else { index }, LEVELS).as_array()
        };
        Colors::Mapped(values, Scale { levels: (0..LEVELS).map(level).collect(), range: range.or_wider(), label })
    }
}

impl Colors<'_> {
    pub fn len(&self) -> usize {
        match self {
            Colors::Given(colors) => colors.len(),
            Colors::Mapped(values, _) => values.len(),
        }
    }

    pub fn of(&self, index: usize) -> Rgb {
        let index = index.min(self.len() - 1);
        match self {
            Colors::Given(colors) => colors[index],
            Colors::Mapped(values, scale) => scale.color(values[index]),
        }
    }

    pub fn scale(&self) -> Option<&Scale<'_>> {
        if let Colors::Mapped(_, scale) = self { Some(scale) } else { None }
    }
}

impl Scale<'_> {
    pub fn color(&self, value: f64) -> Rgb {
        if value.is_nan() { NAN_COLOR } else { self.level(self.range.fraction(value)) }
    }

    fn level(&self, fraction: f64) -> Rgb {
        self.levels[((fraction * LEVELS as f64) as usize).min(LEVELS - 1)]
    }

    pub fn bar(&self) -> ColorBar {
        ColorBar { levels: self.levels.clone(), axis: Axis::new(self.range, false), label: self.label.to_string() }
    }
}
