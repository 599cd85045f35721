//! The public methods that read and write arrays.

use std::io::Write;
use std::path::Path;

use weft_kernels::Diagnostic;

use super::read::{Wanted, load_part};
use super::{names, npy};
use crate::array::{AnyArray, Array, Element, ElementType};
use crate::error::Result;

impl AnyArray {
    /// Reads a NumPy, CSV, Matrix Market, OBJ, PLY, STL, Gmsh or VTK file. It is an error if a number does not fit
    /// `element`.
    ///
    /// `select` picks what to read: an entry of a `.npz` file; columns of a table or of a surface's vertices; or a cell
    /// type, a data array or a physical group of a volume mesh. Without it, a mesh yields its triangles for `IVec3`,
    /// and its points for `Vec3`. Warnings go to standard error.
    pub fn load(element: &ElementType, path: impl AsRef<Path>, select: &[&str]) -> Result<AnyArray> {
        let (array, warnings) = AnyArray::load_with_warnings(element, path, select)?;
        warnings.iter().for_each(|warning| drop(writeln!(std::io::stderr(), "{warning}")));
        Ok(array)
    }

    /// Like `load`, but returns the warnings. Each names rows that were skipped but may be data, or were read but may
    /// not be.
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

    /// Reads a NumPy `.npy` file of any byte order, memory order and numeric type. It is an error if a number does not
    /// fit `element`.
    ///
    /// The last axes make up the element, so the shape `(n, 3)` is read as n `Vec3`s. A matrix is indexed `[row][col]`,
    /// and a struct is a record.
    pub fn load_npy(element: &ElementType, path: impl AsRef<Path>) -> Result<AnyArray> {
        npy::load(&element.0, path.as_ref(), &mut |_| None).map(AnyArray)
    }

    /// Writes a NumPy `.npy` file, laid out as [`AnyArray::load_npy`] reads it. The file is replaced atomically.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.0.fetch()?;
        npy::save(&self.0, path.as_ref())
    }

    /// Writes `NAME.npy` in a folder, as `--dump` does. Characters that a file name cannot contain are percent-encoded
    /// (`/` becomes `%2F`), so no name can escape the folder.
    #[doc(hidden)]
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
