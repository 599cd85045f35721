//! Runs single instructions, forwards and backwards.

use std::sync::{Arc, Mutex, PoisonError};

use smallvec::{SmallVec, smallvec};
use weft_kernels::passes::shard::Merge;

use super::adjoints::{Adjoints, Kept};
use super::buffers::{Handle, Layout, bytes_of};
use super::forward::{Action, Forward, Use};
use super::reverse::Reverse;
use super::run::{DifferentiableRun, Snapshot};
use super::store::Store;
use crate::array::{Buffer, Dims, add_floats, invalid};
use crate::console::PrintBuffer;
use crate::device::{Device, Devices};
use crate::error::Result;
use crate::exec::{Code, Halt, Handler, Machine, merge_copies, refresh_halo};
use crate::program::{Extent, Instruction, Kind, Slot};
use crate::spatial::Structure;

/// The approximate overhead of a tape entry, and of each slot that it records.
const ENTRY_BYTES: usize = 96;

/// An entry of a run's trace. Replaying the trace repeats the run without its control flow.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// The instruction of this number ran.
    Ran(u32),
    /// The loop counter in this slot was set to 0, or advanced.
    Reset(u32),
    Advanced(u32),
    /// The shards synchronised here.
    Met,
}

impl Event {
    /// The event for setting a loop's counter to this value.
    pub fn of_counter(slot: Slot, value: i64) -> Event {
        if value == 0 { Event::Reset(slot as u32) } else { Event::Advanced(slot as u32) }
    }
}

/// What one execution of an instruction saves for the backward pass.
struct TapeEntry {
    number: usize,
    kept: Vec<Kept>,
    /// The shape of the launch, or of the call's output.
    shape: Dims,
}

pub(super) struct Runner<'a> {
    forwards: &'a mut [Forward],
    reverses: &'a [Option<Reverse>],
    structures: &'a [Arc<Mutex<Structure>>],
    pub devices: &'a Devices,
    pub changes: &'a [bool],
    /// For each input, what to add to its floats.
    offsets: &'a [Vec<f64>],
    /// See `DifferentiableRun::replacements`.
    replacements: &'a [Handle],
    names: &'a [String],
    pub slots: Snapshot,
    pub versions: Vec<u64>,
    /// For each slot, whether saving its buffer would add nothing to the tape: it never changes, or an earlier entry
    /// holds it.
    is_paid: Vec<bool>,
    /// This also holds the store.
    pub adjoints: Adjoints<'a>,
    /// Each input's value and derivative, once they are known.
    inputs: Vec<(Option<Handle>, Option<Handle>)>,
    /// How many instructions have run forwards.
    pub count: u64,
    tape: Vec<TapeEntry>,
}

impl<'a> Runner<'a> {
    /// Returns a runner at the start of the run, and the run's instructions.
    pub fn new(run: &'a mut DifferentiableRun, offsets: &'a [Vec<f64>]) -> (Runner<'a>, &'a [Instruction]) {
        let mut runner = Runner {
            forwards: &mut run.code.forwards,
            reverses: &run.code.reverses,
            structures: &run.structures,
            devices: &run.devices,
            changes: &run.changes,
            offsets,
            replacements: &run.replacements,
            names: &run.inputs,
            slots: Vec::new(),
            versions: vec![0; run.changes.len()],
            is_paid: run.changes.iter().map(|changes| !changes).collect(),
            adjoints: Adjoints::new(&mut run.code.store, run.changes.len()),
            inputs: vec![(None, None); run.inputs.len()],
            count: 0,
            tape: Vec::new(),
        };
        runner.restore(&run.start);
        (runner, &run.code.body)
    }

    pub fn store(&mut self) -> &mut Store {
        self.adjoints.store
    }

    /// See `Store::peek`.
    pub fn peek(&self, slot: Slot) -> &Buffer {
        self.adjoints.store.peek(&self.slots[slot])
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.slots.clone_from(snapshot);
        // A grid or a tree assumes that its fields are those that it last built, which no longer holds.
        for structure in self.structures {
            structure.lock().unwrap_or_else(PoisonError::into_inner).forget_inputs();
        }
    }

    /// The bytes that this event's tape entry would add to the tape.
    pub fn weigh(&mut self, event: Event) -> usize {
        let Event::Ran(number) = event else { return 0 };
        let Some(reverse) = &self.reverses[number as usize] else { return 0 };
        let each = reverse.kept_slots().iter().map(|&(slot, is_read)| {
            let is_new = is_read && !std::mem::replace(&mut self.is_paid[slot], true);
            ENTRY_BYTES + if is_new { bytes_of(self.peek(slot)) } else { 0 }
        });
        ENTRY_BYTES + each.sum::<usize>()
    }

    pub fn run(&mut self, event: Event, records: bool) -> Result<()> {
        self.devices.main.refuse_if_cancelled()?;
        let (slot, is_reset) = match event {
            Event::Ran(number) => return self.run_instruction(number as usize, records),
            Event::Reset(slot) => (slot as usize, true),
            Event::Advanced(slot) => (slot as usize, false),
            Event::Met => return Ok(()),
        };
        self.versions[slot] += 1;
        self.adjoints.store.unshare(&mut self.slots[slot], true)?;
        self.adjoints.store.update(&self.slots[slot], |counter| {
            let counter: &mut [i64] = bytemuck::cast_slice_mut(counter.bytes_mut());
            counter[0] = if is_reset { 0 } else { counter[0] + 1 };
            Ok(())
        })
    }

    fn run_instruction(&mut self, number: usize, records: bool) -> Result<()> {
        self.count += 1;
        let reverse = self.reverses[number].as_ref().filter(|_| records);
        let kept = reverse.map(|reverse| self.keep(number, reverse)).transpose()?;
        let store = &mut *self.adjoints.store;
        let Forward { uses, action } = &mut self.forwards[number];
        let out_of_place = match action {
            Action::Launch { out_of_place: Some(it), .. } => {
                it.slots.iter().any(|&slot| store.is_shared(&self.slots[slot])).then_some(&*it)
            }
            _ => None,
        };
        let mut earlier = Vec::new();
        for &slot in out_of_place.iter().flat_map(|it| &it.slots) {
            let blank = store.blank(&Layout::of(store.peek(&self.slots[slot])))?;
            earlier.push(std::mem::replace(&mut self.slots[slot], blank));
        }
        let out_of_place = out_of_place.map(|it| it.launcher);
        for &(slot, used) in uses.iter().filter(|(_, used)| used.changes()) {
            store.unshare(&mut self.slots[slot], used != Use::Overwrites)?;
            self.versions[slot] += 1;
            self.is_paid[slot] = false;
        }
        let mut shape = Dims::new();
        match action {
            &mut Action::Swap(first, second) => {
                self.slots.swap(first, second);
                self.is_paid.swap(first, second);
                [first, second].into_iter().for_each(|slot| self.versions[slot] += 1);
            }
            &mut Action::Input(slot, input) => self.pass_input(slot, input)?,
            Action::Launch { launcher, shape: fixed, .. } => {
                let operands = uses.iter().map(|&(slot, _)| &self.slots[slot]).chain(&earlier);
                store.launch(out_of_place.unwrap_or(*launcher), fixed, operands)?;
                shape.extend_from_slice(fixed);
            }
            Action::Execute(code) => {
                let operands = uses.iter().map(|&(slot, used)| (self.slots[slot].number(), used != Use::Reads));
                shape = execute(code, &operands.collect::<SmallVec<[_; 16]>>(), store, &self.devices.main)?;
            }
            Action::Control => unreachable!("the interpreter follows the control flow"),
        }
        if let Some(Reverse::Call(call)) = reverse {
            call.source.inspect(|&slot| shape = Dims::from_slice(self.peek(slot).shape()));
        }
        self.tape.extend(kept.map(|kept| TapeEntry { number, kept, shape }));
        Ok(())
    }

    fn keep(&mut self, number: usize, reverse: &Reverse) -> Result<Vec<Kept>> {
        // Fill the halo before saving: the launch would fill it only in its own copy of an array that it writes.
        for &(slot, _) in self.forwards[number].uses.iter().filter(|(_, used)| used.reads_halo() && used.changes()) {
            self.adjoints.store.update(&self.slots[slot], refresh_halo)?;
        }
        let keep = |&(slot, is_read): &(Slot, bool)| Kept {
            layout: Layout::of(self.peek(slot)),
            contents: is_read.then(|| self.slots[slot].clone()),
        };
        Ok(reverse.kept_slots().iter().map(keep).collect())
    }

    fn pass_input(&mut self, slot: Slot, input: usize) -> Result<()> {
        if let Some(replacement) = self.replacements.get(input) {
            let own = self.peek(slot);
            let given = self.adjoints.store.peek(replacement);
            if own.shape() != given.shape() {
                let name = &self.names[input];
                return Err(invalid(format!("`{name}` is {}, and its argument is {}", own.summary(), given.summary())));
            }
            self.slots[slot] = replacement.clone();
        }
        if let Some(offsets) = self.offsets.get(input).filter(|offsets| !offsets.is_empty()) {
            let own = self.adjoints.store.read(&self.slots[slot])?.try_clone()?;
            let slab = own.slab().cloned();
            let mut moved = own.into_whole()?;
            add_floats(&mut moved, offsets);
            self.slots[slot] = self.adjoints.store.add(moved.into_slab(slab)?);
        }
        self.versions[slot] += 1;
        self.inputs[input].0 = Some(self.slots[slot].clone());
        Ok(())
    }

    /// Each input's value and derivative, gathered whole on every shard. This ends the run.
    pub fn take_inputs(&mut self) -> Result<Vec<(Arc<Buffer>, Buffer)>> {
        (0..self.changes.len()).for_each(|slot| self.adjoints.clear(slot));
        let store = &mut *self.adjoints.store;
        let each = self.inputs.drain(..).map(|(value, derivative)| {
            let value = store.read(&value.expect("a run passes every input"))?.clone();
            let mut derivative = derivative.map_or_else(|| Layout::of(&value).zeros(), |it| store.remove(it))?;
            if value.slab().is_some() {
                return Ok((Arc::new(value.try_clone()?.into_whole()?), derivative.into_whole()?));
            }
            if let Some(communicator) = self.devices.main.communicator() {
                merge_copies(communicator, &mut derivative, Merge::OnlySum, None)?;
            }
            Ok((value, derivative))
        });
        each.collect()
    }

    /// This shard's part of an input's derivative, or `None` if it is zero. This ends the run.
    pub fn take_derivative(&mut self, input: usize) -> Option<Handle> {
        (0..self.changes.len()).for_each(|slot| self.adjoints.clear(slot));
        self.inputs[input].1.take()
    }

    pub fn drop_tape(&mut self) {
        self.tape.clear();
    }

    /// Runs the tape backwards. `budget` is the most bytes of tape for the loops of one launch.
    pub fn unwind(&mut self, budget: usize) -> Result<()> {
        self.slots.clear();
        let adjoints = &mut self.adjoints;
        while let Some(TapeEntry { number, mut kept, shape }) = self.tape.pop() {
            self.devices.main.refuse_if_cancelled()?;
            match &self.reverses[number] {
                Some(Reverse::Launch(launch)) => launch.run(&kept, &shape, adjoints, budget)?,
                Some(Reverse::Sharded(launch)) => launch.run(&mut kept, shape, adjoints, budget)?,
                Some(Reverse::Call(call)) => call.run(&kept, shape, adjoints, &self.devices.main)?,
                Some(Reverse::Swap(first, second)) => adjoints.swap(*first, *second),
                Some(Reverse::Input(slot, input)) => {
                    let derivative = adjoints.take(*slot)?;
                    // Nothing depends on a value that has been replaced.
                    if let Some(derivative) = derivative.as_ref().filter(|_| self.replacements.is_empty()) {
                        adjoints.put(*slot, derivative.clone());
                    }
                    self.inputs[*input].1 = derivative;
                }
                None => {}
            }
        }
        Ok(())
    }
}

/// Runs one instruction, and returns its shape if it is a launch.
fn execute(code: &mut Code, operands: &[(usize, bool)], store: &mut Store, device: &Device) -> Result<Dims> {
    let mut versions: SmallVec<[u64; 16]> = smallvec![0; operands.len()];
    let mut output = PrintBuffer::default();
    store.lend(operands, |table| {
        let (mut machine, body, _) = Machine::new(code, table, &mut versions, &mut output, device);
        if let Err(Halt::Failed(error)) = machine.execute(&body[0]) {
            return Err(error);
        }
        Ok(match &body[0].kind {
            Kind::Launch(group) if let Extent::Fixed(shape) = &group.extent => Dims::from_slice(shape),
            _ => machine.shape,
        })
    })
}
