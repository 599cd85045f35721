//! How shards end, and agree on why.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};
use weft_kernels::{Diagnostic, Location, Source};

use super::{Rank, Topic, diverged};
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
    /// The shards that are known to have ended, each with its own failure.
    known: BTreeMap<usize, Option<Failure>>,
    /// Whether this one has been waiting for one of them, and so fails through no fault of its own.
    is_interrupted: bool,
    agreed: Option<Result<()>>,
}

/// An error, in a form that can be sent.
#[derive(Clone, Serialize, Deserialize)]
struct Failure {
    clock: u64,
    kind: usize,
    message: String,
    /// The path, the text and the first line of a source, a range of it, and a label.
    labels: Vec<(String, String, usize, Range<usize>, String)>,
    notes: Vec<String>,
    help: Option<String>,
}

impl Failure {
    fn new(error: &Error, clock: u64) -> Failure {
        let Diagnostic { message, labels, notes, help, .. } = error.diagnostic().clone();
        let label = |(Location { source, range }, label): (Location, String)| {
            (source.path.clone(), source.text.clone(), source.first_line, range, label)
        };
        let kind = KINDS.iter().position(|&kind| kind == error.kind()).unwrap_or(0);
        Failure { clock, kind, message, labels: labels.into_iter().map(label).collect(), notes, help }
    }

    fn into_error(self) -> Error {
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

    /// Notes an ending that came in place of a message.
    pub fn interrupt(&mut self, from: usize, bytes: &[u8]) -> Error {
        self.is_interrupted = true;
        self.note(from, bytes);
        diverged()
    }

    fn note(&mut self, from: usize, bytes: &[u8]) {
        self.known.insert(from, serde_json::from_slice(bytes).ok());
    }
}

impl Rank {
    /// Ends this shard, waits until all have ended, and gives the earliest failure of any. Nothing can be sent afterwards.
    pub fn end(&self, error: Option<&Error>) -> Result<()> {
        let mut endings = self.endings();
        if endings.agreed.is_none() {
            let clock = if endings.is_interrupted { u64::MAX } else { self.0.clock.load(Relaxed) };
            let error = error.cloned().or(endings.is_interrupted.then(diverged));
            let failure = error.map(|error| Failure::new(&error, clock));
            let encode = |failure: Option<&Failure>| {
                [serde_json::json!(failure).to_string().into_bytes(), vec![Topic::End as u8]].concat()
            };
            // Only the first shard shows it, and a thousand would otherwise each get a thousand sources.
            let brief = failure.clone().map(|failure| Failure { labels: Vec::new(), ..failure });
            let (whole, brief) = (encode(failure.as_ref()), encode(brief.as_ref()));
            let others = (0..self.count()).filter(|&other| other != self.index());
            let messages = others.map(|other| (other, if other == 0 { &whole } else { &brief }.clone()));
            endings.known.insert(self.index(), failure);
            let transport = &self.0.transport;
            transport.send(messages.collect(), &mut || {
                while endings.known.len() < self.count() {
                    let (from, mut bytes) = transport.receive(None);
                    if bytes.pop() == Some(Topic::End as u8) {
                        endings.note(from, &bytes);
                    }
                }
            });
            let earliest =
                std::mem::take(&mut endings.known).into_values().flatten().min_by_key(|failure| failure.clock);
            endings.agreed = Some(earliest.map_or(Ok(()), |failure| Err(failure.into_error())));
        }
        endings.agreed.clone().unwrap_or(Ok(()))
    }

    /// Returns once every shard has got here. If any has failed, they all end, with one error.
    pub fn agree(&self, outcome: Result<()>) -> Result<()> {
        outcome.and_then(|()| self.meet()).or_else(|error| self.end(Some(&error)).and(Err(error)))
    }
}
