//! A mesh's triangles

impl<T: Float> Mesh<T> {
    /// For `for t in surface.query_box(lower, upper)`: the `i32` index of each triangle that has a point in the box, from
    /// the lowest up.
    pub fn query_box(&self, lower: Vector<T, 3>, upper: Vector<T, 3>) -> Overlaps<Self, T, 3> {
        Overlaps::<Self, T, 3>::new(self, lower, upper)
    }

    /// The three points of a triangle. All are NaN if one is not finite.
    pub fn corners<I: Integer>(&self, triangle: I) -> [Vector<T, 3>; 3] {
        let count = self.items;
        let exists = triangle >= 0 && (triangle as i32) < count;
        assert!(exists, "triangle {} is out of bounds for a mesh of {}", triangle, count);
        self.corners[triangle]
    }

    /// The weights of the corners of `hit.triangle` that give `hit.point`. None is negative, and they add up to 1.
    /// Without `found` they are zero.
    pub fn barycentric(&self, hit: Hit<T>) -> Vector<T, 3> {
        if hit.found { weights_of_hit(self.corners(hit.triangle), hit) } else { Vector::<T, 3>::ZERO }
    }

    fn box_of_item(&self, triangle: i32) -> [Vector<T, 3>; 2] {
        let [a, b, c] = self.corners[triangle];
        [a.min(b).min(c), a.max(b).max(c)]
    }

    /// A triangle and a box are apart only if their shadows on some axis are: an axis of the box, the triangle's normal,
    /// or the cross product of an edge of each.
    fn item_touches(&self, triangle: i32, search: BoxSearch<T, 3>) -> bool {
        let [low, high] = self.box_of_item(triangle);
        if !search.touches(low, high) { return false; }
        if low.cmpge(search.lower).all() & high.cmple(search.upper).all() { return true; }
        // Only the part of the box within the triangle's own matters. Measured from there, every number is near 1.
        let (size, scale) = (high - low).scaled_to_unit();
        let lower = (search.lower.max(low) - low) / scale;
        let upper = (search.upper.min(high) - low) / scale;
        let mut corners = self.corners[triangle];
        for k in 0..3 { corners[k] = (corners[k] - low) / scale; }
        let separates = |axis: Vector<T, 3>| {
            let levels = Vector::<T, 3>::new(axis.dot(corners[0]), axis.dot(corners[1]), axis.dot(corners[2]));
            let above = levels.min_element() - (axis * lower).max(axis * upper).element_sum();
            let below = (axis * lower).min(axis * upper).element_sum() - levels.max_element();
            above.greater(below) > 8.0 * T::EPSILON * axis.abs().dot(size)
        };
        let mut is_apart = separates(precise_normal(corners));
        for k in 0..3 {
            let edge = corners[(k + 1) % 3] - corners[k];
            is_apart |= separates(Vector::<T, 3>::new(0.0, edge.z, -edge.y));
            is_apart |= separates(Vector::<T, 3>::new(-edge.z, 0.0, edge.x));
            is_apart |= separates(Vector::<T, 3>::new(edge.y, -edge.x, 0.0));
        }
        !is_apart
    }
}

/// The longest edge is taken as the base. The apex's weight comes from the point's height, and the others from what is
/// left along the base. So they give the point back even on a triangle so thin that the first is mostly rounding.
fn weights_of_hit<T: Float>(corners: [Vector<T, 3>; 3], hit: Hit<T>) -> Vector<T, 3> {
    let [a, b, c] = corners;
    let scale = (a.max(b).max(c) - a.min(b).min(c)).scaled_to_unit().1;
    let mut lengths = Vector::<T, 3>::ZERO;
    for k in 0..3 { lengths[k] = ((corners[(k + 1) % 3] - corners[k]) / scale).length_squared(); }
    let first = lengths.max_position();
    let from_first = |p: Vector<T, 3>| (p - corners[first]) / scale;
    let base = from_first(corners[(first + 1) % 3]);
    let apex = from_first(corners[(first + 2) % 3]);
    let point = from_first(hit.point);
    let share_of = |v: Vector<T, 3>, whole: Vector<T, 3>| v.dot(whole) / whole.length_squared().greater(T::MIN_POSITIVE);
    let foot = share_of(apex, base);
    let along = share_of(point, base);
    let height = share_of(point - base * along, apex - base * foot);

    // The triangle's height over that spot of the base, allowing for the rounding of the point.
    let slack = 4.0 * (rounding_of(corners) + T::EPSILON * hit.distance) / scale;
    let rising = (along + slack) / foot.greater(T::MIN_POSITIVE);
    let falling = (1.0 - along + slack) / (1.0 - foot).greater(T::MIN_POSITIVE);
    let of_apex = within_unit(height.lesser(rising).lesser(falling));
    let of_end = within_unit(along - of_apex * foot).lesser(1.0 - of_apex);
    // The model is not clamped, since the surface goes on beyond the triangle's edges.
    let model = if has_plane(corners) { height } else { of_apex };
    let (of_end, of_apex) = intrinsic::derive((of_end, of_apex), (along - model * foot, model));

    let mut weights = Vector::<T, 3>::splat(1.0 - of_apex - of_end);
    weights[(first + 1) % 3] = of_end;
    weights[(first + 2) % 3] = of_apex;
    weights
}
