//! Which steps are blocked in time, and that they then give what they give one at a time.

use weft::{Device, Scene, Simulation, Stage};

/// Integer arithmetic, in which any stale or early read shows.
const KERNELS: &str = r#"source = """
fn mix(a: u32, b: u32) -> u32 { a * 2654435761 + (b >> 3) + 1 }

#[kernel]
fn periodic(u: &Array3<u32>, v: &mut Array3<u32>, salt: u32) {
    let (i, j, k) = tid3();
    let at = |a: i32, b: i32| u[[a.rem_euclid(u.dim(0)), b.rem_euclid(u.dim(1)), k]];
    v[[i, j, k]] = mix(mix(at(i - 1, j + 2), at(i + 1, j - 1)), v[[i, j, k]] + salt);
}

#[kernel]
fn interior(u: &mut Array3<u32>, v: &Array3<u32>) {
    let (i, j, k) = tid3();
    u[[i + 1, j + 2, k]] = mix(v[[i, j + 3, k]], v[[i + 2, j, k]]);
}

#[kernel]
fn red_black(u: &mut Array3<u32>, colour: i32) {
    let (i, j, k) = tid3();
    if (i + j) % 2 == colour && i > 0 && j + 1 < u.dim(1) {
        u[[i, j, k]] = mix(u[[i - 1, j, k]], u[[i, j + 1, k]]);
    }
}

#[kernel]
fn stir(u: &mut Array3<u32>, salt: u32) {
    let (i, j, k) = tid3();
    u[[i, j, k]] = mix(u[[i, j, k]], salt);
    assert!(salt != 1000 || j != 7, "too salty");
}
"""
"#;

/// Planes so large that no cache holds a front of whole ones.
const PLANES: [usize; 3] = [32, 100, 2048];
const SMALL: [usize; 3] = [6, 20, 100];

fn build(threads: usize, shape: [usize; 3], step: &str) -> Simulation {
    let count: usize = shape.iter().product();
    let text = format!(
        "{KERNELS}step = [{step}]
        params = {{ salt = 5, clock = 0 }}
        entities.box.u = {{ type = 'u32', shape = {shape:?}, fill = 'reshape(arange({count}), {shape:?}) as u32' }}
        entities.box.v = {{ type = 'u32', like = 'u' }}"
    );
    Scene::parse("scene.toml", &text).unwrap().build(&Device::cpu().with_threads(threads).unwrap()).unwrap()
}

fn program(simulation: &mut Simulation) -> String {
    simulation.emit_program(Stage::Step, None).unwrap()
}

/// A call that takes one step has nothing to block.
#[track_caller]
fn agrees_with_single_steps(shape: [usize; 3], step: &str, words: &[&str]) {
    const STEPS: u64 = 7;
    let mut plain = build(1, shape, step);
    (0..STEPS).for_each(|_| _ = plain.step(1).unwrap());
    let expected = ["u", "v"].map(|name| plain.read::<u32>(name).unwrap().to_vec());
    for threads in [1, 2] {
        let mut blocked = build(threads, shape, step);
        let program = program(&mut blocked);
        assert!(words.iter().all(|word| program.contains(word)), "{program}");
        assert_eq!(blocked.step(STEPS).unwrap(), STEPS);
        assert!(["u", "v"].map(|name| blocked.read::<u32>(name).unwrap().to_vec()) == expected, "{threads} threads");
    }
}

#[test]
fn large_periodic_planes_are_cut_into_tiles() {
    agrees_with_single_steps(PLANES, "{ kernel = 'periodic' }, { swap = ['u', 'v'] }", &["skewed", "tiles"]);
}

#[test]
fn a_launch_over_the_interior_is_skewed_with_launches_over_all() {
    let step = "{ kernel = 'periodic' }, { kernel = 'interior', over = [94, 397, 128] }, { set = 'v', to = 'v + u' }";
    agrees_with_single_steps([96, 400, 128], step, &["skewed", "tiles"]);
}

#[test]
fn red_black_sweeps_are_skewed() {
    let step = "{ kernel = 'red_black', args = { colour = 0 } }, { kernel = 'red_black', args = { colour = 1 } }";
    agrees_with_single_steps([200, 30, 128], step, &["skewed"]);
}

#[test]
fn each_iteration_gets_its_own_values() {
    let tick = "{ set = 'clock', to = 'clock + 3' }";
    let step = format!("{{ kernel = 'stir', args = {{ salt = 'clock + step' }} }}, {tick}");
    agrees_with_single_steps(SMALL, &step, &["pointwise"]);
    let step =
        format!("{tick}, {{ kernel = 'periodic', args = {{ salt = 'clock * step' }} }}, {{ swap = ['u', 'v'] }}");
    agrees_with_single_steps([200, 30, 128], &step, &["skewed"]);
}

#[test]
fn a_value_that_reads_a_changing_array_prevents_blocking() {
    let mut simulation = build(2, SMALL, "{ kernel = 'stir', args = { salt = 'u[[0, 0, 0]]' } }");
    assert!(!program(&mut simulation).contains("blocked"));
}

#[test]
fn the_earlier_of_a_values_fault_and_a_kernels_is_reported() {
    // The value divides by zero in the step `zero`, and is 1000 in step 4.
    for (zero, message, steps) in [(6, "too salty", 4), (3, "zero", 3)] {
        let step = format!("{{ kernel = 'stir', args = {{ salt = '996 + step + 0 * (7 / (step - {zero}))' }} }}");
        let mut simulation = build(2, SMALL, &step);
        assert!(program(&mut simulation).contains("pointwise"));
        let error = simulation.step(20).unwrap_err().to_string();
        assert!(error.contains(message) && simulation.steps() == steps, "after {} steps: {error}", simulation.steps());
    }
}
