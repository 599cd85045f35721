//! The reduced system: the scalar matrix of the free unknowns, with its rows and columns scaled so that their largest
//! entries are near 1.
//!
//! Without the scaling, mixed units or a penalty on the diagonal would look like a singular matrix.

use std::sync::Arc;

use crate::error::Error;
use crate::matrix::{Floats, FloatsMut, Matrix};

/// Compressed sparse rows.
#[derive(PartialEq, Eq)]
pub(super) struct Pattern {
    pub offsets: Vec<usize>,
    pub columns: Vec<usize>,
}

impl Pattern {
    pub fn size(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The row and the column of each entry.
    fn places(&self) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.offsets.windows(2).enumerate();
        rows.flat_map(|(row, span)| self.columns[span[0]..span[1]].iter().map(move |&column| (row, column)))
    }
}

pub(super) struct Reduced {
    pub pattern: Arc<Pattern>,
    pub values: Vec<f64>,
    /// The original number of each free unknown.
    free: Vec<usize>,
    /// The scale factors of the rows, and of the columns.
    scales: [Vec<f64>; 2],
}

impl Reduced {
    pub fn new(a: &Matrix, fixed: &[bool]) -> Result<Reduced, Error> {
        let size = a.block_height;
        let free: Vec<usize> = (0..a.unknowns()).filter(|&unknown| fixed.get(unknown) != Some(&true)).collect();
        let mut numbers = vec![None; a.unknowns()];
        free.iter().enumerate().for_each(|(number, &unknown)| numbers[unknown] = Some(number));
        let mut pattern = Pattern { offsets: vec![0], columns: Vec::new() };
        let mut values = Vec::new();
        pattern.columns.try_reserve_exact(a.scalars()).map_err(|_| Error::OutOfMemory)?;
        values.try_reserve_exact(a.scalars()).map_err(|_| Error::OutOfMemory)?;
        for &unknown in &free {
            for (entry, column) in a.row(unknown / size) {
                for across in 0..size {
                    if let Some(number) = numbers[column * size + across] {
                        pattern.columns.push(number);
                        values.push(a.value(entry, unknown % size, across));
                    }
                }
            }
            pattern.offsets.push(values.len());
        }
        let scales = equilibrate(&pattern, &mut values).map_err(|empty| Error::Empty { row: free[empty] / size })?;
        Ok(Reduced { pattern: Arc::new(pattern), values, free, scales })
    }

    /// The right-hand side of the reduced system.
    pub fn gather(&self, b: Floats, is_transposed: bool) -> Vec<f64> {
        let scales = &self.scales[usize::from(is_transposed)];
        self.free.iter().zip(scales).map(|(&unknown, scale)| b.get(unknown) * scale).collect()
    }

    /// The solution of the whole system, with zeros where it is fixed.
    pub fn scatter(&self, solution: &[f64], x: FloatsMut, is_transposed: bool) {
        let scales = &self.scales[usize::from(!is_transposed)];
        let mut free = self.free.iter().zip(solution.iter().zip(scales)).peekable();
        x.fill_with(|at| free.next_if(|(unknown, _)| **unknown == at).map_or(0.0, |(_, (x, scale))| x * scale));
    }

    pub fn residual(&self, mut b: Vec<f64>, x: &[f64], is_transposed: bool) -> Vec<f64> {
        let mut entry = 0;
        self.pattern.places().for_each(|(row, column)| {
            let (to, from) = if is_transposed { (column, row) } else { (row, column) };
            b[to] -= self.values[entry] * x[from];
            entry += 1;
        });
        b
    }
}

/// Ruiz's equilibration, which preserves symmetry. The scales are powers of two, so nothing is rounded. The error is
/// the index of a row or a column that has only zeros.
fn equilibrate(pattern: &Pattern, values: &mut [f64]) -> Result<[Vec<f64>; 2], usize> {
    /// Each iteration halves the exponents' distance from 0.
    const MOST_ITERATIONS: usize = 12;
    let mut scales = [(); 2].map(|()| vec![1.0; pattern.size()]);
    for _ in 0..MOST_ITERATIONS {
        let mut greatest = [(); 2].map(|()| vec![0.0_f64; pattern.size()]);
        for ((row, column), value) in pattern.places().zip(&*values) {
            greatest[0][row] = greatest[0][row].max(value.abs());
            greatest[1][column] = greatest[1][column].max(value.abs());
        }
        if let Some(empty) = greatest.iter().find_map(|greatest| greatest.iter().position(|&it| it == 0.0)) {
            return Err(empty);
        }
        if greatest.iter().flatten().all(|it| (0.25..=4.0).contains(it)) {
            break;
        }
        // A symmetric matrix stays so if rows and columns that differ only by rounding get the same factor.
        let [rows, columns] = greatest;
        let steps = [0, 1].map(|axis| -> Vec<f64> {
            let both = rows.iter().zip(&columns).map(|(&row, &column)| [row, column]);
            let chosen = both.map(|both| if (0.5..2.0).contains(&(both[0] / both[1])) { both[0] } else { both[axis] });
            chosen.map(|greatest| 2_f64.powi((-0.5 * greatest.log2()).round() as i32)).collect()
        });
        for ((row, column), value) in pattern.places().zip(&mut *values) {
            *value = *value * steps[0][row] * steps[1][column];
        }
        scales.iter_mut().flatten().zip(steps.iter().flatten()).for_each(|(scale, step)| *scale *= step);
    }
    Ok(scales)
}
