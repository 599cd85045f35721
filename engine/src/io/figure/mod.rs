//! Figures: the text, axes and scales around a picture, and plots.
//!
//! Each is first a [`Drawing`], a list of marks, which then becomes pixels or SVG.

mod axis;
mod canvas;
mod chart;
mod color;
mod color_bar;
mod drawing;
mod font;
mod layout;
mod legend;
mod page;
mod palette;
mod rasterise;
mod rect;
mod ruler;
mod series;
mod space;
mod svg;
mod typeset;

pub(crate) use self::axis::{Axis, short_number};
pub(crate) use self::canvas::Canvas;
pub(crate) use self::chart::{Chart, Scale};
pub(crate) use self::color::{Rgb, ink};
pub(crate) use self::color_bar::ColorBar;
pub(crate) use self::drawing::{Drawing, Pen, Warning};
pub(crate) use self::font::Font;
pub(crate) use self::layout::{Layout, Subject};
pub(crate) use self::legend::{PLACES, Place};
pub(crate) use self::page::{Figure, MAX_SIDE};
pub(crate) use self::series::{LINES, MARKERS, Samples, Style};
pub(crate) use self::space::{Space, box_corners};
