//! File formats.

mod atomic;
mod cell_faces;
mod cell_type;
mod cells;
mod checkpoint;
mod columns;
pub(crate) mod figure;
mod files;
mod held;
mod interval;
mod names;
mod npy;
mod npy_layout;
mod npz;
pub(crate) mod picture;
mod read;
pub(crate) mod write;

use std::io::Write;
use std::path::Path;

use weft_kernels::{Diagnostic, Scalar};

pub(crate) use self::atomic::{link_or_copy, prepare_file, replace_file};
pub(crate) use self::cell_faces::{Faces, HEXAHEDRON_FACES, TETRA_FACES, unshared_faces};
pub(crate) use self::cell_type::{CELL_TYPES, CellType};
pub(crate) use self::checkpoint::{CheckpointFile, Description, Destination, IN_MEMORY, save_checkpoint};
pub(crate) use self::columns::{column_names, numbers};
pub(crate) use self::files::Files;
pub use self::files::load_through;
pub(crate) use self::names::legal_in_xml;
pub use self::read::load_together;
pub(crate) use self::read::load_triplets;
pub(crate) use self::read::{Wanted, load_mesh, load_part};
use crate::array::{AnyArray, Array, Element, ElementType};
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn io_error(action: &str, path: &Path, cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, Diagnostic::error(format!("cannot {action} `{}`: {cause}", path.display())))
}

/// A file's extension in lower case.
pub(crate) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// PLY's name for a scalar. It has none for `bool` and `f16`.
fn ply_type(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::I8 => "char",
        Scalar::Bool | Scalar::U8 => "uchar",
        Scalar::I16 => "short",
        Scalar::U16 => "ushort",
        Scalar::I32 => "int",
        Scalar::U32 => "uint",
        Scalar::I64 => "int64",
        Scalar::U64 => "uint64",
        Scalar::F16 | Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}

impl AnyArray {
    /// Reads a NumPy, CSV, Matrix Market, OBJ, PLY, STL, Gmsh or VTK file, if every number fits `element`.
    ///
    /// `select` names an entry of a `.npz` file, columns of a table or of a surface's vertices, or a cell type, a data
    /// array or a physical group of a volume mesh. Without it, a mesh gives its triangles as `IVec3`, and its points as
    /// `Vec3`. Warnings go to standard error.
    pub fn load(element: &ElementType, path: impl AsRef<Path>, select: &[&str]) -> Result<AnyArray> {
        let (array, warnings) = AnyArray::load_with_warnings(element, path, select)?;
        warnings.iter().for_each(|warning| drop(writeln!(std::io::stderr(), "{warning}")));
        Ok(array)
    }

    /// The same, but it returns the warnings. Each names rows that were skipped and could be data, or the reverse.
    pub fn load_with_warnings(
        element: &ElementType,
        path: impl AsRef<Path>,
        select: &[&str],
    ) -> Result<(AnyArray, Vec<String>)> {
        let select: Vec<String> = select.iter().map(|name| name.to_string()).collect();
        let (array, warnings) =
            load_part(&element.0, path.as_ref(), Wanted { name: "", select: &select }, &mut |_| None)?;
        Ok((AnyArray(array), warnings.iter().map(Diagnostic::to_string).collect()))
    }

    /// Reads a NumPy `.npy` file of any byte order, memory order and numeric type, if every number fits `element`.
    ///
    /// The last axes make up the element, so `(n, 3)` is n `Vec3`. A matrix is `[row][col]`, and a struct is a record.
    pub fn load_npy(element: &ElementType, path: impl AsRef<Path>) -> Result<AnyArray> {
        npy::load(&element.0, path.as_ref(), &mut |_| None).map(AnyArray)
    }

    /// Writes a NumPy `.npy` file, laid out as [`AnyArray::load_npy`] reads it. The file is replaced atomically.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.0.fetch()?;
        npy::save(&self.0, path.as_ref())
    }

    /// Writes `NAME.npy` in a folder, as `--dump` does. What a file's name cannot hold is percent-encoded, as `/` is
    /// by `%2F`, so no name leads out of the folder.
    pub fn save_npy_in(&self, folder: impl AsRef<Path>, name: &str) -> Result<()> {
        self.save_npy(folder.as_ref().join(names::file_name(name) + ".npy"))
    }
}

impl<T: Element> Array<T> {
    /// Reads a file of any format, as [`AnyArray::load`] does.
    pub fn load(path: impl AsRef<Path>, select: &[&str]) -> Result<Array<T>> {
        AnyArray::load(&ElementType::of::<T>()?, path, select)?.into_array()
    }

    /// Reads a NumPy `.npy` file, as [`AnyArray::load_npy`] does.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Array<T>> {
        AnyArray::load_npy(&ElementType::of::<T>()?, path)?.into_array()
    }

    /// Writes a NumPy `.npy` file, as [`AnyArray::save_npy`] does.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.with_buffer(|buffer| npy::save(buffer, path.as_ref()))
    }
}
