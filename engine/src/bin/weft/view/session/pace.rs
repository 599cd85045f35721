//! How many steps to take at a time, and when.

use std::time::{Duration, Instant};

/// Steps run in chunks of about this long, between which the stepper handles the window's requests.
const CHUNK_TIME: Duration = Duration::from_millis(40);
/// How much longer a chunk may be than the one before. If entries run only on some steps, one chunk's time says little
/// about the next.
const MOST_GROWTH: f64 = 16.0;
/// A run with a speed limit runs chunks no more often than a screen could show them.
const CHUNKS_PER_SECOND: f64 = 60.0;
/// A run that has fallen behind its speed catches up by at most this many seconds.
const MOST_LAG: f64 = 0.1;
/// The speed is measured over at least this long.
const MEASURING_TIME: Duration = Duration::from_millis(500);

pub struct Pace {
    chunk: u64,
    /// The steps that the speed limit had allowed by `credited_at`, and that have not been taken yet.
    credit: f64,
    credited_at: Instant,
    /// The number of steps in the current measurement, and when it began.
    measuring: (u64, Instant),
    pub steps_per_second: Option<f64>,
}

impl Pace {
    pub fn new(now: Instant) -> Pace {
        Pace { chunk: 1, credit: 0.0, credited_at: now, measuring: (0, now), steps_per_second: None }
    }

    /// The number of steps to take now, or else how long to wait. `speed` is the maximum steps per second, and may be
    /// infinite.
    pub fn due(&mut self, speed: f64, now: Instant) -> Result<u64, Duration> {
        let elapsed = now.duration_since(std::mem::replace(&mut self.credited_at, now));
        if speed.is_infinite() {
            return Ok(self.chunk);
        }
        let least = (speed / CHUNKS_PER_SECOND).max(1.0);
        self.credit = (self.credit + elapsed.as_secs_f64() * speed).min(1.0 + speed * MOST_LAG);
        if self.credit < least {
            return Err(Duration::from_secs_f64(((least - self.credit) / speed).min(1.0)));
        }
        let count = self.chunk.min(self.credit as u64);
        self.credit -= count as f64;
        Ok(count)
    }

    /// Adapts the chunk size and the measured speed, after `count` steps that ran from `start` until `now`.
    pub fn took(&mut self, count: u64, start: Instant, now: Instant) {
        let growth = CHUNK_TIME.div_duration_f64(now - start).min(MOST_GROWTH);
        self.chunk = ((count as f64 * growth) as u64).max(1);
        let (steps, since) = &mut self.measuring;
        *steps += count;
        if now - *since >= MEASURING_TIME {
            self.steps_per_second = Some(*steps as f64 / (now - *since).as_secs_f64());
            self.measuring = (0, now);
        }
    }
}
