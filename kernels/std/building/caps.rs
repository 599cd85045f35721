//! The tree over a mesh's caps, which mesh_winding.rs reads.
//!
//! Each cap belongs to one of a triangle's half-edges, so the order of the mesh's own tree serves for the caps too. Each
//! four of them make a cluster, and so on up. Only the GPU knows how many there are.

use super::hulls::{Hull, margin_of};
use super::weld::NONE;

/// Some caps: their box, and integrals over them in which `r` is the offset from its centre and `n` the unit normal.
/// Lengths are measured in the box's `unit`, so that a fourth power neither overflows nor vanishes.
struct Cluster<T> {
    low: Vector<T, 3>,
    high: Vector<T, 3>,
    /// Of 1, `r` and `r²`.
    area: T,
    offset: Vector<T, 3>,
    squared_offset: T,
    /// Of `n` and `n rᵀ`.
    normal: Vector<T, 3>,
    normal_by_offset: [Vector<T, 3>; 3],
}

impl<T: Float> Cluster<T> {
    fn of_cap([a, b, c]: [Vector<T, 3>; 3]) -> Self {
        let low = a.min(b).min(c);
        let high = a.max(b).max(c);
        let mut cap = Self { low: low - margin_of(low, high), high: high + margin_of(low, high), ..Self::ZERO };
        let [ab, ac] = [(b - a) / cap.unit(), (c - a) / cap.unit()];
        let normal = ab.cross(ac) * 0.5;
        let area = normal.length();
        let squared_offset = area * (ab.length_squared() + ac.length_squared() + ab.distance_squared(ac)) / 36.0;
        cap.add(Self { area, squared_offset, normal, ..Self::ZERO }, 1.0, cap.from_centre(a, a) + (ab + ac) / 3.0);
        cap
    }

    fn unit(self) -> T { (self.high - self.low).scaled_to_unit().1 }

    /// To the centre of another box. Neither centre is rounded to the size of the coordinates.
    fn from_centre(self, low: Vector<T, 3>, high: Vector<T, 3>) -> Vector<T, 3> {
        ((low - self.low) * 0.5 + (high - self.high) * 0.5) / self.unit()
    }

    /// The part's unit is `ratio` times this one's, and its integrals are about the point at `shift`.
    fn add(&mut self, part: Self, ratio: T, shift: Vector<T, 3>) {
        let square = ratio * ratio;
        let area = part.area * square;
        let offset = part.offset * (square * ratio);
        let normal = part.normal * square;
        self.area += area;
        self.offset += offset + shift * area;
        self.squared_offset += part.squared_offset * (square * square) + shift.dot(offset * 2.0 + shift * area);
        self.normal += normal;
        for k in 0..3 { self.normal_by_offset[k] += part.normal_by_offset[k] * (square * ratio) + normal * shift[k]; }
    }

    /// Its box, its dipole, and the radii that bound the dipole's error, as in engine/src/spatial/caps.rs.
    fn entry(self) -> Hull<T> {
        let per_sphere: T = 0.0795774715459476678844418816862571810;
        let mut squares = T::ZERO;
        for k in 0..3 { squares += self.normal_by_offset[k].length_squared(); }
        let cubic = ((6.0 * squares).sqrt() * per_sphere).cbrt();
        let quartic = (3.0 * per_sphere * self.squared_offset).greater(T::MIN_POSITIVE).sqrt().sqrt();
        let unit = self.unit();
        let slab = Slab::<T> { normal: self.normal * per_sphere * unit * unit, low: cubic * unit, high: quartic * unit };
        Hull::<T> { low: self.low, high: self.high, slab }
    }
}

/// One thread. There are no entries until `fit_clusters` finds some.
fn start_caps(place: &mut Array<MeshCaps>, has_changed: &mut Array<i32>, first_node: i32, is_new: bool) {
    place[0] = MeshCaps { first_node, entries: 0 };
    has_changed[0] = is_new as i32;
}

/// A thread for each triangle, in the order of the tree.
fn count_caps(counts: &mut Array<i32>, caps: &Array<IVec3>, order: &Array<i32>) {
    let mut count = 0;
    for k in 0..3 { count += (caps[3 * order[tid()] + k].x != NONE) as i32; }
    counts[tid()] = count;
}

/// The same. `ends` has the running sums of the counts.
fn list_caps(listed: &mut Array<IVec3>, caps: &Array<IVec3>, order: &Array<i32>, ends: &Array<i32>) {
    let mut end = ends[tid()];
    for k in 0..3 {
        let cap = caps[3 * order[tid()] + k];
        if cap.x != NONE {
            end -= 1;
            listed[end] = cap;
        }
    }
}

/// A thread for each cluster that a level may have, counted from 1. They are kept from `first` on, and those of the level
/// below from `first_below` on.
fn fit_clusters<T: Float>(
    nodes: &mut Array<MeshNode<T>>,
    place: &mut Array<MeshCaps>,
    clusters: &mut Array<Cluster<T>>,
    listed: &Array<IVec3>,
    ends: &Array<i32>,
    points: &Array<Vector<T, 3>>,
    level: i32,
    first: i32,
    first_below: i32,
) {
    let caps = ends[ends.len() - 1];
    let below = groups_of(caps, level - 1);
    let children = (below - 4 * tid()).min(4);
    if children <= 0 || (below == 1 && level > 1) { return; }
    let first_node = place[0].first_node;
    let write = |entry: i32, after: i32, hull: Hull<T>| nodes[first_node + (entry >> 2)].set_child(entry & 3, after, hull);
    let corners = |k: i32| {
        let cap = listed[4 * tid() + k];
        [points[cap.x], points[cap.y], points[cap.z]]
    };
    let child = |k: i32| if level == 1 { Cluster::<T>::of_cap(corners(k)) } else { clusters[first_below + 4 * tid() + k] };

    let mut cluster = Cluster::<T> { low: Vector::<T, 3>::INFINITY, high: Vector::<T, 3>::NEG_INFINITY, ..Cluster::<T>::ZERO };
    for k in 0..children {
        let part = child(k);
        cluster.low = cluster.low.min(part.low);
        cluster.high = cluster.high.max(part.high);
    }
    for k in 0..children {
        let part = child(k);
        cluster.add(part, part.unit() / cluster.unit(), cluster.from_centre(part.low, part.high));
    }
    clusters[first + tid()] = cluster;

    let start = tid() << 2 * level;
    let after = entries_before(start + (caps - start).min(1 << 2 * level), caps);
    // It comes after those of its ancestors that start with the same cap.
    let mut entry = entries_before(start, caps);
    let mut above = level;
    while groups_of(caps, above) > 1 && start & ((4 << 2 * above) - 1) == 0 {
        entry += 1;
        above += 1;
    }
    write(entry, after, cluster.entry());
    if entry == 0 { place[0].entries = after; }
    if level > 1 { return; }
    for k in 0..children {
        let [low, high, normal] = corners(k);
        write(entry + 1 + k, -1, Hull::<T> { low, high, slab: Slab::<T> { normal, low: 0.0, high: 0.0 } });
    }
}

/// The clusters on a level that hold that many caps.
fn groups_of(caps: i32, level: i32) -> i32 { ((caps - 1) >> 2 * level) + 1 }

/// The caps before this one, and the clusters that start among them.
fn entries_before(cap: i32, caps: i32) -> i32 {
    let mut entries = cap;
    let mut level = 0;
    while level == 0 || groups_of(caps, level) > 1 {
        level += 1;
        entries += groups_of(cap, level);
    }
    entries
}
