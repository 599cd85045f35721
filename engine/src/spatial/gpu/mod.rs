//! Builds grids and trees on a GPU, by launches of kernels/std/building.
//!
//! The host knows the lengths and nothing else. Whatever depends on the contents is decided on the GPU, by a flag that
//! makes some launches do nothing, so no build waits.

mod bounds;
mod caps;
mod grid;
mod scratch;
mod tree;

use weft_kernels::{Location, Type};

use self::caps::Caps;
use self::grid::Grid;
use self::scratch::{can_fill, kept_for};
use self::tree::Tree;
use super::Field;
use super::bvh::check_corners;
use super::mesh::TRIANGLE_HELP;
use super::tree::MOST_LEAVES;
use crate::array::Buffer;
use crate::device::Argument::{Read, Write};
use crate::device::{Blame, Device, FailureWatch, Routines};
use crate::error::Result;

/// What is kept on the GPU from build to build. Each `build_*` returns whether the adapter could do it.
pub(super) struct Kept {
    failures: FailureWatch,
    /// Each with the type of the points that it is for.
    grid: Option<(Type, Grid)>,
    tree: Option<(Type, Tree)>,
    caps: Option<(Type, Caps)>,
}

impl Kept {
    pub fn new(device: &Device) -> Kept {
        Kept { failures: device.watch_for_failures(), grid: None, tree: None, caps: None }
    }

    /// A GPU skips the launches after a fault, and the host learns of that only later.
    pub fn may_be_unfinished(&self) -> bool {
        self.failures.has_seen_any()
    }

    pub fn build_grid(
        &mut self,
        gpu: &mut Routines,
        inputs: &[&Buffer],
        fields: &mut [Field],
        location: &Location,
    ) -> Result<bool> {
        let &[points, cell, period] = inputs else { unreachable!("a grid has three inputs") };
        if !Grid::fits(gpu, points, fields) {
            return Ok(false);
        }
        let grid = kept_for(&mut self.grid, points.ty(), || Grid::new(gpu, points.ty()))?;
        grid.set_lengths(gpu, cell, period, location)?;
        grid.build(gpu, points, fields).map(|()| true)
    }

    pub fn build_mesh(
        &mut self,
        gpu: &mut Routines,
        inputs: &[&Buffer],
        needs_caps: bool,
        fields: &mut [Field],
        location: &Location,
    ) -> Result<bool> {
        let &[points, triangles] = inputs else { unreachable!("a mesh has two inputs") };
        let [nodes, corners, place_of_caps, count] = fields else { unreachable!("a mesh has four fields") };
        let len = triangles.len();
        // The caps are stored after the tree's own nodes.
        let own_nodes = Tree::nodes_for(len);
        let needs_caps = needs_caps && len > 0;
        let all_nodes = own_nodes + if needs_caps { Caps::nodes_for(len) } else { 0 };
        if len > MOST_LEAVES
            || !can_fill(gpu, inputs, [(nodes, all_nodes), (corners, len)])
            || needs_caps && !Caps::fits(gpu, points)
        {
            return Ok(false);
        }
        count.value::<i32>()?[0] = len as i32;
        let nodes = nodes.for_gpu(&[all_nodes])?;
        let corners = corners.for_gpu(&[len])?;
        let blame = Some(Blame { location, note: Some(TRIANGLE_HELP) });
        let arguments = [Write(corners), Read(points), Read(triangles)];
        gpu.launch_blaming(blame, "building::hulls::copy_corners", len, arguments)?;
        let tree = kept_for(&mut self.tree, points.ty(), || Tree::new(points.ty()))?;
        tree.update(gpu, nodes, corners)?;
        if !needs_caps {
            place_of_caps.value::<i32>()?[0] = own_nodes as i32;
            return Ok(true);
        }
        let caps = kept_for(&mut self.caps, points.ty(), || Caps::new(gpu, points.ty()))?;
        let place_of_caps = place_of_caps.for_gpu(&[])?;
        caps.find(gpu, place_of_caps, own_nodes, points, triangles)?;
        caps.fit(gpu, nodes, place_of_caps, points, &tree.order).map(|()| true)
    }

    pub fn build_bvh(&mut self, gpu: &mut Routines, inputs: &[&Buffer], fields: &mut [Field]) -> Result<bool> {
        let &[lower, upper] = inputs else { unreachable!("a `Bvh` has two inputs") };
        let [boxes, nodes, count] = fields else { unreachable!("a `Bvh` has three fields") };
        check_corners(lower, upper)?;
        let len = lower.len();
        if !can_fill(gpu, inputs, [(nodes, Tree::nodes_for(len)), (boxes, len)]) {
            return Ok(false);
        }
        count.value::<i32>()?[0] = len as i32;
        let boxes = boxes.for_gpu(&[len])?;
        gpu.launch("building::boxes::copy_box", len, [Write(boxes), Read(lower), Read(upper)])?;
        let tree = kept_for(&mut self.tree, lower.ty(), || Tree::new(lower.ty()))?;
        tree.update(gpu, nodes.for_gpu(&[Tree::nodes_for(len)])?, boxes).map(|()| true)
    }
}
