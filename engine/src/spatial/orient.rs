//! Orients a mesh's triangles consistently, and finds the edges that then fail to cancel.
//!
//! A part is a set of triangles joined by edges that have exactly two. An edge with more is a junction.

use std::collections::BTreeMap;

/// Each round of `settle_junctions` only improves the orientation, and real meshes need one or two.
const MOST_ROUNDS: usize = 16;

/// An edge that `count` more triangles run along forwards than backwards.
pub(super) struct Edge {
    pub from: u32,
    pub to: u32,
    pub count: u32,
}

/// One triangle's use of an edge.
struct HalfEdge {
    /// The lower vertex, and then the higher.
    ends: [u32; 2],
    triangle: u32,
    /// 1 if the triangle runs from the lower vertex to the higher, and otherwise -1.
    direction: i32,
}

struct Orientation {
    /// For each triangle, its part, and -1 if it is flipped or else 1.
    parts: Vec<u32>,
    signs: Vec<i32>,
    /// The number of triangles in each part.
    sizes: Vec<usize>,
}

/// The boundary edges. There are none if every edge has an even number of triangles. Each triangle must have three
/// different vertices.
pub(super) fn open_edges(triangles: &[[u32; 3]]) -> Vec<Edge> {
    let mut halves = Vec::with_capacity(3 * triangles.len());
    for (&[a, b, c], triangle) in triangles.iter().zip(0..) {
        halves.extend([(a, b), (b, c), (c, a)].map(|(from, to)| HalfEdge {
            ends: [from.min(to), from.max(to)],
            triangle,
            direction: if from < to { 1 } else { -1 },
        }));
    }
    halves.sort_by_key(|half| u64::from(half.ends[0]) << 32 | u64::from(half.ends[1]));
    let edges = halves.chunk_by(|a, b| a.ends == b.ends);
    if edges.clone().all(|edge| edge.len() % 2 == 0) {
        return Vec::new();
    }
    let mut orientation = Orientation::of_parts(&neighbours(edges.clone(), triangles.len()));
    orientation.settle_junctions(edges.clone().filter(|edge| edge.len() > 2));
    let uncancelled = edges.filter_map(|edge| {
        let net: i32 = edge.iter().map(|half| orientation.direction(half)).sum();
        let [low, high] = edge[0].ends;
        let (from, to) = if net > 0 { (low, high) } else { (high, low) };
        (net != 0).then_some(Edge { from, to, count: net.unsigned_abs() })
    });
    uncancelled.collect()
}

/// A triangle across an edge, and whether it is wound the same way.
type Neighbour = Option<(u32, bool)>;

fn neighbours<'a>(edges: impl Iterator<Item = &'a [HalfEdge]>, triangle_count: usize) -> Vec<[Neighbour; 3]> {
    let mut neighbours = vec![[None; 3]; triangle_count];
    for edge in edges {
        let [first, second] = edge else { continue };
        for (own, other) in [(first, second), (second, first)] {
            let list = &mut neighbours[own.triangle as usize];
            list.rotate_right(1);
            list[0] = Some((other.triangle, own.direction != other.direction));
        }
    }
    neighbours
}

impl Orientation {
    /// Orients each part as most of its triangles are, or in a tie as its first is. A non-orientable part, such as a
    /// Möbius strip, is left with a seam where the search meets itself.
    fn of_parts(neighbours: &[[Neighbour; 3]]) -> Orientation {
        let mut parts = vec![0; neighbours.len()];
        let mut signs = vec![0; neighbours.len()];
        let mut sizes = Vec::new();
        let mut members = Vec::new();
        for first in 0..neighbours.len() {
            if signs[first] != 0 {
                continue;
            }
            signs[first] = 1;
            members.push(first);
            let mut searched = 0;
            while let Some(&triangle) = members.get(searched) {
                for &(neighbour, agrees) in neighbours[triangle].iter().flatten() {
                    if signs[neighbour as usize] == 0 {
                        signs[neighbour as usize] = if agrees { signs[triangle] } else { -signs[triangle] };
                        members.push(neighbour as usize);
                    }
                }
                searched += 1;
            }
            let majority = if members.iter().map(|&triangle| signs[triangle]).sum::<i32>() < 0 { -1 } else { 1 };
            for triangle in members.drain(..) {
                signs[triangle] *= majority;
                parts[triangle] = sizes.len() as u32;
            }
            sizes.push(searched);
        }
        Orientation { parts, signs, sizes }
    }

    fn direction(&self, half: &HalfEdge) -> i32 {
        half.direction * self.signs[half.triangle as usize]
    }

    /// Flips whole parts, small ones first, wherever that makes more half-edges cancel at the junctions.
    fn settle_junctions<'a>(&mut self, junctions: impl Iterator<Item = &'a [HalfEdge]>) {
        // The sum of the directions at each junction, and each part's share of it.
        let mut nets = Vec::new();
        let mut shares_by_part = BTreeMap::<(usize, usize), Vec<(usize, i32)>>::new();
        for (junction, halves) in junctions.enumerate() {
            nets.push(halves.iter().map(|half| self.direction(half)).sum::<i32>());
            for half in halves {
                let part = self.parts[half.triangle as usize] as usize;
                let shares = shares_by_part.entry((self.sizes[part], part)).or_default();
                match shares.last_mut() {
                    Some((last, share)) if *last == junction => *share += self.direction(half),
                    _ => shares.push((junction, self.direction(half))),
                }
            }
        }
        let mut part_signs = vec![1; self.sizes.len()];
        for _ in 0..MOST_ROUNDS {
            let mut has_flipped = false;
            for (&(_, part), shares) in &shares_by_part {
                let sign = part_signs[part];
                let gain = |&(junction, share): &(usize, i32)| {
                    i64::from(nets[junction].abs() - (nets[junction] - 2 * sign * share).abs())
                };
                if shares.iter().map(gain).sum::<i64>() > 0 {
                    shares.iter().for_each(|&(junction, share)| nets[junction] -= 2 * sign * share);
                    part_signs[part] = -sign;
                    has_flipped = true;
                }
            }
            if !has_flipped {
                break;
            }
        }
        self.signs.iter_mut().zip(&self.parts).for_each(|(sign, &part)| *sign *= part_signs[part as usize]);
    }
}
