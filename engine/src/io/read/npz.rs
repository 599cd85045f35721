//! NumPy's `.npz` files: a zip archive of `.npy` files.

use std::io::Read;

use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive};
use weft_kernels::Type;

use super::{Wanted, refuse};
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::io::names::entry_name;
use crate::io::npy;

/// Deflate's maximum compression ratio. An entry that claims more is corrupt.
const MAX_COMPRESSION: u64 = 1032;

/// Reads the selected entry, or else the one with the array's name, or else the only one.
pub(super) fn read(bytes: &[u8], ty: &Type, wanted: Wanted<'_>) -> Result<Buffer> {
    let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
    let mut records = archive.entries();
    let mut entries = Vec::new();
    while let Some(record) = records.next_entry().map_err(damaged)? {
        let name = String::from_utf8_lossy(record.file_path().as_ref()).into_owned();
        entries.extend(name.strip_suffix(".npy").map(|name| (name.to_string(), record)));
    }
    let named = |wanted: &str| entries.iter().rfind(|(name, _)| name == wanted || *name == entry_name(wanted));
    let (found, problem) = match wanted.select {
        [] => {
            (named(wanted.name).or(entries.first().filter(|_| entries.len() == 1)), "cannot tell which array to read")
        }
        [name] => (named(name), "the selected array is not there"),
        _ => (None, "only one array can be selected"),
    };
    let Some((name, record)) = found else {
        let names: Vec<&str> = entries.iter().map(|(name, _)| name.as_str()).take(24).collect();
        let error = refuse(problem, format!("name one, as in `select = \"{}\"`", names.first().unwrap_or(&"arr_0")));
        return Err(error.map(|error| error.note(format!("the arrays are `{}`", names.join("`, `")))));
    };
    let entry = archive.get_entry(record.wayfinder()).map_err(damaged)?;
    let len = record.uncompressed_size_hint();
    if len / MAX_COMPRESSION > entry.data().len() as u64 {
        return Err(damaged(format!("`{name}` cannot be {len} bytes long")));
    }
    let data: Box<dyn Read> = match record.compression_method() {
        CompressionMethod::STORE => Box::new(entry.data()),
        CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
        other => return Err(damaged(format!("it is compressed with {other:?}"))),
    };
    let mut data = entry.verifying_reader(data);
    let buffer = npy::read(ty, &mut data, len);
    let buffer = buffer.map_err(|error| error.map(|error| error.note(format!("in the array `{name}`"))))?;
    // The checksum is tested at the end of the data.
    data.read(&mut [0]).map(|_| buffer).map_err(damaged)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    refuse(format!("not a valid .npz file: {cause}"), "write it again with `numpy.savez`")
}
