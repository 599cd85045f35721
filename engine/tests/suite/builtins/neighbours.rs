//! `HashGrid`, against brute force.

use weft::glam::{DVec3, IVec2, Vec3};
use weft::{Array, Device, ErrorKind, Kernels, Op, Result, Simulation, Spatial, Stage};

use crate::support::{devices, splitmix64};

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn unit(&mut self) -> f64 {
        (splitmix64(&mut self.0) >> 11) as f64 / (1_u64 << 53) as f64
    }

    pub fn below(&mut self, end: usize) -> usize {
        (self.unit() * end as f64) as usize
    }

    /// In the cube from -1 to 1.
    pub fn point(&mut self) -> DVec3 {
        DVec3::new(self.unit(), self.unit(), self.unit()) * 2.0 - 1.0
    }
}

const KERNELS: &str = "
    // How many, and a sum that any wrong or repeated index would change.
    fn tally<V>(near: &HashGrid, p: V, radius: V::Scalar) -> IVec2 {
        let mut tally = IVec2::ZERO;
        for j in near.query(p, radius) { tally += IVec2::new(1, j * j + j); }
        tally
    }

    #[kernel]
    fn search<V>(at: &Array<V>, radius: &Array<V::Scalar>, found: &mut Array<IVec2>, near: &HashGrid) {
        found[tid()] = tally(near, at[tid()], radius[tid()]);
    }

    #[kernel]
    fn jump(found: &mut Array<IVec2>, near: &HashGrid) {
        let mut passes = 0;
        'outer: for _ in near.query(Vec3::ZERO, 9.0) {
            for j in near.query(Vec3::ZERO, 9.0) {
                if j % 2 == 1 { continue; }
                found[0].x += 1;
            }
            for _ in near.query(Vec3::ZERO, 9.0) {
                found[0].y += 1;
                break;
            }
            passes += 1;
            for _ in near.query(Vec3::ZERO, 9.0) {
                if passes == 300 { break 'outer; }
                continue 'outer;
            }
            found[0].y = -1;
        }
        assert_near!(near.displacement(Vec3::new(0.5, 0.0, 0.0), Vec3::splat(19.5)), Vec3::new(-1.0, 19.5, 3.5), 0.0);
    }

    #[kernel]
    fn list(order: &mut Array<i32>, position: &Array<Vec3>, near: &HashGrid) {
        let i = near.sorted_index(tid());
        order[i] = 1;
        for j in near.query(position[i], 0.1) { order[i] = order[i] * 32 + 2 * j + 1; }
    }
";

fn simulation(device: &Device) -> Result<Simulation> {
    Ok(Simulation::new(device, &Kernels::parse("kernels.rs", KERNELS)?))
}

pub struct Case {
    pub name: &'static str,
    pub points: Vec<DVec3>,
    pub cell: f64,
    pub period: DVec3,
}

impl Case {
    /// From a place to the nearest image of a point.
    pub fn distance(&self, point: usize, at: DVec3, axes: usize) -> f64 {
        let gap = |k: usize| {
            let gap = self.points[point][k] - at[k];
            if self.period[k].is_finite() { gap - self.period[k] * (gap / self.period[k]).round() } else { gap }
        };
        (0..axes).map(|k| gap(k).powi(2)).sum::<f64>().sqrt()
    }
}

/// Coordinates are multiples of 1/64, so that `f32` measures short distances exactly and pairs lie on the boundary.
pub fn cases() -> Vec<Case> {
    let mut random = Random(2);
    let mut cloud = |count: usize, place: &dyn Fn(DVec3, usize) -> DVec3| -> Vec<DVec3> {
        (0..count).map(|index| (place(random.point(), index) * 64.0).round() / 64.0).collect()
    };
    let open = |name, points, cell| Case { name, points, cell, period: DVec3::INFINITY };
    let wrapped = |name, points, cell, period: [f64; 3]| Case { name, points, cell, period: period.into() };
    let odd = [1e30, -1e9, f64::NAN, f64::INFINITY].map(|x| DVec3::new(x, x, 1.0));
    vec![
        open("none", Vec::new(), 1.0),
        open("one", vec![DVec3::ONE], 1.0),
        open("many", cloud(9000, &|p, _| p * 2.0), 0.25),
        open("coincident", vec![DVec3::splat(0.5); 700], 0.25),
        open("outliers", [cloud(900, &|p, _| p), odd.to_vec()].concat(), 0.25),
        open("tiny cells", cloud(900, &|p, _| p), 1e-9),
        open("huge cells", cloud(900, &|p, _| p), 1e35),
        open("two clusters", cloud(900, &|p, index| p * 0.25 + 5000.0 * (index % 2) as f64), 0.05),
        open("a diagonal", cloud(900, &|p, _| DVec3::splat(p.x * 9.0)), 0.05),
        wrapped("periodic", cloud(900, &|p, _| p * 7.0), 0.3, [2.0, 3.0, 1.25]),
        wrapped("one cell to a period", cloud(300, &|p, _| p), 5.0, [1.0, 1.0, 1.0]),
        wrapped("a cluster on the seam", cloud(900, &|p, _| p * 0.25), 0.05, [100.0, 100.0, 100.0]),
        wrapped("a channel", cloud(900, &|p, _| p * 3.0), 0.25, [2.0, f64::INFINITY, 0.5]),
    ]
}

fn brute_force(case: &Case, at: DVec3, radius: f64, axes: usize) -> IVec2 {
    let found = (0..case.points.len() as i32).filter(|&j| case.distance(j as usize, at, axes) <= radius);
    found.fold(IVec2::ZERO, |tally, j| tally.wrapping_add(IVec2::new(1, j * j + j)))
}

macro_rules! equals_brute_force {
    ($name:ident, $axes:literal, $scalar:ty, $narrow:expr) => {
        #[test]
        fn $name() -> Result<()> {
            const RADII: [f64; 11] = [0.0, 0.015625, 0.125, 0.25, 0.3125, 1.0, 3.0, 1e25, 3e38, -1.0, f64::NAN];
            let (cases, narrow) = (cases(), |points: &[DVec3]| points.iter().map($narrow).collect::<Vec<_>>());
            for device in devices() {
                let mut simulation = simulation(&device)?;
                for case in &cases {
                    let near = case.points.iter().filter(|point| point.length() < 1e5).take(60);
                    let at: Vec<DVec3> = near.flat_map(|&p| [p, p + 0.125]).chain([DVec3::splat(-70.0); 11]).collect();
                    let radii: Vec<f64> = RADII.into_iter().cycle().take(at.len()).collect();
                    let narrow_radii: Vec<_> = radii.iter().map(|&radius| radius as $scalar).collect();
                    simulation.insert("cloud", "position", Array::from_slice(&narrow(&case.points))?)?;
                    simulation.insert("probes", "at", Array::from_slice(&narrow(&at))?)?;
                    simulation.insert("probes", "radius", Array::from_slice(&narrow_radii)?)?;
                    simulation.insert("probes", "found", Array::<IVec2>::zeros([at.len()])?)?;
                    let period = case.period.to_array()[..$axes].to_vec();
                    simulation.attach("cloud", "near", Spatial::periodic_hash_grid("position", case.cell, period))?;
                    simulation.run(Op::kernel("search").arg("near", "cloud.near"))?;
                    for ((&found, at), radius) in simulation.read::<IVec2>("found")?.iter().zip(at).zip(radii) {
                        let expected = brute_force(case, at, radius, $axes);
                        assert_eq!(found, expected, "{}: {radius} around {at} on {}", case.name, device.name());
                    }
                }
            }
            Ok(())
        }
    };
}

equals_brute_force!(of_vec2, 2, f32, |p| p.truncate().as_vec2());
equals_brute_force!(of_vec3, 3, f32, |p| p.as_vec3());
equals_brute_force!(of_dvec2, 2, f64, |p| p.truncate());
equals_brute_force!(of_dvec3, 3, f64, |&p| p);

#[test]
fn break_and_continue_mean_what_they_do_in_any_loop() -> Result<()> {
    for device in devices() {
        let mut simulation = simulation(&device)?;
        simulation.insert("cloud", "position", Array::<Vec3>::zeros([400])?)?;
        simulation.insert("cloud", "found", Array::<IVec2>::zeros([1])?)?;
        simulation.attach("cloud", "near", Spatial::periodic_hash_grid("position", 1, [20.0, f64::INFINITY, 8.0]))?;
        simulation.run(Op::kernel("jump"))?;
        assert_eq!(simulation.read::<IVec2>("found")?, [IVec2::new(300 * 200, 300)]);
    }
    Ok(())
}

#[test]
fn a_query_sees_every_kind_of_change() -> Result<()> {
    for device in devices() {
        let mut simulation = simulation(&device)?;
        simulation.set("side", 100.0)?;
        simulation.insert("cloud", "position", Array::from_slice(&[Vec3::ZERO, Vec3::X * 4.0])?)?;
        simulation.insert("cloud", "spare", Array::<Vec3>::zeros([5])?)?;
        simulation.insert("cloud", "at", Array::<Vec3>::zeros([1])?)?;
        simulation.insert("cloud", "radius", Array::from_slice(&[1.0_f32])?)?;
        simulation.insert("cloud", "found", Array::<IVec2>::zeros([1])?)?;
        simulation.attach("cloud", "near", Spatial::periodic_hash_grid("position", 1.0, "side"))?;
        simulation.add(Stage::Step, Op::kernel("search"));
        let count = |simulation: &mut Simulation| -> Result<i32> {
            simulation.step(1)?;
            Ok(simulation.read::<IVec2>("found")?[0].x)
        };
        assert_eq!(count(&mut simulation)?, 1);
        simulation.write::<Vec3>("position")?[0].y = 2.0;
        assert_eq!(count(&mut simulation)?, 0);
        simulation.set("side", 4.0)?;
        assert_eq!(count(&mut simulation)?, 1);
        simulation.run(Op::set("position", "concat(position, at)").resize())?;
        assert_eq!(count(&mut simulation)?, 2);
        simulation.run(Op::swap("position", "spare"))?;
        assert_eq!(count(&mut simulation)?, 5);
        simulation.insert("cloud", "position", Array::<Vec3>::zeros([0])?)?;
        assert_eq!(count(&mut simulation)?, 0);
        assert_eq!(simulation.arrays().count(), 5);
        simulation.set("side", -1.0)?;
        assert_eq!(count(&mut simulation).unwrap_err().kind(), ErrorKind::Fault);
    }
    Ok(())
}

#[test]
fn the_order_of_neighbours_does_not_depend_on_the_threads() -> Result<()> {
    let order = |threads| -> Result<Vec<i32>> {
        let (mut simulation, mut random) = (simulation(&Device::cpu().with_threads(threads)?)?, Random(3));
        let points: Vec<Vec3> = (0..30_000).map(|_| random.point().as_vec3()).collect();
        simulation.insert("cloud", "position", Array::from_slice(&points)?)?;
        simulation.insert("cloud", "order", Array::<i32>::zeros([points.len()])?)?;
        simulation.attach("cloud", "near", Spatial::hash_grid("position", 0.1))?;
        simulation.run(Op::kernel("list"))?;
        Ok(simulation.read::<i32>("order")?.to_vec())
    };
    let alone = order(1)?;
    assert!(alone == order(3)? && !alone.contains(&0));
    Ok(())
}
