//! The sign of `signed_distance` where a mesh is not closed, against winding numbers summed over every triangle.

use std::f64::consts::{PI, TAU};

use weft::glam::{DQuat, DVec3, IVec3};
use weft::{Array, Batch, Device, Kernels, Op, Result, Simulation, Spatial, Stage};

use super::meshes::Surface;
use super::neighbours::Random;
use crate::support::{devices, gpu, in_repository};

pub type Triangle = [DVec3; 3];

const KERNELS: &str = "
    #[kernel]
    fn measure<V>(at: &Array<V>, result: &mut Array<V::Scalar>, surface: &Mesh) {
        result[tid()] = surface.signed_distance(at[tid()]);
    }

    #[kernel]
    fn tear(position: &mut Array<Vec3>, rate: f32) {
        if tid() < 3 { position[tid()].y += rate; }
    }

    #[kernel]
    fn unsigned<V>(at: &Array<V>, result: &mut Array<V::Scalar>, surface: &Mesh) {
        result[tid()] = surface.closest_point(at[tid()], 1e9).distance;
    }
";

struct Prober {
    simulation: Simulation,
    is_wide: bool,
}

impl Prober {
    fn new(device: &Device, is_wide: bool, kernels: &str) -> Result<Prober> {
        let mut prober = Prober { simulation: Simulation::new(device, &Kernels::parse("k.rs", kernels)?), is_wide };
        prober.reshape(&Surface::default())?;
        prober.simulation.attach("all", "surface", Spatial::mesh("position", "triangle"))?;
        Ok(prober)
    }

    /// One of each precision on each device.
    fn all() -> Result<Vec<Prober>> {
        devices().iter().flat_map(|device| [false, true].map(|is_wide| Prober::new(device, is_wide, KERNELS))).collect()
    }

    fn insert(&mut self, name: &str, points: &[DVec3]) -> Result<()> {
        let narrow: Vec<_> = points.iter().map(|point| point.as_vec3()).collect();
        match self.is_wide {
            true => self.simulation.insert("all", name, Array::from_slice(points)?),
            false => self.simulation.insert("all", name, Array::from_slice(&narrow)?),
        }
    }

    fn reshape(&mut self, surface: &Surface) -> Result<()> {
        self.insert("position", &surface.points)?;
        self.simulation.insert("all", "triangle", Array::from_slice(&surface.triangles)?)
    }

    fn run(&mut self, kernel: &str, at: &[DVec3]) -> Result<Vec<f64>> {
        self.insert("at", at)?;
        match self.is_wide {
            true => self.simulation.insert("all", "result", Array::<f64>::zeros([at.len()])?)?,
            false => self.simulation.insert("all", "result", Array::<f32>::zeros([at.len()])?)?,
        }
        self.simulation.run(Op::kernel(kernel))?;
        Ok(self.simulation.eval("result")?.convert::<f64>()?.as_slice().to_vec())
    }

    /// Checks each point that is clear of the surface and of a tie. Returns how many of those are inside.
    fn check(&mut self, name: &str, at: &[DVec3], windings: &[f64], clearance: f64) -> Result<usize> {
        let mut inside = 0;
        for ((signed, winding), p) in self.run("measure", at)?.into_iter().zip(windings).zip(at) {
            assert!(!signed.is_nan(), "{name} at {p}");
            if signed.abs() > clearance && (winding.abs().fract() - 0.5).abs() > 1e-4 {
                assert_eq!(signed < 0.0, winding.round() % 2.0 != 0.0, "{name} at {p}: {signed}, winding {winding}");
                inside += usize::from(signed < 0.0);
            }
        }
        Ok(inside)
    }
}

/// By Van Oosterom and Strackee's solid angle.
pub fn windings(triangles: &[Triangle], at: &[DVec3]) -> Vec<f64> {
    let half_angle = |[a, b, c]: Triangle| {
        let [a, b, c] = [a, b, c].map(DVec3::normalize_or_zero);
        a.dot(b.cross(c)).atan2(1.0 + a.dot(b) + b.dot(c) + c.dot(a))
    };
    let around = |&p: &DVec3| triangles.iter().map(|it| half_angle(it.map(|corner| corner - p))).sum::<f64>() / TAU;
    at.iter().map(around).collect()
}

fn flipped([a, b, c]: Triangle) -> Triangle {
    [c, b, a]
}

fn mapped(triangles: &[Triangle], map: impl Fn(DVec3) -> DVec3) -> Vec<Triangle> {
    triangles.iter().map(|triangle| triangle.map(&map)).collect()
}

fn without(triangles: &[Triangle], mut is_lost: impl FnMut(DVec3) -> bool) -> Vec<Triangle> {
    triangles.iter().copied().filter(|[a, b, c]| !is_lost((a + b + c) / 3.0)).collect()
}

/// Every triangle that `period` picks is wound the other way.
fn partly_flipped(triangles: &[Triangle], period: usize) -> Vec<Triangle> {
    triangles.iter().enumerate().map(|(k, &it)| if k % period == 0 { flipped(it) } else { it }).collect()
}

pub fn sheet(rows: i32, columns: i32, point: impl Fn(f64, f64) -> DVec3) -> Vec<Triangle> {
    let at = |i, j| point(f64::from(i) / f64::from(rows), f64::from(j) / f64::from(columns));
    let cells = (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j)));
    cells
        .flat_map(|(i, j)| [[at(i, j), at(i + 1, j), at(i + 1, j + 1)], [at(i, j), at(i + 1, j + 1), at(i, j + 1)]])
        .collect()
}

/// From -1 to 1, facing outwards. Its faces are cut into these many strips, so unequal counts give T-junctions.
fn cube(cuts: [i32; 3]) -> Vec<Triangle> {
    let face = |axis: usize, side: f64| {
        let [u, v, normal] = [1, 2, 0].map(|k| DVec3::AXES[(axis + k) % 3]);
        sheet(cuts[axis], cuts[axis], |s, t| u * (2.0 * s - 1.0) * side + v * (2.0 * t - 1.0) + normal * side)
    };
    (0..3).flat_map(|axis| [face(axis, 1.0), face(axis, -1.0)].concat()).collect()
}

pub fn torus(around: i32, across: i32) -> Vec<Triangle> {
    let torus = Surface::torus(around, across);
    (0..torus.triangles.len()).map(|triangle| torus.corners(triangle)).collect()
}

/// No two of them touch.
pub fn cracked(triangles: &[Triangle]) -> Vec<Triangle> {
    triangles.iter().map(|&[a, b, c]| [a, b, c].map(|corner| corner.lerp((a + b + c) / 3.0, 0.02))).collect()
}

/// A lattice, whose points lie under corners and edges and in the planes of holes, and then scattered points.
pub fn probes() -> Vec<DVec3> {
    let lattice = (0..729).map(|k| IVec3::new(k % 9, k / 9 % 9, k / 81).as_dvec3() * 0.25 - 1.0);
    let below = (0..81).map(|k| DVec3::new(f64::from(k % 9) * 0.25 - 1.0, -50.0, f64::from(k / 9) * 0.25 - 1.0));
    let mut random = Random(11);
    lattice.chain(below).chain((0..300).map(|_| random.point() * 1.5)).collect()
}

/// Each mesh's name, its triangles as given, and the same surface wound consistently.
pub fn open_meshes() -> Vec<(&'static str, Vec<Triangle>, Vec<Triangle>)> {
    let mut random = Random(12);
    let closed = cube([4; 3]);
    let has_hole = |centre: DVec3| centre.y == 1.0 && centre.x.abs().max(centre.z.abs()) < 0.5;
    let holed = without(&closed, has_hole);
    let tube = without(&closed, |centre| centre.x.abs() == 1.0);
    let sieve = without(&torus(32, 16), |_| random.unit() < 0.1);
    let small = mapped(&holed, |p| p * 0.5);
    let inward: Vec<_> = small.iter().copied().map(flipped).collect();
    let aside = mapped(&holed, |p| p * 0.75 + 0.5);
    let wall = sheet(4, 4, |s, t| DVec3::new(0.0, 2.0 * s - 1.0, 2.0 * t - 1.0));
    let left = mapped(&closed, |p| p * DVec3::new(0.5, 1.0, 1.0) - DVec3::X * 0.5);
    let right = mapped(&holed, |p| p * DVec3::new(0.5, 1.0, 1.0) + DVec3::X * 0.5);
    let ends = [without(&closed, |centre| centre.y > 0.5), without(&closed, |centre| centre.y < 1.0)].concat();
    let degenerate = [[DVec3::ONE; 3], [DVec3::ONE, DVec3::ONE, DVec3::X], [DVec3::X, DVec3::ONE, DVec3::NAN]];
    let mut unbounded = closed.clone();
    unbounded[70][1].z = f64::INFINITY;
    let signed_zeros =
        holed.iter().enumerate().map(|(k, it)| it.map(|p| if k % 2 == 0 { -(0.0 - p) } else { p + 0.0 }));
    let repeated = [&holed[..], &holed[..40]].concat();

    let as_given = [
        ("a hole", holed.clone()),
        ("no lid", without(&closed, |centre| centre.y == 1.0)),
        ("an upright tube", without(&closed, |centre| centre.y.abs() == 1.0)),
        ("many holes", sieve.clone()),
        ("inward", inward.clone()),
        ("nested", [&holed[..], &small].concat()),
        ("a cavity", [&holed[..], &inward].concat()),
        ("overlapping", [&holed[..], &aside].concat()),
        ("two parts of one shell", ends),
        ("T-junctions", cube([1, 2, 4])),
        ("cracks", cracked(&torus(24, 12))),
        ("a wall within", [&holed[..], &wall].concat()),
        ("two rooms", [&left[..], &right].concat()),
        ("repeated triangles", repeated.clone()),
    ];
    let to_mend = [
        ("a flipped tube", partly_flipped(&tube, 3), tube),
        ("flipped with many holes", partly_flipped(&sieve, 7), sieve),
        ("a flipped closed part", [partly_flipped(&closed, 2), small.clone()].concat(), [&closed[..], &small].concat()),
        ("signed zeros", partly_flipped(&signed_zeros.collect::<Vec<_>>(), 2), holed.clone()),
        ("degenerate triangles", [&degenerate[..], &holed].concat(), holed.clone()),
        ("an infinite corner", unbounded, [&closed[..70], &closed[71..]].concat()),
        (
            "a flipped pair, which cancels",
            [&[flipped(holed[9]); 2], &holed[..9], &holed[10..]].concat(),
            [&holed[..9], &holed[10..]].concat(),
        ),
    ];
    as_given.into_iter().map(|(name, triangles)| (name, triangles.clone(), triangles)).chain(to_mend).collect()
}

#[test]
fn the_sign_follows_the_winding_number() -> Result<()> {
    let at = probes();
    let mut probers = Prober::all()?;
    for (name, given, consistent) in open_meshes() {
        let expected = windings(&consistent, &at);
        for prober in &mut probers {
            prober.reshape(&Surface::soup(given.clone()))?;
            assert!(prober.check(name, &at, &expected, 1e-5)? > 20, "{name}");
        }
    }
    Ok(())
}

#[test]
fn the_sign_holds_at_any_scale_and_with_fast_math() -> Result<()> {
    let tube = without(&cube([4; 3]), |centre| centre.y.abs() == 1.0);
    let at = probes();
    let expected = windings(&tube, &at[..810]);
    for mut prober in Prober::all()? {
        // In one precision only, since shaders are slow to compile.
        prober.simulation.set_fast_math(!prober.is_wide);
        let range = if prober.is_wide { 300 } else { 33 };
        for (scale, shift) in [(1.0, 0.0), (0.5_f64.powi(range), 0.0), (2.0_f64.powi(range), 0.0), (1.0, 65536.0)] {
            let place = |p: DVec3| p * scale + shift;
            prober.reshape(&Surface::soup(mapped(&tube, place)))?;
            let at: Vec<_> = at[..810].iter().copied().map(place).collect();
            assert!(prober.check(&format!("{scale:e} at {shift}"), &at, &expected, 0.01 * scale)? > 100);
        }
    }
    Ok(())
}

#[test]
fn a_flat_sheet_and_a_moebius_strip_have_no_inside() -> Result<()> {
    let flat = sheet(9, 9, |s, t| DVec3::new(2.0 * s - 1.0, 0.0, 2.0 * t - 1.0));
    let strip = sheet(40, 2, |s, t| {
        // Its ends must meet exactly.
        let (s, t) = if s == 1.0 { (0.0, 1.0 - t) } else { (s, t) };
        (DVec3::X + DVec3::Y.rotate_z(PI * s) * (0.4 * t - 0.2)).rotate_y(TAU * s)
    });
    let mut random = Random(13);
    let grazing: Vec<_> = (0..600).map(|k| random.point() * DVec3::new(1.2, 0.1_f64.powi(k % 20), 1.2)).collect();
    for mut prober in Prober::all()? {
        prober.reshape(&Surface::soup(partly_flipped(&flat, 4)))?;
        assert!(prober.run("measure", &grazing)?.iter().all(|&signed| signed >= 0.0));
        // Close to a curved sheet, the hollow side is inside.
        prober.reshape(&Surface::soup(strip.clone()))?;
        assert!(prober.run("measure", &probes())?.iter().all(|&signed| signed > -0.1));
        let odd = prober.run("measure", &[DVec3::NAN, DVec3::INFINITY, DVec3::NEG_Y * 1e30])?;
        assert!(odd[0].is_nan() && odd[1] == f64::INFINITY && odd[2] > 9e29, "{odd:?}");
    }
    Ok(())
}

#[test]
fn the_sign_follows_a_mesh_that_opens_and_closes() -> Result<()> {
    let closed = torus(96, 48);
    let torn = |gap: f64| -> Vec<Triangle> {
        let lifted =
            |&[a, b, c]: &Triangle| [a, b, c].map(|p| if (a + b + c).x > 1.0 { p + DVec3::X * gap } else { p });
        closed.iter().map(lifted).collect()
    };
    let twisted = mapped(&torn(0.3), |p| p.rotate_x(p.x));
    let at = &probes()[810..];
    let stages = [closed.clone(), torn(0.1), torn(0.3), twisted, closed.clone(), torn(0.2)];
    let expected = stages.each_ref().map(|triangles| windings(triangles, at));
    for device in [Device::cpu()].into_iter().chain(gpu()) {
        let mut moving = Prober::new(&device, false, KERNELS)?;
        let mut fresh = Prober::new(&Device::cpu().with_threads(1)?, false, KERNELS)?;
        for (triangles, expected) in stages.iter().zip(&expected) {
            let surface = Surface::soup(triangles.iter().copied());
            moving.reshape(&surface)?;
            // The first kernel to take the mesh has no need of its boundary.
            moving.run("unsigned", at)?;
            assert!(moving.check("a tear", at, expected, 1e-5)? > 10);
            if device.name() == "cpu" {
                fresh.reshape(&Surface::default())?;
                fresh.run("measure", at)?;
                fresh.reshape(&surface)?;
                assert_eq!(moving.run("measure", at)?, fresh.run("measure", at)?);
            }
        }
    }
    Ok(())
}

#[test]
fn batches_and_resumed_runs_see_their_own_holes() -> Result<()> {
    // The first triangle, a part of the lid, rises off the cube. Both points are right under it.
    let lid = [DVec3::ONE, DVec3::new(1.0, 1.0, -1.0), DVec3::new(-1.0, 1.0, -1.0)];
    let rest = without(&cube([1; 3]), |centre| centre.y == 1.0);
    let other_half = [lid[0], lid[2], DVec3::new(-1.0, 1.0, 1.0)];
    let surface = Surface::soup([&[lid, other_half], &rest[..]].concat());
    let at = [DVec3::new(0.5, -0.75, -0.25), DVec3::new(0.5, 1.5, -0.5)];
    let expected = |lift: f32| [-0.25, if lift == 0.0 { 0.5 } else { 0.5_f32.hypot(0.5) }];
    let start = |device: &Device| {
        let mut prober = Prober::new(device, false, KERNELS)?;
        prober.reshape(&surface)?;
        prober.run("measure", &at)?;
        prober.simulation.set("rate", 0.25)?;
        prober.simulation.add(Stage::Step, Op::kernel("tear"));
        prober.simulation.add(Stage::Step, Op::kernel("measure"));
        Ok::<_, weft::Error>(prober.simulation)
    };
    let is_near = |found: &[f32], lift: f32| found.iter().zip(expected(lift)).all(|(a, b)| (a - b).abs() < 1e-6);
    let folder = tempfile::tempdir().unwrap();
    for device in devices() {
        let mut batch = Batch::new(start(&device)?, 3)?;
        batch.vary("rate", [2.0, 0.0, 1.0])?;
        batch.step(4)?;
        for (found, lift) in batch.eval("result")?.iter().zip([8.0, 0.0, 4.0]) {
            assert!(is_near(found.as_slice()?, lift), "{found} at {lift}");
        }

        let mut first = start(&device)?;
        first.step(12)?;
        first.save_checkpoint(folder.path().join("torn.safetensors"))?;
        let mut resumed = start(&device)?;
        resumed.resume(folder.path().join("torn.safetensors"))?;
        resumed.step(4)?;
        assert!(is_near(resumed.read("result")?, 4.0));
    }
    Ok(())
}

#[test]
fn a_query_reads_little_of_a_large_mesh() -> Result<()> {
    let built_in = std::fs::read_to_string(in_repository("kernels/std/mesh_winding.rs")).unwrap();
    let counter = "
        #[kernel]
        fn cost(at: &Array<Vec3>, result: &mut Array<f32>, surface: &Mesh) {
            result[tid()] = is_winding_odd(surface, at[tid()], false).1 as f32;
        }";
    let mut prober = Prober::new(&Device::cpu(), false, &[&built_in, counter, KERNELS].concat())?;
    let mut random = Random(14);
    let closed = torus(320, 160);
    let tilt = DQuat::from_rotation_x(0.4);
    let bowl = sheet(20_000, 2, |s, t| tilt * DVec3::NEG_Y.rotate_z(2.0 * t).rotate_y(TAU * s.fract()));
    let cases = [
        ("closed", closed.clone(), 0.0),
        ("one hole", closed[1..].to_vec(), 2.0),
        ("a long rim", bowl, 100.0),
        ("many holes", without(&closed, |_| random.unit() < 0.05), 200.0),
        ("cracks", cracked(&closed), 600.0),
    ];
    let at = &probes()[1010..];
    for (name, triangles, most) in cases {
        prober.reshape(&Surface::soup(triangles.iter().copied()))?;
        let mean = prober.run("cost", at)?.iter().sum::<f64>() / at.len() as f64;
        println!("{name}: {mean}");
        assert!(mean <= most && (mean > 0.0) == (most > 0.0), "{name}: {mean} entries for each query");
        assert!(prober.check(name, at, &windings(&triangles, at), 1e-5)? > 3, "{name}");
    }
    Ok(())
}

#[test]
fn an_open_mesh_takes_two_of_a_gpus_bindings() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let kernel = "
        #[kernel]
        fn measure(at: &Array<Vec3>, result: &mut Array<f32>, surface: &Mesh, a: &Array<f32>, b: &Array<f32>, c: &Array<f32>) {
            result[tid()] = surface.signed_distance(at[tid()]) + a[0] + b[0] + c[0];
        }";
    let mut prober = Prober::new(&device.with_baseline_limits()?, false, kernel)?;
    ["a", "b", "c"]
        .into_iter()
        .try_for_each(|name| prober.simulation.insert("all", name, Array::<f32>::zeros([1])?))?;
    prober.reshape(&Surface::soup(without(&cube([4; 3]), |centre| centre.y == 1.0)))?;
    assert_eq!(prober.run("measure", &[DVec3::ZERO, DVec3::NEG_Y * 3.0])?, [-1.0, 2.0]);
    Ok(())
}
