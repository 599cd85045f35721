//! A kernel that can be launched before it is compiled, by interpreting it.
#![expect(unsafe_code, reason = "passes `Body::run` on")]

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use weft_kernels::Diagnostic;
use weft_kernels::emit::llvm::{Module, Target, emit};
use weft_kernels::ir::{Kernel, Op};
use weft_kernels::passes::usage;

use super::cache::Cache;
use super::native::Native;
use super::objects::Objects;
use crate::device::cpu::{Body, Cost, Frame, Halt};
use crate::device::launch::PrintLog;
use crate::device::portable;
use crate::device::warnings::warn;
use crate::error::{Error, ErrorKind, Result};

/// The number of simple instructions that the interpreter runs in a fraction of the time that LLVM takes to compile a
/// small kernel.
const WORTH_COMPILING: u64 = 10_000_000;
/// What starting the interpreter costs, in the same unit.
const COST_OF_A_CALL: u64 = 2_000;

/// One kernel for one target. All plans that launch it share it.
pub(super) struct Unit {
    kernel: Arc<Kernel>,
    target: Target,
    /// The parameters that have a fixed shape, by position.
    fixed_shapes: Vec<(usize, [i32; 4])>,
    objects: Arc<Objects>,
    native: OnceLock<Result<Native>>,
    interpreter: Arc<dyn Body>,
    /// The simple instructions that have been interpreted so far.
    interpreted: AtomicU64,
    refusal_shown: Once,
}

impl Unit {
    pub fn new(kernel: &Arc<Kernel>, target: Target, objects: &Arc<Objects>) -> Unit {
        Unit {
            kernel: kernel.clone(),
            target,
            fixed_shapes: kernel.params.iter().enumerate().filter_map(|(at, param)| Some((at, param.shape?))).collect(),
            objects: objects.clone(),
            native: OnceLock::new(),
            interpreter: portable::compile(kernel),
            interpreted: AtomicU64::new(0),
            refusal_shown: Once::new(),
        }
    }

    /// Whether the arrays have the shapes that are compiled in. The code would not be safe with others.
    #[inline]
    fn has_shapes(&self, frame: Frame<'_>) -> bool {
        self.fixed_shapes.iter().all(|&(param, shape)| frame.arrays[param].dims == shape)
    }

    fn compile(&self, cache: Option<&Cache>) -> Result<Native> {
        let Module { text, scratch_bytes } = emit(&self.kernel, self.target);
        let code = self.objects.code(&text, cache).map_err(|reason| refused(&self.kernel, &reason))?;
        Ok(Native { kernel: self.kernel.clone(), code, scratch_bytes })
    }
}

/// Adds up the time spent on kernels that were compiled only when a launch needed them. Clones share the sum.
#[derive(Clone, Default)]
pub(crate) struct LateTime(Arc<AtomicU64>);

impl LateTime {
    pub fn total(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }
}

/// One plan's use of a `Unit`.
pub(super) struct Job {
    unit: Arc<Unit>,
    cache: Option<Arc<Cache>>,
    late: Option<LateTime>,
    /// The simple instructions of one thread, if the kernel may be interpreted for a while.
    thread_work: Option<u64>,
}

impl Job {
    /// With `late`, the kernel is interpreted until that has cost enough to justify compiling it.
    pub fn new(unit: Arc<Unit>, cache: Option<Arc<Cache>>, late: Option<LateTime>) -> Job {
        let thread_work = late.as_ref().and_then(|_| interpreted_work(&unit.kernel));
        Job { unit, cache, late, thread_work }
    }

    pub fn is_compiled(&self) -> bool {
        self.unit.native.get().is_some_and(Result::is_ok)
    }

    /// Makes compilation fail as if LLVM had rejected the IR.
    #[cfg(test)]
    pub fn refuse(&self) {
        let _ = self.unit.native.set(Err(refused(&self.unit.kernel, "a test says so")));
    }

    /// A measure of how long it takes to compile.
    pub fn size(&self) -> usize {
        let mut size = 0;
        self.unit
            .kernel
            .body
            .walk(&mut |inst| size += 1 + inst.op.access().map_or(0, |access| 4 * access.offsets.len()));
        size
    }

    /// Compiles it, or waits for the thread that is doing so.
    pub fn compile(&self) -> Result<&Native, &Error> {
        let compile = || {
            let start = Instant::now();
            let native = self.unit.compile(self.cache.as_deref());
            self.late.iter().for_each(|late| _ = late.0.fetch_add(start.elapsed().as_nanos() as u64, Relaxed));
            native
        };
        self.unit.native.get_or_init(compile).as_ref()
    }

    /// Chooses what runs some threads of a launch while the kernel is not compiled yet.
    #[cold]
    fn choose(&self, shape: [i32; 4], threads: usize) -> &dyn Body {
        let unit = &*self.unit;
        if let Some(work) = self.thread_work {
            let launch = shape.iter().fold(work, |work, &dim| work.saturating_mul(dim as u64));
            if launch.saturating_add(unit.interpreted.load(Relaxed)) < WORTH_COMPILING {
                unit.interpreted.fetch_add(COST_OF_A_CALL + work * threads as u64, Relaxed);
                return &*unit.interpreter;
            }
        }
        match self.compile() {
            Ok(native) => native,
            Err(error) => {
                let warning = || Diagnostic::warning(format!("{}; it is interpreted instead", error.headline()));
                unit.refusal_shown.call_once(|| warn(&warning()));
                &*unit.interpreter
            }
        }
    }
}

impl Body for Job {
    fn operation_nanoseconds(&self) -> f64 {
        0.25 / self.unit.target.lanes as f64
    }

    unsafe fn run(&self, frame: Frame<'_>, threads: Range<u32>, printed: &mut PrintLog) -> Result<(), Halt> {
        // SAFETY: the caller's promise. Either body is that of this kernel.
        unsafe {
            match self.unit.native.get() {
                _ if !self.unit.has_shapes(frame) => self.unit.interpreter.run(frame, threads, printed),
                Some(Ok(native)) => native.run(frame, threads, printed),
                _ => self.choose(frame.shape, threads.len()).run(frame, threads, printed),
            }
        }
    }
}

/// The work of one thread, if that is known and the interpreter gives the same results as compiled code. Results differ
/// if threads share elements, since their order then matters, with the processor's fast approximations, and if
/// vectorisation reassociates a sum.
fn interpreted_work(kernel: &Kernel) -> Option<u64> {
    let cost = Cost::of(kernel);
    let may_round_otherwise = |op: &Op| op.is_estimate() || kernel.fast_math && matches!(op, Op::Loop { .. });
    let differs = kernel.body.any(&may_round_otherwise) || usage(kernel).iter().any(|usage| usage.is_shared());
    (!cost.is_open_ended && !differs).then_some(cost.operations as u64)
}

pub(super) fn refused(kernel: &Kernel, reason: &str) -> Error {
    let error = Diagnostic::error(format!("LLVM could not compile `{}`: {reason}", kernel.name));
    Error::new(ErrorKind::Device, error.help("this is a bug in weft; please report it, and use `portable` meanwhile"))
}
