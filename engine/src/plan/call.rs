//! Lowers a `call` entry, which runs a procedure.

use std::collections::HashSet;

use weft_kernels::syntax::ast::ExprKind;
use weft_kernels::syntax::parse_expression;
use weft_kernels::{Argument, Location, Namespace, Parameter, Procedure, Program, Snippet, Type};

use super::binding::{Overloads, bind};
use super::op::Op;
use super::planner::{Planner, Task};
use super::targets::{set_target, sparse_target};
use crate::error::{Error, Result};
use crate::expr::{
    Bound, Builder, Computed, EntityId, Names, STEP, Supplied, Term, Text, Value, invalid, procedure_argument,
    with_help,
};
use crate::program::{Block, VariableId};

/// What a procedure's parameter is bound to.
enum Given<'a> {
    Data(Bound<'a>),
    Function(Snippet),
}

impl Planner<'_, '_> {
    pub(super) fn call(&mut self, op: &Op, name: &Text, on: Option<Vec<EntityId>>) -> Result<Vec<Task>> {
        let scope = self.builder.scope;
        let procedures = procedures(op, name, &scope.compiler.program, scope.names)?;
        let parameters = procedures.iter().map(|procedure| &procedure.parameters[..]).collect();
        let overloads = Overloads { op, name, noun: "procedure", parameters };
        self.on_each_entity(&overloads, on, |builder, fitting| {
            let candidates = overloads.bind_each(fitting, |index, position| {
                given(builder, op, &procedures[index], position, &name.location())
            })?;
            call(builder, op, &procedures, candidates, &name.location())
        })
    }
}

/// The procedure's overloads. A generic parameter takes an array or a sparse matrix if the name that it is bound to
/// refers to one.
fn procedures(op: &Op, name: &Text, program: &Program, names: &Names) -> Result<Vec<Procedure>> {
    let mut procedures = program.procedures(&name.0).map_err(Error::invalid)?;
    for procedure in &mut procedures {
        for (parameter, _) in procedure.parameters.iter_mut().zip(&procedure.is_open).filter(|(_, is_open)| **is_open) {
            let bound_to = op.bound_name(parameter).map(|name| name.rsplit('.').next().unwrap_or(name));
            let components = bound_to.map_or(&[][..], |name| names.arrays_named(name));
            parameter.is_sparse = components.iter().any(|&id| names.sparse(id).is_some());
            parameter.is_array = !components.is_empty() && !parameter.is_sparse;
        }
    }
    Ok(procedures)
}

fn given<'a>(
    builder: &mut Builder,
    op: &'a Op,
    procedure: &Procedure,
    position: usize,
    location: &Location,
) -> Result<Given<'a>> {
    let parameter = &procedure.parameters[position];
    let value = op.argument(&parameter.name);
    if let Some(text) = value.filter(|_| procedure.is_open[position]).and_then(|value| as_function(builder, value)) {
        return Ok(Given::Function(text));
    }
    let bound = bind(builder, op, parameter, "procedure", location)?;
    let variable = if let Bound::Term(term, _) = &bound { builder.variable_in(term) } else { None };
    let location = value.map_or(location.clone(), Value::location);
    match variable {
        _ if !parameter.mutable || parameter.is_array || parameter.is_sparse => Ok(Given::Data(bound)),
        Some(STEP) => Err(invalid("`step` is counted by the simulation, and cannot be set", &location)),
        Some(id) if builder.scope.names.variables[id].entity.is_some() || builder.scope.varying.contains(&id) => {
            Ok(Given::Data(bound))
        }
        _ => {
            let error =
                invalid(format!("the procedure writes to `{}`, so it must be a parameter", parameter.name), &location);
            Err(with_help(error, "declare one, and give its name alone"))
        }
    }
}

/// The text of a value, if it is a closure or names a function.
fn as_function(builder: &Builder, value: &Value) -> Option<Snippet> {
    let text = value.as_snippet()?;
    let is_function = match parse_expression(&text).ok()?.kind {
        ExprKind::Closure(_) => true,
        ExprKind::Path(path) if !builder.is_variable(text.text.trim()) => {
            !builder.scope.compiler.program.callees(Namespace::ROOT, &path, &text).ok()?.is_empty()
        }
        _ => false,
    };
    is_function.then_some(text)
}

/// Adds the instructions of one call, and returns the name of the procedure's instance.
fn call(
    builder: &mut Builder,
    op: &Op,
    procedures: &[Procedure],
    mut candidates: Vec<(usize, Vec<Given>)>,
    location: &Location,
) -> Result<String> {
    let arguments = candidates.iter().map(|(index, given)| {
        let procedure = &procedures[*index];
        let described = given.iter().zip(&procedure.parameters).zip(&procedure.is_open);
        described.map(|((given, parameter), &is_open)| given.argument(parameter, is_open)).collect()
    });
    let arguments: Vec<Vec<Argument>> = arguments.collect();
    let choices: Vec<_> =
        candidates.iter().zip(&arguments).map(|(found, arguments)| (&procedures[found.0], &arguments[..])).collect();
    let (choice, instance) =
        builder.scope.compiler.program.instantiate_procedure(&choices, location).map_err(Error::invalid)?;
    let (index, given) = candidates.swap_remove(choice);
    let procedure = &procedures[index];

    let mut supplied = Vec::new();
    for ((given, parameter), ty) in given.into_iter().zip(&procedure.parameters).zip(&instance.params) {
        let explain = |error: Error| error.map(|error| error.label(parameter.location.clone(), "for this parameter"));
        supplied.push(given.supply(builder, ty.as_ref()).map_err(explain)?);
    }
    if let Some(results) = builder.run_procedure(procedure, &instance, &supplied, location)? {
        deliver(builder, op, results, &instance.name)?;
    }
    Ok(instance.name)
}

impl Given<'_> {
    fn argument(&self, parameter: &Parameter, is_open: bool) -> Argument {
        match self {
            Given::Data(Bound::Term(term, _)) => procedure_argument(term, (!is_open).then_some(parameter)),
            Given::Data(bound) => bound.argument(parameter),
            Given::Function(_) => Argument::Unknown,
        }
    }

    fn supply(self, builder: &mut Builder, ty: Option<&Type>) -> Result<Supplied> {
        let computed = |builder: &mut Builder, term: Term, mut code: Block| {
            let (term, more) = builder.capture_code(|builder| builder.stored(term))?;
            code.extend(more);
            builder.push_cached(code);
            Ok(term)
        };
        match (self, ty) {
            (Given::Function(text), _) => Ok(Supplied::Function(text)),
            (Given::Data(Bound::Spatial(component, _)), _) => Ok(Supplied::Spatial(component)),
            (Given::Data(Bound::Sparse(matrix, code)), _) => {
                builder.code.extend(code);
                Ok(Supplied::Sparse(matrix))
            }
            (Given::Data(Bound::Term(term, code)), _) => computed(builder, term, code).map(Supplied::Term),
            (Given::Data(Bound::Literal(value, _)), Some(ty)) => builder.lower_as(value, ty).map(Supplied::Term),
            (Given::Data(Bound::Literal(value, _)), None) => builder.lower(value).map(Supplied::Term),
        }
    }
}

/// Assigns the results to the targets that `into` names.
fn deliver(builder: &mut Builder, op: &Op, mut results: Vec<Computed>, procedure: &str) -> Result<()> {
    let Some(first) = op.results.first() else {
        return results.iter().try_for_each(|result| match result {
            Computed::Term(term) => builder.store(term).map(drop),
            Computed::Sparse(_) => Ok(()),
        });
    };
    let names = builder.scope.names;
    if op.results.len() == 1
        && let Ok(target) = result_target(names, first, builder.entity)
        && matches!((builder.scope.buffer)(target).ty(), Type::Tuple(_))
        && let Some(tuple) = builder.as_tuple(&results, &first.location()).filter(|_| results.len() > 1)
    {
        results = vec![Computed::Term(tuple)];
    }
    if results.len() != op.results.len() {
        let (gives, help) = match results.len() {
            0 => ("no result".to_owned(), "leave `into` out"),
            1 => ("one result".to_owned(), "name one parameter or array"),
            count => (format!("{count} results"), "list a name for each, as in `into = [\"low\", \"high\"]`"),
        };
        let message = format!("`{procedure}` gives {gives}, and `into` names {}", op.results.len());
        return Err(with_help(invalid(message, &first.location()), help));
    }
    for (target, result) in op.results.iter().zip(results) {
        let location = target.location();
        let matrix = || sparse_target(names, target, builder.entity).or_else(|| sparse_target(names, target, None));
        match result_target(names, target, builder.entity) {
            Ok(id) => super::set::assign(builder, id, &location, op.resize, |_, _| result.into_term(&location))?,
            Err(error) => super::set::assign_sparse(builder, matrix().ok_or(error)?, result, &location)?,
        }
    }
    Ok(())
}

/// Looks up a target of `into`, first among the arrays of the entity that the call runs on.
fn result_target(names: &Names, target: &Text, default_entity: Option<EntityId>) -> Result<VariableId> {
    set_target(names, target, default_entity).or_else(|_| set_target(names, target, None))
}

/// Adds to `varying` the parameters that a call sets, and the arrays that it resizes.
pub(super) fn find_varying(
    op: &Op,
    name: &Text,
    default_entities: &[EntityId],
    program: &Program,
    names: &Names,
    varying: &mut HashSet<VariableId>,
) {
    let procedures = program.procedures(&name.0).unwrap_or_default();
    let written = procedures.iter().flat_map(|procedure| &procedure.parameters).filter(|it| it.mutable && !it.is_array);
    let targets = op.results.iter().map(|target| target.as_str().trim());
    varying.extend(
        written
            .filter_map(|parameter| op.bound_name(parameter))
            .chain(targets)
            .filter_map(|name| names.parameter(name)),
    );
    for target in op.results.iter().filter(|_| op.resize) {
        let default_entities =
            default_entities.iter().copied().map(Some).chain(default_entities.is_empty().then_some(None));
        varying.extend(default_entities.filter_map(|default_entity| result_target(names, target, default_entity).ok()));
    }
}
