// Copies. They see an element as `width` words or bytes, with a thread for each, so two shaders serve every type, and
// neighbouring threads touch neighbouring memory.

/// The target starts `shortfall` elements before `out_start`.
fn copy_run<T>(out: &mut Array<T>, from: &Array<T>, out_start: i32, from_start: i32, width: i32, shortfall: i32) {
    out[out_start - shortfall * width + tid()] = from[from_start + tid()];
}

/// Copies a block of that shape between arrays with strides of their own. A stride of 0 repeats the source.
fn copy_block<T, const N: usize>(
    out: &mut Array<T>,
    from: &Array<T>,
    out_start: i32,
    from_start: i32,
    [shape, out_strides, from_strides]: [[i32; N]; 3],
) {
    let mut target = out_start;
    let mut source = from_start;
    let mut rest = tid();
    for axis in (1..N).rev() {
        let index = rest % shape[axis];
        rest /= shape[axis];
        target += index * out_strides[axis];
        source += index * from_strides[axis];
    }
    out[target + rest * out_strides[0]] = from[source + rest * from_strides[0]];
}

fn gather_elements<T>(out: &mut Array<T>, from: &Array<T>, positions: &Array<i32>, width: i32, shortfall: i32) {
    let i = tid();
    if i < out.len() - shortfall * width {
        out[i] = from[positions[i / width] * width + i % width];
    }
}

/// Packs 32 elements of a mask into the bits of a word, and counts those that are true.
fn pack_mask(packed: &mut Array<u32>, counts: &mut Array<i32>, mask: &Array<bool>, shortfall: i32) {
    let first = 32 * tid();
    let mut bits = 0u32;
    for k in 0..(mask.len() - shortfall - first).min(32) {
        bits |= (mask[first + k] as u32) << k as u32;
    }
    packed[tid()] = bits;
    counts[tid()] = bits.count_ones() as i32;
}

/// Lists the positions at which a mask is true, with a thread for each of its elements. `ends` is the scan of the counts.
fn list_true(positions: &mut Array<i32>, packed: &Array<u32>, ends: &Array<i32>) {
    let i = tid();
    let from_here = packed[i >> 5] >> (i & 31) as u32;
    if from_here & 1 == 1 {
        positions[ends[i >> 5] - from_here.count_ones() as i32] = i;
    }
}
