//! A SIMD vector of four numbers: one for each child of a node.

use std::ops::{Add, Div, Mul, Neg, Sub};

use glam::{DVec4, Vec4};

pub(super) trait Four<T>:
    Copy
    + From<[T; 4]>
    + Into<[T; 4]>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn of(value: f64) -> Self;
    fn min(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn sqrt(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
    /// `then` where `self <= other`, and `otherwise` elsewhere, as where one is NaN.
    fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self;

    /// These two broadcast their result to all four lanes.
    fn first(self) -> Self;
    fn fold(self, join: impl Fn(Self, Self) -> Self) -> Self;
}

macro_rules! four {
    ($vector:ident of $scalar:ident) => {
        impl Four<$scalar> for $vector {
            #[inline]
            fn of(value: f64) -> Self {
                $vector::splat(value as $scalar)
            }

            #[inline]
            fn min(self, other: Self) -> Self {
                $vector::min(self, other)
            }

            #[inline]
            fn max(self, other: Self) -> Self {
                $vector::max(self, other)
            }

            #[inline]
            fn sqrt(self) -> Self {
                $vector::sqrt(self)
            }

            #[inline]
            fn copysign(self, sign: Self) -> Self {
                $vector::copysign(self, sign)
            }

            #[inline]
            fn if_at_most(self, other: Self, then: Self, otherwise: Self) -> Self {
                $vector::select(self.cmple(other), then, otherwise)
            }

            #[inline]
            fn first(self) -> Self {
                $vector::splat(self.x)
            }

            #[inline]
            fn fold(self, join: impl Fn(Self, Self) -> Self) -> Self {
                use glam::Vec4Swizzles;
                let pairs = join(self, self.yxwz());
                join(pairs, pairs.zwxy())
            }
        }
    };
}

four!(Vec4 of f32);
four!(DVec4 of f64);
