//! Large matrices, against the same arithmetic in plain Rust. `tests/conformance/large` has their rules as values.

use weft::{Device, Scene};

use crate::support::devices;

const N: usize = 64;

fn weight(layer: usize, row: usize, col: usize) -> f64 {
    ((layer * 5 + row * 7 + col * 3) % 11) as f64 / 64.0 - 0.0625
}

/// Two layers of a network, one from an array and one from a parameter, over `x[i][k] = (i + k) / 64`.
fn network(count: usize) -> Scene {
    let matrix =
        |layer| (0..N).map(|row| (0..N).map(|col| weight(layer, row, col)).collect()).collect::<Vec<Vec<f64>>>();
    let inputs: Vec<Vec<f64>> = (0..count).map(|i| (0..N).map(|k| (i + k) as f64 / 64.0).collect()).collect();
    let text = format!(
        r#"source = '''
        type M = Matrix<f32, 64, 64>;
        #[kernel] fn layers(y: &mut Array<f32>, x: &Array<Vector<f32, 64>>, first: &Array<M>, second: M) {{
            let hidden = first[0] * x[tid()];
            y[tid()] = (second * (hidden * hidden)).element_sum();
        }}
        '''
        params.second = {{ type = "M", value = {:?} }}
        entities.net.first = {{ type = "M", values = [{:?}] }}
        entities.net.x = {{ type = "Vector<f32, 64>", values = {inputs:?} }}
        entities.net.y = {{ type = "f32", like = "x" }}
        step = [{{ kernel = "layers" }}]"#,
        matrix(1),
        matrix(0)
    );
    Scene::parse("scene.toml", &text).unwrap()
}

#[test]
fn two_matrix_vector_products_have_the_right_gradient() {
    const COUNT: usize = 11;
    let input = |i: usize, k: usize| (i + k) as f64 / 64.0;
    let hidden = |i: usize, row: usize| (0..N).map(|k| weight(0, row, k) * input(i, k)).sum::<f64>();
    let column_sum = |col: usize| (0..N).map(|row| weight(1, row, col)).sum::<f64>();
    let over_inputs = |term: &dyn Fn(usize) -> f64| (0..COUNT).map(term).sum::<f64>();
    let value = over_inputs(&|i| (0..N).map(|k| column_sum(k) * hidden(i, k).powi(2)).sum());
    let expected = [
        ("first[0]", 5, 9, over_inputs(&|i| 2.0 * column_sum(5) * hidden(i, 5) * input(i, 9))),
        ("second", 63, 2, over_inputs(&|i| hidden(i, 2).powi(2))),
    ];
    for device in devices() {
        let gradient = network(COUNT).objective(&device, "sum(y)", ["first", "second"]).unwrap().gradient().unwrap();
        assert!((gradient.value / value - 1.0).abs() < 1e-5, "{} on {}", gradient.value, device.name());
        for ((name, row, col, expected), (_, found)) in expected.iter().zip(&gradient.derivatives) {
            let found = found.convert::<f64>().unwrap().as_slice()[row * N + col];
            assert!((found / expected - 1.0).abs() < 1e-5, "{found} for {name} on {}, not {expected}", device.name());
        }
    }
}

#[test]
fn an_inverse_needs_its_pivots_and_has_a_gradient() {
    // A cyclic shift, scaled: every diagonal entry is 0, and the inverse's entries add up to the sum of 1 / (s + r).
    let text = r#"source = '''
        #[kernel] fn invert(y: &mut Array<f64>, s: f64) {
            let mut m = Matrix::<f64, 12, 12>::ZERO;
            for r in 0..12 { m[[r, (r + 1) % 12]] = s + r as f64; }
            y[tid()] = (m.inverse() * Vector::<f64, 12>::ONE).element_sum();
        }
        '''
        params.s = 2.0
        entities.all.y = { type = "f64", shape = [3] }
        step = [{ kernel = "invert" }]"#;
    let sum_of_powers = |power: i32| (2..14).map(|entry| f64::from(entry).powi(power)).sum::<f64>();
    for device in [Device::cpu(), Device::portable()] {
        let gradient =
            Scene::parse("scene.toml", text).unwrap().objective(&device, "y[2]", ["s"]).unwrap().gradient().unwrap();
        let slope = gradient.derivatives[0].1.as_slice::<f64>().unwrap()[0];
        assert!((gradient.value - sum_of_powers(-1)).abs() < 1e-12 && (slope + sum_of_powers(-2)).abs() < 1e-12);
    }
}

#[test]
fn more_threads_than_a_gpus_scratch_buffer_holds_run_in_slices() {
    let text = r#"source = '''
        #[kernel] fn far(y: &mut Array<i32>) {

            let mut row = [0; 60000];
            row[tid() * 100] = tid();
            y[tid()] = row[tid() * 100] + row[100];
        }
        '''
        entities.all.y = { type = "i32", shape = [300] }
        step = [{ kernel = "far" }]"#;
    let Some(gpu) = crate::support::gpu() else { return };
    let simulation = Scene::parse("scene.toml", text).unwrap().run(&gpu).unwrap();
    assert!(simulation.read::<i32>("y").unwrap().iter().copied().eq((0..300).map(|i| i + i32::from(i == 1))));
    assert_eq!(simulation.traffic().dispatches, 2);
}
