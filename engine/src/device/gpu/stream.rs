//! One simulation's ordered stream of GPU commands, and the transfers of arrays between them.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use weft_kernels::Diagnostic;

use super::download::padded;
use super::pace::DEFAULT_BUDGET;
use super::state::State;
use super::{Context, device_error, lock};
use crate::device::Traffic;
use crate::error::{Error, Result};

/// The maximum size of one transfer, which bounds the staging memory.
const CHUNK: usize = 1 << 25;

pub(crate) struct Stream {
    pub context: Arc<Context>,
    /// The time that a submission should take, if that matters.
    pub(super) budget: Option<Duration>,
    /// Created by the first command, since many streams never have one.
    state: Mutex<Option<State>>,
}

impl Stream {
    pub fn new(context: Arc<Context>) -> Arc<Stream> {
        // A software adapter has no watchdog.
        let is_watched = context.device.adapter_info().device_type != wgpu::DeviceType::Cpu;
        let budget = chosen_budget().ok().flatten().or(is_watched.then_some(DEFAULT_BUDGET));
        Arc::new(Stream { context, budget, state: Mutex::new(None) })
    }

    /// Runs `work`, unless the stream has already failed. A failure stops all later work.
    pub(super) fn with<R>(&self, work: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        let mut state = lock(&self.state);
        let state = match &mut *state {
            Some(state) => state,
            absent => absent.insert(State::new(self.context.clone(), self.budget)?),
        };
        if let Some(failure) = &state.failure {
            return Err(failure.clone());
        }
        work(state).inspect_err(|error| state.failure = Some(error.clone()))
    }

    /// Waits until the device is idle, and fails if any launch has faulted.
    pub fn wait(&self) -> Result<()> {
        if lock(&self.state).is_none() {
            return Ok(());
        }
        self.with(|state| if state.has_unchecked_launches() { state.read(None).map(drop) } else { Ok(()) })
    }

    /// Like `wait`, but recovers from a failure, so that the stream can be used again.
    pub fn synchronise(&self) -> Result<()> {
        self.wait().inspect_err(|_| lock(&self.state).iter_mut().for_each(State::recover))
    }

    /// Submits what has been recorded, and returns without waiting for it.
    pub fn leave_in_flight(&self) -> Result<()> {
        if lock(&self.state).is_none() { Ok(()) } else { self.with(State::leave_in_flight) }
    }

    /// Whether all the work that was left in flight has ended. It fails if one of those launches has faulted.
    pub fn poll(&self) -> Result<bool> {
        if !lock(&self.state).as_ref().is_some_and(State::has_runs_in_flight) {
            return Ok(true);
        }
        self.with(|state| state.poll().map(|()| !state.has_runs_in_flight()))
    }

    /// The fault of a launch that was left in flight, once that has been found.
    pub fn late_fault(&self) -> Option<Error> {
        lock(&self.state).as_ref()?.late_fault.clone()
    }

    pub(super) fn count_wait(&self) {
        lock(&self.state).iter_mut().for_each(|state| state.traffic.waits += 1);
    }

    pub fn traffic(&self) -> Traffic {
        lock(&self.state).as_ref().map_or_else(Traffic::default, |state| state.traffic)
    }

    /// The time spent on shaders that were compiled only when a launch first needed them.
    pub fn late_compile_time(&self) -> Duration {
        lock(&self.state).as_ref().map_or(Duration::ZERO, |state| state.compile_time)
    }

    /// `last_use` is the last submission that uses the buffer.
    pub(super) fn upload(&self, buffer: &wgpu::Buffer, last_use: u64, bytes: &[u8]) -> Result<()> {
        self.with(|state| {
            // A write takes effect before the commands that are submitted after it.
            if last_use == state.submission {
                state.submit(|_| ())?;
            }
            for (index, chunk) in bytes.chunks(CHUNK).enumerate() {
                if index > 0 {
                    state.read(None)?;
                }
                let (words, rest) = chunk.split_at(chunk.len() / 4 * 4);
                let last: [u8; 4] = std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
                let start = (index * CHUNK) as u64;
                let queue = &self.context.queue;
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
                state.read(Some((buffer, &[padded(index * CHUNK, chunk.len())], chunk))).map(drop)
            })
        })
    }

    /// Downloads several ranges of whole words, concatenated into `bytes`.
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
        last_use: u64,
        ranges: &[Range<usize>],
        bytes: &[u8],
    ) -> Result<()> {
        self.with(|state| {
            if last_use == state.submission {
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

/// The time budget for a submission, if the environment sets one.
pub(super) fn chosen_budget() -> Result<Option<Duration>> {
    const NAME: &str = "WEFT_GPU_SUBMISSION_MS";
    let Some(text) = std::env::var_os(NAME).filter(|text| !text.is_empty()) else { return Ok(None) };
    let milliseconds = text.to_str().and_then(|text| text.parse().ok()).filter(|&milliseconds| milliseconds > 0);
    milliseconds.map(|milliseconds| Some(Duration::from_millis(milliseconds))).ok_or_else(|| {
        let error = Diagnostic::error(format!("{NAME} cannot be `{}`", text.to_string_lossy()));
        device_error(error.help("give a whole number of milliseconds, from 1"))
    })
}
