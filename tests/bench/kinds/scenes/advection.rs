//! Smoke carried by a steady wind: semi-Lagrangian advection, traced back by the midpoint rule. Lengths are in cells.

fn trilinear<T>(field: &Array3<T>, at: Vec3) -> T {
    let last = IVec3::new(field.dim(0), field.dim(1), field.dim(2)) - 1;
    let inside = at.clamp(Vec3::ZERO, last.as_vec3() - 0.001);
    let corner = inside.floor();
    let t = inside - corner;
    let (i, j, k) = (corner.x as i32, corner.y as i32, corner.z as i32);
    let along_z = |a: i32, b: i32| field[[a, b, k]] * (1.0 - t.z) + field[[a, b, k + 1]] * t.z;
    let along_y = |a: i32| along_z(a, j) * (1.0 - t.y) + along_z(a, j + 1) * t.y;
    along_y(i) * (1.0 - t.x) + along_y(i + 1) * t.x
}

#[kernel]
fn advect(next: &mut Array3<f32>, smoke: &Array3<f32>, wind: &Array3<Vec3>, dt: f32) {
    let (i, j, k) = tid3();
    let here = Vec3::new(i as f32, j as f32, k as f32);
    let midpoint = here - wind[[i, j, k]] * (0.5 * dt);
    next[[i, j, k]] = trilinear(smoke, here - trilinear(wind, midpoint) * dt);
}
