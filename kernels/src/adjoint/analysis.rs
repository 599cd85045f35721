//! Analyses a kernel before its adjoint is written, and refuses what cannot be differentiated.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Flow;
use super::shadow::{Share, expand_shadows};
use crate::diagnostic::{Error, Result};
use crate::ir::{Atomic, Binary, Block, Inst, Kernel, LocalId, Op, ParamId, Value, ValueInfo};
use crate::passes::{self, Usage};
use crate::types::Scalar;

/// What to differentiate. Each list has an entry for each parameter.
pub struct Request<'a> {
    /// The parameters that depend on the inputs, and those that the result depends on.
    pub varied: &'a [bool],
    pub useful: &'a [bool],
    /// The read-only arrays whose adjoints go to `Source::Sums`, as those of values always do.
    pub summed: &'a [bool],
    /// Whether such sums are `f64`, and how many copies of them, a power of two, the threads spread their additions
    /// over.
    pub wide_sums: bool,
    pub bins: u32,
}

pub(super) struct FunctionAnalysis {
    /// The values that are not discarded on any path that computes them.
    pub always_used: FxHashSet<Value>,
    /// For each local, whether a store may follow a load. The backward pass can simply reload the others.
    pub overwritten: Vec<bool>,
}

pub(super) struct Analysis<'a> {
    pub kernel: &'a Kernel,
    pub request: &'a Request<'a>,
    pub usages: &'a [Usage],
    flow: &'a Flow,
    /// The nodes of the flow that a derivative passes through.
    active: Vec<bool>,
    pub active_locals: Vec<LocalId>,
    /// The arrays that a thread may load from after it has written to them. The adjoint repeats those writes.
    pub replayed: Vec<bool>,
    /// The `Op::Element` behind each access.
    pub elements: FxHashMap<Value, &'a Op>,
    /// Whether memory safety depends on assertions. Otherwise they are left out, since they have passed already.
    pub needs_assertions: bool,
    /// What else is known, if it is a function inside a kernel.
    pub function: Option<FunctionAnalysis>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        kernel: &'a Kernel,
        flow: &'a Flow,
        usages: &'a [Usage],
        request: &'a Request<'a>,
    ) -> Result<Analysis<'a>> {
        let active = flow.between(request.varied, request.useful);
        let mut analysis = Analysis { usages, request, ..Analysis::with_activity(kernel, flow, active) };
        find_replayed(&kernel.body, &mut vec![false; kernel.params.len()], &mut analysis.replayed);
        let mut refusal = None;
        kernel.body.walk(&mut |inst| {
            if let Op::Element { .. } = inst.op {
                analysis.elements.insert(inst.results[0], &inst.op);
            }
            analysis.needs_assertions |= inst.op.access().is_some_and(|access| access.shift.is_some());
            refusal = refusal.take().or_else(|| analysis.refusal(inst));
        });
        refusal.map_or(Ok(analysis), Err)
    }

    /// An analysis of code whose arrays, if it reads any, are constants.
    pub fn with_activity(kernel: &'a Kernel, flow: &'a Flow, active: Vec<bool>) -> Analysis<'a> {
        let locals = (0..kernel.locals.len() as u32).map(LocalId);
        Analysis {
            usages: &[],
            request: &Request { varied: &[], useful: &[], summed: &[], wide_sums: false, bins: 1 },
            active_locals: locals.filter(|&local| active[flow.local(local)]).collect(),
            replayed: vec![false; kernel.params.len()],
            elements: FxHashMap::default(),
            needs_assertions: !kernel.locals.is_empty(),
            function: None,
            kernel,
            flow,
            active,
        }
    }

    pub fn is_active_value(&self, value: Value) -> bool {
        self.active[self.flow.value(value)]
    }

    pub fn is_active_param(&self, param: ParamId) -> bool {
        self.active[param.index()]
    }

    pub fn is_active(&self, block: &Block) -> bool {
        block.insts.iter().any(|inst| self.has_adjoint(inst))
    }

    /// Whether an instruction has backward code. A write to active memory does whatever it writes, since it kills the
    /// old contents.
    pub fn has_adjoint(&self, inst: &Inst) -> bool {
        match &inst.op {
            Op::Store(access, _) | Op::Accumulate(access, _) => self.is_active_param(access.array),
            Op::LocalStore(local, ..) => self.active[self.flow.local(*local)],
            op => {
                inst.results.iter().any(|&result| self.is_active_value(result))
                    || op.blocks().any(|block| self.is_active(block))
            }
        }
    }

    fn refusal(&self, inst: &Inst) -> Option<Error> {
        let array = match &inst.op {
            // These change integers, whatever else the element holds.
            Op::Atomic(Atomic::Bitwise(_), ..) => None,
            Op::Argument(param, ..) => Some(*param),
            op => op.access().map(|access| access.array),
        };
        let param = array.filter(|&array| self.is_active_param(array)).map(|array| &self.kernel.params[array.index()]);
        let in_kernel = |error: Error| error.note(format!("in kernel `{}`", self.kernel.name));
        let (message, help) = match (&inst.op, param) {
            (Op::Atomic(..), Some(param)) => (
                format!("this atomic operation on `{}` has no derivative", param.name),
                "use `+=`, or store each thread's value and reduce them with an expression such as `max(..)`",
            ),
            (_, Some(param)) if param.element.leaves().iter().any(|leaf| leaf.scalar == Scalar::F16) => (
                format!("`{}` holds `f16`, which is too narrow for a derivative", param.name),
                "use `f32` for what the gradient passes through",
            ),
            _ => return bits_refusal(self.kernel, inst, |value| self.is_active_value(value)).map(in_kernel),
        };
        Some(in_kernel(Error::new(inst.span, message)).help(help))
    }
}

/// The error for an instruction through which a derivative flows into the bits of a float.
pub(crate) fn bits_refusal(kernel: &Kernel, inst: &Inst, is_active: impl Fn(Value) -> bool) -> Option<Error> {
    let Op::Bitcast(from) = inst.op else { return None };
    (kernel.ty(from).is_float() && is_active(inst.results[0])).then(|| {
        Error::new(inst.span, "the bits of a float have no derivative")
            .help("compute this with float arithmetic, or give it a rule with `with_derivative`")
    })
}

fn find_replayed(block: &Block, written: &mut [bool], replayed: &mut [bool]) {
    let note_write = |op: &Op, written: &mut [bool]| {
        if let Op::Store(access, _) | Op::Accumulate(access, _) | Op::Atomic(Atomic::Bitwise(_), access, _) = op {
            written[access.array.index()] = true;
        }
    };
    for inst in &block.insts {
        match &inst.op {
            Op::Load(access) => replayed[access.array.index()] |= written[access.array.index()],
            Op::Loop { body, .. } => body.walk(&mut |inner| note_write(&inner.op, written)),
            op => note_write(op, written),
        }
        inst.op.blocks().for_each(|block| find_replayed(block, written, replayed));
    }
}

/// Whether a loop always runs until its counter is `last`. Any other loop gets its trip count as its last result.
pub(super) fn runs_to_last(values: &[ValueInfo], last: Option<Value>, body: &Block) -> bool {
    last.is_some() && values[body.yields[0].index()].constant == Some(1)
}

/// Puts a kernel in the form that the forward and backward passes expect.
pub(super) fn prepare(kernel: &mut Kernel) {
    passes::remove_dead_code(kernel);
    let used = used_values(&kernel.body);
    unused_atomics_to_sums(&mut kernel.body, &used);
    passes::make_own_sums_non_atomic(kernel);
    passes::keep_in_registers(kernel);
    expand_shadows(kernel, Share::Limit);
    count_iterations(&mut kernel.body, &mut kernel.values);
}

fn unused_atomics_to_sums(block: &mut Block, used: &FxHashSet<Value>) {
    for inst in &mut block.insts {
        if let Op::Atomic(Atomic::Add, access, amount) = &inst.op
            && !used.contains(&inst.results[0])
        {
            (inst.op, inst.results) = (Op::Accumulate(access.clone(), vec![*amount]), Vec::new());
        }
        inst.op.blocks_mut().for_each(|block| unused_atomics_to_sums(block, used));
    }
}

pub(super) fn count_iterations(block: &mut Block, values: &mut Vec<ValueInfo>) {
    for inst in &mut block.insts {
        inst.op.blocks_mut().for_each(|block| count_iterations(block, values));
        let Op::Loop { init, last, body } = &mut inst.op else { continue };
        if runs_to_last(values, *last, body) {
            continue;
        }
        let ty = last.map_or(Scalar::U32, |last| values[last.index()].ty);
        let [zero, one, before, after, total] = [Some(0), Some(1), None, None, None].map(|constant| {
            values.push(ValueInfo { ty, constant });
            Value(values.len() as u32 - 1)
        });
        body.args.insert(init.len(), before);
        body.insts.push(Inst { op: Op::Binary(Binary::Add, before, one), results: vec![after], span: inst.span });
        body.yields.push(after);
        init.push(zero);
        inst.results.push(total);
    }
}

pub(super) fn used_values(body: &Block) -> FxHashSet<Value> {
    let mut used: FxHashSet<Value> = body.yields.iter().copied().collect();
    body.walk(&mut |inst| {
        inst.op.operands(|value| used.extend([value]));
        used.extend(inst.op.blocks().flat_map(|block| &block.yields));
    });
    used
}
