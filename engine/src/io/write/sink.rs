//! Turns the frames of one output into files.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weft_kernels::Diagnostic;

use super::earlier::{carry_rows, free_name, kept_as, set_aside};
use super::growing::{GrowingFile, Mark};
use super::plot::Plot;
use super::table::Table;
use super::{Frame, Moment, mesh, npz, vtk};
use crate::error::Result;
use crate::io::figure::{Chart, Drawing, Warning};
use crate::io::picture::View;
use crate::io::{extension, io_error, legal_in_xml, replace_file};

/// The placeholder for the step in a file's name.
pub(crate) const STEP: &str = "{step}";

/// The reasons why a resumed run cannot continue a file.
const UNKNOWN: &str = "does not go on from the checkpoint";
const EDITED: &str = "has changed since the checkpoint";

/// A text that changes in every frame could otherwise warn without end.
const MAX_WARNINGS: usize = 8;

/// The state that an output keeps from frame to frame. It is saved in checkpoints, so that a resumed run continues the
/// file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    mark: Option<Mark>,
    /// The number of rows in a CSV file. Unlike the mark, this stays valid if another program saves the file again.
    rows: Option<u64>,
    /// Whether a `.pvd` file is stamped with physical times, rather than steps.
    #[serde(default)]
    has_times: bool,
    view: View,
    plot: Plot,
}

impl Progress {
    /// Whether the file had accumulated any frames.
    pub fn has_frames(&self) -> bool {
        self.mark.is_some() || !self.plot.is_empty()
    }
}

/// The files of one output.
pub(crate) struct Sink {
    pub folder: PathBuf,
    /// Relative to the folder, perhaps with `{step}` in it.
    pub name: String,
    pub digits: usize,
    pub progress: Progress,
    /// Whether an existing file may hold this run's frames from before a checkpoint.
    pub is_resumed: bool,
    /// Warnings for the caller of `write` to report.
    pub warnings: Vec<Diagnostic>,
    file: Option<GrowingFile>,
    /// How the plot looks, as of the latest frame.
    chart: Option<Chart>,
    /// The warnings that its drawings have raised, so that each is reported once.
    warned: Vec<Warning>,
}

impl Sink {
    pub fn new(folder: &Path, name: &str) -> Sink {
        Sink {
            folder: folder.into(),
            name: name.into(),
            digits: 0,
            progress: Progress::default(),
            is_resumed: false,
            warnings: Vec::new(),
            file: None,
            chart: None,
            warned: Vec::new(),
        }
    }

    pub fn path(&self, step: u64) -> PathBuf {
        self.folder.join(self.name.replace(STEP, &format!("{step:00$}", self.digits)))
    }

    pub fn write(&mut self, moment: Moment, frame: &Frame) -> Result<()> {
        let step = moment.step;
        let path = self.path(step);
        let is_numbered = self.name.contains(STEP);
        if is_numbered && let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|cause| io_error("write in the folder", folder, cause))?;
        }
        let failed = |cause: io::Error| io_error("write", &path, cause);
        match (frame, extension(&path).as_str()) {
            (Frame::Cloud(_) | Frame::Grid(_), "pvd") => {
                let stem = legal_in_xml(&path.file_stem().unwrap_or_default().to_string_lossy());
                let kind = if matches!(frame, Frame::Cloud(_)) { "vtu" } else { "vti" };
                let piece = format!("{stem}_{step:00$}.{kind}", self.digits);
                replace_file(&path.with_file_name(&piece), |out| vtk::write(frame, out))?;
                // One series cannot mix steps with times.
                if std::mem::replace(&mut self.progress.has_times, moment.time.is_some()) != moment.time.is_some() {
                    self.progress.mark = None;
                }
                self.append(&path, vtk::SERIES_START, vtk::series_entry(moment, &piece).as_bytes(), vtk::SERIES_END)?;
            }
            (Frame::Cloud(cloud), "ply") => replace_file(&path, |out| mesh::write_ply(cloud, out))?,
            (Frame::Cloud(cloud), "obj") => replace_file(&path, |out| mesh::write_obj(cloud, out))?,
            (Frame::Cloud(_) | Frame::Grid(_), _) => replace_file(&path, |out| vtk::write(frame, out))?,
            (Frame::Arrays(arrays), "npz") => replace_file(&path, |out| npz::write(arrays, out))?,
            (Frame::Arrays(arrays), _) => self.append_rows(&path, &Table::new(arrays).map_err(failed)?)?,
            (Frame::Curves(curves), _) => {
                self.chart = Some(curves.chart.clone());
                if curves.columns.is_empty() && !is_numbered {
                    return Ok(());
                }
                if self.progress.plot.is_empty() && self.has_earlier_file(&path) {
                    self.warnings.push(set_aside(&path, UNKNOWN)?);
                }
                if let Some(earlier) = self.progress.plot.add(curves).map_err(failed)? {
                    let kept = free_name(&path);
                    self.write_drawing(&kept, &earlier.draw(&curves.chart))?;
                    self.warnings.push(kept_as(&path, &kept, "has lost some of its curves"));
                }
            }
            (Frame::Picture(picture), format) => {
                let drawing = picture.draw(&mut self.progress.view).map_err(failed)?;
                if format == "gif" {
                    self.pass_on_warnings(&drawing);
                    let (start, frame) = drawing.rasterise().gif(picture.frames_per_second).map_err(failed)?;
                    self.append(&path, &start, &frame, b";")?;
                } else {
                    self.write_drawing(&path, &drawing)?;
                }
            }
        }
        if is_numbered {
            self.write_plot(&path)?;
            self.file = None;
            self.chart = None;
            self.progress = Progress { view: std::mem::take(&mut self.progress.view), ..Progress::default() };
        }
        self.is_resumed = false;
        Ok(())
    }

    /// Brings the files up to date with every frame so far.
    pub fn flush(&mut self) -> Result<()> {
        self.write_plot(&self.path(0))
    }

    fn write_plot(&mut self, path: &Path) -> Result<()> {
        let plot = &self.progress.plot;
        match self.chart.as_ref().filter(|chart| !plot.is_empty() || !chart.data.is_empty()) {
            Some(chart) => self.write_drawing(path, &plot.draw(chart)),
            None => Ok(()),
        }
    }

    fn write_drawing(&mut self, path: &Path, drawing: &Drawing) -> Result<()> {
        self.pass_on_warnings(drawing);
        match extension(path).as_str() {
            "svg" => replace_file(path, |out| drawing.write_svg(out)),
            _ => replace_file(path, |out| drawing.rasterise().write_png(out)),
        }
    }

    fn pass_on_warnings(&mut self, drawing: &Drawing) {
        for warning in &drawing.warnings {
            if self.warned.len() < MAX_WARNINGS && !self.warned.contains(warning) {
                let message = format!("in `{}`, {}", self.name, warning.message);
                self.warnings.push(Diagnostic::warning(message).help(warning.help));
                self.warned.push(warning.clone());
            }
        }
    }

    fn has_earlier_file(&self, path: &Path) -> bool {
        self.is_resumed && path.metadata().is_ok_and(|found| found.len() > 0)
    }

    fn append(&mut self, path: &Path, start: &[u8], part: &[u8], end: &'static [u8]) -> Result<()> {
        let file = match self.file.take() {
            Some(file) => file,
            None => self.open(path, start, end)?,
        };
        let appended = self.file.insert(file).append(part);
        self.progress.mark = Some(appended.map_err(|cause| io_error("write", path, cause))?);
        Ok(())
    }

    /// Continues from the mark if the file is unchanged. Otherwise starts a new file.
    fn open(&mut self, path: &Path, start: &[u8], end: &'static [u8]) -> Result<GrowingFile> {
        let reason = match self.progress.mark {
            Some(mark) if mark.fits(path, start) => return GrowingFile::reopen(path, mark, end),
            Some(mark) if mark.fits(path, &[]) => "has other columns or another size than at the checkpoint",
            Some(_) => EDITED,
            None => UNKNOWN,
        };
        if self.has_earlier_file(path) {
            self.warnings.push(set_aside(path, reason)?.note("the new file starts after the checkpoint"));
        }
        self.progress.rows = None;
        GrowingFile::create(path, start, end)
    }

    fn append_rows(&mut self, path: &Path, table: &Table) -> Result<()> {
        let header = if self.file.is_none() { table.header() } else { String::new() };
        if self.file.is_none() && self.progress.mark.is_some_and(|mark| !mark.fits(path, header.as_bytes())) {
            self.carry_over(path, table)?;
        }
        self.append(path, header.as_bytes(), table.rows.as_bytes(), b"")?;
        // The count stays unknown in a file that is resumed from a checkpoint without one.
        let is_new = self.progress.mark.is_some_and(|mark| mark.len == (header.len() + table.rows.len()) as u64);
        self.progress.rows = if is_new { Some(0) } else { self.progress.rows }.map(|rows| rows + table.row_count);
        Ok(())
    }

    /// Starts the file with its rows from before the checkpoint, even though its columns or its bytes have changed
    /// since.
    fn carry_over(&mut self, path: &Path, table: &Table) -> Result<()> {
        let intact = self.progress.mark.filter(|mark| mark.fits(path, &[]));
        let Some(carried) = carry_rows(path, table, intact, self.progress.rows) else { return Ok(()) };
        let listed = |names: &[String]| format!("`{}`", names.join("`, `"));
        if intact.is_none() || !carried.removed.is_empty() {
            let reason = intact.map_or(EDITED.to_string(), |_| format!("has lost {}", listed(&carried.removed)));
            let note = format!("the new file starts with its first {} rows", carried.rows);
            self.warnings.push(set_aside(path, &reason)?.note(note));
        }
        if !carried.added.is_empty() {
            let message = format!("`{}` has gained {}", path.display(), listed(&carried.added));
            self.warnings.push(Diagnostic::warning(message).note("the earlier rows have `NaN` or empty text there"));
        }
        self.file = Some(GrowingFile::create(path, carried.text.as_bytes(), b"")?);
        self.progress.rows = Some(carried.rows);
        Ok(())
    }
}
