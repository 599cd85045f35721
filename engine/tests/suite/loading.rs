//! `--load`, and `like` beside `file` or `values`.
#![cfg(feature = "cli")]

use weft::{Array, Device, Result, Scene};

use crate::folder::Folder;

const SCENE: &str = r#"
steps = 2
params = { rate = 1.0, total = "sum(u)" }
entities.a.u = { type = "f64", shape = [2], fill = "rate" }
entities.a.v = { type = "f64", like = "u", fill = "u * rate" }
entities.b.w = { type = "f64", like = "v", fill = "total" }
shard.a = {}
step = [{ set = "u", to = "u + v" }]
finish = [{ print = "u" }, { print = "w" }]
"#;

/// What the scene prints with `u.csv`.
const PRINTED: &str = "[3, 6, 9, 12]\n[10, 10, 10, 10]\n";

fn folder() -> Folder {
    Folder::with(&[("scenes/a.toml", SCENE), ("u.csv", "1\n2\n3\n4"), ("scenes/u.csv", "0")])
}

#[test]
fn what_depends_on_a_loaded_array_follows_it() {
    let folder = folder();
    for flags in ["--load a.u=u.csv", "--load a.u=missing.csv --load u=u.csv", "--load a.u=u.csv --shards 2"] {
        let outcome = folder.weft(&format!("run scenes/a.toml {flags}")).says(0, &[]);
        assert_eq!(outcome.stdout, PRINTED);
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    }
}

#[test]
fn a_program_loads_an_array_of_another_rank() -> Result<()> {
    let folder = folder();
    Array::filled([3, 2], 2_u8)?.save_npy(folder.path("u.npy"))?;
    let mut scene = Scene::parse("a.toml", SCENE)?;
    scene.load_array("a.u", folder.path("u.npy"))?;
    let simulation = scene.build(&Device::cpu())?;
    assert_eq!(simulation.array("w")?.shape(), [3, 2]);
    assert_eq!(simulation.read::<f64>("w")?, [12.0; 6]);
    Ok(())
}

#[test]
fn every_command_takes_it() {
    let folder = folder();
    let weft = |command: &str| folder.weft(&format!("{command} scenes/a.toml --load a.u=u.csv"));
    weft("check").says(0, &["valid"]);
    weft("run --batch rate=1,2").says(0, &[PRINTED, "[5, 10, 15, 20]\n"]);
    // The sum ends at 10 (1 + 2 rate), and the replaced fill of `u` does not count.
    assert_eq!(weft("grad --of sum(u) --wrt rate --json").says(0, &[]).report()["gradient"]["rate"], 20.0);
    let fitted = weft("fit --of (sum(u)-70.0).powi(2) --wrt rate --json").says(0, &[]).report();
    assert!((fitted["fitted"]["rate"].as_f64().unwrap() - 3.0).abs() < 1e-6, "{fitted}");

    folder.write("scenes/b.toml", "extends = 'a.toml'\ncheck = [{ value = 'total', equals = 10 }]");
    folder.write("scenes/c.toml", "steps = 1");
    folder.weft("test scenes").says(1, &["1 failed"]);
    folder.weft("test scenes --load a.u=u.csv").says(0, &["3 passed"]);
    folder.weft("test scenes --load a.uu=u.csv").says(2, &["no array `a.uu`"]);
}

#[test]
fn mistakes_are_named() {
    let folder = folder();
    folder.write("words.csv", "1\ntwo\n3");
    for (flag, words) in [
        ("a.u", &["ENTITY.ARRAY=FILE"][..]),
        ("a.u=", &["ENTITY.ARRAY=FILE"]),
        ("a.uu=u.csv", &["no array `a.uu`", "`a.u`"]),
        ("rate=u.csv", &["is a parameter", "--set rate="]),
        ("a.u=missing.csv", &["cannot read `missing.csv`", "--load"]),
        ("a.u=words.csv", &["words.csv", "two", "--load"]),
    ] {
        folder.weft(&format!("check scenes/a.toml --load {flag}")).says(2, words);
    }
}

#[test]
fn a_selection_stays_where_it_can_apply() -> Result<()> {
    let scene = "entities.a.u = { type = 'i32', file = 'gone.csv', select = 'b' }\nstep = [{ print = 'u' }]";
    let folder = Folder::with(&[("a.toml", scene), ("new.csv", "u,b\n1,2\n3,4")]);
    Array::filled([1], 7_i32)?.save_npy(folder.path("new.npy"))?;
    assert_eq!(folder.weft("run a.toml --load a.u=new.csv").says(0, &[]).stdout, "[2, 4]\n");
    assert_eq!(folder.weft("run a.toml --load a.u=new.npy").says(0, &[]).stdout, "[7]\n");
    Ok(())
}

#[test]
fn like_beside_contents_must_agree() {
    let scene = r#"
        entities.a.listed = { type = "i32", like = "u", values = [1, 2] }
        entities.a.read = { type = "i32", like = "u", file = "two.csv" }
        entities.a.u = { type = "Vec2", shape = [2] }
        step = [{ print = "listed + read" }]
    "#;
    let files = [("a.toml", scene), ("two.csv", "10\n20"), ("one.csv", "5"), ("point.csv", "1,2")];
    let folder = Folder::with(&files);
    folder.weft("run a.toml").says(0, &["[11, 22]"]);
    let one_point = "run a.toml --load a.u=point.csv";
    folder.weft(one_point).says(2, &["`a.listed` has the shape [2], but is like `a.u`, which has [1]", "a.toml:2"]);
    folder.weft(&format!("{one_point} --load listed=one.csv")).says(2, &["`a.read` has the shape [2]", "a.toml:3"]);
    folder.weft(&format!("{one_point} --load listed=one.csv --load read=one.csv")).says(0, &["[10]"]);
    folder.weft("run a.toml --load listed=one.csv --load read=one.csv").says(0, &["warning: `a.read` has", "[10]"]);
    for (keys, words) in [
        ("like = 'nothing', values = [1]", "no array `nothing`"),
        ("like = 'u', file = 'one.csv', fill = 1", "`fill` cannot go with `file`"),
        ("like = 'u', shape = [1]", "cannot go with"),
    ] {
        folder.write("b.toml", format!("entities.a.u = {{ type = 'i32', {keys} }}"));
        folder.weft("check b.toml").says(2, &[words]);
    }
}

#[test]
fn a_resumed_run_remembers_what_was_loaded() {
    let folder = folder();
    folder.weft("run scenes/a.toml --load a.u=u.csv --steps 1 --checkpoint c").says(0, &[]);
    for flag in ["", "--load a.u=u.csv"] {
        let outcome = folder.weft(&format!("run scenes/a.toml --resume c {flag}")).says(0, &[PRINTED]);
        assert!(!outcome.stderr.contains("warning"), "{}", outcome.stderr);
    }
    folder.write("other.csv", "4\n3\n2\n1");
    folder.weft("run scenes/a.toml --resume c --load u=other.csv").says(0, &[PRINTED, "from the checkpoint, not"]);
    folder.weft("run scenes/a.toml --resume c --load u=scenes/u.csv").says(2, &["has the shape [4], not [1]"]);
}

#[test]
#[cfg(unix)]
fn watch_follows_a_loaded_file() {
    let folder = folder();
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let mut command = folder.command("run scenes/a.toml --load a.u=u.csv --watch");
    let mut child = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    crate::folder::wait_until(|| folder.text("log").contains("watching"));
    folder.write("u.csv", "111");
    crate::folder::wait_until(|| folder.text("log").contains("[333]"));
    std::process::Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
}
