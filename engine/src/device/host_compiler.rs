//! Compiles launches for the CPU, with LLVM or for the interpreter.

use std::sync::Arc;

use weft_kernels::ir::{Kernel, Op};

use super::cpu::{Body, Member, Workers};
use super::launch::{Launch, thread_count};
use super::llvm::{Llvm, Policy};
use super::{cpu, portable};
use crate::error::Result;

#[derive(Clone)]
pub(super) enum Backend {
    Llvm(Llvm),
    Portable,
    Sanitizer,
}

/// The settings of a device that decide which code the CPU gets.
pub(super) struct HostCompiler {
    pub backend: Backend,
    pub workers: Workers,
    pub deterministic: bool,
    pub policy: Policy,
}

impl HostCompiler {
    pub fn prepare_in_order(&self, launches: &[Launch], shape: &[usize]) -> Result<cpu::Compiled> {
        let compiled = |launch: &Launch| Ok(Member::new(launch, self.body(&launch.kernel, shape)?));
        let merged = cpu::merge(launches).filter(|_| matches!(self.backend, Backend::Llvm(_)));
        let members = match merged {
            Some(_) => launches.iter().map(|launch| Member::new(launch, portable::compile(&launch.kernel))).collect(),
            None => launches.iter().map(compiled).collect::<Result<_>>()?,
        };
        cpu::Compiled::new(members, merged.as_ref().map(compiled).transpose()?, &self.workers, self.deterministic)
    }

    fn body(&self, kernel: &Arc<Kernel>, shape: &[usize]) -> Result<Arc<dyn Body>> {
        // The interpreter's fast approximations differ from the processor's in their last bits.
        let needs_native = |op: &Op| matches!(op, Op::Loop { .. }) || op.is_estimate();
        let is_trivial = thread_count(shape) <= 1 && !kernel.body.any(&needs_native);
        match &self.backend {
            Backend::Llvm(llvm) if !is_trivial => llvm.compile(kernel, shape, &self.policy, self.workers.count()),
            _ => Ok(portable::compile(kernel)),
        }
    }
}
