//! The axes of a 3-D picture, along three outer edges of the box that holds it.

use glam::{DVec2, DVec3};

use super::axis::Axis;
use super::drawing::pixels;
use super::page::Page;
use super::rect::Rect;
use super::ruler::Ruler;
use crate::io::interval::Interval;

/// The box around a 3-D picture, and how the camera sees it.
pub(crate) struct Space<'a> {
    pub bounds: [Interval; 3],
    /// Projects a point into an area of that size. A point behind the camera becomes NaN.
    pub project: &'a dyn Fn([usize; 2], DVec3) -> DVec2,
}

/// An edge that is shorter than this many ems is seen too nearly end on to carry numbers.
const MIN_LENGTH: f64 = 2.5;

impl Space<'_> {
    pub(super) fn draw_axes(&self, page: &mut Page<'_>, area: Rect) {
        let project = |point: DVec3| area.min + (self.project)(pixels(area.size()), point);
        let low = self.bounds.map(|bounds| bounds.low);
        let high = self.bounds.map(|bounds| bounds.high);
        let corners = box_corners(low.into(), high.into());
        let places = corners.map(project);
        let in_view = page.drawing.bounds();
        let mut is_any_drawn = false;
        let mut numbers = Vec::new();
        for axis in 0..3 {
            let edges = (0..8).filter(|start| start >> axis & 1 == 0).map(|start| [start, start | 1 << axis]);
            let outer = edges.filter_map(|ends| Some((ends, outward(ends.map(|end| places[end]), &places)?)));
            let usable = outer.filter(|([start, end], _)| {
                let [start, end] = [places[*start], places[*end]];
                start.distance(end) >= MIN_LENGTH * page.em && in_view.contains(start) && in_view.contains(end)
            });
            let Some(([start, end], outward)) = usable.max_by(|a, b| preference(a.1).total_cmp(&preference(b.1)))
            else {
                continue;
            };
            let place = |value: f64| {
                let mut point = corners[start];
                point[axis] = value;
                project(point)
            };
            let label = page.figure.labels[axis].as_deref().unwrap_or(["x", "y", "z"][axis]);
            // Perspective crowds the far end.
            let span = 0.85 * (places[end] - places[start]);
            let mut ruler = Ruler::new(page, Axis::new(self.bounds[axis], false), false, span);
            ruler.avoid(page, &place, outward, &mut numbers);
            ruler.draw_along(page, &place, outward, label);
            is_any_drawn = true;
        }
        if !is_any_drawn {
            let message = "the axes are left out, since no edge of the box around the picture is in view".to_string();
            page.drawing.warn(message, "move the camera back, or leave out its `eye`");
        }
    }
}

/// The bits of a corner's index say whether its x, y and z are at the high end.
pub(crate) fn box_corners(low: DVec3, high: DVec3) -> [DVec3; 8] {
    std::array::from_fn(|at| {
        DVec3::from([0, 1, 2].map(|axis| if at >> axis & 1 == 1 { high[axis] } else { low[axis] }))
    })
}

/// The direction away from the box, if the edge is on its silhouette. Nothing in the box can then hide the edge.
fn outward([start, end]: [DVec2; 2], corners: &[DVec2; 8]) -> Option<DVec2> {
    let normal = (end - start).perp().try_normalize()?;
    [normal, -normal].into_iter().find(|normal| corners.iter().all(|corner| normal.dot(corner - start) < 0.01))
}

/// Numbers go below the box, or else to its left.
fn preference(outward: DVec2) -> f64 {
    outward.y - 0.3 * outward.x
}
