//! The types that the planner and the devices share: launches, operands, faults and printed lines.

use std::sync::Arc;

use weft_kernels::emit::wgsl::Fold;
use weft_kernels::ir::{Kernel, MessageId};

use crate::array::Buffer;
use crate::error::{Error, ErrorKind};

/// The most lines that one launch prints.
pub(crate) const MAX_PRINTED_LINES: usize = weft_kernels::emit::wgsl::status::MAX_LINES;

/// An array or a value that a system has borrowed.
pub(crate) enum Operand<'a> {
    Read(&'a Buffer),
    Write(&'a mut Buffer),
}

impl Operand<'_> {
    pub fn buffer(&self) -> &Buffer {
        match self {
            Operand::Read(buffer) => buffer,
            Operand::Write(buffer) => buffer,
        }
    }

    /// Reborrows it with a shorter lifetime, so that it can join other operands in a list.
    pub fn reborrow(&mut self) -> Operand<'_> {
        match self {
            Operand::Read(buffer) => Operand::Read(buffer),
            Operand::Write(buffer) => Operand::Write(buffer),
        }
    }
}

/// A kernel, with the index of the operand that each of its parameters binds to.
#[derive(Clone)]
pub(crate) struct Launch {
    pub kernel: Arc<Kernel>,
    pub arguments: Vec<usize>,
    pub role: Role,
}

/// Where a launch's kernel came from, which decides where it may run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Kernel,
    /// Part of an expression: it writes all of its first parameter, and nothing else. The host may run it for a GPU.
    Expression,
    /// A level of a reduction that is laid out for a GPU's workgroups.
    Fold(Fold),
}

impl Role {
    pub fn fold(self) -> Option<Fold> {
        if let Role::Fold(fold) = self { Some(fold) } else { None }
    }
}

/// The dimensions that a parameter of a stacked kernel sees, if the buffer has enough axes. The parameter's last axis
/// covers all the remaining axes, flattened, as for a parameter of rank 1. Dimensions past the rank are 1.
pub(crate) fn stacked_dims(rank: usize, shape: &[usize]) -> Option<[usize; 4]> {
    let (kept, rest) = shape.split_at_checked(rank.checked_sub(1)?)?;
    let length = |axis: usize| if axis == kept.len() { rest.iter().product() } else { *kept.get(axis).unwrap_or(&1) };
    Some(std::array::from_fn(length))
}

/// A fault, and the index of the fused group's launch that it happened in, counted across all iterations.
pub(crate) struct GroupFault {
    pub launch: usize,
    pub error: Error,
}

/// A message that a thread raised: a fault, or a printed line.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    /// The thread's row-major position in the launch.
    pub thread: u32,
    pub message: MessageId,
    pub values: Vec<u64>,
}

impl Record {
    /// Converts the record to an error, as a fault in a launch of that shape.
    pub fn to_fault(&self, kernel: &Kernel, shape: &[usize]) -> Error {
        let mut rest = self.thread as usize;
        let mut index = vec![0; shape.len()];
        for (index, &dim) in index.iter_mut().zip(shape).rev() {
            *index = (rest % dim.max(1)) as i32;
            rest /= dim.max(1);
        }
        let (copy, index) = index.split_at(usize::from(kernel.is_stacked));
        let error = Error::new(ErrorKind::Fault, kernel.fault(self.message, index, &self.values));
        let error = error.with_site((self.message, index.to_vec(), self.values.clone()));
        copy.iter().fold(error, |error, &copy| error.in_copy(copy as usize))
    }
}

/// The first lines that a launch prints, in thread order.
#[derive(Default)]
pub(crate) struct PrintLog {
    records: Vec<Record>,
    total: u64,
}

impl PrintLog {
    /// One thread's lines must arrive in the order that it printed them.
    pub fn push(&mut self, record: Record) {
        self.total += 1;
        self.records.push(record);
        if self.records.len() >= 4 * MAX_PRINTED_LINES {
            self.keep_first();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.total == 0
    }

    /// Counts lines that a device could not keep.
    #[cfg(feature = "gpu")]
    pub fn skip(&mut self, lines: u64) {
        self.total += lines;
    }

    pub fn append(&mut self, other: &mut PrintLog) {
        self.total += std::mem::take(&mut other.total);
        self.records.append(&mut other.records);
    }

    /// Adds `threads` to each line's thread position.
    pub fn shift(&mut self, threads: u32) {
        self.records.iter_mut().for_each(|record| record.thread += threads);
    }

    fn keep_first(&mut self) {
        self.records.sort_by_key(|record| record.thread);
        self.records.truncate(MAX_PRINTED_LINES);
    }

    /// Empties the log into `printed`, one line for each record.
    pub fn drain_into(&mut self, kernel: &Kernel, printed: &mut String) {
        self.keep_first();
        let cut = std::mem::take(&mut self.total) - self.records.len() as u64;
        for record in self.records.drain(..) {
            printed.push_str(&kernel.messages[record.message.index()].render(&record.values));
            printed.push('\n');
        }
        if cut > 0 {
            let name = &kernel.name;
            printed.push_str(&format!("[output cut: `{name}` printed {cut} lines more than {MAX_PRINTED_LINES}]\n"));
        }
    }
}

pub(crate) fn thread_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &dim| count.saturating_mul(dim))
}
