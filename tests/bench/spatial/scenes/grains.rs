#[kernel]
fn collide(
    position: &Array<Vec3>,
    velocity: &Array<Vec3>,
    force: &mut Array<Vec3>,
    near: &HashGrid,
    radius: f32,
    stiffness: f32,
    damping: f32,
    gravity: f32,
) {
    let i = near.sorted_index(tid());
    let (here, moving) = (position[i], velocity[i]);
    let mut push = Vec3::new(0.0, stiffness * (radius - here.y).max(0.0) - gravity, 0.0);
    for j in near.query(here, 2.0 * radius) {
        if j != i {
            let gap = here - position[j];
            let distance = gap.length();
            push += (gap * (stiffness / distance) + (velocity[j] - moving) * damping) * (2.0 * radius - distance);
        }
    }
    force[i] = push;
}

#[kernel]
fn advance(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, force: &Array<Vec3>, dt: f32) {
    let i = tid();
    velocity[i] += force[i] * dt;
    position[i] += velocity[i] * dt;
}
