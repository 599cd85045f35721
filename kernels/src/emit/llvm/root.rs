//! Reciprocal square roots under `fast_math`: the hardware's estimate, refined by one Newton step.

use super::shapes::Shape;
use super::text::{Reg, Ty};
use super::{Emitter, Isa};
use crate::ir::{Binary, Op, Unary, Value};

impl Emitter<'_> {
    fn estimate(&mut self, x: &Reg) -> Option<Reg> {
        let width = if self.target.isa == Isa::Avx512 { 16 } else { 8 };
        if self.target.isa == Isa::Other || x.ty.bits() != 32 || x.ty.lanes < width {
            return None;
        }
        let pieces = (0..x.ty.lanes).step_by(width).map(|first| {
            let piece = self.out.shuffle(x, width, |lane| first + lane);
            if self.target.isa == Isa::Avx512 {
                let (unused, every_lane) = (Reg::zero(piece.ty), Reg::integer(Ty::integer(16), -1));
                self.out.call(piece.ty, "llvm.x86.avx512.rsqrt14.ps.512", &[&piece, &unused, &every_lane])
            } else {
                self.out.call(piece.ty, "llvm.x86.avx.rsqrt.ps.256", &[&piece])
            }
        });
        let pieces = pieces.collect();
        Some(self.out.concatenate(pieces))
    }

    /// For 0 and infinity, `x` times its estimate squared is NaN. The estimate is exact there, so any factor will do.
    fn without_nan(&mut self, near_one: &Reg) -> Reg {
        let bound = Reg::float(near_one.ty, 1.5);
        let is_usable = self.out.compare("olt", near_one, &bound);
        self.out.select(&is_usable, near_one, &bound)
    }

    pub(super) fn reciprocal_root(&mut self, x: &Reg) -> Reg {
        let Some(estimate) = self.estimate(x) else {
            let root = self.out.intrinsic("sqrt", &[x]);
            return self.out.binary("fdiv", &Reg::float(x.ty, 1.0), &root);
        };
        let root = self.out.binary("fmul", x, &estimate);
        let near_one = self.out.binary("fmul", &root, &estimate);
        let near_one = self.without_nan(&near_one);
        let correction = self.out.intrinsic("fma", &[&near_one, &Reg::float(x.ty, -0.5), &Reg::float(x.ty, 1.5)]);
        self.out.binary("fmul", &estimate, &correction)
    }

    /// `factor / x^(3/2)`, which every inverse-square force has. Refining the cube takes fewer multiplications than
    /// cubing the refined root.
    pub(super) fn times_cubed_root(&mut self, cube: Value, factor: Value) -> Option<Reg> {
        let &Op::Binary(Binary::Mul, square, root) = *self.definitions.get(&cube)? else { return None };
        let &Op::Unary(Unary::RecipSqrt, x) = *self.definitions.get(&root)? else { return None };
        if **self.definitions.get(&square)? != Op::Binary(Binary::Mul, root, root) || self.shape(x) != Shape::Varying {
            return None;
        }
        let x = self.held(x);
        let estimate = self.estimate(&x)?;
        let square = self.out.binary("fmul", &estimate, &estimate);
        let near_one = self.out.binary("fmul", &x, &square);
        let near_one = self.without_nan(&near_one);
        // The correction is 1.5 * (5/3 - near_one). A uniform factor takes the 1.5 for all the lanes at once.
        let correction = self.out.binary("fsub", &Reg::float(x.ty, 5.0 / 3.0), &near_one);
        let held = self.held(factor);
        let scaled = self.out.binary("fmul", &held, &Reg::float(held.ty, 1.5));
        let scaled = self.spread(scaled, self.shape(factor));
        let (first, second) = (self.out.binary("fmul", &estimate, &scaled), self.out.binary("fmul", &square, &correction));
        Some(self.out.binary("fmul contract", &first, &second))
    }
}
