//! A neo-Hookean solid of linear tetrahedra, stepped explicitly. Each node has unit mass.

#[kernel]
fn add_elastic_forces(
    corners: &Array<IVec4>,
    rest_inverse: &Array<Mat3>,
    position: &Array<Vec3>,
    force: &mut Array<Vec3>,
    mu: f32,
    lame: f32,
) {
    let nodes = corners[tid()];
    let origin = position[nodes.w];
    let edges = Mat3::from_cols(position[nodes.x] - origin, position[nodes.y] - origin, position[nodes.z] - origin);
    let rest = rest_inverse[tid()];
    let f = edges * rest;
    let f_inverse_t = f.inverse().transpose();
    let piola = (f - f_inverse_t) * mu + f_inverse_t * (lame * f.determinant().ln());
    let volume = 1.0 / (6.0 * rest.determinant().abs());
    let h = piola * rest.transpose() * -volume;
    for corner in 0..3 {
        force[nodes[corner]] += h.col(corner);
        force[nodes.w] -= h.col(corner);
    }
}

#[kernel]
fn advance(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, force: &mut Array<Vec3>, dt: f32) {
    let node = tid();
    velocity[node] += force[node] * dt;
    position[node] += velocity[node] * dt;
    force[node] = Vec3::ZERO;
}
