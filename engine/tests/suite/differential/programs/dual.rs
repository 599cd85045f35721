//! Dual numbers with several infinitesimals, which give exact derivatives of higher orders.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Neg, Sub};

/// A polynomial in log₂ `N` infinitesimals, at most four, each of whose squares is 0. Entry `k` is the coefficient of
/// the product of those whose bits are set in `k`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dual<const N: usize>(pub [f64; N]);

/// Nearer than this to a pole or a kink, rounding decides the result.
const MARGIN: f64 = 2e-3;

impl<const N: usize> Dual<N> {
    /// A result that rounding decides. Like any NaN, it spreads to all that depends on it.
    pub const DOUBTFUL: Self = Dual([f64::NAN; N]);

    pub fn value(self) -> f64 {
        self.0[0]
    }

    /// Plus one infinitesimal.
    pub fn perturbed(mut self, infinitesimal: usize) -> Self {
        self.0[1 << infinitesimal] += 1.0;
        self
    }

    /// The coefficient of one infinitesimal.
    pub fn derivative(self, infinitesimal: usize) -> Self {
        let bit = 1 << infinitesimal;
        if self.value().is_nan() { self } else { Dual(from_fn(|k| if k & bit == 0 { self.0[k | bit] } else { 0.0 })) }
    }

    /// Doubtful, if it is near 0.
    pub fn nonzero(self) -> Self {
        if self.value().abs() > MARGIN { self } else { Self::DOUBTFUL }
    }

    /// The function that has these derivatives here, of orders 0 to 4.
    fn taylor(self, derivatives: [f64; 5]) -> Self {
        let change = self - self.value();
        (0..5).rev().fold(Self::from(0.0), |sum, order| change * sum * (1.0 / (order + 1) as f64) + derivatives[order])
    }

    pub fn recip(self) -> Self {
        let r = 1.0 / self.nonzero().value();
        self.taylor([r, -r.powi(2), 2.0 * r.powi(3), -6.0 * r.powi(4), 24.0 * r.powi(5)])
    }

    pub fn exp(self) -> Self {
        self.taylor([self.value().exp(); 5])
    }

    pub fn ln(self) -> Self {
        let r = 1.0 / self.nonzero().value();
        self.taylor([-r.ln(), r, -r.powi(2), 2.0 * r.powi(3), -6.0 * r.powi(4)])
    }

    pub fn sin(self) -> Self {
        let (sin, cos) = self.value().sin_cos();
        self.taylor([sin, cos, -sin, -cos, sin])
    }

    pub fn cos(self) -> Self {
        (self + std::f64::consts::FRAC_PI_2).sin()
    }

    pub fn powf(self, power: impl Into<Self>) -> Self {
        (self.ln() * power).exp()
    }

    pub fn sqrt(self) -> Self {
        self.powf(0.5)
    }

    /// The angle of the point's value, plus that of the infinitesimal turn from there.
    pub fn atan2(self, x: Self) -> Self {
        let y = if x.value() < 0.0 { self.nonzero() } else { self };
        let tangent = (y * x.value() - x * y.value()) / (x * x.value() + y * y.value());
        tangent.taylor([y.value().atan2(x.value()), 1.0, 0.0, -2.0, 0.0])
    }

    pub fn max(self, other: Self) -> Self {
        match (self - other).nonzero().value() {
            lead if lead > 0.0 || self == other => self,
            lead if lead < 0.0 => other,
            _ => Self::DOUBTFUL,
        }
    }

    pub fn min(self, other: Self) -> Self {
        -(-self).max(-other)
    }
}

impl<const N: usize> From<f64> for Dual<N> {
    fn from(value: f64) -> Self {
        Dual(from_fn(|k| if k == 0 { value } else { 0.0 }))
    }
}

impl<const N: usize> Neg for Dual<N> {
    type Output = Self;

    fn neg(self) -> Self {
        Dual(self.0.map(Neg::neg))
    }
}

impl<const N: usize, R: Into<Self>> Add<R> for Dual<N> {
    type Output = Self;

    fn add(self, other: R) -> Self {
        let other = other.into();
        Dual(from_fn(|k| self.0[k] + other.0[k]))
    }
}

impl<const N: usize, R: Into<Self>> Sub<R> for Dual<N> {
    type Output = Self;

    fn sub(self, other: R) -> Self {
        let other = other.into();
        Dual(from_fn(|k| self.0[k] - other.0[k]))
    }
}

impl<const N: usize, R: Into<Self>> Mul<R> for Dual<N> {
    type Output = Self;

    fn mul(self, other: R) -> Self {
        let other = other.into();
        let mut product = other.0.map(|coefficient| self.value() * coefficient);
        for left in (1..N).filter(|&left| self.0[left] != 0.0) {
            for right in (0..N).filter(|right| left & right == 0) {
                product[left | right] += self.0[left] * other.0[right];
            }
        }
        Dual(product)
    }
}

impl<const N: usize, R: Into<Self>> Div<R> for Dual<N> {
    type Output = Self;

    fn div(self, other: R) -> Self {
        self.mul(other.into().recip())
    }
}
