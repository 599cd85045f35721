//! The reverse of a launch: its adjoint kernel, bound to what was kept and to the adjoints.

use std::sync::Arc;

use weft_kernels::adjoint::{Bound, Differentiable, Request, Source, Sums};
use weft_kernels::{Diagnostic, Type};

use super::adjoints::{Adjoints, Kept, Pending};
use super::table::Pool;
use crate::array::{Buffer, element_count};
use crate::device::{Device, Launch, Operand, Pass, Role};
use crate::error::{Error, ErrorKind, Result};
use crate::routine::{Launches, Slot};

/// An array with this many threads to an element takes so many additions that they are summed apart, as a value's are.
const CROWD: usize = 64;
/// A GPU has no private sums and may have no `f64`, so its threads spread their additions over up to this many.
const MOST_BINS: usize = 4096;
/// Threads run in ranges whose tapes take about this much: little enough for a CPU's cache, or enough to fill a GPU.
const TAPE_BYTES: [usize; 2] = [8 << 20, 64 << 20];
const FEWEST_IN_A_RANGE: usize = 80;

pub(super) struct ReverseLaunch {
    /// The launch's arguments, each with whether its contents must be kept.
    pub arguments: Vec<(Slot, bool)>,
    ranks: Vec<u8>,
    /// The slots that it writes. While their adjoints are zero, there is nothing to hand back.
    writes: Vec<Slot>,
    reverse: Compiled,
    measure: Option<Compiled>,
    bins: usize,
    is_on_gpu: bool,
}

struct Compiled {
    bound: Bound,
    pass: Pass,
}

/// The buffer for one parameter.
enum Loan {
    Shared(Arc<Buffer>),
    Owned(Buffer),
    Sums(Pending),
}

impl ReverseLaunch {
    pub fn new(
        pass: &Launches,
        kernel: &Differentiable,
        [varied, useful]: [&[bool]; 2],
        start: &[Arc<Buffer>],
        device: &Device,
    ) -> Result<Option<ReverseLaunch>> {
        let (Launch { kernel: primal, arguments, role }, shape) = (&pass.launches[0], pass.extent.expected());
        let (mut device, threads) = (pass.device.as_ref().unwrap_or(device).clone(), element_count(&shape)?);
        let is_scalar = arguments.iter().all(|&slot| start[slot].shape().is_empty());
        // What the host runs for a GPU, it also runs backwards.
        if device.is_gpu()
            && *role != Role::Kernel
            && (threads <= 1 && is_scalar || !device.runs_on_gpu(&pass.launches[0]))
        {
            device = device.on_host();
        }
        let (mut summed, mut largest) = (Vec::new(), 1);
        for (position, (param, slot)) in primal.params.iter().zip(arguments).enumerate() {
            let len = start[*slot].len();
            let is_crowded = len > 0 && len.saturating_mul(CROWD) <= threads;
            // One buffer cannot be written through two parameters.
            summed.push(!param.mutable && (is_crowded || arguments[..position].contains(slot)));
            largest = largest.max(if summed[position] && varied[position] && useful[position] { len } else { 1 });
        }
        let is_on_gpu = device.is_gpu();
        let bins = if is_on_gpu { 1 << (threads / largest).clamp(1, MOST_BINS).ilog2() } else { 1 };
        let request = Request { varied, useful, summed: &summed, wide_sums: !is_on_gpu, bins: bins as u32 };
        let Some(adjoint) = kernel.adjoint(&request).map_err(Error::invalid)? else { return Ok(None) };

        let shape = if adjoint.measure.is_some() { vec![threads] } else { shape };
        let compile = |bound: Bound| {
            let arguments = (0..bound.sources.len()).collect();
            let launch = Launch { kernel: bound.kernel.clone(), arguments, role: Role::Kernel };
            Ok(Compiled { pass: device.prepare(&[launch], &shape)?, bound })
        };
        let (reverse, measure) = (compile(adjoint.reverse)?, adjoint.measure.map(compile).transpose()?);
        let is_read = |k| measure.iter().chain([&reverse]).any(|it| it.bound.sources.contains(&Source::Primal(k)));
        Ok(Some(ReverseLaunch {
            arguments: arguments.iter().enumerate().map(|(k, &slot)| (slot, is_read(k))).collect(),
            ranks: primal.params.iter().map(|param| param.rank).collect(),
            writes: pass.writes.clone(),
            reverse,
            measure,
            bins,
            is_on_gpu,
        }))
    }

    /// `budget` is the most bytes that the tapes may take.
    pub fn run(
        &mut self,
        kept: &[Kept],
        shape: &[usize],
        adjoints: &mut Adjoints,
        pool: &mut Pool,
        budget: usize,
    ) -> Result<()> {
        let threads = element_count(shape)?;
        if threads == 0 || self.writes.iter().all(|&slot| adjoints.is_zero(slot)) {
            return Ok(());
        }
        let tape = self.tape_shape(kept, shape, adjoints, pool, budget)?;
        let mut loans = self.borrow(&self.reverse.bound, kept, shape, tape, adjoints, pool)?;
        if self.measure.is_none() {
            self.reverse.run(shape, 0, &mut loans)?;
        } else {
            let mut starts = (0..threads).step_by(tape[1]);
            starts.try_for_each(|first| self.reverse.run(&[tape[1].min(threads - first)], first, &mut loans))?;
        }
        for (source, loan) in self.reverse.bound.sources.iter().zip(loans) {
            match (*source, loan) {
                (Source::Adjoint(k), Loan::Owned(adjoint)) => adjoints.put(self.arguments[k].0, adjoint),
                (Source::Sums(k), Loan::Sums(sums)) => adjoints.put_sums(self.arguments[k].0, sums, threads)?,
                (Source::Primal(_) | Source::Tape, Loan::Owned(buffer)) => pool.give_back(buffer),
                _ => {}
            }
        }
        Ok(())
    }

    /// The rows that the longest loops need, and the threads in a range.
    fn tape_shape(
        &mut self,
        kept: &[Kept],
        shape: &[usize],
        adjoints: &mut Adjoints,
        pool: &mut Pool,
        budget: usize,
    ) -> Result<[usize; 2]> {
        let Some(measure) = &self.measure else { return Ok([0; 2]) };
        let (threads, mut loans) =
            (element_count(shape)?, self.borrow(&measure.bound, kept, shape, [0; 2], adjoints, pool)?);
        let mut height = 0;
        if let Some(measure) = &mut self.measure {
            measure.run(&[threads], 0, &mut loans)?;
            for (source, loan) in measure.bound.sources.iter().zip(loans) {
                match (source, loan) {
                    (Source::Height, Loan::Owned(found)) => {
                        height = found.fetch().and_then(|()| found.as_slice::<i32>())?[0]
                    }
                    (Source::Primal(_), Loan::Owned(buffer)) => pool.give_back(buffer),
                    _ => {}
                }
            }
        }
        // Few distinct shapes let the tapes be used again.
        let (rows, Bound { kernel, sources }) = ((height as usize).next_power_of_two(), &self.reverse.bound);
        let tapes = kernel.params.iter().zip(sources).filter(|(_, source)| **source == Source::Tape);
        let column = (rows * tapes.map(|(param, _)| param.element.size()).sum::<usize>()).max(1);
        if column > budget {
            let message = format!("one thread of the {} needs {} MB for its loops", kernel.name, column >> 20);
            let help = "raise the memory budget, or move part of the loop out of the kernel, into a `repeat`";
            return Err(Error::new(ErrorKind::Fault, Diagnostic::error(message).help(help)));
        }
        let wanted = (TAPE_BYTES[usize::from(self.is_on_gpu)] / column).max(FEWEST_IN_A_RANGE);
        // An odd number of cache lines to a row keeps one thread's entries out of each other's way.
        Ok([rows, (((wanted / 16) | 1) * 16).min(budget / column).min(i32::MAX as usize / rows).min(threads)])
    }

    fn borrow(
        &self,
        bound: &Bound,
        kept: &[Kept],
        shape: &[usize],
        tape: [usize; 2],
        adjoints: &mut Adjoints,
        pool: &mut Pool,
    ) -> Result<Vec<Loan>> {
        let loans = bound.kernel.params.iter().zip(&bound.sources).map(|(param, source)| {
            Ok(match *source {
                Source::Primal(k) if param.mutable => Loan::Owned(pool.copy(kept[k].contents())?),
                Source::Primal(k) => Loan::Shared(kept[k].contents().clone()),
                Source::Adjoint(k) => Loan::Owned(adjoints.take_like(self.arguments[k].0, &kept[k])?),
                Source::Sums(k) => {
                    let (layout, mut dims) = (Sums::of(kept[k].ty(), !self.is_on_gpu), self.seen_shape(k, &kept[k]));
                    dims[0] *= self.bins;
                    Loan::Sums(adjoints.take_sums(self.arguments[k].0, &kept[k], layout, &param.element, &dims)?)
                }
                Source::Sizes => {
                    let mut sizes = Buffer::zeros(param.element.clone(), &[])?;
                    let shapes = kept.iter().enumerate().map(|(k, kept)| self.seen_shape(k, kept));
                    let rows = bytemuck::cast_slice_mut::<u8, i32>(sizes.bytes_mut()).chunks_mut(4).skip(1);
                    for (row, dims) in rows.zip(std::iter::once(shape.to_vec()).chain(shapes)) {
                        row.iter_mut().zip(dims).for_each(|(size, dim)| *size = dim as i32);
                    }
                    Loan::Owned(sizes)
                }
                Source::Tape => Loan::Owned(pool.take(&param.element, &tape)?),
                Source::Height => Loan::Owned(Buffer::zeros(Type::I32, &[1])?),
            })
        });
        loans.collect()
    }

    /// A parameter of one axis, or a value, sees any array as a flat list.
    fn seen_shape(&self, param: usize, kept: &Kept) -> Vec<usize> {
        if self.ranks[param] <= 1 { vec![kept.len()] } else { kept.shape().to_vec() }
    }
}

impl Compiled {
    fn run(&mut self, shape: &[usize], first: usize, loans: &mut [Loan]) -> Result<()> {
        let operands = loans.iter_mut().zip(&self.bound.sources).map(|(loan, source)| match loan {
            Loan::Shared(buffer) => Operand::Read(buffer),
            Loan::Owned(buffer) | Loan::Sums(Pending { buffer, .. }) => {
                if *source == Source::Sizes {
                    buffer.bytes_mut()[..4].copy_from_slice(&(first as i32).to_le_bytes());
                }
                Operand::Write(buffer)
            }
        });
        let outcome = self.pass.run(shape, 1, &mut operands.collect::<Vec<_>>(), &[None], &mut String::new());
        outcome.map_err(|fault| fault.error)
    }
}
