//! A run as a function of arrays: its outputs for new inputs, and their vector-Jacobian product.

use std::sync::Arc;

use weft_kernels::{Diagnostic, Scalar};

use super::run::DifferentiableRun;
use super::schedule::{self, Evaluation, Seeds};
use crate::array::{Buffer, add_floats, float_leaves, floats, has_floats, invalid};
use crate::error::{Error, Result};

impl DifferentiableRun {
    /// Overrides the inputs' values in the run. Each value has its input's type.
    pub fn replace_inputs(&mut self, values: Vec<Buffer>) {
        self.replacements = values.into_iter().map(|value| self.code.store.add(value)).collect();
    }

    pub fn outputs(&mut self) -> Result<Vec<Buffer>> {
        let Evaluation { results, .. } = schedule::evaluate(self, &[], None, None)?;
        results.iter().map(|result| result.try_clone()).collect()
    }

    /// The derivative with respect to each input. There is a seed for each output that holds floats.
    pub fn product(&mut self, seeds: &[&Buffer], budget: Option<usize>) -> Result<Vec<Buffer>> {
        let wanted = self.result_types.iter().filter(|(ty, _)| has_floats(ty)).count();
        if seeds.len() != wanted {
            let message =
                format!("the number of seeds is {}, and that of the outputs with floats is {wanted}", seeds.len());
            return Err(Error::invalid(
                Diagnostic::error(message).help("give `0.0` for an output that does not count"),
            ));
        }
        let fit_seeds: &Seeds = &|results: &[Arc<Buffer>]| {
            let mut seeds = seeds.iter();
            let each = results.iter().enumerate().map(|(position, result)| match has_floats(result.ty()) {
                true => adjoint_of(seeds.next().expect("the seeds have been counted"), result, position),
                false => Ok(None),
            });
            each.collect()
        };
        Ok(schedule::evaluate(self, &[], Some(fit_seeds), budget)?.derivatives)
    }
}

/// The initial adjoint of the output at this position, or `None` if it is zero.
fn adjoint_of(seed: &Buffer, output: &Buffer, position: usize) -> Result<Option<Buffer>> {
    let width = float_leaves(output.ty()).len();
    let amounts = if seed.shape().is_empty() && seed.ty().as_scalar().is_some_and(Scalar::is_float) {
        let value = floats(seed)[0];
        if value == 0.0 {
            return Ok(None);
        }
        vec![value; output.len() * width]
    } else if (seed.ty(), seed.shape()) != (output.ty(), output.shape()) {
        return Err(invalid(format!("output {position} is {}, and its seed is {}", output.summary(), seed.summary())));
    } else if width == output.ty().leaf_count() {
        return seed.try_clone().map(Some);
    } else {
        // The integers beside the floats must be 0, or they would pass into a derivative.
        floats(seed)
    };
    let mut adjoint = Buffer::zeros(output.ty().clone(), output.shape())?;
    add_floats(&mut adjoint, &amounts);
    Ok(Some(adjoint))
}
