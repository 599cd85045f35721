//! Builds a `Bvh`. While the number of boxes stays the same, the tree keeps its topology and is refitted.

use std::array::from_fn;

use glam::DVec3;
use weft_kernels::Diagnostic;

use super::tree::{Bounds, Leaf, MOST_LEAVES, MOST_LOOSENING, Tree};
use super::{Field, Real, ThreadPool};
use crate::array::Buffer;
use crate::error::{Error, Result};

/// The lower and the upper corner.
type Corners<T, const N: usize> = [[T; N]; 2];

/// What is kept from one refit to the next.
pub(super) struct Kept {
    /// Its `slack` is the lowest looseness since it was built, so that boxes which shrink cannot hide a later loss of
    /// quality.
    tree: Tree,
    boxes: usize,
    /// What `refit` gave when the tree was built.
    first_sizes: Vec<f64>,
}

pub(crate) fn check_corners(lower: &Buffer, upper: &Buffer) -> Result<()> {
    let refuse = |message: String, help| Err(Error::invalid(Diagnostic::error(message).help(help)));
    if lower.shape() != upper.shape() {
        let shapes = format!("`lower` has the shape {:?} and `upper` has {:?}", lower.shape(), upper.shape());
        return refuse(
            format!("the corners of a `Bvh` do not pair up: {shapes}"),
            "give the two arrays the same shape, and resize both before the next kernel that takes the `Bvh`",
        );
    }
    if lower.len() > MOST_LEAVES {
        return refuse(format!("a `Bvh` has at most {MOST_LEAVES} boxes"), "split them between several");
    }
    Ok(())
}

pub(super) fn build<T: Real, const N: usize>(
    pool: &ThreadPool,
    lower: &Buffer,
    upper: &Buffer,
    kept: &mut Option<Kept>,
    fields: &mut [Field],
) -> Result<()> {
    let [boxes, nodes, count] = fields else { unreachable!("a `Bvh` has three fields") };
    check_corners(lower, upper)?;
    let pool = pool.for_len(lower.len());
    count.value::<i32>()?[0] = lower.len() as i32;
    let boxes: &mut [Corners<T, N>] = boxes.room::<T>(lower.len())?.as_chunks_mut().0.as_chunks_mut().0;
    let [lower, upper] = [lower, upper].map(|corners| bytemuck::cast_slice::<u8, T>(corners.bytes()).as_chunks().0);
    copy_boxes(pool, lower, upper, boxes);

    if let Some(kept) = kept.as_mut().filter(|kept| kept.boxes == boxes.len()) {
        let sizes = refit(pool, &kept.tree, boxes, nodes.room(kept.tree.nodes.len())?);
        let looseness = mean_growth(&kept.first_sizes, &sizes);
        if looseness <= kept.tree.slack * MOST_LOOSENING {
            kept.tree.slack = kept.tree.slack.min(looseness);
            return Ok(());
        }
    }
    let tree = Tree { slack: 1.0, ..Tree::build(pool, &mut leaves(boxes)) };
    let first_sizes = refit(pool, &tree, boxes, nodes.room(tree.nodes.len())?);
    *kept = Some(Kept { tree, boxes: boxes.len(), first_sizes });
    Ok(())
}

fn empty<T: Real, const N: usize>() -> Corners<T, N> {
    [[T::nearest(f64::INFINITY); N], [T::nearest(f64::NEG_INFINITY); N]]
}

/// Every box that holds no finite point becomes the same empty one.
fn copy_boxes<T: Real, const N: usize>(
    pool: &ThreadPool,
    lower: &[[T; N]],
    upper: &[[T; N]],
    boxes: &mut [Corners<T, N>],
) {
    let share = pool.share(boxes.len());
    let [top, bottom] = empty::<T, N>();
    pool.map(lower.chunks(share).zip(upper.chunks(share)).zip(boxes.chunks_mut(share)), |((lower, upper), boxes)| {
        for ((&low, &high), corners) in lower.iter().zip(upper).zip(boxes) {
            let has_points = (0..N).all(|k| low[k] <= high[k] && low[k] < top[k] && high[k] > bottom[k]);
            *corners = if has_points { [low, high] } else { empty() };
        }
    });
}

/// The leaves to build the tree from. An infinite box is clipped to the range of the finite coordinates, so that it has
/// a centre and an area.
fn leaves<T: Real, const N: usize>(boxes: &[Corners<T, N>]) -> Vec<Leaf> {
    let widened = |corner: &[T; N]| DVec3::from(from_fn(|k| corner.get(k).map_or(0.0, |&x| x.into())));
    let finite = boxes.as_flattened().iter().map(widened).fold(Bounds::EMPTY, |bounds, corner| {
        let or_else = |other| DVec3::select(corner.is_finite_mask(), corner, other);
        bounds.union(Bounds { low: or_else(bounds.low), high: or_else(bounds.high) })
    });
    let is_bounded = finite.low.cmple(finite.high);
    let cut_off = |corner| DVec3::select(is_bounded, widened(corner).max(finite.low).min(finite.high), DVec3::ZERO);
    let leaves = boxes.iter().zip(0..).map(|([low, high], item)| {
        let bounds = if low[0] <= high[0] { Bounds { low: cut_off(low), high: cut_off(high) } } else { Bounds::EMPTY };
        Leaf { bounds, item }
    });
    leaves.collect()
}

/// One of the kernels' `BvhNode`.
struct Node<'a, T, const N: usize> {
    /// For each corner and axis, the coordinates of the four children.
    rows: &'a mut [[T; 4]],
    children: &'a mut [i32],
}

impl<'a, T: Real, const N: usize> Node<'a, T, N> {
    /// Its size in scalars.
    const WORDS: usize = 2 * N * 4 + size_of::<[i32; 4]>() / size_of::<T>();

    fn new(words: &'a mut [T]) -> Self {
        let (rows, children) = words[..Self::WORDS].split_at_mut(2 * N * 4);
        Node { rows: rows.as_chunks_mut().0, children: bytemuck::cast_slice_mut(children) }
    }

    fn set(&mut self, position: usize, corners: &Corners<T, N>) {
        self.rows.iter_mut().zip(corners.as_flattened()).for_each(|(row, &x)| row[position] = x);
    }

    /// The box around its children.
    fn bounds(&self) -> Corners<T, N> {
        let least = |row: [T; 4]| row.into_iter().fold(row[0], |a, b| if b < a { b } else { a });
        let greatest = |row: [T; 4]| row.into_iter().fold(row[0], |a, b| if b > a { b } else { a });
        [from_fn(|k| least(self.rows[k])), from_fn(|k| greatest(self.rows[N + k]))]
    }
}

/// Writes the tree's nodes. For each that has nodes as children, it gives the sum of their `squared_size`.
fn refit<T: Real, const N: usize>(
    pool: &ThreadPool,
    tree: &Tree,
    boxes: &[Corners<T, N>],
    nodes: &mut [T],
) -> Vec<f64> {
    let words = Node::<T, N>::WORDS;
    let share = pool.share(tree.nodes.len());
    pool.map(tree.nodes.chunks(share).zip(nodes.chunks_mut(share * words)), |(children, nodes)| {
        for (children, node) in children.iter().zip(nodes.chunks_mut(words)) {
            let mut node = Node::<T, N>::new(node);
            node.children.copy_from_slice(children);
            for (position, &child) in children.iter().enumerate() {
                node.set(position, boxes.get(!child as usize).unwrap_or(&empty()));
            }
        }
    });
    // A node comes before its children, so going backwards visits the children first.
    let parents = tree.nodes.iter().enumerate().rev().filter(|(_, children)| children.iter().any(|&child| child > 0));
    let sizes = parents.map(|(parent, children)| {
        let mut sum = 0.0;
        for (position, &child) in children.iter().enumerate().filter(|(_, child)| **child > 0) {
            let bounds = Node::<T, N>::new(&mut nodes[child as usize * words..]).bounds();
            Node::<T, N>::new(&mut nodes[parent * words..]).set(position, &bounds);
            sum += squared_size(&bounds);
        }
        sum
    });
    sizes.collect()
}

/// A substitute for the surface area, which would be zero for collinear points. Infinite lengths are left out.
fn squared_size<T: Real, const N: usize>([low, high]: &Corners<T, N>) -> f64 {
    let lengths = (0..N).map(|k| high[k].into() - low[k].into());
    lengths.filter(|length: &f64| length.is_finite()).sum::<f64>().powi(2)
}

/// The mean of each node's own growth ratio, so that one distant box cannot outweigh all the others.
fn mean_growth(before: &[f64], after: &[f64]) -> f64 {
    let ratios = before.iter().zip(after).map(|(before, after)| if after == before { 1.0 } else { after / before });
    ratios.sum::<f64>() / before.len().max(1) as f64
}
