//! Finding the scenes under a folder.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::io::io_error;

/// TOML files that are often found next to scenes, but are not scenes.
const OTHER_FILES: [&str; 7] =
    ["Cargo.toml", "rustfmt.toml", "clippy.toml", "rust-toolchain.toml", "deny.toml", "pyproject.toml", "ruff.toml"];

/// Appends `path` if it is a file, and otherwise the scenes under it, in the order of their names.
pub(super) fn find_scenes(path: &Path, scenes: &mut Vec<PathBuf>) -> Result<()> {
    let unreadable = |cause| io_error("read", path, cause);
    if !path.metadata().map_err(unreadable)?.is_dir() {
        scenes.push(path.to_path_buf());
        return Ok(());
    }
    let mut entries = path.read_dir().and_then(Iterator::collect::<std::io::Result<Vec<_>>>).map_err(unreadable)?;
    entries.sort_by_key(|entry| entry.file_name());
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        if name.starts_with('.') || OTHER_FILES.contains(&name.as_str()) || path.join("CACHEDIR.TAG").exists() {
            continue;
        }
        // Symbolic links to folders are not followed, since they may form a cycle.
        if entry.file_type().map_err(unreadable)?.is_dir() {
            find_scenes(&path, scenes)?;
        } else if name.to_lowercase().ends_with(".toml") {
            scenes.push(path);
        }
    }
    Ok(())
}
