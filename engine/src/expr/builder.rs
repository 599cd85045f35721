//! `Builder`: the state of lowering, which collects a program's instructions and slots.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, Namespace, Type};

use super::compiler::Compiler;
use super::evaluation::state::Evaluation;
use super::names::{EntityId, Names, Role};
use super::term::{Form, Term};
use super::value::Value;
use crate::array::{Buffer, element_count};
use crate::console::Console;
use crate::device::{Device, Devices};
use crate::error::{Error, Result};
use crate::program::{
    Block, Condition, Effect, I64, Instruction, Kind, Label, Origin, Program, Shape, Slot, SlotInfo, Storage,
    VariableId, access,
};
use crate::{exec, ops};

/// A launch whose result has more elements than this is constant-folded only if one of its inputs is as large.
const LARGEST_FOLDED: usize = 1024;

/// What lowering needs to know of the simulation.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub compiler: &'a Compiler,
    pub devices: &'a Devices,
    /// The device that the current entry runs on.
    pub device: &'a Device,
    pub fast_math: bool,
    pub names: &'a Names,
    pub buffer: &'a (dyn Fn(VariableId) -> &'a Buffer + Sync),
    /// The parameters whose values, and the arrays whose shapes, may change. Programs may assume that the others do
    /// not.
    pub varying: &'a HashSet<VariableId>,
    /// The values of `initial(..)`. `None` while the setup is being lowered, since they do not exist yet.
    pub initials: Option<&'a HashMap<InitialKey, Arc<Buffer>>>,
}

/// The text inside `initial(..)`, and the entity in which its bare names are looked up first.
pub(crate) type InitialKey = (String, Option<EntityId>);

pub(crate) struct Builder<'a> {
    pub scope: Scope<'a>,
    pub slots: Vec<SlotInfo>,
    /// The constants that were written as literals in an expression, which may be spliced into kernel text.
    pub(super) literals: HashSet<Slot>,
    variables: HashMap<VariableId, Slot>,
    pub code: Block,
    /// These three make up the `Origin` of each new instruction.
    pub note: Option<Arc<str>>,
    pub label: Option<Arc<Label>>,
    pub entry: usize,
    /// The entity in which a bare name is looked up first.
    pub entity: Option<EntityId>,
    /// `pass`, and the names bound by `let`. Later ones shadow earlier ones.
    pub locals: Vec<(String, Term)>,
    /// Whether the part of an expression that is being lowered is evaluated only under a condition.
    pub(super) guarded: bool,
    pub inside_initial: bool,
    /// If this is `Some`, the `min` or `max` of an empty array is not a fault. Each such reduction adds its length
    /// here.
    pub compared_lengths: Option<Vec<Term>>,
    /// The uses of `initial(..)` that have no value yet. The program must not run if there are any.
    pub missing_initials: Vec<(InitialKey, Value)>,
    /// A placeholder temporary for each of those.
    pub stand_ins: Vec<Slot>,
    /// Whether the program will be differentiated, so that each launch must do exactly what its IR says.
    pub differentiates: bool,
    /// Receives the warnings that are found during lowering.
    pub console: Option<Console>,
    /// The state of the procedures that are being lowered.
    pub(super) evaluation: Evaluation,
}

/// A point in a builder's progress that it can roll back to.
pub(super) struct Mark {
    slots: usize,
    missing_initials: usize,
    compared_lengths: usize,
}

impl<'a> Builder<'a> {
    pub fn new(scope: Scope<'a>) -> Builder<'a> {
        Builder {
            scope,
            slots: Vec::new(),
            literals: HashSet::new(),
            variables: HashMap::new(),
            code: Vec::new(),
            note: None,
            label: None,
            entry: 0,
            entity: None,
            locals: Vec::new(),
            guarded: false,
            inside_initial: false,
            compared_lengths: None,
            missing_initials: Vec::new(),
            stand_ins: Vec::new(),
            differentiates: false,
            console: None,
            evaluation: Evaluation::default(),
        }
    }

    /// The finished program. `result` will be read after each run.
    pub fn finish(self, result: Option<Slot>) -> Program {
        Program { slots: self.slots, body: self.code, blocking: None, result }
    }

    pub fn add_slot(&mut self, info: SlotInfo) -> Slot {
        self.slots.push(info);
        self.slots.len() - 1
    }

    pub(super) fn mark(&self) -> Mark {
        let compared_lengths = self.compared_lengths.as_ref().map_or(0, Vec::len);
        Mark { slots: self.slots.len(), missing_initials: self.missing_initials.len(), compared_lengths }
    }

    /// Forgets the slots that were added since the mark. No instruction that is kept may use them.
    pub(super) fn go_back(&mut self, mark: Mark) {
        self.slots.truncate(mark.slots);
        self.literals.retain(|&slot| slot < mark.slots);
        self.variables.retain(|_, slot| *slot < mark.slots);
        self.missing_initials.truncate(mark.missing_initials);
        self.stand_ins.truncate(mark.missing_initials);
        self.compared_lengths.iter_mut().for_each(|lengths| lengths.truncate(mark.compared_lengths));
    }

    /// Where the names of functions, constants and types are looked up.
    pub(super) fn namespace(&self) -> Namespace {
        self.evaluation.namespace().unwrap_or(Namespace::ROOT)
    }

    /// Whether a bare name is that of a local, a parameter or an array.
    pub fn is_variable(&self, name: &str) -> bool {
        self.evaluation.binds(name)
            || self.evaluation.sees_scene() && (self.local(name).is_some() || self.scope.names.has_variable(name))
    }

    /// How a message refers to a term: by the name of its array or parameter, or else by its source text.
    pub fn name_of(&self, term: &Term) -> String {
        self.variable_in(term).map_or_else(|| term.location.text().to_owned(), |id| self.scope.names.full_name(id))
    }

    /// The array or parameter, if the term is just that.
    pub fn variable_in(&self, term: &Term) -> Option<VariableId> {
        self.slots[term.slot()?].variable()
    }

    /// A slot's contents, if they are known before the run.
    pub fn value_of(&self, slot: Slot) -> Option<&Buffer> {
        self.slots[slot].value.as_deref()
    }

    pub fn is_constant(&self, slot: Slot) -> bool {
        self.slots[slot].value.is_some()
    }

    pub fn slot_of(&mut self, id: VariableId) -> Result<Slot> {
        if let Some(&slot) = self.variables.get(&id) {
            return Ok(slot);
        }
        let variable = &self.scope.names.variables[id];
        let buffer = (self.scope.buffer)(id);
        let name = self.scope.names.full_name(id).into();
        let is_data = matches!(variable.role, Role::Data);
        let storage = if is_data { Storage::Variable { id, name } } else { Storage::Field { id, name } };
        let mut info = SlotInfo { is_reassigned: is_data, ..SlotInfo::like(buffer, storage) };
        let varies = self.scope.varying.contains(&id);
        if (varies || !is_data) && info.shape.rank() > 0 {
            info.shape = Shape::Varying(info.shape.rank());
        } else if !varies && variable.entity.is_none() {
            info.value = Some(Arc::new(buffer.try_clone()?));
        }
        let slot = self.add_slot(info);
        self.variables.insert(id, slot);
        Ok(slot)
    }

    /// The term that a slot holds.
    pub fn term_of(&self, slot: Slot, location: &Location) -> Term {
        let info = &self.slots[slot];
        Term::new(info.ty.clone(), info.shape.clone(), Form::Stored(slot), location)
    }

    pub fn variable(&mut self, id: VariableId, location: &Location) -> Result<Term> {
        let variable = &self.scope.names.variables[id];
        let slot = self.slot_of(id)?;
        let mut term = self.term_of(slot, location);
        if self.scope.varying.contains(&id) {
            self.refuse_sharded(slot, "an array whose length changes", location)?;
        } else if let Some(division) = &variable.lost_remainder {
            term.remainders.push(self.constant(Buffer::of_value(true)?, division));
        }
        Ok(term.weak_if(variable.is_weak))
    }

    pub fn constant(&mut self, buffer: Buffer, location: &Location) -> Term {
        let slot = self.add_slot(SlotInfo::constant(buffer));
        self.term_of(slot, location)
    }

    pub fn weak_integer(&mut self, value: usize, location: &Location) -> Result<Term> {
        Ok(self.constant(Buffer::of_value(value as i64)?, location).weak_if(true))
    }

    /// A slot for instructions to fill. One whose shape varies starts empty.
    pub fn temporary(&mut self, ty: &Type, shape: &Shape, location: &Location) -> Result<Slot> {
        shape.known().map(element_count).transpose().map_err(|error| at(error, location))?;
        Ok(self.add_slot(SlotInfo::temporary(ty.clone(), shape.clone(), location)))
    }

    /// A new counter, which is a weakly typed integer.
    pub fn counter(&mut self, location: &Location) -> Result<(Slot, Term)> {
        let slot = self.temporary(&I64, &Shape::SINGLE, location)?;
        Ok((slot, self.term_of(slot, location).weak_if(true)))
    }

    /// Makes an instruction with the current origin, without adding it.
    pub fn instruction(&self, mut kind: Kind, location: &Location) -> Instruction {
        // A GPU reports faults late, when only the launch's own note is available, so add the calls to that.
        if let (Kind::Launch(group), Some(calls)) = (&mut kind, &self.note) {
            let note = &mut group.notes[0];
            *note = Some(note.as_ref().map_or_else(|| calls.to_string(), |bindings| format!("{bindings}\n{calls}")));
        }
        let origin = Origin {
            location: location.clone(),
            note: self.note.clone(),
            label: self.label.clone(),
            entry: self.entry,
        };
        Instruction::new(kind, origin)
    }

    pub fn emit(&mut self, kind: Kind, location: &Location) {
        self.code.push(self.instruction(kind, location));
    }

    /// Adds an instruction that computes new temporaries. If all its inputs are constant, it is folded instead.
    pub(super) fn compute(&mut self, kind: Kind, location: &Location) -> Result<()> {
        let instruction = self.instruction(kind, location);
        let (written, read): (Vec<_>, Vec<_>) = access([&instruction]).into_iter().partition(|(_, writes)| *writes);
        let most = read.iter().map(|&(slot, _)| self.slots[slot].len()).fold(LARGEST_FOLDED, usize::max);
        let is_launch = matches!(instruction.kind, Kind::Launch(_));
        // A launch over a varying shape takes it from its output, which has been resized by then.
        let is_foldable =
            |info: &SlotInfo| info.slab.is_none() && (!is_launch || info.len() <= most && info.shape.known().is_some());
        // A procedure must print and fault only if control gets here, and each time that it does.
        let is_in_procedure = self.evaluation.is_active();
        let prints = matches!(&instruction.kind, Kind::Launch(group) if is_in_procedure && group.prints());
        if prints
            || !read.iter().all(|&(slot, _)| self.is_constant(slot))
            || !written.iter().all(|&(slot, _)| is_foldable(&self.slots[slot]))
        {
            self.code.push(instruction);
            return Ok(());
        }
        let deferred =
            (is_in_procedure && (is_launch || self.evaluation.may_be_skipped())).then(|| instruction.clone());
        let outcome = exec::fold(instruction, &self.slots, self.scope.device, self.console.as_ref());
        match (self.scope.devices.settle(outcome), deferred) {
            (Ok(results), _) => {
                results.into_iter().for_each(|(slot, buffer)| self.slots[slot] = SlotInfo::constant(buffer))
            }
            (Err(_), Some(instruction)) => self.code.push(instruction),
            (Err(error), None) => return Err(error.before_the_run()),
        }
        Ok(())
    }

    /// Adds a run-time check that the arrays have the same shape.
    pub fn require_same_shape(&mut self, arrays: Vec<Slot>, location: &Location) {
        self.emit(Kind::call(ops::SameShape, arrays, Vec::new()), location);
    }

    /// Runs `build`, and returns its result and its instructions, which are not added to the current block.
    pub fn capture_code<R>(&mut self, build: impl FnOnce(&mut Self) -> Result<R>) -> Result<(R, Block)> {
        let outer = std::mem::take(&mut self.code);
        let result = build(self);
        let code = std::mem::replace(&mut self.code, outer);
        Ok((result?, code))
    }

    /// Adds code that computes temporaries, under an `if` that runs it again only when one of its inputs has changed.
    /// Code that has other effects runs every time.
    pub fn push_cached(&mut self, code: Block) {
        let Some(location) = code.first().map(|first| first.origin.location.clone()) else { return };
        let prints = |instruction: &Instruction| match &instruction.kind {
            Kind::Call(call) => call.operation.rules().effect == Effect::Prints,
            Kind::Launch(group) => group.prints() && instruction.origin.note.is_some(),
            _ => false,
        };
        let (written, read): (Vec<_>, Vec<_>) = access(&code).into_iter().partition(|(_, writes)| *writes);
        if code.iter().any(|instruction| instruction.any(&prints))
            || written.iter().any(|&(slot, _)| self.slots[slot].is_reassigned)
        {
            return self.code.extend(code);
        }
        let inputs = read.into_iter().map(|(slot, _)| slot).filter(|&slot| !self.is_constant(slot));
        self.emit(Kind::when(Condition::Changed(inputs.collect()), code), &location);
    }

    /// An error if the slot is sharded. `what` names the feature that does not support it.
    pub fn refuse_sharded(&self, slot: Slot, what: &str, location: &Location) -> Result<()> {
        if self.slots[slot].slab.is_none() {
            return Ok(());
        }
        let name = match &self.slots[slot].storage {
            Storage::Variable { name, .. } => format!("`{name}`"),
            _ => "its operand".to_owned(),
        };
        let error = Diagnostic::error(format!("{what} cannot be sharded, and {name} is")).at(location.clone());
        Err(Error::invalid(error.help("leave that entity out of `[shard]`, so that every shard holds all of it")))
    }
}

pub(crate) fn invalid(message: impl Into<String>, location: &Location) -> Error {
    Error::invalid(Diagnostic::error(message).at(location.clone()))
}

/// Adds a location to an error that has none.
pub(crate) fn at(error: Error, location: &Location) -> Error {
    error.at(location)
}

pub(crate) fn with_help(error: Error, help: impl Into<String>) -> Error {
    error.map(|error| error.help(help))
}
