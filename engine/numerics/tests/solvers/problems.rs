//! Matrices to solve with, and plain Rust to check the answers.

use std::collections::BTreeMap;

use weft_numerics::{Floats, Matrix};

#[derive(Clone, Default)]
pub struct Problem {
    pub offsets: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<f64>,
    pub block: usize,
    pub fixed: Vec<bool>,
    pub modes: Vec<f64>,
}

/// Seeded numbers between -1 and 1.
pub fn random(len: usize, seed: u64) -> Vec<f64> {
    let next =
        |state: &u64| Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407));
    std::iter::successors(Some(seed), next)
        .skip(2)
        .take(len)
        .map(|state| state as i64 as f64 / i64::MAX as f64)
        .collect()
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

impl Problem {
    /// From each row's scalars, in any order. Repeats are summed.
    pub fn from_rows(count: usize, row: impl Fn(usize) -> Vec<(usize, f64)>) -> Problem {
        let mut problem = Problem { offsets: vec![0], block: 1, fixed: vec![false; count], ..Problem::default() };
        for mut entries in (0..count).map(row) {
            entries.sort_by_key(|entry| entry.0);
            for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
                problem.columns.push(repeats[0].0 as u32);
                problem.values.push(repeats.iter().map(|entry| entry.1).sum());
            }
            problem.offsets.push(problem.columns.len() as u32);
        }
        problem
    }

    /// Finite volumes on a grid. `conductance` takes two neighbours and their axis. Beyond the edge is zero, or else no flux.
    pub fn diffusion(shape: &[usize], is_insulated: bool, conductance: impl Fn(usize, usize, usize) -> f64) -> Problem {
        Problem::from_rows(shape.iter().product(), |cell| {
            let mut entries = Vec::new();
            for (axis, &len) in shape.iter().enumerate() {
                let stride: usize = shape[..axis].iter().product();
                let along = cell / stride % len;
                for other in [(along > 0).then(|| cell - stride), (along + 1 < len).then(|| cell + stride)] {
                    let weight = conductance(cell, other.unwrap_or(cell), axis);
                    match other {
                        Some(other) => entries.extend([(cell, weight), (other, -weight)]),
                        None if is_insulated => {}
                        None => entries.push((cell, weight)),
                    }
                }
            }
            entries
        })
    }

    pub fn poisson(shape: &[usize]) -> Problem {
        Problem::diffusion(shape, false, |_, _, _| 1.0)
    }

    /// Diffusion, and a flow along the first two axes by upwind differences.
    pub fn convection(side: usize, peclet: f64) -> Problem {
        Problem::diffusion(&[side, side], false, |cell, other, _| if other <= cell { 1.0 + peclet } else { 1.0 })
    }

    /// Linear elasticity on bilinear or trilinear elements, with `shape` nodes at these spacings, held where x = 0.
    pub fn elasticity(shape: &[usize], spacing: &[f64], stiffness: impl Fn(usize) -> f64) -> Problem {
        const LAMBDA: f64 = 1.5;
        let block = shape.len();
        let nodes: usize = shape.iter().product();
        let stride = |axis: usize| shape[..axis].iter().product::<usize>();
        let along = |node: usize, axis: usize| node / stride(axis) % shape[axis];
        // The integral over an element of one corner's derivative along `p` times another's along `q`.
        let integral = |a: usize, p: usize, b: usize, q: usize| {
            let slope = |corner: usize, axis: usize| if corner >> axis & 1 == 1 { 1.0 } else { -1.0 };
            let factor = |axis: usize| match (axis == p, axis == q) {
                (true, true) => slope(a, axis) * slope(b, axis) / spacing[axis],
                (true, false) => slope(a, axis) / 2.0,
                (false, true) => slope(b, axis) / 2.0,
                (false, false) => spacing[axis] / if (a ^ b) >> axis & 1 == 0 { 3.0 } else { 6.0 },
            };
            (0..block).map(factor).product::<f64>()
        };
        let pair = |a: usize, b: usize| -> Vec<f64> {
            let trace: f64 = (0..block).map(|p| integral(a, p, b, p)).sum();
            let entry = |p, q| LAMBDA * integral(a, p, b, q) + integral(a, q, b, p) + if p == q { trace } else { 0.0 };
            (0..block * block).map(|at| entry(at % block, at / block)).collect()
        };
        let corners = 1 << block;
        let element: Vec<_> = (0..corners * corners).map(|at| pair(at / corners, at % corners)).collect();
        let mut rows = vec![BTreeMap::new(); nodes];
        for first in (0..nodes).filter(|&node| (0..block).all(|axis| along(node, axis) + 1 < shape[axis])) {
            let node =
                |corner: usize| first + (0..block).map(|axis| (corner >> axis & 1) * stride(axis)).sum::<usize>();
            let scale = stiffness(first);
            for (at, values) in element.iter().enumerate() {
                let sum = rows[node(at / corners)].entry(node(at % corners) as u32).or_insert([0.0; 9]);
                sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
            }
        }
        let mut problem = Problem { offsets: vec![0], block, ..Problem::default() };
        for row in rows {
            problem.columns.extend(row.keys());
            problem.values.extend(row.values().flat_map(|values| &values[..block * block]));
            problem.offsets.push(problem.columns.len() as u32);
        }
        problem.fixed = (0..nodes * block).map(|at| along(at / block, 0) == 0).collect();
        let position = |at: usize, axis: usize| along(at / block, axis) as f64 * spacing[axis];
        for to in 0..block {
            problem.modes.extend((0..nodes * block).map(|at| f64::from(at % block == to)));
            for from in 0..to {
                let turned = |at: usize| {
                    f64::from(at % block == to) * position(at, from) - f64::from(at % block == from) * position(at, to)
                };
                problem.modes.extend((0..nodes * block).map(turned));
            }
        }
        problem
    }

    pub fn matrix(&self) -> Matrix<'_> {
        Matrix::new(&self.offsets, &self.columns, Floats::F64(&self.values), self.block)
    }

    pub fn unknowns(&self) -> usize {
        self.fixed.len()
    }

    /// Seeded numbers, which are zero where fixed.
    pub fn random_vector(&self, seed: u64) -> Vec<f64> {
        random(self.unknowns(), seed)
            .iter()
            .zip(&self.fixed)
            .map(|(&x, &is_fixed)| if is_fixed { 0.0 } else { x })
            .collect()
    }

    /// The free rows of the matrix times `x`.
    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        let size = self.block;
        let mut y = vec![0.0; x.len()];
        for (row, span) in self.offsets.windows(2).enumerate() {
            for down in (0..size).filter(|down| !self.fixed[row * size + down]) {
                for entry in span[0] as usize..span[1] as usize {
                    for across in 0..size {
                        let value = self.values[(entry * size + across) * size + down];
                        y[row * size + down] += value * x[self.columns[entry] as usize * size + across];
                    }
                }
            }
        }
        y
    }
}
