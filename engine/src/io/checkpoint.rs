//! The checkpoint file: safetensors, with a description of each tensor in its metadata and a checksum at its end.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use flate2::CrcWriter;
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::{Deserialize, Serialize};
use serde_json::json;
use weft_kernels::{Scalar, Type};

use super::atomic::replace_on_first;
use super::columns::columns;
use super::held::Held;
use super::read::refuse;
use super::{io_error, npy};
use crate::array::{Buffer, Slab, axes, base, element_count};
use crate::error::{Error, Result};
use crate::ranks::Communicator;

const FORMAT: &str = "weft checkpoint";
const VERSION: &str = "1";

/// The last tensor: the CRC-32 of every byte before it.
const CHECKSUM: &str = "checksum";

/// The path that messages show for a checkpoint in memory.
pub(crate) const IN_MEMORY: &str = "<memory>";

/// Where a checkpoint is saved.
pub(crate) enum Destination<'a> {
    File(&'a Path),
    /// An empty vector. Every shard's vector receives all the bytes.
    Memory(&'a mut Vec<u8>),
}

/// What a checkpoint is read from: a file, or bytes in memory.
trait Medium: Read + Seek + Send {}

impl<T: Read + Seek + Send> Medium for T {}

/// The element type and shape of the array that a tensor stores.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Description {
    #[serde(rename = "type")]
    pub element: String,
    pub shape: Vec<usize>,
    /// The name and type of each scalar of a struct, and the variants of each enum. The type's name alone would not
    /// reveal that its definition has been edited.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fields: Vec<String>,
}

impl Description {
    fn of(ty: &Type, shape: &[usize]) -> Description {
        let scalars = if ty.scalar().is_some() { Vec::new() } else { columns("", &base(ty)) };
        let mut fields: Vec<_> = scalars.iter().map(|column| format!("{}: {}", column.name, column.scalar)).collect();
        let enums: BTreeMap<_, _> = ty.enum_leaves().iter().map(|leaf| (&leaf.ty.name, leaf.ty.variants())).collect();
        for (name, variants) in enums {
            fields.extend(variants.iter().map(|(variant, value)| format!("{name}::{variant} = {value}")));
        }
        Description { element: ty.to_string(), shape: shape.to_vec(), fields }
    }

    pub fn has_type(&self, ty: &Type) -> bool {
        *self == Description::of(ty, &self.shape)
    }
}

/// Writes the tensors straight from their arrays. The same state always produces the same bytes.
pub(crate) fn save_checkpoint(
    destination: Destination,
    tensors: &[(String, &Buffer)],
    notes: &[(&str, String)],
    communicator: Option<&Communicator>,
) -> Result<()> {
    let path = match destination {
        Destination::File(path) => path,
        Destination::Memory(_) => Path::new(IN_MEMORY),
    };
    // With the widest scalars first, every tensor is aligned.
    let mut tensors: Vec<_> = tensors.iter().collect();
    tensors.sort_by_key(|(_, array)| std::cmp::Reverse(dtype(array.ty()).size()));
    let mut header = BTreeMap::new();
    let mut descriptions = BTreeMap::new();
    let mut end = 0;
    let mut declare = |name, dtype: Dtype, shape: Vec<usize>| {
        let start = end;
        end += dtype.size() * shape.iter().product::<usize>();
        header.insert(name, json!({ "dtype": dtype, "shape": shape, "data_offsets": [start, end] }));
    };
    for (name, array) in &tensors {
        let shape = match array.ty() {
            Type::String => {
                vec![write_strings(array, &mut io::sink()).map_err(|cause| io_error("write", path, cause))?]
            }
            ty if base(ty).as_stored_scalar().is_some() => {
                array.whole_shape().iter().copied().chain(axes(ty)).collect()
            }
            ty => array.whole_shape().iter().copied().chain([packed_size(ty)]).collect(),
        };
        declare(name.as_str(), dtype(array.ty()), shape);
        descriptions.insert(name, Description::of(array.ty(), array.whole_shape()));
    }
    declare(CHECKSUM, Dtype::U8, vec![4]);
    let own =
        [("format", FORMAT.into()), ("format_version", VERSION.into()), ("tensors", json!(descriptions).to_string())];
    header.insert("__metadata__", json!(notes.iter().cloned().chain(own).collect::<BTreeMap<_, _>>()));
    let mut header = json!(header).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    let write = |out: &mut dyn Write| -> io::Result<()> {
        let mut out = CrcWriter::new(out);
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        for (_, array) in &tensors {
            match array.ty() {
                Type::String => write_strings(array, &mut out).map(drop)?,
                _ => npy::write_items(array, &mut out)?,
            }
        }
        let checksum = out.crc().sum();
        out.write_all(&checksum.to_le_bytes())
    };
    let Destination::Memory(bytes) = destination else { return replace_on_first(communicator, path, true, write) };
    let reserved = bytes.try_reserve_exact(size_of::<u64>() + header.len() + end).map_err(io::Error::other);
    let written = reserved.and_then(|()| write(&mut *bytes)).map_err(|cause| io_error("write", path, cause));
    let Some(communicator) = communicator else { return written };
    communicator.agree(written)?;
    // Only the first shard has seen the elements of sharded arrays.
    *bytes = communicator.broadcast(std::mem::take(bytes))?;
    Ok(())
}

/// Writes the strings as a JSON list, and returns its length in bytes.
fn write_strings(array: &Buffer, out: &mut dyn Write) -> io::Result<usize> {
    let mut len = 0;
    out.write_all(b"[")?;
    array.stream(|block| {
        block.strings().iter().try_for_each(|text| {
            let item = format!("{}{}", if len == 0 { "" } else { "," }, json!(text));
            len += item.len();
            out.write_all(item.as_bytes())
        })
    })?;
    out.write_all(b"]").map(|()| len + 2)
}

/// A checkpoint that has been opened and found intact.
pub(crate) struct CheckpointFile {
    pub path: PathBuf,
    pub tensors: BTreeMap<String, Description>,
    /// Locked, because reading moves the file position.
    file: Mutex<Box<dyn Medium>>,
    /// The offset of the data, which follows the header.
    start: u64,
    ranges: HashMap<String, Range<usize>>,
    notes: HashMap<String, String>,
}

impl CheckpointFile {
    /// With several shards, only the first reads the whole file to verify the checksum.
    pub fn open(path: &Path, communicator: Option<&Communicator>) -> Result<CheckpointFile> {
        let unreadable = |cause| io_error("read", path, cause);
        let (len, file) = File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))).map_err(unreadable)?;
        CheckpointFile::new(Box::new(file), len, path, communicator)
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<CheckpointFile> {
        let len = bytes.len() as u64;
        CheckpointFile::new(Box::new(io::Cursor::new(bytes)), len, Path::new(IN_MEMORY), None)
    }

    fn new(
        mut file: Box<dyn Medium>,
        len: u64,
        path: &Path,
        communicator: Option<&Communicator>,
    ) -> Result<CheckpointFile> {
        let unreadable = |cause| io_error("read", path, cause);
        let (start, header) = read_header(&mut file, len)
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
        if communicator.is_none_or(Communicator::is_first) && !has_its_checksum(&mut file, len).map_err(unreadable)? {
            return Err(damaged(path, "its checksum is wrong"));
        }
        communicator.map_or(Ok(()), Communicator::barrier)?;
        let ranges = header.tensors().into_iter().map(|(name, info)| (name, info.data_offsets.0..info.data_offsets.1));
        let file = Mutex::new(file);
        let mut checkpoint = CheckpointFile {
            path: path.into(),
            tensors: BTreeMap::new(),
            file,
            start,
            ranges: ranges.collect(),
            notes,
        };
        checkpoint.tensors = checkpoint.note("tensors")?.unwrap_or_default();
        Ok(checkpoint)
    }

    /// An entry of the metadata.
    pub fn text_of(&self, key: &str) -> Option<&str> {
        self.notes.get(key).map(String::as_str)
    }

    /// An entry of the metadata, parsed as JSON.
    pub fn note<T: serde::de::DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        let note = self.notes.get(key).map(|text| serde_json::from_str(text)).transpose();
        note.map_err(|cause| damaged(&self.path, format!("its `{key}` is unreadable: {cause}")))
    }

    /// Rejects a tensor whose size in bytes does not match its description.
    pub fn check_size(&self, name: &str, ty: &Type) -> Result<()> {
        let description = self.tensors.get(name).ok_or_else(|| self.not_as_described(name))?;
        let wanted = element_count(&description.shape)?.checked_mul(packed_size(ty));
        let fits = self.ranges.get(name).is_some_and(|range| *ty == Type::String || wanted == Some(range.len()));
        if fits { Ok(()) } else { Err(self.not_as_described(name)) }
    }

    /// Reads one of `tensors`, or one shard's part of it. `ty` must be the type in its description.
    pub fn array(&self, name: &str, ty: &Type, slab: Option<Slab>) -> Result<Buffer> {
        self.check_size(name, ty)?;
        let shape = &self.tensors[name].shape;
        let range = &self.ranges[name];
        let start = self.start + range.start as u64;
        let unreadable = |cause| io_error("read", &self.path, cause);
        let mut locked = self.file_at(start)?;
        let file = &mut *locked;
        match slab {
            _ if *ty == Type::String => {
                let strings = read_strings(io::BufReader::new(file.take(range.len() as u64)), shape, slab);
                strings?.ok_or_else(|| self.not_as_described(name))
            }
            None => npy::read_items(file, ty, shape),
            Some(slab) => {
                let (outer, inner) = slab.outer_and_inner();
                let rows = Held::new(file, start, &slab, outer, inner * packed_size(ty)).map_err(unreadable)?;
                Ok(npy::read_items(rows, ty, &slab.held_shape())?.in_slab(Some(slab)))
            }
        }
    }

    /// Reads the slice at one index of a numeric tensor's first axis.
    pub fn layer(&self, name: &str, layer: usize, ty: &Type) -> Result<Buffer> {
        self.check_size(name, ty)?;
        let range = &self.ranges[name];
        match self.tensors[name].shape.split_first() {
            Some((&count, shape)) if layer < count && *ty != Type::String => {
                let size = range.len() / count;
                let mut file = self.file_at(self.start + (range.start + layer * size) as u64)?;
                npy::read_items((&mut *file).take(size as u64), ty, shape)
            }
            _ => Err(self.not_as_described(name)),
        }
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        damaged(&self.path, cause)
    }

    fn file_at(&self, position: u64) -> Result<MutexGuard<'_, Box<dyn Medium>>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(position)).map_err(|cause| io_error("read", &self.path, cause))?;
        Ok(file)
    }

    fn not_as_described(&self, name: &str) -> Error {
        damaged(&self.path, format!("`{name}` is not as described"))
    }
}

/// Returns the offset of the data, and the header. The header's tensors must end where the file does.
fn read_header(file: &mut impl Read, len: u64) -> io::Result<(u64, Metadata)> {
    let mut size = [0; 8];
    file.read_exact(&mut size)?;
    let size = u64::from_le_bytes(size);
    let header: Metadata = serde_json::from_reader(io::BufReader::new(file.take(size)))?;
    let end = header.tensors().values().map(|info| info.data_offsets.1 as u64).max().unwrap_or(0);
    match size.saturating_add(end).saturating_add(8) == len {
        true => Ok((8 + size, header)),
        false => Err(io::Error::other("its length is not what its header says")),
    }
}

fn has_its_checksum(file: &mut impl Medium, len: u64) -> io::Result<bool> {
    let mut summed = CrcWriter::new(io::sink());
    let mut stored = [0; 4];
    file.rewind()?;
    io::copy(&mut io::BufReader::with_capacity(1 << 16, file.by_ref().take(len - 4)), &mut summed)?;
    file.read_exact(&mut stored)?;
    Ok(summed.crc().sum() == u32::from_le_bytes(stored))
}

/// Reads what `write_strings` wrote, one string at a time, and keeps those that this shard owns.
fn read_strings(mut data: impl Read, shape: &[usize], slab: Option<Slab>) -> Result<Option<Buffer>> {
    let mut array = Buffer::zeros_in(Type::String, shape, slab.clone())?;
    let mut punctuation = [0];
    for position in 0..element_count(shape)? {
        let text = data.read_exact(&mut punctuation).ok();
        let text = text.and_then(|()| String::deserialize(&mut serde_json::Deserializer::from_reader(&mut data)).ok());
        let Some(text) = text else { return Ok(None) };
        if let Some(at) = slab.as_ref().map_or(Some(position), |slab| slab.position_if_owned(position)) {
            array.strings_mut()[at] = text;
        }
    }
    Ok(Some(array))
}

/// The safetensors type for an element type. Structs and strings are stored as bytes.
fn dtype(ty: &Type) -> Dtype {
    match base(ty).as_stored_scalar() {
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
