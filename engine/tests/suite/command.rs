//! The `weft` command, from outside.
#![cfg(feature = "cli")]

use std::process::Stdio;

use serde_json::json;
use weft::Array;

use crate::folder::Folder;

const TANK: &str = r#"
steps = 4
params.rate = 0.5
entities.tank = { level = { type = "Vec2", shape = [3] }, label = { type = "String", values = ["a"] } }
step = [{ set = "tank.level", to = "level + rate" }]
finish = [{ print = "level[0].x" }]
check = [{ name = "full", value = "level[0].x", equals = 2 }, { that = "step > 0" }]
"#;

#[test]
fn run_prints_then_reports_and_dumps() {
    let folder = Folder::with(&[("tank.toml", TANK)]);
    let outcome = folder.weft("run tank.toml --json --device portable --threads 1 --out out --dump a/b").says(0, &[]);
    assert_eq!((outcome.stdout.lines().next(), outcome.stdout.lines().count()), (Some("2"), 2));
    let report = outcome.report();
    assert_eq!(json!([report["device"], report["backend"], report["steps"]]), json!(["portable", "portable", 4]));
    assert_eq!(report["checks"], json!([{ "name": "full", "passed": true }, { "name": "step > 0", "passed": true }]));
    assert!(report["compile_seconds"].is_f64() && report["step_seconds"].is_f64());
    let dump = folder.0.path().join("a/b");
    assert_eq!(Array::<f32>::load_npy(dump.join("tank.level.npy")).unwrap(), Array::filled([3, 2], 2.0).unwrap());
    assert_eq!(dump.read_dir().unwrap().count(), 1, "strings are not dumped");
}

#[test]
fn a_failed_check_still_reports() {
    let folder = Folder::with(&[("tank.toml", TANK)]);
    let outcome = folder.weft("run tank.toml --json --steps 3 --set rate=2").says(1, &["expected 2, found 6"]);
    let report = outcome.report();
    assert_eq!(
        json!([report["steps"], report["checks"][0]["passed"], report["checks"][1]["passed"]]),
        json!([3, false, true])
    );
}

#[test]
fn nothing_is_dumped_after_a_fault() {
    let scene = "entities.a.u = { type = 'i32', shape = [2] }\nstep = [{ set = 'a.u', to = '1 / u' }]";
    let folder = Folder::with(&[("fault.toml", scene)]);
    folder.weft("run fault.toml --dump out").says(1, &["zero"]);
    assert_eq!(folder.0.path().join("out").read_dir().unwrap().count(), 0);
}

#[test]
fn bad_input_has_status_2() {
    let deep = format!("params.a = {}", "[".repeat(100_000));
    let escape = "entities.'../up'.u = { type = 'u8', shape = [1] }";
    let folder =
        Folder::with(&[("tank.toml", TANK), ("bad.toml", "\nsteps = = 1"), ("deep.toml", &deep), ("up.toml", escape)]);
    let cases: [(&str, &[&str]); 12] = [
        ("run absent.toml", &["cannot read `absent.toml`"]),
        ("run bad.toml", &["bad.toml:2:", "steps = = 1"]),
        ("run deep.toml", &["not valid TOML"]),
        ("run up.toml --dump out", &["../up"]),
        ("run tank.toml --set rat=1", &["did you mean `rate`"]),
        ("run tank.toml --set rate", &["NAME=VALUE"]),
        ("run tank.toml --set rate=nothing", &["`nothing`"]),
        ("run tank.toml --threads 0", &["--threads"]),
        ("run tank.toml --device all", &["portable"]),
        ("run tank.toml --dump tank.toml/out", &["cannot write"]),
        ("test absent", &["cannot read `absent`"]),
        ("test tank.toml --set rat=1", &["did you mean `rate`"]),
    ];
    for (arguments, words) in cases {
        assert_eq!(folder.weft(arguments).says(2, words).stdout, "", "{arguments}");
    }
}

#[test]
fn a_lost_remainder_draws_a_warning() {
    let scene = "params.n = 4\nentities.a.u = { type = 'f32', shape = [1], fill = '1 / n' }";
    Folder::with(&[("a.toml", scene)]).weft("run a.toml").says(0, &["warning", "1 / n"]);
}

#[test]
fn check_compiles_and_runs_nothing() {
    let late = "check = [{ that = 'missing > 0' }]";
    let folder = Folder::with(&[("tank.toml", TANK), ("late.toml", late)]);
    assert_eq!(folder.weft("check tank.toml").says(0, &["valid"]).stdout, "");
    folder.weft("check late.toml").says(2, &["`missing`", "late.toml:1:"]);
}

#[test]
fn the_gpu_runs_or_has_status_3() {
    let folder = Folder::with(&[("tank.toml", TANK)]);
    let is_absent = folder.weft("devices").says(0, &["cpu", "portable", "gpu"]).stdout.contains("absent");
    folder.weft("run tank.toml --device gpu").says(if is_absent { 3 } else { 0 }, &[]);
    let totals = if is_absent { "2 passed; 0 failed; 1 ignored" } else { "3 passed; 0 failed; 0 ignored" };
    folder.weft("test . --device all").says(0, &[totals]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with(&[("loud.toml", "steps = 30_000\nstep = [{ print = 'step' }]")]);
    for arguments in ["run loud.toml --json", "test loud.toml"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(arguments);
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).stdin(Stdio::null()).status();
        assert_eq!(status.unwrap().code(), Some(0));
    }
}

#[test]
fn the_profile_has_a_row_for_each_system() {
    let outcome = Folder::with(&[("tank.toml", TANK)]).weft("run tank.toml --profile").says(0, &["share", "bytes/s"]);
    assert!(outcome.stderr.lines().any(|line| line.contains("level") && line.contains(" 4 ") && line.contains('%')));
}

#[test]
fn the_profile_names_the_lines_that_gather() {
    let scene = "source = '''\n#[kernel] fn pick(a: &mut Array<i32>, b: &Array<i32>) {\n a[tid()] = b[a[tid()]];\n}'''
        entities.data = { a = { type = 'i32', shape = [64] }, b = { type = 'i32', like = 'a' } }
        step = [{ kernel = 'pick' }]";
    Folder::with(&[("pick.toml", scene)]).weft("run pick.toml --profile").says(0, &["pick.toml:3:13 gathers from `b`"]);
}

#[test]
fn test_reports_as_cargo_does() {
    let folder = Folder::with(&[
        ("all/deep/tank.toml", TANK),
        ("all/Cargo.toml", "[package]"),
        ("all/a<&.toml", "check = [{ name = \"<b>\\u0001\", that = 'false' }]"),
    ]);
    let words = ["running 2 tests", "tank.toml ... ok", "a<&.toml ... FAILED", "result: FAILED. 1 passed; 1 failed"];
    folder.weft("test all --junit out.xml").says(1, &words);
    let xml = std::fs::read_to_string(folder.0.path().join("out.xml")).unwrap();
    assert!(xml.contains(r#"tests="2" failures="1""#) && xml.contains("a&lt;&amp;.toml"), "{xml}");
    assert!(xml.contains("&lt;b&gt;") && !xml.contains('\u{1}'), "{xml}");
    folder.weft("test all --filter tank").says(0, &["result: ok. 1 passed", "1 filtered out"]);
    folder.weft("test all --filter tank --steps 1 --set rate=2").says(0, &["1 passed"]);
}

#[test]
fn an_unmet_expectation_fails() {
    let cases = [
        ("expect.status = 1", "expected to fail"),
        ("stpes = 1\nexpect.status = 1", "expected status 1, found 2"),
        ("stpes = 1\nexpect = { status = 2, message = 'unknown zebra' }", "lacks \"zebra\""),
        ("step = [{ print = '1' }]\nexpect.printed = ['1', '2']", "differs on line 2"),
        ("expect.staus = 2", "did you mean `status`"),
    ];
    for (scene, cause) in cases {
        Folder::with(&[("zebra.toml", scene)]).weft("test zebra.toml").says(1, &[cause]);
    }
}

#[test]
fn compare_finds_the_first_difference() {
    // Only a device that compiles can fuse the multiplication, and so keep the product's rounding error.
    let scene = r#"
        source = '''
            #[kernel(fast_math)]
            fn error(x: &mut Array<f32>, y: &Array<f32>) { x[tid()] = x[tid()] * x[tid()] - y[tid()]; }
        '''
        entities.data.x = { type = "f32", values = [2, 0.1, 0.7] }
        entities.data.y = { type = "f32", like = "x", fill = "x * x" }
        step = [{ kernel = "error" }]
    "#;
    let folder = Folder::with(&[("tank.toml", TANK), ("fused.toml", scene)]);
    folder.weft("test tank.toml --compare").says(0, &["(portable) ... ok"]);
    let dumped = |device: &str| {
        folder.weft(&format!("run fused.toml --device {device} --dump {device}")).says(0, &[]);
        Array::<f32>::load_npy(folder.0.path().join(device).join("data.x.npy")).unwrap()
    };
    match dumped("cpu").iter().zip(&dumped("portable")).position(|(a, b)| a != b) {
        Some(index) => folder.weft("test fused.toml --compare").says(1, &["`data.x`", &format!("index [{index}]")]),
        None => folder.weft("test fused.toml --compare=2").says(0, &[]),
    };
}
