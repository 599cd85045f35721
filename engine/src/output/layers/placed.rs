//! The layers that have points of their own: points, lines, meshes, and arrows that are not on a grid.

use weft_kernels::Scalar;

use super::field::ArrowKeys;
use super::keys::{Keys, known_len};
use super::kind::{GRID_KEYS, LayerKind};
use crate::error::Result;
use crate::expr::{Value, invalid, with_help};
use crate::io::CellType;
use crate::io::picture::{Anchors, Shape};
use crate::output::cells::CompiledCells;
use crate::output::geometry::{Geometry, copy_of, is_triangle, no_points, prepare_points};
use crate::output::settings::must_be;
use crate::sim::{Expression, Simulation};

pub(super) struct CompiledPlaced {
    geometry: Geometry,
    look: Look,
}

enum Look {
    Points {
        radius: Option<Expression>,
        glows: bool,
    },
    Lines {
        segments: Option<Expression>,
        along: Option<usize>,
    },
    Arrows(Expression, ArrowKeys),
    /// If cells are given, they replace the geometry's triangles.
    Mesh(Vec<CompiledCells>),
}

impl CompiledPlaced {
    pub fn prepare(keys: &Keys<'_>, simulation: &mut Simulation) -> Result<CompiledPlaced> {
        let mut geometry = geometry(keys, simulation)?;
        if let (Geometry::Arrays(_, triangles), false) = (&mut geometry, keys.layer.kind == LayerKind::Mesh) {
            *triangles = None;
        }
        let look = match keys.layer.kind {
            LayerKind::Mesh => mesh(keys, &mut geometry, simulation)?,
            LayerKind::Lines => lines(keys, &geometry, simulation)?,
            _ => {
                Look::Points { radius: keys.expression("radius", simulation)?, glows: keys.is_set("glow", simulation)? }
            }
        };
        let placed = CompiledPlaced { geometry, look };
        if let (Look::Points { radius: Some(radius), .. }, Some(given)) = (&placed.look, keys.settings.get("radius")) {
            placed.check_count("radius", given, radius, false)?;
        }
        Ok(placed)
    }

    /// Arrows start `at` some points, or else at their entity's `position`, unless they are placed as a grid.
    pub fn arrows(
        keys: &Keys<'_>,
        vectors: &Expression,
        simulation: &mut Simulation,
    ) -> Result<Option<CompiledPlaced>> {
        let placing = GRID_KEYS.iter().chain(&["outline"]).find_map(|key| Some((key, keys.settings.get(key)?)));
        let tails = match (keys.value("at"), placing, &keys.entity) {
            (Some(_), Some((key, given)), _) => {
                return Err(invalid(
                    format!("`{key}` is for arrows on a grid, and cannot go with `at`"),
                    &given.location(),
                ));
            }
            (Some(at), None, _) => prepare_points(&at, simulation)?,
            (None, None, Some(entity))
                if simulation.array_names(entity.as_str())?.iter().any(|name| name == "position") =>
            {
                let position = simulation.prepare_array(entity, "position")?;
                let is_vector =
                    position.element_type().0.scalar().is_some() && position.element_type().0.leaf_count() > 1;
                if !is_vector || position.shape() != vectors.shape() {
                    return Ok(None);
                }
                position
            }
            _ => return Ok(None),
        };
        let look = Look::Arrows(vectors.clone(), ArrowKeys::read(keys, simulation)?);
        let placed = CompiledPlaced { geometry: Geometry::Arrays(tails, None), look };
        placed.check_count("arrows", &(&keys.layer.subject).into(), vectors, false)?;
        Ok(Some(placed))
    }

    /// Whether it has two dimensions.
    pub fn is_flat(&self) -> bool {
        let is_flat = |vectors: &Expression| vectors.element_type().0.leaf_count() == 2;
        match (&self.geometry, &self.look) {
            (Geometry::Arrays(tails, _), Look::Arrows(vectors, _)) => is_flat(tails) && is_flat(vectors),
            (Geometry::Arrays(points, _), _) => is_flat(points),
            (Geometry::Mesh(_), _) => false,
        }
    }

    /// Requires either a single value, or one per point, or one per cell where that is allowed.
    pub fn check_count(&self, key: &str, given: &Value, values: &Expression, allows_cells: bool) -> Result<()> {
        let Geometry::Arrays(points, triangles) = &self.geometry else { return Ok(()) };
        let (Some(count), Some(point_count)) = (known_len(values), known_len(points)) else { return Ok(()) };
        let shape = points.shape().unwrap_or_default();
        let squares = shape.iter().map(|len| len.saturating_sub(1)).product::<usize>();
        let cells = match (&self.look, triangles) {
            _ if !allows_cells => None,
            (Look::Points { .. } | Look::Arrows(..), _) => None,
            (Look::Mesh(cells), _) if !cells.is_empty() => Some(cells.iter().map(CompiledCells::known_len).sum()),
            (_, Some(cells)) => Some(known_len(cells)),
            (Look::Lines { segments: Some(segments), .. }, _) => {
                Some(known_len(segments).map(|len| len * segments.element_type().0.leaf_count() / 2))
            }
            (Look::Lines { along, .. }, _) => {
                let len = along.map_or(shape.last(), |axis| shape.get(axis)).copied().unwrap_or(1);
                Some(Some(point_count - point_count / len.max(1)))
            }
            (Look::Mesh(_), None) => Some(Some(if count == 2 * squares { count } else { squares })),
        };
        let each = match cells {
            _ if count == 1 || count == point_count => return Ok(()),
            Some(cells) if cells.is_none_or(|cells| cells == count) => return Ok(()),
            Some(Some(cells)) => format!("{point_count} points or of the {cells} cells"),
            _ => format!("{point_count} points"),
        };
        let error = must_be(key, &format!("one value, or one for each of the {each}, not {count}"), given);
        Err(if key == "color" { with_help(error, "a plain colour is written as \"#ff8800\"") } else { error })
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<Shape> {
        let (points, triangles) = self.geometry.copy(simulation)?;
        let mut optional = |it: &Option<Expression>| it.as_ref().map(|it| copy_of(it, simulation)).transpose();
        Ok(match &self.look {
            Look::Points { radius, glows } => {
                Shape::Points { centres: points, radius: optional(radius)?, glows: *glows }
            }
            Look::Lines { segments, along } => Shape::Lines { points, segments: optional(segments)?, along: *along },
            &Look::Arrows(ref vectors, ArrowKeys { length, stride }) => Shape::Arrows {
                anchors: Anchors::Tails(points),
                vectors: copy_of(vectors, simulation)?,
                length,
                stride,
            },
            Look::Mesh(cells) if cells.is_empty() => {
                Shape::Mesh { points, cells: Vec::from_iter(CellType::named("triangle").zip(triangles)) }
            }
            Look::Mesh(cells) => {
                let cells = cells.iter().map(|cells| cells.copy(simulation).map(|cells| (cells.cell, cells.nodes)));
                Shape::Mesh { points, cells: cells.collect::<Result<_>>()? }
            }
        })
    }
}

/// What a layer names: a `Mesh`, an entity, or an expression of points.
fn geometry(keys: &Keys<'_>, simulation: &mut Simulation) -> Result<Geometry> {
    let subject = &keys.layer.subject;
    Ok(if simulation.mesh(subject).is_ok() {
        Geometry::Mesh(subject.as_str().to_string())
    } else if let Ok(arrays) = simulation.array_names(subject) {
        Geometry::of_entity(subject, simulation)?.ok_or_else(|| no_points(subject, &arrays))?.0
    } else {
        Geometry::Arrays(prepare_points(&subject.into(), simulation)?, None)
    })
}

fn mesh(keys: &Keys<'_>, geometry: &mut Geometry, simulation: &mut Simulation) -> Result<Look> {
    let is_flat = matches!(geometry, Geometry::Arrays(points, _) if points.element_type().0.leaf_count() < 3);
    let mut cells = Vec::new();
    for (name, nodes) in &keys.layer.cells {
        let compiled = CompiledCells::prepare(name, nodes, keys.entity.as_deref(), simulation)?;
        let (message, help) = match compiled.cell.dimension {
            0 | 1 => ("has no surface", "draw it with `lines` and `segments`, or with `points`"),
            3 if is_flat => ("needs 3-D points", "among 2-D points, cells are `triangle` or `quad`"),
            _ => {
                cells.push(compiled);
                continue;
            }
        };
        return Err(with_help(invalid(format!("a `{}` {message}", name.as_str()), &name.location()), help));
    }
    match (geometry, keys.value("triangles")) {
        (_, Some(given)) if !cells.is_empty() => {
            let error = invalid("`triangles` cannot go with `cells`", &given.location());
            return Err(with_help(error, "list them there, as `triangle = \"..\"`"));
        }
        (Geometry::Mesh(_), Some(given)) => return Err(invalid("a `Mesh` has its own triangles", &given.location())),
        (Geometry::Arrays(_, triangles), Some(given)) => {
            let prepared = simulation.prepare(given.clone())?;
            if !is_triangle(&prepared.element_type().0) {
                return Err(must_be("triangles", "an array of `IVec3`", &given));
            }
            *triangles = Some(prepared);
        }
        (Geometry::Arrays(points, None), None) if cells.is_empty() && points.shape().is_none_or(|it| it.len() != 2) => {
            let error = invalid("these points have no triangles", &keys.layer.subject.location());
            let help =
                "name a `Mesh` or a 2-D array of points, or add `triangles = \"..\"` or `cells = { tetra = \"..\" }`";
            return Err(with_help(error, help));
        }
        _ => {}
    }
    Ok(Look::Mesh(cells))
}

fn lines(keys: &Keys<'_>, geometry: &Geometry, simulation: &mut Simulation) -> Result<Look> {
    let segments = keys.expression("segments", simulation)?;
    if let Some((segments, given)) = segments.as_ref().zip(keys.settings.get("segments")) {
        let ty = &segments.element_type().0;
        let is_pair = matches!((ty.leaf_count(), segments.shape()), (2, _) | (1, Some([_, 2])));
        if !is_pair || !ty.scalar().is_some_and(Scalar::is_integer) {
            return Err(must_be("segments", "an array of `IVec2`", given));
        }
    }
    let along = keys.count("along", 0, simulation)?;
    if let Some((along, given)) = along.zip(keys.settings.get("along")) {
        let shape = if let Geometry::Arrays(points, _) = geometry { points.shape() } else { None };
        if segments.is_some() {
            return Err(invalid("`along` cannot go with `segments`, which say what is joined", &given.location()));
        } else if along >= shape.map_or(1, <[usize]>::len) {
            return Err(must_be("along", "an axis of the points, counted from 0", given));
        }
    }
    Ok(Look::Lines { segments, along })
}
