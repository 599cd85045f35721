//! Rewrites steps into ordinary steps over stacked slots, which run every copy at once.

use std::fmt::Write;
use std::sync::Arc;

use weft_kernels::passes::{Masking, can_stack, stack};
use weft_kernels::{Location, Scalar, Type, ir};

use super::Journal;
use super::column::{read_layer, write_layer};
use super::mask::{self, Ending, Gate, Mask, integer, is_true, running};
use super::ownership::Ownership;
use crate::array::{Buffer, element_count};
use crate::device::{Device, Role};
use crate::error::Result;
use crate::expr::{I64, Text};
use crate::routine::{Condition, Extent, HostOp, Launches, Repeat, Slot, Step};

/// A launch of more threads fills a CPU's cores by itself, and its copies stay in the cache longer if they take turns.
const MOST_CPU_THREADS: usize = 1 << 15;

pub(super) struct Lockstep<'a> {
    pub ownership: &'a Ownership,
    pub copies: usize,
    pub device: &'a Device,
    pub journal: &'a Journal,
    /// The slot of `step`, if the steps use it.
    pub counter: Option<Slot>,
    /// For each slot that is own, one copy's type and shape.
    pub layers: &'a dyn Fn(Slot) -> Result<Buffer>,
    /// The slots that are added, which follow those of `ownership`.
    pub added: Vec<Buffer>,
    /// Every mask's slot, an outer one before those inside it.
    pub masks: Vec<Slot>,
}

/// Whether a step can be rewritten, given that the slots which are own have fixed shapes.
pub(super) fn can_rewrite(step: &Step, ownership: &Ownership, copies: usize, device: &Device) -> bool {
    let prints = |kernel: &ir::Kernel| kernel.body.any(&|op| matches!(op, ir::Op::Print(..)));
    let fits = match step {
        Step::Launch(pass) if pass.launches.iter().any(|launch| prints(&launch.kernel)) => false,
        _ if !ownership.touches(step) => true,
        Step::Launch(pass) => {
            let Extent::Fixed(shape) = &pass.extent else { return false };
            let threads = element_count(shape).unwrap_or(usize::MAX);
            (threads <= MOST_CPU_THREADS || device.is_gpu())
                && element_count(&[copies, threads]).is_ok()
                && pass.launches.iter().all(|launch| can_stack(&launch.kernel, &ownership.of(&launch.arguments)))
        }
        Step::Every { counter, .. } => !ownership.is_own[*counter],
        Step::Swap(..) | Step::Host { .. } | Step::Print(_) | Step::Warn { .. } | Step::Stop(_) => true,
        _ => matches!(step, Step::Cached { .. } | Step::Repeat(_)),
    };
    fits && step.nested().all(|step| can_rewrite(step, ownership, copies, device))
}

impl Lockstep<'_> {
    fn add(&mut self, ty: Type, shape: &[usize]) -> Result<Slot> {
        self.added.push(Buffer::zeros(ty, shape)?);
        Ok(self.ownership.is_own.len() + self.added.len() - 1)
    }

    pub fn add_mask(&mut self, is_needed: bool) -> Result<Mask> {
        let mask = Mask { slot: self.add(Type::BOOL, &[self.copies])?, epoch: self.add(I64, &[])?, is_needed };
        self.masks.push(mask.slot);
        Ok(mask)
    }

    /// The steps for the copies of a mask, compiled.
    pub fn steps(&mut self, steps: Vec<Step>, mask: Mask) -> Result<Vec<Step>> {
        let mut new = Vec::new();
        for mut step in steps {
            let differs = self.ownership.touches(&step);
            match step {
                Step::Cached { mut inputs, stamp, steps } => {
                    inputs.extend(differs.then_some(mask.epoch));
                    new.push(Step::Cached { inputs, stamp, steps: self.steps(steps, mask)? });
                }
                Step::Every { counter, period, steps } => {
                    new.push(Step::Every { counter, period, steps: self.steps(steps, mask)? });
                }
                Step::Repeat(repeat) => new.extend(self.repeat(*repeat, mask)?),
                Step::Print(slot) => new.push(self.print(slot, mask)?),
                _ if !differs => new.push(step.prepare(self.device).map(|()| step)?),
                Step::Launch(pass) => new.push(Step::Launch(self.launch(pass, mask)?)),
                Step::Host { op, inputs, output, place } => new.push(self.host(op, inputs, output, &place, mask)?),
                Step::Swap(first, second) if mask.is_needed => {
                    new.push(Step::job(vec![mask.slot], vec![first, second], &nowhere(), |inputs, outputs| {
                        let [first, second] = outputs else { unreachable!("a swap has two arrays") };
                        mask::swap(inputs[0], first, second);
                        Ok(())
                    }));
                }
                Step::Warn { condition, warning } => {
                    let any = self.add(Type::BOOL, &[])?;
                    new.push(Step::job(vec![mask.slot, condition], vec![any], &nowhere(), |inputs, outputs| {
                        outputs[0].bytes_mut()[0] = running(inputs[0]).any(|copy| is_true(inputs[1], copy)).into();
                        Ok(())
                    }));
                    new.push(Step::Warn { condition: any, warning });
                }
                Step::Stop(condition) => new.extend(self.stop(condition, mask)?),
                _ => new.push(step),
            }
        }
        Ok(new)
    }

    fn launch(&self, mut pass: Box<Launches>, mask: Mask) -> Result<Box<Launches>> {
        let mut shape = pass.extent.expected();
        if pass.launches[0].kernel.rank.is_none() {
            shape = vec![element_count(&shape)?];
        }
        for launch in &mut pass.launches {
            let masking = match launch.role {
                _ if !mask.is_needed => Masking::None,
                Role::Fold(_) => Masking::AllButStores,
                _ => Masking::Whole,
            };
            launch.kernel = Arc::new(stack(&launch.kernel, &self.ownership.of(&launch.arguments), masking));
            launch.arguments.extend(mask.is_needed.then_some(mask.slot));
        }
        // Some launches get the code of one copy. Arithmetic on single values then stays on the host, and is not compiled,
        // and threads that meet do so in the same order.
        let is_like_one = match element_count(&shape)? {
            1 => pass.launches.iter().all(|launch| launch.role == Role::Expression),
            _ => pass.launches[0].kernel.meets_within_copies(),
        };
        shape.insert(0, if is_like_one { 1 } else { self.copies });
        pass.pass = Some(pass.device.as_ref().unwrap_or(self.device).prepare(&pass.launches, &shape)?);
        shape[0] = self.copies;
        pass.extent = Extent::Fixed(shape);
        Ok(pass)
    }

    /// Room for one copy's layer of a slot, if it is own.
    fn layer(&self, slot: Slot) -> Result<Option<Buffer>> {
        self.ownership.is_own[slot].then(|| (self.layers)(slot)).transpose()
    }

    fn host(&self, op: HostOp, mut inputs: Vec<Slot>, output: Slot, place: &Location, mask: Mask) -> Result<Step> {
        let mut layers = inputs.iter().map(|&slot| self.layer(slot)).collect::<Result<Vec<_>>>()?;
        let mut result = (self.layers)(output)?;
        inputs.push(mask.slot);
        Ok(Step::job(inputs, vec![output], place, move |inputs, outputs| {
            for copy in running(inputs[layers.len()]) {
                for (layer, stack) in layers.iter_mut().zip(inputs) {
                    layer.iter_mut().for_each(|layer| read_layer(layer, stack, copy));
                }
                let input = |index: usize| layers[index].as_ref().unwrap_or(inputs[index]);
                op.run(input, &mut result).map_err(|error| error.in_copy(copy))?;
                write_layer(outputs[0], &result, copy);
            }
            Ok(())
        }))
    }

    fn print(&self, slot: Slot, mask: Mask) -> Result<Step> {
        let (mut layer, journal, device) = (self.layer(slot)?, self.journal.clone(), self.device.clone());
        Ok(Step::job(vec![mask.slot, slot], Vec::new(), &nowhere(), move |inputs, _| {
            inputs[1].fetch().and_then(|()| device.wait())?;
            let mut entries = journal.entries();
            for copy in running(inputs[0]) {
                layer.iter_mut().for_each(|layer| read_layer(layer, inputs[1], copy));
                let _ = writeln!(entries[copy].printed, "{}", layer.as_ref().unwrap_or(inputs[1]));
            }
            Ok(())
        }))
    }

    /// Takes the copies whose condition is true out of the mask, and ends the run when none is left.
    fn stop(&mut self, condition: Slot, mask: Mask) -> Result<[Step; 2]> {
        let (is_over, journal) = (self.add(Type::BOOL, &[])?, self.journal.clone());
        let inputs = vec![condition, self.counter.expect("steps that can stop are counted")];
        let narrow = Step::job(inputs, vec![mask.slot, is_over], &nowhere(), move |inputs, outputs| {
            let stopping: Vec<_> = running(outputs[0]).filter(|&copy| is_true(inputs[0], copy)).collect();
            for copy in stopping {
                let entry = &mut journal.entries()[copy];
                (entry.steps, entry.has_stopped) = (integer(inputs[1], copy) as u64, true);
                outputs[0].bytes_mut()[copy] = 0;
            }
            let is_over = running(outputs[0]).next().is_none();
            outputs[1].bytes_mut()[0] = is_over.into();
            Ok(())
        });
        Ok([narrow, Step::Stop(is_over)])
    }

    /// A repeat that copies may leave one by one has a mask of its own, and goes on until that is empty.
    fn repeat(&mut self, mut repeat: Repeat, outer: Mask) -> Result<Vec<Step>> {
        let diverges = self.ownership.diverges(&repeat);
        let mask = if diverges { self.add_mask(true)? } else { outer };
        for test in repeat.while_true.iter_mut().chain(&mut repeat.until) {
            test.steps = self.steps(std::mem::take(&mut test.steps), mask)?;
        }
        repeat.body = self.steps(std::mem::take(&mut repeat.body), mask)?;
        if !diverges {
            return Ok(vec![Step::Repeat(Box::new(repeat))]);
        }
        let (ending, counters) = (Ending::of(&repeat), [repeat.count, repeat.pass]);
        let gate = |gate: Gate, third: Option<Slot>, verdict: Slot, place: &Location| {
            let inputs = counters.into_iter().chain(third).collect();
            Step::job(inputs, vec![mask.slot, verdict], place, pass_through(gate, ending))
        };
        let entry = gate(Gate::Entry, Some(outer.slot), mask.epoch, &repeat.place);
        let place =
            repeat.until.as_ref().or(repeat.while_true.as_ref()).map_or(&repeat.place, |test| &test.place).clone();
        let mut condition = |which: Gate, test: Option<Condition>| -> Result<Condition> {
            let (third, mut steps) = test.map_or((None, Vec::new()), |test| (Some(test.result), test.steps));
            let result = self.add(Type::BOOL, &[])?;
            steps.push(gate(which, third, result, &place));
            Ok(Condition { steps, result, place: place.clone() })
        };
        let while_true = repeat.while_true.map(|test| condition(Gate::BeforePass, Some(test))).transpose()?;
        let until = Some(condition(Gate::AfterPass, repeat.until)?);
        let repeat = Repeat { count: mask.epoch, while_true, until, may_run_out: true, ..repeat };
        Ok(vec![entry, Step::Repeat(Box::new(repeat))])
    }
}

/// The inputs are the count, the pass, and the outer mask or the gate's condition. The outputs are the mask, and what
/// the loop needs at that gate to go on while any copy does: its count, its `while` or its `until`.
fn pass_through(gate: Gate, ending: Ending) -> impl FnMut(&[&Buffer], &mut [&mut Buffer]) -> Result<()> {
    move |inputs, outputs| {
        let (arriving, test) = if gate == Gate::Entry { (inputs[2], None) } else { (&*outputs[0], inputs.get(2)) };
        let mut admitted = vec![0; arriving.len()];
        for copy in running(arriving) {
            let test = test.map(|test| is_true(test, copy));
            let admits = ending.admits(gate, integer(inputs[0], copy), integer(inputs[1], copy), test);
            admitted[copy] = admits.map_err(|error| error.in_copy(copy))?.into();
        }
        mask::assign(outputs[0], &admitted);
        let (goes_on, verdict) = (admitted.contains(&1), outputs[1].bytes_mut());
        match gate {
            Gate::Entry => Scalar::I64.write(if goes_on { i64::MAX as u64 } else { 0 }, verdict),
            Gate::BeforePass => verdict[0] = goes_on.into(),
            Gate::AfterPass => verdict[0] = (!goes_on).into(),
        }
        Ok(())
    }
}

/// The place of work that has no faults of its own.
fn nowhere() -> Location {
    Text::from("batch").place()
}
