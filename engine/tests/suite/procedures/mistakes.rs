//! Messages, faults and limits.

use weft::{Device, Error, Scene};

use crate::support::devices;

const KERNELS: &str = "#[kernel] fn shift(out: &mut Array<f32>, a: &Array<f32>) { out[tid()] = a[tid() + 1]; }
#[procedure] fn clear(a: &mut Array<f32>, like: &Array<f32>) { *a = 0.0 * like; }";

fn failure(source: &str, entry: &str, device: &Device) -> Error {
    let text = format!(
        "source = '''\n{source}\n{KERNELS}\n'''\nparams = {{ n = 3, rate = 0.5 }}\nstep = [{entry}]\n\
         entities.rod = {{ u = {{ type = 'f32', values = [1, 2, 3] }}, v = {{ type = 'f32', shape = [4] }} }}"
    );
    let outcome = Scene::parse("scene.toml", &text).and_then(|scene| scene.run(device));
    outcome.err().unwrap_or_else(|| panic!("this should fail:\n{text}"))
}

#[track_caller]
fn assert_says(error: &Error, status: u8, words: &[&str]) {
    assert!(
        error.exit_status() == status && words.iter().all(|word| error.to_string().contains(word)),
        "{words:?}\n{error}"
    );
}

#[test]
fn a_mistake_in_a_body_is_refused_at_its_line() {
    for (body, words) in [
        ("*u = u + v;", "the shapes [3] and [4] differ"),
        ("*u = v;", "keeps its shape"),
        ("*u = u > 0.0;", "expected `f32`"),
        ("if u > 0.0 { *u = 0.0; }", "`all(..)` or `any(..)`"),
        ("while max(u) { }", "expected `bool`"),
        ("shift(u, u);", "one of them is `&mut`"),
        ("shift(u, &u);", "one of them is `&mut`"),
        ("clear(u, u);", "one of them is `&mut`"),
        ("shift(v, u);", "`v` is written here, but is not mutable"),
        ("shift(u + 1.0, v);", "is not mutable"),
        ("shift(u, 1.0);", "takes an array"),
        ("shift(u, v as f64);", "is given `&Array<f64>`"),
        ("shift(u, v).over([2, 2]);", "calls `tid()`"),
        ("clear(u, v).over([2]);", "only the call of a kernel"),
        ("clear(u, max(v));", "is given `f32`"),
        ("let f = |a, b| a + b; *u = f(u);", "takes 2 arguments, not 1"),
        ("let f = if u[0] > 0.0 { |x| x } else { |x| -x };", "cannot be chosen at run time"),
        ("let x; if u[0] > 0.0 { x = 1.0; } *u = x;", "may have no value"),
        ("let mut a = u; if u[0] > 0.0 { a = zeros::<f32>([2, 2]); }", "number of axes"),
        ("let mut k = 1; swap(u, &mut k);", "cannot swap"),
        ("for x in 0.0..1.0 { }", "a range takes integers"),
        ("u[u > 0.0] = 1.0;", "one index"),
        ("fn first(a: &mut Array<f32>) { a[0] = 1.0; } first(u);", "only a kernel can call it"),
        ("for k in 0..2 { *u += sum(v, axis = k); }", "there is no axis 1"),
        ("max(u)", "expected no value"),
    ] {
        let source = format!("#[procedure] fn p(u: &mut Array<f32>, v: &Array<f32>) {{\n{body}\n}}");
        assert_says(&failure(&source, "{ call = 'p' }", &Device::portable()), 2, &[words, body, "in `p`, called at"]);
    }
}

#[test]
fn a_mistake_in_an_entry_says_what_to_do() {
    let source = "#[procedure] fn count(n: &mut f32) { *n += 1.0; }\n#[procedure] fn both(u: &Array<f32>) -> (f32, f32) { (min(u), max(u)) }";
    for (entry, words) in [
        ("{ call = 'claer' }", "did you mean `clear`?"),
        ("{ call = 'shift' }", "launch it with `kernel`"),
        ("{ kernel = 'clear' }", "run it with `call`"),
        ("{ call = 'clear' }", "`rod` lacks `a`"),
        ("{ call = 'clear', args = { a = 'u', like = 'u' } }", "one of them is `&mut`"),
        ("{ call = 'clear', args = { a = 'u + 1.0', like = 'u' } }", "must be an entity's array"),
        ("{ call = 'clear', args = { a = 'u', lik = 'u' } }", "did you mean `like`?"),
        ("{ call = 'clear', args = { a = 'u', like = 'u * 2.0' }, into = 'rate' }", "gives no result"),
        ("{ call = 'both', into = ['rate', 'rate', 'rate'] }", "gives 2 results"),
        ("{ call = 'both', into = ['rate', 'step'] }", "`step` is counted"),
        ("{ call = 'both', over = [2] }", "`over`"),
        ("{ call = 'count' }", "decimal point"),
        ("{ call = 'count', args = { n = 'rate * 2.0' } }", "must be a parameter"),
        ("{ call = 'count', args = { n = 'step' } }", "`step` is counted"),
        ("{ print = 'clear(u, u * 2.0)' }", "an entry of its own"),
    ] {
        assert_says(&failure(source, entry, &Device::portable()), 2, &[words]);
    }
}

#[test]
fn a_fault_names_its_line_and_the_calls() {
    for (statement, cause, place) in [
        ("shift(u, u * 2.0); 0.0", "out of bounds", "scene.toml:10:"),
        ("u[n + u[0] as i32] = 0.0; 0.0", "out of bounds", "scene.toml:3:"),
        ("u[n]", "out of bounds", "scene.toml:3:"),
        ("assert!(max(u) < 2.0, \"up to {:.1}\", max(u)); 0.0", "up to 3.0", "scene.toml:3:"),
        ("assert!(u.len() > n, \"only {}\", u.len()); 0.0", "only 3", "scene.toml:3:"),
        ("for k in 0..5 { u[0] += sum(slice(u, [k], [k + 1])); } 0.0", "out of bounds", "scene.toml:3:"),
        ("max(filter(u, u > 5.0))", "nothing to compare", "scene.toml:3:"),
    ] {
        let source = format!(
            "#[procedure] fn inner_call(u: &mut Array<f32>, n: i32) -> f32 {{\n{statement}\n}}\n\
             #[procedure] fn apply<F>(f: F) -> f32 {{ f() + 1.0 }}\n\
             #[procedure] fn outer_call(u: &mut Array<f32>, n: i32) -> f32 {{\n\
             for _ in 0..n {{ *u += 0.0; }}\napply(|| inner_call(u, n))\n}}"
        );
        for device in devices() {
            let calls =
                ["`inner_call`, called at scene.toml:8:10", "a closure, called at scene.toml:5:", "`outer_call`"];
            let error = failure(&source, "{ call = 'outer_call', into = 'rate' }", &device);
            assert_says(&error, 1, &[&[cause, place], &calls[..]].concat());
        }
    }
}

#[test]
fn an_assertion_that_always_fails_is_a_fault_in_an_expression_too() {
    let source = "#[procedure] fn checked(u: &Array<f32>) -> Array<f32> { assert_eq!(u.len(), 7); u }";
    let error = failure(source, "{ set = 'u', to = 'u + checked(u)' }", &Device::portable());
    assert_says(&error, 1, &["left is 3, right is 7", "`checked`"]);
}

#[test]
fn recursion_must_end_on_what_is_known_before_the_run() {
    let source = "#[procedure] fn down(n: i32) { if n > 0 { down(n - 1); } }
        #[procedure] fn deeper(u: &Array<f32>, n: i32) { if max(u) > 0.0 { deeper(u - 1.0, n + 1); } }
        #[procedure] fn ping(u: &Array<f32>) { pong(u); }
        #[procedure] fn pong(u: &Array<f32>) { if u[0] > 0.0 { ping(u); } }";
    for (entries, words) in [
        ("{ call = 'down' }, { set = 'n', to = 2 }", "`down` recurses with the same shapes and constants"),
        ("{ call = 'deeper' }", "`deeper` recurses more than 128 calls deep"),
        ("{ call = 'ping' }", "`ping` recurses"),
    ] {
        assert_says(&failure(source, entries, &Device::portable()), 2, &[words, "parameters that nothing sets"]);
    }
}

#[test]
fn past_a_limit_it_is_refused() {
    let chain = |body: &dyn Fn(String) -> String, count: usize| {
        let procedure = |k| {
            format!("#[procedure] fn p{k}(u: &Array<f32>) -> Array<f32> {{ {} }}\n", body(format!("p{}(u)", k + 1)))
        };
        (0..count).map(procedure).collect::<String>()
            + &format!("#[procedure] fn p{count}(u: &Array<f32>) -> Array<f32> {{ u }}")
    };
    for (source, words) in [
        (chain(&|next| format!("let a = {next}; {} u", "let a = (a, a); ".repeat(40)), 1), "256 parts"),
        (chain(&|next| format!("let a = {next}[0]; {} u", "let a = [a, a]; ".repeat(40)), 1), "limit of 65536"),
        (chain(&|next| next, 200), "128 calls within each other"),
        (chain(&|next| format!("{next}; {next}"), 40), "20000 calls"),
        (chain(&|next| format!("{}{next}; {} u", "loop { ".repeat(30), "}".repeat(30)), 10), "200 branches and loops"),
        (
            chain(&|next| format!("{}{next}{}", "{ ".repeat(100), " }".repeat(100)), 100),
            "6000 expressions within each other",
        ),
        (chain(&|next| format!("{next}; {} {next}", "u; ".repeat(1000)), 12), "500000 expressions"),
    ] {
        assert_says(&failure(&source, "{ call = 'p0' }", &Device::portable()), 2, &[words]);
    }
}
