//! `weft new`, `weft schema`, and `weft run` with `--watch` and `--sanitize`.
#![cfg(feature = "cli")]

use std::collections::BTreeSet;

use serde_json::Value;
use weft::Scene;

use crate::folder::Folder;

#[test]
fn a_new_scene_runs_and_replaces_nothing() {
    let folder = Folder::with(&[("scene.toml", "mine")]);
    folder.weft("new sub/balls").says(0, &["sub/balls.toml"]);
    folder.weft("run sub/balls.toml --steps 20 --sanitize").says(0, &["... ok", "on portable"]);
    assert!(folder.read("out/balls/balls.gif").starts_with(b"GIF89a"));
    folder.weft("new").says(2, &["exists already"]);
    assert_eq!(folder.text("scene.toml"), "mine");
}

#[test]
fn sanitize_finds_what_a_plain_run_does_not() {
    let folder = Folder::with(&[("a.toml", "params.a = 0.0\nstep = [{ set = 'a', to = '1.0 / a' }]")]);
    folder.weft("run a.toml").says(0, &[]);
    folder.weft("run a.toml --sanitize").says(1, &["an infinity", "a.toml:2"]);
}

/// An unknown key's message lists the keys that the parser takes.
#[test]
fn the_schema_has_the_keys_of_the_parser() {
    let schema: Value = serde_json::from_str(&Folder::with(&[]).weft("schema").says(0, &[]).stdout).unwrap();
    let component = |kind| format!("entities.a.b = {{ type = '{kind}', qqqqqqqq = 1 }}");
    for (definition, scenes) in [
        ("", vec!["qqqqqqqq = 1".to_string()]),
        ("component", ["f32", "HashGrid", "Mesh", "Bvh", "Sparse<f32>"].map(component).into()),
        ("entry", vec!["step = [{ qqqqqqqq = 1 }]".into()]),
        ("check", vec!["check = [{ qqqqqqqq = 1 }]".into()]),
        ("expect", vec!["expect.qqqqqqqq = 1".into()]),
        ("output", vec!["output = [{ qqqqqqqq = 1 }]".into()]),
        ("layer", vec!["output = [{ file = 'a', layers = [{ qqqqqqqq = 1 }] }]".into()]),
        ("style", vec!["output = [{ file = 'a', styles.a.qqqqqqqq = 1 }]".into()]),
        ("data", vec!["output = [{ file = 'a', data = [{ qqqqqqqq = 1 }] }]".into()]),
        ("camera", vec!["output = [{ file = 'a', camera.qqqqqqqq = 1 }]".into()]),
    ] {
        let messages: Vec<_> = scenes.iter().map(|it| Scene::parse("a.toml", it).err().unwrap().to_string()).collect();
        let lists = messages.iter().map(|message| message.split_once("keys here are").unwrap().1);
        let parsed: BTreeSet<&str> = lists.flat_map(|list| list.split('`').skip(1).step_by(2)).collect();
        let table = if definition.is_empty() { &schema } else { &schema["definitions"][definition] };
        assert_eq!(
            table["properties"].as_object().unwrap().keys().map(String::as_str).collect::<BTreeSet<_>>(),
            parsed
        );
    }
}

#[test]
#[cfg(unix)]
fn watch_runs_again_on_each_save_and_survives_errors() {
    let scene = "kernels = ['k.rs']\nentities.a.u = { type = 'i32', file = 'u.csv' }\nstep = [{ print = 'u[0] * N' }]";
    let files = [("a.toml", scene), ("k.rs", "mod more; use more::N;"), ("more.rs", "pub const N: i32 = 11;")];
    let folder = Folder::with(&files);
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let mut child = folder.command("run a.toml --watch").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let sees = |words: &str| {
        crate::folder::wait_until(|| folder.text("log").split_once(words).is_some_and(|it| it.1.contains("watching")))
    };
    sees("cannot read");
    folder.write("u.csv", "1001");
    sees("11011");
    folder.write("more.rs", "pub const N: i32 = 222;");
    sees("222222");
    folder.write("a.toml", "steps = ");
    sees("not valid TOML");
    folder.write("saved", scene.replace("* N", "* 777"));
    std::fs::rename(folder.path("saved"), folder.path("a.toml")).unwrap();
    sees("777777");
    std::process::Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
}
