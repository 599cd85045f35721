//! Finds the element with the worst mismatch between two arrays, which may be sharded.

use serde::{Deserialize, Serialize};

use super::{Buffer, Tolerance, axes, unravel, whole_block};
use crate::error::Result;

/// Floats are kept as their bits, since JSON has no NaN.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mismatch {
    /// How many elements are beyond their tolerance.
    pub count: usize,
    pub index: Vec<usize>,
    pub expected: String,
    pub found: String,
    distance: u64,
    excess: u64,
}

impl Mismatch {
    pub fn distance(&self) -> f64 {
        f64::from_bits(self.distance)
    }
}

impl Buffer {
    /// What `compare` finds. Either array may be sharded, and every shard gets the same answer.
    pub fn worst_mismatch(&self, expected: &Buffer, tolerance: Tolerance) -> Result<Option<Mismatch>> {
        let full = |array: &Buffer| array.whole_shape().iter().copied().chain(axes(array.ty())).collect::<Vec<_>>();
        let has_all_rows =
            |slab: &&super::Slab| full(self) == full(expected) && slab.axis < expected.whole_shape().len();
        let Some(slab) = self.slab().filter(|slab| has_all_rows(slab) || full(expected).len() < full(self).len())
        else {
            return match self.slab().or(expected.slab()) {
                None => Ok(self.mismatch_here(expected, tolerance)),
                Some(_) => {
                    self.try_clone()?.into_whole()?.worst_mismatch(&expected.try_clone()?.into_whole()?, tolerance)
                }
            };
        };
        let counterpart = match (has_all_rows(&slab), expected.slab()) {
            (false, _) => expected.try_clone()?.into_whole()?,
            (true, None) => expected.owned_in(slab)?,
            (true, Some(_)) => expected.collect(|shard| {
                let mut block = whole_block(expected.whole_shape());
                block[slab.axis] = slab.owned_by(shard);
                Some(block)
            })?,
        };
        let mut own = self.owned_in(slab)?.mismatch_here(&counterpart, tolerance);
        own.iter_mut().for_each(|own| own.index[slab.axis] += slab.owned().start);
        let all: Vec<Mismatch> = slab.communicator.all(&own)?.into_iter().flatten().collect();
        let count = all.iter().map(|mismatch| mismatch.count).sum();
        // An excess is never negative, so its bits sort as its value does.
        let worst = all.into_iter().max_by(|a, b| a.excess.cmp(&b.excess).then(b.index.cmp(&a.index)));
        Ok(worst.map(|worst| Mismatch { count, ..worst }))
    }

    fn mismatch_here(&self, expected: &Buffer, tolerance: Tolerance) -> Option<Mismatch> {
        let difference = self.compare(expected, tolerance)?;
        Some(Mismatch {
            count: difference.count,
            index: unravel(difference.worst, self.shape()),
            expected: expected.counterpart_text(self.ty(), difference.worst),
            found: self.element_text(difference.worst),
            distance: difference.distance.to_bits(),
            excess: difference.excess.to_bits(),
        })
    }
}
