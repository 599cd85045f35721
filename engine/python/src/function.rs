//! Calling a kernel or a procedure.

use std::sync::{Arc, Mutex};

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use weft::AnyArray;

use crate::device::Device;
use crate::error::Result;
use crate::kernels::Kernels;
use crate::memory::to_python;
use crate::operand::{Described, Operands};
use crate::process::{self, ForkSafe, lock};
use crate::session::{Session, Stop};
use crate::shortcut::{Call, Recipe, Shortcut};

const MOST_SHORTCUTS: usize = 16;
const MOST_IDLE: usize = 32;

type SharedShortcut = Arc<(Shortcut, Target)>;

/// The base of `weft.Function`, whose method `_bind_and_call` gets each call that no shortcut fits.
///
/// Its locks are held only with the GIL, and never while Python code runs.
#[pyclass(frozen, subclass, module = "weft_engine._native")]
pub struct Function {
    kernels: weft::Kernels,
    name: String,
    fast_math: bool,
    /// The latest first.
    shortcuts: Mutex<Arc<[SharedShortcut]>>,
    /// A call takes one and puts it back, so threads can call at once. The latest is last.
    idle: Mutex<Vec<Runner>>,
}

#[derive(FromPyObject)]
struct Target {
    device: Py<Device>,
    is_procedure: bool,
}

struct Runner {
    target: Target,
    session: Session,
    code: ForkSafe<Code>,
}

enum Code {
    Kernel(weft::Kernel),
    Procedure(weft::Procedure),
}

#[pymethods]
impl Function {
    #[new]
    fn new(kernels: &Kernels, name: String, fast_math: bool) -> Function {
        let shortcuts = Mutex::new(Arc::from([]));
        Function { kernels: kernels.0.clone(), name, fast_math, shortcuts, idle: Mutex::default() }
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> Result<Bound<'py, PyAny>> {
        let py = this.py();
        let call = Call::new(args, kwargs);
        let shortcuts = lock(&this.get().shortcuts).clone();
        for (shortcut, target) in shortcuts.iter().map(Arc::as_ref) {
            if let Some((operands, over)) = shortcut.follow(py, &call)? {
                return this.get().run(py, target, operands, over);
            }
        }
        Ok(this.call_method1(intern!(py, "_bind_and_call"), (args, kwargs))?)
    }

    fn _run<'py>(
        &self,
        py: Python<'py>,
        target: Target,
        operands: Vec<Described<'py>>,
        over: Option<Vec<usize>>,
    ) -> Result<Bound<'py, PyAny>> {
        self.run(py, &target, Operands::described(py, operands)?, over)
    }

    fn _add_shortcut<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: &Bound<'py, PyDict>,
        target: Target,
        recipe: Recipe<'py>,
    ) -> Result<()> {
        if let Some(shortcut) = Shortcut::new(&Call::new(args, Some(kwargs)), recipe)? {
            let earlier = lock(&self.shortcuts).clone();
            let all = std::iter::once(Arc::new((shortcut, target))).chain(earlier.iter().cloned());
            *lock(&self.shortcuts) = all.take(MOST_SHORTCUTS).collect();
        }
        Ok(())
    }
}

impl Function {
    /// Gives `None`, the only result, or a tuple of several.
    fn run<'py>(
        &self,
        py: Python<'py>,
        target: &Target,
        mut operands: Operands,
        over: Option<Vec<usize>>,
    ) -> Result<Bound<'py, PyAny>> {
        let claim = operands.claim(py)?;
        let mut runner = self.take_runner(py, target)?;
        let Runner { session, code, .. } = &mut runner;
        let outcome = session.run(py, Stop::AtOnce, || code.run(&mut operands, over.as_deref()));
        drop(claim);
        self.put_back(runner);
        let mut results = outcome?.into_iter().map(|result| to_python(py, result)).collect::<Result<Vec<_>>>()?;
        Ok(match results.len() {
            0 => py.None().into_bound(py),
            1 => results.remove(0),
            _ => PyTuple::new(py, results)?.into_any(),
        })
    }

    fn take_runner(&self, py: Python<'_>, target: &Target) -> Result<Runner> {
        let Target { device, is_procedure } = target;
        let engine = device.get().engine()?;
        let mut idle = lock(&self.idle);
        let fits = |other: &Target| other.device.is(device) && other.is_procedure == *is_procedure;
        if let Some(position) = idle.iter().rposition(|runner| fits(&runner.target)) {
            return Ok(idle.remove(position));
        }
        drop(idle);
        let session = Session::new();
        let code = process::detach(py, || self.look_up(&session, engine, *is_procedure))?;
        let target = Target { device: device.clone_ref(py), is_procedure: *is_procedure };
        Ok(Runner { target, session, code: ForkSafe::new(code) })
    }

    fn put_back(&self, runner: Runner) {
        let mut idle = lock(&self.idle);
        idle.push(runner);
        if idle.len() > MOST_IDLE {
            idle.remove(0);
        }
    }

    fn look_up(&self, session: &Session, device: &weft::Device, is_procedure: bool) -> Result<Code> {
        let device = session.device(device);
        if is_procedure {
            let mut procedure = self.kernels.procedure(&self.name, &device)?;
            procedure.set_fast_math(self.fast_math);
            procedure.on_print(session.printer());
            procedure.on_warning(session.warner());
            return Ok(Code::Procedure(procedure));
        }
        let mut kernel = self.kernels.kernel(&self.name, &device)?;
        kernel.set_fast_math(self.fast_math);
        kernel.on_print(session.printer());
        kernel.on_warning(session.warner());
        Ok(Code::Kernel(kernel))
    }
}

impl Code {
    fn run(&mut self, operands: &mut Operands, over: Option<&[usize]>) -> Result<Vec<AnyArray>> {
        match (self, over) {
            (Code::Kernel(kernel), None) => kernel.launch(operands.arguments()?)?,
            (Code::Kernel(kernel), Some(shape)) => kernel.launch_over(shape, operands.arguments()?)?,
            (Code::Procedure(procedure), _) => return operands.call(procedure),
        }
        Ok(Vec::new())
    }
}
