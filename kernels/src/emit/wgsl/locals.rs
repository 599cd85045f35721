//! Local arrays and tables. Short ones are WGSL variables, and long ones lie in a scratch buffer.
//!
//! WGSL initialises every variable in full, and drivers compile that a store at a time: Mesa takes ten seconds over one
//! array of 1,600 floats.

use super::Emitter;
use super::control::name;
use super::record::{END, FIRST};
use super::scalars::{self, from_bits, literal, to_bits};
use crate::ir::{Kernel, LocalId, Op, Value};
use crate::types::comma_separated;

/// The most entries of a local that is a variable.
const LONGEST_VARIABLE: u32 = 128;

/// A buffer of `u32`s: the tables, and then a row for each word of the threads' locals, with a column for each thread
/// of the dispatch.
#[derive(Clone, Debug, Default)]
pub struct Scratch {
    pub tables: Vec<u32>,
    pub words_per_thread: usize,
    /// For each local that lies here: its first word among the tables, or its first row.
    starts: Vec<Option<usize>>,
}

impl Scratch {
    /// There is none if every local is short.
    pub(super) fn new(kernel: &Kernel) -> Option<Scratch> {
        let mut scratch = Scratch::default();
        for (local, is_used) in kernel.locals.iter().zip(used_locals(kernel)) {
            let words = local.ty.size().div_ceil(4);
            scratch.starts.push((is_used && local.len > LONGEST_VARIABLE).then(|| match &local.table {
                Some(table) => {
                    let start = scratch.tables.len();
                    scratch.tables.extend(
                        table.iter().flat_map(|&bits| [bits as u32, (bits >> 32) as u32].into_iter().take(words)),
                    );
                    start
                }
                None => {
                    let start = scratch.words_per_thread;
                    scratch.words_per_thread += words * local.len as usize;
                    start
                }
            }));
        }
        scratch.starts.iter().any(Option::is_some).then_some(scratch)
    }
}

/// One that is never used may be of a type that the shader does not enable.
fn used_locals(kernel: &Kernel) -> Vec<bool> {
    let mut used = vec![false; kernel.locals.len()];
    kernel.body.walk(&mut |inst| {
        if let Op::LocalLoad(id, _) | Op::LocalStore(id, ..) = inst.op {
            used[id.index()] = true;
        }
    });
    used
}

impl Emitter<'_> {
    fn scratch_start(&self, local: usize) -> Option<usize> {
        self.scratch.as_ref()?.starts[local]
    }

    /// Declares the threads' own variables in `main`, and gives the declarations of the tables, as bits.
    pub(super) fn declare_locals(&mut self) -> String {
        let mut tables = String::new();
        for ((index, local), is_used) in self.kernel.locals.iter().enumerate().zip(used_locals(self.kernel)) {
            let word = scalars::word(local.ty);
            match &local.table {
                _ if !is_used || self.scratch_start(index).is_some() => {}
                Some(table) => {
                    let entries = comma_separated(table.iter().map(|&bits| literal(word, bits)));
                    tables += &format!("var<private> local{index} = array<{word}, {}>({entries});\n", local.len);
                }
                None => self.line(format!("var local{index}: array<{}, {}>;", scalars::name(local.ty), local.len)),
            }
        }
        if let Some(tables) = self.scratch.as_ref().map(|scratch| scratch.tables.len()) {
            self.line(format!("let scratch_column = {tables}u + thread - {FIRST};"));
            self.line(format!("let scratch_width = {END} - {FIRST};"));
        }
        tables
    }

    /// A thread that has faulted may hold any index.
    fn clamped(&self, local: LocalId, index: Value) -> String {
        format!("min(bitcast<u32>({}), {}u)", name(index), self.kernel.locals[local.index()].len - 1)
    }

    /// The one or two words of an entry, if its local lies in the scratch buffer.
    fn scratch_words(&self, id: LocalId, index: Value) -> Option<Vec<String>> {
        let start = self.scratch_start(id.index())?;
        let local = &self.kernel.locals[id.index()];
        let count = local.ty.size().div_ceil(4);
        let words = (start..start + count).map(|first| {
            let position = format!("{first}u + {} * {count}u", self.clamped(id, index));
            match local.table {
                Some(_) => format!("scratch[{position}]"),
                None => format!("scratch[({position}) * scratch_width + scratch_column]"),
            }
        });
        Some(words.collect())
    }

    pub(super) fn local_load(&mut self, id: LocalId, index: Value) -> String {
        let local = &self.kernel.locals[id.index()];
        let entry = format!("local{}[{}]", id.0, self.clamped(id, index));
        match self.scratch_words(id, index).as_deref() {
            Some([low, high]) => from_bits(&scalars::join_halves(low, high), local.ty),
            Some(words) => from_bits(&words[0], local.ty),
            None if local.table.is_some() => from_bits(&entry, local.ty),
            None => entry,
        }
    }

    pub(super) fn local_store(&mut self, id: LocalId, index: Value, value: Value) {
        let bits = to_bits(&name(value), self.kernel.ty(value));
        let store = match self.scratch_words(id, index).as_deref() {
            Some([low, high]) => format!("{low} = u32({bits}); {high} = u32({bits} >> 32u);"),
            Some(words) => format!("{} = {bits};", words[0]),
            None => format!("local{}[{}] = {};", id.0, self.clamped(id, index), name(value)),
        };
        self.line(format!("if {} {{ {store} }}", self.guard));
    }
}
