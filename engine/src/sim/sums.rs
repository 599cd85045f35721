//! Sums and inner products of an `Array`, outside any simulation.

use std::collections::HashSet;
use std::sync::LazyLock;

use super::Kernels;
use crate::array::{Array, Buffer, Element, ElementType, Fit};
use crate::device::{Device, Devices, Operand};
use crate::error::Result;
use crate::exec::{Executable, Halt};
use crate::expr::{Builder, Names, Scope};

/// Shared, so that each reduction is compiled once.
static BUILT_INS: LazyLock<Result<Kernels>> = LazyLock::new(|| Kernels::from_sources([]));

/// These use the same fixed reduction tree as a scene's `sum` and `inner`, so rounding errors stay small and results do
/// not depend on the number of threads. Integers are summed in 64 bits, and a result that does not fit its type is an
/// error.
impl<T: Element> Array<T> {
    /// The sum of all elements, which is zero if there are none.
    pub fn sum(&self, device: &Device) -> Result<T> {
        Ok(self.reduce::<T>("sum(array)", self, device)?.as_slice()[0].clone())
    }

    /// The sums along an axis, which the result drops.
    pub fn sum_along(&self, axis: usize, device: &Device) -> Result<Array<T>> {
        self.reduce(&format!("sum(array, axis = {axis})"), self, device)
    }

    /// The sum of the products of all corresponding scalars, those of vectors and matrices included, as an `S`.
    pub fn inner<S: Element>(&self, other: &Array<T>, device: &Device) -> Result<S> {
        Ok(self.reduce::<S>("inner(array, other)", other, device)?.as_slice()[0].clone())
    }

    /// The inner products along an axis, which the result drops.
    pub fn inner_along<S: Element>(&self, other: &Array<T>, axis: usize, device: &Device) -> Result<Array<S>> {
        self.reduce(&format!("inner(array, other, axis = {axis})"), other, device)
    }

    fn reduce<R: Element>(&self, expression: &str, other: &Array<T>, device: &Device) -> Result<Array<R>> {
        let same = expression.replace("other", "array");
        let expression = if std::ptr::eq(self, other) { &same } else { expression };
        let found =
            self.with_buffer(|array| other.with_buffer(|other| evaluate(expression, [array, other], device)))?;
        let mut result = Buffer::zeros(ElementType::of::<R>()?.0, found.shape())?;
        found.convert_into(&mut result, Fit::Weak)?;
        Array::from_buffer(result)
    }
}

fn evaluate(expression: &str, buffers: [&Buffer; 2], device: &Device) -> Result<Buffer> {
    let mut names = Names::default();
    let entity = names.add_entity("arrays");
    names.add(Some(entity), "array");
    names.add(Some(entity), "other");
    let kernels = BUILT_INS.clone()?;
    let buffer = |id| buffers[id];
    let varying = HashSet::new();
    let devices = Devices::new(device);
    let mut builder = Builder::new(Scope {
        compiler: &kernels.compiler,
        devices: &devices,
        device: &devices.main,
        fast_math: false,
        names: &names,
        buffer: &buffer,
        varying: &varying,
        initials: None,
    });
    let term = builder.lower(&expression.into())?;
    let result = builder.store(&term)?;
    let mut executable = Executable::compile(builder.finish(Some(result)), &devices.main)?;
    let variables = executable.variables.clone();
    let outcome = executable
        .run(1, |lend| variables.iter().for_each(|&(slot, id, _)| lend(slot, Operand::Read(buffers[id]), true)));
    devices.settle(match outcome {
        Err(Halt::Failed(error)) => Err(error),
        _ => executable.buffer(result).expect("a reduction's result is a temporary").try_clone(),
    })
}
