//! Sharded arrays in expressions, checks and files.

use std::fmt::Debug;

use weft::glam::{Mat2, Vec3};
use weft::{Array, Device, Element, Kernels, Result, Scene, Shards, Simulation, Split};

use super::{assert_same, contents, on_shards};
use crate::support::gpu;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Padded {
    flag: bool,
    mass: f64,
}

fn round_trip<T: Element + PartialEq + Debug>(element: impl Fn(usize) -> T + Sync) {
    let (folder, shape) = (tempfile::tempdir().unwrap(), [3, 5, 2]);
    let whole = || Array::from_vec(shape, (0..30).map(&element).collect());
    let (expected, path) = (whole().unwrap(), folder.path().join("a.npy"));
    let devices: Vec<_> = [Device::cpu(), Device::portable(), Device::cpu()].into_iter().chain(gpu()).collect();
    for axis in 0..3 {
        let found = Shards::run_on(&devices, |device| {
            let mut simulation = Simulation::new(device, &Kernels::parse("none.rs", "")?);
            simulation.shard("box", Split::along(axis).halo(axis).periodic(axis == 2))?;
            simulation.insert("box", "a", whole()?)?;
            assert_eq!(simulation.array("a")?.shape(), shape);
            assert!(simulation.read::<T>("a").is_err_and(|error| error.headline().contains("only a part")));
            simulation.array("a")?.save_npy(&path)?;
            simulation.eval("a")?.into_array::<T>()
        });
        assert_eq!(found.unwrap().as_slice(), expected.as_slice());
        assert_eq!(Array::<T>::load_npy(&path).unwrap().as_slice(), expected.as_slice());
    }
}

#[test]
fn an_array_of_any_type_reads_back_whole() {
    round_trip(|at| at as u8);
    round_trip(|at| Vec3::new(at as f32, 0.5, -1.0));
    round_trip(|at| Mat2::from_cols_array(&[at as f32, 1.0, 2.0, 3.0]));
    round_trip(|at| Padded { flag: at % 3 == 0, mass: at as f64 });
    round_trip(|at| "é\"\n".repeat(at % 4));
}

const ARRAYS: &str = "
    shard = { rows = { halo = 1 }, columns = { axis = 1, halo = 2, periodic = true } }
    params.total = 0
    entities.rows.a = { type = 'i32', shape = [4, 5], values = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4] }
    entities.rows.names = { type = 'String', values = ['b', 'a', 'cc', '', 'e'] }
    entities.rows.one = { type = 'i32', values = [2] }
    entities.columns.b = { type = 'i32', like = 'a', fill = 'a * a - 7' }
    entities.columns.labels = { type = 'String', like = 'a', fill = 'as_string(b)' }
    entities.replicated.c = { type = 'i32', like = 'a', fill = 'a + b' }
";

#[test]
fn expressions_span_the_shards() {
    let printed = [
        "[sum(a), inner(a, b), inner(b, c), sum(a > 4)]",
        "[min(b), max(100 / a), a[[3, 1]], b[[total % 4, 4]]]",
        "mean(a * one)",
        "sum(a + b, axis = 0)",
        "max(b, axis = 0)",
        "any(a == 9, axis = 1)",
        "slice(b, [1, 1], [4, 4])",
        "sort(reshape(a, [20]))",
        "gather(b, a.abs() % 20)",
        "if total > 1000 { a[[total, 0]] } else { initial(a)[[2, 2]] }",
        "join(labels, axis = 1)",
        "names < \"c\"",
        "names[2]",
    ];
    let printed = printed.map(|value| format!("{{ print = '{value}' }}")).join(", ");
    let steps = "{ set = 'total', to = 'total + sum(a)' }, { set = 'a', to = 'c - b + total % 3 + initial(a)' }";
    let found = assert_same(&format!("{ARRAYS}\nsteps = 2\nstep = [{steps}]\nfinish = [{printed}]"));
    assert!(found[""].starts_with("[234, "), "{}", found[""]);
}

#[test]
fn a_large_slice_stays_sharded() {
    let text = "shard.bar = { axis = 1 }
        source = '#[kernel] fn k(x: &mut Array2<i32>) { let (i, j) = tid2(); x[[i, j]] = (i * 7 + j * j) % 1000; }'
        entities.bar.x = { type = 'i32', shape = [3, 20000] }
        step = [{ kernel = 'k' }, { print = 'inner(slice(x, [1, 0], [3, 19000]), slice(x, [0, 900], [2, 19900]))' }]";
    assert_eq!(on_shards(text, &Device::portable(), 3).unwrap(), contents(text, &Device::portable()).unwrap());
}

#[test]
fn a_failed_check_names_the_worst_element_of_all() {
    let checks = "check = [{ value = 'a', equals = 'b' }, { value = 'b', equals = 2 }, { that = 'a < 9' }, { value = 'c', equals = 'a' },
        { value = 'names', equals = ['b', 'a', 'cc', 'd', 'e'] }, { value = 'b + a', equals = 'c' }]";
    let failures = &assert_same(&format!("{ARRAYS}\n{checks}"))["failures"];
    assert!(failures.matches("failed").count() == 5 && failures.contains("index [1, 0]; 20 of 20 fail"), "{failures}");
}

#[test]
fn a_checkpoint_resumes_on_any_number_of_shards() -> Result<()> {
    let steps =
        "steps = 5\nstep = [{ set = 'b', to = 'b + initial(a) * step' }, { set = 'labels', to = 'as_string(b)' }]";
    let (folder, scene) = (tempfile::tempdir().unwrap(), Scene::parse("a.toml", &format!("{ARRAYS}\n{steps}"))?);
    let run = |count: usize, from: Option<&str>, steps: u64, to: &str| {
        Shards::run_on(&vec![Device::portable(); count], |device| {
            let mut run =
                from.map_or_else(|| scene.start(device), |from| scene.resume(device, folder.path().join(from)))?;
            run.write_checkpoints(folder.path().join(to), None)?;
            run.advance(steps).and_then(|_| run.checkpoint())
        })
        .map(|()| std::fs::read(folder.path().join(to)).unwrap())
    };
    run(3, None, 2, "two")?;
    run(7, Some("two"), 2, "four")?;
    assert!(run(1, Some("four"), 1, "five")? == run(1, None, 5, "unbroken")?);
    Ok(())
}
