//! The tree over a mesh's caps, the triangles that close its holes. kernels/std/mesh_winding.rs reads it.
//!
//! It is rebuilt whenever the points move, never refitted, so even its rounding errors depend only on the points.

use std::f64::consts::PI;

use glam::{DMat3, DVec3};

use super::hull::Corners;
use super::node::Entry;
use super::tree::{Bounds, Tree, leaves};
use super::{Real, ThreadPool};

/// The entries in depth-first order, as `MeshCaps` describes them.
pub(super) fn entries<T: Real>(pool: &ThreadPool, points: &[[T; 3]], caps: &[[u32; 3]]) -> Vec<Entry> {
    if caps.is_empty() {
        return Vec::new();
    }
    let caps: Vec<Corners<T>> = caps.iter().map(|cap| cap.map(|point| points[point as usize])).collect();
    let mut leaves = leaves(&caps);
    let bounds = leaves.iter().fold(Bounds::EMPTY, |bounds, leaf| bounds.union(leaf.bounds));
    let nodes = Tree::build(pool.for_len(caps.len()), &mut leaves).nodes;
    let mut writer = Writer { caps, nodes, unit: (bounds.high - bounds.low).max_element(), entries: Vec::new() };
    writer.cluster(0);
    writer.entries
}

struct Writer<T> {
    caps: Vec<Corners<T>>,
    nodes: Vec<[i32; 4]>,
    /// The length that moments are measured in, so that its fourth power neither overflows nor vanishes.
    unit: f64,
    entries: Vec<Entry>,
}

impl<T: Real> Writer<T> {
    fn cap(&mut self, cap: usize) -> (Bounds, Moments) {
        let [a, b, c] = self.caps[cap].map(|corner| DVec3::from(corner.map(T::into)));
        self.entries.push(Entry { low: a, high: b, child: -1, slab: [c.x, c.y, c.z, 0.0, 0.0] });
        (Bounds::of_triangle(&self.caps[cap]), Moments::of_triangle([a, b, c].map(|corner| corner / self.unit)))
    }

    fn cluster(&mut self, node: usize) -> (Bounds, Moments) {
        let place = self.entries.len();
        self.entries.push(Entry::default());
        let children = self.nodes[node].into_iter().filter(|&child| child != 0);
        let parts: Vec<_> = children
            .map(|child| if child < 0 { self.cap(!child as usize) } else { self.cluster(child as usize) })
            .collect();
        let bounds = parts.iter().fold(Bounds::EMPTY, |bounds, part| bounds.union(part.0));
        let mut moments = Moments { centre: bounds.low.midpoint(bounds.high) / self.unit, ..Moments::ZERO };
        parts.iter().for_each(|part| moments.add(&part.1));

        let dipole = moments.normal * (self.unit * self.unit / (4.0 * PI));
        let [cubic, quartic] = moments.error_radii().map(|radius| radius * self.unit);
        let slab = [dipole.x, dipole.y, dipole.z, cubic, quartic];
        self.entries[place] = Entry { low: bounds.low, high: bounds.high, child: self.entries.len() as i32, slab };
        (bounds, moments)
    }
}

/// Integrals over a surface, in which `r` is the offset from `centre` and `n` the unit normal.
struct Moments {
    centre: DVec3,
    /// The integrals of 1, `r` and `r²`.
    area: f64,
    offset: DVec3,
    squared_offset: f64,
    /// The integrals of `n` and `n rᵀ`.
    normal: DVec3,
    normal_by_offset: DMat3,
}

impl Moments {
    const ZERO: Moments = Moments {
        centre: DVec3::ZERO,
        area: 0.0,
        offset: DVec3::ZERO,
        squared_offset: 0.0,
        normal: DVec3::ZERO,
        normal_by_offset: DMat3::ZERO,
    };

    fn of_triangle([a, b, c]: [DVec3; 3]) -> Moments {
        let normal = (b - a).cross(c - a) / 2.0;
        let area = normal.length();
        let squared_offset = area * (a.distance_squared(b) + b.distance_squared(c) + c.distance_squared(a)) / 36.0;
        Moments { centre: (a + b + c) / 3.0, area, squared_offset, normal, ..Moments::ZERO }
    }

    fn add(&mut self, part: &Moments) {
        let shift = part.centre - self.centre;
        let normal_by_shift = DMat3::from_cols(part.normal * shift.x, part.normal * shift.y, part.normal * shift.z);
        self.area += part.area;
        self.offset += part.offset + shift * part.area;
        self.squared_offset += part.squared_offset + shift.dot(2.0 * part.offset + shift * part.area);
        self.normal += part.normal;
        self.normal_by_offset += part.normal_by_offset + normal_by_shift;
    }

    /// `[a, b]` such that at a distance `d` the dipole's winding number is off by at most `(a / d)³ + (b / d)⁴`.
    ///
    /// These are the next term of Taylor's series and its remainder. The second derivative of `1 / d` has the Frobenius
    /// norm `√6 / d³`, and the third is at most `6 / d⁴`.
    fn error_radii(&self) -> [f64; 2] {
        let norm = self.normal_by_offset.to_cols_array().iter().map(|x| x * x).sum::<f64>().sqrt();
        [(6.0_f64.sqrt() * norm / (4.0 * PI)).cbrt(), (3.0 * self.squared_offset / (4.0 * PI)).sqrt().sqrt()]
    }
}
