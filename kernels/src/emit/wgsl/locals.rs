//! Local arrays and tables. Short ones are WGSL variables, and long ones lie in a scratch buffer.
//!
//! WGSL initialises every variable in full, and drivers compile that a store at a time: Mesa takes ten seconds over one
//! array of 1,600 floats.

use super::Emitter;
use super::control::name;
use super::record::{END, FIRST};
use super::scalars::{self, from_bits, literal, to_bits};
use super::scratch::used_locals;
use crate::ir::{LocalId, Value};
use crate::types::comma_separated;

impl Emitter<'_> {
    fn scratch_start(&self, local: usize) -> Option<usize> {
        self.scratch.as_ref()?.starts[local]
    }

    /// Declares the per-thread variables in `main`, and returns the declarations of the tables, which hold raw bits.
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
