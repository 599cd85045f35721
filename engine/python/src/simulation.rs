//! A simulation that several threads may share.
#![expect(unsafe_code, reason = "calls `Loans::open`")]

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use weft::{AnyArray, Checkpoint, Op, Value};

use crate::claims::{Claim, Region};
use crate::element::{Element, array_literal, literal};
use crate::error::{Result, invalid};
use crate::loans::{Loans, copy_of};
use crate::memory::{Memory, to_python};
use crate::operand::{DescribedArray, LentArray, has_other_threads};
use crate::process::{ForkSafe, lock};
use crate::session::{Session, Stop};

#[pyclass(frozen, module = "weft_engine._native")]
pub struct Simulation {
    session: Session,
    /// It is locked only under a claim. Views share it, to keep their memory alive.
    state: Arc<Mutex<State>>,
}

struct State {
    engine: ForkSafe<weft::Simulation>,
    loans: Loans,
}

/// New contents for an array.
#[derive(FromPyObject)]
enum Contents<'py> {
    Array(DescribedArray<'py>),
    Literal(Element, Bound<'py, PyAny>),
}

impl Simulation {
    /// `engine` was built on the session's device, and speaks to it.
    pub fn new(session: Session, engine: ForkSafe<weft::Simulation>) -> Simulation {
        Simulation { session, state: Arc::new(Mutex::new(State { engine, loans: Loans::default() })) }
    }

    /// For work that changes no array: views may be open meanwhile.
    pub fn read<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut weft::Simulation) -> Result<T> + Send,
    ) -> Result<T> {
        let needs_snapshots = has_other_threads(py)?;
        self.enter(py, Stop::AtOnce, |State { engine, loans }| {
            loans.publish(engine)?;
            if needs_snapshots { loans.with_snapshots(engine, work) } else { work(engine) }
        })
    }

    /// For work that may change any array.
    pub fn change<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut weft::Simulation) -> Result<T> + Send,
    ) -> Result<T> {
        self.enter(py, Stop::BetweenSteps, |State { engine, loans }| {
            loans.publish(engine)?;
            loans.reclaim(engine, None)?;
            work(engine)
        })
    }

    fn enter<T: Send>(
        &self,
        py: Python<'_>,
        stop: Stop,
        work: impl FnOnce(&mut State) -> Result<T> + Send,
    ) -> Result<T> {
        let _claim = Claim::new(py, vec![Region::of_object(self)])?;
        self.session.run(py, stop, || {
            let mut state = lock(&self.state);
            state.engine.refuse_inherited_gpu(weft::Simulation::uses_gpu)?;
            work(&mut state)
        })
    }
}

#[pymethods]
impl Simulation {
    fn setup(&self, py: Python<'_>) -> Result<()> {
        self.change(py, |engine| Ok(engine.setup()?))
    }

    fn step(&self, py: Python<'_>, count: u64) -> Result<u64> {
        self.change(py, |engine| Ok(engine.step(count)?))
    }

    fn finish(&self, py: Python<'_>) -> Result<()> {
        self.change(py, |engine| Ok(engine.finish()?))
    }

    fn steps(&self, py: Python<'_>) -> Result<u64> {
        self.enter(py, Stop::AtOnce, |state| Ok(state.engine.steps()))
    }

    /// Those of the parameters, and the full ones of the arrays.
    fn names(&self, py: Python<'_>) -> Result<(Vec<String>, Vec<String>)> {
        self.enter(py, Stop::AtOnce, |State { engine, .. }| {
            let parameters = engine.parameters().map(|(name, _)| name.to_owned()).collect();
            Ok((parameters, engine.arrays().map(|(entity, name, _)| format!("{entity}.{name}")).collect()))
        })
    }

    /// An array's full name, or none for a parameter, and its element and shape.
    fn describe(&self, py: Python<'_>, name: &str) -> Result<(Option<String>, Element, Vec<usize>)> {
        self.enter(py, Stop::AtOnce, |State { engine, .. }| {
            let array = engine.array(name)?;
            Ok((full_name(engine, array), array.element_type().into(), array.shape().to_vec()))
        })
    }

    fn get<'py>(&self, py: Python<'py>, name: &str) -> Result<Bound<'py, PyAny>> {
        to_python(py, self.enter(py, Stop::AtOnce, |state| copy_of(state.engine.array(name)?))?)
    }

    fn eval<'py>(&self, py: Python<'py>, expression: &str) -> Result<Bound<'py, PyAny>> {
        to_python(py, self.read(py, |engine| Ok(engine.eval(expression)?))?)
    }

    /// A string is an expression.
    fn set_parameter(&self, py: Python<'_>, name: &str, value: &Bound<'_, PyAny>) -> Result<()> {
        let value = literal(value)?;
        self.read(py, |engine| {
            let element = engine.array(name)?.element_type();
            let value = match element == weft::ElementType::of::<String>()? {
                true => Value::from(AnyArray::from_literal(&element, value)?),
                false => Value::from(value),
            };
            Ok(engine.set(name, value)?)
        })
    }

    fn set_to_expression(&self, py: Python<'_>, name: &str, expression: &str) -> Result<()> {
        self.change(py, |engine| Ok(engine.run(Op::set(name, expression))?))
    }

    /// A single element fills the array.
    fn set_contents(&self, py: Python<'_>, name: &str, contents: Contents<'_>, may_resize: bool) -> Result<()> {
        let mut array = match contents {
            Contents::Array(array) => LentArray::described(array)?.to_array()?,
            Contents::Literal(element, values) => AnyArray::from_literal(&element.ty, array_literal(&values)?)?,
        };
        if array.shape().is_empty() {
            return self.change(py, |engine| Ok(engine.run(Op::set(name, array))?));
        }
        self.enter(py, Stop::AtOnce, |State { engine, loans }| {
            let name = array_name(engine, name)?;
            loans.reclaim(engine, Some(&name))?;
            match name.split_once('.').filter(|_| may_resize) {
                Some((entity, name)) => engine.insert(entity, name, array)?,
                None => engine.exchange(&name, &mut array)?,
            }
            Ok(())
        })
    }

    /// Gives the array's full name too.
    fn open_view(&self, py: Python<'_>, name: &str) -> Result<(String, Memory)> {
        self.enter(py, Stop::AtOnce, |State { engine, loans }| {
            let name = array_name(engine, name)?;
            // SAFETY: the state holds the simulation. Only `change` and `set_contents` change arrays, and both reclaim them.
            let memory = unsafe { loans.open(engine, &name, Box::new(self.state.clone())) }?;
            Ok((name, memory))
        })
    }

    /// What can still be written must be cut off now. What can only be read can wait until the simulation changes.
    fn close_view(&self, py: Python<'_>, name: &str, is_still_writable: bool) -> Result<()> {
        self.enter(py, Stop::AtOnce, |State { engine, loans }| {
            let was_last = loans.close(name);
            let published = loans.publish(engine);
            if was_last && is_still_writable {
                loans.reclaim(engine, Some(name))?;
            }
            published
        })
    }

    fn save_checkpoint(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        self.change(py, |engine| Ok(engine.save_checkpoint(path)?))
    }

    fn resume(&self, py: Python<'_>, path: PathBuf) -> Result<()> {
        self.change(py, |engine| Ok(engine.resume(path)?))
    }

    fn checkpoint<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyBytes>> {
        let bytes = self.change(py, |engine| Ok(engine.checkpoint_to_bytes(&[])?))?;
        Ok(PyBytes::new_with(py, bytes.len(), |copy| {
            copy.copy_from_slice(&bytes);
            Ok(())
        })?)
    }

    fn restore(&self, py: Python<'_>, checkpoint: &[u8]) -> Result<()> {
        self.change(py, |engine| Ok(engine.restore(&Checkpoint::from_bytes(checkpoint)?)?))
    }
}

fn full_name(engine: &weft::Simulation, array: &AnyArray) -> Option<String> {
    engine.arrays().find(|(.., other)| std::ptr::eq(*other, array)).map(|(entity, name, _)| format!("{entity}.{name}"))
}

fn array_name(engine: &weft::Simulation, name: &str) -> Result<String> {
    let refusal = || invalid(format!("`{name}` is a parameter, and not an array"), "read and set it by indexing");
    full_name(engine, engine.array(name)?).ok_or_else(refusal)
}
