//! The triangles of a `Mesh` within a box, against clipping, and barycentric coordinates.

use weft::glam::{DVec3, IVec2, Vec3};
use weft::{Array, Device, Kernels, Op, Result, Simulation, Spatial};

use super::boxes::{odd_boxes, scattered, tally};
use super::meshes::Surface;
use super::neighbours::Random;
use crate::support::devices;

const KERNELS: &str = "
    #[kernel]
    fn overlap(from: &Array<Vec3>, to: &Array<Vec3>, tally: &mut Array<IVec2>, surface: &Mesh) {
        let mut sum = IVec2::ZERO;
        for t in surface.query_box(from[tid()], to[tid()]) { sum = IVec2::new(sum.x + 1, sum.y * 31 + t); }
        tally[tid()] = sum;
    }

    // The weights, the point, and the triangle's index.
    #[kernel]
    fn weigh(from: &Array<Vec3>, found: &mut Array2<Vec3>, surface: &Mesh) {
        let hit = surface.closest_point(from[tid()], 0.5);
        found[[tid(), 0]] = surface.barycentric(hit);
        found[[tid(), 1]] = hit.point;
        found[[tid(), 2]].x = hit.triangle as f32;
    }
";

fn simulation(device: &Device) -> Result<Simulation> {
    let mut simulation = Simulation::new(device, &Kernels::parse("k.rs", KERNELS)?);
    reshape(&mut simulation, &Surface::default())?;
    simulation.attach("all", "surface", Spatial::mesh("position", "triangle"))?;
    Ok(simulation)
}

fn insert(simulation: &mut Simulation, name: &str, points: impl Iterator<Item = DVec3>) -> Result<()> {
    simulation.insert("all", name, Array::from_slice(&Vec::from_iter(points.map(|point| point.as_vec3())))?)
}

fn reshape(simulation: &mut Simulation, surface: &Surface) -> Result<()> {
    insert(simulation, "position", surface.points.iter().copied())?;
    simulation.insert("all", "triangle", Array::from_slice(&surface.triangles)?)
}

/// Whether anything is left of a triangle when each face of a box, moved out by a trifle, has cut it.
fn survives_clipping(corners: [DVec3; 3], [lower, upper]: [DVec3; 2]) -> bool {
    let mut polygon = corners.to_vec();
    for (k, side) in (0..3).flat_map(|k| [(k, 0), (k, 1)]) {
        let depth = |p: DVec3| 1e-10 + if side == 0 { p[k] - lower[k] } else { upper[k] - p[k] };
        let mut kept = Vec::new();
        for (&a, &b) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
            kept.extend((depth(a) >= 0.0).then_some(a));
            kept.extend((depth(a) * depth(b) < 0.0).then(|| a.lerp(b, depth(a) / (depth(a) - depth(b)))));
        }
        polygon = kept;
    }
    corners.iter().all(|corner| corner.is_finite()) && !polygon.is_empty()
}

/// Triangles and boxes lie on one lattice, so each pair touches or is clearly apart.
#[test]
fn triangles_in_a_box_are_those_that_survive_clipping() -> Result<()> {
    let mut random = Random(31);
    let mut triangles: Vec<[DVec3; 3]> = (0..600)
        .map(|_| {
            let centre = random.point();
            [(); 3].map(|()| ((centre + random.point() * 0.3) * 16.0).round() / 16.0)
        })
        .collect();
    triangles.extend([[DVec3::ZERO; 3], [DVec3::X, DVec3::X, DVec3::Y], [DVec3::ZERO, DVec3::X, DVec3::NAN]]);
    let mut queries = [0.0, 0.3, 1.5].map(|size| scattered(&mut random, 30, size)).concat();
    queries.extend(odd_boxes());
    let mut simulations: Vec<_> = devices().iter().map(simulation).collect::<Result<_>>()?;
    for (count, scale) in [(0, 1.0), (1, 1.0), (603, 1.0), (603, 2_f64.powi(-60)), (603, 2_f64.powi(25))] {
        let triangles = &triangles[..count];
        let within = |&query| tally((0..count).filter(|&t| survives_clipping(triangles[t], query)));
        let expected: Vec<IVec2> = queries.iter().map(within).collect();
        for simulation in &mut simulations {
            reshape(simulation, &Surface::soup(triangles.iter().map(|corners| corners.map(|corner| corner * scale))))?;
            insert(simulation, "from", queries.iter().map(|query| query[0] * scale))?;
            insert(simulation, "to", queries.iter().map(|query| query[1] * scale))?;
            simulation.insert("all", "tally", Array::<IVec2>::zeros([queries.len()])?)?;
            simulation.run(Op::kernel("overlap"))?;
            assert_eq!(simulation.read::<IVec2>("tally")?, expected, "{count} triangles times {scale}");
        }
    }
    Ok(())
}

#[test]
fn barycentric_coordinates_give_the_point_back_however_thin_the_triangle() -> Result<()> {
    let mut random = Random(32);
    let thin = (0..240).map(|k| {
        let start = random.point();
        let edge = random.point() * if k % 40 == 0 { 0.0 } else { 0.3 };
        let apex = start + edge * [0.0, 0.4, 1.0][k % 3] + random.point() * 0.2 * 0.1_f64.powi(k as i32 % 10);
        let mut corners = [start, start + edge, apex].map(|corner| corner.as_vec3().as_dvec3());
        corners.rotate_left(k / 30 % 3);
        corners
    });
    let surface = Surface::soup(thin);
    let at: Vec<DVec3> = (0..2000).map(|_| random.point() * 1.6).collect();
    for device in devices() {
        let mut simulation = simulation(&device)?;
        reshape(&mut simulation, &surface)?;
        insert(&mut simulation, "from", at.iter().copied())?;
        simulation.insert("all", "found", Array::<Vec3>::zeros([at.len(), 3])?)?;
        simulation.run(Op::kernel("weigh"))?;
        let (rows, _) = simulation.read::<Vec3>("found")?.as_chunks::<3>();
        let (hits, misses): (Vec<&[Vec3; 3]>, Vec<_>) = rows.iter().partition(|row| row[2].x >= 0.0);
        assert!(hits.len() > 500 && misses.len() > 100 && misses.iter().all(|row| row[0] == Vec3::ZERO));
        for &[weights, point, triangle] in hits {
            let corners = surface.corners(triangle.x as usize);
            let sum: DVec3 = (0..3).map(|k| corners[k] * f64::from(weights[k])).sum();
            let are_shares = weights.min_element() >= 0.0 && (weights.element_sum() - 1.0).abs() < 2e-7;
            assert!(are_shares && sum.distance(point.into()) < 4e-6, "{weights} of {corners:?} for {point}");
        }
    }
    Ok(())
}
