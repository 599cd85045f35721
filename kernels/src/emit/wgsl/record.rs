//! The launch record: a uniform buffer with the threads to run, the arrays' shapes and the value parameters.

use std::ops::Range;

use crate::ir::{Kernel, ParamId};

pub(super) const FIRST: &str = "launch[0].x";
pub(super) const END: &str = "launch[0].y";
pub(super) const ID: &str = "launch[0].z";
/// Always 0, which the driver cannot know.
pub(super) const ZERO: &str = "launch[0].w";

const SHAPE: usize = 16;
const PARAMS: usize = 32;

/// Where each parameter lies in the record: an array's four lengths, or a value's bytes.
#[derive(Clone, Debug)]
pub struct Record {
    offsets: Vec<usize>,
    size: usize,
}

impl Record {
    pub(super) fn new(kernel: &Kernel) -> Record {
        let mut record = Record { offsets: Vec::new(), size: PARAMS };
        for param in &kernel.params {
            record.offsets.push(record.size);
            record.size += if param.rank == 0 { param.element.size().next_multiple_of(16) } else { 16 };
        }
        record
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn offset(&self, param: ParamId) -> usize {
        self.offsets[param.index()]
    }

    /// Writes what every record starts with. `id` is not 0, and comes back with a fault.
    pub fn write_header(record: &mut [u8], threads: Range<u32>, id: u32, shape: [u32; 4]) {
        Record::write_words(record, [threads.start, threads.end, id, 0]);
        Record::write_words(&mut record[SHAPE..], shape);
    }

    pub fn write_words(record: &mut [u8], words: [u32; 4]) {
        record[..16].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
    }

    pub(super) fn declaration(&self) -> String {
        format!("@group(0) @binding(0) var<uniform> launch: array<vec4<u32>, {}>;", self.size / 16)
    }

    pub(super) fn launch_dim(axis: u8) -> String {
        Record::word(SHAPE + 4 * usize::from(axis))
    }

    pub(super) fn dim(&self, array: ParamId, axis: usize) -> String {
        Record::word(self.offset(array) + 4 * axis)
    }

    /// The word that holds a byte.
    pub(super) fn word(offset: usize) -> String {
        format!("launch[{}].{}", offset / 16, ["x", "y", "z", "w"][offset / 4 % 4])
    }

    /// The same for an offset that the shader computes.
    pub(super) fn word_at(offset: &str) -> String {
        format!("launch[{offset} / 16u][{offset} / 4u % 4u]")
    }
}
