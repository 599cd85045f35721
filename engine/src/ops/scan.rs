//! `scan`: the inclusive running sum of each component of numbers, vectors or matrices.
//!
//! Example: `{ set = "u", to = "scan(u) * rate" }`

use smallvec::{SmallVec, smallvec};
use weft_kernels::{Diagnostic, Location, Scalar, Type};

use super::function::{Function, Operand, Parameter, Resolved};
use crate::array::{Buffer, float_leaves, floats};
use crate::device::{Blame, Device, Routines};
use crate::error::{Error, Result};
use crate::program::{Adjoint, Batching, Context, Derivative, Effect, Operation, Rules, Saved, Sharding, Writes};

pub(super) const FUNCTION: Function =
    Function { name: "scan", usage: "scan(a)", parameters: &[Parameter::Numbers], keeps_weak_type: true, resolve };

fn resolve(operands: &[Operand], _: Option<usize>) -> Result<Resolved> {
    let array = &operands[0];
    array.require_one_axis("scan")?;
    if array.ty.scalar().is_none_or(|scalar| scalar == Scalar::Bool) {
        return Err(array.refuse("`scan` adds numbers"));
    }
    let scan = Scan { location: array.location.clone(), is_on_gpu: array.is_on_gpu };
    Ok(Resolved::new(scan, &array.ty, array.shape.clone()))
}

const WIDEN: &str = "convert the array to a wider type first, as in `scan(a as i64)`";

struct Scan {
    /// Where to report an overflow, which a GPU finds only after the call has returned.
    location: Location,
    is_on_gpu: bool,
}

impl Scan {
    /// The GPU's routines, if the scan should run there. The host and the GPU may round differently, so for floats the
    /// choice must not depend on where the arrays happen to be.
    fn routines<'a>(&self, device: &'a Device, array: &Buffer, sums: &Buffer) -> Option<Routines<'a>> {
        if !self.is_on_gpu {
            None
        } else if array.ty().scalar().is_some_and(Scalar::is_float) {
            device.routines().filter(|gpu| gpu.can_fill(&[array], sums, array.len()))
        } else {
            device.routines_for(&[array], sums, array.len())
        }
    }
}

impl Operation for Scan {
    fn name(&self) -> String {
        "scan".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        Rules {
            effect: Effect::MayFault,
            writes: Writes::Replaces,
            derivative: Derivative::Custom { output: 0, rule: self },
            batching: Batching::EachCopy,
            sharding: Sharding::Whole,
        }
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        let array = inputs[0];
        if let Some(mut gpu) = self.routines(context.device, array, outputs[0]) {
            return gpu.scan(outputs[0], array, Some(Blame { location: &self.location, note: Some(WIDEN) }));
        }
        outputs[0].resize(array.shape())?;
        if *array.ty() == Type::I32 && scan_counts(array, outputs[0]).is_some() {
            return Ok(());
        }
        let scalar = array.ty().scalar().expect("only numbers are scanned");
        let components = array.element_size() / scalar.size();
        let values = array.bytes().chunks_exact(scalar.size()).map(|bytes| scalar.read(bytes));
        let items = values.zip(outputs[0].bytes_mut().chunks_exact_mut(scalar.size())).zip((0..components).cycle());
        if scalar.is_float() {
            let mut totals: SmallVec<[_; 16]> = smallvec![CompensatedSum::default(); components];
            items
                .for_each(|((bits, target), k)| scalar.write(scalar.round(totals[k].add(scalar.to_f64(bits))), target));
            return Ok(());
        }
        let mut totals: SmallVec<[_; 16]> = smallvec![0; components];
        let range = scalar.range();
        for ((bits, target), k) in items {
            totals[k] += scalar.to_integer(bits);
            if !range.contains(&totals[k]) {
                let error = Diagnostic::error(format!("the running sum {} does not fit `{scalar}`", totals[k]));
                return Err(Error::invalid(error.help(WIDEN)));
            }
            scalar.write(scalar.wrap(totals[k]), target);
        }
        Ok(())
    }
}

/// A fast path for `i32`, the usual case, which turns counts into offsets. Returns `None` on overflow.
fn scan_counts(counts: &Buffer, sums: &mut Buffer) -> Option<()> {
    let mut total = 0_i32;
    for (count, sum) in counts.bytes().as_chunks().0.iter().zip(sums.bytes_mut().as_chunks_mut().0) {
        total = total.checked_add(i32::from_ne_bytes(*count))?;
        *sum = total.to_ne_bytes();
    }
    Some(())
}

/// The adjoint of a scan is a scan from the other end.
impl Adjoint for Scan {
    fn reads(&self, _: usize) -> bool {
        false
    }

    fn apply(&self, _: &[Saved], seed: &Buffer, _: &Device) -> Result<Vec<f64>> {
        let width = float_leaves(seed.ty()).len();
        let mut sums = floats(seed);
        (width..sums.len()).rev().for_each(|later| sums[later - width] += sums[later]);
        Ok(sums)
    }
}

/// A compensated sum: it tracks the rounding error of each addition, so it does not drift.
#[derive(Clone, Default)]
struct CompensatedSum {
    sum: f64,
    lost: f64,
}

impl CompensatedSum {
    fn add(&mut self, value: f64) -> f64 {
        let sum = self.sum + value;
        let taken = sum - self.sum;
        self.lost += (self.sum - (sum - taken)) + (value - taken);
        self.sum = sum;
        if self.lost.is_finite() { sum + self.lost } else { sum }
    }
}
