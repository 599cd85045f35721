use weft_numerics::{Error, Factors, Floats, FloatsMut};

use crate::OneThread;
use crate::problems::{Problem, dot, random};

fn factors(problem: &Problem) -> Result<Factors, Error> {
    Factors::new(&problem.matrix(), &problem.fixed, None, &OneThread)
}

fn solve(factors: &Factors, b: &[f64], is_transposed: bool) -> Vec<f64> {
    let mut x = vec![f64::NAN; b.len()];
    factors.solve(Floats::F64(b), FloatsMut::F64(&mut x), is_transposed).unwrap();
    x
}

fn dense<const N: usize>(rows: [[f64; N]; N]) -> Problem {
    Problem::from_rows(N, |row| rows[row].into_iter().enumerate().filter(|entry| entry.1 != 0.0).collect())
}

#[track_caller]
fn assert_solves(problem: &Problem, is_cholesky: bool) {
    let factors = factors(problem).unwrap();
    assert_eq!(factors.is_cholesky(), is_cholesky);
    let exact = problem.random_vector(1);
    let b = problem.times(&exact);
    assert!(solve(&factors, &b, false).iter().zip(&exact).all(|(x, exact)| (x - exact).abs() < 1e-10));
    // If `a^T y = c`, then `y . (a x) = c . x`.
    let c = random(problem.unknowns(), 2);
    assert!((dot(&solve(&factors, &c, true), &b) - dot(&c, &exact)).abs() < 1e-8);
}

#[test]
fn definite_matrices_get_cholesky() {
    assert_solves(&Problem::poisson(&[1]), true);
    assert_solves(&Problem::poisson(&[30, 30]), true);
    assert_solves(&Problem::elasticity(&[8, 5, 5], &[0.3, 0.7, 1.1], |node| 1.0 + node as f64), true);
    assert_solves(&dense([[2.0, 0.3], [0.1 + 0.2, 1.0]]), true);
}

#[test]
fn the_others_get_lu() {
    assert_solves(&Problem::convection(25, 3.0), false);
    assert_solves(&Problem::diffusion(&[9; 3], false, |a, b, _| if a < b { 1.5 } else { 1.0 }), false);
    assert_solves(&dense([[0.0, 2.0], [3.0, 0.0]]), false);
    assert_solves(&dense([[1.0, 0.0, 1.0], [0.0, 1.0, 1.0], [1.0, 1.0, 0.0]]), false);
    assert_solves(&dense([[1.0, 5.0], [0.0, 1.0]]), false);
    let mut blocks = Problem::elasticity(&[5, 4], &[1.0; 2], |_| 1.0);
    blocks.values.iter_mut().step_by(3).for_each(|value| *value *= 1.1);
    assert_solves(&blocks, false);
}

#[test]
fn nothing_need_be_free() {
    assert_solves(&Problem::from_rows(0, |_| Vec::new()), true);
    assert_solves(&Problem { fixed: vec![true; 3], ..Problem::poisson(&[3]) }, true);
}

#[test]
fn bad_scaling_is_not_singularity() {
    let penalised = factors(&dense([[1e30, -1.0], [-1.0, 2.0]])).unwrap();
    assert!(solve(&penalised, &[3e30, 1.0], false).iter().zip([3.0, 2.0]).all(|(x, exact)| (x - exact).abs() < 1e-14));
    let mixed = factors(&dense([[1e-40, 2e-40], [3e40, 1e40]])).unwrap();
    assert!(solve(&mixed, &[5e-40, 5e40], false).iter().zip([1.0, 2.0]).all(|(x, exact)| (x - exact).abs() < 1e-14));
}

#[test]
fn singular_matrices_are_refused() {
    let mut body = Problem::elasticity(&[6, 5, 4], &[0.3; 3], |_| 1.0);
    body.fixed.fill(false);
    let insulated = |side| Problem::diffusion(&[side, side], true, |a, b, _| 0.1 + 0.013 * ((a + b) % 7) as f64);
    let structural = dense([[1.0, 1.0, 1.0], [1.0, 0.0, 0.0], [2.0, 0.0, 0.0]]);
    let rounded = dense([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]);
    for problem in
        [dense([[1.0, 2.0], [2.0, 4.0]]), structural, rounded, body].into_iter().chain((2..30).map(insulated))
    {
        assert_eq!(factors(&problem).err(), Some(Error::Singular), "with {} unknowns", problem.unknowns());
    }
    assert_eq!(factors(&dense([[1.0, 0.0], [1.0, 0.0]])).err(), Some(Error::Empty { row: 1 }));
    let error = factors(&dense([[1.0, 0.0], [f64::NAN, 1.0]])).err().unwrap();
    assert_eq!(error.to_string(), "the matrix has NaN at [1, 0]");
}

#[test]
fn an_earlier_analysis_changes_no_bit() {
    let problem = Problem::convection(12, 2.0);
    let b = problem.random_vector(1);
    let expected = solve(&factors(&problem).unwrap(), &b, false);
    for earlier in [Problem::poisson(&[12, 12]), Problem::convection(12, 9.0), Problem::poisson(&[144])] {
        let analysis = factors(&earlier).unwrap().analysis();
        let factors = Factors::new(&problem.matrix(), &problem.fixed, Some(analysis), &OneThread).unwrap();
        assert_eq!(solve(&factors, &b, false), expected);
    }
}
