//! Finds the parts of a text that a mutation can exchange. It knows only words, numbers and brackets, so it serves
//! kernels, TOML, the expressions in TOML's strings, and mesh files alike.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Number,
    Operator,
    /// A word that is none of the next five.
    Name,
    Keyword,
    Type,
    Function,
    /// A word after a dot.
    Member,
    /// A word before a `=` or a `:`.
    Key,
    /// A word, a number or a pair of brackets, with the calls, indices and members that follow it.
    Operand,
    /// An item of a list, with its comma.
    Item,
    /// With its semicolon.
    Statement,
    /// With its line break.
    Line,
}

pub struct Span {
    pub kind: Kind,
    pub range: Range<usize>,
}

const KEYWORDS: &str = "as break const continue else enum fn for if impl in let loop match mod mut pub return struct \
    type use while";
const SCALARS: &str = "bool i8 i16 i32 i64 u8 u16 u32 u64 usize f16 f32 f64";

/// The state within one pair of brackets: where its unfinished parts start.
#[derive(Default)]
struct Level {
    operand: Option<usize>,
    item: usize,
    statement: usize,
}

pub fn spans(text: &[u8]) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut add = |kind, range| spans.push(Span { kind, range });
    let mut level = Level::default();
    let mut outer_levels = Vec::new();
    let mut line = 0;
    let mut start = 0;
    while start < text.len() {
        let (kind, end) = token(text, start);
        let continues_operand = kind == Some(Kind::Member) || matches!(&text[start..end], b"." | b"(" | b"[");
        if !continues_operand && let Some(operand) = level.operand.take() {
            add(Kind::Operand, operand..start);
        }
        match (kind, text[start]) {
            (Some(Kind::Number | Kind::Name | Kind::Function), _) => level.operand = Some(start),
            (None, bracket @ (b'(' | b'[' | b'{')) => {
                if bracket != b'{' {
                    level.operand.get_or_insert(start);
                }
                outer_levels.push(std::mem::replace(&mut level, Level { operand: None, item: end, statement: end }));
            }
            (None, b')' | b']' | b'}') => level = outer_levels.pop().unwrap_or_default(),
            (None, b',') => add(Kind::Item, std::mem::replace(&mut level.item, end)..end),
            (None, b';') => add(Kind::Statement, std::mem::replace(&mut level.statement, end)..end),
            (None, b'\n') => add(Kind::Line, std::mem::replace(&mut line, end)..end),
            _ => {}
        }
        if let Some(kind) = kind {
            add(kind, start..end);
        }
        start = end;
    }
    if let Some(operand) = level.operand {
        add(Kind::Operand, operand..text.len());
    }
    spans
}

/// The kind and the end of the token at `start`. A byte that is no word, number or operator has no kind.
fn token(text: &[u8], start: usize) -> (Option<Kind>, usize) {
    let skip = |from: usize, is_part: fn(&u8) -> bool| from + text[from..].iter().take_while(|it| is_part(it)).count();
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let is_operator = |byte: &u8| b"+-*/%<>=!&|^".contains(byte);
    match &text[start..] {
        [b'0'..=b'9', ..] => {
            let end = skip(start, is_word);
            let has_fraction = matches!(text[end..], [b'.', b'0'..=b'9', ..]);
            (Some(Kind::Number), if has_fraction { skip(end + 1, is_word) } else { end })
        }
        [byte, ..] if is_word(byte) => {
            let end = skip(start, is_word);
            (Some(word_kind(&text[..start], &text[start..end], &text[end..])), end)
        }
        [b'.', b'.', ..] => (None, start + 2),
        // A change to an assignment, or to the brackets of a generic type, is only a syntax error.
        [b'=', b' ' | b'"', ..] => (None, start + 1),
        [b'<' | b'>', ..] if !text[..start].ends_with(b" ") => (None, start + 1),
        [byte, ..] if is_operator(byte) => (Some(Kind::Operator), skip(start, is_operator)),
        _ => (None, start + 1),
    }
}

fn word_kind(before: &[u8], word: &[u8], after: &[u8]) -> Kind {
    let is_among = |words: &str| words.split(' ').any(|known| known.as_bytes() == word);
    if before.ends_with(b".") && !before.ends_with(b"..") {
        Kind::Member
    } else if after.starts_with(b" = ") || after.starts_with(b"=\"") || after.starts_with(b": ") {
        Kind::Key
    } else if word[0].is_ascii_uppercase() || is_among(SCALARS) {
        Kind::Type
    } else if is_among(KEYWORDS) {
        Kind::Keyword
    } else if after.starts_with(b"(") {
        Kind::Function
    } else {
        Kind::Name
    }
}
