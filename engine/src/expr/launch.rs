//! Lowers a launch of one of the user's kernels, from an entry or from a procedure.

use std::collections::BTreeMap;
use std::sync::Arc;

use weft_kernels::{Argument, Instance, Location, Parameter, Template, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::component::SpatialComponent;
use super::lengths::warn_if_lengths_part;
use super::sparse_term::SparseTerm;
use super::term::{Form, Term};
use super::value::Value;
use crate::array::{element_count, string_use};
use crate::device::{Launch, Role};
use crate::error::{Error, Result};
use crate::program::{Block, Extent, ExtentSource, Shape, Slot};

/// What a parameter is bound to, before its type is inferred.
pub(crate) enum Bound<'a> {
    /// With the instructions that compute it.
    Term(Term, Block),
    /// A literal, which is read once the type is known.
    Literal(&'a Value, Argument),
    Spatial(Arc<SpatialComponent>, Type),
    /// With the instructions that compute it.
    Sparse(Box<SparseTerm>, Block),
}

impl Bound<'_> {
    pub fn argument(&self, parameter: &Parameter) -> Argument {
        match self {
            Bound::Term(term, _) if parameter.is_array => Argument::Array(term.ty.clone(), term.shape.rank() as u8),
            Bound::Term(term, _) => term.argument(),
            Bound::Literal(_, argument) => argument.clone(),
            Bound::Spatial(_, ty) => Argument::Spatial(ty.clone()),
            Bound::Sparse(matrix, _) => Argument::Sparse(Box::new(matrix.values.argument())),
        }
    }
}

impl Builder<'_> {
    /// Adds the instructions of a launch. `over` is its shape, with the instructions that compute that.
    pub fn launch_instance(
        &mut self,
        template: &Template,
        instance: &Instance,
        bound: Vec<Bound>,
        over: Option<(Term, Block)>,
        location: &Location,
    ) -> Result<()> {
        let kernel = instance.compile(self.scope.fast_math).map_err(Error::invalid)?;
        for warning in self.scope.device.warnings_for(&kernel) {
            self.console.iter().for_each(|console| console.warn(&warning));
        }

        let written = check_aliases(self, template.parameters(), &bound, location)?;
        let mut slots = Vec::new();
        let mut first_array = None;
        let mut bindings = BTreeMap::new();
        let mut first_height = None;
        for (parameter, bound) in template.parameters().iter().zip(bound) {
            let param = &instance.params()[slots.len()];
            let explain =
                |error: Error| error.map(|error| error.label(parameter.location.clone(), "for this parameter"));
            let (term, mut code) = match bound {
                Bound::Spatial(component, _) => {
                    component.note_reader(&kernel, slots.len());
                    slots.extend(self.spatial_fields(&component)?);
                    continue;
                }
                Bound::Sparse(matrix, code) => {
                    self.code.extend(code);
                    let [_, _, values, ..] = &instance.params()[slots.len()..] else {
                        unreachable!("it has five fields")
                    };
                    let matrix = self.convert_sparse(*matrix, &values.element)?;
                    slots.extend(matrix.fields());
                    bindings.extend(
                        self.variable_in(&matrix.values).map(|id| (&parameter.name, self.scope.names.full_name(id))),
                    );
                    first_height.get_or_insert(matrix.height);
                    continue;
                }
                Bound::Term(term, code) => (term, code),
                Bound::Literal(value, _) => (self.lower_as(value, &param.element).map_err(explain)?, Vec::new()),
            };
            let shape = term.shape.clone();
            let (slot, more) = self.capture_code(|builder| match parameter.is_array {
                true => builder.store(&term),
                false => bind_value(builder, term, &param.element, &written).map_err(explain),
            })?;
            code.extend(more);
            self.push_cached(code);
            if parameter.is_array {
                first_array.get_or_insert((slot, shape));
                if let Some(id) = self.slots[slot].variable() {
                    bindings.insert(&parameter.name, self.scope.names.full_name(id));
                }
            }
            slots.push(slot);
        }

        let extent_location = over.as_ref().map_or(location, |(term, _)| &term.location).clone();
        let extent = match (over, first_array) {
            (Some((over, mut code)), _) => {
                let (extent, more) = self.capture_code(|builder| builder.extent(over))?;
                code.extend(more);
                self.push_cached(code);
                extent
            }
            (None, Some((slot, shape))) => extent_of(slot, shape),
            (None, None) => first_height.map_or(Ok(Extent::Fixed(vec![1])), |rows| self.extent(rows))?,
        };
        check_rank(kernel.rank, &extent, instance.name(), &extent_location)?;
        let entity =
            self.entity.map(|entity| format!("the launch was for the entity `{}`", self.scope.names.entities[entity]));
        let bindings = bindings.iter().map(|(parameter, array)| format!("`{parameter}` is `{array}`"));
        let note =
            Some(entity.into_iter().chain(bindings).collect::<Vec<_>>().join("; ")).filter(|note| !note.is_empty());
        let launch = Launch { kernel, arguments: slots, role: Role::Kernel };
        warn_if_lengths_part(self, &launch, &extent, location)?;
        self.launch(launch, extent, note, location)
    }

    /// A shape that is given as an array, a list of integers or one integer.
    pub fn extent(&mut self, term: Term) -> Result<Extent> {
        let location = term.location.clone();
        if let Some(dims) = term.shape.known().filter(|dims| !dims.is_empty()) {
            // The empty list is an array too.
            return Ok(Extent::Fixed(if term.is_weak && dims == [0] { Vec::new() } else { dims.to_vec() }));
        }
        if !term.is_single() {
            return Ok(extent_of(self.store(&term)?, term.shape));
        }
        let (slot, rank) = self.store_counts(term)?;
        match self.constant_counts(slot, &location)? {
            Some(dims) => Ok(Extent::Fixed(dims)),
            None => Ok(Extent::Varying { source: ExtentSource::Counts(slot), rank }),
        }
    }
}

/// Refuses a term that no kernel could take for this parameter. `described` is how it was written.
pub(crate) fn refuse_unfit(parameter: &Parameter, term: &Term, described: &str) -> Result<()> {
    let name = &parameter.name;
    if term.ty == Type::String {
        let error = string_use(format!("`{described}` holds `String`s, which cannot be passed to a kernel"));
        return Err(at(
            with_help(error, "strings stay on the host: give the kernel indices, and `gather` with them"),
            &term.location,
        ));
    }
    if parameter.is_array && !(1..=4).contains(&term.shape.rank()) {
        let message = format!("`{name}` takes an array of 1 to 4 axes, and `{described}` is {}", term.summary());
        return Err(invalid(message, &term.location));
    }
    Ok(())
}

/// The slot of a value argument. It is a copy if the kernel writes the array that it comes from.
fn bind_value(builder: &mut Builder, term: Term, ty: &Type, written: &[Slot]) -> Result<Slot> {
    let location = term.location.clone();
    let slot = builder.store_as(term, ty)?;
    match written.contains(&slot) {
        true => builder.copy(&Term::new(ty.clone(), Shape::SINGLE, Form::Stored(slot), &location)),
        false => Ok(slot),
    }
}

/// Refuses an array that is bound twice if either binding writes it. Returns the slots that are written.
fn check_aliases(
    builder: &Builder,
    parameters: &[Parameter],
    bound: &[Bound],
    location: &Location,
) -> Result<Vec<Slot>> {
    let mut arrays: Vec<(&Parameter, Slot)> = Vec::new();
    for (parameter, bound) in parameters.iter().zip(bound) {
        let term = match bound {
            Bound::Term(term, _) if parameter.is_array => term,
            Bound::Sparse(matrix, _) => &matrix.values,
            _ => continue,
        };
        let Form::Stored(slot) = &term.form else { continue };
        let clash = arrays.iter().find(|(other, bound)| bound == slot && (other.mutable || parameter.mutable));
        if let Some((other, _)) = clash {
            let array = builder.name_of(term);
            let message = format!(
                "`{array}` is bound to both `{}` and `{}`, and one of them is `&mut`",
                other.name, parameter.name
            );
            return Err(with_help(invalid(message, location), "write to a second array, and then `swap` the two"));
        }
        arrays.push((parameter, *slot));
    }
    Ok(arrays.into_iter().filter(|(parameter, _)| parameter.mutable).map(|(_, slot)| slot).collect())
}

fn extent_of(slot: Slot, shape: Shape) -> Extent {
    match shape {
        Shape::Known(dims) => Extent::Fixed(dims),
        Shape::Varying(rank) => Extent::Varying { source: ExtentSource::ShapeOf(slot), rank },
    }
}

pub(crate) fn check_rank(wanted: Option<u8>, extent: &Extent, kernel: &str, location: &Location) -> Result<()> {
    let (rank, shape) = match extent {
        Extent::Fixed(dims) => {
            element_count(dims).map_err(|error| at(error, location))?;
            (dims.len(), format!("the shape {dims:?}"))
        }
        Extent::Varying { rank, .. } => (*rank, format!("{rank} axes")),
    };
    let tid = |rank: usize| if rank == 1 { "tid()".to_owned() } else { format!("tid{rank}()") };
    match wanted.map(usize::from) {
        _ if !(1..=4).contains(&rank) => {
            Err(invalid(format!("a launch has 1 to 4 axes, and this has {shape}"), location))
        }
        Some(wanted) if wanted != rank => Err(with_help(
            invalid(format!("`{kernel}` calls `{}`, but its launch has {shape}", tid(wanted)), location),
            format!("call `{}`, or give `over` a shape of rank {wanted}", tid(rank)),
        )),
        _ => Ok(()),
    }
}
