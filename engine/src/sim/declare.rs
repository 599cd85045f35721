//! Creating arrays inside a simulation, so that each shard creates only its own part.

use std::path::Path;

use super::Simulation;
use super::expression::Expression;
use crate::array::{AnyArray, Buffer, ElementType, Slab};
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::io::{Wanted, load_part};

impl Simulation {
    /// Adds an array to an entity, filled with zeros or with `fill`. That is a single element, or an expression of the
    /// array's shape in which bare names are looked up in the entity first. Unlike with [`Simulation::insert`], no
    /// shard ever holds the whole array.
    pub fn insert_filled(
        &mut self,
        entity: impl Into<Text>,
        name: impl Into<Text>,
        element: &ElementType,
        shape: &[usize],
        fill: Option<Value>,
    ) -> Result<()> {
        let entity = entity.into();
        let slab = self.slab_for(entity.as_str(), shape);
        let array = match fill {
            Some(fill) => self.eval_filled_in(fill.in_entity(entity.as_str()), element, shape, slab)?,
            None => AnyArray(Buffer::zeros_in(element.0.clone(), shape, slab)?),
        };
        self.insert(entity, name, array)
    }

    /// Adds an array to an entity from a file, as [`AnyArray::load`] reads it. Without `select`, an entry or a column
    /// with the array's name is used if there is one. From a `.npy` file, each shard reads only its own part.
    pub fn insert_from_file(
        &mut self,
        entity: impl Into<Text>,
        name: impl Into<Text>,
        element: &ElementType,
        path: impl AsRef<Path>,
        select: &[&str],
    ) -> Result<()> {
        let entity = entity.into();
        let name = name.into();
        let select: Vec<String> = select.iter().map(|name| name.to_string()).collect();
        let wanted = Wanted { name: name.as_str(), select: &select };
        let (part, warnings) =
            load_part(&element.0, path.as_ref(), wanted, &mut |shape| self.slab_for(entity.as_str(), shape))?;
        warnings.into_iter().for_each(|warning| self.warn(warning));
        self.insert(entity, name, AnyArray(part))
    }

    /// Reads a file as elements of an expression's type. If the expression is sharded and a `.npy` file has its shape,
    /// this returns the same part as [`Simulation::sharded_value`].
    #[doc(hidden)]
    pub fn load_like(&self, expression: &Expression, path: impl AsRef<Path>) -> Result<AnyArray> {
        let mut split = |shape: &[usize]| expression.slab.clone().filter(|slab: &Slab| slab.shape == shape);
        let (part, warnings) = load_part(&expression.element_type().0, path.as_ref(), Wanted::default(), &mut split)?;
        warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(AnyArray(part))
    }
}
