#[kernel]
fn drift(position: &mut Array<Vec3>, velocity: &Array<Vec3>, dt: f32) {
    position[tid()] += velocity[tid()] * dt;
}
