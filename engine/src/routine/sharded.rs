//! One shard's part of a kernel's launch over sharded arrays.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::Location;
use weft_kernels::ir::{Kernel, Op};
use weft_kernels::passes::shard::{
    Division, LINE_MARK, Localised, Merge, Sharing, Window, keeps_to_owned_rows, localise, share,
};
use weft_kernels::passes::usage;

use super::halo::{Halo, Refresh, before_copies_part, merge_copies};
use super::{Console, Extent, ExtentSource, Output, Slot, read_counts};
use crate::array::{Buffer, Slab, element_count};
use crate::device::{Device, Launch, Operand, Pass};
use crate::error::{Error, ErrorKind, Result};
use crate::ranks::{Rank, Topic};

pub(crate) struct ShardedLaunch {
    /// Filling a halo counts as a write.
    pub(super) reads: Vec<Slot>,
    pub(super) writes: Vec<Slot>,
    pub(super) place: Location,
    launch: Launch,
    division: Division,
    rank: Rank,
    runner: Runner,
    extent: Extent,
    /// The launch's axis that is divided, this shard's threads along it, and those of them that need no halo.
    axis: Option<usize>,
    threads: Range<usize>,
    interior: Option<Range<usize>>,
    halos_read: Vec<(Slot, Halo)>,
    written: Vec<Written>,
    console: Option<Console>,
}

/// Threads that have run before their halos came, and how that went.
pub(super) struct Ahead {
    threads: Range<usize>,
    outcome: Result<()>,
}

struct Written {
    slot: Slot,
    merge: Option<Merge>,
    /// An array that every shard holds whole has none.
    halo: Option<Halo>,
}

/// Runs some of the threads.
struct Runner {
    device: Device,
    pass: Pass,
    /// The kernel's last argument: the index of the first thread.
    first: Slot,
    localised: Localised,
    windows: Vec<Option<Window>>,
    note: Option<String>,
    printed: String,
}

impl ShardedLaunch {
    /// `slabs` has one for each parameter that is sharded, of which there must be some. `first` is a spare `i32`.
    pub fn new(
        launch: Launch,
        (slabs, first): (&[Option<Slab>], Slot),
        (extent, note): (Extent, Option<String>),
        (device, console): (&Device, Option<Console>),
        place: &Location,
    ) -> Result<ShardedLaunch> {
        let (kernel, slots) = (&*launch.kernel, &launch.arguments);
        let rank = slabs.iter().flatten().next().expect("some parameter is sharded").rank.clone();
        let windows: Vec<_> = slabs.iter().map(|slab| slab.as_ref().map(Slab::window)).collect();
        let sharing = share(kernel, &windows).map_err(Error::invalid)?;
        let params = || 0..slots.len();
        let changed = params().filter(|&param| kernel.params[param].mutable || sharing.reads_halo[param]);
        let writes = changed.map(|param| slots[param]).chain([first]).collect();
        let reads = slots.iter().copied().chain(extent.source()).collect();

        let (axis, threads) = match sharing.division {
            Division::Rows { axis, shift, leader } => {
                let cut = |shard: usize| match &slabs[leader] {
                    Some(slab) if shard > 0 => slab.cut(shard).saturating_add_signed(-shift as isize),
                    _ => 0,
                };
                (Some(usize::from(axis)), cut(rank.index())..cut(rank.index() + 1))
            }
            _ => (None, 0..usize::MAX),
        };
        let prints = kernel.body.any(&|op| matches!(op, Op::Print(..)));
        let widest = slabs.iter().flatten().map(|slab| slab.halo).max().unwrap_or(0);
        let interior = match (&extent, axis) {
            (Extent::Fixed(shape), Some(axis)) if !prints => {
                interior(kernel, &windows, &sharing, shape, (axis, &threads), widest)
            }
            _ => None,
        };

        let halo = |param: usize| slabs[param].as_ref().map(Halo::new);
        let mut halos_read: Vec<_> = (params().filter(|&param| sharing.reads_halo[param]))
            .filter_map(|param| Some((slots[param], halo(param)?)))
            .collect();
        halos_read.sort_by_key(|(slot, _)| *slot);
        halos_read.dedup_by_key(|(slot, _)| *slot);
        let usages = usage(kernel);
        let written = (params().filter(|&param| usages[param].writes() != Default::default()))
            .map(|param| Written { slot: slots[param], merge: sharing.merges[param], halo: halo(param) })
            .collect();

        // The shifted indices would make threads seem to meet, and so keep them to one core.
        let threads_meet = usages.iter().any(|usage| usage.is_shared());
        let device = if threads_meet { device.clone() } else { device.clone().with_deterministic(false) };
        let localised = localise(kernel, &windows, sharing.division);
        let mut expected = extent.expected();
        axis.inspect(|&axis| expected[axis] = expected[axis].div_ceil(rank.count()));
        let arguments = slots.iter().copied().chain([first]).collect();
        let local = Launch { kernel: Arc::new(localised.kernel.clone()), arguments, role: launch.role };
        let pass = device.prepare(&[local], &expected)?;
        Ok(ShardedLaunch {
            runner: Runner { device, pass, first, localised, windows, note, printed: String::new() },
            console: console.filter(|_| prints),
            place: place.clone(),
            division: sharing.division,
            launch,
            reads,
            writes,
            rank,
            extent,
            axis,
            threads,
            interior,
            halos_read,
            written,
        })
    }

    pub(super) fn run(&mut self, table: &mut [Operand<'_>], ahead: Option<Ahead>) -> Result<()> {
        let outcome = self.run_threads(table, ahead);
        outcome.and(self.print())
    }

    /// The launch over the whole arrays, if a `Skew` may run some of its rows ahead.
    pub(super) fn whole(&self) -> Option<(&[Launch], &[usize])> {
        let Extent::Fixed(shape) = &self.extent else { return None };
        let is_plain = matches!(self.division, Division::Rows { axis: 0, shift: 0, .. })
            && matches!(self.runner.pass, Pass::Cpu(_))
            && self.written.iter().all(|written| written.merge.is_none());
        is_plain.then_some((std::slice::from_ref(&self.launch), shape))
    }

    /// The compiled pass, set to count its rows from this shard's first.
    pub(super) fn local_pass(&mut self, table: &mut [Operand<'_>]) -> &mut Pass {
        self.runner.start_at(self.threads.start, table);
        &mut self.runner.pass
    }

    /// `rows` of `local_pass` have run, with that fault or none.
    pub(super) fn ahead(&self, rows: Range<usize>, fault: Option<Error>) -> Ahead {
        let first = self.threads.start;
        let outcome = fault.map_or(Ok(()), |fault| Err(self.runner.explain(fault, 0, first)));
        Ahead { threads: first + rows.start..first + rows.end, outcome }
    }

    fn run_threads(&mut self, table: &mut [Operand<'_>], mut ahead: Option<Ahead>) -> Result<()> {
        self.rank.tick();
        let mut shape = match &self.extent {
            Extent::Fixed(shape) => shape.clone(),
            Extent::Varying { source: ExtentSource::Counts(slot), .. } => {
                let mut shape = Vec::new();
                read_counts(table[*slot].buffer(), &mut shape).map(|()| shape)?
            }
            Extent::Varying { source: ExtentSource::ShapeOf(slot) | ExtentSource::LengthOf(slot), .. } => {
                table[*slot].buffer().whole_shape().to_vec()
            }
        };
        element_count(&shape)?;
        let axis = self.axis.unwrap_or(0);
        let threads = self.threads.start.min(shape[axis])..self.threads.end.min(shape[axis]);
        let ShardedLaunch { rank, runner, .. } = self;
        let mut run = |threads: Range<usize>, table: &mut [Operand<'_>]| {
            shape[axis] = threads.len();
            runner.run(&shape, axis, threads.start, table)
        };

        let is_stale = |slot: usize| table[slot].buffer().slab().is_some_and(|slab| slab.is_stale);
        let stale: Vec<_> = self.halos_read.iter().filter(|(slot, _)| is_stale(*slot)).collect();
        if !stale.is_empty() {
            let mut refresh = Refresh::new(stale.iter().map(|(slot, halo)| (halo, table[*slot].buffer())))?;
            let received =
                rank.exchange(Topic::Halo, std::mem::take(&mut refresh.messages), &refresh.sources, &mut || {
                    if let (None, Some(interior)) = (&ahead, &self.interior) {
                        ahead = Some(Ahead { threads: interior.clone(), outcome: run(interior.clone(), table) });
                    }
                })?;
            let mut received: Vec<&[u8]> = received.iter().map(Vec::as_slice).collect();
            stale.iter().try_for_each(|(slot, halo)| refresh.unpack(halo, writable(table, *slot), &mut received))?;
        }

        let (mut halos, mut copies) = (Vec::new(), Vec::new());
        for &Written { slot, merge, ref halo } in &self.written {
            let array = writable(table, slot);
            array.set_stale(true);
            match (merge, halo) {
                (Some(merge), Some(halo)) => halos.push((slot, merge, halo, halo.before_writes(array, merge)?)),
                (Some(merge), None) => copies.push((slot, merge, before_copies_part(rank, array, merge)?)),
                (None, _) => {}
            }
        }
        match ahead {
            Some(ahead) => {
                run(threads.start..ahead.threads.start, table).and(ahead.outcome)?;
                run(ahead.threads.end..threads.end, table)?;
            }
            None => run(threads, table)?,
        }
        for (slot, merge, halo, before) in halos {
            halo.return_writes(rank, writable(table, slot), merge, before)?;
        }
        for (slot, merge, before) in copies {
            merge_copies(rank, writable(table, slot), merge, before.as_deref())?;
        }
        Ok(())
    }

    /// The first shard prints the lines of all, in thread order. If every shard has run every thread, it has them already.
    fn print(&mut self) -> Result<()> {
        let Some(console) = &self.console else { return Ok(()) };
        let is_repeated = self.division == Division::Everywhere;
        let own = Some(std::mem::take(&mut self.runner.printed)).filter(|_| !is_repeated || self.rank.is_first());
        let all = self.rank.gather(own.unwrap_or_default().into())?;
        let all = String::from_utf8_lossy(&all);
        let parts: Vec<&str> = all.split(LINE_MARK).skip(1).collect();
        let mut lines: Vec<&[&str; 2]> = parts.as_chunks().0.iter().collect();
        lines.sort_by_key(|[thread, _]| *thread);
        Output { printed: lines.iter().map(|[_, text]| *text).collect(), ..Output::default() }.flush(console);
        Ok(())
    }
}

impl Runner {
    /// `first` is the index, along `axis`, of the first thread.
    fn run(&mut self, shape: &[usize], axis: usize, first: usize, table: &mut [Operand<'_>]) -> Result<()> {
        if shape.contains(&0) {
            return Ok(());
        }
        self.start_at(first, table);
        // A GPU finds faults late, and those of earlier launches are not this kernel's to explain.
        self.device.wait()?;
        let outcome = self.pass.run(shape, 1, table, &[None], &mut self.printed).map_err(|fault| fault.error);
        self.device.synchronise().and(outcome).map_err(|error| self.explain(error, axis, first))
    }

    fn start_at(&self, first: usize, table: &mut [Operand<'_>]) {
        writable(table, self.first).bytes_mut().copy_from_slice(&(first as i32).to_le_bytes());
    }

    /// Puts a fault in the terms of the whole arrays.
    fn explain(&self, error: Error, axis: usize, first: usize) -> Error {
        let Some((message, thread, values)) = error.site() else { return error };
        let mut thread = thread.to_vec();
        thread.get_mut(axis).into_iter().for_each(|index| *index += first as i32);
        let error = self.localised.fault(&self.windows, *message, &thread, values);
        Error::new(ErrorKind::Fault, self.note.iter().fold(error, |error, note| error.note(note)))
    }
}

/// The threads that can run while the halos are on their way, if some are proved to need none.
fn interior(
    kernel: &Kernel,
    windows: &[Option<Window>],
    sharing: &Sharing,
    shape: &[usize],
    (axis, own): (usize, &Range<usize>),
    halo: usize,
) -> Option<Range<usize>> {
    let mut threads: Vec<_> = shape.iter().map(|&dim| 0..dim).collect();
    // One more, for arrays that are longer than each other by one.
    let margins = [halo, halo + 1].into_iter().filter(|_| sharing.merges.iter().all(Option::is_none));
    margins.map(|margin| own.start + margin..own.end.min(shape[axis]).saturating_sub(margin)).find(|interior| {
        threads[axis] = interior.clone();
        !interior.is_empty() && keeps_to_owned_rows(kernel, windows, &sharing.reads_halo, &threads)
    })
}

fn writable<'a>(table: &'a mut [Operand<'_>], slot: Slot) -> &'a mut Buffer {
    let Operand::Write(buffer) = &mut table[slot] else { unreachable!("what a launch changes is among its writes") };
    buffer
}
