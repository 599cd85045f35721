//! Loop interchange: launches that run with their axes permuted, so that neighbouring threads access neighbouring
//! elements.

use std::sync::Arc;

use smallvec::SmallVec;
use weft_kernels::passes::{better_axis_order, faults_ignore_arrays, fuse, with_axis_order};

use super::host_compiler::HostCompiler;
use super::{GroupFault, Launch, Operand, cpu};
use crate::error::Result;

pub(crate) struct Reordered {
    pub(super) compiled: cpu::Compiled,
    order: Vec<u8>,
    /// What finds the first fault in the order that was written.
    compiler: HostCompiler,
    launches: Vec<Launch>,
}

/// A better order of axes for launches that run together, if there is one.
pub(super) fn axis_order(launches: &[Launch]) -> Option<Vec<u8>> {
    match launches {
        [launch] => better_axis_order(&launch.kernel),
        // Fusing them to find out takes time, and is pointless unless at least one of them would gain.
        _ if launches.iter().all(|launch| better_axis_order(&launch.kernel).is_none()) => None,
        _ => {
            better_axis_order(&fuse(&launches.iter().map(|it| (&*it.kernel, &it.arguments[..])).collect::<Vec<_>>()).0)
        }
    }
}

fn reordered(shape: &[usize], order: &[u8]) -> SmallVec<[usize; 4]> {
    if shape.len() == order.len() { order.iter().map(|&axis| shape[usize::from(axis)]).collect() } else { shape.into() }
}

/// The launches and their shape, with the axes in that order.
fn permuted(launches: &[Launch], shape: &[usize], order: &[u8]) -> (Vec<Launch>, Vec<usize>) {
    let permuted =
        |launch: &Launch| Launch { kernel: Arc::new(with_axis_order(&launch.kernel, order)), ..launch.clone() };
    (launches.iter().map(permuted).collect(), reordered(shape, order).to_vec())
}

/// A group as it will run, for a caller that runs several iterations at once. `None` if its first fault could not be
/// found afterwards, when arrays and perhaps values have changed.
pub(crate) fn as_it_runs(launches: &[Launch], shape: &[usize], values_vary: bool) -> Option<(Vec<Launch>, Vec<usize>)> {
    let Some(order) = axis_order(launches) else { return Some((launches.to_vec(), shape.to_vec())) };
    let can_find_fault = !values_vary && launches.iter().all(|launch| faults_ignore_arrays(&launch.kernel));
    can_find_fault.then(|| permuted(launches, shape, &order))
}

impl Reordered {
    pub(super) fn new(
        compiler: HostCompiler,
        launches: &[Launch],
        shape: &[usize],
        order: Vec<u8>,
    ) -> Result<Reordered> {
        let (permuted, permuted_shape) = permuted(launches, shape, &order);
        let compiled = compiler.prepare_in_order(&permuted, &permuted_shape)?;
        Ok(Reordered { compiled, order, compiler, launches: launches.to_vec() })
    }

    pub(super) fn run(
        &mut self,
        shape: &[usize],
        iterations: usize,
        operands: &mut [Operand<'_>],
        printed: &mut String,
    ) -> Result<(), GroupFault> {
        let outcome = self.compiled.run(&reordered(shape, &self.order), iterations, operands, printed);
        outcome.map_err(|fault| self.first_fault(shape, operands).unwrap_or(fault))
    }

    /// After a fault, runs the launches again in the original order. That is valid because no check depends on what has
    /// been stored.
    pub fn first_fault(&self, shape: &[usize], operands: &mut [Operand<'_>]) -> Option<GroupFault> {
        let mut plain = self.compiler.prepare_in_order(&self.launches, shape).ok()?;
        plain.run(shape, 1, operands, &mut String::new()).err()
    }
}
