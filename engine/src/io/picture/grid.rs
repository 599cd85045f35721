//! Where the elements of a 2-D or 3-D array lie. In a grid's own coordinates, its nodes are at whole numbers from 0.

use glam::DVec3;

use crate::io::figure::box_corners;

/// How the user has placed a grid.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    /// Whether x is the first axis, rather than the last.
    pub is_xy: Option<bool>,
    pub origin: Option<DVec3>,
    pub spacing: Option<DVec3>,
}

#[derive(Clone, Copy)]
pub(crate) struct Grid {
    /// Along x, y and z.
    pub(super) nodes: [usize; 3],
    pub(super) rank: usize,
    pub(super) spacing: DVec3,
    /// Whether an image of it looks as the array prints, with y running down.
    pub(super) is_as_printed: bool,
    origin: DVec3,
    is_xy: bool,
}

impl Grid {
    pub fn new(shape: &[usize], placement: Placement) -> Grid {
        let is_xy = placement.is_xy == Some(true);
        let mut nodes = [1; 3];
        nodes[..shape.len()].copy_from_slice(shape);
        if !is_xy {
            nodes[..shape.len()].reverse();
        }
        let mut origin = placement.origin.unwrap_or(DVec3::ZERO);
        if shape.len() == 2 {
            origin.z = 0.0;
        }
        Grid {
            nodes,
            rank: shape.len(),
            spacing: placement.spacing.unwrap_or(DVec3::ONE),
            is_as_printed: !is_xy && placement.origin.is_none() && placement.spacing.is_none(),
            origin,
            is_xy,
        }
    }

    /// Converts a position along each axis of the array to the grid's own coordinates.
    pub fn coordinates(&self, indices: &[f64]) -> DVec3 {
        let mut coordinates = [0.0; 3];
        coordinates[..self.rank].copy_from_slice(indices);
        if !self.is_xy {
            coordinates[..self.rank].reverse();
        }
        coordinates.into()
    }

    pub(super) fn len(&self) -> usize {
        self.nodes.iter().product()
    }

    pub(super) fn index(&self, [x, y, z]: [usize; 3]) -> usize {
        let [across, up, deep] = self.nodes;
        if self.is_xy { (x * up + y) * deep + z } else { (z * up + y) * across + x }
    }

    pub(super) fn last_node(&self) -> DVec3 {
        self.nodes.map(|count| count.saturating_sub(1) as f64).into()
    }

    pub(super) fn to_world(self, at: DVec3) -> DVec3 {
        self.origin + at * self.spacing
    }

    pub(super) fn to_own(self, point: DVec3) -> DVec3 {
        (point - self.origin) / self.spacing
    }

    /// The box of its nodes, widened by `margin` nodes each way, in its own coordinates.
    pub(super) fn corners(&self, margin: f64) -> [DVec3; 8] {
        let margin = DVec3::new(margin, margin, if self.rank == 3 { margin } else { 0.0 });
        box_corners(-margin, self.last_node() + margin)
    }

    /// The elements around a position, with their weights in a linear interpolation. The grid must not be empty.
    pub(super) fn weights(&self, at: DVec3) -> impl Iterator<Item = (usize, f64)> {
        let at = at.max(DVec3::ZERO).min(self.last_node());
        let first = at.to_array().map(|coordinate| coordinate as usize);
        let beyond = at - DVec3::from(first.map(|node| node as f64));
        (0..1 << self.rank).filter_map(move |corner: usize| {
            let steps = [corner & 1, corner >> 1 & 1, corner >> 2];
            let share = |axis: usize| if steps[axis] == 1 { beyond[axis] } else { 1.0 - beyond[axis] };
            let weight = share(0) * share(1) * share(2);
            // A NaN with zero weight must not propagate.
            (weight > 0.0).then(|| (self.index([0, 1, 2].map(|axis| first[axis] + steps[axis])), weight))
        })
    }

    /// The polygon in which a plane of the world cuts the box of its nodes, in its own coordinates.
    pub(super) fn section(&self, normal: DVec3, through: Option<DVec3>) -> Vec<DVec3> {
        let Some(normal) = direction(normal * self.spacing) else { return Vec::new() };
        let through = through.map_or(self.last_node() / 2.0, |point| self.to_own(point));
        let corners = self.corners(0.0);
        // A plane that is meant to lie on a face must not miss it by rounding.
        let heights =
            corners.map(|corner| (corner - through).dot(normal)).map(|it| if it.abs() < 1e-4 { 0.0 } else { it });
        let mut polygon: Vec<DVec3> = (0..8).filter(|&at| heights[at] == 0.0).map(|at| corners[at]).collect();
        for [from, to] in BOX_EDGES.map(|edge| edge.map(|corner| corner as usize)) {
            if heights[from] * heights[to] < 0.0 {
                polygon.push(corners[from].lerp(corners[to], heights[from] / (heights[from] - heights[to])));
            }
        }
        let middle = polygon.iter().sum::<DVec3>() / polygon.len() as f64;
        let (right, up) = normal.any_orthonormal_pair();
        let angle = |point: &DVec3| (point - middle).dot(up).atan2((point - middle).dot(right));
        polygon.sort_by(|a, b| angle(a).total_cmp(&angle(b)));
        polygon
    }
}

/// The pairs of [`box_corners`] that an edge joins.
pub(super) const BOX_EDGES: [[u32; 2]; 12] =
    [[0, 1], [1, 3], [3, 2], [2, 0], [4, 5], [5, 7], [7, 6], [6, 4], [0, 4], [1, 5], [2, 6], [3, 7]];

/// Normalises a vector of any size, even if its length would overflow.
pub(super) fn direction(vector: DVec3) -> Option<DVec3> {
    (vector / vector.abs().max_element()).try_normalize()
}
