//! The derivatives of every built-in of floats, at the points where its code branches. builtins.txt has the cases.

use std::collections::BTreeSet;
use std::fmt::Write;

use weft::Device;

use super::table::{self, Group};
use super::{devices, numbers};
use crate::support::in_repository;

fn moved(point: &[f64], direction: &[f64], step: f64) -> Vec<f64> {
    point.iter().zip(direction).map(|(x, along)| x + along * step).collect()
}

/// For each expression, its gradient by central differences. At a kink those give the mean of the two slopes.
fn differences(group: &Group, points: &[Vec<f64>]) -> Vec<Vec<f64>> {
    const STEP: f64 = 1.0 / (1 << 22) as f64;
    let width = group.width();
    let axis = |k: usize| (0..width).map(|j| f64::from(j == k)).collect::<Vec<_>>();
    let around = |point| (0..width).flat_map(move |k| [STEP, -STEP].map(|step| moved(point, &axis(k), step)));
    let values = group.values(&points.iter().map(Vec::as_slice).flat_map(around).collect::<Vec<_>>());
    let mut gradients = Vec::new();
    for near_point in values.chunks(2 * width) {
        for expression in 0..group.expressions.len() {
            let slope = |pair: &[Vec<f64>]| (pair[0][expression] - pair[1][expression]) / (2.0 * STEP);
            gradients.push(near_point.chunks(2).map(slope).collect());
        }
    }
    gradients
}

/// The same from one gradient: each point has a row for each expression, and a mask keeps that expression alone.
fn gradients(group: &Group, points: &[Vec<f64>], device: &Device, float: &str) -> Vec<Vec<f64>> {
    let count = group.expressions.len();
    let rows: Vec<_> = points.iter().flat_map(|point| vec![point.clone(); count]).collect();
    let mask: Vec<_> = (0..rows.len()).map(|row| (0..count).map(|k| f64::from(k == row % count)).collect()).collect();
    let mut simulation = group.simulation(device, float, &rows);
    table::insert(&mut simulation, "mask", float, &mask);
    let objective = simulation.into_objective("sum(out * mask)", ["all"], 1);
    let gradient = objective.and_then(|mut objective| objective.gradient()).unwrap_or_else(|error| panic!("{error}"));
    numbers(&gradient.derivatives[0].1).chunks(group.width()).map(<[f64]>::to_vec).collect()
}

fn agree(found: &[f64], expected: &[f64], tolerance: f64) -> bool {
    let size = expected.iter().fold(1.0, |size, value| value.abs().max(size));
    size.is_finite() && found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() <= tolerance * size)
}

#[test]
fn gradients_match_differences() {
    let mut failures = String::new();
    for group in table::groups() {
        let points = group.coordinates();
        let expected = differences(&group, &points);
        let devices = if group.on_every_device { devices() } else { vec![Device::portable()] };
        let singles = devices.into_iter().map(|device| (device, "f32", group.f32_tolerance));
        for (device, float, tolerance) in singles.chain([(Device::portable(), "f64", 2e-6)]) {
            for (row, found) in gradients(&group, &points, &device, float).iter().enumerate() {
                if !agree(found, &expected[row], tolerance) {
                    let expression = &group.expressions[row % group.expressions.len()];
                    let point = &group.points[row / group.expressions.len()];
                    let case = format!("`{expression}` at `{point}` in {float} on {}", device.name());
                    writeln!(failures, "{case}:\n  {found:.6?}, not\n  {:.6?}", expected[row]).unwrap();
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// The functions of the reference page that give floats, in blocks that are for floats.
fn float_built_ins(page: &str) -> BTreeSet<&str> {
    let mut is_for_floats = false;
    let mut names = BTreeSet::new();
    for line in page.lines() {
        if line.starts_with("impl") {
            let has_floats = ["Float", "Number", "Signed"].iter().any(|bound| line.contains(bound));
            // The queries of grids and meshes need a scene, so spatial.rs has them.
            is_for_floats =
                has_floats && !["Integer", "HashGrid", "Mesh", "Bvh"].iter().any(|other| line.contains(other));
        } else if line == "}" {
            is_for_floats = false;
        } else if let Some(signature) = line.strip_prefix("    fn ").filter(|_| is_for_floats) {
            let Some((_, result)) = signature.split_once(") -> ") else { continue };
            let name = signature.split(['(', '<']).next().unwrap();
            let is_discrete = ["bool", "32;", "Bits"].iter().any(|ty| result.contains(ty));
            let is_conversion = name.starts_with("as_") || name.ends_with("bits") || name.ends_with("bytes");
            names.extend((!is_discrete && !is_conversion).then_some(name));
        }
    }
    names
}

#[test]
fn the_table_names_every_built_in_of_floats() {
    let page = std::fs::read_to_string(in_repository("docs/builtins.md")).unwrap();
    let expressions = table::groups().into_iter().flat_map(|group| group.expressions).collect::<Vec<_>>().join(" ");
    let mut missing = float_built_ins(&page);
    assert!(missing.len() > 150);
    missing.retain(|name| !expressions.contains(&format!(".{name}(")) && !expressions.contains(&format!("::{name}(")));
    assert!(missing.is_empty(), "builtins.txt lacks {missing:?}");
}
