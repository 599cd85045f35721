//! Joins the edges that fail to cancel into loops, and spans each loop with triangles: the caps.
//!
//! The launches come in the order of this file.

use super::boundary::{Face, HalfEdge, Part, along_edge, oriented_direction};
use super::forest::{find_root, join};
use super::weld::{NONE, scrambled};

/// A half-edge that nothing cancels, at its index. The others have `NONE` as their `from`.
struct OpenEdge {
    from: i32,
    to: i32,
    /// Whether its edge has an odd number of triangles.
    is_odd: i32,
    /// Another that leaves the same vertex.
    next_exit: i32,
    /// Its neighbours in its loop.
    ahead: i32,
    behind: i32,
}

struct Vertex {
    first_exit: i32,
    /// For the first of the vertices that open edges connect, whether any of those edges is odd.
    has_odd_edge: i32,
}

/// A thread for each point.
fn start_vertex(vertices: &mut Array<Vertex>, links: &mut Array<i32>) {
    vertices[tid()] = Vertex { first_exit: NONE, has_odd_edge: 0 };
    links[tid()] = tid() << 1;
}

/// A thread for each half-edge, of which the first on each edge does the work.
fn find_open_edges(
    edges: &mut Array<OpenEdge>,
    vertices: &mut Array<Vertex>,
    links: &mut Array<i32>,
    halves: &Array<HalfEdge>,
    faces: &Array<Face>,
    parts: &Array<Part>,
) {
    let first = tid();
    if halves[first].first == NONE { edges[first].from = NONE; }
    if halves[first].first != first { return; }
    let mut net = 0;
    along_edge(halves, first, |half| net += oriented_direction(halves, faces, parts, half));
    let ends = if net > 0 { halves[first].ends } else { halves[first].ends.yx() };
    if net != 0 { join(links, ends.x, ends.y, false); }
    let mut left = net.abs();
    along_edge(halves, first, |half| {
        let mut edge = OpenEdge { from: NONE, to: ends.y, is_odd: net & 1, next_exit: NONE, ahead: NONE, behind: NONE };
        if left > 0 {
            edge.from = ends.x;
            edge.next_exit = intrinsic::atomic_exchange(vertices[ends.x].first_exit, half);
        }
        edges[half] = edge;
        left -= 1;
    });
}

/// A thread for each half-edge. As many open ones leave a vertex as reach it, so each finds one to go on with.
fn link_open_edge(edges: &mut Array<OpenEdge>, vertices: &mut Array<Vertex>, links: &mut Array<i32>) {
    let own = tid();
    if edges[own].from == NONE { return; }
    let to = edges[own].to;
    if edges[own].is_odd != 0 { vertices[find_root(links, to) >> 1].has_odd_edge = 1; }
    let mut exit = vertices[to].first_exit;
    loop {
        let seen = intrinsic::atomic_compare_exchange(vertices[to].first_exit, exit, edges[exit].next_exit);
        if seen == exit { break; }
        exit = seen;
    }
    edges[own].ahead = exit;
    edges[exit].behind = own;
}

/// A thread for each half-edge. The vertices of a loop get ranks as if at random, and each makes a cap with the nearest
/// on either side that outrank it. That triangulates the loop, and leaves most caps small.
///
/// Loops that are linked to no odd edge are left out. They are the seam of a part that is closed but has no consistent
/// orientation, and the parity of crossings is already right for such a part.
fn span_loop(caps: &mut Array<IVec3>, links: &mut Array<i32>, edges: &Array<OpenEdge>, vertices: &Array<Vertex>) {
    let own = tid();
    let mut cap = IVec3::splat(NONE);
    if edges[own].from != NONE && vertices[find_root(links, edges[own].from) >> 1].has_odd_edge != 0 {
        let rank = scrambled(own as u32);
        let mut behind = edges[own].behind;
        let mut ahead = edges[own].ahead;
        // The two highest make no cap, and their searches meet.
        while behind != ahead {
            if scrambled(behind as u32) < rank {
                behind = edges[behind].behind;
            } else if scrambled(ahead as u32) < rank {
                ahead = edges[ahead].ahead;
            } else {
                cap = IVec3::new(edges[behind].from, edges[own].from, edges[ahead].from);
                break;
            }
        }
    }
    caps[own] = cap;
}
