//! The topology of the tree of a `Mesh` or a `Bvh`: four children to a node, and one triangle or box to a leaf.

use glam::DVec3;

use super::hull::{BOX_MARGIN, Corners};
use super::{Real, ThreadPool};

/// `WAITING_ROWS` in the built-ins is derived from this.
const MOST_LEVELS: u32 = 16;
/// This leaves room for a tree to be unbalanced within `MOST_LEVELS`.
pub(super) const MOST_LEAVES: usize = 1 << 28;
/// A tree is rebuilt when its boxes have become this much looser.
pub(super) const MOST_LOOSENING: f64 = 1.5;
const BINS: usize = 16;
/// A group of more leaves than this is split among the threads.
const LARGEST_TASK: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub low: DVec3,
    pub high: DVec3,
}

impl Bounds {
    pub const EMPTY: Bounds = Bounds { low: DVec3::INFINITY, high: DVec3::NEG_INFINITY };

    /// With the margin of a hull, and as a kernel will see it. It is empty if the first coordinate is NaN.
    pub fn of_triangle<T: Real>(corners: &Corners<T>) -> Bounds {
        let [a, b, c] = corners.map(|corner| DVec3::from(corner.map(T::into)));
        if a.x.is_nan() {
            return Bounds::EMPTY;
        }
        let (low, high) = (a.min(b).min(c), a.max(b).max(c));
        let margin = BOX_MARGIN * T::EPSILON * high.max(-low).max_element();
        let [low, high] = [low - margin, high + margin].map(|corner| corner.map(|x| T::nearest(x).into()));
        Bounds { low, high }
    }

    pub fn union(self, other: Bounds) -> Bounds {
        Bounds { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Half the surface area, which is proportional to the chance that a query hits the box.
    fn half_area(self) -> f64 {
        let size = (self.high - self.low).max(DVec3::ZERO);
        size.x * size.y + size.y * size.z + size.z * size.x
    }
}

#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub bounds: Bounds,
    pub item: i32,
}

impl Leaf {
    fn centre(&self) -> DVec3 {
        self.bounds.low * 0.5 + self.bounds.high * 0.5
    }
}

/// A leaf for each triangle.
pub(super) fn leaves<T: Real>(triangles: &[Corners<T>]) -> Vec<Leaf> {
    triangles.iter().zip(0..).map(|(corners, item)| Leaf { bounds: Bounds::of_triangle(corners), item }).collect()
}

pub(super) struct Tree {
    /// The children of each node, as the kernels see them. Nodes are in depth-first order, so a subtree is contiguous.
    pub nodes: Vec<[i32; 4]>,
    /// How loosely its boxes fitted when it was built.
    pub slack: f64,
}

impl Tree {
    pub fn build(pool: &ThreadPool, leaves: &mut [Leaf]) -> Tree {
        let mut nodes = Vec::with_capacity(leaves.len() / 2);
        let room = 4_u64.pow(MOST_LEVELS - 1);
        if leaves.len() > LARGEST_TASK {
            let children = build_branches(pool, divide(leaves, room).into(), room / 4);
            add_parent(children.into_iter(), &mut nodes);
        } else {
            add_subtree(leaves, room, &mut nodes);
        }
        Tree { nodes, slack: 0.0 }
    }
}

/// Adds a subtree and returns its root's index. None of the root's children has more than `room` leaves.
fn add_subtree(group: &mut [Leaf], room: u64, nodes: &mut Vec<[i32; 4]>) -> i32 {
    let root = nodes.len();
    nodes.push([0; 4]);
    nodes[root] = divide(group, room).map(|part| add_child(part, room / 4, nodes));
    root as i32
}

/// Adds a child, and returns its entry in the parent: 0 for none, `!item` for a leaf, or a node's index.
fn add_child(group: &mut [Leaf], room: u64, nodes: &mut Vec<[i32; 4]>) -> i32 {
    match group {
        [] => 0,
        [leaf] => !leaf.item,
        group => add_subtree(group, room, nodes),
    }
}

/// A child that was built separately from its parent.
struct Branch {
    child: i32,
    /// The first is a stand-in for the parent, since the index 0 means no child.
    nodes: Vec<[i32; 4]>,
}

impl Branch {
    fn new(add_child: impl FnOnce(&mut Vec<[i32; 4]>) -> i32) -> Branch {
        let mut nodes = vec![[0; 4]];
        Branch { child: add_child(&mut nodes), nodes }
    }
}

/// Builds the groups of one level in parallel. Large ones are only divided, and their parts make the next level.
fn build_branches(pool: &ThreadPool, groups: Vec<&mut [Leaf]>, room: u64) -> Vec<Branch> {
    let outcomes = pool.map(groups, |group| match group.len() > LARGEST_TASK {
        true => (None, Some(divide(group, room))),
        false => (Some(Branch::new(|nodes| add_child(group, room, nodes))), None),
    });
    let (built, divided): (Vec<_>, Vec<_>) = outcomes.into_iter().unzip();
    let parts: Vec<_> = divided.into_iter().flatten().flatten().collect();
    let mut below = if parts.is_empty() { Vec::new() } else { build_branches(pool, parts, room / 4) }.into_iter();
    let mut join_four = || Branch::new(|nodes| add_parent(below.by_ref().take(4), nodes));
    built.into_iter().map(|branch| branch.unwrap_or_else(&mut join_four)).collect()
}

/// Adds a node and its four children, and returns its index.
fn add_parent(children: impl Iterator<Item = Branch>, nodes: &mut Vec<[i32; 4]>) -> i32 {
    let root = nodes.len();
    nodes.push([0; 4]);
    for (k, branch) in children.enumerate() {
        let shift = nodes.len() as i32 - 1;
        let moved = |child: i32| if child > 0 { child + shift } else { child };
        nodes.extend(branch.nodes[1..].iter().map(|children| children.map(moved)));
        nodes[root][k] = moved(branch.child);
    }
    root as i32
}

/// Divides leaves among the children of one node, none of which may have more than `room` leaves.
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

/// Partitions the leaves along their longest axis, and returns where to cut them.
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
    let mut up_to = bins;
    let mut from = bins;
    for k in 1..BINS {
        up_to[k] = join(up_to[k - 1], bins[k]);
        from[BINS - 1 - k] = join(from[BINS - k], bins[BINS - 1 - k]);
    }
    let cost =
        |k: usize| [up_to[k - 1], from[k]].iter().map(|(bounds, count)| bounds.half_area() * *count as f64).sum();
    let cuts = (1..BINS).filter(|&k| up_to[k - 1].1 > 0 && from[k].1 > 0);
    cuts.map(|k| (k, cost(k))).min_by(|a, b| f64::total_cmp(&a.1, &b.1)).map(|(k, _)| k)
}
