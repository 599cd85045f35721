//! Warnings about rows that were skipped and could be data, or were read and could be something else.

use std::collections::BTreeMap;

use weft_kernels::Diagnostic;

const MOST_LINES_SHOWN: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Doubt {
    Title,
    Header,
    Numbering,
    Comment,
    HashInText,
    Blank,
    Total,
    Unlike,
}

impl Doubt {
    /// What became of the row, and what to do about it.
    fn text(self) -> (&'static str, &'static str) {
        match self {
            Doubt::Title => {
                ("skipped as a title, but could be data", "move it below the header, or put `# ` before it")
            }
            Doubt::Header => {
                ("taken as the header, but could be data", "add a header above it, or name its columns in `select`")
            }
            Doubt::Numbering => ("read as data, but could be the numbers of the columns", "if so, give them names"),
            Doubt::Comment => (
                "skipped as a comment, but could be data",
                "remove the row or its `#`, or put its first cell in quotes",
            ),
            Doubt::HashInText => {
                ("read as data, but could be a comment", "put its first cell in quotes, or move it above the header")
            }
            Doubt::Blank => {
                ("skipped as blank, but could be missing values", "remove it, or fill it in; `nan` is a number")
            }
            Doubt::Total => ("read as data, but could be a total of other rows", "if so, remove it"),
            Doubt::Unlike => ("read as data, but unlike the other rows", "if it holds units or a footer, remove it"),
        }
    }
}

/// The doubtful lines, grouped by kind so that each kind gets one warning however long the file is.
#[derive(Default)]
pub(super) struct Doubts(BTreeMap<Doubt, Vec<usize>>);

impl Doubts {
    pub fn add(&mut self, doubt: Doubt, line: usize) {
        self.0.entry(doubt).or_default().push(line);
    }

    /// `text` is the file's.
    pub fn warnings(self, text: &str) -> impl Iterator<Item = Diagnostic> {
        self.0.into_iter().map(move |(doubt, mut lines)| {
            lines.sort_unstable();
            lines.dedup();
            let (fate, help) = doubt.text();
            let mut warning = Diagnostic::warning(format!("line {} is {fate}", lines[0])).help(help);
            let first = crate::io::read::numbered_lines(text).nth(lines[0] - 1);
            if let Some((_, first)) = first.filter(|(_, first)| !first.trim().is_empty()) {
                warning = warning.note(format!("it starts `{}`", crate::io::read::excerpt(first)));
            }
            let others: Vec<_> = lines[1..].iter().take(MOST_LINES_SHOWN).map(|line| format!("line {line}")).collect();
            match lines.len() - 1 - others.len() {
                _ if others.is_empty() => warning,
                0 => warning.note(format!("the same goes for {}", others.join(", "))),
                more => warning.note(format!("the same goes for {} and {more} more", others.join(", "))),
            }
        })
    }
}
