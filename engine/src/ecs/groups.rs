//! Divides a program into groups of entries, each of which becomes one system.

use crate::device::{Device, Devices};
use crate::error::Result;
use crate::exec::{Code, Cost, Executable, Meter};
use crate::program::{Access, Instruction, Kind, Program, SlotInfo, access, conflict};

/// An entry with at least this many nanoseconds of work gets a system of its own.
const HEAVY: u64 = 20_000;
/// The nanoseconds of work above which it pays to run a system on another thread, which costs some microseconds.
const WORTH_A_THREAD: u64 = 200_000;
/// A system's overhead for each slot of the program, in nanoseconds, with a wide margin.
const COST_OF_A_SLOT: u64 = 100;

pub(crate) struct Groups {
    /// In program order. The last holds the program's result.
    pub(super) executables: Vec<Executable>,
    /// Whether some groups are worth running in parallel.
    pub(super) side_by_side: bool,
    /// The rows of its profile, if it has one.
    pub meters: Vec<Meter>,
}

/// The position of a group's first instruction, and its cost if it is one heavy entry.
type Start = (usize, Option<Cost>);

impl Groups {
    /// Compiles a program whose passes have run, for one of `devices`.
    pub fn new(mut program: Program, device: &Device, devices: &Devices, is_profiled: bool) -> Result<Groups> {
        let mut code = Code::new(&mut program, device)?;
        let meters = if is_profiled { code.profile() } else { Vec::new() };
        // Some programs must stay one system. Shards must run every instruction in the same order, and see the same
        // changes between them. Speculation on a GPU works within one system, which then runs many steps.
        let is_one = device.communicator().is_some()
            || device.takes_orders()
            || code.blocking.is_some()
            || code.body.is_empty()
            || program.result.is_some();
        let starts = if is_one { vec![(0, None)] } else { starts(&code, &program.slots) };
        let counter =
            if let Some(Instruction { kind: Kind::Count(slot), .. }) = code.body.last() { Some(*slot) } else { None };

        let mut codes: Vec<Code> = starts[1..].iter().rev().map(|(position, _)| code.split_off(*position)).collect();
        codes.push(code);
        codes.reverse();
        let mut accesses: Vec<Access> = codes.iter().map(|code| access(&code.body)).collect();
        for (code, access) in codes.iter().zip(&mut accesses) {
            // Every group accesses the step counter, which orders it after the test that ends the run and before the
            // increment.
            if let Some(counter) = counter {
                *access.entry(counter).or_default() |= code.body.iter().any(|it| matches!(it.kind, Kind::Stop(_)));
            }
        }
        accesses.last_mut().zip(program.result).map(|(last, slot)| last.entry(slot).or_default());
        let wants_thread = |cost: &Cost| cost.serial >= WORTH_A_THREAD && cost.serial > cost.parallel;
        let wanting: Vec<bool> = starts.iter().map(|(_, cost)| cost.as_ref().is_some_and(wants_thread)).collect();
        let side_by_side = device.threads() > 1 && !devices.has_gpu() && any_independent(&accesses, &wanting);

        let groups = codes.into_iter().zip(accesses);
        let executables = groups.map(|(code, access)| Executable::new(code, access, &program.slots, device));
        Ok(Groups { executables: executables.collect::<Result<_>>()?, side_by_side, meters })
    }
}

/// Each heavy entry is a group, and so is each run of light ones.
fn starts(code: &Code, slots: &[SlotInfo]) -> Vec<Start> {
    let heavy = HEAVY.max(COST_OF_A_SLOT * slots.len() as u64);
    let cuts = possible_cuts(&code.body, slots);
    let mut starts: Vec<Start> = Vec::new();
    for range in cuts.windows(2) {
        let cost = code.cost(&code.body[range[0]..range[1]], slots);
        let cost = Some(cost).filter(|cost| cost.serial.saturating_add(cost.parallel) >= heavy);
        if cost.is_some() || starts.last().is_none_or(|(_, cost)| cost.is_some()) {
            starts.push((range[0], cost));
        }
    }
    // Merge the step counter into the only other group, so that one call can run many steps.
    if let [_, (position, _)] = starts[..]
        && matches!(code.body[position..], [Instruction { kind: Kind::Count(_), .. }])
    {
        starts.pop();
    }
    starts
}

/// The positions where the body may be cut: both ends, and between any two entries where no temporary is live.
fn possible_cuts(body: &[Instruction], slots: &[SlotInfo]) -> Vec<usize> {
    let accesses: Vec<Access> = body.iter().map(|instruction| access([instruction])).collect();
    let mut last_use = vec![0; slots.len()];
    for (position, access) in accesses.iter().enumerate() {
        access.keys().filter(|&&slot| slots[slot].is_temporary()).for_each(|&slot| last_use[slot] = position);
    }
    let mut cuts = vec![0];
    let mut spanned = 0;
    for (position, access) in accesses.iter().enumerate() {
        if position > spanned && body[position].origin.entry != body[position - 1].origin.entry {
            cuts.push(position);
        }
        spanned = access.keys().map(|&slot| last_use[slot]).fold(spanned, usize::max);
    }
    cuts.push(body.len());
    cuts
}

/// Whether some two of the marked groups are independent: no chain of conflicts orders them.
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
