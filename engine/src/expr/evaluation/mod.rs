//! What a builder knows while it lowers a procedure. The lowering itself is in `procedure`.

pub(super) mod hints;
pub(super) mod object;
pub(super) mod state;
