//! Launches and expressions over sharded arrays. A term's shape is always that of the whole array.
//!
//! What goes element by element stays sharded, reductions and slices fetch only what they need, and anything else is given
//! a copy of the whole array if that is small.

use weft_kernels::passes::usage;
use weft_kernels::{Diagnostic, Location, Type};

use super::builder::{Builder, Constancy, Home, at, invalid};
use super::generate::Signature;
use super::reduce::Reduction;
use super::term::{Form, Piece, Shape, Term};
use crate::array::{Block, Buffer, Slab, whole_block};
use crate::device::Launch;
use crate::error::{Error, Result};
use crate::routine::{Extent, HostOp, ShardedLaunch, Slot, Step, read_counts};

/// The most bytes of a sharded array that an operation may copy whole to every shard.
const LARGEST_COPIED: usize = 16 << 20;
/// A slice of more bytes is sharded itself.
const LARGEST_COPIED_SLICE: usize = 64 << 10;

fn bytes(ty: &Type, shape: &[usize]) -> usize {
    shape.iter().product::<usize>() * if *ty == Type::String { size_of::<String>() } else { ty.size() }
}

impl Builder<'_> {
    pub fn slab(&self, slot: Slot) -> Option<&Slab> {
        self.buffer(slot).slab()
    }

    /// How a term is split, if any array in it is.
    pub fn slab_of(&self, term: &Term) -> Option<Slab> {
        self.scope.devices.main.rank()?;
        let slab = |piece: &Piece| if let Piece::Element(slot) = piece { self.slab(*slot).cloned() } else { None };
        term.pieces().iter().find_map(slab)
    }

    pub fn touches_shards(&self) -> bool {
        (0..self.homes.len()).any(|slot| self.slab(slot).is_some())
    }

    /// A temporary, which is sharded if there is a slab.
    pub fn temporary_in(&mut self, ty: &Type, shape: &Shape, slab: Option<Slab>, place: &Location) -> Result<Slot> {
        let Some(slab) = slab else { return self.temporary(ty, shape, place) };
        let buffer = Buffer::zeros_in(ty.clone(), &slab.shape.clone(), Some(slab)).map_err(|error| at(error, place))?;
        Ok(self.add_slot(Home::Temporary(buffer), Constancy::Varies))
    }

    /// Refuses, by name, something that cannot be done with a slot if it is sharded.
    pub fn refuse_sharded(&self, slot: Slot, what: &str, place: &Location) -> Result<()> {
        if self.slab(slot).is_none() {
            return Ok(());
        }
        let name = match self.homes[slot] {
            Home::Variable(id) => format!("`{}`", self.scope.names.full_name(id)),
            _ => "its operand".to_owned(),
        };
        let error = Diagnostic::error(format!("{what} cannot be sharded, and {name} is")).at(place.clone());
        Err(Error::invalid(error.help("leave that entity out of `[shard]`, so that every shard holds all of it")))
    }

    /// Adds a kernel's launch.
    pub fn launch(&mut self, mut launch: Launch, extent: Extent, note: Option<String>, place: &Location) -> Result<()> {
        let (device, slabs) = (self.scope.device, launch.arguments.iter().map(|&slot| self.slab(slot).cloned()));
        let slabs: Vec<_> = slabs.collect();
        if slabs.iter().all(Option::is_none) {
            let may_differ =
                self.scope.devices.main.rank().is_some() && usage(&launch.kernel).iter().any(|it| it.is_shared());
            let mut step = Step::launch(launch, extent, note);
            // Every shard runs it, and all must get the same bytes.
            if may_differ {
                step.place(&device.clone().with_deterministic(true))?;
            }
            self.steps.push(step);
            return Ok(());
        }
        for (slot, slab) in launch.arguments.iter_mut().zip(&slabs) {
            // Filling a halo is a write, which `initial(..)` does not allow.
            if let (Home::Initial(_), Some(slab)) = (&self.homes[*slot], slab) {
                *slot = self.moved(*slot, slab.clone(), vec![0; slab.shape.len()], place)?;
            }
        }
        let (first, console) = (self.temporary(&Type::I32, &Shape::SINGLE, place)?, self.output.console.clone());
        let launch = ShardedLaunch::new(launch, (&slabs, first), (extent, note), (device, console), place)?;
        self.steps.push(Step::Sharded(Box::new(launch)));
        Ok(())
    }

    /// Adds a step that no shard passes after another has faulted.
    pub fn meet(&mut self, place: &Location) {
        if let Some(rank) = self.scope.devices.main.rank().cloned() {
            self.steps.push(Step::job(Vec::new(), Vec::new(), place, move |_, _| rank.meet()));
        }
    }

    /// The slot, or if it is sharded a copy of the whole array, for an operation that needs all of it.
    pub fn whole(&mut self, slot: Slot, place: &Location) -> Result<Slot> {
        let buffer = self.buffer(slot);
        if buffer.slab().is_some() && bytes(buffer.ty(), buffer.whole_shape()) > LARGEST_COPIED {
            let note = format!("it needs the whole array, which shards copy only up to {} MiB", LARGEST_COPIED >> 20);
            let refusal = self.refuse_sharded(slot, &format!("`{}`", place.text()), place);
            refusal.map_err(|error| error.map(|error| error.note(note)))?;
        }
        self.copied_whole(slot, place)
    }

    /// The same for a term.
    pub(super) fn whole_term(&mut self, term: Term, place: &Location) -> Result<Term> {
        if self.slab_of(&term).is_none() {
            return Ok(term);
        }
        let slot = self.store(&term)?;
        Ok(Term { form: Form::Stored(self.whole(slot, place)?), ..term })
    }

    pub(super) fn copied_whole(&mut self, slot: Slot, place: &Location) -> Result<Slot> {
        let Some(shape) = self.slab(slot).map(|slab| slab.shape.clone()) else { return Ok(slot) };
        let output = self.temporary(&self.buffer(slot).ty().clone(), &Shape::Known(shape.clone()), place)?;
        self.steps.push(Step::job(vec![slot], vec![output], place, move |inputs, outputs| {
            inputs[0].collect(|_| Some(whole_block(&shape))).map(|whole| *outputs[0] = whole)
        }));
        Ok(output)
    }

    /// The block of a sharded array that has that corner, split in another way.
    fn moved(&mut self, slot: Slot, slab: Slab, corner: Vec<usize>, place: &Location) -> Result<Slot> {
        let ty = self.buffer(slot).ty().clone();
        let output = self.temporary_in(&ty, &Shape::SINGLE, Some(slab.clone()), place)?;
        self.steps.push(Step::job(vec![slot], vec![output], place, move |inputs, outputs| {
            let wanted = |shard: usize| -> Block {
                slab.block_of(shard).iter().zip(&corner).map(|(range, at)| range.start + at..range.end + at).collect()
            };
            outputs[0].set_owned(&inputs[0].collect(|shard| Some(wanted(shard)))?)
        }));
        Ok(output)
    }

    /// A slot of the slab's shape, in which this shard has the elements that it owns in the slab.
    fn aligned(&mut self, slot: Slot, slab: &Slab, place: &Location) -> Result<Slot> {
        match self.slab(slot).is_none_or(|own| own.is_aligned_with(slab)) {
            true => Ok(slot),
            false => self.moved(slot, slab.clone(), vec![0; slab.shape.len()], place),
        }
    }

    /// Text for where an aligned slot has the `_i`th of the elements that this shard owns.
    fn position(&self, slot: Slot, slab: &Slab) -> String {
        let ((outer, inner), owned) = (slab.outer_and_inner(), slab.owned());
        let (rows, first) = match self.slab(slot) {
            Some(own) => (own.held_shape()[slab.axis], own.interior().start),
            None => (slab.shape[slab.axis], owned.start),
        };
        let (start, run, gap) = (first * inner, (owned.len() * inner).max(1), (rows - owned.len()) * inner);
        if outer == 1 { format!("[_i + {start}]") } else { format!("[_i + {start} + _i / {run} * {gap}]") }
    }

    /// The part of a term that this shard owns in the slab.
    fn owned(&mut self, term: &Term, slab: &Slab) -> Result<Term> {
        let mut pieces = Vec::new();
        for piece in term.pieces() {
            let Piece::Element(slot) = piece else {
                pieces.push(piece);
                continue;
            };
            let slot = self.aligned(slot, slab, &term.place)?;
            pieces.extend([Piece::Whole(slot, 1), Piece::Text(self.position(slot, slab))]);
        }
        let shape = if term.is_single() { Shape::SINGLE } else { Shape::Known(slab.shape_with(slab.owned().len())) };
        Ok(Term::new(term.ty.clone(), shape, Form::Formula(pieces, term.depth() + 2), &term.place))
    }

    /// What `write` does for a sharded output.
    pub(super) fn write_owned(&mut self, term: &Term, output: Slot, slab: Slab) -> Result<Step> {
        let place = &term.place;
        if term.ty == Type::String {
            let source = self.store(term)?;
            return self.on_owned(HostOp::Copy, vec![source], output, slab, place);
        }
        let owned = self.owned(term, &slab)?;
        let mut signature = Signature::new(self, output, 1);
        let (loads, texts) = signature.render(self, &[owned.pieces()]);
        let body = format!("let _i = std::tid(); {loads}_out{} = {};", self.position(output, &slab), texts[0]);
        let launch = signature.finish(self, "expression", &body, self.scope.fast_math && !term.is_single(), place)?;
        let extent = Extent::Fixed(vec![slab.shape_with(slab.owned().len()).iter().product()]);
        self.steps.push(Step::job(Vec::new(), vec![output], place, move |_, outputs| {
            slab.rank.tick();
            outputs[0].set_stale(true);
            Ok(())
        }));
        Ok(Step::launch(launch, extent, None))
    }

    /// An operation of the host's that goes element by element.
    fn on_owned(&mut self, op: HostOp, inputs: Vec<Slot>, output: Slot, slab: Slab, place: &Location) -> Result<Step> {
        let inputs = inputs.into_iter().map(|slot| self.aligned(slot, &slab, place)).collect::<Result<_>>()?;
        Ok(Step::job(inputs, vec![output], place, move |inputs, outputs| {
            let owned = |input: &&Buffer| {
                if input.whole_shape() == slab.shape { input.owned_in(&slab) } else { input.try_clone() }
            };
            let inputs = inputs.iter().map(owned).collect::<Result<Vec<_>>>()?;
            let mut result = Buffer::zeros(outputs[0].ty().clone(), &slab.shape_with(slab.owned().len()))?;
            op.run(|index| &inputs[index], &mut result)?;
            outputs[0].set_owned(&result)
        }))
    }

    /// The result of an operation of the host's, unless it needs its inputs whole, which they then are.
    pub(super) fn host_on_shards(
        &mut self,
        op: HostOp,
        inputs: &mut [Slot],
        (ty, shape): (&Type, &Shape),
        place: &Location,
    ) -> Result<Option<Slot>> {
        let Some(slab) = inputs.iter().find_map(|&slot| self.slab(slot).cloned()) else { return Ok(None) };
        match (op, shape.known()) {
            (HostOp::Convert | HostOp::AsString | HostOp::Compare(_), Some(dims)) if dims == slab.shape => {
                let output = self.temporary_in(ty, shape, Some(slab.clone()), place)?;
                let step = self.on_owned(op, inputs.to_vec(), output, slab, place)?;
                self.steps.push(step);
                Ok(Some(output))
            }
            (HostOp::Slice, Some(dims)) if bytes(ty, dims) > LARGEST_COPIED_SLICE => {
                let corner = self.constant_counts(inputs[1], place)?.unwrap_or_default();
                self.moved(inputs[0], Slab { shape: dims.to_vec(), cuts: dims[slab.axis], ..slab }, corner, place)
                    .map(Some)
            }
            (HostOp::Slice | HostOp::Element, _) => {
                let output = self.temporary(ty, shape, place)?;
                self.steps.push(Step::job(inputs.to_vec(), vec![output], place, |inputs, outputs| {
                    fetch_slice(inputs).map(|slice| *outputs[0] = slice)
                }));
                Ok(Some(output))
            }
            _ => inputs
                .iter_mut()
                .try_for_each(|slot| self.whole(*slot, place).map(|whole| *slot = whole))
                .map(|()| None),
        }
    }

    /// Whether one element of a sharded array can be fetched ahead of the formula that uses it. Behind a condition, only
    /// an index that is known to be in bounds can.
    pub(super) fn can_fetch(&mut self, array: &Term, index: &Term) -> bool {
        let Some(slab) = self.slab_of(array).filter(|_| index.is_single()) else { return false };
        let is_constant = index.pieces().iter().filter_map(Piece::slot).all(|slot| self.is_constant(slot));
        let mut counts =
            || self.store_counts(index.clone()).and_then(|(slot, _)| self.constant_counts(slot, &index.place));
        let is_inside = is_constant
            && counts().ok().flatten().is_some_and(|at| at.iter().zip(&slab.shape).all(|(at, dim)| at < dim));
        is_inside || !self.guarded
    }

    /// A reduction of sharded arrays: each shard folds what it owns, and then all fold the same list of those results.
    pub(super) fn fold_shards(
        &mut self,
        reduction: Reduction,
        terms: &[Term],
        (accumulator, slab): (&Type, Slab),
        axis: Option<usize>,
        place: &Location,
    ) -> Result<Term> {
        let owned = terms.iter().map(|term| self.owned(term, &slab)).collect::<Result<Vec<_>>>()?;
        let array = owned.iter().max_by_key(|term| term.shape.rank()).expect("a reduction has an operand");
        let part = self.fold(reduction, &owned, array, accumulator, axis, place)?;
        let inputs = vec![self.store(&part)?];
        if let Some(axis) = axis.filter(|&axis| axis != slab.axis) {
            let dims = [&slab.shape[..axis], &slab.shape[axis + 1..]].concat();
            let shape = Shape::Known(dims.clone());
            let slab = Slab { shape: dims, axis: slab.axis - usize::from(axis < slab.axis), ..slab };
            let output = self.temporary_in(accumulator, &shape, Some(slab), place)?;
            self.steps.push(Step::job(inputs, vec![output], place, |inputs, outputs| outputs[0].set_owned(inputs[0])));
            return Ok(Term::new(accumulator.clone(), shape, Form::Stored(output), place));
        }
        let (rank, dims) = (slab.rank, part.shape.known().unwrap_or_default());
        let shape = Shape::Known([&[rank.count()], dims].concat());
        let output = self.temporary(accumulator, &shape, place)?;
        self.steps.push(Step::job(inputs, vec![output], place, move |inputs, outputs| {
            inputs[0].fetch()?;
            let all = rank.broadcast(rank.gather(inputs[0].bytes().to_vec())?)?;
            Buffer::decode(outputs[0].ty(), outputs[0].shape(), &all).map(|all| *outputs[0] = all)
        }));
        let parts = Term::new(accumulator.clone(), shape, Form::Stored(output), place);
        self.fold(reduction, std::slice::from_ref(&parts), &parts, accumulator, Some(0), place)
    }

    /// Only arrays that are split alike can change places.
    pub fn check_swap(&self, slots: [Slot; 2], names: &[String; 2], place: &Location) -> Result<()> {
        let (first, second) = (self.slab(slots[0]), self.slab(slots[1]));
        if first.or(second).is_none() || first.zip(second).is_some_and(|(first, second)| first.is_split_like(second)) {
            return Ok(());
        }
        let message =
            format!("the swap of `{}` and `{}` cannot be sharded: they are not split alike", names[0], names[1]);
        Err(invalid(message, place).map(|error| error.help("give both one shape, and the same entry in `[shard]`")))
    }
}

/// The inputs are those of `HostOp::Slice`, or of `HostOp::Element`.
fn fetch_slice(inputs: &[&Buffer]) -> Result<Buffer> {
    let (mut starts, mut ends, shape) = (Vec::new(), Vec::new(), inputs[0].whole_shape());
    read_counts(inputs[1], &mut starts)?;
    if let Some(counts) = inputs.get(2) {
        return read_counts(counts, &mut ends).and_then(|()| inputs[0].collect_slice(&starts, &ends));
    } else if starts.iter().zip(shape).any(|(index, dim)| index >= dim) {
        return Err(crate::array::invalid(format!("the index {starts:?} is out of bounds for the shape {shape:?}")));
    }
    let mut element = inputs[0].collect_slice(&starts, &starts.iter().map(|start| start + 1).collect::<Vec<_>>())?;
    element.reshape(&[]).map(|()| element)
}
