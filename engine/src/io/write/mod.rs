//! Output files: what a frame holds, and the sink that turns an output's frames into files.

mod growing;
mod mesh;
mod plot;
mod table;
mod vtk;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::growing::{GrowingFile, Mark};
use self::plot::Plot;
use super::picture::{Picture, View};
use super::{extension, io_error, npz, replace_file};
use crate::array::Buffer;
use crate::error::Result;

/// What stands for the step in a file's name.
pub(crate) const STEP: &str = "{step}";

pub(crate) type Named = Vec<(String, Buffer)>;

/// A copy of all that one frame of an output shows.
pub(crate) enum Frame {
    /// Points, perhaps joined by triangles, with other arrays: `.vtu`, `.ply`, `.obj` or `.pvd`.
    Cloud(Cloud),
    /// `.vti` or `.pvd`.
    Grid(Grid),
    /// `.npz` or `.csv`.
    Arrays(Named),
    /// `.svg`, with the position of the column that runs along the bottom.
    Curves(Named, usize),
    /// `.png` or `.gif`.
    Picture(Picture),
}

pub(crate) struct Cloud {
    pub points: Buffer,
    pub triangles: Option<Buffer>,
    pub arrays: Named,
}

pub(crate) struct Grid {
    pub arrays: Named,
    /// Whether x is the first axis, rather than the last.
    pub is_xy: bool,
    pub origin: [f64; 3],
    pub spacing: [f64; 3],
}

impl Frame {
    /// Roughly the memory that it holds, or needs while it is written.
    pub fn bytes(&self) -> usize {
        let named = |arrays: &Named| arrays.iter().map(|(_, array)| buffer_bytes(array)).sum::<usize>();
        match self {
            Frame::Cloud(Cloud { points, triangles, arrays }) => {
                buffer_bytes(points) + triangles.as_ref().map_or(0, buffer_bytes) + named(arrays)
            }
            Frame::Grid(Grid { arrays, .. }) | Frame::Arrays(arrays) | Frame::Curves(arrays, _) => named(arrays),
            Frame::Picture(picture) => picture.bytes(),
        }
    }
}

pub(super) fn buffer_bytes(buffer: &Buffer) -> usize {
    buffer.bytes().len() + buffer.strings().iter().map(|text| size_of::<String>() + text.len()).sum::<usize>()
}

/// What an output remembers from frame to frame. A checkpoint keeps it, so that a resumed run goes on with the file.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    mark: Option<Mark>,
    view: View,
    plot: Plot,
}

/// The files of one output.
pub(crate) struct Sink {
    pub folder: PathBuf,
    /// Relative to the folder, perhaps with `{step}` in it.
    pub name: String,
    pub digits: usize,
    pub progress: Progress,
    file: Option<GrowingFile>,
}

impl Sink {
    pub fn new(folder: &Path, name: &str) -> Sink {
        Sink { folder: folder.into(), name: name.into(), digits: 0, progress: Progress::default(), file: None }
    }

    pub fn path(&self, step: u64) -> PathBuf {
        self.folder.join(self.name.replace(STEP, &format!("{step:00$}", self.digits)))
    }

    pub fn write(&mut self, step: u64, frame: &Frame) -> Result<()> {
        let (path, is_numbered) = (self.path(step), self.name.contains(STEP));
        if is_numbered && let Some(folder) = path.parent() {
            std::fs::create_dir_all(folder).map_err(|cause| io_error("write in the folder", folder, cause))?;
        }
        let failed = |cause: io::Error| io_error("write", &path, cause);
        match (frame, extension(&path).as_str()) {
            (Frame::Cloud(_) | Frame::Grid(_), "pvd") => {
                let stem = path.file_stem().unwrap_or_default().to_string_lossy();
                let kind = if matches!(frame, Frame::Cloud(_)) { "vtu" } else { "vti" };
                let piece = format!("{stem}_{step:00$}.{kind}", self.digits);
                replace_file(&path.with_file_name(&piece), |out| vtk::write(frame, out))?;
                self.append(&path, vtk::SERIES_START, vtk::series_entry(step, &piece).as_bytes(), vtk::SERIES_END)?;
            }
            (Frame::Cloud(cloud), "ply") => replace_file(&path, |out| mesh::write_ply(cloud, out))?,
            (Frame::Cloud(cloud), "obj") => replace_file(&path, |out| mesh::write_obj(cloud, out))?,
            (Frame::Cloud(_) | Frame::Grid(_), _) => replace_file(&path, |out| vtk::write(frame, out))?,
            (Frame::Arrays(arrays), "npz") => replace_file(&path, |out| npz::write(arrays, out))?,
            (Frame::Arrays(arrays), _) => {
                let (header, rows) = table::csv(arrays).map_err(failed)?;
                self.append(&path, &header, &rows, b"")?;
            }
            (Frame::Curves(columns, along), _) => self.progress.plot.add(columns, *along).map_err(failed)?,
            (Frame::Picture(picture), format) => {
                let canvas = picture.draw(step, &mut self.progress.view).map_err(failed)?;
                if format == "gif" {
                    let (start, frame) = canvas.gif(picture.frames_per_second).map_err(failed)?;
                    self.append(&path, &start, &frame, b";")?;
                } else {
                    replace_file(&path, |out| canvas.write_png(out))?;
                }
            }
        }
        if is_numbered {
            self.write_plot(&path)?;
            (self.file, self.progress.mark, self.progress.plot) = (None, None, Plot::default());
        }
        Ok(())
    }

    /// Brings the files up to date with every frame so far.
    pub fn flush(&self) -> Result<()> {
        self.write_plot(&self.path(0))
    }

    fn write_plot(&self, path: &Path) -> Result<()> {
        if self.progress.plot.is_empty() { Ok(()) } else { replace_file(path, |out| self.progress.plot.write_svg(out)) }
    }

    fn append(&mut self, path: &Path, start: &[u8], part: &[u8], end: &'static [u8]) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(GrowingFile::open(path, start, end, self.progress.mark)?),
        };
        self.progress.mark = Some(file.append(part).map_err(|cause| io_error("write", path, cause))?);
        Ok(())
    }
}

/// Text as it stands in XML, which has no way to hold most control characters.
fn xml_text(text: &str) -> String {
    let is_illegal = |letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}');
    quick_xml::escape::escape(text.replace(is_illegal, " ")).into_owned()
}
