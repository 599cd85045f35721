//! Fonts, and shaping a word into the outlines of its glyphs.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use glam::DVec2;
use harfrust::font::glyph::outline::{DrawMemory, DrawOptions, PathElement};
use harfrust::{Buffer, Direction, GlyphId, ShapeOptions, ShaperFont};
use tiny_skia::{Path, PathBuilder, Transform};

/// The size of an em in an outline.
pub(super) const OUTLINE_UNITS: f64 = 1000.0;

/// The size of the cache of shaped words. The frames of an animation repeat the same words.
const MAX_REMEMBERED: usize = 1024;

/// The built-in DejaVu Sans, or a user's font with DejaVu Sans as its fallback.
pub(crate) struct Font {
    /// Each character is taken from the first face that has it.
    faces: Vec<harfrust::Font>,
    /// The cache of shaped words, keyed by their text and whether it runs from right to left.
    words: Mutex<HashMap<(String, bool), Lettering>>,
}

/// Glyphs along a baseline. Lengths are in ems, and y is downwards.
#[derive(Clone, Default)]
pub(super) struct Lettering {
    pub glyphs: Vec<Glyph>,
    pub width: f64,
    /// The characters that no face has. Each is drawn as a box.
    pub missing: Vec<char>,
}

#[derive(Clone)]
pub(super) struct Glyph {
    pub outline: Arc<Path>,
    pub at: DVec2,
    pub scale: f64,
}

impl Lettering {
    pub fn append(&mut self, other: Lettering) {
        self.place(other, DVec2::new(self.width, 0.0), 1.0);
    }

    /// Adds other lettering, scaled, with its baseline starting at `at`.
    pub fn place(&mut self, other: Lettering, at: DVec2, scale: f64) {
        let moved = |glyph: Glyph| Glyph { at: at + glyph.at * scale, scale: glyph.scale * scale, ..glyph };
        self.glyphs.extend(other.glyphs.into_iter().map(moved));
        self.width = self.width.max(at.x + other.width * scale);
        self.missing.extend(other.missing);
    }
}

impl Font {
    pub fn built_in() -> Arc<Font> {
        static FONT: LazyLock<Arc<Font>> = LazyLock::new(|| Font::with(None));
        FONT.clone()
    }

    /// Reads a TrueType or OpenType file, or the first font of a collection.
    pub fn load(path: &std::path::Path) -> io::Result<Arc<Font>> {
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("it is not a file"));
        }
        match harfrust::Font::new(std::fs::read(path)?, 0).filter(|face| face.units_per_em() > 0) {
            Some(face) if face.outline_glyphs().is_empty() => Err(io::Error::other("the font has no outlines")),
            Some(face) => Ok(Font::with(Some(face))),
            None => Err(io::Error::other("it is not a TrueType or OpenType font")),
        }
    }

    fn with(own: Option<harfrust::Font>) -> Arc<Font> {
        let built_in = harfrust::Font::new(dejavu::sans::regular(), 0).expect("the built-in font is valid");
        Arc::new(Font { faces: own.into_iter().chain([built_in]).collect(), words: Mutex::default() })
    }

    pub(super) fn word(&self, word: &str, is_right_to_left: bool) -> Lettering {
        let mut words = self.words.lock().unwrap_or_else(PoisonError::into_inner);
        if words.len() >= MAX_REMEMBERED {
            words.clear();
        }
        let shape_word = || {
            let letters: Vec<(char, usize)> = word.chars().map(|letter| (letter, self.face_of(letter))).collect();
            let mut runs: Vec<_> = letters.chunk_by(|a, b| a.1 == b.1).collect();
            if is_right_to_left {
                runs.reverse();
            }
            let mut lettering = Lettering::default();
            for run in runs {
                let text: String = run.iter().map(|(letter, _)| letter).collect();
                lettering.append(shape(&self.faces[run[0].1], &text, is_right_to_left));
            }
            lettering
        };
        words.entry((word.to_string(), is_right_to_left)).or_insert_with(shape_word).clone()
    }

    fn face_of(&self, letter: char) -> usize {
        let has_letter = |face: &harfrust::Font| face.charmap().map_unicode(letter).is_some();
        self.faces.iter().position(has_letter).unwrap_or(self.faces.len() - 1)
    }
}

/// Applies the face's kerning, ligatures and placing of accents.
fn shape(face: &harfrust::Font, text: &str, is_right_to_left: bool) -> Lettering {
    let mut buffer = Buffer::new();
    buffer.push_str(text);
    buffer.set_direction(if is_right_to_left { Direction::RightToLeft } else { Direction::LeftToRight });
    buffer.guess_segment_properties();
    if harfrust::shape(&ShaperFont::new(face), &mut buffer, ShapeOptions::new()).is_err() {
        return Lettering { missing: text.chars().collect(), ..Lettering::default() };
    }
    let mut lettering = Lettering::default();
    let em = f64::from(face.units_per_em());
    for (glyph, position) in buffer.glyph_infos().iter().zip(buffer.glyph_positions()) {
        let offset = DVec2::new(f64::from(position.x_offset), -f64::from(position.y_offset)) / em;
        if let Some(outline) = outline(face, GlyphId::new(glyph.glyph_id)) {
            let at = DVec2::new(lettering.width, 0.0) + offset;
            lettering.glyphs.push(Glyph { outline: Arc::new(outline), at, scale: 1.0 });
        }
        lettering.width += f64::from(position.x_advance) / em;
    }
    // Ask the shaper first, so that characters that are never drawn, such as joiners, are not reported as missing.
    if buffer.glyph_infos().iter().any(|glyph| glyph.glyph_id == GlyphId::NOTDEF.to_u32()) {
        lettering.missing = text.chars().filter(|&letter| face.charmap().map_unicode(letter).is_none()).collect();
    }
    lettering
}

/// `None` for a glyph without an outline, such as a space.
fn outline(face: &harfrust::Font, glyph: GlyphId) -> Option<Path> {
    let mut elements: Vec<PathElement> = Vec::new();
    face.outline_glyphs().get(glyph)?.draw(&DrawOptions::new(), DrawMemory::Scratch, &mut elements).ok()?;
    let mut path = PathBuilder::new();
    for element in elements {
        match element {
            PathElement::MoveTo { x, y } => path.move_to(x, y),
            PathElement::LineTo { x, y } => path.line_to(x, y),
            PathElement::QuadTo { cx0, cy0, x, y } => path.quad_to(cx0, cy0, x, y),
            PathElement::CurveTo { cx0, cy0, cx1, cy1, x, y } => path.cubic_to(cx0, cy0, cx1, cy1, x, y),
            PathElement::Close => path.close(),
        }
    }
    let scale = OUTLINE_UNITS as f32 / f32::from(face.units_per_em());
    path.finish()?.transform(Transform::from_scale(scale, -scale))
}
