//! Comets around a star, each with its own adaptive time step, by Bogacki and Shampine's method of order 3.

/// The state is position and velocity in the plane.
fn rate(y: DVec4) -> DVec4 {
    let r2 = y.x * y.x + y.y * y.y;
    let pull = -1.0 / (r2 * r2.sqrt());
    DVec4::new(y.z, y.w, pull * y.x, pull * y.y)
}

#[kernel]
fn integrate(state: &mut Array<DVec4>, span: f64, tolerance: f64) {
    let mut y = state[tid()];
    let mut k1 = rate(y);
    let mut left = span;
    let mut h: f64 = 0.01;
    while left > 0.0 {
        h = h.min(left);
        let k2 = rate(y + k1 * (h / 2.0));
        let k3 = rate(y + k2 * (0.75 * h));
        let trial = y + (k1 * 2.0 + k2 * 3.0 + k3 * 4.0) * (h / 9.0);
        let k4 = rate(trial);
        let error = (k1 * -5.0 + k2 * 6.0 + k3 * 8.0 - k4 * 9.0).length() * h / 72.0;
        if error <= tolerance {
            y = trial;
            k1 = k4;
            left -= h;
        }
        h *= (0.9 * (tolerance / (error + 1e-30)).powf(1.0 / 3.0)).clamp(0.2, 5.0);
    }
    state[tid()] = y;
}
