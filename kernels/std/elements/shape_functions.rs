//! Lagrange's shape functions on the reference cells, with the nodes in the order that meshio and VTK give them.
//!
//! A cell has R dimensions and N nodes, and those two numbers tell the types apart.

/// The corners at the ends of each edge of a simplex. A line has the first, and a triangle the first three.
const EDGES: [[i32; 2]; 6] = [[0, 1], [1, 2], [2, 0], [0, 3], [1, 3], [2, 3]];

/// Whether it is a quadrilateral or a hexahedron, rather than a simplex.
pub fn is_box<const R: usize, const N: usize>() -> bool { R == 2 && N == 4 || R == 3 && N == 8 }

/// Where a node is in the reference cell.
pub fn reference_node<T, const R: usize, const N: usize>(node: i32) -> Vector<T, R> {
    let mut point = Vector::<T, R>::ZERO;
    let ends = if node > R { EDGES[(node - R - 1).clamp(0, 5)] } else { [node, node] };
    for axis in 0..R {
        // A box's corners go round each square, so x is 1 at the second and the third.
        let box_bit = if axis == 0 { (node + 1) / 2 % 2 } else { node >> axis & 1 };
        let halves = (ends[0] == axis + 1) as i32 + (ends[1] == axis + 1) as i32;
        point[axis] = if is_box::<R, N>() { box_bit as T } else { halves as T * 0.5 };
    }
    point
}

/// A node's shape function at a point of the reference cell, and its gradient there.
pub fn shape_function<T, const R: usize, const N: usize>(node: i32, at: Vector<T, R>) -> (T, Vector<T, R>) {
    if is_box::<R, N>() {
        return multilinear(reference_node::<T, R, N>(node), at);
    }
    if node <= R {
        let (value, gradient) = barycentric(node, at);
        if N == R + 1 { return (value, gradient); }
        return (value * (2.0 * value - 1.0), gradient * (4.0 * value - 1.0));
    }
    let ends = EDGES[node - R - 1];
    let (first, first_gradient) = barycentric(ends[0], at);
    let (second, second_gradient) = barycentric(ends[1], at);
    (4.0 * first * second, first_gradient * (4.0 * second) + second_gradient * (4.0 * first))
}

fn barycentric<T, const R: usize>(corner: i32, at: Vector<T, R>) -> (T, Vector<T, R>) {
    let mut value = T::ONE;
    let mut gradient = Vector::<T, R>::ZERO;
    for axis in 0..R {
        if corner == 0 {
            value -= at[axis];
            gradient[axis] = -T::ONE;
        } else if corner == axis + 1 {
            value = at[axis];
            gradient[axis] = T::ONE;
        }
    }
    (value, gradient)
}

fn multilinear<T, const R: usize>(corner: Vector<T, R>, at: Vector<T, R>) -> (T, Vector<T, R>) {
    let mut value = T::ONE;
    let mut gradient = Vector::<T, R>::ONE;
    for axis in 0..R {
        let (factor, slope) = if corner[axis] == T::ONE { (at[axis], T::ONE) } else { (T::ONE - at[axis], -T::ONE) };
        value *= factor;
        for along in 0..R { gradient[along] *= if along == axis { slope } else { factor }; }
    }
    (value, gradient)
}
