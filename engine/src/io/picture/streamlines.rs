//! Curves that follow a vector field. Without seeds they are evenly spaced, by the method of Jobard and Lefer.
//!
//! They are traced in a box that has the grid's proportions, and whose longest side is 1.

use std::collections::VecDeque;

use glam::{DVec3, USizeVec3};

use super::grid::{Grid, direction};

/// At a density of 1, about this many lines lie side by side along the longest side, in 2-D and in 3-D.
const LINES_ACROSS: [f64; 2] = [24.0, 5.0];

/// The steps that a line takes to cover the distance between lines.
const STEPS_PER_GAP: usize = 8;

/// The step of a line from a seed.
const SEEDED_STEP: f64 = 1.0 / 250.0;

/// The maximum number of steps in each direction from the start.
const MAX_STEPS: usize = 1500;

pub(crate) const MAX_SEEDS: usize = 2000;

struct Field<'a> {
    grid: &'a Grid,
    vectors: &'a [DVec3],
    /// The distance between nodes in the box.
    spacing: DVec3,
    size: DVec3,
}

/// Lines that run with the field, in the grid's own coordinates. The seeds are in the world's.
pub(super) fn trace(grid: &Grid, vectors: &[DVec3], seeds: Option<&[DVec3]>, density: f64) -> Vec<Vec<DVec3>> {
    let spacing = grid.spacing.abs() / (grid.spacing.abs() * grid.last_node()).max_element();
    if grid.len() == 0 || !spacing.is_finite() {
        return Vec::new();
    }
    let field = Field { grid, vectors, spacing, size: grid.last_node() * spacing };
    let mut lines = match seeds {
        Some(seeds) => {
            let starts = seeds.iter().map(|&seed| grid.to_own(seed) * spacing).filter(|&start| field.holds(start));
            starts.map(|start| field.line(start, SEEDED_STEP, |_, _| true)).collect()
        }
        None => field.evenly_spaced(1.0 / (density * LINES_ACROSS[grid.rank - 2])),
    };
    lines.iter_mut().flatten().for_each(|point| *point /= spacing);
    lines
}

impl Field<'_> {
    fn holds(&self, at: DVec3) -> bool {
        at.cmpge(DVec3::splat(-1e-9)).all() && at.cmple(self.size + 1e-9).all()
    }

    fn direction(&self, at: DVec3) -> Option<DVec3> {
        let weights = self.grid.weights(at / self.spacing);
        direction(
            weights.map(|(index, weight)| self.vectors[index] * weight).sum::<DVec3>() * self.grid.spacing.signum(),
        )
    }

    /// One step of the classical Runge-Kutta method. `None` where the field vanishes or reverses.
    fn advance(&self, at: DVec3, step: f64) -> Option<DVec3> {
        let k1 = self.direction(at)?;
        let k2 = self.direction(at + k1 * step / 2.0)?;
        let k3 = self.direction(at + k2 * step / 2.0)?;
        let k4 = self.direction(at + k3 * step)?;
        (k1.dot(k4) > 0.0 && k1.dot(k2) > 0.0).then(|| at + (k1 + 2.0 * (k2 + k3) + k4) * step / 6.0)
    }

    /// Traces the line through a point in both directions, while `admit` accepts each point and its number of steps
    /// from the start.
    fn line(&self, start: DVec3, step: f64, mut admit: impl FnMut(DVec3, isize) -> bool) -> Vec<DVec3> {
        let mut points = VecDeque::from([start]);
        for sign in [1, -1] {
            let mut at = start;
            for count in 1..=MAX_STEPS as isize {
                let Some(next) = self.advance(at, step * sign as f64) else { break };
                if sign == 1 && count > 4 && passes_near(start, [at, next], step / 4.0) {
                    points.push_back(start);
                    return points.into();
                }
                let leaves = !self.holds(next);
                at = if leaves { self.exit(at, next) } else { next };
                if !admit(at, sign * count) {
                    break;
                }
                if sign == 1 {
                    points.push_back(at)
                } else {
                    points.push_front(at)
                }
                if leaves {
                    break;
                }
            }
        }
        points.into()
    }

    /// Where a step leaves the box.
    fn exit(&self, inside: DVec3, outside: DVec3) -> DVec3 {
        let overshoot = (outside - outside.clamp(DVec3::ZERO, self.size)) / (outside - inside);
        outside.lerp(inside, overshoot.to_array().into_iter().fold(0.0, f64::max).min(1.0))
    }

    fn evenly_spaced(&self, gap: f64) -> Vec<Vec<DVec3>> {
        let step = (gap / STEPS_PER_GAP as f64).min(0.01);
        let steps_per_gap = (gap / step).round() as isize;
        let mut taken = Taken::new(self.size, gap);
        let mut lines: Vec<Vec<DVec3>> = Vec::new();
        // New lines start beside the earlier ones. The lattice finds the regions that those do not lead to.
        let mut beside = VecDeque::new();
        let mut lattice = self.lattice(gap / 2.0).into_iter();
        while let Some(start) = beside.pop_front().or_else(|| lattice.next()) {
            if !self.holds(start) || taken.near(start, 0.99 * gap).next().is_some() {
                continue;
            }
            let id = lines.len();
            let line = self.line(start, step, |point, count| {
                // A line does not block its own next steps, nor its way back to its start.
                let is_exempt = |other: &Mark| {
                    let is_start = count > 0 && other.count < steps_per_gap;
                    other.line == id && (is_start || (other.count - count).abs() <= 2 * steps_per_gap)
                };
                let is_free = taken.near(point, gap / 2.0).all(is_exempt);
                if is_free {
                    taken.add(Mark { point, line: id, count });
                }
                is_free
            });
            if (line.len() as isize) < (2 * steps_per_gap).min(20) {
                line.iter().for_each(|&point| taken.remove(point, id));
                continue;
            }
            for pair in line.windows(2).step_by(2) {
                let side = (pair[1] - pair[0]).cross(DVec3::Z).normalize_or_zero() * gap;
                beside.extend([pair[0] + side, pair[0] - side]);
            }
            lines.push(line);
        }
        lines
    }

    /// Points about `step` apart, those near the middle first.
    fn lattice(&self, step: f64) -> Vec<DVec3> {
        let counts = (self.size / step).ceil().max(DVec3::ONE);
        let nodes = block(USizeVec3::ZERO, counts.as_usizevec3() - 1);
        let mut points: Vec<DVec3> = nodes.map(|node| (node.as_dvec3() + 0.5) / counts * self.size).collect();
        let distance = |point: &DVec3| point.distance_squared(self.size / 2.0);
        points.sort_by(|a, b| distance(a).total_cmp(&distance(b)));
        points
    }
}

fn passes_near(point: DVec3, [from, to]: [DVec3; 2], distance: f64) -> bool {
    let share = (point - from).dot(to - from) / from.distance_squared(to);
    from.lerp(to, share.clamp(0.0, 1.0)).distance(point) < distance
}

/// The triples from `first` to `last`, inclusive.
pub(super) fn block(first: USizeVec3, last: USizeVec3) -> impl Iterator<Item = USizeVec3> {
    let rows = (first.z..=last.z).flat_map(move |z| (first.y..=last.y).map(move |y| (y, z)));
    rows.flat_map(move |(y, z)| (first.x..=last.x).map(move |x| USizeVec3::new(x, y, z)))
}

/// A point of a line, `count` steps from its start.
#[derive(Clone)]
struct Mark {
    point: DVec3,
    line: usize,
    count: isize,
}

/// The points of the lines so far, by the cube that they lie in.
struct Taken {
    side: f64,
    counts: USizeVec3,
    cubes: Vec<Vec<Mark>>,
}

impl Taken {
    fn new(size: DVec3, side: f64) -> Taken {
        let counts = (size / side).as_usizevec3() + 1;
        Taken { side, counts, cubes: vec![Vec::new(); counts.element_product()] }
    }

    fn cube(&self, point: DVec3) -> USizeVec3 {
        (point / self.side).as_usizevec3().min(self.counts - 1)
    }

    fn index(&self, cube: USizeVec3) -> usize {
        (cube.z * self.counts.y + cube.y) * self.counts.x + cube.x
    }

    fn add(&mut self, mark: Mark) {
        let index = self.index(self.cube(mark.point));
        self.cubes[index].push(mark);
    }

    fn remove(&mut self, point: DVec3, line: usize) {
        let index = self.index(self.cube(point));
        self.cubes[index].retain(|mark| mark.line != line);
    }

    fn near(&self, point: DVec3, distance: f64) -> impl Iterator<Item = &Mark> {
        let cubes = block(self.cube(point - distance), self.cube(point + distance));
        let marks = cubes.flat_map(|cube| &self.cubes[self.index(cube)]);
        marks.filter(move |mark| mark.point.distance_squared(point) < distance * distance)
    }
}
