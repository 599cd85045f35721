//! Marching squares and cubes, against brute force and closed forms.

use std::collections::{BTreeSet, HashMap};
use std::f64::consts::PI;

use weft::glam::{DVec2, DVec3, IVec2, IVec3, Vec3};
use weft::{AnyArray, Array, Device, Element, Procedure, Scene};

use super::harness::parse;
use super::values::Random;
use crate::support::devices;

/// Items with the names that the library uses inside must not disturb it.
const OWN_ITEMS: &str =
    "struct Case { x: f32 } struct Bit { x: f32 } struct Layout { x: f32 } fn vertex() {} fn total() {}";

fn procedure(name: &str, device: &Device) -> Procedure {
    parse(OWN_ITEMS).procedure(name, device).unwrap()
}

fn nodes(shape: [usize; 3]) -> impl Iterator<Item = IVec3> {
    let [_, rows, columns] = shape;
    let node =
        move |k: usize| IVec3::from_array([k / (rows * columns), k / columns % rows, k % columns].map(|k| k as i32));
    (0..shape.iter().product()).map(node)
}

fn field<T: Element>(shape: [usize; 3], sample: impl FnMut(IVec3) -> T) -> Array<T> {
    Array::from_vec(shape, nodes(shape).map(sample).collect()).unwrap()
}

fn at(field: &Array<f32>, node: IVec3) -> f32 {
    let [i, j, k] = node.to_array().map(|index| index as usize);
    field.as_slice()[(i * field.shape()[1] + j) * field.shape()[2] + k]
}

fn corners(cell: IVec3) -> impl Iterator<Item = IVec3> {
    nodes([2; 3]).map(move |offset| cell + offset)
}

#[derive(Debug, PartialEq)]
struct Surface {
    points: Vec<DVec3>,
    triangles: Vec<IVec3>,
}

impl Surface {
    fn new(results: &[AnyArray]) -> Surface {
        let points = results[0].convert::<DVec3>().unwrap().as_slice().to_vec();
        Surface { points, triangles: results[1].as_slice().unwrap().to_vec() }
    }

    fn faces(&self) -> impl Iterator<Item = [DVec3; 3]> {
        self.triangles.iter().map(|triangle| triangle.to_array().map(|point| self.points[point as usize]))
    }

    fn area(&self) -> f64 {
        self.faces().map(|[a, b, c]| (b - a).cross(c - a).length() / 2.0).sum()
    }

    fn volume(&self) -> f64 {
        self.faces().map(|[a, b, c]| a.dot(b.cross(c)) / 6.0).sum()
    }

    fn assert_uses_every_point(&self) {
        let used: BTreeSet<i32> = self.triangles.iter().flat_map(IVec3::to_array).collect();
        assert!(used.into_iter().eq(0..self.points.len() as i32));
    }

    /// Each edge must be run once in each direction.
    fn euler_characteristic(&self) -> i64 {
        self.assert_uses_every_point();
        let edges: BTreeSet<_> = self.triangles.iter().flat_map(|t| [(t.x, t.y), (t.y, t.z), (t.z, t.x)]).collect();
        assert_eq!(edges.len(), 3 * self.triangles.len(), "an edge is run twice in one direction");
        assert!(edges.iter().all(|&(a, b)| a != b && edges.contains(&(b, a))), "the surface has a hole");
        self.points.len() as i64 - edges.len() as i64 / 2 + self.triangles.len() as i64
    }
}

/// Each edge of the grid that the level 0 crosses: the point, and the direction towards the higher end.
fn crossings(field: &Array<f32>) -> Vec<(DVec3, DVec3)> {
    let shape: [usize; 3] = field.shape().try_into().unwrap();
    let edges = nodes(shape).flat_map(|node| [0, 1, 2].map(|axis| (node, axis)));
    let crossing = |(node, axis): (IVec3, usize)| {
        let [start, end] = [node, node + IVec3::AXES[axis]].map(|node| f64::from(at(field, node)));
        let point = node.as_dvec3() + DVec3::AXES[axis] * start / (start - end);
        ((start < 0.0) != (end < 0.0)).then_some((point, DVec3::AXES[axis] * (end - start).signum()))
    };
    edges.filter(|&(node, axis)| node[axis] as usize + 1 < shape[axis]).filter_map(crossing).collect()
}

/// The first axis takes three words of bits.
const SHAPE: [usize; 3] = [66, 9, 8];

/// Random, but positive on the boundary, so that every surface is closed.
fn enclosed(mut sample: impl FnMut(&mut Random) -> f64) -> Array<f32> {
    let mut random = Random(7);
    let last = IVec3::from_array(SHAPE.map(|len| len as i32 - 1));
    field(SHAPE, |node| if node.min(last - node).min_element() == 0 { 1.0 } else { sample(&mut random) as f32 })
}

#[test]
fn surfaces_are_closed_and_face_upwards_in_every_case() {
    let generic = enclosed(|random| random.between(0.1, 1.0).copysign(random.between(-1.0, 1.0)));
    let case = |cell| corners(cell).map(|corner| at(&generic, corner) < 0.0).collect::<Vec<_>>();
    assert_eq!(nodes(SHAPE.map(|len| len - 1)).map(case).collect::<BTreeSet<_>>().len(), 256);
    let tied = enclosed(|random| [-1.0, -1.0, 0.0, -0.0, 2.0][random.bits() as usize % 5]);
    let extreme = [f32::NEG_INFINITY, f32::MIN, -1e-30, -1.0, 0.0, 1e-30, f32::MAX, f32::INFINITY];
    let extreme = enclosed(|random| extreme[random.bits() as usize % 8].into());
    let mut random = Random(1);
    let holed = field(SHAPE, |node| if random.bits().is_multiple_of(9) { f32::NAN } else { at(&generic, node) });

    let mut first_triangles = None;
    for device in devices() {
        let mut cubes = procedure("marching_cubes", &device);
        let mut march = |field: &Array<f32>, level: f32| Surface::new(&cubes.call((field, level)).unwrap());
        let surface = march(&generic, 0.0);
        surface.euler_characteristic();
        assert_eq!(first_triangles.get_or_insert_with(|| surface.triangles.clone()), &surface.triangles);

        // The triangles around a point go once round its edge of the grid, anticlockwise as seen from the higher end.
        let edge_of = |point: DVec3| (point.floor() + point.ceil()).as_ivec3();
        let expected: HashMap<_, _> = crossings(&generic).into_iter().map(|found| (edge_of(found.0), found)).collect();
        let mut angles = HashMap::new();
        for [a, b, c] in surface.faces().flat_map(|[a, b, c]| [[a, b, c], [b, c, a], [c, a, b]]) {
            let (point, upwards) = expected[&edge_of(a)];
            assert!(a.distance(point) < 1e-5, "{a} on {}", device.name());
            let [from, to] = [b, c].map(|other| (other - a).reject_from(upwards));
            *angles.entry(edge_of(a)).or_insert(0.0) += from.cross(to).dot(upwards).atan2(from.dot(to));
        }
        assert_eq!([surface.points.len(), angles.len()], [expected.len(); 2]);
        assert!(angles.values().all(|angle| (angle - 2.0 * PI).abs() < 1e-9));

        for field in [&tied, &extreme] {
            let surface = march(field, 0.0);
            surface.euler_characteristic();
            assert_eq!(surface.points.len(), crossings(field).len());
            assert!(surface.volume() > 0.0 && surface.faces().all(|[a, b, _]| (a - b).abs().max_element() <= 1.0));
        }

        // A NaN takes away its cells, and nothing else.
        let rest = march(&holed, 0.0);
        rest.assert_uses_every_point();
        let is_known =
            |[a, b, c]: &[DVec3; 3]| corners(((a + b + c) / 3.0).as_ivec3()).all(|node| !at(&holed, node).is_nan());
        assert!(rest.faces().eq(surface.faces().filter(is_known)) && rest.triangles.len() > 1000);

        for level in [-5.0, 5.0, f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            assert_eq!(march(&generic, level), Surface { points: Vec::new(), triangles: Vec::new() });
        }
    }
}

#[test]
fn spheres_and_tori_converge_at_second_order() {
    let mut cubes = procedure("marching_cubes", &Device::cpu());
    let mut errors = Vec::new();
    for radius in [7.0, 14.0] {
        let offset = |node: IVec3| node.as_dvec3() - DVec3::new(24.3, 15.9, 16.2);
        let ball = field([40, 32, 33], |node| offset(node).length());
        let sphere = Surface::new(&cubes.call((&ball, radius)).unwrap());
        assert_eq!(sphere.euler_characteristic(), 2);
        let exact = DVec2::new(4.0 * PI * radius * radius, 4.0 / 3.0 * PI * radius * radius * radius);
        errors.push(1.0 - DVec2::new(sphere.area(), sphere.volume()) / exact);

        let ring = field([40, 32, 33], |node| (offset(node).truncate().length() - 9.0).hypot(offset(node).z));
        assert_eq!(Surface::new(&cubes.call((&ring, radius / 4.0)).unwrap()).euler_characteristic(), 0);
    }
    assert!(errors[1].max_element() < 4e-3 && (errors[0] / errors[1] - 4.0).abs().max_element() < 0.3, "{errors:?}");
}

#[test]
fn extreme_samples_and_thin_arrays() {
    let mut cubes = procedure("marching_cubes", &Device::portable());
    for (ends, level, expected) in [
        ([f32::MIN, f32::MAX], f32::MAX / 2.0, 0.75),
        ([-1e-45, 4e-45], 0.0, 0.25),
        ([-3.0, 0.0], 0.0, 1.0),
        ([0.0, -3.0], 0.0, 0.0),
        ([-1.0, f32::INFINITY], 0.0, 0.0),
        ([f32::NEG_INFINITY, 1.0], 0.0, 1.0),
        ([f32::NEG_INFINITY, f32::INFINITY], 0.0, 0.5),
    ] {
        let results = cubes.call((&field([2; 3], |node| ends[node.y as usize]), level)).unwrap();
        assert_eq!(
            results[0].as_slice::<Vec3>().unwrap().iter().map(|point| point.y).collect::<Vec<_>>(),
            [expected; 4]
        );
    }
    for shape in [[1, 3, 3], [3, 1, 3], [3, 3, 1], [0, 3, 3], [3, 0, 3]] {
        let results = cubes.call((&field(shape, |node| node.element_sum() as f32), 1.5_f32)).unwrap();
        assert_eq!([results[0].shape(), results[1].shape()], [[0]; 2]);
    }
}

#[test]
fn contours_part_a_plane_as_its_bilinear_interpolant_does() {
    let mut random = Random(3);
    let samples = field([40, 21, 1], |_| random.between(0.1, 1.0).copysign(random.between(-1.0, 1.0)) as f32);
    let plane = Array::from_vec([40, 21], samples.as_slice().to_vec()).unwrap();
    for device in devices() {
        let results = procedure("marching_squares", &device).call((&plane, 0.0_f32)).unwrap();
        let points = results[0].convert::<DVec2>().unwrap();
        let points = points.as_slice();
        let expected = crossings(&samples);
        assert_eq!(points.len(), expected.len());
        let upwards = |point: DVec2| expected.iter().find(|(it, _)| it.truncate().distance(point) < 1e-5).unwrap().1;

        let mut saddles = 0;
        let mut uses = vec![[0, 0]; points.len()];
        for segment in results[1].as_slice::<IVec2>().unwrap() {
            (0..2).for_each(|end| uses[segment[end] as usize][end] += 1);
            let [from, to] = segment.to_array().map(|point| points[point as usize]);
            assert!([from, to].iter().all(|&end| (to - from).perp_dot(upwards(end).truncate()) < 0.0));

            // Where a cell has a saddle, both ends of a segment lie in one quadrant around it.
            let cell = from.midpoint(to).floor();
            let sample = |i, j| f64::from(at(&samples, (cell.as_ivec2() + IVec2::new(i, j)).extend(0)));
            let [a, b, c, d] = [sample(0, 0), sample(1, 0), sample(0, 1), sample(1, 1)];
            if a * d > 0.0 && b * c > 0.0 && a * b < 0.0 {
                let saddle = cell + DVec2::new(a - c, a - b) / (a - b - c + d);
                assert_eq!(from.cmplt(saddle), to.cmplt(saddle));
                saddles += 1;
            }
        }
        assert!(saddles > 100);
        for (point, uses) in points.iter().zip(uses) {
            let is_at_the_border = point.min(DVec2::new(39.0, 20.0) - point).min_element() == 0.0;
            assert!(if is_at_the_border { uses[0] + uses[1] == 1 } else { uses == [1, 1] });
        }
    }
}

/// By the coarea formula, the volume within a level of a distance grows by the area. By any one sample it is compared
/// with differences.
#[test]
fn vertices_have_derivatives() -> weft::Result<()> {
    let mut scene = Scene::parse(
        "ball.toml",
        r#"
        source = '''
        fn distance(k: i32) -> f64 { (IVec3::new(k / 400, k / 20 % 20, k % 20).as_dvec3() - 9.4).length() }
        fn cone(p: &Array<DVec3>, t: IVec3) -> f64 { p[t.x].dot(p[t.y].cross(p[t.z])) / 6.0 }
        #[procedure]
        fn volume(field: &Array3<f64>, level: f64) -> f64 {
            let (points, triangles) = marching_cubes(field, level);
            sum(cone(points, triangles))
        }
        '''
        params = { level = 8.0, bump = 0.0 }
        entities.room.d = { type = "f64", shape = [20, 20, 20], fill = "reshape(distance(arange(8000)) + bump * (arange(8000) == 589) as i32 as f64, [20, 20, 20])" }
        "#,
    )?;
    let mut slopes = Vec::new();
    for device in devices() {
        let gradient = scene.objective(&device, "volume(d, level)", ["level", "d"])?.gradient()?;
        let by_level = gradient.derivatives[0].1.as_slice::<f64>()?[0];
        assert!((by_level / (4.0 * PI * 64.0) - 1.0).abs() < 5e-3, "{by_level}");
        slopes.push(gradient.derivatives[1].1.as_slice::<f64>()?[589]);
    }
    let mut volume = |bump: &str| {
        scene.set("bump", bump)?;
        weft::Result::Ok(scene.run(&Device::portable())?.eval("volume(d, level)")?.as_slice::<f64>()?[0])
    };
    let expected = (volume("1e-5")? - volume("-1e-5")?) / 2e-5;
    assert!(expected < -0.1 && slopes.iter().all(|slope| (slope - expected).abs() < 1e-6), "{slopes:?}, {expected}");
    Ok(())
}
