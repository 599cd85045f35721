//! The status buffer, where threads leave faults and printed lines. All zeros means that there are none.
//!
//! It holds a header, the faults, and then the lines. An entry is a list of pairs of words. The first pair is the
//! message's number plus one, with the count of its values in the upper bits, and the thread. Each further pair is a
//! value.

use std::ops::Range;

use super::{Emitter, MOST_PARTS, record};
use crate::ir::MessageId;
use crate::types::Scalar;

/// The most lines that one launch prints.
pub const MAX_LINES: usize = 1000;

const FAULT_PAIRS: usize = 1 << 15;
const LINE_PAIRS: usize = 1 << 19;

/// Where a message's count of values starts in its first word, and so the limit on both.
const COUNT_SHIFT: u32 = 18;
pub(super) const MAX_VALUES: usize = (1 << (32 - COUNT_SHIFT)) - 1;

pub const HEADER_SIZE: usize = 32;
pub const SIZE: usize = HEADER_SIZE + 8 * (FAULT_PAIRS + LINE_PAIRS);

pub fn declarations() -> &'static str {
    "struct Status {
    failed: u32,
    cut: u32,
    lowest: atomic<u32>,
    fault_pairs: atomic<u32>,
    line_pairs: atomic<u32>,
    lines: atomic<u32>,
    completed: u32,
    spare: u32,
    log: array<vec2<u32>>,
}
@group(0) @binding(1) var<storage, read_write> status: Status;"
}

#[derive(Clone, Debug, Default)]
pub struct Header {
    /// The id of the launch that faulted, or 0. Every other launch is then skipped, so a device can skip them all by
    /// putting a number here that is not an id.
    pub failed: u32,
    /// Whether the driver ended a loop of that launch early.
    pub cut: bool,
    /// The bytes of the buffer that hold faults, and those that hold lines.
    pub faults: Range<usize>,
    pub lines: Range<usize>,
    /// How many lines were printed, kept or not.
    pub line_count: u32,
    /// The device's count of completed dispatches, which no kernel touches.
    pub completed: u32,
}

impl Header {
    pub fn read(bytes: &[u8]) -> Header {
        let word = |index: usize| Scalar::U32.read(&bytes[4 * index..]) as u32;
        let region = |start: usize, used: u32, capacity: usize| {
            HEADER_SIZE + 8 * start..HEADER_SIZE + 8 * (start + capacity.min(used as usize))
        };
        Header {
            failed: word(0),
            cut: word(1) != 0,
            faults: region(0, word(3), FAULT_PAIRS),
            lines: region(FAULT_PAIRS, word(4), LINE_PAIRS),
            line_count: word(5),
            completed: word(6),
        }
    }
}

/// The thread, the message and the values of each entry in a region.
pub fn entries(bytes: &[u8]) -> impl Iterator<Item = (u32, MessageId, Vec<u64>)> {
    let mut pairs = bytes.chunks_exact(8).map(|pair| Scalar::U64.read(pair));
    std::iter::from_fn(move || {
        let head = pairs.next()?;
        let message = (head as u32 % (1 << COUNT_SHIFT)).checked_sub(1)?;
        let values = pairs.by_ref().take((head as u32 >> COUNT_SHIFT) as usize).collect();
        Some(((head >> 32) as u32, MessageId(message), values))
    })
}

/// Whether the launch must have no effect.
pub(super) fn is_skipped() -> String {
    format!("status.failed != 0u && status.failed != {}", record::ID)
}

fn head(message: MessageId, values: usize) -> String {
    format!("vec2({}u, thread)", (message.0 + 1) | ((values as u32) << COUNT_SHIFT))
}

impl Emitter<'_> {
    pub(super) fn status_declarations(&self) -> &'static str {
        if self.fault_free.is_none() {
            return declarations();
        }
        "struct Status { failed: u32 }\n@group(0) @binding(1) var<storage, read> status: Status;"
    }

    /// Records a fault unless the condition holds. The thread runs on without effects, since a `return` for each check
    /// would nest the rest of the kernel deeper than some drivers allow.
    pub(super) fn fault_unless(&mut self, condition: &str, message: MessageId, values: &[(String, Scalar)]) {
        if self.fault_free.is_some() {
            return;
        }
        let values = &values[..values.len().min(MAX_VALUES)];
        self.fault_values = self.fault_values.max(values.len());
        self.braces(format!("if {} & !{condition}", self.guard), |this| {
            this.line("alive = false;");
            this.line(format!("fault[0] = {};", head(message, values.len())));
            for (index, (value, ty)) in values.iter().enumerate() {
                this.line(format!("fault[{}] = {};", index + 1, super::scalars::to_pair(value, *ty)));
            }
        });
    }

    pub(super) fn print(&mut self, message: MessageId, values: &[(String, Scalar)]) {
        let values = &values[..values.len().min(MAX_VALUES)];
        let len = values.len() + 1;
        self.braces(format!("if {}", self.guard), |this| {
            this.line("atomicAdd(&status.lines, 1u);");
            this.line("lines += 1u;");
            let has_room = format!("if lines <= {MAX_LINES}u && atomicLoad(&status.line_pairs) < {LINE_PAIRS}u");
            this.braces(has_room, |this| {
                this.line(format!("let at = {FAULT_PAIRS}u + atomicAdd(&status.line_pairs, {len}u);"));
                this.braces(format!("if at <= {}u", FAULT_PAIRS + LINE_PAIRS - len), |this| {
                    this.line(format!("status.log[at] = {};", head(message, values.len())));
                    for (index, (value, ty)) in values.iter().enumerate() {
                        let pair = super::scalars::to_pair(value, *ty);
                        this.line(format!("status.log[at + {}u] = {pair};", index + 1));
                    }
                });
            });
        });
    }

    /// Whether this thread's fault may be the first in program order: that of the earliest part of a fused kernel, and
    /// within it of the lowest thread. The part's number displaces the thread's low bits, so a few threads may tie.
    fn may_be_first(&mut self) -> String {
        if self.options.parts.is_empty() {
            return "atomicMax(&status.lowest, ~thread) < ~thread".into();
        }
        let message = self.bind("let", format!("fault[0].x % {}u - 1u", 1 << COUNT_SHIFT));
        let passed: Vec<_> = self.options.parts.iter().map(|first| format!("u32({message} >= {}u)", first.0)).collect();
        let bits = MOST_PARTS.ilog2();
        let rank = format!("(({}) << {}u) | (thread >> {}u)", passed.join(" + "), 32 - bits, bits - 1);
        let rank = self.bind("let", rank);
        format!("atomicMax(&status.lowest, ~{rank}) <= ~{rank}")
    }

    /// The end of `main`. Of the threads that fault, only one that is the lowest so far leaves an entry.
    pub(super) fn report(&mut self) {
        if self.fault_free.is_some() {
            return;
        }
        let fail = format!("status.failed = {};", record::ID);
        if self.is_fold() {
            self.line("if is_skipped { return; }");
        }
        if self.has_loops && self.target.cuts_loops {
            // Such a driver has one budget for all of a thread's loops. Once that is spent, this loop runs once instead
            // of twice.
            self.line("var iterations = 0u;");
            self.line(format!("loop {{ iterations += 1u; if iterations > {} + 1u {{ break; }} }}", record::ZERO));
            self.line(format!("if iterations != 2u {{ status.cut = 1u; {fail} }}"));
        }
        let len = self.fault_values + 1;
        self.braces("if !alive", |this| {
            this.line(&fail);
            let may_be_first = this.may_be_first();
            this.braces(format!("if {may_be_first}"), |this| {
                this.line(format!("let len = (fault[0].x >> {COUNT_SHIFT}u) + 1u;"));
                this.line("let at = atomicAdd(&status.fault_pairs, len);");
                this.braces(format!("if at + len <= {FAULT_PAIRS}u"), |this| {
                    for index in 0..len {
                        this.line(format!("if {index}u < len {{ status.log[at + {index}u] = fault[{index}]; }}"));
                    }
                });
            });
        });
    }
}
