//! Sums that stay near a thread's own row, as those of a stencil's adjoint do. Threads whose rows are far apart can then
//! add to the array itself, which spares the private copies and their fold.

use weft_kernels::passes::{Known, row_reach};

use crate::array::Buffer;
use crate::device::launch::{Launch, Operand};

/// A smaller array costs less to copy than to study.
const LEAST_BYTES: usize = 256 << 10;
const MOST_ROWS: usize = 1 << 16;

/// What has been proved of a launch, and of which arguments.
#[derive(Default)]
pub(super) struct NearSums {
    rows: usize,
    /// Each one's shape, and a value's bytes unless they have been seen to change.
    arguments: Vec<(Vec<usize>, Option<Vec<u8>>)>,
    reaches: Vec<Option<usize>>,
}

impl NearSums {
    /// For each parameter: how many rows from its own, around a ring, a thread reaches in it. The list may be short.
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
        let buffers = || arguments.iter().map(|&operand| operands[operand].buffer());
        let mut holds = self.rows == rows;
        if self.arguments.is_empty() {
            let value = |buffer: &Buffer, rank: u8| (rank == 0).then(|| buffer.bytes().to_vec());
            let each = buffers().zip(&kernel.params).map(|(buffer, param)| (Vec::new(), value(buffer, param.rank)));
            self.arguments = each.collect();
        }
        for ((shape, value), buffer) in self.arguments.iter_mut().zip(buffers()) {
            holds &= value.take_if(|value| value != buffer.bytes()).is_none() && shape == buffer.shape();
            buffer.shape().clone_into(shape);
        }
        if !holds {
            let known = self.arguments.iter().map(|(shape, value)| Known { shape, bytes: value.as_deref() });
            let by_axis = row_reach(kernel, rows, &known.collect::<Vec<_>>());
            self.reaches = by_axis.into_iter().map(|axes| axes.into_iter().flatten().min()).collect();
            self.rows = rows;
        }
        &self.reaches
    }
}
