//! Evaluating expressions over a simulation's arrays and parameters.

use bevy_ecs::world::WorldId;
use weft_kernels::Diagnostic;

use super::Simulation;
use super::column::unless_missing;
use super::prepared::{Found, Prepared, Purpose, lower};
use super::state::Assumptions;
use crate::array::{AnyArray, ElementType, Slab};
use crate::error::{Error, Result};
use crate::expr::{Form, Term, Value, at};
use crate::program::{Extent, ExtentSource, Shape, read_counts};

/// An expression that [`Simulation::prepare`] has compiled, for that simulation to evaluate any number of times.
#[derive(Clone, Debug)]
pub struct Expression {
    world: WorldId,
    index: usize,
    element: ElementType,
    shape: Shape,
    is_weak: bool,
    pub(super) slab: Option<Slab>,
    /// Whether it is a column with a `min` or a `max` in it.
    may_be_missing: bool,
    /// For such a column, a `bool` that is true while it has no value.
    pub(super) is_missing: Option<Box<Expression>>,
}

impl Expression {
    /// The type of its elements. A weakly typed number is `i64` or `f64`.
    pub fn element_type(&self) -> &ElementType {
        &self.element
    }

    /// Its shape when it was prepared, unless that depends on values that change during the run.
    pub fn shape(&self) -> Option<&[usize]> {
        self.shape.known()
    }

    /// Whether it is a weakly typed number or a list of them: like an unsuffixed literal, it takes the other operand's
    /// type.
    #[doc(hidden)]
    pub fn is_weakly_typed(&self) -> bool {
        self.is_weak
    }
}

impl Simulation {
    /// The current value of an expression. A single value has rank 0, and a weakly typed list is an array of `i64` or
    /// `f64`.
    pub fn eval(&mut self, value: impl Into<Value>) -> Result<AnyArray> {
        let value = value.into();
        Ok(AnyArray(self.state.evaluate(|builder| lower(builder, &value, None))?.0.into_whole()?))
    }

    /// Like `eval`, but converted as it would be for an array of this element type. The trailing axes of a list make up
    /// the element.
    pub fn eval_as(&mut self, value: impl Into<Value>, element: &ElementType) -> Result<AnyArray> {
        let value = value.into();
        Ok(AnyArray(self.state.evaluate(|builder| lower(builder, &value, Some(&element.0)))?.0.into_whole()?))
    }

    /// An array of that type and shape, made as [`Op::set`](crate::Op::set) would: one element fills it.
    pub(super) fn eval_filled(
        &mut self,
        value: impl Into<Value>,
        element: &ElementType,
        shape: &[usize],
    ) -> Result<AnyArray> {
        self.eval_filled_in(value.into(), element, shape, None)
    }

    /// Like `eval_filled`, but makes only this shard's part if there is a `slab`.
    pub(super) fn eval_filled_in(
        &mut self,
        value: Value,
        element: &ElementType,
        shape: &[usize],
        slab: Option<Slab>,
    ) -> Result<AnyArray> {
        let shape = Shape::Known(shape.to_vec());
        let filled = self.state.evaluate(|builder| {
            let term = builder.lower_as(&value, &element.0)?;
            let slot = builder.temporary_in(&element.0, &shape, slab.clone(), &term.location)?;
            let target = Term::new(element.0.clone(), shape.clone(), Form::Stored(slot), &term.location);
            match term.form {
                // Compiling a kernel to do this once would take longer.
                Form::Stored(source) if term.is_single() => builder.fill(slot, source, &term.location),
                _ => builder.assign(&target, term)?,
            }
            Ok((slot, ()))
        });
        Ok(AnyArray(filled?.0))
    }

    /// The current value of a shape, as [`Op::over`](crate::Op::over) takes it: a list of integers, one integer, or an
    /// array's name.
    #[doc(hidden)]
    pub fn eval_shape(&mut self, shape: impl Into<Value>) -> Result<Vec<usize>> {
        let shape = shape.into();
        let (buffer, extent) =
            self.state.evaluate(|builder| match builder.lower(&shape).and_then(|term| builder.extent(term))? {
                extent @ Extent::Varying {
                    source: ExtentSource::Counts(slot) | ExtentSource::ShapeOf(slot), ..
                } => Ok((slot, extent)),
                extent => Ok((builder.counter(&shape.location())?.0, extent)),
            })?;
        let mut dims = buffer.shape().to_vec();
        match extent {
            Extent::Fixed(fixed) => dims = fixed,
            Extent::Varying { source: ExtentSource::Counts(_), .. } => {
                dims = read_counts(&buffer).map_err(|error| at(error, &shape.location()))?;
            }
            Extent::Varying { .. } => {}
        }
        Ok(dims)
    }

    /// Checks and lowers an expression without evaluating it. One that contains `initial(..)` must be prepared before
    /// the first step. On `cpu` it is interpreted until it has done enough work to make compiling worthwhile.
    pub fn prepare(&mut self, value: impl Into<Value>) -> Result<Expression> {
        self.add_prepared(value.into(), Purpose::Value(None))
    }

    /// Like `prepare`, for a column of a report, which must not end the run just because it has no value. While it
    /// needs the `min` or `max` of an empty array, it is NaN instead of a fault. Integers then become `f64`.
    #[doc(hidden)]
    pub fn prepare_column(&mut self, value: impl Into<Value>) -> Result<Expression> {
        let value = value.into();
        let mut column = self.add_prepared(value.clone(), Purpose::Column)?;
        if column.may_be_missing {
            column.is_missing = Some(Box::new(self.add_prepared(value, Purpose::IsMissing)?));
        }
        Ok(column)
    }

    /// Prepares an array by its entity and name, which need not be valid in an expression.
    #[doc(hidden)]
    pub fn prepare_array(&mut self, entity: &str, name: &str) -> Result<Expression> {
        let value = Value::from(format!("{entity}.{name}"));
        let id = self.state.names.find(&format!("{entity}.{name}"), None, &value.location())?;
        self.add_prepared(value, Purpose::Array(id))
    }

    /// Does what [`Simulation::prepare`] does, with the conversion of [`Simulation::eval_as`].
    pub fn prepare_as(&mut self, value: impl Into<Value>, element: &ElementType) -> Result<Expression> {
        self.add_prepared(value.into(), Purpose::Value(Some(element.0.clone())))
    }

    /// The current value of a prepared expression.
    pub fn value(&mut self, expression: &Expression) -> Result<AnyArray> {
        self.sharded_value(expression)?.0.into_whole().map(AnyArray)
    }

    /// Like `value`, but a result that [is sharded](AnyArray::is_sharded) stays sharded, so no shard holds all of it.
    #[doc(hidden)]
    pub fn sharded_value(&mut self, expression: &Expression) -> Result<AnyArray> {
        self.stop_deferring();
        self.compile_prepared(self.position_of(expression)?)?;
        let compiled = self.prepared[expression.index].compiled.as_mut().expect("it has just been compiled");
        let value = self.state.result(compiled, false)?;
        let is_missing = expression.is_missing.as_ref().map(|it| self.sharded_value(it)).transpose()?;
        unless_missing(value, is_missing.map(|it| it.0)).map(AnyArray)
    }

    pub(super) fn position_of(&self, expression: &Expression) -> Result<usize> {
        if expression.world != self.world().id() {
            return Err(Error::invalid(Diagnostic::error("this expression was prepared by another simulation")));
        }
        Ok(expression.index)
    }

    pub(super) fn add_prepared(&mut self, value: Value, purpose: Purpose) -> Result<Expression> {
        let index = self.prepared.len();
        self.prepared.push(Prepared { value, purpose, compiled: None, term: None });
        self.compile_prepared(index).inspect_err(|_| self.prepared.truncate(index))?;
        let Found { ty, shape, is_weak, slab, may_be_missing } =
            self.prepared[index].term.take().expect("it has just been compiled");
        Ok(Expression {
            world: self.world().id(),
            index,
            element: ElementType(ty),
            shape,
            is_weak,
            slab,
            may_be_missing,
            is_missing: None,
        })
    }

    pub(super) fn compile_prepared(&mut self, index: usize) -> Result<()> {
        if self.prepared[index].compiled.is_some() {
            return Ok(());
        }
        self.find_varying();
        let prepared = &mut self.prepared[index];
        let assumptions =
            Assumptions { varying: self.varying.get_or_insert_default(), after_setup: true, is_profiled: false };
        let device = self.state.devices.for_occasional_code();
        let (plan, found) = self.state.compile_on(&device, assumptions, |builder| prepared.lower(builder))?;
        (prepared.compiled, prepared.term) = (Some(plan), Some(found));
        Ok(())
    }
}
