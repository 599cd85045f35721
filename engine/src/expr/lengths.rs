//! Warns when a launch indexes two arrays alike, and one has been resized without the other.

use std::collections::{BTreeMap, BTreeSet};

use weft_kernels::ir::Op;
use weft_kernels::{Diagnostic, Location, Type};

use super::builder::Builder;
use super::names::Role;
use crate::device::Launch;
use crate::error::Result;
use crate::ops::{ShapesDiffer, Warn};
use crate::program::{Extent, ExtentSource, Kind, Shape, Slot};

/// Adds a run-time test for each pair of arrays that were declared with the same shape, are indexed alike, and may be
/// resized. A launch over arrays of fixed shapes gets none.
pub(super) fn warn_if_lengths_part(
    builder: &mut Builder,
    launch: &Launch,
    extent: &Extent,
    location: &Location,
) -> Result<()> {
    // A gradient's runs give no warnings.
    if builder.differentiates {
        return Ok(());
    }
    let scope = builder.scope;
    let mut pairs = BTreeSet::new();
    for slots in indexed_alike(launch, extent) {
        let variable = |&slot: &Slot| Some((slot, builder.slots[slot].variable()?));
        let arrays = slots.iter().filter_map(variable);
        let arrays: Vec<_> = arrays.filter(|&(_, id)| matches!(scope.names.variables[id].role, Role::Data)).collect();
        let declared = |id: usize| &scope.names.variables[id].declared_shape;
        for &array in &arrays {
            // Compare each with just one resizable array, so that the number of tests is linear.
            let resized =
                arrays.iter().find(|(_, id)| scope.varying.contains(id) && declared(*id) == declared(array.1));
            pairs.extend(resized.filter(|&&resized| resized != array).map(|&resized| [resized, array]));
        }
    }
    for pair in pairs {
        let [first, second] = pair.map(|(_, id)| scope.names.full_name(id));
        let warning = Diagnostic::warning(format!(
            "`{first}` and `{second}` were declared alike, but now differ in length"
        ))
        .label(location.clone(), "this kernel takes an element of each at the same index")
        .help("`resize` changes one array: give the other the same `filter` or `concat`, or use `keep` and `append`");
        let condition = builder.temporary(&Type::BOOL, &Shape::SINGLE, location)?;
        let inputs = pair.map(|(slot, _)| slot).to_vec();
        builder.emit(Kind::call(ShapesDiffer, inputs, vec![condition]), location);
        builder.emit(Kind::call(Warn::new(&warning), vec![condition], Vec::new()), location);
    }
    Ok(())
}

/// For each index that the kernel computes, the arrays whose first axis it is used on. The array that gives the launch
/// its shape counts as indexed by `tid()`.
fn indexed_alike(launch: &Launch, extent: &Extent) -> impl Iterator<Item = BTreeSet<Slot>> {
    let mut groups: BTreeMap<usize, BTreeSet<Slot>> = BTreeMap::new();
    launch.kernel.body.walk(&mut |inst| match (&inst.op, extent) {
        (Op::Element { array, indices, .. }, _) => {
            if let Some(index) = indices.first().filter(|&&index| launch.kernel.constant(index).is_none()) {
                groups.entry(index.index()).or_default().insert(launch.arguments[array.index()]);
            }
        }
        (Op::ThreadIndex(0), Extent::Varying { source: ExtentSource::ShapeOf(slot), .. }) => {
            groups.entry(inst.results[0].index()).or_default().insert(*slot);
        }
        _ => {}
    });
    groups.into_values()
}
