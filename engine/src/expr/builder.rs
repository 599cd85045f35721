//! Collects steps, and the buffers that they run over.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, Type};

use super::generate::Compiler;
use super::names::{EntityId, Names, VariableId};
use super::term::{Form, I64, Shape, Term};
use super::value::Value;
use crate::array::Buffer;
use crate::device::{Device, Devices, Operand};
use crate::error::{Error, ErrorKind, Result};
use crate::routine::{Halt, HostOp, Machine, Output, Slot, Step, access};

/// What lowering needs to know of the simulation.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub compiler: &'a Compiler,
    pub devices: &'a Devices,
    /// The one that the present operation runs on.
    pub device: &'a Device,
    pub fast_math: bool,
    pub names: &'a Names,
    pub buffer: &'a dyn Fn(VariableId) -> &'a Buffer,
    /// The parameters whose values, and the arrays whose shapes, may change. Steps may assume that the others do not.
    pub varying: &'a HashSet<VariableId>,
    /// The values of `initial(..)`. While the setup is being planned there can be none.
    pub initials: Option<&'a HashMap<InitialKey, Arc<Buffer>>>,
}

/// The text inside `initial(..)`, and the entity whose arrays come first in it.
pub(crate) type InitialKey = (String, Option<EntityId>);

/// Where a slot's buffer lives.
pub(crate) enum Home {
    Variable(VariableId),
    Temporary(Buffer),
    Initial(Arc<Buffer>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Constancy {
    Varies,
    Constant,
    /// Written out in an expression, so that kernel text may hold it.
    Literal,
}

pub(crate) struct Builder<'a> {
    pub scope: Scope<'a>,
    pub homes: Vec<Home>,
    pub(super) constancy: Vec<Constancy>,
    slots: HashMap<VariableId, Slot>,
    pub steps: Vec<Step>,
    /// The entity whose arrays come first for a bare name.
    pub entity: Option<EntityId>,
    /// `pass`, and what `let` has named. Later ones shadow earlier ones.
    pub locals: Vec<(String, Term)>,
    /// Whether the part of an expression that is being lowered is evaluated only under a condition.
    pub(super) guarded: bool,
    pub inside_initial: bool,
    /// If this is a list, the `min` or `max` of nothing is no fault, and each one adds the number of its elements here.
    pub compared_lengths: Option<Vec<Term>>,
    /// The uses of `initial(..)` that have no value yet. The steps must not run if there are any.
    pub missing_initials: Vec<(InitialKey, Value)>,
    /// The temporary that stands in for each of those.
    pub stand_ins: Vec<Slot>,
    /// Whether the steps are for a gradient, so that each launch must mean what its IR says.
    pub differentiates: bool,
    pub output: Output,
}

impl<'a> Builder<'a> {
    pub fn new(scope: Scope<'a>) -> Builder<'a> {
        Builder {
            scope,
            homes: Vec::new(),
            constancy: Vec::new(),
            slots: HashMap::new(),
            steps: Vec::new(),
            entity: None,
            locals: Vec::new(),
            guarded: false,
            inside_initial: false,
            compared_lengths: None,
            missing_initials: Vec::new(),
            stand_ins: Vec::new(),
            differentiates: false,
            output: Output::default(),
        }
    }

    pub(super) fn add_slot(&mut self, home: Home, constancy: Constancy) -> Slot {
        self.homes.push(home);
        self.constancy.push(constancy);
        self.homes.len() - 1
    }

    pub fn buffer(&self, slot: Slot) -> &Buffer {
        match &self.homes[slot] {
            Home::Variable(id) => (self.scope.buffer)(*id),
            Home::Temporary(buffer) => buffer,
            Home::Initial(buffer) => buffer,
        }
    }

    pub fn is_constant(&self, slot: Slot) -> bool {
        self.constancy[slot] != Constancy::Varies
    }

    pub fn slot_of(&mut self, id: VariableId) -> Slot {
        if let Some(&slot) = self.slots.get(&id) {
            return slot;
        }
        let is_constant = self.scope.names.variables[id].entity.is_none() && !self.scope.varying.contains(&id);
        let slot = self.add_slot(Home::Variable(id), if is_constant { Constancy::Constant } else { Constancy::Varies });
        self.slots.insert(id, slot);
        slot
    }

    pub fn variable(&mut self, id: VariableId, place: &Location) -> Result<Term> {
        let (variable, buffer) = (&self.scope.names.variables[id], (self.scope.buffer)(id));
        let varies = self.scope.varying.contains(&id);
        let shape = match buffer.whole_shape() {
            dims if varies && !dims.is_empty() => Shape::Varying(dims.len()),
            dims => Shape::Known(dims.to_vec()),
        };
        let mut term = Term::new(buffer.ty().clone(), shape, Form::Stored(self.slot_of(id)), place);
        if varies {
            let slot = self.slot_of(id);
            self.refuse_sharded(slot, "an array whose length changes", place)?;
        }
        if let Some(division) = variable.lost_remainder.as_ref().filter(|_| !varies) {
            term.remainders.push(self.constant(Buffer::of_value(true)?, division));
        }
        Ok(term.plain_if(variable.plain))
    }

    pub fn constant(&mut self, buffer: Buffer, place: &Location) -> Term {
        let (ty, shape) = (buffer.ty().clone(), Shape::Known(buffer.shape().to_vec()));
        Term::new(ty, shape, Form::Stored(self.add_slot(Home::Temporary(buffer), Constancy::Constant)), place)
    }

    pub fn plain_integer(&mut self, value: usize, place: &Location) -> Result<Term> {
        Ok(self.constant(Buffer::of_value(value as i64)?, place).plain_if(true))
    }

    /// A buffer for steps to fill. One whose shape varies starts empty.
    pub fn temporary(&mut self, ty: &Type, shape: &Shape, place: &Location) -> Result<Slot> {
        let dims = shape.known().map_or_else(|| vec![0; shape.rank()], <[usize]>::to_vec);
        let buffer = Buffer::zeros(ty.clone(), &dims).map_err(|error| at(error, place))?;
        Ok(self.add_slot(Home::Temporary(buffer), Constancy::Varies))
    }

    /// A counter, which is a plain integer.
    pub fn counter(&mut self, place: &Location) -> Result<(Slot, Term)> {
        let slot = self.temporary(&I64, &Shape::SINGLE, place)?;
        Ok((slot, Term::new(I64, Shape::SINGLE, Form::Stored(slot), place).plain_if(true)))
    }

    /// Adds a step that computes temporaries. If all that it reads is constant, it runs now instead.
    pub(super) fn compute(&mut self, mut step: Step) -> Result<()> {
        let access = access(std::slice::from_ref(&step));
        if !access.iter().all(|(&slot, &writes)| writes || self.is_constant(slot)) {
            self.steps.push(step);
            return Ok(());
        }
        step.prepare(self.scope.device)?;
        let mut versions = vec![0; self.homes.len()];
        let buffer = self.scope.buffer;
        let operands = self.homes.iter_mut().map(|home| match home {
            Home::Variable(id) => Operand::Read(buffer(*id)),
            Home::Temporary(buffer) => Operand::Write(buffer),
            Home::Initial(buffer) => Operand::Read(buffer),
        });
        let (table, shape) = (&mut operands.collect::<Vec<_>>(), &mut Vec::new());
        let mut machine = Machine { table, versions: &mut versions, output: &mut self.output, shape, totals: None };
        let outcome = if let Err(Halt::Failed(error)) = machine.run(&mut [step]) { Err(error) } else { Ok(()) };
        self.scope.devices.settle(outcome).map_err(|error| error.change_kind(ErrorKind::Fault, ErrorKind::Invalid))?;
        access.iter().filter(|(_, writes)| **writes).for_each(|(&slot, _)| self.constancy[slot] = Constancy::Constant);
        Ok(())
    }

    /// The result of an operation of the host's.
    pub(super) fn host(
        &mut self,
        op: HostOp,
        mut inputs: Vec<Slot>,
        ty: Type,
        shape: Shape,
        place: &Location,
    ) -> Result<Term> {
        if let Some(output) = self.host_on_shards(op, &mut inputs, (&ty, &shape), place)? {
            return Ok(Term::new(ty, shape, Form::Stored(output), place));
        }
        let output = self.temporary(&ty, &shape, place)?;
        if shape.known().is_none() && matches!(op, HostOp::Convert) {
            self.steps.push(Step::Host { op: HostOp::Resize, inputs: inputs.clone(), output, place: place.clone() });
        }
        self.compute(Step::Host { op, inputs, output, place: place.clone() })?;
        Ok(Term::new(ty, shape, Form::Stored(output), place))
    }

    /// Adds a step that fills one slot with the value in another, on the host.
    pub fn fill(&mut self, output: Slot, value: Slot, place: &Location) {
        self.steps.push(Step::Host { op: HostOp::Copy, inputs: vec![value], output, place: place.clone() });
    }

    /// What `build` returns, and the steps that it adds, which are taken out of the list.
    pub fn apart<R>(&mut self, build: impl FnOnce(&mut Self) -> Result<R>) -> Result<(R, Vec<Step>)> {
        let outer = std::mem::take(&mut self.steps);
        let result = build(self);
        let steps = std::mem::replace(&mut self.steps, outer);
        Ok((result?, steps))
    }

    /// Adds steps that only compute temporaries, to be run again only when something that they read has changed.
    pub fn push_cached(&mut self, steps: Vec<Step>) {
        if !steps.is_empty() {
            let inputs = access(&steps).into_iter().filter(|(_, writes)| !writes).map(|(slot, _)| slot).collect();
            self.steps.push(Step::Cached { inputs, stamp: None, steps });
        }
    }
}

pub(crate) fn invalid(message: impl Into<String>, place: &Location) -> Error {
    Error::invalid(Diagnostic::error(message).at(place.clone()))
}

/// Gives a place to an error that has none.
pub(crate) fn at(error: Error, place: &Location) -> Error {
    error.map(|error| if error.labels.is_empty() { error.at(place.clone()) } else { error })
}

pub(crate) fn with_help(error: Error, help: impl Into<String>) -> Error {
    error.map(|error| error.help(help))
}
