//! What the operations `direct` and `multigrid` share.
//!
//! Both are pure functions of their inputs. They keep their factors or hierarchy under a fingerprint of those, and build
//! it again if it has gone. So batches, gradients and checkpoints need know nothing of what is kept.

mod cache;
mod fingerprint;
mod system;

pub(crate) use cache::SolverCache;
pub(crate) use fingerprint::Fingerprint;
pub(super) use system::{System, explain, rules};
