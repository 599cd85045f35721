//! Outputs: describing what to write, copying frames out of a simulation, and writing them on a background thread.

mod cadence;
mod cells;
mod clock;
mod columns;
mod figure;
mod frame;
mod geometry;
mod guess;
mod layers;
mod picture;
mod plot;
mod preview;
mod recorder;
mod series;
mod settings;
mod source;
mod time;
mod writer;

pub(crate) use cadence::{Cadence, steps_to_next};
pub(crate) use clock::{Clock, float_bits};
pub(crate) use figure::{FIGURE_KEYS, PICTURE_FIGURE_KEYS};
pub use frame::{Frame, Pixels};
pub(crate) use layers::{GRID_KEYS, LAYER_KEYS};
pub(crate) use picture::CAMERA_KEYS;
pub(crate) use plot::PLOT_KEYS;
pub use preview::Preview;
pub(crate) use recorder::Progresses;
pub use recorder::Recorder;
pub(crate) use series::{DATA_KEYS, STYLE_KEYS};
pub(crate) use settings::OUTPUT_KEYS;
pub(crate) use source::CompiledOutput;
pub(crate) use time::{Time, after, allow_interval, evaluate_interval};

use self::layers::{Layer, LayerKind};
use crate::expr::{Text, Value};

/// A file, or a series of files, for a [`Recorder`] to write. It is the equivalent of a scene's `[[output]]` table.
///
/// | extension | holds |
/// | --- | --- |
/// | `.pvd`, `.vtu`, `.vti`, `.ply`, `.obj` | an [`entity`](Output::entity) |
/// | `.npz`, `.csv` | an entity, or [`column`](Output::column)s |
/// | `.svg`, `.png` | a plot of columns and [`data`](Output::data) |
/// | `.png`, `.gif`, `.svg` | layers, such as an [`image`](Output::image), [`points`](Output::points) and a [`mesh`](Output::mesh) |
///
/// ```
/// use weft::Output;
///
/// let table = Output::new("energy.csv").column("step", "step").column("heat", "sum(temperature)").every(10);
/// let film = Output::new("plate.gif").image("temperature").with("colormap", "blues").every(10);
/// let for_paraview = Output::new("plate.pvd").entity("plate").every(100);
/// ```
#[derive(Clone, Debug)]
pub struct Output {
    file: Text,
    entity: Option<Text>,
    cells: Vec<(Text, Text)>,
    columns: Vec<(Text, Value)>,
    /// The styles of a plot's columns, by column name.
    styles: Vec<(Text, Vec<(Text, Value)>)>,
    data: Vec<Vec<(Text, Value)>>,
    layers: Vec<Layer>,
    settings: Vec<(Text, Value)>,
    time: Option<Value>,
}

impl Output {
    /// An output to this file, whose name is relative to the recorder's folder. If the name contains `{step}`, each
    /// frame gets its own file.
    pub fn new(file: impl Into<Text>) -> Output {
        Output {
            file: file.into(),
            entity: None,
            cells: Vec::new(),
            columns: Vec::new(),
            styles: Vec::new(),
            data: Vec::new(),
            layers: Vec::new(),
            settings: Vec::new(),
            time: None,
        }
    }

    /// Writes this entity's arrays. Its `position` supplies the points.
    pub fn entity(self, name: impl Into<Text>) -> Output {
        Output { entity: Some(name.into()), ..self }
    }

    /// Adds cells to a `.vtu` or `.pvd` file. `cell_type` is meshio's name for the type, such as `tetra`, and `nodes`
    /// is an array of the entity, or an expression, that lists each cell's nodes. Arrays with one element per cell
    /// become cell data. In a picture, the cells belong to the latest layer, which must be a [`mesh`](Output::mesh).
    pub fn cells(mut self, cell_type: impl Into<Text>, nodes: impl Into<Text>) -> Output {
        let cells = self.layers.last_mut().map_or(&mut self.cells, |layer| &mut layer.cells);
        cells.push((cell_type.into(), nodes.into()));
        self
    }

    /// Adds a column, whose value is an expression.
    pub fn column(mut self, name: impl Into<Text>, value: impl Into<Value>) -> Output {
        self.columns.push((name.into(), value.into()));
        self
    }

    /// Sets how a column of a plot is drawn. It takes the same keys as a table in a scene's `styles`.
    pub fn style(
        mut self,
        column: impl Into<Text>,
        keys: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>,
    ) -> Output {
        self.styles.push((column.into(), keys.into_iter().map(|(key, value)| (key.into(), value.into())).collect()));
        self
    }

    /// Adds measured data to a plot. It takes the same keys as a table in a scene's `data`.
    ///
    /// ```
    /// let plot = weft::Output::new("cooling.svg")
    ///     .column("time", "t")
    ///     .column("model", "mean(temperature)")
    ///     .style("model", [("line", "dashed")])
    ///     .data([("file", "probe.csv"), ("x", "seconds"), ("y", "kelvin"), ("label", "probe")])
    ///     .every(1);
    /// ```
    pub fn data(mut self, keys: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>) -> Output {
        self.data.push(keys.into_iter().map(|(key, value)| (key.into(), value.into())).collect());
        self
    }

    /// Adds a layer that shows a 2-D expression through a colour map. Each layer is drawn over the earlier ones.
    ///
    /// ```
    /// let picture = weft::Output::new("flow.png")
    ///     .image("pressure")
    ///     .with("spacing", 0.1)
    ///     .contours("pressure")
    ///     .with("levels", [-1.0, 0.0, 1.0])
    ///     .arrows("velocity");
    /// ```
    pub fn image(self, field: impl Into<Text>) -> Output {
        self.layer(LayerKind::Image, field.into())
    }

    /// Adds a planar slice through a 3-D expression. The settings `normal` and `through` position the plane.
    pub fn slice(self, field: impl Into<Text>) -> Output {
        self.layer(LayerKind::Slice, field.into())
    }

    /// Adds contour lines of a 2-D expression, at the values in the setting `levels`.
    pub fn contours(self, field: impl Into<Text>) -> Output {
        self.layer(LayerKind::Contours, field.into())
    }

    /// Adds isosurfaces of a 3-D expression, at the values in the setting `levels`.
    pub fn isosurface(self, field: impl Into<Text>) -> Output {
        self.layer(LayerKind::Isosurface, field.into())
    }

    /// Adds curves that follow a 2-D or 3-D array of vectors.
    pub fn streamlines(self, vectors: impl Into<Text>) -> Output {
        self.layer(LayerKind::Streamlines, vectors.into())
    }

    /// Adds an arrow for each vector. The arrows start at the points in the setting `at`, at their entity's `position`,
    /// or on their grid.
    pub fn arrows(self, vectors: impl Into<Text>) -> Output {
        self.layer(LayerKind::Arrows, vectors.into())
    }

    /// Adds lines through points: along each row of the array, or between the pairs in the setting `segments`.
    pub fn lines(self, points: impl Into<Text>) -> Output {
        self.layer(LayerKind::Lines, points.into())
    }

    /// Adds a layer of spheres: an expression of 2-D or 3-D points, or an entity with a `position`.
    pub fn points(self, centres: impl Into<Text>) -> Output {
        self.layer(LayerKind::Points, centres.into())
    }

    /// Adds a surface: a `Mesh`, an entity, or an expression of points with the setting `triangles` or with
    /// [`cells`](Output::cells).
    pub fn mesh(self, surface: impl Into<Text>) -> Output {
        self.layer(LayerKind::Mesh, surface.into())
    }

    /// Writes a frame after the setup and then every `steps` steps, instead of one frame at the end.
    pub fn every(self, steps: impl Into<Value>) -> Output {
        self.with("every", steps)
    }

    /// Sets the expression for the simulated time, as a scene's `time` does. A `.pvd` file or a picture is stamped with
    /// it, and [`Output::interval`] is measured in it.
    pub fn time(self, time: impl Into<Value>) -> Output {
        Output { time: Some(time.into()), ..self }
    }

    pub(crate) fn with_default_time(self, time: Option<&Text>) -> Output {
        Output { time: self.time.or_else(|| time.map(Value::from)), ..self }
    }

    /// Writes a frame after the setup, after each step in which the [`time`](Output::time) reaches another multiple of
    /// `length`, and at the end. It cannot be combined with [`Output::every`].
    pub fn interval(self, length: impl Into<Value>) -> Output {
        self.with("interval", length)
    }

    /// Sets any other key of `[[output]]`, or of its `camera`. A key that styles a layer, such as `color` or `radius`,
    /// applies to the latest layer.
    pub fn with(mut self, key: impl Into<Text>, value: impl Into<Value>) -> Output {
        let key = key.into();
        let is_of_layer = LAYER_KEYS.iter().chain(&GRID_KEYS).any(|known| *known == key.as_str());
        let layer = self.layers.last_mut().filter(|_| is_of_layer);
        layer.map_or(&mut self.settings, |layer| &mut layer.settings).push((key, value.into()));
        self
    }

    fn layer(mut self, kind: LayerKind, subject: Text) -> Output {
        self.layers.push(Layer { kind, subject, cells: Vec::new(), settings: Vec::new() });
        self
    }
}
