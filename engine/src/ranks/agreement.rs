//! How shards shut down, and agree on which error to report.

use std::sync::atomic::Ordering::Relaxed;

use super::ending::{Failure, diverged};
use super::{Communicator, Topic};
use crate::error::{Error, Result};

impl Communicator {
    /// Ends this shard, waits until all have ended, and returns the earliest failure of any. Nothing can be sent
    /// afterwards.
    pub fn end(&self, error: Option<&Error>) -> Result<()> {
        let mut endings = self.endings();
        if endings.agreed.is_none() {
            let clock = if endings.is_interrupted { u64::MAX } else { self.0.clock.load(Relaxed) };
            let error = error.cloned().or(endings.is_interrupted.then(diverged));
            let failure = error.map(|error| Failure::new(&error, clock));
            let encode = |failure: Option<&Failure>| {
                [serde_json::json!(failure).to_string().into_bytes(), vec![Topic::End as u8]].concat()
            };
            // Only the first shard shows the error, so only it gets the source text. Otherwise each of a thousand
            // shards would get a thousand copies.
            let brief = failure.clone().map(|failure| Failure { labels: Vec::new(), ..failure });
            let whole = encode(failure.as_ref());
            let brief = encode(brief.as_ref());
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
        outcome.and_then(|()| self.barrier()).or_else(|error| self.end(Some(&error)).and(Err(error)))
    }
}
