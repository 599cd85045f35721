//! Points and meshes: framing them, and handing them to the rasteriser.

use std::io;

use glam::{DVec3, Vec3};

use super::camera::Lens;
use super::paint::Colors;
use super::raster::{Corner, Raster};
use super::{Picture, Shape, View};
use crate::array::Buffer;
use crate::io::columns::{corners, magnitudes, triples};
use crate::io::figure::Canvas;
use crate::io::interval::Interval;

/// The cosine of the angle between a face and its corner's mean normal from which the edge is sharp.
const CREASE: f32 = 0.85;

/// The radius of points that are all in one place, as a share of the picture's height.
const LONE_RADIUS: f32 = 0.02;

pub(super) fn draw(
    picture: &Picture,
    colors: &[Colors<'_>],
    view: &mut View,
    area: [usize; 2],
    canvas: &mut Canvas,
) -> io::Result<()> {
    let arrays = picture.layers.iter().filter_map(|layer| match &layer.shape {
        Shape::Points { centres: points, .. } | Shape::Mesh { points, .. } => Some(points),
        Shape::Field { .. } => None,
    });
    let is_flat = arrays.clone().all(|points| points.ty().leaf_count() == 2);
    let points: Vec<Vec<DVec3>> = arrays.map(triples).collect();
    let (axes, mut radii) = (picture.camera.bound_axes(is_flat), Vec::new());
    for ((layer, points), chosen) in picture.layers.iter().zip(&points).zip(&mut view.radii) {
        let is_cloud = matches!(layer.shape, Shape::Points { .. });
        let bounds = [0, 1, 2].map(|axis| extent(points.iter().map(|point| point.dot(axes.row(axis))), is_cloud));
        let sizes = match &layer.shape {
            Shape::Points { radius: Some(radius), .. } => one_or_each(magnitudes(radius), points.len())?,
            Shape::Points { glows: false, .. } => Vec::from_iter(usual_radius(&bounds, points.len(), is_flat, chosen)),
            _ => vec![0.0],
        };
        let margin = Interval::default().including(sizes.iter().copied()).high.max(0.0);
        for (all, own) in view.bounds.iter_mut().zip(bounds) {
            *all = all.including([own.low - margin, own.high + margin]);
        }
        radii.push(sizes);
    }
    let lens = picture.camera.lens(&view.bounds, area[0] as f64 / area[1] as f64, is_flat);
    let mut raster = Raster::new(area, &lens);
    // Light goes last, so that it knows what hides it.
    let mut order: Vec<usize> = (0..points.len()).collect();
    order.sort_by_key(|&index| matches!(picture.layers[index].shape, Shape::Points { glows: true, .. }));
    for index in order {
        let (points, colors, radii) = (&points[index], &colors[index], &radii[index]);
        match &picture.layers[index].shape {
            Shape::Mesh { points: array, triangles } => {
                let triangles =
                    triangles.as_ref().map_or_else(|| Ok(lattice(array)), |it| corners(it, points.len()))?;
                draw_mesh(points, &triangles, colors, &lens, &mut raster)?;
            }
            Shape::Points { glows, .. } => {
                check_count("colours", colors.len(), points.len())?;
                for (at, &point) in points.iter().enumerate() {
                    let radius = radii.get(at).or(radii.first()).map(|radius| (radius / lens.unit) as f32);
                    let (centre, radius) = (lens.view(point), radius.unwrap_or(LONE_RADIUS * lens.height));
                    match glows {
                        true => raster.glow(centre, radius, colors.of(at), points.len()),
                        false => raster.sphere(centre, radius, colors.of(at)),
                    }
                }
            }
            Shape::Field { .. } => {}
        }
    }
    raster.resolve(picture.figure.background, canvas);
    Ok(())
}

/// The range of some coordinates. A few strays of a large cloud are left out, or it would shrink to a dot.
fn extent(coordinates: impl Iterator<Item = f64>, is_cloud: bool) -> Interval {
    let mut values: Vec<f64> = coordinates.filter(|value| value.is_finite()).collect();
    let (whole, strays) = (Interval::default().including(values.iter().copied()), values.len() / 100);
    if !is_cloud || strays == 0 {
        return whole;
    }
    let [low, high] =
        [strays, values.len() - 1 - strays].map(|at| *values.select_nth_unstable_by(at, f64::total_cmp).1);
    let reach = Interval { low, high }.radius() / 2.0;
    Interval { low: whole.low.max(low - reach), high: whole.high.min(high + reach) }
}

/// A radius at which the points about touch if they are spread evenly. The first frame with any spread decides.
fn usual_radius(bounds: &[Interval; 3], count: usize, is_flat: bool, chosen: &mut Option<u64>) -> Option<f64> {
    let reach = bounds.iter().map(|bound| bound.radius()).fold(0.0, f64::max);
    let along = (count.max(1) as f64).powf(if is_flat { 0.5 } else { 0.4 });
    if reach > 0.0 && chosen.is_none() {
        *chosen = Some((reach * (0.7 / along).min(0.04)).to_bits());
    }
    chosen.map(f64::from_bits)
}

fn one_or_each(radii: Vec<f64>, points: usize) -> io::Result<Vec<f64>> {
    check_count("radii", radii.len(), points).map(|()| radii)
}

fn check_count(what: &str, count: usize, points: usize) -> io::Result<()> {
    if count == 1 || count == points {
        return Ok(());
    }
    Err(io::Error::other(format!("there are {count} {what} for {points} points")))
}

/// Two triangles for each square of a 2-D array of points.
fn lattice(points: &Buffer) -> Vec<[u32; 3]> {
    let &[rows, columns] = points.shape() else { return Vec::new() };
    let (rows, columns) = (rows as u32, columns as u32);
    let squares = (1..rows).flat_map(|row| (1..columns).map(move |column| row * columns + column));
    squares.flat_map(|at| [[at - columns - 1, at - 1, at], [at - columns - 1, at, at - columns]]).collect()
}

/// Colours belong to the points or, if their number says so, to the triangles.
fn draw_mesh(
    points: &[DVec3],
    triangles: &[[u32; 3]],
    colors: &Colors<'_>,
    lens: &Lens,
    raster: &mut Raster<'_>,
) -> io::Result<()> {
    let is_by_face = colors.len() == triangles.len() && colors.len() != points.len();
    if !is_by_face {
        check_count("colours", colors.len(), points.len())?;
    }
    let places: Vec<Vec3> = points.iter().map(|&point| lens.view(point)).collect();
    let normal_of = |triangle: &[u32; 3]| {
        let [a, b, c] = triangle.map(|corner| places[corner as usize]);
        // View space is left-handed.
        (c - a).cross(b - a).normalize_or_zero()
    };
    let mut normals = vec![Vec3::ZERO; points.len()];
    for triangle in triangles {
        let normal = normal_of(triangle);
        triangle.iter().for_each(|&corner| normals[corner as usize] += normal);
    }
    for (face, triangle) in triangles.iter().enumerate() {
        let flat = normal_of(triangle);
        raster.triangle(triangle.map(|corner| corner as usize).map(|corner| {
            let smooth = normals[corner].normalize_or_zero();
            let normal = if smooth.dot(flat) > CREASE { smooth } else { flat };
            Corner::new(places[corner], normal, colors.of(if is_by_face { face } else { corner }))
        }));
    }
    Ok(())
}
