//! Particle-in-cell ions with Boltzmann electrons, whose potential is the logarithm of the density. The box is
//! periodic, lengths are in cells, and the fastest ion sets the time step.

struct Cloud {
    low: IVec2,
    high: IVec2,
    t: Vec2,
}

impl Cloud {
    fn around(at: Vec2, cells: i32) -> Cloud {
        let corner = at.floor();
        let low = corner.as_ivec2() % cells;
        Cloud { low, high: (low + 1) % cells, t: at - corner }
    }
}

#[kernel]
fn deposit(position: &Array<Vec2>, velocity: &Array<Vec2>, density: &mut Array2<f32>, fastest: &mut Array<f32>) {
    let Cloud { low, high, t } = Cloud::around(position[tid()], density.dim(0));
    density[[low.x, low.y]] += (1.0 - t.x) * (1.0 - t.y);
    density[[low.x, high.y]] += (1.0 - t.x) * t.y;
    density[[high.x, low.y]] += t.x * (1.0 - t.y);
    density[[high.x, high.y]] += t.x * t.y;
    fastest.atomic_max(0, velocity[tid()].length());
}

#[kernel]
fn find_field(field: &mut Array2<Vec2>, density: &Array2<f32>) {
    let (i, j) = tid2();
    let n = density.dim(0);
    let along_x = density[[(i + 1) % n, j]] - density[[(i + n - 1) % n, j]];
    let along_y = density[[i, (j + 1) % n]] - density[[i, (j + n - 1) % n]];
    field[[i, j]] = Vec2::new(along_x, along_y) * (-0.5 / (density[[i, j]] + 1.0));
}

#[kernel]
fn push(position: &mut Array<Vec2>, velocity: &mut Array<Vec2>, field: &Array2<Vec2>, dt: f32) {
    let p = tid();
    let Cloud { low, high, t } = Cloud::around(position[p], field.dim(0));
    let near = field[[low.x, low.y]].lerp(field[[low.x, high.y]], t.y);
    let far = field[[high.x, low.y]].lerp(field[[high.x, high.y]], t.y);
    velocity[p] += near.lerp(far, t.x) * dt;
    let side = field.dim(0) as f32;
    let moved = position[p] + velocity[p] * dt;
    position[p] = moved - (moved / side).floor() * side;
}
