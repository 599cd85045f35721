//! One simulation's commands, in order, and the faults that they end in.

use std::ops::Range;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::status::{self, Header};
use weft_kernels::ir::Kernel;
use wgpu::{BufferUsages, Limits};

use super::pipeline::Pipeline;
use super::{Context, context, lock};
use crate::device::Traffic;
use crate::device::launch::{PrintLog, Record};
use crate::error::{Error, ErrorKind, Result};

/// The commands in a submission: enough to spread its cost, and few enough that the GPU starts while more are recorded.
const BATCH: usize = 512;
/// The launches between two looks at the status, which bounds both the queue and how long a fault goes unseen.
const MOST_UNCHECKED: usize = 32 * BATCH;
/// The bytes for the launch records of one batch.
const RECORDS_SIZE: usize = 1 << 18;
/// The most bytes that move at once, and so the most memory that moving takes.
const CHUNK: usize = 1 << 25;

pub(super) fn max_record_size(limits: &Limits) -> usize {
    (limits.max_uniform_buffer_binding_size as usize).min(1 << 16)
}

/// What it takes to word a launch's fault.
pub(super) struct Site {
    pub kernel: Arc<Kernel>,
    pub shape: Vec<usize>,
    pub note: Option<String>,
}

pub(super) enum Command {
    Dispatch {
        pipeline: Arc<Pipeline>,
        bindings: wgpu::BindGroup,
        record: u32,
        groups: [u32; 2],
    },
    /// Copies a value that the GPU computed into a launch record.
    Pass {
        value: wgpu::Buffer,
        size: u64,
        to: u64,
    },
}

pub(crate) struct Stream {
    pub context: Arc<Context>,
    /// Made by the first command, since many streams never have one.
    state: Mutex<Option<State>>,
}

pub(super) struct State {
    context: Arc<Context>,
    pub records: wgpu::Buffer,
    pub status: wgpu::Buffer,
    staging: wgpu::Buffer,
    /// The batch that is being recorded: its number, from 1, its commands and their records.
    pub batch: u64,
    pub commands: Vec<Command>,
    record_bytes: Vec<u8>,
    /// The launches since the last look at the status. A launch's id is its position here, from 1.
    sites: Vec<Arc<Site>>,
    /// What went wrong, until `synchronise` reports it.
    failure: Option<Error>,
    pub traffic: Traffic,
    pub compile_time: Duration,
}

impl Stream {
    pub fn new(context: Arc<Context>) -> Arc<Stream> {
        Arc::new(Stream { context, state: Mutex::new(None) })
    }

    /// Runs `work`, unless something has gone wrong already. Its failure stops all later work.
    pub(super) fn with<R>(&self, work: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        let mut state = lock(&self.state);
        let state = match &mut *state {
            Some(state) => state,
            absent => absent.insert(State::new(self.context.clone())?),
        };
        if let Some(failure) = &state.failure {
            return Err(failure.clone());
        }
        work(state).inspect_err(|error| state.failure = Some(error.clone()))
    }

    /// Waits until the device is idle, and fails if any launch has.
    pub fn wait(&self) -> Result<()> {
        if lock(&self.state).is_none() {
            return Ok(());
        }
        self.with(|state| if state.sites.is_empty() { Ok(()) } else { state.read(None).map(drop) })
    }

    /// The same, and the stream can be used again afterwards.
    pub fn synchronise(&self) -> Result<()> {
        self.wait().inspect_err(|_| lock(&self.state).iter_mut().for_each(|state| state.failure = None))
    }

    pub fn traffic(&self) -> Traffic {
        lock(&self.state).as_ref().map_or_else(Traffic::default, |state| state.traffic)
    }

    /// The time spent on shaders that were compiled only when a launch first needed them.
    pub fn late_compile_time(&self) -> Duration {
        lock(&self.state).as_ref().map_or(Duration::ZERO, |state| state.compile_time)
    }

    /// `batch` is the last that uses the buffer.
    pub(super) fn upload(&self, buffer: &wgpu::Buffer, batch: u64, bytes: &[u8]) -> Result<()> {
        self.with(|state| {
            // A write takes effect before the commands that are submitted after it.
            if batch == state.batch {
                state.submit(|_| ())?;
            }
            for (index, chunk) in bytes.chunks(CHUNK).enumerate() {
                if index > 0 {
                    state.read(None)?;
                }
                let (words, rest) = chunk.split_at(chunk.len() / 4 * 4);
                let last: [u8; 4] = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
                let (start, queue) = ((index * CHUNK) as u64, &self.context.queue);
                self.context.attempt(
                    || "receive an array".into(),
                    || {
                        queue.write_buffer(buffer, start, words);
                        if !rest.is_empty() {
                            queue.write_buffer(buffer, start + words.len() as u64, &last);
                        }
                    },
                )?;
            }
            state.traffic.bytes_to_device += bytes.len() as u64;
            Ok(())
        })
    }

    pub(super) fn download(&self, buffer: &wgpu::Buffer, bytes: &mut [u8]) -> Result<()> {
        self.with(|state| {
            state.traffic.bytes_to_host += bytes.len() as u64;
            let mut chunks = bytes.chunks_mut(CHUNK).enumerate();
            chunks.try_for_each(|(index, chunk)| {
                state.read(Some((buffer, &[padded(index * CHUNK, chunk)], chunk))).map(drop)
            })
        })
    }

    /// Some ranges of whole words, which `bytes` holds end to end.
    pub(super) fn download_ranges(
        &self,
        buffer: &wgpu::Buffer,
        ranges: &[Range<usize>],
        bytes: &mut [u8],
    ) -> Result<()> {
        self.with(|state| {
            state.traffic.bytes_to_host += bytes.len() as u64;
            state.read(Some((buffer, ranges, bytes))).map(drop)
        })
    }

    pub(super) fn upload_ranges(
        &self,
        buffer: &wgpu::Buffer,
        batch: u64,
        ranges: &[Range<usize>],
        bytes: &[u8],
    ) -> Result<()> {
        self.with(|state| {
            if batch == state.batch {
                state.submit(|_| ())?;
            }
            state.traffic.bytes_to_device += bytes.len() as u64;
            let write = |done: usize, range: &Range<usize>| {
                self.context.queue.write_buffer(buffer, range.start as u64, &bytes[done..][..range.len()]);
                done + range.len()
            };
            self.context.attempt(|| "receive a halo".into(), || ranges.iter().fold(0, write)).map(drop)
        })
    }
}

/// Some ranges of whole words of a buffer, and where their bytes go.
type Wanted<'a> = (&'a wgpu::Buffer, &'a [Range<usize>], &'a mut [u8]);

fn padded(start: usize, bytes: &[u8]) -> Range<usize> {
    start..start + bytes.len().next_multiple_of(4)
}

const STAGING: BufferUsages = BufferUsages::MAP_READ.union(BufferUsages::COPY_DST);

impl State {
    fn new(context: Arc<Context>) -> Result<State> {
        let status_usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(State {
            records: context.buffer("launch records", RECORDS_SIZE, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?,
            status: context.buffer("faults and printed lines", status::SIZE, status_usage)?,
            staging: context.buffer("results", 1 << 12, STAGING)?,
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

    /// Notes a launch, and gives its id.
    pub fn begin(&mut self, site: &Arc<Site>) -> Result<u32> {
        if self.sites.len() >= MOST_UNCHECKED {
            self.read(None)?;
        }
        self.sites.push(site.clone());
        Ok(self.sites.len() as u32)
    }

    /// Room for a launch record in the present batch: where it starts, and its bytes.
    pub fn new_record(&mut self, size: usize) -> Result<(usize, &mut [u8])> {
        let alignment = self.context.limits.min_uniform_buffer_offset_alignment as usize;
        if self.commands.len() >= BATCH || self.record_bytes.len() + alignment + size > RECORDS_SIZE {
            self.submit(|_| ())?;
        }
        let start = self.record_bytes.len().next_multiple_of(alignment);
        self.record_bytes.resize(start + size, 0);
        Ok((start, &mut self.record_bytes[start..]))
    }

    /// Submits the batch, followed by whatever `finish` adds.
    fn submit(&mut self, finish: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<wgpu::SubmissionIndex> {
        let context = &self.context;
        let submission = context.attempt(
            || "run a batch of launches".into(),
            || {
                let mut encoder = context.device.create_command_encoder(&Default::default());
                let is_dispatch = |command: &Command| matches!(command, Command::Dispatch { .. });
                for run in self.commands.chunk_by(|a, b| is_dispatch(a) && is_dispatch(b)) {
                    if let Command::Pass { value, size, to } = &run[0] {
                        encoder.copy_buffer_to_buffer(value, 0, &self.records, *to, *size);
                        continue;
                    }
                    let mut pass = encoder.begin_compute_pass(&Default::default());
                    for command in run {
                        if let Command::Dispatch { pipeline, bindings, record, groups } = command {
                            pass.set_pipeline(&pipeline.compute);
                            pass.set_bind_group(0, bindings, &[*record]);
                            pass.dispatch_workgroups(groups[0], groups[1], 1);
                        }
                    }
                }
                finish(&mut encoder);
                context.queue.write_buffer(&self.records, 0, &self.record_bytes);
                context.queue.submit([encoder.finish()])
            },
        );
        self.commands.clear();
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
        header.ok_or_else(|| context::lost("it returned no results"))
    }

    /// Like `fetch`, and a fault is an error. The stream can be used again after that.
    fn read(&mut self, wanted: Option<Wanted<'_>>) -> Result<Header> {
        let header = self.fetch(wanted)?;
        let site = (header.failed as usize).checked_sub(1).and_then(|index| self.sites.get(index)).cloned();
        self.sites.clear();
        let Some(site) = site else { return Ok(header) };
        let lowest = self.entries(header.faults)?.into_iter().min_by_key(|entry| entry.thread);
        self.clear_status()?;
        let name = &site.kernel.name;
        let error = match lowest.filter(|fault| !header.cut && fault.message.index() < site.kernel.messages.len()) {
            Some(fault) => fault.to_fault(&site.kernel, &site.shape),
            None if header.cut => {
                let error = Diagnostic::error(format!("the GPU's driver cut a loop of kernel `{name}` short"))
                    .note("older versions of Mesa's lavapipe end a thread's loops after 65,535 passes in all")
                    .help("use a current Mesa, another adapter, or the device `cpu`");
                Error::new(ErrorKind::Fault, error)
            }
            None => Error::new(ErrorKind::Fault, Diagnostic::error(format!("kernel `{name}` faulted"))),
        };
        Err(site.note.iter().fold(error, |error, note| error.map(|error| error.note(note))))
    }

    /// Waits for the last launch, and adds what it printed, even if it faulted.
    pub fn collect_lines(&mut self, log: &mut PrintLog) -> Result<()> {
        let header = self.fetch(None)?;
        let lines = self.entries(header.lines)?;
        log.skip(u64::from(header.line_count).saturating_sub(lines.len() as u64));
        lines.into_iter().for_each(|line| log.push(line));
        if header.failed != 0 {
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
        self.submit(|encoder| encoder.clear_buffer(&status, 0, None)).map(drop)
    }
}
