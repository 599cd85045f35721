//! What a launch binds, and how launches are shared out among submissions.

use weft::{Device, Listing};

use super::{baseline_gpu, build, outcome};

#[test]
fn a_kernel_with_every_binding_taken_reads_values_that_the_device_has_computed() {
    let Some(device) = baseline_gpu() else { return };
    let list = |count: usize, item: &dyn Fn(usize) -> String| (0..count).map(item).collect::<String>();
    // There are uniform bindings for 11 values. The last two are copied.
    let scene = format!(
        "source = '#[kernel] fn all({}{}) {{ {} }}'
        entities.data = {{ {} }}
        params = {{ {} }}
        step = [{} {{ kernel = 'all' }}]",
        list(7, &|k| format!("x{k}: &mut Array<i32>, ")),
        list(13, &|k| format!("p{k}: i32, ")),
        list(13, &|k| format!("x{}[tid()] += p{k} << {k}; ", k % 7)),
        list(7, &|k| format!("x{k} = {{ type = 'i32', shape = [3], fill = 1 }}, ")).trim_end_matches(", "),
        list(13, &|k| format!("p{k} = {{ type = 'i32', value = 0 }}, ")).trim_end_matches(", "),
        list(13, &|k| format!("{{ set = 'p{k}', to = 'x0[0]' }}, ")),
    );
    let mut simulation = build(&device, &scene);
    simulation.step(2).unwrap();
    assert_eq!(simulation.traffic().bytes_to_host, 0);
    // Each value is 1 in the first step, and 1 + 1 + 2⁷ in the second.
    assert_eq!(simulation.read::<i32>("x5").unwrap(), [1 + 131 * (32 + 4096); 3]);
}

const MOVES: &str = "source = '''
    #[kernel] fn own(x: &mut Array<i32>) { x[tid()] += 1; }
    #[kernel] fn other(x: &mut Array<i32>) { x[tid() / 2] += 1; }'''";

#[test]
fn launches_that_cannot_fault_only_read_the_status() {
    let Some(device) = baseline_gpu() else { return };
    let entities: String =
        (0..6).map(|k| format!("entities.e{k}.x = {{ type = 'i32', shape = [{}] }}\n", 2 + k)).collect();
    let mut simulation =
        build(&device, &format!("{MOVES}\n{entities}step = [{{ kernel = 'own' }}, {{ kernel = 'other' }}]"));
    for (kernel, access) in [("own", "read"), ("other", "read_write")] {
        let shaders = simulation.emit(Listing::Wgsl, Some(kernel)).unwrap();
        assert!(shaders[0].1.contains(&format!("var<storage, {access}> status")), "{kernel}");
    }
    // The six launches of `own` start a pass in each step.
    simulation.step(3).unwrap();
    assert_eq!(simulation.read::<i32>("e3.x").unwrap(), [9, 9, 6, 3, 3]);
}

#[test]
fn such_a_launch_still_faults_once_it_outgrows_its_array() {
    let Some(device) = baseline_gpu() else { return };
    let rest = "steps = 5
        entities.data.x = { type = 'i32', shape = [3] }
        step = [{ kernel = 'own', over = 'step + 1' }, { print = 'x' }]";
    let told = |device: &Device| {
        let (printed, error) = outcome(device, &format!("{MOVES}\n{rest}"));
        (printed, error.unwrap().to_string())
    };
    let (printed, error) = told(&device);
    assert!(printed.ends_with("[3, 2, 1]\n") && error.contains("out of bounds"), "{printed}{error}");
    assert_eq!((printed, error), told(&Device::portable()));
}

/// Nothing here depends on how long the launch really takes: it has not been timed when its first slices are cut.
#[cfg(feature = "cli")]
#[test]
fn a_launch_with_a_loop_first_runs_in_slices_that_are_submitted_apart() {
    use super::command::{expect, weft};
    let Some(_) = crate::support::gpu() else { return };
    let scene = "source = '#[kernel] fn add(x: &mut Array<i32>, n: i32) { for k in 0..n { x[tid()] += k; } }'
        entities.data.x = { type = 'i32', shape = [20_000] }
        step = [{ kernel = 'add', args = { n = 5 } }]
        check = [{ value = 'x', equals = 10 }]";
    let run = |budget: &str, status: i32, words: &[&str]| {
        expect(weft("run scene.toml --device gpu --json").env("WEFT_GPU_SUBMISSION_MS", budget), scene, status, words)
    };
    let report: serde_json::Value = serde_json::from_str(run("100", 0, &[]).lines().last().unwrap()).unwrap();
    assert!(report["dispatches"].as_u64() >= Some(3) && report["submissions"].as_u64() >= Some(3), "{report}");
    run("soon", 3, &["WEFT_GPU_SUBMISSION_MS cannot be `soon`"]);
}
