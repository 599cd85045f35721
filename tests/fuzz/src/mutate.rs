//! Mutations that tend to keep a text's syntax, so that the input reaches the code behind the parser.

use std::collections::HashMap;
use std::ops::Range;

use fastrand::Rng;

use crate::spans::{Kind, Span, spans};

const LONGEST_PHRASE: usize = 160;

/// Repeated in proportion to how often they are to be changed.
const KINDS: [Kind; 20] = {
    use Kind::*;
    [
        Number, Number, Number, Operator, Name, Name, Keyword, Type, Type, Function, Member, Key, Operand, Operand,
        Operand, Operand, Item, Statement, Statement, Line,
    ]
};

const SMALL_NUMBERS: &str = "0 0 1 1 2 3 4 5 -1 -2 8 17 0.0 1.0 -0.5";
const EXTREME_NUMBERS: &str = "127 128 255 256 65535 65536 2147483647 2147483648 -2147483648 4294967295 4294967296 \
    9223372036854775807 -9223372036854775808 18446744073709551615 170141183460469231731687303715884105727 \
    1e19 1e39 1e308 1e999 1e-320 -0.0 nan inf";

/// The distinct phrases of a text, by kind.
pub struct Vocabulary(HashMap<Kind, Vec<Vec<u8>>>);

impl Vocabulary {
    pub fn new(text: &[u8]) -> Vocabulary {
        let mut phrases: HashMap<Kind, Vec<Vec<u8>>> = HashMap::new();
        for span in spans(text).into_iter().filter(|span| span.range.len() <= LONGEST_PHRASE) {
            phrases.entry(span.kind).or_default().push(text[span.range].to_vec());
        }
        for list in phrases.values_mut() {
            list.sort();
            list.dedup();
        }
        Vocabulary(phrases)
    }

    /// Replaces, wraps, inserts or removes one span. It gives `None` if the text has nothing to change.
    pub fn mutate(&self, text: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
        let text = Parsed::new(text);
        let (kind, old) = (0..8).find_map(|_| {
            let kind = *random.choice(&KINDS)?;
            Some((kind, text.choose(kind, random)?))
        })?;
        let phrase = self.phrase(kind, &text, random)?;
        let new = match (kind, random.u32(..4)) {
            (Kind::Item | Kind::Statement | Kind::Line, 0) => Vec::new(),
            (Kind::Item | Kind::Statement | Kind::Line, 1 | 2) => [&phrase, &text.bytes[old.clone()]].concat(),
            (Kind::Operand, 0 | 1) => {
                let wrapper = Parsed::new(&phrase);
                let hole = wrapper.choose(Kind::Name, random).unwrap_or_default();
                wrapper.replace(hole, &text.bytes[old.clone()])
            }
            _ => phrase,
        };
        Some(text.replace(old, &new))
    }

    /// A phrase of that kind, from the text itself or from the vocabulary.
    fn phrase(&self, kind: Kind, text: &Parsed<'_>, random: &mut Rng) -> Option<Vec<u8>> {
        if kind == Kind::Number {
            let numbers = if random.u32(..3) == 0 { EXTREME_NUMBERS } else { SMALL_NUMBERS };
            return random.choice(Vec::from_iter(numbers.split(' '))).map(Vec::from);
        }
        let percent_own = if kind == Kind::Name { 85 } else { 35 };
        match self.0.get(&kind).filter(|_| random.u32(..100) >= percent_own) {
            Some(phrases) if kind == Kind::Name => random.choice(phrases).cloned(),
            Some(phrases) => Some(with_names_of(text, random.choice(phrases)?, random)),
            None => text.choose(kind, random).map(|range| text.bytes[range].to_vec()),
        }
    }
}

/// The phrase with most of its variables renamed to those of `text`, where they then have a meaning.
fn with_names_of(text: &Parsed<'_>, phrase: &[u8], random: &mut Rng) -> Vec<u8> {
    let spans = spans(phrase);
    let mut new_names: HashMap<&[u8], &[u8]> = HashMap::new();
    // What the phrase declares keeps its name.
    for key in spans.iter().filter(|span| span.kind == Kind::Key) {
        new_names.insert(&phrase[key.range.clone()], &phrase[key.range.clone()]);
    }
    let mut renamed = phrase.to_vec();
    for span in spans.iter().rev().filter(|span| span.kind == Kind::Name) {
        let name = &phrase[span.range.clone()];
        let is_variable = !matches!(name, b"true" | b"false" | b"_") && name.len() < phrase.len();
        let is_macro_or_path = matches!(phrase.get(span.range.end), Some(b'!' | b':'));
        if is_variable && !is_macro_or_path {
            let choose = || text.choose(Kind::Name, random).map_or(name, |range| &text.bytes[range]);
            renamed.splice(span.range.clone(), new_names.entry(name).or_insert_with(choose).iter().copied());
        }
    }
    if random.u32(..8) == 0 { phrase.to_vec() } else { renamed }
}

struct Parsed<'a> {
    bytes: &'a [u8],
    spans: Vec<Span>,
}

impl Parsed<'_> {
    fn new(bytes: &[u8]) -> Parsed<'_> {
        Parsed { bytes, spans: spans(bytes) }
    }

    fn choose(&self, kind: Kind, random: &mut Rng) -> Option<Range<usize>> {
        let candidates: Vec<&Span> = self.spans.iter().filter(|span| span.kind == kind).collect();
        random.choice(candidates).map(|span| span.range.clone())
    }

    fn replace(&self, range: Range<usize>, new: &[u8]) -> Vec<u8> {
        [&self.bytes[..range.start], new, &self.bytes[range.end..]].concat()
    }
}
