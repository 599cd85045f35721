//! Algebraic multigrid by smoothed aggregation.

mod aggregate;
mod colouring;
mod dense;
mod galerkin;
mod hierarchy;
mod modes;
mod product;
mod prolongator;
mod smoother;
mod stored;

pub use hierarchy::Hierarchy;
