//! Forwards a call of `solve` or `newton`, once its arguments are checked, to the procedures in `kernels/std/solvers`.

use std::sync::Arc;

use weft_kernels::syntax::parse_expression;
use weft_kernels::{Location, Namespace, Snippet};

use crate::error::Error;
use crate::expr::builder::Builder;
use crate::expr::evaluation::object::{Flow, Object, Surroundings};
use crate::ops::Nested;
use crate::program::{Instruction, Kind, Label, walk_mut};

/// How the paths of the library's files start.
const LIBRARY: &str = "std/solvers";
/// The calls that have a row in a profile.
const SOLVERS: [&str; 2] = ["solve at line", "newton at line"];

/// The names that the text of the library's call can use.
pub(super) type Bindings = Vec<(Arc<str>, Object)>;

/// Which instructions count towards a call's row in a profile.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Claim {
    All,
    /// The user's kernels and procedures keep their own rows.
    LibraryOnly,
}

impl Builder<'_> {
    pub(super) fn call_library(&mut self, text: String, bindings: Bindings, location: &Location) -> Flow<Object> {
        let text = Snippet::new(text, location.clone());
        let call = parse_expression(&text).map_err(Error::invalid)?;
        let surroundings =
            Surroundings { text: Arc::new(text), namespace: Namespace::BUILTIN, is_scene: false, bindings };
        self.within(surroundings, |builder| builder.value(&call))
    }

    /// Attributes the instructions from `start` on to the user's call: the library's faults point there, and they share
    /// one row in a profile. A nested solver keeps its own row.
    pub(super) fn claim_instructions(&mut self, function: &str, start: usize, claim: Claim, location: &Location) {
        let entity = self.entity.map(|entity| self.scope.names.entities[entity].clone());
        let label = Arc::new(Label { name: format!("{function} at line {}", location.line()), entity });
        let note = self.note.clone();
        let callers_row = self.label.as_ref().map(Arc::as_ptr);
        let mut relabel = |Instruction { kind, origin, .. }: &mut Instruction| {
            let is_library = is_in_library(&origin.location);
            let is_claimed = |own: &Arc<Label>| SOLVERS.iter().any(|row| own.name.starts_with(row));
            let has_no_row = is_library || origin.label.as_ref().map(Arc::as_ptr) == callers_row;
            if (has_no_row || claim == Claim::All) && !origin.label.as_ref().is_some_and(is_claimed) {
                origin.label = Some(label.clone());
            }
            if is_library {
                origin.location = location.clone();
                origin.note.clone_from(&note);
            }
            origin.note = origin.note.as_deref().map(|calls| without_library(calls).into());
            if let Kind::Launch(group) = kind {
                group.notes.iter_mut().flatten().for_each(|calls| *calls = without_library(calls));
            }
        };
        walk_with_nested(&mut self.code[start..], &mut relabel);
    }
}

pub(super) fn is_in_library(location: &Location) -> bool {
    location.source.path.starts_with(LIBRARY)
}

/// Like `walk_mut`, but also visits the nested programs of derivative rules.
fn walk_with_nested(block: &mut [Instruction], visit: &mut dyn FnMut(&mut Instruction)) {
    walk_mut(block, &mut |instruction| {
        visit(instruction);
        if let Kind::Call(call) = &mut instruction.kind
            && let Some(operation) = Arc::get_mut(&mut call.operation)
            && let Some(nested) = (operation as &mut dyn std::any::Any).downcast_mut::<Nested>()
        {
            walk_with_nested(&mut nested.program.body, visit);
        }
    });
}

/// A list of calls, without those that the library makes.
fn without_library(calls: &str) -> String {
    calls.lines().filter(|call| !call.contains(LIBRARY)).collect::<Vec<_>>().join("\n")
}
