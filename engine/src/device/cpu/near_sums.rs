//! Sums that stay near a thread's own row, as those of a stencil's adjoint do. Threads whose rows are far apart can then
//! add to the array itself, which spares the private copies and their fold.

use weft_kernels::ir::Param;
use weft_kernels::passes::{Known, Ring, RowReach, row_reach};

use crate::device::launch::{Launch, Operand};

/// A smaller array costs less to copy than to study.
const LEAST_BYTES: usize = 256 << 10;
const MOST_ROWS: usize = 1 << 16;

/// What has been proved of a launch, and of which arguments. The strategy decides the order of the sums, so it follows
/// from the present arguments alone: a resumed run must choose as an unbroken one does.
#[derive(Default)]
pub(super) struct NearSums {
    rows: usize,
    shapes: Vec<Vec<usize>>,
    /// The value parameters that the proof read, with their bytes.
    values: Vec<(usize, Vec<u8>)>,
    reaches: Vec<Option<usize>>,
}

impl NearSums {
    /// For each parameter: how many rows apart, around a ring, two threads may be that add to one element.
    /// The list may be short.
    pub fn reaches(
        &mut self,
        launch: &Launch,
        rows: usize,
        operands: &[Operand<'_>],
        bytes: usize,
    ) -> &[Option<usize>] {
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
            let RowReach { offsets, values_read } = row_reach(kernel, Ring { axis: 0, length: rows }, rows, &known);
            *self = NearSums {
                rows,
                shapes: known.iter().map(|argument| argument.shape.to_vec()).collect(),
                values: values_read.into_iter().map(|param| (param, buffer(param).bytes().to_vec())).collect(),
                reaches: offsets.into_iter().map(|axes| axes.iter().flatten().map(|it| it.lag()).min()).collect(),
            };
        }
        &self.reaches
    }
}
