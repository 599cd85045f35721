//! Sizes and methods that glam lacks, against plain loops and identities.

use std::array::from_fn;

use weft::glam::*;

#[test]
fn vectors_have_any_length() {
    compare!(Near, [], |a: [f64; 7], b: [f64; 7]| {
        (0..7).map(|k| a[k] * b[k]).sum::<f64>() => Vector::from_array(a).dot(Vector::from_array(b));
        a.iter().map(|x| x * x).sum::<f64>().sqrt() => Vector::from_array(a).length();
        a.into_iter().fold(f64::MIN, f64::max) => Vector::from_array(a).max_element();
        a.map(|x| 2.0 * x + 1.0) => 2.0 * Vector::from_array(a) + Vector::<f64, 7>::splat(1.0);
        (1.0f32, 1u8) => (f32::ONE, u8::ONE);
    });
}

#[test]
fn matrices_have_any_shape() {
    compare!(Near, [], |a: [f32; 6], b: [f32; 15], v: Vec3, m: Mat4| {
        from_fn::<f32, 10, _>(|k| (0..3).map(|j| a[k % 2 + 2 * j] * b[j + 3 * (k / 2)]).sum())
            => Matrix::<f32, 2, 3>::from_cols_array(a) * Matrix::<f32, 3, 5>::from_cols_array(b);
        [a[0], a[2], a[4], a[1], a[3], a[5]] => Matrix::<f32, 2, 3>::from_cols_array(a).transpose();
        a.map(|x| v * x) => v.outer(Vector::from_array(a));
        from_fn::<f32, 2, _>(|k| Vec3::new(a[k], a[k + 2], a[k + 4]).dot(v)) => Matrix::from_cols_array(a) * v;
        m.diagonal().element_sum() => m.trace();
        from_fn::<f32, 36, _>(|k| if k % 7 == 0 { a[k / 7] + 1.0 } else { 0.0 })
            => Matrix::from_diagonal(Vector::from_array(a)) + Matrix::<f32, 6, 6>::IDENTITY;
        Quat::from_vec4(m.x_axis) * v.x => v.x * Quat::from_vec4(m.x_axis);
    });
}

/// Laplace's expansion along the first column.
fn determinant(columns: &[Vec<f64>]) -> f64 {
    let Some((first, rest)) = columns.split_first() else { return 1.0 };
    let minor = |row: usize| rest.iter().map(|col| [&col[..row], &col[row + 1..]].concat()).collect::<Vec<_>>();
    (0..first.len()).map(|row| first[row] * determinant(&minor(row)) * if row % 2 == 0 { 1.0 } else { -1.0 }).sum()
}

#[test]
fn large_matrices_have_determinants_and_inverses() {
    compare!(Near, [], |a: [[f64; 5]; 5], n: IVec4| {
        determinant(&a.map(Vec::from)) => Matrix::from_cols_array_2d(a).determinant();
        from_fn::<f64, 25, _>(|k| f64::from(k % 6 == 0)) => {
            // A zero on the diagonal needs pivoting.
            let mut m = Matrix::from_cols_array_2d(a);
            m[[0, 0]] = 0.0;
            m * m.inverse()
        };
        (0.0f64, [0.0f64; 25]) => {
            let mut m = Matrix::from_cols_array_2d(a);
            m.set_row(2, Vector::ZERO);
            (m.determinant(), m.inverse_or_zero())
        };
        n.x * n.w - n.y * n.z => Matrix::<i32, 2, 2>::from_cols_array(n.to_array()).determinant();
    });
}
