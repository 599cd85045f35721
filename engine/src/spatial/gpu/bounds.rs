//! Reduces many points to their bounding box, on a GPU.

use weft_kernels::Type;

use super::scratch::empty;
use crate::array::Buffer;
use crate::device::Argument::{Read, Write};
use crate::device::Routines;
use crate::error::Result;

/// The points that one thread takes.
const SHARE: usize = 64;

/// The corners that each level of the reduction leaves.
pub(super) struct Bounds {
    point: Type,
    levels: Vec<Buffer>,
}

impl Bounds {
    pub fn new(point: &Type) -> Bounds {
        Bounds { point: point.clone(), levels: Vec::new() }
    }

    /// Gives the box's two corners, unless `is_wanted` is 0. `first_level` is the function that reads the items.
    pub fn find(
        &mut self,
        gpu: &mut Routines,
        is_wanted: Option<&Buffer>,
        first_level: &str,
        items: &Buffer,
    ) -> Result<&Buffer> {
        let mut level = 0;
        loop {
            if level == self.levels.len() {
                self.levels.push(empty(&self.point)?);
            }
            let (done, rest) = self.levels.split_at_mut(level);
            let function = if level == 0 { first_level } else { "building::bounds::bound_share" };
            let source = done.last().unwrap_or(items);
            let threads = source.len().div_ceil(SHARE).max(1);
            rest[0].reset(&[2 * threads])?;
            gpu.launch_if(is_wanted, function, threads, [Write(&mut rest[0]), Read(source)])?;
            if threads == 1 {
                return Ok(&self.levels[level]);
            }
            level += 1;
        }
    }
}
