//! Hulls, the bounding volumes of a mesh's tree: a box, intersected with a slab between two planes that follow the
//! surface.
//!
//! A moving mesh needs all its hulls at every step, so they are computed in the points' own scalar type, four at a
//! time.

use super::Real;
use super::four::Four;

/// As in the built-ins.
pub(super) const BOX_MARGIN: f64 = 16.0;

pub(super) type Corners<T> = [[T; 3]; 3];

/// The hulls of a node's four children. An empty one has a box and a slab that are inside out.
#[derive(Clone, Copy)]
pub(super) struct Hulls<T: Real> {
    low: [T::Four; 3],
    high: [T::Four; 3],
    /// Of unit length, or zero. Its dot products with the contents lie between the two `levels`.
    normal: [T::Four; 3],
    levels: [T::Four; 2],
}

#[inline(always)]
fn each<F>(value: impl Fn(usize) -> F) -> [F; 3] {
    [value(0), value(1), value(2)]
}

#[inline(always)]
fn dot<T: Real>(a: [T::Four; 3], b: [T::Four; 3]) -> T::Four {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The mean direction of four vectors, each flipped to agree with the first, since triangles may be wound either way.
///
/// It is zero if the squared length overflows or loses digits. Such a slab excludes nothing, so only the box counts.
#[inline(always)]
fn mean_direction<T: Real>(vectors: [T::Four; 3]) -> [T::Four; 3] {
    let of = T::Four::of;
    let signs = of(1.0).copysign(dot::<T>(vectors, each(|k| vectors[k].first())));
    let vector = each(|k| (vectors[k] * signs).fold(|a, b| a + b));
    let squared = dot::<T>(vector, vector);
    let factor = of(1.0) / squared.sqrt();
    // A length that is infinite or NaN makes this NaN.
    let checked = squared + squared * of(0.0);
    each(|k| of(T::MIN_POSITIVE / T::EPSILON).if_at_most(checked, vector[k] * factor, of(0.0)))
}

/// A bound on the rounding error of a point in the box, or of its level.
#[inline(always)]
fn margin<T: Real>(low: [T::Four; 3], high: [T::Four; 3]) -> T::Four {
    let largest = each(|k| high[k].max(-low[k]));
    largest[0].max(largest[1]).max(largest[2]) * T::Four::of(BOX_MARGIN * T::EPSILON)
}

impl<T: Real> Hulls<T> {
    #[inline(always)]
    pub fn empty() -> Hulls<T> {
        let of = T::Four::of;
        Hulls {
            low: [of(f64::INFINITY); 3],
            high: [of(f64::NEG_INFINITY); 3],
            normal: [of(0.0); 3],
            levels: [of(T::MAX), of(-T::MAX)],
        }
    }

    /// The hulls of four triangles. That of a triangle with a non-finite corner is empty. The others share one normal,
    /// which fits adjacent triangles nearly as well as their own would, and makes `around_parallel` possible.
    #[inline(always)]
    pub fn of_triangles(triangles: [[&[T; 3]; 3]; 4]) -> Hulls<T> {
        let zero = T::Four::of(0.0);
        let [first, second, third, fourth] = triangles;
        let corner = |c: usize| each(|k| T::Four::from([first[c][k], second[c][k], third[c][k], fourth[c][k]]));
        let [a, b, c] = each(corner);
        let [ab, ac] = [each(|k| b[k] - a[k]), each(|k| c[k] - a[k])];
        let cross = each(|k| ab[(k + 1) % 3] * ac[(k + 2) % 3] - ab[(k + 2) % 3] * ac[(k + 1) % 3]);
        let normal = mean_direction::<T>(each(|k| cross[k].if_at_most(cross[k], cross[k], zero)));
        let low = each(|k| a[k].min(b[k]).min(c[k]));
        let high = each(|k| a[k].max(b[k]).max(c[k]));
        let margin = margin::<T>(low, high);
        let [a, b, c] = [dot::<T>(normal, a), dot::<T>(normal, b), dot::<T>(normal, c)];
        let hulls = Hulls {
            low: each(|k| low[k] - margin),
            high: each(|k| high[k] + margin),
            normal,
            levels: [a.min(b).min(c) - margin, a.max(b).max(c) + margin],
        };
        hulls.if_at_most(a * zero + b * zero + c * zero, zero, &Hulls { normal, ..Hulls::empty() })
    }

    /// These hulls where `a <= b`, and the others elsewhere.
    #[inline(always)]
    fn if_at_most(&self, a: T::Four, b: T::Four, others: &Hulls<T>) -> Hulls<T> {
        let choose = |own, other| a.if_at_most(b, own, other);
        Hulls {
            low: each(|k| choose(self.low[k], others.low[k])),
            high: each(|k| choose(self.high[k], others.high[k])),
            normal: each(|k| choose(self.normal[k], others.normal[k])),
            levels: [choose(self.levels[0], others.levels[0]), choose(self.levels[1], others.levels[1])],
        }
    }

    /// Takes the hull at one position from `others`.
    #[inline(always)]
    pub fn set(&mut self, position: usize, others: &Hulls<T>) {
        let distance = T::Four::from([0.0, 1.0, 2.0, 3.0].map(T::nearest)) - T::Four::of(position as f64);
        *self = others.if_at_most(distance * distance, T::Four::of(0.0), self);
    }

    /// Half of each box's surface area, which is proportional to the chance that a query hits it.
    #[inline(always)]
    pub fn half_areas(&self) -> T::Four {
        let size = each(|k| (self.high[k] - self.low[k]).max(T::Four::of(0.0)));
        dot::<T>(size, [size[1], size[2], size[0]])
    }

    /// The hull around all four, in every lane, if they share a normal.
    #[inline(always)]
    pub fn around_parallel(&self) -> Hulls<T> {
        Hulls {
            low: each(|k| self.low[k].fold(Four::min)),
            high: each(|k| self.high[k].fold(Four::max)),
            normal: self.normal,
            levels: [self.levels[0].fold(Four::min), self.levels[1].fold(Four::max)],
        }
    }

    /// Like `around_parallel`, for any four hulls.
    #[inline(always)]
    pub fn around(&self) -> Hulls<T> {
        let of = T::Four::of;
        let areas = self.half_areas();
        let normal = mean_direction::<T>(each(|k| self.normal[k] * areas));
        // Split the new normal in two: a child's slab bounds the component along the child's normal, and its box bounds
        // the rest.
        let along = dot::<T>(normal, self.normal);
        let span = |factor: T::Four, from, to| [(factor * from).min(factor * to), (factor * from).max(factor * to)];
        let by_slab = span(along, self.levels[0], self.levels[1]);
        let by_box = each(|k| span(normal[k] - self.normal[k] * along, self.low[k], self.high[k]));
        let margin = margin::<T>(self.low, self.high);
        let level = |end: usize, margin, if_empty| {
            let level = by_slab[end] + by_box[0][end] + by_box[1][end] + by_box[2][end] + margin;
            self.low[0].if_at_most(self.high[0], level, of(if_empty))
        };
        Hulls { normal, levels: [level(0, -margin, T::MAX), level(1, margin, -T::MAX)], ..*self }.around_parallel()
    }

    /// In the order of `MeshNode`.
    #[inline(always)]
    pub fn rows(&self) -> [[T; 4]; 11] {
        let Hulls { low: [a, b, c], high: [d, e, f], normal: [g, h, i], levels: [j, k] } = *self;
        let row = T::Four::into;
        [row(a), row(b), row(c), row(d), row(e), row(f), row(g), row(h), row(i), row(j), row(k)]
    }
}
