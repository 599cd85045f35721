//! What is checked in a procedure before anything calls it, as `kernels!` does at build time.

use crate::{compile, refusal};

#[test]
fn mistakes_that_need_no_shapes_are_found_without_a_call() {
    for (body, words) in [
        ("*u = nxt;", "`nxt`"),
        ("let total = 0.0; total += 1.0;", "`total` is not mutable"),
        ("*load = 0.0;", "`load` is not mutable"),
        ("fill(&mut load, 1.0);", "`load` is not mutable"),
        ("fill(u);", "`fill` takes 2 arguments, not 1"),
        ("break;", "outside any loop"),
        ("for _ in 0..2 { let f = || { continue; }; }", "outside any loop"),
        ("'a: loop { break 'b; }", "no label `'b`"),
        ("u[tid()] = 1.0;", "a procedure has no thread"),
        ("let total = u.sum();", "write `sum(a)`"),
        ("*u = u.sqrtt();", "did you mean `sqrt`?"),
        ("*u = initial(u);", "only a scene's expression"),
        ("let x: Vec5 = 0.0;", "`Vec5`"),
        ("u + load = 1.0;", "cannot be assigned to"),
    ] {
        let message = refusal(&format!(
            "#[kernel] fn fill(a: &mut Array<f32>, x: f32) {{ a[tid()] = x; }}
            #[procedure] fn p(u: &mut Array<f32>, load: &Array<f32>) {{ {body} }}"
        ));
        assert!(message.contains(words), "{body}\n{message}");
    }
}

#[test]
fn a_procedure_stands_by_itself() {
    for (text, words) in [
        ("#[procedure] #[kernel] fn p() {}", "both a kernel and a procedure"),
        ("#[procedure(fast_math)] fn p() {}", "takes no options"),
        ("struct A { x: f32 } impl A { #[procedure] fn p(self) {} }", "a method cannot be a procedure"),
        ("#[procedure] fn p() {} fn f() { p() }", "cannot call"),
        ("#[procedure] fn p() {} fn apply<F>(f: F) { f() } #[kernel] fn k() { apply(p) }", "procedure"),
        ("#[kernel] fn k() { let text = format!(\"{}\", 1); }", "no `format!`"),
        ("fn f() -> i32 { _in_scope!(0, 1) }", "no macro"),
    ] {
        let message = refusal(text);
        assert!(message.contains(words), "{text}\n{message}");
    }
}

/// Built-ins are checked only when they are used, so the library is read here as a user's file.
#[test]
fn the_library_passes_the_same_checks() {
    let multigrid = include_str!("../../std/multigrid.rs").replace("use super::any_rank::", "// ");
    for text in [include_str!("../../std/integrators.rs"), &(multigrid + include_str!("../../std/any_rank.rs"))] {
        compile(text).unwrap_or_else(|error| panic!("{error}"));
    }
}
