//! Steps that are ready to run over the copies' columns, in lockstep or by turns.

use super::Journal;
use super::column::Column;
use super::lockstep::{Lockstep, can_rewrite};
use super::mask::{self, Mask, integer, running};
use super::ownership::Ownership;
use crate::array::Buffer;
use crate::device::{Devices, Operand};
use crate::error::Result;
use crate::expr::{Builder, Home, InitialKey, Role, STEP};
use crate::routine::{Halt, Machine, Output, Slot, Step, Sweep, UNUSED, access};

/// The most bytes of a stack. Every GPU can bind this many.
const LARGEST_STACK: usize = 1 << 27;

/// Steps that have been lowered for one copy.
pub(crate) struct Draft<'a, 'b> {
    pub builder: Builder<'b>,
    pub steps: Vec<Step>,
    pub result: Option<Slot>,
    pub copies: usize,
    pub columns: &'a [Column],
    /// The column of each `initial(..)` that has one. A variable's column is at its id.
    pub initials: &'a [(InitialKey, usize)],
}

pub(crate) struct Routine {
    steps: Vec<Step>,
    sweep: Option<Sweep>,
    result: Option<Slot>,
    counter: Option<Slot>,
    places: Vec<Place>,
    is_own: Vec<bool>,
    versions: Vec<u64>,
    /// In lockstep, the mask of the whole routine, and the slots of all its masks.
    masks: Option<(Mask, Vec<Slot>)>,
}

enum Place {
    Column(usize),
    Temporary(Buffer),
}

impl Draft<'_, '_> {
    fn column(&self, slot: Slot) -> Option<usize> {
        match &self.builder.homes[slot] {
            Home::Variable(id) => Some(*id),
            Home::Initial(value) => {
                let recorded = self.builder.scope.initials?;
                let found = self.initials.iter().find(|(key, _)| std::sync::Arc::ptr_eq(&recorded[key], value));
                found.map(|(_, column)| *column)
            }
            Home::Temporary(_) => None,
        }
    }

    fn slots(&self) -> std::ops::Range<Slot> {
        0..self.builder.homes.len()
    }

    fn counter(&self) -> Option<Slot> {
        self.slots().find(|&slot| self.column(slot) == Some(STEP))
    }

    fn starts_own(&self, slot: Slot) -> bool {
        self.column(slot).is_some_and(|column| !self.columns[column].is_shared())
    }

    /// Grids and meshes are left out: one of each serves all copies, since it is rebuilt whenever its inputs differ.
    fn is_state(&self, slot: Slot) -> bool {
        let variables = &self.builder.scope.names.variables;
        matches!(self.builder.homes[slot], Home::Variable(id) if matches!(variables[id].role, Role::Data))
    }

    fn can_stack(&self, slot: Slot) -> bool {
        let buffer = self.builder.buffer(slot);
        let is_resized = |id| self.builder.scope.varying.contains(id) && !buffer.shape().is_empty();
        // A temporary whose shape varies starts empty.
        buffer.len() > 0
            && !matches!(&self.builder.homes[slot], Home::Variable(id) if is_resized(id))
            && (buffer.len() * buffer.element_size().max(1)).saturating_mul(self.copies) <= LARGEST_STACK
    }

    /// The routine that runs all copies at once, if the steps allow it. With `is_masked`, it can leave some out.
    pub fn in_lockstep(mut self, journal: &Journal, is_masked: bool) -> Result<Option<Routine>> {
        let (device, copies, steps) = (self.builder.scope.device, self.copies, std::mem::take(&mut self.steps));
        let is_own = self.slots().map(|slot| self.starts_own(slot)).collect();
        let ownership =
            Ownership::find(&steps, is_own, self.slots().map(|slot| self.is_state(slot)).collect(), is_masked);
        if device.is_sanitizer()
            || !self.slots().all(|slot| !ownership.is_own[slot] || self.can_stack(slot))
            || !steps.iter().all(|step| can_rewrite(step, &ownership, copies, device))
        {
            return Ok(None);
        }
        let layers = &|slot| Buffer::zeros(self.builder.buffer(slot).ty().clone(), self.builder.buffer(slot).shape());
        let (counter, added, masks) = (self.counter(), Vec::new(), Vec::new());
        let mut lockstep = Lockstep { ownership: &ownership, copies, device, journal, counter, layers, added, masks };
        let mask = lockstep.add_mask(ownership.is_masked)?;
        // A GPU may lack a binding for each value that has become an array. By turns it needs no more than one copy does.
        let Ok(steps) = lockstep.steps(steps, mask) else { return Ok(None) };
        let Lockstep { added, masks, .. } = lockstep;
        self.steps = steps;
        self.finish(ownership.is_own, added, Some((mask, masks))).map(Some)
    }

    /// The routine that runs one copy after another.
    pub fn by_turns(mut self) -> Result<Routine> {
        self.steps.iter_mut().try_for_each(|step| step.prepare(self.builder.scope.device))?;
        let access = access(&self.steps);
        let is_own = |slot| self.starts_own(slot) || self.is_state(slot) && access.get(&slot) == Some(&true);
        let is_own = self.slots().map(is_own).collect();
        self.finish(is_own, Vec::new(), None)
    }

    fn finish(self, mut is_own: Vec<bool>, added: Vec<Buffer>, masks: Option<(Mask, Vec<Slot>)>) -> Result<Routine> {
        let (columns, counter): (Vec<_>, _) = (self.slots().map(|slot| self.column(slot)).collect(), self.counter());
        let mut places = Vec::new();
        for ((home, column), &is_own) in self.builder.homes.into_iter().zip(columns).zip(&is_own) {
            places.push(match (home, column) {
                (_, Some(column)) => Place::Column(column),
                (Home::Temporary(layer), _) if is_own => {
                    Place::Temporary(Buffer::zeros(layer.ty().clone(), &[&[self.copies], layer.shape()].concat())?)
                }
                (Home::Temporary(buffer), _) => Place::Temporary(buffer),
                (Home::Initial(buffer), _) => Place::Temporary(buffer.try_clone()?),
                (Home::Variable(_), None) => unreachable!("a variable has a column"),
            });
        }
        places.extend(added.into_iter().map(Place::Temporary));
        is_own.resize(places.len(), false);
        let sweep = Sweep::new(&Vec::from_iter(&self.steps), self.builder.scope.device, None);
        let versions = vec![0; places.len()];
        Ok(Routine { steps: self.steps, sweep, result: self.result, counter, places, is_own, versions, masks })
    }
}

/// What a routine runs over.
pub(crate) struct Data<'a> {
    pub columns: &'a mut [Column],
    /// For each column, a number that grows whenever it changes.
    pub versions: &'a mut [u64],
    pub journal: &'a Journal,
    pub output: &'a mut Output,
}

impl Routine {
    fn columns(&self) -> impl Iterator<Item = (Slot, usize)> {
        let column =
            |(slot, place): (Slot, &Place)| if let Place::Column(at) = place { Some((slot, *at)) } else { None };
        self.places.iter().enumerate().filter_map(column)
    }

    /// Whether what it took to be shared still is, and it can leave copies out if it must.
    pub fn suits(&self, columns: &[Column], is_masked: bool) -> bool {
        self.columns().all(|(slot, column)| self.is_own[slot] || columns[column].is_shared())
            && self.masks.as_ref().is_none_or(|(mask, _)| mask.is_needed || !is_masked)
    }

    /// Runs that many rounds of the chosen copies, and gives the result if there is one. A fault says which copy it is of.
    pub fn run(
        &mut self,
        rounds: u64,
        chosen: &[bool],
        mut data: Data<'_>,
        devices: &Devices,
    ) -> Result<Option<Column>> {
        for (_, column) in self.columns().filter(|&(slot, _)| self.is_own[slot]) {
            let column = &mut data.columns[column];
            if self.masks.is_some() { column.stack(chosen.len()) } else { column.part(chosen.len()) }?;
        }
        let copies = (0..chosen.len()).filter(|&copy| chosen[copy]);
        let Some((mask, _)) = self.masks else {
            let mut results = Vec::new();
            for copy in copies {
                let own = self.columns().filter(|&(slot, _)| self.is_own[slot]);
                own.for_each(|(_, column)| data.versions[column] += 1);
                let outcome = self.execute(rounds, copy, &[copy], &mut data);
                devices.settle(outcome).map_err(|error| error.in_copy(copy))?;
                if let Some(slot) = self.result {
                    let result = self.buffer(slot, copy, &mut data).try_clone()?;
                    (results.len()..copy).try_for_each(|_| Buffer::of_value(false).map(|none| results.push(none)))?;
                    results.push(result);
                }
            }
            return Ok(self.result.map(|_| Column::Apart(results)));
        };
        let flags: Vec<u8> = chosen.iter().map(|&is_chosen| is_chosen.into()).collect();
        self.versions[mask.epoch] += u64::from(mask::assign(self.buffer(mask.slot, 0, &mut data), &flags));
        let outcome = self.execute(rounds, 0, &copies.collect::<Vec<_>>(), &mut data);
        devices.settle(outcome).map_err(|error| error.in_copy(self.first_running()))?;
        let Some(slot) = self.result else { return Ok(None) };
        let result = self.buffer(slot, 0, &mut data).try_clone()?;
        Ok(Some(if self.is_own[slot] { Column::Stacked(result) } else { Column::Shared(result) }))
    }

    /// Runs the steps over the buffers of `turn`, which stand for these copies.
    fn execute(&mut self, rounds: u64, turn: usize, copies: &[usize], data: &mut Data<'_>) -> Result<()> {
        let mut buffers: Vec<_> = data.columns.iter_mut().map(|column| column.buffer_mut(turn)).map(Some).collect();
        let mut table = Vec::new();
        for (place, version) in self.places.iter_mut().zip(&mut self.versions) {
            table.push(match place {
                Place::Temporary(buffer) => Operand::Write(buffer),
                Place::Column(column) => {
                    *version = data.versions[*column];
                    buffers[*column].take().map_or(Operand::Read(&UNUSED), Operand::Write)
                }
            });
        }
        let (table, versions, shape) = (&mut table[..], &mut self.versions[..], &mut Vec::new());
        let mut machine = Machine { table, versions, output: data.output, shape, totals: None };
        let outcome = match &self.sweep {
            Some(sweep) => machine.sweep(sweep, &mut self.steps, rounds),
            None => (0..rounds).try_for_each(|_| machine.run(&mut self.steps)),
        };
        let counts = matches!(self.steps.last(), Some(Step::Count(_)));
        let steps = self.counter.filter(|_| counts).map(|slot| integer(table[slot].buffer(), 0) as u64);
        self.columns().for_each(|(slot, column)| data.versions[column] = self.versions[slot]);
        let mut entries = data.journal.entries();
        entries[turn].printed.push_str(&std::mem::take(&mut data.output.printed));
        for &copy in copies {
            let entry = &mut entries[copy];
            if let Some(steps) = steps.filter(|_| !entry.has_stopped) {
                (entry.steps, entry.has_stopped) = (steps, matches!(outcome, Err(Halt::Stopped)));
            }
        }
        if let Err(Halt::Failed(error)) = outcome { Err(error) } else { Ok(()) }
    }

    fn buffer<'a>(&'a mut self, slot: Slot, turn: usize, data: &'a mut Data<'_>) -> &'a mut Buffer {
        match &mut self.places[slot] {
            Place::Column(column) => data.columns[*column].buffer_mut(turn),
            Place::Temporary(buffer) => buffer,
        }
    }

    /// A step that runs once for all faults in each copy that gets there. A repeat's mask is empty once it has ended.
    fn first_running(&self) -> usize {
        let mut masks = self.masks.iter().flat_map(|(_, slots)| slots.iter().rev());
        let first = masks.find_map(|&slot| match &self.places[slot] {
            Place::Temporary(mask) => running(mask).next(),
            Place::Column(_) => None,
        });
        first.unwrap_or(0)
    }
}
