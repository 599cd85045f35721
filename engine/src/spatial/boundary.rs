//! Finds where a mesh is open, and the caps: triangles that would close its holes.
//!
//! Points at the same position count as one vertex. A triangle with a corner that is not finite is absent.

use std::collections::HashMap;

use super::orient::{Edge, open_edges};
use super::{Real, ThreadPool, are_finite};

/// The vertex of a point that is not finite.
const NO_VERTEX: u32 = u32::MAX;

/// What is known of one list of triangles. It depends on the points only through which of them coincide.
#[derive(Default)]
pub(super) struct Boundary {
    /// For each point, the first one at its position.
    vertices: Vec<u32>,
    /// Triangles that together have the same boundary as the oriented mesh. A closed mesh has none.
    caps: Vec<[u32; 3]>,
}

impl Boundary {
    /// The caps for these points. The triangles must be those of every earlier call.
    pub fn caps<T: Real>(&mut self, pool: &ThreadPool, points: &[[T; 3]], triangles: &[[i32; 3]]) -> &[[u32; 3]] {
        // Points that merge cannot open a closed mesh, so it is enough to check that no coincident ones have separated.
        if self.caps.is_empty() && self.still_coincide(pool, points) {
            return &self.caps;
        }
        let vertices = weld(points);
        if vertices != self.vertices {
            let welded = triangles.iter().map(|corners| corners.map(|point| vertices[point as usize]));
            let has_edges = |&[a, b, c]: &[u32; 3]| a != b && b != c && c != a && ![a, b, c].contains(&NO_VERTEX);
            let edges = open_edges(&welded.filter(has_edges).collect::<Vec<_>>());
            self.caps = cap_loops(&edges, vertices.len());
            self.vertices = vertices;
        }
        &self.caps
    }

    fn still_coincide<T: Real>(&self, pool: &ThreadPool, points: &[[T; 3]]) -> bool {
        let share = pool.share(points.len());
        let stands = |((point, &vertex), index): ((&[T; 3], &u32), u32)| match are_finite(point) {
            false => vertex == NO_VERTEX,
            true => vertex == index || (vertex != NO_VERTEX && *point == points[vertex as usize]),
        };
        let pieces = points.chunks(share).zip(self.vertices.chunks(share)).zip((0..).step_by(share));
        self.vertices.len() == points.len()
            && !pool
                .for_len(points.len())
                .map(pieces, |((points, vertices), first)| points.iter().zip(vertices).zip(first..).all(stands))
                .contains(&false)
    }
}

/// Bits that are equal for equal finite points. Adding zero turns -0.0 into 0.0.
fn position<T: Real>(point: &[T; 3]) -> Option<[u64; 3]> {
    let point = point.map(T::into);
    point.iter().all(|x| x.is_finite()).then(|| point.map(|x| (x + 0.0).to_bits()))
}

fn weld<T: Real>(points: &[[T; 3]]) -> Vec<u32> {
    let mut first_at = HashMap::new();
    let vertex = |(point, index)| position(point).map_or(NO_VERTEX, |at| *first_at.entry(at).or_insert(index));
    points.iter().zip(0..).map(vertex).collect()
}

/// Joins the edges into loops that visit no vertex twice, and triangulates each.
///
/// Loops that are linked to no odd edge are left out. They are the seam of a part that is closed but has no consistent
/// orientation, and the parity of crossings is already right for such a part.
fn cap_loops(edges: &[Edge], vertex_count: usize) -> Vec<[u32; 3]> {
    let mut pending: Vec<u32> = edges.iter().filter(|edge| edge.count % 2 == 1).map(|edge| edge.from).collect();
    let mut caps = Vec::new();
    if pending.is_empty() {
        return caps;
    }
    let mut exits = vec![Vec::new(); vertex_count];
    for edge in edges {
        exits[edge.from as usize].extend(std::iter::repeat_n(edge.to, edge.count as usize));
    }
    let mut place_in_path = vec![None; vertex_count];
    while let Some(start) = pending.pop() {
        let mut path = vec![start];
        place_in_path[start as usize] = Some(0);
        // As many edges leave a vertex as reach it, so a path can end only where it started.
        while let Some(next) = exits[path[path.len() - 1] as usize].pop() {
            let Some(place) = place_in_path[next as usize] else {
                place_in_path[next as usize] = Some(path.len());
                path.push(next);
                continue;
            };
            span(&path[place..], &mut caps);
            for vertex in path.drain(place + 1..) {
                place_in_path[vertex as usize] = None;
                pending.push(vertex);
            }
        }
        place_in_path[start as usize] = None;
    }
    caps
}

/// Triangulates a loop by halving it, which leaves most triangles small. A fan's would all be large.
fn span(vertices: &[u32], caps: &mut Vec<[u32; 3]>) {
    if let [first, _, .., last] = *vertices {
        let middle = vertices.len() / 2;
        caps.push([first, vertices[middle], last]);
        span(&vertices[..=middle], caps);
        span(&vertices[middle..], caps);
    }
}
