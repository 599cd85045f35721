//! Products of dense matrices.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use faer::linalg::matmul::matmul_with_conj;
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par, c32, c64};

use crate::threads::{Threads, for_each, parts};

/// Each thread takes bands of the product, whose size does not depend on the number of threads. Each band packs the
/// whole of one factor again, so bands must not be narrow.
const FEWEST_ROWS: usize = 144;
const MOST_BANDS: usize = 32;
/// Fewer multiplications are not worth another thread.
const LEAST_WORK: usize = 1 << 17;

#[derive(Clone, Copy)]
pub enum Number {
    F32,
    F64,
    C32,
    C64,
}

/// A row-major matrix.
#[derive(Clone, Copy)]
pub struct Factor<'a> {
    pub bytes: &'a [u8],
    pub shape: [usize; 2],
    /// Whether the product takes its conjugate transpose.
    pub is_adjoint: bool,
}

impl<'a> Factor<'a> {
    pub fn adjoint(self) -> Factor<'a> {
        Factor { is_adjoint: !self.is_adjoint, ..self }
    }

    fn view<T: Pod>(self) -> (MatRef<'a, T>, Conj) {
        let view = MatRef::from_row_major_slice(cast_slice(self.bytes), self.shape[0], self.shape[1]);
        if self.is_adjoint { (view.transpose(), Conj::Yes) } else { (view, Conj::No) }
    }
}

/// Overwrites the row-major `product`.
pub fn multiply(number: Number, left: Factor, right: Factor, product: &mut [u8], threads: &dyn Threads) {
    match number {
        Number::F32 => multiply_as::<f32>(left, right, product, threads),
        Number::F64 => multiply_as::<f64>(left, right, product, threads),
        Number::C32 => multiply_as::<c32>(left, right, product, threads),
        Number::C64 => multiply_as::<c64>(left, right, product, threads),
    }
}

fn multiply_as<T: ComplexField + Pod>(left: Factor, right: Factor, product: &mut [u8], threads: &dyn Threads) {
    let (left, left_conj) = left.view::<T>();
    let (right, right_conj) = right.view::<T>();
    let product = MatMut::from_row_major_slice_mut(cast_slice_mut(product), left.nrows(), right.ncols());
    // Divide the longer side between the threads.
    let (product, left, left_conj, right, right_conj) = match product.nrows() >= product.ncols() {
        true => (product, left, left_conj, right, right_conj),
        false => (product.transpose_mut(), right.transpose(), right_conj, left.transpose(), left_conj),
    };
    let rows = product.nrows();
    let work_per_row = (left.ncols() * right.ncols()).max(1);
    let band = (rows / MOST_BANDS).max(LEAST_WORK / work_per_row).max(FEWEST_ROWS).next_multiple_of(FEWEST_ROWS);
    let bands = parts(product, rows.div_ceil(band), |rest| {
        let height = band.min(rest.nrows());
        rest.split_at_row_mut(height)
    });
    for_each(threads, bands.enumerate(), |(number, product)| {
        let left = left.subrows(number * band, product.nrows());
        matmul_with_conj(product, Accum::Replace, left, left_conj, right, right_conj, T::one_impl(), Par::Seq);
    });
}
