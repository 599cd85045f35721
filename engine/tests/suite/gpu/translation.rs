//! No test can run on Metal or Direct3D, so these translate shaders for them, as wgpu would.

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use naga::{Module, front};
use weft::{Listing, Result, Scene};
use weft_kernels::emit::wgsl::{self, Target};
use weft_kernels::{Program, Source};

use super::{BENCHMARKS, benchmark, in_repository};
use crate::support::gpu;

fn validate(shader: &str, capabilities: Capabilities) -> (Module, ModuleInfo) {
    let module = front::wgsl::parse_str(shader).unwrap_or_else(|error| panic!("{}", error.emit_to_string(shader)));
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    (module, info.unwrap_or_else(|error| panic!("{}", error.emit_to_string(shader))))
}

fn to_hlsl(shader: &str, shader_model: hlsl::ShaderModel) {
    let capabilities = match shader_model {
        hlsl::ShaderModel::V5_1 => Capabilities::empty(),
        _ => hlsl::supported_capabilities() - Capabilities::FLOAT64,
    };
    let (module, info) = validate(shader, capabilities);
    let options = hlsl::Options { shader_model, ..Default::default() };
    let mut text = String::new();
    let written = hlsl::Writer::new(&mut text, &options, &Default::default()).write(&module, &info, None);
    let entry_points = written.unwrap_or_else(|error| panic!("HLSL: {error}\n{shader}")).entry_point_names;
    assert!(matches!(entry_points[..], [Ok(_)]) && text.contains("[numthreads("), "{entry_points:?}\n{shader}");
}

fn to_metal(shader: &str) {
    let (module, info) = validate(shader, msl::supported_capabilities());
    let options = msl::Options { lang_version: (3, 0), ..Default::default() };
    let written = msl::write_string(&module, &info, &options, &Default::default());
    let (text, info) = written.unwrap_or_else(|error| panic!("Metal: {error}\n{shader}"));
    let entry_points = info.entry_point_names;
    assert!(matches!(entry_points[..], [Ok(_)]) && text.contains("kernel void"), "{entry_points:?}\n{shader}");
}

/// What the benchmarks' kernels leave out.
const RARER_CODE: &str = "
struct Cell { flag: bool, hits: u8, depth: i16, weight: f16 }
#[kernel]
fn narrow(cells: &mut Array<Cell>, least: &mut Array<f32>, x: &Array<f32>) {
    let (i, v) = (tid(), x[tid()]);
    cells[i % 3].hits += v as u8;
    cells[i % 3].depth -= 2;
    cells[i % 3].weight += v as f16;
    cells[i % 3].flag = v.is_nan();
    least.atomic_min(i % 3, v.powf(1.5) % v.sin());
    let mut local = [0; 200];
    local[i % 200] = i.leading_zeros() as i32 / i;
    println!(\"{}\", local[v as i32]);
}";

#[test]
fn kernels_translate_with_the_features_and_fallbacks_of_each_api() {
    let baseline = Target { arrays: 7, ..Target::default() };
    let fxc = Target { splits_f32_fma: true, assumes_no_nan: true, cuts_loops: true, ..baseline };
    let dxc = Target { i64: true, i64_atomics: true, subgroups: true, ..fxc };
    let metal = Target { i64: true, f32_atomics: true, subgroups: true, ..fxc };
    let files = ["cloth", "lbm", "mpm", "nbody"].map(|name| in_repository(&format!("tests/bench/scenes/{name}.rs")));
    let texts = files.map(|path| std::fs::read_to_string(path).unwrap());
    for text in texts.iter().map(String::as_str).chain([RARER_CODE]) {
        let no_files = |_: &_| Err(std::io::ErrorKind::NotFound.into());
        let program = Program::parse(&[Source::new("test.rs", text)], &no_files).unwrap();
        let instances = program.declared_instances().unwrap();
        assert!(!instances.is_empty());
        for instance in instances {
            let kernel = instance.compile(false).unwrap();
            let shader = |target| wgsl::emit(&kernel, None, target).unwrap().text;
            to_hlsl(&shader(fxc), hlsl::ShaderModel::V5_1);
            to_hlsl(&shader(dxc), hlsl::ShaderModel::V6_6);
            to_metal(&shader(baseline));
            to_metal(&shader(metal));
        }
    }
}

/// These include reductions and the toolkit. They use this adapter's features, so each API gets only those that it could.
#[test]
fn the_shaders_of_whole_scenes_translate() -> Result<()> {
    let Some(device) = gpu() else { return Ok(()) };
    let mut simulations = BENCHMARKS.iter().map(|name| benchmark(name, &device)).collect::<Result<Vec<_>>>()?;
    for folder in ["toolkit", "resident"] {
        for entry in in_repository("tests/acceptance").join(folder).read_dir().unwrap() {
            let path = entry.unwrap().path();
            if path.extension() == Some("toml".as_ref()) {
                simulations.push(Scene::load(path)?.build(&device)?);
            }
        }
    }
    let mut shaders = Vec::new();
    for simulation in &mut simulations {
        shaders.extend(simulation.emit(Listing::Wgsl, None)?.into_iter().map(|(_, shader)| shader));
    }
    shaders.sort();
    shaders.dedup();
    shaders.retain(|shader| !shader.contains("f64") && !shader.contains("lf;"));
    assert!(shaders.len() >= 25, "only {} shaders", shaders.len());
    assert!(shaders.iter().any(|shader| shader.contains("workgroupBarrier")), "no reduction");
    for shader in &shaders {
        if !shader.contains("atomic<u64>") {
            to_metal(shader);
        }
        if !shader.contains("atomic<f32>") {
            to_hlsl(shader, hlsl::ShaderModel::V6_6);
        }
    }
    Ok(())
}
