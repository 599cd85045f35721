//! NumPy's `.npz` files: a zip archive of `.npy` files.

use std::io::{self, Write};

use rawzip::ZipArchiveWriter;

use crate::array::Buffer;
use crate::io::names::entry_name;
use crate::io::npy;

/// Uncompressed, as `numpy.savez` writes it.
pub(super) fn write(arrays: &[(String, Buffer)], out: &mut dyn Write) -> io::Result<()> {
    let mut archive = ZipArchiveWriter::new(out);
    for (name, buffer) in arrays {
        let name = entry_name(name) + ".npy";
        let (mut entry, config) = archive.new_file(name.as_str()).start().map_err(io::Error::other)?;
        let mut data = config.wrap(&mut entry);
        npy::write(buffer, &mut data)?;
        let (_, descriptor) = data.finish().map_err(io::Error::other)?;
        entry.finish(descriptor).map_err(io::Error::other)?;
    }
    archive.finish().map(drop).map_err(io::Error::other)
}
