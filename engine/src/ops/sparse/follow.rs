//! Operations that keep a sparse matrix up to date with the array that its pattern is made from.

use weft_kernels::{Scalar, Type};

use super::pattern::Pattern;
use super::rules::pattern_rules;
use crate::array::{Buffer, floats, invalid};
use crate::device::Device;
use crate::error::Result;
use crate::program::{Adjoint, Context, Derivative, Operation, Rules, Saved};

/// The first input is an earlier hash of the others. The outputs are whether their hash has changed, and the new hash.
pub(crate) struct Digest;

/// Takes the starts and columns of two patterns, and returns whether they differ.
pub(crate) struct PatternsDiffer;

/// Takes values, their pattern and a new pattern, and returns the values for the new one. New entries are zero.
pub(crate) struct CarryValues;

impl Operation for Digest {
    fn name(&self) -> String {
        "digest".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        pattern_rules()
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let mut hasher = blake3::Hasher::new();
        for input in &inputs[1..] {
            hasher.update(&(input.len() as u64).to_le_bytes()).update(input.bytes());
        }
        let hash = hasher.finalize();
        outputs[0].bytes_mut()[0] = (inputs[0].bytes() != hash.as_bytes()).into();
        *outputs[1] = Buffer::zeros(Type::Scalar(Scalar::U8), &[blake3::OUT_LEN])?;
        outputs[1].bytes_mut().copy_from_slice(hash.as_bytes());
        Ok(())
    }
}

impl Operation for PatternsDiffer {
    fn name(&self) -> String {
        "patterns_differ".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        pattern_rules()
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let differ = inputs[0].bytes() != inputs[2].bytes() || inputs[1].bytes() != inputs[3].bytes();
        outputs[0].bytes_mut()[0] = differ.into();
        Ok(())
    }
}

impl Operation for CarryValues {
    fn name(&self) -> String {
        "carry_values".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules { derivative: Derivative::Custom { output: 0, rule: self }, ..pattern_rules() }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let values = inputs[0];
        let old = Pattern::of(&inputs[1..])?;
        let new = Pattern::of(&inputs[3..])?;
        if values.len() != old.columns.len() {
            return Err(invalid("the values of this sparse matrix do not fit its pattern"));
        }
        let mut carried = Buffer::zeros(values.ty().clone(), &[new.columns.len()])?;
        new.for_each_common(old, |to, from| carried.copy_run(to, values, from..from + 1));
        *outputs[0] = carried;
        Ok(())
    }
}

impl Adjoint for CarryValues {
    fn reads(&self, input: usize) -> bool {
        input > 0
    }

    fn apply(&self, inputs: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let patterns: Vec<&Buffer> = inputs[1..].iter().map(|input| &**input.contents()).collect();
        let per_block = seed.ty().leaf_count();
        let seeds = floats(seed);
        let mut amounts = vec![0.0; inputs[0].len() * per_block];
        Pattern::of(&patterns[2..])?.for_each_common(Pattern::of(&patterns)?, |to, from| {
            amounts[from * per_block..][..per_block].copy_from_slice(&seeds[to * per_block..][..per_block]);
        });
        Ok(amounts)
    }
}
