//! Python's arrays and values, as the engine's arguments.
#![expect(unsafe_code, reason = "lends the memory of NumPy arrays")]

use std::ptr::NonNull;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyFloat, PyInt, PyMemoryView, PyType, PyWeakrefReference};
use weft::{AnyArray, Argument, ElementType, Procedure};

use crate::claims::{Claim, Region};
use crate::element::Element;
use crate::error::{Result, invalid};

/// A subclass could make its chain of bases a circle.
const MOST_BASES: usize = 64;
/// Four `i32`s. A smaller array, such as a flag that another thread sets, is never read as a list of indices.
const NARROWEST_VECTOR: usize = 16;

/// The tuples of `weft_engine._operands`.
#[derive(FromPyObject)]
pub enum Described<'py> {
    Array(DescribedArray<'py>),
    Value(Element, Bound<'py, PyAny>),
    Structure(String, Vec<DescribedArray<'py>>, Vec<f64>),
}

/// The element, a NumPy array that is laid out as the engine's are, the number of its axes that are not the element's, and
/// whether it is written.
#[derive(FromPyObject)]
pub struct DescribedArray<'py>(pub Element, pub Bound<'py, PyAny>, pub usize, pub bool);

pub enum Operand {
    /// The commonest values need no array.
    F32(f32),
    F64(f64),
    I32(i32),
    Value(AnyArray),
    Array(LentArray),
    Structure {
        kind: String,
        arrays: Vec<LentArray>,
        numbers: Vec<f64>,
    },
}

impl Operand {
    pub fn new(described: Described<'_>) -> Result<Operand> {
        Ok(match described {
            Described::Array(array) => Operand::Array(LentArray::described(array)?),
            Described::Value(element, object) => Operand::value(&element, &object)?,
            Described::Structure(kind, arrays, numbers) => {
                let arrays = arrays.into_iter().map(LentArray::described).collect::<Result<_>>()?;
                Operand::Structure { kind, arrays, numbers }
            }
        })
    }

    pub fn value(element: &Element, object: &Bound<'_, PyAny>) -> Result<Operand> {
        if let Ok(number) = object.cast::<PyFloat>().map(|number| number.value()) {
            if element.ty == ElementType::of::<f32>()? && (number as f32).is_finite() {
                return Ok(Operand::F32(number as f32));
            } else if element.ty == ElementType::of::<f64>()? {
                return Ok(Operand::F64(number));
            }
        } else if object.is_exact_instance_of::<PyInt>()
            && element.ty == ElementType::of::<i32>()?
            && let Ok(number) = object.extract()
        {
            return Ok(Operand::I32(number));
        }
        element.value(object).map(Operand::Value)
    }

    fn arrays(&self) -> &[LentArray] {
        match self {
            Operand::Array(array) => std::slice::from_ref(array),
            Operand::Structure { arrays, .. } => arrays,
            _ => &[],
        }
    }

    fn argument(&mut self, snapshots: Snapshots) -> Result<Argument<'_>> {
        let (kind, arrays, numbers) = match self {
            Operand::F32(number) => return Ok((*number).into()),
            Operand::F64(number) => return Ok((*number).into()),
            Operand::I32(number) => return Ok((*number).into()),
            Operand::Value(value) => return Ok((&*value).into()),
            Operand::Array(array) => return array.argument(snapshots),
            Operand::Structure { kind, arrays, numbers } => (kind.as_str(), arrays, &numbers[..]),
        };
        // The package gives a structure copies of all that it reads.
        Ok(match (kind, &mut arrays[..], numbers) {
            ("hash_grid", [points], [cell, period @ ..]) => Argument::periodic_hash_grid(points.lend(), *cell, period),
            ("mesh", [points, triangles], []) => Argument::mesh(points.lend(), triangles.lend()),
            ("bvh", [lower, upper], []) => Argument::bvh(lower.lend(), upper.lend()),
            ("sparse", [starts, columns, values], &[width]) => {
                let width = width as usize;
                Argument::sparse(starts.lend(), columns.lend(), values.lend(), width)
            }
            _ => return Err(invalid(format!("this is no `{kind}`"), "use the package's public interface")),
        })
    }
}

/// Which arrays of integers are copied, out of other threads' reach. Compiled code may read an index again after it has
/// checked it, if its kernel takes that array with `&`.
#[derive(Clone, Copy, PartialEq)]
enum Snapshots {
    None,
    OfThoseRead,
    OfAll,
}

/// The operands of one call. No array that is written overlaps another.
pub struct Operands {
    each: Vec<Operand>,
    /// Whether another Python thread could write an array of integers during the call.
    has_other_threads: bool,
}

impl Operands {
    pub fn described(py: Python<'_>, described: Vec<Described<'_>>) -> Result<Operands> {
        Operands::new(py, described.into_iter().map(Operand::new).collect::<Result<_>>()?)
    }

    pub fn new(py: Python<'_>, each: Vec<Operand>) -> Result<Operands> {
        let arrays = || each.iter().flat_map(Operand::arrays);
        for (position, array) in arrays().enumerate() {
            if arrays().take(position).any(|earlier| earlier.region().conflicts_with(&array.region())) {
                return Err(invalid("two arguments overlap in memory, and one is `&mut`", "pass a copy of one"));
            }
        }
        let has_other_threads = arrays().any(LentArray::may_hold_indices) && has_other_threads(py)?;
        Ok(Operands { each, has_other_threads })
    }

    /// Waits until no other call writes their memory, or reads what this one writes.
    pub fn claim<'py>(&self, py: Python<'py>) -> Result<Claim<'py>> {
        Claim::new(py, self.each.iter().flat_map(Operand::arrays).map(LentArray::region).collect())
    }

    /// For a kernel, or for a call that writes none. Use them under a [`claim`](Operands::claim).
    pub fn arguments(&mut self) -> Result<Vec<Argument<'_>>> {
        self.arguments_with(Snapshots::OfThoseRead)
    }

    /// A procedure may pass one of its `&mut` arrays to a kernel as a `&`.
    pub fn call(&mut self, procedure: &mut Procedure) -> Result<Vec<AnyArray>> {
        let results = procedure.call(self.arguments_with(Snapshots::OfAll)?)?;
        for operand in &mut self.each {
            if let Operand::Array(array) = operand {
                array.give_back()?;
            }
        }
        Ok(results)
    }

    fn arguments_with(&mut self, snapshots: Snapshots) -> Result<Vec<Argument<'_>>> {
        let snapshots = if self.has_other_threads { snapshots } else { Snapshots::None };
        let mut arguments = Vec::with_capacity(self.each.len());
        for operand in &mut self.each {
            arguments.push(operand.argument(snapshots)?);
        }
        Ok(arguments)
    }
}

pub fn has_other_threads(py: Python<'_>) -> PyResult<bool> {
    static COUNT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    COUNT.import(py, "_thread", "_count")?.call0()?.is_truthy()
}

pub struct LentArray {
    element: Element,
    rank: usize,
    is_written: bool,
    buffer: PyUntypedBuffer,
    _pin: Pin,
    snapshot: Option<AnyArray>,
}

impl LentArray {
    pub fn described(DescribedArray(element, array, rank, is_written): DescribedArray<'_>) -> Result<LentArray> {
        let pin = Pin::new(&array)?;
        let buffer = PyUntypedBuffer::get(&array)?;
        let axes = || buffer.shape().iter().zip(buffer.strides()).filter(|(len, _)| **len > 1);
        // If the items span just as many bytes as they take, all of those bytes lie between the first item and the last.
        let span = axes().try_fold(buffer.item_size(), |span, (len, &stride)| {
            span.checked_add((len - 1).checked_mul(stride.try_into().ok()?)?)
        });
        let is_dense = buffer.len_bytes() == 0 || (span == Some(buffer.len_bytes()) && buffer.suboffsets().is_none());
        if !is_dense || rank > buffer.dimensions() || (is_written && buffer.readonly()) {
            return Err(invalid("the array has changed during the call", "leave it as it is until the call returns"));
        }
        Ok(LentArray { element, rank, is_written, buffer, _pin: pin, snapshot: None })
    }

    pub fn buffer(&self) -> &PyUntypedBuffer {
        &self.buffer
    }

    fn region(&self) -> Region {
        let start = self.buffer.buf_ptr().addr();
        Region { addresses: start..start + self.buffer.len_bytes(), is_written: self.is_written }
    }

    fn may_hold_indices(&self) -> bool {
        self.element.has_integers && self.buffer.len_bytes() >= NARROWEST_VECTOR
    }

    fn bytes(&self) -> *mut [u8] {
        let start = NonNull::new(self.buffer.buf_ptr().cast()).unwrap_or(NonNull::dangling());
        std::ptr::slice_from_raw_parts_mut(start.as_ptr(), self.buffer.len_bytes())
    }

    pub fn to_array(&self) -> Result<AnyArray> {
        // SAFETY: `described` has checked that the bytes are the array's, and the buffer and the pin keep them where they are.
        let bytes = unsafe { &*self.bytes() };
        Ok(AnyArray::from_bytes(&self.element.ty, &self.buffer.shape()[..self.rank], bytes)?)
    }

    fn argument(&mut self, snapshots: Snapshots) -> Result<Argument<'_>> {
        let is_wanted = snapshots == Snapshots::OfAll || (snapshots == Snapshots::OfThoseRead && !self.is_written);
        if !is_wanted || !self.may_hold_indices() {
            return Ok(self.lend());
        }
        let snapshot = self.snapshot.insert(self.to_array()?);
        Ok(if self.is_written { snapshot.into() } else { (&*snapshot).into() })
    }

    fn lend(&mut self) -> Argument<'_> {
        let shape = &self.buffer.shape()[..self.rank];
        if self.is_written {
            // SAFETY: as in `to_array`. The buffer is writable, `Operands` has checked that no other argument overlaps it, and
            // the claim keeps other calls away. Python code that uses it meanwhile races, and gets unspecified numbers.
            Argument::from_bytes_mut(&self.element.ty, shape, unsafe { &mut *self.bytes() })
        } else {
            // SAFETY: the same.
            Argument::from_bytes(&self.element.ty, shape, unsafe { &*self.bytes() })
        }
    }

    fn give_back(&mut self) -> Result<()> {
        if let Some(snapshot) = self.snapshot.take().filter(|_| self.is_written) {
            // SAFETY: as in `lend`.
            unsafe { &mut *self.bytes() }.copy_from_slice(snapshot.as_bytes()?);
        }
        Ok(())
    }
}

/// While it lives, whatever owns a NumPy array's memory refuses to be resized or closed.
#[pyclass(frozen, module = "weft_engine._native")]
pub struct Pin {
    /// NumPy ignores exports, and with `refcheck=False` references too, but never a weak one.
    _weak_reference: Option<Py<PyWeakrefReference>>,
    /// An array over a `bytearray` or an `mmap` may hold none of its own.
    _export: Option<PyUntypedBuffer>,
}

#[pymethods]
impl Pin {
    #[new]
    fn new(array: &Bound<'_, PyAny>) -> PyResult<Pin> {
        static NDARRAY: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = array.py();
        let ndarray = NDARRAY.import(py, "numpy", "ndarray")?;
        let mut owner = array.clone();
        for _ in 0..MOST_BASES {
            if owner.is_instance_of::<PyMemoryView>() {
                owner = owner.getattr(intern!(py, "obj"))?;
            } else if !owner.get_type().is_subclass(ndarray)? {
                break;
            } else if let Some(base) = Some(owner.getattr(intern!(py, "base"))?).filter(|base| !base.is_none()) {
                owner = base;
            } else {
                return Ok(Pin { _weak_reference: Some(PyWeakrefReference::new(&owner)?.unbind()), _export: None });
            }
        }
        Ok(Pin { _weak_reference: None, _export: PyUntypedBuffer::get(&owner).ok() })
    }
}
