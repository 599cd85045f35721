//! Runs single operations, forwards and backwards.

use std::sync::{Arc, PoisonError};

use weft_kernels::Scalar;

use super::activity::Reverse;
use super::adjoints::{Adjoints, Kept};
use super::numbers::add_floats;
use super::program::{Action, Operation};
use super::table::{Pool, Snapshot, bytes_of};
use crate::array::Buffer;
use crate::device::{Operand, Role};
use crate::error::Result;
use crate::expr::SpatialComponent;
use crate::routine::{Extent, Halt, Machine, Output, Slot, Step, UNUSED};

/// About what a record takes for itself, and for each slot that it names.
const RECORD_BYTES: usize = 96;

/// What one run of an operation leaves for its reverse.
struct Record {
    operation: usize,
    kept: Vec<Kept>,
    /// A launch's.
    shape: Vec<usize>,
}

pub(super) struct Runner<'a> {
    pub operations: &'a mut [Operation],
    pub structures: &'a [Arc<SpatialComponent>],
    pub pool: &'a mut Pool,
    /// For each input, what to add to its floats.
    pub offsets: &'a [Vec<f64>],
    pub slots: Snapshot,
    pub versions: Vec<u64>,
    /// Whether each slot's buffer would cost a record nothing: it never changes, or an earlier record has it.
    pub is_paid: Vec<bool>,
    pub adjoints: Adjoints,
    /// Each input's value and derivative, once they are known.
    pub inputs: Vec<(Option<Arc<Buffer>>, Option<Buffer>)>,
    /// How many operations have run forwards.
    pub count: u64,
    records: Vec<Record>,
}

impl<'a> Runner<'a> {
    pub fn new(
        operations: &'a mut [Operation],
        structures: &'a [Arc<SpatialComponent>],
        pool: &'a mut Pool,
        offsets: &'a [Vec<f64>],
        (changes, inputs): (&[bool], usize),
    ) -> Runner<'a> {
        Runner {
            slots: Vec::new(),
            versions: vec![0; changes.len()],
            is_paid: changes.iter().map(|changes| !changes).collect(),
            adjoints: Adjoints::new(changes.len()),
            inputs: (0..inputs).map(|_| (None, None)).collect(),
            count: 0,
            records: Vec::new(),
            operations,
            structures,
            pool,
            offsets,
        }
    }

    pub fn restore(&mut self, snapshot: &Snapshot) {
        self.pool.release(std::mem::replace(&mut self.slots, snapshot.clone()));
        // A grid or a mesh takes its fields to be those that it last built.
        for component in self.structures {
            component.structure.lock().unwrap_or_else(PoisonError::into_inner).forget_inputs();
        }
    }

    pub fn integer(&self, slot: Slot) -> i64 {
        Scalar::I64.read(self.slots[slot].bytes()) as i64
    }

    pub fn is_true(&self, slot: Slot) -> bool {
        self.slots[slot].bytes()[0] != 0
    }

    /// The bytes that a record of this operation would add to those of the operations before it.
    pub fn weigh(&mut self, index: usize) -> usize {
        let Some(reverse) = &self.operations[index].reverse else { return 0 };
        let each = kept_slots(reverse).iter().map(|&(slot, is_read)| {
            let is_new = is_read && !std::mem::replace(&mut self.is_paid[slot], true);
            RECORD_BYTES + if is_new { bytes_of(&self.slots[slot]) } else { 0 }
        });
        RECORD_BYTES + each.sum::<usize>()
    }

    pub fn run(&mut self, index: usize, records: bool) -> Result<()> {
        let Operation { action, slots: touched, reverse } = &mut self.operations[index];
        let keep = |&(slot, is_read): &(Slot, bool)| match &self.slots[slot] {
            buffer if is_read => Kept::Contents(buffer.clone()),
            buffer => Kept::Shape(buffer.ty().clone(), buffer.shape().to_vec()),
        };
        let kept = reverse.as_ref().filter(|_| records).map(|reverse| kept_slots(reverse).iter().map(keep).collect());
        let mut shape = Vec::new();
        self.count += 1;
        match action {
            Action::Step(Step::Swap(first, second)) => {
                self.slots.swap(*first, *second);
                self.is_paid.swap(*first, *second);
                [*first, *second].into_iter().for_each(|slot| self.versions[slot] += 1);
            }
            Action::Input(slot, number) => {
                if let Some(offsets) = self.offsets.get(*number).filter(|offsets| !offsets.is_empty()) {
                    let mut moved = self.slots[*slot].try_clone()?;
                    add_floats(&mut moved, offsets);
                    self.slots[*slot] = Arc::new(moved);
                }
                self.versions[*slot] += 1;
                self.inputs[*number].0 = Some(self.slots[*slot].clone());
            }
            Action::Reset(slot) => {
                self.slots[*slot] = Arc::new(Buffer::of_value(0_i64)?);
                self.versions[*slot] += 1;
            }
            Action::Step(step) => {
                for &(slot, _) in touched.iter().filter(|(_, writes)| *writes) {
                    let buffer = &mut self.slots[slot];
                    if Arc::get_mut(buffer).is_none() {
                        let is_replaced = replaces_its_output(step);
                        let own = if is_replaced {
                            self.pool.take(buffer.ty(), buffer.shape())
                        } else {
                            self.pool.copy(buffer)
                        };
                        *buffer = Arc::new(own?);
                    }
                    self.is_paid[slot] = false;
                }
                shape = run_step(step, touched, &mut self.slots, &mut self.versions)?;
            }
        }
        self.records.extend(kept.map(|kept| Record { operation: index, kept, shape }));
        Ok(())
    }

    pub fn drop_records(&mut self) {
        self.records.drain(..).for_each(|record| self.pool.release(contents(record.kept)));
    }

    /// Runs the reverse of each record, the last first. `budget` is the most bytes that one launch's tapes may take.
    pub fn unwind(&mut self, budget: usize) -> Result<()> {
        self.pool.release(std::mem::take(&mut self.slots));
        while let Some(Record { operation, kept, shape }) = self.records.pop() {
            match &mut self.operations[operation].reverse {
                Some(Reverse::Launch(launch)) => launch.run(&kept, &shape, &mut self.adjoints, self.pool, budget)?,
                Some(Reverse::Host(host)) => host.run(&kept, &mut self.adjoints)?,
                Some(Reverse::Swap(first, second)) => self.adjoints.swap(*first, *second),
                Some(Reverse::Input(slot, number)) => {
                    if let Some(adjoint) = self.adjoints.take(*slot)? {
                        self.inputs[*number].1 = Some(adjoint.try_clone()?);
                        self.adjoints.put(*slot, adjoint);
                    }
                }
                None => {}
            }
            self.pool.release(contents(kept));
        }
        Ok(())
    }
}

fn kept_slots(reverse: &Reverse) -> &[(Slot, bool)] {
    match reverse {
        Reverse::Launch(launch) => &launch.arguments,
        Reverse::Host(host) => &host.inputs,
        Reverse::Input(..) | Reverse::Swap(..) => &[],
    }
}

fn contents(kept: Vec<Kept>) -> impl Iterator<Item = Arc<Buffer>> {
    kept.into_iter().filter_map(|kept| if let Kept::Contents(buffer) = kept { Some(buffer) } else { None })
}

fn replaces_its_output(step: &Step) -> bool {
    let Step::Launch(pass) = step else { return false };
    let reads_it = |op: &weft_kernels::ir::Op| matches!(op, weft_kernels::ir::Op::Load(access) if access.array.0 == 0);
    pass.launches[0].role == Role::Expression && !pass.launches[0].kernel.body.any(&reads_it)
}

/// Gives a launch's shape. Nothing else shares the buffers that the step writes.
fn run_step(
    step: &mut Step,
    touched: &[(Slot, bool)],
    slots: &mut Snapshot,
    versions: &mut [u64],
) -> Result<Vec<usize>> {
    let (mut touched, unused): (_, &Buffer) = (touched.iter().peekable(), &UNUSED);
    let operands = slots.iter_mut().enumerate().map(|(slot, buffer)| match touched.next_if(|it| it.0 == slot) {
        Some((_, true)) => Operand::Write(Arc::get_mut(buffer).expect("it has been copied if it was shared")),
        Some(_) => Operand::Read(buffer),
        None => Operand::Read(unused),
    });
    let (table, mut shape) = (&mut operands.collect::<Vec<_>>(), Vec::new());
    let mut machine = Machine { table, versions, output: &mut Output::default(), shape: &mut shape, totals: None };
    if let Err(Halt::Failed(error)) = machine.run(std::slice::from_mut(step)) {
        return Err(error);
    }
    Ok(match step {
        Step::Launch(pass) if let Extent::Fixed(shape) = &pass.extent => shape.clone(),
        _ => shape,
    })
}
