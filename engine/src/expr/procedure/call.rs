//! Resolves calls, and passes arguments to the procedures and closures that they inline.

use std::sync::Arc;

use weft_kernels::syntax::ast::{self, Expr, ExprKind, PatternKind};
use weft_kernels::{
    ARRAY_FUNCTIONS, Argument, Callees, Location, Namespace, Parameter, Procedure, ProcedureInstance, Type,
};

use super::assign::not_mutable;
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Function, Hold, Object, Operand, Place, Stop, Surroundings};
use crate::expr::term::{Node, Term};

/// A call whose arguments have been evaluated.
pub(super) struct CallSite {
    pub operands: Vec<Operand>,
    /// The shape in a following `.over(..)`.
    pub over: Option<Term>,
    pub location: Location,
}

impl Builder<'_> {
    pub(super) fn callees(&mut self, path: &ast::Path) -> Result<Arc<Callees>> {
        let here = self.evaluation.here();
        let names = path.segments.iter().map(|segment| &*segment.ident.name);
        let written = here.text.text.get(path.span.range());
        let key = (here.namespace, names.chain(written).collect::<Vec<_>>().join(" "));
        if let Some(known) = self.evaluation.kept.callees.get(&key) {
            return Ok(known.clone());
        }
        let callees = self.scope.compiler.program.callees(here.namespace, path, &here.text).map_err(Error::invalid)?;
        Ok(self.evaluation.kept.callees.entry(key).or_insert(Arc::new(callees)).clone())
    }

    pub(super) fn call_path(
        &mut self,
        expr: &Expr,
        path: &ast::Path,
        arguments: &[Expr],
        over: Option<&Expr>,
    ) -> Flow<Object> {
        let location = self.evaluation.locate(expr.span);
        let name = path.segments.last().map_or("", |last| &*last.ident.name);
        let bound = path.as_ident().and_then(|ident| self.evaluation.here().binding(&ident.name));
        if let Some(callee @ Object::Function(_)) = bound.cloned() {
            let site = self.call_site(arguments, over, location)?;
            return self.call_object(callee, site);
        }
        if path.segments.first().is_some_and(|first| first.ident.name.starts_with('#')) {
            return self.are_near(arguments, &location);
        }
        if let Some(intrinsic) = self.intrinsic_named(path) {
            let site = self.call_site(arguments, over, location)?;
            return self.call_intrinsic(intrinsic, site);
        }
        let callees = self.callees(path)?;
        if !callees.is_empty() && self.calls_users_method(path, arguments) {
            let operands = self.operands(arguments)?;
            return self.operate(expr, arguments.iter().collect(), operands);
        }
        if !callees.is_users && !callees.procedures.is_empty() {
            match name {
                "solve" => return self.solve(arguments, &location),
                "newton" => return self.newton(arguments, &location),
                // The kernel language's `with_derivative` takes two values, and this one takes closures.
                "with_derivative" if !matches!(arguments, [value, _] if !matches!(value.kind, ExprKind::Closure(_))) => {
                    return self.with_derivative(arguments, &location);
                }
                "pull_back" => return self.checked_pull_back(arguments, &location),
                _ => {}
            }
        }
        let count = arguments.len();
        let is_array_function = path.segments.len() == 1 && ARRAY_FUNCTIONS.contains(&name);
        let has_axis = arguments.iter().any(|argument| matches!(argument.kind, ExprKind::Assign(None, ..)));
        // In a scene's expression a name such as `gather` always means the array function, even if a kernel has that
        // name.
        let sees_kernels = !(is_array_function && self.evaluation.sees_scene());
        let fits_procedure_or_kernel = callees.procedures.iter().any(|procedure| procedure.parameters.len() == count)
            || sees_kernels && callees.kernels.iter().any(|kernel| kernel.parameters().len() == count);
        let names_procedure_or_kernel = !callees.procedures.is_empty() || !callees.kernels.is_empty();
        let fits_function = callees.functions.iter().any(|parameters| parameters.len() == count);
        let takes_array = callees.functions.iter().flatten().any(|parameter| parameter.is_array);
        if name == "initial" && !fits_procedure_or_kernel && self.evaluation.sees_scene() {
            return Ok(Object::Value(self.as_in_a_scene(expr, Vec::new())?));
        } else if is_array_function && has_axis {
            let positional = &arguments[..count - 1];
            let operands = self.operands(positional)?;
            return self.operate(expr, positional.iter().collect(), operands);
        }

        let site = self.call_site(arguments, over, location)?;
        let is_users = callees.is_users && (fits_procedure_or_kernel || fits_function);
        let may_be_sparse = path.segments.len() == 1 && !is_users && site.over.is_none();
        if may_be_sparse && let Some(object) = self.sparse_function(name, &site.operands, &site.location)? {
            return Ok(object);
        } else if fits_procedure_or_kernel || site.over.is_some() {
            return self.call_named(path, &callees, site);
        } else if name == "swap" && !(fits_function && callees.is_users) {
            self.swap_places(site.operands, &site.location)?;
            return Ok(Object::UNIT);
        } else if fits_function && (callees.is_users || takes_array || !site.operands.iter().all(Operand::is_value)) {
            let operands = site.operands.clone();
            return match self.call_named(path, &callees, site) {
                Err(Stop::Failed(_)) if is_array_function => self.operate(expr, arguments.iter().collect(), operands),
                outcome => outcome,
            };
        } else if names_procedure_or_kernel && !is_array_function && !fits_function {
            // It has the wrong number of arguments, which this call reports.
            return self.call_named(path, &callees, site);
        }
        self.operate(expr, arguments.iter().collect(), site.operands)
    }

    /// The test in `assert_near!`, an intrinsic that only the built-ins can name.
    fn are_near(&mut self, arguments: &[Expr], location: &Location) -> Flow<Object> {
        let terms = arguments.iter().map(|argument| self.value_term(argument)).collect::<Flow<Vec<_>>>()?;
        let builtins = Surroundings { namespace: Namespace::BUILTIN, ..self.evaluation.here().with(Vec::new()) };
        let node = Node::between(&["intrinsic::near(", ", ", ", ", ")"], terms);
        let near = self.within(builtins, |builder| builder.apply(node, location))?;
        Ok(Object::Value(self.over_all_elements("all", near)?))
    }

    pub(super) fn call_site(&mut self, arguments: &[Expr], over: Option<&Expr>, location: Location) -> Flow<CallSite> {
        let mut operands = self.operands(arguments.iter().chain(over))?;
        let over =
            over.and_then(|_| operands.pop()).map(|shape| self.term(shape.value, &shape.location)).transpose()?;
        Ok(CallSite { operands, over, location })
    }

    pub(super) fn call_object(&mut self, callee: Object, site: CallSite) -> Flow<Object> {
        let Object::Function(function) = callee else {
            return Err(invalid(format!("{} cannot be called", callee.summary()), &site.location).into());
        };
        match &function.syntax.kind {
            ExprKind::Closure(_) if site.over.is_some() => Err(not_a_launch(&site.location).into()),
            ExprKind::Closure(closure) => self.call_closure(&function, closure, site),
            ExprKind::Path(path) => self.within(function.surroundings.clone(), |builder| {
                let callees = builder.callees(path)?;
                builder.call_named(path, &callees, site)
            }),
            _ => unreachable!("a function is a closure or a path"),
        }
    }

    /// If a name has overloads of several kinds, procedures are tried first, then kernels, then plain functions.
    fn call_named(&mut self, path: &ast::Path, callees: &Callees, site: CallSite) -> Flow<Object> {
        let count = site.operands.len();
        let has_kernel = callees.kernels.iter().any(|kernel| kernel.parameters().len() == count);
        let has_function = callees.functions.iter().any(|parameters| parameters.len() == count);
        if !callees.procedures.is_empty() && site.over.is_none() {
            match self.choose_procedure(&callees.procedures, &site) {
                Ok((procedure, instance)) => return self.call_procedure(procedure, &instance, site),
                Err(error) if !has_kernel && !has_function => return Err(error.into()),
                Err(_) => {}
            }
        }
        if has_kernel || !has_function && !callees.kernels.is_empty() {
            self.call_kernel(&callees.kernels, site)?;
            return Ok(Object::UNIT);
        } else if site.over.is_some() {
            return Err(not_a_launch(&site.location).into());
        }
        self.call_function(path, &callees.functions, site)
    }

    fn choose_procedure<'p>(
        &mut self,
        overloads: &'p [Procedure],
        site: &CallSite,
    ) -> Result<(&'p Procedure, Arc<ProcedureInstance>)> {
        let mut arguments = Vec::new();
        for procedure in overloads {
            let described = site.operands.iter().enumerate().map(|(position, operand)| {
                let parameter = procedure.parameters.get(position);
                self.describe(&operand.value, parameter, procedure.is_open.get(position) == Some(&true))
            });
            arguments.push(described.collect::<Result<Vec<_>>>()?);
        }
        let key = (overloads.as_ptr().addr(), arguments);
        if let Some((index, instance)) = self.evaluation.kept.instances.get(&key) {
            return Ok((&overloads[*index], instance.clone()));
        }
        let candidates: Vec<_> = overloads.iter().zip(key.1.iter().map(Vec::as_slice)).collect();
        let (index, instance) =
            self.scope.compiler.program.instantiate_procedure(&candidates, &site.location).map_err(Error::invalid)?;
        let instance = Arc::new(instance);
        self.evaluation.kept.instances.insert(key, (index, instance.clone()));
        Ok((&overloads[index], instance))
    }

    /// What the compiler should know of an argument.
    fn describe(&mut self, object: &Object, parameter: Option<&Parameter>, is_open: bool) -> Result<Argument> {
        match object {
            Object::Value(term) => Ok(procedure_argument(term, parameter.filter(|_| !is_open))),
            Object::Place(place) => {
                let (term, _) = self.capture_code(|builder| builder.read_place(place))?;
                self.describe(&Object::Value(term), parameter, is_open)
            }
            Object::Tuple(parts) => {
                let parts = parts.iter().map(|part| self.describe(part, None, true));
                Ok(Argument::Tuple(parts.collect::<Result<_>>()?))
            }
            Object::Function(_) => Ok(Argument::Unknown),
            Object::Spatial(component) => self.spatial_type(component).map(Argument::Spatial),
            Object::Sparse(parts) => Ok(Argument::Sparse(Box::new(match self.describe(&parts[2], None, true)? {
                Argument::Array(block, _) => Argument::Value(block),
                Argument::WeakArray(block, _) => Argument::Weak(block),
                _ => unreachable!("the values of a matrix are an array"),
            }))),
        }
    }

    pub(super) fn call_procedure(
        &mut self,
        procedure: &Procedure,
        instance: &ProcedureInstance,
        site: CallSite,
    ) -> Flow<Object> {
        refuse_aliases(&procedure.parameters, &site, |operand| match &operand.value {
            Object::Value(term) => self.name_of(term),
            _ => operand.location.text().to_owned(),
        })?;
        let mut arguments = Vec::new();
        for (position, operand) in site.operands.into_iter().enumerate() {
            let parameter = &procedure.parameters[position];
            let ty = instance.params[position].as_ref();
            let is_borrowed = operand.unread.leaves().iter().any(|leaf| leaf.is_borrowed());
            let argument = match (&operand.value, ty) {
                (Object::Function(_), _) if procedure.is_open[position] => Ok(operand.value),
                _ if parameter.mutable || is_borrowed && procedure.is_open[position] => self.lend(operand, ty),
                (_, Some(ty)) => {
                    self.cached_if_single(operand.value, |builder, value| builder.coerce(value, ty, &operand.location))
                }
                (_, None) => Ok(operand.value),
            };
            let explain =
                |error: Error| error.map(|error| error.label(parameter.location.clone(), "for this parameter"));
            arguments.push(argument.map_err(explain)?);
        }
        self.inline_procedure(instance, arguments, &site.location)
    }

    /// Passes an argument as a `&mut` of that type.
    fn lend(&mut self, operand: Operand, ty: Option<&Type>) -> Result<Object> {
        let Operand { unread, location, .. } = operand;
        let target = ty.map(|ty| if let Type::Mut(target) = ty { &**target } else { ty });
        match (unread, target) {
            (Object::Tuple(parts), _) if !parts.is_empty() => {
                let types: Vec<&Type> = target.into_iter().flat_map(Type::field_types).collect();
                let parts = parts.into_iter().enumerate().map(|(position, part)| {
                    let operand = Operand { value: Object::UNIT, unread: part, location: location.clone() };
                    self.lend(operand, types.get(position).copied())
                });
                Ok(Object::Tuple(parts.collect::<Result<_>>()?))
            }
            (matrix @ Object::Sparse(_), _) => self.lend_sparse(matrix, &location),
            (Object::Place(place), target) => {
                let (term, _) = self.capture_code(|builder| builder.read_place(&place))?;
                if place.hold == Hold::Owned && term.is_single() {
                    let error = invalid(format!("the call changes `{}`", location.text()), &location);
                    return Err(with_help(error, format!("write `&mut {}`", location.text())));
                }
                if let Some(target) = target {
                    let element = if let Type::Array(element, _) = target { element } else { target };
                    self.evaluation.learn_type(&term, element.scalar());
                    if term.ty != *element && !term.is_weak || term.is_single() == matches!(target, Type::Array(..)) {
                        let wanted = target.to_string();
                        let message =
                            format!("expected `&mut {}`, found {}", wanted.trim_start_matches('&'), term.summary());
                        return Err(invalid(message, &location));
                    }
                }
                Ok(Object::Place(Place { hold: Hold::Borrowed, ..self.fixed_place(place)? }))
            }
            (other, _) => Err(self.cannot_write(&other, &location)),
        }
    }

    /// The error for an argument that must be a mutable variable, and is not.
    pub(super) fn cannot_write(&self, object: &Object, location: &Location) -> Error {
        match object {
            Object::Sparse(parts) => self.cannot_write(&parts[2], location),
            Object::Value(term) if self.evaluation.sees_scene() && self.variable_in(term).is_some() => with_help(
                invalid("an expression cannot change the scene's arrays or parameters", location),
                "run the procedure in an entry of its own, with `call`",
            ),
            _ => not_mutable(location),
        }
    }

    fn call_closure(&mut self, function: &Function, closure: &ast::Closure, site: CallSite) -> Flow<Object> {
        let CallSite { operands, location, .. } = site;
        let written = function.surroundings.text.locate(function.syntax.span.range());
        if operands.len() != closure.params.len() {
            let error = wrong_count("this closure", closure.params.len(), operands.len(), &location);
            return Err(error.map(|error| error.label(written, "it is defined here")).into());
        }
        let annotation = |builder: &Self, ty: &Option<ast::Type>| -> Result<Option<Type>> {
            Ok(ty.as_ref().map(|ty| builder.annotation(&function.surroundings, ty)).transpose()?.flatten())
        };
        let mut output = annotation(self, &closure.output)?;
        let mut arguments = Vec::new();
        for ((pattern, ty), operand) in closure.params.iter().zip(operands) {
            let mut ty = annotation(self, ty)?;
            // A closure of single values applies element by element, as a plain `fn` does.
            if let (Some(element), Object::Value(term)) = (ty.clone().filter(Type::is_data), &operand.value)
                && let Ok(rank @ 1..) = u8::try_from(term.shape.rank())
                && !term.shape.has_one_element()
            {
                ty = Some(Type::Array(element.into(), rank));
                output = None;
            }
            // A parameter with no type is passed by reference if the caller's argument is writable.
            let is_lent = match (&operand.unread, &operand.value) {
                _ if !matches!(pattern.kind, PatternKind::Name { mutable: false, .. }) => false,
                (Object::Place(place), Object::Value(term)) => place.hold != Hold::Owned || !term.is_single(),
                (matrix @ Object::Sparse(_), _) => matrix.place().is_some(),
                _ => false,
            };
            arguments.push(match &ty {
                Some(Type::Mut(_)) => self.lend(operand, ty.as_ref())?,
                Some(ty) => self.coerce(operand.value, ty, &operand.location)?,
                None if is_lent => self.lend(operand, None)?,
                None => operand.value,
            });
        }
        self.inline_closure(function, closure, arguments, output, &location)
    }
}

/// Describes a term to the type checker. Unless the parameter is generic, a list can be passed as an array, and an
/// array of one element as that element.
pub(crate) fn procedure_argument(term: &Term, parameter: Option<&Parameter>) -> Argument {
    let takes_array = parameter.map(|parameter| parameter.is_array);
    let rank = u8::try_from(term.shape.rank()).unwrap_or(u8::MAX);
    let (element, rank) = match term.ty.scalar() {
        Some(_) if takes_array == Some(true) && term.is_list() => return Argument::Unknown,
        _ if rank == 0 || takes_array == Some(false) && term.shape.has_one_element() => return term.argument(),
        _ => (term.ty.clone(), rank),
    };
    if term.is_weak { Argument::WeakArray(element, rank) } else { Argument::Array(element, rank) }
}

/// Refuses a variable that is passed twice by reference, if either is a `&mut`.
fn refuse_aliases(parameters: &[Parameter], site: &CallSite, name_of: impl Fn(&Operand) -> String) -> Result<()> {
    let mut lent: Vec<(&Parameter, &Place)> = Vec::new();
    for (parameter, operand) in
        parameters.iter().zip(&site.operands).filter(|(it, _)| it.mutable || it.is_array || it.is_sparse)
    {
        let Some(place) = operand.place().filter(|place| place.path.is_empty()) else { continue };
        let clashes = |(other, earlier): &&(&Parameter, &Place)| {
            earlier.variable == place.variable && (other.mutable || parameter.mutable)
        };
        if let Some((other, _)) = lent.iter().find(clashes) {
            let name = name_of(operand);
            let message = format!(
                "`{name}` is bound to both `{}` and `{}`, and one of them is `&mut`",
                other.name, parameter.name
            );
            return Err(with_help(invalid(message, &site.location), "pass a copy for the one that is only read"));
        }
        lent.push((parameter, place));
    }
    Ok(())
}

pub(super) fn wrong_count(callee: &str, wanted: usize, given: usize, location: &Location) -> Error {
    let plural = if wanted == 1 { "" } else { "s" };
    invalid(format!("{callee} takes {wanted} argument{plural}, not {given}"), location)
}

pub(super) fn not_a_launch(location: &Location) -> Error {
    with_help(
        invalid("only the call of a kernel takes `.over(..)`", location),
        "write it as `kernel(a, b).over([n, m])`",
    )
}
