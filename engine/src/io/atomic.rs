//! Atomic file replacement: a file is written completely or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::io_error;
use crate::error::Result;
use crate::ranks::Communicator;

const PREFIX: &str = ".weft-";
const SUFFIX: &str = ".partial";

/// Writes a temporary file beside `path`, and renames it once it is complete.
pub(crate) fn replace_file(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    replace(path, false, write).map_err(|cause| io_error("write", path, cause))
}

/// Like `replace_file`, for a file that several shards write together. Only the first shard has the actual file. With
/// `durably`, the new file is synced to disk before it replaces the old, so that a power cut leaves one of them.
pub(super) fn replace_on_first(
    communicator: Option<&Communicator>,
    path: &Path,
    durably: bool,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let written = if communicator.is_none_or(Communicator::is_first) {
        replace(path, durably, write)
    } else {
        write(&mut io::sink())
    };
    communicator.iter().fold(written.map_err(|cause| io_error("write", path, cause)), |written, communicator| {
        communicator.agree(written)
    })
}

/// Hard-links a file that never changes, or copies it if that fails.
pub(crate) fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    let copy = |_| replace(to, true, |out| io::copy(&mut File::open(from)?, out).map(drop));
    fs::hard_link(from, to).or_else(copy).map_err(|cause| io_error("write", to, cause))
}

/// Creates the folder of a file that will be written later, and checks that it is writable. Also removes partial files
/// that killed runs left there.
pub(crate) fn prepare_file(path: &Path) -> Result<()> {
    let folder = folder_of(path);
    let attempt = fs::create_dir_all(folder).and_then(|()| temporary_in(folder));
    attempt.map_err(|cause| io_error("write in the folder", folder, cause))?;
    target(path).map_err(|cause| io_error("write", path, cause))?;
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let is_partial = entry.file_name().to_str().is_some_and(|it| it.starts_with(PREFIX) && it.ends_with(SUFFIX));
        // A writer locks its file before the first byte, so a non-empty file that is not locked is abandoned.
        let is_abandoned = |file: File| file.metadata().is_ok_and(|it| it.len() > 0) && file.try_lock().is_ok();
        if is_partial && File::open(entry.path()).is_ok_and(is_abandoned) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

fn replace(path: &Path, durably: bool, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let path = target(path)?;
    let file = temporary_in(folder_of(&path))?;
    let mut out = BufWriter::with_capacity(1 << 16, file.as_file());
    write(&mut out)?;
    out.into_inner().map_err(io::IntoInnerError::into_error)?;
    if durably {
        file.as_file().sync_all()?;
    }
    file.persist(&path)?;
    if durably {
        // Not every system can open or sync a folder.
        let _ = File::open(folder_of(&path)).and_then(|folder| folder.sync_all());
    }
    Ok(())
}

/// Resolves symbolic links, since the rename must not replace a link, a device or a pipe with a file.
fn target(path: &Path) -> io::Result<PathBuf> {
    match fs::metadata(path) {
        Ok(found) if found.is_file() => fs::canonicalize(path),
        Ok(_) => Err(io::Error::other("it is there already, and is not an ordinary file")),
        Err(_) => Ok(path.to_path_buf()),
    }
}

fn temporary_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    // The default would hide the file from other users, whatever the umask.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let file = builder.prefix(PREFIX).suffix(SUFFIX).tempfile_in(folder)?;
    // If locking is not supported, no file is ever treated as abandoned either.
    let _ = file.as_file().lock();
    Ok(file)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
