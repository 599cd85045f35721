//! What the methods compute.

use weft::{Device, Result, Scene};

use super::{CHAIN, METHODS, N, System, assert_near, built, numbers, stepping};
use crate::support::devices;

#[test]
fn each_method_agrees_with_elimination_on_every_device() -> Result<()> {
    for device in devices() {
        for (method, skew) in METHODS.into_iter().zip([0.0, 0.4, 0.4]) {
            let solve = format!(r#"solve(|x| chain(x, d, skew), b, method = "{method}", guess = g, fixed = held)"#);
            let mut simulation = stepping(&solve, skew).run(&device)?;
            assert_near(&numbers(&mut simulation, "u"), &System::new(skew, true).solution(), 1e-8);
            assert!((1..=N as u64).contains(&simulation.solver_iterations()), "{method}");
        }
    }
    Ok(())
}

#[test]
fn a_preconditioner_that_is_the_inverse_leaves_one_iteration() {
    for method in METHODS {
        let mut simulation = built(CHAIN, &Device::portable());
        let solve = format!(r#"solve(|x| d * x, b, method = "{method}", precondition = |r| r / d) * d - b"#);
        assert_near(&numbers(&mut simulation, &solve), &[0.0; N], 1e-14);
        assert_eq!(simulation.solver_iterations(), 1, "{method}");
    }
}

#[test]
fn a_guess_that_is_right_and_a_right_side_of_zero_take_no_iterations() {
    let mut simulation = built(CHAIN, &Device::portable());
    assert_near(&numbers(&mut simulation, "solve(|x| d * x, d * g, guess = g, iterations = 0) - g"), &[0.0; N], 0.0);
    assert_near(&numbers(&mut simulation, "solve(|x| d * x, 0.0 * b, guess = g)"), &[0.0; N], 0.0);
    let held = "solve(|x| d * x, 0.0 * b, guess = g, fixed = held) - select(held, g, 0.0)";
    assert_near(&numbers(&mut simulation, held), &[0.0; N], 0.0);
    assert_eq!(simulation.solver_iterations(), 0);
}

#[test]
fn no_scale_is_too_small_or_too_large() {
    let mut simulation = built(CHAIN, &Device::portable());
    for method in METHODS {
        for (float, operator, load) in [("f32", 1e-20, 1e-30), ("f32", 1e20, 1e30), ("f64", -1e-100, 1e200)] {
            let solve = format!(
                r#"solve(|x| chain(x, d as {float}, 0.0) * {operator:e}, b as {float} * {load:e}, method = "{method}")"#
            );
            let found = numbers(&mut simulation, &format!("{solve} as f64 * {operator:e} / {load:e}"));
            assert_near(&found, &System::new(0.0, false).solution(), 1e-4);
        }
    }
}

#[test]
fn vectors_of_any_rank_with_components_that_are_fixed() {
    let text = "[entities.box]
        a = { type = 'Vec2', shape = [2, 1, 2, 1, 2], fill = [3, 6] }
        held = { type = 'BVec2', like = 'a', fill = [false, true] }";
    let mut simulation = built(text, &Device::portable());
    // Of [[2, 1], [1, 2]], which leaves 2 x + 5 = 3 once y is fixed.
    assert_eq!(
        numbers(&mut simulation, "max(abs(solve(|v| 2.0 * v + v.yx(), a) - Vec2::new(0.0, 3.0)).length()) < 1e-5"),
        [1.0]
    );
    let held = "solve(|v| 2.0 * v + v.yx(), a, guess = Vec2::new(9.0, 5.0), fixed = held)";
    assert_near(&numbers(&mut simulation, &format!("max(({held} - Vec2::new(-1.0, 5.0)).length())")), &[0.0], 1e-5);
}

/// The solution of -u'' = 1 has entries of 1e4 here, so rounding leaves a residual far over the default tolerance.
#[test]
fn the_default_tolerance_gives_way_to_rounding_and_a_given_one_does_not() {
    let text = "[entities.rod]
        d = { type = 'f32', shape = [300], fill = 2 }
        b = { type = 'f32', like = 'd', fill = 0.7 }
        exact = { type = 'f32', like = 'd', fill = '0.35 * ((arange(300) + 1) * (300 - arange(300))) as f32' }";
    let mut simulation = built(text, &Device::cpu());
    let solve = "solve(|x| chain(x, d, 0.0), b)";
    assert_near(&numbers(&mut simulation, &format!("max(abs({solve} / exact - 1.0))")), &[0.0], 1e-3);
    assert!(numbers(&mut simulation, &format!("max(abs(chain({solve}, d, 0.0) - b))"))[0] > 1e-4);
    let error = simulation.eval("solve(|x| chain(x, d, 0.0), b, tolerance = 1e-5)").unwrap_err();
    assert!(error.to_string().contains("rounding allows no less"), "{error}");
}

/// The residual of the first half of its iterations is above that of zero, and the rows at the ends are not symmetric.
#[test]
fn cg_outlasts_a_long_stall() {
    let text = "[entities.rod]
        d = { type = 'f64', shape = [1501], fill = 2 }
        is_end = { type = 'bool', like = 'd', fill = 'arange(1501) % 1500 == 0' }";
    let mut simulation = built(text, &Device::cpu());
    let solve = "solve(|x| select(is_end, x, chain(x, d, 0.0)), select(is_end, 0.0, d))[750]";
    assert_near(&numbers(&mut simulation, solve), &[750.0 * 750.0], 1e-3);
}

#[test]
fn bicgstab_and_gmres_solve_a_rotation_and_gmres_restarts() {
    let mut simulation = built(CHAIN, &Device::portable());
    for method in ["bicgstab", "gmres"] {
        let turn = format!(r#"solve(|v| v.perp(), DVec2::new(b, g), method = "{method}")"#);
        assert_near(&numbers(&mut simulation, &format!("max(({turn} - DVec2::new(g, -b)).length())")), &[0.0], 1e-8);
    }
    let before = simulation.solver_iterations();
    let found = numbers(&mut simulation, r#"solve(|x| chain(x, d, 0.4), b, method = "gmres", restart = 2)"#);
    assert_near(&found, &System::new(0.4, false).solution(), 1e-8);
    assert!(simulation.solver_iterations() - before > N as u64);
}

#[test]
fn procedures_take_named_arguments_and_solves_nest() -> Result<()> {
    let kernels = weft::kernels! {
        #[procedure]
        fn twice(d: &Array<f32>, b: &Array<f32>, tolerance: f32) -> Array<f32> {
            solve(|x| solve(|y| d * y, x, tolerance = 1e-6), b, method = "gmres", tolerance = tolerance)
        }
    };
    let results =
        kernels.procedure("twice", &Device::portable())?.call((&vec![2.0_f32, 4.0], &vec![3.0_f32, 5.0], 1e-5))?;
    assert_near(results[0].convert::<f64>()?.as_slice(), &[6.0, 20.0], 1e-3);
    Ok(())
}

#[test]
fn a_users_own_solve_wins() -> Result<()> {
    for (source, call) in [
        ("fn solve(a: f32, b: f32) -> f32 { a + b }", "solve(3.0, 4.0)"),
        ("#[procedure] fn solve<F>(f: F, b: f32) -> f32 { f(b) }", "solve(|x| x + 3.0, 4.0)"),
        ("struct S { x: f32 } impl S { fn solve(self, b: f32) -> f32 { self.x + b } }", "solve(S { x: 3.0 }, 4.0)"),
    ] {
        let mut simulation = Scene::parse("own.toml", &format!("source = '{source}'"))?.build(&Device::portable())?;
        assert_eq!(numbers(&mut simulation, call), [7.0]);
    }
    Ok(())
}

#[test]
fn arrays_may_change_their_length() -> Result<()> {
    let text = r#"steps = 2
        entities.row = { d = { type = "f64", values = [1, 2, 4, 8] }, u = { type = "f64", like = "d" } }
        step = [{ keep = "d > min(d)", on = "row" }, { set = "u", to = 'solve(|x| d * x, d * d, method = "gmres")' }]"#;
    assert_near(&numbers(&mut Scene::parse("row.toml", text)?.run(&Device::portable())?, "u"), &[4.0, 8.0], 1e-9);
    Ok(())
}

/// The methods divide by what is left of the residual, which is nothing here.
#[test]
fn an_exact_solution_makes_no_nan_for_the_sanitizer() {
    for method in METHODS {
        let solve = format!(r#"solve(|x| 2.0 * x, select(held, 1.0, 0.0), method = "{method}")[7]"#);
        assert_near(&numbers(&mut built(CHAIN, &Device::sanitizer()), &solve), &[0.5], 1e-15);
    }
}
