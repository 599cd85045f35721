//! The near-null space of elasticity, for the preconditioner "multigrid".

/// The displacements of 2-D or 3-D points under each translation, and then under a rotation about each axis.
#[procedure]
pub fn rigid_body_modes<T, const N: usize>(position: &Array<Vector<T, N>>) -> Array2<Vector<T, N>> {
    assert!(N == 2 || N == 3, "rigid bodies have 2 or 3 dimensions");
    let mut modes = zeros::<Vector<T, N>>([3 * (N - 1), position.len()]);
    // About a distant origin, a rotation would be nearly a translation.
    move_rigidly(&mut modes, position, mean(position));
    modes
}

#[kernel]
fn move_rigidly<T, const N: usize>(modes: &mut Array2<Vector<T, N>>, position: &Array<Vector<T, N>>, centre: Vector<T, N>) {
    let (mode, point) = tid2();
    let arm = position[point] - centre;
    let dimensions = N as i32;
    let mut motion = Vector::<T, N>::ZERO;
    if mode < dimensions {
        motion[mode] = 1.0;
    } else {
        let from = (mode + dimensions - 2) % dimensions;
        let to = (from + 1) % dimensions;
        motion[from] = -arm[to];
        motion[to] = arm[from];
    }
    modes[[mode, point]] = motion;
}
