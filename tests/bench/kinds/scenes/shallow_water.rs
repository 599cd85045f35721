//! The shallow-water equations by finite volumes, with Rusanov's flux. A cell holds depth and the two discharges.

const G: f32 = 9.81;

/// The flux along the unit vector `normal`, and the speed of the fastest wave.
fn flux(q: Vec3, normal: Vec2) -> (Vec3, f32) {
    let speed = (q.y * normal.x + q.z * normal.y) / q.x;
    let pressure = 0.5 * G * q.x * q.x;
    (q * speed + Vec3::new(0.0, normal.x, normal.y) * pressure, speed.abs() + (G * q.x).sqrt())
}

fn rusanov(left: Vec3, right: Vec3, normal: Vec2) -> Vec3 {
    let (f_left, s_left) = flux(left, normal);
    let (f_right, s_right) = flux(right, normal);
    (f_left + f_right - (right - left) * s_left.max(s_right)) / 2.0
}

#[kernel]
fn advance(water: &Array2<Vec3>, next: &mut Array2<Vec3>, dt: f32, dx: f32, manning: f32) {
    let (i, j) = tid2();
    let cell = |a: i32, b: i32| water[[a.clamp(0, water.dim(0) - 1), b.clamp(0, water.dim(1) - 1)]];
    let here = water[[i, j]];
    let along_x = rusanov(here, cell(i + 1, j), Vec2::X) - rusanov(cell(i - 1, j), here, Vec2::X);
    let along_y = rusanov(here, cell(i, j + 1), Vec2::Y) - rusanov(cell(i, j - 1), here, Vec2::Y);
    let q = here - (along_x + along_y) * dt / dx;
    // Friction with the bed, taken implicitly.
    let drag = 1.0 + dt * manning * (q.y * q.y + q.z * q.z).sqrt() / (q.x * q.x);
    next[[i, j]] = Vec3::new(q.x, q.y / drag, q.z / drag);
}
