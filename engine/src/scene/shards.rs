//! The `[shard]` table, which says how entities are split between shards.

use super::document::{Node, error_at, suggestion};
use super::extends::Entity;
use crate::error::Result;
use crate::expr::Text;
use crate::sim::{Simulation, Split};

/// The entities that are split, and how.
#[derive(Clone, Default)]
pub(super) struct Splits(Vec<SplitEntity>);

#[derive(Clone)]
struct SplitEntity {
    entity: Text,
    /// The split's axis, if the split came from a file. One that was set in code is not checked against the arrays'
    /// ranks, just as on a simulation.
    axis: Option<usize>,
    split: Split,
}

impl Splits {
    pub fn read(entries: &[Node<'_>], entities: &[Entity<'_>]) -> Result<Splits> {
        let names: Vec<&str> = entities.iter().map(|entity| entity.node.key).collect();
        let read = |entry: &Node<'_>| {
            if !names.contains(&entry.key) {
                let help = suggestion(entry.key, &names, "entities");
                return Err(error_at(&entry.name(), format!("there is no entity `{}`", entry.key), help));
            }
            let table = entry.table(&["axis", "halo", "periodic"])?;
            let count = |key| table.read(key, Node::count).map(|count| count.unwrap_or(0) as usize);
            let periodic = table.read("periodic", Node::bool)?.unwrap_or(false);
            let axis = count("axis")?;
            let split = Split::along(axis).halo(count("halo")?).periodic(periodic);
            Ok(SplitEntity { entity: entry.name(), axis: Some(axis), split })
        };
        entries.iter().map(read).collect::<Result<_>>().map(Splits)
    }

    pub fn set(&mut self, entity: Text, split: Split) {
        self.0.retain(|known| known.entity.as_str() != entity.as_str());
        self.0.push(SplitEntity { entity, axis: None, split });
    }

    /// Applies the splits to a simulation that has no arrays yet.
    pub fn apply(&self, simulation: &mut Simulation) -> Result<()> {
        if self.0.is_empty() && simulation.device().shard_count() > 1 {
            let warning =
                weft_kernels::Diagnostic::warning("the scene has no `[shard]` table, so every shard runs all of it");
            simulation.warn(warning.help("name the entities to split, as in `[shard] pond = { halo = 1 }`"));
        }
        self.0.iter().try_for_each(|SplitEntity { entity, split, .. }| simulation.shard(entity, *split))
    }

    /// Checks, once the simulation has all its arrays, that each split entity has an array with the split axis.
    pub fn check_axes(&self, simulation: &Simulation) -> Result<()> {
        for SplitEntity { entity, axis, .. } in &self.0 {
            let Some(axis) = *axis else { continue };
            let arrays = simulation.arrays().filter(|(owner, ..)| *owner == entity.as_str());
            if arrays.map(|(_, _, array)| array.shape().len()).max().is_some_and(|rank| rank <= axis) {
                let message = format!("no array of `{}` has an axis {axis}", entity.as_str());
                return Err(error_at(entity, message, "axes are counted from 0"));
            }
        }
        Ok(())
    }
}
