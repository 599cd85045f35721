//! Splitting an entity's arrays between shards.

use super::Simulation;
use super::split::Split;
use crate::array::{AnyArray, Buffer, Slab};
use crate::error::Result;
use crate::expr::{InitialKey, Text, Value, invalid, with_help};

impl Simulation {
    /// Splits the arrays that are added to an entity from now on, if the device is one of several
    /// [`Shards`](crate::Shards). An array that lacks the axis, or has only one element, is replicated on every shard,
    /// as are the arrays of other entities.
    ///
    /// [`Simulation::insert`] then keeps only this shard's rows, and [`Simulation::eval`] reads an array back whole.
    pub fn shard(&mut self, entity: impl Into<Text>, split: Split) -> Result<()> {
        let entity = entity.into();
        if self.arrays().any(|(owner, ..)| owner == entity.as_str()) {
            let error = invalid(format!("the entity `{}` has arrays already", entity.as_str()), &entity.location());
            return Err(with_help(error, "shard an entity before it is given any"));
        }
        self.splits.by_entity.insert(entity.as_str().to_owned(), split);
        Ok(())
    }

    /// Whether it is one shard's part of a simulation.
    fn is_sharded(&self) -> bool {
        self.device().communicator().is_some()
    }

    pub(super) fn refuse_sharded(&self, what: &str) -> Result<()> {
        let error = crate::array::invalid(format!("{what} cannot be sharded yet"));
        if self.is_sharded() { Err(with_help(error, "use a device that is not a shard's")) } else { Ok(()) }
    }

    /// This shard's slab of an array of that shape, if it were added to the entity.
    pub(super) fn slab_for(&mut self, entity: &str, shape: &[usize]) -> Option<Slab> {
        let communicator = self.device().communicator()?.clone();
        let Split { axis, halo, periodic } = *self.splits.by_entity.get(entity)?;
        let rows = *shape.get(axis).filter(|_| !shape.contains(&0) && shape.iter().any(|&dim| dim > 1))?;
        let known =
            self.splits.cuts.iter().copied().find(|cuts| cuts.abs_diff(rows) <= 4 + cuts / (8 * communicator.count()));
        self.splits.cuts.extend(known.is_none().then_some(rows));
        Some(Slab {
            communicator,
            shape: shape.to_vec(),
            axis,
            cuts: known.unwrap_or(rows),
            halo,
            periodic,
            is_stale: true,
        })
    }

    /// Splits an array as the entity requires.
    pub(super) fn split_for(&mut self, entity: &str, array: Buffer) -> Result<Buffer> {
        match (self.slab_for(entity, array.whole_shape()), array.slab()) {
            (Some(wanted), Some(slab)) if wanted.is_split_like(slab) => Ok(array),
            (wanted, _) => array.into_whole()?.into_slab(wanted),
        }
    }

    /// How the value of an `initial(..)` is split.
    pub(super) fn slab_of_initial(&mut self, (text, entity): &InitialKey) -> Option<Slab> {
        let value = Some(Value::from(text.as_str())).filter(|_| self.is_sharded())?;
        let found = self.state.evaluate(|builder| {
            builder.entity = *entity;
            builder.inside_initial = true;
            let (slab, _) = builder.capture_code(|builder| builder.lower(&value).map(|term| builder.slab_of(&term)))?;
            Ok((builder.counter(&value.location())?.0, slab))
        });
        found.ok()?.1
    }
}

impl AnyArray {
    /// Whether it is one shard's part of an array, which [`Simulation::array`] may return. If so, its shape is the
    /// whole array's, and its elements must be read with [`Simulation::eval`]. To save it, every shard must call
    /// [`AnyArray::save_npy`], and the first writes the file.
    pub fn is_sharded(&self) -> bool {
        self.0.slab().is_some()
    }
}
