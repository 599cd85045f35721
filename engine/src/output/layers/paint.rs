//! A layer's colours.

use super::keys::Keys;
use super::kind::{LayerKind, MAP_KEYS};
use crate::error::Result;
use crate::expr::{Value, invalid};
use crate::io::numbers;
use crate::io::picture::{COLORMAPS, Colormap, Paint, Rgb};
use crate::output::settings::{Settings, hex_color, must_be, prepare_numbers};
use crate::sim::{Expression, Simulation};

/// The default colours, which layers without a `color` cycle through.
const POINT_COLORS: [Rgb; 4] = [[240, 184, 96], [96, 178, 240], [236, 112, 112], [128, 208, 144]];
const MESH_COLORS: [Rgb; 3] = [[168, 184, 204], [216, 104, 88], [112, 168, 152]];

pub(super) const DARK: Rgb = [24, 28, 36];
const LIGHT: Rgb = [255; 3];

pub(super) enum CompiledPaint {
    Solid(Rgb),
    Ink,
    Direct(Expression),
    Mapped { values: Expression, map: Colormap, range: Option<(Expression, Value)>, is_log: bool, label: String },
}

impl CompiledPaint {
    /// `ordinal` is the number of earlier layers of the same kind, and `beneath` is the colour map of an image under
    /// it.
    pub fn prepare(
        keys: &Keys<'_>,
        ordinal: usize,
        beneath: Option<Colormap>,
        simulation: &mut Simulation,
    ) -> Result<CompiledPaint> {
        let layer = keys.layer;
        let asks_for_map = MAP_KEYS.iter().any(|key| keys.settings.get(key).is_some());
        let shows_own_values = match layer.kind {
            LayerKind::Image | LayerKind::Slice => true,
            LayerKind::Contours | LayerKind::Streamlines => asks_for_map || beneath.is_none(),
            LayerKind::Isosurface | LayerKind::Arrows => asks_for_map,
            LayerKind::Points | LayerKind::Lines | LayerKind::Mesh => false,
        };
        let plain = match keys.value("color") {
            Some(color) if color.text().is_some_and(|text| text.starts_with('#')) => Some(color),
            Some(color) => return CompiledPaint::of_values(&color, keys, simulation),
            None if shows_own_values => return CompiledPaint::of_values(&(&layer.subject).into(), keys, simulation),
            None => None,
        };
        Settings::new(&layer.settings, &layer.kind.keys(), "a layer of one colour")?;
        Ok(match (plain, layer.kind, beneath) {
            (Some(color), ..) => CompiledPaint::Solid(hex_color("color", &color)?),
            (None, LayerKind::Points, _) => CompiledPaint::Solid(POINT_COLORS[ordinal % POINT_COLORS.len()]),
            (None, LayerKind::Mesh | LayerKind::Isosurface, _) if !keys.is_set("wireframe", simulation)? => {
                CompiledPaint::Solid(MESH_COLORS[ordinal % MESH_COLORS.len()])
            }
            // Diverging maps are light in the middle, and the others are dark for most of their length.
            (None, _, Some(map)) => CompiledPaint::Solid(if map.is_diverging { DARK } else { LIGHT }),
            (None, _, None) => CompiledPaint::Ink,
        })
    }

    fn of_values(value: &Value, keys: &Keys<'_>, simulation: &mut Simulation) -> Result<CompiledPaint> {
        let settings = &keys.settings;
        let values = prepare_numbers(value, simulation)?;
        let names: Vec<&str> = COLORMAPS.iter().map(|map| map.name).chain(["rgb"]).collect();
        let Some(&map) = COLORMAPS.get(settings.choice("colormap", &names)?.unwrap_or(0)) else {
            if values.element_type().0.leaf_count() != 3 {
                return Err(invalid(
                    "with `colormap = \"rgb\"`, colours are vectors of three numbers",
                    &value.location(),
                ));
            } else if let Some(log) = settings.get("log") {
                return Err(invalid("with `colormap = \"rgb\"`, there is no scale to be logarithmic", &log.location()));
            }
            return Ok(CompiledPaint::Direct(values));
        };
        let range = settings.each_frame("range", 2, simulation)?.zip(settings.get("range").cloned());
        let is_log = keys.is_set("log", simulation)?;
        if let Some((range, given)) = &range
            && given.names_read()?.is_empty()
        {
            read_range(range, given, is_log, true, simulation)?;
        }
        let label = settings.text("label")?.or(value.text()).unwrap_or("").to_string();
        Ok(CompiledPaint::Mapped { values, map, range, is_log, label })
    }

    pub fn values(&self) -> Option<&Expression> {
        match self {
            CompiledPaint::Solid(_) | CompiledPaint::Ink => None,
            CompiledPaint::Direct(values) | CompiledPaint::Mapped { values, .. } => Some(values),
        }
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<Paint> {
        Ok(match self {
            CompiledPaint::Solid(color) => Paint::Solid(*color),
            CompiledPaint::Ink => Paint::Ink,
            CompiledPaint::Direct(values) => Paint::Direct(simulation.value(values)?.0),
            &CompiledPaint::Mapped { ref values, map, ref range, is_log, ref label } => {
                let range = range.as_ref().map(|(range, given)| read_range(range, given, is_log, false, simulation));
                let range = range.transpose()?.flatten();
                Paint::Mapped { values: simulation.value(values)?.0, map, range, is_log, label: label.clone() }
            }
        })
    }
}

/// Evaluates a colour range. If it is not constant and is unusable in this frame, the result is `None`, and the data's
/// own range is used.
fn read_range(
    range: &Expression,
    given: &Value,
    is_log: bool,
    is_constant: bool,
    simulation: &mut Simulation,
) -> Result<Option<[f64; 2]>> {
    match numbers(&simulation.value(range)?.0)[..] {
        [low, high] if low > high => Err(must_be("range", "the lowest value and then the highest", given)),
        [low, _] if is_log && low <= 0.0 && is_constant => {
            Err(must_be("range", "positive on a logarithmic scale", given))
        }
        [low, high] if low.is_finite() && high.is_finite() && (low > 0.0 || !is_log) => Ok(Some([low, high])),
        _ => Ok(None),
    }
}
