//! Runs compiled launches: on the calling thread, or cut into chunks for the workers.
#![expect(unsafe_code, reason = "calls `Stages::run`, after checking what it requires")]

use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use weft_kernels::Diagnostic;
use weft_kernels::passes::usage;

use super::binding::{Binding, bindings, dims};
use super::chunks::{Chunks, GRAIN};
use super::cost::Cost;
use super::local_scatter::LocalScatter;
use super::member::{Faults, Member, Members};
use super::privatised;
use super::workers::Workers;
use crate::array::{Buffer, element_count};
use crate::device::launch::{GroupFault, Operand, PrintLog};
use crate::error::{Error, Result};

/// The nanoseconds of work below which using other threads costs more than it saves.
const PARALLEL_WORK: f64 = 4_000.0;
/// A chunk is at least this many nanoseconds of work, so that taking it costs little.
const CHUNK_WORK: f64 = 3_000.0;
/// Each worker's share is cut into about this many chunks, for load balancing.
const CHUNKS_IN_A_SHARE: usize = 32;

pub(crate) struct Compiled {
    pub(super) members: Members,
    pub(super) bindings: Vec<Binding>,
    /// The launch rank that the kernels require, if any.
    rank: Option<usize>,
    pub(super) workers: Workers,
    /// The parameters that get a privatised reduction, with their private copies. A group that has any has only one
    /// member.
    pub(super) privatised: Vec<(usize, Vec<Buffer>)>,
    local_scatter: LocalScatter,
    /// Whether the result would depend on how threads interleave, although it must be deterministic.
    pub(super) needs_one_thread: bool,
    /// The nanoseconds for each thread of the launch: estimated at first, and measured if the estimate may be far off.
    thread_work: f64,
    is_timed: bool,
    pub(super) log: PrintLog,
    pub(super) faults: Faults,
}

impl Compiled {
    /// If there are several members, they must have passed `can_fuse`, and `merged` is the result of `merge` on them.
    pub fn new(
        members: Vec<Member>,
        merged: Option<Member>,
        workers: &Workers,
        deterministic: bool,
    ) -> Result<Compiled> {
        let mut members = Members::new(members, merged);
        let keeps_copies_whole = members.keeps_copies_whole;
        // Only an unfused launch can have threads that share elements, so the first member is enough.
        let first = &members.each[0].launch.kernel;
        let usages = usage(first);
        let rank = first.rank.map(usize::from);
        let summed = (0..usages.len()).filter(|&param| usages[param].is_sum_only() && !keeps_copies_whole);
        let privatised: Vec<_> = summed.map(|param| (param, Vec::new())).collect();
        let shows_order = usages.iter().any(|usage| usage.is_shared() && (usage.sums_floats || !usage.is_sum_only()));
        let costs = members
            .running()
            .iter()
            .map(|member| (Cost::of(&member.launch.kernel), member.body.operation_nanoseconds()));
        let costs: Vec<_> = costs.collect();
        Ok(Compiled {
            thread_work: costs.iter().map(|(cost, nanoseconds)| cost.nanoseconds(*nanoseconds)).sum(),
            // How a privatised reduction is divided into parts must not depend on timings.
            is_timed: privatised.is_empty() && costs.iter().any(|(cost, _)| cost.is_open_ended),
            bindings: bindings(&mut members)?,
            workers: workers.clone(),
            needs_one_thread: deterministic && shows_order && !keeps_copies_whole,
            local_scatter: LocalScatter::default(),
            log: PrintLog::default(),
            faults: Faults::new(),
            members,
            rank,
            privatised,
        })
    }

    pub fn work(&self, threads: usize) -> f64 {
        self.thread_work * f64::from(threads.min(u32::MAX as usize) as u32)
    }

    pub fn is_parallel(&self, threads: usize) -> bool {
        self.work(threads) >= PARALLEL_WORK && threads > 1 && self.workers.count() > 1 && !self.needs_one_thread
    }

    pub fn run(
        &mut self,
        shape: &[usize],
        iterations: usize,
        operands: &mut [Operand<'_>],
        printed: &mut String,
    ) -> Result<(), GroupFault> {
        self.launch(shape, iterations, operands).map_err(|error| GroupFault { launch: 0, error })?;
        if self.log.is_empty() && !self.faults.any() { Ok(()) } else { self.report(shape, printed) }
    }

    /// Runs that many iterations, each on the arguments that `bind_iteration` has saved for it.
    pub fn run_bound(
        &mut self,
        shape: &[usize],
        iterations: usize,
        operands: &mut [Operand<'_>],
    ) -> Result<(), GroupFault> {
        self.members.has_set_for_each_iteration = true;
        let outcome = self.run(shape, iterations, operands, &mut String::new());
        self.members.has_set_for_each_iteration = false;
        outcome
    }

    /// Saves the operands' addresses, and a copy of those that are values, as argument set `1 + iteration` of each
    /// member. Iterations must be bound in order.
    pub fn bind_iteration(&mut self, iteration: usize, operands: &mut [Operand<'_>]) -> Result<()> {
        self.bind_set(iteration, operands, &|operand| operand)?;
        self.bindings.iter_mut().for_each(|binding| binding.keep_value(iteration, operands, &mut self.members));
        Ok(())
    }

    /// Binds argument set `1 + set`. `position` maps each operand to its index in `table`.
    pub(super) fn bind_set(
        &mut self,
        set: usize,
        table: &mut [Operand<'_>],
        position: &dyn Fn(usize) -> usize,
    ) -> Result<()> {
        self.bindings
            .iter()
            .try_for_each(|binding| binding.bind(&mut table[position(binding.operand)], &mut self.members))?;
        for Member { launch, arrays, .. } in self.members.all_mut() {
            arrays.truncate((1 + set) * launch.arguments.len());
            arrays.extend_from_within(..launch.arguments.len());
        }
        Ok(())
    }

    #[cold]
    pub(super) fn report(&mut self, shape: &[usize], printed: &mut String) -> Result<(), GroupFault> {
        self.log.drain_into(&self.members.each[0].launch.kernel, printed);
        let Some((launch, record)) = self.faults.take() else { return Ok(()) };
        Err(GroupFault {
            launch,
            error: record.to_fault(&self.members.each[launch % self.members.each.len()].launch.kernel, shape),
        })
    }

    #[inline]
    fn launch(&mut self, shape: &[usize], iterations: usize, operands: &mut [Operand<'_>]) -> Result<()> {
        let threads = element_count(shape)?;
        let shape = match self.rank {
            Some(rank) if rank != shape.len() => return Err(self.wrong_rank(rank, shape)),
            Some(2..) => dims(shape),
            _ => [threads as i32, 1, 1, 1],
        };
        self.bind(operands)?;
        let started = self.start_timing(threads);
        let is_parallel = self.is_parallel(threads.saturating_mul(if threads > GRAIN { iterations } else { 1 }));
        if is_parallel {
            self.spread(shape, threads, iterations, operands)?;
        } else {
            // SAFETY: `bind` has checked each array against its parameter, and `bindings` that no mutable one is bound
            // twice. The operands stay borrowed meanwhile.
            unsafe { self.members.run(0, shape, 0..threads as u32, iterations, &self.faults, &mut self.log) };
        }
        self.end_timing(started, threads, iterations, is_parallel);
        Ok(())
    }

    #[inline]
    pub(super) fn start_timing(&self, threads: usize) -> Option<Instant> {
        (self.is_timed && threads > GRAIN / 4).then(Instant::now)
    }

    #[inline]
    pub(super) fn end_timing(
        &mut self,
        started: Option<Instant>,
        threads: usize,
        iterations: usize,
        is_parallel: bool,
    ) {
        if let Some(started) = started {
            let busy = if is_parallel { self.workers.count().min(threads) } else { 1 };
            self.thread_work = started.elapsed().as_nanos() as f64 * busy as f64 / (threads * iterations) as f64;
        }
    }

    /// How many chunks to cut a parallel launch into, if it has no privatised reduction.
    pub(super) fn most_chunks(&self, threads: usize, iterations: usize) -> usize {
        let workers = self.workers.count();
        let share = (self.work(threads) * iterations as f64 / CHUNK_WORK) as usize / workers;
        workers * share.clamp(1, CHUNKS_IN_A_SHARE)
    }

    #[inline]
    pub(super) fn bind(&mut self, operands: &mut [Operand<'_>]) -> Result<()> {
        self.bindings.iter().try_for_each(|binding| binding.bind(&mut operands[binding.operand], &mut self.members))
    }

    #[cold]
    fn wrong_rank(&self, rank: usize, shape: &[usize]) -> Error {
        let name = &self.members.each[0].launch.kernel.name;
        Error::invalid(Diagnostic::error(format!("`{name}` needs a launch of rank {rank}, not one of shape {shape:?}")))
    }

    #[inline(never)]
    fn spread(
        &mut self,
        shape: [i32; 4],
        threads: usize,
        iterations: usize,
        operands: &mut [Operand<'_>],
    ) -> Result<()> {
        if self.privatised.is_empty() {
            let chunks = self.cut(shape, threads, self.most_chunks(threads, iterations));
            self.run_chunks(shape, iterations, chunks.count, &move |chunk| chunks.threads(chunk));
            return Ok(());
        }
        let rows = shape[0] as usize;
        let (parts, adds_in_place) = self.privatise(rows, threads, operands)?;
        if adds_in_place {
            // All parts run their first halves, and then all run their second. So any two that run concurrently are
            // half a part apart.
            let start = |half: usize| half * rows / (2 * parts) * (threads / rows);
            for half in [0, 1] {
                self.run_chunks(shape, iterations, parts, &|part| start(2 * part + half)..start(2 * part + half + 1));
            }
        } else {
            let chunks = self.cut(shape, threads, parts);
            self.run_chunks(shape, iterations, chunks.count, &move |chunk| chunks.threads(chunk));
        }
        for (param, copies) in &mut self.privatised {
            if let Operand::Write(array) = &mut operands[self.members.each[0].launch.arguments[*param]] {
                let used = copies.len().min(parts - 1);
                privatised::fold(array, &mut copies[..used], &self.workers);
            }
        }
        Ok(())
    }

    fn cut(&self, shape: [i32; 4], threads: usize, most: usize) -> Chunks {
        match self.members.keeps_copies_whole {
            true => Chunks::of_grains(threads, threads / shape[0] as usize, most),
            false => Chunks::new(shape, most, self.workers.count()),
        }
    }

    /// With a privatised reduction, each chunk is one part, and has its own set of arrays.
    fn run_chunks(
        &mut self,
        shape: [i32; 4],
        iterations: usize,
        chunks: usize,
        threads_of: &(impl Fn(usize) -> Range<usize> + Sync),
    ) {
        let members = &self.members;
        let faults = &self.faults;
        let has_parts = !self.privatised.is_empty();
        let log = Mutex::new(&mut self.log);
        self.workers.share_out(chunks, &|chunk| {
            let part = if has_parts { chunk } else { 0 };
            let mut printed = PrintLog::default();
            let Range { start, end } = threads_of(chunk);
            // SAFETY: as in `launch`. Chunks are disjoint ranges inside the shape, and each part has its own copy of
            // what is only added to, or adds to rows that no other does. Chunks of whole copies of a batch write
            // different layers of each array.
            unsafe { members.run(part, shape, start as u32..end as u32, iterations, faults, &mut printed) };
            if !printed.is_empty() {
                log.lock().unwrap_or_else(PoisonError::into_inner).append(&mut printed);
            }
        });
    }

    /// Sets up the private copies. Returns the number of parts, and whether some array needs no copies because threads
    /// add to it only near their own rows.
    fn privatise(&mut self, rows: usize, threads: usize, operands: &[Operand<'_>]) -> Result<(usize, bool)> {
        let work = self.work(threads);
        let workers = self.workers.count();
        let Member { launch, arrays, .. } = &mut self.members.each[0];
        let arguments = &launch.arguments;
        let summed = || self.privatised.iter().map(|(param, _)| *param);
        let buffer = |param: usize| operands[arguments[param]].buffer();
        let bytes = |param: usize| buffer(param).len() * buffer(param).element_size();
        let radii = self.local_scatter.radii(launch, rows, operands, summed().map(bytes).sum());
        let is_near = |param: &usize| matches!(radii.get(*param), Some(Some(radius)) if *radius < rows / (2 * workers));
        let adds_in_place = summed().any(|param| is_near(&param));
        let copied = summed().filter(|param| !is_near(param)).map(bytes).sum();
        let parts = privatised::part_count(workers, work, copied, (0..arguments.len()).map(bytes).sum());
        arrays.truncate(arguments.len());
        (1..parts).for_each(|_| arrays.extend_from_within(..arguments.len()));
        for (param, copies) in &mut self.privatised {
            if is_near(param) {
                copies.clear();
            } else {
                privatised::privatise(
                    buffer(*param),
                    copies,
                    arrays[*param..].iter_mut().step_by(arguments.len()).skip(1),
                )?;
            }
        }
        Ok((parts, adds_in_place))
    }
}
