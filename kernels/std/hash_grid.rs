//! Neighbours
//!
//! A kernel takes a grid as `near: &HashGrid`, whatever its points' type.

// engine/src/spatial/grid.rs fills these in. Space is cut into cells, and a table of buckets is tiled over the cells.
// The points are sorted by bucket, x fastest, so the buckets of one row hold one run of points.
pub struct HashGrid<T, const N: usize> {
    layout: GridLayout<T, N>,
    /// Where each bucket begins in `entries`, and then where the last one ends.
    starts: &Array<i32>,
    entries: &Array<GridEntry<T, N>>,
}

struct GridLayout<T, const N: usize> {
    origin: Vector<T, N>,
    cells_per_unit: Vector<T, N>,
    /// Infinite along an axis that does not wrap.
    period: Vector<T, N>,
    /// Cells beyond these two count as the nearer of them.
    first_cell: Vector<T, N>,
    last_cell: Vector<T, N>,
    buckets: Vector<i32, N>,
}

struct GridEntry<T, const N: usize> {
    point: Vector<T, N>,
    index: i32,
}

/// Enough for the nine rows around a point.
const QUEUED_RUNS: usize = 9;

// Threads that run in lockstep find their neighbours at different moments. So they all search first, and queue what
// they find, and then they all run the user's loop.
struct Neighbours<T, const N: usize> {
    grid: HashGrid<T, N>,
    centre: Vector<T, N>,
    /// A power of two that keeps the square of the radius in range.
    scale: T,
    limit: T,
    /// The box of buckets to search, which may wrap around the table, and the next row in it.
    corner: Vector<i32, N>,
    size: Vector<i32, N>,
    row: Vector<i32, N>,
    /// Whether the part of that row before the table's edge has been searched.
    is_past_edge: bool,
    /// What is left of the present run.
    next: i32,
    end: i32,
    /// A position in `entries`, with a bit for each neighbour from there on.
    queue: [(i32, u32); QUEUED_RUNS],
}

impl<T: Float, const N: usize> HashGrid<T, N> {
    /// For `for j in near.query(p, radius)`: the `i32` index of each point at most `radius` from `p`, once.
    pub fn query(&self, p: Vector<T, N>, radius: T) -> Neighbours<T, N> {
        let (layout, centre) = (self.layout, self.wrapped(p));
        let mut corner = Vector::<i32, N>::ZERO;
        let mut size = corner;
        for k in 0..N {
            // The host may have rounded a point's cell differently.
            let images = if layout.period[k].is_finite() { layout.period[k] } else { 0.0 };
            let reach = radius + 8.0 * T::EPSILON * (radius + centre[k].abs() + layout.origin[k].abs() + images);
            let first = layout.cell(k, centre[k] - reach);
            size[k] = (layout.cell(k, centre[k] + reach) - first + 1).min(layout.buckets[k]);
            corner[k] = first;
            if first < 0 || first >= layout.buckets[k] { corner[k] = first.rem_euclid(layout.buckets[k]); }
        }
        if !(radius >= 0.0 && centre.is_finite()) { size[N - 1] = 0; }
        let (edge, up) = (T::power_of_two(T::MAX_EXP * 3 / 8), T::power_of_two(T::MAX_EXP * 11 / 16));
        let scale = if radius > edge { up.recip() } else if radius < edge.recip() { up } else { 1.0 };
        Neighbours::<T, N> {
            grid: self,
            centre,
            scale,
            limit: (radius * scale) * (radius * scale),
            corner,
            size,
            row: Vector::<i32, N>::ZERO,
            is_past_edge: false,
            next: 0,
            end: 0,
            queue: [(0, 0); QUEUED_RUNS],
        }
    }

    /// The index of the `k`th point in the order of the cells. Threads that take their points in this order, as in
    /// `let i = near.sorted_index(tid())`, search the same memory as the threads beside them.
    pub fn sorted_index(&self, k: i32) -> i32 {
        let count = self.starts[self.layout.buckets.element_product()];
        assert!(k >= 0 && k < count, "index {} is out of bounds for a grid of {} points", k, count);
        self.entries[k].index
    }

    /// `to - from`, by minimum image along the axes that have a period.
    pub fn displacement(&self, from: Vector<T, N>, to: Vector<T, N>) -> Vector<T, N> {
        let mut gap = to - from;
        for k in 0..N {
            let period = self.layout.period[k];
            if period.is_finite() { gap[k] -= period * (gap[k] / period).round_ties_even(); }
        }
        gap
    }

    fn wrapped(&self, mut p: Vector<T, N>) -> Vector<T, N> {
        for k in 0..N {
            let period = self.layout.period[k];
            if period.is_finite() && (p[k] < 0.0 || p[k] >= period) { p[k] = p[k].rem_euclid(period); }
        }
        p
    }
}

impl<T: Float, const N: usize> GridLayout<T, N> {
    fn cell(self, axis: i32, x: T) -> i32 {
        let cell = ((x - self.origin[axis]) * self.cells_per_unit[axis]).floor();
        cell.greater(self.first_cell[axis]).lesser(self.last_cell[axis]) as i32
    }
}

impl<T: Float, const N: usize> Neighbours<T, N> {
    fn has_batch(self) -> bool { self.next < self.end || self.row[N - 1] < self.size[N - 1] }

    fn load_batch(&mut self) {
        loop {
            if self.next == self.end { self.open_run(); }
            let count = (self.end - self.next).min(32);
            let mut found = 0u32;
            for k in 0..count { found |= (self.reaches(self.grid.entries[self.next + k].point) as u32) << k; }
            if found != 0 {
                for k in (1..QUEUED_RUNS).rev() { self.queue[k] = self.queue[k - 1]; }
                self.queue[0] = (self.next, found);
            }
            self.next += count;
            if self.queue[QUEUED_RUNS - 1].1 != 0 || !self.has_batch() { break; }
        }
    }

    fn has_item(self) -> bool { self.queue[0].1 != 0 }

    fn take_item(&mut self) -> i32 {
        let (start, found) = self.queue[0];
        self.queue[0].1 = found & (found - 1);
        if self.queue[0].1 == 0 {
            for k in 1..QUEUED_RUNS { self.queue[k - 1] = self.queue[k]; }
            self.queue[QUEUED_RUNS - 1].1 = 0;
        }
        self.grid.entries[start + found.trailing_zeros() as i32].index
    }

    fn open_run(&mut self) {
        let buckets = self.grid.layout.buckets;
        let mut row = 0;
        for k in (1..N).rev() {
            let along = self.corner[k] + self.row[k];
            row = (row + if along < buckets[k] { along } else { along - buckets[k] }) * buckets[k - 1];
        }
        let end = self.corner.x + self.size.x;
        let (first, last) = if self.is_past_edge { (0, end - buckets.x) } else { (self.corner.x, end.min(buckets.x)) };
        self.next = self.grid.starts[row + first];
        self.end = self.grid.starts[row + last];

        self.is_past_edge = !self.is_past_edge & (end > buckets.x);
        self.row[1] += !self.is_past_edge as i32;
        for k in 1..N - 1 {
            if self.row[k] == self.size[k] { (self.row[k], self.row[k + 1]) = (0, self.row[k + 1] + 1); }
        }
    }

    /// Both points lie within one period.
    fn reaches(self, point: Vector<T, N>) -> bool {
        let gap = (point - self.centre).abs();
        ((self.grid.layout.period - gap).min(gap) * self.scale).length_squared() <= self.limit
    }
}
