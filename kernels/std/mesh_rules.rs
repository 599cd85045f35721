//! The derivatives of a mesh's queries.
//!
//! A search may end on an edge or a corner where the surface is in fact flat, or on a triangle without area. So each
//! rule first looks for the widest feature that the answer lies on: a face, or else an edge, or else a corner. The
//! projection onto that feature's plane, line or point is a smooth formula, and gives the derivatives.

/// A face, an edge or a corner.
struct MeshFeature<T> {
    /// 2, 1 or 0. It is spanned by that many corners after the first.
    dimension: i32,
    corners: [Vector<T, 3>; 3],
}

impl<T: Float> Mesh<T> {
    /// The `point` and `distance` of `hit`, which is the nearest to `p`.
    fn model_of_closest_point(&self, p: Vector<T, 3>, hit: Hit<T>) -> (Vector<T, 3>, T) {
        let feature = self.feature_at(p, hit);
        (p - feature.offset_to(p), feature.distance_to(p))
    }

    fn model_of_signed_distance(&self, p: Vector<T, 3>, hit: Hit<T>, is_inside: bool) -> T {
        let feature = self.feature_at(p, hit);
        let step = 16.0 * rounding_of(feature.corners);
        let mut is_front_inside = is_inside;
        let mut is_back_inside = is_inside;
        // On the surface the point's own side says nothing, so look a step to either side, clear of the face's edges.
        if (feature.dimension == 2) & (feature.distance_to(p) <= step) {
            let [a, b, c] = feature.corners;
            let inwards = (8.0 * step / least_altitude(feature.corners)).lesser(1.0);
            let foot = (p - feature.offset_to(p)).lerp((a + b + c) / 3.0, inwards);
            let mut offset = precise_normal(feature.corners) * step;
            let mut sides = 0;
            while sides < 2 {
                is_front_inside = is_back_inside;
                is_back_inside = self.contains(foot + offset);
                offset = -offset;
                sides += 1;
            }
        }
        let length = if is_front_inside == is_back_inside { feature.distance_to(p) } else { feature.height_of(p) };
        if is_front_inside { -length } else { length }
    }

    /// The `distance` of `hit`, which the ray meets. `direction` is of unit length.
    fn model_of_ray(&self, origin: Vector<T, 3>, direction: Vector<T, 3>, mut hit: Hit<T>) -> T {
        let mut corners = self.corners[hit.triangle];
        if !has_plane(corners) {
            hit.point = closest_on_triangle(corners, hit.point);
            hit.distance = 0.0;
            corners = self.feature_at(hit.point, hit).corners;
        }
        let normal = precise_normal(corners);
        (corners[0] - origin).dot(normal) / direction.dot(normal)
    }

    /// The widest feature onto which `p` projects at the point of `hit`, as far as rounding can tell.
    fn feature_at(&self, p: Vector<T, 3>, hit: Hit<T>) -> MeshFeature<T> {
        let rounding = rounding_of(self.corners[hit.triangle]) + T::EPSILON * hit.distance;
        let mut search = FeatureSearch::<T> {
            p,
            found: hit.point,
            found_on: hit.triangle,
            farthest: hit.distance + 8.0 * rounding,
            // Sliding this far along the surface changes the distance by less than its rounding.
            limit: 64.0 * rounding * (hit.distance + rounding),
            best: FeatureChoice::<T> { dimension: -1, miss: T::INFINITY, triangle: hit.triangle, first_corner: 0 },
        };
        self.walk(&mut search);
        let mut corners = self.corners[search.best.triangle];
        for k in 1..3 {
            if search.best.first_corner >= k { corners = [corners[1], corners[2], corners[0]]; }
        }
        MeshFeature::<T> { dimension: search.best.dimension, corners }
    }
}

impl<T: Float> MeshFeature<T> {
    /// Above a face, along its normal.
    fn height_of(self, p: Vector<T, 3>) -> T { precise_normal(self.corners).dot(p - self.corners[0]) }

    /// From the projection of `p` to `p`.
    fn offset_to(self, p: Vector<T, 3>) -> Vector<T, 3> {
        let along = (self.corners[1] - self.corners[0]).scaled_to_unit().0;
        let offset = p - self.corners[0];
        match self.dimension {
            2 => precise_normal(self.corners) * self.height_of(p),
            1 => offset - along * (offset.dot(along) / along.length_squared()),
            _ => offset,
        }
    }

    fn distance_to(self, p: Vector<T, 3>) -> T {
        let (offset, scale) = self.offset_to(p).scaled_to_unit();
        if self.dimension == 2 { self.height_of(p).abs() } else { offset.length() * scale }
    }
}

struct FeatureChoice<T> {
    dimension: i32,
    /// The squared distance between the projection and the point that was found.
    miss: T,
    triangle: i32,
    first_corner: i32,
}

/// Searches the triangles around the point that was found for `p`.
struct FeatureSearch<T> {
    p: Vector<T, 3>,
    found: Vector<T, 3>,
    found_on: i32,
    /// How far a projection may be from `p`, and the square of how far from `found`.
    farthest: T,
    limit: T,
    best: FeatureChoice<T>,
}

impl<T: Float> FeatureSearch<T> {
    fn gap(self, low: Vector<T, 3>, high: Vector<T, 3>, _slab: Slab<T>) -> T {
        self.found.max(low).min(high).distance_squared(self.found)
    }

    fn visit(&mut self, triangle: i32, corners: [Vector<T, 3>; 3], _gap: T) {
        let [a, b, c] = corners;
        let normal = precise_normal(corners);
        let on_plane = self.p - normal * normal.dot(self.p - a);
        let slack = self.slack(corners, least_altitude(corners));
        // The box cuts off what the slack would add beyond a sharp corner.
        let beyond_box = (a.min(b).min(c) - on_plane).max(on_plane - a.max(b).max(c)).max_element();
        let mut is_over_face = has_plane(corners) & (beyond_box <= slack);
        for k in 0..3 {
            let offset = self.p - corners[k];
            let edge = corners[(k + 1) % 3] - corners[k];
            let along = edge.scaled_to_unit().0.normalize_or_zero();
            let length = edge.dot(along);
            let reach = offset.dot(along);
            let on_line = corners[k] + along * reach;
            let is_beside_edge = (-reach).greater(reach - length) <= self.slack(corners, length);
            if is_beside_edge & (length > 2.0 * rounding_of(corners)) & self.is_nearest(on_line) {
                self.consider(1, on_line, triangle, k as i32);
            }
            self.consider(0, corners[k], triangle, k as i32);
            is_over_face &= offset.dot(normal.cross(along)) >= -slack;
        }
        // On a thin triangle the point that was found may itself be off by many roundings.
        if is_over_face & (self.is_nearest(on_plane) | (triangle == self.found_on)) {
            self.consider(2, on_plane, triangle, 0);
        }
    }

    /// How far a projection may miss a feature of this width. Rounding its corners both moves it and tilts it.
    fn slack(self, corners: [Vector<T, 3>; 3], width: T) -> T {
        let rounding = rounding_of(corners) + T::EPSILON * self.farthest;
        (4.0 * rounding * (1.0 + self.farthest / width)).lesser(self.limit.sqrt())
    }

    fn is_nearest(self, projection: Vector<T, 3>) -> bool {
        (projection.distance_squared(self.found) <= self.limit) & (projection.distance(self.p) <= self.farthest)
    }

    /// The order of preference is total, so the choice does not depend on the shape of the tree.
    fn consider(&mut self, dimension: i32, projection: Vector<T, 3>, triangle: i32, first_corner: i32) {
        let miss = projection.distance_squared(self.found);
        let is_closer = (miss < self.best.miss) | ((miss == self.best.miss) & (triangle < self.best.triangle));
        if (dimension > self.best.dimension) | ((dimension == self.best.dimension) & is_closer) {
            self.best = FeatureChoice::<T> { dimension, miss, triangle, first_corner };
        }
    }
}

/// Unlike `triangle_normal`, it loses no digits on a thin triangle.
fn precise_normal<T: Float>(corners: [Vector<T, 3>; 3]) -> Vector<T, 3> {
    let u = (corners[1] - corners[0]).scaled_to_unit().0;
    let v = (corners[2] - corners[0]).scaled_to_unit().0;
    let cross = Vector::<T, 3>::new(signed_area(u.yzx(), v.yzx()), signed_area(u.zxy(), v.zxy()), signed_area(u, v));
    cross.scaled_to_unit().0.normalize_or_zero()
}

/// How far rounding may have moved a corner.
fn rounding_of<T: Float>(corners: [Vector<T, 3>; 3]) -> T {
    T::EPSILON * corners[0].abs().max(corners[1].abs()).max(corners[2].abs()).max_element()
}

fn least_altitude<T: Float>(corners: [Vector<T, 3>; 3]) -> T {
    let [a, b, c] = corners;
    let longest = a.distance_squared(b).greater(b.distance_squared(c)).greater(c.distance_squared(a)).sqrt();
    ((b - a) / longest).cross(c - a).length()
}

/// Whether it is wider than rounding can make a line.
fn has_plane<T: Float>(corners: [Vector<T, 3>; 3]) -> bool { least_altitude(corners) > 2.0 * rounding_of(corners) }
