//! Branches and early exits, as single-exit regions.
//!
//! Each construct that a jump can leave is a scope with a flag, which the jump sets. After anything that may have
//! jumped, the rest of the enclosing region goes into a guard: an `if` on the innermost flag, which stays open until
//! that region ends.

use rustc_hash::FxHashMap;

use super::large::is_large;
use super::storage::Variable;
use super::{Flow, Guard, Leaf, Lowerer, Mark, Scope, Stop};
use crate::diagnostic::Result;
use crate::ir::{Region, Value};
use crate::limits::CONTROL_DEPTH;
use crate::types::{Scalar, Type};

/// A closed block: its code, what it wrote to older slots, and its value unless it jumped.
struct Arm {
    region: Region,
    writes: Vec<(usize, Leaf)>,
    value: Option<Vec<Leaf>>,
}

impl Lowerer<'_> {
    pub(super) fn allocate(&mut self, leaves: impl IntoIterator<Item = Leaf>) -> usize {
        let first = self.slots.len();
        self.slots.extend(leaves);
        first
    }

    pub(super) fn set_slot(&mut self, slot: usize, leaf: Leaf) {
        if self.slots[slot] != leaf {
            self.trail.push((slot, std::mem::replace(&mut self.slots[slot], leaf)));
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { slots: self.slots.len(), trail: self.trail.len(), references: self.references.len() }
    }

    /// Undoes the writes since the mark, and returns the last value written to each slot older than it.
    pub(super) fn undo(&mut self, mark: Mark) -> Vec<(usize, Leaf)> {
        let changed = self.trail[mark.trail..].iter().map(|(slot, _)| *slot).filter(|&slot| slot < mark.slots);
        let mut writes: Vec<_> = changed.map(|slot| (slot, self.slots[slot])).collect();
        writes.sort_unstable_by_key(|(slot, _)| *slot);
        writes.dedup();
        *self.steps += writes.len();
        for (slot, earlier) in self.trail.drain(mark.trail..).rev() {
            self.slots[slot] = earlier;
        }
        self.slots.truncate(mark.slots);
        writes
    }

    pub(super) fn open(&mut self, fact: Option<(Value, bool)>) -> Result<Mark> {
        if self.builder.depth() > CONTROL_DEPTH {
            return Err(self
                .error(format!("branches, loops and early exits are nested deeper than the limit of {CONTROL_DEPTH}"))
                .help("use `match` for a long chain of cases, or a table"));
        }
        self.builder.open(fact);
        Ok(self.mark())
    }

    fn close(&mut self, mark: Mark, value: Option<Vec<Leaf>>) -> Arm {
        Arm { region: self.builder.close(), writes: self.undo(mark), value }
    }

    fn merge(&mut self, condition: Value, mark: Mark, arms: [Arm; 2]) -> Result<Option<Vec<Leaf>>> {
        let mut slots: Vec<usize> = arms.iter().flat_map(|arm| &arm.writes).map(|(slot, _)| *slot).collect();
        slots.sort_unstable();
        slots.dedup();
        let len = arms.iter().find_map(|arm| arm.value.as_ref().map(Vec::len));
        let [first, second] = [&arms[0], &arms[1]].map(|arm| {
            let writes: FxHashMap<_, _> = arm.writes.iter().copied().collect();
            let written = slots.iter().map(|slot| *writes.get(slot).unwrap_or(&self.slots[*slot]));
            written.chain(arm.value.clone().unwrap_or_else(|| vec![Leaf::Unset; len.unwrap_or(0)])).collect::<Vec<_>>()
        });
        let mut merged = Vec::new();
        let mut pairs = Vec::new();
        for pair in first.into_iter().zip(second) {
            let scalar = |leaf| if let Leaf::Scalar(value) = leaf { Some(value) } else { None };
            let only = if pair.0 == Leaf::Unset { pair.1 } else { pair.0 };
            merged.push(match only {
                Leaf::Scalar(_) => {
                    pairs.push([scalar(pair.0), scalar(pair.1)]);
                    None
                }
                Leaf::Reference(made) if made >= mark.references => return Err(self.chosen_at_run_time()),
                _ if pair.1 == only || pair.1 == Leaf::Unset => Some(only),
                _ => return Err(self.chosen_at_run_time()),
            });
        }
        let mut values = self.builder.finish_if(condition, arms.map(|arm| arm.region), &pairs).into_iter();
        let mut merged = merged.into_iter().filter_map(|leaf| leaf.or_else(|| values.next().map(Leaf::Scalar)));
        slots.into_iter().zip(&mut merged).for_each(|(slot, leaf)| self.set_slot(slot, leaf));
        Ok(len.map(|_| merged.collect()))
    }

    /// Runs `work`, and closes the guards that it opens. `None` if it certainly jumped.
    pub(super) fn region(&mut self, work: impl FnOnce(&mut Self) -> Flow<Vec<Leaf>>) -> Result<Option<Vec<Leaf>>> {
        let outer = self.guards.len();
        let mut value = match work(self) {
            Ok(value) => Some(value),
            Err(Stop::Jumped) => None,
            Err(Stop::Error(error)) => return Err(error),
        };
        for Guard { condition, mark } in self.guards.split_off(outer).into_iter().rev() {
            let taken = self.close(mark, value);
            self.builder.open(None);
            let skipped = self.close(mark, None);
            value = self.merge(condition, mark, [taken, skipped])?;
        }
        Ok(value)
    }

    /// `arm` lowers one side or the other. The caller must `resume` afterwards.
    pub(super) fn branch(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Flow<Vec<Leaf>>,
    ) -> Result<Option<Vec<Leaf>>> {
        if let Some(truth) = self.builder.truth(condition) {
            return self.region(|this| arm(this, truth));
        }
        let mark = self.mark();
        let span = self.builder.span;
        let mut lower = |truth| -> Result<Arm> {
            self.open(Some((condition, truth)))?;
            let value = self.region(|this| arm(this, truth))?;
            Ok(self.close(mark, value))
        };
        let arms = [lower(true)?, lower(false)?];
        self.builder.span = span;
        self.merge(condition, mark, arms)
    }

    /// Runs `work` only where the condition holds.
    pub(super) fn when(&mut self, condition: Value, mut work: impl FnMut(&mut Self) -> Flow<()>) -> Result<()> {
        self.branch(condition, |this, taken| if taken { work(this).map(|()| Vec::new()) } else { Ok(Vec::new()) })
            .map(drop)
    }

    /// Whether no jump has left the innermost scope.
    pub(super) fn is_running(&mut self) -> Value {
        match self.frame().scopes.last().map(|scope| self.slots[scope.flag]) {
            Some(Leaf::Scalar(has_left)) => self.builder.not(has_left),
            _ => self.builder.boolean(true),
        }
    }

    /// Continues in the threads that have not jumped.
    pub(super) fn resume(&mut self) -> Flow<()> {
        let condition = self.is_running();
        match self.builder.truth(condition) {
            Some(false) => return Err(Stop::Jumped),
            Some(true) => {}
            None => {
                let mark = self.open(Some((condition, true)))?;
                self.guards.push(Guard { condition, mark });
            }
        }
        self.set_flags(0, false);
        Ok(())
    }

    /// Resumes with the value of a region.
    pub(super) fn resume_with(&mut self, value: Option<Vec<Leaf>>) -> Flow<Vec<Leaf>> {
        let value = value.ok_or(Stop::Jumped)?;
        self.resume().map(|()| value)
    }

    fn set_flags(&mut self, first_scope: usize, truth: bool) {
        let flag = Leaf::Scalar(self.builder.constant(Scalar::Bool, truth.into()));
        for position in first_scope..self.frame().scopes.len() {
            self.set_slot(self.frame().scopes[position].flag, flag);
        }
    }

    /// Leaves the scope at that position, and those inside it, giving it a value.
    pub(super) fn jump<T>(&mut self, scope: usize, value: Vec<Leaf>) -> Flow<T> {
        self.give_value(&self.frame().scopes[scope].clone(), value, false)?;
        self.set_flags(scope, true);
        Err(Stop::Jumped)
    }

    fn give_value(&mut self, scope: &Scope, value: Vec<Leaf>, is_only_path: bool) -> Result<()> {
        if let Some(result) = &scope.result {
            return if value.is_empty() { Ok(()) } else { self.write(result, &value) };
        }
        if !is_only_path && value.iter().any(Leaf::is_stored) {
            self.hints.in_memory.insert(Variable::Results(self.body_address()));
            return Ok(());
        }
        (scope.flag + 1..).zip(value).for_each(|(slot, leaf)| self.set_slot(slot, leaf));
        Ok(())
    }

    /// Runs `work` in a scope that a jump can leave with a value of that type. If `work` gets to its end, its result is
    /// the value, unless that is empty. The caller must `resume` afterwards.
    pub(super) fn scope(&mut self, ty: &Type, work: impl FnOnce(&mut Self) -> Flow<Vec<Leaf>>) -> Result<Vec<Leaf>> {
        let is_in_memory = is_large(ty) && self.hints.in_memory.contains(&Variable::Results(self.body_address()));
        let result = is_in_memory.then(|| self.reserve_large(ty.clone())).transpose()?;
        let len = if is_in_memory { 0 } else { ty.leaf_count() };
        let has_left = Leaf::Scalar(self.builder.boolean(false));
        let flag = self.allocate(std::iter::once(has_left).chain(std::iter::repeat_n(Leaf::Unset, len)));
        let scope = Scope { flag, result };
        self.frame_mut().scopes.push(scope.clone());
        let guards = self.guards.len();
        self.region(|this| {
            let value = work(this)?;
            this.give_value(&scope, value, this.guards.len() == guards)?;
            Ok(Vec::new())
        })?;
        self.frame_mut().scopes.pop();
        match &scope.result {
            Some(result) => self.read(result),
            None => Ok(self.completed(self.slots[flag + 1..][..len].to_vec(), ty)),
        }
    }

    /// A scope that `break` can name.
    pub(super) fn target(&mut self, ty: &Type, work: impl FnOnce(&mut Self) -> Flow<Vec<Leaf>>) -> Flow<Vec<Leaf>> {
        let frame = self.frame_mut();
        frame.targets.push(frame.scopes.len());
        let value = self.scope(ty, work)?;
        self.frame_mut().targets.pop();
        self.resume_with(Some(value))
    }
}
