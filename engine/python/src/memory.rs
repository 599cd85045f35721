//! The engine's arrays, as Python sees them.
#![expect(unsafe_code, reason = "exports memory through the buffer protocol")]

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::{IntoPyObjectExt, ffi};
use weft::{AnyArray, ElementType, Literal};

use crate::element::Element;
use crate::error::Result;
use crate::process::ForkSafe;

/// Whatever owns the bytes of a `Memory`. It may be replaced by their next owner.
pub type Keeper = Mutex<Box<dyn Send>>;

/// The bytes of an array. A NumPy array over them has this as its base, and so keeps them alive.
#[pyclass(frozen, module = "weft_engine._native")]
pub struct Memory {
    #[pyo3(get)]
    element: Element,
    #[pyo3(get)]
    shape: Vec<usize>,
    address: usize,
    len: usize,
    is_writable: AtomicBool,
    _keeper: Arc<Keeper>,
}

impl Memory {
    /// # Safety
    ///
    /// The bytes stay where they are for as long as `keeper` lives.
    pub unsafe fn new(element: ElementType, shape: Vec<usize>, bytes: *mut [u8], keeper: Arc<Keeper>) -> Memory {
        Memory {
            element: element.into(),
            shape,
            address: bytes.expose_provenance(),
            len: bytes.len(),
            is_writable: AtomicBool::new(true),
            _keeper: keeper,
        }
    }

    pub fn owning(mut array: AnyArray) -> Result<Memory> {
        let element = array.element_type();
        let shape = array.shape().to_vec();
        let bytes = array.edit_bytes(std::ptr::from_mut)?;
        // SAFETY: the elements are on the heap, and nothing can reach the array in its keeper.
        Ok(unsafe { Memory::new(element, shape, bytes, Arc::new(Mutex::new(Box::new(ForkSafe::new(array))))) })
    }
}

#[pymethods]
impl Memory {
    /// From now on, no array over it can be made writable.
    fn seal(&self) {
        self.is_writable.store(false, Relaxed);
    }

    unsafe fn __getbuffer__(this: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let Memory { address, len, is_writable, .. } = this.get();
        let start = std::ptr::with_exposed_provenance_mut(*address);
        let is_read_only = c_int::from(!is_writable.load(Relaxed));
        // SAFETY: Python passes a view to fill. It then holds a reference to this object, which keeps the bytes alive.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, *len as isize, is_read_only, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}

/// A Python number or string for a single one, and else a NumPy array that takes over the array's memory.
pub fn to_python(py: Python<'_>, array: AnyArray) -> Result<Bound<'_, PyAny>> {
    static FROM_MEMORY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let element = array.element_type();
    if array.shape().is_empty() && element.scalar().as_ref() == Some(&element) {
        match array.to_literal() {
            Literal::Bool(flag) => return Ok(flag.into_bound_py_any(py)?),
            Literal::Integer(number) => return Ok(number.into_bound_py_any(py)?),
            Literal::Float(number) => return Ok(number.into_bound_py_any(py)?),
            _ => {}
        }
    }
    if element == ElementType::of::<String>()? {
        let arguments = (array.as_slice::<String>()?, array.shape());
        return Ok(py.import("weft_engine._layout")?.call_method1("from_strings", arguments)?);
    }
    Ok(FROM_MEMORY.import(py, "weft_engine._layout", "from_memory")?.call1((Memory::owning(array)?,))?)
}
