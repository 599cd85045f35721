//! Sparse matrices as components.

use weft_kernels::Location;

use crate::expr::value::Value;
use crate::program::VariableId;

/// Where a simulation keeps a matrix, and what gives it its size and its pattern.
pub(crate) struct SparseComponent {
    pub starts: VariableId,
    pub columns: VariableId,
    /// This one has the matrix's name.
    pub values: VariableId,
    pub size: Value,
    /// A matrix from a file follows nothing.
    pub following: Option<Following>,
    pub place: Location,
}

pub(crate) struct Following {
    /// Without them, the pattern is the diagonal.
    pub elements: Option<VariableId>,
    /// A hash of the size and the elements as they were when the matrix last followed them. It is state like any other,
    /// so batches, checkpoints and gradients need no rule for it.
    pub digest: VariableId,
}

impl SparseComponent {
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        [self.starts, self.columns, self.values].into_iter().chain(self.following.iter().map(|it| it.digest))
    }
}
