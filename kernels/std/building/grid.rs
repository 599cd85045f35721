//! Fills in a `HashGrid`, around a stable sort of the points by bucket.

use super::layout::wrapped;

/// A thread for each point. A NaN counts as lying in the cell 0.
fn find_bucket<T: Float, const N: usize>(buckets: &mut Array<u32>, points: &Array<Vector<T, N>>, layout: GridLayout<T, N>) {
    let point = wrapped(points[tid()], layout.period);
    let mut bucket = 0;
    for k in 0..N {
        let cell = if point[k].is_nan() { 0 } else { layout.cell(k, point[k]) };
        bucket += cell.rem_euclid(layout.buckets[k]) * layout.stride(k);
    }
    buckets[tid()] = bucket as u32;
}

/// A thread for each bucket that there may be, and one more. That is more than there are points.
fn fill_grid<T: Float, const N: usize>(
    table: &mut Array<i32>,
    blocks: &mut Array<[[T; 4]; N]>,
    sorted_buckets: &Array<u32>,
    order: &Array<i32>,
    points: &Array<Vector<T, N>>,
    layout: GridLayout<T, N>,
) {
    let i = tid();
    if i <= layout.stride(N) { table[layout.points + i] = count_below(sorted_buckets, i as u32); }
    if i < layout.points { table[i] = order[i]; }
    if i >> 2 < blocks.len() {
        // The last point also fills what is left of the last block.
        let point = wrapped(points[order[i.min(layout.points - 1)]], layout.period);
        for k in 0..N { blocks[i >> 2][k][i & 3] = point[k]; }
    }
}

fn count_below(sorted: &Array<u32>, key: u32) -> i32 {
    let mut low = 0;
    let mut high = sorted.len();
    while low < high {
        let middle = low + ((high - low) >> 1);
        if sorted[middle] < key { low = middle + 1; } else { high = middle; }
    }
    low
}
