//! Typesetting a line of text: superscripts and subscripts, and writing systems that run from right to left.

use glam::DVec2;
use unicode_bidi::{Level, ParagraphBidiInfo};

use super::font::{Font, Lettering};

/// More than the widest picture has room for.
const MAX_CHARACTERS: usize = 1000;

/// Superscripts and subscripts nested deeper than this would be illegible.
const MAX_DEPTH: usize = 3;

/// The size of a superscript or subscript, and how far below the baseline each is, in ems.
const SCRIPT_SCALE: f64 = 0.72;
const SUPERSCRIPT_DROP: f64 = -0.38;
const SUBSCRIPT_DROP: f64 = 0.18;

/// `^{..}` is a superscript and `_{..}` a subscript. Without braces, `^` and `_` are literal, so names such as `spin_x`
/// are unchanged.
pub(super) fn typeset(text: &str, font: &Font) -> Lettering {
    let plain = |letter: char| if letter.is_control() && letter.is_whitespace() { ' ' } else { letter };
    with_scripts(&text.chars().take(MAX_CHARACTERS).map(plain).collect::<String>(), font, 0)
}

fn with_scripts(mut text: &str, font: &Font, depth: usize) -> Lettering {
    let mut line = Lettering::default();
    // Where the last script started, and its drop.
    let mut previous: Option<DVec2> = None;
    while let Some(script) = first_script(text).filter(|_| depth < MAX_DEPTH) {
        line.append(in_reading_order(script.before, font));
        // In `x_{i}^{2}`, one stands above the other.
        let stacked = previous.filter(|previous| script.before.is_empty() && previous.y != script.drop);
        let at = DVec2::new(stacked.map_or(line.width, |previous| previous.x), script.drop);
        line.place(with_scripts(script.inside, font, depth + 1), at, SCRIPT_SCALE);
        previous = Some(at).filter(|_| stacked.is_none());
        text = script.after;
    }
    line.append(in_reading_order(text, font));
    line
}

struct Script<'a> {
    before: &'a str,
    inside: &'a str,
    after: &'a str,
    drop: f64,
}

fn first_script(text: &str) -> Option<Script<'_>> {
    let (open, _) = text.match_indices('{').find(|&(at, _)| text[..at].ends_with(['^', '_']))?;
    let mut depth = 0;
    let length = text[open..].find(|letter| {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        depth == 0
    })?;
    Some(Script {
        before: &text[..open - 1],
        inside: &text[open + 1..open + length],
        after: &text[open + length + 1..],
        drop: if text[..open].ends_with('^') { SUPERSCRIPT_DROP } else { SUBSCRIPT_DROP },
    })
}

/// Each word is shaped separately, so that it follows the rules of its own writing system.
fn in_reading_order(text: &str, font: &Font) -> Lettering {
    let mut line = Lettering::default();
    if text.is_empty() {
        return line;
    }
    let (levels, runs) = ParagraphBidiInfo::new(text, None).visual_runs(0..text.len());
    for run in runs {
        let is_right_to_left = levels.get(run.start).is_some_and(Level::is_rtl);
        let mut words: Vec<&str> = text[run].split_inclusive(' ').collect();
        if is_right_to_left {
            words.reverse();
        }
        words.iter().for_each(|word| line.append(font.word(word, is_right_to_left)));
    }
    line
}
