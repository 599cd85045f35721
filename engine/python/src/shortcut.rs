//! Repeating a call without running the Python code that binds its arguments.
//!
//! What an argument means follows from its type, its dtype and its later axes. So the package binds a call once, and records
//! those here. A call that differs in any of them, or that has a mistake, goes back to the package.

use std::ffi::CString;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyTuple, PyType};

use crate::element::Element;
use crate::error::Result;
use crate::operand::{Described, DescribedArray, LentArray, Operand, Operands};

/// The most axes of a launch.
const MOST_AXES: usize = 4;

/// A call's arguments. The positional ones are numbered first, and then those with keywords.
pub struct Call<'py> {
    keywords: Vec<Bound<'py, PyAny>>,
    values: Vec<Bound<'py, PyAny>>,
}

impl<'py> Call<'py> {
    pub fn new(args: &Bound<'py, PyTuple>, kwargs: Option<&Bound<'py, PyDict>>) -> Call<'py> {
        let mut call = Call { keywords: Vec::new(), values: args.iter().collect() };
        for (keyword, value) in kwargs.into_iter().flatten() {
            call.keywords.push(keyword);
            call.values.push(value);
        }
        call
    }
}

/// `weft_engine._operands.Recipe`.
#[derive(FromPyObject)]
pub struct Recipe<'py> {
    /// For each parameter: the number of its argument, what makes a NumPy array of that unless it is one, and the operand.
    sources: Vec<(usize, Option<Py<PyAny>>, Described<'py>)>,
    /// The numbers of those two arguments.
    over: Option<usize>,
    device: Option<usize>,
}

pub struct Shortcut {
    keywords: Vec<Py<PyAny>>,
    types: Vec<Py<PyType>>,
    sources: Vec<Source>,
    over: Option<usize>,
    device: Option<(usize, Py<PyAny>)>,
}

struct Source {
    number: usize,
    element: Element,
    /// A value has none.
    array: Option<ExpectedArray>,
}

struct ExpectedArray {
    adapter: Option<Py<PyAny>>,
    rank: usize,
    is_written: bool,
    format: CString,
    item_size: usize,
    /// The length and the stride of each axis but the first.
    later_axes: Vec<(usize, isize)>,
}

impl Shortcut {
    /// There is none for a call with a grid, a mesh or a matrix.
    pub fn new(call: &Call<'_>, recipe: Recipe<'_>) -> Result<Option<Shortcut>> {
        let numbers = recipe.sources.iter().map(|source| source.0).chain(recipe.over).chain(recipe.device);
        if numbers.max() >= Some(call.values.len()) {
            return Ok(None);
        }
        let mut sources = Vec::new();
        for (number, adapter, operand) in recipe.sources {
            sources.push(match operand {
                Described::Value(element, _) => Source { number, element, array: None },
                Described::Array(DescribedArray(element, array, rank, is_written)) => {
                    let buffer = PyUntypedBuffer::get(&array)?;
                    let format = buffer.format().to_owned();
                    let item_size = buffer.item_size();
                    let later_axes = later_axes(&buffer).collect();
                    let array = ExpectedArray { adapter, rank, is_written, format, item_size, later_axes };
                    Source { number, element, array: Some(array) }
                }
                Described::Structure(..) => return Ok(None),
            });
        }
        Ok(Some(Shortcut {
            keywords: call.keywords.iter().map(|keyword| keyword.clone().unbind()).collect(),
            types: call.values.iter().map(|value| value.get_type().unbind()).collect(),
            sources,
            over: recipe.over,
            device: recipe.device.map(|number| (number, call.values[number].clone().unbind())),
        }))
    }

    /// The operands and the shape of the launch, if the call is like the recorded one.
    pub fn follow(&self, py: Python<'_>, call: &Call<'_>) -> PyResult<Option<(Operands, Option<Vec<usize>>)>> {
        if !self.is_spelt_like(call) {
            return Ok(None);
        }
        let follow = || -> Result<Option<_>> {
            let mut operands = Vec::with_capacity(self.sources.len());
            for source in &self.sources {
                let Some(operand) = source.operand(&call.values[source.number])? else { return Ok(None) };
                operands.push(operand);
            }
            let over = match self.over.map(|number| &call.values[number]) {
                Some(count) if count.is_instance_of::<PyInt>() => Some(vec![count.extract()?]),
                // Extracting reserves memory for the whole length.
                Some(shape) if shape.len().is_ok_and(|axes| axes > MOST_AXES) => return Ok(None),
                Some(shape) => shape.extract()?,
                None => None,
            };
            Ok(Some((Operands::new(py, operands)?, over)))
        };
        // The package words a mistake better, but a `KeyboardInterrupt` would not come again.
        follow().map_err(PyErr::from).or_else(|error| {
            if error.is_instance_of::<pyo3::exceptions::PyException>(py) { Ok(None) } else { Err(error) }
        })
    }

    fn is_spelt_like(&self, call: &Call<'_>) -> bool {
        let is_equal =
            |given: &Bound<'_, PyAny>, known: &Py<PyAny>| given.is(known) || given.eq(known).unwrap_or(false);
        call.values.len() == self.types.len()
            && call.keywords.len() == self.keywords.len()
            && call.values.iter().zip(&self.types).all(|(value, ty)| value.get_type().is(ty))
            && call.keywords.iter().zip(&self.keywords).all(|(given, known)| is_equal(given, known))
            && self.device.as_ref().is_none_or(|(number, known)| is_equal(&call.values[*number], known))
    }
}

impl Source {
    fn operand(&self, given: &Bound<'_, PyAny>) -> Result<Option<Operand>> {
        let Some(expected) = &self.array else { return Operand::value(&self.element, given).map(Some) };
        let array = match &expected.adapter {
            Some(adapter) => adapter.bind(given.py()).call1((given,))?,
            None => given.clone(),
        };
        let lent =
            LentArray::described(DescribedArray(self.element.clone(), array, expected.rank, expected.is_written))?;
        Ok(expected.describes(lent.buffer()).then(|| Operand::Array(lent)))
    }
}

impl ExpectedArray {
    /// The array is dense, so the first axis has the right stride if the others have.
    fn describes(&self, buffer: &PyUntypedBuffer) -> bool {
        buffer.format() == &*self.format
            && buffer.item_size() == self.item_size
            && later_axes(buffer).eq(self.later_axes.iter().copied())
    }
}

/// The stride along one item means nothing, and is given as 0.
fn later_axes(buffer: &PyUntypedBuffer) -> impl Iterator<Item = (usize, isize)> {
    let axes = buffer.shape().iter().zip(buffer.strides()).skip(1);
    axes.map(|(&len, &stride)| (len, if len > 1 { stride } else { 0 }))
}
