//! A reader for only those rows of an array in a file that one shard holds.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;

use crate::array::Slab;

/// Reads several byte ranges of a file as one stream.
pub(super) struct Held<R> {
    file: BufReader<R>,
    /// From the current position in the file to the end of the current range.
    present: Range<u64>,
    ranges: Box<dyn Iterator<Item = Range<u64>>>,
}

impl<R: Read + Seek> Held<R> {
    /// The array starts at `start`. It consists of `outer` repetitions of all the rows, and each row takes `row_bytes`.
    pub fn new(mut file: R, start: u64, slab: &Slab, outer: usize, row_bytes: usize) -> io::Result<Held<R>> {
        let runs = slab.held_runs();
        let rows = slab.shape[slab.axis];
        let at = move |outer: usize, row: usize| start + (outer * rows + row) as u64 * row_bytes as u64;
        let ranges = (0..outer)
            .flat_map(move |outer| runs.clone().into_iter().map(move |run| at(outer, run.start)..at(outer, run.end)));
        file.seek(SeekFrom::Start(start))?;
        Ok(Held { file: BufReader::new(file), present: start..start, ranges: Box::new(ranges) })
    }
}

impl<R: Read + Seek> Read for Held<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        while self.present.is_empty() {
            let Some(next) = self.ranges.next() else { return Ok(0) };
            self.file.seek_relative(next.start as i64 - self.present.start as i64)?;
            self.present = next;
        }
        let count = (&mut self.file).take(self.present.end - self.present.start).read(bytes)?;
        self.present.start += count as u64;
        Ok(count)
    }
}
