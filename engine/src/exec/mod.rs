//! Runs programs, and owns the state kept between their runs: compiled kernels, temporaries and timers.
//!
//! `interpret` is the only code that follows a program's control flow. It hands each launch, call and swap to a
//! `Handler`: the `Machine` for a plain run, `Speculator` around it on a GPU, or whatever records a run for its
//! gradient.

mod blocked;
mod chains;
mod code;
mod executable;
mod fold;
mod halo;
mod interpreter;
mod machine;
mod open_lengths;
mod predictor;
mod profile;
mod shapes;
mod sharded;
mod speculator;
mod state;

pub(crate) use code::{Code, Cost};
pub(crate) use executable::Executable;
pub(crate) use fold::fold;
pub(crate) use halo::{Halo, merge_copies, refresh_halo};
pub(crate) use interpreter::{Halt, Handler, interpret};
pub(crate) use machine::Machine;
pub(crate) use profile::{Meter, Totals};
