//! Loops over a `Bvh`, over a mesh's triangles and over nearest points, and barycentric coordinates.

use super::{devices, expect, expect_differences};

/// The points move in each step. Some loops have several batches. The inputs move them little, so that no difference
/// spans a change in what a loop finds.
#[test]
fn sums_over_queries() {
    let text = "steps = 2
        source = '''
        #[kernel]
        fn place(position: &mut Array<DVec2>, x: [f64; 3]) {
            let t = tid() as f64;
            position[tid()] = DVec2::new((t * 0.31).sin(), (t * 0.57).cos()) + DVec2::new(x[0], x[1]) * t.sin() * 0.02;
        }
        #[kernel]
        fn push(position: &Array<DVec2>, next: &mut Array<DVec2>, tree: &Bvh, near: &HashGrid, x: [f64; 3]) {
            let p = position[tid()];
            let mut sum = DVec2::ZERO;
            for j in tree.query_box(p - 0.8, p + 0.8) { sum += position[j] * position[j].x; }
            for (j, distance) in tree.query_ray(p * 3.0, DVec2::new(0.1, x[2]) - p, 9.0) { sum += position[j] * distance; }
            for j in near.nearest(p, 35) { sum = 0.9 * sum + position[j]; }
            next[tid()] = p + 0.01 * sum;
        }'''
        params.x = [0.0, 0.0, 0.0]
        setup = [{ kernel = 'place' }]
        step = [{ set = 'upper', to = 'position + x[2]' }, { kernel = 'push' }, { swap = ['position', 'next'] }]
        [entities.e]
        position = { type = 'DVec2', shape = [90] }
        next = { type = 'DVec2', like = 'position' }
        upper = { type = 'DVec2', like = 'position' }
        tree = { type = 'Bvh', lower = 'position', upper = 'upper' }
        near = { type = 'HashGrid', points = 'position', cell = 0.5 }";
    expect_differences(text, "sum(position.x * position.y.exp())", &[0.31, 0.57, 0.4], &devices(), 1e-6);
}

#[test]
fn the_distance_to_a_box() {
    // The ray starts in the first box, and enters the second by its upper face along y, and the third by its lower along x.
    let text = "source = '''
        #[kernel]
        fn k(out: &mut Array<f32>, tree: &Bvh, p: Vec3, aim: Vec3) {
            for (j, distance) in tree.query_ray(p, aim, 99.0) { out[0] += distance * (j + 1) as f32; }
        }'''
        params = { p = [0.0, 0.0, 0.0], aim = [3.0, -4.0, 0.0] }
        step = [{ kernel = 'k', over = [1] }]
        [entities.e]
        out = { type = 'f32', shape = [1] }
        lower = { type = 'Vec3', values = [[-1, -1, -1], [-inf, -9, 0], [6, -inf, -inf], [nan, 0, 0]] }
        upper = { type = 'Vec3', values = [[1, 1, 1], [inf, -4, 0], [7, inf, inf], [0, 0, 0]] }
        tree = { type = 'Bvh', lower = 'lower', upper = 'upper' }";
    let only = |position: usize, slope: f64| Vec::from_iter((0..12).map(|k| if k == position { slope } else { 0.0 }));
    // The sum is 2 (p.y + 4) |aim| / -aim.y + 3 (6 - p.x) |aim| / aim.x.
    let by_aim = [1.2 - 6.4, 0.9 - 4.8, 0.0];
    let expected: [(&str, &[f64]); 4] =
        [("p", &[-5.0, 2.5, 0.0]), ("aim", &by_aim), ("lower", &only(6, 5.0)), ("upper", &only(4, -2.5))];
    expect(text, "out[0]", &expected);
}

/// Over a face, beside an edge, along a ray, and on a triangle without area.
#[test]
fn barycentric_coordinates_and_corners() {
    let text = "source = '''
        #[kernel]
        fn ask(out: &mut Array<f64>, at: &Array<DVec3>, surface: &Mesh, x: [f64; 3]) {
            let p = at[tid()] + DVec3::from_array(x) * 0.1;
            let hit = if tid() == 0 { surface.ray(p, DVec3::new(x[0], -4.0, 0.0), 9.0) } else { surface.closest_point(p, 9.0) };
            out[tid()] = surface.barycentric(hit).dot(DVec3::new(1.0, 3.0, 7.0));
            for t in surface.query_box(p - 3.0, p + 3.0) { out[tid()] += surface.corners(t)[1].length(); }
        }'''
        params.x = [0.0, 0.0, 0.0]
        step = [{ set = 'corner', to = 'corner + corner.yzx() * x[1] * 0.1 + corner.xxy() * x[2] * 0.2' }, { kernel = 'ask' }]
        [entities.e]
        at = { type = 'DVec3', values = [[1, 2, 1], [1, 2, 2], [2, 1, -2], [11, 1, 1]] }
        out = { type = 'f64', like = 'at' }
        corner = { type = 'DVec3', values = [[0, 0, 0], [4, 0, 0], [0, 0, 5], [9, 0, 0], [13, 0, 1]] }
        triangle = { type = 'IVec3', values = [[0, 2, 1], [3, 4, 4]] }
        surface = { type = 'Mesh', points = 'corner', triangles = 'triangle' }";
    expect_differences(text, "sum(out)", &[0.3, 0.5, 0.4], &devices()[..2], 1e-6);
}
