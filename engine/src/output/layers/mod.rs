//! A picture's layers, checked against a simulation.

mod field;
mod keys;
mod kind;
mod levels;
mod paint;
mod placed;

use self::field::{CompiledField, placement};
use self::keys::{Keys, known_len};
use self::kind::MAP_KEYS;
pub(crate) use self::kind::{GRID_KEYS, LAYER_KEYS};
pub(super) use self::kind::{Layer, LayerKind};
use self::paint::{CompiledPaint, DARK};
use self::placed::CompiledPlaced;
use super::settings::{Settings, hex_color, must_be, prepare_numbers};
use crate::error::Result;
use crate::expr::{Value, invalid, with_help};
use crate::io::picture::{self, Placement, Style, Width};
use crate::sim::{Expression, Simulation};

pub(super) struct CompiledLayer {
    shape: CompiledShape,
    paint: CompiledPaint,
    style: Style,
}

enum CompiledShape {
    Field(CompiledField),
    Placed(CompiledPlaced),
}

impl CompiledLayer {
    /// `output` has the keys of the whole picture.
    pub fn prepare_all(
        layers: &[Layer],
        output: &Settings<'_>,
        simulation: &mut Simulation,
    ) -> Result<Vec<CompiledLayer>> {
        let mut compiled: Vec<CompiledLayer> = Vec::new();
        let mut latest = Placement::default();
        for layer in layers {
            let allowed = [&layer.kind.keys()[..], &MAP_KEYS].concat();
            let keys = Keys::new(layer, Settings::new(&layer.settings, &allowed, layer.kind.name())?, simulation);
            if let Some((name, _)) = layer.cells.first().filter(|_| layer.kind != LayerKind::Mesh) {
                return Err(invalid(format!("`cells` does not apply to {}", layer.kind.name()), &name.location()));
            }
            // A grid is placed by its own keys, or else by the picture's, or else like the previous grid.
            latest = placement(&keys.settings, placement(output, latest, simulation)?, simulation)?;
            let ordinal = layers[..compiled.len()].iter().filter(|earlier| earlier.kind == layer.kind).count();
            let beneath = compiled.iter().zip(layers).rev().find_map(|(compiled, layer)| match compiled.paint {
                CompiledPaint::Mapped { map, .. } if compiled.is_flat() && layer.kind.is_filled() => Some(map),
                _ => None,
            });
            let paint = CompiledPaint::prepare(&keys, ordinal, beneath, simulation)?;
            let style = style(&keys, simulation)?;
            let shape = shape(&keys, &paint, latest, simulation)?;
            if let Some((given, values)) = keys.settings.get("color").zip(paint.values()) {
                match &shape {
                    CompiledShape::Placed(placed) => placed.check_count("color", given, values, !style.is_wireframe)?,
                    CompiledShape::Field(field) => check_on_grid(given, values, field)?,
                }
            }
            compiled.push(CompiledLayer { shape, paint, style });
        }
        let has_grid = compiled.iter().any(|layer| matches!(layer.shape, CompiledShape::Field(_)));
        if let Some((key, _)) = output.all().iter().find(|(key, _)| !has_grid && GRID_KEYS.contains(&key.as_str())) {
            let error = invalid(format!("`{}` does not apply to points and meshes", key.as_str()), &key.location());
            return Err(with_help(error, "it places an array on a grid, such as an `image`"));
        }
        Ok(compiled)
    }

    /// Whether it has two dimensions.
    pub fn is_flat(&self) -> bool {
        match &self.shape {
            CompiledShape::Field(field) => field.rank == 2,
            CompiledShape::Placed(placed) => placed.is_flat(),
        }
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<picture::Layer> {
        let paint = self.paint.copy(simulation)?;
        let shape = match &self.shape {
            CompiledShape::Field(field) => field.copy(&paint, simulation)?,
            CompiledShape::Placed(placed) => placed.copy(simulation)?,
        };
        Ok(picture::Layer { shape, paint, style: self.style })
    }
}

fn shape(
    keys: &Keys<'_>,
    paint: &CompiledPaint,
    placement: Placement,
    simulation: &mut Simulation,
) -> Result<CompiledShape> {
    let subject = &keys.layer.subject;
    let values = match (keys.layer.kind, paint.values()) {
        (kind, _) if !kind.may_have_grid() => {
            return CompiledPlaced::prepare(keys, simulation).map(CompiledShape::Placed);
        }
        (LayerKind::Image | LayerKind::Slice, Some(values)) => values.clone(),
        (LayerKind::Arrows | LayerKind::Streamlines, _) => vectors(keys, simulation)?,
        _ => prepare_numbers(&subject.into(), simulation)?,
    };
    if keys.layer.kind == LayerKind::Arrows
        && let Some(placed) = CompiledPlaced::arrows(keys, &values, simulation)?
    {
        return Ok(CompiledShape::Placed(placed));
    }
    CompiledField::prepare(keys, values, placement, simulation).map(CompiledShape::Field)
}

fn vectors(keys: &Keys<'_>, simulation: &mut Simulation) -> Result<Expression> {
    let subject = &keys.layer.subject;
    let vectors = prepare_numbers(&subject.into(), simulation)?;
    match &vectors.element_type().0 {
        ty if matches!(ty.leaf_count(), 2 | 3) => Ok(vectors),
        other => {
            let message = format!("{} are drawn from 2-D or 3-D vectors, not `{other}`", keys.layer.kind.name());
            Err(with_help(invalid(message, &subject.location()), "join components as in `Vec2::new(u, v)`"))
        }
    }
}

fn check_on_grid(given: &Value, colors: &Expression, field: &CompiledField) -> Result<()> {
    let long = |shape: &[usize]| shape.iter().copied().filter(|&len| len != 1).collect::<Vec<_>>();
    match colors.shape().zip(field.values.shape()) {
        Some((found, wanted)) if known_len(colors) != Some(1) && long(found) != long(wanted) => {
            Err(must_be("color", &format!("one value, or an array of the shape {wanted:?}, not {found:?}"), given))
        }
        _ => Ok(()),
    }
}

fn style(keys: &Keys<'_>, simulation: &mut Simulation) -> Result<Style> {
    let is_wireframe = keys.is_set("wireframe", simulation)?;
    let edges = match keys.settings.get("edges") {
        Some(edges) if is_wireframe => {
            let error = invalid("a wireframe is nothing but edges", &edges.location());
            return Err(with_help(error, "give their colour as `color`"));
        }
        Some(color) if color.text().is_some_and(|text| text.starts_with('#')) => Some(hex_color("edges", color)?),
        _ => keys.is_set("edges", simulation)?.then_some(DARK),
    };
    let width = keys.settings.between("width", 0.1, 50.0, simulation)?;
    Ok(Style {
        width: width.map_or(Width::Usual(keys.layer.kind.usual_width()), Width::Given),
        edges,
        is_wireframe,
        has_outline: keys.is_set("outline", simulation)?,
        is_smooth: keys.settings.flag("smooth", simulation)?,
    })
}
