//! Writing a file whole or not at all.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::io_error;
use crate::error::Result;

/// Writes a temporary file beside `path`, and renames it once it is complete.
pub(crate) fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let mut builder = tempfile::Builder::new();
        // The default would hide the file from other users, whatever the umask.
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        let mut out = BufWriter::new(builder.tempfile_in(path.parent().unwrap_or(Path::new(".")))?);
        write(&mut out)?;
        out.into_inner()?.persist(path)?;
        Ok(())
    };
    attempt().map_err(|cause| io_error("write", path, cause))
}
