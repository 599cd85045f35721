//! The batch that a stream is recording, and what it has learnt from the GPU's status.

use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use weft_kernels::emit::wgsl::LARGEST_BOUND_VALUE;
use weft_kernels::emit::wgsl::status::{self, Header};
use wgpu::{BufferUsages, Limits};

use super::commands::{self, Command, Pass, Work};
use super::control::{self, Control, Operation};
use super::pace::{Cost, Pacer};
use super::site::Site;
use super::{Context, context};
use crate::device::launch::{PrintLog, Record};
use crate::device::{Mark, Traffic};
use crate::error::{Error, Result};

/// The most commands in a submission: enough to spread its cost, and few enough that the GPU starts while more are recorded.
const BATCH: usize = 512;
/// The launches between two looks at the status, which bounds both the queue and how long a fault goes unseen.
const MOST_UNCHECKED: usize = 32 * BATCH;
/// The bytes for the launch records of one batch.
const RECORDS_SIZE: usize = 1 << 18;
/// And for those of its seals: at most one for each dispatch, and the last.
const SEALS_SIZE: usize = (BATCH + 3) * control::RECORD_SIZE;

#[cfg(test)]
thread_local! {
    /// The number of a batch whose passes go missing, as if the driver had killed them.
    pub(super) static DOOMED_BATCH: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

pub(super) fn max_record_size(limits: &Limits) -> usize {
    (limits.max_uniform_buffer_binding_size as usize).min(1 << 16)
}

pub(super) struct State {
    context: Arc<Context>,
    pub records: wgpu::Buffer,
    pub status: wgpu::Buffer,
    /// Bound in place of each value that is in the launch record.
    pub zeros: wgpu::Buffer,
    staging: wgpu::Buffer,
    control: Control,
    /// The control shader's bindings for an operation without arrays.
    unbound: wgpu::BindGroup,
    /// The dispatches that have been submitted, modulo 2³², and the count that they leave in the status.
    dispatched: u32,
    sealed: u32,
    /// The guesses since the last look, and the predicated `if`s, on which the next launch depends.
    guesses: u32,
    branches: u32,
    pub pacer: Option<Pacer>,
    epoch: Instant,
    /// The batch that followed the last wait, and what that wait found.
    fetched_before: u64,
    mark: Option<Mark>,
    has_faulted: bool,
    /// The batch that is being recorded: its number, from 1, its commands and their records.
    pub batch: u64,
    pub commands: Vec<Command>,
    record_bytes: Vec<u8>,
    /// The launches since the last look at the status. A launch's id is its position here, from 1.
    sites: Vec<Arc<Site>>,
    /// What went wrong, until `synchronise` reports it.
    pub failure: Option<Error>,
    pub traffic: Traffic,
    pub compile_time: Duration,
}

/// Some ranges of whole words of a buffer, and where their bytes go.
type Wanted<'a> = (&'a wgpu::Buffer, &'a [Range<usize>], &'a mut [u8]);

pub(super) fn padded(start: usize, bytes: &[u8]) -> Range<usize> {
    start..start + bytes.len().next_multiple_of(4)
}

const STAGING: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

impl State {
    pub fn new(context: Arc<Context>, budget: Option<Duration>) -> Result<State> {
        let records_usage = BufferUsages::UNIFORM | BufferUsages::COPY_DST;
        let records = context.buffer("launch records", RECORDS_SIZE + SEALS_SIZE, records_usage)?;
        let status_usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let status = context.buffer("faults and printed lines", status::SIZE, status_usage)?;
        let control = Control::new(&context, &records, &status)?;
        Ok(State {
            records,
            status,
            zeros: context.buffer("zeros", LARGEST_BOUND_VALUE, BufferUsages::UNIFORM)?,
            staging: context.buffer("results", 1 << 12, STAGING)?,
            unbound: control.bind(&context, &[])?,
            control,
            dispatched: 0,
            sealed: 0,
            guesses: 0,
            branches: 0,
            pacer: budget.map(Pacer::new),
            epoch: Instant::now(),
            fetched_before: 0,
            mark: None,
            has_faulted: false,
            context,
            batch: 1,
            commands: Vec::new(),
            record_bytes: Vec::new(),
            sites: Vec::new(),
            failure: None,
            traffic: Traffic::default(),
            compile_time: Duration::ZERO,
        })
    }

    /// Forgets a failure. It may have ended a run that had left a mark.
    pub fn recover(&mut self) {
        self.guesses = 0;
        self.branches = 0;
        self.failure = self.control(Operation::ResumeAny, None).err();
    }

    pub fn has_unchecked_launches(&self) -> bool {
        !self.sites.is_empty()
    }

    /// Notes a launch, and gives its id.
    pub fn begin(&mut self, site: &Arc<Site>) -> Result<u32> {
        if self.sites.len() >= MOST_UNCHECKED || self.has_faulted {
            self.read(None)?;
        }
        self.sites.push(site.clone());
        Ok(self.sites.len() as u32)
    }

    /// How many of a launch's next threads may be dispatched at once, up to `most`. The present batch has time for them.
    pub fn pace(&mut self, cost: &Cost, most: u32) -> Result<u32> {
        if self.pacer.as_ref().is_some_and(Pacer::is_due) {
            self.fetch(None)?;
        }
        let Some(pacer) = &self.pacer else { return Ok(most) };
        let count = pacer.slice(cost).min(most);
        if !pacer.has_room(cost, count) {
            self.submit(|_| ())?;
        }
        Ok(count)
    }

    /// Adds the time of the dispatch that has just been recorded to its batch.
    pub fn charge(&mut self, cost: &Cost, threads: u32) {
        if let Some(pacer) = &mut self.pacer {
            pacer.add(cost, threads, (self.branches == 0).then_some(self.guesses));
        }
    }

    /// Room for a launch record in the present batch: where it starts, and its bytes.
    pub fn new_record(&mut self, size: usize) -> Result<(usize, &mut [u8])> {
        let alignment = self.context.limits.min_uniform_buffer_offset_alignment as usize;
        if self.commands.len() >= BATCH || self.record_bytes.len() + alignment + size > RECORDS_SIZE {
            self.submit(|_| ())?;
        }
        Ok(self.append_record(size))
    }

    fn append_record(&mut self, size: usize) -> (usize, &mut [u8]) {
        let alignment = self.context.limits.min_uniform_buffer_offset_alignment as usize;
        let start = self.record_bytes.len().next_multiple_of(alignment);
        self.record_bytes.resize(start + size, 0);
        (start, &mut self.record_bytes[start..])
    }

    pub fn bind_control(&self, arrays: &[&wgpu::Buffer]) -> Result<wgpu::BindGroup> {
        self.control.bind(&self.context, arrays)
    }

    /// Records an operation of the control shader, with the bindings of its arrays if it has any.
    pub fn control(&mut self, operation: Operation<'_>, bindings: Option<wgpu::BindGroup>) -> Result<()> {
        match operation {
            Operation::SkipUnless { mark: Mark::Guess(number), .. } => self.guesses = number + 1,
            Operation::SkipUnless { mark: Mark::Branch(depth), .. } => self.branches = depth + 1,
            Operation::Resume(Mark::Branch(depth)) => self.branches = depth,
            _ => {}
        }
        let (start, _) = self.new_record(control::RECORD_SIZE)?;
        let work = self.control_work(start, operation, bindings);
        self.commands.push(Command::Dispatch(work));
        Ok(())
    }

    fn control_work(&mut self, record: usize, operation: Operation<'_>, bindings: Option<wgpu::BindGroup>) -> Work {
        Work {
            groups: [operation.write(&mut self.record_bytes[record..]), 1],
            pipeline: self.control.pipeline.clone(),
            bindings: bindings.unwrap_or_else(|| self.unbound.clone()),
            record: record as u32,
            uses: None,
        }
    }

    /// Waits for all commands, unless that has just been done, and gives the mark that they leave.
    pub fn look(&mut self) -> Result<Option<Mark>> {
        if self.fetched_before != self.batch || !self.commands.is_empty() || self.has_faulted {
            self.read(None)?;
        }
        self.guesses = 0;
        Ok(self.mark)
    }

    /// Takes the batch's commands, and ends each of their passes with a seal. Metal can kill a pass without a word from wgpu,
    /// and its seal then goes missing.
    fn take_passes(&mut self) -> Vec<Pass> {
        let mut passes = commands::into_passes(&mut self.commands);
        for pass in &mut passes {
            self.dispatched = self.dispatched.wrapping_add(pass.dispatches.len() as u32 + 1);
            let seal = Operation::Seal { before: self.sealed, after: self.dispatched };
            self.sealed = self.dispatched;
            let (record, _) = self.append_record(control::RECORD_SIZE);
            pass.dispatches.push(self.control_work(record, seal, None));
        }
        #[cfg(test)]
        passes.retain(|_| self.batch != DOOMED_BATCH.get());
        passes
    }

    /// Submits the batch, followed by whatever `finish` adds.
    pub fn submit(&mut self, finish: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<wgpu::SubmissionIndex> {
        let passes = self.take_passes();
        self.pacer.iter_mut().for_each(|pacer| pacer.note_submission(self.epoch.elapsed()));
        let context = &self.context;
        let submission = context.attempt(
            || "run a batch of launches".into(),
            || {
                let mut encoder = context.device.create_command_encoder(&Default::default());
                passes.iter().for_each(|pass| pass.encode(&mut encoder, &self.records));
                finish(&mut encoder);
                context.queue.write_buffer(&self.records, 0, &self.record_bytes);
                context.queue.submit([encoder.finish()])
            },
        );
        self.record_bytes.clear();
        self.batch += 1;
        self.traffic.submissions += 1;
        submission
    }

    /// Runs every command, and fetches the status's header and the wanted bytes in the same round trip.
    fn fetch(&mut self, wanted: Option<Wanted<'_>>) -> Result<Header> {
        let size = wanted.as_ref().map_or(0, |(_, _, bytes)| bytes.len().next_multiple_of(8));
        let (head, end) = (status::HEADER_SIZE as u64, (status::HEADER_SIZE + size) as u64);
        if self.staging.size() < end {
            self.staging = self.context.buffer("results", status::HEADER_SIZE + size.next_power_of_two(), STAGING)?;
        }
        let (status, staging) = (self.status.clone(), self.staging.clone());
        let submission = self.submit(|encoder| {
            encoder.copy_buffer_to_buffer(&status, 0, &staging, 0, head);
            if let Some((buffer, ranges, _)) = &wanted {
                ranges.iter().fold(head, |at, range| {
                    encoder.copy_buffer_to_buffer(buffer, range.start as u64, &staging, at, range.len() as u64);
                    at + range.len() as u64
                });
            }
        })?;
        let (sender, mapped) = mpsc::channel();
        let device = &self.context.device;
        let header = self.context.attempt(
            || "finish its work".into(),
            || {
                staging.map_async(wgpu::MapMode::Read, ..end, move |result| _ = sender.send(result));
                device.poll(wgpu::PollType::Wait { submission_index: Some(submission), timeout: None }).ok()?;
                mapped.recv().ok()?.ok()?;
                let view = staging.get_mapped_range(..end).ok()?;
                if let Some((_, _, bytes)) = wanted {
                    bytes.copy_from_slice(&view[status::HEADER_SIZE..][..bytes.len()]);
                }
                let header = Header::read(&view);
                drop(view);
                staging.unmap();
                Some(header)
            },
        )?;
        let header = header.ok_or_else(|| context::lost("it returned no results"))?;
        if header.completed != self.sealed {
            let missing = self.sealed.wrapping_sub(header.completed);
            return Err(context::lost(&format!(
                "its driver dropped work, and the last {missing} dispatches are in doubt"
            )));
        }
        self.fetched_before = self.batch;
        self.mark = control::decode(header.failed);
        self.has_faulted = header.failed != 0 && self.mark.is_none();
        let right_guesses = if let Some(Mark::Guess(wrong)) = self.mark { wrong } else { u32::MAX };
        if let Some(pacer) = &mut self.pacer {
            pacer.measure(self.epoch.elapsed(), (!self.has_faulted).then_some(right_guesses));
        }
        Ok(header)
    }

    /// Like `fetch`, and a fault is an error. The stream can be used again after that.
    pub fn read(&mut self, wanted: Option<Wanted<'_>>) -> Result<Header> {
        let header = self.fetch(wanted)?;
        let site = (header.failed as usize).checked_sub(1).and_then(|index| self.sites.get(index)).cloned();
        self.sites.clear();
        let Some(site) = site else { return Ok(header) };
        let entries = self.entries(header.faults)?;
        self.clear_status()?;
        Err(site.fault(entries, header.cut))
    }

    /// Waits for the last launch, and adds what it printed, even if it faulted.
    pub fn collect_lines(&mut self, log: &mut PrintLog) -> Result<()> {
        let header = self.fetch(None)?;
        let lines = self.entries(header.lines)?;
        log.skip(u64::from(header.line_count).saturating_sub(lines.len() as u64));
        lines.into_iter().for_each(|line| log.push(line));
        if self.has_faulted {
            return self.read(None).map(drop);
        }
        self.sites.clear();
        if header.line_count > 0 { self.clear_status() } else { Ok(()) }
    }

    fn entries(&mut self, region: Range<usize>) -> Result<Vec<Record>> {
        let mut bytes = vec![0; region.len()];
        if !region.is_empty() {
            self.fetch(Some((&self.status.clone(), &[padded(region.start, &bytes)], &mut bytes)))?;
        }
        Ok(status::entries(&bytes).map(|(thread, message, values)| Record { thread, message, values }).collect())
    }

    fn clear_status(&mut self) -> Result<()> {
        let status = self.status.clone();
        self.submit(|encoder| encoder.clear_buffer(&status, 0, None))?;
        self.sealed = 0;
        self.has_faulted = false;
        Ok(())
    }
}
