use std::f32::consts::PI;

#[kernel]
fn weigh(position: &Array<Vec3>, density: &mut Array<f32>, near: &HashGrid, h: f32, mass: f32) {
    let i = near.sorted_index(tid());
    let here = position[i];
    let mut sum = 0.0;
    for j in near.query(here, h) {
        let rest = h * h - (here - position[j]).length_squared();
        sum += rest * rest * rest;
    }
    density[i] = sum * mass * 315.0 / (64.0 * PI * h.powi(9));
}

#[kernel]
fn accelerate(
    position: &Array<Vec3>,
    velocity: &Array<Vec3>,
    density: &Array<f32>,
    acceleration: &mut Array<Vec3>,
    near: &HashGrid,
    h: f32,
    mass: f32,
    stiffness: f32,
    rest_density: f32,
    viscosity: f32,
) {
    let i = near.sorted_index(tid());
    let (here, moving) = (position[i], velocity[i]);
    let pressure = stiffness * (density[i] - rest_density);
    let mut sum = Vec3::ZERO;
    for j in near.query(here, h) {
        if j != i {
            let gap = here - position[j];
            let distance = gap.length();
            let mean_pressure = 0.5 * (pressure + stiffness * (density[j] - rest_density));
            let push = gap * (mean_pressure * (h - distance) / distance) + (velocity[j] - moving) * viscosity;
            sum += push * ((h - distance) / density[j]);
        }
    }
    acceleration[i] = sum * (mass * 45.0 / (PI * h.powi(6) * density[i]));
}

#[kernel]
fn flow(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, acceleration: &Array<Vec3>, gravity: f32, dt: f32) {
    let i = tid();
    velocity[i] += (acceleration[i] - Vec3::Y * gravity) * dt;
    position[i] += velocity[i] * dt;
}
