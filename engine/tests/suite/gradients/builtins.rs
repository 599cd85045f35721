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
                    let case = format!("{} in {float} on {}", group.case(row), device.name());
                    writeln!(failures, "{case}:\n  {found:.6?}, not\n  {:.6?}", expected[row]).unwrap();
                }
            }
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

/// For each point and expression, the second and third derivatives along a direction, by central differences.
fn higher_differences(group: &Group, points: &[Vec<f64>], direction: &[f64]) -> Vec<[f64; 2]> {
    const STEP: f64 = 1.0 / 1024.0;
    let line = |point: &Vec<f64>| [-2.0, -1.0, 0.0, 1.0, 2.0].map(|k| moved(point, direction, k * STEP));
    let values = group.values(&points.iter().flat_map(line).collect::<Vec<_>>());
    let mut derivatives = Vec::new();
    for on_line in values.as_chunks::<5>().0 {
        for expression in 0..group.expressions.len() {
            let [a, b, c, d, e] = on_line.each_ref().map(|values| values[expression]);
            let second = (16.0 * (b + d) - (a + e) - 30.0 * c) / (12.0 * STEP.powi(2));
            let third = (e - a - 2.0 * (d - b)) / (2.0 * STEP.powi(3));
            derivatives.push([second, third]);
        }
    }
    derivatives
}

/// Along a line: the slope by forward mode and by reverse mode, the second derivative by `hessian`, and the third by forward
/// mode alone. The line's direction has a share of every float.
#[test]
fn derivatives_inside_a_kernel_match_differences() {
    let mut failures = String::new();
    for group in table::groups() {
        let direction: Vec<f64> = (0..group.width().max(4)).map(|k| (1.0 + 2.4 * (k * k) as f64).sin()).collect();
        let points = group.coordinates();
        let slope = |gradient: &Vec<f64>| gradient.iter().zip(&direction).map(|(a, b)| a * b).sum::<f64>();
        let slopes: Vec<f64> = differences(&group, &points).iter().map(slope).collect();
        let higher = higher_differences(&group, &points, &direction);
        let singles = group.f32_second_tolerance.map(|tolerance| ("f32", 2, [4.0 * group.f32_tolerance, tolerance]));
        for (float, order, [first, later]) in [("f64", group.order, [1e-5, 3e-4])].into_iter().chain(singles) {
            let results = [
                "gradient(on_line, 0.0)",
                "gradient(f, point).dot(along)",
                "along.dot(hessian(f, point) * along)",
                "gradient(|t| hessian(on_line, t)[[0, 0]], 0.0)",
            ];
            let results = format!(
                "{{ let along = Point::from_array({direction:?}); let on_line = |t: T| f(point + along * t); [{}] }}",
                results[..=order].join(", ")
            );
            for (row, found) in group.inside_a_kernel(float, &points, &results, order + 1).iter().enumerate() {
                let expected = [slopes[row], slopes[row], higher[row][0], higher[row][1]];
                if !agree(&found[..2], &expected[..2], first) || !agree(&found[2..], &expected[2..=order], later) {
                    let case = group.case(row);
                    writeln!(failures, "{case} in {float}:\n  {found:.6?}, not\n  {:.6?}", &expected[..=order])
                        .unwrap();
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
    missing.retain(|name| {
        let calls = [format!(".{name}("), format!(".{name}::<"), format!("::{name}(")];
        !calls.iter().any(|call| expressions.contains(call))
    });
    assert!(missing.is_empty(), "builtins.txt lacks {missing:?}");
}
