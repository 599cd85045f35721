//! `Batch`: the public interface to many copies of a simulation.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use super::Simulation;
use super::column::unless_missing;
use super::copies::{Copies, MAX_COPIES};
use super::expression::Expression;
use super::profile::Timing;
use crate::array::{AnyArray, Buffer, invalid};
use crate::batch::Column;
use crate::device::Traffic;
use crate::error::{Error, Result};
use crate::expr::{Content, Value};

/// Copies of a simulation that differ in some parameters or arrays. They are compiled once, and small ones share
/// launches. For a scene, see [`Sweep`](crate::Sweep).
///
/// A fault in one copy ends them all, and its error names that copy. What the copies print is forwarded at the end of
/// each call, copy by copy.
///
/// ```
/// use weft::{Array, Batch, Device, Op, Simulation, Stage, kernels};
///
/// let kernels = kernels! { #[kernel] fn decay(x: &mut Array<f32>, rate: f32) { x[tid()] *= rate; } };
/// let mut simulation = Simulation::new(&Device::cpu(), &kernels);
/// simulation.insert("sample", "x", Array::filled([4], 8.0_f32)?)?;
/// simulation.set("rate", 1.0)?;
/// simulation.add(Stage::Step, Op::kernel("decay"));
///
/// let mut batch = Batch::new(simulation, 2)?;
/// batch.vary("rate", [0.5, 0.25])?;
/// batch.step(2)?;
/// let totals = batch.eval("sum(x)")?;
/// assert_eq!([totals[0].as_slice::<f32>()?, totals[1].as_slice()?], [[8.0], [2.0]]);
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Batch {
    pub(super) copies: Copies,
    /// The lock is never contended. It only makes the batch `Sync`.
    print: Option<Mutex<PrintSink>>,
}

type PrintSink = Box<dyn FnMut(usize, &str) + Send>;

impl Batch {
    /// The maximum number of copies in a batch.
    pub const MAX_COPIES: usize = MAX_COPIES;

    /// Makes that many copies of the simulation in its current state, numbered from 0.
    pub fn new(simulation: Simulation, copies: usize) -> Result<Batch> {
        simulation.refuse_sharded("a `Batch`")?;
        Ok(Batch { copies: Copies::new(simulation, copies)?, print: None })
    }

    /// The largest number of copies whose arrays fit in the device's caches, or can be bound on any GPU. It is at
    /// least 1. More copies than this run faster as several batches, one after another.
    #[doc(hidden)]
    pub fn ideal_size(simulation: &Simulation) -> usize {
        let size = |array: &Buffer| array.len() * array.element_size().max(1);
        let bytes: usize = simulation.arrays().map(|(_, _, array)| size(&array.0)).sum();
        // Even a copy without arrays takes some memory.
        (simulation.device().room_for_copies() / bytes.max(64)).clamp(1, MAX_COPIES)
    }

    /// Gives a parameter or an array a separate value for each copy. It keeps its type and shape, and a single element
    /// fills an array. A value that is an expression is evaluated in the simulation that the batch was made from.
    pub fn vary(&mut self, name: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Result<()> {
        let count = self.copies.count();
        let model = &mut self.copies.model;
        let element = model.array(name)?.element_type();
        let shape = model.array(name)?.shape().to_vec();
        let mut convert = |value: Value| match value.content {
            Content::Array(array) if *array.0.ty() == element.0 && array.shape() == shape && !array.is_sharded() => {
                Ok(array)
            }
            _ => model.eval_filled(value, &element, &shape),
        };
        let converted = values
            .into_iter()
            .take(count + 1)
            .enumerate()
            .map(|(copy, value)| Ok(convert(value.into()).map_err(|error| named(error.in_copy(copy)))?.0));
        let values = converted.collect::<Result<Vec<_>>>()?;
        if values.len() != count {
            return Err(invalid(format!("`{name}` needs exactly one value for each of the {count} copies")));
        }
        self.copies.vary(name, values)
    }

    /// Sends what each copy prints to `sink`, with the copy's number, instead of to the simulation's destination.
    pub fn on_print(&mut self, sink: impl FnMut(usize, &str) + Send + 'static) {
        self.print = Some(Mutex::new(Box::new(sink)));
    }

    /// Runs the setup stage of each copy, unless that has been done. Anything that prevents the copies from sharing one
    /// program, such as an `every` that differs between them, is rejected here.
    pub fn setup(&mut self) -> Result<()> {
        self.then_flush(Copies::setup)
    }

    /// Runs up to `count` steps of each copy, running the setup first if necessary. A copy stops once the condition of
    /// [`Simulation::stop_when`] is true in it.
    pub fn step(&mut self, count: u64) -> Result<()> {
        self.then_flush(|copies| copies.step(count))
    }

    /// Runs the finish stage of each copy, running the setup first if necessary.
    pub fn finish(&mut self) -> Result<()> {
        self.then_flush(Copies::finish)
    }

    /// The number of steps that each copy has finished.
    pub fn steps(&self) -> Vec<u64> {
        self.copies.journal.entries().iter().map(|entry| entry.steps).collect()
    }

    /// Whether each copy has stopped, because the condition of [`Simulation::stop_when`] was true before a step.
    pub fn stopped(&self) -> Vec<bool> {
        self.copies.journal.entries().iter().map(|entry| entry.has_stopped).collect()
    }

    /// One copy's current value of an array or a parameter.
    pub fn array(&self, name: &str, copy: usize) -> Result<AnyArray> {
        self.check_copy(copy)?;
        self.copies.array(name, copy).map(AnyArray)
    }

    /// The current value of an expression in each copy.
    pub fn eval(&mut self, value: impl Into<Value>) -> Result<Vec<AnyArray>> {
        self.eval_in(value, &Vec::from_iter(0..self.copies.count()))
    }

    /// Like `eval`, but only in these copies. It is not evaluated in the others, so it cannot fault there.
    pub fn eval_in(&mut self, value: impl Into<Value>, copies: &[usize]) -> Result<Vec<AnyArray>> {
        self.compute_in(copies, |all, chosen| all.eval(value.into(), chosen))
    }

    /// The current value in each copy of an expression that the simulation had prepared. It is compiled only once.
    pub fn value(&mut self, expression: &Expression) -> Result<Vec<AnyArray>> {
        self.value_in(expression, &Vec::from_iter(0..self.copies.count()))
    }

    /// Like `value`, but only in these copies.
    #[doc(hidden)]
    pub fn value_in(&mut self, expression: &Expression, copies: &[usize]) -> Result<Vec<AnyArray>> {
        let values = self.compute_in(copies, |all, chosen| all.value(expression, chosen))?;
        let Some(is_missing) = &expression.is_missing else { return Ok(values) };
        let pairs = values.into_iter().zip(self.value_in(is_missing, copies)?);
        pairs.map(|(value, is_missing)| unless_missing(value.0, Some(is_missing.0)).map(AnyArray)).collect()
    }

    /// The time spent so far on lowering and compiling, including the original simulation's.
    pub fn compile_time(&self) -> Duration {
        self.copies.model.compile_time()
    }

    /// What each operation has cost for all the copies, if the simulation [was profiling](Simulation::set_profiling).
    pub fn profile(&self) -> Vec<Timing> {
        self.copies.model.profile()
    }

    /// The data transferred between the host and a GPU so far, including the original simulation's.
    pub fn traffic(&self) -> Traffic {
        self.copies.model.traffic()
    }

    /// The total number of iterations of all calls of `solve` so far, in all the copies.
    pub fn solver_iterations(&self) -> u64 {
        self.copies.model.solver_iterations()
    }

    fn check_copy(&self, copy: usize) -> Result<()> {
        match self.copies.count() {
            count if copy < count => Ok(()),
            count => Err(invalid(format!("the batch has {count} copies, numbered from 0, so it has no copy {copy}"))),
        }
    }

    /// `compute` is given a flag for each copy, which says whether it is among `copies`.
    fn compute_in(
        &mut self,
        copies: &[usize],
        compute: impl FnOnce(&mut Copies, &[bool]) -> Result<Column>,
    ) -> Result<Vec<AnyArray>> {
        if copies.is_empty() {
            return Ok(Vec::new());
        }
        let mut chosen = vec![false; self.copies.count()];
        for &copy in copies {
            self.check_copy(copy)?;
            chosen[copy] = true;
        }
        let column = self.then_flush(|all| compute(all, &chosen))?;
        copies.iter().map(|&copy| column.of(copy).map(AnyArray)).collect()
    }

    fn then_flush<R>(&mut self, work: impl FnOnce(&mut Copies) -> Result<R>) -> Result<R> {
        let result = work(&mut self.copies);
        if let Some(sink) = &mut self.print {
            let sink = sink.get_mut().unwrap_or_else(PoisonError::into_inner);
            let mut entries = self.copies.journal.entries();
            for (copy, entry) in entries.iter_mut().enumerate().filter(|(_, entry)| !entry.printed.is_empty()) {
                sink(copy, &std::mem::take(&mut entry.printed));
            }
        } else {
            self.copies.flush();
        }
        result.map_err(named)
    }
}

fn named(error: Error) -> Error {
    let Some(copy) = error.copy() else { return error };
    error.blame(copy, &format!("copy {copy}"))
}
