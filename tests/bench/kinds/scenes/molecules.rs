//! A Lennard-Jones solid in a periodic box, by velocity Verlet, between two rebuilds of its table of neighbours.

#[kernel]
fn kick(velocity: &mut Array<Vec3>, force: &Array<Vec3>, dt: f32) {
    velocity[tid()] += 0.5 * dt * force[tid()];
}

#[kernel]
fn drift(position: &mut Array<Vec3>, velocity: &Array<Vec3>, dt: f32) {
    position[tid()] += dt * velocity[tid()];
}

#[kernel]
fn find_forces(
    force: &mut Array<Vec3>,
    position: &Array<Vec3>,
    neighbour: &Array2<i32>,
    count: &Array<i32>,
    side: f32,
    cutoff: f32,
) {
    let i = tid();
    let mut total = Vec3::ZERO;
    for slot in 0..count[i] {
        let mut d = position[i] - position[neighbour[[i, slot]]];
        d -= (d / side).round() * side;
        let r2 = d.length_squared();
        if r2 < cutoff * cutoff {
            let inverse6 = 1.0 / (r2 * r2 * r2);
            total += d * (48.0 * inverse6 * (inverse6 - 0.5) / r2);
        }
    }
    force[i] = total;
}
