//! Detecting scatter-adds that stay near a thread's own row, as those of a stencil's adjoint do. Threads whose rows are
//! far apart can then add to the array itself, with no private copies to allocate and sum.

use weft_kernels::ir::Param;
use weft_kernels::passes::{Known, Ring, StencilRadius, stencil_radius};

use crate::device::launch::{Launch, Operand};

/// A smaller array costs less to copy than to analyse.
const LEAST_BYTES: usize = 256 << 10;
const MOST_ROWS: usize = 1 << 16;

/// The cached analysis of a launch, and the arguments that it holds for. The strategy decides the order of the sums, so
/// it must depend only on the current arguments: a resumed run must choose as an uninterrupted one does.
#[derive(Default)]
pub(super) struct LocalScatter {
    rows: usize,
    shapes: Vec<Vec<usize>>,
    /// The value parameters that the proof read, with their bytes.
    values: Vec<(usize, Vec<u8>)>,
    radii: Vec<Option<usize>>,
}

impl LocalScatter {
    /// For each parameter: how many rows apart, allowing for wrap-around, two threads that add to one element may be.
    /// The list may be shorter than the parameters.
    pub fn radii(&mut self, launch: &Launch, rows: usize, operands: &[Operand<'_>], bytes: usize) -> &[Option<usize>] {
        let Launch { kernel, arguments, .. } = launch;
        if bytes < LEAST_BYTES || rows > MOST_ROWS || kernel.rank < Some(2) {
            return &[];
        }
        let buffer = |param: usize| operands[arguments[param]].buffer();
        let holds = self.rows == rows
            && self.shapes.iter().enumerate().all(|(param, shape)| shape == buffer(param).shape())
            && self.values.iter().all(|(param, bytes)| bytes == buffer(*param).bytes());
        if !holds {
            let known = kernel.params.iter().enumerate().map(|(param, Param { rank, .. })| Known {
                shape: buffer(param).shape(),
                bytes: (*rank == 0).then(|| buffer(param).bytes()),
            });
            let known: Vec<_> = known.collect();
            let StencilRadius { offsets, values_read } =
                stencil_radius(kernel, Ring { axis: 0, length: rows }, rows, &known);
            *self = LocalScatter {
                rows,
                shapes: known.iter().map(|argument| argument.shape.to_vec()).collect(),
                values: values_read.into_iter().map(|param| (param, buffer(param).bytes().to_vec())).collect(),
                radii: offsets.into_iter().map(|axes| axes.iter().flatten().map(|it| it.lag()).min()).collect(),
            };
        }
        &self.radii
    }
}
