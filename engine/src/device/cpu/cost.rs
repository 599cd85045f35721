//! An estimate of one thread's work, which decides whether a launch is worth running in parallel.

use weft_kernels::ir::{Binary, Block, Kernel, Op, ParamId, Unary};

/// The number of iterations that is assumed for a loop whose count is known only at run time.
const UNKNOWN_ITERATIONS: f64 = 32.0;

/// The time to load a byte from a core's L2 cache. A launch that does little else should run where its data is.
const BYTE_NANOSECONDS: f64 = 0.08;

#[derive(Clone, Copy, Default)]
pub(crate) struct Cost {
    /// In simple instructions.
    pub operations: f64,
    /// The total size of one element of each array.
    bytes: usize,
    /// Whether a loop of unknown length makes this a poor estimate.
    pub is_open_ended: bool,
}

impl Cost {
    pub fn of(kernel: &Kernel) -> Cost {
        let is_open_ended = kernel.body.any(&|op| match op {
            Op::Loop { last, .. } => last.and_then(|last| kernel.constant(last)).is_none(),
            _ => false,
        });
        let bytes = kernel.params.iter().filter(|param| param.rank > 0).map(|param| param.element.size()).sum();
        Cost { operations: operations(kernel, &kernel.body).min(1e9), bytes, is_open_ended }
    }

    /// The time on a back end whose simple instructions take `operation_nanoseconds`.
    pub fn nanoseconds(&self, operation_nanoseconds: f64) -> f64 {
        (self.operations * operation_nanoseconds).max(self.bytes as f64 * BYTE_NANOSECONDS)
    }
}

fn operations(kernel: &Kernel, block: &Block) -> f64 {
    let each = block.insts.iter().map(|inst| match &inst.op {
        Op::Loop { last, body, .. } => {
            let iterations =
                last.and_then(|last| kernel.constant(last)).map_or(UNKNOWN_ITERATIONS, |last| last as f64 + 1.0);
            iterations * (1.0 + operations(kernel, body))
        }
        Op::If { then, otherwise, .. } => 2.0 + operations(kernel, then) + operations(kernel, otherwise),
        Op::Binary(Binary::Div | Binary::Rem, ..) | Op::Unary(Unary::Sqrt, _) => 8.0,
        Op::Load(access) | Op::Store(access, _) => 3.0 * access.offsets.len() as f64,
        // These run one lane at a time.
        Op::Accumulate(..) => 50.0,
        Op::Atomic(..) | Op::Print(..) => 300.0,
        _ => 1.0,
    });
    each.sum()
}

/// An estimate of the memory that one thread touches: one element of each array, or many if it loads in a loop.
pub(super) fn bytes_touched(kernel: &Kernel) -> f64 {
    let arrays = (0..).map(ParamId).zip(&kernel.params).filter(|(_, param)| param.rank > 0);
    let each = arrays.map(|(id, param)| {
        let walks = |op: &Op| matches!(op, Op::Loop { body, .. } if body.any(&|op| op.access().is_some_and(|access| access.array == id)));
        param.element.size() as f64 * if kernel.body.any(&walks) { 4.0 * UNKNOWN_ITERATIONS } else { 1.0 }
    });
    each.sum()
}
