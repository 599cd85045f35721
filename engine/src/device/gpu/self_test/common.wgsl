// What the checks share, and those that need no optional feature. Each check returns whether the driver passes it.

struct Report {
    zero: u32,
    failed: atomic<u32>,
    finished: atomic<u32>,
}
@group(0) @binding(0) var<storage, read_write> report: Report;

var<private> member: u32;
// The driver cannot know that this is 0, so it must compute the checks when they run.
var<private> zero: u32;

fn opaque_f32(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ zero);
}

// A driver that assumes that there are no NaNs inverts comparisons, merges them, or turns a selection into `min`. Each
// line has a NaN of its own, so that no two share a comparison.
fn nan_comparisons() -> bool {
    let one = opaque_f32(1.0f);
    let infinity = bitcast<f32>(0x7f800000u ^ zero);
    let a = bitcast<f32>(0x7fc00001u ^ zero);
    let b = bitcast<f32>(0x7fc00002u ^ zero);
    let c = bitcast<f32>(0x7fc00003u ^ zero);
    let d = bitcast<f32>(0x7fc00004u ^ zero);
    let computed = infinity - opaque_f32(infinity);
    let plain = u32(a < one) + 2u * u32(one <= a) + 4u * u32(a == one);
    let inverted = u32(!(b < one)) + 2u * u32(!(one <= b)) + 4u * u32(!(b == one));
    let merged = (c < one) | (one <= c) | (abs(computed) <= infinity);
    let selected = select(d, one, one < d);
    return ((plain ^ zero) == 0u) & ((inverted ^ zero) == 7u) & !merged
        & ((bitcast<u32>(opaque_f32(selected)) & 0x7fffffffu) > 0x7f800000u)
        & ((bitcast<u32>(computed) & 0x7fffffffu) > 0x7f800000u);
}

// One thread takes 66,000 steps of a hash, which no compiler replaces by a formula.
fn long_loops() -> bool {
    var state = zero;
    for (var left = select(0u, 66000u, member == 0u); left > zero; left -= 1u) {
        state = (state ^ (state >> 15u)) * 1664525u + 1013904223u;
    }
    return (member != 0u) | (state == 3201770039u);
}
