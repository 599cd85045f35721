//! The names of a simulation's entities, arrays and parameters.

use std::collections::HashMap;
use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, nearest};

use super::component::{SparseComponent, SpatialComponent};
use crate::error::{Error, Result};
use crate::program::VariableId;

pub(crate) type EntityId = usize;

/// The built-in parameter `step`.
pub(crate) const STEP: VariableId = 0;

pub(crate) struct Variable {
    pub name: String,
    /// A parameter has none.
    pub entity: Option<EntityId>,
    /// Whether it is a weakly typed parameter: like an unsuffixed literal, it takes the other operand's type.
    pub is_weak: bool,
    /// The division that lost a remainder in computing this weakly typed integer, if any.
    pub lost_remainder: Option<Location>,
    /// The shape that an array was declared with. Operations may have resized it since.
    pub declared_shape: Vec<usize>,
    pub role: Role,
}

pub(crate) enum Role {
    /// An array or a parameter.
    Data,
    /// A hash grid, a mesh or a `Bvh`. The variable itself holds its first field.
    Spatial(Arc<SpatialComponent>),
    /// A sparse matrix. The variable itself holds its values.
    Sparse(Arc<SparseComponent>),
    /// Another part of a spatial structure or a sparse matrix, under a name that users cannot write.
    Part,
}

#[derive(Default)]
pub(crate) struct Names {
    pub variables: Vec<Variable>,
    pub entities: Vec<String>,
    entity_ids: HashMap<String, EntityId>,
    ids: HashMap<(Option<EntityId>, String), VariableId>,
    /// For each bare name, the arrays that have it.
    owners: HashMap<String, Vec<VariableId>>,
}

impl Names {
    pub fn add_entity(&mut self, name: &str) -> EntityId {
        self.entity_ids.insert(name.to_owned(), self.entities.len());
        self.entities.push(name.to_owned());
        self.entities.len() - 1
    }

    pub fn add(&mut self, entity: Option<EntityId>, name: &str) -> VariableId {
        let id = self.variables.len();
        self.variables.push(Variable {
            name: name.to_owned(),
            entity,
            is_weak: false,
            lost_remainder: None,
            declared_shape: Vec::new(),
            role: Role::Data,
        });
        self.ids.insert((entity, name.to_owned()), id);
        if entity.is_some() {
            self.owners.entry(name.to_owned()).or_default().push(id);
        }
        id
    }

    pub fn entity(&self, name: &str) -> Option<EntityId> {
        self.entity_ids.get(name).copied()
    }

    pub fn parameter(&self, name: &str) -> Option<VariableId> {
        self.ids.get(&(None, name.to_owned())).copied()
    }

    pub fn array(&self, entity: EntityId, name: &str) -> Option<VariableId> {
        self.ids.get(&(Some(entity), name.to_owned())).copied()
    }

    pub fn arrays_named(&self, name: &str) -> &[VariableId] {
        self.owners.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn spatial(&self, id: VariableId) -> Option<&Arc<SpatialComponent>> {
        if let Role::Spatial(component) = &self.variables[id].role { Some(component) } else { None }
    }

    pub fn sparse(&self, id: VariableId) -> Option<&Arc<SparseComponent>> {
        if let Role::Sparse(component) = &self.variables[id].role { Some(component) } else { None }
    }

    /// The matrix that a name stands for, if it is one. A matrix of `default_entity` comes before those of other
    /// entities.
    pub fn find_sparse(
        &self,
        name: &str,
        default_entity: Option<EntityId>,
        location: &Location,
    ) -> Option<&Arc<SparseComponent>> {
        self.sparse(self.find_component(name, default_entity, location).ok()?)
    }

    fn named(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| !matches!(variable.role, Role::Part))
    }

    /// The bare names of an entity's arrays, or of the parameters.
    pub fn members(&self, entity: Option<EntityId>) -> impl Iterator<Item = &str> {
        self.named().filter(move |variable| variable.entity == entity).map(|variable| variable.name.as_str())
    }

    /// `entity.array`, or a parameter's name.
    pub fn full_name(&self, id: VariableId) -> String {
        let Variable { name, entity, .. } = &self.variables[id];
        entity.map_or_else(|| name.clone(), |entity| format!("{}.{name}", self.entities[entity]))
    }

    pub fn find_entity(&self, name: &str, location: &Location) -> Result<EntityId> {
        self.entity(name).ok_or_else(|| {
            unknown(format!("there is no entity `{name}`"), name, self.entities.iter().map(String::as_str), location)
        })
    }

    pub fn find_array(&self, entity: EntityId, name: &str, location: &Location) -> Result<VariableId> {
        self.only_data(self.find_member(entity, name, location)?, location)
    }

    fn only_data(&self, id: VariableId, location: &Location) -> Result<VariableId> {
        if self.sparse(id).is_some() {
            let error = Diagnostic::error(format!("`{}` is a `Sparse`, not an array", self.full_name(id)));
            let help = "a kernel takes it as `&Sparse<..>`, and `k * x`, `diagonal(k)` and `k.values()` give arrays";
            return Err(Error::invalid(error.at(location.clone()).help(help)));
        }
        let Some(kind) = self.spatial(id).map(|component| component.kind.name()) else { return Ok(id) };
        let error = Diagnostic::error(format!("`{}` is a `{kind}`, not an array", self.full_name(id)));
        Err(Error::invalid(
            error.at(location.clone()).help(format!("only a kernel can use it, as a `&{kind}` parameter")),
        ))
    }

    fn find_member(&self, entity: EntityId, name: &str, location: &Location) -> Result<VariableId> {
        self.array(entity, name).filter(|&id| !matches!(self.variables[id].role, Role::Part)).ok_or_else(|| {
            let message = format!("the entity `{}` has no array `{name}`", self.entities[entity]);
            unknown(message, name, self.members(Some(entity)), location)
        })
    }

    /// Resolves `entity.array` or a bare name, which is looked up in `default_entity` first.
    pub fn find(&self, name: &str, default_entity: Option<EntityId>, location: &Location) -> Result<VariableId> {
        self.only_data(self.find_component(name, default_entity, location)?, location)
    }

    /// Like `find`, but the result may be a hash grid, a mesh or a sparse matrix.
    pub fn find_component(
        &self,
        name: &str,
        default_entity: Option<EntityId>,
        location: &Location,
    ) -> Result<VariableId> {
        if let Some((entity, array)) = name.split_once('.') {
            return self.find_member(self.find_entity(entity.trim(), location)?, array.trim(), location);
        }
        if let Some(id) =
            default_entity.and_then(|default_entity| self.array(default_entity, name)).or_else(|| self.parameter(name))
        {
            return Ok(id);
        }
        let error = match (self.arrays_named(name), self.entity(name)) {
            ([only], _) => return Ok(*only),
            ([], None) => {
                let known = self.named().map(|variable| variable.name.as_str());
                return Err(unknown(format!("there is no parameter or array `{name}`"), name, known, location));
            }
            ([], entity) => Diagnostic::error(format!("`{name}` is an entity, not an array")).help(format!(
                "name one of its arrays: {}",
                quoted(self.members(entity).map(|a| format!("{name}.{a}")))
            )),
            (several, _) => Diagnostic::error(format!("`{name}` is ambiguous: more than one entity has such an array"))
                .help(format!("write one of {}", quoted(several.iter().map(|&id| self.full_name(id))))),
        };
        Err(Error::invalid(error.at(location.clone())))
    }

    /// Whether a bare name is that of a parameter or of some array.
    pub fn has_variable(&self, name: &str) -> bool {
        self.parameter(name).is_some() || self.owners.contains_key(name)
    }
}

/// An error that offers the nearest of the known names.
pub(crate) fn unknown<'a>(
    message: String,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
    location: &Location,
) -> Error {
    let error = Diagnostic::error(message).at(location.clone());
    Error::invalid(match nearest(name, known) {
        Some(near) => error.help(format!("did you mean `{near}`?")),
        None => error,
    })
}

/// The first few names, each in backticks.
pub(crate) fn quoted(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    const MOST: usize = 12;
    let mut names: Vec<String> = names.into_iter().take(MOST + 1).map(|name| format!("`{name}`")).collect();
    if let Some(extra) = names.get_mut(MOST) {
        *extra = "and more".to_owned();
    }
    names.join(", ")
}
