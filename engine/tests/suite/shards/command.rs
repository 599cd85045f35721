//! The command, on the threads of `--shards` and on local MPI processes.
#![cfg(feature = "cli")]

use std::process::Command;

use weft::Array;

use crate::folder::{Folder, Outcome};

#[derive(Clone, Copy, Debug)]
enum Start {
    Threads(usize),
    Mpi(usize),
}

/// Two shards and three, by each transport that there is.
fn starts() -> Vec<Start> {
    let has_mpi = cfg!(feature = "mpi") && Command::new("mpirun").arg("--version").output().is_ok();
    if !has_mpi {
        crate::support::skip("MPI, which needs the feature `mpi` and Open MPI's `mpirun`");
    }
    let mpi = [Start::Mpi(2), Start::Mpi(3)].into_iter().filter(|_| has_mpi);
    [Start::Threads(2), Start::Threads(3)].into_iter().chain(mpi).collect()
}

fn run(folder: &Folder, start: Start, arguments: &str) -> Outcome {
    let count = match start {
        Start::Threads(count) => return folder.weft(&format!("{arguments} --shards {count}")),
        Start::Mpi(count) => count.to_string(),
    };
    // Shared memory only, and no spinning, since there may be more processes than cores.
    let local = "--quiet --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
                 --mca btl_vader_single_copy_mechanism none --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0 \
                 --timeout 300";
    let mut mpirun = Command::new("mpirun");
    mpirun.current_dir(folder.0.path()).args(local.split_whitespace()).args(["-n", &count, env!("CARGO_BIN_EXE_weft")]);
    Outcome::of(mpirun.args(arguments.split_whitespace()))
}

/// One of the repository's scenes as `a.toml`, without `fast_math`, and with a `[shard]` table.
fn sharded(path: &str, split: &str) -> Folder {
    let read = |extension: &str| {
        std::fs::read_to_string(format!("{}/../tests/{path}.{extension}", env!("CARGO_MANIFEST_DIR")))
    };
    let scene = format!("{}\n[shard]\n{split}\n", read("toml").unwrap().replace("fast_math = true", ""));
    Folder::with(&[("a.toml", &scene), (&format!("{}.rs", path.rsplit('/').next().unwrap()), &read("rs").unwrap())])
}

fn noise(shape: &[usize]) -> Array<f32> {
    let values = (0..shape.iter().product()).map(|at: usize| 0.1 + (at * at % 101) as f32 * 1e-4);
    Array::from_vec(shape, values.collect()).unwrap()
}

#[track_caller]
fn assert_same_files(folder: &Folder, flags: &str, files: &[&str]) {
    let one = folder.weft(&format!("run a.toml --dump one --out one {flags}")).says(0, &[]);
    for start in starts() {
        let many = run(folder, start, &format!("run a.toml --dump many --out many {flags}")).says(0, &[]);
        assert_eq!(
            (&many.stdout, many.stderr.lines().count()),
            (&one.stdout, one.stderr.lines().count()),
            "{}",
            many.stderr
        );
        for file in files {
            assert!(folder.read(&format!("one/{file}")) == folder.read(&format!("many/{file}")), "{file}, {start:?}");
        }
        std::fs::remove_dir_all(folder.path("many")).unwrap();
    }
}

#[test]
fn wave_and_its_outputs_are_the_same_bit_for_bit() {
    let outputs =
        "[[output]]\nfile = 'a.vti'\nentity = 'pond'\n[[output]]\nfile = 'a.gif'\nimage = 'height'\nevery = 50
        [[output]]\nfile = 'a.csv'\ncolumns.top = 'max(height)'\nevery = 10\n[[finish]]\nprint = 'height[[50, 3]]'";
    let folder = sharded("bench/scenes/wave", &format!("pond = {{ halo = 1 }}\n{outputs}"));
    noise(&[67, 45]).save_npy(folder.path("height.npy")).unwrap();
    assert_same_files(&folder, "", &["pond.height.npy", "pond.previous.npy", "a.vti", "a.gif", "a.csv"]);
}

#[test]
fn lattice_boltzmann_is_the_same_bit_for_bit() {
    let folder = sharded("bench/scenes/lbm", "fluid = { axis = 1, halo = 1, periodic = true }");
    noise(&[9, 23, 20]).save_npy(folder.path("f.npy")).unwrap();
    assert_same_files(&folder, "--device portable --steps 30", &["fluid.f.npy"]);
}

/// Its time step comes of a maximum, which does not round.
#[test]
fn the_shock_tube_is_the_same_bit_for_bit() {
    let folder = sharded("acceptance/physics/shock_tube", "tube = { halo = 1 }");
    assert_same_files(&folder, "--device portable", &["tube.state.npy", "tube.flux.npy"]);
}

#[test]
fn the_poisson_solver_passes_its_checks() {
    let folder = sharded("acceptance/physics/poisson", "plate = { halo = 1 }");
    let solution = |start: Start| {
        let report = run(&folder, start, "run a.toml --dump . --json").says(0, &[]).report();
        assert_eq!(report["checks"].as_array().unwrap().len(), 4);
        Array::<f64>::load_npy(folder.path("plate.solution.npy")).unwrap()
    };
    let expected = solution(Start::Threads(1));
    for found in starts().into_iter().map(solution) {
        assert!(found.as_slice().iter().zip(expected.as_slice()).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}

const ROD: &str = "steps = 1000
    params = { limit = 5000, gain = 1 }
    shard.rod = { halo = 1 }
    entities.rod = { x = { type = 'i32', shape = [30] }, y = { type = 'i32', like = 'x' } }
    step = [{ kernel = 'k' }, { swap = ['x', 'y'] }, { print = 'step * gain', every = 400 }]
    check = [{ that = 'max(x) <= 3000' }]
    source = '''#[kernel] fn k(x: &Array<i32>, y: &mut Array<i32>, limit: i32, gain: i32) {
        let i = tid();
        y[i] = x[(i - 1).max(0)] + gain;
        assert!(i < 29 || y[i] < limit);
    }'''";

#[test]
fn a_failure_on_one_shard_ends_all_with_one_message() {
    let folder = Folder::with(&[("a.toml", ROD), ("file", "")]);
    for start in starts().into_iter().skip(1).step_by(2) {
        for (flags, status, words, printed) in [
            ("--set limit=400 --dump never", 1, "thread 29", "0\n"),
            ("--set gain=4", 1, "the check `max(x) <= 3000` failed", "0\n1600\n3200\n"),
            ("--checkpoint file/c", 2, "cannot write in the folder", ""),
        ] {
            let outcome = run(&folder, start, &format!("run a.toml --device portable {flags}")).says(status, &[words]);
            assert_eq!(
                (outcome.stderr.matches("error:").count(), &outcome.stdout[..]),
                (1, printed),
                "{}",
                outcome.stderr
            );
        }
        assert!(!folder.path("never/rod.x.npy").exists());
        let refusal = run(&folder, start, "grad a.toml --of sum(x) --wrt gain").says(2, &["has no derivative"]);
        assert_eq!(refusal.stderr.matches("error").count(), 1);
    }
}

#[test]
fn a_gradient_and_a_fit_are_those_of_one_device() {
    let rod = ROD.replace("i32", "f64").replace("gain = 1", "gain = 0.5").replace("limit = 5000", "limit = 5000.0");
    let rod = rod.replace("+ gain;", "* gain + (x[i] + i as f64).sin();").replace("steps = 1000", "steps = 9");
    let folder = Folder::with(&[("a.toml", &rod)]);
    let flags = "a.toml --device portable --of inner(x,x) --wrt x gain --dump .";
    let found = |start: Start| {
        let gradient = run(&folder, start, &format!("grad {flags} --verify")).says(0, &["verify gain"]);
        assert_eq!(gradient.stdout.matches("value = ").count(), 1);
        run(&folder, start, &format!("fit {flags} --iterations 2")).says(0, &["2 iterations"]);
        let files = ["x.grad.npy", "gain.grad.npy", "x.npy", "gain.npy"].map(|name| folder.path(name));
        let numbers = files.iter().flat_map(|file| {
            let array = Array::<f64>::load_npy(file).unwrap();
            std::fs::remove_file(file).unwrap();
            array.as_slice().to_vec()
        });
        numbers.collect::<Vec<_>>()
    };
    let expected = found(Start::Threads(1));
    for found in starts().into_iter().skip(1).step_by(2).map(found) {
        assert_eq!(found.len(), expected.len());
        assert!(
            found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-9 * (1.0 + b.abs())),
            "{found:?}\n{expected:?}"
        );
    }
}

#[test]
fn a_checkpoint_goes_from_one_transport_to_another() {
    let folder = Folder::with(&[("a.toml", ROD)]);
    folder.weft("run a.toml --device portable --checkpoint unbroken").says(0, &[]);
    folder.weft("run a.toml --device portable --steps 7 --checkpoint c").says(0, &[]);
    for (start, steps) in starts().into_iter().rev().zip([20, 33, 50, 99]) {
        run(&folder, start, &format!("run a.toml --device portable --steps {steps} --resume c --checkpoint c"))
            .says(0, &[]);
    }
    folder.weft("run a.toml --device portable --resume c --checkpoint c").says(0, &[]);
    assert!(folder.read("c") == folder.read("unbroken"));
}

#[test]
fn a_batch_is_shared_out_and_gives_one_table() {
    let folder = Folder::with(&[("a.toml", ROD)]);
    let flags = "--device portable --steps 500 --batch gain=1,2 --column sum(x)";
    assert_same_files(&folder, flags, &["rod.x.npy"]);
    let start = starts().pop().unwrap();
    run(&folder, start, "run a.toml --device portable --batch gain=0..5 --column max(x) --table t.csv")
        .says(1, &["1 of 5"]);
    let rows: Vec<_> = (0..5).map(|gain| format!("{gain},{gain},1000,{},{}", gain < 4, gain * 1000)).collect();
    assert_eq!(folder.text("t.csv").lines().skip(1).collect::<Vec<_>>(), rows);
    run(&folder, start, "run a.toml --device portable --batch gain=1,2,9").says(1, &["copy 2 (gain = 9)", "thread 29"]);
}

#[test]
fn files_in_either_order_load_by_parts() {
    let scene = "shard.e = { axis = 1, halo = 2, periodic = true }
        entities.e = { c = { type = 'Vec2', file = 'c.npy' }, f = { type = 'Vec2', file = 'f.npy' } }
        entities.r.whole = { type = 'Vec2', file = 'c.npy' }
        check = [{ value = 'c', equals = 'whole' }, { value = 'f', equals = 'whole' }, { value = 'c', file = 'f.npy' }]";
    let folder = Folder::with(&[("a.toml", scene)]);
    if folder.python("a = np.arange(168.).reshape(3, 7, 4, 2); np.save('c', a); np.save('f', np.asfortranarray(a))") {
        run(&folder, Start::Threads(3), "run a.toml --device portable").says(0, &[]);
    }
}
