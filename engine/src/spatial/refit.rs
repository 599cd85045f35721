//! Fits the hulls of a tree to its mesh's points.

use super::crew::take;
use super::four::Four;
use super::hull::Hulls;
use super::node::{words, write_node};
use super::tree::Tree;
use super::{Crew, Real};

/// A subtree of more nodes than this shares its children out among the threads.
const LARGEST_TASK: usize = 2048;

/// Writes the tree's nodes. Returns the area of their boxes for each unit of the triangles' own.
pub(super) fn refit<T: Real>(
    crew: &Crew,
    tree: &Tree,
    points: &[[T; 3]],
    triangles: &[[i32; 3]],
    nodes: &mut [T],
) -> f64 {
    let mut areas = Areas::zero();
    Refit { crew, children: &tree.nodes, points, triangles }.subtree(0, nodes, &mut areas);
    let total = |areas: T::Four| Into::<[T; 4]>::into(areas).into_iter().map(T::into).sum::<f64>();
    total(areas.of_others) / total(areas.of_lowest)
}

/// Of the children of the lowest nodes, which are all triangles, and of the other nodes.
struct Areas<T: Real> {
    of_lowest: T::Four,
    of_others: T::Four,
}

impl<T: Real> Areas<T> {
    fn zero() -> Areas<T> {
        Areas { of_lowest: T::Four::of(0.0), of_others: T::Four::of(0.0) }
    }
}

struct Refit<'a, T> {
    crew: &'a Crew,
    children: &'a [[i32; 4]],
    points: &'a [[T; 3]],
    triangles: &'a [[i32; 3]],
}

impl<T: Real> Refit<'_, T> {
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
        let end = node + nodes.len() / words::<T>();
        let own = take(&mut nodes, words::<T>());
        let has_triangles = children.iter().any(|&child| child < 0);
        let mut hulls = if has_triangles { self.of_triangles(children) } else { Hulls::empty() };
        let parts = (0..4).filter(|&k| children[k] > 0).map(|k| {
            let next = children[k + 1..].iter().find(|&&child| child > 0).map_or(end, |&child| child as usize);
            (k, take(&mut nodes, (next - children[k] as usize) * words::<T>()))
        });
        if end - node > LARGEST_TASK {
            let fitted = self.crew.map(parts, |(k, nodes)| {
                let mut areas = Areas::zero();
                (k, self.subtree(children[k] as usize, nodes, &mut areas), areas)
            });
            for (k, hull, part) in fitted {
                hulls.set(k, &hull);
                areas.of_lowest = areas.of_lowest + part.of_lowest;
                areas.of_others = areas.of_others + part.of_others;
            }
        } else {
            for (k, nodes) in parts {
                hulls.set(k, &self.subtree(children[k] as usize, nodes, areas));
            }
        }
        areas.of_others = areas.of_others + hulls.half_areas();
        write_node(&hulls.rows(), children, own);
        hulls.around()
    }

    /// The hulls of the other children are empty.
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
