//! A simulation engine. Typed arrays are the components of entities, and kernels, written in Rust's syntax with glam's
//! types, are their systems. A kernel is compiled at run time for every core and SIMD lane of the CPU, or for a GPU.
//!
//! The package is `weft-engine`, and its library is `weft`. This is the reference for Rust programs. The manual, in the
//! repository's `docs` folder, has a tutorial, the kernel language and the format of scenes.
//!
//! | to | start at |
//! | --- | --- |
//! | run a kernel on your own slices | [`kernels!`], [`Kernel`] |
//! | choose the CPU or a GPU | [`Device`] |
//! | step many kernels and expressions over named arrays | [`Simulation`], [`Op`] |
//! | run a scene file, or add checks to a model | [`Scene`], [`Run`], [`Check`] |
//! | find neighbours, query meshes, or assemble a sparse matrix | [`Spatial`], [`Sparse`] |
//! | call a solver that is written in the kernel language | [`Procedure`] |
//! | take gradients, and fit parameters | [`Objective`], [`Differentiable`] |
//! | run a parameter sweep | [`Sweep`], [`Batch`] |
//! | write files, pictures and plots | [`Output`], [`Recorder`], [`Preview`] |
//! | save a run, and resume it | [`Checkpoint`] |
//! | split a run between devices or MPI ranks | [`Shards`] |
//!
//! # One kernel
//!
//! A launch runs a kernel's body once for each index, which [`kernels!`] checks as the program builds.
//!
//! ```
//! use weft::{Device, kernels};
//!
//! let kernels = kernels! { #[kernel] fn scale(x: &mut Array<f32>, by: f32) { x[tid()] *= by; } };
//! let mut heights = vec![1.0_f32, 2.0, 3.0];
//! kernels.kernel("scale", &Device::cpu())?.launch((&mut heights, 2.0))?;
//! assert_eq!(heights, [2.0, 4.0, 6.0]);
//! # Ok::<(), weft::Error>(())
//! ```
//!
//! # Arrays
//!
//! An [`Array`] has any rank, and holds any [`Element`](trait@Element): numbers, glam's types, strings, or your structs.
//!
//! ```
//! use weft::{Array, Device};
//!
//! let table = Array::<f32>::from_literal([[1, 2, 3], [4, 5, 6]])?;
//! assert_eq!(table[[1, 2]], 6.0);
//! assert_eq!(table.sum_along(0, &Device::cpu())?.to_string(), "[5, 7, 9]");
//! # Ok::<(), weft::Error>(())
//! ```
//!
//! # A simulation
//!
//! A [`Simulation`] holds entities, parameters and a list of [`Op`]s. A kernel runs on every entity that has the arrays
//! it names, and whole-array expressions need no kernel at all.
//!
//! ```
//! use weft::glam::Vec3;
//! use weft::{Array, Device, Op, Simulation, Stage, kernels};
//!
//! let kernels = kernels! {
//!     #[kernel]
//!     fn drift(position: &mut Array<Vec3>, velocity: &Array<Vec3>, dt: f32) {
//!         position[tid()] += velocity[tid()] * dt;
//!     }
//! };
//! let mut simulation = Simulation::new(&Device::cpu(), &kernels);
//! simulation.insert("rain", "position", Array::<Vec3>::zeros([1000])?)?;
//! simulation.insert("rain", "velocity", Array::filled([1000], Vec3::X)?)?;
//! simulation.set("dt", 0.25)?;
//! simulation.add(Stage::Step, Op::kernel("drift"));
//! simulation.add(Stage::Step, Op::set("velocity", "velocity / 2.0"));
//! simulation.step(2)?;
//!
//! assert_eq!(simulation.read::<Vec3>("position")?[0], Vec3::new(0.375, 0.0, 0.0));
//! assert_eq!(simulation.eval("sum(position.x)")?.as_slice::<f32>()?, [375.0]);
//! # Ok::<(), weft::Error>(())
//! ```
//!
//! # Scenes
//!
//! A [`Scene`] says the same in a TOML file, with checks, and is what the `weft` command runs. [`Scene::build`] makes a
//! simulation of it, and [`test_scenes`] runs a folder of them from `cargo test`.
//!
//! # Inside a bevy_ecs application
//!
//! A simulation is a resource that a system can step, and [`Kernel::launch_each`] runs a kernel in place over the
//! application's own components. The [`bevy_ecs`], [`glam`], [`half`] and [`num_complex`] that weft uses are re-exported.
//! For a whole Bevy application, the crate `bevy_weft` is a plugin.
//!
//! # Errors
//!
//! Nothing that a kernel does can corrupt memory or panic. An [`Error`] displays the cause and the source line, and its
//! [`kind`](Error::kind) tells a mistake in the input from a fault while running.
//!
//! ```
//! use weft::{Device, ErrorKind, kernels};
//!
//! let kernels = kernels! { #[kernel] fn shift(x: &mut Array<i32>) { x[tid() + 1] = 0; } };
//! let error = kernels.kernel("shift", &Device::cpu())?.launch(&mut vec![7; 4]).unwrap_err();
//! assert_eq!(error.kind(), ErrorKind::Fault);
//! # Ok::<(), weft::Error>(())
//! ```
//!
//! # Cargo features
//!
//! | feature | default | adds |
//! | --- | --- | --- |
//! | `gpu` | yes | GPU devices, and the re-export of `wgpu` |
//! | `cli` | yes | the `weft` command |
//! | `view` | yes | the command's window, `weft view` |
//! | `mpi` | no | shards that are MPI ranks. Building it needs an MPI library |
//! | `ndarray` | no | conversions to and from ndarray's arrays and views |
//! | `bevy_transform` | no | Bevy's `Transform` as an [`Element`](trait@Element) |
//!
//! A library needs neither the command nor its window, so it builds faster with `default-features = false`.
//!
//! # Compatibility
//!
//! Later releases keep every item of this reference. Items that are hidden from it are for weft's own use, and may change
//! or go in any release.

#![deny(missing_docs)]

mod array;
mod batch;
mod console;
mod device;
mod ecs;
mod error;
mod exec;
mod expr;
mod gradient;
mod io;
mod ops;
mod output;
mod passes;
mod plan;
mod program;
mod ranks;
mod scene;
mod sim;
mod spatial;

#[doc(hidden)]
pub use array::Description as __Description;
#[cfg(feature = "bevy_transform")]
#[doc(hidden)]
pub use array::transform_declaration as __transform_declaration;
pub use array::{AnyArray, Array, Element, ElementType, Literal, Matrix, StructField, Vector};
#[doc(hidden)]
pub use device::Process as __Process;
pub use device::{Canceller, Device, Listing, Shard, Shards, Traffic};
pub use error::{Error, ErrorKind, Result};
pub use expr::{Source, Text, Value};
pub use gradient::{Comparison, Fitted, Gradient, Objective, Optimiser};
pub use io::load_through;
pub use io::picture::Orbit;
pub use output::{Frame, Output, Pixels, Preview, Recorder};
pub use plan::{Op, Stage};
pub use scene::{
    Check, CheckResult, CopyReport, ObjectiveReport, Run, Scene, SceneTests, Sweep, SweepReport, TestReport,
    test_scenes,
};
pub use sim::{
    Argument, Arguments, ArrayType, Batch, Checkpoint, Differentiable, Expression, Kernel, Kernels, Parameter,
    ParameterKind, PendingArray, Procedure, Signature, Simulation, Sparse, Spatial, Split, Timing,
};
/// Makes an [`Element`](trait@Element) of a `#[repr(C)]` struct of elements, or of an enum that has no fields and a
/// `#[repr(u8)]` or the like.
///
/// Its layout is compared with the kernels' whenever an array of it is made or read. To let kernels use it, write
/// `extern struct Name;` or `extern enum Name;` in [`kernels!`], or put [`ElementType::declarations`] among their
/// sources.
///
/// ```
/// use weft::glam::Vec3;
///
/// #[derive(Clone, Copy, weft::Element)]
/// #[repr(C)]
/// struct Grain {
///     position: Vec3,
///     is_wet: bool,
/// }
///
/// let sand = weft::Array::filled([1], Grain { position: Vec3::Y, is_wet: true })?;
/// assert_eq!(sand.to_string(), "[Grain { position: [0, 1, 0], is_wet: true }]");
/// # Ok::<(), weft::Error>(())
/// ```
///
/// Without `#[repr(C)]`, Rust may reorder the fields, so this is refused:
///
/// ```compile_fail
/// #[derive(Clone, Copy, weft::Element)]
/// struct Loose {
///     flag: u8,
///     mass: f64,
/// }
/// ```
pub use weft_macros::Element;
/// [`Kernels`] written inline. Their mistakes are errors of the Rust build, on the token at fault.
///
/// `extern struct Name;` declares a struct of the same crate that derives [`Element`](macro@Element). Each struct in
/// its fields needs such a line too, and field types must be spelt as kernels know them, not through an alias.
/// `extern enum Name;` does the same for an enum, whose discriminants must mean the same in the kernels.
///
/// ```
/// #[derive(Clone, Copy, weft::Element)]
/// #[repr(C)]
/// struct Grain {
///     mass: f32,
/// }
///
/// let kernels: weft::Kernels = weft::kernels! {
///     extern struct Grain;
///
///     #[kernel]
///     fn soak(grain: &mut Array<Grain>) {
///         grain[tid()].mass *= 1.5;
///     }
/// };
/// ```
///
/// ```compile_fail
/// let kernels = weft::kernels! {
///     #[kernel]
///     fn soak(mass: &Array<f32>) {
///         mass[tid()] *= 1.5; // needs `&mut`
///     }
/// };
/// ```
pub use weft_macros::kernels;
#[cfg(feature = "gpu")]
pub use wgpu;
pub use {bevy_ecs, glam, half, num_complex};

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/gradients.md")]
struct GradientsPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/toolkit.md")]
struct ToolkitPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/scaling.md")]
struct ScalingPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/procedures.md")]
struct ProceduresPage;

#[cfg(doctest)]
#[doc = include_str!("../../docs/viewer.md")]
struct ViewerPage;
