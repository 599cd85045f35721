//! Which loops wait for another thread.

use weft_kernels::passes::waiting_loops;

use crate::compile;

/// Whether the body's loops certainly wait, may wait, or do not.
#[track_caller]
fn expect(certainty: Option<bool>, bodies: &[&str]) {
    for body in bodies {
        let text =
            format!("#[kernel] fn k(a: &mut Array<i32>, x: &mut Array<f32>, n: i32) {{ let i = tid(); {body} }}");
        let kernel = &compile(&text).unwrap_or_else(|error| panic!("{error}"))[0];
        assert_eq!(waiting_loops(kernel).iter().map(|waiting| waiting.is_certain).max(), certainty, "{body}");
    }
}

#[test]
fn only_another_thread_can_end_these() {
    expect(
        Some(true),
        &[
            "while a.atomic_exchange(0, 1) != 0 {} x[0] *= 2.0; a[0] = 0;",
            "while a.atomic_exchange(i % n, 1) == 1 {} a.atomic_exchange(i % n, 0);",
            "loop { if a.atomic_compare_exchange(0, 0, i + 1) == 0 { break; } } a.atomic_exchange(0, 0);",
            "let ticket = a.atomic_add(0, 1); while a.atomic_add(1, 0) != ticket {} a[1] += 1;",
            "if i > 0 { while a[i - 1] == 0 {} } a[i] = 1;",
            "a[0] += 1; while a[0] < n { x[i] += 1.0; }",
        ],
    );
}

#[test]
fn these_are_in_doubt() {
    expect(
        Some(false),
        &[
            "loop { if a.atomic_exchange(0, 1) == 0 { x[0] *= 2.0; a.atomic_exchange(0, 0); break; } }",
            "for _ in 0..n { if a.atomic_compare_exchange(0, 0, 1) == 0 { break; } } a[0] = 0;",
            "let mut tries = 0; while a.atomic_exchange(0, 1) != 0 { tries += 1; assert!(tries < n); } a[0] = 0;",
            "loop { let free = a[0]; if free > 0 && a.atomic_compare_exchange(0, free, free - 1) == free { break; } } a[0] += 1;",
            "let mut k = 0; while a.atomic_exchange(k, 1) != 0 { k = (k + 1) % n; } a[k] = 0;",
            "while a.atomic_add(0, 1) != 0 { a[0] -= 1; } a[0] -= 1;",
            "loop { let s = a[0] & !1; if a.atomic_compare_exchange(0, s, s | 1) == s { break; } } a[0] += 1;",
            // Its own first write ends it.
            "while a.atomic_exchange(0, 1) != 1 {}",
        ],
    );
}

#[test]
fn retries_probes_walks_and_work_queues_do_not_wait() {
    expect(
        None,
        &[
            "loop { let old = a[0]; if a.atomic_compare_exchange(0, old, old * 3 + i) == old { break; } }",
            "let mut old = x[0]; while old < i as f32 {
                let seen = x.atomic_compare_exchange(0, old, i as f32);
                if seen == old { break; }
                old = seen;
            }",
            "loop { let old = x[0]; if old > 9.0 { break; }
                if x.atomic_compare_exchange(0, old, old + 1.0).to_bits() == old.to_bits() { break; } }",
            "let (mut old, mut done) = (a[0], false);
            while !done { let seen = a.atomic_compare_exchange(0, old, old + 2); done = seen == old; old = seen; }",
            "for key in i..i + n {
                let mut slot = key % n;
                loop { let was = a.atomic_compare_exchange(slot, -1, key); if was == -1 || was == key { break; } slot = (slot + 1) % n; }
                x[slot] += 1.0;
            }",
            "let mut slot = i % n; while a.atomic_compare_exchange(slot, -1, i) != -1 { slot = (slot + 1) % n; }",
            "let (mut p, mut q) = (i, i % n); loop {
                while a[p] != p { a[p] = a[a[p]]; p = a[p]; }
                while a[q] != q { q = a[q]; }
                if p == q || a.atomic_compare_exchange(p, p, q) == p { break; }
            }",
            "loop { let job = a.atomic_add(0, 1); if job >= n { break; } x[job] = 1.0; } a[1] += 1;",
            "while x[2 * i] < 9.0 { x[2 * i] += 1.0; }",
            "let mut k = 0; while a[0] == 0 && k < n { k += 1; if k == i { a[1] = 1; } }",
        ],
    );
}
