//! What the operations `direct` and `multigrid` share.
//!
//! Both are pure functions of their inputs. They cache their factors or hierarchy under a hash of those inputs, and
//! rebuild after an eviction. So batches, gradients and checkpoints need not know about the cache.

mod cache;
mod fingerprint;
mod system;

pub(crate) use cache::SolverCache;
pub(crate) use fingerprint::Fingerprint;
pub(super) use system::{System, explain, rules};
