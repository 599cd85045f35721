//! What the bindings to libLLVM and to llvmlite share.
#![expect(unsafe_code, reason = "loads a shared library, and frees what it hands over")]

use std::error::Error;
use std::ffi::{CStr, CString, c_char, c_void};
use std::path::Path;

use libloading::Library;

use crate::device::llvm::processor::{Architecture, Processor};

/// Numbered as LLVM does.
#[derive(Clone, Copy)]
pub(in crate::device::llvm) enum FileType {
    Assembly = 0,
    Object = 1,
}

/// What weft needs of LLVM. Each call makes its own context and target machine and sets no global option, so any number of
/// threads may call at once, beside any other user of the same library.
pub(in crate::device::llvm) trait Interface: Send + Sync {
    /// LLVM's major, minor and patch.
    fn version(&self) -> [u32; 3];

    fn host(&self, architecture: Architecture) -> Processor;

    /// Parses, verifies, optimises and compiles a module.
    fn translate(&self, text: &str, processor: &Processor, file_type: FileType) -> Result<Vec<u8>, String>;
}

/// Any of LLVM's opaque references.
pub(super) type Ref = *mut c_void;

/// Declares the struct `Api`, with a field for each function.
macro_rules! functions {
    ($(fn $name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[expect(non_snake_case, reason = "the library's own names")]
        pub(super) struct Api {
            $($name: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            /// The error is the name of a missing function.
            fn resolve(library: &'static libloading::Library) -> Result<Api, &'static str> {
                // SAFETY: each type is that of the function's declaration, and the library is never unloaded.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name)).map_err(|_| stringify!($name))?,)* }) }
            }
        }
    };
}
pub(super) use functions;

/// An object that is disposed of on drop.
pub(super) struct Owned(pub Ref, unsafe extern "C" fn(Ref));

impl Owned {
    /// # Safety
    ///
    /// The function must be the one that disposes of this kind of object, and nothing else may free it.
    pub unsafe fn new(object: Ref, dispose: unsafe extern "C" fn(Ref)) -> Owned {
        Owned(object, dispose)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the promise made to `new`.
        unsafe { self.1(self.0) }
    }
}

/// Copies and frees a string that the library has handed over. Null is the empty string.
pub(super) unsafe fn take_string(text: *mut c_char, dispose: unsafe extern "C" fn(*mut c_char)) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller passes a string that it owns, and the function that frees it.
    unsafe {
        let copy = CStr::from_ptr(text).to_string_lossy().into_owned();
        dispose(text);
        copy
    }
}

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text).unwrap_or_default()
}

/// The layout must come ahead of the code, since the parser takes default alignments from it.
pub(super) fn with_target(text: &str, processor: &Processor, data_layout: &str) -> String {
    let triple = processor.architecture.triple();
    format!("target triple = \"{triple}\"\ntarget datalayout = \"{data_layout}\"\n{text}")
}

/// Loads a library for good, since LLVM does not survive being unloaded.
pub(super) fn load(path: &Path) -> Result<&'static Library, String> {
    // SAFETY: loading runs the library's initialisers, which for LLVM are harmless. Its symbols stay local, so it can
    // live beside a graphics driver's own LLVM.
    let library = unsafe { load_with_dependencies(path) }.map_err(|error| {
        let cause = error.source().map_or_else(|| error.to_string(), ToString::to_string);
        format!("it cannot be loaded: {cause}")
    })?;
    Ok(Box::leak(Box::new(library)))
}

#[cfg(not(windows))]
unsafe fn load_with_dependencies(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: the caller's promise.
    unsafe { Library::new(path) }
}

/// Windows looks for a library's dependencies in that library's folder only if it is asked to, and given a full path.
#[cfg(windows)]
unsafe fn load_with_dependencies(path: &Path) -> Result<Library, libloading::Error> {
    use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};
    // SAFETY: the caller's promise.
    unsafe {
        match std::path::absolute(path).ok().filter(|full| full.is_file()) {
            Some(full) => windows::Library::load_with_flags(&full, LOAD_WITH_ALTERED_SEARCH_PATH).map(Library::from),
            None => Library::new(path),
        }
    }
}
