//! `extends`: a scene that starts from another.
#![cfg(feature = "cli")]

use weft::{Device, Result, Scene};

use crate::folder::Folder;

#[test]
fn a_chain_replaces_by_name_and_appends_the_rest() {
    let first = r#"
        steps = 5
        until = "step == 1"
        params = { a = { type = "u8", value = 1 }, twice = "a * 2", kept = 7 }
        entities.z.u = { type = "i32", shape = [3], fill = "twice" }
        entities.z.v = { type = "i32", like = "u", fill = "kept" }
        setup = [{ print = "1" }]
        step = [{ print = "3" }]
        finish = [{ print = "u" }]
        check = [{ name = "first", that = "true" }]
        output = [{ file = "first.csv", columns = { twice = "twice" } }]
    "#;
    let second = r#"
        extends = "first.toml"
        until = "step == 2"
        params.a = 300
        entities.z.u = { type = "f32", shape = [2], fill = "twice" }
        setup = [{ print = "2" }]
    "#;
    let third = r#"
        extends = "second.toml"
        entities.z.w = { type = "i32", like = "v", fill = 9 }
        step = [{ print = "4" }]
        finish = [{ print = "v + w" }]
        check = [{ name = "third", that = "true" }]
        output = [{ file = "third.csv", columns = { a = "a" } }]
    "#;
    let folder = Folder::with(&[("first.toml", first), ("second.toml", second), ("third.toml", third)]);
    let outcome = folder.weft("run third.toml").says(0, &["check first ... ok\ncheck third ... ok"]);
    assert_eq!(outcome.stdout, "1\n2\n3\n4\n3\n4\n[600, 600]\n[16, 16]\n");
    assert_eq!(folder.text("out/third/first.csv"), "twice\n600\n");
    assert_eq!(folder.text("out/third/third.csv"), "a\n300\n");
    folder.weft("run third.toml --set kept=1 --set a=4").says(0, &["[8, 8]\n[10, 10]\n"]);
}

#[test]
fn a_replaced_array_keeps_its_place() -> Result<()> {
    let array = "{ type = 'u8', shape = [1] }";
    let folder = Folder::with(&[("base.toml", &format!("entities.z = {{ u = {array}, v = {array} }}"))]);
    let text = format!("extends = 'base.toml'\nentities.a.t = {array}\nentities.z = {{ w = {array}, u = {array} }}");
    let simulation = Scene::parse(folder.path("unsaved.toml"), &text)?.build(&Device::cpu())?;
    assert_eq!(simulation.arrays().map(|(_, name, _)| name).collect::<String>(), "uvwt");
    Ok(())
}

#[test]
fn paths_stay_relative_to_their_own_file() {
    let base = r#"
        kernels = ["../lib/one.rs"]
        source = "mod near; const BASE: i32 = near::N;"
        entities.a.u = { type = "i32", file = "data.csv" }
        entities.a.roof = { type = "Mesh", file = "roof.obj" }
        check = [{ value = "u", file = "data.csv" }]
    "#;
    let variant = r#"
        extends = "./base/base.toml"
        kernels = ["lib/one.rs", "lib/two.rs"]
        source = "mod far; const VARIANT: i32 = far::N;"
        entities.a.v = { type = "i32", file = "data.csv" }
        step = [{ print = "[u[0], v[0], BASE, VARIANT, ONE, TWO]" }]
    "#;
    let folder = Folder::with(&[
        ("base/base.toml", base),
        ("base/near.rs", "pub const N: i32 = 3;"),
        ("base/data.csv", "1"),
        ("base/roof.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3"),
        ("lib/one.rs", "mod common; const ONE: i32 = common::N;"),
        ("lib/two.rs", "mod common; const TWO: i32 = common::N + 1;"),
        ("lib/common.rs", "pub const N: i32 = 5;"),
        ("variant.toml", variant),
        ("far.rs", "pub const N: i32 = 4;"),
        ("data.csv", "2"),
        ("deep/er/last.toml", "extends = '../../variant.toml'"),
    ]);
    for scene in ["variant.toml", "./variant.toml", "deep/er/last.toml"] {
        folder.weft(&format!("run {scene}")).says(0, &["[1, 2, 3, 4, 5, 6]"]);
    }
}

#[test]
#[cfg(unix)]
fn two_dots_after_a_link_lead_where_the_system_says() {
    let folder = Folder::with(&[
        ("real/base.toml", "step = [{ print = '11' }]"),
        ("real/inner/a.toml", "extends = '../base.toml'"),
        ("base.toml", "step = [{ print = '22' }]"),
    ]);
    std::os::unix::fs::symlink("real/inner", folder.path("link")).unwrap();
    assert_eq!(folder.weft("run link/a.toml").says(0, &[]).stdout, "11\n");
}

#[test]
fn an_error_points_into_the_file_that_has_it() {
    for (base, variant, words) in [
        ("\n\nstepz = 1", "", &["sub/base.toml:3", "`stepz`"][..]),
        ("steps = ", "", &["sub/base.toml:1", "not valid TOML"]),
        ("steps = -1", "steps = 1", &["sub/base.toml:1", "a whole number"]),
        ("format = 2\nextends = 3", "", &["sub/base.toml:1", "unknown format"]),
        ("extends = 'gone.toml'", "", &["sub/base.toml:1", "cannot read `sub/gone.toml`"]),
        ("extends = ['a', 'b']", "", &["sub/base.toml:1", "`extends` must be a string"]),
        ("source = '''\nfn f() { g(); }\n'''", "source = 'fn h() {}'", &["sub/base.toml:2:10"]),
        ("source = 'fn h() {}'", "source = '''\nfn f() { g(); }\n'''", &["a.toml:3:10"]),
        ("\nstep = [{ print = 'nothing' }]", "", &["sub/base.toml:2", "`nothing`"]),
        ("params.u = 1", "entities.a.u = { type = 'u8', shape = [1] }", &["a.toml:2", "sub/base.toml:1", "both"]),
        ("extends = '../a.toml'", "", &["sub/base.toml:1", "a.toml -> sub/base.toml -> a.toml"]),
        ("extends = './base.toml'", "", &["`sub/base.toml` extends itself"]),
    ] {
        let variant = format!("extends = 'sub/base.toml'\n{variant}");
        Folder::with(&[("sub/base.toml", base), ("a.toml", &variant)]).weft("check a.toml").says(2, words);
    }
}

#[test]
fn a_chain_has_at_most_32_bases() -> Result<()> {
    let folder = Folder::with(&[("0.toml", "steps = 9")]);
    (1..=33).for_each(|depth| folder.write(&format!("{depth}.toml"), format!("extends = '{}.toml'", depth - 1)));
    assert_eq!(Scene::load(folder.path("32.toml"))?.steps(), 9);
    folder.weft("check 33.toml").says(2, &["limit of 32"]);
    Ok(())
}

#[test]
fn a_variant_expects_what_its_base_does_unless_it_says_otherwise() {
    let folder = Folder::with(&[
        ("base.toml", "params.a = 1\ncheck = [{ that = 'a > 2' }]\nexpect.status = 1"),
        ("same.toml", "extends = 'base.toml'\nparams.a = 2"),
        ("mended.toml", "extends = 'base.toml'\nparams.a = 3\nexpect = {}"),
        ("orphan.toml", "extends = 'gone.toml'\nexpect = { status = 2, message = 'cannot read' }"),
    ]);
    folder.weft("test .").says(0, &["4 passed"]);
    folder.weft("test same.toml --set a=3").says(1, &["expected to fail"]);
}

#[test]
fn a_variant_replaces_the_split_of_one_entity() {
    let base = r#"
        source = '#[kernel] fn pull(next: &mut Array<i32>, u: &Array<i32>) { next[tid()] = u[(tid() + 2).min(7)]; }'
        entities.a.u = { type = "i32", values = [0, 1, 2, 3, 4, 5, 6, 7] }
        entities.a.next = { type = "i32", like = "u" }
        entities.b.w = { type = "i32", shape = [8] }
        shard = { a = { halo = 1 } }
        step = [{ kernel = "pull" }]
        check = [{ value = "next", equals = [2, 3, 4, 5, 6, 7, 7, 7] }]
    "#;
    let folder = Folder::with(&[
        ("base.toml", base),
        ("other.toml", "extends = 'base.toml'\nshard.b = {}"),
        ("wider.toml", "extends = 'base.toml'\nshard.a = { halo = 2 }"),
    ]);
    folder.weft("run other.toml --shards 2").says(1, &["halo"]);
    folder.weft("run wider.toml --shards 2").says(0, &["... ok"]);
}

#[test]
fn a_variant_resumes_from_its_base_and_sees_edits_to_it() {
    let base =
        |rate: i32| format!("params = {{ rate = {rate}, sum = 0 }}\nstep = [{{ set = 'sum', to = 'sum + rate' }}]");
    let variant = "extends = 'base.toml'\nsteps = 3\nfinish = [{ print = 'sum' }]";
    let folder = Folder::with(&[("base.toml", &base(1)), ("a.toml", variant)]);
    folder.weft("run base.toml --set rate=10 --checkpoint c").says(0, &[]);
    assert_eq!(folder.weft("run a.toml --resume c").says(0, &[]).stdout, "30\n");
    folder.write("base.toml", base(100));
    assert_eq!(folder.weft("run a.toml --resume c").says(0, &["`rate` has been changed"]).stdout, "210\n");
}

#[test]
#[cfg(unix)]
fn watch_follows_the_bases_and_their_files() {
    let base = "entities.a.u = { type = 'i32', file = 'u.csv' }\nstep = [{ print = 'u[0] * 11' }]";
    let folder = Folder::with(&[
        ("a.toml", "extends = 'sub/b.toml'"),
        ("sub/b.toml", "extends = '../a.toml'"),
        ("sub/c.toml", base),
        ("sub/u.csv", "1001"),
    ]);
    let log = std::fs::File::create(folder.path("log")).unwrap();
    let mut child = folder.command("run a.toml --watch").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let sees = |words: &str| {
        crate::folder::wait_until(|| folder.text("log").split_once(words).is_some_and(|it| it.1.contains("watching")))
    };
    sees("extends itself");
    folder.write("sub/b.toml", "extends = 'c.toml'");
    sees("11011");
    folder.write("sub/u.csv", "20002");
    sees("220022");
    std::process::Command::new("sh").args(["-c", &format!("kill {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(143));
}
