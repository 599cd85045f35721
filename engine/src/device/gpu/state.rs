//! The state of a stream: the submission that it is recording, and what it has read from the GPU's status buffer.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use weft_kernels::emit::wgsl::LARGEST_BOUND_VALUE;
use weft_kernels::emit::wgsl::status::{self, Header};
use wgpu::BufferUsages;

use super::Context;
use super::commands::{self, Command, Pass, Work};
use super::control::{self, Control, Operation};
use super::download::{self, Download, padded};
use super::pace::{Cost, Interval, Pacer};
use super::site::Site;
use crate::device::launch::{PrintLog, Record};
use crate::device::{Mark, Traffic};
use crate::error::{Error, Result};

/// The most commands in a submission: enough to amortise its cost, and few enough that the GPU starts while more are
/// recorded.
const MOST_COMMANDS: usize = 512;
/// The most launches between two reads of the status. This bounds both the queue and how long a fault goes undetected.
const MOST_UNCHECKED: usize = 32 * MOST_COMMANDS;
/// The most runs that may be in flight: submitted by the host, but not waited for.
const MOST_IN_FLIGHT: usize = 16;
/// A launch's id must stay below the values of the skip marks. Ids restart after each wait for all launches.
const MOST_RETIRED: usize = 1 << 30;
/// The bytes for the launch records of one submission.
const RECORDS_SIZE: usize = 1 << 18;
/// The bytes for the records of its seals (see `take_passes`): at most one for each dispatch, and a final one.
const SEALS_SIZE: usize = (MOST_COMMANDS + 3) * control::RECORD_SIZE;

#[cfg(test)]
thread_local! {
    /// The number of a submission whose passes are dropped, as if the driver had killed them.
    pub(super) static DROPPED_SUBMISSION: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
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
    /// The speculated conditions since the last `wait_for_mark`, and the predicated `if`s, on which the next launch
    /// depends.
    guesses: u32,
    branches: u32,
    pub pacer: Option<Pacer>,
    epoch: Instant,
    /// The first submission after the last wait, and what that wait found.
    fetched_before: u64,
    mark: Option<Mark>,
    has_faulted: bool,
    /// The submission being recorded: its number, from 1, its commands and their records.
    pub submission: u64,
    pub commands: Vec<Command>,
    record_bytes: Vec<u8>,
    /// The launches that may yet turn out to have faulted. A launch's id is `retired` plus its position here, from 1.
    sites: Vec<Arc<Site>>,
    retired: usize,
    in_flight: VecDeque<InFlight>,
    /// Whether a run in flight has faulted, and then its fault. It is kept because the call that detects it may discard
    /// it.
    is_fault_late: bool,
    pub late_fault: Option<Error>,
    /// The pending failure, until `synchronise` reports it.
    pub failure: Option<Error>,
    pub traffic: Traffic,
    pub compile_time: Duration,
}

/// Ranges of whole words to download from a buffer, and the destination of their bytes.
type Wanted<'a> = (&'a wgpu::Buffer, &'a [Range<usize>], &'a mut [u8]);

/// A run that the host has submitted without waiting for it.
struct InFlight {
    /// The status's header after it.
    status: Download,
    /// The id of its last launch.
    last_launch: usize,
    timing: Option<Interval>,
}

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
            staging: download::staging_buffer(&context, 1 << 12)?,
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
            submission: 1,
            commands: Vec::new(),
            record_bytes: Vec::new(),
            sites: Vec::new(),
            retired: 0,
            in_flight: VecDeque::new(),
            is_fault_late: false,
            late_fault: None,
            failure: None,
            traffic: Traffic::default(),
            compile_time: Duration::ZERO,
        })
    }

    /// Clears a failure, and any skip mark that the failed run left set.
    pub fn recover(&mut self) {
        self.guesses = 0;
        self.branches = 0;
        self.failure = self.control(Operation::ResumeAny, None).err();
    }

    pub fn has_unchecked_launches(&self) -> bool {
        !self.sites.is_empty() || self.has_runs_in_flight()
    }

    pub fn has_runs_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    fn last_launch(&self) -> usize {
        self.retired + self.sites.len()
    }

    fn forget_launches(&mut self) {
        self.sites.clear();
        self.retired = 0;
    }

    /// Registers a launch, and returns its id.
    pub fn begin(&mut self, site: &Arc<Site>) -> Result<u32> {
        if self.sites.len() >= MOST_UNCHECKED || self.retired >= MOST_RETIRED || self.has_faulted {
            self.read(None)?;
        }
        self.sites.push(site.clone());
        Ok(self.last_launch() as u32)
    }

    /// How many of a launch's next threads may be dispatched at once, up to `most`. Submits first if they do not fit in
    /// the current submission's time budget.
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

    /// Adds the time of the dispatch that has just been recorded to its submission.
    pub fn charge(&mut self, cost: &Cost, threads: u32) {
        if let Some(pacer) = &mut self.pacer {
            pacer.add(cost, threads, (self.branches == 0).then_some(self.guesses));
        }
    }

    /// Reserves a launch record in the current submission, and returns its offset and its bytes.
    pub fn new_record(&mut self, size: usize) -> Result<(usize, &mut [u8])> {
        let alignment = self.context.limits.min_uniform_buffer_offset_alignment as usize;
        if self.commands.len() >= MOST_COMMANDS || self.record_bytes.len() + alignment + size > RECORDS_SIZE {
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

    /// Waits for all commands, unless that has just been done, and returns the skip mark that they leave set.
    pub fn wait_for_mark(&mut self) -> Result<Option<Mark>> {
        if self.fetched_before != self.submission || !self.commands.is_empty() || self.has_faulted {
            self.read(None)?;
        }
        self.guesses = 0;
        Ok(self.mark)
    }

    /// Takes the recorded commands, and ends each pass with a seal: a dispatch that records that the pass ran. Metal
    /// can kill a pass without wgpu reporting it, and the missing seal reveals that.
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
        passes.retain(|_| self.submission != DROPPED_SUBMISSION.get());
        passes
    }

    /// Submits the recorded commands, followed by whatever `finish` adds.
    pub fn submit(&mut self, finish: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<wgpu::SubmissionIndex> {
        let passes = self.take_passes();
        self.pacer.iter_mut().for_each(|pacer| pacer.note_submission(self.epoch.elapsed()));
        let context = &self.context;
        let submission = context.attempt(
            || "run its launches".into(),
            || {
                let mut encoder = context.device.create_command_encoder(&Default::default());
                passes.iter().for_each(|pass| pass.encode(&mut encoder, &self.records));
                finish(&mut encoder);
                context.queue.write_buffer(&self.records, 0, &self.record_bytes);
                context.submit(encoder.finish())
            },
        );
        self.record_bytes.clear();
        self.submission += 1;
        self.traffic.submissions += 1;
        submission
    }

    /// Submits the recorded commands, followed by copies of the status's header and of some ranges of a buffer.
    pub fn start_download(
        &mut self,
        staging: wgpu::Buffer,
        source: Option<(&wgpu::Buffer, &[Range<usize>])>,
    ) -> Result<Download> {
        let status = self.status.clone();
        let mut end = status::HEADER_SIZE as u64;
        let submission = self.submit(|encoder| {
            encoder.copy_buffer_to_buffer(&status, 0, &staging, 0, end);
            let Some((buffer, ranges)) = source else { return };
            for range in ranges {
                encoder.copy_buffer_to_buffer(buffer, range.start as u64, &staging, end, range.len() as u64);
                end += range.len() as u64;
            }
        })?;
        Download::start(&self.context, staging, end, submission, self.sealed)
    }

    /// Ends a run without waiting for it. A later call detects any fault.
    pub fn leave_in_flight(&mut self) -> Result<()> {
        let covered = self.in_flight.back().map_or(self.retired, |run| run.last_launch);
        if self.last_launch() > covered || !self.commands.is_empty() {
            let status = self.start_download(download::staging_buffer(&self.context, 0)?, None)?;
            let timing = self.pacer.as_mut().and_then(Pacer::end_interval);
            self.in_flight.push_back(InFlight { status, last_launch: self.last_launch(), timing });
        }
        self.poll()
    }

    /// Checks the runs in flight that have finished, and waits only if too many have not.
    pub fn poll(&mut self) -> Result<()> {
        while let Some(oldest) = self.in_flight.front() {
            if !oldest.status.has_arrived(&self.context) {
                if self.in_flight.len() <= MOST_IN_FLIGHT {
                    break;
                }
                self.traffic.waits += 1;
            }
            self.retire_oldest()?;
        }
        if self.has_faulted { self.read(None).map(drop) } else { Ok(()) }
    }

    fn retire_oldest(&mut self) -> Result<()> {
        let Some(run) = self.in_flight.pop_front() else { return Ok(()) };
        // A finished run leaves no skip mark set, so this can only be a launch's id.
        let has_faulted = run.status.finish(&self.context, &mut [])?.failed != 0;
        if let (Some(pacer), Some(timing)) = (&mut self.pacer, run.timing) {
            pacer.measure_late(timing, self.epoch.elapsed(), has_faulted);
        }
        if has_faulted {
            self.has_faulted = true;
            self.is_fault_late = true;
        } else {
            self.sites.drain(..run.last_launch - self.retired);
            self.retired = run.last_launch;
        }
        Ok(())
    }

    /// Runs every command, and fetches the status's header and the wanted bytes in the same round trip.
    fn fetch(&mut self, wanted: Option<Wanted<'_>>) -> Result<Header> {
        let (source, bytes) = match wanted {
            Some((buffer, ranges, bytes)) => (Some((buffer, ranges)), bytes),
            None => (None, &mut [][..]),
        };
        if self.staging.size() < (status::HEADER_SIZE + bytes.len()) as u64 {
            self.staging = download::staging_buffer(&self.context, bytes.len().next_power_of_two())?;
        }
        self.traffic.waits += 1;
        let header = self.start_download(self.staging.clone(), source)?.finish(&self.context, bytes)?;
        while self.has_runs_in_flight() {
            self.retire_oldest()?;
        }
        self.fetched_before = self.submission;
        self.mark = control::decode(header.failed);
        self.has_faulted = header.failed != 0 && self.mark.is_none();
        let right_guesses = if let Some(Mark::Guess(wrong)) = self.mark { wrong } else { u32::MAX };
        if let Some(pacer) = &mut self.pacer {
            pacer.measure(self.epoch.elapsed(), (!self.has_faulted).then_some(right_guesses));
        }
        Ok(header)
    }

    /// Like `fetch`, but returns a fault as an error. The stream can be used again after that.
    pub fn read(&mut self, wanted: Option<Wanted<'_>>) -> Result<Header> {
        let header = self.fetch(wanted)?;
        let site =
            (header.failed as usize).checked_sub(self.retired + 1).and_then(|index| self.sites.get(index)).cloned();
        self.forget_launches();
        let Some(site) = site else { return Ok(header) };
        let entries = self.entries(header.faults)?;
        self.clear_status()?;
        let fault = site.fault(entries, header.cut);
        if std::mem::take(&mut self.is_fault_late) {
            self.late_fault = Some(fault.clone());
        }
        Err(fault)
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
        self.forget_launches();
        if header.line_count > 0 { self.clear_status() } else { Ok(()) }
    }

    fn entries(&mut self, region: Range<usize>) -> Result<Vec<Record>> {
        let mut bytes = vec![0; region.len()];
        if !region.is_empty() {
            self.fetch(Some((&self.status.clone(), &[padded(region.start, bytes.len())], &mut bytes)))?;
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
