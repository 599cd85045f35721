//! The sizes of sparse matrices, where they are known only while running.

use super::rules::pattern_rules;
use crate::array::{Buffer, MAX_ELEMENTS, invalid};
use crate::error::Result;
use crate::program::{Batching, Context, Operation, Rules, read_counts};

/// Takes one `i64` or two, and returns the height and the width as `i32`s.
pub(crate) struct ReadSize;

/// Faults unless its two integers are equal. The function makes the message from them.
pub(crate) struct SameCount(pub fn(usize, usize) -> String);

impl Operation for ReadSize {
    fn name(&self) -> String {
        "read_size".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        pattern_rules()
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        for (output, dim) in outputs.iter_mut().zip(read_size(inputs[0])?) {
            output.as_mut_slice()?[0] = dim;
        }
        Ok(())
    }
}

impl Operation for SameCount {
    fn name(&self) -> String {
        "same_count".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules { batching: Batching::EachCopy, ..pattern_rules() }
    }

    fn run(&self, inputs: &[&Buffer], _: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let [first, second] = [count(inputs[0]), count(inputs[1])];
        if first == second { Ok(()) } else { Err(invalid(self.0(first, second))) }
    }
}

/// A height and a width, from one `i64` for both or one for each.
pub(crate) fn read_size(counts: &Buffer) -> Result<[i32; 2]> {
    let counts: Vec<usize> = read_counts(counts)?;
    let size = [counts[0], counts[counts.len() - 1]];
    // The starts of the rows take one element more.
    if size.iter().any(|&dim| dim >= MAX_ELEMENTS) {
        return Err(invalid(format!("the size {size:?} is past the limit of {} rows or columns", MAX_ELEMENTS - 1)));
    }
    Ok(size.map(|dim| dim as i32))
}

/// The only element of a buffer, an integer that is not negative.
pub(super) fn count(value: &Buffer) -> usize {
    value.ty().scalar().map_or(0, |scalar| scalar.read(value.bytes()) as usize)
}
