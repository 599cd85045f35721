//! The adapter's self-test, and what a driver gets for each check that it fails.

use std::process::Command;

use super::command::{expect, weft};
use crate::support::{gpu, skip};

/// Each kernel relies on what one check is for. The expected values are exact, or Python's `math`.
const SCENE: &str = "source = '''
#[kernel(fast_math)]
fn exact<T>(x: &mut Array<T>) {
    let (a, b, c) = (x[0], x[1], x[2]);
    x[0] = a % b;
    x[1] = c.mul_add(c, -(c * c));
}

#[kernel]
fn divide(pair: &mut Array<DVec2>) {
    let p = pair[tid()];
    pair[tid()] = DVec2::new(p.x / p.y, p.x.sqrt());
}

#[kernel]
fn compare(v: &Array<f32>, flags: &mut Array<i32>) {
    let (a, b) = (v[tid()], v[1]);
    flags[tid()] = (a < b) as i32 + 2 * !(a <= b) as i32 + 4 * (a != b) as i32 + 8 * (a == 2.0) as i32
        + 16 * (b.min(a) == b) as i32;
}
'''
step = [
    { kernel = 'exact', args = { x = 'single' }, over = 1 },
    { kernel = 'exact', args = { x = 'double' }, over = 1 },
    { kernel = 'divide' },
    { kernel = 'compare' },
]
check = [
    { value = 'single', equals = [0.3170298933982849, 1.4901161193847656e-8, 1.0001220703125] },
    { value = 'double', equals = [0.46344131569286606, 8.673617379884035e-19, 1.0000000009313226] },
    { value = 'pair', equals = [[0.6666666666666666, 1.4142135623730951], [0, 0], [inf, 3], [inf, inf]], rel = 3e-16 },
    { value = 'flags', equals = [5, 24, 22, 22] },
    { value = 'sum(ones)', equals = 1000 },
    { that = 'max(v).is_nan()' },
]
[entities.data]
single = { type = 'f32', values = [1e6, 0.7, 1.0001220703125] }
double = { type = 'f64', values = [1e15, 0.7, 1.0000000009313226] }
pair = { type = 'DVec2', values = [[2, 3], [0, 5], [9, 0], [inf, 2]] }
v = { type = 'f32', values = [1, 2, nan, inf] }
flags = { type = 'i32', shape = [4] }
ones = { type = 'f32', shape = [1000], fill = 1 }";

fn forcing(checks: &str, arguments: &str) -> Command {
    let mut command = weft(arguments);
    command.env("WEFT_GPU_FALLBACKS", checks);
    command
}

fn has_f64() -> bool {
    gpu().is_some_and(|gpu| !gpu.description().contains("no f64"))
}

#[test]
fn results_hold_with_every_fallback_and_with_none() {
    if !has_f64() {
        return skip("the fallbacks of a GPU: it has no f64");
    }
    for checks in ["", "all"] {
        expect(&mut forcing(checks, "run scene.toml --device gpu"), SCENE, 0, &[]);
    }
}

#[test]
fn each_fallback_reaches_the_shaders() {
    let Some(device) = gpu().filter(|_| has_f64()) else { return skip("the fallbacks of a GPU: it has no f64") };
    let description = device.description();
    let passed = description.split_once("self-test passes ").map_or("", |(_, rest)| rest.split(';').next().unwrap());
    // What a shader has only with that fallback.
    let marks = [
        ("f32_fma", "fn fused_f32"),
        ("f64_fma", "fn fused_f64"),
        ("f64_division", "fn refined_quotient"),
        ("f64_division", "fn refined_sqrt"),
        ("nan_comparisons", ") & !(("),
        ("long_loops", "status.cut"),
    ];
    for forced in ["f32_fma, f64_division, subgroups", "f64_fma, nan_comparisons, long_loops"] {
        let falls_back = |check: &str| forced.contains(check) || !passed.contains(check);
        let shaders = expect(&mut forcing(forced, "emit scene.toml --as wgsl --device gpu"), SCENE, 0, &[]);
        for (check, mark) in marks {
            assert_eq!(shaders.contains(mark), falls_back(check), "`{mark}` when forcing {forced}");
        }
        assert_eq!(shaders.contains("subgroupShuffle"), !falls_back("subgroups"), "when forcing {forced}");
    }
}

#[test]
fn the_verdicts_are_listed_and_a_wrong_name_is_refused() {
    let Some(_) = gpu() else { return };
    expect(&mut forcing("long_loops", "devices"), "", 0, &["self-test passes ", "is told to fall back for long_loops"]);
    expect(&mut forcing("fma", "run scene.toml --device gpu"), SCENE, 3, &["names `fma`", "f32_fma, f64_fma"]);
}

#[test]
fn a_driver_that_splits_fma_is_found_out() {
    let Some(driver) = std::env::var_os("WEFT_OLD_LAVAPIPE").filter(|_| cfg!(feature = "gpu")) else {
        return skip("a driver that splits `fma`: WEFT_OLD_LAVAPIPE names no manifest of Mesa 22");
    };
    let on_that_driver = |arguments: &str| {
        let mut command = forcing("", arguments);
        command.env("VK_ICD_FILENAMES", &driver).env_remove("VK_DRIVER_FILES");
        command
    };
    expect(&mut on_that_driver("devices"), "", 0, &["fails, and falls back for f32_fma, f64_fma", "long_loops"]);
    expect(&mut on_that_driver("run scene.toml --device gpu"), SCENE, 0, &[]);
}
