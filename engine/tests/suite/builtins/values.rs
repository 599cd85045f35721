//! Random inputs, and results as lists of scalars.

use weft::Element;
use weft::glam::*;
use weft::num_complex::{Complex32, Complex64};

use crate::support::splitmix64;

pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        splitmix64(&mut self.0)
    }

    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * ((self.bits() >> 11) as f64 / (1u64 << 53) as f64)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.bits() as usize % choices.len()]
    }
}

pub trait Sample: Element + Copy + std::fmt::Debug {
    /// A small number that is not zero or, if `special`, often an edge case or any bits at all.
    fn sample(random: &mut Random, special: bool) -> Self;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// An integer of up to 32 bits, or a `bool`.
    Word(u32),
    Long(u64),
    F32(f32),
    F64(f64),
}

pub trait Flatten {
    fn flatten(&self, out: &mut Vec<Scalar>);
}

macro_rules! floats {
    ($($t:ident $variant:ident)*) => {$(
        impl Sample for $t {
            fn sample(random: &mut Random, special: bool) -> $t {
                let (tiny, below_half) = ($t::from_bits(1), $t::next_down(0.5));
                let small = [0.0, tiny, $t::MIN_POSITIVE, $t::EPSILON, below_half, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0];
                let large = [1.0 / $t::EPSILON + 1.0, 1e20, $t::MAX, $t::INFINITY, $t::NAN];
                let sign = random.pick(&[1.0, -1.0]);
                match if special { random.bits() % 8 } else { 0 } {
                    0 | 1 => random.between(0.1, 2.0) as $t * sign,
                    2 => $t::from_bits(random.bits() as _) * sign,
                    3 | 4 => random.pick(&large).copysign(sign),
                    _ => random.pick(&small) * sign,
                }
            }
        }

        impl Flatten for $t {
            #[inline(never)]
            fn flatten(&self, out: &mut Vec<Scalar>) {
                out.push(Scalar::$variant(*self));
            }
        }
    )*};
}

floats!(f32 F32 f64 F64);

macro_rules! integers {
    ($($t:ident)*) => {$(
        impl Sample for $t {
            fn sample(random: &mut Random, special: bool) -> $t {
                let small = random.pick(&[1, 2, 3, 4, 5]);
                match if special { random.bits() % 4 } else { 0 } {
                    0 if $t::MIN != 0 => random.pick(&[small, $t::wrapping_neg(small)]),
                    0 => small,
                    1 => random.pick(&[0, 1, !0, $t::MIN, $t::MIN + 1, $t::MAX, $t::MAX - 1, $t::MAX / 2 + 1]),
                    2 => random.bits() as $t >> (random.bits() as u32 % $t::BITS),
                    _ => random.bits() as $t,
                }
            }
        }

        impl Flatten for $t {
            #[inline(never)]
            fn flatten(&self, out: &mut Vec<Scalar>) {
                out.push(if $t::BITS == 64 { Scalar::Long(*self as u64) } else { Scalar::Word(*self as u32) });
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 u8 u16 u32 u64);

impl Sample for bool {
    fn sample(random: &mut Random, _: bool) -> bool {
        random.pick(&[false, true])
    }
}

impl Flatten for bool {
    fn flatten(&self, out: &mut Vec<Scalar>) {
        u32::from(*self).flatten(out);
    }
}

impl Flatten for usize {
    fn flatten(&self, out: &mut Vec<Scalar>) {
        (*self as i32).flatten(out);
    }
}

impl<T: Sample, const N: usize> Sample for [T; N] {
    fn sample(random: &mut Random, special: bool) -> Self {
        std::array::from_fn(|_| T::sample(random, special))
    }
}

impl<T: Flatten, const N: usize> Flatten for [T; N] {
    fn flatten(&self, out: &mut Vec<Scalar>) {
        self.iter().for_each(|element| element.flatten(out));
    }
}

macro_rules! tuples {
    ($(($($t:ident $index:tt)*))*) => {$(
        impl<$($t: Flatten),*> Flatten for ($($t,)*) {
            fn flatten(&self, out: &mut Vec<Scalar>) {
                $(self.$index.flatten(out);)*
            }
        }
    )*};
}

tuples!((A 0 B 1) (A 0 B 1 C 2) (A 0 B 1 C 2 D 3));

macro_rules! composites {
    ($($t:ident)*: $from:expr, $to:expr) => {$(
        impl Sample for $t {
            fn sample(random: &mut Random, special: bool) -> $t {
                type This = $t;
                $from(Sample::sample(random, special))
            }
        }

        impl Flatten for $t {
            #[inline(never)]
            fn flatten(&self, out: &mut Vec<Scalar>) {
                type This = $t;
                $to(self).flatten(out);
            }
        }
    )*};
}

composites! {
    Vec2 Vec3 Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4 I8Vec2 I8Vec3 I8Vec4 U8Vec2 U8Vec3 U8Vec4
    I16Vec2 I16Vec3 I16Vec4 U16Vec2 U16Vec3 U16Vec4 I64Vec2 I64Vec3 I64Vec4 U64Vec2 U64Vec3 U64Vec4 Quat DQuat:
    This::from_array, This::to_array
}
composites!(Mat2 Mat3 Mat4 DMat2 DMat3 DMat4: |entries| This::from_cols_array(&entries), This::to_cols_array);
composites!(Complex32 Complex64: |[re, im]: [_; 2]| This::new(re, im), |z: &This| [z.re, z.im]);
composites!(BVec2 BVec3 BVec4: This::from_array, |mask: &This| mask.elements());

trait Mask<const N: usize>: Copy + Into<[bool; N]> {
    fn elements(self) -> [bool; N] {
        self.into()
    }
}

impl Mask<2> for BVec2 {}
impl Mask<3> for BVec3 {}
impl Mask<4> for BVec4 {}
impl Mask<4> for BVec4A {}

impl Flatten for BVec4A {
    fn flatten(&self, out: &mut Vec<Scalar>) {
        self.elements().flatten(out);
    }
}
