//! Incompressible flow on a periodic, staggered grid. A cell holds the velocities through its left and lower faces, and
//! the pressure at its centre.

use std::integrators::ssp_rk3;

#[procedure]
fn advance(velocity: &mut Array2<DVec2>, pressure: &mut Array2<f64>, viscosity: f64, h: f64, dt: f64) {
    *velocity = ssp_rk3(velocity, 0.0, dt, |_, velocity| acceleration(velocity, pressure, viscosity, h));
}

/// The projection: the pressure's gradient takes out of the acceleration whatever would compress the fluid.
#[procedure]
fn acceleration(velocity: &Array2<DVec2>, pressure: &mut Array2<f64>, viscosity: f64, h: f64) -> Array2<DVec2> {
    let mut change = zeros_like(velocity);
    transport(&mut change, velocity, viscosity, h);
    *pressure = solve(|p| laplacian(p, h), divergence(change, h), guess = pressure, tolerance = 1e-8);
    subtract_gradient(&mut change, pressure, h);
    change
}

#[procedure]
fn laplacian(p: &Array2<f64>, h: f64) -> Array2<f64> {
    let mut result = zeros_like(p);
    five_points(&mut result, p, h);
    result
}

#[procedure]
fn divergence(velocity: &Array2<DVec2>, h: f64) -> Array2<f64> {
    let mut result = zeros_like(velocity.x);
    outflow(&mut result, velocity, h);
    result
}

/// The element at an offset from the thread's own.
fn near<T>(a: &Array2<T>, di: i32, dj: i32) -> T {
    let (i, j) = tid2();
    a[[(i + di).rem_euclid(a.dim(0)), (j + dj).rem_euclid(a.dim(1))]]
}

fn second_differences<T>(a: &Array2<T>) -> T {
    near(a, -1, 0) + near(a, 1, 0) + near(a, 0, -1) + near(a, 0, 1) - 4.0 * near(a, 0, 0)
}

#[kernel]
fn five_points(result: &mut Array2<f64>, p: &Array2<f64>, h: f64) {
    let (i, j) = tid2();
    result[[i, j]] = second_differences(p) * (1.0 / (h * h));
}

#[kernel]
fn outflow(result: &mut Array2<f64>, velocity: &Array2<DVec2>, h: f64) {
    let (i, j) = tid2();
    result[[i, j]] = (near(velocity, 1, 0).x + near(velocity, 0, 1).y - velocity[[i, j]].element_sum()) / h;
}

#[kernel]
fn subtract_gradient(change: &mut Array2<DVec2>, pressure: &Array2<f64>, h: f64) {
    let (i, j) = tid2();
    change[[i, j]] -= (pressure[[i, j]] - DVec2::new(near(pressure, -1, 0), near(pressure, 0, -1))) / h;
}

/// Advection, as the differences of the fluxes of momentum, and diffusion.
#[kernel]
fn transport(change: &mut Array2<DVec2>, velocity: &Array2<DVec2>, viscosity: f64, h: f64) {
    let (i, j) = tid2();
    let u = |di, dj| near(velocity, di, dj).x;
    let v = |di, dj| near(velocity, di, dj).y;
    let uu = |di| (u(di, 0) + u(di + 1, 0)).powi(2);
    let vv = |dj| (v(0, dj) + v(0, dj + 1)).powi(2);
    let uv = |di, dj| (u(di, dj) + u(di, dj - 1)) * (v(di, dj) + v(di - 1, dj));
    let flux = DVec2::new(uu(0) - uu(-1) + uv(0, 1) - uv(0, 0), vv(0) - vv(-1) + uv(1, 0) - uv(0, 0));
    change[[i, j]] = viscosity * second_differences(velocity) / (h * h) - flux / (4.0 * h);
}

#[kernel]
fn curl(vorticity: &mut Array2<f64>, velocity: &Array2<DVec2>, h: f64) {
    let (i, j) = tid2();
    let own = velocity[[i, j]];
    vorticity[[i, j]] = (own.y - near(velocity, -1, 0).y - own.x + near(velocity, 0, -1).x) / h;
}

/// The eddies' stream function. All its waves have the length 2 pi / 5, so they do not act on each other.
fn stream(at: DVec2, t: f64, wind: DVec2, viscosity: f64) -> f64 {
    let p = at - wind * t;
    let waves = (3.0 * p.x).cos() * (4.0 * p.y).sin() / 4.0 - (5.0 * p.y).cos() / 5.0 - (5.0 * p.x).sin() / 5.0;
    waves * (-25.0 * viscosity * t).exp()
}

/// The closed form at the time `t`. Differences of the stream function leave no divergence on the grid.
#[kernel]
fn pose(velocity: &mut Array2<DVec2>, pressure: &mut Array2<f64>, t: f64, wind: DVec2, viscosity: f64, h: f64) {
    let (i, j) = tid2();
    let psi = |di, dj| stream(DVec2::new(i as f64 + di, j as f64 + dj) * h, t, wind, viscosity);
    velocity[[i, j]] = wind + DVec2::new(psi(0.0, 1.0) - psi(0.0, 0.0), psi(0.0, 0.0) - psi(1.0, 0.0)) / h;
    let swirl = DVec2::new(psi(0.5, 1.0) - psi(0.5, 0.0), psi(0.0, 0.5) - psi(1.0, 0.5)) / h;
    pressure[[i, j]] = -0.5 * (swirl.length_squared() + 25.0 * psi(0.5, 0.5).powi(2));
}
