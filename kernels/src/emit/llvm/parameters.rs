//! The function's parameters, and the text around its code.

use std::fmt::Write;

use super::facts::Facts;
use super::text::{Reg, Ty, Writer};
use super::{Isa, Module, REPORT_STRIDE};
use crate::ir::{Kernel, Op, ParamId};
use crate::types::comma_separated;

/// The range of a dimension, and the weights of a rare branch and of a likely one.
const METADATA: &str = r#"!0 = !{i32 0, i32 -2147483648}
!1 = !{!"branch_weights", i32 1, i32 1000000}
!2 = !{!"branch_weights", i32 8, i32 1}"#;

pub(super) fn memory(param: ParamId) -> Reg {
    Reg::new(Ty::POINTER, format!("%array{}", param.0))
}

pub(super) fn dim(param: ParamId, axis: usize) -> Reg {
    Reg::new(Ty::I32, format!("%dim{}.{axis}", param.0))
}

pub(super) fn launch_dim(axis: usize) -> Reg {
    Reg::new(Ty::I32, format!("%launch{axis}"))
}

/// Reads the shapes, and reserves the start of the scratch memory for the values of reports.
pub(super) fn begin(kernel: &Kernel) -> Writer {
    let mut out = Writer::default();
    let mut reported = 0;
    kernel.body.walk(&mut |inst| {
        if let Op::Element { indices: values, .. } | Op::Assert { values, .. } | Op::Print(_, values) = &inst.op {
            reported = values.len().max(reported);
        }
    });
    out.scratch(reported * REPORT_STRIDE);
    for axis in 0..kernel.rank.unwrap_or(1).into() {
        let pointer = out.offset(&Reg::new(Ty::POINTER, "%shape"), 4 * axis);
        out.line(format_args!("{} = load i32, {pointer}, !range !0", launch_dim(axis).name));
    }
    for (id, param) in (0..).map(ParamId).zip(&kernel.params) {
        for axis in 0..usize::from(param.rank) {
            if let Some(shape) = param.shape {
                out.line(format_args!("{} = add i32 {}, 0", dim(id, axis).name, shape[axis]));
                continue;
            }
            let pointer = out.offset(&Reg::new(Ty::POINTER, "%arrays"), 24 * id.index() + 8 + 4 * axis);
            out.line(format_args!("{} = load i32, {pointer}, !range !0", dim(id, axis).name));
        }
    }
    out
}

/// The entry point passes the arrays to an inner function, whose parameters can be marked `noalias`.
pub(super) fn finish(facts: &Facts<'_>, out: Writer, isa: Isa) -> Module {
    const SHARED: &str = "ptr noalias %arrays, ptr noalias %shape, i32 %begin, i32 %end, \
                          ptr noalias align 64 %scratch, ptr %report, ptr %context";
    let arrays = (0..).map(ParamId).zip(&facts.kernel.params).map(|(id, param)| {
        let readable = if param.rank == 0 && param.element.size() > 0 {
            format!(" dereferenceable({})", param.element.size())
        } else {
            String::new()
        };
        // Other threads may write a shared array meanwhile.
        let exclusive =
            if facts.usage[id.index()].is_shared() && !facts.usage[id.index()].is_sum_only() { "" } else { " noalias" };
        format!("ptr{exclusive}{readable} align {} {}", param.element.align(), memory(id).name)
    });
    let all = comma_separated(arrays.chain([SHARED.to_owned()]));
    let mut text = format!("define internal i32 @threads({all}) noinline #0 {{\n{}{}}}\n\n", out.allocas, out.code);
    let _ = writeln!(text, "define i32 @kernel({SHARED}) #0 {{");
    for id in (0..facts.kernel.params.len() as u32).map(ParamId) {
        let _ = writeln!(text, "  %entry{} = getelementptr i8, ptr %arrays, i64 {}", id.0, 24 * id.0);
        let _ = writeln!(text, "  {} = load ptr, ptr %entry{}", memory(id).name, id.0);
    }
    let _ = writeln!(text, "  %status = call i32 @threads({all})\n  ret i32 %status\n}}\n");
    text.extend(out.declarations);
    let _ = writeln!(text, "\nattributes #0 = {{ {} }}\n{METADATA}", attributes(isa));
    Module { text, scratch_bytes: out.scratch_bytes }
}

/// The same code runs on every operating system, so it follows the rules of each. Windows may overwrite what lies below
/// the stack pointer, and grows a stack only if its pages are touched in order. Apple's AArch64 requires a chain of
/// frame pointers.
fn attributes(isa: Isa) -> String {
    let for_processor = match isa {
        Isa::Avx512 => r#""prefer-vector-width"="512" "min-legal-vector-width"="512""#,
        Isa::Avx2 | Isa::Other => r#""prefer-vector-width"="256" "min-legal-vector-width"="256""#,
        Isa::Neon => r#""frame-pointer"="all""#,
    };
    // `no-builtins` keeps LLVM from turning code into calls of the C library, which kernels are not linked with.
    format!(r#"nounwind noredzone "no-builtins" "probe-stack"="inline-asm" {for_processor}"#)
}
