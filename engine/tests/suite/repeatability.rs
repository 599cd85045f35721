//! A result depends neither on which code happened to compute an element, nor on what ran before.

use weft::{Array, Device, Kernels, Scene};

/// Each has a part that is the same along a run of threads, which the interior computes as a scalar.
const FORMULAS: [&str; 5] = [
    "x * 0.5 + 0.1 / r.sqrt()",
    "x * 0.5 + c / (r * r.sqrt()) - r * c",
    "(x + r) / c - x / (r + 3.0) * 0.25 + 1.0 / (r + 3.0)",
    "(x * r).sin() * r.ln() - Vec3::new(x, r, c).normalize().y",
    "0.0 + x * 0.25 - (r * 0.3 + c * 0.7) * (r * c).sqrt().recip()",
];

/// Two fused launches, then a stencil.
fn fast_scene(formula: &str, shape: &str) -> String {
    format!(
        r#"steps = 4
        fast_math = true
        source = '''
        #[kernel] fn scale(u: &mut Array2<f32>, c: f32) {{ let (i, j) = tid2(); u[[i, j]] *= c; }}
        #[kernel] fn change(u: &mut Array2<f32>, c: f32) {{
            let (i, j) = tid2();
            let (x, r) = (u[[i, j]] + 0.3, (j / 100 + i) as f32 + 1.5);
            u[[i, j]] = {formula};
        }}
        '''
        params.c = 0.37
        entities.all.u = {{ type = "f32", shape = {shape} }}
        step = [{{ kernel = "scale" }}, {{ kernel = "change" }}]"#
    )
}

fn bits(text: &str, device: &Device) -> Vec<u32> {
    let simulation = Scene::parse("scene.toml", text).unwrap().run(device).unwrap();
    simulation.read::<f32>("u").unwrap().iter().map(|number| number.to_bits()).collect()
}

#[test]
fn fast_math_gives_an_element_the_same_bits_in_every_body() {
    let device = |threads: usize| Device::cpu().with_threads(threads).unwrap().with_deterministic(true);
    for formula in FORMULAS {
        let whole = bits(&fast_scene(formula, "[3, 10007]"), &device(1));
        assert!(bits(&fast_scene(formula, "[3, 10007]"), &device(7)) == whole, "{formula} on 7 threads");
        // A single thread, packed rows and short rows each get code of their own.
        for (rows, columns) in [(1, 1), (3, 2), (3, 7)] {
            let corner: Vec<u32> = whole.chunks(10007).take(rows).flat_map(|row| &row[..columns]).copied().collect();
            assert_eq!(bits(&fast_scene(formula, &format!("[{rows}, {columns}]")), &device(2)), corner, "{formula}");
        }
    }
}

const SCATTER: &str = "#[kernel] fn scatter(u: &mut Array2<f32>, shift: i32) {
    let (i, j) = tid2();
    for k in 0..3 { u[[(i + shift * k) % u.dim(0), (j + k) % u.dim(1)]] += 1.0 / (1 + (i * 7 + j + k) % 97) as f32; }
}";

#[test]
fn a_resumed_run_orders_its_sums_as_an_unbroken_one_does() {
    let text = format!(
        r#"steps = 4
        source = '''{SCATTER}'''
        entities.all.u = {{ type = "f32", shape = [256, 300], fill = 0.1 }}
        step = [{{ kernel = "scatter", args.shift = "step + 1" }}]"#
    );
    let device = Device::cpu().with_threads(2).unwrap();
    let scene = Scene::parse("scene.toml", &text).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("half.safetensors");
    let mut first = scene.build(&device).unwrap();
    first.step(2).unwrap();
    first.save_checkpoint(&path).unwrap();
    let mut resumed = scene.build(&device).unwrap();
    resumed.resume(&path).unwrap();
    resumed.step(2).unwrap();
    assert!(resumed.read::<f32>("u").unwrap().iter().map(|number| number.to_bits()).eq(bits(&text, &device)));
}

#[test]
fn a_launch_does_not_depend_on_the_shapes_launched_before() {
    let kernels = Kernels::parse("scatter.rs", SCATTER).unwrap();
    let after = |shapes: &[[usize; 2]]| {
        let mut kernel = kernels.kernel("scatter", &Device::cpu()).unwrap();
        let results = shapes.iter().map(|&shape| {
            let mut u = Array::from_fn(shape, |_| 0.1_f32).unwrap();
            kernel.launch((&mut u, 1)).unwrap();
            u.as_slice().to_vec()
        });
        results.collect::<Vec<_>>().pop()
    };
    assert!(after(&[[50, 2], [9, 300]]) == after(&[[9, 300]]));
}
