//! Deciding whether a step has reached another multiple of a time interval, allowing for rounding errors.

use serde::{Deserialize, Serialize};

/// The simulated time after a step. It is finite.
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub step: u64,
    pub time: f64,
    /// The machine epsilon of the time's type.
    pub epsilon: f64,
}

/// Tracks the time for one output or check. It is saved in checkpoints, so that a resumed run makes the same decisions
/// as an uninterrupted one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Clock {
    /// The step of the latest reading.
    step: Option<u64>,
    #[serde(with = "float_bits")]
    time: f64,
    /// A bound on the accumulated rounding error: how far the time may be from the exact sum of its steps.
    #[serde(with = "float_bits")]
    drift: f64,
    /// The multiple that was reached last, as a time, or NaN if there is none.
    #[serde(with = "float_bits")]
    multiple: f64,
    is_due: bool,
}

impl Clock {
    /// Takes a reading, and returns whether it is due: after the setup, or after a step that has reached another
    /// multiple. Reading the same step again returns the same answer.
    pub fn tick(&mut self, now: Reading, interval: f64) -> bool {
        match self.step {
            Some(step) if step < now.step => self.is_due = self.advance(now, interval),
            Some(step) if step == now.step && self.time == now.time => {}
            // The scene has been edited since a checkpoint.
            Some(step) if step == now.step => self.start(now, interval),
            _ => {
                self.start(now, interval);
                self.is_due = now.step == 0;
            }
        }
        self.step = Some(now.step);
        self.time = now.time;
        self.is_due
    }

    /// A run that starts on a multiple has reached it already.
    fn start(&mut self, Reading { time, epsilon, .. }: Reading, interval: f64) {
        let nearest = (time / interval).round() * interval;
        self.multiple = if (time - nearest).abs() <= 2.0 * epsilon * time.abs() { nearest } else { f64::NAN };
        self.drift = 0.0;
    }

    fn advance(&mut self, Reading { time, epsilon, .. }: Reading, interval: f64) -> bool {
        let length = (time - self.time).abs();
        if length == 0.0 {
            return false;
        }
        // Each addition rounds, and the length of a step may have been an `f32` even if the time is not.
        self.drift += epsilon / 2.0 * time.abs() + f64::from(f32::EPSILON) * length;
        // The slack is at most half a step. Beyond that, the next step would end nearer to the multiple.
        let slack = (self.drift + epsilon * time.abs()).min(length / 2.0);
        // A decreasing time is mirrored into an increasing one.
        let direction = (time - self.time).signum();
        let count = ((direction * time + slack) / interval).floor();
        let multiple = direction * count * interval;
        let is_another = count > direction * self.time / interval && multiple != self.multiple;
        if is_another {
            self.multiple = multiple;
        }
        // The count overflows only where a step passes more multiples than can be told apart.
        is_another || count.is_infinite()
    }
}

/// Serialises a float as its bits, because JSON has no NaN and may round other floats.
pub(crate) mod float_bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(value.to_bits())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        u64::deserialize(deserializer).map(f64::from_bits)
    }
}
