//! `Batch`: copies of a simulation, from outside.

use weft_kernels::Diagnostic;

use super::copies::Copies;
use super::{Expression, Simulation};
use crate::array::{AnyArray, ElementType, invalid};
use crate::batch::Column;
use crate::device::Traffic;
use crate::error::{Error, Result};
use crate::expr::Value;

/// Copies of a simulation that differ in some parameters or arrays. They are compiled once, and small ones share
/// launches. For a scene, see [`Sweep`](crate::Sweep).
///
/// A fault names its copy, and ends them all. What they print is passed on at the end of each call, copy by copy.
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
pub struct Batch(Copies);

impl Batch {
    /// That many copies of the simulation as it stands, numbered from 0.
    pub fn new(simulation: Simulation, copies: usize) -> Result<Batch> {
        simulation.refuse_sharded("a `Batch`")?;
        Copies::new(simulation, copies).map(Batch)
    }

    /// Gives a parameter or an array a value for each copy. It keeps its type and shape, and one element fills an array.
    /// An expression among the values reads the simulation that the batch was made from.
    pub fn vary(&mut self, name: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Result<()> {
        let (copies, (present, _)) = (self.0.count(), self.0.model.variable(name)?);
        let (element, shape) = (ElementType(present.ty().clone()), present.shape().to_vec());
        let converted = values.into_iter().take(copies + 1).enumerate().map(|(copy, value)| {
            Ok(self.0.model.eval_filled(value, &element, &shape).map_err(|error| named(error.in_copy(copy)))?.0)
        });
        let values = converted.collect::<Result<Vec<_>>>()?;
        if values.len() != copies {
            return Err(invalid(format!("`{name}` needs exactly one value for each of the {copies} copies")));
        }
        self.0.vary(name, values)
    }

    /// Runs up to `count` steps of each copy, after the setup if that is still to do. A copy in which the condition of
    /// [`Simulation::stop_when`] has come true takes no more.
    pub fn step(&mut self, count: u64) -> Result<()> {
        self.then_flush(|copies| copies.step(count))
    }

    /// Runs the finish stage of each copy, after the setup if that is still to do.
    pub fn finish(&mut self) -> Result<()> {
        self.then_flush(Copies::finish)
    }

    /// The number of steps that each copy has finished.
    pub fn steps(&self) -> Vec<u64> {
        self.0.journal.entries().iter().map(|entry| entry.steps).collect()
    }

    /// The present value of an expression in each copy.
    pub fn eval(&mut self, value: impl Into<Value>) -> Result<Vec<AnyArray>> {
        let column = self.then_flush(|copies| copies.eval(value.into()))?;
        self.split(&column)
    }

    /// The same for an expression that the simulation had prepared, which is compiled only once.
    pub fn value(&mut self, expression: &Expression) -> Result<Vec<AnyArray>> {
        let column = self.then_flush(|copies| copies.value(expression, &vec![true; copies.count()]))?;
        self.split(&column)
    }

    /// What has crossed between the host and a GPU so far, that of the simulation included.
    pub fn traffic(&self) -> Traffic {
        self.0.model.traffic()
    }

    fn split(&self, column: &Column) -> Result<Vec<AnyArray>> {
        (0..self.0.count()).map(|copy| column.of(copy).map(AnyArray)).collect()
    }

    fn then_flush<R>(&mut self, work: impl FnOnce(&mut Copies) -> Result<R>) -> Result<R> {
        let result = work(&mut self.0);
        self.0.flush();
        result.map_err(named)
    }
}

fn named(error: Error) -> Error {
    let Some(copy) = error.copy() else { return error };
    error.map(|error| Diagnostic { message: format!("copy {copy}: {}", error.message), ..error })
}
