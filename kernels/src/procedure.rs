//! Procedures as the engine sees them: a signature to match, and a body to evaluate in a namespace.

use std::sync::Arc;

use crate::check::tree::InstanceKey;
use crate::check::{Argument, parameter_name};
use crate::diagnostic::{self, Diagnostic, Error};
use crate::instances::Instances;
use crate::program::{Namespace, Parameter, Program, State, Template};
use crate::resolve::FunctionId;
use crate::source::{FileId, Location, Snippet, Span};
use crate::syntax::{self, ast};
use crate::types::Type;

/// A `#[procedure]` function, perhaps generic.
#[derive(Clone)]
pub struct Procedure {
    function: FunctionId,
    explicit: Vec<Type>,
    pub parameters: Vec<Parameter>,
    /// For each parameter, whether its type is a bare generic one, which takes arrays and single values alike.
    pub is_open: Vec<bool>,
}

/// A procedure with its generic arguments settled. A type is missing where it depends on a closure.
pub struct ProcedureInstance {
    /// Such as `rolled::<f32>`.
    pub name: String,
    pub syntax: Arc<ast::Function>,
    /// The whole file, which the spans of `syntax` are ranges of.
    pub text: Arc<Snippet>,
    /// The body's namespace, in which each generic parameter is bound to its argument. Each instance has its own.
    pub namespace: Namespace,
    pub params: Vec<Option<Type>>,
    pub output: Option<Type>,
}

/// The overloads that the name in a call stands for.
#[derive(Default)]
pub struct Callees {
    pub procedures: Vec<Procedure>,
    pub kernels: Vec<Template>,
    /// The parameters of each plain `fn`.
    pub functions: Vec<Vec<Parameter>>,
    /// Whether the user wrote any of them.
    pub is_users: bool,
}

impl Callees {
    pub fn is_empty(&self) -> bool {
        self.procedures.is_empty() && self.kernels.is_empty() && self.functions.is_empty()
    }
}

impl Program {
    /// What a path means in a call. `text` holds the path, unless a kernel file does.
    pub fn callees(&self, namespace: Namespace, path: &ast::Path, text: &Snippet) -> Result<Callees, Diagnostic> {
        self.run(as_snippet(path.span, text), |State { instances, .. }| {
            let mut callees = Callees::default();
            let written = path.segments.last().map_or(&[][..], |last| &last.arguments);
            let explicit = |instances: &mut Instances| {
                written
                    .iter()
                    .map(|ty| instances.checker().check_type(ty, namespace.0))
                    .collect::<diagnostic::Result<_>>()
            };
            for id in instances.checker().functions_named(path, namespace.0) {
                let function = instances.items.function(id);
                callees.is_users |= !function.builtin && !function.is_constant;
                if function.syntax.is_procedure {
                    let (parameters, is_open) = parameters(instances, id)?;
                    callees.procedures.push(Procedure {
                        function: id,
                        explicit: explicit(instances)?,
                        parameters,
                        is_open,
                    });
                } else if function.syntax.kernel.is_some() {
                    let explicit = explicit(instances)?;
                    callees.kernels.push(self.template(instances, id, explicit)?);
                } else if !function.is_constant {
                    callees.functions.push(parameters(instances, id)?.0);
                }
            }
            Ok(callees)
        })
    }

    /// The overloads of the procedure that a text such as `relax` or `solvers::relax::<f64>` names.
    pub fn procedures(&self, name: &Snippet) -> Result<Vec<Procedure>, Diagnostic> {
        let callees = self.callees(Namespace::ROOT, &syntax::parse_path(name)?, name)?;
        if !callees.procedures.is_empty() {
            return Ok(callees.procedures);
        }
        self.run(Some(name), |State { instances, .. }| {
            let written = name.text.trim();
            let refusal = Error::new(whole(name), format!("`{written}` is not a procedure"));
            if !callees.kernels.is_empty() {
                return Err(refusal.help("it is a kernel: launch it with `kernel`"));
            } else if !callees.functions.is_empty() {
                return Err(refusal.help("mark it `#[procedure]`"));
            }
            let items = &instances.items;
            let functions = items.function_ids(0).map(|id| items.function(id));
            let procedures = functions.filter(|function| function.syntax.is_procedure && !function.builtin);
            let paths: Vec<String> = procedures.map(|function| items.path_of(&function)).collect();
            let help = match &paths[..] {
                [] => "write one as `#[procedure] fn name(..) { .. }`".to_owned(),
                _ => format!("the procedures are `{}`", paths.join("`, `")),
            };
            let error = Error::new(whole(name), format!("there is no procedure `{written}`"));
            Err(error.help(help).suggest(written, paths.iter().map(String::as_str)))
        })
    }

    /// Whether a path may name a procedure. This is quick, and so worth asking before `callees`.
    pub fn may_be_procedure(&self, namespace: Namespace, path: &ast::Path) -> bool {
        let state = self.state();
        let items = &state.instances.items;
        let functions = items.lookup_path(namespace.0, path).functions;
        functions.into_iter().any(|id| items.function(id).syntax.is_procedure)
    }

    pub fn has_method(&self, name: &str) -> bool {
        !self.state().instances.items.associated(name).is_empty()
    }

    /// Whether the user has written a method of this name that takes this many arguments, counting `self`.
    pub fn has_user_method(&self, name: &str, arguments: usize) -> bool {
        let state = self.state();
        let items = &state.instances.items;
        let mut functions = items.associated(name).iter().map(|&id| items.function(id));
        functions.any(|it| !it.builtin && it.syntax.has_self && it.syntax.params.len() == arguments)
    }

    /// Whether any method of this name takes `&mut self`.
    pub fn method_may_write(&self, name: &str) -> bool {
        let state = self.state();
        let items = &state.instances.items;
        items.associated(name).iter().map(|&id| items.function(id)).any(|function| {
            let receiver = function.syntax.params.first().filter(|_| function.syntax.has_self);
            receiver.is_some_and(|(_, ty)| matches!(ty.kind, ast::TypeKind::Reference { mutable: true, .. }))
        })
    }

    /// Chooses the overload that fits best, and returns its index. Arrays must match exactly. A single value need not:
    /// the caller converts it to the type in `params`, or says why it cannot. A closure is `Argument::Unknown`.
    pub fn instantiate_procedure(
        &self,
        overloads: &[(&Procedure, &[Argument])],
        call: &Location,
    ) -> Result<(usize, ProcedureInstance), Diagnostic> {
        let call = Snippet::new(call.text(), call.clone());
        self.run(Some(&call), |State { instances, texts, .. }| {
            let overloads = overloads.iter().map(|(it, arguments)| (it.function, &it.explicit[..], *arguments));
            let (index, matched) = instances.checker().match_procedure(&overloads.collect::<Vec<_>>(), whole(&call))?;
            let syntax = instances.items.function(matched.function).syntax.clone();
            let generics = matched.generics.iter().flatten().cloned().collect();
            let name = instances.name(&InstanceKey { function: matched.function, generics });
            let namespace = Namespace(instances.items.procedure_scope(matched.function, matched.generics)?);
            let text = texts.entry(syntax.signature.file).or_insert_with(|| {
                let source = instances.items.sources.locate(syntax.signature).source;
                Arc::new(Snippet::new(&source.text, Location::new(&source, 0..source.text.len())))
            });
            let text = text.clone();
            Ok((
                index,
                ProcedureInstance { name, syntax, text, namespace, params: matched.params, output: matched.output },
            ))
        })
    }

    /// The namespace inside a block that has items.
    pub fn block_namespace(
        &self,
        around: Namespace,
        items: &[ast::Item],
        block: Span,
        text: &Snippet,
    ) -> Result<Namespace, Diagnostic> {
        self.run(as_snippet(block, text), |state| {
            state.instances.items.block_scope(items, block, around.0).map(Namespace)
        })
    }

    /// The type that a `let` or a closure's parameter is declared with, unless it has a `_` in it.
    pub fn annotation(&self, namespace: Namespace, ty: &ast::Type, text: &Snippet) -> Result<Option<Type>, Diagnostic> {
        self.run(as_snippet(ty.span, text), |state| state.instances.checker().annotation(ty, namespace.0))
    }

    /// Whether a name in a pattern stands for a constant or a variant, and so binds nothing.
    pub fn is_constant_pattern(&self, namespace: Namespace, name: &Arc<str>) -> bool {
        self.state().instances.items.names_constant(namespace.0, name)
    }
}

fn parameters(instances: &mut Instances, id: FunctionId) -> diagnostic::Result<(Vec<Parameter>, Vec<bool>)> {
    let function = instances.items.function(id);
    let takes = instances.checker().takes(id)?;
    let parameters = function.syntax.params.iter().zip(&takes).map(|((pattern, ty), takes)| Parameter {
        name: parameter_name(pattern).unwrap_or("_").to_owned(),
        is_array: takes.is_array,
        is_spatial: takes.is_spatial,
        is_sparse: takes.is_sparse,
        mutable: takes.mutable,
        location: instances.items.sources.locate(pattern.span.to(ty.span)),
    });
    Ok((parameters.collect(), takes.iter().map(|takes| takes.is_open).collect()))
}

/// The text, if the span points into a snippet. That of a whole file is not worth copying.
fn as_snippet(span: Span, text: &Snippet) -> Option<&Snippet> {
    (span.file == FileId::SNIPPET).then_some(text)
}

fn whole(text: &Snippet) -> Span {
    Span { file: FileId::SNIPPET, start: 0, end: text.text.len() as u32 }
}
