//! Texts that would overflow the stack, fill the memory or never finish are refused.

use crate::{compile, refusal};

fn in_kernel(body: &str) -> String {
    format!("#[kernel] fn k(a: &mut Array<f32>, x: f32) {{ {body} }}")
}

#[test]
fn past_a_limit_the_message_names_it() {
    let doubling = (0..40).map(|n| format!("fn f{n}(x: f32) -> f32 {{ f{0}(x) * f{0}(x + 1.0) }}", n + 1));
    let aliases = (0..60).map(|n| format!("type T{n} = (T{0}, T{0});", n + 1));
    let tuples = (0..60).map(|n| format!("let t{} = (t{n}, t{n});", n + 1));
    let closures = |count, body: &str| {
        let chain = (0..count).map(|n| format!("let c{} = |x| {};", n + 1, body.replace('c', &format!("c{n}"))));
        in_kernel(&format!("let c0 = |x| x; {} a[0] = c{count}(x);", chain.collect::<String>()))
    };
    for text in [
        closures(40, "c(x) * c(x + 1.0)"),
        closures(100, "c(x)"),
        closures(60, &format!("c(x){}", " + x".repeat(2000))),
        in_kernel(&format!("{}x;", "|| ".repeat(3000))),
        in_kernel("wrap(|| x);") + "fn wrap<F>(f: F) { wrap(|| f()) }",
        in_kernel(&format!("a[0] = {}x{};", "(".repeat(100_000), ")".repeat(100_000))),
        in_kernel(&format!("a[0] = x{};", " + x".repeat(200_000))),
        in_kernel(&format!("a[0] = {}x;", "- ".repeat(200_000))),
        in_kernel(&format!("let t: {}f32{};", "Foo<f32, ".repeat(50_000), ">".repeat(50_000))),
        in_kernel("let m = Matrix::<f32, 100000, 100000>::ZERO;"),
        in_kernel("let mut big = [[0.0f64; 256]; 256]; big[x as i32][0] = 1.0; a[0] = big[1][x as i32] as f32;"),
        in_kernel("a[0] = f0(x);") + &doubling.collect::<String>() + "fn f40(x: f32) -> f32 { x }",
        in_kernel("grow(x);") + "fn grow<T>(x: T) { grow((x,)) }",
        in_kernel("grow(x);") + "fn grow<T>(x: T) { grow((x, x)) }",
        in_kernel("let t: T0 = T0::ZERO;") + &aliases.collect::<String>() + "type T60 = f32;",
        in_kernel(&format!("let t0 = x; {}", tuples.collect::<String>())),
        "type A = B; type B = A; fn f(a: A) {}".into(),
        "const A: usize = B; const B: usize = A; fn f(a: [f32; A]) {}".into(),
    ] {
        let message = refusal(&text);
        assert!(message.lines().next().unwrap().contains("limit"), "{}", &message[..message.len().min(300)]);
    }
}

#[test]
fn long_but_reasonable_texts_compile() {
    let arms = (0..1000).map(|n| format!("{n} => x * {n}.0,"));
    for body in [
        format!("a[0] = x{};", " + x * 0.5".repeat(2000)),
        format!("a[0] = {}x{};", "(".repeat(100), ")".repeat(100)),
        format!("let mut y = x; {} a[0] = y;", "y = y * x + 1.0;".repeat(10_000)),
        format!("const TABLE: [f32; 5000] = [{}]; a[0] = TABLE[x as i32];", "0.5, 1.5, ".repeat(2500)),
        format!("a[0] = match x as i32 {{ {} _ => 0.0 }};", arms.collect::<String>()),
    ] {
        assert_eq!(compile(&in_kernel(&body)).map(|kernels| kernels.len()).map_err(|error| error.message), Ok(1));
    }
}
