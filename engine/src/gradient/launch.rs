//! The backward pass of a launch: its adjoint kernel, bound to the saved values and the adjoints.

use std::sync::Arc;

use weft_kernels::adjoint::{Bound, Differentiable, Request, Source, Sums};
use weft_kernels::{Diagnostic, Type};

use super::adjoints::{Adjoints, Kept, Pending};
use super::buffers::{Handle, Layout};
use super::store::{Group, LauncherId, Order, Store};
use crate::array::{Buffer, Dims, element_count};
use crate::device::{Device, Launch, Role};
use crate::error::{Error, ErrorKind, Result};
use crate::program::{Extent, Launches, Slot, SlotInfo};

/// With this many threads for each element, an array's adjoint gets so many additions that they go into separate
/// partial sums, as a single value's do.
const CROWD: usize = 64;
/// A GPU has no privatised reductions and may lack `f64`, so its threads spread their additions over up to this many
/// bins.
const MOST_BINS: usize = 4096;
/// Threads run in ranges whose tapes take about this many bytes: on a CPU few enough for its cache, on a GPU enough to
/// fill it.
const TAPE_BYTES: [usize; 2] = [8 << 20, 64 << 20];
const FEWEST_IN_A_RANGE: usize = 80;

/// The context for compiling instructions, forwards and backwards.
pub(super) struct CompileContext<'a> {
    pub slots: &'a [SlotInfo],
    pub start: &'a [Arc<Buffer>],
    pub device: &'a Device,
    pub store: &'a mut Store,
}

/// A fused group as one kernel. Each list has an entry for each of its parameters.
pub(super) struct Primal {
    pub kernel: Differentiable,
    pub arguments: Vec<Slot>,
    pub varied: Vec<bool>,
    pub useful: Vec<bool>,
}

pub(super) struct ReverseLaunch {
    /// The launch's arguments, each with whether its contents must be kept.
    pub arguments: Vec<(Slot, bool)>,
    ranks: Vec<u8>,
    /// The slots that the launch writes. If their adjoints are all zero, there is nothing to propagate.
    writes: Vec<Slot>,
    reverse: BoundKernel,
    measure: Option<BoundKernel>,
    bins: usize,
    is_on_gpu: bool,
}

struct BoundKernel {
    bound: Bound,
    launcher: LauncherId,
}

/// The buffer for one parameter.
enum Loan {
    Buffer(Handle),
    Sums(Pending),
}

impl ReverseLaunch {
    /// `shape` is the expected shape of the launch.
    pub fn new(
        group: &Launches,
        primal: &Primal,
        shape: Vec<usize>,
        context: &mut CompileContext,
    ) -> Result<Option<ReverseLaunch>> {
        let Primal { kernel, arguments, varied, useful } = primal;
        let params = &kernel.kernel().params;
        let threads = element_count(&shape)?;
        let device = device_for(group, threads, context);
        let mut summed = Vec::new();
        let mut largest = 1;
        for (position, (param, slot)) in params.iter().zip(arguments).enumerate() {
            let len = context.start[*slot].len();
            let is_crowded = len > 0 && len.saturating_mul(CROWD) <= threads;
            // One buffer cannot be written through two parameters.
            summed.push(!param.mutable && (is_crowded || arguments[..position].contains(slot)));
            largest = largest.max(if summed[position] && varied[position] && useful[position] { len } else { 1 });
        }
        let is_on_gpu = device.is_gpu();
        let bins = if is_on_gpu { 1 << (threads / largest).clamp(1, MOST_BINS).ilog2() } else { 1 };
        let request = Request { varied, useful, summed: &summed, wide_sums: !is_on_gpu, bins: bins as u32 };
        let Some(adjoint) = kernel.adjoint(&request).map_err(Error::invalid)? else { return Ok(None) };

        let is_fixed = matches!(group.extent, Extent::Fixed(_)) && adjoint.measure.is_none();
        let shape = if adjoint.measure.is_some() { vec![threads] } else { shape };
        let mut compile = |bound: Bound| {
            let is_constant = |source: &Source| match *source {
                Source::Primal(k) => context.slots[arguments[k]].value.is_some(),
                source => source == Source::Sizes,
            };
            let launch = Launch {
                kernel: bound.kernel.clone(),
                arguments: (0..bound.sources.len()).collect(),
                role: Role::Kernel,
            };
            let launcher = context.store.compile(Group {
                launches: &[launch],
                notes: vec![None],
                device: &device,
                expected_shape: &shape,
                is_constant: bound.sources.iter().map(is_constant).collect(),
                order: if is_fixed { Order::Any } else { Order::AtOnce },
            })?;
            Ok(BoundKernel { bound, launcher })
        };
        let reverse = compile(adjoint.reverse)?;
        let measure = adjoint.measure.map(compile).transpose()?;
        let is_read = |k| measure.iter().chain([&reverse]).any(|it| it.bound.sources.contains(&Source::Primal(k)));
        Ok(Some(ReverseLaunch {
            arguments: arguments.iter().enumerate().map(|(k, &slot)| (slot, is_read(k))).collect(),
            ranks: params.iter().map(|param| param.rank).collect(),
            writes: params.iter().zip(arguments).filter(|(param, _)| param.mutable).map(|(_, &slot)| slot).collect(),
            reverse,
            measure,
            bins,
            is_on_gpu,
        }))
    }

    /// `budget` is the most bytes that the tapes may take.
    pub fn run(&self, kept: &[Kept], shape: &[usize], adjoints: &mut Adjoints, budget: usize) -> Result<()> {
        let threads = element_count(shape)?;
        if threads == 0 || self.writes.iter().all(|&slot| adjoints.is_zero(slot)) {
            return Ok(());
        }
        let tape = self.tape_shape(kept, shape, adjoints, budget)?;
        let loans = self.borrow(&self.reverse.bound, kept, shape, tape, adjoints)?;
        if self.measure.is_none() {
            self.reverse.run(shape, &loans, adjoints.store)?;
        } else {
            for first in (0..threads).step_by(tape[1]) {
                self.reverse.start_at(first, &loans, adjoints.store)?;
                self.reverse.run(&[tape[1].min(threads - first)], &loans, adjoints.store)?;
            }
        }
        for (source, loan) in self.reverse.bound.sources.iter().zip(loans) {
            match (*source, loan) {
                (Source::Adjoint(k), Loan::Buffer(adjoint)) => adjoints.put(self.arguments[k].0, adjoint),
                (Source::Sums(k), Loan::Sums(sums)) => adjoints.put_sums(self.arguments[k].0, sums, threads)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The tape's shape: the rows that the longest loops need, and the number of threads in a range.
    fn tape_shape(&self, kept: &[Kept], shape: &[usize], adjoints: &mut Adjoints, budget: usize) -> Result<[usize; 2]> {
        let Some(measure) = &self.measure else { return Ok([0; 2]) };
        let threads = element_count(shape)?;
        let loans = self.borrow(&measure.bound, kept, shape, [0; 2], adjoints)?;
        measure.run(&[threads], &loans, adjoints.store)?;
        let height = match measure.loan(Source::Height, &loans) {
            Some(found) => adjoints.store.read(found)?.as_slice::<i32>()?[0],
            None => 0,
        };
        // Rounding up leaves few distinct shapes, so tape buffers can be reused.
        let rows = (height as usize).next_power_of_two();
        let Bound { kernel, sources } = &self.reverse.bound;
        let tapes = kernel.params.iter().zip(sources).filter(|(_, source)| **source == Source::Tape);
        let column = (rows * tapes.map(|(param, _)| param.element.size()).sum::<usize>()).max(1);
        if column > budget {
            let message = format!("one thread of the {} needs {} MB for its loops", kernel.name, column >> 20);
            let help = "raise the memory budget, or move part of the loop out of the kernel, into a `repeat`";
            return Err(Error::new(ErrorKind::Fault, Diagnostic::error(message).help(help)));
        }
        let wanted = (TAPE_BYTES[usize::from(self.is_on_gpu)] / column).max(FEWEST_IN_A_RANGE);
        // An odd number of cache lines in a row keeps one thread's entries from competing for the same cache sets.
        Ok([rows, (((wanted / 16) | 1) * 16).min(budget / column).min(i32::MAX as usize / rows).min(threads)])
    }

    fn borrow(
        &self,
        bound: &Bound,
        kept: &[Kept],
        shape: &[usize],
        tape: [usize; 2],
        adjoints: &mut Adjoints,
    ) -> Result<Vec<Loan>> {
        let loans = bound.kernel.params.iter().zip(&bound.sources).map(|(param, source)| {
            Ok(Loan::Buffer(match *source {
                Source::Primal(k) if param.mutable => adjoints.store.copy(kept[k].contents())?,
                Source::Primal(k) => kept[k].contents().clone(),
                Source::Adjoint(k) => adjoints.take_like(self.arguments[k].0, &kept[k].layout)?,
                Source::Sums(k) => {
                    let target = &kept[k].layout;
                    let mut layout = Layout::new(&param.element, &self.seen_shape(k, target));
                    layout.shape[0] *= self.bins;
                    let sums = Sums::of(&target.ty, !self.is_on_gpu);
                    return adjoints.take_sums(self.arguments[k].0, target, sums, &layout).map(Loan::Sums);
                }
                Source::Sizes => adjoints.store.add(self.sizes(&param.element, kept, shape)?),
                Source::Tape => adjoints.store.blank(&Layout::new(&param.element, &tape))?,
                Source::Height => adjoints.store.add(Buffer::zeros(Type::I32, &[1])?),
            }))
        });
        loans.collect()
    }

    fn sizes(&self, ty: &Type, kept: &[Kept], shape: &[usize]) -> Result<Buffer> {
        let mut sizes = Buffer::zeros(ty.clone(), &[])?;
        let shapes = kept.iter().enumerate().map(|(k, kept)| self.seen_shape(k, &kept.layout));
        let rows = bytemuck::cast_slice_mut::<u8, i32>(sizes.bytes_mut()).chunks_mut(4).skip(1);
        for (row, dims) in rows.zip(std::iter::once(Dims::from_slice(shape)).chain(shapes)) {
            row.iter_mut().zip(dims).for_each(|(size, dim)| *size = dim as i32);
        }
        Ok(sizes)
    }

    /// A parameter of rank 0 or 1 sees any array as a flat list.
    fn seen_shape(&self, param: usize, layout: &Layout) -> Dims {
        if self.ranks[param] <= 1 { Dims::from_slice(&[layout.len()]) } else { layout.shape.clone() }
    }
}

/// A launch that a GPU run leaves to the host has its adjoint run on the host too.
fn device_for(group: &Launches, threads: usize, context: &CompileContext) -> Device {
    let device = group.device.as_ref().unwrap_or(context.device).clone();
    let launch = &group.launches[0];
    let is_scalar = threads <= 1 && launch.arguments.iter().all(|&slot| context.start[slot].shape().is_empty());
    let is_on_host = device.is_gpu() && launch.role != Role::Kernel && (is_scalar || !device.runs_on_gpu(launch));
    if is_on_host { device.on_host() } else { device }
}

impl Loan {
    fn handle(&self) -> &Handle {
        let (Loan::Buffer(buffer) | Loan::Sums(Pending { buffer, .. })) = self;
        buffer
    }
}

impl BoundKernel {
    fn loan<'a>(&self, source: Source, loans: &'a [Loan]) -> Option<&'a Handle> {
        self.bound.sources.iter().position(|&it| it == source).map(|position| loans[position].handle())
    }

    /// Makes a kernel that takes a flat range of the threads count them from `first`.
    fn start_at(&self, first: usize, loans: &[Loan], store: &mut Store) -> Result<()> {
        let Some(sizes) = self.loan(Source::Sizes, loans) else { return Ok(()) };
        store.update(sizes, |sizes| {
            sizes.bytes_mut()[..4].copy_from_slice(&(first as i32).to_le_bytes());
            Ok(())
        })
    }

    fn run(&self, shape: &[usize], loans: &[Loan], store: &mut Store) -> Result<()> {
        store.launch(self.launcher, shape, loans.iter().map(Loan::handle))
    }
}
