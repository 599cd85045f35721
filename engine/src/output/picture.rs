//! A picture's layers and camera, checked against a simulation.

use glam::DVec3;

use super::figure::{FIGURE_KEYS, PICTURE_FIGURE_KEYS, ReadyFigure};
use super::geometry::{Geometry, check_points, is_triangle, no_points};
use super::settings::{Settings, hex_color, must_be, prepare_numbers};
use super::{Layer, LayerKind};
use crate::error::Result;
use crate::expr::{Text, Value, invalid, with_help};
use crate::io::numbers;
use crate::io::picture::{self, COLORMAPS, Camera, Colormap, Paint, Picture, Rgb, Shape};
use crate::sim::{Expression, Simulation};

const BACKGROUND: Rgb = [20, 24, 31];
const FRAMES_PER_SECOND: f64 = 25.0;

/// For the layers that have no `color`, in turn.
const POINT_COLORS: [Rgb; 4] = [[240, 184, 96], [96, 178, 240], [236, 112, 112], [128, 208, 144]];
const MESH_COLORS: [Rgb; 3] = [[168, 184, 204], [216, 104, 88], [112, 168, 152]];

pub(super) struct ReadyPicture {
    layers: Vec<ReadyLayer>,
    /// The eye, the target, the direction and up.
    camera: Vec<Option<Expression>>,
    field_of_view: Option<f64>,
    figure: ReadyFigure,
    frames_per_second: f64,
}

struct ReadyLayer {
    shape: ReadyShape,
    paint: ReadyPaint,
}

enum ReadyShape {
    Field { is_xy: bool, place: Text },
    Points { centres: Geometry, radius: Option<Expression>, glows: bool },
    Mesh(Geometry),
}

enum ReadyPaint {
    Solid(Rgb),
    Direct(Expression),
    Mapped { values: Expression, map: Colormap, range: Option<(Expression, Value)>, label: String },
}

impl ReadyPicture {
    pub fn prepare(
        layers: &[Layer],
        settings: &Settings<'_>,
        time: Option<&Value>,
        simulation: &mut Simulation,
    ) -> Result<ReadyPicture> {
        let common = [&["every", "interval", "fps"][..], &FIGURE_KEYS, &PICTURE_FIGURE_KEYS].concat();
        match layers.iter().find(|layer| layer.kind == LayerKind::Image) {
            Some(image) if layers.len() > 1 => {
                let error = invalid("an `image` cannot share a picture", &image.subject.place());
                return Err(with_help(error, "give it an output of its own"));
            }
            Some(_) => Settings::new(settings.all(), &[&common[..], &["axes"]].concat(), "an image")?,
            None => {
                let keys = [&common[..], &["eye", "target", "direction", "up", "fov"]].concat();
                Settings::new(settings.all(), &keys, "points and meshes")?
            }
        };
        let mut ready = Vec::new();
        for (index, layer) in layers.iter().enumerate() {
            let ordinal = layers[..index].iter().filter(|earlier| earlier.kind == layer.kind).count();
            ready.push(ReadyLayer::prepare(layer, ordinal, settings.is_xy()?, simulation)?);
        }
        let field_of_view = settings.between("fov", 1.0, 170.0, simulation)?;
        let frames_per_second = settings.between("fps", 0.01, 50.0, simulation)?;
        let camera = ["eye", "target", "direction", "up"].map(|key| settings.each_frame(key, 3, simulation));
        Ok(ReadyPicture {
            layers: ready,
            camera: camera.into_iter().collect::<Result<_>>()?,
            field_of_view,
            figure: ReadyFigure::prepare(settings, BACKGROUND, time, simulation)?,
            frames_per_second: frames_per_second.unwrap_or(FRAMES_PER_SECOND),
        })
    }

    pub fn copy(&self, simulation: &mut Simulation) -> Result<Picture> {
        let mut vectors = [None; 4];
        for (vector, expression) in vectors.iter_mut().zip(&self.camera) {
            let value = expression.as_ref().map(|expression| simulation.value(expression)).transpose()?;
            *vector = value.and_then(|value| numbers(&value.0).try_into().ok()).map(DVec3::from_array);
        }
        let [eye, target, direction, up] = vectors;
        Ok(Picture {
            layers: self.layers.iter().map(|layer| layer.copy(simulation)).collect::<Result<_>>()?,
            camera: Camera { eye, target, direction, up, field_of_view: self.field_of_view },
            figure: self.figure.copy(simulation)?,
            frames_per_second: self.frames_per_second,
        })
    }
}

impl ReadyLayer {
    /// `ordinal` counts the earlier layers of its kind.
    fn prepare(layer: &Layer, ordinal: usize, is_xy: bool, simulation: &mut Simulation) -> Result<ReadyLayer> {
        let (own, what): (&[&str], _) = match layer.kind {
            LayerKind::Image => (&[], "an image"),
            LayerKind::Points => (&["color", "radius", "glow"], "points"),
            LayerKind::Mesh => (&["color", "triangles"], "a mesh"),
        };
        let settings = Settings::new(&layer.settings, &[own, &["colormap", "range", "label"]].concat(), what)?;
        let subject = &layer.subject;
        if layer.kind == LayerKind::Image {
            let paint = ReadyPaint::prepare(&subject.into(), &settings, simulation)?;
            paint.values().and_then(Expression::shape).map(|shape| sides(shape, subject)).transpose()?;
            return Ok(ReadyLayer { shape: ReadyShape::Field { is_xy, place: subject.clone() }, paint });
        }
        // In `color = "velocity"`, a bare name is first of all an array of the entity that is drawn.
        let entity = subject.as_str().split('.').next().unwrap_or("").trim();
        let entity = simulation.array_names(entity).is_ok().then_some(entity);
        let in_entity = |value: &Value| entity.iter().fold(value.clone(), |value, entity| value.in_entity(entity));
        let geometry = geometry(layer, settings.get("triangles").map(in_entity), simulation)?;
        let palette: &[Rgb] = if layer.kind == LayerKind::Points { &POINT_COLORS } else { &MESH_COLORS };
        let paint = match settings.get("color") {
            Some(color) if !color.text().is_some_and(|text| text.starts_with('#')) => {
                ReadyPaint::prepare(&in_entity(color), &settings, simulation)?
            }
            color => {
                Settings::new(&layer.settings, own, "a layer of one colour")?;
                ReadyPaint::Solid(
                    color.map_or(Ok(palette[ordinal % palette.len()]), |color| hex_color("color", color))?,
                )
            }
        };
        let radius =
            settings.get("radius").map(|radius| prepare_numbers(&in_entity(radius), simulation)).transpose()?;
        for (key, values) in [("color", paint.values()), ("radius", radius.as_ref())] {
            if let Some((given, values)) = settings.get(key).zip(values) {
                check_count(key, given, values, &geometry, layer.kind)?;
            }
        }
        let shape = match layer.kind {
            LayerKind::Mesh => ReadyShape::Mesh(geometry),
            _ => ReadyShape::Points {
                centres: geometry,
                radius,
                glows: settings.flag("glow", simulation)? == Some(true),
            },
        };
        Ok(ReadyLayer { shape, paint })
    }

    fn copy(&self, simulation: &mut Simulation) -> Result<picture::Layer> {
        let paint = self.paint.copy(simulation)?;
        let shape = match &self.shape {
            ReadyShape::Field { is_xy, place } => {
                let [rows, columns] = sides(paint.values().map_or(&[], |values| values.shape()), place)?;
                Shape::Field { rows, columns, is_xy: *is_xy }
            }
            ReadyShape::Points { centres, radius, glows } => {
                let radius = radius.as_ref().map(|radius| simulation.value(radius)).transpose()?;
                Shape::Points { centres: centres.copy(simulation)?.0, radius: radius.map(|it| it.0), glows: *glows }
            }
            ReadyShape::Mesh(geometry) => {
                let (points, triangles) = geometry.copy(simulation)?;
                Shape::Mesh { points, triangles }
            }
        };
        Ok(picture::Layer { shape, paint })
    }
}

impl ReadyPaint {
    fn prepare(value: &Value, settings: &Settings<'_>, simulation: &mut Simulation) -> Result<ReadyPaint> {
        let values = prepare_numbers(value, simulation)?;
        let names: Vec<&str> = COLORMAPS.iter().map(|map| map.name).chain(["rgb"]).collect();
        let Some(&map) = COLORMAPS.get(settings.choice("colormap", &names)?.unwrap_or(0)) else {
            if values.element_type().0.leaf_count() != 3 {
                return Err(invalid("with `colormap = \"rgb\"`, colours are vectors of three numbers", &value.place()));
            }
            return Ok(ReadyPaint::Direct(values));
        };
        let range = settings.each_frame("range", 2, simulation)?.zip(settings.get("range").cloned());
        let label = settings.text("label")?.or(value.text()).unwrap_or("").to_string();
        Ok(ReadyPaint::Mapped { values, map, range, label })
    }

    fn values(&self) -> Option<&Expression> {
        match self {
            ReadyPaint::Solid(_) => None,
            ReadyPaint::Direct(values) | ReadyPaint::Mapped { values, .. } => Some(values),
        }
    }

    fn copy(&self, simulation: &mut Simulation) -> Result<Paint> {
        Ok(match self {
            ReadyPaint::Solid(color) => Paint::Solid(*color),
            ReadyPaint::Direct(values) => Paint::Direct(simulation.value(values)?.0),
            ReadyPaint::Mapped { values, map, range, label } => {
                let range = range.as_ref().map(|(range, given)| match numbers(&simulation.value(range)?.0)[..] {
                    [low, high] if low > high => Err(must_be("range", "the lowest value and then the highest", given)),
                    [low, high] if low.is_finite() && high.is_finite() => Ok(Some([low, high])),
                    _ => Ok(None),
                });
                let range = range.transpose()?.flatten();
                Paint::Mapped { values: simulation.value(values)?.0, map: *map, range, label: label.clone() }
            }
        })
    }
}

/// What a layer names: a `Mesh`, an entity, or an expression of points.
fn geometry(layer: &Layer, triangles: Option<Value>, simulation: &mut Simulation) -> Result<Geometry> {
    let subject = &layer.subject;
    let mut geometry = if simulation.mesh(subject).is_ok() {
        Geometry::Mesh(subject.as_str().to_string())
    } else if let Ok(arrays) = simulation.array_names(subject) {
        Geometry::of_entity(subject, simulation)?.ok_or_else(|| no_points(subject, &arrays))?.0
    } else {
        let points = prepare_numbers(&subject.into(), simulation)?;
        check_points(&points, &subject.into())?;
        Geometry::Arrays(points, None)
    };
    match (&mut geometry, triangles) {
        (Geometry::Mesh(_), Some(given)) => return Err(invalid("a `Mesh` has its own triangles", &given.place())),
        (Geometry::Arrays(_, triangles), Some(given)) => {
            let prepared = simulation.prepare(given.clone())?;
            if !is_triangle(&prepared.element_type().0) {
                return Err(must_be("triangles", "an array of `IVec3`", &given));
            }
            *triangles = Some(prepared);
        }
        (Geometry::Arrays(_, triangles), None) if layer.kind == LayerKind::Points => *triangles = None,
        (Geometry::Arrays(points, None), None) if points.shape().is_none_or(|shape| shape.len() != 2) => {
            let error = invalid("these points have no triangles", &subject.place());
            return Err(with_help(error, "name a `Mesh` or a 2-D array of points, or add `triangles = \"..\"`"));
        }
        _ => {}
    }
    Ok(geometry)
}

fn check_count(key: &str, given: &Value, values: &Expression, geometry: &Geometry, kind: LayerKind) -> Result<()> {
    let len = |expression: &Expression| expression.shape().map(|shape| shape.iter().product::<usize>());
    let Geometry::Arrays(points, triangles) = geometry else { return Ok(()) };
    let (Some(count), Some(points)) = (len(values), len(points)) else { return Ok(()) };
    let fits_faces =
        kind == LayerKind::Mesh && triangles.as_ref().is_none_or(|it| len(it).is_none_or(|it| it == count));
    if count == 1 || count == points || fits_faces {
        return Ok(());
    }
    let error = must_be(key, &format!("one value, or one for each of the {points} points, not {count}"), given);
    Err(if key == "color" { with_help(error, "a plain colour is written as \"#ff8800\"") } else { error })
}

/// The rows and columns of an image. Axes of length 1, which a slice leaves, do not count.
fn sides(shape: &[usize], place: &Text) -> Result<[usize; 2]> {
    let long: Vec<usize> = shape.iter().copied().filter(|&dim| dim != 1).collect();
    shape.try_into().or(long[..].try_into()).map_err(|_| {
        let error = invalid(format!("an image has two axes, and this has the shape {shape:?}"), &place.place());
        with_help(error, "use `slice`, `reshape`, or `sum` along an axis")
    })
}
