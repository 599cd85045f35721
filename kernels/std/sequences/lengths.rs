// Lengths that only the device knows. Such an array has `shortfall` elements fewer than it is said to have.

fn store_shortfall(shortfall: &mut Array<i32>, ends: &Array<i32>, last: i32, len: i32) {
    shortfall[0] = len - ends[last];
}

/// `out` has two or three elements.
fn store_length(out: &mut Array<i32>, len: i32, shortfall: i32, block: i32, second: i32, third: i32) {
    out[0] = if len == shortfall { 0 } else { (len - shortfall - 1) / block + 1 };
    out[1] = second;
    if out.len() > 2 { out[2] = third; }
}

fn require_elements(len: i32, shortfall: i32) {
    if len == shortfall {
        panic!("there is nothing to compare in an array of shape [0]");
    }
}
