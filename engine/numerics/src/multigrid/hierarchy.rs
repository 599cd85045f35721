//! Building the multigrid levels, and running a cycle over them.

use std::sync::{Mutex, PoisonError};

use super::aggregate::{aggregate, strong_couplings};
use super::colouring::Colouring;
use super::dense::invert;
use super::galerkin::{coarse_matrix, coarse_noise};
use super::modes::Modes;
use super::product::{Cell, Update, multiply, restrict_residual};
use super::prolongator::{Smoothing, prolongator};
use super::smoother::Smoother;
use super::stored::Stored;
use crate::chunks::Chunks;
use crate::error::Error;
use crate::matrix::{Floats, FloatsMut, Matrix};
use crate::threads::Threads;

/// A level with at most this many unknowns is inverted directly.
const COARSEST: usize = 150;

/// A multigrid preconditioner for one matrix, which it does not copy. It is symmetric and definite if the matrix is.
pub struct Hierarchy {
    /// Locked, because a cycle writes to the levels' vectors.
    finest: Mutex<Level>,
    bytes: usize,
}

struct Level {
    b: Vec<Cell>,
    x: Vec<Cell>,
    method: Method,
}

enum Method {
    /// The dense inverse.
    Invert(Vec<f64>),
    /// There is no coarser level if relaxation is enough.
    Relax(Smoother, Option<Box<Coarser>>),
}

struct Coarser {
    prolongator: Stored<f32>,
    /// For multiplying by the prolongator's transpose.
    colouring: Colouring,
    matrix: Stored<f64>,
    level: Level,
}

/// What is known of a level's matrix besides its entries.
struct Traits {
    modes: Modes,
    /// How much of each diagonal entry may be rounding error. Infinity keeps a fixed unknown out of every inverse.
    noise: Vec<f64>,
    is_symmetric: bool,
}

impl Hierarchy {
    /// `fixed` is empty, or has a flag for each unknown. `modes` is empty, or holds vectors that span the near-null space.
    pub fn new(a: &Matrix, fixed: &[bool], modes: Floats, threads: &dyn Threads) -> Result<Hierarchy, Error> {
        a.check()?;
        let is_fixed = |unknown: usize| fixed.get(unknown) == Some(&true);
        let traits = Traits {
            modes: Modes::new(a, modes, is_fixed)?,
            noise: diagonal_noise(a, &is_fixed, threads)?,
            is_symmetric: a.is_symmetric(fixed, threads),
        };
        let finest = Level::new(a, traits, threads)?;
        Ok(Hierarchy { bytes: finest.bytes(), finest: Mutex::new(finest) })
    }

    /// Runs one cycle for `a x = b`, starting from zero. `a` must be the matrix that the hierarchy was built for. `x`
    /// is zero at the fixed unknowns.
    pub fn cycle(&self, a: &Matrix, b: Floats, x: FloatsMut, threads: &dyn Threads) {
        let finest = &*self.finest.lock().unwrap_or_else(PoisonError::into_inner);
        let chunks = Chunks::new(finest.b.len(), finest.b.len());
        chunks.for_each(threads, &|unknowns| {
            for at in unknowns {
                finest.b[at].set(b.get(at));
                finest.x[at].set(0.0);
            }
        });
        finest.improve(a, threads);
        match x {
            FloatsMut::F32(x) => chunks.fill(threads, x, &|unknowns, x| {
                x.iter_mut().zip(&finest.x[unknowns]).for_each(|(x, cell)| *x = cell.get() as f32);
            }),
            FloatsMut::F64(x) => chunks.fill(threads, x, &|unknowns, x| {
                x.iter_mut().zip(&finest.x[unknowns]).for_each(|(x, cell)| *x = cell.get());
            }),
        }
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

fn diagonal_noise(
    a: &Matrix,
    is_fixed: &(dyn Fn(usize) -> bool + Sync),
    threads: &dyn Threads,
) -> Result<Vec<f64>, Error> {
    // Rounding the prolongators to `f32` gives a null vector about this much energy.
    let share = a.values.epsilon().max(1e-14);
    let size = a.block_height;
    let mut noise = vec![0.0; a.unknowns()];
    a.chunks().fill(threads, &mut noise, &|rows, noise| {
        for (row, noise) in rows.zip(noise.chunks_exact_mut(size)) {
            let entry = a.find(row, row);
            for (down, noise) in noise.iter_mut().enumerate() {
                let diagonal = entry.map_or(0.0, |entry| a.value(entry, down, down));
                *noise = if is_fixed(row * size + down) { f64::INFINITY } else { share * diagonal.abs() };
            }
        }
    });
    // An unknown that is coupled to nothing needs no diagonal.
    let is_coupled = |unknown: usize| {
        a.row(unknown / size).any(|(entry, column)| {
            (0..size).any(|across| a.value(entry, unknown % size, across) != 0.0 && !is_fixed(column * size + across))
        })
    };
    match (0..noise.len()).find(|&unknown| noise[unknown] == 0.0 && is_coupled(unknown)) {
        Some(unknown) => Err(Error::ZeroDiagonal { row: unknown / size }),
        None => Ok(noise),
    }
}

impl Level {
    fn new(a: &Matrix, traits: Traits, threads: &dyn Threads) -> Result<Level, Error> {
        let method = if a.unknowns() <= COARSEST {
            Method::Invert(dense_inverse(a, &traits.noise))
        } else {
            let smoother = Smoother::new(a, &traits.noise, threads);
            let coarser = Coarser::new(a, &smoother, traits, threads)?;
            Method::Relax(smoother, coarser.map(Box::new))
        };
        Ok(Level { b: Cell::zeros(a.unknowns()), x: Cell::zeros(a.unknowns()), method })
    }

    /// Brings `x` nearer to the solution.
    fn improve(&self, a: &Matrix, threads: &dyn Threads) {
        let Level { b, x, method } = self;
        match method {
            Method::Invert(inverse) => {
                for (row, x) in x.iter().enumerate() {
                    x.set(inverse[row..].iter().step_by(b.len()).zip(b).map(|(weight, b)| weight * b.get()).sum());
                }
            }
            Method::Relax(smoother, coarser) => {
                smoother.sweep(a, b, x, false, threads);
                if let Some(coarser) = coarser {
                    coarser.correct(a, b, x, threads);
                }
                smoother.sweep(a, b, x, true, threads);
            }
        }
    }

    fn bytes(&self) -> usize {
        let method = match &self.method {
            Method::Invert(inverse) => size_of_val(&**inverse),
            Method::Relax(smoother, coarser) => {
                size_of_val(&*smoother.inverses) + coarser.as_deref().map_or(0, Coarser::bytes)
            }
        };
        2 * size_of_val(&*self.x) + method
    }
}

impl Coarser {
    fn new(a: &Matrix, smoother: &Smoother, traits: Traits, threads: &dyn Threads) -> Result<Option<Coarser>, Error> {
        let Traits { modes, noise, is_symmetric } = traits;
        let damping = 4.0 / 3.0 / smoother.spectral_radius(a, threads);
        // Strengths are kept in `f32`, whose range the matrix may be outside.
        let scale = noise.iter().copied().filter(|noise| noise.is_finite()).fold(f64::MIN_POSITIVE, f64::max).recip();
        let graph = strong_couplings(a, &modes, scale, threads)?;
        let aggregates = aggregate(&graph, a.block_height, modes.count);
        let rows = aggregates.count;
        if rows == 0 {
            return Ok(None);
        }
        let inverses = &smoother.inverses;
        let smoothing =
            Smoothing { a, modes: &modes, graph: &graph, aggregates: &aggregates, inverses, damping, is_symmetric };
        let (prolongator, coarse_modes) = prolongator(&smoothing, threads)?;
        // Free each large array as early as possible, to keep peak memory low.
        drop((graph, modes, aggregates));
        let restrictor = prolongator.transposed(rows);
        let traits = Traits { modes: coarse_modes, noise: coarse_noise(&restrictor, noise, threads), is_symmetric };
        let matrix = coarse_matrix(&restrictor, a, &prolongator, threads)?;
        drop(restrictor);
        let colouring = Colouring::for_scattering(&prolongator.view(), a.chunks(), rows, threads);
        let level = Level::new(&matrix.view(), traits, threads)?;
        Ok(Some(Coarser { prolongator, colouring, matrix, level }))
    }

    fn correct(&self, a: &Matrix, b: &[Cell], x: &[Cell], threads: &dyn Threads) {
        let level = &self.level;
        let matrix = self.matrix.view();
        level.b.iter().chain(&level.x).for_each(|cell| cell.set(0.0));
        self.colouring
            .for_each(false, threads, &|rows| restrict_residual(a, &self.prolongator, rows, [b, x, &level.b]));
        level.improve(&matrix, threads);
        // A second visit makes it a W-cycle, whose convergence does not worsen with the number of levels. That is done
        // only where the levels shrink fast enough for the total work to stay proportional to the finest level's.
        if matches!(level.method, Method::Relax(..)) && 5 * matrix.scalars() <= 2 * a.scalars() {
            level.improve(&matrix, threads);
        }
        multiply(&self.prolongator.view(), &level.x, Update::Add(x), threads);
    }

    fn bytes(&self) -> usize {
        self.prolongator.bytes() + self.matrix.bytes() + self.level.bytes()
    }
}

fn dense_inverse(a: &Matrix, noise: &[f64]) -> Vec<f64> {
    let (size, unknowns) = (a.block_height, a.unknowns());
    let mut dense = vec![0.0; unknowns * unknowns];
    for row in 0..a.rows() {
        for (entry, column) in a.row(row) {
            for at in 0..size * size {
                let (down, across) = (at % size, at / size);
                dense[(column * size + across) * unknowns + row * size + down] = a.value(entry, down, across);
            }
        }
    }
    invert(&mut dense, noise);
    dense
}
