//! What the built-ins compile to.

use std::sync::Arc;

use weft_kernels::ir::{Kernel, Op};
use weft_kernels::{Program, Source};

const BRANCH_FREE: [&str; 22] = [
    "x.asin()",
    "x.acos()",
    "x.atan()",
    "x.atan2(y)",
    "x.sinh()",
    "x.cosh()",
    "x.tanh()",
    "x.asinh()",
    "x.acosh()",
    "x.atanh()",
    "x.exp()",
    "x.exp2()",
    "x.exp_m1()",
    "x.ln()",
    "x.log2()",
    "x.log10()",
    "x.ln_1p()",
    "x.powf(y)",
    "x.powi(-7)",
    "x.cbrt()",
    "x.hypot(y)",
    "{ let mut rng = Rng::new(1, tid(), -tid()); rng.f32() + rng.normal() }",
];

/// Each of these has one branch, for huge arguments.
const ONE_BRANCH: [&str; 4] = ["x.sin()", "x.cos()", "x.tan()", "x % y"];

fn compile(expression: &str) -> Arc<Kernel> {
    let text = format!(
        "#[kernel] fn test(a: &mut Array<Vec2>) {{ let [x, y] = a[tid()].to_array(); a[tid()].x = {expression}; }}"
    );
    let program = Program::parse(&[Source::new("test.rs", text)], &|_| Err(std::io::ErrorKind::NotFound.into()));
    program.unwrap().declared_instances().unwrap()[0].compile(false).unwrap()
}

#[test]
fn main_paths_are_straight_lines() {
    let cases = BRANCH_FREE.map(|text| (text, 0)).into_iter().chain(ONE_BRANCH.map(|text| (text, 1)));
    let wrong = cases.filter(|&(text, branches)| {
        let kernel = compile(text);
        kernel.body.insts.iter().filter(|inst| matches!(inst.op, Op::If { .. } | Op::Loop { .. })).count() != branches
    });
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

/// Many GPUs have none.
#[test]
fn code_in_32_bits_needs_no_64_bit_type() {
    let integers = ["tid().reverse_bits().saturating_mul(tid()) as f32"];
    let kernel = compile(&[&BRANCH_FREE[..], &ONE_BRANCH, &integers].concat().join(" + "));
    kernel.body.walk(&mut |inst| {
        let mut values = inst.results.clone();
        inst.op.operands(|value| values.push(value));
        assert!(values.iter().all(|&value| kernel.ty(value).size() <= 4), "{inst:?}");
    });
}
