//! Decides which arrays a `keep`, a `reorder` or an `append` changes: those that are linked by `like`, and not those
//! that merely happen to have the same length.

use weft_kernels::Diagnostic;

use super::change::{Change, Joined};
use super::{Contents, Declarations};
use crate::error::Result;
use crate::expr::{Text, Value};
use crate::scene::document::{error_at, suggestion};
use crate::sim::Simulation;

impl Declarations {
    /// For each array, the number of its family: the arrays that are linked to it by any chain of `like`s.
    fn families(&self) -> Result<Vec<usize>> {
        let mut parents: Vec<usize> = (0..self.arrays.len()).collect();
        let root = |parents: &[usize], mut index: usize| {
            while parents[index] != index {
                index = parents[index];
            }
            index
        };
        for (index, array) in self.arrays.iter().enumerate() {
            if let Some(like) = &array.like {
                let other = self.find_array(like, Some(array.entity.as_str()))?;
                let [one, other] = [index, other].map(|index| root(&parents, index));
                parents[one.max(other)] = one.min(other);
            }
        }
        Ok((0..parents.len()).map(|index| root(&parents, index)).collect())
    }

    fn arrays_of(&self, entity: &str) -> impl Iterator<Item = usize> {
        (0..self.arrays.len()).filter(move |&index| self.arrays[index].entity.as_str() == entity)
    }

    fn require_entity(&self, entity: &Text) -> Result<()> {
        if self.arrays_of(entity.as_str()).next().is_some() {
            return Ok(());
        }
        let mut entities: Vec<&str> = self.arrays.iter().map(|array| array.entity.as_str()).collect();
        entities.dedup();
        let help = suggestion(entity.as_str(), &entities, "entities");
        Err(error_at(entity, format!("there is no entity `{}`", entity.as_str()), help))
    }

    /// The arrays in the same families as those that an expression reads element-wise. If no entity is given, all that
    /// it reads must belong to one entity.
    pub fn joined_to_reads(&self, expression: &Text, entity: Option<&Text>) -> Result<Joined> {
        entity.map(|entity| self.require_entity(entity)).transpose()?;
        let mut read = Vec::new();
        for name in Value::from(expression).names_read_by_element()? {
            // An ambiguous name is left for the simulation to report.
            if let [index] = self.resolve(&name, entity.map(Text::as_str)) {
                read.extend(self.array_position(*index));
            }
        }
        let mut owners = read.iter().map(|&index| self.arrays[index].entity.as_str());
        let entity = match (entity, owners.next()) {
            (Some(entity), _) => entity.as_str(),
            (None, Some(first)) if owners.all(|other| other == first) => first,
            _ => {
                return Err(error_at(
                    expression,
                    "it is not clear whose arrays should change",
                    "name the entity with `on`",
                ));
            }
        };
        let families = self.families()?;
        let is_joined = |index: &usize| read.iter().any(|&other| families[other] == families[*index]);
        let members: Vec<usize> = self.arrays_of(entity).filter(is_joined).collect();
        if members.is_empty() {
            let message = format!("this reads no array of `{entity}` element by element, nor any that is `like` one");
            return Err(error_at(
                expression,
                message,
                "the arrays that change are those that `like` joins to what it reads",
            ));
        }
        Ok(Joined { entity: entity.to_owned(), members })
    }

    /// The families of the target's arrays that share a name with an array of the source.
    pub fn joined_to_source(&self, source: &Text, target: &Text) -> Result<Vec<Joined>> {
        [source, target].into_iter().try_for_each(|entity| self.require_entity(entity))?;
        let families = self.families()?;
        let is_named =
            |index: &usize| self.contains(&format!("{}.{}", source.as_str(), self.arrays[*index].name.as_str()));
        let mut named: Vec<usize> =
            self.arrays_of(target.as_str()).filter(is_named).map(|index| families[index]).collect();
        named.sort_unstable();
        named.dedup();
        if named.is_empty() {
            let message = format!("`{}` has no array that `{}` has too", source.as_str(), target.as_str());
            return Err(error_at(source, message, "`append` adds each array to the one of the same name"));
        }
        let members =
            |family: usize| self.arrays_of(target.as_str()).filter(|&index| families[index] == family).collect();
        Ok(named
            .into_iter()
            .map(|family| Joined { entity: target.as_str().to_owned(), members: members(family) })
            .collect())
    }

    pub fn names_of(&self, joined: &Joined) -> Vec<Text> {
        joined.members.iter().map(|&index| self.arrays[index].name.clone()).collect()
    }

    /// The name and the `fill` of each member that has a `fill`.
    pub fn fills_of(&self, joined: &Joined) -> Result<Vec<(Text, Value)>> {
        let mut fills = Vec::new();
        for array in joined.members.iter().map(|&index| &self.arrays[index]) {
            if let Contents::Shape(_, Some(fill)) | Contents::Like(_, Some(fill)) = &array.contents {
                fills.push((array.name.clone(), self.value_for(fill, &array.element)?));
            }
        }
        Ok(fills)
    }

    /// Warns about arrays that an entry leaves unchanged, although they start with the same length as those it changes.
    pub(super) fn warn_of_unjoined(&self, simulation: &Simulation) -> Result<()> {
        let length =
            |index: usize| simulation.array(self.arrays[index].full_name()).map(|array| array.shape().first().copied());
        for Change { key, location, groups } in &self.changes {
            let is_changed = |index: &usize| groups.iter().any(|group| group.members.contains(index));
            for Joined { entity, members } in groups {
                let leader = self.arrays[members[0]].name.as_str();
                for other in self.arrays_of(entity).filter(|index| !is_changed(index)) {
                    if length(other)? == length(members[0])? {
                        let name = self.arrays[other].full_name();
                        let message = format!("`{key}` leaves `{name}` alone, though it has the length of `{leader}`");
                        let help =
                            format!("if it has an element for each of those, declare it with `like = \"{leader}\"`");
                        simulation.warn(Diagnostic::warning(message).at(location.location()).help(help));
                    }
                }
            }
        }
        Ok(())
    }
}
