//! Outputs: what to write, copying it out of a simulation, and the thread that writes it.

mod cadence;
mod cells;
mod clock;
mod columns;
mod figure;
mod geometry;
mod picture;
mod plot;
mod recorder;
mod series;
mod settings;
mod source;
mod time;
mod writer;

pub(crate) use cadence::{Cadence, steps_to_next};
pub(crate) use clock::{Clock, float_bits};
pub(crate) use figure::{FIGURE_KEYS, PICTURE_FIGURE_KEYS};
pub(crate) use plot::PLOT_KEYS;
pub(crate) use recorder::Progresses;
pub use recorder::Recorder;
pub(crate) use series::{DATA_KEYS, STYLE_KEYS};
pub(crate) use settings::{LAYER_KEYS, OUTPUT_KEYS};
pub(crate) use source::ReadyOutput;
pub(crate) use time::{Time, after, allow_interval, evaluate_interval};

use crate::expr::{Text, Value};

/// A file, or a series of files, for a [`Recorder`] to write. It says what a scene's `[[output]]` does.
///
/// | extension | holds |
/// | --- | --- |
/// | `.pvd`, `.vtu`, `.vti`, `.ply`, `.obj` | an [`entity`](Output::entity) |
/// | `.npz`, `.csv` | an entity, or [`column`](Output::column)s |
/// | `.svg`, `.png` | a plot of columns and [`data`](Output::data) |
/// | `.png`, `.gif`, `.svg` | an [`image`](Output::image), or [`points`](Output::points) and [`mesh`](Output::mesh)es |
#[derive(Clone, Debug)]
pub struct Output {
    file: Text,
    entity: Option<Text>,
    cells: Vec<(Text, Text)>,
    columns: Vec<(Text, Value)>,
    /// For columns of a plot, by their names.
    styles: Vec<(Text, Vec<(Text, Value)>)>,
    data: Vec<Vec<(Text, Value)>>,
    layers: Vec<Layer>,
    settings: Vec<(Text, Value)>,
    time: Option<Value>,
}

#[derive(Clone, Debug)]
struct Layer {
    kind: LayerKind,
    subject: Text,
    settings: Vec<(Text, Value)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum LayerKind {
    Image,
    Points,
    Mesh,
}

impl Output {
    /// The name is relative to the recorder's folder. `{step}` in it makes a file for each frame.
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

    /// Adds cells to a `.vtu` or `.pvd` file: a type as meshio names it, such as `tetra`, and an array of the entity or
    /// an expression that gives their nodes. Arrays of their length become cell data.
    pub fn cells(mut self, cell_type: impl Into<Text>, nodes: impl Into<Text>) -> Output {
        self.cells.push((cell_type.into(), nodes.into()));
        self
    }

    /// Adds a column, whose value is an expression.
    pub fn column(mut self, name: impl Into<Text>, value: impl Into<Value>) -> Output {
        self.columns.push((name.into(), value.into()));
        self
    }

    /// Says how a column of a plot is drawn, with the keys of a table in a scene's `styles`.
    pub fn style(
        mut self,
        column: impl Into<Text>,
        keys: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>,
    ) -> Output {
        self.styles.push((column.into(), keys.into_iter().map(|(key, value)| (key.into(), value.into())).collect()));
        self
    }

    /// Adds measurements to a plot, with the keys of a table in a scene's `data`.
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

    /// Draws a 2-D expression through a colour map.
    pub fn image(self, field: impl Into<Text>) -> Output {
        self.layer(LayerKind::Image, field.into())
    }

    /// Adds a layer of spheres: an expression of 2-D or 3-D points, or an entity with a `position`.
    pub fn points(self, centres: impl Into<Text>) -> Output {
        self.layer(LayerKind::Points, centres.into())
    }

    /// Adds a surface: a `Mesh`, an entity, or an expression of points with the setting `triangles`.
    pub fn mesh(self, surface: impl Into<Text>) -> Output {
        self.layer(LayerKind::Mesh, surface.into())
    }

    /// Writes a frame after the setup and after every such step, instead of one at the end.
    pub fn every(self, steps: impl Into<Value>) -> Output {
        self.with("every", steps)
    }

    /// Gives the expression of the physical time, as a scene's `time` does. A `.pvd` file or a picture is stamped
    /// with it, and [`Output::interval`] measures it.
    pub fn time(self, time: impl Into<Value>) -> Output {
        Output { time: Some(time.into()), ..self }
    }

    /// Writes a frame after the setup, after each step in which the [`time`](Output::time) reaches another multiple of
    /// this, and at the end. It cannot go with [`Output::every`].
    pub fn interval(self, length: impl Into<Value>) -> Output {
        self.with("interval", length)
    }

    /// Sets any other key of `[[output]]`, or of its `camera`. One that styles a layer, such as `color` or `radius`,
    /// applies to the latest layer.
    pub fn with(mut self, key: impl Into<Text>, value: impl Into<Value>) -> Output {
        let key = key.into();
        let layer = self.layers.last_mut().filter(|_| LAYER_KEYS.contains(&key.as_str()));
        layer.map_or(&mut self.settings, |layer| &mut layer.settings).push((key, value.into()));
        self
    }

    fn layer(mut self, kind: LayerKind, subject: Text) -> Output {
        self.layers.push(Layer { kind, subject, settings: Vec::new() });
        self
    }
}
