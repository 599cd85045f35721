//! A plot's legend, and finding a position for it that hides no data.

use glam::DVec2;

use super::color::mix;
use super::drawing::Pen;
use super::page::{Label, Page};
use super::rect::Rect;
use super::series::Look;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    /// Between the axes: (0, 0) is the top left corner, and (1, 1) the bottom right.
    Inside(DVec2),
    Above,
}

/// In the order in which they are tried.
pub(crate) const PLACES: [(&str, Place); 9] = [
    ("top right", Place::Inside(DVec2::new(1.0, 0.0))),
    ("top left", Place::Inside(DVec2::new(0.0, 0.0))),
    ("bottom right", Place::Inside(DVec2::new(1.0, 1.0))),
    ("bottom left", Place::Inside(DVec2::new(0.0, 1.0))),
    ("right", Place::Inside(DVec2::new(1.0, 0.5))),
    ("left", Place::Inside(DVec2::new(0.0, 0.5))),
    ("top", Place::Inside(DVec2::new(0.5, 0.0))),
    ("bottom", Place::Inside(DVec2::new(0.5, 1.0))),
    ("above", Place::Above),
];

/// Lengths in ems.
const TEXT_SIZE: f64 = 0.93;
const ROW: f64 = 1.45;
const KEY: f64 = 2.0;
const PADDING: f64 = 0.5;

pub(super) struct Entry<'a> {
    pub text: &'a str,
    pub look: &'a Look,
    pub has_errors: [bool; 2],
}

pub(super) struct Legend<'a> {
    entries: Vec<(Entry<'a>, Label)>,
    em: f64,
}

impl<'a> Legend<'a> {
    /// For a plot whose axes are that wide.
    pub fn new(page: &Page<'_>, entries: Vec<Entry<'a>>, width: f64) -> Legend<'a> {
        let room = width - (KEY + 5.0 * PADDING) * page.em;
        let with_label = |entry: Entry<'a>| {
            let label = page.label_within(entry.text, TEXT_SIZE, room);
            (entry, label)
        };
        Legend { entries: entries.into_iter().map(with_label).collect(), em: page.em }
    }

    /// The first position where it covers none of the segments, which represent everything that is drawn.
    pub fn free_place(&self, area: Rect, segments: &[[DVec2; 2]]) -> Place {
        let is_free = |place: &Place| match *place {
            Place::Inside(anchor) => {
                let frame = self.frame(area, anchor).grown(0.3 * self.em);
                let is_inside = area.contains(frame.min) && area.contains(frame.max);
                is_inside && segments.iter().all(|&ends| frame.clip(ends).is_none())
            }
            Place::Above => true,
        };
        PLACES.into_iter().map(|(_, place)| place).find(is_free).unwrap_or(Place::Above)
    }

    /// The room that it takes above axes of that width.
    pub fn height_above(&self, width: f64) -> f64 {
        self.flow(width).last().map_or(0.0, |last| (last.y + (ROW + 0.4) * self.em).round())
    }

    pub fn draw(&self, page: &mut Page<'_>, area: Rect, place: Place) {
        let corners: Vec<DVec2> = match place {
            Place::Above => {
                let origin = area.min - DVec2::Y * self.height_above(area.size().x);
                self.flow(area.size().x).iter().map(|offset| origin + offset).collect()
            }
            Place::Inside(anchor) => {
                let frame = self.frame(area, anchor);
                let background = page.figure.background;
                page.drawing.polygon(&frame.corners(), background);
                let pen = Pen { color: mix(background, page.ink, 0.25), ..page.hairline() };
                page.drawing.outline(frame, pen);
                let corner = |row: usize| frame.min + DVec2::new(PADDING, PADDING / 2.0 + row as f64 * ROW) * self.em;
                (0..self.entries.len()).map(corner).collect()
            }
        };
        for ((entry, label), corner) in self.entries.iter().zip(corners) {
            let key = Rect::new(corner + DVec2::new(0.0, ROW - 1.0) / 2.0 * self.em, DVec2::new(KEY, 1.0) * self.em);
            entry.look.draw_key(&mut page.drawing, key, entry.has_errors);
            page.write(label.clone(), DVec2::new(key.max.x + PADDING * self.em, key.centre().y), DVec2::new(0.0, 0.5));
        }
    }

    fn entry_width(&self, label: &Label) -> f64 {
        (KEY + PADDING) * self.em + label.extent().x
    }

    fn frame(&self, area: Rect, anchor: DVec2) -> Rect {
        let widest = self.entries.iter().map(|(_, label)| self.entry_width(label)).fold(0.0, f64::max);
        let size =
            DVec2::new(widest, 0.0) + DVec2::new(2.0 * PADDING, PADDING + self.entries.len() as f64 * ROW) * self.em;
        let room = area.grown(-0.7 * self.em);
        Rect::new((room.min + anchor * (room.size() - size)).round(), size.round())
    }

    /// The top left corner of each entry, when they are set in rows like words.
    fn flow(&self, width: f64) -> Vec<DVec2> {
        let mut next = DVec2::ZERO;
        let place = |(_, label): &(Entry<'_>, Label)| {
            if next.x > 0.0 && next.x + self.entry_width(label) > width {
                next = DVec2::new(0.0, next.y + ROW * self.em);
            }
            let corner = next;
            next.x += self.entry_width(label) + 1.4 * self.em;
            corner
        };
        self.entries.iter().map(place).collect()
    }
}
