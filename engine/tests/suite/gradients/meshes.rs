//! A mesh's queries where they are smooth but their search has a choice: on the surface, and over edges and corners.

use weft::glam::{DQuat, DVec3};
use weft::{Array, Device, Op, Result, Scene};

use super::{assert_close, expect, gradient, numbers};

const SIGNED: &str = "surface.signed_distance(p)";
const CLOSEST: &str = "{ let hit = surface.closest_point(p, 99.0); hit.point.dot(WEIGHTS) + hit.distance.powi(2) }";
const DISTANCE: &str = "surface.closest_point(p, 99.0).distance";
const STRUCK: &str = "{ let hit = surface.ray(p - aim, 2.0 * aim, 99.0); hit.point.dot(WEIGHTS) + hit.distance }";

#[derive(Clone, Default)]
struct Surface {
    points: Vec<[f64; 3]>,
    triangles: Vec<[usize; 3]>,
}

impl Surface {
    fn add(&mut self, corners: [DVec3; 3]) {
        let triangle = corners.map(|corner| {
            self.points.iter().position(|&point| point == corner.to_array()).unwrap_or_else(|| {
                self.points.push(corner.to_array());
                self.points.len() - 1
            })
        });
        self.triangles.push(triangle);
    }

    /// Adds the cube from -1 to 1, with four squares to a face. Its triangles are wound both ways.
    fn with_cube(mut self, has_floor: bool) -> Surface {
        for (axis, side) in (0..3).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]) {
            let [normal, u, v] = [0, 1, 2].map(|k| DVec3::AXES[(axis + k) % 3]);
            for (s, t) in [(-1.0, -1.0), (-1.0, 0.0), (0.0, -1.0), (0.0, 0.0)] {
                let corner = normal * side + u * s + v * t;
                if has_floor || normal * side != DVec3::NEG_Y {
                    self.add([corner, corner + u, corner + u + v]);
                    self.add([corner, corner + v, corner + u + v]);
                }
            }
        }
        self
    }
}

/// Sums a query at each point with unequal weights. The inputs shift the points, shear the mesh, bend it by `bend`, and
/// turn the rays.
fn scene(surface: &Surface, at: &[DVec3], query: &str, turn: DQuat, bend: f64) -> String {
    let turned = |points: &mut dyn Iterator<Item = DVec3>| Vec::from_iter(points.map(|p| (turn * p).to_array()));
    format!(
        "source = '''
        const WEIGHTS: DVec3 = DVec3::new(0.3, 0.7, -1.1);
        #[kernel]
        fn place(corner: &mut Array<DVec3>, rest: &Array<DVec3>, x: &Array<f64>) {{
            let p = rest[tid()];
            let t = tid() as f64;
            corner[tid()] = p + x[3] * p.yzx() + x[4] * p.zxy() * WEIGHTS + x[5] * {bend:?} * (WEIGHTS * t).fract();
        }}
        #[kernel]
        fn ask(out: &mut Array<f64>, at: &Array<DVec3>, surface: &Mesh, x: &Array<f64>) {{
            let p = at[tid()] + DVec3::new(x[0], x[1], x[2]);
            let aim = WEIGHTS * (0.1 + x[6]) + DVec3::X * x[6] - at[tid()];
            out[tid()] = {query} * (1.0 + (tid() as f64 * 0.618).fract());
        }}'''
        step = [{{ kernel = 'place' }}, {{ kernel = 'ask' }}]
        [entities.e]
        x = {{ type = 'f64', shape = [7] }}
        rest = {{ type = 'DVec3', values = {:?} }}
        corner = {{ type = 'DVec3', like = 'rest' }}
        triangle = {{ type = 'IVec3', values = {:?} }}
        surface = {{ type = 'Mesh', points = 'corner', triangles = 'triangle' }}
        at = {{ type = 'DVec3', values = {:?} }}
        out = {{ type = 'f64', like = 'at' }}",
        turned(&mut surface.points.iter().copied().map(DVec3::from)),
        surface.triangles,
        turned(&mut at.iter().copied()),
    )
}

/// Central differences of plain runs. They share one simulation, so that its kernels are compiled once.
fn differences(text: &str, step: f64) -> Result<Vec<f64>> {
    let mut simulation = Scene::parse("scene.toml", text)?.run(&Device::portable())?;
    let mut value = |k: usize, step: f64| {
        let mut x = [0.0; 7];
        x[k] = step;
        simulation.insert("e", "x", Array::from_slice(&x)?)?;
        simulation.run(Op::kernel("place"))?;
        simulation.run(Op::kernel("ask"))?;
        Ok::<_, weft::Error>(simulation.read::<f64>("out")?.iter().sum::<f64>())
    };
    (0..7).map(|k| Ok((value(k, step)? - value(k, -step)?) / (2.0 * step))).collect()
}

/// Upright, where ties are exact, and turned, where rounding decides them.
#[track_caller]
fn check(surface: &Surface, at: &[DVec3], query: &str, bend: f64) {
    // A bent seam needs a short step. Otherwise a long one is better, since rounding keeps the nearest point on a seam
    // until the query has moved by about the root of `EPSILON` times its distance.
    let step = if bend > 0.0 { 1e-6 } else { 2e-4 };
    for turn in [DQuat::IDENTITY, DQuat::from_scaled_axis(DVec3::new(0.3, -0.5, 0.4))] {
        println!("{query} after {turn}");
        let text = scene(surface, at, query, turn, bend);
        let found = gradient(&text, &Device::portable(), "sum(out)", &["x"]).unwrap();
        assert_close(&numbers(&found.derivatives[0].1), &differences(&text, step).unwrap(), 1e-5);
    }
}

/// At this height over each face but the floor: within a triangle, on a diagonal, on an edge and at a corner.
fn over_faces(height: f64) -> Vec<DVec3> {
    let faces = [(0, 1.0), (0, -1.0), (1, 1.0), (2, 1.0), (2, -1.0)];
    let spots = [(0.3, 0.1), (0.25, 0.25), (0.3, 0.3), (0.0, 0.4), (0.2, 0.0), (0.0, 0.0)];
    let place = |(axis, side): (usize, f64), (s, t): (f64, f64)| {
        let [normal, u, v] = [0, 1, 2].map(|k| DVec3::AXES[(axis + k) % 3]);
        normal * side * (1.0 + height) + u * s + v * t
    };
    faces.into_iter().flat_map(|face| spots.map(|spot| place(face, spot))).collect()
}

#[test]
fn on_the_surface() {
    let closed = Surface::default().with_cube(true);
    for query in [SIGNED, CLOSEST, STRUCK] {
        check(&closed, &over_faces(0.0), query, 1.0);
    }
    check(&Surface::default().with_cube(false), &over_faces(0.0), SIGNED, 1.0);
}

#[test]
fn over_the_seams_of_a_flat_face() {
    let cube = Surface::default().with_cube(true);
    let at = [over_faces(0.5), over_faces(-0.25), over_faces(6.0)].concat();
    check(&cube, &at, SIGNED, 0.1);
    check(&cube, &at, DISTANCE, 0.1);
    // Bending a seam makes the nearest point stick to it or jump over it.
    check(&cube, &at, CLOSEST, 0.0);
}

#[test]
fn beside_a_straight_ridge_and_off_a_corner() {
    let cube = Surface::default().with_cube(true);
    let beside = [[1.5, 1.25, 0.0], [0.0, -2.0, 1.5], [-1.25, 0.0, -3.0], [1.5, 1.25, 0.3], [2.0, -1.5, 3.0]];
    check(&cube, &beside.map(DVec3::from), SIGNED, 0.1);
    check(&cube, &beside.map(DVec3::from), CLOSEST, 0.0);
}

#[test]
fn where_a_triangle_without_area_wins_the_tie() {
    let mut slivers = Surface::default();
    let at = over_faces(0.0);
    for face in at.chunks(6) {
        // Along the diagonal, and at one point.
        let far = face[5] + (face[1] - face[5]) * 3.0;
        (0..2).for_each(|_| slivers.add([face[5], face[1], far]));
        slivers.add([face[3]; 3]);
    }
    let cube = slivers.with_cube(true);
    for query in [SIGNED, CLOSEST, STRUCK] {
        check(&cube, &[&at[..], &over_faces(0.5)].concat(), query, 0.0);
    }
}

#[test]
fn the_slope_on_a_thin_face_is_its_outward_normal() {
    // A wedge of needles in `f32`, whose slanted face has the normal (0.6, 0.8, 0). A lone sheet has a kink instead.
    let text = "source = '''
        #[kernel]
        fn k(out: &mut Array<f32>, surface: &Mesh, p: Vec3, q: Vec3) {
            let t = (tid() as f32 + 0.5) / 64.0;
            let at = if tid() < 64 { p + Vec3::new(4.0 * t, 3.0 - 3.0 * t, 0.0004 * t) } else { q };
            out[tid()] = surface.signed_distance(at) / 64.0;
        }'''
        params = { p = [0.0, 0.0, 0.0], q = [50.25, 0.0, 0.25] }
        step = [{ kernel = 'k' }]
        [entities.e]
        out = { type = 'f32', shape = [65] }
        corner = { type = 'Vec3', values = [[0, 3, 0], [4, 0, -0.01], [4, 0, 0.01], [0, 0, 0], [50, 0, 0], [51, 0, 0], [50, 0, 1]] }
        triangle = { type = 'IVec3', values = [[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3], [4, 5, 6]] }
        surface = { type = 'Mesh', points = 'corner', triangles = 'triangle' }";
    expect(text, "sum(out)", &[("p", &[0.6, 0.8, 0.0]), ("q", &[0.0; 3])]);
}
