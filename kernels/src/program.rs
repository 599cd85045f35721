//! The compiler's face: parsed kernel files, and the instances that are made from them.

use std::sync::Arc;

use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::source::{Location, Snippet, Source};
use crate::types::Type;

/// Reads the file at a path, for `mod name;`.
pub type Loader<'a> = &'a (dyn Fn(&str) -> std::io::Result<String> + Sync);

/// Kernel files that share one root module, with the built-ins. Cloning is cheap.
#[derive(Clone)]
pub struct Program;

/// What is known of a launch argument, or of an operand of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// By element and rank.
    Array(Type, u8),
    Value(Type),
    /// A plain number (`i64` or `f64`), or a vector, matrix or `[T; N]` of them. Its integers adapt to any number type
    /// and its floats to any float type.
    Plain(Type),
    /// A value that says nothing of its type, such as a table.
    Unknown,
}

/// A kernel's parameter, before its type is known.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub is_array: bool,
    pub mutable: bool,
    pub location: Location,
}

/// A `#[kernel]` function, perhaps generic.
#[derive(Clone)]
pub struct Template;

/// A kernel with the type of every parameter settled.
#[derive(Clone)]
pub struct Instance;

impl Program {
    /// Parses the files, and checks every function that is not generic and every declared instance.
    pub fn parse(_files: &[Arc<Source>], _load: Loader<'_>) -> Result<Program, Diagnostic> {
        todo!()
    }

    /// The element type that a text such as `Matrix<f32, 5, 5>`, `Grain` or `String` names.
    pub fn resolve_type(&self, _text: &Snippet) -> Result<Type, Diagnostic> {
        todo!()
    }

    /// The kernel that a text such as `drift`, `forces::pull` or `fill::<Vec3>` names: several, if it is overloaded.
    pub fn kernels(&self, _name: &Snippet) -> Result<Vec<Template>, Diagnostic> {
        todo!()
    }

    /// Every kernel that is not generic, and every instance that `#[kernel(instances(..))]` declares.
    pub fn declared_instances(&self) -> Result<Vec<Instance>, Diagnostic> {
        todo!()
    }

    /// A kernel from the text of one `fn`, which sees the root module's items. `types` are its first generic arguments.
    pub fn generated(&self, _text: &Snippet, _types: &[Type]) -> Result<Template, Diagnostic> {
        todo!()
    }

    /// Whether the root module or the built-ins have a constant or a function of this name.
    pub fn defines(&self, _name: &str) -> bool {
        todo!()
    }

    /// The type of an expression over named operands, and the type that each operand takes in it. A plain operand that
    /// nothing constrains stays `i64` or `f64`.
    pub fn type_of(&self, _text: &Snippet, _operands: &[(&str, Argument)]) -> Result<(Type, Vec<Type>), Diagnostic> {
        todo!()
    }
}

impl Template {
    pub fn name(&self) -> &str {
        todo!()
    }

    pub fn parameters(&self) -> &[Parameter] {
        todo!()
    }

    /// Infers the generic arguments. A plain argument that they leave open is `i32` or `f32`. Of overloads, this takes
    /// the one that fits best, and gives its index. Arrays must match exactly. A value need not: the caller converts it
    /// to the type in `Instance::params`, or says why it cannot.
    pub fn instantiate(_overloads: &[(&Template, &[Argument])]) -> Result<(usize, Instance), Diagnostic> {
        todo!()
    }
}

impl Instance {
    /// Such as `fill::<Vec3>`.
    pub fn name(&self) -> &str {
        todo!()
    }

    pub fn params(&self) -> &[ir::Param] {
        todo!()
    }

    /// Checks the body and lowers it to optimised, validated IR. The same instance gives the same `Arc` again.
    pub fn compile(&self, _fast_math: bool) -> Result<Arc<ir::Kernel>, Diagnostic> {
        todo!()
    }
}
