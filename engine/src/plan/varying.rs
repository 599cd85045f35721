//! Finds the parameters and shapes that a run may change, so that lowering can treat all others as constant.

use std::collections::HashSet;

use super::op::{Action, Op};
use super::targets::{default_entities, listed_arrays, narrowed, set_target, swapped_pairs};
use crate::array::Buffer;
use crate::expr::Names;
use crate::program::VariableId;

/// Adds to `varying` the parameters that the operations set, and the arrays whose shapes they change. Unknown names are
/// left for lowering to report.
pub(crate) fn find_varying<'a>(
    ops: impl IntoIterator<Item = &'a Op>,
    kernels: &weft_kernels::Program,
    names: &Names,
    buffer: &dyn Fn(VariableId) -> &'a Buffer,
    varying: &mut HashSet<VariableId>,
) {
    let (mut pending, mut swaps): (Vec<_>, _) = (ops.into_iter().collect(), Vec::new());
    while let Some(op) = pending.pop() {
        match (&op.action, narrowed(op, names)) {
            (Action::Set(target, _), Ok(on)) if op.resize => varying.extend(
                default_entities(on)
                    .into_iter()
                    .filter_map(|default_entity| set_target(names, target, default_entity).ok()),
            ),
            (Action::Set(target, _), _) => varying.extend(names.parameter(target.as_str().trim())),
            (Action::Swap(first, second), Ok(on)) => {
                swaps.extend(swapped_pairs(names, first, second, on).unwrap_or_default())
            }
            (Action::Keep(_, arrays), Ok(on)) => {
                varying.extend(
                    default_entities(on)
                        .into_iter()
                        .flat_map(|default_entity| listed_arrays(names, arrays, default_entity).unwrap_or_default()),
                );
            }
            (Action::Append { target, arrays, .. }, _) => {
                varying.extend(listed_arrays(names, arrays, names.entity(target.as_str())).unwrap_or_default());
            }
            (Action::Call(name), Ok(on)) => {
                let default_entities = on.unwrap_or_else(|| (0..names.entities.len()).collect());
                super::call::find_varying(op, name, &default_entities, kernels, names, varying);
            }
            (Action::Repeat(_, body), _) => pending.extend(body),
            _ => {}
        }
    }
    let spreads = |varying: &HashSet<VariableId>, [a, b]: [VariableId; 2]| {
        let marked = usize::from(varying.contains(&a)) + usize::from(varying.contains(&b));
        marked == 1 || marked == 0 && buffer(a).whole_shape() != buffer(b).whole_shape()
    };
    while let Some(&pair) = swaps.iter().find(|&&pair| spreads(varying, pair)) {
        varying.extend(pair);
    }
}
