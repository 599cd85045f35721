//! The public interface to a simulation's arrays and parameters.

use bevy_ecs::world::World;
use weft_kernels::{Location, Type};

use super::Simulation;
use crate::array::{AnyArray, Buffer, Element};
use crate::error::Result;
use crate::expr::{EntityId, Role, STEP, Text, Value, at, invalid, with_help};
use crate::program::VariableId;

impl Simulation {
    /// Adds an array to an entity, replacing any of that name. The entity is created if it does not exist.
    pub fn insert(&mut self, entity: impl Into<Text>, name: impl Into<Text>, array: impl Into<AnyArray>) -> Result<()> {
        let entity = entity.into();
        let name = name.into();
        let owner = self.owner(&entity, &name)?;
        let array = self.split_for(entity.as_str(), array.into().0)?;
        self.put(owner, name.as_str(), array, Role::Data);
        Ok(())
    }

    /// Checks the names of a component and of its entity, and creates the entity if it is new.
    pub(super) fn owner(&mut self, entity: &Text, name: &Text) -> Result<EntityId> {
        for text in [entity, name] {
            check_name(text)?;
            if self.state.names.parameter(text.as_str()).is_some() {
                return Err(clash(text, "a parameter"));
            }
        }
        let state = &mut self.state;
        Ok(state.names.entity(entity.as_str()).unwrap_or_else(|| {
            state.storage.add_entity(entity.as_str());
            state.names.add_entity(entity.as_str())
        }))
    }

    pub(super) fn put(&mut self, entity: EntityId, name: &str, buffer: Buffer, role: Role) -> VariableId {
        let shape = buffer.whole_shape().to_vec();
        let id = match self.state.names.array(entity, name) {
            Some(id) => {
                self.replace(id, buffer);
                id
            }
            None => self.declare(Some(entity), name, buffer),
        };
        self.state.names.variables[id].declared_shape = shape;
        if !matches!(std::mem::replace(&mut self.state.names.variables[id].role, role), Role::Data) {
            self.forget_plans();
        }
        id
    }

    /// Sets a parameter to the current value of `value`. A new name creates a parameter, which is weakly typed if the
    /// value is. To give it a fixed type, pass the result of [`Simulation::eval_as`]. An existing parameter keeps its
    /// type, unless it is weakly typed and the value does not fit.
    pub fn set(&mut self, name: impl Into<Text>, value: impl Into<Value>) -> Result<()> {
        self.assign(name.into(), value.into(), true)
    }

    /// Like `set`, but as if the parameter were new: it takes the value's type.
    pub fn define(&mut self, name: impl Into<Text>, value: impl Into<Value>) -> Result<()> {
        self.assign(name.into(), value.into(), false)
    }

    fn assign(&mut self, name: Text, value: Value, keeps_type: bool) -> Result<()> {
        let names = &self.state.names;
        let existing = names.parameter(name.as_str());
        check_name(&name)?;
        if existing == Some(STEP) {
            return Err(invalid("`step` is built in: it is the number of steps finished", &name.location()));
        } else if names.entity(name.as_str()).is_some() {
            return Err(clash(&name, "an entity"));
        } else if !names.arrays_named(name.as_str()).is_empty() {
            return Err(clash(&name, "an array"));
        }
        if let Some(id) = existing.filter(|_| keeps_type) {
            match self.parameter_as(&value, &self.state.storage.get(id).0.ty().clone()) {
                Ok(buffer) => {
                    self.state.names.variables[id].lost_remainder = None;
                    self.replace(id, buffer);
                    return Ok(());
                }
                Err(error) if !self.state.names.variables[id].is_weak => return Err(error),
                Err(_) => {}
            }
        }
        let (buffer, (is_weak, lost_remainder)) = self.state.evaluate(|builder| {
            let term = builder.lower(&value)?;
            let term = if term.is_weak && !term.is_single() { term } else { builder.single(term)? };
            Ok((builder.store(&term)?, (term.is_weak, builder.lost_remainder(&term))))
        })?;
        let id = match existing {
            Some(id) => {
                self.replace(id, buffer);
                self.forget_plans();
                id
            }
            None => self.declare(None, name.as_str(), buffer),
        };
        let variable = &mut self.state.names.variables[id];
        (variable.is_weak, variable.lost_remainder) = (is_weak, lost_remainder);
        Ok(())
    }

    /// Looks up an array by `entity.array`, or by a bare name if that is unambiguous. A parameter is returned as an
    /// array of rank 0.
    pub fn array(&self, name: impl Into<Text>) -> Result<&AnyArray> {
        let name = name.into();
        Ok(self.state.storage.get(self.state.names.find(name.as_str(), None, &name.location())?))
    }

    /// Every array with its entity's name and its own, in the order of insertion.
    pub fn arrays(&self) -> impl Iterator<Item = (&str, &str, &AnyArray)> {
        let names = &self.state.names;
        let data = names.variables.iter().enumerate().filter(|(_, variable)| matches!(variable.role, Role::Data));
        data.filter_map(|(id, variable)| {
            Some((names.entities[variable.entity?].as_str(), variable.name.as_str(), self.state.storage.get(id)))
        })
    }

    /// Every parameter with its name, as an array of rank 0, in the order of insertion.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &AnyArray)> {
        let all = self.state.names.variables.iter().enumerate();
        let parameters = all.filter(|(id, variable)| *id != STEP && variable.entity.is_none());
        parameters.map(|(id, variable)| (variable.name.as_str(), self.state.storage.get(id)))
    }

    /// Whether a parameter is weakly typed: like an unsuffixed literal, it takes the other operand's type.
    #[doc(hidden)]
    pub fn is_weakly_typed(&self, name: &str) -> bool {
        self.state.names.parameter(name).is_some_and(|id| self.state.names.variables[id].is_weak)
    }

    /// Whether a parameter may change during the run, because an operation sets it or it has been set from outside.
    #[doc(hidden)]
    pub fn varies(&mut self, name: &str) -> bool {
        self.find_varying();
        let id = self.state.names.parameter(name);
        id.zip(self.varying.as_ref()).is_some_and(|(id, varying)| varying.contains(&id))
    }

    /// The bare names of an entity's arrays. It is an error if there is no such entity.
    #[doc(hidden)]
    pub fn array_names(&self, entity: impl Into<Text>) -> Result<Vec<String>> {
        let entity = entity.into();
        self.state.names.find_entity(entity.as_str(), &entity.location())?;
        Ok(self.arrays().filter(|(owner, ..)| *owner == entity.as_str()).map(|(_, name, _)| name.to_string()).collect())
    }

    /// The elements of an array, in row-major order. On a CPU device nothing is copied.
    pub fn read<T: Element>(&self, name: &str) -> Result<&[T]> {
        self.array(name)?.as_slice().map_err(|error| at(error, &location(name)))
    }

    /// Like `read`, but the elements can be changed.
    pub fn write<T: Element>(&mut self, name: &str) -> Result<&mut [T]> {
        self.array_to_write(name)?.as_mut_slice().map_err(|error| at(error, &location(name)))
    }

    /// Does what [`AnyArray::edit_bytes`] does, to an array or a parameter.
    pub fn edit_bytes<R>(&mut self, name: &str, edit: impl FnOnce(&mut [u8]) -> R) -> Result<R> {
        self.array_to_write(name)?.edit_bytes(edit).map_err(|error| at(error, &location(name)))
    }

    /// Exchanges an array with another of the same type and shape. Neither is copied, and nothing is recompiled.
    pub fn exchange(&mut self, name: &str, other: &mut AnyArray) -> Result<()> {
        let own = self.array(name)?;
        if own.is_sharded() || other.is_sharded() {
            return Err(with_help(invalid("a sharded array cannot be exchanged", &location(name)), "use `insert`"));
        } else if (own.0.ty(), own.shape()) != (other.0.ty(), other.shape()) {
            let message = format!("`{name}` is {}, and is given {}", own.0.summary(), other.0.summary());
            return Err(with_help(invalid(message, &location(name)), "`insert` gives it another type or shape"));
        }
        other.0.leave_device()?;
        let own = self.array_to_write(name)?;
        own.0.leave_device()?;
        std::mem::swap(own, other);
        Ok(())
    }

    /// Whether its device, or any that an operation has named, is a GPU.
    pub fn uses_gpu(&self) -> bool {
        self.state.devices.has_gpu()
    }

    fn array_to_write(&mut self, name: &str) -> Result<&mut AnyArray> {
        let id = self.state.names.find(name, None, &location(name))?;
        if id == STEP {
            return Err(invalid("`step` is counted by the simulation, and cannot be written", &location(name)));
        } else if self.state.names.variables[id].entity.is_none() {
            self.expect_change(id);
        }
        Ok(self.state.storage.get_mut(id))
    }

    /// The world that holds the arrays. Each entity has its [`Name`](bevy_ecs::name::Name), and a component for each
    /// array, whose change ticks say when it was last written.
    pub fn world(&self) -> &World {
        self.state.storage.world()
    }

    fn parameter_as(&mut self, value: &Value, ty: &Type) -> Result<Buffer> {
        // An application may do this in every frame, so a literal is converted directly, without compiling.
        if let Some(literal) = value.as_literal() {
            return literal.to_value(ty).map_err(|error| at(error, &value.location()));
        }
        let converted = self.state.evaluate(|builder| {
            let term = if ty.has_enum() { builder.lower_as(value, ty)? } else { builder.lower(value)? };
            Ok((builder.store_as(term, ty)?, ()))
        });
        Ok(converted?.0)
    }

    fn declare(&mut self, entity: Option<EntityId>, name: &str, buffer: Buffer) -> VariableId {
        self.forget_plans();
        self.state.storage.add(entity, name, AnyArray(buffer));
        self.state.names.add(entity, name)
    }

    pub(super) fn replace(&mut self, id: VariableId, buffer: Buffer) {
        let old = &self.state.storage.get(id).0;
        if (old.ty(), old.whole_shape()) != (buffer.ty(), buffer.whole_shape()) {
            self.forget_plans();
        } else if self.state.names.variables[id].entity.is_none() {
            self.expect_change(id);
        }
        self.state.storage.get_mut(id).0 = buffer;
    }
}

pub(super) fn location(name: &str) -> Location {
    Text::from(name).location()
}

fn check_name(name: &Text) -> Result<()> {
    if name.as_str().is_empty() || name.as_str().contains('.') {
        return Err(invalid("a name may not be empty or hold a `.`", &name.location()));
    }
    Ok(())
}

fn clash(name: &Text, other: &str) -> crate::Error {
    let error = invalid(format!("`{}` is already the name of {other}", name.as_str()), &name.location());
    with_help(error, "a name may not be both a parameter and an array or entity")
}
