//! A shared library that has LLVM in it, and turns IR text into object code.

mod c_api;
mod ffi;
mod llvmlite;

use std::path::{Path, PathBuf};

pub(super) use self::c_api::OLDEST_VERSION;
pub(super) use self::ffi::{FileType, Interface};
pub(super) use self::llvmlite::{FILE_NAMES as LLVMLITE_FILE_NAMES, REQUIREMENT as LLVMLITE_REQUIREMENT};
use super::processor::Architecture;

/// Of weft's build, only these files stand between a module's text and its object code.
pub(super) const SOURCES: [&str; 3] = [include_str!("ffi.rs"), include_str!("c_api.rs"), include_str!("llvmlite.rs")];

pub(super) struct Library {
    pub interface: Box<dyn Interface>,
    /// LLVM's major, minor and patch.
    pub version: [u32; 3],
    pub path: PathBuf,
}

impl Library {
    /// The error is a clause that says why the file is of no use.
    pub fn open(path: &Path, host: Architecture) -> Result<Library, String> {
        let is_llvmlite = LLVMLITE_FILE_NAMES.iter().any(|name| path.ends_with(name));
        let interface: Box<dyn Interface> =
            if is_llvmlite { Box::new(llvmlite::Api::open(path)?) } else { Box::new(c_api::Api::open(path, host)?) };
        Ok(Library { version: interface.version(), interface, path: path.to_owned() })
    }
}
