//! Isoparametric finite elements. A cell has R dimensions and N nodes, and its points have D coordinates of the type T.

mod quadrature;
mod shape_functions;

use self::quadrature::{gauss_point, gauss_points, tetra_point, tetra_points, triangle_point, triangle_points};
use self::shape_functions::{is_box, reference_node, shape_function};

/// One cell of a mesh.
pub struct Element<T, const D: usize, const R: usize, const N: usize> {
    pub node: [i32; N],
    pub position: [Vector<T, D>; N],
}

/// A point within an element.
pub struct Point<T, const D: usize, const N: usize> {
    pub node: [i32; N],
    pub position: Vector<T, D>,
    /// The value of each node's shape function.
    pub shape: [T; N],
    /// The gradient of each in space. On a line or a face it is the part along that.
    pub gradient: [Vector<T, D>; N],
    /// The unit normal of a line in the plane or of a face in space, and otherwise zero.
    pub normal: Vector<T, D>,
    /// The length, area or volume here for each unit of the reference cell's.
    pub jacobian: T,
}

/// A line of 2 or 3 nodes.
pub fn line<T, const D: usize, C>(cell: C, position: &Array<Vector<T, D>>) -> Element<T, D, 1, { C::LEN }> {
    if C::LEN != 2 && C::LEN != 3 { compile_error!("a line has 2 or 3 nodes"); }
    Element::<T, D, 1, { C::LEN }>::gather(cell, position)
}

/// A triangle of 3 or 6 nodes.
pub fn triangle<T, const D: usize, C>(cell: C, position: &Array<Vector<T, D>>) -> Element<T, D, 2, { C::LEN }> {
    if C::LEN != 3 && C::LEN != 6 { compile_error!("a triangle has 3 or 6 nodes"); }
    Element::<T, D, 2, { C::LEN }>::gather(cell, position)
}

/// A bilinear quadrilateral.
pub fn quad<T, const D: usize, C>(cell: C, position: &Array<Vector<T, D>>) -> Element<T, D, 2, 4> {
    if C::LEN != 4 { compile_error!("a quadrilateral has 4 nodes"); }
    Element::<T, D, 2, 4>::gather(cell, position)
}

/// A tetrahedron of 4 or 10 nodes.
pub fn tetra<T, C>(cell: C, position: &Array<Vector<T, 3>>) -> Element<T, 3, 3, { C::LEN }> {
    if C::LEN != 4 && C::LEN != 10 { compile_error!("a tetrahedron has 4 or 10 nodes"); }
    Element::<T, 3, 3, { C::LEN }>::gather(cell, position)
}

/// A trilinear hexahedron.
pub fn hexahedron<T, C>(cell: C, position: &Array<Vector<T, 3>>) -> Element<T, 3, 3, 8> {
    if C::LEN != 8 { compile_error!("a hexahedron has 8 nodes"); }
    Element::<T, 3, 3, 8>::gather(cell, position)
}

impl<T, const D: usize, const R: usize, const N: usize> Element<T, D, R, N> {
    fn gather<C>(cell: C, position: &Array<Vector<T, D>>) -> Self {
        let mut element = Self::ZERO;
        for k in 0..N {
            element.node[k] = cell[k] as i32;
            element.position[k] = position[cell[k]];
        }
        element
    }

    /// The point with these coordinates in the reference cell.
    pub fn at(self, reference: Vector<T, R>) -> Point<T, D, N> {
        let mut shape = [T::ZERO; N];
        let mut slope = [Vector::<T, R>::ZERO; N];
        for k in 0..N { (shape[k], slope[k]) = shape_function::<T, R, N>(k, reference); }
        // Offsets from the first node lose fewer digits than positions, far from the origin.
        let mut position = self.position[0];
        let mut tangents = Matrix::<T, D, R>::ZERO;
        for k in 1..N {
            let offset = self.position[k] - self.position[0];
            position += offset * shape[k];
            tangents += offset.outer(slope[k]);
        }
        let (dual, normal, jacobian) = frame(tangents);
        let mut gradient = [Vector::<T, D>::ZERO; N];
        for k in 0..N { gradient[k] = dual * slope[k]; }
        Point::<T, D, N> { node: self.node, position, shape, gradient, normal, jacobian }
    }

    /// The point at the element's node `k`.
    pub fn at_node(self, k: i32) -> Point<T, D, N> {
        assert!(k >= 0 && k < N, "the element has no node {k}");
        self.at(reference_node::<T, R, N>(k))
    }

    /// The point at the centre of the reference cell.
    pub fn centre(self) -> Point<T, D, N> { self.quadrature_point(1, 0).0 }

    /// The number of points of the rule that is exact for polynomials of this degree.
    pub fn quadrature_points(self, degree: i32) -> i32 {
        assert!(degree >= 0 && degree <= 5, "there is no quadrature rule of degree {degree}: choose one from 0 to 5");
        if R == 1 || is_box::<R, N>() {
            let along = gauss_points(degree);
            if R == 1 { along } else if R == 2 { along * along } else { along * along * along }
        } else if R == 2 {
            triangle_points(degree)
        } else {
            tetra_points(degree)
        }
    }

    /// One of those points, and its share of the element's length, area or volume.
    pub fn quadrature_point(self, degree: i32, index: i32) -> (Point<T, D, N>, T) {
        assert!(index >= 0 && index < self.quadrature_points(degree), "the rule has no point {index}");
        let (mut reference, mut weight) = gauss_point::<T, R>(degree, index);
        if R == 2 && !is_box::<R, N>() {
            let (point, share) = triangle_point::<T>(degree, index);
            for axis in 0..R { reference[axis] = point[axis % 2]; }
            weight = share;
        } else if R == 3 && !is_box::<R, N>() {
            let (point, share) = tetra_point::<T>(degree, index);
            for axis in 0..R { reference[axis] = point[axis]; }
            weight = share;
        }
        let point = self.at(reference);
        (point, weight * point.jacobian)
    }

    /// The integral of `integrand(point)`, which is a number, a vector or a matrix.
    pub fn integrate<F>(self, degree: i32, integrand: F) -> type_of!(integrand(self.centre())) {
        let mut sum = <type_of!(integrand(self.centre()))>::ZERO;
        for index in 0..self.quadrature_points(degree) {
            let (point, weight) = self.quadrature_point(degree, index);
            sum += integrand(point) * weight;
        }
        sum
    }

    /// Adds the integral of `integrand(point, i)` to the element of `vector` that belongs to each node `i`.
    pub fn assemble_vector<V, F>(self, vector: &mut Array<V>, degree: i32, integrand: F) {
        let mut sums = [V::ZERO; N];
        for index in 0..self.quadrature_points(degree) {
            let (point, weight) = self.quadrature_point(degree, index);
            for i in 0..N { sums[i] += integrand(point, i) * weight; }
        }
        for i in 0..N { vector[self.node[i]] += sums[i]; }
    }

    /// Adds the integral of `integrand(point, i, j)` to the entry of `matrix` that belongs to each pair of nodes.
    pub fn assemble_matrix<M, F>(self, matrix: &mut M, degree: i32, integrand: F) {
        if self.quadrature_points(degree) > 1 {
            return self.assemble_sums(matrix, degree, integrand);
        }
        let (point, weight) = self.quadrature_point(degree, 0);
        for i in 0..N {
            for j in 0..N { matrix[[self.node[i], self.node[j]]] += integrand(point, i, j) * weight; }
        }
    }

    /// The sums often make a large value, which stays in memory. So a rule of one point does without them.
    fn assemble_sums<M, F>(self, matrix: &mut M, degree: i32, integrand: F) {
        let mut sums = [[<type_of!(matrix[[0, 0]])>::ZERO; N]; N];
        for index in 0..self.quadrature_points(degree) {
            let (point, weight) = self.quadrature_point(degree, index);
            for i in 0..N {
                for j in 0..N { sums[i][j] += integrand(point, i, j) * weight; }
            }
        }
        for i in 0..N {
            for j in 0..N { matrix[[self.node[i], self.node[j]]] += sums[i][j]; }
        }
    }
}

impl<T, const D: usize, const N: usize> Point<T, D, N> {
    /// The value here of a field that has a number, a vector or a matrix at each node of the mesh.
    pub fn value_of<V>(self, field: &Array<V>) -> V {
        let mut sum = V::ZERO;
        for k in 0..N { sum += field[self.node[k]] * self.shape[k]; }
        sum
    }

    /// The gradient here of a field of numbers.
    pub fn gradient_of(self, field: &Array<T>) -> Vector<T, D> {
        let mut sum = Vector::<T, D>::ZERO;
        for k in 0..N { sum += self.gradient[k] * field[self.node[k]]; }
        sum
    }

    /// The gradient here of a field of vectors, with a row for each component.
    pub fn gradient_of<const M: usize>(self, field: &Array<Vector<T, M>>) -> Matrix<T, M, D> {
        let mut sum = Matrix::<T, M, D>::ZERO;
        for k in 0..N { sum += field[self.node[k]].outer(self.gradient[k]); }
        sum
    }
}

/// From the tangents along the reference axes: their dual basis, the unit normal, and the size that they span.
fn frame<T, const D: usize>(tangents: Matrix<T, D, D>) -> (Matrix<T, D, D>, Vector<T, D>, T) {
    (tangents.inverse().transpose(), Vector::<T, D>::ZERO, tangents.determinant().abs())
}

fn frame<T>(tangents: Matrix<T, 2, 1>) -> (Matrix<T, 2, 1>, Vector<T, 2>, T) {
    let length = tangents.col(0).length();
    (tangents / (length * length), -tangents.col(0).perp() / length, length)
}

fn frame<T>(tangents: Matrix<T, 3, 1>) -> (Matrix<T, 3, 1>, Vector<T, 3>, T) {
    let length = tangents.col(0).length();
    (tangents / (length * length), Vector::<T, 3>::ZERO, length)
}

fn frame<T>(tangents: Matrix<T, 3, 2>) -> (Matrix<T, 3, 2>, Vector<T, 3>, T) {
    let first = tangents.col(0);
    let second = tangents.col(1);
    let across = first.cross(second);
    let area = across.length();
    let normal = across / area;
    (Matrix::<T, 3, 2>::from_cols(second.cross(normal), normal.cross(first)) / area, normal, area)
}
