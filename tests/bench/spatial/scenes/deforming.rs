#[kernel]
fn deform(vertex: &mut Array<Vec3>, time: f32) {
    let i = tid();
    vertex[i].y -= 0.02 * vertex[i].x.sin() * time.sin();
}

/// Position-based dynamics: a particle that comes within `margin` of the surface, or passes it, is put back.
#[kernel]
fn slide(position: &mut Array<Vec3>, velocity: &mut Array<Vec3>, surface: &Mesh, reach: f32, margin: f32, dt: f32) {
    let i = tid();
    let mut next = position[i] + (velocity[i] * (1.0 - 0.1 * dt) - Vec3::Y * (9.8 * dt)) * dt;
    let hit = surface.closest_point(next, reach);
    if hit.found {
        let distance = surface.signed_distance(next);
        if distance < margin {
            next = hit.point + (next - hit.point) * (margin / distance);
        }
    }
    velocity[i] = (next - position[i]) / dt;
    position[i] = next;
}
