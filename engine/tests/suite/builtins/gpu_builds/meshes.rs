//! `Mesh`, and the caps that a signed distance needs.

use std::f64::consts::{PI, TAU};

use weft::glam::{DVec3, IVec3};
use weft::{Array, Result, Spatial};

use super::Bench;
use crate::builtins::meshes::{Surface, crossing, distance};
use crate::builtins::open_meshes::{Triangle, cracked, open_meshes, probes, sheet, torus, windings};
use crate::support::{gpu, in_repository};

const KERNELS: &str = "
    // The signed distance, how far it is along the diagonal, and how many entries the sign took.
    #[kernel]
    fn measure<V>(at: &Array<V>, result: &mut Array<V>, surface: &Mesh) {
        let p = at[tid()];
        let cost = is_winding_odd(surface, p, false).1;
        result[tid()] = V::new(surface.signed_distance(p), surface.ray(p, V::ONE, 9.0).distance, cost as V::Scalar);
    }
";

fn kernels() -> String {
    std::fs::read_to_string(in_repository("kernels/std/mesh_winding.rs")).unwrap() + KERNELS
}

fn start(mut bench: Bench) -> Result<Bench> {
    bench.insert("position", &[])?;
    bench.simulation.insert("all", "triangle", Array::<IVec3>::zeros([0])?)?;
    bench.simulation.attach("all", "surface", Spatial::mesh("position", "triangle"))?;
    // The first build of a small mesh is the host's.
    ask(&mut bench, &Surface::default(), &[DVec3::ZERO])?;
    Ok(bench)
}

/// With the surface's triangles, over the points that are there.
fn ask(bench: &mut Bench, surface: &Surface, at: &[DVec3]) -> Result<Vec<DVec3>> {
    bench.insert("at", at)?;
    bench.insert("result", at)?;
    bench.simulation.insert("all", "triangle", Array::from_slice(&surface.triangles)?)?;
    bench.run_resident("measure")?;
    Ok(bench.simulation.eval("result")?.convert::<DVec3>()?.as_slice().to_vec())
}

fn measure(bench: &mut Bench, surface: &Surface, at: &[DVec3]) -> Result<Vec<DVec3>> {
    bench.write("position", &surface.points)?;
    ask(bench, surface, at)
}

/// Gives how many of the points are inside.
fn check_signs(name: &str, found: &[DVec3], windings: &[f64]) -> usize {
    let is_clear =
        |(found, winding): &(&DVec3, &f64)| found.x.abs() > 1e-5 && (winding.abs().fract() - 0.5).abs() > 1e-4;
    let clear = found.iter().zip(windings).filter(is_clear);
    for (found, winding) in clear.clone() {
        assert_eq!(found.x < 0.0, winding.round() % 2.0 != 0.0, "{name}: {found}, winding {winding}");
    }
    clear.filter(|(found, _)| found.x < 0.0).count()
}

fn some_probes() -> Vec<DVec3> {
    probes().into_iter().step_by(7).collect()
}

/// They share a simulation, since lowering the queries and the builds takes longer than running them.
#[test]
fn narrow_meshes() -> Result<()> {
    let Some(bench) = Bench::narrow(&kernels())? else { return Ok(()) };
    let bench = &mut start(bench)?;
    the_sign_follows_the_winding_number(bench)?;
    queries_follow_a_mesh_that_twists_opens_and_closes(bench)?;
    a_twisted_part_has_the_hosts_seam(bench)?;
    a_query_reads_few_of_many_caps(bench)
}

#[test]
fn wide_meshes() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    queries_follow_a_mesh_that_twists_opens_and_closes(&mut start(Bench::new(&device, &kernels(), 3, true)?)?)
}

fn the_sign_follows_the_winding_number(bench: &mut Bench) -> Result<()> {
    let at = some_probes();
    for (name, given, consistent) in open_meshes() {
        let found = measure(bench, &Surface::soup(given), &at)?;
        assert!(check_signs(name, &found, &windings(&consistent, &at)) > 1, "{name}");
    }
    let no_triangles = Surface { points: at.clone(), triangles: Vec::new() };
    assert!(measure(bench, &no_triangles, &at)?.iter().all(|found| found.x == f64::INFINITY));
    Ok(())
}

/// The lengths stay the same, so only the GPU can tell what must be done again.
fn queries_follow_a_mesh_that_twists_opens_and_closes(bench: &mut Bench) -> Result<()> {
    let closed = torus(32, 16);
    let torn = |gap: f64, twist: f64| -> Vec<Triangle> {
        let lift = |[a, b, c]: Triangle| if (a + b + c).x > 1.0 { gap } else { 0.0 };
        let moved = |&it: &Triangle| it.map(|p| (p + DVec3::X * lift(it)).rotate_x(twist * p.x));
        closed.iter().map(moved).collect()
    };
    let mut shuffled = torn(0.2, 0.0);
    shuffled.sort_by_key(|[a, b, c]| (*a + *b + *c).y.to_bits().reverse_bits());
    let stages =
        [torn(0.0, 0.0), torn(0.1, 0.0), torn(0.3, 0.1), torn(0.3, 1.0), torn(0.0, 1.0), shuffled, cracked(&closed)];
    let at = &probes()[1050..];
    for (stage, triangles) in stages.iter().enumerate() {
        let surface = Surface::soup(triangles.iter().copied());
        let least = |&p: &DVec3| {
            let struck = surface.least(|corners| crossing(corners, p, DVec3::ONE.normalize()), 9.0);
            [surface.least(|corners| distance(corners, p), 9.0), struck].map(|it| it.unwrap_or(f64::INFINITY))
        };
        let found = measure(bench, &surface, at)?;
        assert!(check_signs(&format!("stage {stage}"), &found, &windings(triangles, at)) > 1);
        for (found, [nearest, struck]) in found.iter().zip(at.iter().map(least)) {
            assert!((found.x.abs() - nearest).abs() < 1e-4, "{found} at stage {stage}, not {nearest}");
            assert!(found.y == struck || (found.y - struck).abs() < 1e-4, "{found} at stage {stage}, not {struck}");
            assert_eq!(found.z == 0.0, stage == 0 || stage == 4, "only an open mesh has caps");
        }
    }
    Ok(())
}

fn a_twisted_part_has_the_hosts_seam(bench: &mut Bench) -> Result<()> {
    let band = |width: f64, is_closed: bool| {
        sheet(24, 8, |s, t| {
            // The ends must meet exactly. The closed one is a Klein bottle whose section is a figure of eight.
            let (s, t) = if s == 1.0 { (0.0, 1.0 - t) } else { (s, t) };
            let turn = TAU * t.fract();
            let eight = DVec3::new((2.0 * turn).cos() + 0.3 * turn.cos(), turn.sin(), 0.0);
            let section = if is_closed { (eight * 64.0).round() / 64.0 } else { DVec3::Y * (2.0 * t - 1.0) };
            (DVec3::X + (section * width).rotate_z(PI * s)).rotate_y(TAU * s)
        })
    };
    let at = some_probes();
    for surface in [band(0.7, false), band(0.4, true)].map(Surface::soup) {
        bench.insert("position", &surface.points)?;
        let from_host = ask(bench, &surface, &at)?;
        assert!(from_host.iter().any(|expected| expected.x < -1e-3));
        for (found, expected) in measure(bench, &surface, &at)?.iter().zip(&from_host) {
            assert!((found.x - expected.x).abs() < 1e-4, "{found}, not {expected}");
            assert_eq!(found.z == 0.0, expected.z == 0.0);
        }
    }
    Ok(())
}

fn a_query_reads_few_of_many_caps(bench: &mut Bench) -> Result<()> {
    let bowl = sheet(1000, 2, |s, t| DVec3::NEG_Y.rotate_z(2.0 * t).rotate_y(TAU * s.fract()).rotate_x(0.4));
    let at = &probes()[1090..];
    for (name, triangles, most) in [("a long rim", bowl, 150.0), ("cracks", cracked(&torus(64, 32)), 600.0)] {
        let found = measure(bench, &Surface::soup(triangles.iter().copied()), at)?;
        check_signs(name, &found, &windings(&triangles, at));
        let mean = found.iter().map(|found| found.z).sum::<f64>() / at.len() as f64;
        assert!(mean > 0.0 && mean < most, "{name}: {mean} entries for each query");
    }
    Ok(())
}
