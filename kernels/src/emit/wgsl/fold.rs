//! Folds, or workgroup reductions: a workgroup's threads combine their results before one of them stores. A level of a
//! reduction uses these.

use super::control::name;
use super::options::Fold;
use super::scalars::{self, is_nan};
use super::{Emitter, WORKGROUP_SIZE};
use crate::ir::{Binary, Compare, Value};
use crate::types::Scalar;

impl Fold {
    fn name(self) -> &'static str {
        match self {
            Fold::Sum => "sum",
            Fold::Min => "min",
            Fold::Max => "max",
        }
    }
}

impl Emitter<'_> {
    pub(super) fn is_fold(&self) -> bool {
        !self.options.folds.is_empty()
    }

    /// The workgroup's result, in its first thread.
    pub(super) fn fold_value(&mut self, fold: Fold, value: Value) -> String {
        let (value, ty) = (name(value), self.kernel.ty(value));
        let arguments = match self.target.subgroups {
            true => "member, subgroup, subgroup_lane, subgroup_size",
            false => "member",
        };
        let wide = match ty {
            Scalar::Bool => Scalar::U32,
            Scalar::F16 => Scalar::F32,
            _ => ty,
        };
        let widened = self.cast(&value, ty, wide);
        let function = format!("fold_{}_{wide}", fold.name());
        let result = self.call(&function, |this| this.tree(fold, wide), &[&widened, arguments]);
        let result = if ty == Scalar::Bool { format!("{result} != 0u") } else { self.cast(&result, wide, ty) };
        self.bind("let", result)
    }

    /// A pairwise tree: subgroups combine their lanes by shuffles, and the workgroup combines its subgroups through
    /// memory.
    fn tree(&mut self, fold: Fold, ty: Scalar) -> String {
        let holder = scalars::name(ty);
        let keeps = |wins: String| match ty.is_float() {
            true => format!("select(a, b, ({wins}) | {})", is_nan("b", ty)),
            false => format!("select(a, b, {wins})"),
        };
        let combined = match fold {
            Fold::Sum => self.binary(Binary::Add, "a", "b", ty),
            Fold::Min => keeps(self.compare(Compare::Lt, "b", "a", ty)),
            Fold::Max => keeps(self.compare(Compare::Lt, "a", "b", ty)),
        };
        let combine = format!("combine_{}_{ty}", fold.name());
        let parts = format!("parts_{}_{ty}", fold.name());
        self.call(&combine, |_| format!("(a: {holder}, b: {holder}) -> {holder} {{ return {combined}; }}"), &[]);
        let shuffle = |word: &str| format!("subgroupShuffleXor({word}, step)");
        let other = match ty.size() {
            8 => {
                let pair = scalars::to_pair("total", ty);
                scalars::from_bits(
                    &scalars::join_halves(&shuffle(&format!("{pair}.x")), &shuffle(&format!("{pair}.y"))),
                    ty,
                )
            }
            _ => shuffle("total"),
        };
        let (parameters, start) = match self.target.subgroups {
            true => (
                ", subgroup: u32, lane: u32, size: u32",
                format!(
                    "var total = value;
    for (var step = 1u; step < size; step *= 2u) {{ total = {combine}(total, {other}); }}
    if lane == 0u {{ {parts}[subgroup] = total; }}
    let count = {WORKGROUP_SIZE}u / size;"
                ),
            ),
            false => ("", format!("{parts}[member] = value;\n    let count = {WORKGROUP_SIZE}u;")),
        };
        format!(
            "(value: {holder}, member: u32{parameters}) -> {holder} {{
    workgroupBarrier();
    {start}
    for (var step = count / 2u; step > 0u; step /= 2u) {{
        workgroupBarrier();
        if member < step {{ {parts}[member] = {combine}({parts}[member], {parts}[member + step]); }}
    }}
    workgroupBarrier();
    return {parts}[0];
}}
var<workgroup> {parts}: array<{holder}, {WORKGROUP_SIZE}>;"
        )
    }
}
