//! `CompiledOutput`: an output that has been checked and compiled for a simulation, and copying its frames out.

use std::collections::HashSet;
use std::path::Path;

use weft_kernels::{Diagnostic, Type};

use super::Output;
use super::cadence::Cadence;
use super::cells::CompiledCells;
use super::clock::Clock;
use super::columns::{Columns, check_rows, copy, prepare_columns};
use super::figure::{FIGURE_KEYS, PICTURE_FIGURE_KEYS};
use super::geometry::{Geometry, no_points};
use super::layers::GRID_KEYS;
use super::picture::{CAMERA_KEYS, CompiledPicture, WINDOW_KEYS};
use super::plot::{CompiledPlot, PLOT_KEYS};
use super::settings::Settings;
use super::time::{Time, allow_interval, evaluate_interval};
use crate::error::Result;
use crate::expr::{Text, invalid, unknown, with_help};
use crate::io::write::{Cells, Cloud, Curves, Frame, Grid, STEP};
use crate::io::{CellType, extension};
use crate::sim::{Expression, Simulation};

const FORMATS: [&str; 10] = ["pvd", "vtu", "vti", "ply", "obj", "npz", "csv", "svg", "png", "gif"];

pub(crate) struct CompiledOutput {
    pub(super) file: Text,
    pub(super) cadence: Cadence,
    /// Set only if the interval or the format needs it.
    pub(super) time: Option<Time>,
    source: Source,
    /// The indices of the arrays that have been warned about.
    warned: HashSet<usize>,
}

enum Source {
    /// If cells are given, they replace the triangles.
    Cloud(Geometry, Vec<CompiledCells>, Columns),
    Grid {
        arrays: Columns,
        is_xy: bool,
        origin: [f64; 3],
        spacing: [f64; 3],
    },
    Arrays(Columns),
    Plot(Box<CompiledPlot>),
    Picture(Box<CompiledPicture>),
}

impl CompiledOutput {
    /// Compiles the outputs, and reports every mistake that can be detected before the run.
    pub fn prepare_all(outputs: &[Output], simulation: &mut Simulation) -> Result<Vec<CompiledOutput>> {
        let mut taken = HashSet::new();
        let compiled: Vec<_> =
            outputs.iter().map(|it| CompiledOutput::prepare(it, simulation)).collect::<Result<_>>()?;
        for CompiledOutput { file, source, .. } in &compiled {
            let path = Path::new(".").join(file.as_str());
            let piece = (extension(&path) == "pvd").then(|| {
                let kind = if matches!(source, Source::Cloud(..)) { "vtu" } else { "vti" };
                format!("{}_{STEP}.{kind}", path.with_extension("").display()).into()
            });
            if let Some(path) = [path].into_iter().chain(piece).find(|path| !taken.insert(path.clone())) {
                let message = format!("two outputs write `{}`", path.file_name().unwrap_or_default().display());
                return Err(with_help(invalid(message, &file.location()), "give one of them another name"));
            }
        }
        Ok(compiled)
    }

    pub(super) fn prepare(output: &Output, simulation: &mut Simulation) -> Result<CompiledOutput> {
        let format = format_of(&output.file)?;
        let is_plot = !output.columns.is_empty() || !output.data.is_empty();
        let picture_keys = [&GRID_KEYS[..], &CAMERA_KEYS, &WINDOW_KEYS, &FIGURE_KEYS, &PICTURE_FIGURE_KEYS];
        let keys = match (format.as_str(), &output.entity) {
            ("png" | "svg", _) if is_plot => [&FIGURE_KEYS[..], &PLOT_KEYS].concat(),
            ("png" | "svg", _) => picture_keys.concat(),
            ("gif", _) => [&["fps"], &picture_keys.concat()[..]].concat(),
            ("pvd" | "vti", _) => vec!["arrays", "axes", "origin", "spacing"],
            ("obj", _) | (_, None) => Vec::new(),
            _ => vec!["arrays"],
        };
        let keys = [&["every", "interval"], &keys[..]].concat();
        let wrong_contents = |needed: &str| {
            invalid(
                format!("a .{format} file is written from {needed}, and from nothing else"),
                &output.file.location(),
            )
        };
        if let Some((cell_type, _)) = output.cells.first().filter(|_| !matches!(format.as_str(), "vtu" | "pvd")) {
            let error = invalid(format!("`cells` does not apply to this .{format} file"), &cell_type.location());
            return Err(with_help(error, "cells go in a .vtu or .pvd file, or with a picture's `mesh`"));
        }
        let settings = || Settings::new(&output.settings, &keys, &format!("this .{format} file"));
        let source = match (format.as_str(), &output.entity, &output.columns[..], &output.layers[..]) {
            ("png" | "svg", None, _, []) if is_plot => {
                Source::Plot(Box::new(CompiledPlot::prepare(output, &settings()?, simulation)?))
            }
            _ if !output.data.is_empty() || !output.styles.is_empty() => {
                let error = invalid("`data` and `styles` apply only to plots", &output.file.location());
                return Err(with_help(error, "a plot is a .svg or .png file of `columns` and `data`, with no layers"));
            }
            ("png" | "gif" | "svg", None, [], layers @ [_, ..]) => {
                let picture = CompiledPicture::prepare(layers, &settings()?, output.time.as_ref(), simulation)?;
                Source::Picture(Box::new(picture))
            }
            ("gif", ..) => return Err(wrong_contents("layers such as `image`, `points` or `mesh`")),
            ("png" | "svg", ..) => {
                return Err(wrong_contents("either `columns` or layers such as `image`, `points` or `mesh`"));
            }
            ("csv" | "npz", None, columns @ [_, ..], []) => Source::Arrays(prepare_columns(columns, simulation)?),
            (_, Some(entity), [], []) => of_entity(entity, &output.cells, &format, &settings()?, simulation)?,
            ("csv" | "npz", ..) => return Err(wrong_contents("either `columns` or an `entity`")),
            _ => return Err(wrong_contents("an `entity`")),
        };
        if let (Source::Arrays(columns), "csv") = (&source, format.as_str()) {
            check_rows(columns, &output.file)?;
        }
        let is_count = |found: &[f64]| matches!(found, [steps] if *steps >= 1.0 && steps.fract() == 0.0);
        let every = settings()?.numbers("every", "a whole number, 1 or more", is_count, simulation)?;
        let interval = settings()?.get("interval");
        interval.map_or(Ok(()), |interval| allow_interval(interval, every.is_some(), output.time.is_some()))?;
        let time = output.time.as_ref().filter(|_| interval.is_some() || format == "pvd");
        Ok(CompiledOutput {
            file: output.file.clone(),
            cadence: Cadence {
                every: every.map(|every| every[0] as u64),
                interval: interval.map(|interval| evaluate_interval(interval, simulation)).transpose()?,
            },
            time: time.map(|time| Time::prepare(time, simulation)).transpose()?,
            source,
            warned: HashSet::new(),
        })
    }

    /// Whether its `every` or its `interval` asks for a frame of this step.
    pub(super) fn is_due(&self, clock: &mut Clock, simulation: &mut Simulation) -> Result<bool> {
        Ok(match self.cadence.interval.zip(self.time.as_ref()) {
            Some((interval, time)) => clock.tick(time.read(simulation)?, interval),
            None => self.cadence.counts(simulation.steps()),
        })
    }

    /// Whether it has frames before the end.
    pub(super) fn is_series(&self) -> bool {
        self.cadence.period().is_some()
    }

    /// Warns once about each array that matches neither the points nor the cells.
    pub(super) fn warn_of_misplaced(&mut self, frame: &Frame, simulation: &Simulation) {
        let (Source::Cloud(.., arrays) | Source::Grid { arrays, .. }) = &self.source else { return };
        let file = self.file.as_str();
        for misplaced in frame.misplaced(&extension(Path::new(file))) {
            let (name, array) = &arrays[misplaced.index];
            // Field data is meant for such things as a total.
            let is_single = array.shape().is_some_and(|shape| shape.iter().all(|&len| len == 1));
            if misplaced.is_field_data && is_single || !self.warned.insert(misplaced.index) {
                continue;
            }
            let message = match misplaced.is_field_data {
                true => format!("`{name}` is written to `{file}` as field data, which is on no point or cell"),
                false => format!("`{name}` is left out of `{file}`"),
            };
            let warning = Diagnostic::warning(message).at(self.file.location()).note(misplaced.reason);
            simulation.warn(warning.help("give it an output of its own, and list the others in `arrays = [..]`"));
        }
    }

    /// For a plot that accumulates its frames: a frame with the plot's appearance and no samples.
    pub(super) fn looks(&self, simulation: &mut Simulation) -> Result<Option<Frame>> {
        match &self.source {
            Source::Plot(plot) if self.is_series() && !self.file.as_str().contains(STEP) => {
                Ok(Some(Frame::Curves(Curves { columns: Vec::new(), along: 0, chart: plot.chart(simulation)? })))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn frame(&self, simulation: &mut Simulation) -> Result<Frame> {
        Ok(match &self.source {
            Source::Cloud(geometry, named, arrays) => {
                let (points, triangles) = geometry.copy(simulation)?;
                let cells = match triangles.zip(CellType::named("triangle")) {
                    Some((nodes, cell)) if named.is_empty() => vec![Cells { cell, nodes }],
                    _ => named.iter().map(|cells| cells.copy(simulation)).collect::<Result<_>>()?,
                };
                Frame::Cloud(Cloud { points, cells, arrays: copy(arrays, simulation)? })
            }
            &Source::Grid { ref arrays, is_xy, origin, spacing } => {
                Frame::Grid(Grid { arrays: copy(arrays, simulation)?, is_xy, origin, spacing })
            }
            Source::Arrays(columns) => Frame::Arrays(copy(columns, simulation)?),
            Source::Plot(plot) => Frame::Curves(plot.copy(simulation)?),
            Source::Picture(picture) => Frame::Picture(picture.copy(simulation)?),
        })
    }
}

fn format_of(file: &Text) -> Result<String> {
    let format = extension(Path::new(file.as_str()));
    let location = file.location();
    if !FORMATS.contains(&format.as_str()) {
        let error = invalid(format!("cannot tell the format of `{}`", file.as_str()), &location);
        return Err(with_help(error, format!("its name must end in .{}", FORMATS.join(", ."))));
    } else if file.as_str().replace(STEP, "").contains(['{', '}']) {
        return Err(with_help(
            invalid("only `{step}` can stand in braces", &location),
            "it is padded with zeros already",
        ));
    }
    Ok(format)
}

fn of_entity(
    entity: &Text,
    cells: &[(Text, Text)],
    format: &str,
    settings: &Settings<'_>,
    simulation: &mut Simulation,
) -> Result<Source> {
    let all = simulation.array_names(entity)?;
    let mut chosen: Vec<&str> = all.iter().map(String::as_str).collect();
    if let Some((value, wanted)) = settings.get("arrays").zip(settings.texts("arrays")?) {
        if let Some(name) = wanted.iter().find(|name| !chosen.contains(name)) {
            let message = format!("the entity `{}` has no array `{name}`", entity.as_str());
            return Err(unknown(message, name, chosen, &value.location()));
        }
        chosen.retain(|name| wanted.contains(name));
    }
    let prepare = |names: &[&str], simulation: &mut Simulation| -> Result<Columns> {
        names.iter().map(|name| Ok((name.to_string(), simulation.prepare_array(entity.as_str(), name)?))).collect()
    };
    if matches!(format, "npz" | "csv") {
        return Ok(Source::Arrays(prepare(&chosen, simulation)?));
    }
    let geometry = if format == "vti" { None } else { Geometry::of_entity(entity, simulation)? };
    match (geometry, format) {
        (Some((geometry, used)), _) => {
            Settings::new(settings.all(), &["every", "interval", "arrays"], "an entity with points")?;
            chosen.retain(|name| format != "obj" && !used.iter().any(|used| used == name));
            chosen.retain(|name| !cells.iter().any(|(_, nodes)| nodes.as_str() == *name));
            let cells = cells
                .iter()
                .map(|(name, nodes)| CompiledCells::prepare(name, nodes, Some(entity.as_str()), simulation));
            Ok(Source::Cloud(geometry, cells.collect::<Result<_>>()?, prepare(&chosen, simulation)?))
        }
        (None, "vti" | "pvd") if cells.is_empty() => {
            let arrays = prepare(&chosen, simulation)?;
            let is_grid =
                |it: &Expression| it.element_type().0 != Type::String && it.shape().is_none_or(|it| it.len() <= 3);
            if !arrays.iter().any(|(_, array)| is_grid(array)) {
                let message = format!("`{}` has no array of numbers with 1 to 3 axes", entity.as_str());
                return Err(with_help(invalid(message, &entity.location()), "write it as .npz"));
            }
            let mut triple = |key, default: f64| -> Result<[f64; 3]> {
                let found = settings.numbers(key, "a number, or one for each axis", |it| it.len() <= 3, simulation)?;
                Ok(match found.unwrap_or_default()[..] {
                    [all] => [all; 3],
                    ref each => std::array::from_fn(|axis| each.get(axis).copied().unwrap_or(default)),
                })
            };
            let origin = triple("origin", 0.0)?;
            let spacing = triple("spacing", 1.0)?;
            Ok(Source::Grid { arrays, is_xy: settings.is_xy()?, origin, spacing })
        }
        (None, _) => Err(no_points(entity, &all)),
    }
}
