use std::f32::consts::PI;

/// Wendland's kernel, whose integral over the plane is 1, and its slope divided by the distance.
fn smooth(distance: f32, reach: f32) -> (f32, f32) {
    let (q, scale) = (distance / reach, 7.0 / (PI * reach * reach));
    let cube = (1.0 - q) * (1.0 - q) * (1.0 - q);
    (scale * cube * (1.0 - q) * (1.0 + 4.0 * q), -20.0 * scale * cube / (reach * reach))
}

/// Pressure over density squared. Water at a free surface seems thin, and must not pull.
fn repulsion(density: f32, sound: f32) -> f32 {
    sound * sound * (density - 1.0).max(0.0)
}

/// The walls are mirrors, so a particle near one also meets the reflections of its neighbours. These are its own
/// place, and its reflections in the nearest side, in the floor and in both, each with the signs that they flip.
fn reflection(k: i32, at: Vec2, tank: f32) -> (Vec2, Vec2) {
    let flip = Vec2::new(1.0 - 2.0 * (k % 2) as f32, 1.0 - 2.0 * (k / 2) as f32);
    let corner = Vec2::new(if at.x < tank / 2.0 { 0.0 } else { tank }, 0.0);
    (at * flip + corner * (1.0 - flip), flip)
}

#[kernel]
fn fill(position: &mut Array<Vec2>, across: i32, spacing: f32) {
    let i = tid();
    position[i] = (IVec2::new(i % across, i / across).as_vec2() + 0.5) * spacing;
}

#[kernel]
fn weigh(density: &mut Array<f32>, position: &Array<Vec2>, near: &HashGrid, reach: f32, mass: f32, tank: f32) {
    let i = near.sorted_index(tid());
    let mut total = 0.0;
    for k in 0..4 {
        let (here, _) = reflection(k, position[i], tank);
        if here.distance(position[i]) < 2.0 * reach {
            for j in near.query(here, reach) {
                total += smooth(here.distance(position[j]), reach).0;
            }
        }
    }
    density[i] = total * mass;
}

#[kernel]
fn push(
    next: &mut Array<Vec2>,
    heat: &mut Array<f32>,
    position: &Array<Vec2>,
    velocity: &Array<Vec2>,
    density: &Array<f32>,
    near: &HashGrid,
    reach: f32,
    mass: f32,
    sound: f32,
    viscosity: f32,
    tank: f32,
    dt: f32,
) {
    let i = near.sorted_index(tid());
    let (mut acceleration, mut heating) = (Vec2::NEG_Y, 0.0);
    for k in 0..4 {
        let (here, flip) = reflection(k, position[i], tank);
        if here.distance(position[i]) < 2.0 * reach {
            for j in near.query(here, reach) {
                let apart = here - position[j];
                let slope = smooth(apart.length(), reach).1 * mass;
                // Monaghan's artificial viscosity.
                let parting = (velocity[i] * flip - velocity[j]).dot(apart);
                let drag = -viscosity * parting / (apart.length_squared() + 0.01 * mass);
                let pressure = repulsion(density[i], sound) + repulsion(density[j], sound);
                acceleration -= apart * flip * (slope * (pressure + drag));
                heating += slope * drag * parting / 2.0;
            }
        }
    }
    next[i] = velocity[i] + acceleration * dt;
    heat[i] += heating * dt;
}

/// A drop too lonely to feel any pressure bounces off the walls.
#[kernel]
fn drift(position: &mut Array<Vec2>, velocity: &mut Array<Vec2>, tank: f32, dt: f32) {
    let i = tid();
    let moved = position[i] + velocity[i] * dt;
    let crossed = (moved.x < 0.0 || moved.x > tank) as i32 + 2 * (moved.y < 0.0) as i32;
    let (inside, flip) = reflection(crossed, moved, tank);
    position[i] = inside;
    velocity[i] *= flip;
}
