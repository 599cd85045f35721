//! Whether patterns match every value of a type.

use std::collections::BTreeMap;
use std::ops::Range;

use super::tree::{Pattern, PatternKind};
use crate::types::Type;

/// The values that match: a range for each scalar that is tested, by the scalar's position in the value.
type Region = BTreeMap<usize, Range<i128>>;

/// The general problem is exponential. Past this much work the patterns count as incomplete, which `_` always mends.
const MOST_STEPS: usize = 200_000;

pub(super) fn covers(ty: &Type, patterns: &[Pattern]) -> bool {
    let mut steps = MOST_STEPS;
    let regions: Vec<Region> = patterns.iter().flat_map(|pattern| regions(pattern, ty, 0)).collect();
    regions.iter().any(Region::is_empty) || {
        let domains: Vec<_> =
            ty.leaves().iter().map(|leaf| *leaf.scalar.range().start()..leaf.scalar.range().end() + 1).collect();
        fills(&regions.iter().collect::<Vec<_>>(), 0, &domains, &mut steps)
    }
}

fn regions(pattern: &Pattern, ty: &Type, first: usize) -> Vec<Region> {
    match &pattern.kind {
        PatternKind::Wildcard | PatternKind::Bind(_, None) => vec![Region::new()],
        PatternKind::Bind(_, Some(inner)) => regions(inner, ty, first),
        PatternKind::Range(range) => vec![Region::from([(first, range.clone())])],
        PatternKind::Or(cases) => cases.iter().flat_map(|case| regions(case, ty, first)).collect(),
        PatternKind::Parts(parts) => parts.iter().fold(vec![Region::new()], |so_far, (position, part)| {
            let (part_type, place) = ty.part(*position);
            let choices = regions(part, &part_type, first + place.leaf);
            let both = so_far
                .iter()
                .flat_map(|a| choices.iter().map(move |b| a.clone().into_iter().chain(b.clone()).collect()));
            both.take(MOST_STEPS / 100).collect()
        }),
    }
}

/// Whether the regions fill the space of the scalars from the `first`th on.
fn fills(regions: &[&Region], first: usize, domains: &[Range<i128>], steps: &mut usize) -> bool {
    let next_tested = |region: &&Region| region.range(first..).next().map(|(&scalar, _)| scalar);
    *steps = steps.saturating_sub(regions.len());
    let Some(Some(scalar)) = regions.iter().map(next_tested).min() else { return !regions.is_empty() };
    // A gap, if there is one, starts where the domain does or where a range ends.
    let ends = regions.iter().filter_map(|region| Some(region.get(&scalar)?.end));
    *steps > 0
        && ends.chain([domains[scalar].start]).filter(|value| domains[scalar].contains(value)).all(|value| {
            let matching =
                regions.iter().filter(|region| region.get(&scalar).is_none_or(|range| range.contains(&value)));
            fills(&matching.copied().collect::<Vec<_>>(), scalar + 1, domains, steps)
        })
}
