//! The `[expect]` table: what a scene must print, or how it must fail.

use super::document::{Document, Node, SceneFile};
use super::extends::with_bases;
use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct Expectation {
    printed: Option<String>,
    /// The expected exit status, where 0 is success. If it is `None` and there are `words`, any failure will do.
    pub status: Option<u8>,
    words: Vec<String>,
}

impl Expectation {
    /// Reads only `[expect]`, since the rest of the scene may be wrong on purpose, even its `extends`.
    pub fn of(scene: &SceneFile) -> Result<Expectation> {
        let files = with_bases(scene.clone()).unwrap_or_else(|_| vec![scene.clone()]);
        for file in files.iter().rev() {
            if let Some(table) = Document::parse(file)?.root().get("expect") {
                return Expectation::read(&table);
            }
        }
        Ok(Expectation::default())
    }

    pub fn read(node: &Node<'_>) -> Result<Expectation> {
        let table = node.table(&["printed", "status", "message"])?;
        let strings =
            |node: &Node<'_>| Ok(node.texts()?.iter().map(|text| text.as_str().to_string()).collect::<Vec<_>>());
        let status = table.read("status", |status| match status.count() {
            Ok(status @ 0..=3) => Ok(status as u8),
            _ => Err(status.expected("0, 1, 2 or 3")),
        })?;
        let words = table.read("message", |message| match (status, message.as_str()) {
            (Some(0), _) => {
                Err(message.error("a scene that succeeds has no message", "expect a `status` of 1, 2 or 3"))
            }
            (_, Some(words)) => Ok(words.split_whitespace().map(str::to_string).collect()),
            (_, None) => strings(message),
        })?;
        let printed = table.read("printed", strings)?.map(|lines| lines.join("\n"));
        Ok(Expectation { printed, status, words: words.unwrap_or_default() })
    }

    /// Describes how a run fails to meet this expectation, if it does. Expected words are not matched against the
    /// scene's own `path` in a message.
    pub fn shortfall(&self, errors: &[Error], printed: &str, path: &str) -> Option<String> {
        let status = errors.last().map_or(0, Error::exit_status);
        let message = errors.iter().map(Error::to_string).collect::<Vec<_>>().join("\n");
        let must_fail = self.status.map_or(!self.words.is_empty(), |status| status != 0);
        match (must_fail, status) {
            (false, 1..) => return Some(message),
            (true, 0) => return Some("the scene was expected to fail, but it succeeded".to_string()),
            _ => {}
        }
        if let Some(expected) = self.status.filter(|&expected| expected != status) {
            return Some(format!("expected status {expected}, found {status}:\n{message}"));
        }
        let searched = message.replace(path, "");
        if let Some(word) = self.words.iter().find(|word| !searched.contains(word.as_str())) {
            return Some(format!("the message lacks {word:?}:\n{message}"));
        }
        let expected: Vec<&str> = self.printed.as_ref()?.lines().collect();
        let found: Vec<&str> = printed.lines().collect();
        let line = (0..expected.len().max(found.len())).find(|&line| expected.get(line) != found.get(line))?;
        let show = |lines: &[&str]| lines.get(line).map_or("nothing more".to_string(), |line| format!("`{line}`"));
        let number = line + 1;
        let expected = show(&expected);
        let found = show(&found);
        Some(format!("the printed text differs on line {number}:\nexpected {expected}\n   found {found}"))
    }
}
