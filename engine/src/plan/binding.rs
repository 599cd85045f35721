//! Binds the parameters of a kernel or a procedure, by name, to an entity's arrays and to values.

use weft_kernels::{Argument, Diagnostic, Location, Parameter, Type, nearest};

use super::op::Op;
use super::planner::{Planner, Task, labelled};
use crate::error::{Error, Result};
use crate::expr::{
    Bound, Builder, Computed, EntityId, Names, Term, Text, Value, invalid, quoted, refuse_unfit, unknown, with_help,
};

/// The kernels or procedures that an entry's name refers to.
pub(super) struct Overloads<'a> {
    pub op: &'a Op,
    pub name: &'a Text,
    /// `kernel` or `procedure`.
    pub noun: &'static str,
    pub parameters: Vec<&'a [Parameter]>,
}

impl Op {
    pub(super) fn argument(&self, parameter: &str) -> Option<&Value> {
        self.arguments.iter().rev().find(|(name, _)| name.as_str() == parameter).map(|(_, value)| value)
    }

    /// The text that a parameter is bound to, which is its own name unless the entry gives another.
    pub(super) fn bound_name<'a>(&'a self, parameter: &'a Parameter) -> Option<&'a str> {
        self.argument(&parameter.name).map_or(Some(parameter.name.as_str()), Value::text)
    }

    /// The name of the entity's array that this parameter takes, or `None` if it is bound to something else.
    fn component<'a>(&'a self, parameter: &'a Parameter) -> Option<&'a str> {
        let is_bare = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        self.bound_name(parameter)
            .filter(is_bare)
            .filter(|_| parameter.is_array || parameter.is_spatial || parameter.is_sparse)
    }

    fn components<'a>(&'a self, parameters: &'a [Parameter]) -> impl Iterator<Item = &'a str> {
        parameters.iter().filter_map(|parameter| self.component(parameter))
    }

    fn lacks<'a>(&'a self, parameters: &'a [Parameter], names: &Names, entity: EntityId) -> Vec<&'a str> {
        self.components(parameters).filter(|name| names.array(entity, name).is_none()).collect()
    }
}

impl Overloads<'_> {
    /// Binds each overload in `fitting`, and returns those whose parameters could all be bound, with their indices.
    /// `bind` takes an overload's index and a parameter's position.
    pub fn bind_each<T>(
        &self,
        fitting: &[usize],
        mut bind: impl FnMut(usize, usize) -> Result<T>,
    ) -> Result<Vec<(usize, Vec<T>)>> {
        let mut candidates = Vec::new();
        let mut first_error = None;
        for &index in fitting {
            let parameters = self.parameters[index];
            let takes = |key: &Text| parameters.iter().any(|parameter| parameter.name == key.as_str());
            if self.op.arguments.iter().all(|(key, _)| takes(key)) {
                match (0..parameters.len()).map(|position| bind(index, position)).collect() {
                    Ok(bound) => candidates.push((index, bound)),
                    Err(error) => first_error = first_error.or(Some(error)),
                }
            }
        }
        if candidates.is_empty() {
            let message = format!("no {} named `{}` takes all of these arguments", self.noun, self.name.as_str());
            return Err(first_error.unwrap_or_else(|| invalid(message, &self.name.location())));
        }
        Ok(candidates)
    }

    /// The entities to run on, each with the overloads whose arrays it has. An overload that needs no arrays runs once.
    fn matching(&self, names: &Names, on: Option<Vec<EntityId>>) -> Result<Vec<(Option<EntityId>, Vec<usize>)>> {
        let Overloads { op, name, noun, parameters } = self;
        let known = || parameters.iter().copied().flatten().map(|parameter| parameter.name.as_str());
        if let Some((key, _)) = op.arguments.iter().find(|(key, _)| known().all(|known| known != key.as_str())) {
            let message = format!("the {noun} `{}` has no parameter `{}`", name.as_str(), key.as_str());
            let error = unknown(message, key.as_str(), known(), &key.location());
            return Err(error.map(|error| error.note(format!("its parameters are {}", quoted(known())))));
        }

        let (per_entity, once): (Vec<usize>, Vec<usize>) =
            (0..parameters.len()).partition(|&index| op.components(parameters[index]).next().is_some());
        let fitting = |entity| -> Vec<usize> {
            per_entity.iter().copied().filter(|&index| op.lacks(parameters[index], names, entity).is_empty()).collect()
        };
        let considered = on.clone().unwrap_or_else(|| (0..names.entities.len()).collect());
        let (matching, others): (Vec<_>, Vec<_>) =
            considered.into_iter().partition(|&entity| !fitting(entity).is_empty());
        if matching.is_empty() && !once.is_empty() {
            let default_entity = on.and_then(|entities| entities.first().copied().filter(|_| entities.len() == 1));
            return Ok(vec![(default_entity, once)]);
        }
        if matching.is_empty() || on.is_some() && !others.is_empty() {
            let per_entity: Vec<_> = per_entity.iter().map(|&index| parameters[index]).collect();
            return Err(no_match(op, name, &per_entity, names, &others, on.is_some()));
        }
        Ok(matching.into_iter().map(|entity| (Some(entity), fitting(entity))).collect())
    }
}

impl Planner<'_, '_> {
    /// Makes a task for each matching entity. `lower` takes the overloads that fit it, and returns the instance's name.
    pub(super) fn on_each_entity(
        &mut self,
        overloads: &Overloads,
        on: Option<Vec<EntityId>>,
        lower: impl Fn(&mut Builder, &[usize]) -> Result<String>,
    ) -> Result<Vec<Task>> {
        let names = self.builder.scope.names;
        let location = overloads.name.location();
        let (done, act) = if overloads.noun == "kernel" { ("launched", "launch") } else { ("called", "call") };
        let mut tasks = Vec::new();
        for (default_entity, fitting) in overloads.matching(names, on)? {
            let outer = std::mem::replace(&mut self.builder.entity, default_entity);
            let lowered = self.builder.capture_code(|builder| lower(builder, &fitting));
            self.builder.entity = outer;
            let entity = default_entity.map(|entity| names.entities[entity].clone());
            let context = |error: Diagnostic| {
                let is_quoted = error.labels.iter().any(|(other, _)| other.source == location.source);
                let error = if is_quoted { error } else { error.label(location.clone(), format!("{done} here")) };
                entity.iter().fold(error, |error, entity| error.note(format!("the {act} is for the entity `{entity}`")))
            };
            let (name, code) = lowered.map_err(|error| error.map(context))?;
            tasks.push(labelled(code, name, entity));
        }
        Ok(tasks)
    }
}

fn bind_spatial<'a>(
    builder: &Builder,
    parameter: &Parameter,
    given: Option<&Value>,
    location: &Location,
) -> Result<Bound<'a>> {
    let names = builder.scope.names;
    let location = given.map_or(location.clone(), Value::location);
    let name = given.map_or(Some(parameter.name.as_str()), Value::text);
    let id = name.map(|name| names.find_component(name, builder.entity, &location)).transpose()?;
    let Some(component) = id.and_then(|id| names.spatial(id)) else {
        let name = name.unwrap_or("a literal");
        let wanted = parameter.location.text();
        let error = invalid(
            format!("`{name}` is not a `HashGrid`, a `Mesh` or a `Bvh`, but is given for `{wanted}`"),
            &location,
        );
        return Err(with_help(
            error,
            "declare one, as in `near = { type = \"HashGrid\", points = \"position\", cell = 0.1 }`",
        ));
    };
    Ok(Bound::Spatial(component.clone(), builder.spatial_type(component)?))
}

fn bind_sparse<'a>(builder: &mut Builder, op: &Op, parameter: &Parameter, location: &Location) -> Result<Bound<'a>> {
    let names = builder.scope.names;
    let given = op.argument(&parameter.name);
    let location = given.map_or(location.clone(), Value::location);
    let name = op.bound_name(parameter);
    let component = name.and_then(|name| names.find_sparse(name, builder.entity, &location));
    let (value, code) = builder.capture_code(|builder| match (component, given) {
        (Some(component), _) => builder.sparse_component(component, &location).map(|matrix| Some(matrix.into())),
        (None, Some(value)) if op.component(parameter).is_none() => builder.lower_any(value).map(Some),
        _ => Ok(None),
    })?;
    let name = name.unwrap_or("a literal");
    let wanted = parameter.location.text();
    match value {
        Some(Computed::Sparse(_)) if parameter.mutable && component.is_none() => {
            let error = invalid(format!("`{wanted}` is written, so it must be an entity's matrix"), &location);
            Err(with_help(error, "name one, as in \"k\" or \"beam.stiffness\""))
        }
        Some(Computed::Sparse(matrix)) => Ok(Bound::Sparse(matrix, code)),
        _ => Err(with_help(
            invalid(format!("`{name}` is not a `Sparse`, but is given for `{wanted}`"), &location),
            "declare one, as in `k = { type = \"Sparse<f64>\", pattern = \"bar\", size = 100 }`",
        )),
    }
}

/// `noun` is `kernel` or `procedure`.
pub(super) fn bind<'a>(
    builder: &mut Builder,
    op: &'a Op,
    parameter: &Parameter,
    noun: &str,
    location: &Location,
) -> Result<Bound<'a>> {
    let names = builder.scope.names;
    let name = &parameter.name;
    let given = op.argument(&parameter.name);
    if parameter.is_spatial {
        return bind_spatial(builder, parameter, given, location);
    } else if parameter.is_sparse {
        return bind_sparse(builder, op, parameter, location);
    }
    if let Some((value, literal)) =
        given.and_then(|value| Some((value, value.as_literal()?))).filter(|_| !parameter.is_array)
    {
        let argument = match literal.weak_type() {
            Some(ty) if ty.scalar() == Type::BOOL.scalar() => Argument::Value(ty),
            ty => ty.map_or(Argument::Unknown, Argument::Weak),
        };
        return Ok(Bound::Literal(value, argument));
    }
    if let Some(value) = given.filter(|value| !parameter.is_array && builder.names_variants(value)) {
        return Ok(Bound::Literal(value, Argument::Unknown));
    }
    let (term, code) = builder.capture_code(|builder| match (op.component(parameter).zip(builder.entity), given) {
        (Some((component, entity)), _) => {
            let location = given.map_or(location.clone(), Value::location);
            builder.variable(names.find_array(entity, component, &location)?, &location)
        }
        (None, Some(value)) => builder.lower(value),
        (None, None) => match (builder.local(name), names.parameter(name)) {
            (Some(counter), _) => Ok(Term { location: location.clone(), ..counter.clone() }),
            (None, Some(id)) => builder.variable(id, location),
            (None, None) => Err(unbound(parameter, names, noun, location)),
        },
    })?;
    refuse_unfit(parameter, &term, given.and_then(Value::text).unwrap_or(name))?;
    if parameter.mutable && parameter.is_array && builder.variable_in(&term).is_none() {
        let error = invalid(format!("the {noun} writes to `{name}`, so it must be an entity's array"), &term.location);
        return Err(with_help(error, "name one, as in \"u\" or \"grid.mass\""));
    }
    Ok(Bound::Term(term, code))
}

fn unbound(parameter: &Parameter, names: &Names, noun: &str, location: &Location) -> Error {
    let name = &parameter.name;
    let help = match nearest(name, names.members(None)) {
        _ if !names.arrays_named(name).is_empty() => {
            format!("`{name}` is an array: to take it, write `{name}: &Array<..>`")
        }
        _ if name == "pass" => "`pass` counts only inside a `repeat`".to_owned(),
        Some(near) => format!("did you mean the parameter `{near}`?"),
        None => format!("declare a parameter `{name}`, or give the entry an argument of that name"),
    };
    let error = Diagnostic::error(format!("there is no value for `{name}`")).at(location.clone());
    Error::invalid(error.label(parameter.location.clone(), format!("the {noun} takes it here")).help(help))
}

/// The error for when no entity matches, which says what each lacks.
fn no_match(
    op: &Op,
    name: &Text,
    overloads: &[&[Parameter]],
    names: &Names,
    entities: &[EntityId],
    named: bool,
) -> Error {
    const MOST_LISTED: usize = 12;
    let message = match entities.first().filter(|_| named) {
        Some(&entity) => format!("the entity `{}` lacks arrays that `{}` needs", names.entities[entity], name.as_str()),
        None => format!("no entity has the arrays that `{}` needs", name.as_str()),
    };
    let mut error = Diagnostic::error(message).at(name.location());
    for parameters in overloads {
        error = error.note(format!("it needs {}", quoted(op.components(parameters))));
    }
    for &entity in entities.iter().take(MOST_LISTED) {
        let lacking = overloads.iter().map(|parameters| op.lacks(parameters, names, entity)).min_by_key(Vec::len);
        let lacking =
            lacking.unwrap_or_default().into_iter().map(|name| match nearest(name, names.members(Some(entity))) {
                Some(near) => format!("`{name}` (it has `{near}`)"),
                None => format!("`{name}`"),
            });
        error = error.note(format!("`{}` lacks {}", names.entities[entity], lacking.collect::<Vec<_>>().join(", ")));
    }
    Error::invalid(error.help("add the array, or bind the parameter to another, such as \"u\" or \"grid.mass\""))
}
