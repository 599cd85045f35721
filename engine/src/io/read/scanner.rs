//! A cursor over a file that may mix text with binary numbers. Its errors name the line, or the byte in a binary file.

use weft_kernels::Scalar;

use super::{excerpt, refuse};
use crate::error::{Error, Result};

#[derive(Clone)]
pub(super) struct Scanner<'a> {
    bytes: &'a [u8],
    position: usize,
    /// Where the latest item began.
    item_start: usize,
    /// Whether the words being read must stand on one line.
    is_in_row: bool,
    /// The format's name, for the advice in errors.
    format: &'static str,
    /// Whether errors name bytes, since lines cannot be counted.
    pub is_binary: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(bytes: &'a [u8], format: &'static str) -> Result<Scanner<'a>> {
        super::text(&bytes[..bytes.len().min(8)])?;
        let position = if bytes.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
        Ok(Scanner { bytes, position, item_start: position, is_in_row: false, format, is_binary: false })
    }

    /// A scanner from another position of the same file.
    pub fn at(&self, position: usize) -> Scanner<'a> {
        self.within(position..self.bytes.len())
    }

    /// A scanner of a range of the same file.
    pub fn within(&self, range: std::ops::Range<usize>) -> Scanner<'a> {
        Scanner { bytes: &self.bytes[..range.end], position: range.start, item_start: range.start, ..*self }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn item_start(&self) -> usize {
        self.item_start
    }

    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.position..]
    }

    /// An error about the latest item.
    pub fn error(&self, message: impl AsRef<str>) -> Error {
        self.error_at(self.item_start, message)
    }

    pub fn error_at(&self, position: usize, message: impl AsRef<str>) -> Error {
        let ends_line = |&at: &usize| match self.bytes[at] {
            b'\r' => self.bytes.get(at + 1) != Some(&b'\n'),
            byte => byte == b'\n',
        };
        let place = match self.is_binary {
            true => format!("byte {position}"),
            false => format!("line {}", 1 + (0..position.min(self.bytes.len())).filter(ends_line).count()),
        };
        refuse(format!("{place}: {}", message.as_ref()), format!("export it again as {}", self.format))
    }

    /// The error for finding `word`, which may be empty, where `what` was expected.
    pub fn unexpected(&self, what: &str, word: &[u8]) -> Error {
        match word {
            [] if self.is_in_row && !self.rest().is_empty() => self.error(format!("the line ends before {what}")),
            [] => self.error(format!("the data ends before {what}")),
            _ => self.error(format!("expected {what}, found `{}`", excerpt(&String::from_utf8_lossy(word)))),
        }
    }

    /// The next word. It is empty at the end of the file, or of a row.
    pub fn word(&mut self) -> &'a [u8] {
        let is_skipped = |byte: &&u8| byte.is_ascii_whitespace() && !(self.is_in_row && is_break(**byte));
        self.position += self.rest().iter().take_while(is_skipped).count();
        let rest = self.rest();
        let word = &rest[..rest.iter().position(u8::is_ascii_whitespace).unwrap_or(rest.len())];
        if !word.is_empty() {
            self.item_start = self.position;
        }
        self.position += word.len();
        word
    }

    pub fn peek(&self) -> &'a [u8] {
        self.clone().word()
    }

    /// Consumes the next word if it is this one, in any letter case.
    pub fn accept(&mut self, keyword: &str) -> bool {
        self.peek().eq_ignore_ascii_case(keyword.as_bytes()) && !self.word().is_empty()
    }

    pub fn expect(&mut self, keyword: &str) -> Result<()> {
        match self.word() {
            word if word.eq_ignore_ascii_case(keyword.as_bytes()) => Ok(()),
            word => Err(self.unexpected(&format!("`{keyword}`"), word)),
        }
    }

    /// The rest of the line, trimmed. Binary data may start after it.
    pub fn line(&mut self) -> &'a [u8] {
        let rest = self.rest();
        let len = rest.iter().position(|&byte| is_break(byte)).unwrap_or(rest.len());
        let line_break = if rest[len..].starts_with(b"\r\n") { 2 } else { usize::from(len < rest.len()) };
        self.position += len + line_break;
        rest[..len].trim_ascii()
    }

    /// Whether another word follows on this line.
    pub fn line_has_more(&self) -> bool {
        let next = self.rest().iter().find(|&&byte| is_break(byte) || !byte.is_ascii_whitespace());
        next.is_some_and(|&byte| !is_break(byte))
    }

    /// Moves to the next word, and stays on its line until `end_row`. A short line is then reported at the right line.
    pub fn start_row(&mut self) {
        self.position = self.bytes.len() - self.rest().trim_ascii_start().len();
        self.is_in_row = true;
    }

    pub fn end_row(&mut self) -> Result<()> {
        let surplus = self.word();
        self.is_in_row = false;
        if surplus.is_empty() { Ok(()) } else { Err(self.unexpected("the end of the line", surplus)) }
    }

    pub fn float(&mut self, what: &str) -> Result<f64> {
        let word = self.word();
        parse_float(word).ok_or_else(|| self.unexpected(what, word))
    }

    pub fn integer<T: TryFrom<i128>>(&mut self, what: &str) -> Result<T> {
        let word = self.word();
        parse_integer(word).and_then(|value| value.try_into().ok()).ok_or_else(|| self.unexpected(what, word))
    }

    pub fn take(&mut self, len: usize, what: &str) -> Result<&'a [u8]> {
        self.item_start = self.position;
        let taken = self.rest().get(..len).ok_or_else(|| self.error(format!("the data ends within {what}")))?;
        self.position += len;
        Ok(taken)
    }

    /// The bits of a binary number.
    pub fn bits(&mut self, scalar: Scalar, is_big_endian: bool, what: &str) -> Result<u64> {
        let bits = scalar.read(self.take(scalar.size(), what)?);
        Ok(if is_big_endian { bits.swap_bytes() >> (64 - 8 * scalar.size()) } else { bits })
    }
}

fn is_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn parse_integer(word: &[u8]) -> Option<i128> {
    if (1..=18).contains(&word.len()) && word.iter().all(u8::is_ascii_digit) {
        return Some(word.iter().fold(0, |value, digit| 10 * value + u64::from(digit - b'0')).into());
    }
    let whole_float = || parse_float(word).filter(|value| value.fract() == 0.0).map(|value| value as i128);
    str::from_utf8(word).ok()?.parse().ok().or_else(whole_float)
}

/// Also accepts Fortran's `1.5D+00`, and the `np.float64(1.5)` that meshio writes under NumPy 2.
fn parse_float(word: &[u8]) -> Option<f64> {
    let word = str::from_utf8(word).ok()?;
    word.parse().ok().or_else(|| {
        let wrapped = word.strip_prefix("np.").and_then(|call| call.split_once('(')?.1.strip_suffix(')'));
        wrapped.unwrap_or(word).replace(['d', 'D'], "e").parse().ok()
    })
}
