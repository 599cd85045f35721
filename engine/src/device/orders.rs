//! How the host records launches that may turn out to be unwanted.
//!
//! A GPU skips every launch while its status holds a mark. An order sets one if a condition is not as the host expected.
#![cfg_attr(not(feature = "gpu"), allow(dead_code))]

use super::{Compiled, Device, Operand, Placement};
use crate::array::Buffer;
use crate::error::Result;

/// The most bytes that `Order::Store` takes, and that `Order::Swap` does.
pub(crate) const MOST_STORED: usize = 240;
pub(crate) const MOST_SWAPPED: usize = 4 << 20;

/// Why a GPU skips launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// The host guessed a condition wrong. The guesses are numbered from 0 after each `Device::look`.
    Guess(u32),
    /// The launches lie in the arm that a predicated `if` does not take. The number counts the others around that `if`.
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
    /// Brings the GPU's copy of a value up to date, whatever the mark.
    Hold(&'a Buffer),
    /// Gives that copy what the host has written since, unless there is a mark. Only the copy counts from then on.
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

impl Device {
    /// Whether the host may record launches before it knows that they are wanted. Shards exchange messages between theirs.
    pub(crate) fn takes_orders(&self) -> bool {
        self.rank.is_none() && self.gpu.as_ref().is_some_and(|gpu| gpu.placement == Placement::Gpu)
    }

    pub(crate) fn order(&self, order: Order<'_>) -> Result<()> {
        self.gpu.as_ref().map_or(Ok(()), |gpu| gpu.order(order))
    }

    /// Waits for all that has been recorded, and gives the mark that is then set.
    pub(crate) fn look(&self) -> Result<Option<Mark>> {
        self.gpu.as_ref().map_or(Ok(None), |gpu| gpu.look())
    }
}

impl Compiled {
    pub fn route(&self, operands: &[Operand<'_>]) -> Route {
        if let Compiled::Gpu(compiled) = self { compiled.route(operands) } else { Route::Other }
    }
}
