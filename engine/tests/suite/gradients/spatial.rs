//! Sums over neighbours, and distances to a mesh.

use super::{devices, expect, expect_differences};

#[test]
fn sums_over_neighbours() {
    let text = "steps = 3
        source = '''
        #[kernel]
        fn place(position: &mut Array<DVec2>, x: [f64; 3]) {
            let t = tid() as f64;
            position[tid()] = DVec2::new((t * x[0]).sin(), (t * x[1]).cos());
        }
        #[kernel]
        fn push(position: &Array<DVec2>, next: &mut Array<DVec2>, near: &HashGrid, x: [f64; 3]) {
            let (i, radius) = (tid(), x[2]);
            next[i] = position[i];
            for j in near.query(position[i], radius) {
                let gap = near.displacement(position[j], position[i]);
                next[i] += gap * (radius * radius - gap.length_squared()).powi(3);
            }
        }'''
        params.x = [0.0, 0.0, 0.0]
        setup = [{ kernel = 'place' }]
        step = [{ kernel = 'push' }, { swap = ['position', 'next'] }]
        [entities.e]
        position = { type = 'DVec2', shape = [70] }
        next = { type = 'DVec2', like = 'position' }
        near = { type = 'HashGrid', points = 'position', cell = 'x[2]', period = 2.5 }";
    expect_differences(text, "sum(position.x * position.y.exp())", &[0.31, 0.57, 0.6], &devices(), 1e-6);
}

#[test]
fn distances_to_a_mesh() {
    // Above the first corner of a level triangle, moving the point or lowering that corner adds as much.
    let text = "source = '''
        #[kernel]
        fn k(out: &mut Array<f32>, surface: &Mesh, p: Vec3) {
            out[0] = surface.closest_point(p, 9.0).distance + 2.0 * surface.signed_distance(p);
            out[1] = surface.ray(p, Vec3::new(3.0, -4.0, 0.0), 9.0).distance;
        }'''
        params.p = [1.0, 2.0, 1.0]
        step = [{ kernel = 'k', over = [1] }]
        [entities.e]
        out = { type = 'f32', shape = [2] }
        corner = { type = 'Vec3', values = [[0, 0, 0], [4, 0, 0], [0, 0, 4]] }
        triangle = { type = 'IVec3', values = [[0, 2, 1]] }
        surface = { type = 'Mesh', points = 'corner', triangles = 'triangle' }";
    let heights = |weights: [f64; 3], factor: f64| weights.map(|weight| [0.0, -factor * weight, 0.0]).concat();
    expect(text, "out[0]", &[("p", &[0.0, 3.0, 0.0]), ("corner", &heights([0.5, 0.25, 0.25], 3.0))]);
    expect(text, "out[1]", &[("p", &[0.0, 1.25, 0.0]), ("corner", &heights([0.125, 0.625, 0.25], 1.25))]);
}

/// The forces of an energy that sums over neighbours, and that keeps each point off a mesh.
#[test]
fn queries_inside_a_differentiated_function() {
    let text = "source = '''
        #[kernel]
        fn k(position: &Array<DVec3>, near: &HashGrid, surface: &Mesh, out: &mut Array<f64>, x: [f64; 2]) {
            let energy = |p: DVec3| {
                let mut sum = x[1] * surface.closest_point(p, 9.0).distance.powi(2);
                for j in near.query(p, 1.0) { sum += (1.0 - p.distance_squared(position[j])).powi(3); }
                sum
            };
            // Above the triangle, and 0.5 from one other point along the first axis.
            let p = position[tid()] + DVec3::Y * x[0];
            if x == [0.0, 2.0] {
                let side = tid() as f64 * 2.0 - 1.0;
                assert_near!(gradient(energy, p), DVec3::new(-1.6875 * side, 8.0, 0.0), 1e-12);
                assert_near!(hessian(energy, p), DMat3::from_diagonal(DVec3::new(-4.875, -5.375, -9.375)), 1e-12);
            }
            out[tid()] = gradient(energy, p).element_sum();
        }'''
        params.x = [0.0, 0.0]
        step = [{ kernel = 'k' }]
        [entities.e]
        position = { type = 'DVec3', values = [[1, 2, 1], [1.5, 2, 1]] }
        out = { type = 'f64', like = 'position' }
        near = { type = 'HashGrid', points = 'position', cell = 1.0 }
        corner = { type = 'DVec3', values = [[0, 0, 0], [4, 0, 0], [0, 0, 4]] }
        triangle = { type = 'IVec3', values = [[0, 2, 1]] }
        surface = { type = 'Mesh', points = 'corner', triangles = 'triangle' }";
    expect_differences(text, "sum(out)", &[0.0, 2.0], &[weft::Device::portable()], 1e-6);
}
