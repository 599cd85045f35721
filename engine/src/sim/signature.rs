//! The signatures of a file's kernels and procedures.

use weft_kernels::Declared;

use super::Kernels;
use crate::array::ElementType;
use crate::error::{Error, Result};
use crate::expr::Text;

/// A kernel or a procedure, as it is declared.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// The name that [`Kernels::kernel`] or [`Kernels::procedure`] takes, such as `forces::pull`. Overloads share it.
    pub name: String,
    /// Whether it is a procedure, and not a kernel.
    pub is_procedure: bool,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// A procedure's return type as it is written, if it has one.
    pub result: Option<String>,
    /// The declaration as it is written, from `fn` to the end of the return type.
    pub text: String,
    /// Its doc comment.
    pub docs: String,
}

/// One parameter of a [`Signature`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// What it takes.
    pub kind: ParameterKind,
    /// Whether it is a `&mut`.
    pub is_mutable: bool,
    /// The type of a value, or of an array's elements. `None` if that is generic, and for other kinds.
    pub element: Option<ElementType>,
    /// The number of an array's axes, not counting its element's. `None` if it takes any number.
    pub rank: Option<usize>,
    /// Its type as it is written, such as `&mut Array<Vector<T, 3>>`.
    pub type_text: String,
}

/// What a [`Parameter`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ParameterKind {
    /// A single value.
    Value,
    /// An array.
    Array,
    /// A `HashGrid`, a `Mesh` or a `Bvh`.
    Spatial,
    /// A sparse matrix.
    Sparse,
    /// Whatever a procedure is given for a bare generic type: a value, an array or a closure.
    Any,
}

impl Kernels {
    /// Every kernel and procedure but the built-in ones, with an item for each overload. Those of one module are in the
    /// order written.
    pub fn signatures(&self) -> Result<Vec<Signature>> {
        let signatures = self.compiler.program.signatures().map_err(Error::invalid)?;
        Ok(signatures.into_iter().map(signature).collect())
    }

    /// The overloads that a name stands for, as [`Kernels::kernel`] and [`Kernels::procedure`] read it. It may be an
    /// import, or an instance such as `fill::<Vec3>`, whose parameters then have concrete element types.
    pub fn signatures_of(&self, name: impl Into<Text>) -> Result<Vec<Signature>> {
        let name = name.into();
        let program = &self.compiler.program;
        let signatures = program.signatures_of(&name.0).map_err(Error::invalid)?;
        if signatures.is_empty() {
            // Its error says what the name refers to instead, or what was probably meant.
            program.kernels(&name.0).map_err(Error::invalid)?;
        }
        Ok(signatures.into_iter().map(signature).collect())
    }

    /// The paths of the structs that the files declare, sorted. A generic one needs its arguments before
    /// [`Kernels::element_type`] takes it.
    pub fn struct_names(&self) -> Vec<String> {
        self.compiler.program.struct_names()
    }
}

fn signature(signature: weft_kernels::Signature) -> Signature {
    Signature {
        name: signature.name,
        is_procedure: signature.is_procedure,
        parameters: signature.parameters.into_iter().map(parameter).collect(),
        result: signature.output.map(|output| output.text().to_string()),
        text: signature.location.text().to_string(),
        docs: signature.docs,
    }
}

fn parameter((parameter, declared): (weft_kernels::Parameter, Declared)) -> Parameter {
    let kind = match () {
        () if parameter.is_spatial => ParameterKind::Spatial,
        () if parameter.is_sparse => ParameterKind::Sparse,
        () if parameter.is_array => ParameterKind::Array,
        () if declared.is_open => ParameterKind::Any,
        () => ParameterKind::Value,
    };
    let has_element = matches!(kind, ParameterKind::Value | ParameterKind::Array);
    Parameter {
        name: parameter.name,
        kind,
        is_mutable: parameter.mutable,
        element: declared.element.filter(|_| has_element).map(ElementType),
        rank: declared.rank.map(usize::from),
        type_text: declared.location.text().to_string(),
    }
}
