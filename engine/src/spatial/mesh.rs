//! Fills in a `Mesh`. When only its points have moved, the tree keeps its shape and its boxes are refitted.

use weft_kernels::Diagnostic;

use super::crew::take;
use super::hull::Hull;
use super::tree::{Leaf, Tree};
use super::{Crew, Field, Real};
use crate::array::Buffer;
use crate::error::{Error, Result};

/// A walk keeps a node's index in 28 bits.
const MOST_TRIANGLES: usize = 1 << 28;
/// A tree is rebuilt when its boxes have become this much looser.
const MOST_LOOSENING: f64 = 1.5;

type Corners<T> = [[T; 3]; 3];

fn indices(triangles: &Buffer) -> &[[i32; 3]] {
    bytemuck::cast_slice(triangles.bytes())
}

pub(crate) fn check_triangles(triangles: &Buffer, points: usize) -> Result<()> {
    let refuse = |message: String, help| Err(Error::invalid(Diagnostic::error(message).help(help)));
    if triangles.len() > MOST_TRIANGLES {
        return refuse(format!("a mesh has at most {MOST_TRIANGLES} triangles"), "split it between meshes");
    }
    let is_outside = |corners: &[i32; 3]| corners.iter().any(|&index| index as u32 as usize >= points);
    match indices(triangles).iter().enumerate().find(|(_, corners)| is_outside(corners)) {
        Some((triangle, corners)) => refuse(
            format!("triangle {triangle} is {corners:?}, which is out of bounds for the mesh's {points} points"),
            "a triangle holds the indices of three points, counted from 0",
        ),
        None => Ok(()),
    }
}

pub(super) fn build<T: Real>(
    crew: &Crew,
    points: &Buffer,
    triangles: &Buffer,
    kept: &mut Option<Tree>,
    fields: &mut [Field],
) -> Result<()> {
    let [nodes, corners] = fields else { unreachable!("a mesh has two fields") };
    let (points, _) = bytemuck::cast_slice::<u8, T>(points.bytes()).as_chunks::<3>();
    let (triangles, crew) = (indices(triangles), crew.for_len(triangles.len()));
    let corners: &mut [Corners<T>] = corners.room::<T>(triangles.len())?.as_chunks_mut().0.as_chunks_mut().0;
    let share = crew.share(triangles.len());
    crew.map(triangles.chunks(share).zip(corners.chunks_mut(share)), |(triangles, corners)| {
        for (triangle, corners) in triangles.iter().zip(corners) {
            *corners = triangle.map(|index| points[index as usize]);
            // A triangle with a corner that is not finite is never found.
            if !corners.as_flattened().iter().all(|&x| x.into().is_finite()) {
                *corners = [[T::nearest(f64::NAN); 3]; 3];
            }
        }
    });

    if let Some(tree) = kept
        && refit(crew, tree, corners, nodes)? <= tree.slack * MOST_LOOSENING
    {
        return Ok(());
    }
    let leaves =
        corners.iter().zip(0..).map(|(corners, triangle)| Leaf { bounds: Hull::of_triangle(corners).bounds, triangle });
    let tree = kept.insert(Tree::build(crew, &mut leaves.collect::<Vec<_>>()));
    tree.slack = refit(crew, tree, corners, nodes)?;
    Ok(())
}

/// Writes the nodes from the lowest level up. Returns the area of their boxes for each unit of the triangles' own.
fn refit<T: Real>(crew: &Crew, tree: &Tree, corners: &[Corners<T>], nodes: &mut Field) -> Result<f64> {
    let words = nodes.element.size() / size_of::<T>();
    let mut first_below: usize = tree.levels.iter().map(Vec::len).sum();
    let nodes = nodes.room::<T>(first_below)?;
    let (mut below, mut areas) = (Vec::<Hull>::new(), [0.0; 2]);
    for level in tree.levels.iter().rev() {
        let hull_of = |child: i32| match child {
            0 => Hull::EMPTY,
            ..0 => Hull::of_triangle(&corners[!child as usize]),
            _ => below[child as usize - first_below],
        };
        let (own, share) = (&mut nodes[(first_below - level.len()) * words..], crew.share(level.len()));
        let pieces = crew.map(level.chunks(share).zip(own.chunks_mut(share * words)), |(level, nodes)| {
            let mut areas = [0.0; 2];
            let hulls = level.iter().zip(nodes.chunks_mut(words)).map(|(children, node)| {
                let hulls = children.map(hull_of);
                write_node(children, &hulls, node);
                (0..4).for_each(|k| areas[usize::from(children[k] > 0)] += hulls[k].bounds.half_area());
                Hull::around::<T>(&hulls)
            });
            (hulls.collect::<Vec<_>>(), areas)
        });
        areas = pieces.iter().fold(areas, |sum, (_, piece)| [sum[0] + piece[0], sum[1] + piece[1]]);
        below = pieces.into_iter().flat_map(|(hulls, _)| hulls).collect();
        first_below -= level.len();
    }
    Ok(areas[1] / areas[0])
}

/// In the layout of `MeshNode`.
fn write_node<T: Real>(children: &[i32; 4], hulls: &[Hull; 4], mut node: &mut [T]) {
    let [lows, highs, indices, slabs] = [12, 12, 16 / size_of::<T>(), 20].map(|words| take(&mut node, words));
    bytemuck::cast_slice_mut(indices).copy_from_slice(children);
    for (k, Hull { bounds, normal, low, high }) in hulls.iter().enumerate() {
        lows.as_chunks_mut().0[k] = bounds.low.to_array().map(T::nearest);
        highs.as_chunks_mut().0[k] = bounds.high.to_array().map(T::nearest);
        slabs.as_chunks_mut().0[k] = [normal.x, normal.y, normal.z, *low, *high].map(T::nearest);
    }
}
