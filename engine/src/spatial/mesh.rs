//! Fills in a `Mesh`. When only its points have moved, the tree keeps its shape and its boxes are refitted.

use glam::DVec3;
use weft_kernels::Diagnostic;

use super::tree::{Bounds, Leaf, Tree};
use super::{Crew, Field, Real};
use crate::array::Buffer;
use crate::error::{Error, Result};

/// A walk keeps a node's index in 28 bits.
const MOST_TRIANGLES: usize = 1 << 28;
/// As in the built-ins.
const BOX_MARGIN: f64 = 16.0;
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
    let leaves = corners.iter().zip(0..).map(|(corners, triangle)| Leaf { bounds: bounds(corners), triangle });
    let tree = kept.insert(Tree::build(crew, &mut leaves.collect::<Vec<_>>()));
    tree.slack = refit(crew, tree, corners, nodes)?;
    Ok(())
}

fn bounds<T: Real>(corners: &Corners<T>) -> Bounds {
    let [a, b, c] = corners.map(widen);
    let (low, high) = (a.min(b).min(c), a.max(b).max(c));
    let margin = BOX_MARGIN * T::EPSILON * high.max(-low).max_element();
    if a.x.is_nan() { Bounds::EMPTY } else { Bounds { low: low - margin, high: high + margin } }
}

fn widen<T: Real>(point: [T; 3]) -> DVec3 {
    DVec3::from(point.map(T::into))
}

/// Writes the nodes from the lowest level up. Returns the area of their boxes for each unit of the triangles' own.
fn refit<T: Real>(crew: &Crew, tree: &Tree, corners: &[Corners<T>], nodes: &mut Field) -> Result<f64> {
    let words = nodes.element.size() / size_of::<T>();
    let mut first_below: usize = tree.levels.iter().map(Vec::len).sum();
    let nodes = nodes.room::<T>(first_below)?;
    let mut areas = [0.0; 2];
    for level in tree.levels.iter().rev() {
        let (upper, below) = nodes.split_at_mut(first_below * words);
        let child_bounds = |child: i32| match child {
            0 => Bounds::EMPTY,
            ..0 => bounds(&corners[!child as usize]),
            _ => {
                let (boxes, _) = below[(child as usize - first_below) * words..].as_chunks::<3>();
                let boxes = (0..4).map(|k| Bounds { low: widen(boxes[k]), high: widen(boxes[4 + k]) });
                boxes.fold(Bounds::EMPTY, Bounds::union)
            }
        };
        let (own, share) = (&mut upper[(first_below - level.len()) * words..], crew.share(level.len()));
        let pieces = crew.map(level.chunks(share).zip(own.chunks_mut(share * words)), |(level, nodes)| {
            let mut areas = [0.0; 2];
            for (children, node) in level.iter().zip(nodes.chunks_mut(words)) {
                let (boxes, indices) = node.split_at_mut(24);
                let (boxes, _) = boxes.as_chunks_mut::<3>();
                for (k, &child) in children.iter().enumerate() {
                    let bounds = child_bounds(child);
                    [boxes[k], boxes[4 + k]] = [bounds.low, bounds.high].map(|side| side.to_array().map(T::nearest));
                    areas[usize::from(child > 0)] += bounds.half_area();
                }
                bytemuck::cast_slice_mut(indices)[..4].copy_from_slice(children);
            }
            areas
        });
        areas = pieces.iter().fold(areas, |sum, piece| [sum[0] + piece[0], sum[1] + piece[1]]);
        first_below -= level.len();
    }
    Ok(areas[1] / areas[0])
}
