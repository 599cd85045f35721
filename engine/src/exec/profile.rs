//! Profiling: times instructions as they run, without changing the schedule. Instructions that run as one share a row.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use weft_kernels::emit::llvm::slow_lines;

use super::state::State;
use crate::array::element_count;
use crate::device::{Operand, Role};
use crate::program::{Blocking, Extent, Instruction, Kind, Label, Launches, Slot, walk};

/// A row of a profile.
#[derive(Clone)]
pub(crate) struct Meter {
    pub name: String,
    pub notes: Vec<String>,
    totals: Arc<Mutex<Totals>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub runs: u64,
    pub time: Duration,
    pub elements: u64,
    pub bytes: u64,
    pub solver_iterations: u64,
}

/// Links an instruction to its row.
pub(super) struct Probe {
    totals: Arc<Mutex<Totals>>,
    /// Only the last instruction of a row counts the row's runs.
    counts_runs: bool,
}

impl Meter {
    pub fn totals(&self) -> MutexGuard<'_, Totals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Replaces a stage's meters after it has been recompiled. Rows that still exist keep their totals.
    pub fn carry_over(meters: &mut Vec<Meter>, new: Vec<Meter>) {
        let mut old = std::mem::replace(meters, new);
        for meter in meters {
            if let Some(index) = old.iter().position(|old| old.name == meter.name) {
                *meter.totals() = *old.remove(index).totals();
            }
        }
    }
}

impl Probe {
    pub fn add_solver_iterations(&self, iterations: u64) {
        if iterations > 0 {
            self.totals.lock().unwrap_or_else(PoisonError::into_inner).solver_iterations += iterations;
        }
    }

    /// `varying` is the shape of a launch whose extent is not fixed.
    pub fn record(
        &self,
        instruction: &Instruction,
        runs: u64,
        start: Option<Instant>,
        varying: &[usize],
        table: &[Operand<'_>],
    ) {
        let time = start.map(|start| start.elapsed()).unwrap_or_default();
        let mut totals = self.totals.lock().unwrap_or_else(PoisonError::into_inner);
        totals.time += time;
        totals.runs += runs * u64::from(self.counts_runs);
        let Kind::Launch(group) = &instruction.kind else { return };
        let mut slots: SmallVec<[Slot; 16]> =
            group.launches.iter().flat_map(|launch| &launch.arguments).copied().collect();
        slots.sort_unstable();
        slots.dedup();
        let buffers = slots.into_iter().map(|slot| table[slot].buffer());
        totals.bytes += runs * buffers.map(|buffer| (buffer.len() * buffer.element_size()) as u64).sum::<u64>();
        let shape = if let Extent::Fixed(shape) = &group.extent { shape } else { varying };
        totals.elements += runs * element_count(shape).unwrap_or(0) as u64;
    }
}

/// A union-find over labels in program order. Each set is represented by its first label.
#[derive(Default)]
struct Rows<'a> {
    labels: Vec<&'a Label>,
    positions: HashMap<*const Label, usize>,
    parents: Vec<usize>,
    notes: Vec<(usize, String)>,
}

impl<'a> Rows<'a> {
    fn add(&mut self, label: &'a Label) -> usize {
        *self.positions.entry(label).or_insert_with(|| {
            self.parents.push(self.labels.len());
            self.labels.push(label);
            self.labels.len() - 1
        })
    }

    fn first(&self, mut position: usize) -> usize {
        while self.parents[position] != position {
            position = self.parents[position];
        }
        position
    }

    fn join(&mut self, one: usize, other: usize) {
        let [one, other] = [one, other].map(|position| self.first(position));
        self.parents[one.max(other)] = one.min(other);
    }

    fn add_launches(&mut self, row: usize, group: &'a Launches) {
        for label in &group.fused_labels {
            let other = self.add(label);
            self.join(row, other);
        }
        self.notes.extend(group.obstacle.clone().map(|note| (row, note)));
        let kernels = group.launches.iter().filter(|launch| launch.role == Role::Kernel);
        let lines = kernels.flat_map(|launch| slow_lines(&launch.kernel));
        self.notes.extend(lines.map(|(location, note)| (row, format!("{location} {note}"))));
    }

    /// The launches and swaps of a time-skewed loop alternate on each band of rows, and cannot be timed separately.
    fn add_blocked(&mut self, body: &'a [Instruction], blocking: Option<&Blocking>) {
        let Some(Blocking::Skewed(_)) = blocking else { return };
        let work = body.iter().filter(|instruction| matches!(instruction.kind, Kind::Launch(_) | Kind::Swap(..)));
        let labels = work.filter_map(|instruction| instruction.origin.label.as_deref());
        let positions: Vec<usize> = labels.map(|label| self.add(label)).collect();
        positions.windows(2).for_each(|pair| self.join(pair[0], pair[1]));
        self.notes.extend(positions.first().zip(blocking).map(|(row, blocking)| (*row, blocking.to_string())));
    }

    fn meter(&self, row: usize, members: &[usize]) -> Meter {
        let labels = || members.iter().map(|&position| self.labels[position]);
        let name = labels().map(|label| label.name.as_str()).collect::<Vec<_>>().join(" + ");
        let entity = labels().find_map(|label| label.entity.as_ref());
        let mut notes: Vec<String> = Vec::new();
        for (_, note) in self.notes.iter().filter(|(position, _)| self.first(*position) == row) {
            notes.extend((!notes.contains(note)).then(|| note.clone()));
        }
        Meter {
            name: entity.map_or(name.clone(), |entity| format!("{name} on {entity}")),
            notes,
            totals: Arc::default(),
        }
    }
}

/// The rows of some numbered instructions, and a probe for each instruction that belongs to one.
pub(super) fn attach(
    body: &[Instruction],
    blocking: Option<&Blocking>,
    states: &[State],
) -> (Vec<Meter>, Vec<Option<Probe>>) {
    let mut rows = Rows::default();
    let mut positions = Vec::new();
    walk(body, &mut |instruction| {
        let does_work = matches!(instruction.kind, Kind::Launch(_) | Kind::Call(_) | Kind::Swap(..));
        let position = instruction.origin.label.as_deref().filter(|_| does_work).map(|label| rows.add(label));
        if let (Some(row), Kind::Launch(group)) = (position, &instruction.kind) {
            rows.add_launches(row, group);
            let is_chained = matches!(states[instruction.number], State::Chained(..));
            rows.notes.extend(is_chained.then(|| (row, "arrays are reduced while they are being written".to_owned())));
        }
        positions.push(position);
    });
    rows.add_blocked(body, blocking);
    walk(body, &mut |instruction| {
        if let Kind::Loop(it) = &instruction.kind {
            rows.add_blocked(&it.body, it.blocking.as_ref());
        }
    });

    let mut members = BTreeMap::<usize, Vec<usize>>::new();
    (0..rows.labels.len()).for_each(|position| members.entry(rows.first(position)).or_default().push(position));
    let meters: BTreeMap<usize, Meter> =
        members.iter().map(|(&row, members)| (row, rows.meter(row, members))).collect();
    let numbered = || positions.iter().map(|position| position.map(|position| rows.first(position))).enumerate();
    let last: HashMap<usize, usize> = numbered().filter_map(|(number, row)| Some((row?, number))).collect();
    let probe =
        |number: usize, row: usize| Probe { totals: meters[&row].totals.clone(), counts_runs: last[&row] == number };
    let probes = numbered().map(|(number, row)| row.map(|row| probe(number, row))).collect();
    (meters.into_values().collect(), probes)
}
