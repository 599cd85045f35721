//! Parsed kernel files, and their signatures.

use std::path::PathBuf;

use pyo3::prelude::*;
use weft::ParameterKind;

use crate::element::Element;
use crate::error::Result;
use crate::process::detach;

#[pyclass(frozen, module = "weft_engine._native")]
pub struct Kernels(pub weft::Kernels);

#[pymethods]
impl Kernels {
    #[staticmethod]
    fn parse(py: Python<'_>, name: &str, text: &str) -> Result<Kernels> {
        detach(py, || Ok(Kernels(weft::Kernels::parse(name, text)?)))
    }

    /// The text of a file.
    #[staticmethod]
    fn read(py: Python<'_>, path: PathBuf) -> Result<String> {
        detach(py, || Ok(weft::Source::read(path)?.as_str().to_owned()))
    }

    fn names(&self, py: Python<'_>) -> Result<Vec<String>> {
        detach(py, || Ok(self.0.signatures()?.into_iter().map(|signature| signature.name).collect()))
    }

    fn signatures_of(&self, py: Python<'_>, name: &str) -> Result<Vec<Signature>> {
        detach(py, || Ok(self.0.signatures_of(name)?.into_iter().map(Signature::new).collect()))
    }

    fn struct_names(&self, py: Python<'_>) -> Result<Vec<String>> {
        detach(py, || Ok(self.0.struct_names()))
    }

    fn element(&self, py: Python<'_>, name: &str) -> Result<Element> {
        detach(py, || Ok(self.0.element_type(name)?.into()))
    }
}

#[pyclass(frozen, get_all, module = "weft_engine._native")]
pub struct Signature {
    name: String,
    is_procedure: bool,
    parameters: Vec<Parameter>,
    result: Option<String>,
    text: String,
    docs: String,
}

impl Signature {
    fn new(signature: weft::Signature) -> Signature {
        let weft::Signature { name, is_procedure, parameters, result, text, docs, .. } = signature;
        let parameters = parameters.into_iter().map(Parameter::new).collect();
        Signature { name, is_procedure, parameters, result, text, docs }
    }
}

#[pyclass(frozen, get_all, module = "weft_engine._native")]
#[derive(Clone)]
pub struct Parameter {
    name: String,
    kind: &'static str,
    is_mutable: bool,
    element: Option<Element>,
    rank: Option<usize>,
    type_text: String,
}

impl Parameter {
    fn new(parameter: weft::Parameter) -> Parameter {
        let weft::Parameter { name, kind, is_mutable, element, rank, type_text, .. } = parameter;
        let kind = match kind {
            ParameterKind::Value => "value",
            ParameterKind::Array => "array",
            ParameterKind::Spatial => "spatial",
            ParameterKind::Sparse => "sparse",
            _ => "any",
        };
        Parameter { name, kind, is_mutable, element: element.map(Element::from), rank, type_text }
    }
}
