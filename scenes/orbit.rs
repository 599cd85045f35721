use std::integrators::rk4;

/// Starts each planet at its furthest from the sun, on an ellipse of random shape and tilt.
#[kernel]
fn launch(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, gm: f32, axis: f32, most_eccentric: f32) {
    let i = tid();
    let mut rng = Rng::new(1, i);
    let outward = Vec3::new(rng.normal(), rng.normal(), rng.normal()).normalize();
    let distance = axis * (1.0 + most_eccentric * rng.f32());
    // The vis-viva equation gives the speed.
    let speed = (gm * (2.0 / distance - 1.0 / axis)).sqrt();
    position[i] = outward * distance;
    velocity[i] = outward.any_orthonormal_vector().rotate_axis(outward, std::f32::consts::TAU * rng.f32()) * speed;
}

#[procedure]
fn fly(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, gm: f32, dt: f32) {
    (*position, *velocity) = rk4((position, velocity), 0.0, dt, |_, (x, v)| (v, -gm * x / x.length().powi(3)));
}

/// Notes where the first few planets are, and how fast they go, for the picture.
#[kernel]
fn trace(place: &mut Array2<Vec3>, speed: &mut Array2<f32>, position: &Array<Vec3>, velocity: &Array<Vec3>, step: i32) {
    let (row, i) = (step % place.dim(0), tid());
    place[[row, i]] = position[i];
    speed[[row, i]] = velocity[i].length();
}
