//! Sparse matrices, against dense ones in plain Rust. `tests/conformance/sparse` has the language and the refusals.

use std::collections::BTreeMap;
use std::ops::Range;

use weft::glam::{IVec3, Mat2};
use weft::{AnyArray, Array, Batch, Device, ElementType, Kernels, Op, Result, Scene, Shards, Simulation, Sparse};

use crate::allocations;
use crate::support::{devices, seeds};

type Dense = Vec<Vec<f64>>;

struct Random(u64);

impl Random {
    fn within(&mut self, range: Range<usize>) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        range.start + (self.0 >> 33) as usize % range.len()
    }

    /// Small integers, so that sums and products are exact in any order.
    fn numbers(&mut self, count: usize) -> Vec<f64> {
        (0..count).map(|_| self.within(0..9) as f64 - 4.0).collect()
    }
}

fn tabulate([height, width]: [usize; 2], entry: impl Fn(usize, usize) -> f64) -> Dense {
    (0..height).map(|i| (0..width).map(|j| entry(i, j)).collect()).collect()
}

fn numbers(simulation: &mut Simulation, expression: &str) -> Result<Vec<f64>> {
    Ok(simulation.eval(expression)?.convert::<f64>()?.as_slice().to_vec())
}

/// Adds up triplets, whose blocks have this many rows and are listed row by row.
fn dense([height, width]: [usize; 2], block: usize, [rows, columns, values]: [&[f64]; 3]) -> Dense {
    let mut matrix = vec![vec![0.0; width * block]; height * block];
    for ((row, column), values) in rows.iter().zip(columns).zip(values.chunks(block * block)) {
        for (position, value) in values.iter().enumerate() {
            matrix[*row as usize * block + position / block][*column as usize * block + position % block] += value;
        }
    }
    matrix
}

/// A component's entries, which must be in the order of their rows and columns.
fn stored(simulation: &mut Simulation, name: &str, size: [usize; 2], block: usize) -> Result<Dense> {
    let rows = numbers(simulation, &format!("{name}.rows()"))?;
    let columns = numbers(simulation, &format!("{name}.columns()"))?;
    assert!(rows.iter().zip(&columns).is_sorted_by(|one, next| one < next));
    Ok(dense(size, block, [&rows, &columns, &numbers(simulation, &format!("{name}.values()"))?]))
}

fn insert(simulation: &mut Simulation, name: &str, ty: &str, shape: &[usize], numbers: Vec<f64>) -> Result<()> {
    let literal = Array::from_vec(shape, numbers)?;
    let element = simulation.kernels().element_type(ty)?;
    let array = simulation.eval_as(AnyArray::from(literal).to_literal(), &element)?;
    simulation.insert("data", name, array)
}

fn check_algebra(device: &Device, seed: u64, [block_type, vector_type]: [&str; 2], block: usize) -> Result<()> {
    let mut random = Random(seed);
    let size = [random.within(2..12), random.within(2..12)];
    let axes = |count: usize, rank: usize| [vec![count], vec![block; if block == 1 { 0 } else { rank }]].concat();
    let mut simulation = Simulation::new(device, &Kernels::from_sources([])?);
    let element = simulation.kernels().element_type(block_type)?;
    let mut matrices = Vec::new();
    for name in ["a", "b"] {
        let count = random.within(2..40);
        let [rows, columns] = size.map(|dim| (0..count).map(|_| random.within(0..dim) as i32).collect::<Vec<_>>());
        let values = random.numbers(count * block * block);
        let [i, j] = [&rows, &columns].map(|indices| indices.iter().map(|&index| f64::from(index)).collect::<Vec<_>>());
        matrices.push(dense(size, block, [&i, &j, &values]));
        simulation.insert("data", "i", Array::from_vec([count], rows)?)?;
        simulation.insert("data", "j", Array::from_vec([count], columns)?)?;
        insert(&mut simulation, "entry", block_type, &axes(count, 2), values)?;
        simulation.insert_sparse("data", name, Sparse::zeros(&element, size))?;
        simulation.run(Op::set(name, format!("sparse(i, j, entry, {size:?})")))?;
    }
    let [a, b] = [&matrices[0], &matrices[1]];
    let [height, width] = size.map(|dim| dim * block);

    simulation.insert_sparse("data", "c", Sparse::zeros(&element, size[0]))?;
    simulation.run(Op::set("c", "(2.0 * a - b / 2.0) * transpose(-a + b)"))?;
    let term = |i: usize, j: usize, k: usize| (2.0 * a[i][k] - b[i][k] / 2.0) * (b[j][k] - a[j][k]);
    let expected = tabulate([height; 2], |i, j| (0..width).map(|k| term(i, j, k)).sum());
    assert_eq!(stored(&mut simulation, "c", [size[0]; 2], block)?, expected);

    let x = random.numbers(width);
    insert(&mut simulation, "x", vector_type, &axes(size[1], 1), x.clone())?;
    let product: Vec<f64> = a.iter().map(|row| row.iter().zip(&x).map(|(a, x)| a * x).sum()).collect();
    assert_eq!(numbers(&mut simulation, "a * x")?, product);
    let diagonal = (0..height.min(width)).flat_map(|i| a[i][i / block * block..][..block].to_vec());
    assert_eq!(numbers(&mut simulation, "diagonal(a)")?, diagonal.collect::<Vec<_>>());
    Ok(())
}

#[test]
fn the_algebra_is_that_of_dense_matrices() {
    let types = [(["f32", "f32"], 1), (["DMat3", "DVec3"], 3), (["Matrix<f32, 5, 5>", "Vector<f32, 5>"], 5)];
    for device in devices() {
        for seed in seeds(3) {
            let (names, block) = types[seed as usize % types.len()];
            println!("seed {seed} on {}", device.name());
            check_algebra(&device, seed, names, block).unwrap();
        }
    }
}

const ASSEMBLY: &str = "
#[kernel]
fn assemble(triangle: &Array<IVec3>, k: &mut Sparse<f32>, scale: f32) {
    let t = triangle[tid()];
    for i in 0..3 { for j in 0..3 { k[[t[i], t[j]]] += scale * (tid() % 7 + i - j) as f32; } }
}";

/// It has enough rows and elements for several threads to make the pattern, and to add to it.
fn assembled(device: &Device, triangles: &[IVec3], scale: f32) -> Result<[Vec<f64>; 3]> {
    let mut simulation = Simulation::new(device, &Kernels::parse("assembly.rs", ASSEMBLY)?);
    simulation.insert("mesh", "triangle", Array::from_vec([triangles.len()], triangles.to_vec())?)?;
    simulation.insert_sparse("mesh", "k", Sparse::with_pattern(&ElementType::of::<f32>()?, "triangle", 9000))?;
    simulation.set("scale", scale)?;
    simulation.run(Op::kernel("assemble"))?;
    let mut part = |name: &str| numbers(&mut simulation, &format!("k.{name}()"));
    Ok([part("rows")?, part("columns")?, part("values")?])
}

fn triangles() -> Vec<IVec3> {
    let mut random = Random(1);
    let mut triangle = |_| {
        let first = random.within(0..8900);
        IVec3::from_array([0; 3].map(|_| random.within(first..first + 9) as i32))
    };
    (0..40_000).map(&mut triangle).collect()
}

#[test]
fn assembly_loses_no_sum() -> Result<()> {
    let triangles = triangles();
    let mut entries: BTreeMap<[i32; 2], f64> = (0..9000).map(|i| ([i, i], 0.0)).collect();
    for (number, triangle) in triangles.iter().enumerate() {
        for (i, j) in (0..3).flat_map(|i| (0..3).map(move |j| (i, j))) {
            *entries.entry([triangle[i], triangle[j]]).or_default() += (number % 7 + i) as f64 - j as f64;
        }
    }
    let [rows, columns]: [Vec<f64>; 2] =
        [0, 1].map(|axis| entries.keys().map(|place| f64::from(place[axis])).collect());
    let expected = [rows, columns, entries.into_values().collect()];
    for device in devices() {
        assert!(assembled(&device, &triangles, 1.0)? == expected, "on {}", device.name());
    }
    Ok(())
}

#[test]
fn deterministic_assembly_rounds_alike_on_any_threads() -> Result<()> {
    let on = |threads| assembled(&Device::cpu().with_threads(threads)?.with_deterministic(true), &triangles(), 0.1);
    assert!(on(1)? == on(3)?);
    Ok(())
}

/// A bar moves at each step, so entries come and go. `x` reaches the matrix by a kernel, by triplets and as a factor.
const CHANGING: &str = r#"
source = """
#[kernel]
fn rewire(bar: &mut Array<IVec2>, step: i32) { bar[step % 3].y = (bar[step % 3].y + 1) % 4; }
#[kernel]
fn assemble(bar: &Array<IVec2>, u: &Array<f64>, k: &mut Sparse<f64>, x: DVec3) {
    let (i, j) = (bar[tid()].x, bar[tid()].y);
    k[[i, j]] += x[tid()] * u[j];
    k[[j, j]] -= x[tid()] * x[tid()];
}
#[kernel]
fn probe(u: &mut Array<f64>, m: &Sparse<f64>) {
    for (j, value) in m.row(tid()) { u[tid()] += 0.01 * value * m[[j, tid()]]; }
}
"""
steps = 4
params.x = [0.3, -0.5, 0.7]
step = [
    { kernel = "rewire", over = 1 },
    { kernel = "assemble" },
    { set = "m", to = "transpose(k) * k - sparse([0, 3, 0], [1, 2, 1], slice(u, [0], [3]), 4) * x.x", every = 2 },
    { set = "u", to = "u + 0.1 * (m * u + diagonal(k))" },
    { kernel = "probe" },
]
[entities.truss]
bar = { type = "IVec2", values = [[0, 1], [1, 2], [3, 0]] }
u = { type = "f64", values = [1, 0.5, -1, 2] }
k = { type = "Sparse<f64>", pattern = "bar", size = 4 }
m = { type = "Sparse<f64>", pattern = "bar", size = 4 }
"#;
const OUTCOME: &str = "inner(u, k * u)";

fn changing(x: [f64; 3]) -> Result<Scene> {
    let mut scene = Scene::parse("changing.toml", CHANGING)?;
    scene.set("x", &format!("{x:?}")).map(|()| scene)
}

fn outcome(x: [f64; 3]) -> Result<f64> {
    Ok(changing(x)?.run(&Device::portable())?.eval(OUTCOME)?.as_slice::<f64>()?[0])
}

#[test]
fn gradients_agree_with_differences() -> Result<()> {
    let x = [0.3, -0.5, 0.7];
    let moved = |axis: usize, by: f64| outcome(std::array::from_fn(|k| x[k] + if k == axis { by } else { 0.0 }));
    let expected = [0, 1, 2].map(|axis| (moved(axis, 1e-6).unwrap() - moved(axis, -1e-6).unwrap()) / 2e-6);
    for device in devices() {
        let gradient = changing(x)?.objective(&device, OUTCOME, ["x"])?.gradient()?;
        let found = gradient.derivatives[0].1.convert::<f64>()?;
        let agrees = |(found, expected): (&f64, f64)| (found - expected).abs() < 1e-6 * expected.abs();
        assert!(found.as_slice().iter().zip(expected).all(agrees), "{found:?} on {}, not {expected:?}", device.name());
    }
    Ok(())
}

#[test]
fn a_gradient_by_a_matrix_is_by_its_stored_entries() -> Result<()> {
    let text = r#"
        entities.a.bar = { type = "IVec2", values = [[0, 2]] }
        entities.a.k = { type = "Sparse<f64>", pattern = "bar", size = 3 }
        entities.a.u = { type = "f64", values = [2, 3, 5] }"#;
    let gradient = Scene::parse("form.toml", text)?.objective(&Device::cpu(), OUTCOME, ["k"])?.gradient()?;
    assert_eq!(gradient.derivatives[0].1.as_slice::<f64>()?, [4.0, 10.0, 9.0, 10.0, 25.0]);
    Ok(())
}

#[test]
fn each_copy_of_a_batch_has_its_own_matrix() -> Result<()> {
    let copies = [[0.3, -0.5, 0.7], [0.1, 0.2, -0.4]];
    let mut batch = Batch::new(changing(copies[0])?.build(&Device::portable())?, 2)?;
    batch.vary("x", copies)?;
    batch.step(4)?;
    for (found, x) in batch.eval(OUTCOME)?.iter().zip(copies) {
        assert_eq!(found.as_slice::<f64>()?, [outcome(x)?]);
    }
    Ok(())
}

/// At step 3, `m` has the pattern of a product and has yet to follow its array.
#[test]
fn a_resumed_run_saves_the_same_bytes() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let [early, unbroken, resumed] = ["early", "unbroken", "resumed"].map(|name| folder.path().join(name));
    let build = || changing([0.3, -0.5, 0.7])?.build(&Device::cpu());
    let mut first = build()?;
    first.step(3)?;
    first.save_checkpoint(&early)?;
    first.step(3)?;
    first.save_checkpoint(&unbroken)?;

    let mut second = build()?;
    second.resume(&early)?;
    second.step(3)?;
    second.save_checkpoint(&resumed)?;
    assert!(std::fs::read(unbroken).unwrap() == std::fs::read(resumed).unwrap());
    Ok(())
}

/// Making a pattern or a digest would allocate. The expression between the steps may write the matrices too.
#[test]
fn a_pattern_is_made_once_however_often_the_values_change() -> Result<()> {
    let text = CHANGING.replace(r#"{ kernel = "rewire", over = 1 },"#, "").replace(", every = 2", "");
    let text = text.replace("transpose(k) * k - sparse([0, 3, 0], [1, 2, 1], slice(u, [0], [3]), 4) * x.x", "k * k");
    // Waking a helper thread would allocate too.
    let mut simulation = Scene::parse("steady.toml", &text)?.build(&Device::cpu().with_threads(1)?)?;
    let outcome = simulation.prepare("inner(k * u, m * u)")?;
    simulation.step(3)?;
    simulation.value(&outcome)?;
    assert_eq!(allocations::during(|| _ = simulation.step(2).unwrap()), 0);
    Ok(())
}

#[test]
fn a_saved_matrix_loads_as_blocks_and_as_scalars() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let mut simulation = Simulation::new(&Device::portable(), &Kernels::from_sources([])?);
    let block = ElementType::of::<Mat2>()?;
    simulation.insert_sparse("data", "k", Sparse::zeros(&block, [1, 3]))?;
    simulation.run(Op::set("k", "sparse([0], [2], Mat2::from_cols_array(&[0.1, 2.0, 3.0, 0.0]), [1, 3])"))?;
    simulation.save_matrices(folder.path())?;
    let path = folder.path().join("data.k.mtx");
    let expected = "%%MatrixMarket matrix coordinate real general\n2 6 4\n1 5 0.1\n2 5 2.0\n1 6 3.0\n2 6 0.0\n";
    assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);

    simulation.insert_sparse("data", "blocks", Sparse::load(&block, &path)?)?;
    assert_eq!(stored(&mut simulation, "blocks", [1, 3], 2)?, stored(&mut simulation, "k", [1, 3], 2)?);
    let text = format!(
        r#"entities.a.k = {{ type = "Sparse<f64>", file = {path:?} }}
           entities.a.x = {{ type = "f64", shape = ["k.dim(1)"], fill = 10 }}"#
    );
    assert_eq!(numbers(&mut Scene::parse("file.toml", &text)?.build(&Device::portable())?, "k * x")?, [31.0, 20.0]);
    Ok(())
}

#[test]
fn shards_refuse_a_matrix_over_sharded_arrays_by_name() {
    let text = format!("shard.truss = {{ halo = 1 }}\n{CHANGING}");
    let run = |device: &Device| Scene::parse("sharded.toml", &text)?.run(device).map(drop);
    let error = Shards::run_on(&[Device::portable(), Device::portable()], run).unwrap_err();
    assert!(error.exit_status() == 2 && error.to_string().contains("a `Sparse` cannot be sharded"), "{error}");
}

#[test]
fn sharded_kernels_add_to_a_whole_matrix_and_read_it() -> Result<()> {
    let text = r#"
        source = """
        #[kernel] fn add(w: &Array<f64>, k: &mut Sparse<f64>) { k[[tid() % 3, tid() % 3]] += w[tid()]; }
        #[kernel] fn read(w: &mut Array<f64>, k: &Sparse<f64>) { w[tid()] = k[[tid() % 3, tid() % k.dim(1)]]; }"""
        shard.rod = { halo = 1 }
        step = [{ kernel = "add", args = { k = "all.k" } }, { kernel = "read", args = { k = "all.k" } }]
        entities.rod.w = { type = "f64", values = [1, 2, 3, 4, 5, 6] }
        entities.all.k = { type = "Sparse<f64>", size = 3 }"#;
    let run = |device: &Device| Scene::parse("sharded.toml", text)?.run(device)?.eval("w");
    let w = Shards::run_on(&[Device::portable(), Device::portable()], run)?;
    assert_eq!(w.as_slice::<f64>()?, [5.0, 7.0, 9.0, 5.0, 7.0, 9.0]);
    Ok(())
}

#[test]
fn a_size_cannot_depend_on_itself() -> Result<()> {
    let mut simulation = Simulation::new(&Device::portable(), &Kernels::from_sources([])?);
    let block = ElementType::of::<f32>()?;
    simulation.insert_sparse("data", "a", Sparse::zeros(&block, 2))?;
    simulation.insert_sparse("data", "b", Sparse::zeros(&block, "a.dim(0)"))?;
    let error = simulation.insert_sparse("data", "a", Sparse::zeros(&block, "b.dim(0)")).unwrap_err();
    assert!(error.to_string().contains("depends on itself"), "{error}");
    Ok(())
}
