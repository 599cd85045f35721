//! Helpers for meshes that kernels make.

/// Joins a grid of points, `around` to a row and closed into a tube, by two triangles to a square. A mesh with as
/// many rows of squares as of points is closed the other way too.
#[kernel]
fn join_rings(triangle: &mut Array<IVec3>, corner: &Array2<Vec3>) {
    let (square, rings, around) = (tid() / 2, corner.dim(0), corner.dim(1));
    let (ring, next_ring) = (square / around * around, (square / around + 1) % rings * around);
    let (here, next) = (square % around, (square + 1) % around);
    triangle[tid()] = if tid() % 2 == 0 {
        IVec3::new(ring + here, ring + next, next_ring + next)
    } else {
        IVec3::new(ring + here, next_ring + next, next_ring + here)
    };
}

/// Turns a point of an outline about the y axis, to its place in a ring of `around` points.
fn lathe(outline: Vec2, place: i32, around: i32) -> Vec3 {
    Quat::from_rotation_y(std::f32::consts::TAU * place as f32 / around as f32) * outline.extend(0.0)
}
