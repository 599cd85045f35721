//! faer's sparse Cholesky for a symmetric positive definite matrix, and its LU for any other.

use std::sync::Arc;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::LuError;
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky};
use faer::sparse::linalg::lu::{LuRef, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};
use faer::{Conj, MatMut, Par, Side};

use super::reduced::{Pattern, Reduced};
use crate::error::{Error, MAX_FACTOR_ENTRIES};
use crate::matrix::{Floats, FloatsMut, Matrix, scattered};
use crate::threads::Threads;

/// The factors of one matrix.
pub struct Factors {
    reduced: Reduced,
    analysis: Analysis,
    numbers: Numbers,
}

/// The symbolic factorisation, which depends only on the pattern: the elimination order, and the pattern of the
/// factors.
#[derive(Clone)]
pub struct Analysis {
    pattern: Arc<Pattern>,
    cholesky: Arc<SymbolicCholesky<usize>>,
    lu: Option<Arc<SymbolicLu<usize>>>,
}

enum Numbers {
    Cholesky(Vec<f64>),
    Lu(Arc<SymbolicLu<usize>>, NumericLu<usize, f64>),
}

impl Factors {
    /// Factorises `a`. `fixed` is empty, or has a flag for each unknown. Passing an earlier matrix's analysis saves
    /// time if the pattern is the same, and never changes the result.
    pub fn new(a: &Matrix, fixed: &[bool], earlier: Option<Analysis>, threads: &dyn Threads) -> Result<Factors, Error> {
        a.check()?;
        let reduced = Reduced::new(a, fixed)?;
        let mut analysis = match earlier.filter(|earlier| earlier.pattern == reduced.pattern) {
            Some(earlier) => earlier,
            None => Analysis::new(reduced.pattern.clone())?,
        };
        let cholesky = if a.is_symmetric(fixed, threads) { analysis.cholesky(&reduced.values)? } else { None };
        let numbers = cholesky.map_or_else(|| analysis.lu(&reduced.values), Ok)?;
        let factors = Factors { reduced, analysis, numbers };
        factors.check_regular()?;
        Ok(factors)
    }

    /// Solves `a x = b`, or with the transpose, over the free unknowns. `x` is zero at the others.
    pub fn solve(&self, b: Floats, x: FloatsMut, is_transposed: bool) -> Result<(), Error> {
        let b = self.reduced.gather(b, is_transposed);
        let mut solution = b.clone();
        self.substitute(&mut solution, is_transposed)?;
        // One step of iterative refinement makes up for poor pivots, and for a matrix that is symmetric only up to
        // rounding.
        let mut correction = self.reduced.residual(b, &solution, is_transposed);
        let largest = |x: &[f64]| x.iter().fold(0.0, |largest, x| x.abs().max(largest));
        if largest(&correction) > 32.0 * f64::EPSILON * largest(&solution) {
            self.substitute(&mut correction, is_transposed)?;
            solution.iter_mut().zip(correction).for_each(|(x, correction)| *x += correction);
        }
        self.reduced.scatter(&solution, x, is_transposed);
        Ok(())
    }

    pub fn analysis(&self) -> Analysis {
        self.analysis.clone()
    }

    pub fn is_cholesky(&self) -> bool {
        matches!(self.numbers, Numbers::Cholesky(_))
    }

    /// Roughly the memory that it holds. faer does not report the size of LU factors, so that is estimated as a
    /// multiple of Cholesky's.
    pub fn bytes(&self) -> usize {
        let factors = self.analysis.cholesky.len_val() * if self.is_cholesky() { 1 } else { 4 };
        size_of::<f64>() * (factors + 2 * self.reduced.values.len())
    }

    /// Checks that the matrix is not singular. Rounding seldom leaves a pivot at exactly zero, so this estimates the
    /// smallest singular value by inverse iteration instead. The scaled matrix's largest is about 1.
    fn check_regular(&self) -> Result<(), Error> {
        let norm = |x: &[f64]| x.iter().map(|x| x * x).sum::<f64>().sqrt();
        let mut x: Vec<f64> = (0..self.reduced.pattern.size()).map(scattered).collect();
        for is_transposed in [false, true] {
            let length = norm(&x);
            x.iter_mut().for_each(|x| *x /= length);
            self.substitute(&mut x, is_transposed)?;
        }
        if norm(&x) * f64::EPSILON < 1.0 { Ok(()) } else { Err(Error::Singular) }
    }

    fn substitute(&self, x: &mut [f64], is_transposed: bool) -> Result<(), Error> {
        let size = x.len();
        if size == 0 {
            return Ok(());
        }
        let x = MatMut::from_column_major_slice_mut(x, size, 1);
        match &self.numbers {
            Numbers::Cholesky(values) => {
                let symbolic = &*self.analysis.cholesky;
                let mut room = scratch(symbolic.solve_in_place_scratch::<f64>(1, Par::Seq))?;
                LltRef::new(symbolic, values).solve_in_place_with_conj(Conj::No, x, Par::Seq, MemStack::new(&mut room));
            }
            Numbers::Lu(symbolic, numeric) => {
                let plain = symbolic.solve_in_place_scratch::<f64>(1, Par::Seq);
                let mut room = scratch(plain.or(symbolic.solve_transpose_in_place_scratch::<f64>(1, Par::Seq)))?;
                let lu = LuRef::new_unchecked(symbolic, numeric);
                // faer reads the rows as columns, so it has factorised the transpose.
                if is_transposed {
                    lu.solve_in_place_with_conj(Conj::No, x, Par::Seq, MemStack::new(&mut room));
                } else {
                    lu.solve_transpose_in_place_with_conj(Conj::No, x, Par::Seq, MemStack::new(&mut room));
                }
            }
        }
        Ok(())
    }
}

impl Analysis {
    /// Cholesky's analysis is quick, and shows early that the factors of either kind would be too large.
    fn new(pattern: Arc<Pattern>) -> Result<Analysis, Error> {
        let cholesky =
            factorize_symbolic_cholesky(symbolic(&pattern), Side::Upper, SymmetricOrdering::Amd, Default::default());
        let cholesky = cholesky.map_err(|_| Error::OutOfMemory)?;
        if cholesky.len_val() > MAX_FACTOR_ENTRIES {
            return Err(Error::FactorsTooLarge(cholesky.len_val()));
        }
        Ok(Analysis { pattern, cholesky: Arc::new(cholesky), lu: None })
    }

    /// `None` if the matrix is not positive definite.
    fn cholesky(&self, values: &[f64]) -> Result<Option<Numbers>, Error> {
        let mut factor = Vec::new();
        factor.try_reserve_exact(self.cholesky.len_val()).map_err(|_| Error::OutOfMemory)?;
        factor.resize(self.cholesky.len_val(), 0.0);
        let mut room = scratch(self.cholesky.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default()))?;
        let outcome = self.cholesky.factorize_numeric_llt(
            &mut factor,
            SparseColMatRef::new(symbolic(&self.pattern), values),
            Side::Upper,
            Default::default(),
            Par::Seq,
            MemStack::new(&mut room),
            Default::default(),
        );
        Ok(outcome.is_ok().then_some(Numbers::Cholesky(factor)))
    }

    fn lu(&mut self, values: &[f64]) -> Result<Numbers, Error> {
        if 2 * self.cholesky.len_val() > MAX_FACTOR_ENTRIES {
            return Err(Error::FactorsTooLarge(2 * self.cholesky.len_val()));
        }
        let pattern = symbolic(&self.pattern);
        let lu = match &self.lu {
            Some(lu) => lu.clone(),
            None => Arc::new(factorize_symbolic_lu(pattern, Default::default()).map_err(|_| Error::OutOfMemory)?),
        };
        self.lu = Some(lu.clone());
        let mut numeric = NumericLu::new();
        let mut room = scratch(lu.factorize_numeric_lu_scratch::<f64>(Par::Seq, Default::default()))?;
        let matrix = SparseColMatRef::new(pattern, values);
        match lu.factorize_numeric_lu(&mut numeric, matrix, Par::Seq, MemStack::new(&mut room), Default::default()) {
            Ok(_) => Ok(Numbers::Lu(lu, numeric)),
            Err(LuError::SymbolicSingular { .. }) => Err(Error::Singular),
            Err(LuError::Generic(_)) => Err(Error::OutOfMemory),
        }
    }
}

fn symbolic(pattern: &Pattern) -> SymbolicSparseColMatRef<'_, usize> {
    SymbolicSparseColMatRef::new_checked(pattern.size(), pattern.size(), &pattern.offsets, None, &pattern.columns)
}

fn scratch(size: StackReq) -> Result<MemBuffer, Error> {
    MemBuffer::try_new(size).map_err(|_| Error::OutOfMemory)
}
