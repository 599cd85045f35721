/// The force on a grain from a contact of some depth, along `normal`, that it meets at the velocity `relative`.
fn contact(normal: Vec3, depth: f32, relative: Vec3, stiffness: f32, damping: f32, friction: f32) -> Vec3 {
    let closing = relative.dot(normal);
    let press = depth * (stiffness - damping * closing.min(0.0));
    let slip = relative - normal * closing;
    normal * press - slip * (friction * press / (slip.length() + 0.1))
}

/// Searches a grid over `anchor`, the positions at the start of the frame, widely enough to last through the frame.
#[kernel]
fn press_by_anchor(
    position: &Array<Vec3>,
    velocity: &Array<Vec3>,
    anchor: &Array<Vec3>,
    force: &mut Array<Vec3>,
    near: &HashGrid,
    reach: f32,
    radius: f32,
    stiffness: f32,
    damping: f32,
    friction: f32,
) {
    let i = near.sorted_index(tid());
    let (here, moving) = (position[i], velocity[i]);
    let mut sum = contact(Vec3::Y, (radius - here.y).max(0.0), moving, stiffness, damping, friction);
    for j in near.query(anchor[i], reach) {
        if j != i {
            let gap = here - position[j];
            let distance = gap.length();
            if distance < 2.0 * radius {
                let depth = 2.0 * radius - distance;
                sum += contact(gap / distance, depth, moving - velocity[j], stiffness, damping, friction);
            }
        }
    }
    force[i] = sum;
}

/// Searches a grid over the positions themselves, with threads in the order of the array.
#[kernel]
fn press(
    position: &Array<Vec3>,
    velocity: &Array<Vec3>,
    force: &mut Array<Vec3>,
    near: &HashGrid,
    radius: f32,
    stiffness: f32,
    damping: f32,
    friction: f32,
) {
    let i = tid();
    let (here, moving) = (position[i], velocity[i]);
    let mut sum = contact(Vec3::Y, (radius - here.y).max(0.0), moving, stiffness, damping, friction);
    for j in near.query(here, 2.0 * radius) {
        if j != i {
            let gap = here - position[j];
            let distance = gap.length();
            let depth = 2.0 * radius - distance;
            sum += contact(gap / distance, depth, moving - velocity[j], stiffness, damping, friction);
        }
    }
    force[i] = sum;
}

#[kernel]
fn fall(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, force: &Array<Vec3>, gravity: f32, dt: f32) {
    let i = tid();
    velocity[i] += (force[i] - Vec3::Y * gravity) * dt;
    position[i] += velocity[i] * dt;
}
