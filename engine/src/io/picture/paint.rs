//! Colours, colour maps, and the scale under a picture.

use colorous::Gradient;

use super::Rgb;
use super::canvas::{Canvas, LETTER_WIDTH};
use crate::array::Buffer;
use crate::io::columns::{magnitudes, triples};
use crate::io::interval::Interval;

pub(super) const STRIP_HEIGHT: usize = 66;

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

    /// Draws the label, the step, the bar and its ticks, from the row `top` down.
    pub fn draw(&self, step: u64, top: usize, background: Rgb, canvas: &mut Canvas) {
        const MARGIN: usize = 20;
        let is_light = background.iter().map(|&part| u32::from(part)).sum::<u32>() > 384;
        let ink = if is_light { [40, 44, 52] } else { [214, 219, 227] };
        let (length, step) = (canvas.width.saturating_sub(2 * MARGIN).max(2), format!("step {step}"));
        let room = (length / LETTER_WIDTH).saturating_sub(step.len() + 2);
        let label: String = self.label.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(room).collect();
        canvas.write(&label, [MARGIN, top + 8], ink, background);
        canvas.write(&step, [(MARGIN + length).saturating_sub(step.len() * LETTER_WIDTH), top + 8], ink, background);
        for x in 0..length {
            (28..38).for_each(|y| canvas.set(MARGIN + x, top + y, self.level((x as f64 + 0.5) / length as f64)));
        }
        let mut free = 0;
        for (value, text) in self.range.ticks((length / 70).clamp(3, 10)) {
            let (x, width) =
                (MARGIN + (self.range.fraction(value) * (length - 1) as f64) as usize, text.len() * LETTER_WIDTH);
            let left = x.saturating_sub(width / 2).min(canvas.width.saturating_sub(width));
            (38..42).for_each(|y| canvas.set(x, top + y, ink));
            if left >= free {
                canvas.write(&text, [left, top + 44], ink, background);
                free = left + width + LETTER_WIDTH;
            }
        }
    }
}
