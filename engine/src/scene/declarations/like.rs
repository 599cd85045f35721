//! The key `like`: resolving the array that it names, and checking that the two shapes agree.

use weft_kernels::Diagnostic;

use super::{Component, Declarations};
use crate::error::{Error, Result};
use crate::expr::Text;
use crate::scene::document::{error_at, suggestion};
use crate::sim::Simulation;

impl Declarations {
    /// The index of the array that a name refers to, within an entity or in the whole scene.
    pub(super) fn find_array(&self, name: &Text, entity: Option<&str>) -> Result<usize> {
        let position = |index: &usize| self.array_position(*index);
        let found: Vec<usize> = self.resolve(name.as_str(), entity).iter().filter_map(position).collect();
        match found[..] {
            [only] => Ok(only),
            [] => {
                let shown = |array: &Component| match name.as_str().contains('.') {
                    true => array.full_name(),
                    false => array.name.as_str().to_string(),
                };
                let names: Vec<String> = self.arrays.iter().map(shown).collect();
                let help = suggestion(name.as_str(), &names.iter().map(String::as_str).collect::<Vec<_>>(), "arrays");
                Err(error_at(name, format!("there is no array `{}`", name.as_str()), help))
            }
            [first, ..] => {
                let message = format!("several entities have an array `{}`", name.as_str());
                Err(error_at(name, message, format!("say which, as in `{}`", self.arrays[first].full_name())))
            }
        }
    }

    /// The full name of the array that `like` names in an array of this entity.
    pub(super) fn like(&self, name: &Text, entity: &str) -> Result<String> {
        Ok(self.arrays[self.find_array(name, Some(entity))?].full_name())
    }

    /// Compares the shape of each array that has a `like` with that of the array it names, once all are evaluated.
    pub(super) fn check_likes(&self, simulation: &Simulation) -> Result<()> {
        for array in &self.arrays {
            let Some(like) = &array.like else { continue };
            let name = array.full_name();
            let other = self.like(like, array.entity.as_str())?;
            let shape = simulation.array(&name)?.shape();
            let other_shape = simulation.array(&other)?.shape();
            if shape == other_shape {
                continue;
            }
            let message = format!("`{name}` has the shape {shape:?}, but is like `{other}`, which has {other_shape:?}");
            // Loading replaces the declared shape, so for a loaded array the difference may be intended.
            if array.is_loaded {
                let help = format!("to keep them alike, give `{other}` that shape too");
                simulation.warn(Diagnostic::warning(message).at(like.location()).help(help));
            } else {
                let help = "give both the same shape, or remove `like`";
                return Err(Error::invalid(Diagnostic::error(message).at(like.location()).help(help)));
            }
        }
        Ok(())
    }
}
