//! The appearance settings that all figures share, and the page that their text is written on.

use std::sync::Arc;

use glam::DVec2;

use super::color::{Rgb, ink};
use super::drawing::{Drawing, Mark, Pen, Text};
use super::font::{Font, Lettering};
use super::rect::Rect;
use super::typeset::typeset;

/// The size of text, in pixels, for which lines are one pixel wide.
pub(super) const USUAL_EM: f64 = 14.0;

/// The maximum width or height of a figure, in pixels.
pub(crate) const MAX_SIDE: f64 = 4096.0;

/// The height of capitals and digits, in ems. Text is aligned by it.
pub(super) const CAP_HEIGHT: f64 = 0.73;

/// In ems.
const TITLE_SIZE: f64 = 1.2;
const TITLE_LINE: f64 = 1.55;

const MAX_TITLE_LINES: usize = 4;

/// Text that is too long shrinks to at least this fraction of its size, and is then truncated.
const LEAST_SHRINK: f64 = 0.75;

/// The settings that a picture and a plot have in common, as evaluated for one frame.
#[derive(Clone)]
pub(crate) struct Figure {
    /// The size in pixels, including all the text.
    pub size: Option<[usize; 2]>,
    pub background: Rgb,
    pub font: Arc<Font>,
    /// In pixels. By default it follows the size of the figure.
    pub font_size: Option<f64>,
    pub title: String,
    /// Of x, y and z.
    pub labels: [Option<String>; 3],
    pub has_ticks: bool,
    pub shows_scale: bool,
    /// The time or the step.
    pub stamp: String,
    /// By default, a picture is stamped if it has a scale.
    pub shows_stamp: Option<bool>,
}

/// A drawing, and the style of its text.
pub(super) struct Page<'a> {
    pub figure: &'a Figure,
    pub drawing: Drawing,
    /// The size of ordinary text, in pixels. Every other length follows from it.
    pub em: f64,
    pub ink: Rgb,
}

/// A line of text that is ready to be written.
#[derive(Clone)]
pub(super) struct Label {
    source: String,
    lettering: Lettering,
    size: f64,
    is_turned: bool,
}

impl Label {
    /// This label, rotated to read upwards.
    pub fn turned(self) -> Label {
        Label { is_turned: true, ..self }
    }

    /// The width and height of its capitals on the page.
    pub fn extent(&self) -> DVec2 {
        let extent = DVec2::new(self.lettering.width, CAP_HEIGHT) * self.size;
        if self.is_turned { DVec2::new(extent.y, extent.x) } else { extent }
    }
}

impl<'a> Page<'a> {
    /// Chooses a text size that suits a figure of that size.
    pub fn new(figure: &'a Figure, size: [usize; 2]) -> Page<'a> {
        let side = ((size[0] * size[1]) as f64).sqrt();
        // A figure with no given size grows around its text.
        let least = if figure.size.is_some() { (side / 26.0).clamp(10.0, USUAL_EM) } else { USUAL_EM };
        let usual = least.max(side / 45.0).round();
        let em = figure.font_size.unwrap_or(usual);
        Page { figure, drawing: Drawing::new(size, figure.background), em, ink: ink(figure.background) }
    }

    /// The pen of axes and ticks, which is a whole number of pixels wide.
    pub fn hairline(&self) -> Pen {
        Pen::new(self.ink, (self.em / USUAL_EM).round().max(1.0))
    }

    /// The nearest coordinate along an axis at which a hairline is sharp. At an edge of the area, it meets the outline.
    pub fn snap_within(&self, coordinate: f64, area: Rect, axis: usize) -> f64 {
        let half = self.hairline().width / 2.0;
        match coordinate {
            _ if coordinate < area.min[axis] + 0.5 => area.min[axis] - half,
            _ if coordinate > area.max[axis] - 0.5 => area.max[axis] + half,
            _ => (coordinate - half).round() + half,
        }
    }

    /// A label whose font size is that many ems.
    pub fn label(&self, text: &str, ems: f64) -> Label {
        let lettering = typeset(text, &self.figure.font);
        Label { source: text.to_string(), lettering, size: ems * self.em, is_turned: false }
    }

    /// Like `label`, but shrunk or truncated to fit a length.
    pub fn label_within(&self, text: &str, ems: f64, room: f64) -> Label {
        let mut label = self.label(text, ems);
        let shrink = room.max(0.0) / label.extent().x;
        if shrink < 1.0 {
            label.size *= shrink.max(LEAST_SHRINK);
        }
        if shrink < LEAST_SHRINK {
            let ellipsis = typeset("…", &self.figure.font);
            let end = room / label.size - ellipsis.width;
            let kept = label.lettering.glyphs.iter().take_while(|glyph| glyph.at.x <= end).count().saturating_sub(1);
            label.lettering.width = label.lettering.glyphs.get(kept).map_or(0.0, |glyph| glyph.at.x);
            label.lettering.glyphs.truncate(kept);
            label.lettering.append(ellipsis);
        }
        label
    }

    /// `anchor` is the point of the label that is placed at `at`: (0, 0) for its top left corner, and (1, 1) for its
    /// bottom right. A label that would cross an edge of the page is moved inside.
    pub fn write(&mut self, label: Label, at: DVec2, anchor: DVec2) {
        let extent = label.extent();
        let corner = (at - anchor * extent).min(self.drawing.bounds().max - extent - 1.0).max(DVec2::ONE);
        // A baseline between two rows of pixels would blur.
        let origin = match label.is_turned {
            true => DVec2::new((corner.x + extent.x).round(), corner.y + extent.y),
            false => DVec2::new(corner.x, (corner.y + extent.y).round()),
        };
        if let Some(&letter) = label.lettering.missing.first() {
            let message = format!("the font has no `{}` (U+{:04X})", letter.escape_debug(), u32::from(letter));
            self.drawing.warn(message, "name a font file that has it, as in `font = \"NotoSansJP.otf\"`");
        }
        let Label { source, lettering, size, is_turned } = label;
        self.drawing.marks.push(Mark::Text(Text { source, lettering, origin, size, color: self.ink, is_turned }));
    }

    fn title_lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.figure.title.splitn(MAX_TITLE_LINES, '\n').filter(|_| !self.figure.title.is_empty())
    }

    /// The room that the title and a stamp take above the figure.
    pub fn header_height(&self, has_stamp: bool) -> f64 {
        match self.title_lines().count().max(usize::from(has_stamp)) {
            0 => 0.0,
            lines => ((0.8 + TITLE_LINE * lines as f64) * self.em).round(),
        }
    }

    /// Writes the title and a stamp above `bottom`, and between `ends` if there is room.
    pub fn write_header(&mut self, has_stamp: bool, ends: [f64; 2], bottom: f64) {
        let em = self.em;
        let whole = [0.5 * em, self.drawing.bounds().max.x - 0.5 * em];
        let stamp = has_stamp.then(|| self.label_within(&self.figure.stamp, 1.0, whole[1] - whole[0]));
        let reserved = stamp.as_ref().map_or(0.0, |stamp| stamp.extent().x + em);
        let lines: Vec<&str> = self.title_lines().collect();
        let widest = lines.iter().map(|line| self.label(line, TITLE_SIZE).extent().x).fold(0.0, f64::max);
        let [left, right] = if widest + reserved <= ends[1] - ends[0] { ends } else { whole };
        let baseline = bottom - 0.75 * em;
        let across = if has_stamp { 0.0 } else { 0.5 };
        for (above, line) in lines.iter().rev().enumerate() {
            let label = self.label_within(line, TITLE_SIZE, right - left - reserved);
            let at = DVec2::new(left + across * (right - left), baseline - above as f64 * TITLE_LINE * em);
            self.write(label, at, DVec2::new(across, 1.0));
        }
        if let Some(stamp) = stamp {
            self.write(stamp, DVec2::new(right, baseline), DVec2::ONE);
        }
    }
}
