//! How an array is split between shards. A slab is the part that one shard holds, and a row is an index along the axis
//! that is split.

use std::ops::Range;

use weft_kernels::passes::shard::Window;

use crate::ranks::Communicator;

/// Describes one shard's part of an array: the rows that it owns, with a halo of its neighbours' rows on each side.
#[derive(Clone, Debug)]
pub(crate) struct Slab {
    pub communicator: Communicator,
    /// The shape of the whole array.
    pub shape: Vec<usize>,
    pub axis: usize,
    /// The number of rows that is divided evenly among the shards. It may be another array's, so that both are cut at
    /// the same rows. The last shard takes whatever is left.
    pub cuts: usize,
    pub halo: usize,
    pub periodic: bool,
    /// Whether the halo may differ from the rows that it copies. All shards agree on this.
    pub is_stale: bool,
}

/// A run of a halo's rows that all belong to one other shard.
pub(crate) struct HaloRun {
    pub owner: usize,
    /// Their positions in the slab that has the halo, and in the owner's slab.
    pub rows: Range<usize>,
    pub owners_rows: Range<usize>,
}

impl Slab {
    fn rows(&self) -> usize {
        self.shape[self.axis]
    }

    /// The first row of a shard, if the array is that long.
    pub fn cut(&self, shard: usize) -> usize {
        if shard == self.communicator.count() { usize::MAX } else { shard * self.cuts / self.communicator.count() }
    }

    pub fn owned_by(&self, shard: usize) -> Range<usize> {
        self.cut(shard).min(self.rows())..self.cut(shard + 1).min(self.rows())
    }

    pub fn owned(&self) -> Range<usize> {
        self.owned_by(self.communicator.index())
    }

    fn owner(&self, row: usize) -> usize {
        (((row + 1) * self.communicator.count() - 1) / self.cuts).min(self.communicator.count() - 1)
    }

    fn held_by(&self, shard: usize) -> Range<i64> {
        let owned = self.owned_by(shard);
        let halo = self.halo.min(self.rows()) as i64;
        let (start, end) = (owned.start as i64 - halo, owned.end as i64 + halo);
        if self.periodic { start..end } else { start.max(0)..end.min(self.rows() as i64) }
    }

    /// Where this shard's own rows are in its slab.
    pub fn interior(&self) -> Range<usize> {
        let owned = self.owned();
        let first = self.held_by(self.communicator.index()).start;
        (owned.start as i64 - first) as usize..(owned.end as i64 - first) as usize
    }

    pub fn shape_with(&self, rows: usize) -> Vec<usize> {
        [&self.shape[..self.axis], &[rows], &self.shape[self.axis + 1..]].concat()
    }

    pub fn held_shape(&self) -> Vec<usize> {
        let held = self.held_by(self.communicator.index());
        self.shape_with((held.end - held.start) as usize)
    }

    /// The number of elements before the axis, and after it.
    pub fn outer_and_inner(&self) -> (usize, usize) {
        (self.shape[..self.axis].iter().product(), self.shape[self.axis + 1..].iter().product())
    }

    /// Where the slab has the element at a row-major position of the whole array, if this shard owns it.
    pub fn position_if_owned(&self, position: usize) -> Option<usize> {
        let inner = self.outer_and_inner().1;
        let owned = self.owned();
        let held = self.held_by(self.communicator.index());
        let (outer, row) = (position / inner / self.rows(), position / inner % self.rows());
        let row = owned.contains(&row).then_some(outer as i64 * (held.end - held.start) + row as i64 - held.start)?;
        Some(row as usize * inner + position % inner)
    }

    /// Whether each shard owns the same elements of both.
    pub fn is_aligned_with(&self, other: &Slab) -> bool {
        (&self.shape, self.axis, self.cuts) == (&other.shape, other.axis, other.cuts)
    }

    /// Whether each also holds the same halo.
    pub fn is_split_like(&self, other: &Slab) -> bool {
        self.is_aligned_with(other) && (self.halo, self.periodic) == (other.halo, other.periodic)
    }

    pub fn window(&self) -> Window {
        let (&Slab { axis, cuts, periodic, .. }, owned) = (self, self.owned());
        let owned = owned.start as i64..owned.end as i64;
        let held = self.held_by(self.communicator.index());
        Window { shape: self.shape.clone(), axis, cuts, owned, held, periodic }
    }

    /// The rows of the whole array that this shard's slab holds, in its order.
    pub fn held_runs(&self) -> Vec<Range<usize>> {
        let held = self.held_by(self.communicator.index());
        let rows = self.rows() as i64;
        let within = |period: i64| [held.start, held.end].map(|end| (end - period).clamp(0, rows) as usize);
        [-rows, 0, rows].map(within).into_iter().map(|[start, end]| start..end).filter(|run| !run.is_empty()).collect()
    }

    pub fn halo_of(&self, shard: usize) -> Vec<HaloRun> {
        let held = self.held_by(shard);
        let owned = self.owned_by(shard);
        let mut runs = Vec::new();
        for Range { mut start, end } in [held.start..owned.start as i64, owned.end as i64..held.end] {
            while start < end {
                let row = start.rem_euclid(self.rows() as i64) as usize;
                let owner = self.owner(row);
                let len = (self.owned_by(owner).end - row).min((end - start) as usize);
                let [here, there] = [start - held.start, row as i64 - self.held_by(owner).start].map(|at| at as usize);
                runs.push(HaloRun { owner, rows: here..here + len, owners_rows: there..there + len });
                start += len as i64;
            }
        }
        runs
    }
}
