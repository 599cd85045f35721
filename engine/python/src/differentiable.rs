//! A kernel, a procedure or a scene as a pure function, for `weft.torch` and `weft.jax`.

use std::sync::Mutex;

use pyo3::prelude::*;
use weft::{AnyArray, Argument};

use crate::device::Device;
use crate::element::Element;
use crate::error::Result;
use crate::kernels::Kernels;
use crate::memory::Memory;
use crate::operand::{Described, Operands};
use crate::process::{ForkSafe, lock};
use crate::scene::Scene;
use crate::session::{Session, Stop};

/// The package gives each to one thread at a time.
#[pyclass(frozen, module = "weft_engine._native")]
pub struct Differentiable {
    device: Py<Device>,
    session: Session,
    engine: Mutex<ForkSafe<weft::Differentiable>>,
}

#[pymethods]
impl Differentiable {
    #[staticmethod]
    fn of_function(
        py: Python<'_>,
        kernels: &Kernels,
        name: &str,
        fast_math: bool,
        device: Py<Device>,
        over: Option<Vec<usize>>,
    ) -> Result<Differentiable> {
        let session = Session::new();
        let engine_device = session.device(device.get().engine()?).without_sanitizer();
        let engine = session.run(py, Stop::AtOnce, || {
            let mut engine = kernels.0.differentiable(name, &engine_device)?;
            engine.set_fast_math(fast_math)?;
            engine.on_warning(session.warner());
            Ok(ForkSafe::new(match over {
                Some(shape) => engine.over(shape)?,
                None => engine,
            }))
        })?;
        Ok(Differentiable { device, session, engine: Mutex::new(engine) })
    }

    #[staticmethod]
    fn of_scene(
        py: Python<'_>,
        scene: &Scene,
        of: Vec<String>,
        wrt: Vec<String>,
        device: Py<Device>,
    ) -> Result<Differentiable> {
        let session = Session::new();
        let engine = scene.in_session(py, &session, device.get(), |scene, device| {
            let of = of.iter().map(String::as_str);
            Ok(ForkSafe::new(scene.differentiable(&device.without_sanitizer(), of, &wrt)?))
        })?;
        Ok(Differentiable { device, session, engine: Mutex::new(engine) })
    }

    /// Those of a scene's arguments.
    fn input_types(&self) -> Vec<Element> {
        lock(&self.engine).input_types().into_iter().flatten().map(Element::from).collect()
    }

    /// `unknown` has the position, the element and the shape of each argument that is not among `known`, in order.
    fn output_types(
        &self,
        py: Python<'_>,
        known: Vec<Described<'_>>,
        unknown: Vec<(usize, Element, Vec<usize>)>,
    ) -> Result<Vec<(Element, Option<Vec<usize>>)>> {
        let types = self.run(py, known, |engine, arguments| {
            let stand_ins = unknown.iter().map(|(_, element, shape)| AnyArray::zeros(&element.ty, shape));
            let mut stand_ins = stand_ins.collect::<weft::Result<Vec<_>>>()?;
            let mut arguments: Vec<Argument> = arguments;
            for ((position, ..), stand_in) in unknown.iter().zip(&mut stand_ins) {
                // Only a value that is lent is sure to decide no shape.
                let argument = if stand_in.shape().is_empty() { stand_in.into() } else { (&*stand_in).into() };
                arguments.insert(arguments.len().min(*position), argument);
            }
            engine.output_types(arguments)
        })?;
        Ok(types.into_iter().map(|output| (output.element.into(), output.shape)).collect())
    }

    fn call(&self, py: Python<'_>, arguments: Vec<Described<'_>>) -> Result<Vec<Memory>> {
        self.run(py, arguments, |engine, arguments| engine.call(arguments))?.into_iter().map(Memory::owning).collect()
    }

    /// An output whose seed is `None` does not count.
    fn vjp<'py>(
        &self,
        py: Python<'py>,
        mut arguments: Vec<Described<'py>>,
        wrt: Vec<usize>,
        seeds: Vec<Option<Described<'py>>>,
    ) -> Result<Vec<Memory>> {
        let count = arguments.len();
        let are_given: Vec<bool> = seeds.iter().map(Option::is_some).collect();
        arguments.extend(seeds.into_iter().flatten());
        let derivatives = self.run(py, arguments, |engine, mut arguments| {
            let mut given = arguments.split_off(count).into_iter();
            let seeds = are_given.iter().filter_map(|&is_given| if is_given { given.next() } else { Some(0.0.into()) });
            engine.vjp(arguments, wrt, seeds.collect::<Vec<_>>())
        })?;
        derivatives.into_iter().map(Memory::owning).collect()
    }
}

impl Differentiable {
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        operands: Vec<Described<'_>>,
        work: impl FnOnce(&mut weft::Differentiable, Vec<Argument>) -> weft::Result<T> + Send,
    ) -> Result<T> {
        // A forked child is refused its parent's GPU here.
        self.device.get().engine()?;
        let mut operands = Operands::described(py, operands)?;
        let _claim = operands.claim(py)?;
        self.session.run(py, Stop::AtOnce, || Ok(work(&mut lock(&self.engine), operands.arguments()?)?))
    }
}
