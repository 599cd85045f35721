//! Checks that a GPU can run a kernel, and puts its shader together.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use rustc_hash::FxHashSet;

use super::fault_free::Bound;
use super::options::Options;
use super::record::{END, FIRST, Record};
use super::scratch::Scratch;
use super::storage::Storage;
use super::target::Target;
use super::{Emitter, WORKGROUP_SIZE, arithmetic, fault_free, status, storage, sums};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Kernel, Op, ParamId, Value};
use crate::passes::{hoist_checks, waiting_loops};
use crate::types::Scalar;

/// The binding of the first array.
pub(super) const FIRST_ARRAY_BINDING: u32 = 2;
pub(super) const SUBGROUP_INPUTS: &str = "    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_invocation_id) subgroup_lane: u32,
    @builtin(subgroup_size) subgroup_size: u32,
";

#[derive(Clone, Debug)]
pub struct Shader {
    /// Its entry point is `main`.
    pub text: String,
    pub record: Record,
    /// The parameter that each array binding holds, and whether the shader writes it.
    pub arrays: Vec<(ParamId, bool)>,
    pub scratch: Option<Scratch>,
    pub prints: bool,
    /// Set if it reports no faults, and only reads the status. It lists what the host must check before each launch.
    pub fault_free: Option<Vec<Bound>>,
    /// Whether a driver's compiler must be kept from reasoning about its loops. Either one may never end, or the driver
    /// cuts loops short, and would otherwise optimise away the loop that detects that.
    pub needs_loop_guard: bool,
}

/// The shader, or an error that says what the target lacks for it.
pub fn emit(kernel: &Kernel, options: impl Into<Options>, target: Target) -> Result<Shader, Diagnostic> {
    let options = options.into();
    let storage = storage::plan(kernel, &options, target);
    check_support(kernel, target, &storage)?;
    if let Some(waiting) = waiting_loops(kernel).iter().find(|waiting| waiting.is_certain) {
        let error =
            Diagnostic::error(format!("kernel `{}` waits for another thread, which a GPU cannot do", kernel.name));
        return Err(explain_waiting(
            error.label(kernel.sources.locate(waiting.span), "only another thread's write can end this loop"),
        ));
    }
    let stores = |block: &Block| block.any(&|op| matches!(op, Op::Store(..)));
    if !options.folds.is_empty() && kernel.body.any(&|op| matches!(op, Op::Loop { body, .. } if stores(body))) {
        return Err(Diagnostic::error("a workgroup cannot combine what is stored in a loop"));
    }
    let mut kernel = Cow::Borrowed(kernel);
    let has_counted_loop = kernel.body.any(&|op| matches!(op, Op::Loop { last: Some(_), .. }));
    let proved = if has_counted_loop { hoist_checks(kernel.to_mut()) } else { FxHashSet::default() };
    let kernel = &*kernel;
    let mut emitter = Emitter {
        kernel,
        fault_free: fault_free::bounds(kernel, &options, target).filter(|_| proved.is_empty()),
        options,
        target,
        record: Record::new(kernel),
        scratch: Scratch::new(kernel).filter(|_| storage.iter().flatten().count() < target.arrays),
        tables: String::new(),
        storage,
        pinned: arithmetic::pinned_values(kernel),
        proved,
        contended: if target.subgroups { sums::contended_elements(kernel) } else { FxHashSet::default() },
        helpers: BTreeMap::new(),
        code: String::new(),
        depth: 1,
        guard: "alive".into(),
        is_flattened: false,
        names: 0,
        fault_values: 0,
        has_loops: false,
    };
    emitter.main();
    Ok(emitter.finish())
}

/// What may go wrong on a GPU, though `emit` does not refuse it.
pub fn warnings(kernel: &Kernel) -> Vec<Diagnostic> {
    let doubtful = waiting_loops(kernel).into_iter().filter(|waiting| !waiting.is_certain);
    let warnings = doubtful.map(|waiting| {
        let warning =
            Diagnostic::warning(format!("kernel `{}` may wait for another thread, which can hang a GPU", kernel.name));
        explain_waiting(warning.label(kernel.sources.locate(waiting.span), "the loop goes on until this changes"))
    });
    warnings.collect()
}

fn explain_waiting(diagnostic: Diagnostic) -> Diagnostic {
    diagnostic
        .note("a GPU need not run the other thread until this one has ended")
        .help("use `+=` or atomics in place of a lock, split the kernel in two where a thread waits, or give this entry `device = \"cpu\"`")
}

fn check_support(kernel: &Kernel, target: Target, storage: &[Option<Storage>]) -> Result<(), Diagnostic> {
    let mut lack = None;
    kernel.body.walk(&mut |inst| {
        let mut feature = None;
        let mut check = |value: Value| match kernel.ty(value) {
            Scalar::F64 if !target.f64 => feature = Some("`f64`"),
            Scalar::I64 | Scalar::U64 if !target.i64 => feature = Some("64-bit integers"),
            _ => {}
        };
        inst.op.operands(&mut check);
        inst.results.iter().copied().for_each(check);
        let storage = inst.op.access().and_then(|access| storage[access.array.index()]);
        if !target.i64_atomics && storage.is_some_and(|storage| storage.atomic && storage.word.size() == 8) {
            feature = feature.or(Some("64-bit atomics"));
        }
        lack = lack.or(feature.map(|feature| (feature, inst.span)));
    });
    let Some((feature, span)) = lack else { return Ok(()) };
    Err(Diagnostic::error(format!("kernel `{}` needs {feature}, which this GPU lacks", kernel.name))
        .label(kernel.sources.locate(span), "first needed here")
        .help("use 32-bit types, give this entry `device = \"cpu\"`, or pick another adapter with `--adapter`"))
}

impl Emitter<'_> {
    fn main(&mut self) {
        let kernel = self.kernel;
        self.tables = self.declare_locals();
        let mut constants = std::collections::BTreeSet::new();
        kernel.body.walk(&mut |inst| {
            inst.op.operands(|value| _ = constants.insert(value));
            constants.extend(inst.op.blocks().flat_map(|block| &block.yields));
        });
        // A `let` keeps WGSL from evaluating `x / 0` and the like while it compiles, which would be an error.
        for value in constants {
            if let Some(bits) = kernel.constant(value) {
                let constant = self.constant(kernel.ty(value), bits);
                self.define(value, constant);
            }
        }
        self.block(&kernel.body);
        self.report();
    }

    fn finish(self) -> Shader {
        let mut text = format!("// {}\n", self.kernel.name.escape_debug());
        let _ = writeln!(text, "\n{}\n{}", self.status_declarations(), self.record.declaration());
        let mut arrays = Vec::new();
        for (index, storage) in self.storage.iter().enumerate() {
            let Some(storage) = storage else { continue };
            let binding = FIRST_ARRAY_BINDING as usize + arrays.len();
            let name = self.kernel.params[index].name.escape_debug();
            let _ = writeln!(text, "@group(0) @binding({binding}) {} // {name}", storage.declaration(index));
            arrays.push((ParamId(index as u32), storage.written));
        }
        if self.scratch.is_some() {
            let binding = FIRST_ARRAY_BINDING as usize + arrays.len();
            let _ = writeln!(text, "@group(0) @binding({binding}) var<storage, read_write> scratch: array<u32>;");
        }
        text.push_str(&self.tables);
        self.helpers.values().for_each(|helper| _ = write!(text, "\n{helper}"));
        let prints = self.kernel.body.any(&|op| matches!(op, Op::Print(..)));
        let mut inputs = "";
        let mut is_idle = format!("thread >= {END} || is_skipped");
        if self.is_fold() {
            // All of a workgroup must reach its barriers, or none of it.
            is_idle = format!("first >= {END}");
            inputs = if self.target.subgroups { SUBGROUP_INPUTS } else { "" };
        }
        let _ = write!(
            text,
            "
@compute @workgroup_size({WORKGROUP_SIZE})
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) member: u32,
{inputs}) {{
    let first = {FIRST} + (group.y * groups.x + group.x) * {WORKGROUP_SIZE}u;
    let thread = first + member;
    let is_skipped = {is_skipped};
    if {is_idle} {{ return; }}
    var alive = !is_skipped;
    var fault: array<vec2<u32>, {fault_len}>;
    var lines = 0u;
{code}}}
",
            is_skipped = status::is_skipped(),
            fault_len = self.fault_values + 1,
            code = self.code,
        );
        let needs_loop_guard =
            self.target.cuts_loops || self.kernel.body.any(&|op| matches!(op, Op::Loop { last: None, .. }));
        Shader {
            text,
            record: self.record,
            arrays,
            scratch: self.scratch,
            prints,
            fault_free: self.fault_free,
            needs_loop_guard,
        }
    }
}
