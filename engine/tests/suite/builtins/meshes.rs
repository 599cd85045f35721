//! `Mesh`, against brute force and closed forms.

use std::f64::consts::TAU;

use weft::glam::{DMat3, DVec3, DVec4, IVec3};
use weft::{Array, Device, Kernels, Op, Result, Simulation, Spatial};

use super::neighbours::Random;
use crate::support::devices;

const KERNELS: &str = "
    fn record(hit: Hit, results: &mut Array2<DVec4>, column: i32) {
        assert_eq!(hit.found, hit.triangle >= 0);
        results[[tid(), column]] = (hit.point as DVec3).extend(if hit.found { hit.distance as f64 } else { -1.0 });
        results[[tid(), column + 1]] = (hit.normal as DVec3).extend(hit.triangle as f64);
    }

    fn nearest<V>(surface: &Mesh, p: V, reach: V::Scalar) -> Hit { surface.closest_point(p, reach) }

    #[kernel]
    fn probe<V>(at: &Array<V>, toward: &Array<V>, results: &mut Array2<DVec4>, surface: &Mesh, reach: V::Scalar) {
        let i = tid();
        record(nearest(surface, at[i], reach), results, 0);
        record(surface.ray(at[i], toward[i], reach), results, 2);
        results[[i, 4]].x = surface.signed_distance(at[i]) as f64;
    }
";

#[derive(Clone, Default)]
pub struct Surface {
    pub points: Vec<DVec3>,
    pub triangles: Vec<IVec3>,
}

#[derive(Debug, PartialEq)]
struct Found {
    point: DVec3,
    distance: f64,
    normal: DVec3,
    triangle: usize,
}

#[derive(Debug, PartialEq)]
struct Answer {
    nearest: Option<Found>,
    struck: Option<Found>,
    signed: f64,
}

struct Prober {
    simulation: Simulation,
    is_wide: bool,
}

impl Prober {
    fn new(device: &Device, is_wide: bool, surface: &Surface) -> Result<Prober> {
        let mut prober = Prober { simulation: Simulation::new(device, &Kernels::parse("k.rs", KERNELS)?), is_wide };
        prober.reshape(surface)?;
        prober.simulation.attach("all", "surface", Spatial::mesh("position", "triangle"))?;
        Ok(prober)
    }

    /// One of each precision on each device.
    fn all(surface: &Surface) -> Result<Vec<Prober>> {
        devices().iter().flat_map(|device| [false, true].map(|is_wide| Prober::new(device, is_wide, surface))).collect()
    }

    fn reshape(&mut self, surface: &Surface) -> Result<()> {
        self.insert("position", surface.points.iter().copied())?;
        self.simulation.insert("all", "triangle", Array::from_slice(&surface.triangles)?)
    }

    fn insert(&mut self, name: &str, points: impl Iterator<Item = DVec3>) -> Result<()> {
        match self.is_wide {
            true => self.simulation.insert("all", name, Array::from_slice(&points.collect::<Vec<_>>())?),
            false => {
                self.simulation.insert("all", name, Array::from_slice(&Vec::from_iter(points.map(|p| p.as_vec3())))?)
            }
        }
    }

    fn ask(&mut self, rays: &[(DVec3, DVec3)], reach: f64) -> Result<Vec<Answer>> {
        self.insert("at", rays.iter().map(|ray| ray.0))?;
        self.insert("toward", rays.iter().map(|ray| ray.1))?;
        self.simulation.insert("all", "results", Array::<DVec4>::zeros([rays.len(), 5])?)?;
        self.simulation.run(Op::kernel("probe").arg("reach", reach))?;
        let found = |a: DVec4, b: DVec4| {
            (a.w != -1.0).then(|| Found {
                point: a.truncate(),
                distance: a.w,
                normal: b.truncate(),
                triangle: b.w as usize,
            })
        };
        let answer =
            |row: &[DVec4]| Answer { nearest: found(row[0], row[1]), struck: found(row[2], row[3]), signed: row[4].x };
        Ok(self.simulation.read::<DVec4>("results")?.chunks(5).map(answer).collect())
    }

    fn tolerance(&self) -> f64 {
        if self.is_wide { 1e-11 } else { 1e-4 }
    }
}

impl Surface {
    pub fn corners(&self, triangle: usize) -> [DVec3; 3] {
        self.triangles[triangle].to_array().map(|index| self.points[index as usize])
    }

    pub fn least(&self, measure: impl Fn([DVec3; 3]) -> Option<f64>, reach: f64) -> Option<f64> {
        let all = (0..self.triangles.len()).filter_map(|triangle| measure(self.corners(triangle)));
        all.filter(|distance| (0.0..=reach).contains(distance)).reduce(f64::min)
    }

    /// Around the y axis, with radii 1 and 0.4.
    pub fn torus(around: i32, across: i32) -> Surface {
        let mut torus = Surface::default();
        for (i, j) in (0..around).flat_map(|i| (0..across).map(move |j| (i, j))) {
            let (u, v) = (TAU * f64::from(i) / f64::from(around), TAU * f64::from(j) / f64::from(across));
            torus.points.push(DVec3::new(1.0 + 0.4 * v.cos(), 0.4 * v.sin(), 0.0).rotate_y(u));
            let at = |di, dj| (i + di) % around * across + (j + dj) % across;
            torus.triangles.extend([[at(0, 0), at(1, 0), at(1, 1)], [at(0, 0), at(1, 1), at(0, 1)]].map(IVec3::from));
        }
        torus
    }

    pub fn soup(triangles: impl IntoIterator<Item = [DVec3; 3]>) -> Surface {
        let points: Vec<DVec3> = triangles.into_iter().flatten().collect();
        Surface { triangles: (0..points.len() as i32 / 3).map(|t| IVec3::new(0, 1, 2) + 3 * t).collect(), points }
    }
}

/// Where a line meets a triangle, as a multiple of its direction.
pub fn crossing([a, b, c]: [DVec3; 3], origin: DVec3, direction: DVec3) -> Option<f64> {
    let system = DMat3::from_cols(b - a, c - a, -direction);
    let solution = (system.determinant().abs() > 1e-14).then(|| system.inverse() * (origin - a))?;
    (solution.x >= 0.0 && solution.y >= 0.0 && solution.x + solution.y <= 1.0).then_some(solution.z)
}

fn normal([a, b, c]: [DVec3; 3]) -> DVec3 {
    (b - a).cross(c - a).normalize_or_zero()
}

pub fn distance(corners @ [a, b, c]: [DVec3; 3], p: DVec3) -> Option<f64> {
    let to_edge = |(from, to): (DVec3, DVec3)| {
        let along = (to - from).normalize_or_zero();
        p.distance(from + along * along.dot(p - from).max(0.0).min(from.distance(to)))
    };
    let to_face = crossing(corners, p, normal(corners)).map(f64::abs);
    [(a, b), (b, c), (c, a)]
        .map(to_edge)
        .into_iter()
        .chain(to_face)
        .reduce(f64::min)
        .filter(|_| (a + b + c).is_finite())
}

#[test]
fn queries_equal_brute_force() -> Result<()> {
    let mut random = Random(4);
    let mut scattered = |count: usize, size: f64| -> Vec<[DVec3; 3]> {
        let corners = |centre: DVec3, random: &mut Random| [(); 3].map(|()| centre + random.point() * size);
        (0..count).map(|_| corners(random.point(), &mut random)).collect()
    };
    let flat = [[DVec3::ZERO; 3], [DVec3::X, DVec3::X, DVec3::Y], [DVec3::Z, DVec3::NEG_Z, DVec3::Z * 0.5]];
    let odd = [[DVec3::ZERO, DVec3::X, DVec3::NAN], [DVec3::X, DVec3::Y, DVec3::Z].map(|axis| axis * 1e12)];
    let shrinking = (0..120).map(|k| [DVec3::X, DVec3::ONE, DVec3::Z].map(|corner| corner * 0.97_f64.powi(k)));
    let surfaces = [
        Surface::default(),
        Surface::soup(scattered(1, 1.0)),
        Surface::soup(flat),
        Surface::soup(scattered(1, 1.0).repeat(300)),
        Surface::soup([scattered(500, 0.2), flat.to_vec(), odd.to_vec()].concat()),
        Surface::soup(shrinking),
        Surface::torus(96, 48),
    ];
    let rays: Vec<_> = (0..150).map(|_| (random.point() * 1.5, random.point() * 7.0)).collect();
    let mut probers = Prober::all(&Surface::default())?;
    for (surface, reach) in surfaces.iter().flat_map(|surface| [(surface, 0.3), (surface, 1e6)]) {
        let least = |&(at, toward): &(DVec3, DVec3)| {
            let struck = surface.least(|corners| crossing(corners, at, toward.normalize()), reach);
            [surface.least(|corners| distance(corners, at), reach), struck]
        };
        let expected: Vec<_> = rays.iter().map(least).collect();
        for prober in &mut probers {
            prober.reshape(surface)?;
            let tolerance = prober.tolerance();
            for ((answer, expected), (at, _)) in prober.ask(&rays, reach)?.iter().zip(&expected).zip(&rays) {
                for (found, expected) in [&answer.nearest, &answer.struck].into_iter().zip(expected) {
                    let context = format!("{found:?}, not {expected:?}, from {at} of {}", surface.triangles.len());
                    assert_eq!(found.is_some(), expected.is_some(), "{context}");
                    let Some((found, expected)) = found.as_ref().zip(*expected) else { continue };
                    let corners = surface.corners(found.triangle);
                    assert!((found.distance - expected).abs() < tolerance, "{context}");
                    assert!((found.point.distance(*at) - expected).abs() < tolerance, "{context}");
                    assert!(distance(corners, found.point).is_some_and(|gap| gap < tolerance), "{context}");
                    assert!(found.normal.abs_diff_eq(normal(corners), tolerance), "{context}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn no_ray_slips_out_of_a_closed_mesh() -> Result<()> {
    let (torus, mut random) = (Surface::torus(24, 12), Random(5));
    let seams = (0..20 * torus.triangles.len()).map(|k| {
        let corners = torus.corners(k / 20);
        let target = corners[k % 3].lerp(corners[(k + 1) % 3], if k % 4 == 0 { 0.0 } else { random.unit() });
        let origin = target.with_y(0.0).normalize() + random.point() * if k % 5 == 0 { 0.0 } else { 0.1 };
        (origin, target - origin)
    });
    let rays: Vec<_> = seams.collect();
    for mut prober in Prober::all(&torus)? {
        for fast_math in [false, true] {
            prober.simulation.set_fast_math(fast_math);
            for (answer, ray) in prober.ask(&rays, f64::INFINITY)?.iter().zip(&rays) {
                let is_on_time = |struck: &Found| (struck.distance - ray.1.length()).abs() < 1e-5;
                assert!(answer.struck.as_ref().is_some_and(is_on_time) && answer.signed < 0.0, "{ray:?}: {answer:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn the_sign_holds_under_corners_and_edges_whatever_the_winding() -> Result<()> {
    let mut torus = Surface::torus(64, 32);
    torus
        .triangles
        .iter_mut()
        .step_by(3)
        .for_each(|triangle| *triangle = IVec3::new(triangle.z, triangle.y, triangle.x));
    let columns = (0..torus.triangles.len()).step_by(5).map(|triangle| torus.corners(triangle));
    let columns = columns.flat_map(|[a, b, _]| [a, a.midpoint(b)]);
    let rays: Vec<_> = columns.flat_map(|p| [-0.7, -0.2, 0.0, 0.3].map(|y| (p.with_y(y), DVec3::ZERO))).collect();
    for mut prober in Prober::all(&torus)? {
        for (answer, (at, _)) in prober.ask(&rays, f64::INFINITY)?.iter().zip(&rays) {
            let expected = (at.with_y(0.0).length() - 1.0).hypot(at.y) - 0.4;
            assert!((answer.signed - expected).abs() < 0.01 && answer.struck.is_none(), "{at}: {answer:?}");
        }
    }
    Ok(())
}

#[test]
fn a_refitted_tree_answers_as_a_new_one_does() -> Result<()> {
    let (mut torus, mut random) = (Surface::torus(96, 48), Random(6));
    let rays: Vec<_> = (0..500).map(|_| (random.point() * 1.5, random.point())).collect();
    for device in devices() {
        let mut moving = Prober::new(&device, false, &torus)?;
        for twist in [0.0, 0.1, 2.0] {
            torus.points.iter_mut().for_each(|point| *point = point.rotate_x(twist * point.x) + 0.01);
            moving.reshape(&torus)?;
            assert!(moving.ask(&rays, 9.0)? == Prober::new(&device, false, &torus)?.ask(&rays, 9.0)?);
        }
    }
    Ok(())
}
