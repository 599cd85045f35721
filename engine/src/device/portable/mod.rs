//! The block interpreter.

use std::sync::Arc;

use weft_kernels::ir::Kernel;

use super::cpu::Body;

pub(super) fn compile(_kernel: &Arc<Kernel>) -> Arc<dyn Body> {
    todo!()
}
