//! The layers that show an array on a grid.

use glam::DVec3;

use super::keys::{Keys, known_len};
use super::kind::LayerKind;
use super::levels::CompiledLevels;
use crate::error::Result;
use crate::expr::{Text, invalid, with_help};
use crate::io::picture::{Anchors, Grid, MAX_SEEDS, Paint, Placement, Shape};
use crate::output::geometry::prepare_points;
use crate::output::settings::{Settings, must_be, vector_of};
use crate::sim::{Expression, Simulation};

pub(super) struct CompiledField {
    pub values: Expression,
    pub rank: usize,
    subject: Text,
    kind: LayerKind,
    placement: Placement,
    look: Look,
}

enum Look {
    Image,
    Slice { normal: Option<Expression>, through: Option<Expression> },
    Levels(CompiledLevels),
    Streamlines { seeds: Option<Expression>, density: f64 },
    Arrows(ArrowKeys),
}

#[derive(Clone, Copy)]
pub(super) struct ArrowKeys {
    pub length: Option<f64>,
    pub stride: Option<usize>,
}

impl ArrowKeys {
    pub fn read(keys: &Keys<'_>, simulation: &mut Simulation) -> Result<ArrowKeys> {
        let length =
            keys.settings.numbers("length", "a positive number", |it| matches!(it, [it] if *it > 0.0), simulation)?;
        Ok(ArrowKeys { length: length.map(|length| length[0]), stride: keys.count("stride", 1, simulation)? })
    }
}

impl CompiledField {
    pub fn prepare(
        keys: &Keys<'_>,
        values: Expression,
        placement: Placement,
        simulation: &mut Simulation,
    ) -> Result<Self> {
        let kind = keys.layer.kind;
        let subject = keys.layer.subject.clone();
        let ty = &values.element_type().0;
        let rank = match kind {
            LayerKind::Image | LayerKind::Contours => 2,
            LayerKind::Slice | LayerKind::Isosurface => 3,
            _ => ty.leaf_count(),
        };
        if matches!(kind, LayerKind::Contours | LayerKind::Isosurface) && ty.as_scalar().is_none() {
            let error =
                invalid(format!("levels are those of single numbers, and this holds `{ty}`"), &subject.location());
            return Err(with_help(error, "take a component, or the `length()`"));
        }
        values.shape().map(|shape| sides(shape, rank, kind, &subject)).transpose()?;
        let look = match kind {
            LayerKind::Slice => {
                keys.settings.numbers(
                    "normal",
                    "a vector that is not zero",
                    |it| it.iter().any(|&it| it != 0.0),
                    simulation,
                )?;
                Look::Slice {
                    normal: keys.settings.each_frame("normal", 3, simulation)?,
                    through: keys.settings.each_frame("through", 3, simulation)?,
                }
            }
            LayerKind::Contours | LayerKind::Isosurface => {
                Look::Levels(CompiledLevels::prepare(keys, rank, simulation)?)
            }
            LayerKind::Streamlines => streamlines(keys, rank, simulation)?,
            LayerKind::Arrows => Look::Arrows(ArrowKeys::read(keys, simulation)?),
            _ => Look::Image,
        };
        Ok(CompiledField { values, rank, subject, kind, placement, look })
    }

    /// For an image or a slice, `paint` already holds the values.
    pub fn copy(&self, paint: &Paint, simulation: &mut Simulation) -> Result<Shape> {
        let is_painted = matches!(self.look, Look::Image | Look::Slice { .. });
        let own = if is_painted { None } else { Some(simulation.value(&self.values)?.0) };
        let shape = own.as_ref().or(paint.values()).map_or(&[][..], |values| values.shape());
        let shape = sides(shape, self.rank, self.kind, &self.subject)?;
        let grid = Grid::new(&shape, self.placement);
        Ok(match (&self.look, own) {
            (Look::Slice { normal, through }, _) => Shape::Slice {
                grid,
                normal: vector_of(normal.as_ref(), simulation)?.unwrap_or(DVec3::Z),
                through: vector_of(through.as_ref(), simulation)?,
            },
            (Look::Levels(levels), Some(field)) => levels.copy(&field, &shape, grid, simulation)?,
            (Look::Streamlines { seeds, density }, Some(vectors)) => {
                let seeds = seeds.as_ref().map(|seeds| simulation.value(seeds)).transpose()?;
                Shape::Streamlines { grid, vectors, seeds: seeds.map(|seeds| seeds.0), density: *density }
            }
            (&Look::Arrows(ArrowKeys { length, stride }), Some(vectors)) => {
                Shape::Arrows { anchors: Anchors::Centres(grid), vectors, length, stride }
            }
            _ => Shape::Image(grid),
        })
    }
}

fn streamlines(keys: &Keys<'_>, rank: usize, simulation: &mut Simulation) -> Result<Look> {
    let density = keys.settings.between("density", 0.1, 5.0, simulation)?;
    let Some(given) = keys.value("seeds") else {
        return Ok(Look::Streamlines { seeds: None, density: density.unwrap_or(1.0) });
    };
    if let Some(density) = keys.settings.get("density") {
        return Err(invalid("`density` cannot go with `seeds`, which say where the lines are", &density.location()));
    }
    let seeds = prepare_points(&given, simulation)?;
    if seeds.element_type().0.leaf_count() != rank || known_len(&seeds).is_some_and(|len| len > MAX_SEEDS) {
        return Err(must_be("seeds", &format!("at most {MAX_SEEDS} points in {rank}-D"), &given));
    }
    Ok(Look::Streamlines { seeds: Some(seeds), density: 1.0 })
}

/// The grid placement from the settings, with `otherwise` supplying what they leave out.
pub(super) fn placement(
    settings: &Settings<'_>,
    otherwise: Placement,
    simulation: &mut Simulation,
) -> Result<Placement> {
    let mut vector = |key, what, default: f64, is_valid: fn(&f64) -> bool| -> Result<Option<DVec3>> {
        let found = settings.numbers(key, what, |it| it.len() <= 3 && it.iter().all(is_valid), simulation)?;
        Ok(found.map(|found| match found[..] {
            [all] => DVec3::splat(all),
            _ => DVec3::from([0, 1, 2].map(|axis| found.get(axis).copied().unwrap_or(default))),
        }))
    };
    let origin = vector("origin", "a number, or one for each axis", 0.0, |_| true)?;
    let spacing = vector("spacing", "a number other than 0, or one for each axis", 1.0, |it| it.is_normal())?;
    Ok(Placement {
        is_xy: if settings.get("axes").is_some() { Some(settings.is_xy()?) } else { otherwise.is_xy },
        origin: origin.or(otherwise.origin),
        spacing: spacing.or(otherwise.spacing),
    })
}

/// The shape of a grid. Axes of length 1, which a slice leaves, do not count.
fn sides(shape: &[usize], rank: usize, kind: LayerKind, subject: &Text) -> Result<Vec<usize>> {
    let long: Vec<usize> = shape.iter().copied().filter(|&len| len != 1).collect();
    if let Some(sides) = [shape.to_vec(), long].into_iter().find(|sides| sides.len() == rank) {
        return Ok(sides);
    }
    let axes = if rank == 2 { "two" } else { "three" };
    let (needs, help) = match kind {
        LayerKind::Image => ("an image has".to_string(), "use `slice`, `reshape`, or `sum` along an axis"),
        LayerKind::Contours => ("contours need".to_string(), "those of a 3-D array are an `isosurface`"),
        LayerKind::Slice => ("a slice needs".to_string(), "a 2-D array is drawn as an `image`"),
        LayerKind::Isosurface => ("an isosurface needs".to_string(), "that of a 2-D array is its `contours`"),
        LayerKind::Arrows => {
            (format!("a grid of {rank}-D arrows has"), "say where they start, as in `at = \"position\"`")
        }
        _ => (format!("streamlines of {rank}-D vectors need"), "for a plane, take two components, as in `v.xy()`"),
    };
    Err(with_help(invalid(format!("{needs} {axes} axes, and this has the shape {shape:?}"), &subject.location()), help))
}
