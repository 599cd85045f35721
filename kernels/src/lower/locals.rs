//! A thread's own memory: the locals that hold its variables, and the tables of constants.

use super::storage::{Held, Memory, Place, Root, Variable};
use super::{Leaf, Lowerer};
use crate::diagnostic::Result;
use crate::ir::{Local, LocalId};
use crate::limits::LOCAL_BYTES;
use crate::types::{Scalar, Type};

/// A local for each type among the scalars.
fn locals_for(scalars: &[Scalar]) -> impl Iterator<Item = Local> {
    let types = Scalar::ALL.into_iter().filter(|ty| scalars.contains(ty));
    types.map(|ty| Local { ty, len: scalars.len() as u32, table: None })
}

fn scalars_of(ty: &Type) -> Vec<Scalar> {
    ty.leaves().iter().map(|leaf| leaf.scalar).collect()
}

impl Lowerer<'_> {
    pub(super) fn reserve_small(&mut self, variable: Variable, ty: Type) -> Result<Place> {
        if !self.locals.small.contains_key(&variable) {
            let memory = locals_for(&scalars_of(&ty)).map(|local| (local.ty, self.locals.add(local))).collect();
            self.locals.small.insert(variable, memory);
        }
        self.within_limit(Place::new(Root::Memory(self.locals.small[&variable].clone()), ty))
    }

    /// Memory that stays reserved until it is released.
    pub(super) fn reserve_large(&mut self, ty: Type) -> Result<Place> {
        let locals = &mut self.locals;
        let mut memory = Memory::new();
        for wanted in locals_for(&scalars_of(&ty)) {
            let scalar = wanted.ty;
            let local = match locals.free.iter().rposition(|free| locals.all[free.index()] == wanted) {
                Some(position) => locals.free.remove(position),
                None => locals.add(wanted),
            };
            locals.held.push(local);
            memory.push((scalar, local));
        }
        self.within_limit(Place::new(Root::Memory(memory), ty))
    }

    fn within_limit(&self, place: Place) -> Result<Place> {
        self.check_local_bytes().map(|()| place)
    }

    pub(super) fn check_local_bytes(&self) -> Result<()> {
        let private = self.locals.all.iter().filter(|local| local.table.is_none());
        if private.map(|local| local.len as usize * local.ty.size()).sum::<usize>() > LOCAL_BYTES {
            return Err(self
                .error(format!("one thread's local arrays take more than the limit of {LOCAL_BYTES} bytes"))
                .help("keep them in an `Array2`, with a row for each thread"));
        }
        Ok(())
    }

    /// A table that holds the value, if it is constant.
    pub(super) fn table(&mut self, value: &[Leaf]) -> Option<Root> {
        let constant = |leaf: &Leaf| match *leaf {
            Leaf::Scalar(value) => Some((self.builder.ty(value), self.builder.bits(value)?)),
            _ => None,
        };
        let (scalars, contents): (Vec<Scalar>, Vec<u64>) = value.iter().map(constant).collect::<Option<_>>()?;
        let memory = locals_for(&scalars).map(|Local { ty, len, .. }| {
            let own = contents.iter().zip(&scalars).map(|(&bits, &of)| if of == ty { bits } else { 0 });
            let table = Local { ty, len, table: Some(own.collect()) };
            let known = self.locals.all.iter().position(|earlier| *earlier == table);
            (ty, known.map_or_else(|| self.locals.add(table), |position| LocalId(position as u32)))
        });
        Some(Root::Memory(memory.collect()))
    }

    /// Frees the memory that has been reserved since the mark, except for what the value needs.
    pub(super) fn release_all_but(&mut self, since: Held, value: &[Leaf]) {
        let may_need_any = || value.iter().any(|leaf| matches!(leaf, Leaf::Reference(_)));
        if self.locals.held.len() > since.0 && !may_need_any() {
            let kept = self.viewed_locals(value);
            self.locals.release(since, &kept);
        }
    }
}
