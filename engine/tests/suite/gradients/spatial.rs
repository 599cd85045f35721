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
