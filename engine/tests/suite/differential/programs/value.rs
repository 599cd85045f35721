//! A value of any type, as a list of numbers.

use std::ops::{Add, Div, Mul, Sub};

use super::dual::Dual;

/// The numbers are in memory order. A `bool` is 0 or 1. Operators apply number by number, and broadcast a single one.
#[derive(Clone, Debug, Default)]
pub struct Value<const N: usize>(pub Vec<Dual<N>>);

impl<const N: usize> Value<N> {
    pub fn single(&self) -> Dual<N> {
        self.0[0]
    }

    /// Of an integer, which is never negative.
    pub fn count(&self) -> usize {
        self.single().value() as usize
    }

    /// The number at an index that wraps around.
    pub fn at(&self, index: usize) -> Self {
        self.0[index % self.0.len()].into()
    }

    pub fn map(&self, function: impl Fn(Dual<N>) -> Dual<N>) -> Self {
        self.0.iter().copied().map(function).collect()
    }

    pub fn zip(&self, other: &Self, function: impl Fn(Dual<N>, Dual<N>) -> Dual<N>) -> Self {
        match (&self.0[..], &other.0[..]) {
            (_, &[right]) => self.map(|left| function(left, right)),
            (&[left], _) => other.map(|right| function(left, right)),
            (left, right) => {
                assert_eq!(left.len(), right.len());
                left.iter().zip(right).map(|(&left, &right)| function(left, right)).collect()
            }
        }
    }

    pub fn sum(&self) -> Self {
        self.0.iter().fold(Dual::from(0.0), |sum, &term| sum + term).into()
    }

    pub fn concat(parts: &[Self]) -> Self {
        parts.iter().flat_map(|part| part.0.iter().copied()).collect()
    }

    /// Gives `()`, as an assignment does.
    pub fn assign(&mut self, value: Self) -> Self {
        *self = value;
        Self::default()
    }

    /// Assigns the number at an index that wraps around.
    pub fn assign_at(&mut self, index: usize, value: Self) -> Self {
        let len = self.0.len();
        self.0[index % len] = value.single();
        Self::default()
    }
}

impl<const N: usize> FromIterator<Dual<N>> for Value<N> {
    fn from_iter<I: IntoIterator<Item = Dual<N>>>(numbers: I) -> Self {
        Value(Vec::from_iter(numbers))
    }
}

impl<const N: usize> From<Dual<N>> for Value<N> {
    fn from(number: Dual<N>) -> Self {
        Value(vec![number])
    }
}

impl<const N: usize> From<f64> for Value<N> {
    fn from(number: f64) -> Self {
        Dual::from(number).into()
    }
}

impl<const N: usize> From<usize> for Value<N> {
    fn from(count: usize) -> Self {
        (count as f64).into()
    }
}

impl<const N: usize> From<bool> for Value<N> {
    fn from(truth: bool) -> Self {
        f64::from(truth).into()
    }
}

impl<const N: usize> From<&Value<N>> for Value<N> {
    fn from(value: &Value<N>) -> Self {
        value.clone()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<const N: usize, R: Into<Value<N>>> $operator<R> for &Value<N> {
            type Output = Value<N>;

            fn $method(self, other: R) -> Value<N> {
                self.zip(&other.into(), $operator::$method)
            }
        }

        impl<const N: usize, R: Into<Value<N>>> $operator<R> for Value<N> {
            type Output = Value<N>;

            fn $method(self, other: R) -> Value<N> {
                self.zip(&other.into(), $operator::$method)
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
