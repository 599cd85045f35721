//! The state that is kept between the routines of one command stream.

use std::sync::Arc;
use std::time::Duration;

use weft_kernels::{Location, Program, Type};

use crate::array::{Buffer, Shortfall};
use crate::device::Compiled;

#[derive(Default)]
pub(in crate::device) struct Workspace {
    pub(super) library: Library,
    /// Scratch buffers of words that no routine is using. They only grow.
    pub(super) spare: Vec<Buffer>,
    /// A pool of shortfalls. One that no array refers to any more is reused.
    pub(super) shortfalls: Vec<Arc<Shortfall>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passing {
    Value,
    Read,
    Write,
    /// An `i32` after the function's own arguments. Where it is 0, the function is not called.
    Condition,
}

#[derive(Default)]
pub(super) struct Library {
    /// A program with only the built-ins.
    pub program: Option<Program>,
    pub instances: Vec<Instance>,
    pub compile_time: Duration,
}

pub(super) struct Instance {
    pub function: String,
    pub parameters: Vec<(Passing, Type)>,
    pub location: Option<Location>,
    pub compiled: Compiled,
    /// A buffer for each parameter that is a value.
    pub holders: Vec<Option<Buffer>>,
}
