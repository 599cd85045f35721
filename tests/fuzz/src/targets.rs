//! What each fuzz target does with its input. Any input may be an error, and none may panic.
//!
//! The engine's test suite includes this file, and runs each function on files that the corpora start from.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};

use weft::glam::{DMat2, DVec2, DVec3, IVec3};
use weft::num_complex::Complex;
use weft::{
    AnyArray, Array, Canceller, Device, ElementType, ErrorKind, Kernels, Listing, Op, ParameterKind, Result, Scene,
    Signature, Simulation, Sparse, Spatial, Stage,
};

/// The line between two files in the input of [`extends`].
pub const FILE_SEPARATOR: &str = "\n---\n";

/// What an expression can name.
const EXPRESSION_SCENE: &str = include_str!("../expressions.toml");

/// What a scene reads for any path that ends in one of these. No input reaches the disk.
const DATA_FILES: [(&str, &[u8]); 8] = [
    ("grains.npy", include_bytes!("../../conformance/data/grains.npy")),
    (".npy", include_bytes!("../../conformance/data/table.npy")),
    (".obj", include_bytes!("../../conformance/data/cube.obj")),
    (".rs", include_bytes!("../../conformance/data/double.rs")),
    (".msh", include_bytes!("../../meshes/text_22.msh")),
    (".mtx", include_bytes!("../../meshes/symmetric_coordinate.mtx")),
    (".vtu", include_bytes!("../../meshes/text.vtu")),
    (".csv", b"x,y,z\n1,2,3\n4,5,6\n"),
];

/// How often the current input has asked whether it is cancelled.
static POLLS: AtomicU32 = AtomicU32::new(0);

/// A kernel file. Its kernels are lowered, and launched on small arrays.
pub fn kernels(text: &str) -> Result<()> {
    let kernels = with_files(Vec::new(), || Kernels::parse("fuzz.rs", text))?;
    Simulation::new(&device(), &kernels).emit(Listing::Ir, None)?;
    for kernel in kernels.signatures()?.into_iter().filter(|signature| !signature.is_procedure) {
        show_error(call(&kernels, kernel, text));
    }
    Ok(())
}

/// A kernel file. Each of its procedures is called on small arrays. It is an error if every call is.
pub fn procedures(text: &str) -> Result<()> {
    let kernels = with_files(Vec::new(), || Kernels::parse("fuzz.rs", text))?;
    let procedures = kernels.signatures()?.into_iter().filter(|signature| signature.is_procedure);
    let outcomes = procedures.map(|procedure| call(&kernels, procedure, text).inspect_err(check_message));
    outcomes.reduce(Result::or).unwrap_or(Ok(()))
}

/// An expression, which is evaluated. It may call procedures and solvers, with closures.
pub fn expressions(text: &str) -> Result<()> {
    static SCENE: LazyLock<Scene> =
        LazyLock::new(|| Scene::parse("fuzz.toml", EXPRESSION_SCENE).expect("the scene is valid"));
    // Building takes as long as most inputs. One that only evaluates, or is refused, leaves the simulation as it was.
    static SPARE: Mutex<Option<Simulation>> = Mutex::new(None);
    let spare = SPARE.lock().unwrap().take();
    let mut simulation = spare.unwrap_or_else(|| SCENE.build(&device()).expect("the scene is valid"));
    silence(&mut simulation);
    POLLS.store(0, Ordering::Relaxed);
    if may_run_long(text) {
        return simulation.prepare(text).map(drop);
    }
    let outcome = simulation.eval(text).map(|value| drop(value.to_string()));
    if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Invalid) {
        *SPARE.lock().unwrap() = Some(simulation);
    }
    outcome
}

/// A scene, which is compiled and run for two steps at most. It writes no outputs.
pub fn scenes(text: &str) -> Result<()> {
    with_files(Vec::new(), || run(Scene::parse("fuzz.toml", text)?, text))
}

/// The files `scene.toml`, `base.toml` and `deeper.toml`, in that order. They may extend each other.
pub fn extends(text: &str) -> Result<()> {
    let texts = text.split(FILE_SEPARATOR).map(|file| file.as_bytes().to_vec());
    let files = ["scene.toml", "base.toml", "deeper.toml"].into_iter().zip(texts).collect();
    with_files(files, || run(Scene::load("scene.toml")?, text))
}

/// A Gmsh mesh, in text or binary.
pub fn gmsh(bytes: &[u8]) -> Result<()> {
    volume_mesh("fuzz.msh", bytes)
}

/// A VTK file: XML if it starts with `<`, and otherwise of the legacy format.
pub fn vtk(bytes: &[u8]) -> Result<()> {
    volume_mesh(if bytes.starts_with(b"<") { "fuzz.vtu" } else { "fuzz.vtk" }, bytes)
}

/// A Matrix Market file, read as dense and as sparse matrices.
pub fn matrix_market(bytes: &[u8]) -> Result<()> {
    const PATH: &str = "fuzz.mtx";
    // A few entries may validly imply millions of zeros, which only take time.
    let is_large = |word: &str| word.parse().is_ok_and(|number: f64| (300.0..7e7).contains(&number));
    if String::from_utf8_lossy(bytes).split_ascii_whitespace().any(is_large) {
        return Ok(());
    }
    with_files(vec![(PATH, bytes.to_vec())], || {
        for block in [ElementType::of::<f64>()?, ElementType::of::<DMat2>()?] {
            show_error(Sparse::load(&block, PATH));
        }
        show_error(Array::<i32>::load(PATH, &[]));
        show_error(Array::<DVec2>::load(PATH, &[]));
        Array::<Complex<f64>>::load(PATH, &[]).map(drop)
    })
}

/// Checks the error's message, if there is an error.
pub fn show_error<T>(outcome: Result<T>) {
    drop(outcome.inspect_err(check_message));
}

/// Writing a message must not panic, and the compiler's validator must have nothing to report.
fn check_message(error: &weft::Error) {
    let message = error.to_string();
    assert!(!message.contains("= help: this is a bug in weft"), "{message}");
}

/// One thread of the interpreter. It cancels a procedure's loops and a solver's iterations before they take long.
fn device() -> Device {
    const MOST_POLLS: u32 = 500;
    static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::portable().with_threads(1).expect("1 is in range"));
    POLLS.store(0, Ordering::Relaxed);
    DEVICE.clone().with_canceller(&Canceller::polling(|canceller| {
        if POLLS.fetch_add(1, Ordering::Relaxed) > MOST_POLLS {
            canceller.cancel_now();
        }
    }))
}

/// Whether it may have a long loop in a kernel, or a large launch. Neither can be cancelled, so it is only compiled.
fn may_run_long(text: &str) -> bool {
    let words = || text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let has = |wanted: &[&str]| words().any(|word| wanted.contains(&word));
    let is_large = |word: &str| word.len() > 3 && word.starts_with(|letter: char| letter.is_ascii_digit());
    has(&["while", "loop"]) || has(&["for", "over"]) && (has(&["MAX", "MIN"]) || words().any(is_large))
}

fn silence(simulation: &mut Simulation) {
    simulation.on_print(|_| {});
    simulation.on_warning(|_| {});
}

/// Runs a kernel or a procedure of the file `text`, with zeros for its arguments.
fn call(kernels: &Kernels, signature: Signature, text: &str) -> Result<()> {
    let mut simulation = Simulation::new(&device(), kernels);
    silence(&mut simulation);
    let mut op = if signature.is_procedure { Op::call(&signature.name) } else { Op::kernel(&signature.name) };
    for parameter in signature.parameters {
        let element = parameter.element.map_or_else(ElementType::of::<f32>, Ok)?;
        match parameter.kind {
            ParameterKind::Array => {
                let shape = vec![3; parameter.rank.unwrap_or(1)];
                simulation.insert("e", &parameter.name, AnyArray::zeros(&element, shape)?)?;
            }
            ParameterKind::Sparse => simulation.insert_sparse("e", &parameter.name, Sparse::zeros(&element, "3"))?,
            ParameterKind::Any => op = op.arg(&parameter.name, "|x| x"),
            _ => simulation.set(&parameter.name, AnyArray::zeros(&element, [])?)?,
        }
    }
    simulation.add(Stage::Step, op);
    simulation.compile()?;
    if !may_run_long(text) {
        show_error(simulation.step(1));
    }
    Ok(())
}

/// A fault while it runs is no error here, since the scene was valid.
fn run(mut scene: Scene, text: &str) -> Result<()> {
    scene.on_warning(|_| {});
    scene.set_steps(scene.steps().min(2));
    let mut run = scene.start(&device())?;
    run.simulation_mut().on_print(|_| {});
    run.simulation_mut().compile_all()?;
    if !may_run_long(text) {
        show_error(run.finish());
    }
    Ok(())
}

/// Reads the points, and the parts that the files in `tests/meshes` have.
fn volume_mesh(path: &'static str, bytes: &[u8]) -> Result<()> {
    with_files(vec![(path, bytes.to_vec())], || {
        let points = Array::<DVec3>::load(path, &["position"])?;
        show_error(Array::<IVec3>::load(path, &[]));
        show_error(Array::<f64>::load(path, &["temperature"]));
        show_error(AnyArray::load_with_warnings(&ElementType::of::<DVec2>()?, path, &["velocity"]));
        show_error(Array::<bool>::load(path, &["steel"]));
        show_error(Spatial::load_mesh(path, &ElementType::of::<DVec3>()?));
        for cells in ["hexahedron", "tetra", "tetra10", "steel"] {
            let Ok(nodes) = Array::<u32>::load(path, &[cells]) else { continue };
            // A data array may have such a name too.
            let is_data = nodes.shape().len() < 2;
            let is_in_range = nodes.as_slice().iter().all(|&node| (node as usize) < points.len());
            assert!(is_data || is_in_range, "a node is out of range");
            show_error(Array::<f64>::load(path, &[cells, "middle"]));
        }
        Ok(())
    })
}

/// Runs `work` with these files and [`DATA_FILES`] in place of the disk.
fn with_files<T>(files: Vec<(&'static str, Vec<u8>)>, work: impl FnOnce() -> T) -> T {
    let read = move |path: &Path| {
        let path = path.to_string_lossy();
        let mut known = files.iter().map(|(name, bytes)| (*name, &bytes[..])).chain(DATA_FILES);
        let found = known.find(|(ending, _)| path.ends_with(ending));
        found.map(|(_, bytes)| bytes.to_vec()).ok_or(std::io::ErrorKind::NotFound.into())
    };
    weft::load_through(read, work)
}
