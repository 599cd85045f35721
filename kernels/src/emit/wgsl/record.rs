//! The launch record: a uniform buffer with the threads to run, the arrays' shapes and the value parameters.
//!
//! A value that the GPU has computed stays in its own buffer, which is bound as a uniform and so uses no storage
//! binding. One shader serves wherever the value is: it takes the bitwise or of the record's bytes and the binding's,
//! and one of the two holds zeros.

use std::ops::Range;

use crate::ir::{Kernel, Op, ParamId};

pub(super) const FIRST: &str = "launch[0].x";
pub(super) const END: &str = "launch[0].y";
pub(super) const ID: &str = "launch[0].z";
/// Always 0, which the driver cannot know.
pub(super) const ZERO: &str = "launch[0].w";

const SHAPE: usize = 16;
const PARAMS: usize = 32;

/// The most bytes of a value that has a binding.
pub const LARGEST_BOUND_VALUE: usize = 256;
pub const FIRST_VALUE_BINDING: u32 = 32;
/// WebGPU promises 12 uniform buffers, the record among them, and 28 buffers in all, with the status and a scratch buffer.
const MOST_BOUND_VALUES: usize = 11;
const MOST_ARRAYS_AND_VALUES: usize = 25;

/// A value parameter with a binding.
#[derive(Clone, Copy, Debug)]
pub struct BoundValue {
    pub param: ParamId,
    pub size: usize,
}

/// Where each parameter lies in the record: an array's four lengths, or a value's bytes.
#[derive(Clone, Debug)]
pub struct Record {
    offsets: Vec<usize>,
    size: usize,
    bound_values: Vec<BoundValue>,
}

impl Record {
    pub(super) fn new(kernel: &Kernel) -> Record {
        let mut record = Record { offsets: Vec::new(), size: PARAMS, bound_values: bound_values(kernel) };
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

    /// In the order of their bindings. Any other value that the GPU has computed must be copied into the record.
    pub fn bound_values(&self) -> &[BoundValue] {
        &self.bound_values
    }

    /// Writes the header that every record starts with. `id` is not 0, and is reported with a fault.
    pub fn write_header(record: &mut [u8], threads: Range<u32>, id: u32, shape: [u32; 4]) {
        Record::write_words(record, [threads.start, threads.end, id, 0]);
        Record::write_words(&mut record[SHAPE..], shape);
    }

    pub fn write_words(record: &mut [u8], words: [u32; 4]) {
        record[..16].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
    }

    pub(super) fn declaration(&self) -> String {
        let uniform = |binding: u32, name: &str, size: usize| {
            format!("@group(0) @binding({binding}) var<uniform> {name}: array<vec4<u32>, {}>;", size / 16)
        };
        let mut lines = vec![uniform(0, "launch", self.size)];
        for (value, binding) in self.bound_values.iter().zip(FIRST_VALUE_BINDING..) {
            lines.push(uniform(binding, &format!("value{}", value.param.0), value.size));
        }
        lines.join("\n")
    }

    pub(super) fn launch_dim(axis: u8) -> String {
        Record::word(SHAPE + 4 * usize::from(axis))
    }

    pub(super) fn dim(&self, array: ParamId, axis: usize) -> String {
        Record::word(self.offset(array) + 4 * axis)
    }

    /// The word that holds a byte.
    fn word(offset: usize) -> String {
        word_of("launch", offset)
    }

    /// Like `word`, for a byte that belongs to a value parameter.
    pub(super) fn value_word(&self, param: ParamId, offset: usize) -> String {
        if !self.bound_values.iter().any(|value| value.param == param) {
            return Record::word(offset);
        }
        format!("({} | {})", Record::word(offset), word_of(&format!("value{}", param.0), offset - self.offset(param)))
    }

    /// Like `word`, for an offset that the shader computes.
    pub(super) fn word_at(offset: &str) -> String {
        format!("launch[{offset} / 16u][{offset} / 4u % 4u]")
    }
}

fn word_of(uniform: &str, offset: usize) -> String {
    format!("{uniform}[{}].{}", offset / 16, ["x", "y", "z", "w"][offset / 4 % 4])
}

/// The first small values that the kernel does not index at run time.
fn bound_values(kernel: &Kernel) -> Vec<BoundValue> {
    let mut is_indexed = vec![false; kernel.params.len()];
    kernel.body.walk(&mut |inst| {
        if let Op::Argument(param, _, Some(_)) = inst.op {
            is_indexed[param.index()] = true;
        }
    });
    let arrays = kernel.params.iter().filter(|param| param.rank > 0).count();
    let values =
        (0..).map(ParamId).zip(&kernel.params).filter(|(id, param)| param.rank == 0 && !is_indexed[id.index()]);
    let values = values.map(|(id, param)| BoundValue { param: id, size: param.element.size().next_multiple_of(16) });
    let small = values.filter(|value| (1..=LARGEST_BOUND_VALUE).contains(&value.size));
    small.take(MOST_BOUND_VALUES.min(MOST_ARRAYS_AND_VALUES.saturating_sub(arrays))).collect()
}
