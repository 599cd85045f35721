//! Moving blocks of a sharded array between shards. Every shard makes the same call.

use std::ops::Range;

use weft_kernels::Type;

use super::{Buffer, Slab, slice_shape, unravel};
use crate::error::Result;
use crate::ranks::{Topic, diverged};

/// An array is streamed to a file in blocks of about this many bytes.
const STREAMED_BYTES: usize = 1 << 20;

/// A range of indices along each axis.
pub(crate) type Block = Vec<Range<usize>>;

pub(crate) fn whole_block(shape: &[usize]) -> Block {
    shape.iter().map(|&dim| 0..dim).collect()
}

fn corners(block: &Block) -> (Vec<usize>, Vec<usize>) {
    block.iter().map(|range| (range.start, range.end)).unzip()
}

fn shape_of(block: &Block) -> Vec<usize> {
    block.iter().map(Range::len).collect()
}

impl Slab {
    /// The elements that a shard owns.
    pub fn block_of(&self, shard: usize) -> Block {
        let mut block = whole_block(&self.shape);
        block[self.axis] = self.owned_by(shard);
        block
    }

    /// The part of a block that a shard owns, if any.
    fn part_of(&self, block: &Block, shard: usize) -> Option<Block> {
        let mut part = block.clone();
        let owned = self.owned_by(shard);
        part[self.axis] = block[self.axis].start.max(owned.start)..block[self.axis].end.min(owned.end);
        Some(part).filter(|part| !part.iter().any(Range::is_empty))
    }
}

impl Buffer {
    /// A copy of a block of the whole array, all of which this shard must own if the array is sharded.
    pub fn block(&self, block: &Block) -> Result<Buffer> {
        self.fetch()?;
        let (mut starts, mut ends) = corners(block);
        if let Some(slab) = self.slab() {
            for corner in [&mut starts, &mut ends] {
                corner[slab.axis] = corner[slab.axis] + slab.interior().start - slab.owned().start;
            }
        }
        self.slice(&starts, &ends)
    }

    /// A copy of the rows that this shard owns of the slab's array. The buffer's axes past the slab's stay whole.
    pub fn owned_in(&self, slab: &Slab) -> Result<Buffer> {
        let mut block = whole_block(self.whole_shape());
        block[slab.axis] = slab.owned();
        self.block(&block)
    }

    /// Overwrites the rows of a slab that this shard owns.
    pub fn set_owned(&mut self, owned: &Buffer) -> Result<()> {
        let mut starts = vec![0; self.shape().len()];
        self.slab().inspect(|slab| starts[slab.axis] = slab.interior().start);
        self.set_stale(true);
        self.update_slice(owned, &starts)
    }

    /// Gives each shard the block of the whole array that it wants. One that wants none gets an empty array.
    pub fn collect(&self, wanted: impl Fn(usize) -> Option<Block>) -> Result<Buffer> {
        let slab = self.slab().expect("only a sharded array is collected");
        let own = slab.communicator.index();
        let shards = 0..slab.communicator.count();
        let mut messages = Vec::new();
        for (shard, part) in shards.clone().filter_map(|shard| Some((shard, slab.part_of(&wanted(shard)?, own)?))) {
            messages.push((shard, self.block(&part)?.encode()));
        }
        let block = wanted(own).unwrap_or_else(|| vec![0..0; slab.shape.len()]);
        let (sources, parts): (Vec<_>, Vec<_>) =
            shards.filter_map(|shard| Some((shard, slab.part_of(&block, shard)?))).unzip();
        let mut collected = Buffer::zeros(self.ty().clone(), &shape_of(&block))?;
        for (bytes, part) in
            slab.communicator.exchange(Topic::Block, messages, &sources, &mut || ())?.into_iter().zip(parts)
        {
            let starts: Vec<_> = part.iter().zip(&block).map(|(part, block)| part.start - block.start).collect();
            collected.update_slice(&Buffer::decode(self.ty(), &shape_of(&part), &bytes)?, &starts)?;
        }
        Ok(collected)
    }

    /// What `slice` gives for the whole array, on every shard.
    pub fn collect_slice(&self, starts: &[usize], ends: &[usize]) -> Result<Buffer> {
        slice_shape(self.whole_shape(), starts, ends)?;
        self.collect(|_| Some(starts.iter().zip(ends).map(|(&start, &end)| start..end).collect()))
    }

    /// The whole array, on every shard.
    pub fn into_whole(self) -> Result<Buffer> {
        if self.slab().is_none() { Ok(self) } else { self.collect(|_| Some(whole_block(self.whole_shape()))) }
    }

    /// The whole array on the first shard, and perhaps nothing on the others.
    pub fn into_whole_on_first(self) -> Result<Buffer> {
        let wanted = |shard| (shard == 0).then(|| whole_block(self.whole_shape()));
        if self.slab().is_none() { Ok(self) } else { self.collect(wanted) }
    }

    /// This shard's part of an array, of which `self` is the whole.
    pub fn into_slab(self, slab: Option<Slab>) -> Result<Buffer> {
        let Some(slab) = slab else { return Ok(self) };
        let mut part = Buffer::zeros_in(self.ty().clone(), &slab.shape, Some(slab.clone()))?;
        part.set_owned(&self.owned_in(&slab)?)?;
        Ok(part)
    }

    /// Visits all elements in row-major order, a block at a time. If the array is sharded, only the first shard sees
    /// any.
    pub fn stream(&self, mut visit: impl FnMut(&Buffer) -> std::io::Result<()>) -> std::io::Result<()> {
        let Some(slab) = self.slab() else { return visit(self) };
        let shape = &slab.shape;
        let most = (STREAMED_BYTES / self.element_size().max(4)).max(1);
        let after = |axis: usize| shape[axis + 1..].iter().product::<usize>();
        let axis = (0..shape.len()).find(|&axis| after(axis) <= most).unwrap_or(0);
        let rows = most / after(axis).max(1);
        for outer in 0..shape[..axis].iter().product() {
            for start in (0..shape[axis]).step_by(rows) {
                let mut block = whole_block(shape);
                block.iter_mut().zip(unravel(outer, &shape[..axis])).for_each(|(range, at)| *range = at..at + 1);
                block[axis] = start..shape[axis].min(start + rows);
                // Without the barrier, a shard could send all its data while the first is still writing.
                let collected = slab
                    .communicator
                    .barrier()
                    .and_then(|()| self.collect(|shard| (shard == 0).then(|| block.clone())));
                visit(&collected.map_err(|error| std::io::Error::other(error.headline()))?)?;
            }
        }
        Ok(())
    }

    fn encode(&self) -> Vec<u8> {
        if *self.ty() == Type::String {
            serde_json::json!(self.strings()).to_string().into()
        } else {
            self.bytes().into()
        }
    }

    /// Rebuilds an array from the result of `encode` or `bytes`.
    pub fn decode(ty: &Type, shape: &[usize], bytes: &[u8]) -> Result<Buffer> {
        let mut buffer = Buffer::zeros(ty.clone(), shape)?;
        if *ty == Type::String {
            let strings = serde_json::from_slice::<Vec<String>>(bytes).ok().filter(|all| all.len() == buffer.len());
            buffer.strings_mut().swap_with_slice(&mut strings.ok_or_else(diverged)?);
        } else if buffer.bytes().len() == bytes.len() {
            buffer.bytes_mut().copy_from_slice(bytes);
        } else {
            return Err(diverged());
        }
        Ok(buffer)
    }
}
