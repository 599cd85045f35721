//! What each fuzz target does with its input. Any input may be an error, and none may panic.
//!
//! The engine's test suite includes this file, and runs each function on files that the corpora start from.

use std::path::PathBuf;
use std::sync::LazyLock;

use tempfile::TempDir;
use weft::glam::{DMat2, DVec3, IVec3};
use weft::num_complex::Complex;
use weft::{
    AnyArray, Array, Device, ElementType, Kernels, Listing, Op, ParameterKind, Result, Scene, Simulation, Sparse,
    Spatial, Stage,
};

/// The line between two files in the input of [`extends`].
pub const FILE_SEPARATOR: &str = "\n---\n";

/// What an expression can name.
const EXPRESSION_SCENE: &str = "
source = '''
struct Grain { mass: f32, spin: Vec2 }
enum Phase { Ice, Water }
fn twice<T>(x: T) -> T { x + x }
#[procedure] fn apply<F, A>(f: F, x: A) -> A { f(x) }
'''
params = { n = 3, dt = 0.5, g = [0.0, -9.8, 0.0] }

[entities.e]
a = { type = 'f32', values = [1, -2, 0.5] }
b = { type = 'i32', values = [2, 0, 1] }
u = { type = 'f64', values = [[1, 2, 3], [4, 5, 6]] }
v = { type = 'Vec3', shape = [3], fill = [1, 2, 3] }
m = { type = 'Mat2', shape = [2] }
t = { type = 'bool', values = [true, false, true] }
s = { type = 'String', values = ['x', '', 'é'] }
z = { type = 'u8', shape = [0, 2] }
p = { type = 'Grain', shape = [3] }
c = { type = 'Complex<f32>', shape = [4] }
w = { type = 'Phase', shape = [3] }
k = { type = 'Sparse<f32>', size = 3 }
";

/// A kernel file, closures included. Its kernels are lowered, and never run.
pub fn kernels(text: &str) -> Result<()> {
    let kernels = Kernels::parse("fuzz.rs", text)?;
    Simulation::new(&device()?, &kernels).emit(Listing::Ir, None).map(drop)
}

/// A kernel file. Each of its procedures is lowered for small arrays, and never run. It is an error if none can be.
pub fn procedures(text: &str) -> Result<()> {
    let kernels = Kernels::parse("fuzz.rs", text)?;
    let mut outcomes = Vec::new();
    for procedure in kernels.signatures()?.into_iter().filter(|signature| signature.is_procedure) {
        let mut simulation = Simulation::new(&device()?, &kernels);
        let mut call = Op::call(&procedure.name);
        for parameter in procedure.parameters {
            let element = parameter.element.map_or_else(ElementType::of::<f32>, Ok)?;
            match parameter.kind {
                ParameterKind::Array => {
                    let shape = vec![5; parameter.rank.unwrap_or(1)];
                    simulation.insert("e", &parameter.name, AnyArray::zeros(&element, shape)?)?;
                }
                ParameterKind::Sparse => {
                    simulation.insert_sparse("e", &parameter.name, Sparse::zeros(&element, "5"))?
                }
                ParameterKind::Any => call = call.arg(&parameter.name, "|x| x"),
                _ => simulation.set(&parameter.name, AnyArray::zeros(&element, [])?)?,
            }
        }
        simulation.add(Stage::Step, call);
        outcomes.push(simulation.compile_all());
    }
    outcomes.into_iter().reduce(Result::or).unwrap_or(Ok(()))
}

/// An expression, which is evaluated. It may call procedures and solvers, with closures.
pub fn expressions(text: &str) -> Result<()> {
    static SCENE: LazyLock<Scene> =
        LazyLock::new(|| Scene::parse("fuzz.toml", EXPRESSION_SCENE).expect("the scene is valid"));
    let mut simulation = SCENE.build(&device()?).expect("the scene is valid");
    simulation.eval(text).map(|value| drop(value.to_string()))
}

/// A scene, which is compiled as by `weft check`.
pub fn scenes(text: &str) -> Result<()> {
    compile(&Scene::parse("fuzz.toml", text)?)
}

/// The files `scene.toml`, `base.toml` and `deeper.toml`, in that order. They may extend each other.
pub fn extends(text: &str) -> Result<()> {
    let folder = Folder::new();
    for (name, text) in ["scene.toml", "base.toml", "deeper.toml"].into_iter().zip(text.split(FILE_SEPARATOR)) {
        folder.write(name, text.as_bytes());
    }
    compile(&Scene::load(folder.0.path().join("scene.toml"))?)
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
    let folder = Folder::new();
    let path = folder.write("fuzz.mtx", bytes);
    for block in [ElementType::of::<f64>()?, ElementType::of::<DMat2>()?] {
        show_error(Sparse::load(&block, &path));
    }
    show_error(Array::<i32>::load(&path, &[]));
    Array::<Complex<f64>>::load(&path, &[]).map(drop)
}

/// Writing an error's message must not panic either.
pub fn show_error<T>(outcome: Result<T>) {
    drop(outcome.map_err(|error| error.to_string()));
}

fn device() -> Result<Device> {
    Device::portable().with_threads(1)
}

fn compile(scene: &Scene) -> Result<()> {
    scene.start(&device()?)?.simulation_mut().compile_all()
}

/// Reads the points, and the parts that the files in `tests/meshes` have.
fn volume_mesh(name: &str, bytes: &[u8]) -> Result<()> {
    let folder = Folder::new();
    let path = folder.write(name, bytes);
    weft::load_together(|| {
        let points = Array::<DVec3>::load(&path, &["position"])?;
        show_error(Array::<IVec3>::load(&path, &[]));
        show_error(Array::<f64>::load(&path, &["temperature"]));
        show_error(Spatial::load_mesh(&path, &ElementType::of::<DVec3>()?));
        for cells in ["hexahedron", "tetra10", "steel"] {
            let Ok(nodes) = Array::<u32>::load(&path, &[cells]) else { continue };
            assert!(nodes.as_slice().iter().all(|&node| (node as usize) < points.len()), "a node is out of range");
            show_error(Array::<f64>::load(&path, &[cells, "middle"]));
        }
        Ok(())
    })
}

/// The readers take paths, so an input goes through a file.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().expect("a temporary folder can be made"))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, bytes).expect("a temporary file can be written");
        path
    }
}
