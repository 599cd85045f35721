//! What a launch asks of a shader, beyond what its kernel says.

use crate::ir::{MessageId, ParamId};
use crate::types::Scalar;

/// The most kernels that one shader may be fused from.
pub const MOST_PARTS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The arrays whose stores a workgroup combines.
    pub folds: Vec<(ParamId, Fold)>,
    /// If the kernel is fused from several: the first message of each but the first. Their faults rank in that order.
    pub parts: Vec<MessageId>,
    /// Where float sums go in place of their arrays.
    pub accumulators: Vec<Accumulators>,
    /// Whether the kernel is that of `Accumulators::settling`.
    pub settles: bool,
    /// Whether to report an index out of bounds even if the host could rule that out. See `Shader::fault_free`.
    pub checks_bounds: bool,
}

impl Options {
    pub(super) fn fold_of(&self, array: ParamId) -> Option<Fold> {
        self.folds.iter().find(|(folded, _)| *folded == array).map(|(_, fold)| *fold)
    }

    pub(super) fn accumulators_of(&self, array: ParamId, ty: Scalar) -> Option<Accumulators> {
        self.accumulators.iter().find(|it| (it.array, it.ty) == (array, ty)).copied()
    }
}

/// A level of a reduction stores to its first parameter.
impl From<Option<Fold>> for Options {
    fn from(fold: Option<Fold>) -> Options {
        Options { folds: fold.map(|fold| (ParamId(0), fold)).into_iter().collect(), ..Options::default() }
    }
}

/// The accumulators for an array, seen as a flat list of scalars of one type.
#[derive(Clone, Copy, Debug)]
pub struct Accumulators {
    pub array: ParamId,
    pub ty: Scalar,
    /// An array of `u32`. It must have `words` for each scalar, which the shader does not check.
    pub param: ParamId,
}

/// How the values that a workgroup stores are combined. Its threads all store to one element, or none does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    Sum,
    /// A NaN propagates to the result, here and in `Max`. For `bool`s they are "all" and "any".
    Min,
    Max,
}
