//! Runs compiled launches: binds their operands, cuts their threads into chunks, and collects faults and prints.
#![expect(unsafe_code, reason = "calls `Body::run`, after checking what it requires")]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use weft_kernels::Diagnostic;
use weft_kernels::ir::Param;
use weft_kernels::passes::usage;

use super::cost::Cost;
use super::workers::{Cursor, Workers};
use super::{Body, Frame, RawArray, sums};
use crate::array::{Buffer, element_count};
use crate::device::launch::{Launch, Operand, PassFault, PrintLog, Record};
use crate::error::{Error, Result};

/// Nanoseconds of work below which waking other threads costs more than it saves.
const PARALLEL_WORK: f64 = 12_000.0;
/// A chunk is at least this many nanoseconds of work, so that taking it costs little.
const CHUNK_WORK: f64 = 3_000.0;
/// Each worker's share is cut into about this many chunks, so that uneven work evens out.
const CHUNKS_IN_A_SHARE: usize = 32;
/// Fused launches take turns on about this many bytes, which stay in the cache meanwhile.
const FUSED_BYTES: usize = 24 << 10;
/// Chunks start at multiples of the widest vector, where there are enough threads for that.
const GRAIN: usize = 64;

/// One launch of a pass.
pub(crate) struct Stage {
    launch: Launch,
    body: Arc<dyn Body>,
    cost: Cost,
    element_sizes: Vec<usize>,
    /// The parameters' arrays: once, or once for each part of a launch with private sums.
    arrays: Vec<RawArray>,
}

impl Stage {
    pub fn new(launch: &Launch, body: Arc<dyn Body>) -> Stage {
        let element_sizes = launch.kernel.params.iter().map(|param| param.element.size()).collect();
        Stage { launch: launch.clone(), body, cost: Cost::of(&launch.kernel), element_sizes, arrays: Vec::new() }
    }
}

pub(crate) struct Pass {
    stages: Vec<Stage>,
    workers: Workers,
    cursors: Vec<Cursor>,
    /// Each operand that a stage names, whether any may write it, and its memory in this run.
    operands: Vec<(usize, bool, *mut u8)>,
    /// The parameters that are only added to, with their private copies. Such a pass has one stage.
    sums: Vec<(usize, Vec<Buffer>)>,
    /// Whether the result depends on how threads interleave, and must not.
    needs_one_thread: bool,
    /// Nanoseconds for each thread of the launch: guessed at first, and measured if the guess may be far off.
    thread_work: f64,
    is_timed: bool,
    backwards: bool,
    log: PrintLog,
}

// SAFETY: the pointers in `operands` are set at the start of each run, and are not followed after it.
unsafe impl Send for Pass {}
// SAFETY: as for `Send`; and running takes `&mut self`.
unsafe impl Sync for Pass {}

/// What the chunks of one run report.
struct Outcome {
    /// The stage and thread of the earliest fault so far, which no later work need run past.
    earliest: AtomicU64,
    fault: Mutex<Option<(usize, Record)>>,
}

impl Pass {
    /// Several stages must have passed `can_fuse`.
    pub fn new(stages: Vec<Stage>, workers: &Workers, deterministic: bool) -> Result<Pass> {
        let mut operands: Vec<(usize, bool, *mut u8)> = Vec::new();
        let (mut sums, mut needs_one_thread) = (Vec::new(), false);
        for Stage { launch: Launch { kernel, arguments, .. }, .. } in &stages {
            for (position, usage) in usage(kernel).iter().enumerate() {
                let (param, operand) = (&kernel.params[position], arguments[position]);
                if param.mutable && arguments.iter().filter(|&&other| other == operand).count() > 1 {
                    return Err(mismatch(param, "is bound to an array that another parameter has too"));
                }
                match operands.iter_mut().find(|known| known.0 == operand) {
                    Some(known) => known.1 |= param.mutable,
                    None => operands.push((operand, param.mutable, std::ptr::null_mut())),
                }
                sums.extend(usage.is_sum_only().then(|| (position, Vec::new())));
                needs_one_thread |= deterministic && usage.is_shared() && (usage.sums_floats || !usage.is_sum_only());
            }
        }
        needs_one_thread |= stages.len() > 1 && !sums.is_empty();
        Ok(Pass {
            thread_work: stages.iter().map(|stage| stage.cost.operations * stage.body.operation_nanoseconds()).sum(),
            // The parts of private sums must not depend on the clock.
            is_timed: sums.is_empty() && stages.iter().any(|stage| stage.cost.is_open_ended),
            cursors: workers.cursors(),
            workers: workers.clone(),
            stages,
            operands,
            sums,
            needs_one_thread,
            backwards: false,
            log: PrintLog::default(),
        })
    }

    pub fn work(&self, threads: usize) -> f64 {
        self.thread_work * threads as f64
    }

    pub fn is_parallel(&self, threads: usize) -> bool {
        self.work(threads) >= PARALLEL_WORK && threads > 1 && self.workers.count() > 1 && !self.needs_one_thread
    }

    pub fn run(
        &mut self,
        shape: &[usize],
        operands: &mut [Operand<'_>],
        printed: &mut String,
    ) -> Result<(), PassFault> {
        let failed = |error| PassFault { launch: 0, error };
        let threads = element_count(shape).map_err(failed)?;
        let frame_shape = self.bind(shape, threads, operands).map_err(failed)?;
        if threads == 0 {
            return Ok(());
        }
        let started = (self.is_timed && threads > GRAIN / 4).then(Instant::now);
        let is_parallel = self.is_parallel(threads);
        let outcome = Outcome { earliest: AtomicU64::new(u64::MAX), fault: Mutex::new(None) };
        if !is_parallel {
            run_chunk(&self.stages, 0, frame_shape, 0..threads, &outcome, &mut self.log);
        } else if self.sums.is_empty() {
            let most = self.workers.count() * CHUNKS_IN_A_SHARE;
            self.backwards = !self.backwards;
            self.in_parallel(frame_shape, threads, most.min((self.work(threads) / CHUNK_WORK) as usize), &outcome);
        } else {
            let parts = self.give_copies(threads, operands).map_err(failed)?;
            self.in_parallel(frame_shape, threads, parts, &outcome);
            self.fold_copies(parts, operands);
        }
        if let Some(started) = started {
            let busy = if is_parallel { self.workers.count().min(threads) } else { 1 };
            self.thread_work = started.elapsed().as_nanos() as f64 * busy as f64 / threads as f64;
        }
        if !self.log.is_empty() {
            self.log.drain_into(&self.stages[0].launch.kernel, printed);
        }
        match outcome.fault.into_inner().unwrap_or_else(PoisonError::into_inner) {
            Some((launch, record)) => {
                Err(PassFault { launch, error: record.to_fault(&self.stages[launch].launch.kernel, shape) })
            }
            None => Ok(()),
        }
    }

    /// Points each stage at its arrays, after checking that they are what its code was compiled for.
    fn bind(&mut self, shape: &[usize], threads: usize, operands: &mut [Operand<'_>]) -> Result<[i32; 4]> {
        for (index, mutable, data) in &mut self.operands {
            *data = match &mut operands[*index] {
                Operand::Write(buffer) if *mutable => buffer.bytes_mut().as_mut_ptr(),
                operand if !*mutable => operand.buffer().bytes().as_ptr().cast_mut(),
                _ => {
                    return Err(Error::invalid(Diagnostic::error(
                        "a kernel would write an array that is only lent to read",
                    )));
                }
            };
        }
        let mut frame_shape = dims(&[threads]);
        for Stage { launch: Launch { kernel, arguments, .. }, element_sizes, arrays, .. } in &mut self.stages {
            match kernel.rank.map(usize::from) {
                Some(rank) if rank == shape.len() => frame_shape = dims(shape),
                Some(rank) => {
                    let message =
                        format!("`{}` needs a launch of rank {rank}, not one of shape {shape:?}", kernel.name);
                    return Err(Error::invalid(Diagnostic::error(message)));
                }
                None => {}
            }
            arrays.clear();
            for ((param, &index), &element_size) in kernel.params.iter().zip(&*arguments).zip(&*element_sizes) {
                let buffer = operands[index].buffer();
                let dims = match usize::from(param.rank) {
                    _ if buffer.element_size() != element_size => return Err(mismatch(param, "is given another type")),
                    0 if buffer.len() == 1 => [1; 4],
                    1 => [buffer.len() as i32, 1, 1, 1],
                    rank if rank > 0 && rank == buffer.shape().len() => dims(buffer.shape()),
                    _ => return Err(mismatch(param, "is given an array of another rank")),
                };
                let data =
                    self.operands.iter().find(|known| known.0 == index).map_or(std::ptr::null_mut(), |known| known.2);
                arrays.push(RawArray { data, dims });
            }
        }
        Ok(frame_shape)
    }

    /// With private sums, each chunk is one part, and has its own arrays.
    fn in_parallel(&mut self, shape: [i32; 4], threads: usize, chunks: usize, outcome: &Outcome) {
        let chunks = chunks.clamp(1, threads);
        // A chunk of whole rows keeps its vectors aligned with them.
        let row = shape.iter().rfind(|&&dim| dim > 1).map_or(1, |&dim| dim as usize);
        let grain =
            [row, GRAIN, GRAIN / 4].into_iter().find(|&grain| threads / grain >= 2 * chunks.min(8)).unwrap_or(1);
        let grains = threads.div_ceil(grain);
        let chunks = chunks.min(grains);
        let start = |chunk: usize| (chunk * grains / chunks * grain).min(threads);
        let (stages, has_parts, log) = (&self.stages, !self.sums.is_empty(), Mutex::new(&mut self.log));
        self.workers.share_out(chunks, &self.cursors, self.backwards, &|chunk| {
            let mut printed = PrintLog::default();
            run_chunk(
                stages,
                if has_parts { chunk } else { 0 },
                shape,
                start(chunk)..start(chunk + 1),
                outcome,
                &mut printed,
            );
            if !printed.is_empty() {
                log.lock().unwrap_or_else(PoisonError::into_inner).append(&mut printed);
            }
        });
    }

    /// Returns the number of parts.
    fn give_copies(&mut self, threads: usize, operands: &[Operand<'_>]) -> Result<usize> {
        let work = self.work(threads);
        let Stage { launch: Launch { arguments, .. }, arrays, .. } = &mut self.stages[0];
        let buffer = |param: usize| operands[arguments[param]].buffer();
        let bytes = |param: usize| buffer(param).len() * buffer(param).element_size();
        let (summed, all) =
            (self.sums.iter().map(|(param, _)| bytes(*param)).sum(), (0..arguments.len()).map(bytes).sum());
        let parts = sums::part_count(self.workers.count(), work, summed, all);
        (1..parts).for_each(|_| arrays.extend_from_within(..arguments.len()));
        for (param, copies) in &mut self.sums {
            let original = buffer(*param);
            copies.retain(|copy| copy.len() == original.len());
            while copies.len() + 1 < parts {
                copies.push(Buffer::zeros(original.ty().clone(), original.shape())?);
            }
            for (part, copy) in (1..parts).zip(copies) {
                arrays[part * arguments.len() + *param].data = copy.bytes_mut().as_mut_ptr();
            }
        }
        Ok(parts)
    }

    fn fold_copies(&mut self, parts: usize, operands: &mut [Operand<'_>]) {
        let (sums, arguments) = (&mut self.sums, &self.stages[0].launch.arguments);
        self.workers.install(|| {
            for (param, copies) in sums {
                if let Operand::Write(array) = &mut operands[arguments[*param]] {
                    sums::fold(array, &mut copies[..parts - 1], rayon::current_thread_index().is_some());
                }
            }
        });
    }
}

fn run_chunk(
    stages: &[Stage],
    part: usize,
    shape: [i32; 4],
    threads: Range<usize>,
    outcome: &Outcome,
    printed: &mut PrintLog,
) {
    let mut step = threads.len();
    if stages.len() > 1 && step > FUSED_BYTES / GRAIN {
        let bytes = stages.iter().map(|stage| {
            let arrays =
                stage.launch.kernel.params.iter().zip(&stage.element_sizes).filter(|(param, _)| param.rank > 0);
            arrays.map(|(_, size)| size).sum::<usize>()
        });
        step = (FUSED_BYTES / bytes.max().unwrap_or(0).max(1)).next_multiple_of(GRAIN).max(4 * GRAIN);
    }
    let mut start = threads.start;
    while start < threads.end {
        let end = (start + step).min(threads.end);
        for (position, stage) in stages.iter().enumerate() {
            let order = |thread: u32| (position as u64) << 32 | u64::from(thread);
            if order(start as u32) > outcome.earliest.load(Ordering::Relaxed) {
                break;
            }
            let count = stage.element_sizes.len();
            let frame = Frame { arrays: &stage.arrays[part * count..][..count], shape };
            // SAFETY: `bind` has checked each array against its parameter, and `Pass::new` that no mutable one is bound
            // twice. The operands stay borrowed for the whole run. Chunks are disjoint ranges inside the shape, each
            // part has its own copy of what is only added to, and fused stages share only elements of their own thread.
            if let Err(record) = unsafe { stage.body.run(frame, start as u32..end as u32, printed) } {
                let mut fault = outcome.fault.lock().unwrap_or_else(PoisonError::into_inner);
                if order(record.thread) < outcome.earliest.fetch_min(order(record.thread), Ordering::Relaxed) {
                    *fault = Some((position, record));
                }
                break;
            }
        }
        start = end;
    }
}

fn dims(shape: &[usize]) -> [i32; 4] {
    std::array::from_fn(|axis| shape.get(axis).map_or(1, |&dim| dim as i32))
}

fn mismatch(param: &Param, problem: &str) -> Error {
    Error::invalid(Diagnostic::error(format!("the parameter `{}` {problem}", param.name)))
}
