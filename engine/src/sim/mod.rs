//! `Simulation`, the public face.
#![allow(unused)]

mod kernels;

use std::time::Duration;

pub use kernels::Kernels;

use crate::array::{AnyArray, Element, ElementType};
use crate::device::Device;
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::plan::{Op, Stage};

/// Entities with their arrays, parameters, and the operations that step them.
pub struct Simulation;

/// An expression that [`Simulation::prepare`] has compiled, for that simulation to evaluate any number of times.
#[derive(Clone, Debug)]
pub struct Expression;

impl Expression {
    /// The type of its elements. A plain number is `i64` or `f64`.
    pub fn element_type(&self) -> &ElementType {
        todo!()
    }

    /// Its shape when it was prepared, unless that depends on values that change during the run.
    pub fn shape(&self) -> Option<&[usize]> {
        todo!()
    }

    /// Whether it is a plain number, or a list of them, which would adapt to the type of whatever it met.
    pub fn is_plain(&self) -> bool {
        todo!()
    }
}

/// What one operation, or several that run as one pass, has cost.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Timing {
    /// Such as `kick + drift on stars`.
    pub name: String,
    /// The stage that it runs in.
    pub stage: Stage,
    /// How often it ran.
    pub runs: u64,
    /// The time of all those runs.
    pub time: Duration,
    /// The threads that they launched.
    pub elements: u64,
    /// The sizes of the arrays that they read, plus those of the arrays that they wrote.
    pub bytes: u64,
    /// What keeps it from running faster, each with its source line.
    pub notes: Vec<String>,
}

impl Simulation {
    /// A simulation with no entities, parameters or operations.
    pub fn new(device: &Device, kernels: &Kernels) -> Simulation {
        todo!()
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        todo!()
    }

    /// The kernels that it was made with.
    pub fn kernels(&self) -> &Kernels {
        todo!()
    }

    /// Lets every kernel and expression fuse and reorder float operations, and use refined reciprocals.
    pub fn set_fast_math(&mut self, fast_math: bool) {
        todo!()
    }

    /// Sends what is printed to `sink`, in whole lines, instead of standard output.
    pub fn on_print(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        todo!()
    }

    /// Sends each warning to `sink` instead of standard error.
    pub fn on_warning(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        todo!()
    }

    /// Gives an entity an array, in place of any that it had of that name. A new name makes a new entity.
    pub fn insert(&mut self, entity: impl Into<Text>, name: impl Into<Text>, array: impl Into<AnyArray>) -> Result<()> {
        todo!()
    }

    /// Gives a parameter the value that `value` has now. A new name makes a new parameter, which is plain if the value
    /// is. For one of a fixed type, pass what [`Simulation::eval_as`] gives.
    pub fn set(&mut self, name: impl Into<Text>, value: impl Into<Value>) -> Result<()> {
        todo!()
    }

    /// Appends an operation to a stage.
    pub fn add(&mut self, stage: Stage, op: Op) {
        todo!()
    }

    /// Makes [`Simulation::step`] test this before each step, and return early when it is true.
    pub fn stop_when(&mut self, condition: impl Into<Value>) {
        todo!()
    }

    /// Binds and compiles every stage now, and reports the first mistake. Running does this by itself when needed.
    pub fn compile(&mut self) -> Result<()> {
        todo!()
    }

    /// Also compiles the kernels that no operation launches: all that are not generic, and all declared instances.
    pub fn compile_all(&mut self) -> Result<()> {
        todo!()
    }

    /// Runs the setup stage, unless that has been done, and then records every `initial(..)`.
    pub fn setup(&mut self) -> Result<()> {
        todo!()
    }

    /// Runs up to `count` steps, after the setup if that is still to do, and returns how many it ran: fewer only if
    /// the condition of [`Simulation::stop_when`] came true. The device is idle when it returns.
    pub fn step(&mut self, count: u64) -> Result<u64> {
        todo!()
    }

    /// Runs the finish stage, after the setup if that is still to do.
    pub fn finish(&mut self) -> Result<()> {
        todo!()
    }

    /// Runs one operation now.
    pub fn run(&mut self, op: Op) -> Result<()> {
        todo!()
    }

    /// The number of steps finished.
    pub fn steps(&self) -> u64 {
        todo!()
    }

    /// The present value of an expression. A single value has rank 0, and a plain list is an array of `i64` or `f64`.
    pub fn eval(&mut self, value: impl Into<Value>) -> Result<AnyArray> {
        todo!()
    }

    /// The same, converted as it would be for an array of that type. Trailing axes of a list make up the element.
    pub fn eval_as(&mut self, value: impl Into<Value>, element: &ElementType) -> Result<AnyArray> {
        todo!()
    }

    /// An array of that type and shape, made as [`Op::set`] would: one element fills it.
    pub fn eval_filled(&mut self, value: impl Into<Value>, element: &ElementType, shape: &[usize]) -> Result<AnyArray> {
        todo!()
    }

    /// The present value of a shape, as [`Op::over`] takes it: a list of integers, one integer, or an array's name.
    pub fn eval_shape(&mut self, shape: impl Into<Value>) -> Result<Vec<usize>> {
        todo!()
    }

    /// Checks and compiles an expression without evaluating it. One that has `initial(..)` in it must be prepared
    /// before the first step.
    pub fn prepare(&mut self, value: impl Into<Value>) -> Result<Expression> {
        todo!()
    }

    /// The same, with the conversion of [`Simulation::eval_as`].
    pub fn prepare_as(&mut self, value: impl Into<Value>, element: &ElementType) -> Result<Expression> {
        todo!()
    }

    /// The present value of a prepared expression.
    pub fn value(&mut self, expression: &Expression) -> Result<AnyArray> {
        todo!()
    }

    /// The array `entity.array`, or the only one of a bare name, or a parameter as an array of rank 0.
    pub fn array(&self, name: impl Into<Text>) -> Result<&AnyArray> {
        todo!()
    }

    /// Every array with its entity's name and its own, in the order of insertion.
    pub fn arrays(&self) -> impl Iterator<Item = (&str, &str, &AnyArray)> {
        std::iter::empty()
    }

    /// The elements of an array, in row-major order. On a CPU device nothing is copied.
    pub fn read<T: Element>(&self, name: &str) -> Result<&[T]> {
        todo!()
    }

    /// The same, to change them.
    pub fn write<T: Element>(&mut self, name: &str) -> Result<&mut [T]> {
        todo!()
    }

    /// The time spent so far on planning and compiling.
    pub fn compile_time(&self) -> Duration {
        todo!()
    }

    /// Starts or stops timing each operation, which costs some tens of nanoseconds each time that one runs.
    pub fn set_profiling(&mut self, profiling: bool) {
        todo!()
    }

    /// What each operation has cost while profiling was on, in program order.
    pub fn profile(&self) -> Vec<Timing> {
        todo!()
    }
}
