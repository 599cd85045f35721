//! Pure operations, on scalars and vectors alike.

use super::Emitter;
use super::parameters::{dim, memory};
use super::text::{Reg, Ty, Writer};
use crate::ir::{Binary, Compare, Op, Unary, Value};
use crate::types::Scalar;

impl Emitter<'_> {
    /// For a uniform or linear result, this computes only the first lane.
    pub(super) fn compute(&mut self, op: &Op, result: Value) -> Reg {
        let ty = self.kernel.ty(result);
        let uniformity = self.uniformity(result);
        match *op {
            Op::ThreadIndex(axis) => self.thread[usize::from(axis)].clone(),
            Op::Dim(array, axis) => dim(array, axis.into()),
            Op::Argument(param, offset, shift) => {
                let mut pointer = self.out.offset(&memory(param), offset as usize);
                if let Some(shift) = shift {
                    let shift = self.with_uniformity(shift, uniformity);
                    pointer = self.out.step(&pointer, &shift, 1);
                }
                let mask = (pointer.ty.lanes > 0).then(|| self.running());
                let loaded = self.out.load(Ty::in_memory(ty).with_lanes(pointer.ty.lanes), &pointer, mask.as_ref());
                self.out.for_register(&loaded, ty)
            }
            Op::Unary(op, a) => {
                let a = self.with_uniformity(a, uniformity);
                self.unary(op, ty, &a)
            }
            Op::Binary(Binary::OverCubedRoot, factor, radicand) => self.over_cubed_root(factor, radicand, uniformity),
            Op::Binary(op, a, divisor) => {
                let (a, b) = (self.with_uniformity(a, uniformity), self.with_uniformity(divisor, uniformity));
                match op {
                    Binary::Div | Binary::Rem if ty.is_integer() => self.divide(op, &a, &b, divisor),
                    _ => self.out.arithmetic(op, ty, &a, &b),
                }
            }
            Op::Compare(op, a, b) => {
                let ty = self.kernel.ty(a);
                let a = self.with_uniformity(a, uniformity);
                let b = self.with_uniformity(b, uniformity);
                let predicates = match op {
                    Compare::Eq => ["oeq", "eq", "eq"],
                    Compare::Ne => ["une", "ne", "ne"],
                    Compare::Lt => ["olt", "slt", "ult"],
                    Compare::Le => ["ole", "sle", "ule"],
                };
                self.out.compare(by_kind(ty, predicates), &a, &b)
            }
            Op::MulAdd(a, b, c, _) => {
                let operands = [a, b, c].map(|value| self.with_uniformity(value, uniformity));
                self.out.intrinsic("fma", &operands.each_ref())
            }
            Op::Select(condition, a, b) => {
                let (a, b) = (self.with_uniformity(a, uniformity), self.with_uniformity(b, uniformity));
                self.out.select(&self.held(condition), &a, &b)
            }
            Op::Cast(a) => {
                let value = self.with_uniformity(a, uniformity);
                self.out.cast(&value, self.kernel.ty(a), ty)
            }
            Op::Bitcast(a) => {
                let value = self.with_uniformity(a, uniformity);
                self.out.convert("bitcast", &value, Ty::of(ty))
            }
            _ => Reg::zero(self.held_type(result)),
        }
    }

    fn unary(&mut self, op: Unary, ty: Scalar, a: &Reg) -> Reg {
        let defined_at_zero = Reg::zero(Ty::BOOL);
        match op {
            Unary::Neg if ty.is_float() => self.out.assign(a.ty, format_args!("fneg {a}")),
            Unary::Neg => self.out.binary("sub", &Reg::zero(a.ty), a),
            Unary::Not => self.out.not(a),
            Unary::Abs => self.out.intrinsic("fabs", &[a]),
            Unary::Sqrt => self.out.intrinsic("sqrt", &[a]),
            Unary::Recip => self.reciprocal(a),
            Unary::RecipSqrt => self.reciprocal_root(a),
            Unary::Floor => self.out.intrinsic("floor", &[a]),
            Unary::Ceil => self.out.intrinsic("ceil", &[a]),
            Unary::Trunc => self.out.intrinsic("trunc", &[a]),
            Unary::RoundTiesEven => self.out.intrinsic("rint", &[a]),
            Unary::CountOnes => self.out.intrinsic("ctpop", &[a]),
            Unary::LeadingZeros => self.out.intrinsic("ctlz", &[a, &defined_at_zero]),
            Unary::TrailingZeros => self.out.intrinsic("cttz", &[a, &defined_at_zero]),
        }
    }
}

/// Picks the instruction name for floats, signed integers or unsigned ones.
pub(super) fn by_kind(ty: Scalar, spellings: [&str; 3]) -> &str {
    spellings[if ty.is_float() { 0 } else { 2 - usize::from(ty.is_signed()) }]
}

/// The identity element of a reduction operation.
pub(super) fn identity(op: Binary, scalar: Scalar, lanes: usize) -> Reg {
    let ty = Ty::of(scalar).with_lanes(lanes);
    match op {
        Binary::Min | Binary::Max if ty.is_float() => Reg::float(ty, f64::NAN),
        Binary::Mul if ty.is_float() => Reg::float(ty, 1.0),
        Binary::Min => Reg::integer(ty, *scalar.range().end() as i64),
        Binary::Max => Reg::integer(ty, *scalar.range().start() as i64),
        Binary::Mul => Reg::integer(ty, 1),
        Binary::And => Reg::integer(ty, -1),
        _ => Reg::additive_identity(ty),
    }
}

impl Writer {
    /// Any binary operation except an estimate or an integer division.
    pub(super) fn arithmetic(&mut self, op: Binary, ty: Scalar, a: &Reg, b: &Reg) -> Reg {
        if ty == Scalar::F16 {
            let [a, b] = [a, b].map(|half| self.cast(half, Scalar::F16, Scalar::F32));
            let result = self.arithmetic(op, Scalar::F32, &a, &b);
            return self.cast(&result, Scalar::F32, Scalar::F16);
        }
        let instruction = match op {
            Binary::Add if ty.is_float() => "fadd",
            Binary::Sub if ty.is_float() => "fsub",
            Binary::Mul if ty.is_float() => "fmul",
            Binary::Div | Binary::Rem => "fdiv",
            Binary::OverCubedRoot => unreachable!("`compute` makes the estimates"),
            Binary::Add => "add",
            Binary::Sub => "sub",
            Binary::Mul => "mul",
            Binary::And => "and",
            Binary::Or => "or",
            Binary::Xor => "xor",
            Binary::Shl | Binary::Shr => {
                let amount = self.binary_with("and", b, i64::from(ty.bits()) - 1);
                return self.binary(
                    if op == Binary::Shl { "shl" } else { by_kind(ty, ["", "ashr", "lshr"]) },
                    a,
                    &amount,
                );
            }
            Binary::Min | Binary::Max if ty.is_float() => {
                let is_beyond = self.compare(if op == Binary::Min { "olt" } else { "ogt" }, b, a);
                let chosen = self.select(&is_beyond, b, a);
                let is_nan = self.compare("uno", a, a);
                return self.select(&is_nan, b, &chosen);
            }
            Binary::Min => return self.intrinsic(by_kind(ty, ["", "smin", "umin"]), &[a, b]),
            Binary::Max => return self.intrinsic(by_kind(ty, ["", "smax", "umax"]), &[a, b]),
            Binary::Modelled | Binary::Shadowed | Binary::Perturbation | Binary::Scaled => {
                unreachable!("only code that is being differentiated has `{op:?}`")
            }
            Binary::MulHigh => {
                let [x, y] = [a, b].map(|factor| self.convert("zext", factor, Ty::integer(2 * a.ty.bits())));
                let product = self.binary("mul", &x, &y);
                let high = self.binary_with("lshr", &product, ty.bits().into());
                return self.convert("trunc", &high, a.ty);
            }
        };
        self.binary(instruction, a, b)
    }

    /// Combines a vector's halves until that many lanes are left.
    pub(super) fn fold_lanes(&mut self, op: Binary, ty: Scalar, mut all: Reg, lanes: usize) -> Reg {
        while all.ty.lanes > lanes {
            let half = all.ty.lanes / 2;
            let halves = [0, half].map(|first| self.shuffle(&all, half, |lane| first + lane));
            all = self.arithmetic(op, ty, &halves[0], &halves[1]);
        }
        all
    }

    /// Combines all the lanes into a scalar.
    pub(super) fn fold(&mut self, op: Binary, ty: Scalar, all: Reg) -> Reg {
        let one = self.fold_lanes(op, ty, all, 1);
        self.lane(&one, &Reg::zero(Ty::I32))
    }

    fn cast(&mut self, value: &Reg, from: Scalar, to: Scalar) -> Reg {
        let target = Ty::of(to);
        match (from, to) {
            (Scalar::F16, _) => {
                let half = self.convert("bitcast", value, Ty::HALF);
                self.convert("fpext", &half, target)
            }
            (_, Scalar::F16) => {
                let half = self.convert("fptrunc", value, Ty::HALF);
                self.convert("bitcast", &half, target)
            }
            _ if to.is_float() => {
                let resize = if to.bits() > from.bits() { "fpext" } else { "fptrunc" };
                self.convert(by_kind(from, [resize, "sitofp", "uitofp"]), value, target)
            }
            // LLVM's own saturating conversion is scalarised.
            _ if from.is_float() => {
                let (least, most) = (*to.range().start(), *to.range().end());
                let mut result = self.convert(by_kind(to, ["", "fptosi", "fptoui"]), value, target);
                let ends = [
                    ("ole", least as f64, least),
                    ("oge", (most + 1) as f64, to.to_integer(most as u64)),
                    ("uno", 0.0, 0),
                ];
                for (predicate, bound, saturated) in ends {
                    let is_beyond = self.compare(predicate, value, &Reg::float(value.ty, bound));
                    result = self.select(&is_beyond, &Reg::integer(result.ty, saturated as i64), &result);
                }
                result
            }
            _ if to.bits() < from.bits() => self.convert("trunc", value, target),
            _ => self.convert(by_kind(from, ["", "sext", "zext"]), value, target),
        }
    }
}
