//! Laying out a page: the picture, and the title, stamp, axes and colour bars around it.

use std::io;

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::axis::Axis;
use super::color_bar::ColorBar;
use super::drawing::{Drawing, pixels, vector};
use super::page::{Figure, MAX_SIDE, Page};
use super::rect::Rect;
use super::ruler::{Ruler, Side};
use super::space::Space;
use crate::io::interval::Interval;

/// A horizontal colour bar needs about this width.
const MIN_STRIP_WIDTH: f64 = 320.0;

/// Colour bars are drawn upright beside the axes, unless the picture is this many times as wide as it is high.
const WIDE: f64 = 2.2;

/// The room for the axes of a 3-D picture, in ems.
const SPACE_MARGINS: Margins = Margins { before: DVec2::new(4.5, 0.5), after: DVec2::new(2.5, 3.0) };

/// What the layout needs to know of a picture.
pub(crate) struct Subject<'a> {
    /// Its preferred size in pixels. With 2-D axes, it keeps these proportions.
    pub natural_size: [usize; 2],
    /// Whether that is by default the size of the whole figure instead. This does not apply if it has 2-D axes.
    pub shares_natural_size: bool,
    /// For a flat picture, x at its left and right edges, and y at its bottom and top.
    pub extent: Option<[[f64; 2]; 2]>,
    pub space: Option<Space<'a>>,
    pub bars: Vec<ColorBar>,
}

/// The layout decisions of earlier frames. Margins only ever widen, which keeps an animation steady.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Layout {
    size: Option<[usize; 2]>,
    /// In quarters of an em: the overhang of the numbers on x, the width of those on y, and that of each bar's.
    #[serde(default)]
    numbers: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Margins {
    /// Left and top.
    before: DVec2,
    /// Right and bottom.
    after: DVec2,
}

/// The elements around the picture.
#[derive(Clone, Copy, Default)]
struct Parts<'a> {
    has_title: bool,
    has_stamp: bool,
    extent: Option<[[f64; 2]; 2]>,
    space: Option<&'a Space<'a>>,
    bars: &'a [ColorBar],
    are_bars_upright: bool,
}

impl Figure {
    /// Whether a picture has axes. A flat one must then fill its area, so that its extent lies on the edges.
    pub fn has_axes(&self) -> bool {
        self.has_ticks
    }

    /// `content` draws the picture itself, in an area of the size that it is given.
    pub fn draw(
        &self,
        subject: &Subject<'_>,
        layout: &mut Layout,
        content: impl FnOnce([usize; 2]) -> io::Result<Drawing>,
    ) -> io::Result<Drawing> {
        let (mut page, area) = self.surround(subject, layout);
        let mut marks = std::mem::take(&mut page.drawing.marks);
        page.drawing.inset(content(pixels(area.size()))?, area.min);
        page.drawing.marks.append(&mut marks);
        Ok(page.drawing)
    }

    /// Draws everything but the picture, and returns the area for the picture.
    fn surround(&self, subject: &Subject<'_>, layout: &mut Layout) -> (Page<'_>, Rect) {
        let natural = vector(subject.natural_size).max(DVec2::ONE);
        let mut page = Page::new(self, self.size.unwrap_or(subject.natural_size));
        let mut parts = Parts::wanted(self, subject);
        let size = self.size.or(layout.size).unwrap_or_else(|| {
            let margins = parts.margins(&page, natural, layout);
            let size = match parts.extent {
                None if subject.shares_natural_size => natural,
                _ => natural + margins.before + margins.after,
            };
            let has_text = parts.has_title || parts.has_stamp || !parts.bars.is_empty();
            let least = DVec2::X * if has_text { MIN_STRIP_WIDTH } else { 0.0 };
            *layout.size.insert(pixels(size.clamp(least, DVec2::splat(MAX_SIDE))))
        });
        page.drawing.size = size;
        let size = vector(size);
        // If the picture is too small for its colour bars, they are left out.
        if self.size.is_some() && size.y < 2.0 * parts.strips_height(&page) {
            parts.bars = &[];
            parts.has_stamp = self.shows_stamp == Some(true);
        }
        let area = parts.area(&page, natural, layout).unwrap_or_else(|| {
            if parts.has_title || self.has_ticks || self.shows_stamp == Some(true) {
                let message = format!("{} by {} pixels leave no room for the text", size.x, size.y);
                page.drawing.warn(message, "give a larger `size` or a smaller `font_size`");
            }
            parts = Parts::default();
            page.drawing.bounds()
        });
        parts.draw(&mut page, area, layout);
        (page, area)
    }
}

impl Layout {
    /// Records the current width of a set of tick labels, and returns the widest that they have been, in pixels.
    fn widen(&mut self, index: usize, width: f64, em: f64) -> f64 {
        self.numbers.resize(self.numbers.len().max(index + 1), 0);
        self.numbers[index] = self.numbers[index].max((4.0 * width / em).ceil() as u32);
        f64::from(self.numbers[index]) / 4.0 * em
    }
}

impl<'a> Parts<'a> {
    fn wanted(figure: &Figure, subject: &'a Subject<'a>) -> Parts<'a> {
        let bars = if figure.shows_scale { &subject.bars[..] } else { &[] };
        let extent = subject.extent.filter(|_| figure.has_ticks);
        let [width, height] = subject.natural_size.map(|length| length as f64);
        Parts {
            has_title: !figure.title.is_empty(),
            has_stamp: figure.shows_stamp.unwrap_or(!bars.is_empty()),
            extent,
            space: subject.space.as_ref().filter(|_| figure.has_ticks),
            bars,
            are_bars_upright: extent.is_some() && width < WIDE * height,
        }
    }

    fn strips_height(&self, page: &Page<'_>) -> f64 {
        if self.are_bars_upright { 0.0 } else { self.bars.len() as f64 * ColorBar::strip_height(page) }
    }

    /// A stamp that would be alone above the picture joins the first strip.
    fn is_stamp_in_strip(&self) -> bool {
        self.has_stamp && !self.has_title && !self.are_bars_upright && !self.bars.is_empty()
    }

    fn header_height(&self, page: &Page<'_>) -> f64 {
        let has_stamp = self.has_stamp && !self.is_stamp_in_strip();
        if self.has_title || has_stamp { page.header_height(has_stamp) } else { 0.0 }
    }

    fn rulers(&self, page: &Page<'_>, area: DVec2) -> Option<[Ruler; 2]> {
        let ruler = |[start, end]: [f64; 2], span: DVec2| {
            Ruler::new(page, Axis::new(Interval::default().including([start, end]), false), start > end, span)
        };
        self.extent.map(|[x, y]| [ruler(x, DVec2::X * area), ruler(y, DVec2::Y * area)])
    }

    fn bar_numbers(&self, page: &Page<'_>, index: usize, area: DVec2, layout: &mut Layout) -> f64 {
        layout.widen(2 + index, Ruler::new(page, self.bars[index].axis, false, DVec2::Y * area).widest(), page.em)
    }

    /// The room that is needed around an area of that size.
    fn margins(&self, page: &Page<'_>, area: DVec2, layout: &mut Layout) -> Margins {
        let em = page.em;
        let mut margins = Margins::default();
        if let Some([x, y]) = self.rulers(page, area) {
            margins.before.x = Ruler::thickness(page, layout.widen(1, y.widest(), em), label(page, 1));
            margins.before.y = em;
            margins.after.x = layout.widen(0, x.overhang(area.x), em).max(0.5 * em) + 0.7 * em;
            margins.after.y = Ruler::thickness(page, Ruler::number_height(page), label(page, 0));
        } else if self.space.is_some() {
            margins = Margins { before: SPACE_MARGINS.before * em, after: SPACE_MARGINS.after * em };
        }
        if self.are_bars_upright && !self.bars.is_empty() {
            let width =
                |index: usize| self.bars[index].upright_width(page, self.bar_numbers(page, index, area, layout));
            margins.after.x = (0..self.bars.len()).map(width).sum();
        }
        margins.before.y = margins.before.y.max(self.header_height(page));
        margins.after.y += self.strips_height(page);
        Margins { before: margins.before.round(), after: margins.after.round() }
    }

    /// Where the picture goes, if there is room. The ticks depend on the area and the area on their numbers, so a
    /// first guess is improved twice.
    fn area(&self, page: &Page<'_>, natural: DVec2, layout: &mut Layout) -> Option<Rect> {
        let size = page.drawing.bounds().max;
        let fitted = |room: DVec2| match self.extent {
            Some(_) => (natural * (room / natural).min_element()).round().max(DVec2::ONE),
            None => room,
        };
        let mut area = Rect::new(DVec2::ZERO, fitted(0.8 * size));
        for is_guess in [true, false, false] {
            let mut scratch = layout.clone();
            let margins = self.margins(page, area.size(), if is_guess { &mut scratch } else { layout });
            let room = size - margins.before - margins.after;
            let least = if self.has_title || page.figure.has_ticks { (2.0 * page.em).min(natural.y) } else { 1.0 };
            if room.min_element() < least.min(natural.x) {
                return None;
            }
            area = Rect::new(margins.before + ((room - fitted(room)) / 2.0).floor(), fitted(room));
        }
        Some(area)
    }

    fn draw(&self, page: &mut Page<'_>, area: Rect, layout: &mut Layout) {
        let width = page.drawing.bounds().max.x;
        let inset = (20.0 * ColorBar::strip_unit(page)).round();
        let mut ends = [inset, width - inset];
        if let Some([x, y]) = self.rulers(page, area.size()) {
            let pen = page.hairline();
            page.drawing.outline(area, pen);
            x.draw_beside(page, area, Side::Bottom, Ruler::number_height(page), label(page, 0));
            y.draw_beside(page, area, Side::Left, layout.widen(1, y.widest(), page.em), label(page, 1));
            ends = [area.min.x, area.max.x];
        } else if let Some(space) = self.space {
            space.draw_axes(page, area);
        }
        if self.header_height(page) > 0.0 {
            page.write_header(self.has_stamp && !self.is_stamp_in_strip(), ends, area.min.y);
        }
        let mut left = area.max.x;
        let mut top = area.max.y + self.margins(page, area.size(), layout).after.y - self.strips_height(page);
        // The room that is left below the label of x would be twice too much above a strip.
        top -= if self.extent.is_some() { (0.5 * page.em).round() } else { 0.0 };
        for (index, bar) in self.bars.iter().enumerate() {
            if self.are_bars_upright {
                let numbers = self.bar_numbers(page, index, area.size(), layout);
                bar.draw_upright(page, area, left, numbers);
                left += bar.upright_width(page, numbers);
            } else {
                bar.draw_strip(page, ends, top, index == 0 && self.is_stamp_in_strip());
                top += ColorBar::strip_height(page);
            }
        }
    }
}

fn label<'a>(page: &Page<'a>, axis: usize) -> &'a str {
    page.figure.labels[axis].as_deref().unwrap_or("")
}
