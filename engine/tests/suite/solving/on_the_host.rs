//! The method "direct" and the preconditioner "multigrid". The crate `weft-numerics` tests them on harder matrices.

use weft::{Batch, Device, ErrorKind, Optimiser, Result, Scene, Simulation};

use super::{assert_near, numbers, try_numbers};
use crate::support::{devices, in_repository};

const DIRECT: &str = r#"method = "direct""#;
const MULTIGRID: &str = r#"precondition = "multigrid""#;

/// A square of `n` by `n` nodes, joined along both axes by links of some `stiffness`, with a flow along x. Without one,
/// `exact` has no residual inside the edge. `truss` has the same links and the diagonals, as bars.
const PLATE: &str = r#"
source = '''
#[kernel]
fn connect(cell: &mut Array<IVec4>, n: i32) {
    let corner = tid() / (n - 1) * n + tid() % (n - 1);
    cell[tid()] = IVec4::new(corner, corner + 1, corner + n, corner + n + 1);
}

#[kernel]
fn pose(position: &mut Array<DVec2>, a: &mut Sparse<REAL>, n: i32, stiffness: REAL, flow: REAL) {
    let i = tid();
    let at = IVec2::new(i % n, i / n);
    position[i] = DVec2::new(at.x as f64, at.y as f64) / (n - 1) as f64;
    a[[i, i]] = 0.0;
    for link in 0..4 {
        let step = [IVec2::NEG_X, IVec2::X, IVec2::NEG_Y, IVec2::Y][link];
        let weight = if link == 0 { stiffness + flow } else { stiffness };
        if (at + step).min_element() >= 0 && (at + step).max_element() < n {
            a[[i, i]] += weight;
            a[[i, i + step.x + n * step.y]] = -weight;
        }
    }
}

#[kernel]
fn brace(cell: &Array<IVec4>, position: &Array<DVec2>, truss: &mut Sparse<DMat2>) {
    for p in 0..4 {
        for q in 0..4 {
            let i = cell[tid()][p];
            let j = cell[tid()][q];
            let along = (position[i] - position[j]).normalize_or_zero();
            truss[[i, i]] += along.outer(along);
            truss[[i, j]] -= along.outer(along);
        }
    }
}
'''
params = { n = 24, stiffness = 1.0, flow = 0.0 }
setup = [
    { kernel = "connect" },
    { kernel = "pose" },
    { kernel = "brace" },
    { set = "edge", to = "position.min_element() == 0.0 || position.max_element() == 1.0" },
    { set = "exact", to = "(position.x * position.x - position.y * position.y) as REAL" },
]
step = [STEP]

[entities.plate]
cell = { type = "IVec4", shape = ["(n - 1) * (n - 1)"] }
position = { type = "DVec2", shape = ["n * n"] }
edge = { type = "bool", like = "position" }
exact = { type = "REAL", like = "position" }
u = { type = "REAL", like = "position" }
a = { type = "Sparse<REAL>", pattern = "cell", size = "n * n" }
truss = { type = "Sparse<DMat2>", pattern = "cell", size = "n * n" }
"#;

fn plate(real: &str, step: &str) -> Scene {
    Scene::parse("plate.toml", &PLATE.replace("STEP", step).replace("REAL", real)).unwrap()
}

fn at_rest() -> Simulation {
    plate("f64", "").run(&Device::portable()).unwrap()
}

fn set_u(expression: &str) -> String {
    format!("{{ set = 'u', to = '{expression}' }}")
}

fn from_the_edge(options: &str) -> String {
    set_u(&format!("solve(a, zeros_like(u), guess = select(edge, exact, 0.0), fixed = edge, {options})"))
}

#[test]
fn a_harmonic_function_is_found_from_its_edge_on_every_device() -> Result<()> {
    for device in devices() {
        for (options, real, most_iterations, tolerance) in [(DIRECT, "f64", 1, 1e-13), (MULTIGRID, "f32", 7, 1e-4)] {
            let mut simulation = plate(real, &from_the_edge(options)).run(&device)?;
            assert_near(&numbers(&mut simulation, "u"), &numbers(&mut simulation, "exact"), tolerance);
            assert!((1..=most_iterations).contains(&simulation.solver_iterations()), "{options}");
        }
    }
    Ok(())
}

#[test]
fn threads_change_no_bit() -> Result<()> {
    let mut scene = plate("f64", &from_the_edge(MULTIGRID));
    scene.set("n", "140")?;
    let [one, three] =
        [1, 3].map(|threads| numbers(&mut scene.run(&Device::cpu().with_threads(threads).unwrap()).unwrap(), "u"));
    assert!(one == three);
    Ok(())
}

#[test]
fn rigid_body_modes_turn_about_the_centre_and_save_iterations() -> Result<()> {
    let mut simulation = at_rest();
    let flat = "slice(rigid_body_modes(position), [0, 0], [3, 1])";
    assert_near(&numbers(&mut simulation, &format!("{flat}.x")), &[1.0, 0.0, 0.5], 1e-14);
    assert_near(&numbers(&mut simulation, &format!("{flat}.y")), &[0.0, 1.0, -0.5], 1e-14);
    // The first point is at (-0.5, -0.5, -1.5) from the centre.
    let solid =
        "slice(rigid_body_modes(position.extend(3.0 * position.x)), [0, 0], [6, 1]).dot(DVec3::new(1.0, 10.0, 100.0))";
    assert_near(&numbers(&mut simulation, solid), &[1.0, 10.0, 100.0, -35.0, 48.5, -4.5], 1e-11);
    let iterations = |modes: &str| {
        let bent = "position.yx() * position.yx()";
        let held = format!("guess = select(position.x == 0.0, {bent}, DVec2::ZERO), fixed = position.x == 0.0");
        let solution = format!("solve(truss, truss * ({bent}), {held}, {MULTIGRID}{modes})");
        let mut simulation = plate("f64", &set_u(&format!("{solution}.y"))).run(&Device::portable()).unwrap();
        assert_near(&numbers(&mut simulation, "u"), &numbers(&mut simulation, "position.x * position.x"), 1e-7);
        simulation.solver_iterations()
    };
    let [with, without] = [", near_null_space = rigid_body_modes(position)", ""].map(iterations);
    assert!(with <= 18 && with + 3 < without, "{with} and {without}");
    Ok(())
}

/// Each coordinate is harmonic, and x also has no flux through the sides where it is free.
#[test]
fn a_matrix_of_scalars_solves_for_each_component() {
    let mut simulation = at_rest();
    for options in [DIRECT, MULTIGRID] {
        let ends = "position.cmpeq(DVec2::ZERO) | position.cmpeq(DVec2::ONE)";
        let guess = format!("DVec2::select({ends}, position, DVec2::ZERO)");
        let error = format!(
            "max((solve(a, zeros_like(position), guess = {guess}, fixed = {ends}, {options}) - position).length())"
        );
        assert_near(&numbers(&mut simulation, &error), &[0.0], 1e-8);
    }
}

#[test]
fn what_is_kept_follows_the_matrix_and_the_fixed_unknowns() -> Result<()> {
    for options in [DIRECT, MULTIGRID] {
        let solve = set_u(&format!("solve(a, a * exact, guess = select(edge, exact, 0.0), fixed = edge, {options})"));
        let change = "{ set = 'a', to = 'a * -3.0', if = 'step == 1' }, { set = 'edge', to = 'position.x == 0.0', if = 'step == 2' }";
        let mut simulation = plate("f64", &format!("{change}, {solve}")).build(&Device::portable())?;
        for step in 1..=3 {
            simulation.step(1)?;
            assert_near(&numbers(&mut simulation, "u"), &numbers(&mut simulation, "exact"), 1e-8);
            // Stale factors would still converge, as a preconditioner does.
            assert!(simulation.solver_iterations() <= step * if options == DIRECT { 1 } else { 13 });
        }
    }
    Ok(())
}

/// The matrix is written anew in each step, with the same numbers. Building allocates hundreds of times.
#[test]
fn nothing_is_built_again_for_the_same_matrix() -> Result<()> {
    for options in [DIRECT, MULTIGRID] {
        let scene = plate("f64", &format!("{{ kernel = 'pose' }}, {}", from_the_edge(options)));
        let mut simulation = scene.build(&Device::portable().with_threads(1)?)?;
        let mut allocations = |stiffness: f64| {
            simulation.set("stiffness", stiffness).unwrap();
            crate::allocations::during(|| assert_eq!(simulation.step(1).unwrap(), 1))
        };
        let [_, changed, same] = [1.25, 1.75, 1.75].map(&mut allocations);
        assert!(same + 20 < changed, "{options}: {same} and {changed}");
    }
    Ok(())
}

#[test]
fn each_copy_of_a_batch_has_its_own_matrix() -> Result<()> {
    for options in [DIRECT, MULTIGRID] {
        let solve =
            set_u(&format!("solve(a, full([n * n], 4.0), fixed = position.x == 0.0 || position.x == 1.0, {options})"));
        let stiffnesses = [1.0, 2.0, 8.0];
        let mut batch =
            Batch::new(plate("f64", &format!("{{ kernel = 'pose' }}, {solve}")).build(&Device::portable())?, 3)?;
        batch.vary("stiffness", stiffnesses)?;
        batch.step(2)?;
        for (found, stiffness) in batch.eval("u[5]")?.iter().zip(stiffnesses) {
            assert_near(found.as_slice::<f64>()?, &[2.0 * 5.0 * 18.0 / stiffness], 1e-7);
        }
    }
    Ok(())
}

/// Between two fixed sides at 0 and 1, a node `i` has `(r^i - 1) / (r^23 - 1)`, where `r = 1 + flow / stiffness`.
#[test]
fn derivatives_come_through_the_transpose() -> Result<()> {
    let gmres = format!(r#"method = "gmres", {MULTIGRID}"#);
    for (options, flow) in [(DIRECT, 0.25), (&gmres, 0.25), (MULTIGRID, 0.0)] {
        let sides = "guess = position.x.floor(), fixed = position.x == 0.0 || position.x == 1.0";
        let solve = set_u(&format!("solve(a, zeros_like(u), {sides}, {options})"));
        let mut scene = plate("f64", &format!("{{ kernel = 'pose' }}, {solve}"));
        scene.set("flow", &format!("{flow:?}"))?;
        let gradient = scene.objective(&Device::portable(), "u[3 * n + 17]", ["flow"])?.gradient()?;
        let profile = |flow: f64| ((1.0 + flow).powi(17) - 1.0) / ((1.0 + flow).powi(23) - 1.0);
        let slope = (profile(flow + 1e-5) - profile(flow - 1e-5)) / 2e-5;
        assert_near(gradient.derivatives[0].1.as_slice::<f64>()?, &[slope], 1e-6);
    }
    Ok(())
}

#[test]
fn a_singular_system_is_for_cg_and_not_for_factors() {
    let mut simulation = at_rest();
    let residual = format!("max(abs(a * (solve(a, a * exact, {MULTIGRID}) - exact)))");
    assert_near(&numbers(&mut simulation, &residual), &[0.0], 1e-9);
    for options in [DIRECT, MULTIGRID] {
        let error = try_numbers(&mut simulation, &format!("solve(a, exact + 1.0, {options})")).unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains("singular"), "{error}");
    }
}

#[test]
fn mistakes_are_named() {
    let mut simulation = at_rest();
    let swapped = "sparse([0, 1], [1, 0], [1.0, 1.0], [2, 2]), [1.0, 2.0]";
    for (arguments, words) in [
        (format!("a * f64::NAN, exact, {DIRECT}"), "NaN"),
        (format!("{swapped}, {MULTIGRID}"), "row 0 has a zero"),
        ("a, exact, near_null_space = exact".to_owned(), "only \"multigrid\" takes"),
        (format!("truss, position, {MULTIGRID}, near_null_space = exact"), "rigid_body_modes"),
        (format!("a, exact, {MULTIGRID}, near_null_space = slice(exact, [0], [5])"), "near_null_space"),
        (format!("a, exact, {MULTIGRID}, near_null_space = exact / 0.0"), "near-null space has a NaN"),
    ] {
        let error = try_numbers(&mut simulation, &format!("solve({arguments})")).unwrap_err().to_string();
        assert!(error.contains(words), "{arguments}: {error}");
    }
}

/// For a given design, the closed form of the sensitivities is in the scene. The optimum is near Michell's truss.
#[test]
fn the_gallerys_topology_optimisation() -> Result<()> {
    let mut scene = Scene::load(in_repository("scenes/wheel.toml"))?;
    scene.set("radius", "32")?;
    let device = Device::cpu().with_deterministic(true);
    let mut simulation = scene.run(&device)?;
    let mut objective = scene.objective(&device, "cost / michell", ["design"])?;
    let expected = numbers(&mut simulation, "sensitivity / michell");
    assert_near(objective.gradient()?.derivatives[0].1.as_slice::<f64>()?, &expected, 1e-9);
    let best = objective.fit(Optimiser::Lbfgs, 40, |_, _| ())?.value;
    assert!((1.0..1.25).contains(&best), "{best}");
    Ok(())
}
