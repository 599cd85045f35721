//! An LLVM that is ready to compile, and the keys under which its code is kept.

use blake3::{Hash, Hasher};

use super::library::{self, FileType, Library};
use super::processor::{Architecture, Processor};

pub(super) struct Jit {
    pub library: Library,
    pub host: Processor,
    /// Has taken in all that shapes the code but the text and the processor.
    toolchain: Hasher,
}

impl Jit {
    pub fn new(library: Library, host: Architecture) -> Jit {
        // Vendors patch LLVM without changing its version, so the library's size and date count too.
        let file = std::fs::metadata(&library.path).ok().map(|file| (file.len(), file.modified().ok()));
        let mut toolchain = Hasher::new();
        toolchain.update(library::SOURCES.concat().as_bytes());
        let name = library.path.file_name();
        toolchain.update(format!("{:?}", (env!("CARGO_PKG_VERSION"), library.version, name, file)).as_bytes());
        Jit { host: library.interface.host(host), library, toolchain }
    }

    /// Covers everything that shapes a module's code. The text has a kernel's helpers, constants and flags in it.
    pub fn key(&self, text: &str, processor: &Processor) -> Hash {
        let Processor { architecture, name, features } = processor;
        let mut hasher = self.toolchain.clone();
        hasher.update(format!("{:?}", (architecture.triple(), name, features)).as_bytes());
        hasher.update(text.as_bytes()).finalize()
    }

    pub fn assembly(&self, text: &str, processor: &Processor) -> Result<String, String> {
        let bytes = self.library.interface.translate(text, processor, FileType::Assembly)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub fn object(&self, text: &str, processor: &Processor) -> Result<Vec<u8>, String> {
        self.library.interface.translate(text, processor, FileType::Object)
    }
}
