//! Chooses the cells of a grid.
//!
//! The cells decide the order of a query's points, which must be the same on every device. So this follows
//! engine/src/spatial/layout.rs rounding for rounding, and uses no operation that a GPU may round otherwise.

use super::bounds::finite_box;

const MOST_CELLS: i32 = 1 << 20;
const MOST_CUTS: i32 = 8;
const FARTHEST_CELL: i32 = 1 << 29;

/// What a sample of the points shows.
struct Survey<T, const N: usize> {
    /// Along each axis: the least coordinate that is no outlier, the median, and the greatest.
    low: Vector<T, N>,
    middle: Vector<T, N>,
    high: Vector<T, N>,
    size: i32,
}

/// `cell` in the points' scalar, if the GPU has computed it.
fn check_cell<T: Float, S: Float>(checked: &mut Array<T>, cell: S) {
    if !(cell.is_finite() && cell > 0.0) { panic!("`cell` must be positive and finite, and it is {}", cell); }
    checked[0] = cell.greater(1e-30).lesser(1e30) as T;
}

/// The same for a `period` of one length for all axes.
fn check_period<T: Float, S: Float, const N: usize>(checked: &mut Array<Vector<T, N>>, period: S) {
    if period.is_nan() || period <= 0.0 { panic!("`period` must be positive, and it is {}", period); }
    checked[0] = Vector::<T, N>::splat(period.greater(1e-30) as T);
}

fn check_periods<T: Float, S: Float, const N: usize>(checked: &mut Array<Vector<T, N>>, period: Vector<S, N>) {
    if period.is_nan() || period.min_element() <= 0.0 { panic!("`period` must be positive, and it is {}", period); }
    checked[0] = period.max(Vector::<S, N>::splat(1e-30)) as Vector<T, N>;
}

/// A thread for each draw. One that misses the points, or hits one that is not finite, leaves NaN.
fn draw_sample<T: Float, const N: usize>(
    sample: &mut Array<Vector<T, N>>,
    survey: &mut Array<Survey<T, N>>,
    companions: &mut Array<i32>,
    points: &Array<Vector<T, N>>,
    period: Vector<T, N>,
) {
    let draw = tid();
    if draw == 0 { survey[0] = Survey::<T, N>::ZERO; }
    if draw < companions.len() { companions[draw] = 0; }
    if draw >= sample.len() { return; }
    let pick = shuffled(draw as u32, (points.len() as u32).next_power_of_two());
    let mut point = Vector::<T, N>::NAN;
    if pick < points.len() as u32 && points[pick].is_finite() { point = wrapped(points[pick], period); }
    sample[draw] = point;
}

/// A permutation of the numbers below `size`, which is a power of two.
fn shuffled(mut number: u32, size: u32) -> u32 {
    for _ in 0..3 {
        number = (number * 0x9e37_79b1 + 0x7f4a_7c15) & (size - 1);
        number ^= number >> (size.trailing_zeros() / 2 + 1);
    }
    number
}

/// The image of a point within the first period. A coordinate that is not finite has none.
fn wrapped<T: Float, const N: usize>(mut point: Vector<T, N>, period: Vector<T, N>) -> Vector<T, N> {
    let mut axis = 0;
    // A remainder takes much code, which this loop holds once.
    while axis < N {
        let x = point[axis];
        if period[axis].is_finite() && (x < 0.0 || x >= period[axis]) {
            point[axis] = if x.is_finite() { x.rem_euclid(period[axis]) } else { T::NAN };
        }
        axis += 1;
    }
    point
}

/// Each point of the sample is compared with all the others. That gives its rank along each axis, and how often the cells
/// must double before it shares one. `companions` counts the points for each number of doublings.
fn study_sample<T: Float, const N: usize>(
    survey: &mut Array<Survey<T, N>>,
    companions: &mut Array<i32>,
    sample: &Array<Vector<T, N>>,
    bounds: &Array<Vector<T, N>>,
    cell: T,
    period: Vector<T, N>,
    budget: i32,
) {
    let own = sample[tid()];
    let scale = rounded_quotient(1.0, cell);
    if own.is_nan() || is_plain(cell_counts(finite_box(bounds), period, scale), budget) { return; }
    let mut size = 0;
    let mut rank = Vector::<i32, N>::ZERO;
    // It starts one past the largest cell. `finer` is the scale after one doubling fewer.
    let mut doublings = 1;
    let mut finer = scale;
    let mut largest = cell;
    while largest < 1e30 {
        largest *= 2.0;
        finer *= 0.5;
        doublings += 1;
    }
    for index in 0..sample.len() {
        let other = sample[index];
        if other.is_nan() { continue; }
        size += 1;
        for k in 0..N { rank[k] += ((other[k] < own[k]) | ((other[k] == own[k]) & (index < tid()))) as i32; }
        while (index != tid()) & (doublings > 0) & share_a_cell(own, other, finer) {
            finer *= 2.0;
            doublings -= 1;
        }
    }
    companions[doublings] += 1;
    let trimmed = size / 100;
    if rank.x == 0 { survey[0].size = size; }
    for k in 0..N {
        if rank[k] == trimmed { survey[0].low[k] = own[k]; }
        if rank[k] == size / 2 { survey[0].middle[k] = own[k]; }
        if rank[k] == size - 1 - trimmed { survey[0].high[k] = own[k]; }
    }
}

fn share_a_cell<T: Float, const N: usize>(a: Vector<T, N>, b: Vector<T, N>, scale: T) -> bool {
    (a * scale).is_finite() & ((a * scale).trunc() == (b * scale).trunc())
}

/// One thread. `scale` is the number of cells to a unit of length.
fn choose_layout<T: Float, const N: usize>(
    layout: &mut Array<GridLayout<T, N>>,
    bounds: &Array<Vector<T, N>>,
    survey: &Array<Survey<T, N>>,
    companions: &Array<i32>,
    mut cell: T,
    period: Vector<T, N>,
    budget: i32,
    points: i32,
) {
    let whole = finite_box(bounds);
    let mut scale = rounded_quotient(1.0, cell);
    let mut usual = whole;
    let mut middle = whole[0];
    if !is_plain(cell_counts(whole, period, scale), budget) {
        let found = survey[0];
        let most_crowded = found.size * found.size / points.max(1);
        let mut doublings = 1;
        let mut crowded = companions[0] + companions[1];
        while room_for(cell_counts([found.low, found.high], period, scale), budget) == 0 && cell < 1e30 && crowded <= most_crowded {
            cell *= 2.0;
            scale *= 0.5;
            doublings += 1;
            crowded += companions[doublings];
        }
        if !is_plain(cell_counts(whole, period, scale), budget) {
            usual = [found.low, found.high];
            middle = found.middle;
        }
    }
    let uncut = cell_counts(usual, period, scale);
    let cuts = room_for(uncut, points.min(budget)).min(MOST_CELLS / (uncut.x + 1)).clamp(1, MOST_CUTS);
    let cells = uncut.with_x(cell_counts(usual, period, scale * cuts as T).x);
    let buckets = within_budget(cells, budget);

    let farthest = FARTHEST_CELL as T;
    let mut chosen = GridLayout::<T, N> { period, buckets, points, ..GridLayout::<T, N>::ZERO };
    for k in 0..N {
        if period[k].is_finite() {
            chosen.cells_per_unit[k] = rounded_quotient((cells[k] / buckets[k] * buckets[k]) as T, period[k]);
            chosen.first_cell[k] = -farthest;
            chosen.last_cell[k] = farthest;
        } else {
            let parts = if k == 0 { cuts } else { 1 };
            let cells_per_unit = scale * parts as T;
            let origin = usual[0][k].greater(middle[k] - ((buckets[k] + parts - 1) / parts) as T * cell);
            let cell_of = |x: T| ((x - origin) * cells_per_unit).floor().greater(-farthest).lesser(farthest);
            chosen.origin[k] = origin;
            chosen.cells_per_unit[k] = cells_per_unit;
            chosen.first_cell[k] = cell_of(whole[0][k]);
            chosen.last_cell[k] = cell_of(whole[1][k]);
        }
    }
    layout[0] = chosen;
}

/// The cells that span a box, or the period along an axis that has one.
fn cell_counts<T: Float, const N: usize>([low, high]: [Vector<T, N>; 2], period: Vector<T, N>, scale: T) -> Vector<i32, N> {
    let mut counts = Vector::<i32, N>::ZERO;
    for k in 0..N {
        let count = if period[k].is_finite() { period[k] * scale } else { ((high[k] - low[k]) * scale).floor() + 1.0 };
        counts[k] = count.greater(1.0).lesser(MOST_CELLS as T) as i32;
    }
    counts
}

/// How many times the budget holds that many cells.
fn room_for<const N: usize>(cells: Vector<i32, N>, mut budget: i32) -> i32 {
    for k in 0..N { budget /= cells[k]; }
    budget
}

/// Whether each cell can have a bucket of its own.
fn is_plain<const N: usize>(cells: Vector<i32, N>, budget: i32) -> bool {
    (room_for(cells, budget) > 0) & (cells.max_element() < MOST_CELLS)
}

/// Shortens the longest axes until the table is within the budget.
fn within_budget<const N: usize>(cells: Vector<i32, N>, mut budget: i32) -> Vector<i32, N> {
    if room_for(cells, budget) > 0 { return cells; }
    let mut buckets = cells;
    let mut waiting = cells;
    for done in 0..N {
        let axis = waiting.min_position();
        let most = if done == N - 1 { budget } else { root(budget, N - done) - 1 };
        let length = cells[axis].min(most).max(1);
        buckets[axis] = length;
        waiting[axis] = i32::MAX;
        budget /= length;
    }
    buckets
}

/// Of degree 2 or 3, rounded down.
fn root(number: i32, degree: i32) -> i32 {
    let mut found = 0;
    let mut bit = 1 << 15;
    while bit > 0 {
        let trial = found + bit;
        let mut rest = number;
        for _ in 0..degree { rest /= trial; }
        if rest > 0 { found = trial; }
        bit >>= 1;
    }
    found
}

/// `a / b` as IEEE 754 rounds it, by long division. All three must be positive and normal.
fn rounded_quotient<T: Float>(a: T, b: T) -> T {
    let leading_one = T::MIN_POSITIVE.to_bits();
    let exponent = |x: T| x.to_bits() & T::INFINITY.to_bits();
    let significand = |x: T| x.to_bits() - exponent(x) + leading_one;
    let mut rest = significand(a);
    // The quotient's leading one will add to this.
    let mut result = exponent(a) - exponent(b) + T::ONE.to_bits() - leading_one;
    if rest < significand(b) {
        rest <<= 1;
        result -= leading_one;
    }
    let mut bit = leading_one;
    while bit != 0 {
        if rest >= significand(b) {
            rest -= significand(b);
            result += bit;
        }
        rest <<= 1;
        bit >>= 1;
    }
    // A quotient never lies halfway between two floats.
    T::from_bits(result + (rest >= significand(b)) as T::Bits)
}
