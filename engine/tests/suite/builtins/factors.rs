//! `solve`, `cholesky`, `qr`, `symmetric_eigen` and `positive_semi_definite` at many sizes, by multiplying the factors out in plain Rust.

use weft::{Array, Kernels, Op, Result, Simulation};
use weft_kernels::{Program, Source};

use super::values::Random;
use crate::support::devices;

/// `T`, `R` and `C` are declared before it. Matrices travel as `f64`s, by rows.
const KERNELS: &str = "
    fn load<const M: usize, const N: usize>(all: &Array3<f64>) -> Matrix<T, M, N> {
        let mut m = Matrix::<T, M, N>::ZERO;
        for row in 0..M { for col in 0..N { m[[row, col]] = all[[tid(), row, col]] as T; } }
        m
    }

    fn store<const M: usize, const N: usize>(all: &mut Array3<f64>, m: Matrix<T, M, N>) {
        for row in 0..M { for col in 0..N { all[[tid(), row, col]] = m[[row, col]] as f64; } }
    }

    #[kernel]
    fn solve(m: &Array3<f64>, first: &mut Array3<f64>, second: &mut Array3<f64>) {
        let a = load::<R, R>(m);
        store(first, a.solve(Matrix::<T, R, R>::IDENTITY));
        store(second, Matrix::from_diagonal(a.solve(Vector::<T, R>::ONE)));
    }

    #[kernel]
    fn cholesky(m: &Array3<f64>, first: &mut Array3<f64>) { store(first, load::<R, R>(m).cholesky()); }

    #[kernel]
    fn qr(m: &Array3<f64>, first: &mut Array3<f64>, second: &mut Array3<f64>) {
        let (q, r) = load::<R, C>(m).qr();
        store(first, q);
        store(second, r);
    }

    #[kernel]
    fn eigen(m: &Array3<f64>, first: &mut Array3<f64>, second: &mut Array3<f64>) {
        let (vectors, values) = load::<R, R>(m).symmetric_eigen();
        store(first, vectors);
        store(second, Matrix::from_diagonal(values));
    }

    #[kernel]
    fn project(m: &Array3<f64>, first: &mut Array3<f64>) { store(first, load::<R, R>(m).positive_semi_definite()); }
";

const CASES: usize = 20;

type Rows = Vec<Vec<f64>>;

fn matrix(rows: usize, columns: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Rows {
    (0..rows).map(|i| (0..columns).map(|j| entry(i, j)).collect()).collect()
}

fn product(a: &Rows, b: &Rows) -> Rows {
    matrix(a.len(), b[0].len(), |i, j| (0..b.len()).map(|k| a[i][k] * b[k][j]).sum())
}

fn transpose(a: &Rows) -> Rows {
    matrix(a[0].len(), a.len(), |i, j| a[j][i])
}

fn identity(size: usize) -> Rows {
    matrix(size, size, |i, j| f64::from(i == j))
}

fn is_upper(a: &Rows) -> bool {
    a.iter().enumerate().all(|(i, row)| row[..i].iter().all(|&entry| entry == 0.0) && row[i] >= 0.0)
}

#[derive(Clone, Debug)]
struct Trial {
    float: &'static str,
    shape: [usize; 2],
    device: &'static str,
}

impl Trial {
    fn source(&self) -> String {
        let [rows, columns] = self.shape;
        format!("type T = {}; const R: usize = {rows}; const C: usize = {columns}; {KERNELS}", self.float)
    }

    /// The kernel's two results for each matrix.
    fn run(&self, kernel: &str, matrices: &[Rows]) -> Result<Vec<[Rows; 2]>> {
        let Some(device) = devices().into_iter().find(|device| device.name() == self.device) else { return Ok(vec![]) };
        let [rows, columns] = self.shape;
        let shapes = [[rows, rows.min(columns)], [rows.min(columns), columns]];
        let mut simulation = Simulation::new(&device, &Kernels::parse("factors.rs", &self.source())?);
        simulation.insert("all", "m", Array::from_fn([CASES, rows, columns], |at| matrices[at[0]][at[1]][at[2]])?)?;
        for (name, [rows, columns]) in ["first", "second"].into_iter().zip(shapes) {
            simulation.insert("all", name, Array::<f64>::zeros([CASES, rows, columns])?)?;
        }
        simulation.run(Op::kernel(kernel).over(CASES))?;
        let results = [simulation.read::<f64>("first")?, simulation.read::<f64>("second")?];
        let result = |case: usize, k: usize| {
            let [rows, columns] = shapes[k];
            matrix(rows, columns, |i, j| results[k][(case * rows + i) * columns + j])
        };
        Ok((0..CASES).map(|case| [result(case, 0), result(case, 1)]).collect())
    }

    #[track_caller]
    fn assert_near(&self, found: &Rows, wanted: &Rows) {
        let epsilon = if self.float == "f32" { f64::from(f32::EPSILON) } else { f64::EPSILON };
        let size = wanted.iter().flatten().fold(0.0, |size, entry| entry.abs().max(size));
        let tolerance = 8.0 * epsilon * size * (self.shape[0] + 1) as f64;
        let is_near = found.concat().iter().zip(wanted.concat()).all(|(a, b)| (a - b).abs() <= tolerance);
        assert!(is_near, "{self:?}: {found:?}, not {wanted:?}");
    }

    fn random(&self, seed: usize) -> Rows {
        let mut random = Random(seed as u64);
        matrix(self.shape[0], self.shape[1], |_, _| f64::from(random.between(-1.0, 1.0) as f32))
    }

    /// Zero, diagonal, of rank one, huge, tiny, and then ordinary.
    fn awkward(&self, case: usize) -> Rows {
        let random = self.random(case);
        matrix(self.shape[0], self.shape[1], |i, j| match case {
            0 => 0.0,
            1 => f64::from(i == j) * [2.0, -1.0][i % 2],
            2 => 1.0,
            3 => random[i][j] * 2f64.powi(100),
            4 => random[i][j] * 2f64.powi(-90),
            _ => random[i][j],
        })
    }
}

/// Unrolled, in registers, and large. `portable` takes no time to compile.
fn trials() -> Vec<Trial> {
    let trial = |float, size, device| Trial { float, shape: [size; 2], device };
    let interpreted = [1, 2, 3, 4, 6, 8, 12, 21].map(|size| trial(["f32", "f64"][size % 2], size, "portable"));
    let compiled = [trial("f32", 3, "cpu"), trial("f64", 12, "cpu"), trial("f32", 4, "gpu"), trial("f32", 9, "gpu")];
    interpreted.into_iter().chain(compiled).collect()
}

#[test]
fn solve_pivots() -> Result<()> {
    for trial in trials() {
        let size = trial.shape[0];
        // Well conditioned, but with its large entries off the diagonal, which is tiny or zero.
        let shuffled = |case: usize| {
            let random = trial.random(case);
            let small = |i: usize, j: usize| random[i][j] * if i == j { 1e-20 * (case % 2) as f64 } else { 1.0 };
            matrix(size, size, |i, j| if j == (i + case) % size { 2.0 * size as f64 } else { small(i, j) })
        };
        let matrices: Vec<_> = (0..CASES).map(shuffled).collect();
        for (m, [inverse, solution]) in matrices.iter().zip(trial.run("solve", &matrices)?) {
            trial.assert_near(&product(m, &inverse), &identity(size));
            trial.assert_near(&product(m, &matrix(size, 1, |i, _| solution[i][i])), &matrix(size, 1, |_, _| 1.0));
        }
    }
    Ok(())
}

#[test]
fn cholesky_gives_the_lower_factor_or_a_nan() -> Result<()> {
    for trial in trials() {
        let size = trial.shape[0];
        let definite = |case: usize| {
            let square = product(&trial.random(case), &transpose(&trial.random(case)));
            matrix(size, size, |i, j| square[i][j] + identity(size)[i][j])
        };
        let mut matrices: Vec<_> = (0..CASES).map(definite).collect();
        matrices[0][size - 1][size - 1] = -1.0;
        for (case, [lower, _]) in trial.run("cholesky", &matrices)?.iter().enumerate() {
            if case == 0 {
                assert!(lower[size - 1][size - 1].is_nan(), "{trial:?}");
                continue;
            }
            assert!(is_upper(&transpose(lower)), "{trial:?}");
            trial.assert_near(&product(lower, &transpose(lower)), &matrices[case]);
        }
    }
    Ok(())
}

#[test]
fn qr_is_orthonormal_and_triangular_at_any_shape_and_rank() -> Result<()> {
    let oblong = [[5, 3], [2, 4], [30, 4]].map(|shape| Trial { float: "f64", shape, device: "portable" });
    for trial in trials().into_iter().chain(oblong) {
        let matrices: Vec<_> = (0..CASES).map(|case| trial.awkward(case)).collect();
        for (m, [q, r]) in matrices.iter().zip(trial.run("qr", &matrices)?) {
            assert!(is_upper(&r), "{trial:?}: {r:?}");
            trial.assert_near(&product(&q, &r), m);
            trial.assert_near(&product(&transpose(&q), &q), &identity(r.len()));
        }
    }
    Ok(())
}

#[test]
fn symmetric_eigen_takes_any_size() -> Result<()> {
    for trial in trials() {
        let size = trial.shape[0];
        let symmetric = |m: Rows| matrix(size, size, |i, j| m[i.max(j)][i.min(j)]);
        let matrices: Vec<_> = (0..CASES).map(|case| symmetric(trial.awkward(case))).collect();
        for (m, [vectors, values]) in matrices.iter().zip(trial.run("eigen", &matrices)?) {
            assert!((0..size).map(|k| values[k][k]).is_sorted(), "{trial:?}");
            trial.assert_near(&product(&product(&vectors, &values), &transpose(&vectors)), m);
            trial.assert_near(&product(&transpose(&vectors), &vectors), &identity(size));
        }
    }
    Ok(())
}

/// The matrices are made from their eigenvalues: zero, equal, in clusters, with a null space, graded, and then ordinary.
#[test]
fn positive_semi_definite_raises_the_negative_eigenvalues() -> Result<()> {
    let largest_on_gpu = Trial { float: "f32", shape: [12; 2], device: "gpu" };
    for trial in trials().into_iter().filter(|trial| trial.device != "gpu").chain([largest_on_gpu]) {
        let size = trial.shape[0];
        let compose = |case: usize, least: f64| {
            let random = trial.random(case);
            let value = |k: usize| match case {
                0 => 0.0,
                1 => 3.0,
                2 | 3 => [1.0, -1.0][k % 2],
                4 | 5 => [1.0, 0.0, -0.5, 0.0][k % 4],
                6 => (-0.01_f64).powi(k as i32),
                _ => {
                    if k == 0 {
                        1.0
                    } else {
                        random[0][k]
                    }
                }
            };
            let scale = if case < 18 { 1.0 } else { 2f64.powi([100, -90][case % 2]) };
            let diagonal = matrix(size, size, |i, j| f64::from(i == j) * value(i).max(least) * scale);
            // With no reflection, or one in a few coordinates, it falls into blocks.
            random.iter().take(case % 3 * 2).fold(diagonal, |m, normal| {
                let part = |k: usize| if case == 4 && k % 3 == 1 { 0.0 } else { normal[k] };
                let square: f64 = (0..size).map(|k| part(k) * part(k)).sum();
                let mirror = matrix(size, size, |i, j| f64::from(i == j) - 2.0 * part(i) * part(j) / square);
                product(&product(&mirror, &m), &mirror)
            })
        };
        let mut matrices: Vec<_> = (0..CASES).map(|case| compose(case, f64::MIN)).collect();
        matrices[7][0][size - 1] = f64::NAN;
        matrices[8][size - 1][size - 1] = f64::NEG_INFINITY;
        // Only the symmetric part counts.
        matrices[9][0][size - 1] += 0.25;
        matrices[9][size - 1][0] -= 0.25;
        for (case, [nearest, _]) in trial.run("project", &matrices)?.iter().enumerate() {
            if case == 7 || case == 8 {
                assert!(nearest[0][0].is_nan(), "{trial:?}");
                continue;
            }
            assert_eq!(*nearest, transpose(nearest), "{trial:?}");
            trial.assert_near(nearest, &compose(case, 0.0));
        }
    }
    Ok(())
}

#[test]
fn the_code_does_not_grow_with_a_large_matrix() {
    for size in [12, 48] {
        let source = Source::new("factors.rs", Trial { float: "f32", shape: [size; 2], device: "" }.source());
        let program = Program::parse(&[source], &|_| Err(std::io::ErrorKind::NotFound.into())).unwrap();
        for instance in program.declared_instances().unwrap() {
            let mut count = 0;
            instance.compile(false).unwrap().body.walk(&mut |_| count += 1);
            assert!(count < 2500, "`{}` has {count} instructions at the size {size}", instance.name());
        }
    }
}
