//! `Bvh`, against brute force.

use weft::glam::{DVec2, DVec3, IVec2, IVec4, Vec3};
use weft::{Array, Device, ErrorKind, Kernels, Op, Result, Scene, Simulation, Spatial, Stage};

use super::neighbours::Random;
use crate::support::{devices, gpu};

const KERNELS: &str = "
    // How many, and a number that any other indices or order would change.
    #[kernel]
    fn overlap<V>(from: &Array<V>, to: &Array<V>, tally: &mut Array<IVec2>, tree: &Bvh) {
        let mut sum = IVec2::ZERO;
        for j in tree.query_box(from[tid()], to[tid()]) { sum = IVec2::new(sum.x + 1, sum.y * 31 + j); }
        tally[tid()] = sum;
    }

    #[kernel]
    fn shoot<V>(from: &Array<V>, to: &Array<V>, met: &mut Array2<DVec2>, tree: &Bvh, reach: V::Scalar) {
        let mut count = 0;
        for (j, distance) in tree.query_ray(from[tid()], to[tid()], reach) {
            met[[tid(), count]] = DVec2::new(j as f64 + 1.0, distance as f64);
            count += 1;
        }
    }

    fn children_of_root<B>(tree: &B) -> [i32; 4] { tree.nodes[0].child }

    #[kernel]
    fn look(root: &mut Array<IVec4>, tree: &Bvh) { root[0] = IVec4::from_array(children_of_root(tree)); }
";

pub type Corners = [DVec3; 2];

/// Of `Vec3` if it has three axes, and of `DVec2` if it has two.
struct Prober {
    simulation: Simulation,
    axes: usize,
}

impl Prober {
    fn new(device: &Device, axes: usize, boxes: &[Corners]) -> Result<Prober> {
        let mut prober = Prober { simulation: Simulation::new(device, &Kernels::parse("k.rs", KERNELS)?), axes };
        prober.insert(["lower", "upper"], boxes)?;
        prober.simulation.attach("all", "tree", Spatial::bvh("lower", "upper"))?;
        Ok(prober)
    }

    fn all() -> Result<Vec<Prober>> {
        devices().iter().flat_map(|device| [2, 3].map(|axes| Prober::new(device, axes, &[]))).collect()
    }

    fn insert(&mut self, names: [&str; 2], pairs: &[Corners]) -> Result<()> {
        for (side, name) in names.into_iter().enumerate() {
            let vectors = pairs.iter().map(|pair| pair[side]);
            match self.axes {
                2 => self.simulation.insert(
                    "all",
                    name,
                    Array::from_slice(&Vec::from_iter(vectors.map(DVec3::truncate)))?,
                ),
                _ => self.simulation.insert(
                    "all",
                    name,
                    Array::from_slice(&Vec::from_iter(vectors.map(|v| v.as_vec3())))?,
                ),
            }?;
        }
        Ok(())
    }

    fn overlap(&mut self, queries: &[Corners]) -> Result<Vec<IVec2>> {
        self.insert(["from", "to"], queries)?;
        self.simulation.insert("all", "tally", Array::<IVec2>::zeros([queries.len()])?)?;
        self.simulation.run(Op::kernel("overlap"))?;
        Ok(self.simulation.read("tally")?.to_vec())
    }

    /// The index and the distance of each box that each ray meets, of which there are at most `most`.
    fn shoot(&mut self, rays: &[Corners], reach: f64, most: usize) -> Result<Vec<Vec<(usize, f64)>>> {
        self.insert(["from", "to"], rays)?;
        self.simulation.insert("all", "met", Array::<DVec2>::zeros([rays.len(), most + 1])?)?;
        self.simulation.run(Op::kernel("shoot").arg("reach", reach))?;
        let list =
            |row: &[DVec2]| row.iter().take_while(|met| met.x > 0.0).map(|met| (met.x as usize - 1, met.y)).collect();
        Ok(self.simulation.read::<DVec2>("met")?.chunks(most + 1).map(list).collect())
    }
}

/// What the kernels make of these indices.
pub fn tally(indices: impl IntoIterator<Item = usize>) -> IVec2 {
    indices.into_iter().fold(IVec2::ZERO, |sum, j| IVec2::new(sum.x + 1, sum.y.wrapping_mul(31).wrapping_add(j as i32)))
}

/// Coordinates are multiples of 1/16, so that many boxes just touch.
pub fn scattered(random: &mut Random, count: usize, size: f64) -> Vec<Corners> {
    let mut one = || {
        let low = random.point();
        [low, low + random.point().abs() * size].map(|corner| (corner * 16.0).round() / 16.0)
    };
    (0..count).map(|_| one()).collect()
}

pub fn odd_boxes() -> Vec<Corners> {
    let far = f64::INFINITY;
    vec![
        [DVec3::NEG_INFINITY, DVec3::INFINITY],
        [DVec3::new(-far, 0.25, -far), DVec3::new(far, 0.25, far)],
        [DVec3::splat(0.5), DVec3::INFINITY],
        [DVec3::INFINITY, DVec3::INFINITY],
        [DVec3::INFINITY, DVec3::NEG_INFINITY],
        [DVec3::new(0.5, -1.0, -1.0), DVec3::new(0.25, 1.0, 1.0)],
        [DVec3::NEG_ONE, DVec3::ONE.with_y(f64::NAN)],
        [DVec3::NEG_ONE.with_x(f64::NAN), DVec3::ONE],
        [DVec3::splat(2_f64.powi(100)); 2],
    ]
}

pub fn sets() -> Vec<Vec<Corners>> {
    let mut random = Random(21);
    let column = |[low, high]: Corners| [low.with_y(f64::NEG_INFINITY), high.with_y(f64::INFINITY)];
    vec![
        Vec::new(),
        vec![[DVec3::ZERO, DVec3::ONE]],
        vec![[DVec3::NAN; 2]; 9],
        vec![[DVec3::splat(-0.5), DVec3::splat(0.5)]; 128],
        scattered(&mut random, 300, 0.0),
        scattered(&mut random, 100, 0.2).into_iter().map(column).collect(),
        [scattered(&mut random, 200, 0.5), odd_boxes(), scattered(&mut random, 1500, 0.1)].concat(),
    ]
}

/// Whether some finite point lies in both.
fn touches(a: Corners, b: Corners, axes: usize) -> bool {
    let are_in_order = |low: f64, high: f64| low <= high && low <= f64::MAX && high >= f64::MIN;
    (0..axes).all(|k| [a, b].iter().all(|first| [a, b].iter().all(|second| are_in_order(first[0][k], second[1][k]))))
}

pub fn touching(boxes: &[Corners], query: Corners, axes: usize) -> IVec2 {
    tally((0..boxes.len()).filter(|&j| touches(boxes[j], query, axes)))
}

/// Where a ray enters a box that has been grown by the margin.
fn entry(corners: Corners, [origin, direction]: Corners, axes: usize, margin: f64) -> Option<f64> {
    let direction = if axes == 2 { direction.with_z(0.0) } else { direction }.try_normalize()?;
    let mut within = (0.0, f64::INFINITY);
    for k in 0..axes {
        let offsets = [corners[0][k] - origin[k], corners[1][k] - origin[k]];
        if direction[k] != 0.0 {
            let [a, b] = [(offsets[0] - margin) / direction[k], (offsets[1] + margin) / direction[k]];
            within = (a.min(b).max(within.0), a.max(b).min(within.1));
        } else if offsets[0] > 0.0 || offsets[1] < 0.0 {
            return None;
        }
    }
    (touches(corners, corners, axes) && origin.is_finite() && within.0 <= within.1).then_some(within.0)
}

/// The sizes give queries of one batch, of several, and of so many boxes that all are scanned.
#[test]
fn box_queries_equal_brute_force() -> Result<()> {
    let mut random = Random(22);
    let mut queries = [0.0, 0.3, 1.5].map(|size| scattered(&mut random, 30, size)).concat();
    queries.extend(odd_boxes());
    let mut probers = Prober::all()?;
    for boxes in sets() {
        for prober in &mut probers {
            prober.insert(["lower", "upper"], &boxes)?;
            for (found, &query) in prober.overlap(&queries)?.into_iter().zip(&queries) {
                assert_eq!(found, touching(&boxes, query, prober.axes), "{query:?} among {}", boxes.len());
            }
        }
    }
    Ok(())
}

/// Many rays run along faces, or through edges and corners, all of which count.
#[test]
fn rays_equal_brute_force() -> Result<()> {
    let mut random = Random(23);
    let exact = [DVec3::X, -DVec3::Y * 1e-30, DVec3::Z, DVec3::new(3.0, -3.0, 0.0), DVec3::new(1.0, 2.0, 3.0)];
    let origins = scattered(&mut random, 40, 0.0).into_iter().map(|[point, _]| point);
    let direction = |k: usize| exact.get(k % 8).copied().unwrap_or_else(|| random.point().as_vec3().as_dvec3());
    let mut rays: Vec<Corners> = origins.zip((0..).map(direction)).map(Into::into).collect();
    rays.extend([
        [DVec3::ZERO; 2],
        [DVec3::NAN, DVec3::X],
        [DVec3::ZERO, DVec3::NAN],
        [DVec3::INFINITY, DVec3::NEG_ONE],
    ]);
    let mut probers = Prober::all()?;
    for (boxes, reach) in sets().iter().flat_map(|boxes| [-1.0, 0.0, 0.5, 1e6].map(|reach| (boxes, reach))) {
        let expected = [2, 3].map(|axes| {
            let entries =
                |ray, margin| boxes.iter().map(|&corners| entry(corners, ray, axes, margin)).collect::<Vec<_>>();
            rays.iter().map(|&ray| (entries(ray, 1e-17), entries(ray, 1e-6))).collect::<Vec<_>>()
        });
        for prober in &mut probers {
            prober.insert(["lower", "upper"], boxes)?;
            let found = prober.shoot(&rays, reach, boxes.len())?;
            for ((met, (exact, generous)), ray) in found.iter().zip(&expected[prober.axes - 2]).zip(&rays) {
                let context = format!("{ray:?} within {reach} among {}, on {} axes: {met:?}", boxes.len(), prober.axes);
                assert!(met.is_sorted_by(|a, b| (a.1, a.0) < (b.1, b.0)), "{context}");
                for &(j, distance) in met {
                    assert!(
                        distance <= reach && generous[j].is_some_and(|it| (it - distance).abs() < 1e-3),
                        "{context}"
                    );
                }
                for j in (0..boxes.len()).filter(|&j| exact[j].is_some_and(|distance| distance <= reach)) {
                    assert!(met.iter().any(|met| met.0 == j), "{j} is missing from {context}");
                }
            }
        }
    }
    Ok(())
}

/// It is large enough for several threads to build and refit it.
#[test]
fn a_tree_is_refitted_until_its_boxes_have_mixed() -> Result<()> {
    let mut random = Random(24);
    let mut boxes = [scattered(&mut random, 20_000, 0.05), odd_boxes()].concat();
    let queries = scattered(&mut random, 10, 0.2);
    let device = Device::cpu().with_threads(3)?;
    let check = |prober: &mut Prober, boxes: &[Corners]| -> Result<IVec4> {
        prober.insert(["lower", "upper"], boxes)?;
        assert_eq!(prober.overlap(&queries)?, Vec::from_iter(queries.iter().map(|&query| touching(boxes, query, 3))));
        prober.simulation.insert("all", "root", Array::<IVec4>::zeros([1])?)?;
        prober.simulation.run(Op::kernel("look"))?;
        Ok(prober.simulation.read("root")?[0])
    };
    let mut moving = Prober::new(&device, 3, &boxes)?;
    let first = check(&mut moving, &boxes)?;

    boxes.iter_mut().step_by(50).for_each(|corners| *corners = corners.map(|corner| corner + 0.015625));
    boxes[7] = [DVec3::NAN; 2];
    let mut fresh = Prober::new(&device, 3, &boxes)?;
    assert_eq!(check(&mut moving, &boxes)?, first);
    assert_ne!(check(&mut fresh, &boxes)?, first);
    let rays = scattered(&mut random, 20, 1.0);
    assert_eq!(moving.shoot(&rays, 9.0, 999)?, fresh.shoot(&rays, 9.0, 999)?);

    boxes[..20_000].rotate_left(1234);
    assert_ne!(check(&mut moving, &boxes)?, first);
    Ok(())
}

#[test]
fn a_query_sees_every_kind_of_change() -> Result<()> {
    for device in devices() {
        let mut prober = Prober::new(&device, 3, &[[DVec3::ZERO, DVec3::ONE], [DVec3::splat(4.0), DVec3::splat(5.0)]])?;
        prober.overlap(&[[DVec3::ZERO; 2]])?;
        let mut simulation = prober.simulation;
        simulation.add(Stage::Step, Op::kernel("overlap"));
        let count = |simulation: &mut Simulation| -> Result<i32> {
            simulation.step(1)?;
            Ok(simulation.read::<IVec2>("tally")?[0].x)
        };
        assert_eq!(count(&mut simulation)?, 1);
        simulation.write::<Vec3>("lower")?[1] = Vec3::NEG_ONE;
        assert_eq!(count(&mut simulation)?, 2);
        simulation.run(Op::set("upper", "upper - 2.0"))?;
        assert_eq!(count(&mut simulation)?, 1);
        simulation.run(Op::swap("lower", "upper"))?;
        assert_eq!(count(&mut simulation)?, 1);
        simulation.run(Op::set("lower", "concat(lower, from)").resize())?;
        simulation.run(Op::set("upper", "concat(upper, from)").resize())?;
        assert_eq!(count(&mut simulation)?, 2);
        simulation.run(Op::set("upper", "from").resize())?;
        let error = count(&mut simulation).unwrap_err();
        assert!(error.kind() == ErrorKind::Fault && error.to_string().contains("do not pair up"), "{error}");
    }
    Ok(())
}

/// The three take two bindings each, which leaves one.
#[test]
fn every_loop_runs_within_a_gpus_baseline_limits() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let scene = "
        source = '''
        #[kernel]
        fn ask(out: &mut Array<i32>, tree: &Bvh, surface: &Mesh, near: &HashGrid) {
            for j in tree.query_box(Vec3::ONE, Vec3::splat(5.0)) { out[0] += j; }
            for (j, distance) in tree.query_ray(Vec3::ZERO, Vec3::X, 9.0) { out[1] += j + distance as i32; }
            for t in surface.query_box(Vec3::ZERO, Vec3::ONE) { out[2] += t + 1; }
            for j in near.nearest(Vec3::Z * 5.0, 2) { out[3] = out[3] * 10 + j; }
        }'''
        step = [{ kernel = 'ask', over = [1] }]
        check = [{ value = 'out', equals = [3, 5, 1, 30] }]
        [entities.all]
        out = { type = 'i32', shape = [4] }
        point = { type = 'Vec3', values = [[0, 0, 0], [4, 0, 0], [0, 4, 0], [2, 2, 4]] }
        triangle = { type = 'IVec3', values = [[0, 1, 2], [1, 2, 3]] }
        tree = { type = 'Bvh', lower = 'point', upper = 'point' }
        surface = { type = 'Mesh', points = 'point', triangles = 'triangle' }
        near = { type = 'HashGrid', points = 'point', cell = 1.0 }";
    Scene::parse("scene.toml", scene)?.run(&device.with_baseline_limits()?).map(drop)
}
