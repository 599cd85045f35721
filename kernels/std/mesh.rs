//! Meshes
//!
//! A kernel takes a mesh as `surface: &Mesh`, whatever its points' type.

// engine/src/spatial/mesh.rs fills these in.
pub struct Mesh<T> {
    /// A tree of boxes, whose root comes first.
    nodes: &Array<MeshNode<T>>,
    corners: &Array<[Vector<T, 3>; 3]>,
    caps: MeshCaps,
    /// How many triangles there are. `corners` may have room for more.
    items: i32,
}

/// Four children, side by side in each row. Each box and slab is larger than its contents by `BOX_MARGIN` times their
/// largest coordinate.
struct MeshNode<T> {
    low: [[T; 4]; 3],
    high: [[T; 4]; 3],
    normal: [[T; 4]; 3],
    levels: [[T; 4]; 2],
    child: [i32; 4],
}

/// The space between two parallel planes. Around a slanted piece of surface it is far thinner than the box.
struct Slab<T> {
    /// Of unit length, or zero.
    normal: Vector<T, 3>,
    low: T,
    high: T,
}

/// What a query found on a mesh. Without `found`, `distance` is infinite, `triangle` is -1, and the rest is zero.
pub struct Hit<T> {
    pub found: bool,
    pub distance: T,
    pub point: Vector<T, 3>,
    /// Of unit length, and on the side from which the corners run anticlockwise. Zero for a triangle without area.
    pub normal: Vector<T, 3>,
    pub triangle: i32,
}

/// In units of `EPSILON`: more than rounding moves a corner by in a ray's frame.
const BOX_MARGIN: i32 = 16;

impl<T: Float> Mesh<T> {
    /// The nearest point of the mesh, if that is at most `max_distance` from `p`.
    pub fn closest_point(&self, p: Vector<T, 3>, max_distance: T) -> Hit<T> {
        let mut hit = self.nearest_hit(p, max_distance);
        (hit.point, hit.distance) = intrinsic::derive(
            (hit.point, hit.distance),
            if hit.found { self.model_of_closest_point(p, hit) } else { (Vector::<T, 3>::ZERO, T::ZERO) },
        );
        hit
    }

    /// Where a ray first meets either side of the mesh, if that is within `max_distance`. `direction` is normalised.
    pub fn ray(&self, origin: Vector<T, 3>, direction: Vector<T, 3>, max_distance: T) -> Hit<T> {
        let direction = direction.scaled_to_unit().0.normalize_or_zero();
        let is_ray = origin.is_finite() && direction != Vector::<T, 3>::ZERO;
        let limit = if is_ray { max_distance.lesser(T::MAX) } else { -1.0 };
        let (distance, triangle) = self.nearest(RayProbe::<T>::new(origin, direction), limit);
        let mut hit = Hit::<T>::MISS;
        if triangle >= 0 && distance <= max_distance {
            let normal = triangle_normal(self.corners[triangle]);
            hit = Hit::<T> { found: true, distance, point: origin + direction * distance, normal, triangle };
            hit.distance = intrinsic::derive(distance, self.model_of_ray(origin, direction, hit));
            hit.point = origin + direction * hit.distance;
        }
        hit
    }

    /// The distance to the mesh, negative inside: where its generalised winding number rounds to an odd one, once each
    /// connected part is wound consistently. It is infinite for an empty mesh.
    pub fn signed_distance(&self, p: Vector<T, 3>) -> T { self.signed_distance_within(p, T::INFINITY) }

    /// The same if the mesh is at most `max_distance` from `p`. Otherwise it is positive infinity, on either side.
    pub fn signed_distance_within(&self, p: Vector<T, 3>, max_distance: T) -> T {
        let hit = self.nearest_hit(p, max_distance);
        let is_inside = hit.found && self.contains(p);
        let signed = if p.is_nan() { T::NAN } else if is_inside && hit.distance > 0.0 { -hit.distance } else { hit.distance };
        intrinsic::derive(signed, if hit.found { self.model_of_signed_distance(p, hit, is_inside) } else { T::ZERO })
    }

    /// `closest_point`, without its rule for derivatives.
    fn nearest_hit(&self, p: Vector<T, 3>, max_distance: T) -> Hit<T> {
        let limit = max_distance * max_distance * (1.0 + 4.0 * T::EPSILON);
        // A kernel that asks about one point twice, as for `closest_point` and `signed_distance`, searches only once.
        let question = (self.nodes.len(), p);
        let mut triangle = intrinsic::recall(question, -1);
        if (triangle < 0) & p.is_finite() & (max_distance >= 0.0) {
            triangle = self.nearest(PointProbe::<T> { p }, limit).1;
        }
        intrinsic::remember(question, triangle);
        let mut hit = Hit::<T>::MISS;
        if triangle >= 0 {
            let corners = self.corners[triangle];
            let point = closest_on_triangle(corners, p);
            let (offset, scale) = (point - p).scaled_to_unit();
            let distance = offset.length() * scale;
            if distance <= max_distance {
                hit = Hit::<T> { found: true, distance, point, normal: triangle_normal(corners), triangle };
            }
        }
        hit
    }

    /// A closed mesh's winding number is odd where an odd number of its triangles lie straight above `p`, along y.
    fn contains(&self, p: Vector<T, 3>) -> bool {
        let mut crossings = Crossings::<T> { p, limit: 0.0, is_odd: false };
        self.walk(&mut crossings);
        if self.caps.entries > 0 && p.is_finite() { is_winding_odd(self, p, crossings.is_odd).0 } else { crossings.is_odd }
    }

    /// The least measure that a probe gives any triangle, and that triangle, or -1 if all are past the limit.
    fn nearest<P>(&self, probe: P, limit: T) -> (T, i32) {
        let mut search = Nearest::<T, P> { probe, limit, triangle: -1 };
        self.walk(&mut search);
        (search.limit, search.triangle)
    }

    /// Shows a search each triangle whose hull is within its limit, near ones first.
    fn walk<S>(&self, search: &mut S) {
        walk_tree::<T, _, _, _>(self.nodes, search, |search, triangle, gap| {
            search.visit(triangle, self.corners[triangle], gap);
        });
    }
}

impl<T: Float> MeshNode<T> {
    fn gap_to_child<S>(self, k: i32, search: S) -> T {
        let slab = Slab::<T> { normal: column(self.normal, k), low: self.levels[0][k], high: self.levels[1][k] };
        search.gap(column(self.low, k), column(self.high, k), slab)
    }
}

impl<T: Float> Hit<T> {
    const MISS: Self = Self { distance: T::INFINITY, triangle: -1, ..Self::ZERO };
}

struct Nearest<T, P> {
    probe: P,
    limit: T,
    triangle: i32,
}

impl<T: Float, P> Nearest<T, P> {
    fn gap(self, low: Vector<T, 3>, high: Vector<T, 3>, slab: Slab<T>) -> T { self.probe.gap(low, high, slab) }

    /// No triangle counts as nearer than its own hull, and the lower index wins a tie. The result then does not depend
    /// on the shape of the tree, and so not on when that was last rebuilt.
    fn visit(&mut self, triangle: i32, corners: [Vector<T, 3>; 3], gap: T) {
        let measure = gap.greater(self.probe.measure(corners));
        if (measure < self.limit) | ((measure == self.limit) & ((triangle as u32) < self.triangle as u32)) {
            (self.limit, self.triangle) = (measure, triangle);
        }
    }
}

/// Measures squared distances from a point.
struct PointProbe<T> {
    p: Vector<T, 3>,
}

impl<T: Float> PointProbe<T> {
    /// The way down to the slab, and from there to the box, less what rounding can add.
    fn gap(self, low: Vector<T, 3>, high: Vector<T, 3>, slab: Slab<T>) -> T {
        let level = slab.normal.dot(self.p);
        let height = level - level.greater(slab.low).lesser(slab.high);
        let foot = self.p - slab.normal * height;
        (height * height + foot.clamp(low, high).distance_squared(foot)) * (1.0 - 64.0 * T::EPSILON)
    }

    fn measure(self, corners: [Vector<T, 3>; 3]) -> T {
        // As in `closest_on_triangle`, but with nothing to choose between, which would take branches.
        let (ab, ac, ap) = (corners[1] - corners[0], corners[2] - corners[0], self.p - corners[0]);
        let shares = shares_of_projection(ab, ac, ap);
        let along_ab = within_unit(shares.x);
        let inner = corners[0] + ab * along_ab + ac * shares.y.greater(0.0).lesser(1.0 - along_ab);
        let mut least = inner.distance_squared(self.p);
        for k in 0..3 {
            least = least.lesser(closest_on_edge(corners[k], corners[(k + 1) % 3], self.p).distance_squared(self.p));
        }
        least
    }
}

/// Measures distances along a ray, which are infinite for a miss.
struct RayProbe<T> {
    origin: Vector<T, 3>,
    /// Two unit vectors across the ray, and then its direction.
    frame: [Vector<T, 3>; 3],
    inverse: Vector<T, 3>,
    /// The origin, moved forwards and backwards by its own share of the margin.
    ahead: Vector<T, 3>,
    behind: Vector<T, 3>,
}

impl<T: Float> RayProbe<T> {
    fn new(origin: Vector<T, 3>, direction: Vector<T, 3>) -> Self {
        let (across, up) = direction.any_orthonormal_pair();
        let least = Vector::<T, 3>::splat(T::MIN_POSITIVE.sqrt());
        let inverse = direction.abs().max(least).copysign(direction).recip();
        let margin = Vector::<T, 3>::splat(BOX_MARGIN as T * T::EPSILON * origin.abs().max_element()).copysign(inverse);
        Self { origin, frame: [across, up, direction], inverse, ahead: origin + margin, behind: origin - margin }
    }

    fn gap(self, low: Vector<T, 3>, high: Vector<T, 3>, _slab: Slab<T>) -> T {
        let is_backwards = self.inverse.cmplt(Vector::<T, 3>::ZERO);
        let entry = (Vector::<T, 3>::select(is_backwards, high, low) - self.ahead) * self.inverse;
        let exit = (Vector::<T, 3>::select(is_backwards, low, high) - self.behind) * self.inverse;
        let entry = entry.max_element().greater(0.0);
        if entry <= exit.min_element() { entry } else { T::INFINITY }
    }

    /// A corner lands on the same spot of the ray's frame for each triangle that shares it, and the test on those
    /// spots is exact. So no ray passes between neighbours.
    fn measure(self, corners: [Vector<T, 3>; 3]) -> T {
        let mut seen = corners;
        for corner in 0..3 {
            let offset = corners[corner] - self.origin;
            for k in 0..3 {
                let axis = self.frame[k];
                seen[corner][k] = offset.x.mul_add(axis.x, offset.y.mul_add(axis.y, offset.z * axis.z));
            }
        }
        let weights = weights_of_z_axis(seen);
        let is_inside = (weights.min_element() >= 0.0) | (weights.max_element() <= 0.0);
        let sum = weights.element_sum();
        let distance = weights.dot(Vector::<T, 3>::new(seen[0].z, seen[1].z, seen[2].z)) / sum;
        if is_inside & (sum != 0.0) & (distance >= 0.0) { distance } else { T::INFINITY }
    }
}

/// Counts the triangles that lie above a point.
struct Crossings<T> {
    p: Vector<T, 3>,
    limit: T,
    is_odd: bool,
}

impl<T: Float> Crossings<T> {
    fn gap(self, low: Vector<T, 3>, high: Vector<T, 3>, _slab: Slab<T>) -> T {
        (self.p - high).max_element().greater((low - self.p).xz().max_element()).greater(0.0)
    }

    /// Seen from above, the point is in a triangle if a line from it crosses one edge. Two triangles always agree on
    /// the edge that they share, so a point under an edge or a corner is counted once.
    fn visit(&mut self, _triangle: i32, corners: [Vector<T, 3>; 3], _gap: T) {
        let mut seen = corners;
        for k in 0..3 { seen[k] = (corners[k] - self.p).zxy(); }
        let weights = weights_of_z_axis(seen);
        let (mut is_inside, mut height) = (false, T::ZERO);
        for k in 0..3 {
            let (starts_up, ends_up) = (seen[(k + 1) % 3].y > 0.0, seen[(k + 2) % 3].y > 0.0);
            is_inside ^= (starts_up != ends_up) & if ends_up { weights[k] > 0.0 } else { weights[k] < 0.0 };
            height += weights[k].abs() * seen[k].z;
        }
        self.is_odd ^= is_inside & (height > 0.0);
    }
}

/// The barycentric coordinates, times some factor, of where the z axis meets a triangle's plane. Their signs are exact.
fn weights_of_z_axis<T: Float>(corners: [Vector<T, 3>; 3]) -> Vector<T, 3> {
    let mut weights = Vector::<T, 3>::ZERO;
    for k in 0..3 { weights[k] = signed_area(corners[(k + 1) % 3], corners[(k + 2) % 3]); }
    weights
}

/// Every candidate is a point of the triangle, so one without area needs no case of its own.
fn closest_on_triangle<T: Float>(corners: [Vector<T, 3>; 3], p: Vector<T, 3>) -> Vector<T, 3> {
    let (mut closest, mut least) = (corners[0], T::INFINITY);
    for k in 0..3 {
        let candidate = closest_on_edge(corners[k], corners[(k + 1) % 3], p);
        if candidate.distance_squared(p) < least { (closest, least) = (candidate, candidate.distance_squared(p)); }
    }
    let (ab, ac, ap) = (corners[1] - corners[0], corners[2] - corners[0], p - corners[0]);
    let shares = shares_of_projection(ab, ac, ap);
    let inner = corners[0] + ab * shares.x + ac * shares.y;
    let is_inside = (shares.min_element() >= 0.0) & (shares.element_sum() > 0.0) & (shares.element_sum() <= 1.0);
    if is_inside & (inner.distance_squared(p) <= least * (1.0 + 4.0 * T::EPSILON)) { inner } else { closest }
}

fn closest_on_edge<T: Float>(start: Vector<T, 3>, end: Vector<T, 3>, p: Vector<T, 3>) -> Vector<T, 3> {
    let edge = end - start;
    let share = (p - start).dot(edge) / edge.length_squared().greater(T::MIN_POSITIVE);
    start + edge * within_unit(share)
}

/// Clamped to `0..=1`, with NaN as 0. Comparing the bits keeps LLVM from making a branch of it.
fn within_unit<T: Float>(share: T) -> T { T::from_bits(share.greater(0.0).frozen().to_bits().min(T::ONE.to_bits())) }

/// The multiples of `ab` and `ac` whose sum is nearest to `ap`. They are zero if the two span no area.
fn shares_of_projection<T: Float>(ab: Vector<T, 3>, ac: Vector<T, 3>, ap: Vector<T, 3>) -> Vector<T, 2> {
    let normal = ab.cross(ac).scaled_to_unit().0;
    let across = normal.cross(ap);
    Vector::<T, 2>::new(ac.dot(across), -ab.dot(across)) / ab.cross(ac).dot(normal).greater(T::MIN_POSITIVE)
}

fn triangle_normal<T: Float>(corners: [Vector<T, 3>; 3]) -> Vector<T, 3> {
    (corners[1] - corners[0]).cross(corners[2] - corners[0]).scaled_to_unit().0.normalize_or_zero()
}

impl<T: Float, const N: usize> Vector<T, N> {
    /// Divided by a power of two, which comes second, so that its squared length neither overflows nor vanishes.
    fn scaled_to_unit(self) -> (Self, T) {
        let largest = self.abs().max_element().greater(T::MIN_POSITIVE).lesser(0.5 / T::MIN_POSITIVE);
        let exponent = largest.frozen().to_bits() & T::INFINITY.to_bits();
        (self * T::from_bits(2 * T::ONE.to_bits() - exponent), T::from_bits(exponent))
    }
}
