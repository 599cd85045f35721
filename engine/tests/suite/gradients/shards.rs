//! Gradients of sharded runs, against those of the same scene on one device.

use weft::{Device, Gradient, Optimiser, Result, Scene, Shards};

use super::{assert_close, gradient, numbers};

/// `u` and `v` are 7 by 9 and split as given. `whole` is replicated. `body` is the kernel `k`, which `entry` launches.
fn scene(split: &str, body: &str, entry: &str) -> String {
    format!(
        "steps = 3
        params.gain = 0.3
        shard.grid = {{ {split} }}
        entities.grid = {{ u = {{ type = 'f64', shape = [7, 9] }}, v = {{ type = 'f64', like = 'u', fill = 0.5 }} }}
        entities.other.whole = {{ type = 'f64', shape = [9], fill = 'gain' }}
        setup = [{{ kernel = 'start' }}]
        step = [{{ kernel = 'k', args.whole = 'other.whole', {entry} }}, {{ swap = ['u', 'v'] }}]
        source = '''
        #[kernel] fn start(u: &mut Array2<f64>) {{ let (i, j) = tid2(); u[[i, j]] = ((i * i * 31 + j * 7) % 17) as f64 / 17.0; }}
        #[kernel] fn k(u: &Array2<f64>, v: &mut Array2<f64>, whole: &mut Array<f64>, gain: f64) {{
            let (n, m) = (u.dim(0), u.dim(1));
            {body}
        }}'''"
    )
}

const OF: &str = "inner(u, u) + sum(v) + sum(whole * whole)";
const WRT: [&str; 4] = ["u", "v", "whole", "gain"];

#[track_caller]
fn assert_equal(found: &Gradient, expected: &Gradient) {
    assert_close(&[found.value], &[expected.value], 1e-12);
    for ((name, found), (_, expected)) in found.derivatives.iter().zip(&expected.derivatives) {
        println!("by {name}");
        assert_eq!(found.shape(), expected.shape());
        assert_close(&numbers(found), &numbers(expected), 1e-11);
    }
}

/// With uneven slabs, and with empty ones.
#[track_caller]
fn assert_same_on(devices: &[Vec<Device>], text: &str, of: &str, wrt: &[&str]) {
    let expected = gradient(text, &Device::portable(), of, wrt).unwrap();
    assert!(numbers(&expected.derivatives[0].1).iter().any(|&slope| slope != 0.0));
    for devices in devices {
        println!("on {} of {}", devices.len(), devices[0].name());
        assert_equal(&Shards::run_on(devices, |device| gradient(text, device, of, wrt)).unwrap(), &expected);
    }
}

#[track_caller]
fn assert_same(text: &str) {
    assert_same_on(&[vec![Device::portable(); 3], vec![Device::portable(); 10]], text, OF, &WRT);
}

const STENCIL: &str = "let (i, j) = tid2(); v[[i, j]] = gain * u[[(i - 3).max(0), j]] * u[[(i + 2).min(n - 1), j]] - v[[i, j]] * whole[j];";

#[test]
fn adjoints_of_halos_return_to_their_owners() {
    let devices: Vec<_> = crate::support::devices().into_iter().map(|device| vec![device; 2]).collect();
    assert_same_on(&devices, &scene("halo = 3", STENCIL, ""), OF, &WRT);
    assert_same(&scene("halo = 3", STENCIL, ""));
    let wrapped = "let (i, j) = tid2(); v[[i, j]] = u[[i, (j + m - 2) % m]] * u[[n - 1 - i, (j + 1) % m]] + gain;";
    assert_same(&scene("axis = 1, halo = 2, periodic = true", wrapped, ""));
    let interior = "let (i, j) = tid2(); v[[i + 1, j]] = u[[i, j]] * gain * u[[i + 2, j]];";
    assert_same(&scene("halo = 1", interior, "over = [5, 9]"));
    let looped =
        "let (i, j) = tid2(); let mut x = gain; for k in 0..=j % 3 { x *= u[[(i + k) % n, j]]; } v[[i, j]] = x;";
    assert_same(&scene("halo = 2, periodic = true", looped, ""));
    let red_black =
        "let (i, j) = tid2(); if i % 2 == 1 { v[[i, j]] = v[[i - 1, j]] * v[[i + 1, j]] + gain * u[[i, j]]; }";
    assert_same(&scene("halo = 1", red_black, ""));
}

#[test]
fn writes_in_a_halo_get_the_owners_adjoint() {
    let sums = "let (i, j) = tid2(); v[[(i + 1) % n, j]] += u[[i, j]] * gain; v[[i, j]] += u[[i, j]] * u[[i, j]];";
    assert_same(&scene("halo = 2, periodic = true", sums, ""));
    let pushed = "let (i, j) = tid2(); v[[i, (j + 1 - 2 * (i % 2) + m) % m]] = u[[i, j]] * u[[i, j]] + gain;";
    assert_same(&scene("axis = 1, halo = 1, periodic = true", pushed, ""));
    let stored_twice =
        "let (i, j) = tid2(); v[[i, j]] = gain * u[[i, j]]; v[[(i + 1) % n, j]] = gain * u[[(i + 1) % n, j]];";
    assert_same(&scene("halo = 1, periodic = true", stored_twice, ""));
}

#[test]
fn writes_to_a_replicated_array_get_the_sum_of_the_adjoints() {
    for write in
        ["whole[j] += u[[i, j]] * gain;", "if i == j { whole[j] = u[[i, j]] * gain; }", "whole[j] = gain * gain;"]
    {
        let text = scene("", &format!("let (i, j) = tid2(); v[[i, j]] = u[[i, j]] * gain; {write}"), "");
        assert_same(&text.replace("{ swap", "{ set = 'v', to = 'v * mean(whole)' }, { swap"));
    }
}

#[test]
fn walls_and_probes_run_backwards_where_their_rows_are() {
    let walls = "let k = tid(); v[[0, k]] = u[[1, k]] * gain; v[[n - 1, k]] = whole[k] * u[[n - 2, k]]; v[[k, 8]] += u[[k, 7]];";
    assert_same(&scene("halo = 1", walls, "over = [7]"));
    let probes =
        "let k = tid(); let row = k * 5 % n; if k > 0 { whole[k] = u[[row, k]] * u[[(row - 1).max(0), 0]] + gain; }";
    assert_same(&scene("halo = 1", probes, "over = [9]"));
}

#[test]
fn expressions_over_slabs_have_derivatives() {
    let text = scene("halo = 3", STENCIL, "")
        .replace("{ swap", "{ set = 'v', to = 'v * gain + mean(u) * initial(u)' }, { swap");
    for of in [
        "max(u) * u[[5, 2]] + min(v)",
        "sum(sum(u, axis = 1).powi(2)) + sum(sum(u * v, axis = 0) * whole)",
        "sum(slice(u, [2, 1], [6, 4]).powi(2))",
        "sum(scan(reshape(u, [63])) * sort(reshape(v, [63])))",
    ] {
        println!("of {of}");
        assert_same_on(&[vec![Device::portable(); 3], vec![Device::portable(); 10]], &text, of, &WRT);
    }
}

#[test]
fn a_large_slice_is_split_anew_in_both_directions() {
    let text = "shard.rod = {}
        entities.rod.u = { type = 'f64', shape = [12000], fill = '(arange(12000) as f64).sin()' }";
    let of = "sum(slice(u, [0], [9000]) * slice(u, [2500], [11500]))";
    assert_same_on(&[vec![Device::portable(); 3]], text, of, &["u"]);
}

#[test]
fn shards_replay_the_same_segments() {
    let body = "let (i, j) = tid2(); v[[i, j]] = u[[(i + 1) % n, j]] + 0.1 * gain * u[[i, j]].sin();";
    let text = scene("halo = 1, periodic = true", body, "").replace("steps = 3", "steps = 60");
    let text = text.replace("{ swap", "{ set = 'v', to = 'v - 0.01 * mean(v * u)' }, { swap");
    let within = |device: &Device, budget: usize| -> Result<Gradient> {
        let mut objective = Scene::parse("scene.toml", &text)?.objective(device, OF, WRT)?;
        objective.set_memory_budget(budget);
        objective.gradient()
    };
    let expected = within(&Device::portable(), 1 << 30).unwrap();
    for count in [3, 10] {
        let on_shards = |budget| Shards::run_on(&vec![Device::portable(); count], |it| within(it, budget)).unwrap();
        let found = on_shards(30_000);
        assert_equal(&found, &expected);
        assert!(found.operations > 2 * on_shards(1 << 30).operations);
    }
}

#[test]
fn shards_verify_and_fit() {
    let text = scene("halo = 3", STENCIL, "");
    let fit = |device: &Device| {
        let mut objective = Scene::parse("scene.toml", &text)?.objective(device, OF, ["u", "gain"])?;
        let gradient = objective.gradient()?;
        assert!(objective.verify(&gradient)?.iter().all(|comparison| comparison.agrees));
        objective.fit(Optimiser::Lbfgs, 3, |_, _| ())
    };
    let expected = fit(&Device::portable()).unwrap();
    let found = Shards::run_on(&vec![Device::portable(); 3], fit).unwrap();
    assert_close(&found.history, &expected.history, 1e-9);
    assert_close(&numbers(&found.inputs[0].1), &numbers(&expected.inputs[0].1), 1e-9);
}

#[test]
fn a_fault_on_one_shard_ends_the_gradient_on_all() {
    let text = scene("", "let (i, j) = tid2(); v[[i, j]] = gain * u[[i, j]]; assert!(i < 6, \"too far\");", "");
    let error = Shards::run_on(&vec![Device::portable(); 3], |device| gradient(&text, device, OF, &WRT)).unwrap_err();
    assert!(error.exit_status() == 1 && error.to_string().contains("too far"), "{error}");
}
