//! Fourier transforms, `matmul` and the factors of large matrices.

use weft::Device;

use super::{devices, expect_differences};

const X: [f64; 12] = [0.3, -1.1, 0.8, 1.7, -0.4, 0.9, 0.2, -1.3, 0.6, 1.2, -0.7, 0.5];

/// `weigh` gives each element another share, which is not linear.
const ARRAYS: &str = r#"
source = '''
#[procedure]
fn weigh<A>(a: A) -> f64 {
    let flat = reshape(a, [a.len()]) * Complex::new(0.6, 0.8);
    sum((flat.re + 0.1 * flat.im * flat.im) * (arange(a.len()) as f64).cos())
}
'''
params.x = { type = "[f64; 12]", value = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0] }
entities.data.line = { type = "f64", shape = [12] }
entities.data.a = { type = "f64", shape = [3, 4] }
entities.data.z = { type = "Complex<f64>", shape = [3, 4] }
setup = [
    { set = "line", to = "x[arange(12)]" },
    { set = "a", to = "reshape(line, [3, 4])" },
    { set = "z", to = "Complex::new(a, a * a)" },
]
"#;

#[test]
fn transforms_match_differences() {
    let of = "weigh(fft(a)) + weigh(ifft(z, axis = 0)) + weigh(rfft(a)) + weigh(rfft(a, axis = 0)) + weigh(irfft(z, 6)) \
        + weigh(irfft(z, 7)) + weigh(irfft(z, 2, axis = 0)) + weigh(irfft(z, 12, axis = 1)) \
        + { let tall = rfft(reshape(gather(line, arange(54) * 5 % 12), [9, 6])); weigh(irfft(tall * tall, 6)) }";
    expect_differences(ARRAYS, of, &X, &[Device::portable()], 1e-7);
    expect_differences(ARRAYS, "weigh(irfft(rfft(a) * rfft(a), 4))", &X, &devices(), 1e-7);
}

#[test]
fn products_match_differences() {
    let of = "weigh(matmul(z, transpose(z))) + weigh(matmul(a, slice(line, [2], [6]))) \
        + weigh(diagonal({ let square = matmul(transpose(a), a); matmul(square, square) }))";
    expect_differences(ARRAYS, of, &X, &devices(), 1e-7);
}

/// At this size a matrix stays in memory. `tied` has the eigenvalue 2 nine times.
#[test]
fn factors_of_large_matrices_match_differences() {
    let text = r#"
    source = '''
    type M = Matrix<f64, 10, 10>;
    fn filled(x: [f64; 3]) -> M {
        let mut m = M::ZERO;
        for i in 0..10 { for j in 0..10 { m[[i, j]] = (x[(i + 5 * j) % 3] * (1 + i * j) as f64).sin(); } }
        m
    }
    fn tied(x: [f64; 3]) -> M { M::IDENTITY * 2.0 + M::from_cols_array([0.1; 100]) + filled(x) - filled(START) }
    fn weigh(m: M) -> f64 { (m * filled(START)).trace() }
    fn exponential(m: M) -> M {
        let (vectors, values) = m.symmetric_eigen();
        vectors.mul_diagonal_scale(values.exp()) * vectors.transpose()
    }
    fn factors(m: M) -> f64 {
        let (q, r) = m.qr();
        weigh(q) + weigh(r) + weigh((m * m.transpose() + M::IDENTITY).cholesky()) + m.solve(m.row(0)).element_sum()
    }
    const START: [f64; 3] = [0.3, -1.1, 0.8];
    '''
    params.x = { type = "[f64; 3]", value = [0, 0, 0] }
    "#;
    for of in ["{ factors(filled(x)) }", "{ weigh(exponential(filled(x))) }", "{ weigh(exponential(tied(x))) }"] {
        expect_differences(text, of, &X[..3], &[Device::portable()], 1e-6);
    }
}
