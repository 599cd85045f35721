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

#[kernel]
fn fill(position: &mut Array<Vec2>, across: i32, spacing: f32) {
    let i = tid();
    position[i] = (IVec2::new(i % across, i / across).as_vec2() + 0.5) * spacing;
}

#[kernel]
fn weigh(density: &mut Array<f32>, position: &Array<Vec2>, near: &HashGrid, reach: f32, spacing: f32) {
    let i = tid();
    let mut total = 0.0;
    for j in near.query(position[i], reach) {
        total += smooth(position[i].distance(position[j]), reach).0;
    }
    // A square lattice sums to 1% too much at this reach.
    density[i] = total * spacing * spacing / 1.01;
}

#[kernel]
fn push(
    next: &mut Array<Vec2>,
    stored: &mut Array<f32>,
    heat: &mut Array<f32>,
    position: &Array<Vec2>,
    velocity: &Array<Vec2>,
    density: &Array<f32>,
    near: &HashGrid,
    reach: f32,
    spacing: f32,
    sound: f32,
    viscosity: f32,
    tank: Vec2,
    dt: f32,
) {
    let i = tid();
    let (mut acceleration, mut heating) = (Vec2::NEG_Y, 0.0);
    for j in near.query(position[i], reach) {
        let apart = position[i] - position[j];
        let slope = smooth(apart.length(), reach).1 * spacing * spacing / 1.01;
        // Monaghan's artificial viscosity.
        let parting = (velocity[i] - velocity[j]).dot(apart);
        let drag = -viscosity * sound * spacing * parting / (apart.length_squared() + 0.01 * spacing * spacing);
        acceleration -= apart * (slope * (repulsion(density[i], sound) + repulsion(density[j], sound) + drag));
        heating += slope * drag * parting / 2.0;
    }
    // The walls are springs, without friction.
    let inside = position[i].clamp(Vec2::splat(spacing / 2.0), tank - spacing / 2.0);
    let (dent, stiffness) = (inside - position[i], 0.5 * (sound / spacing).powi(2));
    next[i] = velocity[i] + (acceleration + dent * stiffness) * dt;
    stored[i] = (stiffness * dent.length_squared() + repulsion(density[i], sound) * (density[i] - 1.0)) / 2.0;
    heat[i] += heating * dt;
}
