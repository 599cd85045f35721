//! Declarations that are added one at a time from code.

use std::sync::Arc;

use super::sparse::SparseDeclaration;
use super::{Component, Contents, Declarations, Parameter};
use crate::array::{AnyArray, ElementType};
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::scene::document::error_at;
use crate::scene::spatial::SpatialDeclaration;
use crate::scene::value::SceneValue;
use crate::sim::Spatial;

impl Declarations {
    /// Adds a parameter, or replaces the one of that name.
    pub fn add_parameter(&mut self, name: Text, value: Value) -> Result<()> {
        refuse_bad_name(&name)?;
        if self.components().any(|(entity, component)| [entity, component].contains(&name.as_str())) {
            return Err(clash(&name));
        }
        let element = value.as_array().map(AnyArray::element_type);
        let existing = self.parameter_index(name.as_str());
        let parameter = Parameter { name, element, value: SceneValue::new(value) };
        match existing {
            Some(index) => self.parameters[index] = parameter,
            None => self.parameters.push(parameter),
        }
        self.number_names();
        Ok(())
    }

    pub fn add_array(&mut self, entity: Text, name: Text, array: AnyArray) -> Result<()> {
        self.add_contents(entity, name, array.element_type(), Contents::Array(Arc::new(array)))
    }

    pub fn add_filled(
        &mut self,
        entity: Text,
        name: Text,
        element: &ElementType,
        shape: Value,
        fill: Option<Value>,
    ) -> Result<()> {
        self.add_contents(
            entity,
            name,
            element.clone(),
            Contents::Shape(SceneValue::new(shape), fill.map(SceneValue::new)),
        )
    }

    pub fn add_matrix(
        &mut self,
        entity: Text,
        name: Text,
        block: &ElementType,
        size: Value,
        pattern: Option<Text>,
    ) -> Result<()> {
        self.require_new(&entity, &name)?;
        self.matrices.push(SparseDeclaration::sized(entity, name, block.clone(), SceneValue::new(size), pattern));
        self.number_names();
        Ok(())
    }

    pub fn add_spatial(&mut self, entity: Text, name: Text, spatial: Spatial) -> Result<()> {
        self.require_new(&entity, &name)?;
        self.spatial.push(SpatialDeclaration::new(entity, name, spatial));
        Ok(())
    }

    /// An array that is replaced keeps its position and its `like`, because entries depend on them.
    fn add_contents(&mut self, entity: Text, name: Text, element: ElementType, contents: Contents) -> Result<()> {
        let is_same = |it: &Component| it.entity.as_str() == entity.as_str() && it.name.as_str() == name.as_str();
        if let Some(position) = self.arrays.iter().position(is_same) {
            let like = self.arrays[position].like.take();
            self.arrays[position] = Component { entity, name, element, contents, like, is_loaded: false };
            return Ok(());
        }
        self.require_new(&entity, &name)?;
        self.arrays.push(Component { entity, name, element, contents, like: None, is_loaded: false });
        self.number_names();
        Ok(())
    }

    fn require_new(&self, entity: &Text, name: &Text) -> Result<()> {
        for text in [entity, name] {
            refuse_bad_name(text)?;
            if self.parameter_index(text.as_str()).is_some() {
                return Err(clash(text));
            }
        }
        if self.components().any(|known| known == (entity.as_str(), name.as_str())) {
            let message = format!("`{}` already has a component `{}`", entity.as_str(), name.as_str());
            return Err(error_at(name, message, "give this one another name; only an array can replace an array"));
        }
        Ok(())
    }

    /// The entity and the name of each array, matrix, grid and mesh.
    fn components(&self) -> impl Iterator<Item = (&str, &str)> {
        let arrays = self.arrays.iter().map(|it| (&it.entity, &it.name));
        let matrices = self.matrices.iter().map(|it| (&it.entity, &it.name));
        let spatial = self.spatial.iter().map(|it| (&it.entity, &it.name));
        arrays.chain(matrices).chain(spatial).map(|(entity, name)| (entity.as_str(), name.as_str()))
    }
}

fn refuse_bad_name(name: &Text) -> Result<()> {
    if name.as_str().is_empty() || name.as_str().contains('.') {
        return Err(error_at(name, "a name may not be empty or hold a `.`", "give the entity and the array apart"));
    }
    Ok(())
}

fn clash(name: &Text) -> crate::Error {
    let message = format!("`{}` is both a parameter and an entity or one of its components", name.as_str());
    error_at(name, message, "rename one of them")
}
