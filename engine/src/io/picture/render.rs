//! Rendering a picture's primitives in passes, ordered so that each kind hides or darkens the right others.

use glam::{DVec3, Vec3};

use super::camera::Lens;
use super::grid::Grid;
use super::layer::Style;
use super::paint::Colors;
use super::parts::Part;
use super::raster::{Corner, Raster};
use super::strokes::{Paths, Strokes, Target};
use super::{Rgb, image, surface};
use crate::io::figure::{Canvas, Drawing};

/// The radius of points that are all in one place, as a fraction of the picture's height.
const LONE_RADIUS: f64 = 0.02;

/// In 2-D, each part lies this much nearer to the eye than the one before.
const LIFT: f32 = 1e-5;

/// A primitive, with its layer's colours and style.
pub(super) struct Item<'a> {
    pub part: &'a Part,
    pub colors: &'a Colors,
    pub style: Style,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// The upright images of a 2-D picture.
    Backdrop,
    /// Surfaces and spheres. In 3-D their hollows are darkened.
    Solid,
    /// Slices and 3-D lines, which keep their colours.
    Unlit,
    /// Additive light, drawn once the depth of what hides it is known.
    Glow,
    /// The lines of a 2-D picture, and the points over those. They stay vectors in an SVG file.
    Marks,
}

struct Renderer<'a> {
    lens: &'a Lens,
    size: [usize; 2],
}

pub(super) fn draw(items: &[Item<'_>], lens: &Lens, size: [usize; 2], background: Rgb) -> Drawing {
    let renderer = Renderer { lens, size };
    let phases: Vec<Phase> = (0..items.len()).map(|at| renderer.phase_of(items[at].part, &items[..at])).collect();
    let phases = &phases;
    let during = |phase: Phase| items.iter().enumerate().filter(move |(at, _)| phases[*at] == phase);
    let mut drawing = Drawing::new(size, background);
    let mut canvas = Canvas::new(size[0], size[1], background);
    for (_, item) in during(Phase::Backdrop) {
        if let Part::Image(grid) = item.part {
            image::draw(grid, item.colors, item.style.is_smooth, lens, &mut canvas);
        }
    }
    if phases.iter().any(|phase| (Phase::Solid..=Phase::Glow).contains(phase)) {
        // Shaded spheres would look out of place on an image.
        let has_discs = phases.contains(&Phase::Backdrop);
        let mut raster = Raster::new(&canvas, lens);
        for phase in [Phase::Solid, Phase::Unlit, Phase::Glow] {
            during(phase).for_each(|(at, item)| renderer.rasterise(item, at, has_discs, &mut raster));
            if phase == Phase::Solid && phases.contains(&phase) && !lens.is_flat {
                raster.occlude();
            }
        }
        raster.resolve(&mut canvas);
    }
    if phases.iter().any(|&phase| phase != Phase::Marks) {
        drawing.image(canvas);
    }
    during(Phase::Marks).for_each(|(_, item)| renderer.mark(item, &mut drawing));
    drawing
}

fn is_stroke(part: &Part) -> bool {
    matches!(part, Part::Lines { .. } | Part::Edges { .. } | Part::Arrows { .. })
}

impl Renderer<'_> {
    fn phase_of(&self, part: &Part, earlier: &[Item<'_>]) -> Phase {
        let is_flat = self.lens.is_flat;
        match part {
            Part::Image(_) if self.lens.window(1.0).is_some() => Phase::Backdrop,
            Part::Spheres { glows: true, .. } => Phase::Glow,
            Part::Spheres { .. } if is_flat && earlier.iter().any(|item| is_stroke(item.part)) => Phase::Marks,
            Part::Spheres { .. } | Part::Surface { .. } => Phase::Solid,
            _ if is_flat && is_stroke(part) => Phase::Marks,
            _ => Phase::Unlit,
        }
    }

    /// `order` is the item's index among all the items.
    fn rasterise(&self, item: &Item<'_>, order: usize, has_discs: bool, raster: &mut Raster<'_>) {
        let lift = if self.lens.is_flat { Vec3::Z * LIFT * order as f32 } else { Vec3::ZERO };
        let place = |point: DVec3| self.lens.view(point).as_vec3() - lift;
        let colors = item.colors;
        match item.part {
            Part::Image(grid) => {
                let [a, b, c, d, ..] = grid.corners(0.5);
                textured(grid, &[a, b, d, c], item, place, raster);
            }
            Part::Slice(grid, polygon) => textured(grid, polygon, item, place, raster),
            Part::Surface { points, triangles, tints } => {
                let places: Vec<Vec3> = points.iter().map(|&point| place(point)).collect();
                // A 2-D mesh is flat, so it is not lit.
                surface::draw(
                    &places,
                    triangles,
                    |cell, point| tints.at(cell, point),
                    colors,
                    !self.lens.is_flat,
                    raster,
                );
            }
            Part::Spheres { centres, radii, glows } => {
                for (at, &centre) in centres.iter().enumerate() {
                    let radius = self.radius(radii, at) as f32;
                    let color = colors.color(colors.tint(at));
                    match glows {
                        true => raster.glow(place(centre), radius, color, centres.len()),
                        false => raster.sphere(place(centre), radius, color, !has_discs),
                    }
                }
            }
            Part::Lines { .. } | Part::Edges { .. } | Part::Arrows { .. } => self.stroke(item, raster),
        }
    }

    fn mark(&self, item: &Item<'_>, drawing: &mut Drawing) {
        let Part::Spheres { centres, radii, .. } = item.part else {
            let mut paths = Paths::new(drawing);
            self.stroke(item, &mut paths);
            return paths.finish();
        };
        for (at, &centre) in centres.iter().enumerate() {
            let centre = self.lens.project_precisely(self.lens.view(centre), self.size).truncate();
            let radius = self.radius(radii, at) * self.size[1] as f64 / self.lens.height;
            if centre.is_finite() && radius >= 0.0 {
                drawing.disc(centre, radius.max(0.75), item.colors.color(item.colors.tint(at)));
            }
        }
    }

    /// In view space.
    fn radius(&self, radii: &[f64], at: usize) -> f64 {
        radii.get(at).or(radii.first()).map_or(LONE_RADIUS * self.lens.height, |radius| radius / self.lens.unit)
    }

    fn stroke(&self, item: &Item<'_>, target: &mut dyn Target) {
        let Renderer { lens, size } = *self;
        let mut strokes = Strokes { target, lens, size, width: item.style.width.in_picture(size), colors: item.colors };
        match item.part {
            Part::Lines { points, segments, tints } => {
                for (at, ends) in segments.iter().map(|ends| ends.map(|end| end as usize)).enumerate() {
                    strokes.line(ends.map(|end| points[end]), ends.map(|end| tints.at(at, end)));
                }
            }
            Part::Edges { points, segments, color } => {
                let colors = &Colors::Given(vec![*color]);
                let mut strokes = Strokes { target: strokes.target, colors, ..strokes };
                segments
                    .iter()
                    .for_each(|ends| strokes.line(ends.map(|end| points[end as usize]), [colors.tint(0); 2]));
            }
            Part::Arrows { arrows, has_shafts: true } => {
                arrows.iter().for_each(|&(ends, tint)| strokes.arrow(ends, tint))
            }
            Part::Arrows { arrows, .. } => arrows.iter().for_each(|&(ends, tint)| strokes.head(ends, tint)),
            _ => {}
        }
    }
}

/// A convex polygon in a grid's own coordinates, which shows the grid's colours.
fn textured(grid: &Grid, polygon: &[DVec3], item: &Item<'_>, place: impl Fn(DVec3) -> Vec3, raster: &mut Raster<'_>) {
    let corner = |at: DVec3| Corner { place: place(grid.to_world(at)), normal: Vec3::ZERO, tint: at.as_vec3() };
    let paint = |at: Vec3| {
        let at = if item.style.is_smooth == Some(false) { at.round() } else { at };
        item.colors.color(item.colors.mix(grid.weights(at.as_dvec3())))
    };
    for last in 2..polygon.len() {
        raster.triangle([polygon[0], polygon[last - 1], polygon[last]].map(corner), &paint);
    }
}
