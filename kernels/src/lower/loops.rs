//! Loops: unrolled where that pays, and otherwise turned into do-while loops.

use rustc_hash::FxHashSet;

use super::large::is_large;
use super::sparse::Row;
use super::storage::Root;
use super::{Flow, Leaf, Lowerer};
use crate::check::tree::{Adapter, Expr, Header, Loop, Pattern, Source};
use crate::diagnostic::Result;
use crate::ir::{Binary, Compare, Piece, Value};
use crate::types::{Scalar, Type};

/// The limits on unrolling a loop.
#[derive(Clone, Copy)]
struct Unrolling {
    iterations: u64,
    instructions: usize,
}

const UNROLL: Unrolling = Unrolling { iterations: 16, instructions: 400 };
/// For a user's loop that indexes a table or a local array, which unrolling turns into constants and registers.
const UNROLL_INDEXING: Unrolling = Unrolling { iterations: 64, instructions: 4000 };
/// For a built-in's loop, unless it has large values. Up to `ALWAYS_UNROLLED` iterations it has no limit.
const UNROLL_BUILT_IN: Unrolling = Unrolling { iterations: 64, instructions: 1000 };
const ALWAYS_UNROLLED: u64 = 8;

/// What a `for` loop iterates over.
struct Walk {
    start: Start,
    /// The maps from a position in each adapter to the position in what it adapts, innermost first.
    steps: Vec<Step>,
    is_not_empty: Value,
    /// The final position.
    last: Value,
}

enum Start {
    Number(Value),
    Items(super::Place),
    Row(Row),
}

enum Step {
    Mirror(Value),
    Scale(Value),
    Enumerate,
}

impl Lowerer<'_> {
    pub(super) fn repeat(&mut self, the_loop: &Loop, ty: &Type) -> Flow<Vec<Leaf>> {
        match &the_loop.header {
            Header::Forever => {
                self.target(ty, |this| this.rolled(the_loop, None, |this, _| this.iteration(&the_loop.body)))
            }
            Header::While(condition) => self.target(ty, |this| {
                let first = this.scalar(condition)?;
                this.when(first, |this| {
                    this.rolled(the_loop, None, |this, _| this.iteration(&the_loop.body)).map(drop)
                })?;
                Ok(Vec::new())
            }),
            Header::For { pattern, source, adapters } => {
                let walk = self.walk(source, adapters)?;
                self.target(ty, |this| {
                    this.when(walk.is_not_empty, |this| this.counted(the_loop, pattern, &walk))?;
                    Ok(Vec::new())
                })
            }
        }
    }

    /// One iteration, which is the scope that `continue` leaves.
    fn iteration(&mut self, body: &Expr) -> Result<()> {
        self.scope(&Type::unit(), |this| this.expr(body)).map(drop)
    }

    fn walk(&mut self, source: &Source, adapters: &[Adapter]) -> Flow<Walk> {
        let (start, is_not_empty, mut last) = match source {
            Source::Range { start, end, inclusive } => {
                let (start, end) = (self.scalar(start)?, self.scalar(end)?);
                let ty = self.builder.ty(start);
                let distance = self.builder.binary(Binary::Sub, end, start);
                let distance = self.builder.binary_with(Binary::Sub, distance, !inclusive);
                let distance = self.cast(distance, ty.unsigned());
                let last = self.cast(distance, if ty.size() == 8 { Scalar::U64 } else { Scalar::U32 });
                let is_not_empty = self.builder.compare(if *inclusive { Compare::Le } else { Compare::Lt }, start, end);
                (Start::Number(start), is_not_empty, last)
            }
            Source::Row(row) => {
                let row = self.row(row)?;
                let count = self.builder.binary(Binary::Sub, row.end, row.start);
                let last = self.builder.binary_with(Binary::Sub, count, 1);
                let is_not_empty = self.builder.compare(Compare::Lt, row.start, row.end);
                (Start::Row(row), is_not_empty, self.cast(last, Scalar::U32))
            }
            Source::Items(items) => {
                let ty = self.ty(items);
                let leaves = self.expr(items)?;
                let len = ty.repeated_part().map_or(0, |(_, len)| len);
                let is_not_empty = self.builder.boolean(len > 0);
                let last = self.builder.integer(Scalar::U32, len.max(1) - 1);
                (Start::Items(self.temporary(items, &leaves)?), is_not_empty, last)
            }
        };
        let mut steps = Vec::new();
        for adapter in adapters {
            steps.push(match adapter {
                Adapter::Reverse => Step::Mirror(last),
                Adapter::Enumerate => Step::Enumerate,
                Adapter::StepBy(step) => {
                    let span = step.span;
                    let step = self.scalar(step)?;
                    self.at(span);
                    let step_type = self.builder.ty(step);
                    let counter_type = self.builder.ty(last);
                    let zero = self.builder.constant(step_type, 0);
                    let is_positive = self.builder.compare(Compare::Lt, zero, step);
                    let text = vec![Piece::Text("`step_by` needs a positive step, not ".into()), self.hole(step)];
                    self.check(is_positive, text, vec![step]);
                    let most = *counter_type.range().end().min(step_type.range().end());
                    let step = self.builder.binary_with(Binary::Min, step, most);
                    let step = self.cast(step, counter_type);
                    last = self.builder.binary(Binary::Div, last, step);
                    Step::Scale(step)
                }
            });
        }
        Ok(Walk { start, steps, is_not_empty, last })
    }

    fn item(&mut self, walk: &Walk, mut position: Value) -> Result<Vec<Leaf>> {
        let mut item = Vec::new();
        for step in walk.steps.iter().rev() {
            match *step {
                Step::Mirror(last) => position = self.builder.binary(Binary::Sub, last, position),
                Step::Scale(step) => position = self.builder.binary(Binary::Mul, position, step),
                Step::Enumerate => item.push(Leaf::Scalar(self.cast(position, Scalar::I32))),
            }
        }
        match &walk.start {
            Start::Number(start) => {
                let offset = self.cast(position, self.builder.ty(*start));
                let number = self.builder.binary(Binary::Add, *start, offset);
                let first = self.builder.bits(*start).map(|bits| self.builder.ty(*start).to_integer(bits));
                if let (Some(first @ 0..), Some(last), []) = (first, self.builder.bits(walk.last), &walk.steps[..]) {
                    self.loop_bounds.insert(number, first + i128::from(last));
                }
                item.push(Leaf::Scalar(number));
            }
            Start::Row(row) => {
                let offset = self.cast(position, Scalar::I32);
                let position = self.builder.binary(Binary::Add, row.start, offset);
                item.extend(self.row_item(row, position)?);
            }
            Start::Items(items) => {
                self.computed_indices += usize::from(self.may_be_in_registers(items));
                let place = self.index(items.clone(), position);
                item.extend(self.read(&place)?);
            }
        }
        Ok(item)
    }

    fn counted(&mut self, the_loop: &Loop, pattern: &Pattern, walk: &Walk) -> Flow<()> {
        let iteration = |this: &mut Self, position: Value| {
            let item = this.item(walk, position)?;
            this.bind(pattern, &item)?;
            this.iteration(&the_loop.body)
        };
        let address = std::ptr::from_ref(the_loop).addr();
        if let Some(last) = self.builder.bits(walk.last) {
            let limits = self.unrolling_limits(last);
            let may_fit = limits.is_none_or(|[_, most]| last < most.iterations && !self.rolled.contains(&address));
            if may_fit && self.unrolled(last, self.builder.ty(walk.last), limits, iteration)? {
                return Ok(());
            }
            self.rolled.extend(may_fit.then_some(address));
        }
        self.rolled(the_loop, Some(walk.last), |this, counter| iteration(this, counter.unwrap_or(walk.last))).map(drop)
    }

    /// The unrolling limits if the body turns out not to index anything, and if it does. `None` means no limit.
    fn unrolling_limits(&self, last: u64) -> Option<[Unrolling; 2]> {
        let body = &self.frame().body;
        let holds_large = |ty: &Type| if let Type::Mut(target) = ty { is_large(target) } else { is_large(ty) };
        let makes_constant =
            || self.frames.iter().any(|frame| self.instances.items.function(frame.key.function).is_constant);
        let limits = match self.frame().builtin {
            _ if last == 0 => return None,
            false => return Some([UNROLL, UNROLL_INDEXING]),
            true if body.types.iter().any(holds_large) => UNROLL,
            true if last < ALWAYS_UNROLLED => return None,
            true => UNROLL_BUILT_IN,
        };
        (!makes_constant()).then_some([limits; 2])
    }

    /// Unrolls the loop, or rolls back and returns false if that grows too large.
    fn unrolled(
        &mut self,
        last: u64,
        ty: Scalar,
        limits: Option<[Unrolling; 2]>,
        iteration: impl Fn(&mut Self, Value) -> Result<()>,
    ) -> Result<bool> {
        let checkpoint = self.builder.checkpoint();
        let mark = self.mark();
        let size = self.builder.size();
        let indices = self.computed_indices;
        for position in 0..=last {
            let is_running = self.is_running();
            let counter = self.builder.constant(ty, position);
            self.when(is_running, |this| this.resume().and_then(|()| Ok(iteration(this, counter)?)))?;
            let Some(most) = limits.map(|limits| limits[usize::from(self.computed_indices > indices)]) else {
                continue;
            };
            let expected = (self.builder.size() - size) * (last + 1) as usize / (position + 1) as usize;
            if last >= most.iterations || expected > most.instructions {
                self.builder.roll_back(checkpoint);
                self.undo(mark);
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The slots that the loop may both read and change: those of the mutable variables that it mentions, directly or
    /// through references, which is also how closures hold them.
    fn carried_slots(&mut self, the_loop: &Loop) -> Vec<usize> {
        let frame = self.frame();
        let mut mentioned = frame.body.mentions[the_loop.mentions.clone()].to_vec();
        mentioned.sort_unstable();
        mentioned.dedup();
        let declared = mentioned.into_iter().filter(|&id| id < the_loop.first_local);
        let mut open: Vec<_> =
            declared.filter_map(|id| Some((frame.locals[id].as_ref()?, frame.body.mutable[id]))).collect();
        let mut slots = Vec::new();
        let mut followed = FxHashSet::default();
        while let Some((place, is_mutable)) = open.pop() {
            let Root::Slots(all) = &place.root else { continue };
            for slot in all.range.clone() {
                match self.slots[slot] {
                    Leaf::Scalar(_) if is_mutable => slots.push(slot),
                    Leaf::Reference(index) if followed.insert(index) => {
                        open.push((&self.references[index], !self.read_only.contains(&index)))
                    }
                    _ => {}
                }
            }
        }
        slots.sort_unstable();
        slots.dedup();
        *self.steps += slots.len();
        slots
    }

    fn rolled(
        &mut self,
        the_loop: &Loop,
        last: Option<Value>,
        iteration: impl FnOnce(&mut Self, Option<Value>) -> Result<()>,
    ) -> Flow<Vec<Leaf>> {
        let slots = self.carried_slots(the_loop);
        let span = self.builder.span;
        let mark = self.open(None)?;
        let start = self.views.loop_start();
        let mut carried = Vec::new();
        for &slot in &slots {
            let init = self.scalars(&self.slots[slot..=slot])?[0];
            let arg = self.builder.value(self.builder.ty(init));
            self.set_slot(slot, Leaf::Scalar(arg));
            carried.push([init, arg, arg]);
        }
        let counter = last.map(|last| self.builder.value(self.builder.ty(last)));
        iteration(self, counter)?;
        let again = self.goes_on(the_loop)?;
        let region = self.builder.close();
        self.check_views_round_loop(start);

        // The flags and values of jumps change too, but only in the final iteration, so the body never reads their
        // arguments.
        let mut all_slots = slots.clone();
        for (slot, next) in self.undo(mark) {
            let next = self.scalars(&[next])?[0];
            if let Ok(position) = slots.binary_search(&slot) {
                carried[position][2] = next;
            } else {
                let ty = self.builder.ty(next);
                carried.push([self.builder.constant(ty, 0), self.builder.value(ty), next]);
                all_slots.push(slot);
            }
        }
        self.builder.span = span;
        let results = self.builder.finish_loop(region, last.zip(counter), again, &carried);
        all_slots.into_iter().zip(results).for_each(|(slot, value)| self.set_slot(slot, Leaf::Scalar(value)));
        Ok(Vec::new())
    }

    fn goes_on(&mut self, the_loop: &Loop) -> Result<Value> {
        let is_running = self.is_running();
        let Header::While(condition) = &the_loop.header else { return Ok(is_running) };
        let holds = self.region(|this| {
            this.resume()?;
            this.expr(condition)
        })?;
        let is_running = self.is_running();
        match holds.as_deref() {
            Some(&[Leaf::Scalar(holds)]) => Ok(self.builder.binary(Binary::And, is_running, holds)),
            _ => Ok(self.builder.boolean(false)),
        }
    }
}
