//! One launch over arrays that are split into many pieces, as a query's components are across its tables.
#![expect(unsafe_code, reason = "calls `Body::run`")]

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use smallvec::SmallVec;

use super::chunks::Chunks;
use super::compiled::Compiled;
use super::member::Member;
use super::{Frame, RawArray, privatised};
use crate::array::element_count;
use crate::device::launch::{Operand, PrintLog, Record};
use crate::error::Result;

/// The first and last arguments of a launch, for each table.
pub(crate) struct Tables<'a> {
    /// How many columns a table has.
    pub width: usize,
    /// The columns of each table, one table after another. Those of one table have the same length.
    pub columns: &'a [RawArray],
    /// The arguments that follow `rest`, one table after another. Each table has the same number.
    pub trailing: &'a [RawArray],
    /// Called with the table and the rows that are about to run. No row is passed twice.
    pub before_rows: &'a (dyn Fn(usize, Range<usize>) + Sync),
}

impl Compiled {
    /// Runs a thread for each row of each table. A thread sees its row as `tid()`, but faults and printed lines are
    /// ordered by its position among the rows of all tables.
    ///
    /// # Safety
    ///
    /// This is one launch of rank 1, whose parameters take the columns, `rest` and the trailing arguments, in order.
    /// Its threads reach a table's arrays only at their own index. Each is what `Body::run` requires for its parameter,
    /// and no trailing one is summed into.
    pub unsafe fn run_tables(&mut self, tables: Tables, rest: &mut [Operand<'_>], printed: &mut String) -> Result<()> {
        let Tables { width, columns, trailing, before_rows } = tables;
        let mut starts: SmallVec<[usize; 8]> = SmallVec::with_capacity(columns.len() / width + 1);
        let mut threads = 0;
        for table in columns.chunks(width) {
            starts.push(threads);
            threads += table[0].dims[0] as usize;
        }
        starts.push(threads);
        element_count(&[threads])?;
        let rest_end = width + rest.len();
        for binding in self.bindings.iter().filter(|binding| (width..rest_end).contains(&binding.operand)) {
            binding.bind(&mut rest[binding.operand - width], &mut self.members)?;
        }

        let started = self.start_timing(threads);
        let is_parallel = self.is_parallel(threads);
        let has_parts = is_parallel && self.privatised.iter().any(|(param, _)| *param >= width);
        let most = match is_parallel {
            true if has_parts => self.give_copies_of_rest(width, threads, rest)?,
            true => self.most_chunks(threads, 1),
            false => 1,
        };
        let chunks = Chunks::new([threads as i32, 1, 1, 1], most, self.workers.count());
        let Member { launch, body, arrays } = &self.members.each[0];
        let params = launch.arguments.len();
        let trailing_width = params - rest_end;
        let faults = &self.faults;
        let log = Mutex::new(&mut self.log);
        self.workers.share_out(chunks.count, &|chunk| {
            let part = if has_parts { chunk } else { 0 };
            let mut arrays: SmallVec<[RawArray; 16]> = SmallVec::from_slice(&arrays[part * params..][..params]);
            let Range { start: mut next, end } = chunks.threads(chunk);
            let mut table = starts.partition_point(|&start| start <= next) - 1;
            while next < end && faults.is_needed(0, next as u32) {
                let first = starts[table];
                let rows = next - first..end.min(starts[table + 1]) - first;
                arrays[..width].copy_from_slice(&columns[table * width..][..width]);
                arrays[rest_end..].copy_from_slice(&trailing[table * trailing_width..][..trailing_width]);
                before_rows(table, rows.clone());
                let frame = Frame { arrays: &arrays, shape: arrays[0].dims };
                let mut lines = PrintLog::default();
                // SAFETY: the caller vouches for the columns, and `bind` has checked the rest. Chunks are disjoint, so
                // no two calls reach one element of a column. Each part has its own copy of what else is only added to.
                let outcome = unsafe { body.run(frame, rows.start as u32..rows.end as u32, &mut lines) };
                if let Err(halt) = outcome {
                    faults.add(0, Record { thread: first as u32 + halt.fault.thread, ..halt.fault });
                }
                if !lines.is_empty() {
                    lines.shift(first as u32);
                    log.lock().unwrap_or_else(PoisonError::into_inner).append(&mut lines);
                }
                next = first + rows.end;
                table += 1;
            }
        });

        for (param, copies) in self.privatised.iter_mut().filter(|(param, _)| has_parts && *param >= width) {
            if let Operand::Write(array) = &mut rest[*param - width] {
                privatised::fold(array, &mut copies[..most - 1], &self.workers);
            }
        }
        self.end_timing(started, threads, 1, is_parallel);
        if self.log.is_empty() && !self.faults.any() {
            return Ok(());
        }
        self.report(&[threads], printed).map_err(|fault| fault.error)
    }

    /// Sets up privatised reductions for the parameters after the columns, and returns the number of parts.
    fn give_copies_of_rest(&mut self, width: usize, threads: usize, rest: &[Operand<'_>]) -> Result<usize> {
        let bytes = |operand: &Operand| operand.buffer().len() * operand.buffer().element_size();
        let summed = self.privatised.iter().filter(|(param, _)| *param >= width).map(|(param, _)| &rest[param - width]);
        let all_bytes = rest.iter().map(bytes).sum();
        let parts =
            privatised::part_count(self.workers.count(), self.work(threads), summed.map(bytes).sum(), all_bytes);

        let Member { launch, arrays, .. } = &mut self.members.each[0];
        let params = launch.arguments.len();
        arrays.truncate(params);
        (1..parts).for_each(|_| arrays.extend_from_within(..params));
        for (param, copies) in self.privatised.iter_mut().filter(|(param, _)| *param >= width) {
            let later_parts = arrays[*param..].iter_mut().step_by(params).skip(1);
            privatised::privatise(rest[*param - width].buffer(), copies, later_parts)?;
        }
        Ok(parts)
    }
}
