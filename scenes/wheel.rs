use std::elements;

const POISSON: f64 = 0.3;

#[kernel]
fn connect(quad: &mut Array<IVec4>, n: i32) {
    let corner = tid() / n * (n + 1) + tid() % n;
    quad[tid()] = IVec4::new(corner, corner + n + 1, corner + n + 2, corner + 1);
}

/// A node's share of a unit force that is spread over `pad` cells from `start`.
fn share(x: i32, start: i32, pad: i32) -> f64 {
    let cells = (start <= x && x < start + pad) as i32 + (start < x && x <= start + pad) as i32;
    cells as f64 / (2 * pad) as f64
}

/// The roller is given as its reaction, so one node is held only to stop the whole from drifting.
#[kernel]
fn pose(position: &mut Array<DVec2>, held: &mut Array<BVec2>, force: &mut Array<DVec2>, n: i32, radius: i32, pad: i32) {
    let x = tid() / (n + 1);
    let y = tid() % (n + 1);
    position[tid()] = DVec2::new(x as f64, y as f64);
    held[tid()] = BVec2::new(x == 0, tid() == 0);
    if y == 0 { force[tid()].y = share(x, radius, pad) - share(x, 0, pad); }
}

#[kernel]
fn blur(out: &mut Array2<f64>, field: &Array2<f64>) {
    let (i, j) = tid2();
    let last = field.dim(0) - 1;
    let mut total = 0.0;
    for di in -1..=1 {
        for dj in -1..=1 {
            total += field[[(i + di).clamp(0, last), (j + dj).clamp(0, last)]] * ((2 - di * di) * (2 - dj * dj)) as f64;
        }
    }
    out[[i, j]] = total / 16.0;
}

/// Without it, a chequerboard would pass for a stiff material.
#[procedure]
fn blurred(field: &Array2<f64>) -> Array2<f64> {
    let mut out = zeros_like(field);
    blur(&mut out, field);
    out
}

/// A density between 0 and 1, so the design needs no bounds.
fn solidity(design: f64) -> f64 { 0.5 + 0.5 * (0.5 * design).tanh() }

/// The cube makes grey material a bad bargain, and the floor keeps the matrix regular.
fn modulus(density: f64) -> f64 { 1e-6 + density.powi(3) }

/// Plane stress, for a modulus of 1.
fn stress(displacement_gradient: DMat2) -> DMat2 {
    let strain = 0.5 * (displacement_gradient + displacement_gradient.transpose());
    (strain + DMat2::IDENTITY * (POISSON / (1.0 - POISSON) * strain.trace())) / (1.0 + POISSON)
}

#[kernel]
fn assemble(quad: &Array<IVec4>, position: &Array<DVec2>, density: &Array2<f64>, stiffness: &mut Sparse<DMat2>, n: i32) {
    let scale = modulus(density[[tid() / n, tid() % n]]);
    elements::quad(quad[tid()], position).assemble_matrix(stiffness, 2, |point, i, j| {
        let traction = |direction: DVec2| stress(direction.outer(point.gradient[j])) * point.gradient[i];
        scale * DMat2::from_cols(traction(DVec2::X), traction(DVec2::Y))
    });
}

/// Twice the strain energy that each cell would have if it were solid.
#[kernel]
fn measure(quad: &Array<IVec4>, position: &Array<DVec2>, u: &Array<DVec2>, energy: &mut Array2<f64>, n: i32) {
    energy[[tid() / n, tid() % n]] = elements::quad(quad[tid()], position).integrate(2, |point| {
        let gradient = point.gradient_of(u);
        (stress(gradient) * gradient).trace()
    });
}

#[kernel]
fn mirror(whole: &mut Array2<f64>, half: &Array2<f64>) {
    let (i, j) = tid2();
    let n = half.dim(0);
    whole[[i, j]] = half[[(i - n).max(n - 1 - i), j]];
}

#[procedure]
fn mirrored(half: &Array2<f64>) -> Array2<f64> {
    let mut whole = zeros::<f64>([2 * half.dim(0), half.dim(1)]);
    mirror(&mut whole, half);
    whole
}
