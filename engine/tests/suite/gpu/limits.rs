//! What an adapter may lack either does not matter, or is refused by name.

use weft::{Device, ErrorKind, Result, SceneTests};

use super::{baseline_gpu, gpus, in_repository, outcome, passes};

#[track_caller]
fn refuses(device: &Device, scene: &str, kind: ErrorKind, words: &[&str]) {
    let error = outcome(device, scene).1.expect("it is refused");
    assert!(error.kind() == kind && words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn a_launch_may_pass_65535_workgroups_or_be_empty() {
    let scene = r#"
source = '#[kernel] fn visit(seen: &mut Array<u8>, none: &Array<f32>) { seen[tid()] += 1 + none.len() as u8; }'
entities.long = { seen = { type = "u8", shape = ["65536 * 128 + 77"] }, none = { type = "f32", shape = [0] } }
entities.empty = { seen = { type = "u8", shape = [0] }, none = { type = "f32", shape = [0] } }
step = [{ kernel = "visit" }]
check = [{ that = "all(long.seen == 1) && sum(long.none) == 0.0" }]
"#;
    baseline_gpu().iter().for_each(|device| passes(device, scene));
}

fn with_arrays(count: usize, device: &str) -> String {
    let each = |text: &dyn Fn(usize) -> String| (0..count).map(text).collect::<String>();
    format!(
        "source = '#[kernel] fn touch({}) {{ {} }}'\nstep = [{{ kernel = 'touch' {device} }}]
        check = [{{ that = 'all({} a0 == {}.0)' }}]\n[entities.data]\n{}",
        each(&|k| format!("a{k}: &mut Array<f32>, ")),
        each(&|k| format!("a{k}[tid()] += 1.0; ")),
        each(&|k| format!("a{k} + ")),
        count + 1,
        each(&|k| format!("a{k} = {{ type = 'f32', shape = [300] }}\n")),
    )
}

#[test]
fn more_arrays_than_bindings() {
    let Some(device) = &baseline_gpu() else { return };
    passes(device, &with_arrays(7, ""));
    refuses(device, &with_arrays(8, ""), ErrorKind::Device, &["`touch` uses 8 arrays", "bindings for 7", "`a7`"]);
    passes(device, &with_arrays(12, ", device = 'cpu'"));
}

#[test]
fn an_array_past_the_binding_limit() {
    let scene = "source = '#[kernel] fn first(density: &mut Array<f32>) { density[0] = 1.0; }'
        entities.tank.density = { type = 'f32', shape = [40_000_000] }
        step = [{ kernel = 'first', over = 1 }]";
    let Some(device) = &baseline_gpu() else { return };
    refuses(device, scene, ErrorKind::Device, &["`density`", "160000000 bytes", "binding limit of 134217728"]);
}

#[test]
fn a_missing_feature() {
    let Some(device) = &baseline_gpu() else { return };
    for (ty, feature) in [("f64", "`f64`"), ("u64", "64-bit integers")] {
        let scene = format!(
            "source = '#[kernel] fn twice(x: &mut Array<{ty}>) {{ x[tid()] += x[tid()]; }}'
            entities.data.x = {{ type = '{ty}', shape = [9] }}\nstep = [{{ kernel = 'twice' }}]"
        );
        refuses(device, &scene, ErrorKind::Device, &["`twice`", feature, "x[tid()]"]);
    }
}

#[test]
fn strings_stay_on_the_host() {
    let scene = |entry: &str| {
        format!(
            "entities.data = {{ n = {{ type = 'i32', values = [1, 2] }}, label = {{ type = 'String', shape = [2] }} }}
            step = [{{ set = 'n', to = 'n * 7' }}, {{ set = 'label', to = 'as_string(n)' {entry} }}, {{ print = 'label' }}]"
        )
    };
    for device in gpus() {
        assert_eq!(outcome(&device, &scene("")).0, "[\"7\", \"14\"]\n");
    }
    let words = ["`data.label`", "cannot be placed on a GPU"];
    refuses(&Device::portable(), &scene(", device = 'gpu'"), ErrorKind::StringUse, &words);
}

#[test]
fn f32_scenes_need_only_what_every_adapter_has() -> Result<()> {
    let Some(device) = baseline_gpu() else { return Ok(()) };
    let built_ins = "source = '''
        #[kernel] fn mix(x: &mut Array<f32>) {
            let (mut rng, v) = (Rng::new(7, tid()), x[tid()]);
            x[tid()] = v.sin() * v.sin() + v.cos().powi(2) + (v.exp().ln() - v) + (v.powf(0.5) - v.sqrt()) + 0.0 * rng.normal();
        }'''
        params.dt = 0.5
        entities.data.x = { type = 'f32', shape = [999], fill = 2.5 }
        step = [{ kernel = 'mix' }, { set = 'dt', to = 'dt / max(x)' }, { set = 'x', to = 'x * dt' }]
        check = [{ value = 'mean(x)', equals = 0.5, abs = 1e-5 }, { value = 'sum(x > 0.0)', equals = 999 }]";
    passes(&device, built_ins);
    let paths = ["semantics/control_flow", "semantics/integers", "semantics/layout"];
    let tests = SceneTests::find(paths.map(|path| in_repository(&format!("tests/acceptance/{path}.toml"))))?;
    let report = tests.on(device.clone()).run(|text| print!("{text}"))?;
    assert_eq!(report.skipped(), 0);
    report.into_result()?;
    super::BENCHMARKS.iter().try_for_each(|name| super::benchmark(name, &device)?.step(2).map(drop))
}
