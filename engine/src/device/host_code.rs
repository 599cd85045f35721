//! Launches that have been compiled for the CPU.

use super::host_compiler::{Backend, HostCompiler};
use super::launch::{GroupFault, Launch, Operand};
use super::reordered::{Reordered, axis_order};
use super::{cpu, scalar};
use crate::error::Result;

pub(crate) enum HostCode {
    Cpu(cpu::Compiled),
    Reordered(Box<Reordered>),
    Scalar(scalar::Compiled),
}

impl HostCode {
    pub(super) fn new(compiler: HostCompiler, launches: &[Launch], shape: &[usize]) -> Result<HostCode> {
        // A launch that needs the scalar evaluator is never fused.
        if let Some(compiled) =
            scalar::Compiled::if_needed(&launches[0], matches!(compiler.backend, Backend::Sanitizer))
        {
            return Ok(HostCode::Scalar(compiled));
        }
        match axis_order(launches) {
            Some(order) => Ok(HostCode::Reordered(Box::new(Reordered::new(compiler, launches, shape, order)?))),
            None => compiler.prepare_in_order(launches, shape).map(HostCode::Cpu),
        }
    }

    #[inline]
    pub(super) fn run(
        &mut self,
        shape: &[usize],
        iterations: usize,
        operands: &mut [Operand<'_>],
        printed: &mut String,
    ) -> Result<(), GroupFault> {
        match self {
            HostCode::Cpu(compiled) => compiled.run(shape, iterations, operands, printed),
            HostCode::Reordered(compiled) => compiled.run(shape, iterations, operands, printed),
            HostCode::Scalar(compiled) => {
                compiled.run(shape, operands, printed).map_err(|error| GroupFault { launch: 0, error })
            }
        }
    }

    /// The code that runs on all the device's threads, or `None` for the scalar evaluator.
    pub(super) fn parallel_code(&self) -> Option<&cpu::Compiled> {
        match self {
            HostCode::Cpu(compiled) => Some(compiled),
            HostCode::Reordered(reordered) => Some(&reordered.compiled),
            HostCode::Scalar(_) => None,
        }
    }
}
