//! Stencils over large arrays, whose rows run out of order, give what plain loops give.

use weft::{Array, Device, Kernels, Op, Result, Shards, Simulation, Split, Stage};

/// Large enough to be skewed on each of two shards.
const SHAPE: [usize; 2] = [601, 1000];

/// Integer arithmetic, in which any stale or early read shows.
const KERNELS: &str = "
fn mix(a: u32, b: u32) -> u32 { a * 2654435761 + (b >> 3) + 1 }

#[kernel]
fn clamped(u: &Array2<u32>, v: &mut Array2<u32>) {
    let (i, j) = tid2();
    v[[i, j]] = mix(mix(v[[i, j]], u[[(i - 1).max(0), j]]), u[[(i + 1).min(u.dim(0) - 1), (j + 7) % 1000]]);
}

#[kernel]
fn wrapped(u: &Array2<u32>, v: &mut Array2<u32>, rows: i32) {
    let (i, j) = tid2();
    v[[i, j]] = mix(u[[(i + 2) % rows, j]], u[[(i - 3).rem_euclid(rows), j]]);
}

#[kernel]
fn mirrored(u: &Array2<u32>, v: &mut Array2<u32>) {
    let (i, j) = tid2();
    v[[i, j]] = mix(u[[i, j]], u[[u.dim(0) - 1 - i, j]]);
}

#[kernel]
fn scatter(u: &Array2<u32>, v: &mut Array2<u32>, rows: i32, far: i32) {
    let (i, j) = tid2();
    v[[(i + 1) % rows, (j - 1).max(0)]] += mix(u[[i, j]], 0);
    v[[(i + far) % rows, j]] += mix(u[[i, j]], 8);
    if i > 1 && j < 990 {
        v[[i - 2, j + 2]] -= u[[i, j]];
    }
}

#[kernel]
fn count(u: &Array2<u32>, v: &mut Array2<u32>) {
    let (i, j) = tid2();
    v[[i, j]] = 1 + u[[(i + 1) % u.dim(0), j]];
    assert!(v[[i, j]] < 100, \"too high\");
}";

fn simulation(device: &Device, u: Vec<u32>, ops: &[Op]) -> Result<Simulation> {
    let mut simulation = Simulation::new(device, &Kernels::parse("stencils.rs", KERNELS)?);
    simulation.shard("grid", Split::along(0).halo(3).periodic(true))?;
    simulation.insert("grid", "u", Array::from_vec(SHAPE, u)?)?;
    simulation.insert("grid", "v", Array::<u32>::zeros(SHAPE)?)?;
    simulation.set("rows", SHAPE[0] as i32)?;
    ops.iter().for_each(|op| simulation.add(Stage::Step, op.clone()));
    Ok(simulation)
}

fn mix(a: u32, b: u32) -> u32 {
    a.wrapping_mul(2654435761).wrapping_add(b >> 3).wrapping_add(1)
}

fn apply(kernel: &str, u: &[u32], v: &mut [u32]) {
    let [rows, columns] = SHAPE;
    for (position, v) in v.iter_mut().enumerate() {
        let (i, j) = (position / columns, position % columns);
        let at = |i: usize, j: usize| u[i % rows * columns + j % columns];
        *v = match kernel {
            "clamped" => mix(mix(*v, at(i.saturating_sub(1), j)), at((i + 1).min(rows - 1), j + 7)),
            "wrapped" => mix(at(i + 2, j), at(i + rows - 3, j)),
            _ => mix(at(i, j), at(rows - 1 - i, j)),
        };
    }
}

#[test]
fn many_steps_agree_with_plain_loops() -> Result<()> {
    const STEPS: u64 = 41;
    let start: Vec<u32> = (0..(SHAPE[0] * SHAPE[1]) as u32).map(|k| mix(k, k)).collect();
    for kernels in [&["clamped"][..], &["wrapped"], &["clamped", "wrapped"], &["clamped", "mirrored"]] {
        let (mut u, mut v) = (start.clone(), vec![0; start.len()]);
        for kernel in kernels.repeat(STEPS as usize) {
            apply(kernel, &u, &mut v);
            std::mem::swap(&mut u, &mut v);
        }
        let ops: Vec<_> = kernels.iter().flat_map(|&kernel| [Op::kernel(kernel), Op::swap("u", "v")]).collect();
        for (device, threads) in [(Device::cpu(), 1), (Device::cpu(), 2), (Device::cpu(), 7), (Device::portable(), 3)] {
            let mut simulation = simulation(&device.with_threads(threads)?, start.clone(), &ops)?;
            assert_eq!(simulation.step(STEPS - 1)? + simulation.step(1)?, STEPS);
            assert!(simulation.read::<u32>("u")? == u && simulation.read::<u32>("v")? == v, "{kernels:?}, {threads}");
        }
        if !kernels.contains(&"mirrored") {
            let found = Shards::run_on(&[Device::cpu().with_threads(1)?, Device::cpu().with_threads(3)?], |device| {
                let mut simulation = simulation(device, start.clone(), &ops)?;
                simulation.step(STEPS - 1).and_then(|_| simulation.step(1))?;
                simulation.eval("u")?.into_array::<u32>()
            });
            assert!(found?.as_slice() == u, "{kernels:?}, on shards");
        }
    }
    Ok(())
}

#[test]
fn sums_to_neighbours_all_arrive() -> Result<()> {
    let ([rows, columns], distances) = (SHAPE, [0, 0, 2, 300, 1]);
    let u: Vec<u32> = (0..(rows * columns) as u32).map(|k| mix(k, k)).collect();
    let mut v = vec![0_u32; u.len()];
    for (far, (position, &u)) in distances.iter().flat_map(|far| u.iter().enumerate().map(move |it| (far, it))) {
        let (i, j) = (position / columns, position % columns);
        let mut add = |i: usize, j: usize, amount| {
            v[i % rows * columns + j] = v[i % rows * columns + j].wrapping_add(amount);
        };
        add(i + 1, j.saturating_sub(1), mix(u, 0));
        add(i + far, j, mix(u, 8));
        if i > 1 && j < 990 {
            add(i - 2, j + 2, u.wrapping_neg());
        }
    }
    for (device, threads) in [(Device::cpu(), 1), (Device::cpu(), 2), (Device::cpu(), 7), (Device::portable(), 3)] {
        let mut simulation = simulation(&device.with_threads(threads)?, u.clone(), &[Op::kernel("scatter")])?;
        for far in distances {
            simulation.set("far", far as i32)?;
            simulation.step(1)?;
        }
        assert!(simulation.read::<u32>("v")? == v, "{threads}");
    }
    Ok(())
}

/// Sums to one row are combined in registers. With a small `last`, they only seem to go to one row.
#[test]
fn sums_along_a_row_all_arrive() -> Result<()> {
    let source = "#[kernel] fn near(u: &Array2<u32>, v: &mut Array2<u32>, last: i32) {
        let (i, j) = tid2();
        let m = u.dim(1) - 1;
        v[[i.min(last), (j + 1).min(m)]] += 3 * u[[i, j]];
        v[[i, j]] += u[[i, j]];
        v[[i, (j - 2).max(0)]] -= 7 * u[[i, j]];
    }";
    let [rows, columns] = [6, 205];
    let u: Vec<u32> = (0..rows * columns).map(|at| mix(at as u32, 1)).collect();
    for last in [rows - 1, 2] {
        let mut expected = vec![0_u32; u.len()];
        for (at, &amount) in u.iter().enumerate() {
            let [i, j] = [at / columns, at % columns];
            let targets =
                [(i.min(last), (j + 1).min(columns - 1), 3), (i, j, 1), (i, j.saturating_sub(2), -7_i32 as u32)];
            for (row, column, factor) in targets {
                let element = &mut expected[row * columns + column];
                *element = element.wrapping_add(amount.wrapping_mul(factor));
            }
        }
        for lanes in [4, 8, 16] {
            let mut simulation =
                Simulation::new(&Device::cpu().with_lanes(lanes)?, &Kernels::parse("near.rs", source)?);
            simulation.set("last", last as i32)?;
            simulation.insert("grid", "u", Array::from_vec([rows, columns], u.clone())?)?;
            simulation.insert("grid", "v", Array::<u32>::zeros([rows, columns])?)?;
            simulation.add(Stage::Step, Op::kernel("near"));
            simulation.step(1)?;
            assert_eq!(simulation.eval("v")?.as_slice::<u32>()?, expected, "with {lanes} lanes");
        }
    }
    Ok(())
}

/// Such a launch runs with its axes turned, and is skewed that way.
#[test]
fn indices_in_the_other_order_give_the_same_values_and_the_same_fault() -> Result<()> {
    let source = "#[kernel] fn turned(u: &Array2<u32>, v: &mut Array2<u32>, rows: i32) {
        let (j, i) = tid2();
        assert!(i + 3 * j < rows);
        v[[i, j]] = 3 * u[[(i + 1) % u.dim(0), j]] + u[[i, j]];
    }";
    let [rows, columns] = SHAPE;
    let start = |limit: i32| {
        let mut simulation = Simulation::new(&Device::cpu(), &Kernels::parse("turned.rs", source)?);
        simulation.insert("grid", "u", Array::from_vec(SHAPE, (0..(rows * columns) as u32).collect())?)?;
        simulation.insert("grid", "v", Array::<u32>::zeros(SHAPE)?)?;
        simulation.set("rows", limit)?;
        simulation.add(Stage::Step, Op::kernel("turned").over(format!("[{columns}, {rows}]")));
        simulation.add(Stage::Step, Op::swap("u", "v"));
        Ok::<_, weft::Error>(simulation)
    };
    let mut u: Vec<u32> = (0..(rows * columns) as u32).collect();
    for _ in 0..6 {
        u = (0..u.len()).map(|at| u[(at + columns) % u.len()].wrapping_mul(3).wrapping_add(u[at])).collect();
    }
    let mut simulation = start(i32::MAX)?;
    simulation.step(6)?;
    assert!(simulation.read::<u32>("u")? == u);
    for steps in [1, 6] {
        let error = start(900)?.step(steps).unwrap_err().to_string();
        assert!(error.contains("thread (100, 600)"), "{error}");
    }
    Ok(())
}

#[test]
fn the_fault_is_that_of_the_earliest_step() {
    // The front gets to row 20 long before the seam at row 0, whose value wraps round and may be too high sooner.
    for (at_row_20, thread, steps) in [(92, "thread (597, 5)", 4), (96, "thread (16, 0)", 3)] {
        let mut u = vec![0; SHAPE[0] * SHAPE[1]];
        (u[20 * SHAPE[1]], u[SHAPE[1] + 5]) = (at_row_20, 95);
        let start = |device: &Device| simulation(device, u.clone(), &[Op::kernel("count"), Op::swap("u", "v")]);
        let mut alone = start(&Device::cpu()).unwrap();
        let error = alone.step(30).unwrap_err().to_string();
        assert!(error.contains(thread) && alone.steps() == steps, "{error}");
        let error = Shards::run_on(&[Device::cpu(), Device::cpu()], |device| start(device)?.step(30)).unwrap_err();
        assert!(error.to_string().contains(thread), "{error}");
    }
}
