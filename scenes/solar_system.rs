//! The Sun and the four giant planets by symplectic Euler, in units where G = 1.
//! Initial state and energies: the "n-body" task of the Computer Language Benchmarks Game.

/// Gives the Sun the velocity that cancels the planets' momentum. One thread.
#[kernel]
fn cancel_momentum(velocity: &mut Array<DVec3>, mass: &Array<f64>) {
    let mut momentum = DVec3::ZERO;
    for planet in 1..mass.len() {
        momentum += velocity[planet] * mass[planet];
    }
    velocity[0] = -momentum / mass[0];
}

#[kernel]
fn kick(position: &Array<DVec3>, mass: &Array<f64>, velocity: &mut Array<DVec3>, dt: f64) {
    let i = tid();
    let mut pull = DVec3::ZERO;
    for j in 0..position.len() {
        if j == i {
            continue;
        }
        let d = position[j] - position[i];
        let r2 = d.length_squared();
        pull += d * (mass[j] / (r2 * r2.sqrt()));
    }
    velocity[i] += pull * dt;
}

#[kernel]
fn drift(position: &mut Array<DVec3>, velocity: &Array<DVec3>, dt: f64) {
    let i = tid();
    position[i] += velocity[i] * dt;
}

/// Keeps the latest positions, for the picture.
#[kernel]
fn trace(position: &Array<DVec3>, place: &mut Array2<DVec3>, year: &mut Array2<f64>, step: i32, dt: f64) {
    let row = step % place.dim(0);
    place[[row, tid()]] = position[tid()];
    year[[row, tid()]] = step as f64 * dt;
}

/// A body's kinetic energy, plus its potential energy with each later body.
#[kernel]
fn measure(energy: &mut Array<f64>, position: &Array<DVec3>, velocity: &Array<DVec3>, mass: &Array<f64>) {
    let i = tid();
    let mut share = 0.5 * mass[i] * velocity[i].length_squared();
    for j in i + 1..position.len() {
        share -= mass[i] * mass[j] / position[i].distance(position[j]);
    }
    energy[i] = share;
}
