//! Nearest neighbours

impl<T: Float, const N: usize> HashGrid<T, N> {
    /// For `for j in near.nearest(p, k)`: the `i32` indices of the `k` points nearest to `p`, or of all if there are fewer.
    /// The nearest comes first, and the lower index in a tie.
    pub fn nearest<I: Integer>(&self, p: Vector<T, N>, k: I) -> NearestPoints<T, N> { self.nearest_within(p, k, T::MAX) }

    /// The same, among the points that are at most `max_distance` from `p`.
    pub fn nearest_within<I: Integer>(&self, p: Vector<T, N>, k: I, max_distance: T) -> NearestPoints<T, N> {
        let layout = self.layout;
        let centre = self.wrapped(p);
        let low = layout.origin + layout.first_cell / layout.cells_per_unit;
        let high = layout.origin + (layout.last_cell + 1.0) / layout.cells_per_unit;
        let is_query = p.is_finite() & (k > 0) & (max_distance >= 0.0);
        NearestPoints::<T, N> {
            grid: self,
            centre,
            max_distance: max_distance.lesser(T::MAX).frozen(),
            outside: length_of_any_size((low - centre).max(centre - high).max(Vector::<T, N>::ZERO)).frozen(),
            reach: layout.cells_per_unit.min_element().recip().frozen(),
            left: if k as f32 >= i32::MAX as f32 { i32::MAX } else { k as i32 },
            list: Shortlist::<Ranked<T>>::starting_after(Ranked::<T>::BEFORE_ALL, is_query),
        }
    }
}

/// Searches ever larger balls, until one holds a whole batch.
struct NearestPoints<T, const N: usize> {
    grid: HashGrid<T, N>,
    centre: Vector<T, N>,
    max_distance: T,
    /// The ball's radius is the sum of these two: the distance to the nearest cell, and a length that grows.
    outside: T,
    reach: T,
    /// How many points are still wanted.
    left: i32,
    list: Shortlist<Ranked<T>>,
}

impl<T: Float, const N: usize> NearestPoints<T, N> {
    fn empty_batch(self) -> [Ranked<T>; RANKED_BATCH] { [Ranked::<T>::ZERO; RANKED_BATCH] }

    fn has_batch(self) -> bool { self.list.is_full() & (self.left > 0) }

    fn load_batch(&mut self, batch: &mut [Ranked<T>; RANKED_BATCH]) {
        let layout = self.grid.layout;
        let cells = (layout.last_cell - layout.first_cell + 1.0) as Vector<i32, N>;
        loop {
            let radius = (self.outside + self.reach).lesser(self.max_distance);
            // The query rounds distances in its own way.
            let ball = self.grid.query(self.centre, (radius * (1.0 + 32.0 * T::EPSILON)).lesser(T::MAX));
            self.list.restart(self.left.min(RANKED_BATCH as i32), Ranked::<T>::beyond(radius));
            self.rank(ball, batch);
            if self.list.is_full() | !(radius < self.max_distance) { break; }
            // Once a ball takes in every bucket, a larger one costs no more.
            let is_whole = ball.size.cmpge(cells.min(layout.buckets)).all();
            let growth = if 4 * self.list.count < self.list.capacity { 2.0 } else { 1.375 };
            self.reach = if is_whole { T::MAX } else { self.reach * growth };
        }
        self.left -= self.list.count;
    }

    fn has_item(self) -> bool { self.list.has_item() }

    fn take_item(&mut self, batch: &mut [Ranked<T>; RANKED_BATCH]) -> i32 { self.list.take_item(batch).index }

    fn rank(&mut self, mut ball: Neighbours<T, N>, batch: &mut [Ranked<T>; RANKED_BATCH]) {
        while ball.has_batch() {
            ball.load_batch(&mut ());
            while ball.has_item() {
                let position = ball.take_position();
                let block = position as u32 / GRID_BLOCK as u32;
                let within = position as u32 % GRID_BLOCK as u32;
                let mut gap = self.centre;
                for k in 0..N { gap[k] = (self.grid.blocks[block][k][within] - self.centre[k]).abs(); }
                let distance = length_of_any_size(gap.min(self.grid.layout.period - gap)).frozen();
                let item = Ranked::<T> { distance, index: self.grid.table[position] };
                if self.list.wants(item) { self.list.insert(batch, item); }
            }
        }
    }
}

/// Even where its square would overflow or vanish.
fn length_of_any_size<T: Float, const N: usize>(vector: Vector<T, N>) -> T {
    let (scaled, scale) = vector.scaled_to_unit();
    scaled.length() * scale
}
