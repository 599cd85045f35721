//! Stencil radii: how far apart along one axis two threads can be if they access the same element of an array.

use weft_kernels::ir::Param;
use weft_kernels::passes::{AccessPattern, Known, Offsets, Ring, Usage, stencil_radius, usage};

use crate::array::{Buffer, Slab};
use crate::device::launch::Launch;

/// The maximum number of rows for which indices are evaluated one by one. With more, only accesses at a thread's own
/// index are recognised.
pub(super) const MOST_ROWS: usize = 1 << 16;

/// What is known of an operand before the run.
#[derive(Clone, Copy)]
pub(crate) struct Layout<'a> {
    /// The shape of the whole array, unless it may change.
    pub shape: Option<&'a [usize]>,
    pub slab: Option<&'a Slab>,
    /// The number of bytes that this shard holds.
    pub bytes: usize,
    pub value: Option<&'a Buffer>,
}

/// For each argument and each of its axes, the offsets of its indices from the thread's index along the ring's axis.
/// `grid` is a prefix of the launch's shape or, for a launch over a flat list, of the shape of an array that it covers.
pub(super) fn offsets<'a>(
    launch: &Launch,
    shape: &[usize],
    grid: &[usize],
    ring: Ring,
    operand: &dyn Fn(usize) -> Layout<'a>,
) -> Vec<[Option<Offsets>; 4]> {
    let layouts = launch.arguments.iter().map(|&slot| operand(slot));
    let dims = |layout: Layout<'a>| layout.shape.unwrap_or_default();
    if shape.starts_with(grid) && ring.length <= MOST_ROWS {
        // A parameter of one axis sees any array as a flat list, whose elements are not that array's rows.
        let is_flattened = |(param, layout): (&Param, Layout<'a>)| param.rank == 1 && dims(layout).len() > 1;
        let flattened = launch.kernel.params.iter().zip(layouts.clone()).map(is_flattened);
        let known = layouts.map(|layout| Known { shape: dims(layout), bytes: layout.value.map(Buffer::bytes) });
        let found = stencil_radius(&launch.kernel, ring, grid[ring.axis], &known.collect::<Vec<_>>()).offsets;
        return found
            .into_iter()
            .zip(flattened)
            .map(|(offsets, is_flat)| if is_flat { [None; 4] } else { offsets })
            .collect();
    }
    let at_own_index = |((param, used), layout): ((&Param, Usage), Layout<'a>)| {
        let is_covered = dims(layout).starts_with(grid) && [dims(layout).iter().product::<usize>()] == shape;
        match (used.pattern(), param.rank) {
            (AccessPattern::Nothing, 1..) => [Some(Offsets::NONE); 4],
            (AccessPattern::Own(_), 1) if is_covered => {
                std::array::from_fn(|axis| (axis == ring.axis).then_some(Offsets::within(0)))
            }
            (AccessPattern::Own(axes), rank) if shape.starts_with(grid) && dims(layout).len() == usize::from(rank) => {
                std::array::from_fn(|axis| (axes[ring.axis] == Some(axis as u8)).then_some(Offsets::within(0)))
            }
            _ => [None; 4],
        }
    };
    launch.kernel.params.iter().zip(usage(&launch.kernel)).zip(layouts).map(at_own_index).collect()
}
