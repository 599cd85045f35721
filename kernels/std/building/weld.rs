//! Merges the points of a mesh that lie at the same position. The first of them stands for all, as their vertex.

/// In a hash table, or in place of a link.
const NONE: i32 = -1;

/// A thread for each slot of a hash table.
fn clear_slot(table: &mut Array<i32>) { table[tid()] = NONE; }

/// A permutation of the `u32`s that leaves no pattern in any of their bits.
fn scrambled(mut word: u32) -> u32 {
    word = (word ^ word >> 16) * 0x85eb_ca6b;
    word = (word ^ word >> 13) * 0xc2b2_ae35;
    word ^ word >> 16
}

/// Puts an index into a table of indices, whose length is a power of two, unless that has one which `is_alike`. Gives the
/// slot of the one or the other, and whether it was free.
fn claim_slot(table: &mut Array<i32>, hash: u32, index: i32, is_alike: impl Fn(i32) -> bool) -> (i32, bool) {
    let mut slot = hash as i32 & (table.len() - 1);
    loop {
        let holder = table.atomic_compare_exchange(slot, NONE, index);
        if holder == NONE || is_alike(holder) { break (slot, holder == NONE); }
        slot = (slot + 1) & (table.len() - 1);
    }
}

/// A thread for each point. Afterwards its slot of the table holds its vertex. One that is not finite has no slot.
fn hash_point<T: Float>(slots: &mut Array<i32>, table: &mut Array<i32>, points: &Array<Vector<T, 3>>) {
    let index = tid();
    let mut slot = NONE;
    if points[index].is_finite() {
        let own = position_bits(points[index]);
        let mut hash = 0u32;
        for k in 0..3 { hash = scrambled(scrambled(hash ^ own[k] as u32) ^ (own[k] >> 16 >> 16) as u32); }
        slot = claim_slot(table, hash, index, |other| position_bits(points[other]) == own).0;
        table.atomic_min(slot, index);
    }
    slots[index] = slot;
}

/// They are equal for equal finite points, whatever the signs of their zeros.
fn position_bits<T: Float>(point: Vector<T, 3>) -> [T::Bits; 3] {
    let mut bits = [T::ZERO.to_bits(); 3];
    for k in 0..3 { if point[k].to_bits() << 1 != 0 { bits[k] = point[k].to_bits(); } }
    bits
}

/// A thread for each triangle. One without three different vertices is absent. The boundary depends on nothing else, so
/// it stands unless this changes something.
fn weld_triangle(
    welded: &mut Array<IVec3>,
    has_changed: &mut Array<i32>,
    triangles: &Array<IVec3>,
    slots: &Array<i32>,
    table: &Array<i32>,
) {
    let mut vertices = IVec3::splat(NONE);
    for k in 0..3 {
        let slot = slots[triangles[tid()][k]];
        if slot != NONE { vertices[k] = table[slot]; }
    }
    if vertices.min_element() == NONE || vertices.cmpeq(vertices.yzx()).any() { vertices = IVec3::splat(NONE); }
    if welded[tid()] != vertices {
        welded[tid()] = vertices;
        has_changed[0] = 1;
    }
}
