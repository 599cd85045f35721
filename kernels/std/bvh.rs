//! Boxes
//!
//! A kernel takes a bounding volume hierarchy as `tree: &Bvh`, whatever its corners' type. A box includes its faces. One
//! that has a NaN, or whose lower corner is above its upper one along some axis, is empty.

// engine/src/spatial/bvh.rs fills these in.
pub struct Bvh<T, const N: usize> {
    /// The lower and the upper corner of each. An empty box runs from infinity down to its negative.
    boxes: &Array<[Vector<T, N>; 2]>,
    nodes: &Array<BvhNode<T, N>>,
    /// How many boxes there are. The array may have room for more.
    items: i32,
}

/// Four children, side by side in each row. Each box is exactly the least that holds its contents.
struct BvhNode<T, const N: usize> {
    low: [[T; 4]; N],
    high: [[T; 4]; N],
    child: [i32; 4],
}

impl<T: Float, const N: usize> BvhNode<T, N> {
    fn gap_to_child<S>(self, k: i32, search: S) -> T { search.gap(column(self.low, k), column(self.high, k)) }
}

impl<T: Float, const N: usize> Bvh<T, N> {
    /// For `for j in tree.query_box(lower, upper)`: the `i32` index of each box that touches this one, from the lowest up.
    pub fn query_box(&self, lower: Vector<T, N>, upper: Vector<T, N>) -> Overlaps<Self, T, N> {
        Overlaps::<Self, T, N>::new(self, lower, upper)
    }

    /// For `for (j, distance) in tree.query_ray(origin, direction, max_distance)`: each box that the ray enters within
    /// `max_distance`, nearest first. `distance` is 0 for a box that holds `origin`. `direction` is normalised.
    pub fn query_ray(&self, origin: Vector<T, N>, direction: Vector<T, N>, max_distance: T) -> BoxesOnRay<T, N> {
        let unit = direction.scaled_to_unit().0.normalize_or_zero();
        let is_ray = origin.is_finite() & (unit != Vector::<T, N>::ZERO) & (max_distance >= 0.0);
        let is_parallel = unit.abs().cmplt(Vector::<T, N>::splat(T::MIN_POSITIVE));
        let inverse = Vector::<T, N>::select(is_parallel, Vector::<T, N>::ONE, unit).recip();
        let limit = max_distance.abs().lesser(T::MAX);
        BoxesOnRay::<T, N> {
            tree: self,
            search: RaySearch::<T, N> { origin, inverse, is_parallel, start: 0.0, limit },
            list: Shortlist::<Ranked<T>>::starting_after(Ranked::<T>::BEFORE_ALL, is_ray),
        }
    }

    fn box_of_item(&self, item: i32) -> [Vector<T, N>; 2] { self.boxes[item] }

    /// For an item whose box touches that of the search.
    fn item_touches(&self, _item: i32, _search: BoxSearch<T, N>) -> bool { true }
}

/// Measures distances along a ray, which are infinite for a miss.
///
/// Each step is monotonic in the corners, so a box is never entered before one that holds it, however they round.
struct RaySearch<T, const N: usize> {
    origin: Vector<T, N>,
    /// The reciprocals of the direction, and 1 along an axis on which the ray does not move.
    inverse: Vector<T, N>,
    is_parallel: Vector<bool, N>,
    /// A box that the ray leaves before this counts as missed.
    start: T,
    limit: T,
}

impl<T: Float, const N: usize> RaySearch<T, N> {
    fn gap(self, low: Vector<T, N>, high: Vector<T, N>) -> T {
        let entry = self.entry(low, high);
        let mut exit = T::MAX;
        let mut is_beside = false;
        for axis in 0..N {
            let face = if self.inverse[axis] < 0.0 { low[axis] } else { high[axis] };
            let distance = (face - self.origin[axis]) * self.inverse[axis];
            exit = exit.lesser(if self.is_parallel[axis] { T::MAX } else { distance });
            is_beside |= self.is_parallel[axis] & ((low[axis] > self.origin[axis]) | (high[axis] < self.origin[axis]));
        }
        // With this margin, rounding cannot take a ray past an edge or a corner that it touches.
        let is_hit = !is_beside & (entry.greater(self.start) <= exit * (1.0 + 8.0 * T::EPSILON));
        if is_hit { entry } else { T::INFINITY }
    }

    /// For a box that the ray meets.
    fn entry(self, low: Vector<T, N>, high: Vector<T, N>) -> T {
        let mut distances = Vector::<T, N>::ZERO;
        for axis in 0..N {
            let face = if self.inverse[axis] < 0.0 { high[axis] } else { low[axis] };
            distances[axis] = if self.is_parallel[axis] { -1.0 } else { (face - self.origin[axis]) * self.inverse[axis] };
        }
        distances.max_element().greater(0.0)
    }
}

struct BoxesOnRay<T, const N: usize> {
    tree: Bvh<T, N>,
    search: RaySearch<T, N>,
    list: Shortlist<Ranked<T>>,
}

impl<T: Float, const N: usize> BoxesOnRay<T, N> {
    fn empty_batch(self) -> [Ranked<T>; RANKED_BATCH] { [Ranked::<T>::ZERO; RANKED_BATCH] }

    fn has_batch(self) -> bool { self.list.is_full() }

    /// The first batches are small, since a loop that looks for the first hit soon breaks.
    fn load_batch(&mut self, batch: &mut [Ranked<T>; RANKED_BATCH]) {
        let mut search = RaySearch::<T, N> { start: self.list.after.distance, ..self.search };
        self.list.restart((4 * self.list.capacity).min(RANKED_BATCH as i32), Ranked::<T>::beyond(search.limit));
        walk_tree::<T, _, _, _>(self.tree.nodes, &mut search, |search, index, _| {
            // The walk's gap lacks its last bits.
            let [low, high] = self.tree.boxes[index];
            let item = Ranked::<T> { distance: search.entry(low, high).frozen(), index };
            if self.list.wants(item) { self.list.insert(batch, item); }
            search.limit = self.list.before.distance;
        });
    }

    fn has_item(self) -> bool { self.list.has_item() }

    fn take_item(&mut self, batch: &mut [Ranked<T>; RANKED_BATCH]) -> (i32, T) {
        let Ranked { distance, index } = self.list.take_item(batch);
        (index, intrinsic::derive(distance, self.search.entry(self.tree.boxes[index][0], self.tree.boxes[index][1])))
    }
}
