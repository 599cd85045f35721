//! Input that is far too large is refused before it costs anything, and a run that never ends can be stopped.
#![cfg(all(feature = "cli", unix))]

use crate::folder::{Folder, wait_until};

fn in_kernel(body: &str, items: &str) -> String {
    format!(
        "entities.e.a = {{ type = 'f32', shape = [1] }}\nstep = [{{ kernel = 'k' }}]
        source = '#[kernel] fn k(a: &mut Array<f32>) {{ let x = a[0]; {body} }} {items}'"
    )
}

#[track_caller]
fn assert_refused(folder: &Folder, scene: &str, words: &str) {
    folder.write("a.toml", scene);
    let message = folder.weft_under("-v 8000000", "run a.toml").says(2, &[words]).stderr;
    assert!(message.len() < 4000, "{}", &message[..4000]);
}

#[test]
fn texts_past_a_limit_are_refused() {
    let (nested, long) = (format!("{}x{}", "(".repeat(100_000), ")".repeat(100_000)), "x + ".repeat(200_000) + "x");
    let doubling = (0..40).map(|n| format!("fn f{n}(x: f32) -> f32 {{ f{0}(x) * f{0}(x + 1.0) }}", n + 1));
    let doubling = doubling.collect::<String>() + "fn f40(x: f32) -> f32 { x }";
    let folder = Folder::with(&[]);
    for scene in [
        in_kernel(&format!("a[0] = {nested};"), ""),
        in_kernel(&format!("a[0] = {long};"), ""),
        in_kernel("a[0] = f0(x);", &doubling),
        in_kernel("grow(x);", "fn grow<T>(x: T) { grow((x, x)) }"),
        format!("params = {{ x = 1.0, y = '{nested}' }}"),
        format!("params = {{ x = 1.0, y = '{long}' }}"),
        format!("source = '{doubling}'\nparams.y = 'f0(1.0)'"),
        "entities.e.a = { type = 'Matrix<f32, 100000, 100000>', shape = [1] }".into(),
    ] {
        assert_refused(&folder, &scene, "limit");
    }
    assert_refused(&folder, &format!("params.y = {}1{}", "[".repeat(100_000), "]".repeat(100_000)), "TOML");
    assert_refused(&folder, "params = { a = 'b + 1', b = 'a' }", "cycle");
}

#[test]
fn sizes_past_a_limit_are_refused() {
    let folder = Folder::with(&[
        (
            "a.ply",
            "ply\nformat binary_little_endian 1.0\nelement vertex 2000000000\nproperty float x\nend_header\nabcd",
        ),
        ("b.ply", "ply\nformat ascii 1.0\nelement vertex 2000000000\nproperty float x\nend_header\n1\n"),
    ]);
    let header = format!("{:<117}\n", "{'descr': '<f4', 'fortran_order': False, 'shape': (2000000000,), }");
    folder.write("a.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), b"abcd"].concat());
    folder.write("a.stl", [&[0; 80][..], &2_000_000_000_u32.to_le_bytes(), &[0; 50]].concat());
    for file in ["a.npy", "a.ply", "b.ply", "a.stl"] {
        assert_refused(&folder, &format!("entities.e.x = {{ type = 'f32', file = '{file}' }}"), file);
    }
    let cube = "[65536, 65536, 65536]";
    let launch = in_kernel("let (i, j, k) = tid3();", "").replace("'k' }", &format!("'k', over = {cube} }}"));
    assert_refused(&folder, &launch, "65536");
    assert_refused(&folder, &format!("entities.e.a = {{ type = 'f32', shape = {cube} }}"), "65536");
    assert_refused(&folder, "entities.e.a = { type = 'DMat4', shape = [2000000000] }", "memory");
}

#[test]
fn an_interrupt_stops_a_kernel_that_never_ends() {
    let scene = in_kernel("while a[0] >= 0.0 { a[0] += 1.0; }", "") + "\nsetup = [{ print = '1' }]";
    let folder = Folder::with(&[("a.toml", &scene)]);
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let mut child = folder.command("run a.toml").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    wait_until(|| !folder.read("log").is_empty());
    std::process::Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
}
