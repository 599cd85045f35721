//! Sampling arrays
//!
//! The elements are floats, or vectors, matrices or complex numbers of them. `p` has a coordinate for each axis, and
//! `a[[i, j]]` lies at `(i, j)`. `Wide` is the same float, but `f32` for `f16`. [Fields](fields.md#sampling) has the details.

use super::any_rank::rank_of;

/// Beyond the array, it is the value at the nearest point within.
pub fn sample_linear<A: Array, const N: usize>(a: &A, p: Vector<A::Element::Scalar::Wide, N>) -> A::Element {
    sample_linear_periodic(a, p, Vector::<bool, N>::FALSE)
}

pub fn sample_linear<T>(a: &Array<T>, p: T::Scalar::Wide) -> T { sample_linear(a, one_axis(p)) }

/// Each axis wraps after its length.
pub fn sample_linear_periodic<A: Array, const N: usize>(a: &A, p: Vector<A::Element::Scalar::Wide, N>) -> A::Element {
    sample_linear_periodic(a, p, Vector::<bool, N>::TRUE)
}

pub fn sample_linear_periodic<T>(a: &Array<T>, p: T::Scalar::Wide) -> T { sample_linear_periodic(a, one_axis(p)) }

/// The other axes are clamped.
pub fn sample_linear_periodic<A: Array, const N: usize>(a: &A, p: Vector<A::Element::Scalar::Wide, N>, wraps: Vector<bool, N>) -> A::Element {
    interpolate::<2, _, _, _>(a, p, wraps)
}

/// The Catmull-Rom spline along each axis. In the first and the last cell it is the parabola through three samples.
pub fn sample_cubic<A: Array, const N: usize>(a: &A, p: Vector<A::Element::Scalar::Wide, N>) -> A::Element {
    sample_cubic_periodic(a, p, Vector::<bool, N>::FALSE)
}

pub fn sample_cubic<T>(a: &Array<T>, p: T::Scalar::Wide) -> T { sample_cubic(a, one_axis(p)) }

pub fn sample_cubic_periodic<A: Array, const N: usize>(a: &A, p: Vector<A::Element::Scalar::Wide, N>) -> A::Element {
    sample_cubic_periodic(a, p, Vector::<bool, N>::TRUE)
}

pub fn sample_cubic_periodic<T>(a: &Array<T>, p: T::Scalar::Wide) -> T { sample_cubic_periodic(a, one_axis(p)) }

pub fn sample_cubic_periodic<A: Array, const N: usize>(a: &A, p: Vector<A::Element::Scalar::Wide, N>, wraps: Vector<bool, N>) -> A::Element {
    interpolate::<4, _, _, _>(a, p, wraps)
}

fn one_axis<T>(x: T) -> Vector<T, 1> { Vector::<T, 1>::splat(x) }

/// The `K` samples along one axis that a value is made from: 2 for a line and 4 for a cubic.
struct Taps<T, const K: usize> {
    index: [i32; K],
    weight: [T; K],
}

fn interpolate<const K: usize, A: Array, T, const N: usize>(a: &A, p: Vector<T, N>, wraps: Vector<bool, N>) -> A::Element {
    if N != rank_of(a) { compile_error!("a point needs one coordinate for each axis of the array"); }
    let mut taps = [Taps::<T, K>::ZERO; N];
    let mut are_consecutive = true;
    for axis in 0..N {
        let len = a.dim(axis);
        taps[axis] = if wraps[axis] { Taps::<T, K>::periodic(p[axis], len) } else { Taps::<T, K>::clamped(p[axis], len) };
        are_consecutive &= if wraps[axis] { taps[axis].index[0] <= len - K } else { len >= K };
    }
    if !are_consecutive { return blend(a, taps); }
    // Indices that differ by constants share their position, and those in one row become one load.
    for axis in 0..N {
        for k in 1..K { taps[axis].index[k] = taps[axis].index[0] + k; }
    }
    blend(a, taps)
}

impl<T: Float, const K: usize> Taps<T, K> {
    /// If the axis has fewer than `K` samples, the last is repeated with no weight.
    fn clamped(x: T, len: i32) -> Self {
        let last_cell = (len - 2).max(0);
        // A NaN stays in the weights, and counts as 0 in the indices.
        let x = x.limited(0.0, (len - 1) as T);
        let cell = (x as i32).min(last_cell);
        let first = if K == 2 { cell } else { (cell - 1).min(len - K).max(0) };
        let mut taps = Self::ZERO;
        taps.index[0] = first;
        for k in 1..K { taps.index[k] = (first + k).min(len - 1); }
        taps.set_weights(x - cell as T);
        taps.fit_to_ends(x - first as T, cell, len);
        taps
    }

    fn periodic(x: T, len: i32) -> Self {
        let cell = x.floor();
        let mut taps = Self::ZERO;
        taps.index[K / 2 - 1] = cell.wrapped_index(len.max(1));
        for k in K / 2..K { taps.index[k] = if taps.index[k - 1] + 1 == len { 0 } else { taps.index[k - 1] + 1 }; }
        if K == 4 { taps.index[0] = if taps.index[1] == 0 { len - 1 } else { taps.index[1] - 1 }; }
        taps.set_weights(x - cell);
        taps
    }
}

impl<T: Float> Taps<T, 2> {
    fn set_weights(&mut self, t: T) { self.weight = [1.0 - t, t]; }
    fn fit_to_ends(&mut self, x: T, cell: i32, len: i32) {}
}

impl<T: Float> Taps<T, 4> {
    fn set_weights(&mut self, t: T) {
        let s = 1.0 - t;
        let bend = -0.5 * t * s;
        self.weight = [bend * s, s + bend * (3.0 * t - 2.0), t + bend * (3.0 * s - 2.0), bend * t];
    }

    /// A cell at an end lacks a neighbour. A parabola there keeps the order of accuracy, and meets the next cell's cubic
    /// with the same slope. `x` counts from the first tap.
    fn fit_to_ends(&mut self, x: T, cell: i32, len: i32) {
        let is_first = cell == 0 || len == 3;
        let t = if is_first { x } else { x - 1.0 };
        let [a, b, c] = [0.5 * (t - 1.0) * (t - 2.0), t * (2.0 - t), 0.5 * t * (t - 1.0)];
        if cell == len - 2 { self.weight = [0.0, a, b, c]; }
        if is_first { self.weight = [a, b, c, 0.0]; }
        if len < 3 { self.weight = [1.0 - x, x, 0.0, 0.0]; }
    }
}

impl<T: Float> T {
    /// This whole number modulo `len`, or 0 if it is not finite.
    fn wrapped_index(self, len: i32) -> i32 {
        let mut small = self;
        if self.abs() >= T::power_of_two(31) { small = self % len as T; }
        (small as i32).rem_euclid(len)
    }
}

fn blend<E, T, const K: usize>(a: &Array<E>, [x]: [Taps<T, K>; 1]) -> E { x.weighted_sum(|i| a[i]) }
fn blend<E, T, const K: usize>(a: &Array2<E>, [x, y]: [Taps<T, K>; 2]) -> E { x.weighted_sum(|i| y.weighted_sum(|j| a[[i, j]])) }

fn blend<E, T, const K: usize>(a: &Array3<E>, [x, y, z]: [Taps<T, K>; 3]) -> E {
    x.weighted_sum(|i| y.weighted_sum(|j| z.weighted_sum(|k| a[[i, j, k]])))
}

impl<T: Float, const K: usize> Taps<T, K> {
    fn weighted_sum<E>(self, sample: impl Fn(i32) -> E) -> E {
        let mut total = sample(self.index[0]) * self.weight[0] as E::Scalar;
        for k in 1..K { total += sample(self.index[k]) * self.weight[k] as E::Scalar; }
        total
    }
}
