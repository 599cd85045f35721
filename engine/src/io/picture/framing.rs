//! Choosing the region that a picture shows, from the contents of all its frames so far.

use glam::{DMat3, DVec3};
use serde::{Deserialize, Serialize};

use super::camera::{Camera, Lens, Window};
use super::grid::Grid;
use super::layer::{Layer, Shape};
use super::parts::Part;
use crate::io::figure::box_corners;
use crate::io::interval::Interval;

/// The default size of a picture, unless it shows a 2-D window.
pub(super) const DEFAULT_SIZE: [usize; 2] = [720, 540];

/// The default length of a window's longer side, unless an image has more cells than that.
const SIDE: usize = 640;
const MAX_SIDE: usize = 2048;

/// Without a grid, a window has this margin on each side, as a fraction of its longer side.
const MARGIN: f64 = 0.04;

/// Without a grid, the minimum ratio of a window's shorter side to its longer.
const MIN_PROPORTION: f64 = 0.25;

/// The bounds of everything seen in earlier frames. They only ever widen, which keeps an animation steady.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Seen {
    /// Along the camera's axes.
    bounds: [Interval; 3],
    /// Along the world's axes.
    #[serde(default)]
    world: [Interval; 3],
    /// For each layer of points with no given radius, the bits of the radius that was chosen.
    radii: Vec<Option<u64>>,
}

pub(super) struct Framing<'a> {
    camera: &'a Camera,
    is_flat: bool,
    bounds: [Interval; 3],
    /// The box around everything.
    pub world: [Interval; 3],
    /// What a 2-D picture shows, unless the camera decides that.
    window: Option<Window>,
    /// Whether the window fills any area that it is given.
    fills: bool,
    /// The size at which it looks best, in pixels.
    pub natural_size: [usize; 2],
}

impl<'a> Framing<'a> {
    /// Also gives a radius to the spheres that have none.
    pub fn new(
        layers: &[Layer],
        parts: &mut [Vec<Part>],
        camera: &'a Camera,
        is_flat: bool,
        has_axes: bool,
        seen: &mut Seen,
    ) -> Self {
        let has_grid = layers.iter().any(|layer| layer.shape.grid().is_some());
        let axes = camera.bound_axes(is_flat);
        // Only what lies outside a 2-D grid widens its picture, and not what merely reaches over its edge.
        let is_tight = is_flat && has_grid;
        seen.radii.resize(layers.len(), None);
        for (index, (layer, parts)) in layers.iter().zip(parts).enumerate() {
            if let Some(grid) = layer.shape.grid().filter(|grid| grid.len() > 0) {
                let has_cells = matches!(layer.shape, Shape::Image(_) | Shape::Arrows { .. });
                let corners = grid.corners(if has_cells { 0.5 } else { 0.0 }).map(|corner| grid.to_world(corner));
                seen.include(&corners, axes, false, 0.0);
                continue;
            }
            for part in parts {
                match part {
                    Part::Spheres { centres, radii, glows } => {
                        if radii.is_empty() && *glows {
                            radii.push(0.0);
                        } else if radii.is_empty() {
                            radii.extend(usual_radius(centres, axes, is_flat, &mut seen.radii[index]));
                        }
                        let largest = Interval::default().including(radii.iter().copied()).high.max(0.0);
                        seen.include(centres, axes, true, if is_tight { 0.0 } else { largest });
                    }
                    Part::Surface { points, .. } | Part::Lines { points, .. } => seen.include(points, axes, false, 0.0),
                    Part::Arrows { arrows, .. } => {
                        let ends = arrows.iter().flat_map(|(ends, _)| &ends[..if is_tight { 1 } else { 2 }]);
                        seen.include(&ends.copied().collect::<Vec<_>>(), axes, true, 0.0);
                    }
                    Part::Image(_) | Part::Slice(..) | Part::Edges { .. } => {}
                }
            }
        }
        let mut framing = Framing {
            camera,
            is_flat,
            bounds: seen.bounds,
            world: seen.world,
            window: None,
            fills: has_axes,
            natural_size: DEFAULT_SIZE,
        };
        let is_cropped = camera.aspect.is_some() || camera.ranges.iter().any(Option::is_some);
        if is_flat && !camera.is_posed() && (has_grid || has_axes || is_cropped) {
            let image = layers.iter().find_map(|it| if let Shape::Image(grid) = &it.shape { Some(grid) } else { None });
            framing.choose_window(image, has_grid);
        } else if has_axes && !is_flat {
            framing.bounds = bounds_along(&framing.corners(), axes, false);
        }
        framing
    }

    /// The corners of the box around everything.
    fn corners(&self) -> [DVec3; 8] {
        let [middle, radius] = [Interval::middle, Interval::radius].map(|part| DVec3::from(self.world.map(part)));
        box_corners(middle - radius, middle + radius)
    }

    pub fn has_window(&self) -> bool {
        self.window.is_some()
    }

    /// What an upright 2-D picture shows at its natural size.
    pub fn extent(&self) -> Option<Window> {
        let [width, height] = self.natural_size;
        self.lens(self.natural_size).window(width as f64 / height as f64)
    }

    pub fn lens(&self, area: [usize; 2]) -> Lens {
        let lens = match self.window {
            Some(window) if self.fills => Lens::of_window(window, area, area),
            Some(window) => Lens::of_window(window, fitted(self.aspect(window), area), area),
            None => self.camera.lens(&self.bounds, area[0] as f64 / area[1] as f64, self.is_flat),
        };
        lens.moved(self.camera)
    }

    fn aspect(&self, window: Window) -> f64 {
        let [across, up] = window.map(|[from, to]| (to / 2.0 - from / 2.0).abs());
        self.camera.aspect.unwrap_or(across / up)
    }

    fn choose_window(&mut self, image: Option<&Grid>, has_grid: bool) {
        let mut sides = [self.world[0], self.world[1]];
        let longest = sides[0].radius().max(sides[1].radius());
        for side in &mut sides {
            let radius = match self.camera.aspect {
                _ if has_grid && side.radius() > 0.0 => continue,
                Some(_) => side.radius() * (1.0 + 2.0 * MARGIN),
                None => side.radius().max(MIN_PROPORTION * longest) + 2.0 * MARGIN * longest,
            };
            *side = side.including([side.middle() - radius, side.middle() + radius]);
        }
        let mut window = [0, 1].map(|axis| {
            let side =
                self.camera.ranges[axis].map_or(sides[axis], |[from, to]| Interval::default().including([from, to]));
            let Interval { low, high } = side.or_wider();
            let runs_down = axis == 1 && image.is_some_and(|grid| grid.is_as_printed);
            let is_reversed = self.camera.ranges[axis].map_or(runs_down, |[from, to]| from > to);
            if is_reversed { [high, low] } else { [low, high] }
        });
        // The eye of a picture that is narrower still would lie beyond the range of the numbers.
        if !self.aspect(window).is_normal() {
            window = [[-1.0, 1.0]; 2];
        }
        // An image gets a whole number of pixels per cell, if that fits.
        let cells = image.map_or(1, |grid| grid.nodes[0].max(grid.nodes[1]).max(1));
        let side = (cells * ((SIDE + cells / 2) / cells).max(1)).min(MAX_SIDE);
        self.natural_size = fitted(self.aspect(window), [side; 2]);
        self.window = Some(window);
    }
}

impl Seen {
    fn include(&mut self, points: &[DVec3], axes: DMat3, is_cloud: bool, margin: f64) {
        for (all, axes) in [(&mut self.bounds, axes), (&mut self.world, DMat3::IDENTITY)] {
            for (all, own) in all.iter_mut().zip(bounds_along(points, axes, is_cloud)) {
                *all = all.including([own.low - margin, own.high + margin]);
            }
        }
    }
}

/// The largest size with that ratio of width to height that fits the area.
fn fitted(aspect: f64, area: [usize; 2]) -> [usize; 2] {
    let height = (area[0] as f64 / aspect).min(area[1] as f64);
    [((height * aspect).round() as usize).clamp(1, area[0]), (height.round() as usize).clamp(1, area[1])]
}

fn bounds_along(points: &[DVec3], axes: DMat3, is_cloud: bool) -> [Interval; 3] {
    [0, 1, 2].map(|axis| extent(points.iter().map(|point| point.dot(axes.row(axis))), is_cloud))
}

/// The range of some coordinates. In a large point cloud a few outliers are ignored, or the cloud would shrink to a
/// dot.
fn extent(coordinates: impl Iterator<Item = f64>, is_cloud: bool) -> Interval {
    let mut values: Vec<f64> = coordinates.filter(|value| value.is_finite()).collect();
    let whole = Interval::default().including(values.iter().copied());
    let strays = values.len() / 100;
    if !is_cloud || strays == 0 {
        return whole;
    }
    let [low, high] =
        [strays, values.len() - 1 - strays].map(|at| *values.select_nth_unstable_by(at, f64::total_cmp).1);
    let reach = Interval { low, high }.radius() / 2.0;
    Interval { low: whole.low.max(low - reach), high: whole.high.min(high + reach) }
}

/// A radius at which evenly spread points would about touch. It is fixed by the first frame in which the points are not
/// all in one place.
fn usual_radius(points: &[DVec3], axes: DMat3, is_flat: bool, chosen: &mut Option<u64>) -> Option<f64> {
    if chosen.is_none() {
        let reach = bounds_along(points, axes, true).map(Interval::radius).into_iter().fold(0.0, f64::max);
        let along = (points.len().max(1) as f64).powf(if is_flat { 0.5 } else { 0.4 });
        *chosen = (reach > 0.0).then(|| (reach * (0.7 / along).min(0.04)).to_bits());
    }
    chosen.map(f64::from_bits)
}
