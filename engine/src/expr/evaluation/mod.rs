//! The state of the partial evaluator that lowers procedures. The evaluator itself is in `procedure`.

pub(super) mod hints;
pub(super) mod object;
pub(super) mod state;
