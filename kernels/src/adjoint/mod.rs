//! Reverse-mode differentiation, from IR to IR.
//!
//! The adjoint of a kernel sees the arrays as they were before the launch. Each thread runs forwards again, and then
//! backwards. The backward pass recomputes what it can. The rest (loop-carried values, and loads from memory that the
//! thread writes) stays in registers or, inside a loop, goes on a tape.
//!
//! `function` runs the same two passes on a function inside a kernel.

mod analysis;
mod flow;
mod forward;
mod function;
mod memory;
mod parameters;
mod reverse;
mod rules;
mod shadow;
mod writer;

pub use analysis::Request;
pub(crate) use analysis::bits_refusal;
pub use flow::Flow;
pub(crate) use function::reverse_gradient;
pub use parameters::{Bound, Source, Sums};
pub(crate) use rules::{Rules, adjoint_type, without_model};
use rustc_hash::FxHashSet;
pub(crate) use shadow::{Share, expand_shadows};

use self::analysis::Analysis;
use self::writer::AdjointWriter;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::Kernel;
use crate::limits::on_large_stack;
use crate::passes::shard::{Division, Window, localise, share};
use crate::passes::{self, AccessPattern, Usage};

/// A kernel that includes the derivative rules of its built-ins, as `Program::differentiable` returns it.
pub struct Differentiable {
    kernel: Kernel,
    pub flow: Flow,
    /// How it accesses each parameter. This may be more precise than what its indices show.
    usages: Vec<Usage>,
}

pub struct Adjoint {
    pub reverse: Bound,
    /// A kernel that finds how many rows the tapes need, if there are tapes. Both kernels then take a flat range of the
    /// threads.
    pub measure: Option<Bound>,
}

impl Differentiable {
    pub(crate) fn new(mut kernel: Kernel) -> Differentiable {
        analysis::prepare(&mut kernel);
        Differentiable { flow: Flow::new(&kernel), usages: passes::usage(&kernel), kernel }
    }

    /// Fuses several kernels, under the same conditions as `passes::fuse`.
    pub fn fused(
        parts: &[(Differentiable, &[usize])],
    ) -> std::result::Result<(Differentiable, Vec<usize>), Diagnostic> {
        on_large_stack(|| {
            let (kernel, keys) =
                passes::fuse(&parts.iter().map(|(part, keys)| (&part.kernel, *keys)).collect::<Vec<_>>());
            Ok((Differentiable::new(kernel), keys))
        })
    }

    /// One shard's part of the kernel, as `passes::shard::localise` makes it for this division.
    pub fn localised(
        &self,
        windows: &[Option<Window>],
        division: Division,
    ) -> std::result::Result<Differentiable, Diagnostic> {
        on_large_stack(|| {
            // This kernel was lowered separately, and so numbers its values differently.
            let division = match (division, share(&self.kernel, windows).map(|sharing| sharing.division)) {
                (Division::FirstElement(_), Ok(own @ Division::FirstElement(_))) => own,
                (Division::FirstElement(_), _) => {
                    let error = Diagnostic::error(format!(
                        "the gradient of the kernel `{}` cannot be sharded",
                        self.kernel.name
                    ));
                    return Err(error.help("index the sharded axis by `tid()`, or leave the entity out of `[shard]`"));
                }
                (division, _) => division,
            };
            // Shifting the indices does not change which thread owns an element.
            let usages = self.usages.iter().copied().chain([Usage::default()]).collect();
            Ok(Differentiable { usages, ..Differentiable::new(localise(&self.kernel, windows, division).kernel) })
        })
    }

    /// Assumes that no two threads store to the same element.
    pub fn assume_distinct_stores(&mut self) {
        for usage in self.usages.iter_mut().filter(|usage| usage.stores == AccessPattern::Any) {
            usage.stores = AccessPattern::Own([None; 4]);
        }
    }

    /// The kernel with its rules in it, as `Binary::Modelled`.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// Builds the adjoint, or returns `None` if no derivative flows through the kernel. An error says what cannot be
    /// differentiated.
    pub fn adjoint(&self, request: &Request) -> std::result::Result<Option<Adjoint>, Diagnostic> {
        on_large_stack(|| self.build(request).map_err(|error| error.locate(&self.kernel.sources)))
    }

    fn build(&self, request: &Request) -> Result<Option<Adjoint>> {
        let analysis = Analysis::new(&self.kernel, &self.flow, &self.usages, request)?;
        if !analysis.is_active(&self.kernel.body) {
            return Ok(None);
        }
        // A first attempt with no tape shows which values the backward pass lacks.
        let (kernel, taped) = AdjointWriter::new(&analysis, &FxHashSet::default(), false).finish()?;
        if taped.is_empty() {
            return Ok(Some(Adjoint { reverse: parameters::bind(kernel, &analysis)?, measure: None }));
        }
        let [reverse, measure] = [false, true].map(|measures| {
            AdjointWriter::new(&analysis, &taped, measures)
                .finish()
                .and_then(|(kernel, _)| parameters::bind(kernel, &analysis))
        });
        Ok(Some(Adjoint { reverse: reverse?, measure: Some(measure?) }))
    }
}
