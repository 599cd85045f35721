//! Writing a drawing as SVG. Letters are written as outlines, so that the file looks the same everywhere. A transparent
//! copy of the text lies over them, so that it can be searched and selected.

use std::collections::HashMap;
use std::io::{self, Write};

use base64::Engine;
use glam::DVec2;
use tiny_skia::{Path, PathSegment, Point};

use super::color::Rgb;
use super::drawing::{Dash, Drawing, Mark, Pen, Text};
use super::font::OUTLINE_UNITS;
use crate::io::names::xml_text;

struct Svg<'a> {
    out: &'a mut dyn Write,
    /// The number of each glyph that has been defined, by its path data.
    glyphs: HashMap<String, usize>,
}

impl Drawing {
    pub fn write_svg(&self, out: &mut dyn Write) -> io::Result<()> {
        let [width, height] = self.size;
        writeln!(
            out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" xmlns:xlink=\"http://www.w3.org/1999/xlink\" width=\"{width}\" \
             height=\"{height}\" viewBox=\"0 0 {width} {height}\" font-family=\"DejaVu Sans, sans-serif\" \
             stroke-linejoin=\"round\">"
        )?;
        Svg { out, glyphs: HashMap::new() }.contents(self)
    }
}

impl Svg<'_> {
    /// All that follows the start tag.
    fn contents(&mut self, drawing: &Drawing) -> io::Result<()> {
        let [width, height] = drawing.size;
        writeln!(self.out, "<rect width=\"{width}\" height=\"{height}\" fill=\"{}\"/>", hex(drawing.background))?;
        drawing.marks.iter().try_for_each(|mark| self.mark(mark))?;
        writeln!(self.out, "</svg>")
    }

    fn mark(&mut self, mark: &Mark) -> io::Result<()> {
        let frame = |[x, y]: [usize; 2], [width, height]: [usize; 2]| {
            format!("x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\"")
        };
        match mark {
            Mark::Image(canvas, corner) => {
                let mut png = Vec::new();
                canvas.write_png(&mut png)?;
                let data = base64::engine::general_purpose::STANDARD.encode(png);
                let frame = frame(*corner, [canvas.width, canvas.height]);
                writeln!(self.out, "<image {frame} xlink:href=\"data:image/png;base64,{data}\"/>")
            }
            Mark::Inset(inner, corner) => {
                writeln!(self.out, "<svg {}>", frame(*corner, inner.size))?;
                self.contents(inner)
            }
            Mark::Line(line, pen) => {
                writeln!(self.out, "<polyline points=\"{}\" {} stroke-linecap=\"round\"/>", points(line), stroke(pen))
            }
            Mark::Rules(segments, pen) => {
                let data: Vec<String> = segments.iter().map(|ends| format!("M{}", points(ends))).collect();
                let cap = if pen.dash == Dash::Solid { "" } else { " stroke-linecap=\"round\"" };
                writeln!(self.out, "<path d=\"{}\" {}{cap}/>", data.concat(), stroke(pen))
            }
            Mark::Polygon(corners, color) => {
                writeln!(self.out, "<path d=\"M{}Z\" fill=\"{}\"/>", points(corners), hex(*color))
            }
            Mark::Disc(DVec2 { x, y }, radius, color) => {
                writeln!(self.out, "<circle cx=\"{x:.2}\" cy=\"{y:.2}\" r=\"{radius:.2}\" fill=\"{}\"/>", hex(*color))
            }
            Mark::Text(text) => self.text(text),
        }
    }

    fn text(&mut self, text: &Text) -> io::Result<()> {
        let Text { source, lettering, origin, size, .. } = text;
        let turn = if text.is_turned { " rotate(-90)" } else { "" };
        let style = format!("transform=\"translate({}){turn}\" fill=\"{}\"", points(&[*origin]), hex(text.color));
        // Where our fonts lack a letter, those of the program that shows the file may have it.
        let mut hidden = String::new();
        if lettering.missing.is_empty() {
            write!(self.out, "<g {style}>")?;
            for glyph in &lettering.glyphs {
                let number = self.define(&glyph.outline)?;
                let transform = format!(
                    "translate({}) scale({:.5})",
                    points(&[glyph.at * size]),
                    glyph.scale * size / OUTLINE_UNITS
                );
                write!(self.out, "<use xlink:href=\"#g{number}\" transform=\"{transform}\"/>")?;
            }
            writeln!(self.out, "</g>")?;
            hidden = format!(" fill-opacity=\"0\" textLength=\"{:.2}\"", lettering.width * size);
        }
        writeln!(self.out, "<text {style} font-size=\"{size:.2}\"{hidden}>{}</text>", xml_text(source))
    }

    /// Writes an outline at its first use, and returns its number.
    fn define(&mut self, outline: &Path) -> io::Result<usize> {
        let data = path_data(outline);
        if let Some(&number) = self.glyphs.get(&data) {
            return Ok(number);
        }
        let number = self.glyphs.len();
        write!(self.out, "<defs><path id=\"g{number}\" d=\"{data}\"/></defs>")?;
        self.glyphs.insert(data, number);
        Ok(number)
    }
}

fn path_data(outline: &Path) -> String {
    let command = |letter: char, points: &[Point]| {
        let points: Vec<String> = points.iter().map(|point| format!("{:.0},{:.0}", point.x, point.y)).collect();
        format!("{letter}{}", points.join(" "))
    };
    let commands = outline.segments().map(|segment| match segment {
        PathSegment::MoveTo(to) => command('M', &[to]),
        PathSegment::LineTo(to) => command('L', &[to]),
        PathSegment::QuadTo(control, to) => command('Q', &[control, to]),
        PathSegment::CubicTo(first, second, to) => command('C', &[first, second, to]),
        PathSegment::Close => command('Z', &[]),
    });
    commands.collect()
}

fn points(points: &[DVec2]) -> String {
    points.iter().map(|DVec2 { x, y }| format!("{x:.2},{y:.2}")).collect::<Vec<_>>().join(" ")
}

fn stroke(pen: &Pen) -> String {
    let mut attributes = format!("fill=\"none\" stroke=\"{}\" stroke-width=\"{:.2}\"", hex(pen.color), pen.width);
    let dashes: Vec<String> = pen.dashes().iter().map(|length| format!("{length:.2}")).collect();
    if !dashes.is_empty() {
        attributes += &format!(" stroke-dasharray=\"{}\"", dashes.join(" "));
    }
    if pen.opacity < 1.0 {
        attributes += &format!(" stroke-opacity=\"{:.2}\"", pen.opacity);
    }
    attributes
}

fn hex([red, green, blue]: Rgb) -> String {
    format!("#{red:02x}{green:02x}{blue:02x}")
}
