use std::f32::consts::TAU;

/// Puts the cores on a parabola about their centre of mass, the origin.
#[kernel]
fn place_cores(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, mass: &Array<f32>, closest: f32, start: f32) {
    let i = tid();
    let total = mass[0] + mass[1];
    let share = if i == 0 { -mass[1] / total } else { mass[0] / total };
    let speed = (2.0 * total / closest).sqrt() / (1.0 + start * start);
    position[i] = Vec3::new(1.0 - start * start, 2.0 * start, 0.0) * (closest * share);
    velocity[i] = Vec3::new(-start, 1.0, 0.0) * (speed * share);
}

/// Gives each core a disc of stars on nearly circular orbits: old and yellow within, young and blue without.
#[kernel]
fn place_stars(
    position: &mut Array<Vec3>,
    velocity: &mut Array<Vec3>,
    color: &mut Array<Vec3>,
    core: &Array<Vec3>,
    core_velocity: &Array<Vec3>,
    mass: &Array<f32>,
    softening: f32,
    tilt: f32,
) {
    let i = tid();
    let home = if i % 3 == 0 { 1 } else { 0 };
    let mut rng = Rng::new(1, i);
    let outward = rng.f32();
    let radius = outward * mass[home].sqrt();
    let turn = Quat::from_rotation_x(tilt * home as f32) * Quat::from_rotation_z(TAU * rng.f32());
    let speed = (radius * pull(Vec3::X * radius, mass[home], softening).x).sqrt();
    let jitter = Vec3::new(rng.normal(), rng.normal(), rng.normal()) * 0.015;
    position[i] = core[home] + turn * Vec3::X * radius;
    velocity[i] = core_velocity[home] + turn * Vec3::Y * speed + jitter;
    let young = if rng.f32() < 0.04 { Vec3::new(1.0, 0.4, 0.6) } else { Vec3::new(0.35, 0.55, 1.0) };
    color[i] = Vec3::new(1.0, 0.7, 0.35).lerp(young, (1.6 * outward).min(1.0));
}

/// The acceleration towards a mass at `offset` that is spread out as a Plummer sphere.
fn pull(offset: Vec3, mass: f32, softening: f32) -> Vec3 {
    let squared = offset.length_squared() + softening * softening;
    offset * (mass / (squared * squared.sqrt()))
}

#[kernel]
fn drift(position: &mut Array<Vec3>, velocity: &Array<Vec3>, dt: f32) {
    let i = tid();
    position[i] += velocity[i] * dt;
}

#[kernel]
fn kick_cores(velocity: &mut Array<Vec3>, position: &Array<Vec3>, mass: &Array<f32>, dt: f32) {
    let (i, other) = (tid(), 1 - tid());
    velocity[i] += pull(position[other] - position[i], mass[other], 0.0) * dt;
}

#[kernel]
fn kick_stars(
    velocity: &mut Array<Vec3>,
    gain: &mut Array<f32>,
    position: &Array<Vec3>,
    core: &Array<Vec3>,
    core_velocity: &Array<Vec3>,
    mass: &Array<f32>,
    softening: f32,
    dt: f32,
) {
    let i = tid();
    for k in 0..2 {
        let kick = pull(core[k] - position[i], mass[k], softening) * dt;
        velocity[i] += kick;
        gain[i] += kick.dot(core_velocity[k]);
    }
}

/// Kinetic and potential energy, for a unit of mass.
#[kernel]
fn measure(
    energy: &mut Array<f32>,
    position: &Array<Vec3>,
    velocity: &Array<Vec3>,
    core: &Array<Vec3>,
    mass: &Array<f32>,
    softening: f32,
) {
    let i = tid();
    energy[i] = velocity[i].length_squared() / 2.0;
    for k in 0..2 {
        energy[i] -= mass[k] / (core[k].distance_squared(position[i]) + softening * softening).sqrt();
    }
}
