//! Every scene of the repository, on every device; and scenes through the library.

use std::path::Path;

use weft::{Device, ErrorKind, Result, Scene, SceneTests};

use crate::support::{devices, in_repository, scenes_apart_from, skip};

fn pass_on_every_device(path: &Path) -> Result<()> {
    let report = devices().into_iter().fold(SceneTests::find([path])?, SceneTests::on).run(|text| print!("{text}"))?;
    if report.skipped() > 0 {
        skip(&format!("{} runs under {}, which need more than their device has", report.skipped(), path.display()));
    }
    report.into_result()
}

macro_rules! folders {
    ($($name:ident: $path:literal,)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            pass_on_every_device(&in_repository($path))
        }
    )*};
}

folders! {
    acceptance_arrays: "tests/acceptance/arrays",
    acceptance_derivatives: "tests/acceptance/derivatives",
    acceptance_errors: "tests/acceptance/errors",
    acceptance_faults: "tests/acceptance/faults",
    acceptance_generics: "tests/acceptance/generics",
    acceptance_procedures: "tests/acceptance/procedures",
    acceptance_resident: "tests/acceptance/resident",
    acceptance_semantics: "tests/acceptance/semantics",
    acceptance_solvers: "tests/acceptance/solvers",
    acceptance_toolkit: "tests/acceptance/toolkit",
    conformance: "tests/conformance",
    format_1: "tests/format_1",
}

/// The cavity's 12,000 steps take minutes on a software GPU, so only the CPU's devices run it.
#[test]
fn acceptance_physics() -> Result<()> {
    scenes_apart_from("tests/acceptance/physics", &["cavity"]).iter().try_for_each(|it| pass_on_every_device(it))?;
    let cavity = SceneTests::find([in_repository("tests/acceptance/physics/cavity.toml")])?;
    cavity.on(Device::cpu()).on(Device::portable()).run(|text| print!("{text}"))?.into_result()
}

/// A GPU refuses these, as `waiting` tests.
#[test]
fn acceptance_cpu_only() -> Result<()> {
    let tests = SceneTests::find([in_repository("tests/acceptance/cpu_only")])?;
    tests.on(Device::cpu()).on(Device::portable()).run(|text| print!("{text}"))?.into_result()
}

#[test]
fn one_line_tests_a_folder() -> Result<()> {
    weft::test_scenes(in_repository("tests/acceptance/semantics"))
}

#[test]
fn the_gallery_passes_its_checks_and_draws_its_pictures() -> Result<()> {
    let (out, device) = (tempfile::tempdir().unwrap(), Device::cpu().with_deterministic(true));
    let paths = in_repository("scenes").read_dir().unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.extension() == Some("toml".as_ref())) {
        let mut scene = Scene::load(&path)?;
        scene.on_warning(|warning| panic!("{warning}"));
        let mut run = scene.start(&device)?;
        run.write_outputs(out.path())?;
        run.finish()?;
        run.checks().iter().find_map(|check| check.failure.clone()).map_or(Ok(()), Err)?;
    }
    let page = std::fs::read_to_string(in_repository("docs/gallery.md")).unwrap();
    let shown: Vec<_> = page.split("../assets/gallery/").skip(1).filter_map(|rest| rest.split('"').next()).collect();
    assert!(shown.len() >= 12);
    for name in shown {
        assert!(out.path().join(name).exists(), "no scene draws {name}");
        assert!(in_repository("assets/gallery").join(name).exists(), "{name} is not among the assets");
    }
    Ok(())
}

#[test]
fn examples_of_the_manual() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    for page in [
        "../README",
        "language",
        "procedures",
        "scenes",
        "testing",
        "toolkit",
        "files",
        "pictures",
        "sparse",
        "transforms",
        "elements",
        "gpu",
        "scaling",
        "solving",
        "derivatives",
        "minimising",
        "fields",
        "tutorial",
        "porting",
    ] {
        let text = std::fs::read_to_string(in_repository(&format!("docs/{page}.md"))).unwrap();
        for (number, rest) in text.split("```toml").skip(1).enumerate() {
            let example = rest.split("```").next().unwrap();
            std::fs::write(folder.path().join(format!("{}_{number}.toml", page.trim_start_matches("../"))), example)
                .unwrap();
        }
    }
    pass_on_every_device(folder.path())
}

const COUNTER: &str = r#"
steps = 10
params = { rate = 0.5, half = "rate / 2", byte = { type = "u8", value = 1 } }
entities.tank.level = { type = "f64", shape = [1] }
step = [{ set = "tank.level", to = "level + half" }]
check = [{ name = "low", that = "level[0] < 2.6", every = 1 }]
"#;

#[test]
fn a_built_scene_is_a_simulation() -> Result<()> {
    let mut simulation = Scene::parse("counter.toml", COUNTER)?.build(&Device::cpu())?;
    simulation.step(100)?;
    assert_eq!(simulation.read::<f64>("tank.level")?, [25.0]);
    Ok(())
}

#[test]
fn a_setting_comes_before_evaluation_and_keeps_the_type() -> Result<()> {
    let mut scene = Scene::parse("counter.toml", COUNTER)?;
    scene.set("rate", "1")?;
    scene.set_steps(3);
    assert_eq!(scene.run(&Device::cpu())?.read::<f64>("level")?, [1.5]);
    scene.set("byte", "200 + 100")?;
    assert!(scene.build(&Device::cpu()).err().unwrap().to_string().contains("300 does not fit `u8`"));
    Ok(())
}

#[test]
fn a_run_goes_on_after_a_failed_check() -> Result<()> {
    let mut scene = Scene::parse("counter.toml", COUNTER)?;
    scene.set_steps(20);
    let mut run = scene.start(&Device::cpu())?;
    assert!(run.advance(10)? && run.checks()[0].failure.is_none());
    run.finish()?;
    assert_eq!(run.simulation().steps(), 20);
    assert_eq!(run.checks()[0].failure.as_ref().unwrap().headline(), "the check `low` failed after step 11");
    assert_eq!(scene.run(&Device::cpu()).err().unwrap().kind(), ErrorKind::Fault);
    Ok(())
}

#[test]
fn line_endings_and_a_byte_order_mark_change_nothing() {
    let clean = "# névé\nsource = '''\n#[kernel]\nfn broken() { nothing(); }\n'''\n";
    for text in [clean.to_string(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
        let message = Scene::parse("broken.toml", &text).err().unwrap().to_string();
        assert!(message.contains("broken.toml:4:15"), "{message}");
    }
}

#[test]
fn an_empty_scene_is_refused() {
    for text in ["", "\u{feff}# to do\n"] {
        let error = Scene::parse("blank.toml", text).err().unwrap();
        assert_eq!((error.exit_status(), error.headline()), (2, "the scene `blank.toml` is empty"));
    }
}

#[test]
fn entities_keep_the_order_written() -> Result<()> {
    let text = "entities.z.u = { type = 'u8', like = 'v' }\nentities.a.v = { type = 'u8', shape = [1] }";
    let simulation = Scene::parse("order.toml", text)?.build(&Device::cpu())?;
    assert_eq!(simulation.arrays().map(|(entity, ..)| entity).collect::<Vec<_>>(), ["z", "a"]);
    Ok(())
}
