//! The shape of a mesh's tree of boxes: four children to a node, and one triangle to a leaf.

use glam::DVec3;

use super::Crew;

/// `MESH_DEPTH` in the built-ins.
const MOST_LEVELS: u32 = 16;
const BINS: usize = 16;

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub low: DVec3,
    pub high: DVec3,
}

impl Bounds {
    pub const EMPTY: Bounds = Bounds { low: DVec3::INFINITY, high: DVec3::NEG_INFINITY };

    pub fn union(self, other: Bounds) -> Bounds {
        Bounds { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// In proportion to the chance that a query meets it.
    pub fn half_area(self) -> f64 {
        let size = (self.high - self.low).max(DVec3::ZERO);
        size.x * size.y + size.y * size.z + size.z * size.x
    }
}

#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub bounds: Bounds,
    pub triangle: i32,
}

impl Leaf {
    fn centre(&self) -> DVec3 {
        self.bounds.low * 0.5 + self.bounds.high * 0.5
    }
}

pub(super) struct Tree {
    /// `MeshNode::child` of each node, level by level from the root.
    pub levels: Vec<Vec<[i32; 4]>>,
    /// How loosely its boxes fitted when it was built.
    pub slack: f64,
}

impl Tree {
    pub fn build<'a>(crew: &Crew, leaves: &'a mut [Leaf]) -> Tree {
        let (mut levels, mut groups, mut nodes) = (Vec::new(), vec![leaves], 1);
        while !groups.is_empty() {
            let room_below = 4_u64.pow(MOST_LEVELS - 1 - levels.len() as u32);
            let divided = crew.map(std::mem::take(&mut groups), |group| divide(group, room_below));
            let mut child = |part: &'a mut [Leaf]| match part {
                [] => 0,
                [leaf] => !leaf.triangle,
                group => {
                    groups.push(group);
                    nodes += 1;
                    nodes - 1
                }
            };
            levels.push(divided.into_iter().map(|parts| parts.map(&mut child)).collect());
        }
        Tree { levels, slack: 0.0 }
    }

    pub fn node_count(&self) -> usize {
        self.levels.iter().map(Vec::len).sum()
    }
}

/// Into the children of one node, none of which may have more than `room` leaves.
fn divide(group: &mut [Leaf], room: u64) -> [&mut [Leaf]; 4] {
    if group.len() <= 4 {
        let mut singles = group.chunks_mut(1);
        return std::array::from_fn(|_| singles.next().unwrap_or_default());
    }
    let must_halve = group.len() as u64 > room;
    let mut parts = [group, &mut [], &mut [], &mut []];
    for free in 1..4 {
        let Some(largest) = (0..free).max_by_key(|&k| parts[k].len()).filter(|&k| parts[k].len() > 4) else { break };
        let part = std::mem::take(&mut parts[largest]);
        let cut = split(part, must_halve);
        (parts[largest], parts[free]) = part.split_at_mut(cut);
    }
    parts
}

/// Reorders the leaves along their longest axis, and says where to cut them.
fn split(leaves: &mut [Leaf], must_halve: bool) -> usize {
    let finite = leaves.iter().map(Leaf::centre).filter(|centre| centre.is_finite());
    let centres = finite.fold(Bounds::EMPTY, |bounds, centre| bounds.union(Bounds { low: centre, high: centre }));
    let axis = (centres.high - centres.low).max_position();
    let scale = BINS as f64 / (centres.high[axis] - centres.low[axis]);
    let bin = |leaf: &Leaf| (((leaf.centre()[axis] - centres.low[axis]) * scale) as usize).min(BINS - 1);
    if let Some(first_right) = (!must_halve && leaves.len() > 16).then(|| cheapest_cut(leaves, bin)).flatten() {
        let mut cut = 0;
        for position in 0..leaves.len() {
            if bin(&leaves[position]) < first_right {
                leaves.swap(cut, position);
                cut += 1;
            }
        }
        return cut;
    }
    // A multiple of four fills the lowest nodes.
    let cut = leaves.len().div_ceil(8) * 4;
    leaves.select_nth_unstable_by(cut, |a, b| a.centre()[axis].total_cmp(&b.centre()[axis]));
    cut
}

/// The first bin on the far side of the cut that the surface area heuristic prefers, if any cut has two sides.
fn cheapest_cut(leaves: &[Leaf], bin: impl Fn(&Leaf) -> usize) -> Option<usize> {
    let join = |a: (Bounds, usize), b: (Bounds, usize)| (a.0.union(b.0), a.1 + b.1);
    let mut bins = [(Bounds::EMPTY, 0); BINS];
    for leaf in leaves {
        let held = &mut bins[bin(leaf)];
        *held = join(*held, (leaf.bounds, 1));
    }
    let (mut up_to, mut from) = (bins, bins);
    for k in 1..BINS {
        up_to[k] = join(up_to[k - 1], bins[k]);
        from[BINS - 1 - k] = join(from[BINS - k], bins[BINS - 1 - k]);
    }
    let cost =
        |k: usize| [up_to[k - 1], from[k]].iter().map(|(bounds, count)| bounds.half_area() * *count as f64).sum();
    let cuts = (1..BINS).filter(|&k| up_to[k - 1].1 > 0 && from[k].1 > 0);
    cuts.map(|k| (k, cost(k))).min_by(|a, b| f64::total_cmp(&a.1, &b.1)).map(|(k, _)| k)
}
