//! Small dense matrices, stored column by column.

/// Calls `$function::<H, W>` with a block's height and width as constants if they are common, and else with zeros.
macro_rules! with_block_shape {
    ($shape:expr, [$(($height:literal, $width:literal)),*], $function:ident $arguments:tt) => {
        match $shape {
            $(($height, $width) => $function::<$height, $width> $arguments,)*
            _ => $function::<0, 0> $arguments,
        }
    };
}

/// Like `with_block_shape`, for the blocks of a prolongator, whose height is the matrix's block size and whose width is
/// the number of modes.
macro_rules! with_transfer_shape {
    ($shape:expr, $function:ident $arguments:tt) => {
        super::dense::with_block_shape!($shape, [(1, 1), (2, 3), (3, 3), (3, 6), (6, 6)], $function $arguments)
    };
}
pub(super) use {with_block_shape, with_transfer_shape};

/// A size that `with_block_shape` may have made a constant, so that loops over it unroll.
#[inline(always)]
pub(super) fn known<const SIZE: usize>(size: usize) -> usize {
    if SIZE == 0 { size } else { SIZE }
}

/// Adds `left * right` to `sum`. The factors are functions from an index to a scalar, and the sizes are the product's
/// height, its inner dimension and its width.
#[inline(always)]
pub(super) fn add_product(
    sum: &mut [f64],
    left: impl Fn(usize) -> f64,
    right: impl Fn(usize) -> f64,
    [height, depth, width]: [usize; 3],
) {
    let sum = &mut sum[..height * width];
    for across in 0..width {
        for inner in 0..depth {
            let factor = right(across * depth + inner);
            for down in 0..height {
                sum[across * height + down] += left(inner * height + down) * factor;
            }
        }
    }
}

/// Replaces a matrix with its inverse over as many unknowns as are independent. The others get rows and columns of
/// zeros, so a singular matrix gets a generalised inverse.
///
/// `noise` bounds the rounding error in each diagonal entry, and may be infinite. This is Gauss-Jordan elimination,
/// which leaves above each pivot the vector `v` for which the pivot is `v^T A v`. That shows how much error the pivot
/// has accumulated.
pub(super) fn invert(matrix: &mut [f64], noise: &[f64]) {
    let size = noise.len();
    for pivot in 0..size {
        let (before, rest) = matrix.split_at_mut(pivot * size);
        let (column, after) = rest.split_at_mut(size);
        let weights = (0..pivot).map(|k| (column[k] * before[k * size + pivot]).abs());
        let gathered: f64 =
            weights.zip(noise).filter(|(weight, _)| *weight > 0.0).map(|(weight, noise)| weight * noise).sum();
        let is_independent = column[pivot].abs() > noise[pivot] + gathered;
        let reciprocal = if is_independent { column[pivot].recip() } else { 0.0 };
        for other in before.chunks_exact_mut(size).chain(after.chunks_exact_mut(size)) {
            let factor = other[pivot] * reciprocal;
            other.iter_mut().zip(&*column).for_each(|(entry, along)| *entry -= along * factor);
            other[pivot] = factor;
        }
        column.iter_mut().for_each(|entry| *entry *= -reciprocal);
        column[pivot] = reciprocal;
    }
}

/// Cholesky QR. Takes the upper triangle of `B^T B`, and replaces it with the `R` of `B = Q R`. The inverse of `R` goes
/// in `inverse`, which must start as zeros. A column of `B` that depends on the earlier ones gets no column in `Q`.
pub(super) fn orthogonalise(gram: &mut [f64], inverse: &mut [f64], size: usize) {
    /// The squared sine of the least angle between a column and the span of the others.
    const INDEPENDENT: f64 = 1e-12;
    for column in 0..size {
        let at = |row: usize| column * size + row;
        for row in 0..column {
            let known: f64 = (0..row).map(|k| gram[row * size + k] * gram[at(k)]).sum();
            gram[at(row)] = (gram[at(row)] - known) * inverse[row * size + row];
        }
        let left = gram[at(column)] - (0..column).map(|k| gram[at(k)].powi(2)).sum::<f64>();
        let is_independent = left > INDEPENDENT * gram[at(column)];
        gram[at(column)..at(size)].fill(0.0);
        if is_independent {
            gram[at(column)] = left.sqrt();
            inverse[at(column)] = left.sqrt().recip();
            for row in 0..column {
                let sum: f64 = (row..column).map(|k| inverse[k * size + row] * gram[at(k)]).sum();
                inverse[at(row)] = -sum * inverse[at(column)];
            }
        }
    }
}
