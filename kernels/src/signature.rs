//! The signatures of the kernels and procedures that users wrote.

use crate::check::parameter_name;
use crate::diagnostic::{self, Diagnostic};
use crate::instances::Instances;
use crate::program::{Parameter, Program, State};
use crate::resolve::{FunctionId, ScopeId};
use crate::source::{Location, Snippet};
use crate::syntax;
use crate::syntax::ast::TypeKind;
use crate::types::Type;

/// One overload of a kernel or a procedure.
pub struct Signature {
    /// Its path from the root module.
    pub name: String,
    pub is_procedure: bool,
    pub docs: String,
    /// From `fn` to the end of the return type.
    pub location: Location,
    pub output: Option<Location>,
    pub parameters: Vec<(Parameter, Declared)>,
}

/// What a parameter's type says before the function's generic arguments are known.
pub struct Declared {
    /// The type as it is written.
    pub location: Location,
    /// Whether it takes arrays and single values alike.
    pub is_open: bool,
    /// The type of a value, or of an array's elements.
    pub element: Option<Type>,
    pub rank: Option<u8>,
}

impl Program {
    /// The signatures that a path from the root module can name, in the order written.
    pub fn signatures(&self) -> Result<Vec<Signature>, Diagnostic> {
        self.run(None, |State { instances, .. }| {
            let items = &instances.items;
            let is_listed = |&id: &FunctionId| {
                let function = items.function(id);
                // Looking at the syntax of a built-in would parse it.
                !function.builtin
                    && (function.syntax.kernel.is_some() || function.syntax.is_procedure)
                    && function.owner.is_none()
                    && !items.is_block(function.scope)
            };
            let listed: Vec<FunctionId> = items.function_ids(0).filter(is_listed).collect();
            listed.into_iter().map(|id| signature(instances, id, &[])).collect()
        })
    }

    /// The signatures that a text such as `drift` or `fill::<Vec3>` names, with its generic arguments filled in. The
    /// list may be empty.
    pub fn signatures_of(&self, name: &Snippet) -> Result<Vec<Signature>, Diagnostic> {
        let path = syntax::parse_path(name)?;
        self.run(Some(name), |State { instances, .. }| {
            let written = path.segments.last().map_or(&[][..], |last| &last.arguments);
            let explicit = written.iter().map(|ty| instances.checker().check_type(ty, ScopeId::ROOT));
            let explicit = explicit.collect::<diagnostic::Result<Vec<_>>>()?;
            let mut named = instances.checker().functions_named(&path, ScopeId::ROOT);
            named.retain(|&id| {
                let syntax = &instances.items.function(id).syntax;
                syntax.kernel.is_some() || syntax.is_procedure
            });
            named.into_iter().map(|id| signature(instances, id, &explicit)).collect()
        })
    }

    /// The paths of the structs that users wrote outside functions, sorted.
    pub fn struct_names(&self) -> Vec<String> {
        let state = self.state();
        let items = &state.instances.items;
        let is_listed = |scope| !items.is_builtin(scope) && !items.is_block(scope);
        let listed = items.struct_paths().filter(|&(_, id)| is_listed(items.record(id).scope));
        let mut names: Vec<String> = listed.map(|(path, _)| path.to_owned()).collect();
        names.sort();
        names
    }
}

fn signature(instances: &mut Instances, id: FunctionId, explicit: &[Type]) -> diagnostic::Result<Signature> {
    let function = instances.items.function(id);
    let syntax = &function.syntax;
    let takes = instances.checker().takes(id)?;
    let elements = instances.checker().declared_elements(id, explicit)?;
    let sources = &instances.items.sources;
    let parameters = syntax.params.iter().zip(takes).zip(elements).map(|(((pattern, ty), takes), (element, rank))| {
        // A kernel takes arrays by reference and values by value, so no parameter can be either.
        let is_reference = matches!(ty.kind, TypeKind::Reference { .. });
        let parameter = Parameter {
            name: parameter_name(pattern).unwrap_or("_").to_owned(),
            is_array: takes.is_array || (takes.is_open && is_reference && !syntax.is_procedure),
            is_spatial: takes.is_spatial,
            is_sparse: takes.is_sparse,
            mutable: takes.mutable,
            location: sources.locate(pattern.span.to(ty.span)),
        };
        let is_open = takes.is_open && syntax.is_procedure;
        (parameter, Declared { location: sources.locate(ty.span), is_open, element, rank })
    });
    Ok(Signature {
        name: instances.items.path_of(&function),
        is_procedure: syntax.is_procedure,
        docs: syntax.docs.clone(),
        location: sources.locate(syntax.signature),
        output: syntax.output.as_ref().map(|output| sources.locate(output.span)),
        parameters: parameters.collect(),
    })
}
