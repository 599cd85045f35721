//! Input files. The extension picks the format.

mod csv;
mod gmsh;
mod matrix_market;
mod numbers;
mod obj;
mod ply;
mod polygon;
mod scanner;
mod selection;
mod stl;
mod surface;
mod table;
mod together;
mod volume;
mod vtk;

use std::path::Path;
use std::rc::Rc;

use glam::{DVec3, IVec3};
use weft_kernels::{Diagnostic, Type};

pub(crate) use self::matrix_market::Triplets;
use self::surface::Surface;
pub use self::together::load_together;
use self::volume::Volume;
use super::{Files, extension, io_error, npy, npz};
use crate::array::Buffer;
use crate::error::{Error, Result};

/// The most zeros, points or the like that a file may imply without listing them.
const MAX_IMPLIED: usize = 1 << 26;

/// Which part of a file an array takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted<'a> {
    /// The array's own name, which picks the part of that name if there is one.
    pub name: &'a str,
    /// The entry or the columns that the user named. They must exist.
    pub select: &'a [String],
}

/// Reads an array from a file of any format, and gives the warnings about it.
///
/// `split` says how an array of its shape is sharded. Of a `.npy` file, only this shard's part is then read. Other formats
/// give the whole array.
pub(crate) fn load_part(
    ty: &Type,
    path: &Path,
    wanted: Wanted<'_>,
    split: npy::Splitter,
) -> Result<(Buffer, Vec<Diagnostic>)> {
    let array = match extension(path).as_str() {
        "csv" | "tsv" | "txt" => {
            let (array, warnings) = csv::read(&read(path)?, ty, wanted).map_err(within(path))?;
            return Ok((array, warnings.into_iter().map(|warning| naming(path, warning)).collect()));
        }
        "msh" | "vtk" | "vtu" | "vti" => {
            let (array, warnings) = selection::select(&*load_volume(path)?, ty, wanted).map_err(within(path))?;
            return Ok((array, warnings.into_iter().map(|warning| naming(path, warning)).collect()));
        }
        "npz" => npz::read(&read(path)?, ty, wanted).map_err(within(path)),
        "obj" | "ply" | "stl" => load_surface(path)?.array(ty, wanted).map_err(within(path)),
        "npy" if wanted.select.is_empty() => npy::load(ty, path, split),
        "mtx" if wanted.select.is_empty() => {
            matrix_market::read(&read(path)?).and_then(|matrix| matrix.array(ty)).map_err(within(path))
        }
        "npy" | "mtx" => Err(within(path)(refuse("there is one array, and nothing to select", "remove `select`"))),
        _ => Err(unknown_format(path, ".npy, .npz, .csv, .mtx, .obj, .ply, .stl, .msh, .vtu, .vti or .vtk")),
    };
    Ok((array?, Vec::new()))
}

/// Reads a Matrix Market file as a sparse matrix whose entries are of `ty`: numbers, or square blocks.
pub(crate) fn load_triplets(ty: &Type, path: &Path) -> Result<Triplets> {
    if extension(path) != "mtx" {
        return Err(unknown_format(path, ".mtx"));
    }
    matrix_market::read(&read(path)?).and_then(|matrix| matrix.triplets(ty)).map_err(within(path))
}

/// Reads the points of a mesh file, and its faces as triangles, whose indices are all in range.
pub(crate) fn load_mesh(path: &Path) -> Result<(Vec<DVec3>, Vec<IVec3>)> {
    let surface = load_surface(path)?;
    let points = surface.points().map_err(within(path))?;
    let triangles = surface.triangles(&points).map_err(within(path))?;
    Ok((points, triangles))
}

fn load_surface(path: &Path) -> Result<Surface> {
    let parse = match extension(path).as_str() {
        "obj" => obj::read,
        "ply" => ply::read,
        "stl" => stl::read,
        "msh" | "vtk" | "vtu" => return load_volume(path)?.surface().map_err(within(path)),
        _ => return Err(unknown_format(path, ".obj, .ply, .stl, .msh, .vtu or .vtk")),
    };
    parse(&read(path)?).map_err(within(path))
}

fn load_volume(path: &Path) -> Result<Rc<Volume>> {
    let parse = match extension(path).as_str() {
        "msh" => gmsh::read,
        "vtk" => vtk::legacy::read,
        _ => vtk::xml::read,
    };
    together::parse_once(path, || parse(&read(path)?).map_err(within(path)))
}

fn read(path: &Path) -> Result<Vec<u8>> {
    Files::current().read(path).map_err(|cause| io_error("read", path, cause))
}

fn unknown_format(path: &Path, known: &str) -> Error {
    refuse(format!("cannot tell the format of `{}`", path.display()), format!("its name must end in {known}"))
}

fn within(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.map(|error| naming(path, error))
}

fn naming(path: &Path, diagnostic: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("in `{}`: {}", path.display(), diagnostic.message), ..diagnostic }
}

pub(super) fn refuse(message: impl Into<String>, help: impl Into<String>) -> Error {
    Error::invalid(Diagnostic::error(message).help(help))
}

/// A file's text without its byte order mark. Bytes that are not UTF-8 do no harm in comments and titles.
fn text(bytes: &[u8]) -> Result<std::borrow::Cow<'_, str>> {
    if bytes.contains(&0) {
        return Err(refuse("it is not UTF-8 text", "save it as UTF-8, not as UTF-16 or in a binary format"));
    }
    Ok(String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)))
}

/// The lines of a text with their numbers, however they end.
fn numbered_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    (1..).zip(text.lines().flat_map(|line| line.split('\r')))
}

/// A word of a file, short enough for a message.
fn excerpt(word: &str) -> String {
    word.chars().take(40).flat_map(char::escape_debug).collect()
}

/// The three coordinates that `words` starts with.
fn coordinates<'a>(mut words: impl Iterator<Item = &'a str>, line: usize) -> Result<[f64; 3]> {
    let mut point = [0.0; 3];
    for coordinate in &mut point {
        let word = words.next().unwrap_or("");
        *coordinate = word.parse().map_err(|_| {
            let help = "a vertex is three numbers, with decimal points and with spaces between them";
            refuse(format!("line {line}: expected a coordinate, found `{}`", excerpt(word)), help)
        })?;
    }
    Ok(point)
}
