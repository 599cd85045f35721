//! File formats.

mod atomic;
mod npy;
mod npy_layout;

use std::path::Path;

use weft_kernels::Diagnostic;

pub(crate) use self::atomic::replace_file;
use crate::array::{AnyArray, Array, Element, ElementType};
use crate::error::{Error, ErrorKind, Result};

pub(crate) fn io_error(action: &str, path: &Path, cause: std::io::Error) -> Error {
    Error::new(ErrorKind::Io, Diagnostic::error(format!("cannot {action} `{}`: {cause}", path.display())))
}

impl AnyArray {
    /// Reads a NumPy `.npy` file of any byte order, memory order and numeric type, if every number fits `element`.
    ///
    /// The last axes make up the element, so `(n, 3)` is n `Vec3`. A matrix is `[row][col]`, and a struct is a record.
    pub fn load_npy(element: &ElementType, path: impl AsRef<Path>) -> Result<AnyArray> {
        npy::load(&element.0, path.as_ref()).map(AnyArray)
    }

    /// Writes a NumPy `.npy` file, laid out as [`AnyArray::load_npy`] reads it. The file is replaced atomically.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        npy::save(&self.0, path.as_ref())
    }
}

impl<T: Element> Array<T> {
    /// Reads a NumPy `.npy` file, as [`AnyArray::load_npy`] does.
    pub fn load_npy(path: impl AsRef<Path>) -> Result<Array<T>> {
        AnyArray::load_npy(&ElementType::of::<T>()?, path)?.into_array()
    }

    /// Writes a NumPy `.npy` file, as [`AnyArray::save_npy`] does.
    pub fn save_npy(&self, path: impl AsRef<Path>) -> Result<()> {
        self.with_buffer(|buffer| npy::save(buffer, path.as_ref()))
    }
}
