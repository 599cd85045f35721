//! Gathers tasks into groups, each of which becomes one system.

use crate::array::Buffer;
use crate::device::Operand;
use crate::error::Result;
use crate::expr::{Builder, Home, STEP, VariableId};
use crate::routine::{Access, Extent, Halt, Machine, Output, Slot, Step, Sweep, UNUSED, access, conflict};

/// Nanoseconds of work past which a task is a system of its own.
const HEAVY: u64 = 20_000;
/// And past which it pays to hand it to another thread, which costs some microseconds for each system.
const WORTH_A_THREAD: u64 = 200_000;
/// What a system pays for each slot of the plan, with a wide margin.
const COST_OF_A_SLOT: u64 = 100;

pub(crate) struct Plan {
    /// In program order.
    pub groups: Vec<Group>,
    /// Whether some groups are worth running at the same time.
    pub side_by_side: bool,
    /// Whether some launch spreads itself over the device's threads.
    pub is_parallel: bool,
}

/// Steps, with their temporaries.
pub(crate) struct Group {
    steps: Vec<Step>,
    /// How its rounds can share sweeps over memory.
    sweep: Option<Sweep>,
    /// The arrays and parameters that it must be lent, and whether it writes each.
    pub variables: Vec<(Slot, VariableId, bool)>,
    owned: Vec<(Slot, Home)>,
    versions: Vec<u64>,
    /// Always empty between runs. It is kept for its memory.
    table: Vec<Operand<'static>>,
    shape: Vec<usize>,
    pub output: Output,
}

#[derive(Default)]
struct Cost {
    /// Nanoseconds, in launches that keep to one thread and in those that do not.
    serial: u64,
    parallel: u64,
    is_parallel: bool,
}

impl Plan {
    /// Compiles the tasks. `result` is a slot that will be read afterwards from the last group.
    pub fn new(mut builder: Builder, mut tasks: Vec<Vec<Step>>, result: Option<Slot>) -> Result<Plan> {
        let device = builder.scope.device;
        tasks.iter_mut().flatten().try_for_each(|step| step.prepare(device))?;
        // Shards must take every step in one order, and see the same changes between them.
        let is_sharded = builder.scope.devices.main.rank().is_some();
        if is_sharded {
            tasks = vec![tasks.into_iter().flatten().collect()];
        }
        let counts = tasks.iter().flatten().any(|step| matches!(step, Step::Count(_)));
        let counter = counts.then(|| builder.slot_of(STEP));

        let operand = |slot| (builder.buffer(slot), builder.is_constant(slot));
        let is_resized = |home: &Home| match home {
            Home::Variable(id) => builder.scope.varying.contains(id) && !(builder.scope.buffer)(*id).shape().is_empty(),
            _ => false,
        };
        let operand = (!builder.homes.iter().any(is_resized)).then_some(&operand as _);
        let mut sweep = counts.then(|| Sweep::new(&Vec::from_iter(tasks.iter().flatten()), device, operand)).flatten();
        if sweep.is_some() {
            tasks = vec![tasks.into_iter().flatten().collect()];
        }

        let heavy = HEAVY.max(COST_OF_A_SLOT * builder.homes.len() as u64);
        let (mut runs, mut is_parallel) = (Vec::<(Vec<Step>, Option<Cost>)>::new(), is_sharded);
        for mut steps in tasks {
            let mut cost = Cost::default();
            steps.iter().for_each(|step| cost.add(step, 1, &builder));
            is_parallel |= cost.is_parallel;
            let cost = Some(cost).filter(|cost| cost.serial.saturating_add(cost.parallel) >= heavy);
            match runs.last_mut() {
                Some((tiny, None)) if cost.is_none() => tiny.append(&mut steps),
                _ => runs.push((steps, cost)),
            }
        }

        // The count is too small to matter, but as a system of its own it would keep the rounds apart.
        if let [(steps, _), (count, _)] = &mut runs[..]
            && matches!(count[..], [Step::Count(_)])
        {
            steps.append(count);
            runs.pop();
        }

        let mut accesses: Vec<Access> = runs.iter().map(|(steps, _)| access(steps)).collect();
        for ((steps, _), access) in runs.iter().zip(&mut accesses) {
            // Through the counter, every group comes after the test that ends the run and before the count.
            if let Some(counter) = counter {
                *access.entry(counter).or_default() |= steps.iter().any(|step| matches!(step, Step::Stop(_)));
            }
        }
        accesses.last_mut().zip(result).map(|(last, slot)| last.entry(slot).or_default());
        let wants_thread = |cost: &Cost| cost.serial >= WORTH_A_THREAD && cost.serial > cost.parallel;
        let wanting: Vec<bool> = runs.iter().map(|(_, cost)| cost.as_ref().is_some_and(wants_thread)).collect();
        let side_by_side =
            device.threads() > 1 && !builder.scope.devices.has_gpu() && any_independent(&accesses, &wanting);

        let mut homes: Vec<Option<Home>> = builder.homes.into_iter().map(Some).collect();
        let groups = runs
            .into_iter()
            .zip(accesses)
            .map(|((steps, _), access)| Group::new(steps, access, &mut homes, sweep.take()));
        Ok(Plan { groups: groups.collect(), side_by_side, is_parallel })
    }
}

/// Whether two of the marked groups are ordered by no chain of conflicts.
fn any_independent(accesses: &[Access], marked: &[bool]) -> bool {
    (0..accesses.len()).filter(|&first| marked[first]).any(|first| {
        let mut followers = accesses[first].clone();
        (first + 1..accesses.len()).any(|later| {
            let follows = conflict(&accesses[later], &followers);
            if follows {
                accesses[later].iter().for_each(|(&slot, &writes)| *followers.entry(slot).or_default() |= writes);
            }
            marked[later] && !follows
        })
    })
}

impl Cost {
    fn add(&mut self, step: &Step, times: u64, builder: &Builder) {
        let mut times = times;
        match step {
            Step::Launch(launches) => {
                let Some(pass) = &launches.pass else { return };
                let shape = launches.extent.expected();
                let is_parallel = pass.is_parallel(&shape);
                self.is_parallel |= is_parallel || matches!(launches.extent, Extent::Varying { .. });
                let total = if is_parallel { &mut self.parallel } else { &mut self.serial };
                *total = total.saturating_add(pass.work(&shape).saturating_mul(times));
            }
            Step::Host { output, .. } => {
                self.serial = self.serial.saturating_add(times.saturating_mul(builder.buffer(*output).len() as u64));
            }
            Step::Repeat(repeat) => {
                const GUESS: usize = 10;
                let count = builder.constant_counts(repeat.count, &repeat.place).ok().flatten();
                times = times.saturating_mul(count.map_or(GUESS, |count| count[0]) as u64);
            }
            _ => {}
        }
        step.nested().for_each(|step| self.add(step, times, builder));
    }
}

impl Group {
    fn new(steps: Vec<Step>, access: Access, homes: &mut [Option<Home>], sweep: Option<Sweep>) -> Group {
        let (mut variables, mut owned) = (Vec::new(), Vec::new());
        for (slot, writes) in access {
            match &homes[slot] {
                Some(Home::Variable(id)) => variables.push((slot, *id, writes)),
                _ => owned.push((slot, homes[slot].take().expect("a temporary belongs to one task"))),
            }
        }
        let (versions, table) = (vec![0; homes.len()], Vec::with_capacity(homes.len()));
        Group { sweep, steps, variables, owned, versions, table, shape: Vec::new(), output: Output::default() }
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn has_steps(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Runs the steps that many times. `lend` is given a function to call for each of `variables`, with its slot, its
    /// buffer, and whether something else has changed it since the last run.
    pub fn run<'a>(
        &'a mut self,
        rounds: u64,
        lend: impl FnOnce(&mut dyn FnMut(Slot, Operand<'a>, bool)),
    ) -> Result<(), Halt> {
        let Group { steps, sweep, owned, versions, table: spare, shape, output, .. } = self;
        let mut table = recycle(std::mem::take(spare));
        let unused: &Buffer = &UNUSED;
        table.resize_with(versions.len(), || Operand::Read(unused));
        for (slot, home) in owned {
            match home {
                Home::Temporary(buffer) => table[*slot] = Operand::Write(buffer),
                Home::Initial(buffer) => table[*slot] = Operand::Read(buffer),
                Home::Variable(_) => {}
            }
        }
        lend(&mut |slot, operand, has_changed| {
            table[slot] = operand;
            versions[slot] += u64::from(has_changed);
        });
        let mut machine = Machine { table: &mut table, versions, output, shape, totals: None };
        let result = match sweep {
            Some(sweep) => machine.sweep(sweep, steps, rounds),
            None => (0..rounds).try_for_each(|_| machine.run(steps)),
        };
        *spare = recycle(table);
        result
    }

    /// The buffer of a slot that is not a variable's.
    pub fn home(&mut self, slot: Slot) -> Option<&mut Home> {
        self.owned.iter_mut().find(|(owned, _)| *owned == slot).map(|(_, home)| home)
    }
}

/// An empty list in the same memory, for borrows of another lifetime.
fn recycle<'a>(mut table: Vec<Operand<'_>>) -> Vec<Operand<'a>> {
    table.clear();
    table.into_iter().map(|_| unreachable!()).collect()
}
