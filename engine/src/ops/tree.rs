//! The shape of a reduction's tree. It depends only on the array's shape, so sums are reproducible.
//!
//! An array is viewed as `[outer, len, inner]`, where `len` is the reduced axis. A level cuts each run of `len * inner`
//! elements into rows of `width`, and one thread folds each column of a block of `leaf` rows. Thus neighbouring threads
//! read neighbouring elements, whichever axis is reduced. Their results are the next level's input.
//!
//! On a GPU, a long last axis gets a workgroup for each block, which produces one result. The last level is then a
//! single block.

use smallvec::smallvec;
use weft_kernels::emit::wgsl::WORKGROUP_SIZE;

use crate::array::Dims;

/// The number of threads that read one row side by side, if the remaining axes do not supply that many.
const LANES: usize = 16;
/// The most rows that a thread folds when rows are short, and so are close together in memory.
const LONG_LEAF: usize = 256;
/// The limit when rows are long, and each is a separate stream for the prefetcher.
const SHORT_LEAF: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Tree {
    pub outer: usize,
    pub len: usize,
    pub inner: usize,
    /// Whether each row is a GPU's workgroup, which combines its columns into one result.
    pub in_groups: bool,
}

/// One level of the tree over an array whose shape is known only while running.
#[derive(Clone, Copy)]
pub(crate) struct LevelRule {
    pub axis: Option<usize>,
    pub depth: usize,
    pub is_last: bool,
    pub in_groups: bool,
}

pub(crate) struct Level {
    /// The elements for each outer index, the width of a row, and the rows of a block.
    pub layout: [i32; 3],
    /// The shape of its results, which is that of its launch, unless workgroups combine the last axis.
    pub results: Dims,
}

impl Level {
    /// The elements in a block.
    pub fn block(&self) -> usize {
        let [_, width, leaf] = self.layout;
        width as usize * leaf as usize
    }
}

impl Tree {
    pub fn new(shape: &[usize], axis: Option<usize>) -> Tree {
        // An empty axis may hide others whose product is out of range.
        let product = |dims: &[usize]| dims.iter().fold(1_usize, |count, &dim| count.saturating_mul(dim));
        match axis {
            Some(axis) => Tree {
                outer: product(&shape[..axis]),
                len: shape[axis],
                inner: product(&shape[axis + 1..]),
                in_groups: false,
            },
            None => Tree { outer: 1, len: product(shape), inner: 1, in_groups: false },
        }
    }

    /// Whether workgroups would beat a thread for each result.
    pub fn suits_groups(self) -> bool {
        self.inner == 1 && self.outer != 0 && self.len > LONG_LEAF
    }

    /// The number of levels before the last.
    pub fn depth(mut self) -> usize {
        let longest_last = match self.in_groups {
            true => WORKGROUP_SIZE as usize * SHORT_LEAF,
            false if self.inner < LANES => LONG_LEAF,
            false => 2 * SHORT_LEAF,
        };
        let mut depth = 0;
        while self.outer != 0 && self.inner != 0 && self.len > longest_last {
            (self, depth) = (self.spread().1, depth + 1);
        }
        depth
    }

    fn spread(self) -> (Level, Tree) {
        if self.in_groups {
            let blocks = self.len.div_ceil(WORKGROUP_SIZE as usize * SHORT_LEAF);
            let layout = self.layout(WORKGROUP_SIZE as usize, SHORT_LEAF);
            return (Level { layout, results: smallvec![self.outer, blocks, 1] }, Tree { len: blocks, ..self });
        }
        let abreast = (LANES / self.inner.max(1)).next_power_of_two().max(1);
        let leaf = if self.inner <= LANES { LONG_LEAF } else { SHORT_LEAF };
        let width = abreast * self.inner;
        let blocks = self.len.div_ceil(abreast * leaf);
        let level = Level { layout: self.layout(width, leaf), results: smallvec![self.outer, blocks, width] };
        (level, Tree { len: blocks * abreast, ..self })
    }

    fn layout(self, width: usize, leaf: usize) -> [i32; 3] {
        [self.len.saturating_mul(self.inner), width, leaf].map(|count| count as i32)
    }
}

impl LevelRule {
    pub fn level(self, shape: &[usize]) -> Level {
        let whole = Tree { in_groups: self.in_groups, ..Tree::new(shape, self.axis) };
        let tree = (0..self.depth).fold(whole, |tree, _| tree.spread().1);
        if !self.is_last {
            return tree.spread().0;
        }
        let results =
            self.axis.map_or(Dims::new(), |axis| shape[..axis].iter().chain(&shape[axis + 1..]).copied().collect());
        let layout = match self.in_groups {
            true => tree.layout(WORKGROUP_SIZE as usize, tree.len.div_ceil(WORKGROUP_SIZE as usize)),
            false => tree.layout(tree.inner, tree.len),
        };
        Level { layout, results }
    }

    /// The shape of the level's launch, if it uses workgroups.
    pub fn group_threads(self, shape: &[usize]) -> [usize; 3] {
        let results = self.level(shape).results;
        let (outer, blocks) = if self.is_last { (results.iter().product(), 1) } else { (results[0], results[1]) };
        [outer, blocks, WORKGROUP_SIZE as usize]
    }
}
