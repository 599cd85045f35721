//! `Preview`: a simulation's pictures and plots in memory, without writing files.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::cadence::{Cadence, steps_to_next};
use super::clock::Clock;
use super::frame::{Content, Frame, cannot_draw};
use super::source::CompiledOutput;
use super::{Output, guess};
use crate::error::{Error, Result};
use crate::expr::{Text, unknown};
use crate::io::extension;
use crate::io::picture::View;
use crate::io::write::{self, Curves, Plot};
use crate::sim::Simulation;

/// A simulation's pictures and plots, for a window or a notebook. Unlike a [`Recorder`](crate::Recorder), it writes no
/// files.
///
/// A picture shows the current state. A plot of single values shows their history, and a plot of arrays shows their
/// current values.
///
/// ```
/// use weft::{Array, Device, Kernels, Op, Orbit, Output, Preview, Simulation, Stage};
///
/// let mut simulation = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
/// simulation.insert("pond", "height", Array::<f32>::zeros([4, 4])?)?;
/// simulation.add(Stage::Step, Op::set("height", "height + 1.0"));
///
/// let outputs = [Output::new("water.svg").column("volume", "sum(height)").every(2)];
/// let mut preview = Preview::new(&mut simulation, &outputs)?;
/// assert_eq!(Vec::from_iter(preview.names()), ["water.svg", "pond.height"]);
/// while simulation.steps() < 10 {
///     let until_a_sample = preview.record(&mut simulation)?;
///     simulation.step(until_a_sample)?;
/// }
/// let pixels = preview.frame(&mut simulation, "water.svg")?.draw([400, 300], Orbit::default())?;
/// assert_eq!(pixels.rgba.len(), 400 * 300 * 4);
/// # Ok::<(), weft::Error>(())
/// ```
pub struct Preview {
    figures: Vec<Shown>,
    /// The last step whose samples have been taken.
    recorded: Option<u64>,
}

struct Shown {
    name: String,
    output: CompiledOutput,
    is_plot: bool,
    /// The output's full description, for detecting whether it has been edited.
    description: String,
    view: Arc<Mutex<View>>,
    plot: Plot,
    clock: Clock,
    /// Why a sample could not be taken.
    failure: Option<Error>,
}

impl Preview {
    /// Checks and compiles the outputs that are pictures or plots. A `.csv` output with numeric columns is shown as a
    /// plot. If there is no picture, it chooses what to show from the simulation's entities.
    pub fn new(simulation: &mut Simulation, outputs: &[Output]) -> Result<Preview> {
        let mut preview = Preview { figures: Vec::new(), recorded: None };
        for output in outputs {
            let name = output.file.as_str();
            match extension(Path::new(name)).as_str() {
                "png" | "gif" | "svg" => preview.add(name, output, simulation)?,
                // A table may hold what a plot cannot, such as strings.
                "csv" if !output.columns.is_empty() => {
                    _ = preview.add(name, &Output { file: guess::PLOT.into(), ..output.clone() }, simulation)
                }
                _ => {}
            }
        }
        if preview.figures.iter().all(|figure| figure.is_plot) {
            preview.guess(simulation)?;
        }
        Ok(preview)
    }

    /// Adds a plot or a picture of an expression, whichever suits its shape. The expression's text becomes its name.
    pub fn show(&mut self, simulation: &mut Simulation, expression: impl Into<Text>) -> Result<()> {
        let expression = expression.into();
        if self.names().any(|name| name == expression.as_str()) {
            return Ok(());
        }
        let output = guess::of_expression(&expression, simulation)?;
        self.add(expression.as_str(), &output, simulation)
    }

    /// The name of each picture and plot: an output's file, or else what it shows.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.figures.iter().map(|figure| figure.name.as_str())
    }

    /// Takes the samples that plots with an `every` or an `interval` need at this step, running the setup first if
    /// necessary. Returns how many steps may run before it should be called again. A fault while sampling is returned
    /// later, by [`Preview::frame`].
    pub fn record(&mut self, simulation: &mut Simulation) -> Result<u64> {
        simulation.setup()?;
        let step = simulation.steps();
        if self.recorded.replace(step) != Some(step) {
            for figure in self.figures.iter_mut().filter(|figure| figure.needs_samples()) {
                figure.failure = figure.sample_if_due(simulation).err();
            }
        }
        let sampled = self.figures.iter().filter(|figure| figure.needs_samples());
        Ok(steps_to_next(sampled.map(|figure| figure.output.cadence), step, u64::MAX))
    }

    /// Takes a snapshot of the picture or plot with this name. A plot with no `every` or `interval` gains a sample.
    pub fn frame(&mut self, simulation: &mut Simulation, name: &str) -> Result<Frame> {
        self.record(simulation)?;
        let Some(figure) = self.figures.iter_mut().find(|figure| figure.name == name) else {
            let message = format!("there is no picture or plot `{name}`");
            return Err(unknown(message, name, self.names(), &Text::from(name).location()));
        };
        if let Some(failure) = &figure.failure {
            return Err(failure.clone());
        }
        Ok(Frame(match figure.output.frame(simulation)? {
            write::Frame::Picture(picture) => Content::Picture(picture, figure.view.clone()),
            write::Frame::Curves(curves) => {
                if !figure.needs_samples() {
                    figure.add(&curves)?;
                }
                Content::Plot(figure.plot.clone(), curves.chart)
            }
            _ => unreachable!("only pictures and plots are added"),
        }))
    }

    /// For use with [`Simulation::carry_over`]. Plots of the same name keep their history, and a picture whose output
    /// is unchanged keeps its framing and its colour range.
    pub fn carry_over(&mut self, earlier: Preview) {
        self.recorded = earlier.recorded;
        for earlier in earlier.figures {
            let Some(figure) = self.figures.iter_mut().find(|figure| figure.name == earlier.name) else { continue };
            figure.plot = earlier.plot;
            figure.clock = earlier.clock;
            if figure.description == earlier.description {
                figure.view = earlier.view;
            }
        }
    }

    fn add(&mut self, name: &str, output: &Output, simulation: &mut Simulation) -> Result<()> {
        self.figures.push(Shown {
            name: name.to_string(),
            output: CompiledOutput::prepare(output, simulation)?,
            is_plot: output.layers.is_empty(),
            description: format!("{output:?}"),
            view: Arc::default(),
            plot: Plot::default(),
            clock: Clock::default(),
            failure: None,
        });
        Ok(())
    }

    /// Adds default pictures and plots. One that cannot be drawn is left out without an error, since the user did not
    /// ask for it.
    fn guess(&mut self, simulation: &mut Simulation) -> Result<()> {
        let has_plot = !self.figures.is_empty();
        let (picture, mut bodies) = guess::of_bodies(simulation)?;
        if bodies.is_empty() || self.add(&bodies.join(", "), &picture, simulation).is_err() {
            bodies.clear();
        }
        for name in [guess::main_arrays(simulation, &bodies), guess::varying_parameters(simulation)].concat() {
            let output = guess::of_expression(&name.as_str().into(), simulation);
            if let Some(output) = output.ok().filter(|output| !has_plot || !output.layers.is_empty()) {
                _ = self.add(&name, &output, simulation);
            }
        }
        Ok(())
    }
}

impl Shown {
    fn needs_samples(&self) -> bool {
        self.is_plot && self.output.is_series() && self.failure.is_none()
    }

    fn sample_if_due(&mut self, simulation: &mut Simulation) -> Result<()> {
        if self.output.is_due(&mut self.clock, simulation)?
            && let write::Frame::Curves(curves) = self.output.frame(simulation)?
        {
            self.add(&curves)?;
        }
        Ok(())
    }

    /// Array values replace the curves instead of extending them, so they need no samples between frames.
    fn add(&mut self, curves: &Curves) -> Result<()> {
        if curves.columns.iter().any(|(_, column)| column.len() != 1) {
            self.plot = Plot::default();
            self.output.cadence = Cadence::default();
        }
        self.plot.add(curves).map(drop).map_err(cannot_draw)
    }
}
