//! Counters for the traffic between the host and a GPU.

use std::ops::{Add, Sub};

use serde::{Deserialize, Serialize};

/// The traffic between the host and a GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// The batches of commands that were submitted.
    pub submissions: u64,
    /// The shader dispatches in them.
    pub dispatches: u64,
    /// The bytes of arrays that were uploaded to the GPU. A launch's value arguments are not counted.
    pub bytes_to_device: u64,
    /// The bytes of arrays and values that were read back.
    pub bytes_to_host: u64,
    /// How many times the host waited for the GPU.
    #[serde(default)]
    pub waits: u64,
}

impl Traffic {
    fn zip(self, other: Traffic, combine: fn(u64, u64) -> u64) -> Traffic {
        Traffic {
            submissions: combine(self.submissions, other.submissions),
            dispatches: combine(self.dispatches, other.dispatches),
            bytes_to_device: combine(self.bytes_to_device, other.bytes_to_device),
            bytes_to_host: combine(self.bytes_to_host, other.bytes_to_host),
            waits: combine(self.waits, other.waits),
        }
    }
}

impl Add for Traffic {
    type Output = Traffic;

    fn add(self, other: Traffic) -> Traffic {
        self.zip(other, u64::saturating_add)
    }
}

/// The traffic between two readings.
impl Sub for Traffic {
    type Output = Traffic;

    fn sub(self, earlier: Traffic) -> Traffic {
        self.zip(earlier, u64::saturating_sub)
    }
}
