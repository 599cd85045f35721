//! Element types, and Python's values as literals of them.

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use weft::{AnyArray, ElementType, Literal};

use crate::error::{Result, invalid};

/// More than any array has axes. It also ends a list that holds itself.
const MOST_NESTING: usize = 100;
/// The most items in one value, and in a whole array that is given as a list. Lists count as items, and one that occurs
/// several times counts each time, so a small object can have any number. `_values.py` has the same limits.
const MOST_IN_VALUE: usize = 1 << 18;
const MOST_IN_ARRAY: usize = 1 << 24;

#[pyclass(frozen, eq, hash, from_py_object, module = "weft_engine._native")]
#[derive(Clone, PartialEq, Hash)]
pub struct Element {
    pub ty: ElementType,
    pub has_integers: bool,
}

impl From<ElementType> for Element {
    fn from(ty: ElementType) -> Element {
        Element { has_integers: has_integers(&ty), ty }
    }
}

pub fn has_integers(ty: &ElementType) -> bool {
    match ty.scalar() {
        Some(scalar) => scalar.to_string().starts_with(['i', 'u']),
        None => ty.item().fields().iter().any(|field| has_integers(&field.element)),
    }
}

impl Element {
    /// The single value that a Python object stands for.
    pub fn value(&self, object: &Bound<'_, PyAny>) -> Result<AnyArray> {
        let value = AnyArray::from_literal(&self.ty, literal(object)?)?;
        if !value.shape().is_empty() {
            let message = format!("expected one `{}`, found an array of shape {:?}", self.ty, value.shape());
            return Err(invalid(message, "give a single value"));
        }
        Ok(value)
    }
}

#[pymethods]
impl Element {
    #[getter]
    fn size(&self) -> usize {
        self.ty.size()
    }

    #[getter]
    fn axes(&self) -> Vec<(usize, usize)> {
        self.ty.shape().into_iter().zip(self.ty.strides()).collect()
    }

    #[getter]
    fn item(&self) -> Element {
        self.ty.item().into()
    }

    #[getter]
    fn scalar(&self) -> Option<String> {
        self.ty.scalar().map(|scalar| scalar.to_string())
    }

    #[getter]
    fn fields(&self) -> Vec<(String, usize, Element)> {
        self.ty.fields().into_iter().map(|field| (field.name, field.offset, field.element.into())).collect()
    }

    /// Raises unless the object is one value of this type.
    fn check(&self, object: &Bound<'_, PyAny>) -> Result<()> {
        self.value(object).map(drop)
    }

    fn __str__(&self) -> String {
        self.ty.to_string()
    }
}

/// One value.
pub fn literal(object: &Bound<'_, PyAny>) -> Result<Literal> {
    Converter { limit: MOST_IN_VALUE, items: 0 }.convert(object, 0)
}

/// The elements of a whole array.
pub fn array_literal(object: &Bound<'_, PyAny>) -> Result<Literal> {
    Converter { limit: MOST_IN_ARRAY, items: 0 }.convert(object, 0)
}

struct Converter {
    limit: usize,
    items: usize,
}

impl Converter {
    fn convert(&mut self, object: &Bound<'_, PyAny>, depth: usize) -> Result<Literal> {
        let limit = self.limit;
        let mut item = |part: &Bound<'_, PyAny>| {
            self.items += 1;
            if self.items > limit {
                let message = format!("the value has more than the limit of {limit} items");
                return Err(invalid(message, "give many numbers as a NumPy array, to something that takes an array"));
            }
            self.convert(part, depth + 1)
        };
        Ok(if depth > MOST_NESTING {
            return Err(invalid("the value is nested too deeply", "look for a list that holds itself"));
        } else if let Ok(number) = object.cast::<PyFloat>() {
            Literal::Float(number.value())
        } else if let Ok(flag) = object.cast::<PyBool>() {
            Literal::Bool(flag.is_true())
        } else if object.is_instance_of::<PyInt>() {
            let too_large = |_| invalid("the integer is too large for any type", "give a float");
            Literal::Integer(object.extract().map_err(too_large)?)
        } else if let Ok(text) = object.cast::<PyString>() {
            Literal::String(text.to_str()?.to_owned())
        } else if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            Literal::List(object.try_iter()?.map(|part| item(&part?)).collect::<Result<_>>()?)
        } else if let Ok(table) = object.cast::<PyDict>() {
            // Converting an entry may run Python code, which could change the dict.
            let entries = table.copy()?.into_iter().map(|(name, value)| Ok((name.str()?.to_string(), item(&value)?)));
            Literal::Table(entries.collect::<Result<_>>()?)
        } else {
            let simpler = object.py().import("weft_engine._values")?.call_method1("simplify", (object, limit))?;
            self.convert(&simpler, depth + 1)?
        })
    }
}
