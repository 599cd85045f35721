//! Specialises a large launch's kernels to the shapes of its arrays with short rows. As constants, the shapes turn a
//! stencil's many addresses into offsets from one, and leave little to do at the start of each row.

use std::sync::Arc;

use crate::device::thread_count;
use crate::program::{Extent, Launches, SlotInfo};

/// A smaller launch is not specialised, and shares its code with launches of other shapes, as on the coarse levels of
/// multigrid.
const FEWEST_THREADS: usize = 1 << 15;
/// In a 2-D array with longer rows, the cost of starting a row is negligible.
const LONGEST_ROW: usize = 256;

pub(super) fn fix_shapes(group: &mut Launches, slots: &[SlotInfo]) {
    let Extent::Fixed(shape) = &group.extent else { return };
    if group.sharded.is_some() || thread_count(shape) < FEWEST_THREADS {
        return;
    }
    for launch in group.launches.iter_mut().filter(|launch| !launch.kernel.is_stacked) {
        let shapes = launch.kernel.params.iter().zip(&launch.arguments).map(|(param, &slot)| {
            let dims = slots[slot]
                .shape
                .known()
                .filter(|dims| dims.len() == usize::from(param.rank) && slots[slot].slab.is_none())?;
            let has_short_rows = dims.len() > 2 || dims.len() == 2 && dims[1] <= LONGEST_ROW;
            has_short_rows.then(|| std::array::from_fn(|axis| dims.get(axis).map_or(1, |&dim| dim as i32)))
        });
        let shapes: Vec<_> = shapes.collect();
        if shapes.iter().any(Option::is_some) {
            Arc::make_mut(&mut launch.kernel)
                .params
                .iter_mut()
                .zip(shapes)
                .for_each(|(param, shape)| param.shape = shape);
        }
    }
}
