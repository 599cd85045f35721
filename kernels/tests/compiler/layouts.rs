//! Each way of laying threads out in lanes is taken for its kind of code, on AVX-512 and on AVX2.

use weft_kernels::emit::llvm::{Isa, Target, emit};
use weft_kernels::ir::{Binary, Op, Unary};
use weft_kernels::passes::{better_axis_order, faults_repeat};

use crate::compile;

const LONG_ROWS: [usize; 2] = [2048, 2048];

fn kernel(attribute: &str, body: &str) -> String {
    format!(
        "#[{attribute}] fn k(u: &Array2<f32>, v: &mut Array2<f32>, w: &mut Array<f32>, to: &Array<i32>, n: i32) {{ {body} }}"
    )
}

fn plain(body: &str) -> String {
    kernel("kernel", &format!("let (i, j) = tid2(); {body}"))
}

fn modules(text: &str, shape: &[usize]) -> [String; 2] {
    let kernel = &compile(text).unwrap()[0];
    [(16, Isa::Avx512), (8, Isa::Avx2)].map(|(lanes, isa)| emit(kernel, Target::new(lanes, isa, kernel, shape)).text)
}

/// The code from a comment up to the end of its loop, which is where the count of lanes is next compared.
fn loops(text: &str, shape: &[usize], comment: &str) -> [String; 2] {
    modules(text, shape).map(|module| {
        let (_, rest) =
            module.split_once(&format!("; {comment}\n")).unwrap_or_else(|| panic!("no {comment} in `{text}`"));
        rest.split("icmp ult i64").next().unwrap().to_owned()
    })
}

#[track_caller]
fn assert_lacks(bodies: &[String], words: &[&str]) {
    for (body, word) in bodies.iter().flat_map(|body| words.iter().map(move |word| (body, word))) {
        assert!(!body.contains(word), "`{word}` in\n{body}");
    }
}

/// Loads of one lane at a time, masks, bounds checks and divisions.
const SLOW: [&str; 4] = ["volatile", "masked", "%report", "div <"];

#[test]
fn short_rows_run_as_one_long_row_whatever_their_edges() {
    for neighbour in [
        "j",
        "(j - 1).rem_euclid(u.dim(1))",
        "(j + n - 4) % n",
        "(j + 2).clamp(0, n - 1)",
        "if j == 0 { n - 1 } else { j - 1 }",
        "n - 1 - (n - 1 - (j + 1).abs()).abs()",
    ] {
        let text = plain(&format!("v[[i, j]] = u[[(i + 1) % u.dim(0), j]] + u[[i, {neighbour}]];"));
        [32, 100].iter().for_each(|&row| assert_lacks(&loops(&text, &[4096, row], "packed body"), &SLOW));
        assert_lacks(&modules(&text, &LONG_ROWS), &["packed body"]);
    }
    assert_lacks(&loops(&plain("v[[i, j]] = u[[i, j]];"), &[4096, 3], "packed body"), &SLOW);
}

#[test]
fn regular_indices_load_whole_vectors() {
    for index in ["n - 1 - j", "j / 2", "(j + 1) / 2", "(j >> 2) + 1", "(j - 1).abs()", "j + to[0]"] {
        assert_lacks(&loops(&plain(&format!("v[[i, j]] = u[[i, {index}]];")), &LONG_ROWS, "interior body"), &SLOW[..3]);
    }
    assert_lacks(&loops(&plain("v[[i, n - 1 - j]] = u[[i, j]];"), &LONG_ROWS, "interior body"), &SLOW);
    let columns = kernel("kernel", "for c in 0..3 { v[[tid(), c]] += u[[tid(), c]] * u[[tid(), 0]]; }");
    assert_lacks(&loops(&columns, &[4096], "interior body"), &SLOW);
}

#[test]
fn a_radius_from_the_run_has_a_pass_with_plain_loads() {
    let text =
        plain("let mut s = 0.0; for d in -n..=n { s += u[[i, (j + d).clamp(0, u.dim(1) - 1)]]; } v[[i, j]] = s;");
    for module in modules(&text, &LONG_ROWS) {
        let (_, iteration) = module.split_once("; regular iteration").unwrap();
        assert_lacks(&[iteration.split("fadd").next().unwrap().to_owned()], &SLOW);
    }
}

#[test]
fn a_loop_along_a_row_has_a_pass_in_each_lane_if_that_rounds_as_allowed() {
    let is_wide = |attribute: &str, body: &str| {
        let each = modules(&kernel(attribute, &format!("let i = tid(); {body}")), &[4096])
            .map(|it| it.contains("; iterations side by side"));
        assert_eq!(each[0], each[1], "{body}");
        each[0]
    };
    assert!(is_wide("kernel", "for j in 0..n { v[[i, j]] = 2.0 * u[[i, j]]; }"));
    for sum in [
        "let mut s = 0.0; for j in 0..n { s += u[[i, j]]; } w[i] = s;",
        "for j in 0..n { if u[[i, j]] > 0.0 { w[i] += u[[i, j]]; } }",
        "let mut s = 0.0; let mut k = to[i]; while k < to[i + 1] { s += (u[[0, k]] * u[[1, to[k]]]).exp(); k += 1; } w[i] = s;",
    ] {
        assert!(is_wide("kernel(fast_math)", sum) && !is_wide("kernel", sum), "{sum}");
    }
    assert!(!is_wide("kernel(fast_math)", "for j in 1..n { v[[i, j]] += v[[i, j - 1]]; }"));
    assert!(!is_wide("kernel(fast_math)", "let mut s = 0.0; for j in 0..n { s += u[[j, i]]; } w[i] = s;"));
}

#[test]
fn a_light_sparse_row_stays_scalar_and_checks_only_what_it_gathers() {
    let text = kernel(
        "kernel",
        "let mut s = 0.0; for k in to[tid()]..to[tid() + 1] { s += u[[0, k]] * u[[1, to[k]]]; } w[tid()] = s;",
    );
    for iteration in loops(&text, &[4096], "iterations one by one") {
        assert!(iteration.matches("!prof !1").count() == 1 && !iteration.contains("volatile"), "{iteration}");
    }
}

#[test]
fn axes_follow_the_arrays_unless_a_fault_could_show_it() {
    let order = |body: &str| better_axis_order(&compile(&plain(body)).unwrap()[0]);
    assert_eq!(order("v[[j, i]] = u[[j, (i + 1) % n]];"), Some(vec![1, 0]));
    assert_eq!(order("w[j * n + i] = 1.0; "), None, "threads may meet");
    assert_eq!(order("v[[i, j]] = u[[j, i]];"), None);
    let feeds_back = "v[[j, i]] = u[[j, v[[j, i]] as i32]];";
    assert!(order(feeds_back).is_none() && !faults_repeat(&compile(&plain(feeds_back)).unwrap()[0]));
}

#[test]
fn updates_of_one_cell_are_combined_first() {
    for update in ["w.atomic_max(0, u[[i, j]]);", "if u[[i, j]] > 0.0 { w.atomic_min(1, u[[i, j]]); w2[0] += 1; }"] {
        let text = plain(update).replace("n: i32", "w2: &mut Array<i32>");
        assert_lacks(&loops(&text, &LONG_ROWS, "interior body"), &["atomic", "cmpxchg", "store float"]);
    }
    let tickets = plain("v[[i, j]] = w2.atomic_add(0, 1) as f32;").replace("n: i32", "w2: &mut Array<i32>");
    assert_lacks(&loops(&tickets, &LONG_ROWS, "interior body"), &["volatile"]);
}

#[test]
fn a_sum_over_an_interior_is_atomic_only_if_threads_meet() {
    let is_atomic = |also: &str| {
        let text = plain(&format!("v[[i + 1, j + n]] += v[[0, 0]] * u[[i, j]]; {also}"));
        modules(&text, &LONG_ROWS).map(|module| module.contains("cmpxchg"))
    };
    assert_eq!([is_atomic(""), is_atomic("v[[i, j]] += 1.0;")], [[false; 2], [true; 2]]);
}

#[test]
fn a_red_black_sweep_stores_one_vector_late() {
    let sweep = |array: &str| {
        plain(&format!("if (i + j) % 2 == n {{ v[[i, j]] = {array}[[i, j - 1]] + {array}[[i, j + 1]]; }}"))
    };
    assert!(modules(&sweep("v"), &LONG_ROWS).iter().all(|module| module.contains("; delayed store")));
    assert_lacks(&modules(&sweep("u"), &LONG_ROWS), &["; delayed store"]);
}

#[test]
fn the_corners_of_a_cell_share_their_positions_and_load_in_pairs() {
    let corners = |high: &str| {
        let text = format!(
            "let (a, b) = (to[tid()], to[tid()] >> 8); w[tid()] = u[[a, b]] + u[[a, {high}]] + u[[a + 1, b]] + u[[a + 1, {high}]];"
        );
        loops(&kernel("kernel", &text), &[4096], "interior body")
    };
    for body in corners("b + 1") {
        assert!(body.contains("load <2 x float>") && !body.contains("load <1 x float>"), "{body}");
    }
    assert!(corners("(b + 1).min(n)").iter().all(|body| body.contains("load <2 x float>")));
}

#[test]
fn the_processor_decides_between_a_gather_and_a_load_for_each_lane() {
    let kernel = &compile(&kernel("kernel", "w[tid()] = u[[0, to[tid()]]];")).unwrap()[0];
    for has_fast_gather in [false, true] {
        let text = emit(kernel, Target { has_fast_gather, ..Target::new(16, Isa::Avx512, kernel, &[4096]) }).text;
        assert_eq!([text.contains("masked.gather"), !text.contains("volatile")], [has_fast_gather; 2]);
    }
}

#[test]
fn vector_elements_are_added_as_they_lie_in_memory() {
    let text = "#[kernel] fn k(x: &mut Array<Vec3>, v: &Array<Vec3>, dt: f32) { x[tid()] += v[tid()] * dt; }";
    for body in loops(text, &[4096], "interior body") {
        let mut stored = body.lines().filter_map(|line| {
            line.trim().strip_prefix("store <")?.split([' ', ',']).find(|word| word.starts_with('%'))
        });
        assert!(body.contains("store <") && stored.all(|value| body.contains(&format!("{value} = fadd"))), "{body}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn fast_math_estimates_divisions_only_where_the_divider_is_the_limit() {
    let estimates = |attribute: &str, value: &str| {
        let text = kernel(attribute, &format!("let x = w[tid()]; w[tid()] = {value};"));
        compile(&text).unwrap()[0].body.any(&|op| matches!(op, Op::Unary(Unary::Recip, _)))
    };
    let fraction = "1.0 / (x + 2.0 / (x + 3.0 / (x + 4.0 / x)))";
    assert!(estimates("kernel(fast_math)", fraction) && !estimates("kernel", fraction));
    assert!(!estimates("kernel(fast_math)", "(x.exp() + x.sin()) / x"));
}

#[test]
fn the_last_vector_of_a_row_overlaps_if_a_thread_may_run_twice() {
    let overlaps =
        |body: &str| modules(&plain(body), &[64, 1001]).map(|it| it.contains("; the last vector may overlap"));
    for body in ["v[[i, j]] = u[[i, j + 1]];", "v[[i + 4, j + 4]] = u[[i, j]] - v[[i + 4, j + 4]];"] {
        assert_eq!(overlaps(body), [true; 2], "{body}");
    }
    for body in [
        "w[0] += u[[i, j]];",
        "v[[i, j]] = v[[i, j + 1]];",
        "v[[i, j]] = u[[i, v[[i, j]] as i32]];",
        "assert!(v[[i, j]] > 0.0); v[[i, j]] = 0.0;",
        "while v[[i, j]] != 1.0 { v[[i, j]] *= 0.5; } v[[i, j]] = 3.0;",
    ] {
        assert_eq!(overlaps(body), [false; 2], "{body}");
    }
}

#[test]
fn a_gather_of_vectors_reads_its_indices_in_place_and_needs_no_masks_on_avx2() {
    let body = |table: &str, after: &str| {
        let text = format!(
            "#[kernel] fn k(x: &Array<Vec3>, to: {table}, y: &mut Array<f32>) {{ y[tid()] = x[to[tid()]].length(); {after} }}"
        );
        let [_, avx2] = loops(&text, &[4096], "interior body");
        avx2
    };
    let gather = body("&Array<i32>", "");
    assert!(gather.contains("; a lane has the last element") && gather.contains("load <4 x float>"), "{gather}");
    assert_lacks(&[gather], &["masked", "store <8 x i64>"]);
    // Indices that may change after their check are read once.
    assert!(body("&mut Array<i32>", "to[0] = 1;").contains("store <8 x i64>"));
}

#[test]
fn fast_math_divides_once_for_several_powers_of_a_number() {
    let divisions = |attribute: &str| {
        let text = kernel(attribute, "let x = w[tid()]; w[tid()] = u[[0, 0]] / (x * x * x) + u[[0, 1]] / x;");
        let mut count = 0;
        compile(&text).unwrap()[0].body.walk(&mut |inst| {
            count += i32::from(matches!(inst.op, Op::Binary(Binary::Div, ..) | Op::Unary(Unary::Recip, _)));
        });
        count
    };
    assert_eq!([divisions("kernel"), divisions("kernel(fast_math)")], [2, 1]);
}
