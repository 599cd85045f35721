//! From the nodes of a mesh to one element, and back
//!
//! `nodes` is an integer vector or a `[i32; N]`. An element's matrix has a block for each pair of them, in the order in which
//! `hessian` counts the floats of a `[Vec3; N]` or the like.

use super::sparse_matrix::Sparse;

impl<A: Array> A {
    /// The element at each of the nodes.
    pub fn take<C>(&self, nodes: C) -> [A::Element; C::LEN] {
        let mut values = [A::Element::ZERO; C::LEN];
        for k in 0..C::LEN { values[k] = self[nodes[k]]; }
        values
    }

    /// Adds `values[k]` to the element at `nodes[k]`, for each `k`, as `+=` does.
    pub fn add_at<C, V>(&mut self, nodes: C, values: V) {
        if V::LEN != C::LEN { compile_error!("`add_at` takes one value for each node"); }
        for k in 0..C::LEN { self[nodes[k]] += values[k]; }
    }
}

impl<T> Sparse<T> {
    /// Adds each block of an element's matrix to the entry for that pair of nodes, as `+=` does.
    pub fn add_at<C, S, const N: usize>(&mut self, nodes: C, matrix: Matrix<S, N, N>) {
        for i in 0..C::LEN {
            for j in 0..C::LEN { self[[nodes[i], nodes[j]]] += matrix.block_like(T::ZERO, C::LEN, i, j); }
        }
    }
}

impl<T: Number, const R: usize, const C: usize> Matrix<T, R, C> {
    /// Beyond glam: the `M` by `N` block whose first entry is `self[[row, col]]`.
    pub fn block<const M: usize, const N: usize>(self, row: i32, col: i32) -> Matrix<T, M, N> {
        if M > R || N > C { compile_error!("the block is larger than the matrix"); }
        let mut block = Matrix::<T, M, N>::ZERO;
        for j in 0..N {
            for i in 0..M { block[[i, j]] = self[[row + i, col + j]]; }
        }
        block
    }

    /// Beyond glam: the product with the vectors laid end to end, cut into vectors again.
    pub fn mul_stacked<const D: usize, const N: usize>(self, vectors: [Vector<T, D>; N]) -> [Vector<T, D>; N] {
        if R != D * N || C != D * N { compile_error!("the matrix needs a row and a column for each float of the vectors"); }
        let mut product = [Vector::<T, D>::ZERO; N];
        for j in 0..N {
            for i in 0..N { product[i] += self.block::<D, D>(D * i, D * j) * vectors[j]; }
        }
        product
    }

    /// Block `[[i, j]]` of `count` by `count`, as a number or as a matrix.
    fn block_like(self, like: T, count: i32, i: i32, j: i32) -> T {
        if R != count { compile_error!("the element's matrix needs a row for each node"); }
        self[[i, j]]
    }

    fn block_like<const D: usize>(self, like: Matrix<T, D, D>, count: i32, i: i32, j: i32) -> Matrix<T, D, D> {
        if R != D * count { compile_error!("the element's matrix needs as many rows as the blocks of all its nodes have"); }
        self.block::<D, D>(D * i, D * j)
    }
}
