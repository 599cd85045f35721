//! Time integrators for dy/dt = rate(t, y). A state is a single value, an array, or a tuple of those.

/// The state after one step of the classical Runge-Kutta method, of order 4.
#[procedure]
pub fn rk4<S, F>(y: S, t: f64, dt: f64, rate: F) -> S {
    let k1 = rate(t, y);
    let k2 = rate(t + dt / 2.0, y + dt / 2.0 * k1);
    let k3 = rate(t + dt / 2.0, y + dt / 2.0 * k2);
    let k4 = rate(t + dt, y + dt * k3);
    y + dt / 6.0 * (k1 + 2.0 * (k2 + k3) + k4)
}

/// The state after one step of Shu and Osher's method, of order 3. It is a convex combination of Euler steps, and so
/// keeps any bound on the state that those keep.
#[procedure]
pub fn ssp_rk3<S, F>(y: S, t: f64, dt: f64, rate: F) -> S {
    let first = y + dt * rate(t, y);
    let second = 0.75 * y + 0.25 * (first + dt * rate(t + dt, first));
    (y + 2.0 * (second + dt * rate(t + dt / 2.0, second))) / 3.0
}

/// The state at `end`, by as many steps of Dormand and Prince's method as keep each one's error within the tolerances.
#[procedure]
pub fn dormand_prince<S, F>(y: S, start: f64, end: f64, relative: f64, absolute: f64, rate: F) -> S {
    let mut dt: f64 = 0.0;
    dormand_prince(y, start, end, &mut dt, relative, absolute, rate)
}

/// The same, which tries `dt` first unless that is 0, and leaves in it the step to try next.
#[procedure]
pub fn dormand_prince<S, F>(y: S, start: f64, end: f64, dt: &mut f64, relative: f64, absolute: f64, rate: F) -> S {
    assert!(end >= start, "`dormand_prince` goes forwards, and cannot go from {start} to {end}");
    let mut y = y;
    let mut t = start;
    let mut slope: S = rate(t, y);
    if !(dt > 0.0) {
        *dt = (end - start) / 100.0;
    }
    while t < end {
        assert!(t + dt > t, "`dormand_prince` cannot meet its tolerances at t = {t}: the step has shrunk to nothing");
        let is_last = t + dt >= end;
        let h = if is_last { end - t } else { *dt };
        let (next, error, next_slope) = dormand_prince_step(y, slope, t, h, rate);
        let allowed = absolute * absolute + relative * relative * squared_norm(y).max(squared_norm(next));
        let excess = squared_norm(error) / allowed.max(f64::MIN_POSITIVE);
        // The error grows as the fifth power of the step, and `excess` is a square.
        let growth = if excess.is_finite() { (0.9 * excess.max(1e-20).powf(-0.1)).clamp(0.2, 5.0) } else { 0.2 };
        if excess <= 1.0 {
            y = next;
            slope = next_slope;
            t = if is_last { end } else { t + h };
            // A step that was cut short says nothing against the longer one.
            *dt = if is_last { dt.max(h * growth) } else { h * growth };
        } else {
            *dt = h * growth;
        }
    }
    y
}

/// One step of order 5, from a state whose rate is `k1`. It gives the new state, the difference of that from the
/// embedded result of order 4, and the new rate.
#[procedure]
pub fn dormand_prince_step<S, F>(y: S, k1: S, t: f64, dt: f64, rate: F) -> (S, S, S) {
    let k2 = rate(t + dt / 5.0, y + dt / 5.0 * k1);
    let k3 = rate(t + 0.3 * dt, y + dt * (3.0 / 40.0 * k1 + 9.0 / 40.0 * k2));
    let k4 = rate(t + 0.8 * dt, y + dt * (44.0 / 45.0 * k1 - 56.0 / 15.0 * k2 + 32.0 / 9.0 * k3));
    let k5 = rate(
        t + 8.0 / 9.0 * dt,
        y + dt * (19372.0 / 6561.0 * k1 - 25360.0 / 2187.0 * k2 + 64448.0 / 6561.0 * k3 - 212.0 / 729.0 * k4),
    );
    let k6 = rate(
        t + dt,
        y + dt * (9017.0 / 3168.0 * k1 - 355.0 / 33.0 * k2 + 46732.0 / 5247.0 * k3 + 49.0 / 176.0 * k4
            - 5103.0 / 18656.0 * k5),
    );
    let next = y + dt * (35.0 / 384.0 * k1 + 500.0 / 1113.0 * k3 + 125.0 / 192.0 * k4 - 2187.0 / 6784.0 * k5
        + 11.0 / 84.0 * k6);
    let k7 = rate(t + dt, next);
    let error = dt * (71.0 / 57600.0 * k1 - 71.0 / 16695.0 * k3 + 71.0 / 1920.0 * k4 - 17253.0 / 339200.0 * k5
        + 22.0 / 525.0 * k6 - k7 / 40.0);
    (next, error, k7)
}

#[procedure]
fn squared_norm<S>(y: S) -> f64 { inner(y, y) }

#[procedure]
fn squared_norm<A, B>(y: (A, B)) -> f64 { squared_norm(y.0) + squared_norm(y.1) }

#[procedure]
fn squared_norm<A, B, C>(y: (A, B, C)) -> f64 { squared_norm((y.0, y.1)) + squared_norm(y.2) }

#[procedure]
fn squared_norm<A, B, C, D>(y: (A, B, C, D)) -> f64 { squared_norm((y.0, y.1, y.2)) + squared_norm(y.3) }
