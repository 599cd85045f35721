//! Parsed kernel files.

use std::path::Path;
use std::sync::Arc;

use weft_kernels::Program;

use crate::array::ElementType;
use crate::error::{Error, Result};
use crate::expr::{Compiler, Source, Text};
use crate::io::Files;

/// Kernels, with their helper functions, constants and structs. Cloning is cheap.
///
/// [`kernels!`](crate::kernels) checks them when the program is built. [`Kernels::parse`] and [`Kernels::load`] read them at
/// run time.
///
/// ```
/// use weft::{Device, Kernels};
///
/// let kernels = Kernels::parse("squares.rs", "
///     fn square(x: i32) -> i32 { x * x }
///
///     #[kernel]
///     fn fill(squares: &mut Array<i32>) { squares[tid()] = square(tid()); }
/// ")?;
/// let mut squares = vec![0; 4];
/// kernels.kernel("fill", &Device::cpu())?.launch(&mut squares)?;
/// assert_eq!(squares, [0, 1, 4, 9]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernels {
    pub(super) compiler: Arc<Compiler>,
}

impl Kernels {
    /// Parses and checks kernel text. Messages show `name` as its path.
    pub fn parse(name: &str, text: &str) -> Result<Kernels> {
        Kernels::from_sources([Source::new(name, text)])
    }

    /// Reads, parses and checks a kernel file, and those that it names with `mod`.
    pub fn load(path: impl AsRef<Path>) -> Result<Kernels> {
        Kernels::from_sources([Source::read(path)?])
    }

    /// Parses and checks any number of sources, which share one root module. With none, there are only the built-ins.
    pub fn from_sources(sources: impl IntoIterator<Item = Source>) -> Result<Kernels> {
        let sources: Vec<_> = sources.into_iter().map(|source| source.0).collect();
        let files = Files::current();
        let program = Program::parse(&sources, &|path| files.read_to_string(path.as_ref())).map_err(Error::invalid)?;
        Ok(Kernels { compiler: Arc::new(Compiler::new(program)) })
    }

    /// The element type that a text such as `Vec3`, `Matrix<f32, 5, 5>`, `Grain` or `String` names.
    pub fn element_type(&self, name: impl Into<Text>) -> Result<ElementType> {
        self.compiler.program.resolve_type(&name.into().0).map(ElementType).map_err(Error::invalid)
    }
}
