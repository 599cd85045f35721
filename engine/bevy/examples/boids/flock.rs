// The example loads this file as an asset. Save an edit while it runs, and the flock follows.

const CRUISING_SPEED: f32 = 7.0;
const SEPARATION: f32 = 3.5;
const ALIGNMENT: f32 = 7.0;
const COHESION: f32 = 6.0;
const HOMING: f32 = 1.5;

/// Reynolds's three rules, and a pull back into the box of half-size `bounds`.
#[kernel(fast_math)]
fn steer(
    transform: &Array<Transform>,
    velocity: &mut Array<Vec3>,
    positions: &Array<Vec3>,
    velocities: &Array<Vec3>,
    grid: &HashGrid,
    sight: f32,
    bounds: Vec3,
    dt: f32,
) {
    let position = transform[tid()].translation;
    let own_velocity = velocity[tid()];

    let mut neighbours = 0.0;
    let mut offset_sum = Vec3::ZERO;
    let mut velocity_sum = Vec3::ZERO;
    let mut repulsion = Vec3::ZERO;
    for other in grid.query(position, sight) {
        let offset = positions[other] - position;
        // The boid finds itself too.
        if offset != Vec3::ZERO {
            neighbours += 1.0;
            offset_sum += offset;
            velocity_sum += velocities[other];
            repulsion -= offset / (offset.length_squared() + 0.01);
        }
    }

    let mut acceleration = (position.clamp(-bounds, bounds) - position) * HOMING;
    if neighbours > 0.0 {
        acceleration += repulsion * (SEPARATION / neighbours.sqrt());
        acceleration += (velocity_sum / neighbours - own_velocity) * ALIGNMENT;
        acceleration += offset_sum / neighbours * COHESION;
    }
    velocity[tid()] = (own_velocity + acceleration * dt).clamp_length(0.7 * CRUISING_SPEED, 1.3 * CRUISING_SPEED);
}

/// Moves each boid, and points its cone where it is going.
#[kernel(fast_math)]
fn fly(transform: &mut Array<Transform>, velocity: &Array<Vec3>, dt: f32) {
    let i = tid();
    transform[i].translation += velocity[i] * dt;
    transform[i].rotation = Quat::from_rotation_arc(Vec3::Y, velocity[i].normalize());
}

/// Gives the boids random places in the box, and random headings.
#[kernel]
fn scatter(positions: &mut Array<Vec3>, velocities: &mut Array<Vec3>, bounds: Vec3) {
    let mut rng = Rng::new(1, tid());
    positions[tid()] = (Vec3::new(rng.f32(), rng.f32(), rng.f32()) * 2.0 - 1.0) * bounds;
    velocities[tid()] = (Vec3::new(rng.f32(), rng.f32(), rng.f32()) - 0.5).normalize() * CRUISING_SPEED;
}
