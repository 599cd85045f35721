//! D2Q9 with the BGK collision. `flow[[k, y, x]]` is the mass that leaves a cell in direction `k`.

const DX: [i32; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const DY: [i32; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const OPPOSITE: [i32; 9] = [0, 3, 4, 1, 2, 7, 8, 5, 6];

fn direction(k: i32) -> Vec2 {
    Vec2::new(DX[k] as f32, DY[k] as f32)
}

/// He and Luo's form, in which the density stands only for pressure, so the flow is close to incompressible.
fn equilibrium(k: i32, density: f32, velocity: Vec2) -> f32 {
    let weight = if k == 0 { 4.0 / 9.0 } else if k < 5 { 1.0 / 9.0 } else { 1.0 / 36.0 };
    let along = direction(k).dot(velocity);
    weight * (density + 3.0 * along + 4.5 * along * along - 1.5 * velocity.length_squared())
}

/// Density and velocity.
fn moments(cell: [f32; 9]) -> (f32, Vec2) {
    let (mut density, mut velocity) = (0.0, Vec2::ZERO);
    for k in 0..9 {
        density += cell[k];
        velocity += direction(k) * cell[k];
    }
    (density, velocity)
}

fn load(flow: &Array3<f32>, y: i32, x: i32) -> [f32; 9] {
    let mut cell = [0.0; 9];
    for k in 0..9 {
        cell[k] = flow[[k, y, x]];
    }
    cell
}

fn is_solid(y: i32, x: i32, width: i32, diameter: f32) -> bool {
    let from_axis = Vec2::new(x as f32, y as f32) + 0.5 - 2.0 * diameter;
    y < 0 || y >= width || from_axis.length_squared() < diameter * diameter / 4.0
}

fn inflow(y: i32, width: i32, speed: f32) -> Vec2 {
    let across = (y as f32 + 0.5) / width as f32;
    Vec2::X * (6.0 * speed * across * (1.0 - across))
}

/// A gust across the wake starts the shedding early.
#[kernel]
fn start(flow: &mut Array3<f32>, speed: f32, diameter: f32) {
    let (y, x) = tid2();
    let from_gust = Vec2::new(x as f32, y as f32) / diameter - Vec2::new(3.2, 2.0);
    let velocity = inflow(y, flow.dim(1), speed) + Vec2::Y * (speed * (-2.0 * from_gust.length_squared()).exp());
    for k in 0..9 {
        flow[[k, y, x]] = equilibrium(k, 1.0, velocity);
    }
}

#[kernel]
fn stream_and_collide(next: &mut Array3<f32>, flow: &Array3<f32>, relaxation: f32, speed: f32, diameter: f32) {
    let (y, x) = tid2();
    let (width, length) = (flow.dim(1), flow.dim(2));
    let mut cell = [0.0; 9];
    for k in 0..9 {
        let (from_y, from_x) = (y - DY[k], x - DX[k]);
        // What would come from a wall is what this cell sent towards it.
        let bounced = flow[[OPPOSITE[k], y, x]];
        cell[k] = if is_solid(from_y, from_x, width, diameter) {
            bounced
        } else if from_x < 0 {
            let entering = inflow(y, width, speed);
            bounced + equilibrium(k, 1.0, entering) - equilibrium(OPPOSITE[k], 1.0, entering)
        } else if from_x == length {
            equilibrium(k, 1.0, inflow(y, width, speed))
        } else {
            flow[[k, from_y, from_x]]
        };
    }
    let (density, velocity) = moments(cell);
    for k in 0..9 {
        next[[k, y, x]] = cell[k] + relaxation * (equilibrium(k, density, velocity) - cell[k]);
    }
}

#[kernel]
fn listen(sway: &mut Array<f32>, swings: &mut Array<Vec2>, flow: &Array3<f32>, diameter: i32, step: i32) {
    let (_, velocity) = moments(load(flow, 2 * diameter, 4 * diameter));
    if sway[0] < 0.0 && velocity.y >= 0.0 {
        // It runs every ten steps, and the crossing lies between two of those.
        let time = step as f32 - 10.0 * velocity.y / (velocity.y - sway[0]);
        swings[0] = Vec2::new(swings[0].y, time);
    }
    sway[0] = velocity.y;
}

#[kernel]
fn measure(velocity: &mut Array2<Vec2>, flow: &Array3<f32>, diameter: f32) {
    let (y, x) = tid2();
    velocity[[y, x]] = if is_solid(y, x, flow.dim(1), diameter) { Vec2::ZERO } else { moments(load(flow, y, x)).1 };
}

#[kernel]
fn curl(vorticity: &mut Array2<f32>, velocity: &Array2<Vec2>) {
    let (i, j) = tid2();
    let (y, x) = (i.clamp(1, velocity.dim(0) - 2), j.clamp(1, velocity.dim(1) - 2));
    let (along, across) = (velocity[[y, x + 1]] - velocity[[y, x - 1]], velocity[[y + 1, x]] - velocity[[y - 1, x]]);
    vorticity[[i, j]] = (along.y - across.x) / 2.0;
}
