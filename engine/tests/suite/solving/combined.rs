//! Solves on shards, in batches and in reports. The table of what combines has more.

use weft::{Batch, Device, Result, Shards};

use super::{CHAIN, METHODS, OPERATORS, System, assert_near, built, numbers, stepping};

#[test]
fn on_shards_some_of_which_have_no_rows() -> Result<()> {
    for (method, count) in METHODS.into_iter().zip([13, 2, 5]) {
        let scene =
            stepping(&format!(r#"solve(|x| chain(x, d, skew), b, method = "{method}", guess = g, fixed = held)"#), 0.0);
        let found =
            Shards::run_on(&vec![Device::portable(); count], |device| Ok(numbers(&mut scene.run(device)?, "u")))?;
        assert_near(&found, &System::new(0.0, true).solution(), 1e-8);
    }
    Ok(())
}

#[test]
fn each_copy_of_a_batch_takes_its_own_iterations() -> Result<()> {
    let skews = [0.0, 1.0, 0.4];
    let scene = stepping(r#"solve(|x| chain(x, d, skew), b, method = "bicgstab", tolerance = 1e-9)"#, 0.0);
    let mut batch = Batch::new(scene.build(&Device::portable())?, skews.len())?;
    batch.vary("skew", skews)?;
    batch.step(1)?;
    let mut iterations = 0;
    for (found, skew) in batch.eval("u")?.iter().zip(skews) {
        assert_near(found.as_slice::<f64>()?, &System::new(skew, false).solution(), 1e-8);
        let mut alone = scene.clone();
        alone.set("skew", &format!("{skew:?}"))?;
        iterations += alone.run(&Device::portable())?.solver_iterations();
    }
    assert_eq!(batch.solver_iterations(), iterations);
    Ok(())
}

/// CG takes an iteration for each distinct eigenvalue.
#[test]
#[cfg(feature = "cli")]
fn the_report_has_all_the_iterations_and_the_profile_those_of_each_solve() {
    let steps = "steps = 5
        step = [
            { set = 'u', to = 'solve(|x| 2.0 * x, b)' },
            { set = 'u', to = 'solve(|x| select(held, x, 3.0 * x), b)' },
        ]";
    let folder = crate::folder::Folder::with(&[("a.toml", &format!("{OPERATORS}{steps}{CHAIN}"))]);
    let outcome =
        folder.weft("run a.toml --device portable --profile --json").says(0, &["  5 iterations", "  10 iterations"]);
    assert_eq!(outcome.report()["solver_iterations"], 15);
}

#[test]
fn a_steady_step_allocates_nothing() -> Result<()> {
    for method in METHODS {
        let scene = stepping(&format!(r#"solve(|x| chain(x, d, skew), b, method = "{method}")"#), 0.0);
        let mut simulation = scene.build(&Device::portable().with_threads(1)?)?;
        simulation.step(2)?;
        assert_eq!(crate::allocations::during(|| assert_eq!(simulation.step(2).unwrap(), 2)), 0, "{method}");
    }
    Ok(())
}

/// On `cpu` a large solve takes its sums block by block, as the arrays are written. `portable` takes them afterwards.
#[test]
fn sharing_a_trip_through_memory_changes_no_bit_and_no_fault() -> Result<()> {
    let text = "step = [{ set = 'u', to = 'solve(|x| chain(x, d, 0.0), b)' }]
        [entities.rod]
        d = { type = 'f64', shape = [70001], fill = 9 }
        b = { type = 'f64', like = 'd', fill = '(arange(70001) % 97) as f64' }
        u = { type = 'f64', like = 'd' }";
    let mut solutions = Vec::new();
    for device in [Device::cpu(), Device::portable()] {
        let mut simulation = built(text, &device.clone().with_threads(2)?);
        simulation.set_profiling(true);
        simulation.step(1)?;
        let is_chained =
            simulation.profile().iter().flat_map(|row| &row.notes).any(|note| note.contains("are reduced while"));
        assert_eq!(is_chained, device.backend() == "llvm");
        solutions.push(numbers(&mut simulation, "u"));
        let error = simulation.eval("{ let moved = gather(b, arange(70001) + 2); sum(moved) }").unwrap_err();
        assert!(error.to_string().contains("index 70001"), "{error}");
    }
    assert!(solutions[0] == solutions[1]);
    Ok(())
}
