//! Whole messages, under snapshot. `INSTA_UPDATE=always cargo test` rewrites them.

use crate::{compile, refusal};

macro_rules! snapshots {
    ($($name:ident: $text:literal,)*) => {$(
        #[test]
        fn $name() {
            insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
                insta::assert_snapshot!(stringify!($name), refusal($text));
            });
        }
    )*};
}

snapshots! {
    unknown_function: "fn smoothstep(t: f32) -> f32 { t }\nfn ease(t: f32) -> f32 { smoothstap(t) }",
    unknown_method: "fn f(v: Vec3) -> f32 { v.lenght() }",
    unknown_method_of_few: "fn f(near: &HashGrid<f32, 3>, p: Vec3) { near.within(p, 1.0); }",
    unknown_variable: "fn f(velocity: f32) -> f32 { velocty }",
    missing_field: "struct Grain { mass: f32, radius: f32 }\nfn f(grain: Grain) -> f32 { grain.mas }",
    error_in_a_generic: "fn twice<T>(x: T) -> T {\n    x + x\n}\n#[kernel]\nfn k() {\n    twice(true);\n}",
    error_in_a_built_in: "#[kernel]\nfn k(a: &mut Array<Vec3>) {\n    a.atomic_add(0, Vec3::X);\n}",
    tied_overloads: "fn f<T>(a: T, b: f32) {}\nfn f<T>(a: f32, b: T) {}\nfn g() { f(1.0f32, 2.0f32) }",
    no_overload: "fn f(a: i32) {}\nfn f(a: f32) {}\nfn g() { f(true) }",
    mixed_numbers: "fn f(x: f32) -> f32 { x * 2 }",
    write_through_shared_array: "#[kernel]\nfn k(heights: &Array<f32>) {\n    heights[tid()] = 0.0;\n}",
    immutable_variable: "fn f() -> i32 { let n = 0; n += 1; n }",
    wrong_rank: "#[kernel]\nfn k(u: &mut Array2<f32>) { u[tid()] = 0.0; }",
    two_ranks: "#[kernel]\nfn k(u: &mut Array<i32>) {\n    u[tid()] = tid2().0;\n}",
    recursion: "fn f(n: i32) -> i32 { if n > 0 { f(n - 1) } else { 0 } }\n#[kernel]\nfn k(n: i32) { f(n); }",
    heap: "fn f() { let list: Vec<f32> = Vec::new(); }",
    closure_chosen_at_run_time: "fn f(c: bool) -> f32 {\n    let g = if c { |x| x + 1.0 } else { |x| x - 1.0 };\n    g(0.0)\n}",
    closure_in_an_array: "fn f() {\n    let g = |x: f32| x;\n    let all = [g; 2];\n}",
    closure_calls_itself: "fn f() {\n    let g = |again| again(again);\n    g(g);\n}",
    error_in_a_closure: "fn apply<F>(f: F) -> f32 {\n    f(Vec3::X)\n}\n#[kernel]\nfn k() {\n    apply(|v| v.lenght());\n}",
    enum_with_fields: "enum Shape { Point, Circle(f32) }",
    missing_variant: "enum Cell { Air, Water, Wall }\nfn f(c: Cell) -> i32 { match c { Cell::Air => 0, Cell::Wall => 1 } }",
    unknown_variant: "enum Cell { Air, Wall }\nfn f() -> Cell { Cell::Wal }",
    variant_not_imported: "enum Cell { Air, Wall }\nfn f(c: Cell) -> i32 { match c { Air => 0, _ => 1 } }",
    kernel_calls_a_procedure: "#[procedure]\nfn reset(u: &mut Array<f32>) { *u = 0.0; }\n#[kernel]\nfn k(u: &mut Array<f32>) { reset(u); }",
    procedure_writes_a_shared_array: "#[procedure]\nfn reset(u: &Array<f32>) {\n    *u = 0.0;\n}",
    unknown_function_in_a_procedure: "#[procedure]\nfn p(u: &Array<f32>) -> Array<f32> { zeros_lik(u) }",
    trait_definition: "trait Shape { fn area(self) -> f32; }",
    syntax_error: "fn f() { let x = ; }",
}

#[test]
fn what_rust_refuses_is_refused() {
    for (text, words) in [
        ("fn f(n: u8) -> i32 { match n { 0..=100 => 1, 102.. => 2 } }", "match no pattern"),
        ("fn f(c: bool) -> i32 { let x; if c { x = 1; } x }", "may have no value"),
        ("fn f() -> u8 { 256 }", "does not fit `u8`"),
        ("fn f(n: u32) -> u32 { -n }", "no `-` for `u32`"),
        ("fn f(x: f32) -> bool { x as bool }", "cannot be cast"),
        ("fn f(v: Vec3) -> Vec2 { v as Vec2 }", "cannot be cast"),
        ("fn f(c: bool) -> i32 { if c { 1 } }", "expected `()`"),
        ("fn f() { break; }", "in no loop"),
        ("fn f() { println!(\"{} {}\", 1); }", "needs more arguments"),
        ("struct A { a: A }", "contains itself"),
        ("struct A { x: f32 } fn f() -> A { A {} }", "lacks `x`"),
        ("const A: i32 = 1; const A: i32 = 2;", "defined twice"),
        ("enum E { A = 1, B = 0, C }", "`A` and `C` are both 1"),
        ("enum E { A } enum F { B, A } use {E::*, F::*}; fn f(f: F) { match f { A | B => {} } }", "more than one"),
        ("enum E { A, B } fn f(n: &mut i32, e: E) { match (n, e) { (_, E::A) => {} } }", "with `E::B`"),
        ("enum E { A, A }", "defined twice"),
        ("enum E {}", "at least one variant"),
        ("#[repr(u8)] enum E { A = 255, B }", "`B` is 256, which does not fit `u8`"),
        ("#[repr(f32)] enum E { A }", "one integer"),
        ("enum E { A = E::B as isize, B }", "contains itself"),
        ("enum E { A } use E::B;", "no `B` to import"),
        ("enum E { A } fn f() -> E { 0 as E }", "choose the variant with `match`"),
        ("enum E { A } fn f() -> E { E() }", "is an enum"),
        ("enum E { A } fn f() -> f32 { E::A as f32 }", "`as i32` first"),
        ("enum E { A } fn f() -> bool { E::A == 0 }", "an enum is no number"),
        ("enum E { A } enum F { A } fn f(e: E) { match e { F::A => {} } }", "expected `E`, found `F`"),
        ("enum E { A, B } fn f(e: E, c: bool) { match (c, e) { (_, E::A) | (true, _) => {} } }", "with `E::B`"),
        ("fn f() { let n = 0; let g = || n += 1; }", "not `mut`"),
        ("fn f() { let mut n = 0; let g = move || n += 1; }", "cannot change its copy of `n`"),
        ("fn f() { let n; let g = || n + 1; n = 1; }", "may have no value"),
        ("fn f() { loop { let g = || { break; }; } }", "in no loop"),
        ("fn f() { let g = |a, b| a + b; g(1); }", "takes 2 arguments, but is given 1"),
        ("fn g(h: impl Fn(f32) -> f32) {} fn f() { g(|x| x > 0.0) }", "expected `f32`, found `bool`"),
        ("fn g<H>(h: H) where H: Fn(f32) {} fn f() { g(|x: i32| {}) }", "expected `f32`, found `i32`"),
        ("fn f() { let n = 1; n(2); }", "not a function"),
        ("fn f() -> i32 { tid }", "call it with"),
        ("fn f() -> impl Fn() { || {} }", "cannot return a closure"),
        ("fn same<F>(f: F) -> F { f } #[kernel] fn k() { same(|| 1)(); }", "returns a closure"),
        ("#[kernel] fn k(f: impl Fn()) {}", "cannot give a kernel a closure"),
        ("#[kernel] fn k() { let mut g = || 1; g = g; }", "cannot be assigned"),
        ("#[kernel] fn k(c: bool) { let by = |n| move || n; (if c { by(1) } else { by(2) })(); }", "at run time"),
        ("fn run<F>(f: F) { f() } fn g() { run(|| g()) } #[kernel] fn k() { g() }", "no recursion"),
        ("mod absent;", "cannot read the module"),
        ("#[kernel] fn k(a: &Array<f32>, b: &Array<f32>, c: bool) { (if c { a } else { b })[0]; }", "at run time"),
    ] {
        assert!(refusal(text).contains(words), "`{text}` gave:\n{}", refusal(text));
    }
}

#[test]
fn positions_survive_a_byte_order_mark_crlf_and_other_scripts() {
    let message = refusal("\u{feff}// névé 水\r\nfn f() {\r\n    /* é */ oops();\r\n}\r\n");
    assert!(message.contains("test.rs:3:13"), "{message}");
}

#[test]
fn declared_instances_are_all_compiled() {
    let kernels =
        compile("#[kernel(instances(f32, Vec3))] fn clear<T>(a: &mut Array<T>) { a[tid()] = T::ZERO; }").unwrap();
    assert_eq!(kernels.iter().map(|kernel| &kernel.name[..]).collect::<Vec<_>>(), ["clear::<f32>", "clear::<Vec3>"]);
    let message = refusal("#[kernel(instances(Vec3, bool))] fn double<T>(a: &mut Array<T>) { a[0] = a[0] + a[0]; }");
    assert!(message.contains("double::<bool>"), "{message}");
}

#[test]
fn two_imported_constants_of_one_name_must_agree_in_a_constant_expression() {
    let text = |second: usize| {
        format!(
            "mod a {{ pub const N: usize = 3; }} mod b {{ pub const N: usize = {second}; }}
            use a::*; use b::*;
            fn f(list: [f32; N + 1]) {{}}"
        )
    };
    assert!(crate::compile(&text(3)).is_ok());
    assert!(crate::refusal(&text(4)).contains("imported from more than one place"));
}
