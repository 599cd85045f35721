//! A simulation engine.

mod array;
mod device;
mod ecs;
mod error;
mod expr;
mod io;
mod plan;
mod routine;
mod scene;
mod sim;

#[doc(hidden)]
pub use array::Description as __Description;
pub use array::{AnyArray, Array, Element, ElementType, Literal, Matrix, Vector};
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use expr::{Source, Text, Value};
pub use plan::{Op, Stage};
pub use scene::{CheckResult, Run, Scene, SceneTests, TestReport, test_scenes};
pub use sim::{Expression, Kernels, Simulation, Timing};
/// Makes a `#[repr(C)]` struct of elements an [`Element`](trait@Element).
///
/// Its layout is compared with the kernels' whenever an array of it is made or read. To let kernels use it, write
/// `extern struct Name;` in [`kernels!`], or put [`ElementType::declarations`] among their sources.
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
pub use {bevy_ecs, glam, half};
