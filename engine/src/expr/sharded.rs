//! Lowers launches and expressions over sharded arrays. A term's shape is always that of the whole array.
//!
//! Element-wise operations stay sharded. Reductions and slices fetch only what they need. Anything else gets a copy of
//! the whole array, if that is small.

use std::sync::Arc;

use weft_kernels::{Location, Type};

use super::builder::{Builder, invalid};
use super::generate::Signature;
use super::reduce::Reduction;
use super::term::{Form, Piece, Term};
use crate::array::Slab;
use crate::device::Launch;
use crate::error::Result;
use crate::ops;
use crate::ops::shard::{AllGather, FetchBlock, GatherPartials, OnOwned, Redistribute, SetOwned};
use crate::program::{Extent, Kind, Launches, Operation, Shape, Sharding, Slot, SlotInfo, Storage};

/// The most bytes of a sharded array that an operation may copy whole to every shard.
const LARGEST_COPIED: usize = 16 << 20;
/// A larger slice stays sharded.
const LARGEST_COPIED_SLICE: usize = 64 << 10;

fn bytes(ty: &Type, shape: &[usize]) -> usize {
    shape.iter().product::<usize>() * if *ty == Type::String { size_of::<String>() } else { ty.size() }
}

impl Builder<'_> {
    pub fn slab(&self, slot: Slot) -> Option<&Slab> {
        self.slots[slot].slab.as_ref()
    }

    /// How a term is split, if any array in it is.
    pub fn slab_of(&self, term: &Term) -> Option<Slab> {
        self.scope.devices.main.communicator()?;
        term.pieces().iter().find_map(|piece| self.slab(piece.shape_source()?).cloned())
    }

    /// A temporary, which is sharded if there is a slab.
    pub fn temporary_in(&mut self, ty: &Type, shape: &Shape, slab: Option<Slab>, location: &Location) -> Result<Slot> {
        let Some(slab) = slab else { return self.temporary(ty, shape, location) };
        let info = SlotInfo::temporary(ty.clone(), Shape::Known(slab.shape.clone()), location);
        Ok(self.add_slot(SlotInfo { slab: Some(slab), ..info }))
    }

    /// Adds a kernel's launch.
    pub fn launch(
        &mut self,
        mut launch: Launch,
        extent: Extent,
        note: Option<String>,
        location: &Location,
    ) -> Result<()> {
        for slot in &mut launch.arguments {
            // Filling a halo is a write, which `initial(..)` does not allow.
            if let (Storage::Initial(_), Some(slab)) = (&self.slots[*slot].storage, self.slab(*slot).cloned()) {
                *slot = self.moved(*slot, slab.clone(), vec![0; slab.shape.len()], location)?;
            }
        }
        self.emit(Kind::launch(launch, extent, note), location);
        Ok(())
    }

    /// The slot, or if it is sharded a copy of the whole array, for an operation that needs all of it.
    pub fn whole(&mut self, slot: Slot, location: &Location) -> Result<Slot> {
        if self.slab(slot).is_some_and(|slab| bytes(&self.slots[slot].ty, &slab.shape) > LARGEST_COPIED) {
            let note = format!("it needs the whole array, which shards copy only up to {} MiB", LARGEST_COPIED >> 20);
            let refusal = self.refuse_sharded(slot, &format!("`{}`", location.text()), location);
            refusal.map_err(|error| error.map(|error| error.note(note)))?;
        }
        self.copied_whole(slot, location)
    }

    /// Like `whole`, for a term.
    pub(super) fn whole_term(&mut self, term: Term, location: &Location) -> Result<Term> {
        if self.slab_of(&term).is_none() {
            return Ok(term);
        }
        let slot = self.store(&term)?;
        Ok(Term { form: Form::Stored(self.whole(slot, location)?), ..term })
    }

    pub(super) fn copied_whole(&mut self, slot: Slot, location: &Location) -> Result<Slot> {
        let Some(shape) = self.slab(slot).map(|slab| slab.shape.clone()) else { return Ok(slot) };
        let output = self.temporary(&self.slots[slot].ty.clone(), &Shape::Known(shape), location)?;
        self.emit(Kind::call(AllGather, vec![slot], vec![output]), location);
        Ok(output)
    }

    /// Redistributes the block of a sharded array that starts at `corner`, so that it is split as `slab` says.
    fn moved(&mut self, slot: Slot, slab: Slab, corner: Vec<usize>, location: &Location) -> Result<Slot> {
        let output = self.temporary_in(&self.slots[slot].ty.clone(), &Shape::SINGLE, Some(slab), location)?;
        self.emit(Kind::call(Redistribute(corner), vec![slot], vec![output]), location);
        Ok(output)
    }

    /// The slot, redistributed if necessary so that this shard holds the elements that it owns in `slab`.
    fn aligned(&mut self, slot: Slot, slab: &Slab, location: &Location) -> Result<Slot> {
        match self.slab(slot).is_none_or(|own| own.is_aligned_with(slab)) {
            true => Ok(slot),
            false => self.moved(slot, slab.clone(), vec![0; slab.shape.len()], location),
        }
    }

    /// The part of a term that this shard owns in the slab.
    fn owned(&mut self, term: &Term, slab: &Slab) -> Result<Term> {
        let mut pieces = Vec::new();
        for piece in term.pieces() {
            match piece {
                Piece::Element(slot) => {
                    let slot = self.aligned(slot, slab, &term.location)?;
                    pieces
                        .extend([Piece::Whole(slot, 1), Piece::Text(format!("[{}]", position(self.slab(slot), slab)))]);
                }
                Piece::Position => pieces.push(Piece::Text(format!("({})", position(None, slab)))),
                Piece::Like(_) => {}
                _ => pieces.push(piece),
            }
        }
        let shape = if term.is_single() { Shape::SINGLE } else { Shape::Known(slab.shape_with(slab.owned().len())) };
        Ok(Term::new(term.ty.clone(), shape, Form::Formula(pieces, term.depth() + 2), &term.location))
    }

    /// What `write` does for a sharded output.
    pub(super) fn write_owned(&mut self, term: &Term, output: Slot, slab: Slab) -> Result<Kind> {
        let location = &term.location;
        if term.ty == Type::String {
            let source = self.store(term)?;
            return self.on_owned(Arc::new(ops::Copy), &[source], output, &slab, location);
        }
        let owned = self.owned(term, &slab)?;
        let mut signature = Signature::new(self, output, 1);
        let (loads, texts) = signature.render(self, &[owned.pieces()]);
        let body = format!("let _i = std::tid(); {loads}_out[{}] = {};", position(Some(&slab), &slab), texts[0]);
        let launch =
            signature.finish(self, "expression", &body, self.scope.fast_math && !term.is_single(), location)?;
        let extent = Extent::Fixed(vec![slab.shape_with(slab.owned().len()).iter().product()]);
        let is_copy = matches!(term.form, Form::Stored(source) if launch.arguments.get(1) == Some(&source));
        Ok(Kind::Launch(Launches { is_copy, ..Launches::new(launch, extent, None) }))
    }

    /// An operation that goes element by element.
    fn on_owned(
        &mut self,
        operation: Arc<dyn Operation>,
        inputs: &[Slot],
        output: Slot,
        slab: &Slab,
        location: &Location,
    ) -> Result<Kind> {
        let inputs = inputs.iter().map(|&slot| self.aligned(slot, slab, location)).collect::<Result<_>>()?;
        Ok(Kind::call(OnOwned(operation), inputs, vec![output]))
    }

    /// Calls an operation that has sharded inputs. Returns `None` if it should be called as usual instead, on `inputs`,
    /// which this may have replaced.
    pub(super) fn call_on_shards(
        &mut self,
        operation: &Arc<dyn Operation>,
        inputs: &mut [Slot],
        (ty, shape): (&Type, &Shape),
        location: &Location,
    ) -> Result<Option<Slot>> {
        let Some(slab) = inputs.iter().find_map(|&slot| self.slab(slot).cloned()) else { return Ok(None) };
        match (operation.rules().sharding, shape.known()) {
            (Sharding::Local, _) => Ok(None),
            (Sharding::Unsupported(name), _) => {
                inputs.iter().try_for_each(|&slot| self.refuse_sharded(slot, name, location)).map(|()| None)
            }
            (Sharding::ElementWise, Some(dims)) if dims == slab.shape => {
                let output = self.temporary_in(ty, shape, Some(slab.clone()), location)?;
                let call = self.on_owned(operation.clone(), inputs, output, &slab, location)?;
                self.emit(call, location);
                Ok(Some(output))
            }
            (Sharding::Block, Some(dims @ [_, ..])) if bytes(ty, dims) > LARGEST_COPIED_SLICE => {
                let corner = self.constant_counts(inputs[1], location)?.unwrap_or_default();
                let slab = Slab { shape: dims.to_vec(), cuts: dims[slab.axis], ..slab };
                self.moved(inputs[0], slab, corner, location).map(Some)
            }
            (Sharding::Block, _) => {
                let output = self.temporary(ty, shape, location)?;
                self.emit(Kind::call(FetchBlock, inputs.to_vec(), vec![output]), location);
                Ok(Some(output))
            }
            (Sharding::ElementWise | Sharding::Whole, _) => inputs
                .iter_mut()
                .try_for_each(|slot| self.whole(*slot, location).map(|whole| *slot = whole))
                .map(|()| None),
        }
    }

    /// Whether one element of a sharded array can be fetched before the formula that uses it runs. Under a condition,
    /// that needs an index that is known to be in bounds.
    pub(super) fn can_fetch(&mut self, array: &Term, index: &Term) -> bool {
        let Some(slab) = self.slab_of(array).filter(|_| index.is_single()) else { return false };
        let is_constant = index.pieces().iter().filter_map(Piece::slot).all(|slot| self.is_constant(slot));
        let mut counts =
            || self.store_counts(index.clone()).and_then(|(slot, _)| self.constant_counts(slot, &index.location));
        let is_inside = is_constant
            && counts().ok().flatten().is_some_and(|at| at.iter().zip(&slab.shape).all(|(at, dim)| at < dim));
        is_inside || !self.guarded
    }

    /// Reduces sharded arrays: each shard reduces what it owns, and then every shard reduces the list of those results.
    pub(super) fn fold_shards(
        &mut self,
        reduction: Reduction,
        terms: &[Term],
        (accumulator, slab): (&Type, Slab),
        axis: Option<usize>,
        location: &Location,
    ) -> Result<Term> {
        let owned = terms.iter().map(|term| self.owned(term, &slab)).collect::<Result<Vec<_>>>()?;
        let array = owned.iter().max_by_key(|term| term.shape.rank()).expect("a reduction has an operand");
        let part = self.fold(reduction, &owned, array, accumulator, axis, location)?;
        let inputs = vec![self.store(&part)?];
        if let Some(axis) = axis.filter(|&axis| axis != slab.axis) {
            let dims = [&slab.shape[..axis], &slab.shape[axis + 1..]].concat();
            let shape = Shape::Known(dims.clone());
            let slab = Slab { shape: dims, axis: slab.axis - usize::from(axis < slab.axis), ..slab };
            let output = self.temporary_in(accumulator, &shape, Some(slab), location)?;
            self.emit(Kind::call(SetOwned, inputs, vec![output]), location);
            return Ok(Term::new(accumulator.clone(), shape, Form::Stored(output), location));
        }
        let communicator = slab.communicator;
        let dims = part.shape.known().unwrap_or_default();
        let shape = Shape::Known([&[communicator.count()], dims].concat());
        let output = self.temporary(accumulator, &shape, location)?;
        self.emit(Kind::call(GatherPartials(communicator), inputs, vec![output]), location);
        let parts = Term::new(accumulator.clone(), shape, Form::Stored(output), location);
        self.fold(reduction, std::slice::from_ref(&parts), &parts, accumulator, Some(0), location)
    }

    /// Only arrays that are split in the same way can be swapped.
    pub fn check_swap(&self, slots: [Slot; 2], names: &[String; 2], location: &Location) -> Result<()> {
        let (first, second) = (self.slab(slots[0]), self.slab(slots[1]));
        if first.or(second).is_none() || first.zip(second).is_some_and(|(first, second)| first.is_split_like(second)) {
            return Ok(());
        }
        let message =
            format!("the swap of `{}` and `{}` cannot be sharded: they are not split alike", names[0], names[1]);
        Err(invalid(message, location).map(|error| error.help("give both one shape, and the same entry in `[shard]`")))
    }
}

/// Kernel text for the position in an array of the `_i`th element that this shard owns in `slab`. The array is either
/// whole, or held in a slab that is aligned with that one.
fn position(held: Option<&Slab>, slab: &Slab) -> String {
    let (outer, inner) = slab.outer_and_inner();
    let owned = slab.owned();
    let (rows, first) = match held {
        Some(held) => (held.held_shape()[slab.axis], held.interior().start),
        None => (slab.shape[slab.axis], owned.start),
    };
    let start = first * inner;
    let run = (owned.len() * inner).max(1);
    let gap = (rows - owned.len()) * inner;
    if outer == 1 { format!("_i + {start}") } else { format!("_i + {start} + _i / {run} * {gap}") }
}
