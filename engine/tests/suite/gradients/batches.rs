//! Gradients and fits of the copies of a sweep.

use weft::{Optimiser, Result, Scene, Sweep, SweepReport};

use crate::support::devices;

/// Each element of `level` ends as `2 * start * keep³`.
const DECAY: &str = r#"
    steps = 3
    params = { keep = 0.5, start = 1.0, twice = "2 * start", goal = 0.25 }
    entities.tank.level = { type = "f32", shape = [40], fill = "twice" }
    step = [{ set = "level", to = "level * keep" }]
    check = [{ name = "there", value = "level", equals = "goal", abs = 1e-3 }]
"#;

#[test]
fn each_copy_has_its_own_derivatives() -> Result<()> {
    let mut sweep = Sweep::new(&Scene::parse("decay.toml", DECAY)?);
    sweep.vary("keep", "0.5,2")?;
    sweep.vary("start", "1,3")?;
    sweep.differentiate("level[0]", ["keep", "start", "level"]);
    sweep.keep_arrays();
    for device in devices() {
        let sent = serde_json::to_string(&sweep.run(&device)?).unwrap();
        let report: SweepReport = serde_json::from_str(&sent).unwrap();
        assert_eq!(report.copies.len(), 4);
        for (copy, (keep, start)) in report.copies.iter().zip([(0.5_f64, 1.0), (0.5, 3.0), (2.0, 1.0), (2.0, 3.0)]) {
            let derivatives = sweep.inputs_of(copy)?;
            assert_eq!(copy.objective.as_ref().unwrap().value, 2.0 * start * keep.powi(3));
            assert_eq!(derivatives[0].as_slice::<f64>()?, [6.0 * start * keep.powi(2)]);
            assert_eq!(derivatives[1].as_slice::<f64>()?, [2.0 * keep.powi(3)]);
            assert_eq!(derivatives[2].as_slice::<f32>()?[..2], [keep.powi(3) as f32, 0.0]);
        }
    }
    Ok(())
}

#[test]
fn each_copy_is_fitted_and_then_run_with_what_was_found() -> Result<()> {
    let mut sweep = Sweep::new(&Scene::parse("decay.toml", DECAY)?);
    sweep.vary("goal", "0.054,1.458,0.686")?;
    sweep.fit("(level[0] - goal).powi(2)", ["keep"], Optimiser::Lbfgs, 50);
    let report = sweep.run(&weft::Device::portable())?;
    assert_eq!(report.copies.len(), 3);
    for (copy, keep) in report.copies.iter().zip([0.3, 0.9, 0.7]) {
        assert!((sweep.inputs_of(copy)?[0].as_slice::<f64>()?[0] - keep).abs() < 1e-4);
        assert_eq!(copy.failures, [None]);
    }
    Ok(())
}

#[cfg(feature = "cli")]
mod command {
    use serde_json::json;
    use weft::Array;

    use super::DECAY;
    use crate::folder::Folder;

    #[test]
    fn gradients_are_in_the_table_the_report_and_the_dump() {
        let folder = Folder::with(&[("a.toml", DECAY)]);
        let flags = "--of level[0] --wrt keep,level --batch keep=0.5,1,2 --verify --json --table t.csv --dump d";
        for shards in ["", "--shards 2", "--shards 4"] {
            let outcome = folder.weft(&format!("grad a.toml {flags} {shards}")).says(1, &["value  d/d keep  verified"]);
            let report = outcome.report();
            let copy = &report["copies"][2];
            assert_eq!([&copy["value"], &copy["gradient"]], [&json!(16.0), &json!({ "keep": 24 })]);
            assert_eq!([&copy["verified"], &report["verified"]], [true, true]);
            let header = "copy,keep,steps,there,value,d/d keep,verified\n";
            assert!(folder.text("t.csv").starts_with(&format!("{header}0,0.5,3,true,0.25,1.5,true\n")));
            assert_eq!(Array::<f64>::load_npy(folder.path("d/keep.grad.npy")).unwrap().as_slice(), [1.5, 6.0, 24.0]);
            let by_level = Array::<f32>::load_npy(folder.path("d/level.grad.npy")).unwrap();
            assert_eq!((by_level.shape(), by_level[[2, 0]], by_level[[2, 1]]), (&[3, 40][..], 8.0, 0.0));
            assert_eq!(Array::<f32>::load_npy(folder.path("d/tank.level.npy")).unwrap()[[1, 7]], 2.0);
            std::fs::remove_dir_all(folder.path("d")).unwrap();
        }
    }

    #[test]
    fn fits_are_too() {
        let folder = Folder::with(&[("a.toml", DECAY)]);
        let flags = "--of (level[0]-goal).powi(2) --wrt keep --batch goal=0.054,1.458 --history h.csv --dump d";
        let outcome =
            folder.weft(&format!("fit a.toml {flags} --shards 2 --json")).says(0, &["fitted keep  iterations"]);
        let copy = &outcome.report()["copies"][1];
        let found = Array::<f64>::load_npy(folder.path("d/keep.npy")).unwrap();
        assert!((found[[0]] - 0.3).abs() < 1e-4 && (copy["fitted"]["keep"].as_f64().unwrap() - 0.9).abs() < 1e-4);
        let history = folder.text("h.csv");
        let rows = history.lines().filter(|line| line.starts_with("1,")).count();
        assert!(history.starts_with("copy,iteration,value\n0,0,0.0384") && copy["iterations"] == rows - 1);
        assert_eq!(folder.path("d").read_dir().unwrap().count(), 1);
    }

    #[test]
    fn trouble_names_its_copy() {
        let folder = Folder::with(&[("a.toml", "params = { k = 1.0, n = 1 }\nsetup = [{ print = 'k' }]")]);
        let grad = |flags: &str| folder.weft(&format!("grad a.toml --batch k=0.5,0 {flags}"));
        assert_eq!(grad("--of k --wrt n").says(2, &["has no derivative"]).stdout, "");
        grad("--of k.sqrt() --wrt k --shards 2").says(0, &["copy 1 (k = 0): the derivative by `k` is not finite"]);
        grad("--of k.floor() --wrt k --verify").says(1, &["copy 1 (k = 0): verify k", "jumps"]);
        grad("--of k --wrt k --sanitize").says(0, &["d/d k"]);
    }
}
