//! The items and the nodes of a `Mesh`.

/// What encloses a part of a mesh. An empty one has a box and a slab that are inside out.
struct Hull<T> {
    low: Vector<T, 3>,
    high: Vector<T, 3>,
    slab: Slab<T>,
}

/// A thread for each triangle. One with a corner that is not finite is never found.
fn copy_corners<T: Float>(corners: &mut Array<[Vector<T, 3>; 3]>, points: &Array<Vector<T, 3>>, triangles: &Array<IVec3>) {
    let indices = triangles[tid()];
    if indices.min_element() < 0 || indices.max_element() >= points.len() {
        panic!("triangle {} is {:?}, which is out of bounds for the mesh's {} points", tid(), indices.to_array(), points.len());
    }
    let [a, b, c] = [points[indices.x], points[indices.y], points[indices.z]];
    corners[tid()] = if a.is_finite() & b.is_finite() & c.is_finite() { [a, b, c] } else { [Vector::<T, 3>::NAN; 3] };
}

impl<T: Float> MeshNode<T> {
    fn empty_hull() -> Hull<T> {
        let slab = Slab::<T> { normal: Vector::<T, 3>::ZERO, low: T::MAX, high: -T::MAX };
        Hull::<T> { low: Vector::<T, 3>::INFINITY, high: Vector::<T, 3>::NEG_INFINITY, slab }
    }

    fn hull_of([a, b, c]: [Vector<T, 3>; 3]) -> Hull<T> {
        if a.x.is_nan() { return Self::empty_hull(); }
        let low = a.min(b).min(c);
        let high = a.max(b).max(c);
        let margin = margin_of(low, high);
        let normal = direction_of((b - a).cross(c - a));
        let levels = Vector::<T, 3>::new(normal.dot(a), normal.dot(b), normal.dot(c));
        let slab = Slab::<T> { normal, low: levels.min_element() - margin, high: levels.max_element() + margin };
        Hull::<T> { low: low - margin, high: high + margin, slab }
    }

    fn hull_around(self) -> Hull<T> {
        // Each normal is taken with the sign that agrees with the sum so far, since triangles may be wound either way.
        let mut sum = Vector::<T, 3>::ZERO;
        for k in 0..4 {
            let size = (column(self.high, k) - column(self.low, k)).max(Vector::<T, 3>::ZERO);
            sum += column(self.normal, k) * size.dot(size.yzx()).copysign(sum.dot(column(self.normal, k)));
        }
        let normal = direction_of(sum);
        let mut hull = Self::empty_hull();
        hull.slab.normal = normal;
        for k in 0..4 {
            let low = column(self.low, k);
            let high = column(self.high, k);
            if low.x > high.x { continue; }
            // A part's slab bounds the share of the normal that is along its own, and its box bounds the rest.
            let along = normal.dot(column(self.normal, k));
            let across = normal - column(self.normal, k) * along;
            let starts = (across * low).extend(along * self.levels[0][k]);
            let ends = (across * high).extend(along * self.levels[1][k]);
            let margin = margin_of(low, high);
            hull.low = hull.low.min(low);
            hull.high = hull.high.max(high);
            hull.slab.low = hull.slab.low.lesser(starts.min(ends).element_sum() - margin);
            hull.slab.high = hull.slab.high.greater(starts.max(ends).element_sum() + margin);
        }
        hull
    }

    fn set_child(&mut self, k: i32, child: i32, hull: Hull<T>) {
        for axis in 0..3 {
            self.low[axis][k] = hull.low[axis];
            self.high[axis][k] = hull.high[axis];
            self.normal[axis][k] = hull.slab.normal[axis];
        }
        self.levels[0][k] = hull.slab.low;
        self.levels[1][k] = hull.slab.high;
        self.child[k] = child;
    }
}

/// More than rounding moves a point of the box, or its level, by.
fn margin_of<T: Float>(low: Vector<T, 3>, high: Vector<T, 3>) -> T { high.max(-low).max_element() * (BOX_MARGIN as T * T::EPSILON) }

/// It is zero if the squared length overflows or loses digits. Such a slab bounds nothing, and leaves all to the box.
fn direction_of<T: Float>(vector: Vector<T, 3>) -> Vector<T, 3> {
    let squared = vector.length_squared();
    if squared.is_finite() && squared >= T::MIN_POSITIVE / T::EPSILON { vector / squared.sqrt() } else { Vector::<T, 3>::ZERO }
}
