//! Neighbours
//!
//! A kernel takes a grid as `near: &HashGrid`, whatever its points' type.

// engine/src/spatial/grid.rs fills these in. Space is cut into cells, and a table of buckets is tiled over the cells.
// The points are sorted by bucket, x fastest, so the buckets of one row hold one run of points.
pub struct HashGrid<T, const N: usize> {
    layout: GridLayout<T, N>,
    /// The index of each point in that order, then where each bucket begins in it, and then where the last one ends.
    /// They share an array because a GPU may bind only a few.
    table: &Array<i32>,
    /// The points in that order, axis by axis within each block.
    blocks: &Array<[[T; GRID_BLOCK]; N]>,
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
    points: i32,
}

/// The points that are loaded and tested together.
const GRID_BLOCK: usize = 4;

// A batch is a piece of one run. Its points are all tested first, without a branch, and then the user's loop takes
// those that are near.
struct Neighbours<T, const N: usize> {
    grid: HashGrid<T, N>,
    centre: Vector<T, N>,
    /// A power of two that keeps the square of the radius in range.
    scale: T,
    limit: T,
    /// The box of buckets to search, which may wrap around the table. Along each axis `corner` and `row` count places
    /// in `table`, so their sum is where a row of the box begins.
    corner: Vector<i32, N>,
    size: Vector<i32, N>,
    row: Vector<i32, N>,
    /// The rows that are left in this plane of the box.
    left_in_plane: i32,
    /// Those that are left in all. If they pass the table's edge along x, each counts twice, and the parts beyond the
    /// edge come last.
    left: i32,
    /// What is left of the present run.
    next: i32,
    end: i32,
    /// Where the batch begins, and a bit for each neighbour from there on that has not been taken.
    start: i32,
    found: u32,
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
            corner[k] *= layout.stride(k);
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
            row: corner,
            left_in_plane: size.y,
            left: rows_in(size) << (corner.x + size.x > layout.buckets.x) as i32,
            next: 0,
            end: 0,
            start: 0,
            found: 0,
        }
    }

    /// The index of the `k`th point in the order of the cells. Threads that take their points in this order, as in
    /// `let i = near.sorted_index(tid())`, search the same memory as the threads beside them.
    pub fn sorted_index(&self, k: i32) -> i32 {
        let count = self.layout.points;
        assert!(k >= 0 && k < count, "index {} is out of bounds for a grid of {} points", k, count);
        self.table[k]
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

    /// From one bucket to the next along an axis. For the axis after the last, it is the number of buckets.
    fn stride(self, axis: i32) -> i32 {
        let mut stride = 1;
        for k in 0..axis { stride *= self.buckets[k]; }
        stride
    }

    /// One bucket further along an axis, round the table.
    fn after(self, axis: i32, place: i32) -> i32 {
        let next = place + self.stride(axis);
        if next == self.stride(axis + 1) { 0 } else { next }
    }
}

fn rows_in<const N: usize>(size: Vector<i32, N>) -> i32 { size.with_x(1).element_product() }

impl<T: Float, const N: usize> Neighbours<T, N> {
    /// The bits of `found` are all that a batch needs.
    fn empty_batch(self) {}

    fn has_batch(self) -> bool { self.next < self.end || self.left > 0 }

    fn load_batch(&mut self, _batch: &mut ()) {
        if self.next == self.end { self.open_run(); }
        self.start = self.next & -(GRID_BLOCK as i32);
        let count = (self.end - self.start).min(32);
        // Each arm is compiled on its own, and the usual one is half as long.
        let is_plain = (self.grid.layout.period.min_element() == T::INFINITY) & (self.scale == 1.0);
        self.found = if is_plain { self.within_reach(count, true) } else { self.within_reach(count, false) };
        // The first and the last block may reach beyond the run.
        self.found &= (u32::MAX << (self.next - self.start)) & (u32::MAX >> ((32 - count) & 31));
        self.next = self.start + count;
    }

    fn has_item(self) -> bool { self.found != 0 }

    fn take_item(&mut self, _batch: &mut ()) -> i32 {
        let position = self.take_position();
        self.grid.table[position]
    }

    /// Where the next neighbour lies in the order of the cells.
    fn take_position(&mut self) -> i32 {
        let position = self.start + self.found.trailing_zeros() as i32;
        self.found &= self.found - 1;
        position
    }

    fn open_run(&mut self) {
        let layout = self.grid.layout;
        let start = layout.points + self.row.element_sum();
        let end = start + self.size.x.min(layout.buckets.x - self.row.x);
        self.next = self.grid.table[start];
        self.end = self.grid.table[end];

        self.left -= 1;
        self.left_in_plane -= 1;
        self.row.y = layout.after(1, self.row.y);
        if self.left_in_plane == 0 {
            self.left_in_plane = self.size.y;
            self.row.y = self.corner.y;
            for k in 2..N { self.row[k] = layout.after(k, self.row[k]); }
        }
        if self.left == rows_in(self.size) {
            self.row = self.corner.with_x(0);
            self.size.x -= layout.buckets.x - self.corner.x;
        }
    }

    /// A bit for each point of the blocks that hold the batch. They and the centre lie within one period.
    fn within_reach(self, count: i32, is_plain: bool) -> u32 {
        let mut found = 0u32;
        let mut offset = 0;
        while offset < count {
            let block = self.grid.blocks[(self.start + offset) as u32 / GRID_BLOCK as u32];
            let mut bits = 0u32;
            for point in 0..GRID_BLOCK {
                let mut gap = self.centre;
                for k in 0..N { gap[k] = block[k][point] - self.centre[k]; }
                if !is_plain { gap = (self.grid.layout.period - gap.abs()).min(gap.abs()) * self.scale; }
                bits |= if gap.length_squared() <= self.limit { 1 << point } else { 0 };
            }
            found |= bits << offset;
            offset += GRID_BLOCK as i32;
        }
        found
    }
}
