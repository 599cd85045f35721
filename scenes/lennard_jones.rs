//! Langevin dynamics by Leimkuhler and Matthews's BAOAB splitting, with its two half kicks joined.

/// A simple cubic lattice, which is unstable and melts at once.
#[kernel]
fn stack(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, side: i32, edge: f32, temperature: f32) {
    let i = tid();
    let mut rng = Rng::new(1, i);
    position[i] = (IVec3::new(i % side, i / side % side, i / (side * side)).as_vec3() + 0.5) * (edge / side as f32);
    velocity[i] = thermal_velocity(&mut rng, temperature);
}

fn thermal_velocity(rng: &mut Rng, temperature: f32) -> Vec3 {
    Vec3::new(rng.normal(), rng.normal(), rng.normal()) * temperature.sqrt()
}

#[kernel]
fn kick(
    velocity: &mut Array<Vec3>,
    totals: &mut Array<Vec4>,
    position: &Array<Vec3>,
    near: &HashGrid,
    cutoff: f32,
    dt: f32,
    step: i32,
    settling: i32,
) {
    let i = tid();
    let (mut force, mut energy, mut virial) = (Vec3::ZERO, 0.0, 0.0);
    for j in near.query(position[i], cutoff) {
        if j != i {
            let apart = near.displacement(position[j], position[i]);
            let inverse_square = 1.0 / apart.length_squared();
            let sixth = inverse_square * inverse_square * inverse_square;
            let push = 24.0 * sixth * (2.0 * sixth - 1.0);
            force += apart * (push * inverse_square);
            // Each atom of a pair takes half.
            energy += 2.0 * sixth * (sixth - 1.0);
            virial += push / 2.0;
        }
    }
    velocity[i] += force * dt;
    if step >= settling {
        totals[i] += Vec4::new(energy, virial, velocity[i].length_squared(), 1.0);
    }
}

/// Half way through, the heat bath replaces a little of the velocity.
#[kernel]
fn drift(
    position: &mut Array<Vec3>,
    velocity: &mut Array<Vec3>,
    temperature: f32,
    friction: f32,
    edge: f32,
    dt: f32,
    step: i32,
) {
    let i = tid();
    let mut rng = Rng::new(2, i, step);
    let (before, kept) = (velocity[i], (-friction * dt).exp());
    velocity[i] = before * kept + thermal_velocity(&mut rng, temperature * (1.0 - kept * kept));
    let moved = position[i] + (before + velocity[i]) * (dt / 2.0);
    position[i] = moved - (moved / edge).floor() * edge;
}
