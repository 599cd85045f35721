//! The preconditioner "multigrid" of `solve`: one cycle of algebraic multigrid.
//!
//! Example: `{ set = "u", to = 'u + solve(sparse(arange(12), arange(12), full([12], 3.0 + rate), [12, 12]), u, precondition = "multigrid")' }`

use std::sync::Arc;

use weft_numerics::Hierarchy;

use super::solvers::{SolverCache, System, explain, rules};
use crate::array::Buffer;
use crate::error::Result;
use crate::program::{Context, Operation, Rules};

/// Its inputs are those of a `System`. The output is an approximate solution for the free unknowns, and zero for the
/// fixed ones.
pub(crate) struct Multigrid(pub Arc<SolverCache>);

impl Operation for Multigrid {
    fn name(&self) -> String {
        "multigrid".to_owned()
    }

    fn rules(&self) -> Rules<'_> {
        rules()
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], context: &mut Context) -> Result<()> {
        System::for_each(inputs, outputs[0], &|system, x| {
            let build = |_| {
                Hierarchy::new(&system.matrix, &system.fixed(), system.modes(), context.device.pool()).map_err(explain)
            };
            let hierarchy = self.0.get(system.key(), |_| (), build, Hierarchy::bytes)?;
            hierarchy.cycle(&system.matrix, system.b, x, context.device.pool());
            Ok(())
        })
    }
}
