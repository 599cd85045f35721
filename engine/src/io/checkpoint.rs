//! The checkpoint file: safetensors, with a description of each tensor in its metadata and a checksum at its end.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flate2::CrcWriter;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};
use serde_json::json;
use weft_kernels::{Scalar, Type};

use super::atomic::replace_file_durably;
use super::columns::columns;
use super::read::refuse;
use super::{io_error, npy};
use crate::array::{Buffer, base, element_count};
use crate::error::{Error, Result};

const FORMAT: &str = "weft checkpoint";
const VERSION: &str = "1";

/// The last tensor: the CRC-32 of every byte before it.
const CHECKSUM: &str = "checksum";

/// What a tensor stands for.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    #[serde(rename = "type")]
    pub element: String,
    pub shape: Vec<usize>,
    /// The name and type of each scalar of a struct, since its name alone does not tell whether it has been edited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<String>,
}

impl Description {
    fn of(ty: &Type, shape: &[usize]) -> Description {
        let scalars = if ty.scalar().is_some() { Vec::new() } else { columns("", &base(ty)) };
        let fields = scalars.iter().map(|column| format!("{}: {}", column.name, column.scalar)).collect();
        Description { element: ty.to_string(), shape: shape.to_vec(), fields }
    }

    pub fn has_type(&self, ty: &Type) -> bool {
        *self == Description::of(ty, &self.shape)
    }
}

/// Writes the tensors straight from their arrays. The same state gives the same bytes.
pub(crate) fn save_checkpoint(path: &Path, tensors: &[(String, &Buffer)], notes: &[(&str, String)]) -> Result<()> {
    // With the widest scalars first, every tensor is aligned.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, array)| std::cmp::Reverse(dtype(array.ty()).size()));
    let (mut header, mut descriptions, mut end) = (BTreeMap::new(), BTreeMap::new(), 0);
    let mut declare = |name, dtype: Dtype, shape: Vec<usize>| {
        let start = end;
        end += dtype.size() * shape.iter().product::<usize>();
        header.insert(name, json!({ "dtype": dtype, "shape": shape, "data_offsets": [start, end] }));
    };
    for (name, array) in &tensors {
        let shape = match array.ty() {
            Type::String => vec![json!(array.strings()).to_string().len()],
            ty if ty.scalar().is_some() => array.full_shape().collect(),
            ty => array.shape().iter().copied().chain([packed_size(ty)]).collect(),
        };
        declare(name.as_str(), dtype(array.ty()), shape);
        descriptions.insert(name, Description::of(array.ty(), array.shape()));
    }
    declare(CHECKSUM, Dtype::U8, vec![4]);
    let own =
        [("format", FORMAT.into()), ("format_version", VERSION.into()), ("tensors", json!(descriptions).to_string())];
    header.insert("__metadata__", json!(notes.iter().cloned().chain(own).collect::<BTreeMap<_, _>>()));
    let mut header = json!(header).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    replace_file_durably(path, |out| {
        let mut out = CrcWriter::new(out);
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        for (_, array) in &tensors {
            match array.ty() {
                Type::String => serde_json::to_writer(&mut out, array.strings()).map_err(io::Error::from)?,
                _ => npy::write_items(array, &mut out)?,
            }
        }
        let checksum = out.crc().sum();
        out.write_all(&checksum.to_le_bytes())
    })
}

/// A checkpoint that has been read, and is whole.
pub(crate) struct Checkpoint {
    pub path: PathBuf,
    pub tensors: BTreeMap<String, Description>,
    bytes: Vec<u8>,
    ranges: HashMap<String, Range<usize>>,
    notes: HashMap<String, String>,
}

impl Checkpoint {
    pub fn load(path: &Path) -> Result<Checkpoint> {
        let bytes = std::fs::read(path).map_err(|cause| io_error("read", path, cause))?;
        let (header_len, header) = SafeTensors::read_metadata(&bytes)
            .map_err(|cause| damaged(path, format!("it is cut short, or is not safetensors ({cause})")))?;
        let notes = header.metadata().clone().unwrap_or_default();
        match ["format", "format_version"].map(|key| notes.get(key).map(String::as_str)) {
            [Some(FORMAT), Some(VERSION)] => {}
            [Some(FORMAT), Some(other)] => {
                let message = format!("the checkpoint `{}` has format version {other}", path.display());
                return Err(refuse(message, format!("this weft reads version {VERSION}; use the one that wrote it")));
            }
            _ => return Err(damaged(path, "weft did not write it")),
        }
        if bytes.split_last_chunk().is_none_or(|(body, sum)| crc32fast::hash(body) != u32::from_le_bytes(*sum)) {
            return Err(damaged(path, "its checksum is wrong"));
        }
        let range = |(start, end): (usize, usize)| 8 + header_len + start..8 + header_len + end;
        let ranges = header.tensors().into_iter().map(|(name, info)| (name, range(info.data_offsets))).collect();
        let mut checkpoint = Checkpoint { path: path.into(), tensors: BTreeMap::new(), bytes, ranges, notes };
        checkpoint.tensors = checkpoint.note("tensors")?.unwrap_or_default();
        Ok(checkpoint)
    }

    /// An entry of the metadata, which is JSON.
    pub fn note<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let note = self.notes.get(key).map(|text| serde_json::from_str(text)).transpose();
        note.map_err(|cause| damaged(&self.path, format!("its `{key}` is unreadable: {cause}")))
    }

    /// One of `tensors`, whose description has this type.
    pub fn array(&self, name: &str, ty: &Type) -> Result<Buffer> {
        let unreadable = || damaged(&self.path, format!("`{name}` is not as described"));
        let (shape, data) =
            (&self.tensors[name].shape, &self.bytes[self.ranges.get(name).ok_or_else(unreadable)?.clone()]);
        let count = element_count(shape)?;
        if *ty != Type::String {
            let fits = count.checked_mul(packed_size(ty)) == Some(data.len());
            return if fits { npy::read_items(data, ty, shape) } else { Err(unreadable()) };
        }
        let strings = serde_json::from_slice::<Vec<String>>(data).ok().filter(|strings| strings.len() == count);
        let (mut strings, mut array) = (strings.ok_or_else(unreadable)?, Buffer::zeros(Type::String, shape)?);
        array.strings_mut().swap_with_slice(&mut strings);
        Ok(array)
    }
}

/// Structs and strings are bytes.
fn dtype(ty: &Type) -> Dtype {
    match ty.scalar() {
        Some(Scalar::Bool) => Dtype::BOOL,
        Some(Scalar::I8) => Dtype::I8,
        Some(Scalar::I16) => Dtype::I16,
        Some(Scalar::I32) => Dtype::I32,
        Some(Scalar::I64) => Dtype::I64,
        Some(Scalar::U8) | None => Dtype::U8,
        Some(Scalar::U16) => Dtype::U16,
        Some(Scalar::U32) => Dtype::U32,
        Some(Scalar::U64) => Dtype::U64,
        Some(Scalar::F16) => Dtype::F16,
        Some(Scalar::F32) => Dtype::F32,
        Some(Scalar::F64) => Dtype::F64,
    }
}

fn packed_size(ty: &Type) -> usize {
    ty.leaves().iter().map(|leaf| leaf.scalar.size()).sum()
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> Error {
    let message = format!("`{}` is damaged, or is not a checkpoint: {cause}", path.display());
    refuse(message, "resume from another copy, or run from the start")
}
