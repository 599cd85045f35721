//! Reverse mode for a function inside a kernel: code whose body has arguments, yields one float, and writes to no
//! array.
//!
//! Its tape is local memory, so the tape's height must be known at compile time. A sum over a loop needs no tape, and a
//! loop with a constant trip count needs a bounded one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::analysis::{Analysis, FunctionAnalysis, count_iterations, used_values};
use super::writer::AdjointWriter;
use super::{Flow, adjoint_type};
use crate::ir::{Binary, Block, Inst, Kernel, Local, LocalId, Op, Value};
use crate::passes;
use crate::types::Scalar;

/// The most rows in a thread's tape.
const TALLEST_LOCAL_TAPE: u64 = 4096;

/// Returns a function that yields the derivatives with respect to the first `variables` arguments, with their models,
/// and whether it must recompute some values bit for bit. Returns `None` if the tape would be too tall.
pub(crate) fn reverse_gradient(function: &Kernel, variables: usize) -> Option<(Kernel, bool)> {
    let mut function = function.clone();
    count_iterations(&mut function.body, &mut function.values);
    let body = &function.body;
    let mut facts = FunctionAnalysis {
        always_used: body.yields.iter().copied().collect(),
        overwritten: vec![false; function.locals.len()],
    };
    find_always_used(body, &mut facts.always_used);
    find_overwritten(body, &mut vec![false; function.locals.len()], &mut facts.overwritten);
    let flow = Flow::new(&function);
    let mut analysis =
        Analysis::with_activity(&function, &flow, flow.between_values(&body.args[..variables], &body.yields));
    analysis.function = Some(facts);
    // A first attempt with no tape shows which values the backward pass lacks.
    let first = AdjointWriter::new(&analysis, &FxHashSet::default(), false).finish_function(variables)?;
    let last = match first.missing.is_empty() {
        true => first,
        false => AdjointWriter::new(&analysis, &first.missing, false).finish_function(variables)?,
    };
    Some((last.gradient, last.must_repeat))
}

struct Attempt {
    gradient: Kernel,
    must_repeat: bool,
    /// The old values that it needs on the tape and lacks.
    missing: FxHashSet<Value>,
}

impl AdjointWriter<'_> {
    fn finish_function(mut self, variables: usize) -> Option<Attempt> {
        let source = self.analysis.kernel;
        let args: Vec<_> = source.body.args.iter().map(|&arg| self.builder.value(source.ty(arg))).collect();
        source.body.args.iter().zip(&args).for_each(|(old, &new)| self.new[old.index()] = Some(new));
        self.forward(&source.body, false);
        let height = self.tape_height(&source.body).filter(|&height| height <= TALLEST_LOCAL_TAPE)?;
        self.local_tapes.values().for_each(|tape| self.locals[tape.index()].len = height as u32);

        self.clear_local_adjoints();
        let result = source.body.yields[0];
        self.contribute(result, |this| this.builder.float(adjoint_type(source.ty(result)), 1.0));
        self.reverse(&source.body);
        let adjoint = |old: &Value| match self.adjoints.get(old) {
            Some(&adjoint) => adjoint,
            None => self.builder.constant(source.ty(*old), 0),
        };
        let yields = source.body.args[..variables].iter().map(adjoint).collect();

        let (values, body) = self.builder.finish();
        let mut gradient = source.with_code(values, self.locals, Block { args, yields, ..body });
        passes::remove_dead_code(&mut gradient);
        let used = used_values(&gradient.body);
        let missing = self.missing.iter().filter(|(value, _)| used.contains(value)).map(|(_, old)| *old).collect();
        Some(Attempt { gradient, must_repeat: self.must_repeat, missing })
    }

    /// The most rows that a block pushes, if there is a bound.
    fn tape_height(&self, block: &Block) -> Option<u64> {
        let height = |inst: &Inst| match &inst.op {
            Op::Loop { last, body, .. } => {
                let (_, frame) = self.layout(&self.frames[&std::ptr::from_ref(body)]);
                match self.tape_height(body)?.checked_add(frame as u64)? {
                    0 => Some(0),
                    each => each.checked_mul(self.analysis.kernel.constant((*last)?)?.checked_add(1)?),
                }
            }
            op => op.blocks().try_fold(0, |most: u64, arm| Some(most.max(self.tape_height(arm)?))),
        };
        block.insts.iter().try_fold(0, |sum: u64, inst| sum.checked_add(height(inst)?))
    }

    /// The tape for the type at this position in `Scalar::ALL`.
    pub(super) fn local_tape(&mut self, tape: usize) -> LocalId {
        *self.local_tapes.entry(tape).or_insert_with(|| {
            self.locals.push(Local { ty: Scalar::ALL[tape], len: 0, table: None });
            LocalId(self.locals.len() as u32 - 1)
        })
    }

    /// The function has not run before, so the forward pass keeps its checks and prints. Only recomputation leaves them
    /// out.
    pub(super) fn simple_inst_in_function(&mut self, inst: &Inst, again: bool) -> Vec<Value> {
        if again && inst.results.is_empty() {
            return Vec::new();
        }
        let source = self.analysis.kernel;
        let mut op = inst.op.clone();
        op.operands_mut(|value| *value = self.value(*value));
        let types: Vec<_> = inst.results.iter().map(|&result| source.ty(result)).collect();
        self.builder.add(op, &types, &source.params)
    }
}

/// Adds to `used` the values that those are computed from, except for ones that an operation or a branch may discard.
fn find_always_used(block: &Block, used: &mut FxHashSet<Value>) {
    for inst in block.insts.iter().rev() {
        let used_results: Vec<usize> = (0..inst.results.len()).filter(|&k| used.contains(&inst.results[k])).collect();
        match &inst.op {
            _ if used_results.is_empty() => {}
            Op::If { .. } => {
                for arm in inst.op.blocks() {
                    let mut in_arm = used_results.iter().map(|&k| arm.yields[k]).collect();
                    find_always_used(arm, &mut in_arm);
                    used.extend(in_arm.intersection(&arm.defined_values()));
                }
            }
            Op::Loop { init, body, .. } => {
                let sums = summed_from(body);
                for k in used_results.into_iter().filter(|&k| sums.get(&body.yields[k + 1]) == Some(&body.args[k])) {
                    used.extend([init[k], body.yields[k + 1]]);
                }
                find_always_used(body, used);
            }
            Op::Select(..) | Op::Binary(Binary::Min | Binary::Max, ..) => {}
            &Op::Binary(Binary::Scaled, factor, _) => used.extend([factor]),
            op if op.is_pure() => op.operands(|operand| used.extend([operand])),
            _ => {}
        }
    }
}

/// For each value of a loop's body that is one of its arguments plus something, that argument.
fn summed_from(body: &Block) -> FxHashMap<Value, Value> {
    let mut origins: FxHashMap<Value, Value> = body.args.iter().map(|&arg| (arg, arg)).collect();
    for inst in &body.insts {
        if let Op::Binary(Binary::Add | Binary::Sub, sum, _) = inst.op
            && let Some(&origin) = origins.get(&sum)
        {
            origins.insert(inst.results[0], origin);
        }
    }
    origins
}

fn find_overwritten(block: &Block, loaded: &mut [bool], overwritten: &mut [bool]) {
    let note_load = |op: &Op, loaded: &mut [bool]| {
        if let Op::LocalLoad(local, _) = op {
            loaded[local.index()] = true;
        }
    };
    for inst in &block.insts {
        match &inst.op {
            Op::LocalStore(local, ..) => overwritten[local.index()] |= loaded[local.index()],
            Op::Loop { body, .. } => body.walk(&mut |inner| note_load(&inner.op, loaded)),
            op => note_load(op, loaded),
        }
        inst.op.blocks().for_each(|block| find_overwritten(block, loaded, overwritten));
    }
}
