//! The heat equation by backward Euler. A step is one V-cycle for (shift - ∇²) u = f, with red-black Gauss-Seidel.

fn is_interior(u: &Array2<f32>, i: i32, j: i32) -> bool {
    i > 0 && j > 0 && i < u.dim(0) - 1 && j < u.dim(1) - 1
}

fn neighbours(u: &Array2<f32>, i: i32, j: i32) -> f32 {
    u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]]
}

#[kernel]
fn relax(u: &mut Array2<f32>, f: &Array2<f32>, h: f32, shift: f32, colour: i32) {
    let (i, j) = tid2();
    if is_interior(u, i, j) && (i + j) % 2 == colour {
        u[[i, j]] = (neighbours(u, i, j) + h * h * f[[i, j]]) / (4.0 + shift * h * h);
    }
}

#[kernel]
fn find_residual(residual: &mut Array2<f32>, u: &Array2<f32>, f: &Array2<f32>, h: f32, shift: f32) {
    let (i, j) = tid2();
    if is_interior(u, i, j) {
        residual[[i, j]] = f[[i, j]] - shift * u[[i, j]] + (neighbours(u, i, j) - 4.0 * u[[i, j]]) / (h * h);
    }
}

/// Full weighting.
#[kernel]
fn restrict(coarse: &mut Array2<f32>, fine: &Array2<f32>) {
    let (i, j) = tid2();
    if is_interior(coarse, i, j) {
        let (a, b) = (2 * i, 2 * j);
        let corners = fine[[a - 1, b - 1]] + fine[[a - 1, b + 1]] + fine[[a + 1, b - 1]] + fine[[a + 1, b + 1]];
        coarse[[i, j]] = (4.0 * fine[[a, b]] + 2.0 * neighbours(fine, a, b) + corners) / 16.0;
    }
}

/// Bilinear interpolation.
#[kernel]
fn correct(fine: &mut Array2<f32>, coarse: &Array2<f32>) {
    let (i, j) = tid2();
    let (low, high, left, right) = (i / 2, (i + 1) / 2, j / 2, (j + 1) / 2);
    fine[[i, j]] += 0.25 * (coarse[[low, left]] + coarse[[low, right]] + coarse[[high, left]] + coarse[[high, right]]);
}

#[procedure]
fn smooth(u: &mut Array2<f32>, f: &Array2<f32>, h: f32, shift: f32) {
    for _ in 0..2 {
        relax(u, f, h, shift, 0);
        relax(u, f, h, shift, 1);
    }
}

#[procedure]
fn cycle(u: &mut Array2<f32>, f: &Array2<f32>, h: f32, shift: f32) {
    smooth(u, f, h, shift);
    if u.dim(0) > 3 {
        let mut residual = zeros_like(u);
        find_residual(&mut residual, u, f, h, shift);
        let n = u.dim(0) / 2 + 1;
        let mut coarse_f = zeros::<f32>([n, n]);
        restrict(&mut coarse_f, residual);
        let mut error = zeros_like(coarse_f);
        cycle(&mut error, coarse_f, 2.0 * h, shift);
        correct(u, error);
        smooth(u, f, h, shift);
    }
}

#[procedure]
fn conduct(temperature: &mut Array2<f32>, heating: &Array2<f32>, dt: f32) {
    let f = temperature / dt + heating;
    cycle(temperature, f, 1.0 / (temperature.dim(0) - 1) as f32, 1.0 / dt);
}
