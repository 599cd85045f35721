//! From the IR to a WGSL compute shader.
//!
//! A shader has one bind group: the launch record (see `Record`), the status buffer (see `status`), and then each array
//! that the kernel accesses, as flat words in the host's layout. A `Scratch` buffer may follow.
//!
//! A shader needs none of the guards that a shader translator would add, except as `Shader::needs_loop_guard` says. No
//! divisor is 0, and every index is in bounds even in a thread that has faulted, provided that each binding holds its
//! array and at least one element.

mod arithmetic;
mod control;
mod exact_sums;
mod fault_free;
mod fold;
mod locals;
mod memory;
mod options;
mod record;
mod scalars;
mod scratch;
mod shader;
pub mod status;
mod storage;
mod sums;
mod target;

use std::collections::BTreeMap;
use std::fmt::Write;

pub use exact_sums::ExactSums;
pub use fault_free::Bound;
pub use options::{Accumulators, Fold, MOST_PARTS, Options};
pub use record::{BoundValue, FIRST_VALUE_BINDING, LARGEST_BOUND_VALUE, Record};
pub use scratch::Scratch;
pub use shader::{Shader, emit, warnings};
pub use target::Target;

use rustc_hash::FxHashSet;

use self::storage::Storage;
use crate::ir::{Kernel, Value};
use crate::types::comma_separated;

/// The threads of a workgroup.
pub const WORKGROUP_SIZE: u32 = 128;

struct Emitter<'a> {
    kernel: &'a Kernel,
    options: Options,
    fault_free: Option<Vec<Bound>>,
    target: Target,
    record: Record,
    /// For each parameter that is an array which the kernel accesses.
    storage: Vec<Option<Storage>>,
    /// `None` if there is no binding to spare, and then long locals are variables too.
    scratch: Option<Scratch>,
    /// The declarations of the tables that are variables.
    tables: String,
    /// For each value, whether it is pinned: hidden from the driver's optimiser. See `pinned_values`.
    pinned: Vec<bool>,
    /// The elements whose bounds have been checked before their loop, and those whose sums a subgroup may combine.
    proved: FxHashSet<Value>,
    contended: FxHashSet<Value>,
    /// The functions that `main` calls, by name.
    helpers: BTreeMap<String, String>,
    /// The body of `main`.
    code: String,
    depth: usize,
    /// The condition under which the code being written may have effects.
    guard: String,
    /// Whether that code is in a flattened branch, which every thread runs, with its condition in `guard`.
    is_flattened: bool,
    names: usize,
    /// The most values that a fault has.
    fault_values: usize,
    has_loops: bool,
}

impl Emitter<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        let _ = writeln!(self.code, "{:indent$}{}", "", line.as_ref(), indent = 4 * self.depth);
    }

    /// Writes `head { .. }`.
    fn braces(&mut self, head: impl AsRef<str>, inside: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()));
        self.depth += 1;
        inside(self);
        self.depth -= 1;
        self.line("}");
    }

    /// Gives an expression a new name.
    fn bind(&mut self, keyword: &str, expression: impl AsRef<str>) -> String {
        self.names += 1;
        let name = format!("t{}", self.names);
        self.line(format!("{keyword} {name} = {};", expression.as_ref()));
        name
    }

    /// A call of a helper function. On first use, `definition` gives the text that follows the function's name.
    fn call(&mut self, name: &str, definition: impl FnOnce(&mut Self) -> String, arguments: &[&str]) -> String {
        if !self.helpers.contains_key(name) {
            let definition = definition(self);
            self.helpers.insert(name.to_owned(), format!("fn {name}{definition}\n"));
        }
        format!("{name}({})", comma_separated(arguments))
    }
}
