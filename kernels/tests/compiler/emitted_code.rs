//! Each of these keeps a gain in speed, by the shape of the code.

use weft_kernels::emit::llvm::{Isa, Target, emit, slow_lines};
use weft_kernels::ir::{Kernel, Op};
use weft_kernels::passes::fuse;

use crate::compile;

/// The LLVM text of the body that runs the inside of each row, on AVX-512 and on AVX2.
fn interiors(text: &str) -> [String; 2] {
    let kernel = &compile(text).unwrap()[0];
    let shape = &[2048, 2048, 64][..kernel.rank.unwrap().into()];
    [(16, Isa::Avx512), (8, Isa::Avx2)].map(|(lanes, isa)| {
        let module = emit(kernel, Target::new(lanes, isa, kernel, shape)).text;
        module.split("; interior body").nth(1).unwrap().split("; general body").next().unwrap().to_owned()
    })
}

#[track_caller]
fn assert_lacks(text: &str, words: &[&str]) {
    for (body, word) in interiors(text).iter().flat_map(|body| words.iter().map(move |word| (body, word))) {
        assert!(!body.contains(word), "`{word}` in the interior of `{text}`:\n{body}");
    }
}

#[track_caller]
fn assert_has(text: &str, word: &str) {
    let [body, _] = interiors(text);
    assert!(body.contains(word), "no `{word}` in the interior of `{text}`:\n{body}");
}

fn count(kernel: &Kernel, test: impl Fn(&Op) -> bool) -> usize {
    let mut count = 0;
    kernel.body.walk(&mut |inst| count += usize::from(test(&inst.op)));
    count
}

/// Gathers, loads of one lane at a time, masks and bounds checks.
const SLOW: [&str; 4] = ["masked", "volatile", "extractelement", "%report"];

#[test]
fn stencils_have_plain_loads_and_no_checks_inside() {
    for neighbour in [
        "u[[i, (j - 1).max(0)]] + u[[(i + 1).min(n - 1), (j + 1).clamp(0, n - 1)]]",
        "u[[i, (j - 1).rem_euclid(n)]] + u[[i, (j + 1) & (n - 1)]] + u[[i, (j + 1) & 2047]]",
        "u[[i, if j == 0 { n - 1 } else { j - 1 }]] + u[[i, if j + 1 >= n { j + 1 - n } else { j + 1 }]]",
        "if j > 0 && j < n - 1 { u[[i, j - 1]] + u[[i, j + 1]] } else { 0.0 }",
    ] {
        let text = format!(
            "#[kernel] fn k(u: &Array2<f32>, v: &mut Array2<f32>) {{
                let ((i, j), n) = (tid2(), u.dim(1));
                v[[i, j]] = {neighbour};
            }}"
        );
        // The test of a divisor for zero stays, and is the same for the whole launch.
        assert_lacks(&text, if neighbour.contains("rem_euclid") { &SLOW[..3] } else { &SLOW });
    }
    let flat = "#[kernel] fn k(u: &Array2<f32>, v: &mut Array<f32>, n: i32) { v[tid()] = u[[tid() / n, tid() % n]]; }";
    assert_lacks(flat, &SLOW[..3]);
    let deep = "#[kernel] fn k(u: &Array3<f32>, v: &mut Array3<f32>) {
        let (i, j, k) = tid3();
        v[[i, j, k]] = u[[(i - 1).max(0), j, k]] + u[[i, j, (k + 1).min(u.dim(2) - 1)]];
    }";
    assert_lacks(deep, &SLOW);
}

#[test]
fn sums_that_overlap_along_a_row_are_combined_or_wait_for_the_end_of_the_run() {
    let kernel = |second: &str| {
        format!(
            "#[kernel] fn k(u: &Array2<f32>, v: &mut Array2<f32>) {{
                let (i, j) = tid2();
                v[[i, j]] += u[[i, j]];
                v[[{second}]] -= u[[i, j]];
            }}"
        )
    };
    assert_has(&kernel("i, (j - 1).max(0)"), "shufflevector");
    assert_lacks(&kernel("i, (j - 1).max(0)"), &["%scratch", "masked", "volatile", "%report"]);
    assert_has(&kernel("i, (j - 5).max(0)"), "%scratch");
    assert_lacks(&kernel("i, (j - 5).max(0)"), &SLOW);
    assert_lacks(&kernel("i + 1, j"), &["%scratch"]);
}

#[test]
fn a_sum_to_one_element_stays_in_a_register_until_the_end_of_the_run() {
    for body in interiors("#[kernel] fn k(u: &Array<f32>, total: &mut Array<f32>) { total[0] += u[tid()]; }") {
        let (each_vector, after) = body.split_once("br i1").unwrap();
        assert!(!each_vector.contains("<1 x float>") && after.contains("<1 x float>"), "{body}");
    }
}

#[test]
fn vector_and_matrix_elements_are_shuffled() {
    for ty in ["Vec2", "Vec3", "DVec3", "Mat2", "Mat3"] {
        assert_lacks(
            &format!("#[kernel] fn k(a: &mut Array<{ty}>, b: &Array<{ty}>) {{ a[tid()] += b[tid()]; }}"),
            &SLOW,
        );
    }
}

#[test]
fn a_loop_that_all_threads_walk_alike_stays_scalar_and_widens() {
    let text = "#[kernel(fast_math)] fn k(x: &Array<f32>, y: &mut Array<f32>) {
        for j in 0..x.len() { y[tid()] += 1.0 / (x[j] + x[tid()]).sqrt(); }
    }";
    assert_lacks(text, &["masked", "fdiv", "llvm.sqrt"]);
    assert_has(text, "rsqrt14");
    assert_has(text, "<64 x float>");
}

#[test]
fn scattered_elements_load_whole_and_sum_without_atomics() {
    let text =
        "#[kernel] fn k(to: &Array<i32>, x: &Array<Vec3>, y: &mut Array<Vec3>) {\n y[to[tid()]] += x[to[tid()]]; }";
    assert_lacks(text, &["gather", "scatter", "atomicrmw", "cmpxchg"]);
    assert_has(text, "llvm.masked.load.v4f32");
    let notes: Vec<_> =
        slow_lines(&compile(text).unwrap()[0]).into_iter().map(|(place, note)| (place.line(), note)).collect();
    assert_eq!(notes, [(2, "gathers from `x`".into()), (2, "scatters to `y`".into())]);
}

#[test]
fn fast_math_joins_a_threads_sums_into_one_element() {
    for (attribute, sums) in [("kernel", 6), ("kernel(fast_math)", 4)] {
        let text = format!(
            "#[{attribute}] fn k(to: &Array<IVec4>, x: &Array<Mat3>, y: &mut Array<Vec3>) {{
                for c in 0..3 {{ y[to[tid()][c]] += x[tid()].col(c); y[to[tid()].w] -= x[tid()].col(c); }}
            }}"
        );
        assert_eq!(count(&compile(&text).unwrap()[0], |op| matches!(op, Op::Accumulate(..))), sums);
    }
}

#[test]
fn large_launches_prefetch_each_array_once() {
    let text = "#[kernel] fn k(u: &Array2<f32>, v: &mut Array2<f32>) {
        let (i, j) = tid2();
        v[[i, j]] = u[[(i - 1).max(0), j]] + u[[i, j]];
    }";
    assert_eq!(interiors(text)[0].matches("llvm.prefetch").count(), 2);
}

#[test]
fn many_streams_prefetch_less_far_on_avx2() {
    let planes = |count: usize| {
        interiors(&format!(
            "#[kernel] fn k(u: &Array3<f32>, v: &mut Array2<f32>) {{
                let (i, j) = tid2();
                for q in 0..{count} {{ v[[i, j]] += u[[q, i, j]]; }}
            }}"
        ))
    };
    assert_eq!(planes(2).map(|body| body.contains("i64 2048")), [true, true]);
    assert_eq!(
        planes(9).map(|body| (body.contains("i64 2048"), body.contains("i64 256"))),
        [(true, false), (false, true)]
    );
}

#[test]
fn code_without_loops_runs_two_vectors_on_avx2_unless_it_has_matrices() {
    for (element, is_doubled) in [("f32", true), ("Vec3", true), ("Mat3", false)] {
        let text = format!("#[kernel] fn k(x: &mut Array<{element}>) {{ x[tid()] *= 3.0; }}");
        assert_eq!(interiors(&text)[1].contains("fmul <16 x float>"), is_doubled, "{element}");
    }
}

#[test]
fn short_loops_over_tables_leave_no_loop_and_no_local_array() {
    let text = "const STEP: [i32; 9] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
    #[kernel] fn k(a: &Array<f32>, b: &mut Array<f32>) {
        let mut near = [0.0; 9];
        for q in 0..9 { near[q] = a[tid() + STEP[q]]; }
        for q in 0..9 { b[tid()] += near[8 - q]; }
    }";
    let kernel = &compile(text).unwrap()[0];
    assert_eq!(count(kernel, |op| matches!(op, Op::Loop { .. } | Op::LocalLoad(..) | Op::Accumulate(..))), 0);
}

#[test]
fn merged_kernels_load_and_store_each_element_once() {
    let kernels = compile(
        "#[kernel] fn kick(v: &mut Array<Vec3>) { v[tid()] *= 0.5; }
         #[kernel] fn drift(x: &mut Array<Vec3>, v: &Array<Vec3>) { x[tid()] += v[tid()]; }
         #[kernel] fn stop(x: &mut Array<Vec3>) { if x[tid()].y < 0.0 { x[tid()].y = 0.0; } }",
    );
    let kernels = kernels.unwrap();
    let (merged, keys) = fuse(&[(&kernels[0], &[7]), (&kernels[1], &[3, 7]), (&kernels[2], &[3])]);
    assert_eq!((count(&merged, |op| matches!(op, Op::Load(_))), keys), (2, vec![7, 3]));
    assert_eq!(count(&merged, |op| matches!(op, Op::Store(..) | Op::If { .. })), 2);
    assert_eq!(weft_kernels::ir::validate(&merged), Ok(()));
}

#[test]
fn fast_math_is_decided_in_the_ir_and_leaves_llvm_no_choice() {
    let text = "#[kernel(fast_math)] fn k(x: &Array<Vec3>, y: &mut Array<f32>, mass: f32) {
        let (p, square) = (x[tid()], x[tid()].length_squared());
        y[tid()] = p.x / mass - mass / (square * square.sqrt()) * p.y;
    }";
    let kernel = &compile(text).unwrap()[0];
    assert_eq!(count(kernel, |op| matches!(op, Op::MulAdd(..))), 3);
    assert_eq!(count(kernel, Op::is_estimate), 1);
    assert_lacks(text, &["contract", "arcp", "nsz", "fdiv"]);
}
