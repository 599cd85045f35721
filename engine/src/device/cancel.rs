//! Cancels a run from another thread.
//!
//! One call runs many steps, with temporal blocking or queued far ahead of a GPU, so the host may never be between two
//! steps. A device that can be cancelled therefore runs its steps in chunks, and checks for a request between them.

use std::time::{Duration, Instant};

use weft_kernels::Diagnostic;

use super::Device;
use super::canceller::{Canceller, NONE, NOW};
use crate::error::{Error, ErrorKind, Result};

const CHUNK_TIME: Duration = Duration::from_millis(100);
/// The most that a chunk may grow over the previous one. If entries run only on some steps, one chunk's time says
/// little about the next.
const MOST_GROWTH: f64 = 8.0;

impl Device {
    /// Returns this device with `canceller` attached, so that it can cancel runs. With several shards, either all must
    /// have one or none, and a request to any cancels them all.
    pub fn with_canceller(self, canceller: &Canceller) -> Device {
        Device { canceller: Some(canceller.clone()), ..self }
    }

    pub(crate) fn with_canceller_of(self, other: &Device) -> Device {
        Device { canceller: other.canceller.clone(), ..self }
    }

    #[inline]
    pub(crate) fn is_cancelled_now(&self) -> bool {
        self.canceller.as_ref().is_some_and(|canceller| canceller.look() == NOW)
    }

    /// Fails on either kind of request. For work that has no state to preserve.
    pub(crate) fn refuse_if_cancelled(&self) -> Result<()> {
        if self.canceller.as_ref().is_some_and(|canceller| canceller.look() != NONE) {
            Err(cancelled())
        } else {
            Ok(())
        }
    }
}

/// Splits one call's steps into chunks. There is only one chunk if the device has no canceller.
pub(crate) struct Chunks {
    /// The steps that remain, or `None` after the last chunk.
    left: Option<u64>,
    /// The length of the latest chunk, and when it began.
    latest: Option<(u64, Instant)>,
}

impl Chunks {
    pub fn new(steps: u64) -> Chunks {
        Chunks { left: Some(steps), latest: None }
    }

    /// The number of steps to take next, if any are left.
    pub fn next_on(&mut self, device: &Device) -> Result<Option<u64>> {
        const CANCELLED: u64 = u64::MAX;
        let (Some(canceller), Some(left @ 1..)) = (&device.canceller, self.left) else {
            return Ok(self.left.take());
        };
        let nanoseconds = self.latest.map_or(0, |(_, start)| start.elapsed().as_nanos() as u64);
        // All shards must run the same chunks, and stop after the same one.
        let slowest = device.largest_among_shards(if canceller.look() != NONE { CANCELLED } else { nanoseconds })?;
        if slowest == CANCELLED {
            return Err(cancelled());
        }
        let growth = CHUNK_TIME.div_duration_f64(Duration::from_nanos(slowest)).min(MOST_GROWTH);
        let steps = self.latest.map_or(1, |(steps, _)| (steps as f64 * growth) as u64).clamp(1, left);
        self.left = Some(left - steps).filter(|&left| left > 0);
        self.latest = Some((steps, Instant::now()));
        Ok(Some(steps))
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, Diagnostic::error("the run was cancelled"))
}
