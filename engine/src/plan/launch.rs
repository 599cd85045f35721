//! Binds a kernel's parameters, by name, to an entity's arrays and to values.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_kernels::{Argument, Diagnostic, Location, Parameter, Template, Type, nearest};

use super::lengths::warn_if_lengths_part;
use super::op::Op;
use super::{Planner, Task};
use crate::array::{Buffer, element_count, string_use};
use crate::device::{Launch, Role};
use crate::error::{Error, Result};
use crate::expr::{
    Builder, EntityId, Form, Home, Names, Shape, SpatialComponent, Term, Text, Value, at, invalid, quoted, unknown,
    with_help,
};
use crate::routine::{Extent, ExtentSource, Slot, Step};

/// What a parameter is bound to, before its type is settled.
enum Bound<'a> {
    /// With the steps that compute it.
    Term(Term, Vec<Step>),
    /// A literal, which is read once the type is known.
    Literal(&'a Value, Argument),
    Spatial(Arc<SpatialComponent>, Type),
}

impl Op {
    fn argument(&self, parameter: &str) -> Option<&Value> {
        self.arguments.iter().rev().find(|(name, _)| name.as_str() == parameter).map(|(_, value)| value)
    }

    /// The name that an array parameter takes from the entity, unless it is bound to something else.
    fn component<'a>(&'a self, parameter: &'a Parameter) -> Option<&'a str> {
        let is_bare = |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let name = self.argument(&parameter.name).map_or(Some(parameter.name.as_str()), Value::as_text);
        name.filter(is_bare).filter(|_| parameter.is_array || parameter.is_spatial)
    }

    fn components<'a>(&'a self, template: &'a Template) -> impl Iterator<Item = &'a str> {
        template.parameters().iter().filter_map(|parameter| self.component(parameter))
    }

    fn lacks<'a>(&'a self, template: &'a Template, names: &Names, entity: Option<EntityId>) -> Vec<&'a str> {
        self.components(template)
            .filter(|name| entity.is_none_or(|entity| names.array(entity, name).is_none()))
            .collect()
    }
}

impl Planner<'_, '_> {
    pub(super) fn kernel(&mut self, op: &Op, name: &Text, on: Option<Vec<EntityId>>) -> Result<Vec<Task>> {
        let names = self.builder.scope.names;
        let templates = self.builder.scope.compiler.program.kernels(&name.0).map_err(Error::invalid)?;
        let parameters = || templates.iter().flat_map(Template::parameters).map(|parameter| parameter.name.as_str());
        if let Some((key, _)) = op.arguments.iter().find(|(key, _)| parameters().all(|known| known != key.as_str())) {
            let message = format!("the kernel `{}` has no parameter `{}`", name.as_str(), key.as_str());
            let error = unknown(message, key.as_str(), parameters(), &key.place());
            return Err(error.map(|error| error.note(format!("its parameters are {}", quoted(parameters())))));
        }

        let per_entity: Vec<_> = templates.iter().filter(|template| op.components(template).next().is_some()).collect();
        let fitting = |entity| -> Vec<&Template> {
            per_entity.iter().copied().filter(|template| op.lacks(template, names, Some(entity)).is_empty()).collect()
        };
        let considered = on.clone().unwrap_or_else(|| (0..names.entities.len()).collect());
        let (matching, others): (Vec<_>, Vec<_>) =
            considered.into_iter().partition(|&entity| !fitting(entity).is_empty());
        if matching.is_empty() && per_entity.len() < templates.len() {
            let once: Vec<_> = templates.iter().filter(|template| op.components(template).next().is_none()).collect();
            let home = on.and_then(|entities| entities.first().copied().filter(|_| entities.len() == 1));
            return Ok(vec![self.launch(op, name, &once, home)?]);
        }
        if matching.is_empty() || on.is_some() && !others.is_empty() {
            return Err(no_match(op, name, &per_entity, names, &others, on.is_some()));
        }
        matching.into_iter().map(|entity| self.launch(op, name, &fitting(entity), Some(entity))).collect()
    }

    fn launch(&mut self, op: &Op, name: &Text, templates: &[&Template], home: Option<EntityId>) -> Result<Task> {
        let outer = std::mem::replace(&mut self.builder.entity, home);
        let lowered = self.builder.apart(|builder| launch(builder, op, name, templates));
        self.builder.entity = outer;
        let entity = home.map(|entity| self.builder.scope.names.entities[entity].clone());
        let context = |error: Diagnostic| {
            let is_quoted = error.labels.iter().any(|(place, _)| place.source == name.place().source);
            let error = if is_quoted { error } else { error.label(name.place(), "launched here") };
            entity.iter().fold(error, |error, entity| error.note(format!("the launch is for the entity `{entity}`")))
        };
        let (name, steps) = lowered.map_err(|error| error.map(context))?;
        Ok(Task { entity, ..Task::new(name, steps) })
    }
}

/// Adds the steps of one launch, and gives the name of the kernel's instance.
fn launch(builder: &mut Builder, op: &Op, name: &Text, templates: &[&Template]) -> Result<String> {
    let place = name.place();
    let (mut candidates, mut first_error) = (Vec::new(), None);
    for &template in templates {
        let takes = |key: &Text| template.parameters().iter().any(|parameter| parameter.name == key.as_str());
        if op.arguments.iter().all(|(key, _)| takes(key)) {
            let bound = template.parameters().iter().map(|parameter| bind(builder, op, parameter, &place));
            match bound.collect::<Result<Vec<_>>>() {
                Ok(bound) => candidates.push((template, bound)),
                Err(error) => drop(first_error.get_or_insert(error)),
            }
        }
    }
    if candidates.is_empty() {
        let message = format!("no kernel named `{}` takes all of these arguments", name.as_str());
        return Err(first_error.unwrap_or_else(|| invalid(message, &place)));
    }
    let arguments = candidates.iter().map(|(template, bound)| {
        template.parameters().iter().zip(bound).map(|(parameter, bound)| bound.argument(parameter)).collect()
    });
    let arguments: Vec<Vec<Argument>> = arguments.collect();
    let overloads: Vec<_> =
        candidates.iter().zip(&arguments).map(|(found, arguments)| (found.0, &arguments[..])).collect();
    let (index, instance) = Template::instantiate(&overloads).map_err(Error::invalid)?;
    let kernel = instance.compile(builder.scope.fast_math).map_err(Error::invalid)?;
    let (template, bound) = candidates.swap_remove(index);
    for warning in builder.scope.device.warnings_for(&kernel) {
        let always = builder.constant(Buffer::of_value(true)?, &place);
        let condition = builder.store(&always)?;
        builder.steps.push(Step::Warn { condition, warning: Some(Box::new(warning)) });
    }

    let written = check_aliases(builder, template.parameters(), &bound, &place)?;
    let (mut slots, mut first_array, mut bindings) = (Vec::new(), None, BTreeMap::new());
    for (parameter, bound) in template.parameters().iter().zip(bound) {
        let param = &instance.params()[slots.len()];
        let explain = |error: Error| error.map(|error| error.label(parameter.location.clone(), "for this parameter"));
        let (term, mut steps) = match bound {
            Bound::Spatial(component, _) => {
                component.note_reader(&kernel, slots.len());
                slots.extend(builder.spatial_fields(&component)?);
                continue;
            }
            Bound::Term(term, steps) => (term, steps),
            Bound::Literal(value, _) => (builder.lower_as(value, &param.element).map_err(explain)?, Vec::new()),
        };
        let shape = term.shape.clone();
        let (slot, more) = builder.apart(|builder| match parameter.is_array {
            true => builder.store(&term),
            false => bind_value(builder, term, &param.element, &written).map_err(explain),
        })?;
        steps.extend(more);
        builder.push_cached(steps);
        if parameter.is_array {
            first_array.get_or_insert((slot, shape));
            if let Home::Variable(id) = builder.homes[slot] {
                bindings.insert(&parameter.name, builder.scope.names.full_name(id));
            }
        }
        slots.push(slot);
    }

    let extent = match (&op.over, first_array) {
        (Some(over), _) => {
            let (extent, steps) = builder.apart(|builder| launch_extent(builder, over))?;
            builder.push_cached(steps);
            extent
        }
        (None, Some((slot, shape))) => extent_of(slot, shape, &place),
        (None, None) => Extent::Fixed(vec![1]),
    };
    check_rank(kernel.rank, &extent, instance.name(), &op.over.as_ref().map_or(place.clone(), Value::place))?;
    let entity = builder
        .entity
        .map(|entity| format!("the launch was for the entity `{}`", builder.scope.names.entities[entity]));
    let bindings = bindings.iter().map(|(parameter, array)| format!("`{parameter}` is `{array}`"));
    let note = Some(entity.into_iter().chain(bindings).collect::<Vec<_>>().join("; ")).filter(|note| !note.is_empty());
    let launch = Launch { kernel, arguments: slots, role: Role::Kernel };
    warn_if_lengths_part(builder, &launch, &extent, &place)?;
    builder.launch(launch, extent, note, &place)?;
    Ok(instance.name().to_owned())
}

impl Bound<'_> {
    fn argument(&self, parameter: &Parameter) -> Argument {
        match self {
            Bound::Term(term, _) if parameter.is_array => Argument::Array(term.ty.clone(), term.shape.rank() as u8),
            Bound::Term(term, _) => term.argument(),
            Bound::Literal(_, argument) => argument.clone(),
            Bound::Spatial(_, ty) => Argument::Spatial(ty.clone()),
        }
    }
}

fn bind_spatial<'a>(
    builder: &Builder,
    parameter: &Parameter,
    given: Option<&Value>,
    place: &Location,
) -> Result<Bound<'a>> {
    let (names, place) = (builder.scope.names, given.map_or(place.clone(), Value::place));
    let name = given.map_or(Some(parameter.name.as_str()), Value::as_text);
    let id = name.map(|name| names.find_component(name, builder.entity, &place)).transpose()?;
    let Some(component) = id.and_then(|id| names.spatial(id)) else {
        let (name, wanted) = (name.unwrap_or("a literal"), parameter.location.text());
        let error =
            invalid(format!("`{name}` is neither a `HashGrid` nor a `Mesh`, but is given for `{wanted}`"), &place);
        return Err(with_help(
            error,
            "declare one, as in `near = { type = \"HashGrid\", points = \"position\", cell = 0.1 }`",
        ));
    };
    Ok(Bound::Spatial(component.clone(), builder.spatial_type(component)?))
}

fn bind<'a>(builder: &mut Builder, op: &'a Op, parameter: &Parameter, place: &Location) -> Result<Bound<'a>> {
    let (names, name, given) = (builder.scope.names, &parameter.name, op.argument(&parameter.name));
    if parameter.is_spatial {
        return bind_spatial(builder, parameter, given, place);
    }
    if let Some((value, literal)) =
        given.and_then(|value| Some((value, value.as_literal()?))).filter(|_| !parameter.is_array)
    {
        let argument = match literal.plain_type() {
            Some(ty) if ty.scalar() == Type::BOOL.scalar() => Argument::Value(ty),
            ty => ty.map_or(Argument::Unknown, Argument::Plain),
        };
        return Ok(Bound::Literal(value, argument));
    }
    if let Some(value) = given.filter(|value| !parameter.is_array && builder.names_variants(value)) {
        return Ok(Bound::Literal(value, Argument::Unknown));
    }
    let (term, steps) = builder.apart(|builder| match (op.component(parameter).zip(builder.entity), given) {
        (Some((component, entity)), _) => {
            let place = given.map_or(place.clone(), Value::place);
            builder.variable(names.find_array(entity, component, &place)?, &place)
        }
        (None, Some(value)) => builder.lower(value),
        (None, None) => match (builder.local(name), names.parameter(name)) {
            (Some(counter), _) => Ok(Term { place: place.clone(), ..counter.clone() }),
            (None, Some(id)) => builder.variable(id, place),
            (None, None) => Err(unbound(parameter, names, place)),
        },
    })?;
    let described = given.and_then(Value::as_text).unwrap_or(name);
    if term.ty == Type::String {
        let error = string_use(format!("`{described}` holds `String`s, which cannot be passed to a kernel"));
        return Err(at(
            with_help(error, "strings stay on the host: give the kernel indices, and `gather` with them"),
            &term.place,
        ));
    }
    if parameter.is_array && !(1..=4).contains(&term.shape.rank()) {
        let message = format!("`{name}` takes an array of 1 to 4 axes, and `{described}` is {}", term.summary());
        return Err(invalid(message, &term.place));
    }
    let is_variable = matches!(term.form, Form::Stored(slot) if matches!(builder.homes[slot], Home::Variable(_)));
    if parameter.mutable && parameter.is_array && !is_variable {
        let error = invalid(format!("the kernel writes to `{name}`, so it must be an entity's array"), &term.place);
        return Err(with_help(error, "name one, as in \"u\" or \"grid.mass\""));
    }
    Ok(Bound::Term(term, steps))
}

/// The slot of a value argument. It is a copy if the kernel writes the array that it comes from.
fn bind_value(builder: &mut Builder, term: Term, ty: &Type, written: &[Slot]) -> Result<Slot> {
    let place = term.place.clone();
    let slot = builder.store_as(term, ty)?;
    match written.contains(&slot) {
        true => builder.copy(&Term::new(ty.clone(), Shape::SINGLE, Form::Stored(slot), &place)),
        false => Ok(slot),
    }
}

/// Refuses an array that is bound twice if either binding writes it, and gives the slots that are written.
fn check_aliases(builder: &Builder, parameters: &[Parameter], bound: &[Bound], place: &Location) -> Result<Vec<Slot>> {
    let mut arrays: Vec<(&Parameter, Slot)> = Vec::new();
    for (parameter, bound) in parameters.iter().zip(bound).filter(|(parameter, _)| parameter.is_array) {
        let Bound::Term(Term { form: Form::Stored(slot), .. }, _) = bound else { continue };
        let clash = arrays.iter().find(|(other, bound)| bound == slot && (other.mutable || parameter.mutable));
        if let (Some((other, _)), Home::Variable(id)) = (clash, &builder.homes[*slot]) {
            let array = builder.scope.names.full_name(*id);
            let message = format!(
                "`{array}` is bound to both `{}` and `{}`, and one of them is `&mut`",
                other.name, parameter.name
            );
            return Err(with_help(invalid(message, place), "write to a second array, and then `swap` the two"));
        }
        arrays.push((parameter, *slot));
    }
    Ok(arrays.into_iter().filter(|(parameter, _)| parameter.mutable).map(|(_, slot)| slot).collect())
}

/// A shape that is given as an array, a list of integers or one integer.
pub(crate) fn launch_extent(builder: &mut Builder, shape: &Value) -> Result<Extent> {
    let (term, place) = (builder.lower(shape)?, shape.place());
    if let Some(dims) = term.shape.known().filter(|dims| !dims.is_empty()) {
        // The empty list is an array too.
        return Ok(Extent::Fixed(if term.plain && dims == [0] { Vec::new() } else { dims.to_vec() }));
    }
    if !term.is_single() {
        return Ok(extent_of(builder.store(&term)?, term.shape, &place));
    }
    let (slot, rank) = builder.store_counts(term)?;
    match builder.constant_counts(slot, &place)? {
        Some(dims) => Ok(Extent::Fixed(dims)),
        None => Ok(Extent::Varying { source: ExtentSource::Counts(slot), rank, place }),
    }
}

fn extent_of(slot: Slot, shape: Shape, place: &Location) -> Extent {
    match shape {
        Shape::Known(dims) => Extent::Fixed(dims),
        Shape::Varying(rank) => Extent::Varying { source: ExtentSource::ShapeOf(slot), rank, place: place.clone() },
    }
}

pub(crate) fn check_rank(wanted: Option<u8>, extent: &Extent, kernel: &str, place: &Location) -> Result<()> {
    let (rank, shape) = match extent {
        Extent::Fixed(dims) => {
            element_count(dims).map_err(|error| at(error, place))?;
            (dims.len(), format!("the shape {dims:?}"))
        }
        Extent::Varying { rank, .. } => (*rank, format!("{rank} axes")),
    };
    let tid = |rank: usize| if rank == 1 { "tid()".to_owned() } else { format!("tid{rank}()") };
    match wanted.map(usize::from) {
        _ if !(1..=4).contains(&rank) => Err(invalid(format!("a launch has 1 to 4 axes, and this has {shape}"), place)),
        Some(wanted) if wanted != rank => Err(with_help(
            invalid(format!("`{kernel}` calls `{}`, but its launch has {shape}", tid(wanted)), place),
            format!("call `{}`, or give `over` a shape of rank {wanted}", tid(rank)),
        )),
        _ => Ok(()),
    }
}

fn unbound(parameter: &Parameter, names: &Names, place: &Location) -> Error {
    let name = &parameter.name;
    let help = match nearest(name, names.members(None)) {
        _ if !names.arrays_named(name).is_empty() => {
            format!("`{name}` is an array: to take it, write `{name}: &Array<..>`")
        }
        _ if name == "pass" => "`pass` counts only inside a `repeat`".to_owned(),
        Some(near) => format!("did you mean the parameter `{near}`?"),
        None => format!("declare a parameter `{name}`, or give the launch an argument of that name"),
    };
    let error = Diagnostic::error(format!("there is no value for `{name}`")).at(place.clone());
    Error::invalid(error.label(parameter.location.clone(), "the kernel takes it here").help(help))
}

/// Says what each entity lacks.
fn no_match(op: &Op, name: &Text, templates: &[&Template], names: &Names, entities: &[EntityId], named: bool) -> Error {
    const MOST_LISTED: usize = 12;
    let message = match entities.first().filter(|_| named) {
        Some(&entity) => format!("the entity `{}` lacks arrays that `{}` needs", names.entities[entity], name.as_str()),
        None => format!("no entity has the arrays that `{}` needs", name.as_str()),
    };
    let mut error = Diagnostic::error(message).at(name.place());
    for template in templates {
        error = error.note(format!("it needs {}", quoted(op.components(template))));
    }
    for &entity in entities.iter().take(MOST_LISTED) {
        let lacking = templates.iter().map(|template| op.lacks(template, names, Some(entity))).min_by_key(Vec::len);
        let lacking =
            lacking.unwrap_or_default().into_iter().map(|name| match nearest(name, names.members(Some(entity))) {
                Some(near) => format!("`{name}` (it has `{near}`)"),
                None => format!("`{name}`"),
            });
        error = error.note(format!("`{}` lacks {}", names.entities[entity], lacking.collect::<Vec<_>>().join(", ")));
    }
    Error::invalid(error.help("add the array, or bind the parameter to another, such as \"u\" or \"grid.mass\""))
}
