//! Breaking a layer down into primitives: images, triangles, spheres, lines and arrows, in world coordinates.

use std::io;

use glam::{DVec3, USizeVec3};

use super::Rgb;
use super::grid::{BOX_EDGES, Grid};
use super::layer::{Anchors, Layer, Shape, Style};
use super::paint::{Colors, Tint};
use super::skin::Skin;
use super::streamlines::{self, MAX_SEEDS, block};
use crate::array::Buffer;
use crate::io::columns::{cell_nodes, magnitudes, triples};
use crate::io::interval::Interval;

/// Unless a stride is given, about this many arrows stand along the longest side of a 2-D and of a 3-D grid.
const ARROWS_ACROSS: [f64; 2] = [24.0, 8.0];

/// A streamline gets an arrowhead for every this many points.
const POINTS_PER_HEAD: usize = 120;

pub(super) enum Part {
    Image(Grid),
    /// A polygon in the grid's own coordinates, which shows the grid's colours.
    Slice(Grid, Vec<DVec3>),
    Surface {
        points: Vec<DVec3>,
        triangles: Vec<[u32; 3]>,
        tints: Tints,
    },
    /// There is one radius, or one for each, or none if the user gave none.
    Spheres {
        centres: Vec<DVec3>,
        radii: Vec<f64>,
        glows: bool,
    },
    Lines {
        points: Vec<DVec3>,
        segments: Vec<[u32; 2]>,
        tints: Tints,
    },
    /// Lines in a colour of their own, rather than the layer's.
    Edges {
        points: Vec<DVec3>,
        segments: Vec<[u32; 2]>,
        color: Rgb,
    },
    /// Tails and tips.
    Arrows {
        arrows: Vec<([DVec3; 2], Tint)>,
        has_shafts: bool,
    },
}

pub(super) enum Tints {
    OfPoints(Vec<Tint>),
    /// For each triangle or segment.
    OfCells(Vec<Tint>),
}

impl Tints {
    pub fn at(&self, cell: usize, point: usize) -> Tint {
        match self {
            Tints::OfPoints(tints) => tints[point],
            Tints::OfCells(tints) => tints[cell],
        }
    }

    fn of_points(colors: &Colors, count: usize) -> io::Result<Tints> {
        check_count("colours", colors.len(), count)?;
        Ok(Tints::OfPoints((0..count).map(|point| colors.tint(point)).collect()))
    }

    /// For points in a grid's own coordinates.
    fn sampled(colors: &Colors, grid: &Grid, points: &[DVec3]) -> Tints {
        Tints::OfPoints(points.iter().map(|&point| colors.mix(grid.weights(point))).collect())
    }
}

/// `lengths` is the range of the layer's vector lengths in earlier frames, and is extended by this frame's.
pub(super) fn of_layer(layer: &Layer, colors: &Colors, lengths: &mut Interval, ink: Rgb) -> io::Result<Vec<Part>> {
    let style = layer.style;
    if let Some(grid) = layer.shape.grid() {
        check_count("colours", colors.len(), grid.len())?;
        if grid.len() == 0 {
            return Ok(Vec::new());
        }
    }
    let mut parts = match &layer.shape {
        Shape::Image(grid) => vec![Part::Image(*grid)],
        Shape::Slice { grid, normal, through } => vec![Part::Slice(*grid, grid.section(*normal, *through))],
        Shape::Levels { grid, points, nodes } => {
            let tints = Tints::sampled(colors, grid, points);
            let points = points.iter().map(|&point| grid.to_world(point)).collect::<Vec<_>>();
            if grid.rank == 2 {
                vec![Part::Lines { segments: chained(nodes.as_chunks().0, points.len()), points, tints }]
            } else {
                let mut skin = Skin::new(style.shows_edges());
                nodes.chunks_exact(3).for_each(|triangle| skin.add_polygon(triangle));
                surface(points, skin, tints, style)
            }
        }
        Shape::Streamlines { grid, vectors, seeds, density } => {
            let seeds = seeds.as_ref().map(triples);
            if let Some(seeds) = seeds.as_ref().filter(|seeds| seeds.len() > MAX_SEEDS) {
                return Err(io::Error::other(format!("there are {} seeds, and at most {MAX_SEEDS}", seeds.len())));
            }
            directed(&streamlines::trace(grid, &triples(vectors), seeds.as_deref(), *density), grid, colors)
        }
        Shape::Arrows { anchors, vectors, length, stride } => {
            vec![arrows(anchors, &triples(vectors), *length, *stride, colors, lengths)?]
        }
        Shape::Points { centres, radius, glows } => {
            check_count("colours", colors.len(), centres.len())?;
            radius.iter().try_for_each(|radius| check_count("radii", radius.len(), centres.len()))?;
            let radii = radius.as_ref().map_or(Vec::new(), magnitudes);
            vec![Part::Spheres { centres: triples(centres), radii, glows: *glows }]
        }
        Shape::Lines { points, segments, along } => {
            let segments = match segments {
                Some(segments) => cell_nodes(segments, "segment", 2, points.len())?.as_chunks().0.to_vec(),
                None => neighbours(points.shape(), *along),
            };
            let tints = match colors.len() == segments.len() && colors.len() != points.len() {
                true => Tints::OfCells((0..segments.len()).map(|segment| colors.tint(segment)).collect()),
                false => Tints::of_points(colors, points.len())?,
            };
            vec![Part::Lines { points: triples(points), segments, tints }]
        }
        Shape::Mesh { points: array, cells } => {
            let points = triples(array);
            let mut skin = Skin::new(style.shows_edges());
            match cells.is_empty() {
                true => skin.add_lattice(array.shape()),
                false => skin.add_cells(cells, &points)?,
            }
            let tints = mesh_tints(array, &skin, cells.is_empty(), colors, style)?;
            surface(points, skin, tints, style)
        }
    };
    if let Some(grid) = layer.shape.grid().filter(|_| style.has_outline) {
        let points = grid.corners(0.0).map(|corner| grid.to_world(corner)).to_vec();
        parts.push(Part::Edges { points, segments: BOX_EDGES.to_vec(), color: ink });
    }
    Ok(parts)
}

fn check_count(what: &str, count: usize, points: usize) -> io::Result<()> {
    if count == 1 || count == points {
        return Ok(());
    }
    Err(io::Error::other(format!("there are {count} {what} for {points} points")))
}

/// The number of colours decides what they belong to: the points, the cells, or the triangles of a lattice.
fn mesh_tints(points: &Buffer, skin: &Skin, is_lattice: bool, colors: &Colors, style: Style) -> io::Result<Tints> {
    Ok(match colors.len() {
        count if count == 1 || count == points.len() || style.is_wireframe => Tints::of_points(colors, points.len())?,
        count if count == skin.cell_count => {
            Tints::OfCells(skin.owners.iter().map(|&cell| colors.tint(cell as usize)).collect())
        }
        count if is_lattice && count == skin.triangles.len() => {
            Tints::OfCells((0..count).map(|triangle| colors.tint(triangle)).collect())
        }
        count => {
            let message =
                format!("there are {count} colours for {} points and {} cells", points.len(), skin.cell_count);
            return Err(io::Error::other(message));
        }
    })
}

fn surface(points: Vec<DVec3>, mut skin: Skin, tints: Tints, style: Style) -> Vec<Part> {
    if style.is_wireframe {
        return vec![Part::Lines { points, segments: skin.edges(), tints }];
    }
    let edges = style.edges.map(|color| Part::Edges { points: points.clone(), segments: skin.edges(), color });
    [Part::Surface { points, triangles: skin.triangles, tints }].into_iter().chain(edges).collect()
}

/// The segments between neighbours along an axis of an array, by default its last, one line after another.
fn neighbours(shape: &[usize], along: Option<usize>) -> Vec<[u32; 2]> {
    let axis = along.unwrap_or(shape.len().saturating_sub(1));
    let count: usize = shape.iter().product();
    let Some(&len) = shape.get(axis).filter(|_| count > 0) else { return Vec::new() };
    let stride: usize = shape[axis + 1..].iter().product();
    let starts = (0..count).filter(|at| (at / stride).is_multiple_of(len));
    let ends = starts.flat_map(|start| (1..len).map(move |step| start + step * stride));
    ends.map(|end| [(end - stride) as u32, end as u32]).collect()
}

/// Orders a contour's segments so that each follows the one that ends where it starts. They are then drawn as whole
/// curves.
fn chained(segments: &[[u32; 2]], point_count: usize) -> Vec<[u32; 2]> {
    let mut next = vec![None; point_count];
    let mut is_reached = vec![false; point_count];
    for &[from, to] in segments {
        next[from as usize] = Some(to);
        is_reached[to as usize] = true;
    }
    let starts = segments.iter().map(|&[from, _]| from);
    let open_ends = starts.clone().filter(|&from| !is_reached[from as usize]);
    let mut ordered = Vec::with_capacity(segments.len());
    for mut from in open_ends.chain(starts) {
        while let Some(to) = next[from as usize].take() {
            ordered.push([from, to]);
            from = to;
        }
    }
    ordered
}

/// Lines in a grid's own coordinates, with heads that show which way they run.
fn directed(lines: &[Vec<DVec3>], grid: &Grid, colors: &Colors) -> Vec<Part> {
    let own = lines.concat();
    let tints = Tints::sampled(colors, grid, &own);
    let points: Vec<DVec3> = own.iter().map(|&point| grid.to_world(point)).collect();
    let mut segments = Vec::new();
    let mut heads = Vec::new();
    let mut first = 0;
    for len in lines.iter().map(Vec::len) {
        segments.extend((first + 1..first + len).map(|end| [end as u32 - 1, end as u32]));
        let count = if len > 4 { len.div_ceil(POINTS_PER_HEAD) } else { 0 };
        let places = (0..count).map(|head| first + (2 * head + 1) * len / (2 * count));
        heads.extend(places.map(|at| ([points[at - 1], points[at]], tints.at(0, at))));
        first += len;
    }
    vec![Part::Lines { points, segments, tints }, Part::Arrows { arrows: heads, has_shafts: false }]
}

fn arrows(
    anchors: &Anchors,
    vectors: &[DVec3],
    length: Option<f64>,
    stride: Option<usize>,
    colors: &Colors,
    lengths: &mut Interval,
) -> io::Result<Part> {
    let (places, gap, behind) = match anchors {
        Anchors::Tails(tails) => {
            let (places, gap) = scattered(tails, stride.unwrap_or(1));
            check_count("vectors", vectors.len(), tails.len())?;
            check_count("colours", colors.len(), tails.len())?;
            (places, gap, 0.0)
        }
        Anchors::Centres(grid) => {
            let (places, gap) = on_nodes(grid, stride);
            (places, gap, 0.5)
        }
    };
    let vector = |index: usize| vectors[index.min(vectors.len() - 1)];
    let magnitude = |vector: DVec3| vector.x.hypot(vector.y).hypot(vector.z);
    *lengths = lengths.including(places.iter().map(|&(index, _)| magnitude(vector(index))));
    let length = length.or(Some(gap / lengths.high).filter(|length| length.is_normal())).unwrap_or(1.0);
    let arrows = places.iter().map(|&(index, place)| {
        let arrow = vector(index) * length;
        ([place - arrow * behind, place + arrow * (1.0 - behind)], colors.tint(index))
    });
    Ok(Part::Arrows { arrows: arrows.collect(), has_shafts: true })
}

/// Every `stride`-th point with its index, and roughly the distance between those points if they were spread evenly.
fn scattered(points: &Buffer, stride: usize) -> (Vec<(usize, DVec3)>, f64) {
    let places: Vec<(usize, DVec3)> = triples(points).into_iter().enumerate().step_by(stride).collect();
    let reach = |axis: usize| Interval::default().including(places.iter().map(|(_, place)| place[axis])).radius();
    let across = (places.len() as f64).powf(if points.ty().leaf_count() == 2 { 0.5 } else { 0.4 }).clamp(5.0, 40.0);
    let gap = 2.0 * (reach(0).max(reach(1)).max(reach(2)) / across);
    (places, gap)
}

/// Like `scattered`, for a grid. The chosen nodes are centred on its middle.
fn on_nodes(grid: &Grid, stride: Option<usize>) -> (Vec<(usize, DVec3)>, f64) {
    let nodes = USizeVec3::from(grid.nodes);
    let spacing = grid.spacing.abs();
    let longest = (0..grid.rank).map(|axis| spacing[axis] * nodes[axis] as f64).fold(0.0, f64::max);
    let usual = (longest / ARROWS_ACROSS[grid.rank - 2] / spacing).round().as_usizevec3();
    let strides = stride.map_or(usual, USizeVec3::splat).max(USizeVec3::ONE);
    let counts = (nodes / strides).max(USizeVec3::ONE);
    let first = (nodes - 1 - (counts - 1) * strides) / 2;
    let chosen = block(USizeVec3::ZERO, counts - 1).map(|at| first + at * strides);
    let places = chosen.map(|node| (grid.index(node.into()), grid.to_world(node.as_dvec3())));
    let gap = (0..grid.rank).map(|axis| spacing[axis] * strides[axis] as f64).fold(f64::INFINITY, f64::min);
    (places.collect(), gap)
}
