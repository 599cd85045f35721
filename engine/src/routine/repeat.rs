//! When a `repeat` goes on, and when it has failed.

use weft_kernels::{Diagnostic, Location};

use super::{Halt, Repeat};
use crate::error::{Error, ErrorKind};

/// What a repeat asks of whatever runs it. A condition answers with its value, if there is one.
pub(crate) enum Turn {
    Begin(i64),
    While,
    Body,
    Until,
}

pub(crate) struct RepeatRule {
    may_run_out: bool,
    place: Location,
    condition: Option<Location>,
}

impl Repeat {
    pub fn negative(count: i64) -> Diagnostic {
        Diagnostic::error(format!("cannot repeat {count} times"))
    }

    pub fn ran_out(count: i64) -> Diagnostic {
        Diagnostic::error(format!("`repeat` ran out of its {count} passes before its condition ended it"))
            .help("allow more passes, or set `may_run_out = true` if stopping here is fine")
    }

    pub fn rule(&self) -> RepeatRule {
        let condition = self.until.as_ref().or(self.while_true.as_ref()).map(|condition| condition.place.clone());
        RepeatRule { may_run_out: self.may_run_out, place: self.place.clone(), condition }
    }
}

impl RepeatRule {
    pub fn run(&self, count: i64, mut take: impl FnMut(Turn) -> Result<Option<bool>, Halt>) -> Result<(), Halt> {
        let fault = |error: Diagnostic, place: &Location| {
            Err(Halt::Failed(Error::new(ErrorKind::Fault, error.at(place.clone()))))
        };
        if count < 0 {
            return fault(Repeat::negative(count), &self.place);
        }
        for pass in 0..=count {
            take(Turn::Begin(pass))?;
            // `while` is asked once more when the count is spent: the last pass may have done what it waits for.
            let ask = pass < count || !self.may_run_out;
            if ask && take(Turn::While)? == Some(false) {
                return Ok(());
            }
            if pass < count {
                take(Turn::Body)?;
                if take(Turn::Until)? == Some(true) {
                    return Ok(());
                }
            }
        }
        let Some(condition) = self.condition.as_ref().filter(|_| !self.may_run_out) else { return Ok(()) };
        fault(Repeat::ran_out(count), condition)
    }
}
