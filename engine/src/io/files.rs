//! Where input files come from: the disk, or a program's own reader.

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

type Reader = dyn Fn(&Path) -> io::Result<Vec<u8>> + Send + Sync;

thread_local! {
    static CURRENT: RefCell<Files> = const { RefCell::new(Files(None)) };
}

/// The source of input files: a reader, or the disk if `None`. The compiler's own threads must be passed the caller's.
#[derive(Clone)]
pub(crate) struct Files(Option<Arc<Reader>>);

impl Files {
    pub fn of_reader(read: Arc<Reader>) -> Files {
        Files(Some(read))
    }

    pub fn current() -> Files {
        CURRENT.with_borrow(Files::clone)
    }

    /// Makes these the current files of this thread while `load` runs.
    pub fn enter<T>(self, load: impl FnOnce() -> T) -> T {
        struct Restore(Files);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.clone());
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        load()
    }

    pub fn are_on_disk(&self) -> bool {
        self.0.is_none()
    }

    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.as_ref().map_or_else(|| std::fs::read(path), |read| read(path))
    }

    pub fn read_to_string(&self, path: &Path) -> io::Result<String> {
        io::read_to_string(&self.read(path)?[..])
    }

    /// What is the same for every path to one file.
    pub fn identity(&self, path: &Path) -> PathBuf {
        self.are_on_disk().then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| path.into())
    }

    /// Whether `path/..` is the folder that holds `path`. It is not after a symbolic link, and only the disk has those.
    pub fn is_plain_folder(&self, path: &Path) -> bool {
        path.file_name().is_some() && (!self.are_on_disk() || path.symlink_metadata().is_ok_and(|found| found.is_dir()))
    }
}
