//! Disjoint sets that many threads join at once.
//!
//! A member's link is twice its parent's index, plus 1 if the two are turned against each other. A parent has a lower
//! index than its child, so the root of a set is its first member however the threads ran.

/// A link straight to the root. Each member on the way skips its parent from now on.
fn find_root(links: &mut Array<i32>, member: i32) -> i32 {
    let mut found = member << 1;
    loop {
        let link = links[found >> 1];
        if link >> 1 == found >> 1 { break found; }
        let skipping = links[link >> 1] ^ (link & 1);
        links.atomic_min(found >> 1, skipping);
        found = skipping ^ (found & 1);
    }
}

/// It changes nothing if the two are in one set already.
fn join(links: &mut Array<i32>, a: i32, b: i32, are_opposed: bool) {
    loop {
        let first = find_root(links, a);
        let second = find_root(links, b);
        if first >> 1 == second >> 1 { break; }
        let later = first.max(second) >> 1;
        let link = first.min(second) & !1 | (first ^ second ^ are_opposed as i32) & 1;
        if links.atomic_compare_exchange(later, later << 1, link) == later << 1 { break; }
    }
}
