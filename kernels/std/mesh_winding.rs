//! The generalised winding number of a mesh that is not closed.
//!
//! Hang a curtain from the mesh's boundary, straight down for ever. The two together are closed, so their winding number
//! is the signed count of the triangles above a point: the curtain is never above it. The mesh's own number therefore
//! differs from that count by the curtain's, which is a sum over the edges of the boundary.
//!
//! To sum over many edges quickly, the host spans the boundary with triangles, the caps. The edges of a cap that is not
//! above the point add up to the cap's own winding number, so a distant cluster of caps can be taken for a dipole.
//!
//! A test compiles this file as a user's code, so it calls only public built-ins.

/// Where the tree of caps lies in `Mesh::nodes`. It shares that array because a GPU may bind only a few.
///
/// Its entries come in depth-first order, each in the room of one child of a `MeshNode`:
///
/// | | `low`, `high` | `normal` | `levels` | `child` |
/// | --- | --- | --- | --- | --- |
/// | a cap | two corners | the third | | -1 |
/// | a cluster | its box | its area vector over 4π | the radii that bound its error | the entry after its contents |
struct MeshCaps {
    first_node: i32,
    /// 0 for a closed mesh.
    entries: i32,
}

struct CurtainWinding<T> {
    number: T,
    /// The most that the dipoles can have changed the number by.
    error: T,
    /// How many entries were read.
    cost: i32,
}

/// Whether the mesh's winding number around `p` rounds to an odd one, and what it cost to find out.
///
/// The sum is refined until its error bound cannot change the answer. A number within rounding of a half counts as even,
/// so that both sides of a flat sheet are outside.
fn is_winding_odd<M, T: Float>(mesh: &M, p: Vector<T, 3>, are_crossings_odd: bool) -> (bool, i32) {
    let rounding = 8.0 * T::EPSILON;
    let mut tolerance: T = 1.0 / 256.0;
    let mut cost = 0;
    loop {
        let winding = curtain_winding(mesh, p, tolerance);
        cost += winding.cost;
        let number = winding.number + if are_crossings_odd { 1.0 } else { 0.0 };
        let from_even = (number - 2.0 * (0.5 * number).round_ties_even()).abs();
        let margin = (from_even - 0.5).abs();
        if !((margin <= winding.error) & (winding.error > rounding)) {
            break (from_even > 0.5 + 2.0 * rounding, cost);
        }
        // The whole error falls about as the root of the tolerance.
        let ratio = 0.5 * margin / winding.error;
        tolerance *= (ratio * ratio).max(1e-3);
    }
}

/// Takes a cluster for a dipole if that is wrong by at most `tolerance`.
fn curtain_winding<M, T: Float>(mesh: &M, p: Vector<T, 3>, tolerance: T) -> CurtainWinding<T> {
    let mut sum = CurtainWinding::<T> { number: 0.0, error: 0.0, cost: 0 };
    let mut entry = 0;
    while entry < mesh.caps.entries {
        let node = mesh.caps.first_node + (entry >> 2);
        let (mut low, mut high, mut third) = (-p, -p, p);
        for k in 0..3 {
            low[k] += mesh.nodes[node].low[k][entry & 3];
            high[k] += mesh.nodes[node].high[k][entry & 3];
            third[k] = mesh.nodes[node].normal[k][entry & 3];
        }
        let radii = [mesh.nodes[node].levels[0][entry & 3], mesh.nodes[node].levels[1][entry & 3]];
        let after = mesh.nodes[node].child[entry & 3];
        entry += 1;
        sum.cost += 1;
        if after < 0 {
            sum.number += winding_under_cap(low.zxy(), high.zxy(), (third - p).zxy());
        } else {
            let to_centre = 0.5 * low + 0.5 * high;
            let over_distance = to_centre.length_recip();
            let gap = low.max(-high).max(Vector::<T, 3>::ZERO).length();
            let error = (radii[0] * over_distance).powi(3) + (radii[1] / gap).powi(4);
            let is_above = (low.x <= 0.0) & (low.z <= 0.0) & (high.min_element() >= 0.0);
            if !is_above & (error <= tolerance) {
                sum.number -= third.dot(to_centre * over_distance) * over_distance * over_distance;
                sum.error += error;
                entry = after;
            }
        }
    }
    sum
}

/// Of the curtain that hangs from three corners. They are measured from the point, with z upwards.
fn winding_under_cap<T: Float>(mut a: Vector<T, 3>, mut b: Vector<T, 3>, mut c: Vector<T, 3>) -> T {
    let mut angle = T::ZERO;
    let mut edges = 0;
    while edges < 3 {
        // Two caps must get the very same number for an edge that they share, even if it passes through the point.
        let is_reversed = (b.y < a.y) | ((b.y == a.y) & ((b.x > a.x) | ((b.x == a.x) & (b.z < a.z))));
        let half = half_solid_angle(if is_reversed { b } else { a }, if is_reversed { a } else { b });
        angle += if is_reversed { -half } else { half };
        (a, b, c) = (b, c, a);
        edges += 1;
    }
    angle * 0.159154943091895335768883763372514362
}

/// Of the curtain that hangs from one edge, which must rise in y, or else fall in x.
///
/// It jumps by a whole turn where the edge passes over the point, exactly where `Crossings` gains or loses a triangle.
/// Both take a point that is right under an edge to lie a little towards x, and far less towards y.
fn half_solid_angle<T: Float>(from: Vector<T, 3>, to: Vector<T, 3>) -> T {
    let a = stereographic(from);
    let b = stereographic(to);
    let angle = (a.x * b.y - a.y * b.x).abs().atan2(a.dot(b));
    if signed_area(from, to) > 0.0 { angle } else { -angle }
}

/// Where a direction lands when it is projected from straight above onto the plane `z = 1`, times a positive factor
/// that keeps it finite.
fn stereographic<T: Float>(offset: Vector<T, 3>) -> Vector<T, 3> {
    let sum = offset.length() + offset.z.abs();
    let spread = offset.x.abs().max(offset.y.abs());
    let is_above = offset.z > 0.0;
    let across = offset.xy() / if is_above { spread } else { sum.max(T::MIN_POSITIVE) };
    let projected = across.extend(if is_above { across.length_squared() * (spread / sum) } else { 1.0 });
    if is_above & (spread == 0.0) { Vector::<T, 3>::NEG_X } else { projected }
}

/// The z of the cross product, with an exact sign: Kahan's determinant takes back the rounding of one product.
fn signed_area<T: Float>(a: Vector<T, 3>, b: Vector<T, 3>) -> T {
    let product = a.y * b.x;
    a.x.mul_add(b.y, -product) - a.y.mul_add(b.x, -product)
}
