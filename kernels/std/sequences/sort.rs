// A stable merge sort. A key is a `u32`, or a `[u32; 2]` with the low word first.

/// Makes keys that rise as the scalars with these bits do. Floats are in the order of `total_cmp`.
fn keys_of<T>(keys: &mut Array<u32>, bits: &Array<T>, is_signed: bool, is_float: bool) {
    let value = bits[tid()];
    let sign = T::ONE << (T::BITS - 1);
    let flipped = if is_float && value >= sign { !value } else if is_signed { value ^ sign } else { value };
    keys[tid()] = flipped as u32;
}

fn wide_keys_of(keys: &mut Array<[u32; 2]>, bits: &Array<[u32; 2]>, is_signed: bool, is_float: bool) {
    let [low, high] = bits[tid()];
    let sign = 1u32 << 31;
    keys[tid()] = if is_float && high >= sign { [!low, !high] } else if is_signed { [low, high ^ sign] } else { [low, high] };
}

fn precedes(a: u32, b: u32, wins_ties: bool) -> bool { (a < b) | ((a == b) & wins_ties) }

fn precedes(a: [u32; 2], b: [u32; 2], wins_ties: bool) -> bool { precedes(a[1], b[1], precedes(a[0], b[0], wins_ties)) }

/// Merges each `ways` sorted runs of `run` keys into one. A thread finds the place of one key, by counting those that
/// precede it in each of the other runs. Neighbouring threads have close keys, so their searches load the same memory,
/// and they store close together.
///
/// `order` says where each key came from. Runs of one key have not moved yet, and it is not read.
fn merge_runs<K>(
    merged_keys: &mut Array<K>,
    merged_order: &mut Array<i32>,
    keys: &Array<K>,
    order: &Array<i32>,
    len: i32,
    run: i32,
    ways: i32,
    is_wanted: i32,
) {
    if is_wanted == 0 { return; }
    let i = tid();
    let key = keys[i];
    let own = i / run;
    let first = own - own % ways;
    let runs = (len - 1) / run + 1;
    let mut place = first * run + i % run;
    for other in first..first + ways.min(runs - first) {
        let start = other * run;
        let mut low = 0;
        let mut high = if other == own { 0 } else { run.min(len - start) };
        while low < high {
            let middle = low + ((high - low) >> 1);
            if precedes(keys[start + middle], key, other < own) { low = middle + 1; } else { high = middle; }
        }
        place += low;
    }
    merged_keys[place] = key;
    merged_order[place] = if run == 1 { i } else { order[i] };
}
