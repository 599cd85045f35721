//! Orients a mesh's triangles consistently, by the rules of engine/src/spatial/orient.rs.
//!
//! A part is a set of triangles joined by edges that have exactly two. An edge with more is a junction. The launches come
//! in the order of this file.

use super::forest::{find_root, join};
use super::weld::{NONE, claim_slot, scrambled};

const MOST_ROUNDS: i32 = 16;
/// One thread searches a twisted part of at most this many triangles. A longer launch could pass a driver's time limit.
const LARGEST_SEARCHED: i32 = 1 << 15;

/// One triangle's use of an edge. Those of triangle `t` are at `3 * t` and after.
struct HalfEdge {
    /// The lower vertex and the higher, or `NONE`.
    ends: IVec2,
    /// 1 if the triangle runs from the lower vertex to the higher, and otherwise -1.
    direction: i32,
    /// The edge's slot in the hash table, where its list of half-edges starts.
    slot: i32,
    first: i32,
    next: i32,
    /// The other half-edge, if there are exactly two.
    across: i32,
    /// The next of its part's half-edges that lie on junctions.
    next_of_part: i32,
    /// For the first on a junction, the sum of all their oriented directions.
    net: i32,
}

struct Face {
    /// The first triangle of its part, and -1 if it is flipped against that one or else 1.
    part: i32,
    sign: i32,
    /// The triangle after it in a search.
    queued: i32,
}

/// It is held at the index of its first triangle.
struct Part {
    size: i32,
    /// The sum of its triangles' signs. It is wound as most of them are, or in a tie as its first.
    votes: i32,
    /// Whether it has no consistent winding.
    is_twisted: i32,
    /// -1 once it is flipped for the sake of its junctions, and else 1.
    sign: i32,
    first_on_junction: i32,
}

/// A thread for each triangle.
fn start_triangle(
    halves: &mut Array<HalfEdge>,
    parts: &mut Array<Part>,
    links: &mut Array<i32>,
    is_open: &mut Array<i32>,
    welded: &Array<IVec3>,
) {
    let triangle = tid();
    for k in 0..3 {
        let from = welded[triangle][k];
        let to = welded[triangle][(k + 1) % 3];
        halves[3 * triangle + k] = HalfEdge {
            ends: IVec2::new(from.min(to), from.max(to)),
            direction: if from < to { 1 } else { -1 },
            slot: NONE,
            first: NONE,
            next: NONE,
            across: NONE,
            next_of_part: NONE,
            net: 0,
        };
    }
    parts[triangle] = Part { sign: 1, first_on_junction: NONE, ..Part::ZERO };
    links[triangle] = triangle << 1;
    if triangle == 0 { is_open[0] = 0; }
}

/// A thread for each half-edge.
fn list_half_edge(halves: &mut Array<HalfEdge>, table: &mut Array<i32>) {
    let half = tid();
    let ends = halves[half].ends;
    if ends.x == NONE { return; }
    let hash = scrambled(scrambled(ends.x as u32) ^ ends.y as u32);
    let (slot, was_free) = claim_slot(table, hash, half, |other| halves[other].ends == ends);
    halves[half].slot = slot;
    if !was_free { halves[half].next = table.atomic_exchange(slot, half); }
}

/// Calls `visit` for each half-edge of the edge whose first is given.
fn along_edge(halves: &Array<HalfEdge>, first: i32, visit: impl Fn(i32)) {
    let mut half = first;
    while half != NONE {
        visit(half);
        half = halves[half].next;
    }
}

/// A thread for each half-edge, of which the first on each edge does the work.
fn join_across_edge(halves: &mut Array<HalfEdge>, links: &mut Array<i32>, is_open: &mut Array<i32>, table: &Array<i32>) {
    let first = tid();
    if halves[first].slot == NONE || table[halves[first].slot] != first { return; }
    let mut count = 0;
    along_edge(halves, first, |half| {
        halves[half].first = first;
        count += 1;
    });
    if count & 1 == 1 { is_open[0] = 1; }
    if count == 2 {
        let second = halves[first].next;
        halves[first].across = second;
        halves[second].across = first;
        join(links, first / 3, second / 3, halves[first].direction == halves[second].direction);
    }
}

/// A thread for each triangle.
fn find_part(faces: &mut Array<Face>, parts: &mut Array<Part>, links: &mut Array<i32>, halves: &Array<HalfEdge>) {
    let triangle = tid();
    let root = find_root(links, triangle);
    let sign = 1 - 2 * (root & 1);
    faces[triangle] = Face { part: root >> 1, sign, queued: NONE };
    parts[root >> 1].size += 1;
    parts[root >> 1].votes += sign;
    let mut half = 3 * triangle;
    while half < 3 * triangle + 3 {
        let across = halves[half].across;
        if across > half && (find_root(links, across / 3) == root) == (halves[half].direction == halves[across].direction) {
            parts[root >> 1].is_twisted = 1;
        }
        half += 1;
    }
}

/// A thread for each triangle, of which the first of a twisted part does the work. Such a part has a seam wherever the
/// threads last met. The host's breadth-first search puts it in one place, and makes it short.
fn search_twisted_part(faces: &mut Array<Face>, parts: &mut Array<Part>, halves: &Array<HalfEdge>) {
    let part = tid();
    if parts[part].is_twisted == 0 || parts[part].size > LARGEST_SEARCHED { return; }
    let mut triangle = part;
    let mut last = part;
    let mut votes = 1;
    while triangle != NONE {
        for half in by_falling_ends(halves, triangle) {
            let across = halves[half].across;
            let neighbour = across / 3;
            if across == NONE || neighbour == last || faces[neighbour].queued != NONE { continue; }
            let sign = -faces[triangle].sign * halves[half].direction * halves[across].direction;
            faces[neighbour].sign = sign;
            faces[last].queued = neighbour;
            last = neighbour;
            votes += sign;
        }
        triangle = faces[triangle].queued;
    }
    parts[part].votes = votes;
}

/// A triangle's half-edges in the order that the host follows them.
fn by_falling_ends(halves: &Array<HalfEdge>, triangle: i32) -> [i32; 3] {
    let start = 3 * triangle;
    // With the vertices a < b < c, the edges bc, ac and ab have falling sums.
    let sum = |k: i32| halves[start + k].ends.x as u32 + halves[start + k].ends.y as u32;
    let sums = UVec3::new(sum(0), sum(1), sum(2));
    [start + sums.max_position(), start + 3 - sums.max_position() - sums.min_position(), start + sums.min_position()]
}

fn oriented_direction(halves: &Array<HalfEdge>, faces: &Array<Face>, parts: &Array<Part>, half: i32) -> i32 {
    let face = faces[half / 3];
    let majority = if parts[face.part].votes < 0 { -1 } else { 1 };
    halves[half].direction * face.sign * majority * parts[face.part].sign
}

/// A thread for each half-edge, of which the first on each junction does the work. A closed mesh needs none of it.
fn list_junction(halves: &mut Array<HalfEdge>, parts: &mut Array<Part>, faces: &Array<Face>, is_open: &Array<i32>) {
    let first = tid();
    if is_open[0] == 0 || halves[first].first != first || halves[first].next == NONE || halves[first].across != NONE { return; }
    let mut net = 0;
    along_edge(halves, first, |half| {
        net += oriented_direction(halves, faces, parts, half);
        halves[half].next_of_part = intrinsic::atomic_exchange(parts[faces[half / 3].part].first_on_junction, half);
    });
    halves[first].net = net;
}

/// A thread for each triangle. These keys put the parts that have junctions first, by size.
fn rank_part(keys: &mut Array<u32>, parts: &Array<Part>) {
    keys[tid()] = if parts[tid()].first_on_junction == NONE { u32::MAX } else { parts[tid()].size as u32 };
}

/// One thread, since each choice depends on those before it. It flips whole parts, small ones first, wherever that makes
/// more cancel at the junctions.
fn settle_junctions(halves: &mut Array<HalfEdge>, parts: &mut Array<Part>, faces: &Array<Face>, by_size: &Array<i32>) {
    let mut rounds = 0;
    let mut has_flipped = true;
    while has_flipped && rounds < MOST_ROUNDS {
        has_flipped = false;
        rounds += 1;
        for position in 0..by_size.len() {
            let part = by_size[position];
            if parts[part].first_on_junction == NONE { break; }
            if flip(halves, parts, faces, part) > 0 { has_flipped = true; } else { flip(halves, parts, faces, part); }
        }
    }
}

/// Gives how many more half-edges then cancel.
fn flip(halves: &mut Array<HalfEdge>, parts: &mut Array<Part>, faces: &Array<Face>, part: i32) -> i32 {
    let mut gain = 0;
    let mut half = parts[part].first_on_junction;
    while half != NONE {
        let before = halves[halves[half].first].net;
        let after = before - 2 * oriented_direction(halves, faces, parts, half);
        halves[halves[half].first].net = after;
        gain += before.abs() - after.abs();
        half = halves[half].next_of_part;
    }
    parts[part].sign = -parts[part].sign;
    gain
}
