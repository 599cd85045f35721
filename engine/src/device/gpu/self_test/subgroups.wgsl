// WORKGROUP is the number of threads, and FLOAT the widest float.

var<workgroup> seats: array<u32, WORKGROUP>;

// Vulkan does not promise that subgroups are full. They are if each thread has a seat of its own in the workgroup.
fn subgroups(subgroup: u32, lane: u32, size: u32) -> bool {
    let seat = subgroup * size + lane;
    let is_inside = (size >= 4u) & (size <= WORKGROUP) & (countOneBits(size) == 1u) & (lane < size) & (seat < WORKGROUP);
    seats[seat % WORKGROUP] = member;
    workgroupBarrier();
    let voters = countOneBits(subgroupBallot(zero == 0u));
    // Sums that threads share are combined among the lanes that have taken a branch.
    var branch_agrees = true;
    if (lane ^ zero) % 2u == 1u {
        branch_agrees = subgroupAll(lane % 2u == 1u)
            & (subgroupBroadcastFirst(lane) == 1u)
            & (subgroupAdd(FLOAT(lane)) == FLOAT(size * size / 4u));
    }
    return is_inside
        & branch_agrees
        & (seats[seat % WORKGROUP] == member)
        & (subgroupShuffleXor(member, 1u) == seats[(seat ^ 1u) % WORKGROUP])
        & (subgroupShuffleXor(member, size / 2u) == seats[(seat ^ (size / 2u)) % WORKGROUP])
        & (subgroupShuffle(member, (lane + 3u) % size) == seats[(seat - lane + (lane + 3u) % size) % WORKGROUP])
        & (subgroupAdd(lane) == size * (size - 1u) / 2u)
        & (voters.x + voters.y + voters.z + voters.w == size);
}
