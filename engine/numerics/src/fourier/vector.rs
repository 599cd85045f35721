//! `f32` and `f64`, with the vector instructions that butterflies need.

use std::slice::from_mut;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use pulp::Simd;
use rustfft::FftNum;
use rustfft::num_complex::Complex;

pub(super) trait Real: FftNum + Pod {
    /// Several complex numbers. Arithmetic treats each real and imaginary part separately.
    type Vector<S: Simd>: Pod;

    fn of(number: f64) -> Self;

    fn splat<S: Simd>(simd: S, parts: Complex<Self>) -> Self::Vector<S>;

    /// Exchanges the real and the imaginary parts.
    fn swap<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;

    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    fn minus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    fn times<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// `a * b + c`
    fn times_plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>, c: Self::Vector<S>) -> Self::Vector<S>;
}

/// A vector of complex numbers may be wider than one of reals, as it is without vector instructions. So arithmetic goes
/// through the real vectors that make it up.
macro_rules! real {
    ($float:ty, $vector:ident, $splat:ident, $swap:ident, $add:ident, $sub:ident, $mul:ident, $mul_add:ident) => {
        impl Real for $float {
            type Vector<S: Simd> = S::$vector;

            fn of(number: f64) -> Self {
                number as $float
            }

            #[inline(always)]
            fn splat<S: Simd>(simd: S, parts: Complex<Self>) -> S::$vector {
                simd.$splat(parts)
            }

            #[inline(always)]
            fn swap<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$swap(a)
            }

            #[inline(always)]
            fn plus<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$add(a, b)
            }

            #[inline(always)]
            fn minus<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$sub(a, b)
            }

            #[inline(always)]
            fn times<S: Simd>(simd: S, mut a: S::$vector, b: S::$vector) -> S::$vector {
                for (a, &b) in cast_slice_mut(from_mut(&mut a)).iter_mut().zip(cast_slice(&[b])) {
                    *a = simd.$mul(*a, b);
                }
                a
            }

            #[inline(always)]
            fn times_plus<S: Simd>(simd: S, a: S::$vector, b: S::$vector, mut c: S::$vector) -> S::$vector {
                for (k, c) in cast_slice_mut(from_mut(&mut c)).iter_mut().enumerate() {
                    *c = simd.$mul_add(cast_slice(&[a])[k], cast_slice(&[b])[k], *c);
                }
                c
            }
        }
    };
}

real!(f32, c32s, splat_c32s, swap_re_im_c32s, add_c32s, sub_c32s, mul_f32s, mul_add_e_f32s);
real!(f64, c64s, splat_c64s, swap_re_im_c64s, add_c64s, sub_c64s, mul_f64s, mul_add_e_f64s);
