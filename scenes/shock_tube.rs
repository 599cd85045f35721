//! The 1-D Euler equations by Godunov's method with HLL fluxes; a state is (density, momentum, total energy).
//! Problem: Sod, J. Comput. Phys. 27 (1978). Star state: Toro, "Riemann Solvers and Numerical Methods", test 1.

const GAMMA: f64 = 1.4;

/// Velocity, pressure and speed of sound.
fn primitives(q: DVec3) -> (f64, f64, f64) {
    let u = q.y / q.x;
    let p = (GAMMA - 1.0) * (q.z - 0.5 * q.y * u);
    (u, p, (GAMMA * p / q.x).sqrt())
}

fn hll_flux(left: DVec3, right: DVec3) -> DVec3 {
    let (ul, pl, cl) = primitives(left);
    let (ur, pr, cr) = primitives(right);
    let left_flux = left * ul + DVec3::new(0.0, pl, pl * ul);
    let right_flux = right * ur + DVec3::new(0.0, pr, pr * ur);
    let slow = (ul - cl).min(ur - cr);
    let fast = (ul + cl).max(ur + cr);
    if slow >= 0.0 {
        left_flux
    } else if fast <= 0.0 {
        right_flux
    } else {
        (left_flux * fast - right_flux * slow + (right - left) * (slow * fast)) / (fast - slow)
    }
}

#[kernel]
fn fill_tube(state: &mut Array<DVec3>, x: &mut Array<f64>, dx: f64) {
    let i = tid();
    x[i] = (i as f64 + 0.5) * dx;
    let (density, pressure) = if 2 * i < state.len() { (1.0, 1.0) } else { (0.125, 0.1) };
    state[i] = DVec3::new(density, 0.0, pressure / (GAMMA - 1.0));
}

#[kernel]
fn measure(state: &Array<DVec3>, velocity: &mut Array<f64>, pressure: &mut Array<f64>, signal_speed: &mut Array<f64>) {
    let i = tid();
    let (u, p, c) = primitives(state[i]);
    assert!(p > 0.0);
    velocity[i] = u;
    pressure[i] = p;
    signal_speed[i] = u.abs() + c;
}

/// Face `i` lies between cells `i - 1` and `i`; both ends are open.
#[kernel]
fn find_fluxes(flux: &mut Array<DVec3>, state: &Array<DVec3>) {
    let i = tid();
    flux[i] = hll_flux(state[(i - 1).max(0)], state[i.min(state.len() - 1)]);
}

#[kernel]
fn advance(state: &mut Array<DVec3>, flux: &Array<DVec3>, dt: f64, dx: f64) {
    let i = tid();
    state[i] -= (flux[i + 1] - flux[i]) * (dt / dx);
}
