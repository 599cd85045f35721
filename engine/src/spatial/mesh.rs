//! Fills in a `Mesh`. When only its points have moved, the tree keeps its shape and its boxes are refitted.

use weft_kernels::Diagnostic;

use super::boundary::Boundary;
use super::hull::{Corners, Hull, leaves};
use super::node::{Entry, write_node};
use super::tree::Tree;
use super::{Crew, Field, Real, caps};
use crate::array::Buffer;
use crate::error::{Error, Result};

/// A walk keeps a node's index in 28 bits.
const MOST_TRIANGLES: usize = 1 << 28;
/// A tree is rebuilt when its boxes have become this much looser.
const MOST_LOOSENING: f64 = 1.5;

/// What holds from build to build while the triangles stay the same.
#[derive(Default)]
pub(super) struct Kept {
    tree: Option<Tree>,
    boundary: Boundary,
}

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
    needs_caps: bool,
    kept: &mut Kept,
    fields: &mut [Field],
) -> Result<()> {
    let [nodes, corners, place_of_caps] = fields else { unreachable!("a mesh has three fields") };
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

    let caps = if needs_caps { kept.boundary.caps(crew, points, triangles) } else { &[] };
    let caps = caps::entries(crew, points, caps);
    if let Some(tree) = &kept.tree
        && refit(crew, tree, corners, &caps, nodes)? <= tree.slack * MOST_LOOSENING
    {
        return locate_caps(tree, &caps, place_of_caps);
    }
    let tree = kept.tree.insert(Tree::build(crew, &mut leaves(corners)));
    tree.slack = refit(crew, tree, corners, &caps, nodes)?;
    locate_caps(tree, &caps, place_of_caps)
}

/// In the layout of `MeshCaps`.
fn locate_caps(tree: &Tree, caps: &[Entry], field: &mut Field) -> Result<()> {
    *field.buffer = Buffer::zeros(field.element.clone(), &[])?;
    field.buffer.bytes_mut().copy_from_slice(bytemuck::bytes_of(&[tree.node_count() as i32, caps.len() as i32]));
    Ok(())
}

/// Writes the nodes from the lowest level up, with the caps behind them. Returns the area of the nodes' boxes for each
/// unit of the triangles' own.
fn refit<T: Real>(crew: &Crew, tree: &Tree, corners: &[Corners<T>], caps: &[Entry], nodes: &mut Field) -> Result<f64> {
    let words = nodes.element.size() / size_of::<T>();
    let mut first_below = tree.node_count();
    let (nodes, behind) = nodes.room::<T>(first_below + caps.len().div_ceil(4))?.split_at_mut(first_below * words);
    caps.chunks(4).zip(behind.chunks_mut(words)).for_each(|(entries, node)| write_node(entries.iter().copied(), node));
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
                write_node(hulls.iter().zip(children).map(entry), node);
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

fn entry((&Hull { bounds, normal, low, high }, &child): (&Hull, &i32)) -> Entry {
    Entry { low: bounds.low, high: bounds.high, child, slab: [normal.x, normal.y, normal.z, low, high] }
}
