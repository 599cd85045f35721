//! Tests that fusion and temporal blocking are applied in both directions, and that the gradient stays correct.

use super::Objective;
use crate::{Array, Device, Kernels, Op, Simulation, Stage};

const SIDE: usize = 520;
const STEPS: u64 = 24;
const GAIN: f64 = 0.2;

/// `spread` wraps around, and `lose` and `feed` are fused.
const KERNELS: &str = "
    #[kernel] fn spread(u: &Array2<f64>, v: &mut Array2<f64>, gain: f64) {
        let (i, j) = tid2();
        let n = u.dim(0);
        v[[i, j]] = u[[i, j]] - 0.1 * v[[i, j]] + gain * (u[[(i + n - 2) % n, j]] - u[[(i + 1) % n, (j + 1).min(n - 1)]]);
    }
    #[kernel] fn lose(u: &mut Array2<f64>) { let (i, j) = tid2(); u[[i, j]] *= 0.9; }
    #[kernel] fn feed(u: &mut Array2<f64>, gain: f64) { let (i, j) = tid2(); u[[i, j]] += gain; }";

fn start() -> Vec<f64> {
    (0..SIDE * SIDE).map(|at| (at * at % 101) as f64 / 101.0).collect()
}

/// The value, and the derivatives by `u` and by `gain`, from a backward pass that is written out here.
fn expected() -> (f64, Vec<f64>, f64) {
    let before = |at: usize| (at + (SIDE - 2) * SIDE) % (SIDE * SIDE);
    let after = |at: usize| (at / SIDE + 1) % SIDE * SIDE + (at % SIDE + 1).min(SIDE - 1);
    let neighbours: Vec<[usize; 2]> = (0..SIDE * SIDE).map(|at| [before(at), after(at)]).collect();
    let mut states = vec![start()];
    for step in 0..STEPS as usize {
        let [v, u] = [&states[step.saturating_sub(1)], &states[step]];
        let each = neighbours.iter().enumerate();
        let next = each.map(|(at, &[a, b])| 0.9 * (u[at] - 0.1 * v[at] + GAIN * (u[a] - u[b])) + GAIN);
        states.push(next.collect());
    }
    let last = states.pop().unwrap();
    let mut adjoint: Vec<f64> = last.iter().map(|u| 2.0 * u).collect();
    let mut by_v = vec![0.0; SIDE * SIDE];
    let mut by_gain = 0.0;
    for u in states.iter().rev() {
        let mut earlier: Vec<f64> = adjoint.iter().zip(&by_v).map(|(seed, by_v)| 0.9 * seed + by_v).collect();
        for (&[a, b], seed) in neighbours.iter().zip(&adjoint) {
            by_gain += seed * (1.0 + 0.9 * (u[a] - u[b]));
            earlier[a] += 0.9 * GAIN * seed;
            earlier[b] -= 0.9 * GAIN * seed;
        }
        by_v = adjoint.iter().map(|seed| -0.09 * seed).collect();
        adjoint = earlier;
    }
    (last.iter().map(|u| u * u).sum(), adjoint, by_gain)
}

fn objective(threads: usize) -> crate::Result<Objective> {
    let device = Device::cpu().with_threads(threads)?;
    let mut simulation = Simulation::new(&device, &Kernels::parse("kernels.rs", KERNELS)?);
    simulation.set("gain", GAIN)?;
    for name in ["u", "v"] {
        simulation.insert("grid", name, Array::from_vec([SIDE, SIDE], start())?)?;
    }
    for op in [Op::kernel("spread"), Op::swap("u", "v"), Op::kernel("lose"), Op::kernel("feed")] {
        simulation.add(Stage::Step, op);
    }
    simulation.into_objective("sum(u * u)", ["u", "gain"], STEPS)
}

#[test]
fn steps_are_fused_and_blocked_forwards_and_backwards() {
    let (value, by_u, by_gain) = expected();
    let is_close = |found: f64, expected: f64| (found - expected).abs() <= 1e-9 * expected.abs().max(1e-3);
    for threads in [1, 3] {
        let mut objective = objective(threads).unwrap();
        let gradient = objective.gradient().unwrap();
        let [found_u, found_gain] = [0, 1].map(|input| gradient.derivatives[input].1.as_slice::<f64>().unwrap());
        assert!(is_close(gradient.value, value) && is_close(found_gain[0], by_gain), "{found_gain:?}, not {by_gain}");
        assert!(found_u.iter().zip(&by_u).all(|(found, expected)| is_close(*found, *expected)));

        let blocks = &objective.run.code.store.blocks;
        for name in ["spread", "lose + feed", "adjoint of spread", "adjoint of lose + feed"] {
            let repeats_it = |block: &Vec<String>| block.iter().filter(|it| *it == name).count() >= 2;
            assert!(blocks.iter().any(repeats_it), "no block has `{name}` twice: {blocks:?}");
        }
        // The tape holds `v` when `spread` updates it, so that launch runs out of place.
        assert!(!blocks.concat().contains(&"copy".to_owned()), "{blocks:?}");
    }
}
