//! Branch prediction for conditions that only a GPU knows, from their outcomes so far.

use std::collections::BTreeSet;

use weft_kernels::Type;

use crate::device::{MOST_STORED, MOST_SWAPPED, thread_count};
use crate::ops;
use crate::program::{Call, Condition, Extent, If, Instruction, Kind, Slot, SlotInfo, access, walk};

/// Work is counted in threads, and recording a launch costs as much as this many.
pub(super) const LAUNCH: u64 = 1 << 16;
/// Limits on the work of a predicated `if`, since a skipped launch still starts its threads. It may waste about as much
/// as a wait costs, or an eighth of that until it is known to be unpredictable.
const MOST_PREDICATED: u64 = 64 * LAUNCH;
const CHEAP: u64 = MOST_PREDICATED / 8;

/// A condition is unpredictable if `SHORT_STREAKS` streaks in a row are shorter than `SHORT_STREAK`.
const SHORT_STREAKS: u32 = 3;
const SHORT_STREAK: u32 = 64;
/// Predication hides the outcomes, and with them the launches' times, so it pauses after this many runs.
const PREDICATED_RUNS: u32 = 1024;
/// The outcomes that the host sees before it predicates a cheap `if`.
const FIRST_OUTCOMES: u32 = 2;
/// The number of pending guesses doubles up to this, and then grows by half.
const DOUBLING: u32 = 16;

/// When an `if` may be predicated.
#[derive(Clone, Copy, Default, PartialEq)]
enum Predication {
    #[default]
    Never,
    IfErratic,
    Always,
}

#[derive(Default)]
pub(crate) struct Predictor {
    /// The outcome to guess. For a loop, that it continues.
    pub(super) usual: bool,
    is_loop: bool,
    /// How many times in a row it has had that outcome, and the lengths of the previous two such streaks.
    streak: u32,
    earlier: [u32; 2],
    /// The guesses that the GPU has yet to confirm.
    pub(super) pending: u32,
    predication: Predication,
    /// The number of outcomes seen since it was last predicated.
    outcomes: u32,
    short_streaks: u32,
    predicated_runs_left: u32,
}

impl Predictor {
    /// How many guesses may be pending: as many as earlier streaks predict, and beyond that a fraction of the current
    /// streak. A wrong guess then wastes a bounded fraction of the work, and a loop of `n` iterations takes about
    /// `log n` waits.
    pub(super) fn allowance(&self) -> u32 {
        let promised = self.earlier[0].min(self.earlier[1]);
        match self.streak.checked_sub(promised) {
            None => promised - self.streak,
            Some(beyond) => beyond.min(DOUBLING).max(beyond / 2).max(self.streak / 8),
        }
    }

    pub(super) fn record(&mut self, outcome: bool) {
        self.outcomes = self.outcomes.saturating_add(1);
        if outcome == self.usual {
            self.streak = self.streak.saturating_add(1);
            return;
        }
        self.short_streaks = if self.streak < SHORT_STREAK { self.short_streaks.saturating_add(1) } else { 0 };
        if self.streak == 0 && !self.is_loop {
            self.usual = outcome;
            self.streak = 1;
            self.earlier = [0, 0];
        } else {
            let before = if self.earlier == [0, 0] { self.streak } else { self.earlier[0] };
            self.earlier = [self.streak, before];
            self.streak = 0;
        }
    }

    /// Whether to predicate this run of an `if`.
    pub(super) fn predicates(&mut self) -> bool {
        let is_worthwhile = match self.predication {
            Predication::Never => false,
            Predication::IfErratic => self.short_streaks >= SHORT_STREAKS,
            Predication::Always => self.outcomes >= FIRST_OUTCOMES,
        };
        if is_worthwhile {
            self.outcomes = 0;
            self.short_streaks = 0;
            self.predicated_runs_left = PREDICATED_RUNS;
        }
        let predicates = self.predicated_runs_left > 0;
        self.predicated_runs_left -= u32::from(predicates);
        predicates
    }

    /// Called after a predicated run that had to wait anyway.
    pub(super) fn stop_predicating(&mut self) {
        self.predicated_runs_left = 0;
        self.predication = Predication::IfErratic;
    }
}

/// The initial predictor of each instruction that tests a `bool`, with its number.
pub(super) fn predictors(body: &[Instruction], slots: &[SlotInfo]) -> Vec<(usize, Predictor)> {
    // The host must assume that a predicated write happened, so it might rebuild a grid or a tree for nothing.
    let mut watched = BTreeSet::<Slot>::new();
    walk(body, &mut |instruction| {
        if let Kind::If(If { condition: Condition::Changed(inputs), .. }) = &instruction.kind
            && instruction.any(&|inner| matches!(inner.kind, Kind::Call(_)))
        {
            watched.extend(inputs);
        }
    });
    let writes_watched = |it: &Instruction| access([it]).iter().any(|(slot, &writes)| writes && watched.contains(slot));
    let mut predictors = Vec::new();
    walk(body, &mut |instruction| {
        let predictor = match &instruction.kind {
            Kind::Loop(_) => Predictor { usual: true, is_loop: true, ..Predictor::default() },
            Kind::Stop(_) => Predictor::default(),
            Kind::If(If { condition: Condition::True(_) | Condition::False(_), .. }) => {
                let predication = match predicated_work(instruction, slots) {
                    None => Predication::Never,
                    Some(work) if work <= CHEAP && !writes_watched(instruction) => Predication::Always,
                    Some(_) => Predication::IfErratic,
                };
                Predictor { predication, ..Predictor::default() }
            }
            _ => return,
        };
        predictors.push((instruction.number, predictor));
    });
    predictors
}

/// The work of recording a whole instruction. `None` if the GPU cannot skip it, or if the work is too much.
fn predicated_work(instruction: &Instruction, slots: &[SlotInfo]) -> Option<u64> {
    let bytes = |slot: Slot| {
        let info = &slots[slot];
        (info.shape.known().is_some() && info.ty != Type::String).then(|| info.len().saturating_mul(info.ty.size()))
    };
    let inner = || -> Option<u64> { instruction.blocks().flatten().map(|it| predicated_work(it, slots)).sum() };
    let work = match &instruction.kind {
        Kind::Launch(group) if !group.prints() => launch_work(&group.extent),
        Kind::Call(call) if is_copy(call) => {
            // Such a flag stands for a `break` or a `return`. Speculating instead keeps it on the host for the tests
            // that follow.
            let output = &slots[call.outputs[0]];
            let is_flag = output.is_temporary() && output.ty == Type::BOOL;
            bytes(call.outputs[0]).filter(|&bytes| bytes <= MOST_STORED && !is_flag).map(|_| LAUNCH)?
        }
        Kind::Swap(first, _) => LAUNCH + bytes(*first).filter(|&bytes| bytes <= MOST_SWAPPED)? as u64 / 4,
        Kind::If(_) => inner()?,
        Kind::Loop(it) if it.tests().next().is_none() => {
            let limit = slots[it.limit].value.as_ref()?.as_slice::<i64>().ok()?[0];
            inner()?.saturating_mul(u64::try_from(limit).ok()?)
        }
        _ => return None,
    };
    (work <= MOST_PREDICATED).then_some(work)
}

pub(super) fn launch_work(extent: &Extent) -> u64 {
    match extent {
        Extent::Fixed(shape) => LAUNCH.saturating_add(thread_count(shape) as u64),
        Extent::Varying { .. } => 4 * LAUNCH,
    }
}

pub(super) fn is_copy(call: &Call) -> bool {
    (&*call.operation as &dyn std::any::Any).is::<ops::Copy>()
}
