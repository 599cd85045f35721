//! Reciprocals and reciprocal square roots under `fast_math`: the hardware's estimate, refined by one Newton step.
//!
//! Scalars and short vectors use the same instruction as whole vectors, so that a result does not depend on which body
//! computed it.

use super::text::{Reg, Ty};
use super::uniformity::Uniformity;
use super::{Emitter, Isa};
use crate::ir::Value;

impl Emitter<'_> {
    /// `function` is `rcp` or `rsqrt`.
    fn estimate(&mut self, function: &str, x: &Reg) -> Option<Reg> {
        let width = match self.target.isa {
            Isa::Avx512 => 16,
            Isa::Avx2 => 8,
            Isa::Neon | Isa::Other => return None,
        };
        if x.ty.lanes == 0 {
            let padded = self.out.splat(x, width);
            return self.estimate(function, &padded).map(|all| self.out.lane(&all, &Reg::zero(Ty::I32)));
        }
        if x.ty.lanes < width {
            let padded = self.out.shuffle(x, width, |lane| lane % x.ty.lanes);
            return self.estimate(function, &padded).map(|all| self.out.shuffle(&all, x.ty.lanes, |lane| lane));
        }
        let pieces = (0..x.ty.lanes).step_by(width).map(|first| {
            let piece = self.out.shuffle(x, width, |lane| first + lane);
            if self.target.isa == Isa::Avx512 {
                let unused = Reg::zero(piece.ty);
                let every_lane = Reg::integer(Ty::integer(16), -1);
                self.out.call(
                    piece.ty,
                    &format!("llvm.x86.avx512.{function}14.ps.512"),
                    &[&piece, &unused, &every_lane],
                )
            } else {
                self.out.call(piece.ty, &format!("llvm.x86.avx.{function}.ps.256"), &[&piece])
            }
        });
        let pieces = pieces.collect();
        Some(self.out.concatenate(pieces))
    }

    /// `whole - a * b`, where the product is near 1. For an `x` of 0 or infinity it is NaN instead, but the estimate is
    /// exact there, so any positive factor will do.
    fn correction(&mut self, whole: f64, a: &Reg, b: &Reg) -> Reg {
        let negated = self.out.assign(a.ty, format_args!("fneg {a}"));
        let least = Reg::float(a.ty, 0.5);
        let correction = self.out.intrinsic("fma", &[&negated, b, &Reg::float(a.ty, whole)]);
        let is_usable = self.out.compare("ogt", &correction, &least);
        self.out.select(&is_usable, &correction, &least)
    }

    pub(super) fn reciprocal(&mut self, x: &Reg) -> Reg {
        let Some(estimate) = self.estimate("rcp", x) else { return self.out.binary("fdiv", &Reg::float(x.ty, 1.0), x) };
        // Adding the correction, instead of multiplying by it, makes most reciprocals exactly rounded.
        let negated = self.out.assign(x.ty, format_args!("fneg {x}"));
        let error = self.out.intrinsic("fma", &[&negated, &estimate, &Reg::float(x.ty, 1.0)]);
        let refined = self.out.intrinsic("fma", &[&estimate, &error, &estimate]);
        let is_usable = self.out.compare("ogt", &error, &Reg::float(x.ty, -0.5));
        self.out.select(&is_usable, &refined, &estimate)
    }

    pub(super) fn reciprocal_root(&mut self, x: &Reg) -> Reg {
        let Some(estimate) = self.estimate("rsqrt", x) else {
            let root = self.out.intrinsic("sqrt", &[x]);
            return self.out.binary("fdiv", &Reg::float(x.ty, 1.0), &root);
        };
        let root = self.out.binary("fmul", x, &estimate);
        let half = self.out.binary("fmul", &estimate, &Reg::float(x.ty, 0.5));
        let correction = self.correction(3.0, &root, &estimate);
        self.out.binary("fmul", &half, &correction)
    }

    /// `factor / x^(3/2)`, held with that uniformity. Refining the cube takes fewer multiplications than cubing the
    /// refined root.
    pub(super) fn over_cubed_root(&mut self, factor: Value, radicand: Value, uniformity: Uniformity) -> Reg {
        let x = self.with_uniformity(radicand, uniformity);
        let Some(estimate) = self.estimate("rsqrt", &x) else {
            let root = self.reciprocal_root(&x);
            let square = self.out.binary("fmul", &root, &root);
            let cube = self.out.binary("fmul", &square, &root);
            let factor = self.with_uniformity(factor, uniformity);
            return self.out.binary("fmul", &cube, &factor);
        };
        let square = self.out.binary("fmul", &estimate, &estimate);
        // The whole correction is 1.5 times this one. A uniform factor takes the 1.5 for all the lanes at once.
        let correction = self.correction(5.0 / 3.0, &x, &square);
        let held = self.held(factor);
        let mut scaled = self.out.binary("fmul", &held, &Reg::float(held.ty, 1.5));
        if uniformity == Uniformity::Varying {
            scaled = self.spread(scaled, self.uniformity(factor));
        }
        let first = self.out.binary("fmul", &estimate, &scaled);
        let rough = self.out.binary("fmul", &first, &square);
        self.out.binary("fmul", &rough, &correction)
    }
}
