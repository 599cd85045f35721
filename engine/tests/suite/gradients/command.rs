//! `weft grad` and `weft fit`.
#![cfg(feature = "cli")]

use weft::{Array, Result};

use super::assert_close;
use crate::folder::Folder;

/// A stone with quadratic drag. `target` is where a launch at [12, 9] ends, by the loop in the test below.
const STONE: &str = "steps = 100
source = '''
#[kernel]
fn fly(position: &mut Array<Vec2>, velocity: &mut Array<Vec2>) {
    velocity[0] += (Vec2::new(0.0, -9.81) - 0.02 * velocity[0].length() * velocity[0]) * 0.01;
    position[0] += velocity[0] * 0.01;
}'''
params = { launch = [1.0, 1.0], target = [0.0, 0.0] }
entities.stone = { position = { type = 'Vec2', shape = [1] }, velocity = { type = 'Vec2', shape = [1], fill = 'launch' } }
step = [{ kernel = 'fly' }]
";

#[test]
fn fit_recovers_a_launch_velocity() -> Result<()> {
    let (mut position, mut velocity) = (weft::glam::DVec2::ZERO, weft::glam::dvec2(12.0, 9.0));
    for _ in 0..100 {
        velocity += (weft::glam::dvec2(0.0, -9.81) - 0.02 * velocity.length() * velocity) * 0.01;
        position += velocity * 0.01;
    }
    let scene = format!("{STONE}check = [{{ value = 'position[0]', equals = 'target', rel = 0.01 }}]");
    let (folder, target) =
        (Folder::with(&[("a.toml", &scene)]), format!("--set target=[{},{}]", position.x, position.y));
    for (of, flags, name) in [
        ("distance_squared", "--wrt launch", "launch"),
        ("distance", "--wrt stone.velocity", "stone.velocity"),
        ("distance_squared", "--wrt launch --method adam --rate 0.5", "launch"),
    ] {
        let command =
            format!("fit a.toml --of position[0].{of}(target) {flags} {target} --dump d --history h.csv --json");
        let report = folder.weft(&command).says(0, &["iteration 1:"]).report();
        assert_close(Array::<f64>::load_npy(folder.path(&format!("d/{name}.npy")))?.as_slice(), &[12.0, 9.0], 0.003);
        let iterations = report["iterations"].as_u64().unwrap();
        assert!(iterations <= 500 && report["checks"][0]["passed"] == true, "{report}");
        assert_eq!(folder.text("h.csv").lines().count() as u64, iterations + 2);
    }
    Ok(())
}

#[test]
fn grad_reports_dumps_and_verifies() -> Result<()> {
    let text = "params.k = 3.0\nentities.e.u = { type = 'f32', values = [1, 2] }\nstep = [{ print = 'k' }]";
    let folder = Folder::with(&[("a.toml", text)]);
    let outcome =
        folder.weft("grad a.toml --of -k*inner(u,u) --wrt k e.u --dump d --json --verify").says(0, &["verify k"]);
    assert_eq!(outcome.stdout.lines().filter(|line| line.starts_with('3')).count(), 1, "{}", outcome.stdout);
    let report = outcome.report();
    assert!(
        report["value"] == -15.0 && report["gradient_seconds"].as_f64() > Some(0.0) && report["steps"] == 1,
        "{report}"
    );
    assert_eq!(Array::<f64>::load_npy(folder.path("d/k.grad.npy"))?.as_slice(), [-5.0]);
    assert_eq!(Array::<f32>::load_npy(folder.path("d/e.u.grad.npy"))?.as_slice(), [-6.0, -12.0]);

    folder.weft("grad a.toml --of k.floor() --wrt k --verify").says(1, &["0 whatever the values", "FAILED"]);
    folder.weft("grad a.toml --of (k-3.0).sqrt() --wrt k").says(0, &["not finite"]);
    folder.weft("fit a.toml --of (k-3.0).sqrt() --wrt k").says(1, &["not finite at the start"]);
    folder.weft("grad a.toml --of k --wrt k --batch k=1,2 --resume c").says(2, &["--resume"]);
    assert_eq!(folder.weft("grad a.toml --of sum(v) --wrt k").says(2, &["--of:1:5"]).stdout, "");
    Ok(())
}

#[test]
fn a_fit_that_diverges_says_so() {
    let folder = Folder::with(&[("a.toml", "params.k = 1.0")]);
    let fit = |flags: &str| folder.weft(&format!("fit a.toml --wrt k --device portable --of {flags}"));
    fit("k.ln()").says(0, &["the fit diverged", "not finite"]);
    fit("k.sqrt() --method adam --rate 100 --iterations 2").says(0, &["the fit diverged", "not finite", "value = 1.0"]);
    fit("-k*k --iterations 2").says(0, &["the fit diverged", "without limit"]);
    fit("-k*k --iterations 2 --batch k=1,2").says(0, &["the fit diverged", "without limit"]);
    // Adam's first step is its rate, and takes `k` to -9.
    fit("k*k --method adam --rate 10 --iterations 1").says(0, &["rose from 1.000000e0 to 8.100000e1", "value = 1.0"]);

    // The first steps pass the minimum, at 0.96, and meet NaNs. The search recovers.
    for method in ["lbfgs", "adam --rate 0.1 --iterations 60"] {
        let outcome = fit(&format!("k-0.2*(k-0.95).sqrt() --json --method {method}"));
        assert_close(&[outcome.report()["value"].as_f64().unwrap()], &[0.94], 1e-4);
        assert!(!outcome.stderr.contains("diverged"), "{}", outcome.stderr);
    }
}

#[test]
fn the_gallerys_fits_find_what_they_look_for() {
    let (folder, scenes) = (Folder::with(&[]), concat!(env!("CARGO_MANIFEST_DIR"), "/../scenes"));
    let fit = |scene: &str, of: &str, wrt: &str| {
        let mut command = folder.command(&format!("fit --of {of} --json"));
        let output = command.arg(format!("{scenes}/{scene}.toml")).args(["--wrt", wrt]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice::<serde_json::Value>(output.stdout.rsplit(|&byte| byte == b'\n').nth(1).unwrap())
            .unwrap()
    };
    assert!(fit("bounce", "miss", "launch")["value"].as_f64() < Some(1e-8));
    let fitted = &fit("stiffness", "misfit", "stiffness,damping")["fitted"];
    assert_close(&[fitted["stiffness"].as_f64().unwrap()], &[40.0], 0.005);
    assert_close(&[fitted["damping"].as_f64().unwrap()], &[0.6], 0.01);
}
