//! Arrays are indexed [y, x]. Corner `k` of an element is the node `k / 2` above it and `k % 2` to its right.

type Corners = [Vec2; 4];

/// The gradient of a corner's shape function, at a point of the unit square.
fn slope(k: i32, at: Vec2) -> Vec2 {
    let sign = Vec2::new((k % 2) as f32, (k / 2) as f32) * 2.0 - 1.0;
    let share = (at - 0.5) * sign + 0.5;
    sign * share.yx()
}

/// The deformation gradient and the second Piola-Kirchhoff stress, at a point of an element.
fn deform(shift: &Array2<Vec2>, y: i32, x: i32, at: Vec2, poisson: f32) -> (Mat2, Mat2) {
    let mut gradient = Mat2::ZERO;
    for k in 0..4 {
        gradient += (shift[[y + k / 2, x + k % 2]] - shift[[y, x]]).outer(slope(k, at));
    }
    let strain = (gradient + gradient.transpose() + gradient.transpose() * gradient) * 0.5;
    let stress = strain * (1.0 - poisson) + Mat2::IDENTITY * (poisson * strain.trace());
    (Mat2::IDENTITY + gradient, stress * (1.0 / (1.0 - poisson * poisson)))
}

/// Integrates over each element at 2 by 2 Gauss points.
#[kernel]
fn strain_elements(corner_forces: &mut Array2<Corners>, shift: &Array2<Vec2>, poisson: f32) {
    let (y, x) = tid2();
    let mut forces = [Vec2::ZERO; 4];
    for point in 0..4 {
        let at = (Vec2::new((point % 2) as f32, (point / 2) as f32) - 0.5) / 3.0_f32.sqrt() + 0.5;
        let (deformation, stress) = deform(shift, y, x, at, poisson);
        for k in 0..4 {
            forces[k] -= deformation * stress * slope(k, at) / 4.0;
        }
    }
    corner_forces[[y, x]] = forces;
}

/// The left end is clamped, and the load is spread over the right end. Every node has a mass of 1.
#[kernel]
fn move_nodes(
    shift: &mut Array2<Vec2>,
    velocity: &mut Array2<Vec2>,
    force: &mut Array2<Vec2>,
    corner_forces: &Array2<Corners>,
    load: f32,
    drag: f32,
    dt: f32,
) {
    let (y, x) = tid2();
    let (depth, length) = (corner_forces.dim(0), corner_forces.dim(1));
    let mut total = if x == length { Vec2::NEG_Y * (load / (depth + 1) as f32) } else { Vec2::ZERO };
    for k in 0..4 {
        let (row, column) = (y - k / 2, x - k % 2);
        if row >= 0 && row < depth && column >= 0 && column < length {
            total += corner_forces[[row, column]][k];
        }
    }
    force[[y, x]] = total;
    if x > 0 {
        velocity[[y, x]] = (velocity[[y, x]] + total * dt) / (1.0 + drag * dt);
        shift[[y, x]] += velocity[[y, x]] * dt;
    }
}

#[kernel]
fn measure(position: &mut Array2<Vec2>, stress: &mut Array2<f32>, shift: &Array2<Vec2>, poisson: f32) {
    let (y, x) = tid2();
    position[[y, x]] = Vec2::new(x as f32, y as f32) + shift[[y, x]];
    let (row, column) = (y.min(shift.dim(0) - 2), x.min(shift.dim(1) - 2));
    stress[[y, x]] = deform(shift, row, column, Vec2::new(0.5, (y - row) as f32), poisson).1.x_axis.x;
}
