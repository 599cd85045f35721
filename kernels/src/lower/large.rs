//! Large values, which stay in memory. Split into scalars, a product of two 32 by 32 matrices would be 65,000
//! instructions; as loops over memory it is a few dozen.
//!
//! Reading a large place loads nothing. It gives a view: a `Leaf::Stored` for each scalar, which is loaded where it is
//! used. That is correct only while the memory is unchanged. So each use is checked against the writes since the read,
//! and if there was one, lowering restarts and makes a copy at that read.
//!
//! Only a value of a large type has such leaves, and they never cross the end of a branch or a loop.

use std::sync::Arc;

use super::storage::{Place, Root};
use super::views::{LoopStart, View};
use super::{Leaf, Lowerer};
use crate::diagnostic::Result;
use crate::ir::LocalId;
use crate::types::{self, Type};

/// The most scalars in a vector, a matrix or a `[T; N]` that is not large.
pub(super) const MOST_IN_REGISTERS: usize = 64;

/// Whether it is, or has a field that is, a vector, a matrix or a `[T; N]` of very many scalars.
pub(super) fn is_large(ty: &Type) -> bool {
    match ty {
        Type::Vector(..) | Type::Matrix(..) | Type::Fixed(..) => ty.leaf_count() > MOST_IN_REGISTERS && ty.is_data(),
        _ => ty.field_types().any(is_large) && ty.is_data(),
    }
}

/// Whether the second leaf is the scalar after the first in one view.
fn are_consecutive(first: &Leaf, second: &Leaf) -> bool {
    matches!(*first, Leaf::Stored { view, position } if *second == Leaf::Stored { view, position: position + 1 })
}

impl Lowerer<'_> {
    /// The value of a large place in memory.
    pub(super) fn view(&mut self, place: &Place) -> Result<Vec<Leaf>> {
        let site = (self.frames.last().map_or(0, |_| self.body_address()), self.builder.span);
        let mut place = place.clone();
        if self.hints.copied.contains(&site) {
            let copy = self.reserve_large(place.ty.clone())?;
            self.views.note_write(&copy.root);
            self.copy(&copy, &place)?;
            place = copy;
        }
        let scalars: Arc<[types::Leaf]> = place.ty.leaves().into();
        let view = self.views.all.len() as u32;
        let value = (0..scalars.len() as u32).map(|position| Leaf::Stored { view, position }).collect();
        let writes = self.views.writes(&place.root);
        self.views.all.push(View { place, scalars, site, writes });
        Ok(value)
    }

    fn check_fresh(&mut self, view: usize) {
        let View { place, site, writes, .. } = &self.views.all[view];
        if self.views.writes(&place.root) != *writes {
            self.hints.copied.insert(*site);
            self.views.has_stale = true;
        }
    }

    fn use_view(&mut self, view: u32) -> &View {
        self.check_fresh(view as usize);
        self.views.used.push(view as usize);
        &self.views.all[view as usize]
    }

    /// Checks the views from before a loop at its end, since the next iteration uses them after all the body's writes.
    pub(super) fn check_views_round_loop(&mut self, start: LoopStart) {
        let mut older = self.views.used.split_off(start.uses);
        older.retain(|&view| view < start.views);
        older.sort_unstable();
        older.dedup();
        older.iter().for_each(|&view| self.check_fresh(view));
        self.views.used.append(&mut older);
    }

    /// The place in memory that holds a whole value of that type, if there is one.
    pub(super) fn viewed(&mut self, value: &[Leaf], ty: &Type) -> Option<Place> {
        let &Leaf::Stored { view, position } = value.first()? else { return None };
        *self.steps += value.len() / 8;
        if !value.is_sorted_by(are_consecutive) {
            return None;
        }
        let mut place = self.use_view(view).place.clone();
        let start = place.offset.leaf + position as usize;
        while place.ty != *ty || place.offset.leaf != start {
            let part = place.ty.part_with_scalar(start - place.offset.leaf)?;
            place = place.part(part);
        }
        Some(place)
    }

    /// The same value with every scalar loaded.
    pub(super) fn loaded(&mut self, value: Vec<Leaf>) -> Vec<Leaf> {
        if !value.iter().any(Leaf::is_stored) {
            return value;
        }
        let mut loaded = Vec::new();
        for run in value.chunk_by(are_consecutive) {
            let Leaf::Stored { view, position } = run[0] else {
                loaded.push(run[0]);
                continue;
            };
            let View { place, scalars, .. } = self.use_view(view);
            let place = place.clone();
            let scalars = scalars.clone();
            loaded.extend(self.load(&place, position as usize, &scalars[position as usize..][..run.len()]));
        }
        loaded
    }

    pub(super) fn loaded_unless_large(&mut self, value: Vec<Leaf>, ty: &Type) -> Vec<Leaf> {
        if value.iter().any(Leaf::is_stored) && !is_large(ty) { self.loaded(value) } else { value }
    }

    /// The locals that a value's scalars lie in.
    pub(super) fn viewed_locals(&self, value: &[Leaf]) -> Vec<LocalId> {
        let roots = value.chunk_by(are_consecutive).filter_map(|run| match run[0] {
            Leaf::Stored { view, .. } => Some(&self.views.all[view as usize].place.root),
            _ => None,
        });
        roots.flat_map(Root::locals).collect()
    }
}
