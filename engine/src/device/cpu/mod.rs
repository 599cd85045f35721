//! What the two CPU devices share: the thread pool, fusion, privatised reductions and time skewing.

mod binding;
mod board;
mod body;
mod chain;
mod chunks;
mod compiled;
mod cost;
mod front;
mod fusion;
mod near_sums;
mod queue;
mod reach;
mod skew;
mod stage;
mod stencil;
mod sums;
mod tables;
mod task_graph;
mod tiling;
mod workers;

pub(crate) use body::{Body, Frame, Halt, RawArray};
pub(crate) use chain::Chain;
pub(crate) use compiled::Compiled;
pub(super) use cost::Cost;
pub(crate) use fusion::{THREADS_MEET, can_fuse, merge};
pub(crate) use queue::Queue;
pub(crate) use reach::Layout;
pub(crate) use skew::Skew;
pub(crate) use stage::Stage;
pub(crate) use stencil::Study;
pub(crate) use tables::Tables;
pub(crate) use task_graph::TaskGraph;
pub(crate) use workers::Workers;
