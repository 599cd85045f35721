//! Which copies are running, and the host's work that depends on it.

use weft_kernels::Scalar;

use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::routine::{Repeat, Slot};

#[derive(Clone, Copy)]
pub(super) struct Mask {
    /// A `bool` for each copy.
    pub slot: Slot,
    /// It changes whenever copies may have joined, which lack what was cached without them.
    pub epoch: Slot,
    /// Whether it may ever be false.
    pub is_needed: bool,
}

pub(super) fn running(mask: &Buffer) -> impl Iterator<Item = usize> {
    mask.bytes().iter().enumerate().filter(|(_, runs)| **runs != 0).map(|(copy, _)| copy)
}

/// Says whether that changed it. A mask that stays as it is need not go to a GPU again.
pub(super) fn assign(mask: &mut Buffer, values: &[u8]) -> bool {
    let differs = mask.bytes() != values;
    if differs {
        mask.bytes_mut().copy_from_slice(values);
    }
    differs
}

/// The bytes of a copy's single value, which is stacked or shared.
fn value(buffer: &Buffer, copy: usize) -> &[u8] {
    buffer.element(if buffer.len() == 1 { 0 } else { copy })
}

pub(super) fn is_true(buffer: &Buffer, copy: usize) -> bool {
    value(buffer, copy)[0] != 0
}

pub(super) fn integer(buffer: &Buffer, copy: usize) -> i64 {
    Scalar::I64.read(value(buffer, copy)) as i64
}

/// Exchanges the running copies' layers of two stacks.
pub(super) fn swap(mask: &Buffer, first: &mut Buffer, second: &mut Buffer) {
    fn exchange<T>(first: &mut [T], second: &mut [T], copy: usize, copies: usize) {
        let len = first.len() / copies;
        first[copy * len..][..len].swap_with_slice(&mut second[copy * len..][..len]);
    }
    // If most are running, it is quicker to exchange the stacks and put the others back.
    let (copies, is_whole) = (mask.len(), 2 * running(mask).count() > mask.len());
    if is_whole {
        std::mem::swap(first, second);
    }
    for copy in (0..copies).filter(|&copy| is_true(mask, copy) != is_whole) {
        exchange(first.bytes_mut(), second.bytes_mut(), copy, copies);
        exchange(first.strings_mut(), second.strings_mut(), copy, copies);
    }
}

/// The points at which copies leave a repeat.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    Entry,
    BeforePass,
    AfterPass,
}

/// How a repeat ends when its count is spent.
#[derive(Clone, Copy)]
pub(super) struct Ending {
    /// Whether `while` is asked once more.
    asks_again: bool,
    is_fault: bool,
}

impl Ending {
    pub fn of(repeat: &Repeat) -> Ending {
        let (has_while, must_end) = (repeat.while_true.is_some(), !repeat.may_run_out);
        Ending { asks_again: has_while && must_end, is_fault: (has_while || repeat.until.is_some()) && must_end }
    }

    /// Whether a copy gets through a gate. `test` is the value of the condition there, if it has one.
    pub fn admits(self, gate: Gate, count: i64, pass: i64, test: Option<bool>) -> Result<bool> {
        let (done, is_met) = match gate {
            Gate::Entry if count < 0 => return Err(Error::invalid(Repeat::negative(count))),
            Gate::Entry => (0, false),
            Gate::BeforePass => (pass, test == Some(false)),
            Gate::AfterPass => (pass + 1, test == Some(true)),
        };
        let is_spent = done >= count && (gate == Gate::BeforePass || !self.asks_again);
        if is_spent && !is_met && self.is_fault {
            return Err(Error::invalid(Repeat::ran_out(count)));
        }
        Ok(!is_met && !is_spent)
    }
}
