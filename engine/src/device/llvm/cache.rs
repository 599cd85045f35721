//! The disk cache of compiled object files.
//!
//! An entry is machine code that will be run, so the cache uses only a folder and files that no other user can have
//! written. An entry is named after its key, and holds a checksum followed by the object file. No failure here is an
//! error: it is only a cache miss.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use blake3::{Hash, Hasher, OUT_LEN};
use etcetera::BaseStrategy;

const DEFAULT_MEGABYTES: u64 = 64;
/// The suffix of entries, and of the temporary files that become entries. Nothing else in the folder is ever removed.
const SUFFIX: &str = ".weft-code";
/// A file takes whole blocks of the disk.
const BLOCK_BYTES: u64 = 4096;

pub(crate) struct Cache {
    folder: PathBuf,
    max_bytes: u64,
    /// The bytes that may be written before the folder is measured again.
    allowance: Mutex<u64>,
}

impl Cache {
    pub fn new(folder: PathBuf, max_bytes: u64) -> Cache {
        Cache { folder, max_bytes, allowance: Mutex::new(0) }
    }

    /// The cache that `WEFT_NO_CACHE`, `WEFT_CACHE` and `WEFT_CACHE_MB` configure, by default in the platform's cache
    /// folder.
    pub fn from_environment() -> Option<Cache> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        if variable("WEFT_NO_CACHE").is_some_and(|value| value != "0") {
            return None;
        }
        let platform =
            || Some(etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("weft").join("code"));
        let folder = variable("WEFT_CACHE").map(PathBuf::from).or_else(platform)?;
        let megabytes = variable("WEFT_CACHE_MB").and_then(|value| value.to_str()?.parse().ok());
        Some(Cache::new(folder, megabytes.unwrap_or(DEFAULT_MEGABYTES).saturating_mul(1_000_000)))
    }

    /// The object file that was stored under this key, if it exists and is intact.
    pub(super) fn get(&self, key: &Hash) -> Option<Vec<u8>> {
        let path = self.path_of(key);
        // Opening a pipe would block.
        if !self.has_private_folder() || !fs::symlink_metadata(&path).ok()?.is_file() {
            return None;
        }
        let file = File::open(path).ok()?;
        // Check the open file too, since the folder may have been swapped meanwhile.
        file.metadata().ok().filter(is_private)?;
        let mut entry = Vec::new();
        (&file).take(self.max_bytes).read_to_end(&mut entry).ok()?;
        let object = entry.split_off(OUT_LEN.min(entry.len()));
        if checksum(key, &object) != entry[..] {
            return None;
        }
        let _ = file.set_modified(SystemTime::now());
        Some(object)
    }

    pub(super) fn put(&self, key: &Hash, object: &[u8]) {
        let _ = self.try_put(key, object);
    }

    fn try_put(&self, key: &Hash, object: &[u8]) -> io::Result<()> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        let bytes = on_disk((OUT_LEN + object.len()) as u64);
        if !self.has_private_folder() || bytes > self.max_bytes.min(largest_file()) {
            return Ok(());
        }
        let mut allowance = self.allowance.lock().unwrap_or_else(PoisonError::into_inner);
        if *allowance < bytes {
            // Other processes may be writing too, so each claims only a part of the space.
            *allowance = bytes.max(self.max_bytes / 16);
            self.shrink_to(self.max_bytes - *allowance)?;
        }
        *allowance -= bytes;
        // It gets the mode 0600.
        let mut file = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.folder)?;
        file.write_all(checksum(key, object).as_bytes())?;
        file.write_all(object)?;
        file.persist(self.path_of(key))?;
        Ok(())
    }

    /// Removes the least recently used entries, and partial files that killed runs left.
    fn shrink_to(&self, bytes: u64) -> io::Result<()> {
        let files = fs::read_dir(&self.folder)?.flatten();
        let entries = files.filter(|file| file.file_name().to_str().is_some_and(|name| name.ends_with(SUFFIX)));
        let measured = entries.filter_map(|entry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, on_disk(metadata.len()), entry.path()))
        });
        let mut entries: Vec<_> = measured.collect();
        entries.sort_unstable();
        let mut total = 0_u64;
        for (_, size, path) in entries.into_iter().rev() {
            total = total.saturating_add(size);
            if total > bytes {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn has_private_folder(&self) -> bool {
        fs::metadata(&self.folder).is_ok_and(|folder| is_private(&folder))
    }

    fn path_of(&self, key: &Hash) -> PathBuf {
        self.folder.join(format!("{key}{SUFFIX}"))
    }
}

/// The checksum covers the key, so an entry under the wrong name is rejected too.
fn checksum(key: &Hash, object: &[u8]) -> Hash {
    Hasher::new().update(key.as_bytes()).update(object).finalize()
}

fn on_disk(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(BLOCK_BYTES)
}

/// The process's limit on file size. Writing past it would kill the process with a signal.
fn largest_file() -> u64 {
    cfg_select! {
        unix => rustix::process::getrlimit(rustix::process::Resource::Fsize).current.unwrap_or(u64::MAX),
        _ => u64::MAX,
    }
}

/// Whether this user owns it, and no other user can write it.
#[cfg(unix)]
fn is_private(metadata: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// On Windows a file inherits its folder's access list, and that of the platform's cache folder is private.
#[cfg(not(unix))]
fn is_private(_: &Metadata) -> bool {
    true
}
