//! Exhaustiveness checking: whether patterns match every value of a type.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::tree::{Pattern, PatternKind};
use crate::types::Type;

/// The values that match: a range for each scalar that is tested, by the scalar's position in the value.
type Region = BTreeMap<usize, Range<i128>>;

/// The general problem is exponential. Past this much work the patterns count as not exhaustive, which adding `_`
/// always fixes.
const MOST_STEPS: usize = 200_000;

/// The values that one scalar can have.
#[derive(Clone)]
enum Domain {
    Range(Range<i128>),
    /// The discriminants of an enum, ascending.
    Variants(Rc<[i128]>),
}

impl Domain {
    /// Its least value that is not below this one.
    fn first_from(&self, least: i128) -> Option<i128> {
        match self {
            Domain::Range(range) => Some(least.max(range.start)).filter(|value| range.contains(value)),
            Domain::Variants(values) => values.get(values.partition_point(|&value| value < least)).copied(),
        }
    }
}

pub(super) fn covers(ty: &Type, patterns: &[Pattern]) -> bool {
    let regions = all_regions(ty, patterns);
    regions.iter().any(Region::is_empty) || {
        let mut steps = MOST_STEPS;
        fills(&regions.iter().collect::<Vec<_>>(), 0, &domains(ty), &mut steps)
    }
}

/// For patterns that are not exhaustive, the variants for which some value is unmatched. They come from the first enum
/// in the type that makes a difference.
pub(super) fn missing_variants(ty: &Type, patterns: &[Pattern]) -> Vec<String> {
    let regions = all_regions(ty, patterns);
    let regions: Vec<&Region> = regions.iter().collect();
    let mut domains = domains(ty);
    let mut steps = 10 * MOST_STEPS;
    let mut first_tested = None;
    for leaf in ty.enum_leaves() {
        if !matches!(ty, Type::Enum(_)) && !regions.iter().any(|region| region.contains_key(&leaf.position)) {
            continue;
        }
        let whole = domains[leaf.position].clone();
        let mut missing = Vec::new();
        for (name, value) in leaf.ty.variants() {
            domains[leaf.position] = Domain::Variants([*value].into());
            if !fills(&regions, 0, &domains, &mut steps) {
                missing.push(format!("{}::{name}", leaf.ty.name));
            }
            if steps == 0 {
                return Vec::new();
            }
        }
        if missing.len() < leaf.ty.variants().len() {
            return missing;
        }
        domains[leaf.position] = whole;
        first_tested.get_or_insert(missing);
    }
    first_tested.unwrap_or_default()
}

/// One for each scalar of the type, and for each reference in it.
fn domains(ty: &Type) -> Vec<Domain> {
    match (ty, ty.repeated_part()) {
        (Type::Scalar(scalar), _) => vec![Domain::Range(*scalar.range().start()..scalar.range().end() + 1)],
        (Type::Enum(definition), _) => {
            let mut values: Vec<_> = definition.variants().iter().map(|(_, value)| *value).collect();
            values.sort_unstable();
            vec![Domain::Variants(values.into())]
        }
        (_, Some((part, count))) => std::iter::repeat_n(domains(&part), count as usize).flatten().collect(),
        (Type::Tuple(_) | Type::Struct(_), _) => ty.field_types().flat_map(domains).collect(),
        _ => vec![Domain::Range(0..1); ty.leaf_count()],
    }
}

fn all_regions(ty: &Type, patterns: &[Pattern]) -> Vec<Region> {
    patterns.iter().flat_map(|pattern| regions(pattern, ty, 0)).collect()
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
fn fills(regions: &[&Region], first: usize, domains: &[Domain], steps: &mut usize) -> bool {
    let next_tested = |region: &&Region| region.range(first..).next().map(|(&scalar, _)| scalar);
    *steps = steps.saturating_sub(regions.len());
    let Some(Some(scalar)) = regions.iter().map(next_tested).min() else { return !regions.is_empty() };
    // A gap, if there is one, starts where the domain does or where a range ends.
    let ends = regions.iter().filter_map(|region| Some(region.get(&scalar)?.end));
    let starts: BTreeSet<i128> =
        ends.chain([i128::MIN]).filter_map(|least| domains[scalar].first_from(least)).collect();
    *steps > 0
        && starts.into_iter().all(|value| {
            let matching =
                regions.iter().filter(|region| region.get(&scalar).is_none_or(|range| range.contains(&value)));
            fills(&matching.copied().collect::<Vec<_>>(), scalar + 1, domains, steps)
        })
}
