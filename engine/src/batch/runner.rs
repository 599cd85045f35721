//! A compiled program that runs over a batch's columns, either in lockstep or one copy after another.

use super::column::Column;
use super::journal::Journal;
use crate::array::Buffer;
use crate::console::Console;
use crate::device::{Device, Devices, Operand};
use crate::error::Result;
use crate::exec::{Executable, Halt};
use crate::ops::batch::{assign, integer, running};
use crate::passes::lockstep::{self, Stacking};
use crate::passes::{self, BEFORE_LOCKSTEP, PASSES};
use crate::program::{Instruction, Kind, Program, Slot, access};

pub(crate) struct Runner {
    pub executable: Executable,
    result: Option<Slot>,
    /// The column of `step`, if the program counts it.
    counter: Option<usize>,
    /// For each slot of the original program, whether each copy has its own value.
    is_per_copy: Vec<bool>,
    /// `None` if the copies run one after another.
    stacking: Option<Stacking>,
    /// For each column, its version at the end of the last run.
    seen: Vec<u64>,
}

/// What a program runs over. Columns are indexed by variable id.
pub(crate) struct Data<'a> {
    pub columns: &'a mut [Column],
    /// For each column, a number that grows whenever it changes.
    pub versions: &'a mut [u64],
    pub journal: &'a Journal,
    pub console: &'a Console,
}

impl Runner {
    /// Compiles a program that has been lowered for one copy. With `is_masked`, it can leave some copies out.
    pub fn new(
        mut program: Program,
        columns: &[Column],
        copies: usize,
        is_masked: bool,
        device: &Device,
    ) -> Result<Runner> {
        let (earlier, later) = PASSES.split_at(BEFORE_LOCKSTEP);
        passes::apply(earlier, &mut program, device)?;
        let result = program.result;
        let counter = match program.body.last() {
            Some(Instruction { kind: Kind::Count(slot), .. }) => program.slots[*slot].variable(),
            _ => None,
        };
        let differs = |id: usize| !columns[id].is_shared();
        let mut is_per_copy: Vec<bool> =
            program.slots.iter().map(|info| info.variable().is_some_and(differs)).collect();
        let seen = vec![0; columns.len()];

        if let Some((mut stacked, stacking)) = lockstep::run(&program, copies, is_per_copy.clone(), is_masked, device)?
        {
            passes::apply(later, &mut stacked, device)?;
            // A GPU may run out of bindings, since each stacked value becomes an array. Running the copies one after
            // another needs no more bindings than a single copy does.
            if let Ok(executable) = Executable::compile(stacked, device) {
                let is_per_copy = stacking.is_per_copy.clone();
                return Ok(Runner { executable, result, counter, is_per_copy, stacking: Some(stacking), seen });
            }
        }
        // One spatial structure serves all copies, since it is rebuilt whenever its inputs differ.
        for (slot, writes) in access(&program.body) {
            is_per_copy[slot] |=
                writes && program.slots[slot].is_reassigned && program.slots[slot].variable().is_some();
        }
        passes::apply(later, &mut program, device)?;
        Ok(Runner {
            executable: Executable::compile(program, device)?,
            result,
            counter,
            is_per_copy,
            stacking: None,
            seen,
        })
    }

    pub fn is_in_lockstep(&self) -> bool {
        self.stacking.is_some()
    }

    /// The columns that it uses, each with whether it was compiled for that to differ between copies.
    fn columns(&self) -> impl Iterator<Item = (usize, bool)> {
        self.executable.variables.iter().map(|&(slot, column, _)| (column, self.is_per_copy[slot]))
    }

    /// Whether it can be reused: the columns that it assumed shared still are, and it has a mask if one is needed.
    pub fn suits(&self, columns: &[Column], is_masked: bool) -> bool {
        self.columns().all(|(column, is_per_copy)| is_per_copy || columns[column].is_shared())
            && self.stacking.as_ref().is_none_or(|stacking| stacking.mask.is_needed || !is_masked)
    }

    /// Runs the chosen copies `times` times, and returns the result if there is one. A fault names its copy.
    pub fn run(
        &mut self,
        times: u64,
        chosen: &[bool],
        mut data: Data<'_>,
        devices: &Devices,
    ) -> Result<Option<Column>> {
        for (column, _) in self.columns().filter(|(_, is_per_copy)| *is_per_copy) {
            let column = &mut data.columns[column];
            if self.is_in_lockstep() { column.stack(chosen.len()) } else { column.separate(chosen.len()) }?;
        }
        let copies: Vec<usize> = (0..chosen.len()).filter(|&copy| chosen[copy]).collect();
        let Some(mask) = self.stacking.as_ref().map(|stacking| stacking.mask) else {
            return self.run_sequentially(times, &copies, data, devices);
        };
        let flags: Vec<u8> = chosen.iter().map(|&is_chosen| is_chosen.into()).collect();
        if self.executable.temporary_mut(mask.slot).is_some_and(|buffer| assign(buffer, &flags)) {
            self.executable.temporary_mut(mask.epoch);
        }
        let outcome = self.execute(times, 0, &copies, &mut data);
        devices.settle(outcome).map_err(|error| error.in_copy(self.first_running().unwrap_or(copies[0])))?;
        let Some(slot) = self.result else { return Ok(None) };
        let result = self.copy_of(slot, 0, &mut data)?;
        Ok(Some(if self.is_per_copy[slot] { Column::Stacked(result) } else { Column::Shared(result) }))
    }

    fn run_sequentially(
        &mut self,
        times: u64,
        copies: &[usize],
        mut data: Data<'_>,
        devices: &Devices,
    ) -> Result<Option<Column>> {
        let mut results = Vec::new();
        for &copy in copies {
            self.columns().filter(|(_, is_per_copy)| *is_per_copy).for_each(|(column, _)| data.versions[column] += 1);
            let outcome = self.execute(times, copy, &[copy], &mut data);
            devices.settle(outcome).map_err(|error| error.in_copy(copy))?;
            if let Some(slot) = self.result {
                (results.len()..copy).try_for_each(|_| Buffer::of_value(false).map(|none| results.push(none)))?;
                results.push(self.copy_of(slot, copy, &mut data)?);
            }
        }
        Ok(self.result.map(|_| Column::Separate(results)))
    }

    /// Runs the program over the buffers of the copy `owner`, on behalf of `copies`.
    fn execute(&mut self, times: u64, owner: usize, copies: &[usize], data: &mut Data<'_>) -> Result<()> {
        let variables = self.executable.variables.clone();
        let mut buffers: Vec<_> = data.columns.iter_mut().map(|column| column.buffer_mut(owner)).map(Some).collect();
        let outcome = self.executable.run(times, |lend| {
            for &(slot, column, _) in &variables {
                let buffer = buffers[column].take().expect("a column has one slot");
                lend(slot, Operand::Write(buffer), self.seen[column] != data.versions[column]);
            }
        });
        for (slot, column, _) in variables {
            data.versions[column] += u64::from(self.executable.has_written(slot));
            self.seen[column] = data.versions[column];
        }

        let mut entries = data.journal.entries();
        let output = &mut self.executable.output;
        entries[owner].printed.push_str(&std::mem::take(&mut output.printed));
        entries.iter_mut().zip(output.by_copy.drain(..)).for_each(|(entry, printed)| entry.printed.push_str(&printed));
        output.flush(data.console);
        if let Some(counter) = self.counter {
            let steps = integer(data.columns[counter].buffer_mut(owner), 0) as u64;
            for &copy in copies {
                let stopped_at = self.stopped_at(copy);
                entries[copy].steps = stopped_at.unwrap_or(steps);
                entries[copy].has_stopped = stopped_at.is_some() || matches!(outcome, Err(Halt::Stopped));
            }
        }
        if let Err(Halt::Failed(error)) = outcome { Err(error) } else { Ok(()) }
    }

    /// The step at which a chosen copy stopped, if it has.
    fn stopped_at(&self, copy: usize) -> Option<u64> {
        let stacking = self.stacking.as_ref()?;
        let steps = self.executable.buffer(stacking.stopped_at)?;
        (self.executable.buffer(stacking.mask.slot)?.bytes()[copy] == 0).then(|| integer(steps, copy) as u64)
    }

    fn copy_of(&self, slot: Slot, owner: usize, data: &mut Data<'_>) -> Result<Buffer> {
        match self.executable.variable(slot) {
            Some(column) => data.columns[column].buffer_mut(owner).try_clone(),
            None => self.executable.buffer(slot).expect("the executable holds its result").try_clone(),
        }
    }

    /// The first active copy. A fault in an instruction that runs once for all copies is attributed to it.
    fn first_running(&self) -> Option<usize> {
        let mut masks = self.stacking.iter().flat_map(|stacking| stacking.masks.iter().rev());
        masks.find_map(|&slot| running(self.executable.buffer(slot)?).next())
    }
}
