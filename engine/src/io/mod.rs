//! Reading and writing files: arrays, tables, meshes, checkpoints, pictures and plots.

mod array_files;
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
mod load_through;
mod names;
mod npy;
mod npy_layout;
pub(crate) mod picture;
mod read;
pub(crate) mod write;

use std::path::Path;

use weft_kernels::{Diagnostic, Scalar};

pub(crate) use self::atomic::{link_or_copy, prepare_file, replace_file};
pub(crate) use self::cell_faces::{Faces, HEXAHEDRON_FACES, TETRA_FACES, unshared_faces};
pub(crate) use self::cell_type::{CELL_TYPES, CellType};
pub(crate) use self::checkpoint::{CheckpointFile, Description, Destination, IN_MEMORY, save_checkpoint};
pub(crate) use self::columns::{column_names, numbers};
pub(crate) use self::files::Files;
pub use self::load_through::load_through;
pub(crate) use self::names::legal_in_xml;
pub(crate) use self::read::{Wanted, load_mesh, load_part};
pub(crate) use self::read::{load_together, load_triplets};
use crate::array::Buffer;
use crate::error::{Error, ErrorKind};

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

fn buffer_bytes(buffer: &Buffer) -> usize {
    buffer.bytes().len() + buffer.strings().iter().map(|text| size_of::<String>() + text.len()).sum::<usize>()
}
