//! What encloses a part of a mesh: a box, and a slab that follows the surface.

use glam::DVec3;

use super::Real;
use super::tree::{Bounds, Leaf};

/// As in the built-ins.
const BOX_MARGIN: f64 = 16.0;

pub(super) type Corners<T> = [[T; 3]; 3];

#[derive(Clone, Copy)]
pub(super) struct Hull {
    pub bounds: Bounds,
    /// Of unit length or zero, and exact in the points' scalar. Its products with the contents lie in `low..=high`.
    pub normal: DVec3,
    pub low: f64,
    pub high: f64,
}

impl Hull {
    pub const EMPTY: Hull = Hull { bounds: Bounds::EMPTY, normal: DVec3::ZERO, low: 0.0, high: 0.0 };

    pub fn of_triangle<T: Real>(corners: &Corners<T>) -> Hull {
        let [a, b, c] = corners.map(|corner| DVec3::from(corner.map(T::into)));
        if a.x.is_nan() {
            return Hull::EMPTY;
        }
        let (low, high) = (a.min(b).min(c), a.max(b).max(c));
        let margin = BOX_MARGIN * T::EPSILON * high.max(-low).max_element();
        let normal = direction::<T>((b - a).cross(c - a));
        let levels = DVec3::new(normal.dot(a), normal.dot(b), normal.dot(c));
        let bounds = Bounds { low: low - margin, high: high + margin };
        Hull { bounds, normal, low: levels.min_element() - margin, high: levels.max_element() + margin }
    }

    pub fn around<T: Real>(parts: &[Hull; 4]) -> Hull {
        let parts = || parts.iter().filter(|part| part.bounds.low.x <= part.bounds.high.x);
        // The triangles may be wound either way.
        let add = |sum: DVec3, part: &Hull| sum + part.normal * part.bounds.half_area().copysign(sum.dot(part.normal));
        let normal = direction::<T>(parts().fold(DVec3::ZERO, add));
        let (mut bounds, mut low, mut high) = (Bounds::EMPTY, f64::MAX, f64::MIN);
        for part in parts() {
            let (least, most) = part.extent_along(normal);
            (bounds, low, high) = (bounds.union(part.bounds), low.min(least), high.max(most));
        }
        if low <= high { Hull { bounds, normal, low, high } } else { Hull { bounds, ..Hull::EMPTY } }
    }

    /// The slab bounds the part of the direction that is along its normal, and the box bounds the rest.
    fn extent_along(&self, direction: DVec3) -> (f64, f64) {
        let along = direction.dot(self.normal);
        let rest = direction - self.normal * along;
        let (near, far) = (rest * self.bounds.low, rest * self.bounds.high);
        let (first, second) = (along * self.low, along * self.high);
        (first.min(second) + near.min(far).element_sum(), first.max(second) + near.max(far).element_sum())
    }
}

/// What to build a tree over these triangles from.
pub(super) fn leaves<T: Real>(triangles: &[Corners<T>]) -> Vec<Leaf> {
    let leaf = |(corners, triangle)| Leaf { bounds: Hull::of_triangle(corners).bounds, triangle };
    triangles.iter().zip(0..).map(leaf).collect()
}

fn direction<T: Real>(vector: DVec3) -> DVec3 {
    (vector / vector.abs().max_element()).normalize_or_zero().map(|x| T::nearest(x).into())
}
