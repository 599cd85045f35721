//! The emitter's entry point: it rewrites the loops, chooses a layout, and writes the function.

use super::facts::Facts;
use super::target::{Layout, Target};
use super::{LARGEST_WITH_COPIES, Module, adjacent, counted, estimate, function, promote};
use crate::ir::Kernel;

pub fn emit(kernel: &Kernel, mut target: Target) -> Module {
    let mut kernel = with_plain_loops(kernel);
    let choice = estimate::choose(&Facts::new(&kernel), target);
    if choice.is_scalar {
        target.layout = Layout::Scalar;
    } else {
        adjacent::join(&mut kernel, target);
    }
    function::emit(&Facts::new(&kernel), target, &choice.wide_loops)
}

/// The kernel with its loops in the canonical form that the analyses here expect.
fn with_plain_loops(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    if kernel.body.size() <= LARGEST_WITH_COPIES {
        counted::count_loops(&mut kernel);
        promote::carry_own_elements(&mut kernel);
    }
    kernel
}
