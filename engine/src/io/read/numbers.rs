//! A run of a file's numbers, in the type that the file gives them.

use weft_kernels::Scalar;

use super::refuse;
use super::scanner::Scanner;
use crate::error::Result;

#[derive(Clone)]
pub(super) struct Numbers {
    pub scalar: Scalar,
    bytes: Vec<u8>,
}

impl Default for Numbers {
    fn default() -> Numbers {
        Numbers::new(Scalar::F64)
    }
}

impl Numbers {
    pub fn new(scalar: Scalar) -> Numbers {
        Numbers { scalar, bytes: Vec::new() }
    }

    pub fn from_bits(scalar: Scalar, bits: impl Iterator<Item = u64>) -> Numbers {
        let mut numbers = Numbers::new(scalar);
        bits.for_each(|bits| numbers.push(bits));
        numbers
    }

    /// `count` numbers that a file implies without listing them.
    pub fn implied(scalar: Scalar, count: usize, bits: impl Iterator<Item = u64>) -> Result<Numbers> {
        let mut numbers = Numbers { scalar, bytes: reserve(count.saturating_mul(scalar.size()))? };
        bits.for_each(|bits| numbers.push(bits));
        Ok(numbers)
    }

    pub fn from_bytes(scalar: Scalar, mut bytes: Vec<u8>, is_big_endian: bool) -> Numbers {
        if is_big_endian {
            bytes.chunks_exact_mut(scalar.size()).for_each(<[u8]>::reverse);
        }
        Numbers { scalar, bytes }
    }

    /// VTK's bits, eight to a byte and the highest first.
    pub fn from_packed_bits(bytes: &[u8], count: usize) -> Numbers {
        let bits = bytes.iter().flat_map(|byte| (0..8).rev().map(move |bit| u64::from(byte >> bit & 1)));
        Numbers::from_bits(Scalar::Bool, bits.take(count))
    }

    /// No memory is reserved up front, so a corrupt `count` cannot cause a large allocation.
    pub fn parse(scanner: &mut Scanner<'_>, scalar: Scalar, count: usize, what: &str) -> Result<Numbers> {
        let what = format!("a number of {what}");
        let mut numbers = Numbers::new(scalar);
        for _ in 0..count {
            let bits = match scalar.is_float() {
                true => scalar.round(scanner.float(&what)?),
                false => match scanner.integer(&what)? {
                    value if scalar.range().contains(&value) => scalar.wrap(value),
                    value => return Err(scanner.error(format!("{value}, {what}, does not fit its type"))),
                },
            };
            numbers.push(bits);
        }
        Ok(numbers)
    }

    pub fn len(&self) -> usize {
        self.bytes.len() / self.scalar.size()
    }

    pub fn bits(&self, index: usize) -> u64 {
        self.scalar.read(&self.bytes[index * self.scalar.size()..])
    }

    pub fn float(&self, index: usize) -> f64 {
        self.scalar.to_f64(self.bits(index))
    }

    /// The number, if it is a whole one and not negative.
    pub fn index(&self, index: usize) -> Option<usize> {
        let value = self.float(index);
        (value as usize as f64 == value).then_some(value as usize)
    }

    pub fn push(&mut self, bits: u64) {
        self.bytes.extend(&bits.to_le_bytes()[..self.scalar.size()]);
    }

    /// If the two have different types, the result is `f64`.
    pub fn append(&mut self, other: Numbers) {
        if self.bytes.is_empty() {
            *self = other;
        } else if self.scalar == other.scalar {
            self.bytes.extend(other.bytes);
        } else {
            if self.scalar != Scalar::F64 {
                *self = Numbers::from_bits(Scalar::F64, self.f64_bits());
            }
            other.f64_bits().for_each(|bits| self.push(bits));
        }
    }

    fn f64_bits(&self) -> impl Iterator<Item = u64> {
        (0..self.len()).map(|index| self.float(index).to_bits())
    }
}

/// Room for what a file implies. That may be far larger than the file, so a lack of memory is an error and not an abort.
pub(super) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    items.try_reserve_exact(len).map_err(|_| {
        let gigabytes = len as f64 * size_of::<T>() as f64 / 1e9;
        refuse(format!("there is not enough memory for the {gigabytes:.1} GB that it implies"), "check its sizes")
    })?;
    Ok(items)
}
