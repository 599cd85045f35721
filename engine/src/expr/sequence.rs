//! `concat`, and assignments that change a length.

use weft_kernels::{Location, Scalar, Type};

use super::builder::{Builder, invalid, with_help};
use super::convert::refuse;
use super::term::Term;
use crate::error::Result;
use crate::ops::{self, concat_shape};
use crate::program::{Kind, Shape, SlotInfo, Storage};

impl Builder<'_> {
    pub(super) fn concat(&mut self, first: Term, second: Term, location: &Location) -> Result<Term> {
        // A list beside an array takes its element type, so it may be a list of vectors.
        let adapts = |term: &Term| term.is_weak || term.is_list();
        let (first, second) = match (adapts(&first), adapts(&second)) {
            (true, true) => (self.spread_list(first)?, self.spread_list(second)?),
            _ => (first, second),
        };
        let is_weak = first.is_weak && second.is_weak;
        let follows_second = if is_weak { second.has_scalar(Scalar::is_float) } else { adapts(&first) };
        let ty = if follows_second { second.ty.clone() } else { first.ty.clone() };
        if !adapts(&first) && !adapts(&second) && second.ty != ty {
            let text = if ty == Type::String { &first } else { &second };
            return Err(refuse(text, format!("`concat` needs one element type, not `{ty}` and `{}`", second.ty)));
        }
        let (first, second) = (self.convert(first, &ty)?, self.convert(second, &ty)?);
        let ranks = [&first, &second].map(|term| term.shape.rank().max(1));
        let shape = match first.shape.known().zip(second.shape.known()) {
            Some((first, second)) => Shape::Known(concat_shape(first, second)?.to_vec()),
            None if ranks[0] == ranks[1] => Shape::Varying(ranks[0]),
            None => return Err(invalid(format!("cannot join {} and {}", first.summary(), second.summary()), location)),
        };
        let inputs = vec![self.store(&first)?, self.store(&second)?];
        Ok(self.result_of(ops::Concat, inputs, &ty, &shape, location)?.weak_if(is_weak))
    }

    /// Assigns a target that was made for the term's shape, which may vary.
    pub fn assign_in_its_shape(&mut self, target: &Term, term: Term) -> Result<()> {
        if target.shape.known().is_some() { self.assign(target, term) } else { self.assign_resizing(target, term) }
    }

    /// Adds a term's current value as the next output of a differentiated run.
    pub fn add_output(&mut self, term: Term) -> Result<()> {
        let info = SlotInfo::temporary(term.ty.clone(), term.shape.clone(), &term.location);
        let slot = self.add_slot(SlotInfo { storage: Storage::Output, is_reassigned: true, ..info });
        self.assign_in_its_shape(&self.term_of(slot, &term.location), term)
    }

    /// Like `assign`, but the target is resized to the shape of the array assigned.
    pub fn assign_resizing(&mut self, target: &Term, term: Term) -> Result<()> {
        let term = self.convert(term, &target.ty)?;
        if term.is_single() {
            return self.assign(target, term);
        }
        if term.shape.rank() != target.shape.rank() {
            let error = invalid(format!("cannot resize {} to {}", target.summary(), term.summary()), &term.location);
            return Err(with_help(error, "`resize` changes lengths, and keeps the number of axes"));
        }
        let output = self.store(target)?;
        let source = self.store(&term)?;
        let source = self.copied_whole(source, &term.location)?;
        if source != output {
            self.emit(Kind::call(ops::Resize::Like, vec![source], vec![output]), &term.location);
            self.emit(Kind::call(ops::Copy, vec![source], vec![output]), &term.location);
        }
        Ok(())
    }
}
