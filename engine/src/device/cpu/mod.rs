//! What the two CPU devices share: the thread pool, fusion, privatised reductions and time skewing.

mod binding;
mod board;
mod body;
mod chain;
mod chunks;
mod compiled;
mod cost;
mod fusion;
mod local_scatter;
mod member;
mod privatised;
mod queue;
mod radius;
mod skew;
mod stencil;
mod tables;
mod task_graph;
mod tiling;
mod wavefront;
mod workers;

pub(crate) use body::{Body, Frame, Halt, RawArray};
pub(crate) use chain::Chain;
pub(crate) use compiled::Compiled;
pub(super) use cost::Cost;
pub(crate) use fusion::{THREADS_MEET, can_fuse, merge};
pub(crate) use member::Member;
pub(crate) use queue::Queue;
pub(crate) use radius::Layout;
pub(crate) use skew::Skew;
pub(crate) use stencil::StencilAnalysis;
pub(crate) use tables::Tables;
pub(crate) use task_graph::TaskGraph;
pub(crate) use workers::Workers;
