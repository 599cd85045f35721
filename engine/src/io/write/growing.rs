//! A file that gains a part with each frame, and is complete after each.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::io::{io_error, replace_file};

/// The length and checksum of a file, without its ending.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Mark {
    len: u64,
    crc: u32,
}

pub(super) struct GrowingFile {
    file: File,
    mark: Mark,
    /// What closes the file. Each part is written over it.
    end: &'static [u8],
}

impl GrowingFile {
    /// Goes on from the mark if the file still begins as it did then. Otherwise it replaces the file.
    pub fn open(path: &Path, start: &[u8], end: &'static [u8], mark: Option<Mark>) -> Result<GrowingFile> {
        let mark = match mark.filter(|&mark| is_intact(path, start, mark).unwrap_or(false)) {
            Some(mark) => mark,
            None => {
                replace_file(path, |out| out.write_all(&[start, end].concat()))?;
                Mark { len: start.len() as u64, crc: crc32fast::hash(start) }
            }
        };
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

fn is_intact(path: &Path, start: &[u8], mark: Mark) -> io::Result<bool> {
    let mut file = flate2::CrcReader::new(File::open(path)?.take(mark.len));
    let mut found = vec![0; start.len()];
    file.read_exact(&mut found)?;
    let len = start.len() as u64 + io::copy(&mut file, &mut io::sink())?;
    Ok(found == start && len == mark.len && file.crc().sum() == mark.crc)
}
