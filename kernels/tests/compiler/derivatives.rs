//! Derivatives inside a kernel: how large their code is, and what is refused.

use weft_kernels::ir::{Kernel, Op};

use crate::{compile, refusal};

fn kernel(body: &str) -> String {
    format!("#[kernel] fn k(out: &mut Array<f32>, a: &Array<f32>, n: i32) {{\n{body}\n}}")
}

fn size(body: &str) -> usize {
    compile(&kernel(body)).unwrap_or_else(|error| panic!("{error}"))[0].body.size()
}

fn has_loop(kernel: &Kernel) -> bool {
    kernel.body.any(&|op| matches!(op, Op::Loop { .. }))
}

#[test]
fn a_tetrahedrons_code_stays_in_proportion_to_that_by_hand() {
    let source = include_str!("../../../tests/bench/derivatives/neo_hookean.rs");
    let kernels = compile(&format!("type T = f32;\n{source}")).unwrap();
    let [gradient, gradient_by_hand, hessian, hessian_by_hand] = [0, 1, 2, 3].map(|k| kernels[k].body.size());
    assert!(gradient * 100 <= gradient_by_hand * 115, "{gradient} operations, and {gradient_by_hand} by hand");
    assert!(hessian <= hessian_by_hand * 3, "{hessian} operations, and {hessian_by_hand} by hand");
    assert!(!kernels.iter().any(|kernel| has_loop(kernel)));
}

/// Forward mode would copy the loop's body for each variable, or run it for each.
#[test]
fn gradients_go_back_through_sums_and_through_loops_of_constant_length() {
    for statement in ["for j in 0..n { e += term(j); }", "for j in 0..100 { e = e * a[j] + term(j).sin(); }"] {
        let function = format!(
            "type V = Vector<f32, 24>;
            let f = |x: V| {{ let term = |j: i32| (x * a[j]).length(); let mut e = 0.0; {statement} e }};
            let mut x = V::ZERO;
            for k in 0..24 {{ x[k] = a[k]; }}"
        );
        let body = format!("{function} out[0] = gradient(f, x).element_sum();");
        let mut depth = 0;
        compile(&kernel(&body)).unwrap()[0].body.walk(&mut |inst| {
            if let Op::Loop { body, .. } = &inst.op {
                depth = depth.max(1 + usize::from(body.any(&|op| matches!(op, Op::Loop { .. }))));
            }
        });
        assert_eq!(depth, 1, "{statement}");
        assert!(size(&body) < 4 * size(&format!("{function} out[0] = f(x);")), "{statement}");
    }
}

#[test]
fn a_large_hessian_is_a_loop_over_its_columns() {
    for len in [50, 170] {
        let body = format!(
            "let mut x = [0.0; {len}];
            for k in 0..{len} {{ x[k] = a[k]; }}
            let f = |x: [f32; {len}]| {{ let mut e = 0.0; for k in 1..n {{ e += (x[k] * x[k - 1]).exp(); }} e }};
            out[0] = hessian(f, x)[[n, n]];"
        );
        assert!(size(&body) < 500 + 12 * len, "{} operations for {len} floats", size(&body));
    }
}

#[test]
fn nesting_stays_small() {
    let body = "let f = |p: Vec4| (p.x * p.y).sin() * p.length().ln();
        out[0] = hessian(|p| hessian(f, p).trace(), Vec4::new(a[0], a[1], a[2], a[3])).trace();";
    assert!(size(body) < 10_000, "{} operations", size(body));
}

#[test]
fn what_has_no_derivative_is_refused_at_its_line() {
    for (body, line, words) in [
        ("gradient(|x| {\nout[0] = x; x }, a[0]);", 3, "cannot write to `out`"),
        ("gradient(|x| {\nout[0] += 1.0; x }, a[0]);", 3, "cannot write to `out`"),
        ("hessian(|x|\nout.atomic_add(0, x), a[0]);", 3, "cannot do an atomic operation on `out`"),
        ("gradient(|x: f32|\nf32::from_bits(x.to_bits() + 1), a[0]);", 3, "the bits of a float have no derivative"),
        ("let mut calls = 0;\ngradient(|x| { calls += 1; x }, a[0]);", 3, "cannot change a variable that it captures"),
        ("let mut seen = [0.0; 20];\ngradient(|x| { seen[n] = x; x }, a[0]);", 3, "cannot change a variable"),
        ("gradient(|p: Vec2| p, Vec2::X);", 2, "`jacobian` takes a function that gives several"),
        ("jacobian(|x: f32| x > 0.0, a[0]);", 2, "`bool`, which has no floats"),
        ("jacobian(|k: i32| k as f32, n);", 2, "`i32` is not made of any"),
        ("gradient(|x: (f32, f64)| x.0, (1.0, 2.0));", 2, "all `f32` or all `f64`"),
        ("gradient(|x: f16| x, 1.0);", 2, "all `f32` or all `f64`"),
        ("gradient(a[0] * a[0], a[0]);", 2, "`gradient` takes a function, but is given `f32`"),
        ("gradient(|x| sum(x), a);", 2, "`sum` takes whole arrays"),
        ("hessian(|x| hessian(|x|\ngradient(f32::sin, x), x)[[0, 0]], a[0]);", 3, "than the limit of 4"),
        ("hessian(|x: [f32; 300]| x[n], [a[0]; 300]);", 2, "more scalars than the limit"),
    ] {
        let error = refusal(&kernel(body));
        assert!(error.contains(words) && error.contains(&format!("--> test.rs:{line}:")), "{error}");
    }
}
