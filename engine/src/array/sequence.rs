//! Running sums, filters and concatenation.

use weft_kernels::{Diagnostic, Scalar};

use super::{Buffer, invalid};
use crate::error::{Error, Result};

impl Buffer {
    /// The inclusive running sum of each component of numbers, vectors or matrices.
    pub fn scan(&self) -> Result<Buffer> {
        let mut sums = Buffer::zeros(self.ty().clone(), self.shape())?;
        let scalar = self.ty().scalar().expect("only numbers are scanned");
        let components = self.element_size() / scalar.size();
        let (values, targets) =
            (self.bytes().chunks_exact(scalar.size()), sums.bytes_mut().chunks_exact_mut(scalar.size()));
        let items = values.map(|bytes| scalar.read(bytes)).zip(targets).zip((0..components).cycle());
        if scalar.is_float() {
            let mut totals = vec![CompensatedSum::default(); components];
            items
                .for_each(|((bits, target), k)| scalar.write(scalar.round(totals[k].add(scalar.to_f64(bits))), target));
        } else {
            let (mut totals, range) = (vec![0; components], scalar.range());
            for ((bits, target), k) in items {
                totals[k] += scalar.to_integer(bits);
                if !range.contains(&totals[k]) {
                    return Err(overflow(totals[k], scalar));
                }
                scalar.write(scalar.wrap(totals[k]), target);
            }
        }
        Ok(sums)
    }

    /// The elements at which a `bool` array of the same shape is true, in row-major order.
    pub fn filter(&self, mask: &Buffer) -> Result<Buffer> {
        check_mask(self.shape(), mask.shape())?;
        let count = mask.bytes().iter().filter(|&&keep| keep != 0).count();
        let mut kept = Buffer::zeros(self.ty().clone(), &[count])?;
        let (mut position, mut filled) = (0, 0);
        for run in mask.bytes().chunk_by(|a, b| a == b) {
            if run[0] != 0 {
                kept.copy_run(filled, self, position..position + run.len());
                filled += run.len();
            }
            position += run.len();
        }
        Ok(kept)
    }

    /// This, and then another of the same type, along the first axis.
    pub fn concat(&self, other: &Buffer) -> Result<Buffer> {
        let mut both = Buffer::zeros(self.ty().clone(), &concat_shape(self.shape(), other.shape())?)?;
        both.copy_run(0, self, 0..self.len());
        both.copy_run(self.len(), other, 0..other.len());
        Ok(both)
    }
}

pub(crate) fn check_mask(array: &[usize], mask: &[usize]) -> Result<()> {
    if array == mask {
        Ok(())
    } else {
        Err(invalid(format!("the array has the shape {array:?}, and its mask {mask:?}")))
    }
}

/// A single value counts as an array of one.
pub(crate) fn concat_shape(first: &[usize], second: &[usize]) -> Result<Vec<usize>> {
    match [first, second].map(|shape| shape.split_first().unwrap_or((&1, &[]))) {
        [(a, rest), (b, same)] if rest == same => Ok([&[a + b], rest].concat()),
        _ => Err(invalid(format!(
            "`concat` needs shapes that differ only in their first axis, not {first:?} and {second:?}"
        ))),
    }
}

fn overflow(sum: i128, scalar: Scalar) -> Error {
    let error = Diagnostic::error(format!("the running sum {sum} does not fit `{scalar}`"));
    Error::invalid(error.help("convert the array to a wider type first, as in `scan(a as i64)`"))
}

/// A sum that keeps what rounding drops, and so does not drift.
#[derive(Clone, Default)]
struct CompensatedSum {
    sum: f64,
    lost: f64,
}

impl CompensatedSum {
    fn add(&mut self, value: f64) -> f64 {
        let sum = self.sum + value;
        let taken = sum - self.sum;
        self.lost += (self.sum - (sum - taken)) + (value - taken);
        self.sum = sum;
        if self.lost.is_finite() { sum + self.lost } else { sum }
    }
}
