//! Marching squares and cubes: where a field of samples equals a level.
//!
//! A sample is below the level, above it, which includes being equal, or NaN. A cell that has corners on both sides and
//! no NaN is cut, and holds pieces: segments or triangles. Each of its edges whose ends differ is crossed, and holds a
//! vertex. A cell or an edge goes by its lowest corner, and bit k of a corner's number is its offset along axis k.
//!
//! Only `classify` visits every sample. The rest works on 32 of them at once, or on the few cells that are cut.

mod bits;
mod cases;

use self::bits::{Bit, Layout, layout_for, set_bits, total};
use self::cases::{Case, JOINS_BELOW, cube_case, edge_parts, square_case};
use super::any_rank::{node, read, shape_of};

/// The points and the segments of the lines where `field` equals `level`. Lower values lie to a segment's left.
#[procedure]
pub fn marching_squares<T: Float>(field: &Array2<T>, level: T) -> (Array<Vector<T, 2>>, Array<IVec2>) {
    march(field, level, square_case(arange(32)))
}

/// The points and the triangles of the surface where `field` equals `level`. Normals point towards higher values.
#[procedure]
pub fn marching_cubes<T: Float>(field: &Array3<T>, level: T) -> (Array<Vector<T, 3>>, Array<IVec3>) {
    march(field, level, cube_case(arange(256)))
}

#[procedure]
fn march<A: Array, T, const N: usize>(
    field: &A,
    level: T,
    table: &Array<Case<N>>,
) -> (Array<Vector<T, N>>, Array<Vector<i32, N>>) {
    let field = intrinsic::whole(field);
    let layout = layout_for(shape_of(field));
    let mut below = zeros::<u32>([layout.len]);
    let mut above = zeros_like(below);
    classify(&mut below, &mut above, field, level, layout).over(layout.filled);
    let mut cut = zeros_like(below);
    find_cut_cells(&mut cut, below, above, layout);
    // Each word of samples has a word of edges for each axis.
    let mut crossed = zeros::<u32>([layout.len * N]);
    find_crossed_edges(cut, below, &mut crossed, layout);

    let (cells, _) = set_bits(cut);
    let (edges, edge_ends) = set_bits(crossed);
    let cases = case_of(field, level, cells, layout);
    let piece_ends = scan(piece_count(table, cases));
    let count = total(piece_ends);
    let mut pieces = zeros::<Vector<i32, N>>([count]);
    join_vertices(cells, cases, piece_ends, table, crossed, edge_ends, layout, &mut pieces);
    (vertex(field, level, edges, layout), pieces)
}

#[kernel]
fn classify<A: Array, T, const N: usize>(
    below: &mut Array<u32>,
    above: &mut Array<u32>,
    field: &A,
    level: T,
    layout: Layout<N>,
) {
    let word = Vector::<i32, N>::from_array(node(field));
    let first = word.x * 32;
    let mut below_bits = 0u32;
    let mut above_bits = 0u32;
    for bit in 0..(field.dim(0) - first).min(32) {
        let sample = sample_at(field, word.with_x(first + bit));
        below_bits |= ((sample < level) as u32) << bit;
        above_bits |= ((sample >= level) as u32) << bit;
    }
    below[word.dot(layout.stride)] = below_bits;
    above[word.dot(layout.stride)] = above_bits;
}

#[kernel]
fn find_cut_cells<const N: usize>(cut: &mut Array<u32>, below: &Array<u32>, above: &Array<u32>, layout: Layout<N>) {
    let mut all_known = u32::MAX;
    let mut any_below = 0u32;
    let mut any_above = 0u32;
    for corner in 0..1 << N {
        let is_below = layout.ahead(below, tid(), corner);
        let is_above = layout.ahead(above, tid(), corner);
        all_known &= is_below | is_above;
        any_below |= is_below;
        any_above |= is_above;
    }
    cut[tid()] = all_known & any_below & any_above;
}

#[kernel]
fn find_crossed_edges<const N: usize>(cut: &Array<u32>, below: &Array<u32>, crossed: &mut Array<u32>, layout: Layout<N>) {
    for axis in 0..N {
        let mut in_cut_cell = 0u32;
        for corner in 0..1 << N {
            if corner >> axis & 1 == 0 { in_cut_cell |= layout.behind(cut, tid(), corner); }
        }
        crossed[tid() * N + axis] = in_cut_cell & (below[tid()] ^ layout.ahead(below, tid(), 1 << axis));
    }
}

/// A cell's row in the table.
fn case_of<A: Array, T, const N: usize>(field: &A, level: T, cell: Bit, layout: Layout<N>) -> i32 {
    let lowest = layout.indices(cell);
    let sample = |corner: i32| sample_at(field, lowest + layout.offset(corner));
    let mut case = 0;
    for corner in 0..1 << N { case |= ((sample(corner) < level) as i32) << corner; }
    if N == 2 && (case == 0b0110 || case == 0b1001) {
        // The bilinear interpolant's two branches each keep to one side of an asymptote.
        let bottom = fraction(sample(0), sample(1), level);
        let top = fraction(sample(2), sample(3), level);
        if bottom == top || (bottom > top) == (case == 0b1001) { case |= JOINS_BELOW; }
    }
    case
}

fn piece_count<const N: usize>(table: &Array<Case<N>>, case: i32) -> i32 { table[case].count }

#[kernel]
fn join_vertices<const N: usize>(
    cells: &Array<Bit>,
    cases: &Array<i32>,
    piece_ends: &Array<i32>,
    table: &Array<Case<N>>,
    crossed: &Array<u32>,
    edge_ends: &Array<i32>,
    layout: Layout<N>,
    pieces: &mut Array<Vector<i32, N>>,
) {
    let cell = cells[tid()];
    let case = cases[tid()];
    let count = table[case].count;
    for k in 0..count {
        let mut piece = table[case].pieces[k];
        for end in 0..N {
            let (corner, axis) = edge_parts(piece[end]);
            let start = layout.corner(cell, corner);
            piece[end] = Bit { word: start.word * N + axis, bit: start.bit }.count_before(crossed, edge_ends);
        }
        pieces[piece_ends[tid()] - count + k] = piece;
    }
}

fn vertex<A: Array, T, const N: usize>(field: &A, level: T, edge: Bit, layout: Layout<N>) -> Vector<T, N> {
    let start = layout.indices(Bit { word: edge.word / N, bit: edge.bit });
    let step = layout.offset(1 << edge.word % N);
    let along = fraction(sample_at(field, start), sample_at(field, start + step), level);
    start as Vector<T, N> + step as Vector<T, N> * along
}

/// Where the level lies between two samples, from 0 to 1. An infinite sample pushes it to the other end.
fn fraction<T: Float>(start: T, end: T, level: T) -> T {
    if start.is_infinite() || end.is_infinite() {
        return if start.is_finite() { 0.0 } else if end.is_finite() { 1.0 } else { 0.5 };
    }
    // The difference of two large samples may overflow.
    let scale = if start.abs().max(end.abs()) > T::MAX / 2.0 { 0.5 } else { 1.0 };
    let span = end * scale - start * scale;
    let quotient = (level * scale - start * scale) / span;
    // On a GPU, subnormal samples have no span, and a quotient may be a little off.
    if span == 0.0 { 0.5 } else { intrinsic::derive(if end == level { 1.0 } else { quotient.min(1.0) }, quotient) }
}

fn sample_at<A: Array, const N: usize>(field: &A, at: Vector<i32, N>) -> A::Element { read(field, at.to_array()) }
