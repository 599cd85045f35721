//! One launch: control, memory and types.

use super::{devices, expect, expect_differences, gradient, refusal};

/// A kernel over `a = [1, 2, 4]` and `out = [0, 0, 0]`, with `n = 3` and `p = 0.5`.
fn launch(body: &str, over: usize) -> String {
    format!(
        "source = '''\n#[kernel] fn k(a: &mut Array<f32>, out: &mut Array<f32>, n: i32, p: f32) {{\n{body}\n}}'''
        params = {{ n = 3, p = 0.5 }}
        entities.e = {{ a = {{ type = 'f32', values = [1, 2, 4] }}, out = {{ type = 'f32', shape = [3] }} }}
        step = [{{ kernel = 'k', over = [{over}] }}]"
    )
}

#[test]
fn the_square_of_a_sum_in_a_run_time_loop() {
    let body = "let mut s = 0.0; for j in 0..a.len() { s += a[j]; } out[0] = s * s;";
    expect(&launch(body, 1), "out[0]", &[("e.a", &[14.0; 3])]);
}

#[test]
fn a_product_in_a_loop_needs_each_earlier_value() {
    let body = "let mut s = p; for j in 0..n { s *= a[j]; } out[0] = s;";
    expect(&launch(body, 1), "out[0]", &[("a", &[4.0, 2.0, 1.0]), ("p", &[8.0])]);
}

#[test]
fn closures_that_read_and_change_what_they_capture() {
    // p (a0 p)(a1 p)(a2 p) = 8 p^4
    let body = "fn each(n: i32, mut f: impl FnMut(i32)) { for j in 0..n { f(j); } }
        let mut s = p;
        let scaled = |j| a[j] * p;
        each(n, |j| s *= scaled(j));
        out[0] = s;";
    expect(&launch(body, 1), "out[0]", &[("a", &[0.5, 0.25, 0.125]), ("p", &[4.0])]);
}

#[test]
fn threads_leave_loops_at_different_passes() {
    // 1 never grows, 2 is squared once the skipped pass is over and then again, and 4 once.
    let body = "let mut s = a[tid()];
        for j in 0..10 * n { if j == 0 || s == 1.0 { continue; } s = s * s; if s > 10.0 { break; } }
        out[tid()] = s;";
    expect(&launch(body, 3), "sum(out)", &[("a", &[1.0, 32.0, 8.0])]);
}

#[test]
fn an_element_that_is_overwritten_in_a_loop() {
    expect(&launch("for _ in 1..n { a[tid()] = a[tid()] * a[tid()]; }", 3), "sum(a)", &[("a", &[4.0, 32.0, 256.0])]);
}

#[test]
fn one_thread_sweeps_an_array_in_place() {
    // The running product: a + ab + abc.
    expect(&launch("for j in 1..n { a[j] *= a[j - 1]; }", 1), "sum(a)", &[("a", &[11.0, 5.0, 2.0])]);
}

#[test]
fn gathers_and_scattered_sums() {
    let body = "let i = tid(); out[i / 2] += a[2 - i] * a[0]; out.atomic_add(2, a[i] * p);";
    expect(&launch(body, 3), "out[0] + 10.0 * out[1] + 100.0 * out[2]", &[("a", &[76.0, 51.0, 51.0]), ("p", &[700.0])]);
}

#[test]
fn threads_that_store_one_value_count_once() {
    expect(&launch("out[0] = p * a[1];", 100), "out[0]", &[("p", &[2.0]), ("a", &[0.0, 0.5, 0.0])]);
}

#[test]
fn what_is_discarded_adds_nothing() {
    let body = "let i = tid(); let wild = (a[i] - 2.0).sqrt() * (1.0 / (a[i] - 1.0)).ln();
        out[i] = wild; a[i] = if i > 5 { wild } else { a[i] * 3.0 + Vec2::splat(a[i] - a[i]).length() };";
    expect(&launch(body, 3), "sum(a) + 0.0 * out[2]", &[("a", &[3.0; 3])]);
}

#[test]
fn a_parameter_sums_a_million_threads_accurately() {
    let text = "source = '#[kernel] fn k(u: &mut Array<f32>, p: f32, q: &Array<f32>) { u[tid()] *= p + q[0]; }'
        params.p = 2.0
        entities.e = { u = { type = 'f32', shape = [1000000], fill = 0.1 }, q = { type = 'f32', shape = [1] } }
        step = [{ kernel = 'k' }]";
    expect(text, "sum(u)", &[("p", &[1e5]), ("q", &[1e5])]);
}

#[test]
fn one_array_bound_twice() {
    let text = "source = '#[kernel] fn k(out: &mut Array<f32>, a: &Array<f32>, b: &Array<f32>) { out[tid()] = a[tid()] * b[1 - tid()]; }'
        entities.e = { a = { type = 'f32', values = [3, 5] }, out = { type = 'f32', like = 'a' } }
        step = [{ kernel = 'k', args = { b = 'a' } }]";
    expect(text, "sum(out)", &[("a", &[10.0, 6.0])]);
}

#[test]
fn local_arrays_structs_and_nested_loops_over_two_axes() {
    let text = "source = '''
        struct Body { tag: u8, mass: f64, spin: DMat2, path: [DVec2; 3] }
        #[kernel]
        fn fill(body: &mut Array2<Body>, x: [f64; 4]) {
            let (i, j) = tid2();
            body[[i, j]].mass = x[(i + j) % 4];
            body[[i, j]].spin = DMat2::from_cols_array(x);
            for k in 0..body.dim(0) { body[[i, j]].path[k] = DVec2::new(x[k], x[3] * j as f64); }
        }
        #[kernel]
        fn mix(body: &Array2<Body>, out: &mut Array2<f64>) {
            let (i, j) = tid2();
            let mut table = [0.5; 20];
            let mut k = 0;
            while k < 3 + j {
                let other = body[[(i + k) % 3, j]];
                'inner: for m in 0..k + i {
                    let turned = other.spin * body[[i, m % 2]].path[m % 3];
                    if m == 4 { break 'inner; }
                    table[(7 * k + m) % 20] = (table[(k + m) % 20] * turned.x).sin() + other.mass * turned.y;
                }
                k += 1;
            }
            for m in 0..20 + j - j { out[[i, j]] += table[m] * table[(m + i) % 20]; }
        }'''
        params.x = [0.0, 0.0, 0.0, 0.0]
        entities.e = { body = { type = 'Body', shape = [3, 5] }, out = { type = 'f64', like = 'body' } }
        step = [{ kernel = 'fill' }, { kernel = 'mix' }]";
    expect_differences(text, "sum(out)", &[0.3, -0.7, 0.2, 0.4], &devices(), 1e-7);
}

#[test]
fn the_derivative_by_a_struct_has_its_fields() {
    let text = "source = '''
        struct Spring { count: i32, stiffness: f32, rest: f64 }
        #[kernel] fn k(out: &mut Array<f64>, s: Spring) { out[0] = s.count as f64 * s.stiffness as f64 * s.rest; }'''
        params.s = { type = 'Spring', value = { count = 2, stiffness = 3.0, rest = 5.0 } }
        entities.e.out = { type = 'f64', shape = [1] }
        step = [{ kernel = 'k' }]";
    for device in devices() {
        let found = gradient(text, &device, "out[0]", &["s"]).unwrap().derivatives[0].1.to_string();
        assert_eq!(found, "Spring { count: 0, stiffness: 10, rest: 6 }");
    }
}

#[test]
fn what_has_no_derivative_is_refused_with_its_line() {
    let refused = |body: &str, words: &str| refusal(&launch(body, 3), "sum(out)", "a", &["scene.toml:3:", words]);
    refused("out[tid()] = f32::from_bits(a[tid()].to_bits() + 1);", "bits of a float");
    refused("out.atomic_max(0, a[tid()]);", "atomic operation");
    let counted = "source = '''\n\n#[kernel] fn k(a: &Array<f32>, out: &mut Array<f32>, used: &mut Array<i32>) { out[used.atomic_add(0, 1)] = a[tid()]; }'''
        entities.e = { a = { type = 'f32', shape = [2] }, out = { type = 'f32', shape = [2] }, used = { type = 'i32', shape = [1] } }
        step = [{ kernel = 'k' }]";
    refusal(counted, "out[0]", "a", &["scene.toml:3:", "order of the threads"]);
}

#[test]
fn what_the_result_does_not_need_is_not_refused() {
    let body = "out.atomic_max(0, f32::from_bits(p.to_bits())); if a[tid()].to_bits() > 0 { a[tid()] *= p; }";
    expect(&launch(body, 3), "sum(a)", &[("p", &[7.0])]);
}

#[test]
fn flags_may_be_set_beside_the_floats_that_have_a_derivative() {
    let text = r#"source = '''
        struct Cell { heat: f32, flags: u32 }
        #[kernel] fn warm(cells: &mut Array<Cell>, x: &Array<f32>) {
            let i = tid();
            cells[i / 2].flags |= 1 << i;
            if cells[i / 2].flags >> i & 1 == 1 { cells[i / 2].heat += x[i] * x[i]; }
        }
        '''
        entities.all = { cells = { type = "Cell", shape = [2] }, x = { type = "f32", values = [1, 2, 3, 4] } }
        step = [{ kernel = "warm", over = "x" }]"#;
    expect(text, "sum(cells.heat)", &[("x", &[2.0, 4.0, 6.0, 8.0])]);
}
