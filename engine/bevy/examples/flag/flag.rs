const POLE_TOP: f32 = 2.2;
/// The confetti stays in a box from `-HALF_BOX` to `HALF_BOX`, raised to stand on the ground.
const HALF_BOX: Vec3 = Vec3::new(3.0, 1.4, 1.5);

fn air_velocity(at: Vec3, wind: f32, time: f32) -> Vec3 {
    let gust = (3.0 * at.x + 2.0 * at.y - 7.0 * time).sin();
    Vec3::new(1.0, 0.15 * (2.0 * at.z + 1.3 * time).sin(), 0.3 * gust) * wind
}

/// Rows run down the pole, and columns away from it.
#[kernel]
fn weave(position: &mut Array2<Vec3>, color: &mut Array2<Vec3>, spacing: f32) {
    let (i, j) = tid2();
    position[[i, j]] = Vec3::new(j as f32 * spacing, POLE_TOP - i as f32 * spacing, 0.0);
    let is_stripe = (i + 1) / 4 % 2 == 0;
    color[[i, j]] = if is_stripe { Vec3::new(0.7, 0.03, 0.05) } else { Vec3::splat(0.9) };
}

/// Springs to the eight neighbours, gravity, and the pressure of the air. The first column is tied to the pole.
#[kernel]
fn pull(
    next: &mut Array2<Vec3>,
    position: &Array2<Vec3>,
    velocity: &Array2<Vec3>,
    spacing: f32,
    wind: f32,
    time: f32,
    dt: f32,
) {
    let (i, j) = tid2();
    let last_row = position.dim(0) - 1;
    let last_column = position.dim(1) - 1;
    let here = position[[i, j]];
    let moving = velocity[[i, j]];
    let mut force = Vec3::NEG_Y * 9.81;
    for row in (i - 1).max(0)..=(i + 1).min(last_row) {
        for column in (j - 1).max(0)..=(j + 1).min(last_column) {
            let offset = position[[row, column]] - here;
            let along = offset.normalize_or_zero();
            let stretch = offset.length() - IVec2::new(row - i, column - j).as_vec2().length() * spacing;
            let stiffness = if row == i || column == j { 1e5 } else { 1e4 };
            force += along * (stiffness * stretch + 20.0 * (velocity[[row, column]] - moving).dot(along));
        }
    }
    let down = position[[(i + 1).min(last_row), j]] - position[[(i - 1).max(0), j]];
    let outwards = position[[i, (j + 1).min(last_column)]] - position[[i, (j - 1).max(0)]];
    let normal = down.cross(outwards).normalize_or_zero();
    let air = air_velocity(here, wind, time) - moving;
    force += normal * (40.0 * normal.dot(air)) + air * 4.0;
    next[[i, j]] = if j == 0 { Vec3::ZERO } else { moving + force * dt };
}

/// Evenly spread numbers from 0 to 1, without a pattern that shows.
fn spread(index: i32) -> Vec3 {
    (Vec3::new(0.8191725, 0.6710436, 0.5497005) * index as f32).fract()
}

#[kernel]
fn scatter_confetti(place: &mut Array<Vec3>, turn: &mut Array<Quat>, size: &mut Array<f32>, tint: &mut Array<Vec3>) {
    let i = tid();
    place[i] = (spread(i) * 2.0 - Vec3::new(1.0, 0.0, 1.0)) * HALF_BOX;
    turn[i] = Quat::from_scaled_axis(spread(7 * i) * 6.0);
    size[i] = 0.6 + spread(3 * i).x;
    tint[i] = spread(11 * i) * spread(11 * i);
}

#[kernel]
fn drift(place: &mut Array<Vec3>, turn: &mut Array<Quat>, wind: f32, time: f32, dt: f32) {
    let i = tid();
    let moved = place[i] + (air_velocity(place[i], wind, time) * 0.2 + Vec3::NEG_Y * 0.3) * dt;
    let corner = Vec3::new(-HALF_BOX.x, 0.0, -HALF_BOX.z);
    place[i] = corner + (moved - corner).rem_euclid(HALF_BOX * 2.0);
    turn[i] = (Quat::from_scaled_axis((spread(5 * i) - 0.5) * 12.0 * dt) * turn[i]).normalize();
}
