//! The items and the nodes of a `Bvh`.

struct Bounds<T, const N: usize> {
    low: Vector<T, N>,
    high: Vector<T, N>,
}

/// A thread for each box. Every one that holds no finite point becomes the same empty one.
fn copy_box<T: Float, const N: usize>(
    boxes: &mut Array<[Vector<T, N>; 2]>,
    lower: &Array<Vector<T, N>>,
    upper: &Array<Vector<T, N>>,
) {
    let low = lower[tid()];
    let high = upper[tid()];
    let empty = [Vector::<T, N>::INFINITY, Vector::<T, N>::NEG_INFINITY];
    let is_in_order = !low.is_nan() & !high.is_nan() & low.cmple(high).all();
    let has_points = is_in_order & low.cmplt(empty[0]).all() & high.cmpgt(empty[1]).all();
    boxes[tid()] = if has_points { [low, high] } else { empty };
}

impl<T: Float, const N: usize> BvhNode<T, N> {
    fn empty_hull() -> Bounds<T, N> { Bounds::<T, N> { low: Vector::<T, N>::INFINITY, high: Vector::<T, N>::NEG_INFINITY } }

    fn hull_of([low, high]: [Vector<T, N>; 2]) -> Bounds<T, N> { Bounds::<T, N> { low, high } }

    fn hull_around(self) -> Bounds<T, N> {
        let mut hull = Self::empty_hull();
        for k in 0..4 {
            hull.low = hull.low.min(column(self.low, k));
            hull.high = hull.high.max(column(self.high, k));
        }
        hull
    }

    fn set_child(&mut self, k: i32, child: i32, hull: Bounds<T, N>) {
        for axis in 0..N {
            self.low[axis][k] = hull.low[axis];
            self.high[axis][k] = hull.high[axis];
        }
        self.child[k] = child;
    }
}
