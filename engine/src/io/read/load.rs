//! Opens a file, and hands it to the reader of its format. The extension picks the format.

use std::path::Path;
use std::rc::Rc;

use glam::{DVec3, IVec3};
use weft_kernels::{Diagnostic, Type};

use super::matrix_market::Triplets;
use super::surface::Surface;
use super::volume::Volume;
use super::{Wanted, csv, gmsh, matrix_market, npz, obj, ply, refuse, selection, stl, together, vtk};
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::io::{Files, extension, io_error, npy};

/// Reads an array from a file of any format, and returns it with any warnings.
///
/// `split` says how an array of a given shape is sharded. From a `.npy` file only this shard's part is then read. Other
/// formats return the whole array.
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
