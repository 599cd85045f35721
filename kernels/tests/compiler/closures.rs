//! A closure leaves no trace in the code.

use weft_kernels::ir::Op;

use crate::compile;

/// How many loops, and how many instructions in all, a kernel with this body has.
fn size(body: &str) -> (usize, usize) {
    let text = format!(
        "fn repeat<F>(count: i32, mut f: F) {{ for k in 0..count {{ f(k); }} }}
        #[kernel] fn k(a: &mut Array<f32>, n: i32) {{ let width = 3; let mut sum = 0.0; {body} a[tid()] = sum; }}"
    );
    let mut loops = 0;
    let mut instructions = 0;
    compile(&text).unwrap()[0].body.walk(&mut |inst| {
        loops += usize::from(matches!(inst.op, Op::Loop { .. }));
        instructions += 1;
    });
    (loops, instructions)
}

#[test]
fn a_captured_constant_still_unrolls_a_loop() {
    let written_out = size("for k in 0..n { for j in 0..width { sum += a[k + j]; } }");
    assert_eq!(written_out.0, 1);
    assert_eq!(size("repeat(n, |k| for j in 0..width { sum += a[k + j]; });"), written_out);
}
