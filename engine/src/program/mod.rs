//! The IR of whole programs: launches, calls of operations, swaps, `if` and `loop`. Their operands are slots, which are
//! indices into a table of buffers.
//!
//! A program is plain data, so it can be cloned, printed, validated and rewritten. Every block has one exit: `break` and
//! `return` are flags, and what follows them stands under an `if`. Only a fault or a `Stop` leaves a block early.

mod access;
mod display;
mod instruction;
mod operation;
mod slot;
mod validate;

pub(crate) use access::{Access, access, conflict, overwrites};
pub(crate) use instruction::{
    Block, Blocking, Call, Condition, Extent, ExtentSource, If, Instruction, Kind, Label, Launches, Loop, Origin,
    Program, Sharded, ShardedKernel, Test, walk, walk_mut,
};
pub(crate) use operation::{
    Adjoint, ArrayAdjoint, Batching, Context, Derivative, Effect, OpenContext, Operation, Rules, Saved, Sharding,
    Writes, read_counts,
};
pub(crate) use slot::{I64, Shape, Slot, SlotInfo, Storage, VariableId};
