//! Fits the hulls of a tree to its mesh's points.

use std::collections::BTreeMap;

use super::four::Four;
use super::hull::Hulls;
use super::node::{words, write_node};
use super::thread_pool::take;
use super::tree::Tree;
use super::{Real, ThreadPool};

/// A subtree with more nodes than this is split among the threads.
const LARGEST_TASK: usize = 2048;

/// Writes the tree's nodes. Returns the ratio of their boxes' area to that of the triangles' own boxes.
pub(super) fn refit<T: Real>(
    pool: &ThreadPool,
    tree: &Tree,
    points: &[[T; 3]],
    triangles: &[[i32; 3]],
    nodes: &mut [T],
) -> f64 {
    let refit = Refit { children: &tree.nodes, points, triangles };
    let mut pieces = Pieces { tasks: Vec::new(), above: Vec::new() };
    refit.cut(0, nodes, &mut pieces);
    let fitted = pool.map(pieces.tasks, |(node, nodes)| {
        let mut areas = Areas::zero();
        let hull = refit.subtree(node, nodes, &mut areas);
        (node, (hull, areas))
    });
    let mut fitted = BTreeMap::from_iter(fitted);
    for (node, own) in pieces.above {
        let mut hulls = refit.of_own_triangles(node);
        let mut areas = Areas::<T>::zero();
        for (k, child) in tree.nodes[node].into_iter().enumerate().filter(|&(_, child)| child > 0) {
            let (hull, part) = &fitted[&(child as usize)];
            hulls.set(k, hull);
            areas.of_lowest = areas.of_lowest + part.of_lowest;
            areas.of_others = areas.of_others + part.of_others;
        }
        let hull = refit.finish(node, hulls, own, &mut areas);
        fitted.insert(node, (hull, areas));
    }
    let (_, areas) = &fitted[&0];
    let total = |areas: T::Four| Into::<[T; 4]>::into(areas).into_iter().map(T::into).sum::<f64>();
    total(areas.of_others) / total(areas.of_lowest)
}

/// Sums of box areas: for the children of the lowest nodes, which are all triangles, and for those of the other nodes.
struct Areas<T: Real> {
    of_lowest: T::Four,
    of_others: T::Four,
}

impl<T: Real> Areas<T> {
    fn zero() -> Areas<T> {
        Areas { of_lowest: T::Four::of(0.0), of_others: T::Four::of(0.0) }
    }
}

/// A tree, cut up for the threads. Each piece is a node's index and the memory to write.
struct Pieces<'a, T> {
    /// Whole subtrees.
    tasks: Vec<(usize, &'a mut [T])>,
    /// The single nodes above those, each after its children.
    above: Vec<(usize, &'a mut [T])>,
}

struct Refit<'a, T> {
    children: &'a [[i32; 4]],
    points: &'a [[T; 3]],
    triangles: &'a [[i32; 3]],
}

impl<T: Real> Refit<'_, T> {
    fn cut<'n>(&self, node: usize, mut nodes: &'n mut [T], pieces: &mut Pieces<'n, T>) {
        if nodes.len() / words::<T>() <= LARGEST_TASK {
            return pieces.tasks.push((node, nodes));
        }
        let own = take(&mut nodes, words::<T>());
        for (k, nodes) in parts(node, self.children[node], nodes) {
            self.cut(self.children[node][k] as usize, nodes, pieces);
        }
        pieces.above.push((node, own));
    }

    /// Writes a node and those below it, which together fill `nodes`, and returns the hull around them.
    #[inline(always)]
    fn subtree(&self, node: usize, nodes: &mut [T], areas: &mut Areas<T>) -> Hulls<T> {
        if nodes.len() == words::<T>() { self.lowest(node, nodes, areas) } else { self.upper(node, nodes, areas) }
    }

    fn lowest(&self, node: usize, own: &mut [T], areas: &mut Areas<T>) -> Hulls<T> {
        let hulls = self.of_triangles(self.children[node]);
        areas.of_lowest = areas.of_lowest + hulls.half_areas();
        write_node(&hulls.rows(), self.children[node], own);
        hulls.around_parallel()
    }

    fn upper(&self, node: usize, mut nodes: &mut [T], areas: &mut Areas<T>) -> Hulls<T> {
        let children = self.children[node];
        let own = take(&mut nodes, words::<T>());
        let mut hulls = self.of_own_triangles(node);
        for (k, nodes) in parts(node, children, nodes) {
            hulls.set(k, &self.subtree(children[k] as usize, nodes, areas));
        }
        self.finish(node, hulls, own, areas)
    }

    /// Writes an upper node, whose children have these hulls.
    #[inline(always)]
    fn finish(&self, node: usize, hulls: Hulls<T>, own: &mut [T], areas: &mut Areas<T>) -> Hulls<T> {
        areas.of_others = areas.of_others + hulls.half_areas();
        write_node(&hulls.rows(), self.children[node], own);
        hulls.around()
    }

    #[inline(always)]
    fn of_own_triangles(&self, node: usize) -> Hulls<T> {
        let children = self.children[node];
        if children.iter().any(|&child| child < 0) { self.of_triangles(children) } else { Hulls::empty() }
    }

    /// The hulls of the children that are triangles. Those of the others are empty.
    #[inline(always)]
    fn of_triangles(&self, [a, b, c, d]: [i32; 4]) -> Hulls<T> {
        let nowhere = [T::nearest(f64::NAN); 3];
        let corners = |child: i32| match self.triangles.get(!child as usize) {
            Some(&[a, b, c]) => [&self.points[a as usize], &self.points[b as usize], &self.points[c as usize]],
            None => [&nowhere; 3],
        };
        Hulls::of_triangles([corners(a), corners(b), corners(c), corners(d)])
    }
}

/// The position of each child that is a node, with its subtree's part of the memory `below` this node.
#[inline(always)]
fn parts<T: Real>(node: usize, children: [i32; 4], mut below: &mut [T]) -> impl Iterator<Item = (usize, &mut [T])> {
    let end = node + 1 + below.len() / words::<T>();
    (0..4).filter(move |&k| children[k] > 0).map(move |k| {
        let next = children[k + 1..].iter().find(|&&child| child > 0).map_or(end, |&child| child as usize);
        (k, take(&mut below, (next - children[k] as usize) * words::<T>()))
    })
}
