//! The searches that a `Mesh` and a `Bvh` share. engine/src/spatial/tree.rs gives the trees of both their shape.
//!
//! The root is the first node. Each node has four children: a node's index, or the complement of an item's, or 0 for none.

/// A walk leaves at most three children waiting on each of a tree's 16 levels, and writes one place ahead. Its stack has
/// rows of eight, since one long array would be cleared by a loop.
const WAITING_ROWS: usize = 7;

/// Calls `visit(search, item, gap)` for each item whose gap is within `search.limit`, near ones first.
///
/// A gap is never negative, so gaps are in the order of their bits. The last two bits of each are dropped, which
/// makes room for a child's position: the nearest child is then found without a branch. A gap that overflow has
/// made NaN counts as within the limit.
fn walk_tree<T: Float, Node, S, F>(nodes: &Array<Node>, search: &mut S, visit: F) {
    let mut waiting = [[0; 8]; WAITING_ROWS];
    let mut waiting_gaps = [[T::ZERO.to_bits(); 8]; WAITING_ROWS];
    let mut count = 0;
    // The first pass takes the root, and after it 0 is no child.
    let mut child = 0;
    let mut gap = T::ZERO;
    loop {
        if child < 0 {
            visit(search, !child, gap);
            child = 0;
        } else {
            let node = nodes[child];
            let mut gaps = [T::ZERO.to_bits(); 4];
            let mut least = !T::ZERO.to_bits();
            let mut open = 0;
            for k in 0..4 {
                gaps[k] = node.gap_to_child(k, *search).to_bits();
                least = least.min(gaps[k] & !3 | k as T::Bits);
                open |= if T::from_bits(gaps[k]) > T::from_bits(search.limit.to_bits() | 3) { 0 } else { 1 << k };
            }
            let nearest = (least & 3) as i32;
            open &= !(1 << nearest);
            if open != 0 {
                for k in 0..4 {
                    waiting[count >> 3][count & 7] = node.child[k];
                    waiting_gaps[count >> 3][count & 7] = gaps[k];
                    count += (open >> k) & 1;
                }
            }
            (child, gap) = (nodes[child].child[nearest], T::from_bits(least & !3));
        }
        while ((child == 0) | (gap > search.limit)) & (count > 0) {
            count -= 1;
            child = waiting[count >> 3][count & 7];
            gap = T::from_bits(waiting_gaps[count >> 3][count & 7] & !3);
        }
        if (child == 0) | (gap > search.limit) { break; }
    }
}

/// One child's vector, from the rows of a node.
fn column<T: Float, const N: usize>(rows: [[T; 4]; N], k: i32) -> Vector<T, N> {
    let mut vector = Vector::<T, N>::ZERO;
    for axis in 0..N { vector[axis] = rows[axis][k]; }
    vector
}

/// Searches for what touches a box.
struct BoxSearch<T, const N: usize> {
    /// They are finite, so that an empty box, which runs from infinity down to its negative, touches none.
    lower: Vector<T, N>,
    upper: Vector<T, N>,
    limit: T,
}

impl<T: Float, const N: usize> BoxSearch<T, N> {
    fn touches(self, low: Vector<T, N>, high: Vector<T, N>) -> bool {
        let mut touches = true;
        for axis in 0..N { touches &= (low[axis] <= self.upper[axis]) & (high[axis] >= self.lower[axis]); }
        touches
    }

    fn gap(self, low: Vector<T, N>, high: Vector<T, N>) -> T { if self.touches(low, high) { 0.0 } else { 1.0 } }

    fn gap(self, low: Vector<T, N>, high: Vector<T, N>, _slab: Slab<T>) -> T { self.gap(low, high) }
}

/// The items of a `Mesh` or a `Bvh` that touch a box, in the order of their indices.
struct Overlaps<Tree, T, const N: usize> {
    tree: Tree,
    search: BoxSearch<T, N>,
    list: Shortlist<i32>,
    /// Whether so many touch it that a test of every item is faster than a walk for each batch.
    is_scanning: bool,
}

impl<Tree, T: Float, const N: usize> Overlaps<Tree, T, N> {
    fn new(tree: Tree, lower: Vector<T, N>, upper: Vector<T, N>) -> Self {
        let largest = Vector::<T, N>::splat(T::MAX);
        let search = BoxSearch::<T, N> { lower: lower.max(-largest), upper: upper.min(largest), limit: 0.0 };
        let is_box = lower.cmple(upper).all() & search.lower.cmple(search.upper).all();
        Self { tree, search, list: Shortlist::<i32>::starting_after(-1, is_box), is_scanning: false }
    }

    fn empty_batch(self) -> [i32; INDEX_BATCH] { [0; INDEX_BATCH] }

    fn has_batch(self) -> bool { self.list.is_full() }

    fn load_batch(&mut self, batch: &mut [i32; INDEX_BATCH]) {
        if !self.is_scanning { self.walk(batch); }
        if self.is_scanning { self.scan(batch); }
    }

    fn has_item(self) -> bool { self.list.has_item() }

    fn take_item(&mut self, batch: &mut [i32; INDEX_BATCH]) -> i32 { self.list.take_item(batch) }

    /// The walks for `m` items take `m * m / INDEX_BATCH` visits in all, and a visit costs as much as several tests.
    fn walk(&mut self, batch: &mut [i32; INDEX_BATCH]) {
        let mut visits_left = INDEX_BATCH as i32 + 3 * (self.tree.items as f32).sqrt() as i32;
        let mut search = self.search;
        self.list.restart(INDEX_BATCH as i32, i32::MAX);
        walk_tree::<T, _, _, _>(self.tree.nodes, &mut search, |search, item, _| {
            if self.list.wants(item) && self.tree.item_touches(item, *search) { self.list.insert(batch, item); }
            visits_left -= 1;
            if visits_left < 0 { search.limit = -1.0; }
        });
        self.is_scanning = visits_left < 0;
    }

    fn scan(&mut self, batch: &mut [i32; INDEX_BATCH]) {
        self.list.restart(INDEX_BATCH as i32, i32::MAX);
        let mut item = self.list.after + 1;
        while (item < self.tree.items) & !self.list.is_full() {
            let [low, high] = self.tree.box_of_item(item);
            let touches = self.search.touches(low, high) && self.tree.item_touches(item, self.search);
            if touches { self.list.insert(batch, item); }
            item += 1;
        }
    }
}
