//! Resolves the names in an entry to entities, arrays and parameters.

use super::op::Op;
use crate::error::Result;
use crate::expr::{EntityId, Names, SparseComponent, Text, invalid, quoted, with_help};
use crate::program::VariableId;

/// The entities that `on` names, each once.
pub(super) fn narrowed(op: &Op, names: &Names) -> Result<Option<Vec<EntityId>>> {
    let mut entities = Vec::new();
    for name in &op.on {
        let entity = names.find_entity(name.as_str(), &name.location())?;
        entities.extend(Some(entity).filter(|entity| !entities.contains(entity)));
    }
    Ok(Some(entities).filter(|entities| !entities.is_empty()))
}

pub(super) fn default_entities(on: Option<Vec<EntityId>>) -> Vec<Option<EntityId>> {
    on.map_or(vec![None], |entities| entities.into_iter().map(Some).collect())
}

pub(super) fn set_target(names: &Names, target: &Text, default_entity: Option<EntityId>) -> Result<VariableId> {
    let name = target.as_str().trim();
    match default_entity.filter(|_| !name.contains('.') && names.parameter(name).is_none()) {
        Some(entity) => names.find_array(entity, name, &target.location()),
        None => names.find(name, None, &target.location()),
    }
}

/// Like `set_target`, for a sparse matrix.
pub(super) fn sparse_target<'a>(
    names: &'a Names,
    target: &Text,
    default_entity: Option<EntityId>,
) -> Option<&'a SparseComponent> {
    let name = target.as_str().trim();
    let component = match default_entity.filter(|_| !name.contains('.')) {
        Some(entity) => names.sparse(names.array(entity, name)?),
        None => names.find_sparse(name, None, &target.location()),
    };
    component.map(|component| &**component)
}

pub(super) fn swapped_pairs(
    names: &Names,
    first: &Text,
    second: &Text,
    on: Option<Vec<EntityId>>,
) -> Result<Vec<[VariableId; 2]>> {
    let [a, b] = [first, second].map(|text| text.as_str().trim());
    let pair = |default_entity| match [first, second].map(|text| sparse_target(names, text, default_entity)) {
        [Some(one), Some(other)] => Ok([one.values, other.values]),
        _ => Ok([set_target(names, first, default_entity)?, set_target(names, second, default_entity)?]),
    };
    let is_bare_array = |name: &str| !name.contains('.') && names.parameter(name).is_none();
    if on.is_some() || !is_bare_array(a) || !is_bare_array(b) {
        let pairs: Vec<[VariableId; 2]> = default_entities(on).into_iter().map(pair).collect::<Result<_>>()?;
        return match pairs.iter().flatten().find(|&&id| names.variables[id].entity.is_none()) {
            Some(&id) => Err(invalid(
                format!("`swap` takes arrays, and `{}` is a parameter", names.full_name(id)),
                &first.location(),
            )),
            None => Ok(pairs),
        };
    }
    let pairs: Vec<_> = (0..names.entities.len()).filter_map(|entity| pair(Some(entity)).ok()).collect();
    if pairs.is_empty() {
        let missing = [first, second].into_iter().find(|text| names.arrays_named(text.as_str().trim()).is_empty());
        missing.map(|text| set_target(names, text, None)).transpose()?;
        let owners = |name| quoted(names.arrays_named(name).iter().map(|&id| names.full_name(id)));
        let error = invalid(format!("no entity has both `{a}` and `{b}`"), &first.location());
        return Err(with_help(error, format!("there are {}, and {}", owners(a), owners(b))));
    }
    Ok(pairs)
}

/// The arrays that a `keep`, a `reorder` or an `append` lists, each once. A bare name is looked up in `default_entity`,
/// if that is given.
pub(super) fn listed_arrays(
    names: &Names,
    arrays: &[Text],
    default_entity: Option<EntityId>,
) -> Result<Vec<VariableId>> {
    let mut listed = Vec::new();
    for name in arrays {
        let id = set_target(names, name, default_entity)?;
        if names.variables[id].entity.is_none() {
            return Err(invalid(format!("`{}` is a parameter, not an array", name.as_str()), &name.location()));
        }
        listed.extend((!listed.contains(&id)).then_some(id));
    }
    Ok(listed)
}
