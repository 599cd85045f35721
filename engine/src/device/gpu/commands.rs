//! The commands of one submission, and their grouping into wgpu compute passes.
//!
//! Inside a compute pass, wgpu puts a barrier before each dispatch that writes a buffer which the pass has already
//! used, and that barrier waits for all earlier dispatches. The barriers for first uses go before the pass. So launches
//! can overlap only at the start of a pass, and only if they share no buffer that they write. That rules out all that
//! may fault, since they write the status.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;

use super::context::Pipeline;

/// A compute pass costs two command buffers and a seal, so fewer independent launches than this do not start a new one.
const FEWEST_OVERLAPPED: usize = 4;

/// The buffers of a dispatch that cannot fault, by address, each with whether the dispatch writes it.
pub(super) type Uses = SmallVec<[(usize, bool); 8]>;

pub(super) struct Work {
    pub pipeline: Arc<Pipeline>,
    pub bindings: wgpu::BindGroup,
    /// The offset of its launch record.
    pub record: u32,
    pub groups: [u32; 2],
    /// `None` if it may write the status.
    pub uses: Option<Uses>,
}

/// Copies a value that the GPU computed into a launch record, if it has no binding of its own.
pub(super) struct ValueCopy {
    pub value: wgpu::Buffer,
    pub size: u64,
    pub to: u64,
}

pub(super) enum Command {
    Dispatch(Work),
    Copy(ValueCopy),
}

/// One compute pass, and the copies that precede it.
#[derive(Default)]
pub(super) struct Pass {
    copies: Vec<ValueCopy>,
    pub dispatches: Vec<Work>,
}

/// Groups the commands into compute passes. There is always at least one.
pub(super) fn into_passes(commands: &mut Vec<Command>) -> Vec<Pass> {
    let uses = commands.iter().map(|it| if let Command::Dispatch(work) = it { work.uses.as_ref() } else { None });
    let mut starts = overlap_starts(&uses.collect::<Vec<_>>()).into_iter().peekable();
    let mut passes = Vec::new();
    let mut pass = Pass::default();
    for (position, command) in commands.drain(..).enumerate() {
        let is_start = starts.next_if_eq(&position).is_some() || matches!(command, Command::Copy(_));
        if is_start && !pass.dispatches.is_empty() {
            passes.push(std::mem::take(&mut pass));
        }
        match command {
            Command::Dispatch(work) => pass.dispatches.push(work),
            Command::Copy(copy) => pass.copies.push(copy),
        }
    }
    passes.push(pass);
    passes
}

/// The start of each run of independent dispatches that is long enough to get its own compute pass.
fn overlap_starts(commands: &[Option<&Uses>]) -> Vec<usize> {
    let mut starts = Vec::new();
    let mut start = 0;
    let mut is_written = HashMap::<usize, bool>::new();
    for (position, uses) in commands.iter().enumerate() {
        let Some(uses) = uses else {
            start = position + 1;
            is_written.clear();
            continue;
        };
        if uses.iter().any(|(buffer, writes)| is_written.get(buffer).is_some_and(|&written| written || *writes)) {
            start = position;
            is_written.clear();
        }
        uses.iter().for_each(|&(buffer, writes)| *is_written.entry(buffer).or_default() |= writes);
        if position + 1 - start == FEWEST_OVERLAPPED {
            starts.push(start);
        }
    }
    starts
}

impl Pass {
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder, records: &wgpu::Buffer) {
        for ValueCopy { value, size, to } in &self.copies {
            encoder.copy_buffer_to_buffer(value, 0, records, *to, *size);
        }
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for Work { pipeline, bindings, record, groups, .. } in &self.dispatches {
            pass.set_pipeline(&pipeline.compute);
            pass.set_bind_group(0, bindings, &[*record]);
            pass.dispatch_workgroups(groups[0], groups[1], 1);
        }
    }
}

#[test]
fn a_pass_starts_where_enough_launches_are_independent() {
    // Each reads buffer 0, and writes one other. `None` may fault.
    let starts = |written: &[Option<usize>]| {
        let uses: Vec<_> = written.iter().map(|it| it.map(|it| Uses::from_slice(&[(0, false), (it, true)]))).collect();
        overlap_starts(&uses.iter().map(Option::as_ref).collect::<Vec<_>>())
    };
    assert_eq!(starts(&[1, 2, 3, 4, 5, 1, 2, 3, 4].map(Some)), [0, 5]);
    assert!(starts(&[1, 2, 3, 1, 2, 3, 0, 4].map(Some)).is_empty());
    assert_eq!(starts(&[Some(1), Some(2), Some(3), None, Some(4), Some(5), Some(6), Some(7)]), [4]);
}
