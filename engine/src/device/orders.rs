//! Orders: how the host records GPU launches speculatively, before it knows whether they should run.
//!
//! A GPU skips every launch while its status holds a *mark*. An order sets one if a condition is not what the host
//! predicted.
#![cfg_attr(not(feature = "gpu"), allow(dead_code))]

use crate::array::Buffer;

/// The maximum sizes in bytes for `Order::Store` and for `Order::Swap`.
pub(crate) const MOST_STORED: usize = 240;
pub(crate) const MOST_SWAPPED: usize = 4 << 20;

/// How a device that has a GPU uses it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Placement {
    /// It records launches, and waits only when the host needs a result.
    Gpu,
    /// It waits for each launch, since the rest of the simulation runs on the host and does not.
    GpuAmidHost,
    /// It runs launches on the host, after fetching their arrays.
    Host,
}

/// Why a GPU skips launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// The host mispredicted a condition. The guesses are numbered from 0 after each `Device::wait_for_mark`.
    Guess(u32),
    /// The launches are in the arm that a predicated `if` does not take. The number is that `if`'s nesting depth among
    /// predicated ones.
    Branch(u32),
}

/// An order takes effect between the launches before it and those after it.
pub(crate) enum Order<'a> {
    /// Sets the mark, unless there is one already or the `bool` is as expected.
    SkipUnless { condition: &'a Buffer, expected: bool, mark: Mark },
    /// Removes the mark, or sets it if there is none.
    Invert(Mark),
    /// Removes the mark, if it is set.
    Resume(Mark),
    /// Brings the GPU's copy of a value up to date, even if there is a mark.
    Hold(&'a Buffer),
    /// Writes the host's new value to the GPU's copy, unless there is a mark. From then on only the GPU's copy is
    /// valid.
    Store(&'a mut Buffer),
    /// Exchanges the contents of two arrays of one size, unless there is a mark.
    Swap(&'a mut Buffer, &'a mut Buffer),
}

/// What running a launch now would do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    /// It would only be recorded, so a mark can keep it from having any effect.
    Recorded,
    /// The host would compute its outputs from values that it has, without loops, and print nothing.
    Computed,
    /// Anything else.
    Other,
}
