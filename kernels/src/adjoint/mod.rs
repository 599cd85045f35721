//! Reverse-mode differentiation, from IR to IR.
//!
//! The adjoint of a kernel sees the arrays as they were before the launch. Each thread runs forwards again, and then
//! backwards. On the way back it recomputes what it can. The rest (what a loop carries, and what was loaded from memory
//! that the thread writes) stays in registers or, inside a loop, goes on a tape.
//!
//! `function` runs the same sweeps on a function inside a kernel.

mod flow;
mod forward;
mod function;
mod memory;
mod reverse;
mod rules;
mod shadow;
mod study;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use flow::Flow;
pub(crate) use function::reverse_gradient;
pub use memory::{Source, Sums};
pub(crate) use rules::{Rules, adjoint_type, without_model};
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use shadow::{Share, expand_shadows};
pub(crate) use study::bits_refusal;

use self::study::Study;
use crate::diagnostic::{Diagnostic, Error, Result};
use crate::ir::{self, Block, Builder, Kernel, Local, LocalId, Value};
use crate::limits::on_large_stack;
use crate::passes::shard::{Division, Window, localise, share};
use crate::passes::{self, Reach, Usage};
use crate::source::Span;
use crate::types::Scalar;

/// A kernel with the rules of its built-ins, which `Program::differentiable` gives.
pub struct Differentiable {
    kernel: Kernel,
    pub flow: Flow,
    /// How it reaches each parameter, which may be known better than its indices show.
    usages: Vec<Usage>,
}

/// What to differentiate. Each list has an entry for each parameter.
pub struct Request<'a> {
    /// Those that depend on the inputs, and those that the result depends on.
    pub varied: &'a [bool],
    pub useful: &'a [bool],
    /// The read-only arrays whose adjoints go to `Source::Sums`, as those of values always do.
    pub summed: &'a [bool],
    /// Whether such sums are `f64`, and over how many copies, a power of two, the threads spread them.
    pub wide_sums: bool,
    pub bins: u32,
}

/// A kernel, and what to bind to each of its parameters.
pub struct Bound {
    pub kernel: Arc<Kernel>,
    pub sources: Vec<Source>,
}

pub struct Adjoint {
    pub reverse: Bound,
    /// Finds how many rows the tapes need, if there are any. Both kernels then take a flat range of the threads.
    pub measure: Option<Bound>,
}

impl Differentiable {
    pub(crate) fn new(mut kernel: Kernel) -> Differentiable {
        study::prepare(&mut kernel);
        Differentiable { flow: Flow::new(&kernel), usages: passes::usage(&kernel), kernel }
    }

    /// Several kernels as one, on the terms of `passes::fuse`.
    pub fn fused(
        parts: &[(Differentiable, &[usize])],
    ) -> std::result::Result<(Differentiable, Vec<usize>), Diagnostic> {
        on_large_stack(|| {
            let (kernel, keys) =
                passes::fuse(&parts.iter().map(|(part, keys)| (&part.kernel, *keys)).collect::<Vec<_>>());
            Ok((Differentiable::new(kernel), keys))
        })
    }

    /// One shard's part, as `passes::shard::localise` gives it, of a kernel whose threads have been divided so.
    pub fn localised(
        &self,
        windows: &[Option<Window>],
        division: Division,
    ) -> std::result::Result<Differentiable, Diagnostic> {
        on_large_stack(|| {
            // This kernel has been lowered apart, and so numbers its values differently.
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
            // Shifting the indices leaves each thread the elements that were its own.
            let usages = self.usages.iter().copied().chain([Usage::default()]).collect();
            Ok(Differentiable { usages, ..Differentiable::new(localise(&self.kernel, windows, division).kernel) })
        })
    }

    /// Takes it that no two threads store to one element.
    pub fn assume_distinct_stores(&mut self) {
        for usage in self.usages.iter_mut().filter(|usage| usage.stores == Reach::Any) {
            usage.stores = Reach::Own([None; 4]);
        }
    }

    /// The kernel with its rules in it, as `Binary::Modelled`.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// There is none if no derivative passes through the kernel. The error names what prevents one.
    pub fn adjoint(&self, request: &Request) -> std::result::Result<Option<Adjoint>, Diagnostic> {
        on_large_stack(|| self.build(request).map_err(|error| error.locate(&self.kernel.sources)))
    }

    fn build(&self, request: &Request) -> Result<Option<Adjoint>> {
        let study = Study::new(&self.kernel, &self.flow, &self.usages, request)?;
        if !study.is_active(&self.kernel.body) {
            return Ok(None);
        }
        // A first try with no tape shows which values the way back misses.
        let (kernel, taped) = Sweeps::new(&study, &FxHashSet::default(), false).finish()?;
        if taped.is_empty() {
            return Ok(Some(Adjoint { reverse: memory::bind(kernel, &study)?, measure: None }));
        }
        let [reverse, measure] = [false, true].map(|measures| {
            Sweeps::new(&study, &taped, measures).finish().and_then(|(kernel, _)| memory::bind(kernel, &study))
        });
        Ok(Some(Adjoint { reverse: reverse?, measure: Some(measure?) }))
    }
}

/// Writes one adjoint. Values of the original kernel are called old.
struct Sweeps<'a> {
    study: &'a Study<'a>,
    builder: Builder,
    locals: Vec<Local>,
    /// The present stand-in for each old value.
    new: Vec<Option<Value>>,
    /// The stand-ins for the old values that cannot be recomputed, and which of them the open blocks have made.
    saved: FxHashMap<Value, Value>,
    made: Vec<Value>,
    /// The old values that go on the tape, and those of each loop's body in order.
    taped: &'a FxHashSet<Value>,
    frames: FxHashMap<*const Block, Vec<Value>>,
    /// In a function, the local that is the tape for each type.
    local_tapes: BTreeMap<usize, LocalId>,
    /// The tape's first free row.
    top: Value,
    /// Whether it only finds the tape's height.
    measures: bool,
    /// Whether recomputing must give the very same bits, since control that was saved depends on it.
    must_repeat: bool,
    /// Values that are never defined, so nothing may use them: each stands for an old value that is not on the tape, or
    /// for one that depends on the order of the threads.
    missing: Vec<(Value, Value)>,
    unrepeatable: Vec<(Value, Span)>,
    /// The sum so far of the adjoints of each old value, in the present block.
    adjoints: BTreeMap<Value, Value>,
}

impl<'a> Sweeps<'a> {
    fn new(study: &'a Study<'a>, taped: &'a FxHashSet<Value>, measures: bool) -> Sweeps<'a> {
        let mut builder = Builder::new();
        let shadow = |local: &Local| Local { ty: rules::adjoint_type(local.ty), len: local.len, table: None };
        let shadows = study.active_locals.iter().map(|id| shadow(&study.kernel.locals[id.index()]));
        Sweeps {
            top: builder.constant(Scalar::I32, 0),
            builder,
            locals: study.kernel.locals.iter().cloned().chain(shadows).collect(),
            new: vec![None; study.kernel.values.len()],
            saved: FxHashMap::default(),
            made: Vec::new(),
            frames: FxHashMap::default(),
            local_tapes: BTreeMap::new(),
            must_repeat: !taped.is_empty(),
            missing: Vec::new(),
            unrepeatable: Vec::new(),
            adjoints: BTreeMap::new(),
            study,
            taped,
            measures,
        }
    }

    /// The kernel, and the old values that it needs on the tape and lacks.
    fn finish(mut self) -> Result<(Kernel, FxHashSet<Value>)> {
        let source = self.study.kernel;
        self.forward(&source.body, false);
        if self.measures {
            self.report_height();
        } else {
            self.clear_local_adjoints();
            self.reverse(&source.body);
        }
        let (values, body) = self.builder.finish();
        let mut kernel = Kernel {
            name: format!("adjoint of {}", source.name),
            params: memory::parameters(self.study),
            rank: if self.taped.is_empty() { source.rank } else { Some(1) },
            fast_math: source.fast_math && !self.must_repeat,
            is_stacked: false,
            values,
            locals: self.locals,
            messages: memory::messages(source),
            body,
            sources: source.sources.clone(),
        };
        passes::remove_unobserved(&mut kernel, &self.study.replayed);
        let used = used_values(&kernel.body);
        if let Some((_, span)) = self.unrepeatable.iter().find(|(value, _)| used.contains(value)) {
            return Err(Error::new(*span, "the gradient needs a value that depends on the order of the threads")
                .note("it comes from an array that this kernel updates with an atomic operation")
                .help("store it in an array, and do the arithmetic that needs it in a second kernel"));
        }
        Ok((kernel, self.missing.iter().filter(|(value, _)| used.contains(value)).map(|(_, old)| *old).collect()))
    }

    fn value(&mut self, old: Value) -> Value {
        match self.study.kernel.constant(old) {
            Some(bits) => self.builder.constant(self.study.kernel.ty(old), bits),
            None => self.new[old.index()].expect("a value is defined before it is used"),
        }
    }

    fn values(&mut self, old: &[Value]) -> Vec<Value> {
        old.iter().map(|&value| self.value(value)).collect()
    }
}

fn used_values(body: &Block) -> FxHashSet<Value> {
    let mut used: FxHashSet<Value> = body.yields.iter().copied().collect();
    body.walk(&mut |inst| {
        inst.op.operands(|value| used.extend([value]));
        used.extend(inst.op.blocks().flat_map(|block| &block.yields));
    });
    used
}

fn validated(kernel: Kernel) -> Result<Kernel> {
    let span = kernel.body.insts.first().map_or_else(Span::default, |inst| inst.span);
    ir::validate(&kernel).map_err(|rule| Error::new(span, rule).help("this is a bug in weft; please report it"))?;
    Ok(kernel)
}
