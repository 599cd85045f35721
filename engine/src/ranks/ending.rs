//! What a shard knows about how the other shards ended, and how a failure is sent.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use weft_kernels::{Diagnostic, Location, Source};

use crate::error::{Error, ErrorKind, Result};

const KINDS: [ErrorKind; 6] = [
    ErrorKind::Invalid,
    ErrorKind::StringUse,
    ErrorKind::Io,
    ErrorKind::Fault,
    ErrorKind::Device,
    ErrorKind::Cancelled,
];

#[derive(Default)]
pub(super) struct Endings {
    /// The shards that are known to have ended, each with its failure, if any.
    pub known: BTreeMap<usize, Option<Failure>>,
    /// Whether this shard was waiting for one that ended, so that its own failure is only a consequence.
    pub is_interrupted: bool,
    pub agreed: Option<Result<()>>,
}

/// An error, in a form that can be sent.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Failure {
    pub clock: u64,
    pub kind: usize,
    pub message: String,
    /// The path, the text and the first line of a source, a range of it, and a label.
    pub labels: Vec<(String, String, usize, Range<usize>, String)>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Failure {
    pub fn new(error: &Error, clock: u64) -> Failure {
        let Diagnostic { message, labels, notes, help, .. } = error.diagnostic().clone();
        let label = |(Location { source, range }, label): (Location, String)| {
            (source.path.clone(), source.text.clone(), source.first_line, range, label)
        };
        let kind = KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0);
        Failure { clock, kind, message, labels: labels.into_iter().map(label).collect(), notes, help }
    }

    pub fn into_error(self) -> Error {
        let labels = self.labels.into_iter().map(|(path, text, first_line, range, label)| {
            (Location::new(&Source::starting_at(path, text, first_line), range), label)
        });
        let error = Diagnostic::error(self.message);
        Error::new(
            KINDS[self.kind],
            Diagnostic { labels: labels.collect(), notes: self.notes, help: self.help, ..error },
        )
    }
}

impl Endings {
    pub fn refuse_after_end(&self) -> Result<()> {
        match &self.agreed {
            Some(Err(error)) => Err(error.clone()),
            None if !self.is_interrupted => Ok(()),
            _ => Err(diverged()),
        }
    }

    /// Records that a shard ended instead of sending the expected message.
    pub fn interrupt(&mut self, from: usize, bytes: &[u8]) -> Error {
        self.is_interrupted = true;
        self.note(from, bytes);
        diverged()
    }

    pub fn note(&mut self, from: usize, bytes: &[u8]) {
        self.known.insert(from, serde_json::from_slice(bytes).ok());
    }
}

pub(crate) fn diverged() -> Error {
    let error = Diagnostic::error("the shards have gone different ways");
    Error::new(ErrorKind::Fault, error.help("each must make the same calls in the same order, on the same input"))
}
