//! Refits the tree of a `Mesh` or a `Bvh`, and sorts its items again if it has grown loose.

use weft_kernels::{Scalar, Type};

use super::bounds::Bounds;
use super::scratch::{U32, empty, flag, scalar_of};
use crate::array::Buffer;
use crate::device::Argument::{Count, Flag, Read, Write, WriteAs};
use crate::device::Routines;
use crate::error::Result;

/// Growth on the lowest levels is ignored, since boxes around so few items change size by chance.
const UNWATCHED_LEVELS: usize = 2;

/// The number of groups of four on each level of a tree over that many items, from the lowest up to the root.
pub(super) fn level_widths(items: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(items.div_ceil(4).max(1)), |&width| (width > 1).then(|| width.div_ceil(4)))
}

pub(super) struct Tree {
    /// The items' order along the Hilbert curve, as of the last sort.
    pub order: Buffer,
    least_sizes: Buffer,
    total_growth: Buffer,
    is_loose: Buffer,
    /// A flag that is always set. The unconditional refit takes it, and so shares its shader with the conditional one.
    always: Buffer,
    /// A dummy output for the refit after a sort, which reads `is_loose` and so cannot write it.
    unused: Buffer,
    bounds: Bounds,
    keys: Buffer,
    is_sorted: bool,
}

impl Tree {
    pub fn new(point: &Type) -> Result<Tree> {
        Ok(Tree {
            order: empty(&Type::I32)?,
            least_sizes: empty(&scalar_of(point))?,
            total_growth: flag()?,
            is_loose: flag()?,
            always: Buffer::of_value(1_i32)?,
            unused: flag()?,
            bounds: Bounds::new(point),
            keys: empty(&Type::Scalar(Scalar::U64))?,
            is_sorted: false,
        })
    }

    pub fn nodes_for(items: usize) -> usize {
        level_widths(items).sum()
    }

    /// Writes the first nodes. The items are boxes, or the corners of triangles.
    pub fn update(&mut self, gpu: &mut Routines, nodes: &mut Buffer, items: &Buffer) -> Result<()> {
        let len = items.len();
        let is_new = !self.is_sorted || self.order.len() != len;
        let arguments = [Write(&mut self.total_growth), Write(&mut self.is_loose), Flag(is_new)];
        gpu.launch("building::tree::start_refit", 1, arguments)?;
        if is_new {
            self.order.reset(&[len])?;
            self.keys.reset(&[len])?;
            self.least_sizes.reset(&[4 * level_widths(len).skip(UNWATCHED_LEVELS).sum::<usize>()])?;
            self.is_sorted = true;
        } else {
            self.refit(gpu, nodes, items, false)?;
        }

        let is_loose = Some(&self.is_loose);
        let bounds = self.bounds.find(gpu, is_loose, "building::tree::bound_centres", items)?;
        let arguments = [WriteAs(&mut self.keys, &U32), Read(items), Read(bounds)];
        gpu.launch_if(is_loose, "building::tree::place_on_curve", len, arguments)?;
        gpu.merge_sort(&self.keys, &mut self.order, is_loose)?;
        self.refit(gpu, nodes, items, true)
    }

    /// A refit that `follows_sort` does something only if the sort did.
    fn refit(&mut self, gpu: &mut Routines, nodes: &mut Buffer, items: &Buffer, follows_sort: bool) -> Result<()> {
        let (is_wanted, verdict) = match follows_sort {
            true => (&self.is_loose, &mut self.unused),
            false => (&self.always, &mut self.is_loose),
        };
        let mut first_below = Tree::nodes_for(items.len());
        let mut below = items.len();
        for (level, width) in level_widths(items.len()).enumerate() {
            let arguments = [
                Write(nodes),
                Write(&mut self.least_sizes),
                Write(&mut self.total_growth),
                Write(verdict),
                Read(items),
                Read(&self.order),
                Count(first_below - width),
                Count(first_below),
                Count(below),
                Flag(level == 0),
                Flag(follows_sort),
            ];
            gpu.launch_if(Some(is_wanted), "building::tree::fit_level", 4 * width, arguments)?;
            first_below -= width;
            below = width;
        }
        Ok(())
    }
}
