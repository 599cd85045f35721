//! A file that is appended to with each frame, and is valid after each.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::io::{io_error, replace_file};

/// The length and checksum of a file, without its trailer.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Mark {
    pub len: u64,
    crc: u32,
}

pub(super) struct GrowingFile {
    file: File,
    mark: Mark,
    /// The trailer that closes the file. Each new part overwrites it, and it is written again after that part.
    end: &'static [u8],
}

impl GrowingFile {
    /// Replaces the file.
    pub fn create(path: &Path, start: &[u8], end: &'static [u8]) -> Result<GrowingFile> {
        replace_file(path, |out| out.write_all(start).and_then(|()| out.write_all(end)))?;
        GrowingFile::reopen(path, Mark { len: start.len() as u64, crc: crc32fast::hash(start) }, end)
    }

    /// Reopens the file at the mark, and truncates what follows.
    pub fn reopen(path: &Path, mark: Mark, end: &'static [u8]) -> Result<GrowingFile> {
        let opened = File::options().write(true).open(path).and_then(|file| {
            let mut file = GrowingFile { file, mark, end };
            file.cut().map(|()| file)
        });
        opened.map_err(|cause| io_error("write", path, cause))
    }

    pub fn append(&mut self, part: &[u8]) -> io::Result<Mark> {
        if let Err(cause) = self.write_at_mark(&[part, self.end].concat()) {
            // A full disk leaves the earlier frames readable.
            let _ = self.cut();
            return Err(cause);
        }
        let mut hasher = crc32fast::Hasher::new_with_initial(self.mark.crc);
        hasher.update(part);
        self.mark = Mark { len: self.mark.len + part.len() as u64, crc: hasher.finalize() };
        Ok(self.mark)
    }

    fn cut(&mut self) -> io::Result<()> {
        self.file.set_len(self.mark.len + self.end.len() as u64)?;
        self.write_at_mark(self.end)
    }

    fn write_at_mark(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.mark.len))?;
        self.file.write_all(bytes)
    }
}

impl Mark {
    /// Whether the file is unchanged up to the mark, and begins with `start`.
    pub fn fits(self, path: &Path, start: &[u8]) -> bool {
        let compare = || -> io::Result<bool> {
            let mut file = flate2::CrcReader::new(File::open(path)?.take(self.len));
            let mut found = vec![0; start.len()];
            file.read_exact(&mut found)?;
            let len = start.len() as u64 + io::copy(&mut file, &mut io::sink())?;
            Ok(found == start && len == self.len && file.crc().sum() == self.crc)
        };
        compare().unwrap_or(false)
    }
}
