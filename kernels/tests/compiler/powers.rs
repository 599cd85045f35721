//! `x**n` and `x^n`, which are no powers.

use crate::{compile, refusal};

/// Valid Rust. Names are reused for references and for values, so that a name alone decides nothing.
const ITEMS: &str = "
    use std::ops::Deref;
    type Borrowed<'a> = &'a f32;
    const N: f32 = 2.0;
    const R: &f32 = &2.0;
    struct Owner { n: f32 }
    struct View<'a> { n: &'a f32, own: f32 }
    struct Wrap<T>(T, f32);
    impl Owner {
        const K: &'static f32 = &2.0;
        fn new() -> Self { Self { n: 2.0 } }
        fn get(&self) -> &f32 { &self.n }
    }
    impl View<'_> { fn get(&self) -> f32 { self.own**self.n } }
    impl<T> Wrap<T> { fn inner(self) -> T { self.0 } }
    fn earlier(x: f32, n: &f32) -> f32 { x**n }
    fn first(list: &[f32; 2]) -> Borrowed<'_> { &list[0] }
    fn same<T>(value: T) -> T { value }
    fn through<T>(x: f32, r: T) -> f32 where T: Deref<Target = f32> { x**r }
    fn lend(f: impl Fn(&f32) -> f32) -> f32 { f(&2.0) }
    fn give(f: impl Fn(f32) -> f32) -> f32 { f(2.0) }
    fn pass<T>(value: T, f: impl Fn(T) -> f32) -> f32 { f(value) }";

const PARAMETERS: &str = "x: f32, n: f32, r: &f32, list: [f32; 2], owner: &Owner";

#[test]
fn two_stars_before_a_reference_are_a_product() {
    let bodies = [
        "x**r + x ** r + x**&n + x**R + x**Owner::K + x*(*r)",
        "let s = r; let t = &s; x**s + x***t + x**r as f32",
        "let mut m = n; let s = &mut m; x**s",
        "let s; s = &n; x**s",
        "let ref s = n; x**s",
        "let s: Borrowed = r; let t: (_, f32) = (r, n); x**s + x**t.0",
        "let (_, s) = &(x, n); let (.., t) = (x, x, r); let [u, _] = &list; x**s + x**t + x**u",
        "let Owner { n } = owner; x**n",
        "match r { n => x**n }",
        "let s = if x > 0.0 { r } else { &n }; let t = match 1 { 0 => panic!(), _ => r }; x**s + x**t",
        "let s = loop { break r }; let t = 'a: { loop { break 'a r } }; x**s + x**t",
        "for n in &list { return x**n; } x",
        "for (_, n) in list.iter().rev().enumerate() { return x**n; } x",
        "for n in [r, r] { return x**n + x**[r][0]; } x",
        "x**first(&list) + x**same(r) + x**owner.get() + x**Owner::new().get() + x**Owner::get(owner)",
        "let view = View { n: r, own: n }; x**view.n + x**Wrap(r, n).0 + x**Wrap(r, n).inner()",
        "fn local(r: &f32) -> &f32 { r } x**local(r)",
        "let f = |n: &f32| x**n; let g = || r; f(r) + x**g()",
        "lend(|n| x**n) + pass(r, |n| x**n)",
        "(2**(&3).max(&4)) as f32",
    ];
    for body in bodies {
        compile(&format!("{ITEMS} fn f({PARAMETERS}) -> f32 {{ {body} }}"))
            .unwrap_or_else(|error| panic!("{body}: {error}"));
    }
    compile("#[procedure] fn f(x: &mut Array<f32>, n: &mut f32) { for r in &[1.0] { *x = x**r + x**n; } }").unwrap();
}

#[track_caller]
fn assert_no_operator(text: &str) {
    let message = refusal(text);
    assert!(message.contains("there is no operator `**`") && message.contains("powi"), "{text}: {message}");
}

#[test]
fn two_stars_before_a_value_are_refused() {
    let bodies = [
        "x**2.0",
        "x ** 2 as f32",
        "x**n",
        "x**N",
        "x**-r",
        "x ** *r",
        "2.0 * x**(r + 1.0)",
        "x**r.abs()",
        "x**r.max(n)",
        "x**r.clone()",
        "x**list[0]",
        "x**owner.n",
        "let r = *r; x**r",
        "{ let n = r; } x**n",
        "let &s = r; x**s",
        "let (s, _) = (n, r); x**s",
        "let s = loop { break n }; x**s",
        "for r in list { return x**r; } x",
        "for &r in list.iter() { return x**r; } x",
        "for r in list.iter().copied() { return x**r; } x",
        "for (i, _) in list.iter().enumerate() { return x**i as f32; } x",
        "x**same(n)",
        "x**View { n: r, own: n }.get()",
        "x**View { n: r, own: n }.own",
        "x**Wrap(r, n).1",
        "give(|r| x**r)",
        "pass(n, |r| x**r)",
        "println!(\"{}\", x**n); x",
        "let many = [x; 2**3]; x",
    ];
    for body in bodies {
        assert_no_operator(&format!("{ITEMS} fn f({PARAMETERS}) -> f32 {{ {body} }}"));
    }
    for text in [
        "const EIGHT: i32 = 2**3;",
        "struct Many([f32; 2**3]);",
        "fn never_called<T>(x: T, n: T) -> T { x**n }",
        "fn outer<T>(x: T) { fn inner(x: f32) -> f32 { x**2.0 } }",
        "#[kernel] fn f(x: &mut Array<f32>, n: &Array<f32>) { x[0] = x[0]**n[0]; }",
        "#[procedure] fn f(x: &Array<f32>, n: f32) -> Array<f32> { x**n }",
        "#[procedure] fn f(x: &Array<f32>, n: &Array<f32>) -> Array<f32> { x**n }",
        "type Circle = (Circle, Circle); fn f<T>(x: T, n: Circle) -> T { x**n }",
    ] {
        assert_no_operator(text);
    }
}

#[test]
fn exclusive_or_of_floats_suggests_a_power() {
    for power in ["x^2", "x^2.0", "x^x", "2^x", "Vec3::ONE^2"] {
        let message = refusal(&format!("fn f(x: f32) {{ {power}; }}"));
        assert!(message.contains("`x.powi(2)` or `x.powf(0.5)`"), "{power}: {message}");
    }
}
