//! Signatures that leave part of a type out, which the body and the caller each infer.

use weft_kernels::{Argument, Program, Scalar, Snippet, Source, Template, Type};

use crate::{compile, refusal};

/// In each, `OUTSIDE` is the float that a caller has, and the function itself takes `f32`.
const CALLS: [&str; 7] = [
    "fn re(z: Complex) -> f32 { z.re } #[kernel] fn k(z: Complex<OUTSIDE>) { re(z); }",
    "fn same(x: _) -> f32 { x } #[kernel] fn k(x: OUTSIDE) { same(x); }",
    "fn one() -> _ { 1.0f32 } #[kernel] fn k(a: &mut Array<OUTSIDE>) { a[0] = one(); }",
    "fn fill(a: &mut Array<_>) { a[0] = 1.0f32; } #[kernel] fn k(a: &mut Array<OUTSIDE>) { fill(a); }",
    "type Z = Complex; fn clear(z: &mut Z) { z.re = 0.0f32; } #[kernel] fn k(mut z: Complex<OUTSIDE>) { clear(&mut z); }",
    "const ONE: _ = 1.0f32; #[kernel] fn k(a: &mut Array<OUTSIDE>) { a[0] = ONE; }",
    "struct P { x: f32 } impl Mul<OUTSIDE> for P { type Output = P; fn mul(self, k: _) -> P { P { x: k } } }
     #[kernel] fn k(mut p: P, k: OUTSIDE) { p *= k; }",
];

fn assert_names_both(message: &str) {
    assert!(["is left out", "f32", "f64"].iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_function_must_agree_with_its_callers() {
    for text in CALLS {
        compile(&text.replace("OUTSIDE", "f32")).unwrap_or_else(|error| panic!("{error}"));
        assert_names_both(&refusal(&text.replace("OUTSIDE", "f64")));
    }
}

#[test]
fn a_kernel_must_agree_with_its_default_instance() {
    for parameter in ["z: &Array<Complex>", "z: [Complex<_>; 1]"] {
        let text = |ty: &str| format!("#[kernel] fn k({parameter}, out: &mut Array<{ty}>) {{ out[0] = z[0].re; }}");
        compile(&text("f32")).unwrap();
        assert_names_both(&refusal(&text("f64")));
    }
}

#[test]
fn a_kernel_must_agree_with_the_arrays_that_it_is_given() {
    let text = "#[kernel] fn k(a: &mut Array<_>) { a[tid()] = 1.0f64; }";
    let program = Program::parse(&[Source::new("test.rs", text)], &|_| Err(std::io::ErrorKind::NotFound.into()));
    let template = program.unwrap().kernels(&Snippet::standalone("name", "k")).unwrap().remove(0);
    let launch = |element| {
        let arguments = [Argument::Array(Type::Scalar(element), 1)];
        Template::instantiate(&[(&template, &arguments)]).unwrap().1.compile(false)
    };
    assert_eq!(launch(Scalar::F64).unwrap().params[0].element, Type::Scalar(Scalar::F64));
    assert_names_both(&launch(Scalar::F32).unwrap_err().to_string());
}
