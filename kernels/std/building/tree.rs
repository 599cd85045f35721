//! The tree of a `Mesh` or a `Bvh`, as a packed Hilbert R-tree.
//!
//! The items are sorted along a Hilbert curve. Each four of them make a node, each four of those a node of the next level,
//! and so on up. The levels lie one after another, from the root down. So a tree's shape follows from the number of its
//! items, any order of them gives the right answers, and to rebuild it is to sort them again.

use super::bounds::finite_box;

/// A tree is sorted again when the mean area of its boxes has grown by a half. Growth is counted in these parts of one.
const GROWTH_UNITS: i32 = 8;

/// A thread for each child of the nodes on one level, which start at `first`. The `below` children are items on the
/// lowest level, and else the nodes from `first_below` on.
///
/// The first `least_sizes.len()` children are watched. Each is compared with the least size that it has had since the
/// sort, so that neither one distant box nor boxes that shrink can hide that the others have mixed.
fn fit_level<T: Float, Node, Item>(
    nodes: &mut Array<Node>,
    least_sizes: &mut Array<T>,
    total_growth: &mut Array<i32>,
    is_loose: &mut Array<i32>,
    items: &Array<Item>,
    order: &Array<i32>,
    first: i32,
    first_below: i32,
    below: i32,
    is_lowest: bool,
    is_fresh: bool,
) {
    let position = tid();
    let mut hull = Node::empty_hull();
    let mut child = 0;
    if position < below && is_lowest {
        hull = Node::hull_of(items[order[position]]);
        child = !order[position];
    } else if position < below {
        child = first_below + position;
        hull = nodes[child].hull_around();
    }
    nodes[first + (position >> 2)].set_child(position & 3, child, hull);

    let watched = 4 * first + position;
    if watched >= least_sizes.len() { return; }
    let size = girth(hull.low, hull.high);
    let least = least_sizes[watched];
    if is_fresh || size <= least {
        least_sizes[watched] = size;
        return;
    }
    let allowed = least_sizes.len() * (GROWTH_UNITS / 2);
    let ratio = (size / least.greater(T::MIN_POSITIVE)).lesser(32768.0);
    let growth = (((ratio * ratio - 1.0) * GROWTH_UNITS as T) as i32).min(allowed + 1);
    // The sum may overflow, but only after some thread has seen it pass the limit.
    if growth > 0 && total_growth.atomic_add(0, growth) > allowed - growth { is_loose[0] = 1; }
}

/// Its square stands for the area, which is zero around points in a line. Infinite lengths are left out.
fn girth<T: Float, const N: usize>(low: Vector<T, N>, high: Vector<T, N>) -> T {
    let lengths = high * 0.125 - low * 0.125;
    Vector::<T, N>::select(lengths.is_finite_mask(), lengths, Vector::<T, N>::ZERO).element_sum()
}

/// One thread.
fn start_refit(total_growth: &mut Array<i32>, is_loose: &mut Array<i32>, is_new: bool) {
    total_growth[0] = 0;
    is_loose[0] = is_new as i32;
}

/// The first level of `bound_share`, over the medians of each three centres in a row. That leaves out the odd item which
/// is so far away that all the others would share one place on the curve.
fn bound_centres<T: Float, Item, const N: usize>(corners: &mut Array<Vector<T, N>>, items: &Array<Item>) {
    let mut low = Vector::<T, N>::INFINITY;
    let mut high = Vector::<T, N>::NEG_INFINITY;
    let mut last = Vector::<T, N>::ZERO;
    let mut before_last = last;
    let mut seen = 0;
    for index in (tid()..items.len()).step_by(corners.len() / 2) {
        let centre = centre_of(items[index]);
        if centre.is_nan() { continue; }
        if seen >= 2 {
            let median = centre.max(last.min(before_last)).min(last.max(before_last));
            low = low.min(median);
            high = high.max(median);
        }
        before_last = last;
        last = centre;
        seen += 1;
    }
    corners[2 * tid()] = low;
    corners[2 * tid() + 1] = high;
}

/// NaN for an absent triangle.
fn centre_of<T: Float>([a, b, c]: [Vector<T, 3>; 3]) -> Vector<T, 3> {
    if a.x.is_nan() { a } else { a.min(b).min(c) * 0.5 + a.max(b).max(c) * 0.5 }
}

/// NaN for an empty box. An infinite one counts as lying at its finite end, or else at 0.
fn centre_of<T: Float, const N: usize>([low, high]: [Vector<T, N>; 2]) -> Vector<T, N> {
    let finite_or = |corner: Vector<T, N>, other: Vector<T, N>| Vector::<T, N>::select(corner.is_finite_mask(), corner, other);
    let start = finite_or(low, finite_or(high, Vector::<T, N>::ZERO));
    if low.x > high.x { Vector::<T, N>::NAN } else { start * 0.5 + finite_or(high, start) * 0.5 }
}

/// A thread for each item, which writes the low and the high word of its key. Absent items come last.
fn place_on_curve<T: Float, Item, const N: usize>(keys: &mut Array<u32>, items: &Array<Item>, bounds: &Array<Vector<T, N>>) {
    let [low, high] = finite_box(bounds);
    let centre = centre_of(items[tid()]);
    let mut key = UVec2::splat(u32::MAX);
    if !centre.is_nan() {
        let half_side = (high * 0.5 - low * 0.5).max_element().greater(T::MIN_POSITIVE);
        // The curve's cube leaves room for what the bounds left out. A third of the way along, no face of a cell comes
        // close, so a flat surface is not cut along its plane.
        let share = (centre * 0.5 - low * 0.5) / half_side * 0.0625 + 1.0 / 3.0;
        let bits = 60 / N;
        let cell = share.max(Vector::<T, N>::ZERO).min(Vector::<T, N>::splat(0.99)) * (1 << bits) as T;
        key = hilbert_key(cell as Vector<u32, N>, bits);
    }
    keys[2 * tid()] = key.x;
    keys[2 * tid() + 1] = key.y;
}

/// How far along the curve a cell is, by Skilling's method: each level reflects or exchanges the lower bits of the
/// axes, and the interleaved bits are then a Gray code.
fn hilbert_key<const N: usize>(mut cell: Vector<u32, N>, bits: i32) -> UVec2 {
    let mut key = UVec2::ZERO;
    let mut parity = 0u32;
    let mut level = 1u32 << (bits - 1);
    while level != 0 {
        for k in 0..N {
            let is_set = cell[k] & level != 0;
            parity ^= is_set as u32;
            key = UVec2::new(key.x << 1 | parity, key.y << 1 | key.x >> 31);
            let differing = if is_set { 0 } else { (cell.x ^ cell[k]) & (level - 1) };
            cell.x ^= if is_set { level - 1 } else { differing };
            cell[k] ^= differing;
        }
        level >>= 1;
    }
    key
}
