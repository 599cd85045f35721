//! What the translator makes of loops, and that dropping its guards loses no fault.

use std::collections::{HashMap, HashSet};

use weft::{Device, ErrorKind};
use weft_kernels::emit::wgsl::{self, Shader, Target};
use weft_kernels::{Program, Source};
use wgpu::naga;

use super::{in_repository, outcome};
use crate::support::gpu;

/// That of the text's first kernel.
fn shader(text: &str) -> Shader {
    let program = Program::parse(&[Source::new("test.rs", text)], &|_| Err(std::io::ErrorKind::NotFound.into()));
    let kernel = program.unwrap().declared_instances().unwrap()[0].compile(true).unwrap();
    wgsl::emit(&kernel, None, Target { arrays: 7, ..Target::default() }).unwrap()
}

/// The opcode and the operands of each SPIR-V instruction, translated with the guards that the device asks for.
fn translate(text: &str, bounds_loops: bool) -> Vec<(u32, Vec<u32>)> {
    let module = naga::front::wgsl::parse_str(text).unwrap();
    let info = naga::valid::Validator::new(Default::default(), Default::default()).validate(&module).unwrap();
    let options = naga::back::spv::Options {
        force_loop_bounding: bounds_loops,
        emit_int_div_checks: false,
        bounds_check_policies: naga::proc::BoundsCheckPolicies::default(),
        ..Default::default()
    };
    let words = naga::back::spv::write_vec(&module, &info, &options, None).unwrap();
    let mut rest = &words[5..];
    let mut instructions = Vec::new();
    while let Some(head) = rest.first() {
        let (instruction, later) = rest.split_at((head >> 16) as usize);
        instructions.push((head & 0xffff, instruction[1..].to_vec()));
        rest = later;
    }
    instructions
}

#[derive(Debug, Default)]
struct Work {
    /// Everything but moves between registers. Arithmetic counts once for each component, as on a GPU.
    instructions: u32,
    loads: u32,
    branches: u32,
}

/// One iteration of the first loop.
fn first_loop(instructions: &[(u32, Vec<u32>)]) -> Work {
    // The opcodes of the SPIR-V specification.
    const TYPE_VECTOR: u32 = 23;
    const VARIABLE: u32 = 59;
    const LOAD: u32 = 61;
    const STORE: u32 = 62;
    const VECTOR_SHUFFLE: u32 = 79;
    const COMPOSITE_CONSTRUCT: u32 = 80;
    const COMPOSITE_EXTRACT: u32 = 81;
    const BITCAST: u32 = 124;
    const DOT: u32 = 148;
    const LOOP_MERGE: u32 = 246;
    const SELECTION_MERGE: u32 = 247;
    const LABEL: u32 = 248;
    const BRANCH: u32 = 249;
    const BRANCH_CONDITIONAL: u32 = 250;

    let all = |wanted: u32| instructions.iter().filter(move |(opcode, _)| *opcode == wanted).map(|(_, words)| words);
    let widths: HashMap<u32, u32> = all(TYPE_VECTOR).map(|words| (words[0], words[2])).collect();
    let variables: HashSet<u32> = all(VARIABLE).map(|words| words[1]).collect();
    let mut body = instructions.iter().skip_while(|(opcode, _)| *opcode != LOOP_MERGE);
    let exit = body.next().expect("there is a loop").1[0];
    let mut work = Work::default();
    for (opcode, words) in body.take_while(|(opcode, words)| (*opcode, words.first()) != (LABEL, Some(&exit))) {
        work.instructions += match *opcode {
            LOAD if variables.contains(&words[2]) => 0,
            STORE if variables.contains(&words[0]) => 0,
            VECTOR_SHUFFLE | COMPOSITE_CONSTRUCT | COMPOSITE_EXTRACT | BITCAST | SELECTION_MERGE | LABEL | BRANCH => 0,
            LOAD => {
                work.loads += 1;
                1
            }
            BRANCH_CONDITIONAL => {
                work.branches += 1;
                1
            }
            DOT => 3,
            _ => *widths.get(&words[0]).unwrap_or(&1),
        };
    }
    work
}

fn work_of(text: &str) -> Work {
    let shader = shader(text);
    first_loop(&translate(&shader.text, shader.needs_loop_guard))
}

/// It checks nothing, and pads its positions.
const PLAIN_N_BODY: &str = "
@group(0) @binding(0) var<storage, read> position: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read> mass: array<f32>;
@group(0) @binding(2) var<storage, read_write> velocity: array<vec3<f32>>;
@group(0) @binding(3) var<uniform> settings: vec2<f32>;

@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    let here = position[id.x].xyz;
    let count = arrayLength(&mass);
    let softening = settings.y * settings.y;
    var pull = vec3(0.0);
    for (var j = 0u; j < count; j++) {
        let d = position[j].xyz - here;
        let inverse = inverseSqrt(dot(d, d) + softening);
        pull = fma(d, vec3(mass[j] * inverse * inverse * inverse), pull);
    }
    velocity[id.x] += pull * settings.x;
}";

#[test]
fn the_inner_loop_of_n_body_is_as_short_as_one_written_in_wgsl() {
    let ours = work_of(&std::fs::read_to_string(in_repository("tests/bench/scenes/nbody.rs")).unwrap());
    let plain = first_loop(&translate(PLAIN_N_BODY, false));
    assert_eq!((plain.instructions, plain.loads, plain.branches), (21, 2, 1));
    assert!(10 * ours.instructions <= 12 * plain.instructions, "{ours:?}");
    assert_eq!((ours.loads, ours.branches), (2, 1));
}

#[test]
fn indices_that_move_by_a_fixed_step_are_not_checked_in_the_loop() {
    let kernel = |body: &str| {
        format!(
            "#[kernel] fn k(out: &mut Array<f32>, x: &Array<f32>, m: &Array2<f32>, v: &Array<Vec4>, at: &Array<i32>, n: i32) {{
                let mut total = 0.0;
                let i = tid();
                {body}
                out[i] = total;
            }}"
        )
    };
    // One branch ends the loop.
    for (body, branches) in [
        ("for j in 0..n { total += m[[i, j]] * x[j]; }", 1),
        ("for j in (i..n).rev() { total += x[3 * j + 1] + x[i + n * j]; }", 1),
        ("for j in 0..n { if j != i { total += x[j]; } }", 2),
        ("for j in 0..n { total += x[at[j]]; }", 2),
    ] {
        assert_eq!(work_of(&kernel(body)).branches, branches, "{body}");
    }
    assert_eq!(work_of(&kernel("for j in 0..n { total += v[j].length_squared(); }")).loads, 1);
    assert!(shader(&kernel("while total < 1.0 { total += x[i]; }")).needs_loop_guard);
}

#[test]
fn faults_in_loops_are_those_of_the_cpu() {
    let Some(device) = gpu() else { return };
    let scene = |case: [i32; 5]| {
        format!(
            "source = '''
            #[kernel] fn walk(out: &mut Array<i32>, x: &Array<i32>, none: &Array<Mat4>, at: [i32; 5]) {{
                let (first, stride, count, stop, lane) = (at[0], at[1], at[2], at[3], at[4]);
                let mut total = 0;
                for j in 0..count {{
                    total += 100 / (j + stop) + x[tid() + first + stride * j];
                    out[tid()] = total;
                }}
                for j in 0..50 {{ if j == stop {{ break; }} out[tid()] += x[j]; }}
                if lane != 0 {{ out[tid()] = none[0][[lane, lane]] as i32; }}
            }}'''
            params.at = {{ type = '[i32; 5]', value = {case:?} }}
            entities.data.out = {{ type = 'i32', shape = [4] }}
            entities.data.x = {{ type = 'i32', shape = [20], fill = 3 }}
            entities.data.none = {{ type = 'Mat4', shape = [0] }}
            step = [{{ kernel = 'walk', over = 'out' }}, {{ print = 'out' }}]"
        )
    };
    let sound = [[0, 2, 9, 20, 0], [16, -4, 5, 1, 0], [5, 0, 30, 5, 0], [99, 1, 0, 1, 0]];
    let faulty = [
        [0, 2, 10, 1, 0],
        [-1, 1, 3, 1, 0],
        [3, -1, 5, 1, 0],
        // These indices wrap round to where they started.
        [0, 1 << 30, 5, 1, 0],
        [0, i32::MIN, 3, 1, 0],
        // The division faults before the index does.
        [0, 1, 30, -4, 0],
        [0, 1, 1, 21, 0],
        [0, 1, 1, 1, 1 << 20],
    ];
    for case in sound.into_iter().chain(faulty) {
        let text = |device| {
            let (printed, error) = outcome(device, &scene(case));
            assert_eq!(
                error.as_ref().map(|it| it.kind()),
                faulty.contains(&case).then_some(ErrorKind::Fault),
                "{error:?}"
            );
            (printed, error.map(|error| error.to_string()))
        };
        let portable = Device::portable();
        assert_eq!(text(&device), text(&portable), "{case:?}");
    }
}
