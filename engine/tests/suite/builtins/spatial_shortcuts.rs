//! The ways in which grids and meshes save work: that each is taken, and that it changes no answer.

use weft::glam::{DVec3, IVec3, Vec3, Vec4};
use weft::{Array, Device, Kernels, Listing, Op, Result, Simulation, Spatial, Stage};

use super::meshes::Surface;
use super::neighbours::Random;
use crate::support::{devices, skip};

const KERNELS: &str = "
    #[kernel]
    fn count(position: &Array<Vec3>, crowd: &mut Array<i32>, near: &HashGrid) {
        let i = near.sorted_index(tid());
        for _ in near.query(position[i], 1.5) { crowd[i] += 1; }
    }

    fn buckets_of<G>(grid: &G) -> IVec3 { grid.layout.buckets }

    #[kernel]
    fn look(buckets: &mut Array<IVec3>, near: &HashGrid) { buckets[0] = buckets_of(near); }

    fn ask(surface: &Mesh, p: Vec3, again: Vec3, other: &Mesh) -> Vec4 {
        let near = surface.closest_point(p, 0.2).distance;
        let signed = surface.signed_distance(again);
        Vec4::new(near, signed, surface.signed_distance_within(again, 0.1), other.signed_distance(p))
    }

    #[kernel]
    fn together(at: &Array<Vec3>, result: &mut Array<Vec4>, surface: &Mesh, other: &Mesh) {
        let p = at[tid()];
        result[tid()] = ask(surface, p, p, other);
    }

    #[kernel]
    fn apart(at: &Array<Vec3>, copy: &Array<Vec3>, result: &mut Array<Vec4>, surface: &Mesh, other: &Mesh) {
        result[tid()] = ask(surface, at[tid()], copy[tid()], other);
    }

    #[kernel]
    fn twice(at: &Array<Vec3>, result: &mut Array<Vec4>, surface: &Mesh) {
        let p = at[tid()];
        result[tid()].x = surface.closest_point(p, 1.0).distance + surface.closest_point(p, 2.0).distance;
    }

    #[kernel]
    fn mirrored(at: &Array<Vec3>, result: &mut Array<Vec4>, surface: &Mesh) {
        let p = at[tid()];
        result[tid()].x = surface.closest_point(p, 1.0).distance + surface.closest_point(-p, 2.0).distance;
    }
";

fn simulation(device: &Device) -> Result<Simulation> {
    Ok(Simulation::new(device, &Kernels::parse("kernels.rs", KERNELS)?))
}

/// The whole points of a box, shuffled.
fn lattice(device: &Device, size: IVec3, cell: f64) -> Result<(Simulation, Vec<IVec3>)> {
    let site = |k: i32| IVec3::new(k, k / size.x, k / size.x / size.y) % size;
    let mut sites: Vec<IVec3> = (0..size.element_product()).map(site).collect();
    let mut random = Random(3);
    (1..sites.len()).for_each(|k| sites.swap(k, random.below(k + 1)));
    let mut simulation = simulation(device)?;
    simulation.insert(
        "all",
        "position",
        Array::from_slice(&Vec::from_iter(sites.iter().map(|site| site.as_vec3())))?,
    )?;
    simulation.insert("all", "crowd", Array::<i32>::zeros([sites.len()])?)?;
    simulation.insert("all", "buckets", Array::<IVec3>::zeros([1])?)?;
    simulation.attach("all", "near", Spatial::hash_grid("position", cell))?;
    Ok((simulation, sites))
}

#[test]
fn crowded_cells_are_cut_along_x() -> Result<()> {
    for (cell, buckets) in [(1.0, IVec3::splat(12)), (2.0, IVec3::new(45, 6, 6))] {
        let (mut simulation, _) = lattice(&Device::cpu(), IVec3::splat(12), cell)?;
        simulation.run(Op::kernel("look"))?;
        assert_eq!(simulation.read::<IVec3>("buckets")?, [buckets]);
    }
    Ok(())
}

/// The larger is sorted region by region, and neither fills its last block.
#[test]
fn a_lattice_of_any_size_has_its_neighbours() -> Result<()> {
    for (device, size) in devices().iter().flat_map(|device| [(device, [5, 3, 7]), (device, [41, 39, 37])]) {
        let size = IVec3::from(size);
        let (mut simulation, sites) = lattice(device, size, 1.5)?;
        simulation.run(Op::kernel("count"))?;
        // The site itself, and those one step away along one axis or two.
        let expected = sites.iter().map(|&site| {
            let steps = site.min(IVec3::ONE) + (size - 1 - site).min(IVec3::ONE);
            1 + steps.element_sum() + steps.dot(IVec3::new(steps.y, steps.z, steps.x))
        });
        assert!(simulation.read::<i32>("crowd")? == expected.collect::<Vec<_>>(), "{size} on {}", device.name());
    }
    Ok(())
}

/// Two tori, of which `other` is twice as large, and points around them.
fn tori(device: &Device) -> Result<(Simulation, Vec<Vec3>)> {
    let torus = Surface::torus(96, 48);
    let mut simulation = simulation(device)?;
    simulation.insert("all", "triangle", Array::from_slice(&torus.triangles)?)?;
    for (mesh, points, scale) in [("surface", "small", 1.0), ("other", "large", 2.0)] {
        let scaled: Vec<Vec3> = torus.points.iter().map(|&point| (point * scale).as_vec3()).collect();
        simulation.insert("all", points, Array::from_slice(&scaled)?)?;
        simulation.attach("all", mesh, Spatial::mesh(points, "triangle"))?;
    }
    let mut random = Random(4);
    let at: Vec<Vec3> = (0..300).map(|_| (random.point() * DVec3::new(1.5, 0.5, 1.5)).as_vec3()).collect();
    simulation.insert("all", "at", Array::from_slice(&at)?)?;
    simulation.insert("all", "copy", Array::from_slice(&at)?)?;
    simulation.insert("all", "result", Array::<Vec4>::zeros([at.len()])?)?;
    Ok((simulation, at))
}

#[test]
fn questions_about_one_point_have_the_answers_of_separate_searches() -> Result<()> {
    let to_torus = |p: Vec3| (p.x.hypot(p.z) - 1.0).hypot(p.y) - 0.4;
    for device in devices() {
        let (mut simulation, at) = tori(&device)?;
        simulation.run(Op::kernel("apart"))?;
        let apart = simulation.read::<Vec4>("result")?.to_vec();
        simulation.run(Op::kernel("together"))?;
        for ((&together, apart), p) in simulation.read::<Vec4>("result")?.iter().zip(apart).zip(at) {
            assert_eq!(together, apart, "at {p} on {}", device.name());
            let [near, signed, within, other] = together.to_array();
            assert!((signed - to_torus(p)).abs() < 2e-3 && (other - 2.0 * to_torus(p / 2.0)).abs() < 4e-3, "at {p}");
            assert_eq!(near, if signed.abs() <= 0.2 { signed.abs() } else { f32::INFINITY });
            assert_eq!(within, if signed.abs() <= 0.1 { signed } else { f32::INFINITY });
        }
    }
    Ok(())
}

/// The code of one kernel, for a simulation that has all that it needs.
fn code(mut simulation: Simulation, kernel: &str, listing: Listing) -> Result<String> {
    simulation.add(Stage::Step, Op::kernel(kernel));
    Ok(simulation.emit(listing, Some(kernel))?.remove(0).1)
}

#[test]
fn a_second_search_for_one_point_runs_only_if_the_first_found_nothing() -> Result<()> {
    let tests_of_a_sign = |kernel: &str| -> Result<usize> {
        let ir = code(tori(&Device::cpu())?.0, kernel, Listing::Ir)?;
        Ok(ir.lines().filter(|line| line.contains("= lt %") && line.ends_with(", 0")).count())
    };
    // The one more is whether the first triangle is -1.
    assert_eq!(tests_of_a_sign("twice")?, tests_of_a_sign("mirrored")? + 1);
    Ok(())
}

#[test]
fn one_thread_tests_four_points_or_boxes_at_once() -> Result<()> {
    if !cfg!(target_arch = "x86_64") || Device::cpu().backend() != "llvm" {
        skip("the test of vector instructions, which needs LLVM on x86-64");
        return Ok(());
    }
    let grid = code(lattice(&Device::cpu(), IVec3::splat(12), 1.5)?.0, "count", Listing::Assembly)?;
    let mesh = code(tori(&Device::cpu())?.0, "twice", Listing::Assembly)?;
    for (code, least) in [(grid, 3), (mesh, 4)] {
        let on_four = code.lines().filter(|line| line.contains("subps") && line.contains("%xmm")).count();
        assert!(on_four >= least, "{code}");
    }
    Ok(())
}
