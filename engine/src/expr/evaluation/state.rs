//! The partial evaluator's state at a point in a procedure, and its limits.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use weft_kernels::{Argument, Callees, Location, Namespace, ProcedureInstance, Scalar, Span, Type};

use super::hints::{Declaration, Hints};
use super::object::{Object, Surroundings, VariableIndex};
use crate::expr::term::Term;
use crate::ops::{BufferList, SolverCache};
use crate::program::{Label, Slot};

/// The deepest nesting of calls of procedures and closures.
pub(in crate::expr) const CALL_DEPTH: usize = 128;
/// The deepest nesting of run-time branches and loops, after inlining.
pub(in crate::expr) const CONTROL_DEPTH: usize = 200;
/// The most calls of procedures and closures in one entry or expression.
pub(in crate::expr) const CALLS: usize = 20_000;
/// The most expressions visited, counting those that fold to constants.
pub(in crate::expr) const LOWERING_STEPS: usize = 500_000;
/// The deepest nesting of expressions, after inlining.
pub(in crate::expr) const EXPRESSION_DEPTH: usize = 6_000;
/// The most parts in a tuple, including those of nested tuples.
pub(in crate::expr) const TUPLE_PARTS: usize = 256;
/// The most constants, temporaries and variables.
pub(in crate::expr) const VALUES: usize = 100_000;

#[derive(Default)]
pub(crate) struct Evaluation {
    /// The call stack, starting with the scene's expression or entry. It is empty outside procedures.
    pub(in crate::expr) frames: Vec<Frame>,
    pub(in crate::expr) variables: Vec<Variable>,
    /// The slots of the variables in scope. Any other slot keeps its value for as long as a term can refer to it.
    pub(in crate::expr) variable_slots: HashSet<Slot>,
    pub(in crate::expr) facts: Facts,
    pub(in crate::expr) targets: Vec<Target>,
    /// How many run-time branches and loops enclose the current statement.
    pub(in crate::expr) depth: usize,
    /// The trip count of each enclosing unrolled loop.
    pub(in crate::expr) unrolled: Vec<usize>,
    /// Operands that are already lowered, keyed by the address of their syntax node.
    pub(in crate::expr) operands: Vec<(usize, Term)>,
    pub(in crate::expr) steps: usize,
    pub(in crate::expr) calls: usize,
    pub(in crate::expr) nesting: usize,
    /// How many slots the program had before this evaluation.
    pub(in crate::expr) first_slot: usize,
    /// What messages call the arrays that have been given a name.
    pub array_names: HashMap<Slot, Arc<str>>,
    /// The list of arrays for each variable that has been passed to `intrinsic::exchange`.
    pub(in crate::expr) buffer_lists: HashMap<VariableIndex, BufferList>,
    /// The cache for each result of `intrinsic::fingerprint`.
    pub(in crate::expr) solver_caches: HashMap<Slot, Arc<SolverCache>>,
    /// Whether this is the closure of a rule that maps one adjoint to another, and so may call `pull_back`.
    pub(in crate::expr) is_in_rule: bool,
    pub(in crate::expr) kept: Kept,
}

/// What is kept from one attempt at lowering to the next.
#[derive(Default)]
pub(in crate::expr) struct Kept {
    pub hints: Hints,
    /// Keyed by the text of the path.
    pub callees: HashMap<(Namespace, String), Arc<Callees>>,
    /// Each with the index of the overload that fits.
    pub instances: HashMap<InstanceKey, (usize, Arc<ProcedureInstance>)>,
    /// The row of each statement in a profile.
    pub labels: HashMap<Span, Arc<Label>>,
    /// Whether a limit was exceeded, which no further attempt would fix.
    pub is_past_limit: bool,
}

/// The address of some overloads among `Kept::callees`, and the arguments for each.
type InstanceKey = (usize, Vec<Vec<Argument>>);

pub(in crate::expr) struct Frame {
    pub surroundings: Surroundings,
    /// How many targets belong to the callers.
    pub first_target: usize,
    pub call: Option<Call>,
}

pub(in crate::expr) struct Call {
    /// The procedure's name, or `None` for a closure.
    pub name: Option<String>,
    pub location: Location,
    /// A hash of the instance, and of all that is known of its arguments before the run.
    pub fingerprint: u64,
}

pub(in crate::expr) struct Variable {
    /// The slot that always holds its value. A `let` without a value has none until it is assigned.
    pub storage: Option<Term>,
    pub declared_type: Option<Type>,
    /// Its position in `Hints::all`.
    pub hint: usize,
    /// The fingerprint of the call that declared it.
    pub call: u64,
    /// `Evaluation::depth`, and the number of targets, where it was declared.
    pub depth: usize,
    pub target_count: usize,
    pub role: Role,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::expr) enum Role {
    Local,
    /// Holds the value of an `if`, a loop or a call that has several exits.
    Result,
    /// An array or a parameter of the simulation, passed in from outside.
    External,
}

#[derive(Clone, Default)]
pub(in crate::expr) struct Facts {
    /// The single values that are constants at this point.
    pub constants: HashMap<VariableIndex, Slot>,
    /// The variables that may have no value yet.
    pub unassigned: HashSet<VariableIndex>,
}

impl Facts {
    /// The meet at a join point: keeps only what also holds on the other path.
    pub fn meet(&mut self, other: &Facts) {
        self.constants.retain(|variable, slot| other.constants.get(variable) == Some(slot));
        self.unassigned.extend(&other.unassigned);
    }
}

/// A construct that `break`, `continue` or `return` can leave.
pub(in crate::expr) struct Target {
    pub kind: TargetKind,
    pub label: Option<Arc<str>>,
    pub depth: usize,
    pub declaration: Declaration,
    pub declared_type: Option<Type>,
    /// The slot of a `bool` that is set once it has been left, if that can happen under a condition.
    pub flag: Option<Slot>,
    /// Its value. If it has a flag, this consists of the variables that each exit assigns.
    pub result: Option<Object>,
    /// What holds at every exit so far.
    pub facts: Option<Facts>,
}

#[derive(Clone, Copy, PartialEq)]
pub(in crate::expr) enum TargetKind {
    Call,
    Block,
    Loop,
    UnrolledLoop,
    Iteration,
}

impl Evaluation {
    /// The namespace of the procedure or the closure that is being lowered.
    pub fn namespace(&self) -> Option<Namespace> {
        self.frames.last().map(|frame| frame.surroundings.namespace)
    }

    /// The namespaces of all the calls that are being lowered.
    pub fn namespaces(&self) -> impl Iterator<Item = Namespace> {
        self.frames.iter().map(|frame| frame.surroundings.namespace)
    }

    /// Whether control may never reach the current statement at run time.
    pub fn may_be_skipped(&self) -> bool {
        self.depth > 0 || self.targets.iter().any(|target| target.flag.is_some())
    }

    pub fn is_active(&self) -> bool {
        !self.frames.is_empty()
    }

    /// Whether the current text can name the scene's arrays and parameters.
    pub fn sees_scene(&self) -> bool {
        self.frames.last().is_none_or(|frame| frame.surroundings.is_scene)
    }

    pub fn binds(&self, name: &str) -> bool {
        self.frames.last().is_some_and(|frame| frame.surroundings.binding(name).is_some())
    }

    pub fn binds_function(&self, name: &str) -> bool {
        self.is_active() && matches!(self.here().binding(name), Some(Object::Function(_)))
    }

    /// Records that a weakly typed term is used as that type, which determines the types of the locals that it is
    /// computed from.
    pub fn learn_type(&mut self, term: &Term, scalar: Option<Scalar>) {
        if let Some(scalar) = scalar.filter(|_| term.is_weak) {
            self.kept.hints.learn_type(&term.weak_locals, scalar);
        }
    }

    pub(in crate::expr) fn slot_of_variable(&self, variable: VariableIndex) -> Option<Slot> {
        self.variables[variable].storage.as_ref().and_then(Term::slot)
    }

    pub(in crate::expr) fn here(&self) -> &Surroundings {
        &self.frames.last().expect("a procedure is being lowered").surroundings
    }

    pub(in crate::expr) fn here_mut(&mut self) -> &mut Surroundings {
        &mut self.frames.last_mut().expect("a procedure is being lowered").surroundings
    }

    pub(in crate::expr) fn locate(&self, span: Span) -> Location {
        self.here().text.locate(span.range())
    }

    pub(in crate::expr) fn declaration(&self, span: Span) -> Declaration {
        Declaration { span, namespace: self.here().namespace, part: 0 }
    }
}
