//! The method "direct" of `solve`: sparse Cholesky or LU.
//!
//! Example: `{ set = "u", to = 'u + solve(sparse(concat(arange(12), arange(11)), concat(arange(12), arange(11) + 1), concat(full([12], 3.0 + rate), full([11], rate)), [12, 12]), u, method = "direct")' }`

use std::sync::Arc;

use weft_numerics::Factors;

use super::solvers::{SolverCache, System, explain, rules};
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Context, Operation, Rules};

/// Its inputs are those of a `System`. The output is the solution for the free unknowns, and zero for the fixed ones.
pub(crate) struct Direct {
    pub cache: Arc<SolverCache>,
    pub is_transposed: bool,
}

impl Operation for Direct {
    fn name(&self) -> String {
        if self.is_transposed { "direct_transposed" } else { "direct" }.to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        rules()
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        System::for_each(inputs, outputs[0], &|system, x| {
            let build = |earlier| {
                Factors::new(&system.matrix, &system.fixed(), earlier, context.device.pool()).map_err(explain)
            };
            let factors = self.cache.get(system.key(), Factors::analysis, build, Factors::bytes)?;
            factors.solve(system.b, x, self.is_transposed).map_err(explain)
        })
    }
}
