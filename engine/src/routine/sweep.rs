//! Several rounds in one sweep over memory. If a round is one pass whose threads never meet, each block of threads can
//! go through all the rounds while it is in the cache. Stencils and swaps can do the same with a `Skew`.

use super::{Access, Extent, Halt, Launches, Machine, Slot, Step, access};
use crate::array::Buffer;
use crate::device::{Device, Operand, Pass, PassFault, Skew};

/// Of a lone pass.
const MOST_ROUNDS: usize = 1024;

/// Gives a slot's buffer, whose shape never changes, and whether it is constant.
type Operands<'a, 'b> = &'a dyn Fn(Slot) -> (&'b Buffer, bool);

pub(crate) enum Sweep {
    Straight,
    Skewed(Skew),
}

impl Sweep {
    /// There is one if the steps are passes, swaps, arguments that no round changes, and perhaps the count of rounds.
    /// Without `operand` it is never skewed.
    pub fn new<'a>(steps: &[&Step], device: &Device, operand: Option<Operands<'_, 'a>>) -> Option<Sweep> {
        let touched = |steps: &mut dyn Iterator<Item = &&Step>| {
            steps.flat_map(|step| access(std::slice::from_ref(step))).fold(Access::new(), |mut all, (slot, writes)| {
                *all.entry(slot).or_default() |= writes;
                all
            })
        };
        let changing = touched(&mut steps.iter().filter(|step| !matches!(step, Step::Cached { .. })));
        let (body, counter) = match steps {
            [body @ .., Step::Count(counter)] => (body, Some(counter)),
            _ => (steps, None),
        };
        let (mut passes, mut swaps) = (Vec::new(), Vec::new());
        for step in body {
            match step {
                // A job may talk to shards that do not skew, so it must keep its place among the launches.
                Step::Cached { .. } if has_job(step) => return None,
                Step::Cached { inputs, .. } if inputs.iter().all(|slot| changing.get(slot) != Some(&true)) => {}
                Step::Sharded(launch) => passes.push(launch.whole()?),
                Step::Swap(first, second) => swaps.push([*first, *second]),
                Step::Launch(pass)
                    if let Launches { launches, extent: Extent::Fixed(shape), device: None, .. } = &**pass =>
                {
                    passes.push((&launches[..], &shape[..]));
                }
                _ => return None,
            }
        }
        let mut launches = passes.iter().flat_map(|(launches, _)| *launches);
        if counter.is_some_and(|counter| touched(&mut body.iter()).contains_key(counter))
            || !launches.all(|launch| device.can_fuse(&[], launch))
        {
            return None;
        }
        match (&passes[..], body) {
            ([(launches, _)], [.., Step::Launch(_)]) if swaps.is_empty() => {
                launches.iter().all(|launch| device.can_fuse(launches, launch)).then_some(Sweep::Straight)
            }
            _ => Skew::new(&passes, &swaps, operand?, device.threads()).map(Sweep::Skewed),
        }
    }
}

fn has_job(step: &Step) -> bool {
    matches!(step, Step::Job(_)) || step.nested().any(has_job)
}

impl Machine<'_, '_> {
    /// Runs that many rounds of the steps that the sweep was made for.
    pub fn sweep(&mut self, sweep: &Sweep, steps: &mut [Step], mut rounds: u64) -> Result<(), Halt> {
        let counter = if let Some(Step::Count(slot)) = steps.last() { Some(*slot) } else { None };
        let body = steps.len() - usize::from(counter.is_some());
        let most = if let Sweep::Skewed(skew) = sweep { skew.rounds } else { MOST_ROUNDS };
        while rounds > 0 {
            // Sweeps of equal length leave no short one at the end.
            let count = rounds.div_ceil(rounds.div_ceil(most as u64)) as usize;
            let result = match (sweep, &mut steps[..body]) {
                (Sweep::Straight, [arguments @ .., Step::Launch(pass)]) => {
                    self.run(arguments)?;
                    self.launch(pass, count)
                }
                (Sweep::Skewed(skew), steps) if count > 1 => self.skewed(skew, steps, count),
                (_, steps) => self.run(steps).map_err(|halt| (0, halt)),
            };
            if let Some(counter) = counter {
                let done = result.as_ref().map_or_else(|(round, _)| *round, |()| count);
                self.set_integer(counter, self.integer(counter) + done as i64);
            }
            result.map_err(|(_, halt)| halt)?;
            rounds -= count as u64;
        }
        Ok(())
    }

    fn skewed(&mut self, skew: &Skew, steps: &mut [Step], rounds: usize) -> Result<(), (usize, Halt)> {
        // The swaps happen at once, and each launch only notes the memory that it will run on.
        for round in 0..rounds {
            for step in steps.iter_mut() {
                if let Step::Launch(pass) = step {
                    pass.writes.iter().for_each(|&slot| self.versions[slot] += 1);
                }
                let outcome = match compiled(step, self.table) {
                    Some(Pass::Cpu(pass)) => pass.bind_round(round, self.table).map_err(Halt::Failed),
                    _ => self.run(std::slice::from_mut(step)),
                };
                outcome.map_err(|halt| (0, halt))?;
            }
        }
        let passes = steps.iter_mut().filter_map(|step| match compiled(step, self.table)? {
            Pass::Cpu(pass) => Some(&*pass),
            _ => None,
        });
        let fault = skew.run(&passes.collect::<Vec<_>>(), rounds).err();
        if steps.iter().any(|step| matches!(step, Step::Sharded(_))) {
            return self.finish_edges(skew, steps, rounds, fault);
        }
        let Some(PassFault { launch, error }) = fault else { return Ok(()) };
        let notes =
            steps.iter().filter_map(|step| if let Step::Launch(pass) = step { Some(&pass.notes) } else { None });
        let notes: Vec<_> = notes.flatten().collect();
        let error = notes[launch % notes.len()].iter().fold(error, |error, note| error.map(|error| error.note(note)));
        Err((launch / notes.len(), Halt::Failed(error)))
    }

    /// Takes a slab through the rounds again, for the rows that need halos. Its messages are those of a shard that does not
    /// skew, so shards need not agree on whether to.
    fn finish_edges(
        &mut self,
        skew: &Skew,
        steps: &mut [Step],
        rounds: usize,
        mut fault: Option<PassFault>,
    ) -> Result<(), (usize, Halt)> {
        for _ in 0..rounds {
            let mut swaps = steps.iter_mut().rev().filter(|step| matches!(step, Step::Swap(..)));
            swaps.try_for_each(|swap| self.run(std::slice::from_mut(swap))).map_err(|halt| (0, halt))?;
        }
        let mut turn = 0;
        for round in 0..rounds {
            for step in steps.iter_mut() {
                let outcome = if let Step::Sharded(launch) = step {
                    let error = fault.take_if(|fault| fault.launch == turn).map(|fault| fault.error);
                    let ahead = launch.ahead(skew.rows_in_turn(turn), error);
                    turn += 1;
                    self.sharded(launch, Some(ahead))
                } else {
                    self.run(std::slice::from_mut(step))
                };
                outcome.map_err(|halt| (round, halt))?;
            }
        }
        Ok(())
    }
}

fn compiled<'a>(step: &'a mut Step, table: &mut [Operand<'_>]) -> Option<&'a mut Pass> {
    match step {
        Step::Launch(launches) => launches.pass.as_mut(),
        Step::Sharded(launch) => Some(launch.local_pass(table)),
        _ => None,
    }
}
