//! `Device::sanitizer`, which is `weft run --sanitize`.

use weft::{Device, ErrorKind, Scene, SceneTests};

use crate::support::{in_repository, scenes_apart_from};

/// The body starts on line 3. `a` is 0 to 3, and `b` is zeros.
fn sanitize(body: &str) -> Option<String> {
    let scene = format!(
        "source = '''\n#[kernel] fn k(b: &mut Array<Vec2>, a: &Array<f32>) {{ let i = tid();\n{body}\n}}'''\n\
         entities.e = {{ a = {{ type = 'f32', values = [0, 1, 2, 3] }}, b = {{ type = 'Vec2', like = 'a' }} }}\n\
         step = [{{ kernel = 'k' }}]"
    );
    let error = Scene::parse("a.toml", &scene).unwrap().run(&Device::sanitizer()).err()?;
    assert_eq!(error.kind(), ErrorKind::Fault, "{error}");
    Some(error.to_string())
}

#[track_caller]
fn reports(body: &str, words: &[&str]) {
    let message = sanitize(body).unwrap_or_else(|| panic!("nothing found in {body}"));
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_race_names_both_threads_and_lines() {
    reports(
        "let x = b[(i + 1) % 4].x;\nb[i].x = x;",
        &["`b[1]`", "thread 0 reads it on line 3", "thread 1 writes it on line 4"],
    );
    reports("b[i / 2].y = a[i];", &["`b[0]`", "thread 0 writes", "thread 1 writes"]);
    reports(
        "b[0].x += 1.0;\nif i == 3 { b[i].y = b[0].x; }",
        &["thread 0 updates it on line 3", "thread 3 reads it on line 4"],
    );
    reports("b[0].x *= 2.0;", &["data race"]);
}

#[test]
fn the_first_nan_or_infinity_names_its_line() {
    reports("let x = (1.5 - a[i]).sqrt();\nb[i].x = x + 1.0;", &["a NaN", "a.toml:3", "thread 2"]);
    reports("let x = 1.0 / (a[i] - 1.0);\nb[i].x = x.min(5.0);", &["an infinity", "a.toml:3", "thread 1"]);
    reports("b[i].x = a[i].ln();", &["-inf", "thread 0"]);
    reports("b[i].x = (a[i] - 9.0).powf(0.5);", &["a NaN"]);
    reports("b[i].x = (a[i] * 50.0).exp();", &["an infinity", "thread 2"]);
    reports("b[i] = Vec2::splat(a[i]).normalize();", &["thread 0"]);
    reports("b[0].x += 2e38;", &["an infinity", "thread 1"]);
    reports("b[i].x = (a[i] / a[i]) as i32 as f32;", &["a NaN"]);
    reports("b[i + 1].x = 1.0;", &["out of bounds", "thread 3"]);
}

#[test]
fn sound_kernels_pass() {
    for body in [
        "b[0] += Vec2::ONE; b[1].x -= a[i];",
        "b[i].x = 1.0; b[(i + 1) % 4].y = 2.0;",
        "b[i].x = if a[i] > 0.0 { 2.0 * (1.0 / a[i]) } else { 0.0 };",
        "if a[i] > 0.0 && 1.0 / a[i] > 0.4 { b[i].x = 1.0; }",
        "b[i] = Vec2::splat(a[i]).normalize_or_zero();",
        "let mut best = f32::INFINITY; for j in 0..i { best = best.min(a[j]); } b[i].x = best + 1.0;",
        "let x = a[i]; b[i].x = x.powf(1.5) + x.cbrt() + x.atan2(x) + (x * 1e30).asinh() + x.hypot(x) + x.sinh();",
    ] {
        assert_eq!(sanitize(body), None, "{body}");
    }
}

#[test]
fn it_computes_what_the_other_devices_do() -> weft::Result<()> {
    // These run tens of millions of threads, which the sanitizer takes one at a time.
    let large = ["earliest_step_faults", "many_steps_in_one_sweep", "reductions"];
    let mut scenes = scenes_apart_from("tests/conformance/systems", &large);
    scenes.extend(scenes_apart_from("tests/acceptance/arrays", &large));
    scenes.push(in_repository("tests/acceptance/errors/out_of_bounds.toml"));
    SceneTests::find(&scenes)?.on(Device::sanitizer()).run(|text| print!("{text}"))?.into_result()
}
