//! Tests that each check detects its flaw. A flawed driver is simulated by rewriting the shader as that driver would
//! compile it.

use super::*;
use crate::device::gpu::tests::doomed_gpu;

#[test]
fn each_check_notices_its_flaw() {
    let Some(device) = doomed_gpu() else { return };
    let context = device.gpu.as_ref().unwrap().context();
    let features = context.device.features();
    let sound = shader(features);
    let already_failing = run(context, &sound).unwrap().unwrap();
    let rounds: [&[(Check, &str, &str)]; 2] = [
        &[
            (Check::F32Fma, "opaque_f32(fma(a, a, -rounded))", "opaque_f32(a * a) - rounded"),
            (Check::F64Division, "sqrt(x)", "f64(sqrt(f32(x)))"),
            (Check::NanComparisons, "!(b < one)", "b >= one"),
        ],
        &[
            (Check::F64Fma, "opaque_f64(fma(a, a, -rounded))", "opaque_f64(a * a) - rounded"),
            // Half-empty subgroups.
            (Check::Subgroups, "subgroups(subgroup, lane, size)", "subgroups(subgroup, lane, 2u * size)"),
            (Check::LongLoops, "66000u", "65535u"),
        ],
    ];
    for flaws in rounds {
        let mut flawed = sound.clone();
        let mut expected = already_failing;
        for (check, right, wrong) in flaws.iter().filter(|(check, ..)| features.contains(check.needs())) {
            assert!(flawed.contains(right), "{right}");
            flawed = flawed.replace(right, wrong);
            expected |= check.bit();
        }
        assert_eq!(run(context, &flawed).unwrap(), Some(expected));
    }
}

#[test]
fn a_self_test_that_does_not_run_passes_nothing() {
    let Some(device) = doomed_gpu() else { return };
    let context = device.gpu.as_ref().unwrap().context();
    assert!(run(context, "not a shader").is_err());
    let unknown = SelfTest::new(Features::all(), None, &[]);
    assert!(!Check::ALL.into_iter().any(|check| unknown.passes(check)));
    assert!(unknown.description().starts_with("self-test did not run, and falls back for f32_fma, "));
}
