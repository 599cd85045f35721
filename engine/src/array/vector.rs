//! Vectors and matrices of any size, which hold data on the host. Kernels do their arithmetic.

use std::ops::{Index, IndexMut};

/// The kernel language's `Vector<T, N>`. Where glam has a type of that size, the two are one element type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>([T; N]);

impl<T: Copy, const N: usize> Vector<T, N> {
    /// A vector of these components.
    pub const fn from_array(components: [T; N]) -> Self {
        Vector(components)
    }

    /// A vector with every component equal.
    pub const fn splat(component: T) -> Self {
        Vector([component; N])
    }

    /// The components.
    pub const fn to_array(self) -> [T; N] {
        self.0
    }
}

impl<T, const N: usize> Index<usize> for Vector<T, N> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.0[index]
    }
}

impl<T, const N: usize> IndexMut<usize> for Vector<T, N> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index]
    }
}

/// The kernel language's `Matrix<T, ROWS, COLS>`: column-major, and indexed `m[[row, col]]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Matrix<T, const ROWS: usize, const COLS: usize>([[T; ROWS]; COLS]);

impl<T: Copy, const ROWS: usize, const COLS: usize> Matrix<T, ROWS, COLS> {
    /// A matrix of these columns.
    pub const fn from_cols(columns: [[T; ROWS]; COLS]) -> Self {
        Matrix(columns)
    }

    /// A matrix of these rows.
    pub fn from_rows(rows: [[T; COLS]; ROWS]) -> Self {
        Matrix(std::array::from_fn(|column| std::array::from_fn(|row| rows[row][column])))
    }

    /// The columns.
    pub const fn to_cols(self) -> [[T; ROWS]; COLS] {
        self.0
    }
}

impl<T, const ROWS: usize, const COLS: usize> Index<[usize; 2]> for Matrix<T, ROWS, COLS> {
    type Output = T;

    fn index(&self, [row, column]: [usize; 2]) -> &T {
        &self.0[column][row]
    }
}

impl<T, const ROWS: usize, const COLS: usize> IndexMut<[usize; 2]> for Matrix<T, ROWS, COLS> {
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut T {
        &mut self.0[column][row]
    }
}
