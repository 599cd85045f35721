use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weft_numerics::{Error, Floats, FloatsMut, Hierarchy, Matrix, Threads};

use crate::OneThread;
use crate::problems::{Problem, dot, random};

fn hierarchy(problem: &Problem) -> Result<Hierarchy, Error> {
    Hierarchy::new(&problem.matrix(), &problem.fixed, Floats::F64(&problem.modes), &OneThread)
}

fn cycle(hierarchy: &Hierarchy, a: &Matrix, b: &[f64], threads: &dyn Threads) -> Vec<f64> {
    let mut x = vec![f64::NAN; b.len()];
    hierarchy.cycle(a, Floats::F64(b), FloatsMut::F64(&mut x), threads);
    x
}

fn add_scaled(sum: &mut [f64], factor: f64, x: &[f64]) {
    sum.iter_mut().zip(x).for_each(|(sum, x)| *sum += factor * x);
}

/// How many iterations of conjugate gradients reduce the true residual of a consistent system by `tolerance`.
fn iterations_with(problem: &Problem, a: &Matrix, tolerance: f64) -> usize {
    let hierarchy = Hierarchy::new(a, &problem.fixed, Floats::F64(&problem.modes), &OneThread).unwrap();
    let b = problem.times(&problem.random_vector(1));
    let mut residual = b.clone();
    let mut x = vec![0.0; b.len()];
    let mut direction = x.clone();
    let mut last = 1.0;
    for iteration in 0..100 {
        if dot(&residual, &residual) <= tolerance.powi(2) * dot(&b, &b) {
            let mut residual = b.clone();
            add_scaled(&mut residual, -1.0, &problem.times(&x));
            assert!(dot(&residual, &residual) <= 4.0 * tolerance.powi(2) * dot(&b, &b));
            assert!(x.iter().zip(&problem.fixed).all(|(&x, &is_fixed)| !is_fixed || x == 0.0));
            return iteration;
        }
        let mut next = cycle(&hierarchy, a, &residual, &OneThread);
        let energy = dot(&residual, &next);
        add_scaled(&mut next, energy / last, &direction);
        (direction, last) = (next, energy);
        let product = problem.times(&direction);
        let length = energy / dot(&direction, &product);
        add_scaled(&mut x, length, &direction);
        add_scaled(&mut residual, -length, &product);
    }
    usize::MAX
}

fn iterations(problem: &Problem) -> usize {
    iterations_with(problem, &problem.matrix(), 1e-10)
}

#[track_caller]
fn assert_quick(problem: &Problem, most: usize) {
    let taken = iterations(problem);
    assert!(taken <= most, "{taken} iterations");
}

#[test]
fn iterations_stay_level_as_a_grid_is_refined() {
    for shape in [&[5000][..], &[30, 30], &[200, 200], &[12; 3], &[40; 3]] {
        assert_quick(&Problem::poisson(shape), 13);
    }
}

#[test]
fn anisotropy_and_jumps_cost_few_more() {
    assert_quick(&Problem::diffusion(&[80, 80], false, |_, _, axis| [1e-3, 1.0][axis]), 16);
    assert_quick(&Problem::diffusion(&[20; 3], false, |_, _, axis| [1.0, 1e-3, 1.0][axis]), 16);
    let checkered = (0..6400).map(|cell| if (cell % 80 / 9 + cell / 80 / 9) % 2 == 0 { 1e6 } else { 1.0 }).collect();
    let rough = random(6400, 2).iter().map(|exponent| 1e3_f64.powf(*exponent)).collect();
    for conductivity in [checkered, rough] as [Vec<f64>; 2] {
        assert_quick(
            &Problem::diffusion(&[80, 80], false, |a, b, _| 2.0 / (1.0 / conductivity[a] + 1.0 / conductivity[b])),
            18,
        );
    }
}

#[test]
fn elasticity_needs_its_rotations() {
    let beam = Problem::elasticity(&[40, 6, 6], &[1.0; 3], |_| 1.0);
    assert_quick(&beam, 20);
    assert!(iterations(&Problem { modes: Vec::new(), ..beam }) > 30);
    assert_quick(&Problem::elasticity(&[10, 10, 8], &[1.0, 1.0, 0.1], |_| 1.0), 36);
    assert_quick(
        &Problem::elasticity(&[80, 20], &[1.0; 2], |node| if node % 20 < 5 || node / 80 % 9 < 3 { 1.0 } else { 1e-6 }),
        30,
    );
}

#[test]
fn single_components_may_be_fixed() {
    let mut plate = Problem::elasticity(&[40, 30], &[1.0; 2], |_| 1.0);
    plate.fixed = (0..2400).map(|at| [at / 2 % 40, at / 2 / 40][at % 2] == 0).collect();
    assert_quick(&plate, 18);
}

#[test]
fn singular_matrices_work_in_either_precision() {
    let insulated = |shape: &[usize]| Problem::diffusion(shape, true, |a, b, _| 0.1 + 0.013 * ((a + b) % 7) as f64);
    let ring = Problem::from_rows(999, |row| vec![(row, 0.2), ((row + 1) % 999, -0.1), ((row + 998) % 999, -0.1)]);
    let islands = Problem::diffusion(&[7, 300], true, |_, _, axis| [0.3, 0.0][axis]);
    let mut body = Problem::elasticity(&[10, 7, 7], &[0.7; 3], |_| 1.0);
    body.fixed.fill(false);
    for problem in [insulated(&[70, 70]), insulated(&[5, 5]), ring, islands, body] {
        assert_quick(&problem, 18);
        let rounded: Vec<f32> = problem.values.iter().map(|&value| value as f32).collect();
        let a = Matrix::new(&problem.offsets, &problem.columns, Floats::F32(&rounded), problem.block);
        assert!(iterations_with(&problem, &a, 1e-5) <= 10);
    }
}

#[test]
fn sign_scale_and_penalties_do_not_matter() {
    for scale in [-1.0, 1e-60, 1e60] {
        assert_quick(&Problem::diffusion(&[40, 40], false, |_, _, _| scale), 13);
    }
    assert_quick(&Problem::diffusion(&[40, 40], false, |a, b, _| if a == b { 1e20 } else { 1.0 }), 13);
}

#[test]
fn isolated_rows_and_tiny_matrices() {
    assert_quick(&Problem::from_rows(0, |_| Vec::new()), 0);
    assert_quick(&Problem::from_rows(500, |row| vec![(row, 1.0 + row as f64)]), 1);
    assert_quick(&Problem { fixed: vec![true; 400], ..Problem::poisson(&[400]) }, 0);
    for len in [1, 2, 150] {
        assert_quick(&Problem::poisson(&[len]), 1);
    }
    assert_quick(&Problem::elasticity(&[4, 3], &[1.0; 2], |_| 1.0), 1);
    // The last rows have no entries, as for nodes that no element uses.
    let mut loose = Problem::poisson(&[30, 30]);
    loose.offsets.extend([loose.columns.len() as u32; 5]);
    loose.fixed.extend([false; 5]);
    assert_quick(&loose, 13);
}

#[test]
fn blocks_and_modes_of_unusual_sizes() {
    let scalar = Problem::poisson(&[20, 20]);
    let coupling = |at: usize| if at.is_multiple_of(6) { 2.0 } else { 0.3 };
    let values = scalar.values.iter().flat_map(|value| (0..25).map(move |at| value * coupling(at))).collect();
    assert_quick(&Problem { values, block: 5, fixed: vec![false; 2000], ..scalar.clone() }, 13);
    // A mode that is zero, and one that repeats another.
    assert_quick(&Problem { modes: [[1.0; 400], [0.0; 400], [-3.0; 400]].concat(), ..scalar }, 13);
}

#[test]
fn a_cycle_is_symmetric() {
    for problem in [Problem::poisson(&[150, 150]), Problem::elasticity(&[12, 7, 7], &[1.0; 3], |_| 1.0)] {
        let hierarchy = hierarchy(&problem).unwrap();
        let [u, v] = [1, 2].map(|seed| random(problem.unknowns(), seed));
        let [mu, mv] = [&u, &v].map(|b| cycle(&hierarchy, &problem.matrix(), b, &OneThread));
        assert!((dot(&u, &mv) - dot(&v, &mu)).abs() < 1e-11 * dot(&u, &mu));
    }
}

#[test]
fn cycles_converge_with_convection() {
    for peclet in [0.3, 100.0] {
        let problem = Problem::convection(60, peclet);
        let hierarchy = hierarchy(&problem).unwrap();
        let mut residual = problem.random_vector(1);
        for _ in 0..30 {
            let change = problem.times(&cycle(&hierarchy, &problem.matrix(), &residual, &OneThread));
            add_scaled(&mut residual, -1.0, &change);
        }
        assert!(dot(&residual, &residual).sqrt() < 1e-6, "at a Peclet number of {peclet}");
    }
}

/// Gives each task a thread, the last first, and notes the most that there were.
struct ManyThreads(AtomicUsize);

impl Threads for ManyThreads {
    fn run(&self, tasks: usize, work: &(dyn Fn(usize) + Sync)) {
        self.0.fetch_max(tasks, Relaxed);
        std::thread::scope(|scope| (0..tasks).rev().for_each(|task| drop(scope.spawn(move || work(task)))));
    }
}

#[test]
fn threads_change_no_bit() {
    for problem in [Problem::poisson(&[250, 250]), Problem::elasticity(&[8, 8, 24], &[1.0; 3], |_| 1.0)] {
        let a = problem.matrix();
        let b = problem.random_vector(1);
        let many = ManyThreads(AtomicUsize::new(0));
        let shared = Hierarchy::new(&a, &problem.fixed, Floats::F64(&problem.modes), &many).unwrap();
        many.0.store(0, Relaxed);
        assert!(cycle(&shared, &a, &b, &many) == cycle(&hierarchy(&problem).unwrap(), &a, &b, &OneThread));
        assert!(many.0.into_inner() >= 3);
    }
}

#[test]
fn a_hierarchy_is_about_as_large_as_its_matrix() {
    let problem = Problem::poisson(&[32; 3]);
    let matrix = 12 * problem.values.len() + 4 * problem.offsets.len();
    assert!(hierarchy(&problem).unwrap().bytes() < 3 * matrix / 2);
}

#[test]
fn bad_input_is_named() {
    let good = Problem::poisson(&[4]);
    let with = |entry: usize, value: f64| {
        let mut problem = good.clone();
        problem.values[entry] = value;
        hierarchy(&problem).err()
    };
    assert_eq!(with(4, f64::INFINITY), Some(Error::NotFinite { row: 1, column: 2, value: f64::INFINITY }));
    assert_eq!(hierarchy(&Problem::from_rows(2, |row| vec![(row + 1, 1.0)])).err(), Some(Error::Malformed));
    assert_eq!(with(3, 0.0), Some(Error::ZeroDiagonal { row: 1 }));
    assert_eq!(hierarchy(&Problem { modes: vec![f64::NAN; 4], ..good.clone() }).err(), Some(Error::ModeNotFinite));
    assert_eq!(hierarchy(&Problem { modes: vec![1.0; 4 * 33], ..good }).err(), Some(Error::BlockTooLarge(33)));
}
