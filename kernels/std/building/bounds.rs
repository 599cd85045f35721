//! The box around many points.

/// One level of a reduction. Each thread leaves two points, the corners of the box around the finite coordinates of its
/// share, so the next level is the same launch.
fn bound_share<T: Float, const N: usize>(corners: &mut Array<Vector<T, N>>, points: &Array<Vector<T, N>>) {
    let mut low = Vector::<T, N>::INFINITY;
    let mut high = Vector::<T, N>::NEG_INFINITY;
    // Threads side by side read points side by side.
    let mut index = tid() as u32;
    while index < points.len() as u32 {
        let point = points[index];
        low = Vector::<T, N>::select(point.is_finite_mask(), low.min(point), low);
        high = Vector::<T, N>::select(point.is_finite_mask(), high.max(point), high);
        index += corners.len() as u32 / 2;
    }
    corners[2 * tid()] = low;
    corners[2 * tid() + 1] = high;
}

/// The last level's corners. They are zero along an axis that has no finite coordinate.
fn finite_box<T: Float, const N: usize>(corners: &Array<Vector<T, N>>) -> [Vector<T, N>; 2] {
    let exists = corners[0].is_finite_mask();
    let zero = Vector::<T, N>::ZERO;
    [Vector::<T, N>::select(exists, corners[0], zero), Vector::<T, N>::select(exists, corners[1], zero)]
}
