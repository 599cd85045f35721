//! The compiler's main interface: parsed kernel files, and the instances that are made from them.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::adjoint::Differentiable;
use crate::check::tree::InstanceKey;
use crate::check::{Argument, Launchable, parameter_name, refuse_powers_in_expression, refuse_powers_in_function};
use crate::diagnostic::{self, Diagnostic, Error};
use crate::instances::Instances;
use crate::limits::on_large_stack;
use crate::resolve::{FunctionId, Loader, ScopeId};
use crate::source::{FileId, Location, Snippet, Source};
use crate::syntax::{self, ast};
use crate::types::Type;
use crate::{ir, lower, passes};

/// Kernel files that share one root module, with the built-ins. Cloning is cheap.
#[derive(Clone)]
pub struct Program(Arc<Mutex<State>>);

/// Where names are looked up: a module, an instance of a procedure, or a block with items.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Namespace(pub(crate) ScopeId);

impl Namespace {
    pub const ROOT: Namespace = Namespace(ScopeId::ROOT);
    pub const BUILTIN: Namespace = Namespace(ScopeId::BUILTIN);

    /// The text to put before and after an expression in generated code, so that its names are looked up here.
    pub fn brackets(self) -> [String; 2] {
        [format!("_in_scope!({}, ", self.0.0), ")".to_owned()]
    }
}

#[derive(Default)]
pub(crate) struct State {
    pub instances: Instances,
    /// The whole text of each file that has a procedure.
    pub texts: FxHashMap<FileId, Arc<Snippet>>,
    /// Keyed by instance and `fast_math`.
    compiled: FxHashMap<(InstanceKey, bool), Arc<ir::Kernel>>,
    /// Keyed by text, and the location that it stands for.
    generated: FxHashMap<(String, String), FunctionId>,
}

/// A kernel's parameter, before its type is known.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub is_array: bool,
    /// Whether it takes a `HashGrid`, a `Mesh` or a `Bvh`. `Instance::params` then has an entry for each of its fields.
    pub is_spatial: bool,
    /// The same for a `Sparse`.
    pub is_sparse: bool,
    pub mutable: bool,
    pub location: Location,
}

/// A `#[kernel]` function, perhaps generic.
#[derive(Clone)]
pub struct Template {
    program: Program,
    function: FunctionId,
    explicit: Vec<Type>,
    name: String,
    parameters: Arc<[Parameter]>,
    /// Its text, if it is generated.
    snippet: Option<Snippet>,
}

/// A kernel with the type of every parameter settled.
#[derive(Clone)]
pub struct Instance {
    template: Template,
    key: InstanceKey,
    name: String,
    params: Arc<[ir::Param]>,
}

impl Program {
    /// Runs part of the compiler, with a snippet for spans to point into.
    pub(crate) fn run<T: Send>(
        &self,
        snippet: Option<&Snippet>,
        work: impl FnOnce(&mut State) -> diagnostic::Result<T> + Send,
    ) -> Result<T, Diagnostic> {
        on_large_stack(|| {
            let state = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
            state.instances.items.sources.snippet = snippet.cloned();
            work(state).map_err(|error| error.locate(&state.instances.items.sources))
        })
    }

    /// For a lookup that does not recurse, and so needs no thread of its own.
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Parses the files, and checks every function that is not generic.
    pub fn parse(files: &[Arc<Source>], load: Loader<'_>) -> Result<Program, Diagnostic> {
        let program = Program(Arc::default());
        program.run(None, |State { instances, .. }| {
            instances.items.add_builtins()?;
            let mut checked = instances.items.function_ids(0).count();
            files.iter().try_for_each(|file| instances.items.add_root_file(file, ScopeId::ROOT, load))?;
            instances.items.check_imports()?;
            instances.items.supply_elided_generics(checked, 0);
            for id in instances.items.enum_ids() {
                instances.checker().enum_type(id)?;
            }
            for id in instances.items.struct_ids() {
                let record = instances.items.record(id);
                if record.syntax.generics.is_empty() && !instances.items.is_builtin(record.scope) {
                    instances.checker().check_struct(id)?;
                }
            }
            while let Some(function) = instances.items.function_ids(checked).next() {
                refuse_powers_in_function(&mut instances.items, function)?;
                if instances.items.function(function).syntax.is_procedure {
                    instances.checker().check_procedure(function)?;
                } else if instances.items.function(function).generics().next().is_none() {
                    instances.body(&InstanceKey { function, generics: Vec::new() })?;
                }
                checked += 1;
            }
            Ok(())
        })?;
        Ok(program)
    }

    /// Parses a scene's expression that is to be evaluated. It refuses `x**2`, which the syntax alone allows.
    pub fn parse_expression(&self, text: &Snippet) -> Result<ast::Expr, Diagnostic> {
        let expr = syntax::parse_expression(text)?;
        if text.text.contains("**") {
            self.run(Some(text), |state| refuse_powers_in_expression(&mut state.instances.items, &expr))?;
        }
        Ok(expr)
    }

    /// The element type that a text such as `Matrix<f32, 5, 5>`, `Grain` or `String` names.
    pub fn resolve_type(&self, text: &Snippet) -> Result<Type, Diagnostic> {
        self.resolve_type_in(Namespace::ROOT, text)
    }

    pub fn resolve_type_in(&self, namespace: Namespace, text: &Snippet) -> Result<Type, Diagnostic> {
        if text.text.trim() == "String" {
            return Ok(Type::String);
        }
        self.run(Some(text), |state| {
            let written = syntax::type_name(text)?;
            let ty = state.instances.checker().check_type(&written, namespace.0)?;
            if !ty.is_data() {
                return Err(Error::new(written.span, format!("`{ty}` cannot be an element"))
                    .help("name the type of one element, such as `f32` or `Vec3`"));
            }
            Ok(ty)
        })
    }

    /// A struct of the built-ins, such as `HashGrid`, with these generic arguments.
    pub fn builtin_struct(&self, name: &str, arguments: Vec<Type>) -> Result<Type, Diagnostic> {
        self.run(None, |state| state.instances.checker().builtin_struct(name, arguments))
    }

    /// The kernel that a text such as `drift`, `forces::pull` or `fill::<Vec3>` names: several, if it is overloaded.
    pub fn kernels(&self, name: &Snippet) -> Result<Vec<Template>, Diagnostic> {
        self.run(Some(name), |State { instances, .. }| {
            let written = syntax::type_name(name)?;
            let ast::TypeKind::Path(path) = &written.kind else {
                return Err(Error::new(written.span, "this is not the name of a kernel"));
            };
            let unknown = path.as_ident().filter(|ident| instances.items.lookup(ScopeId::ROOT, &ident.name).is_empty());
            if let Some(ident) = unknown {
                return Err(no_such_kernel(instances, ident));
            }
            let (mut functions, explicit) = instances.checker().check_function_name(path)?;
            let help = match functions.iter().any(|&id| instances.items.function(id).syntax.is_procedure) {
                true => "it is a procedure: run it with `call`",
                false => "mark it `#[kernel]`",
            };
            functions.retain(|&id| instances.items.function(id).syntax.kernel.is_some());
            if functions.is_empty() {
                return Err(Error::new(path.span, format!("`{}` is not a kernel", name.text)).help(help));
            }
            functions.into_iter().map(|function| self.template(instances, function, explicit.clone())).collect()
        })
    }

    pub(crate) fn template(
        &self,
        instances: &mut Instances,
        id: FunctionId,
        explicit: Vec<Type>,
    ) -> diagnostic::Result<Template> {
        let function = instances.items.function(id);
        let kinds = instances.checker().parameter_kinds(id)?;
        let sources = &instances.items.sources;
        let parameters = function.syntax.params.iter().zip(kinds).map(|((pattern, ty), kind)| {
            let name = parameter_name(pattern)?.to_owned();
            let location = sources.locate(pattern.span.to(ty.span));
            Ok(Parameter {
                name,
                is_array: kind.is_array,
                is_spatial: kind.is_spatial,
                is_sparse: kind.is_sparse,
                mutable: kind.mutable,
                location,
            })
        });
        Ok(Template {
            program: self.clone(),
            function: id,
            explicit,
            name: instances.items.path_of(&function),
            parameters: parameters.collect::<diagnostic::Result<_>>()?,
            snippet: sources.snippet.clone().filter(|_| function.syntax.signature.file == FileId::SNIPPET),
        })
    }

    /// Every kernel that is not generic, and every instance that `#[kernel(instances(..))]` declares.
    pub fn declared_instances(&self) -> Result<Vec<Instance>, Diagnostic> {
        self.run(None, |State { instances, .. }| {
            let mut declared = Vec::new();
            for id in kernel_ids(instances) {
                let function = instances.items.function(id);
                let count = function.syntax.generics.len();
                // Only a launch determines the generic arguments of a grid or a mesh.
                if function.syntax.generics.iter().any(ast::Generic::is_hidden) {
                    continue;
                }
                let mut lists = Vec::from_iter((count == 0).then(Vec::new));
                for written in function.syntax.kernel.iter().flat_map(|kernel| &kernel.instances) {
                    let parts = match &written.kind {
                        ast::TypeKind::Tuple(parts) if count > 1 => parts,
                        _ => std::slice::from_ref(written),
                    };
                    let types = parts.iter().map(|part| instances.checker().check_type(part, function.scope));
                    lists.push(types.collect::<diagnostic::Result<_>>()?);
                }
                for explicit in lists {
                    let template = self.template(instances, id, explicit)?;
                    let launchable = instances.checker().check_launch(id, &template.explicit, &[])?;
                    declared.push(template.instance(instances, launchable));
                }
            }
            Ok(declared)
        })
    }

    /// A kernel from the text of one `fn`, which sees the root module's items. `types` are its first generic arguments.
    pub fn generated(&self, text: &Snippet, types: &[Type]) -> Result<Template, Diagnostic> {
        self.run(Some(text), |state| {
            let key = (text.text.clone(), text.origin().to_string());
            let id = match state.generated.get(&key) {
                Some(&id) => id,
                None => match &syntax::file(&text.text, FileId::SNIPPET)?[..] {
                    [ast::Item::Function(function)] => state.instances.items.add_anonymous(function.clone()),
                    _ => return Err(Error::new(Default::default(), "a generated kernel must be one function")),
                },
            };
            state.generated.insert(key, id);
            self.template(&mut state.instances, id, types.to_vec())
        })
    }

    /// A kernel that this program compiled, lowered once more with the rules for its built-ins' derivatives.
    pub fn differentiable(&self, kernel: &Arc<ir::Kernel>) -> Result<Differentiable, Diagnostic> {
        self.run(kernel.sources.snippet.as_ref(), |State { instances, compiled, .. }| {
            let found = compiled.iter().find(|(_, compiled)| Arc::ptr_eq(compiled, kernel));
            let unknown = || Error::new(Default::default(), format!("`{}` has no derivative", kernel.name));
            let ((key, fast_math), _) = found.ok_or_else(unknown)?;
            let lowered = lower::lower(instances, key, &kernel.params, *fast_math, true)?;
            Ok(Differentiable::new(ir::Kernel { name: kernel.name.clone(), ..lowered }))
        })
    }

    /// Whether the namespace or the built-ins have a constant or a function of this name.
    pub fn defines(&self, namespace: Namespace, name: &str) -> bool {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        !state.instances.items.lookup(namespace.0, &name.into()).functions.is_empty()
    }

    /// The enums, outside functions, that have a variant of this name.
    pub fn enums_with_variant(&self, name: &str) -> Vec<Type> {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let items = &state.instances.items;
        let enums = items.enums_with_variant(name).iter().map(|&id| items.enumeration(id));
        let outside = enums.filter(|item| !items.is_block(item.scope));
        outside.filter_map(|item| item.evaluated.get().cloned().map(Type::Enum)).collect()
    }

    /// Whether the namespace is one of the standard library's.
    pub fn is_builtin(&self, namespace: Namespace) -> bool {
        self.state().instances.items.is_builtin(namespace.0)
    }

    /// Whether the namespace has a constant, a function or a tuple struct of this name that is the user's own.
    pub fn user_defines(&self, namespace: Namespace, name: &str) -> bool {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let items = &state.instances.items;
        let meaning = items.lookup(namespace.0, &name.into());
        items.is_users_tuple_struct(&meaning) || meaning.functions.iter().any(|&id| !items.function(id).builtin)
    }

    /// Like `user_defines`, but only for a function.
    pub fn has_user_function(&self, namespace: Namespace, name: &str) -> bool {
        let state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let items = &state.instances.items;
        let functions = items.lookup(namespace.0, &name.into()).functions;
        functions.iter().map(|&id| items.function(id)).any(|function| !function.builtin && !function.is_constant)
    }

    /// The type of an expression over named operands, and the type that each operand takes in it. A weakly typed
    /// operand that nothing constrains stays `i64` or `f64`.
    pub fn type_of(
        &self,
        namespace: Namespace,
        text: &Snippet,
        operands: &[(&str, Argument)],
    ) -> Result<(Type, Vec<Type>), Diagnostic> {
        self.run(Some(text), |state| {
            state.instances.checker().check_expression(&syntax::generated_expression(text)?, namespace.0, operands)
        })
    }
}

/// The kernels that users wrote.
fn kernel_ids(instances: &Instances) -> Vec<FunctionId> {
    let is_kernel = |&id: &FunctionId| {
        let function = instances.items.function(id);
        !function.builtin && function.syntax.kernel.is_some() && function.syntax.signature.file != FileId::SNIPPET
    };
    instances.items.function_ids(0).filter(is_kernel).collect()
}

fn no_such_kernel(instances: &Instances, ident: &ast::Ident) -> Error {
    let paths = kernel_ids(instances).into_iter().map(|id| instances.items.path_of(&instances.items.function(id)));
    let paths: Vec<String> = paths.collect();
    let help = match &paths[..] {
        [] => "write one as `#[kernel] fn name(..) { .. }`".to_owned(),
        _ => format!("the kernels are `{}`", paths.join("`, `")),
    };
    Error::new(ident.span, format!("there is no kernel `{}`", ident.name))
        .help(help)
        .suggest(&ident.name, paths.iter().map(String::as_str))
}

impl Template {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Chooses the overload that fits best, infers its generic arguments, and returns its index. One that only a weakly
    /// typed argument constrains is `i32` or `f32`. Arrays must match exactly. A value need not: the caller converts it
    /// to the type in `Instance::params`, or says why it cannot.
    pub fn instantiate(overloads: &[(&Template, &[Argument])]) -> Result<(usize, Instance), Diagnostic> {
        let (first, _) = overloads.first().ok_or_else(|| Diagnostic::error("there is no kernel to launch"))?;
        first.program.run(first.snippet.as_ref(), |State { instances, .. }| {
            let mut fitting = Vec::new();
            let mut refusals = Vec::new();
            for (index, (template, arguments)) in overloads.iter().enumerate() {
                match instances.checker().check_launch(template.function, &template.explicit, arguments) {
                    Ok(launchable) => fitting.push((index, launchable)),
                    Err(error) => refusals.push(error),
                }
            }
            let signature = |index: usize| instances.items.function(overloads[index].0.function).syntax.signature;
            let (index, launchable) = match Launchable::best(&fitting)[..] {
                [best] => fitting.swap_remove(best),
                [] => {
                    let others = (1..overloads.len()).map(signature);
                    return Err(others.fold(refusals.swap_remove(0), |error, span| {
                        error.label(span, "this overload fits no better")
                    }));
                }
                ref tied => {
                    let mut spans = tied.iter().map(|&position| signature(fitting[position].0));
                    let message = format!("the launch fits several `{}` equally well", first.name);
                    let error = Error::new(spans.next().unwrap_or_default(), message).help("give them different names");
                    return Err(spans.fold(error, |error, span| error.label(span, "this is another candidate")));
                }
            };
            Ok((index, overloads[index].0.instance(instances, launchable)))
        })
    }

    fn instance(&self, instances: &Instances, launchable: Launchable) -> Instance {
        let Launchable { key, params, .. } = launchable;
        let name = if self.snippet.is_some() { self.name.clone() } else { instances.name(&key) };
        Instance { template: self.clone(), name, key, params: params.into() }
    }
}

impl Instance {
    /// Such as `fill::<Vec3>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn params(&self) -> &[ir::Param] {
        &self.params
    }

    /// Checks the body and lowers it to optimised, validated IR. The same instance gives the same `Arc` again.
    pub fn compile(&self, fast_math: bool) -> Result<Arc<ir::Kernel>, Diagnostic> {
        self.template.program.run(self.template.snippet.as_ref(), |State { instances, compiled, .. }| {
            let syntax = instances.items.function(self.key.function).syntax.clone();
            let key = (self.key.clone(), fast_math || syntax.kernel.as_ref().is_some_and(|kernel| kernel.fast_math));
            if let Some(kernel) = compiled.get(&key) {
                // With `Array<_>` in the signature, one key can come with different parameters.
                lower::check_launch(&*instances.body(&self.key)?, &self.params)?;
                return Ok(kernel.clone());
            }
            let is_generic = !self.key.generics.is_empty() && self.template.snippet.is_none();
            let in_instance =
                |error: Error| if is_generic { error.note(format!("in the instance `{}`", self.name)) } else { error };
            let lowered = lower::lower(instances, &self.key, &self.params, key.1, false).map_err(in_instance)?;
            let mut kernel = ir::Kernel { name: self.name.clone(), ..lowered };
            let validate = |kernel: &ir::Kernel| {
                ir::validate(kernel)
                    .map_err(|rule| Error::new(syntax.ident.span, rule).help("this is a bug in weft; please report it"))
            };
            validate(&kernel)?;
            passes::optimise(&mut kernel);
            validate(&kernel)?;
            Ok(compiled.entry(key).or_insert(Arc::new(kernel)).clone())
        })
    }
}
