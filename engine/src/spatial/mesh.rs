//! Builds a `Mesh`. When only its points have moved, the tree keeps its topology and its boxes are refitted.

use weft_kernels::Diagnostic;

use super::boundary::Boundary;
use super::hull::Corners;
use super::node::{words, write_entries};
use super::refit::refit;
use super::tree::{MOST_LEAVES, MOST_LOOSENING, Tree, leaves};
use super::{Field, Real, ThreadPool, are_finite, caps};
use crate::array::Buffer;
use crate::error::{Error, Result};

pub(super) const TRIANGLE_HELP: &str = "a triangle holds the indices of three points, counted from 0";

/// What is kept from build to build while the triangles stay the same.
#[derive(Default)]
pub(super) struct Kept {
    tree: Option<Tree>,
    boundary: Boundary,
    /// How many points the triangles have been checked against.
    checked_points: Option<usize>,
}

fn indices(triangles: &Buffer) -> &[[i32; 3]] {
    bytemuck::cast_slice(triangles.bytes())
}

pub(crate) fn check_triangles(triangles: &Buffer, points: usize) -> Result<()> {
    let refuse = |message: String, help| Err(Error::invalid(Diagnostic::error(message).help(help)));
    if triangles.len() > MOST_LEAVES {
        return refuse(format!("a mesh has at most {MOST_LEAVES} triangles"), "split it between meshes");
    }
    let is_outside = |corners: &[i32; 3]| corners.iter().any(|&index| index as u32 as usize >= points);
    match indices(triangles).iter().enumerate().find(|(_, corners)| is_outside(corners)) {
        Some((triangle, corners)) => refuse(
            format!("triangle {triangle} is {corners:?}, which is out of bounds for the mesh's {points} points"),
            TRIANGLE_HELP,
        ),
        None => Ok(()),
    }
}

pub(super) fn build<T: Real>(
    pool: &ThreadPool,
    points: &Buffer,
    triangles: &Buffer,
    needs_caps: bool,
    kept: &mut Kept,
    fields: &mut [Field],
) -> Result<()> {
    let [nodes, corners, place_of_caps, count] = fields else { unreachable!("a mesh has four fields") };
    if kept.checked_points != Some(points.len()) {
        check_triangles(triangles, points.len())?;
        kept.checked_points = Some(points.len());
    }
    count.value::<i32>()?[0] = triangles.len() as i32;
    let (points, _) = bytemuck::cast_slice::<u8, T>(points.bytes()).as_chunks::<3>();
    let pool = pool.for_len(triangles.len());
    let triangles = indices(triangles);
    let corners: &mut [Corners<T>] = corners.room::<T>(triangles.len())?.as_chunks_mut().0.as_chunks_mut().0;
    copy_corners(pool, points, triangles, corners);

    let caps = if needs_caps { kept.boundary.caps(pool, points, triangles) } else { &[] };
    let caps = caps::entries(pool, points, caps);
    // The caps are stored after the tree's own nodes.
    let mut fit = |tree: &Tree| -> Result<f64> {
        let count = tree.nodes.len();
        let (nodes, behind) = nodes.room::<T>(count + caps.len().div_ceil(4))?.split_at_mut(count * words::<T>());
        caps.chunks(4).zip(behind.chunks_mut(words::<T>())).for_each(|(entries, node)| write_entries(entries, node));
        place_of_caps.value::<i32>()?.copy_from_slice(&[count as i32, caps.len() as i32]);
        Ok(refit(pool, tree, points, triangles, nodes))
    };
    if let Some(tree) = &kept.tree
        && fit(tree)? <= tree.slack * MOST_LOOSENING
    {
        return Ok(());
    }
    let tree = kept.tree.insert(Tree::build(pool, &mut leaves(corners)));
    tree.slack = fit(tree)?;
    Ok(())
}

fn copy_corners<T: Real>(pool: &ThreadPool, points: &[[T; 3]], triangles: &[[i32; 3]], corners: &mut [Corners<T>]) {
    let share = pool.share(triangles.len());
    let all_are_finite = are_finite(points.as_flattened());
    pool.map(triangles.chunks(share).zip(corners.chunks_mut(share)), |(triangles, corners)| {
        for (&[a, b, c], corners) in triangles.iter().zip(corners) {
            *corners = [points[a as usize], points[b as usize], points[c as usize]];
            // A triangle with a corner that is not finite is never found.
            if !all_are_finite && !are_finite(corners.as_flattened()) {
                *corners = [[T::nearest(f64::NAN); 3]; 3];
            }
        }
    });
}
