//! One kernel, launched directly on the caller's own memory.

use std::sync::{Arc, Mutex, PoisonError};

use bevy_ecs::query::{ArchetypeFilter, ContiguousQueryData};
use bevy_ecs::system::Query;

use super::Kernels;
use super::arguments::Arguments;
use super::launcher::{Definition, Launcher};
use super::query::Components;
use crate::console::Console;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::expr::{Text, invalid, with_help};

/// A kernel to launch outside any simulation, with arguments in the order of its parameters.
///
/// It is compiled at its first launch with each combination of argument types, so keep it between launches. Cloning is
/// cheap: clones share their compiled code, and may launch on different threads at once. A clone starts with the
/// original's settings, and changing them affects only that clone.
///
/// ```
/// use weft::{Device, kernels};
///
/// let kernels = kernels! {
///     #[kernel]
///     fn add_scaled(y: &mut Array<f32>, x: &Array<f32>, scale: f32) { y[tid()] += scale * x[tid()]; }
/// };
/// let mut add_scaled = kernels.kernel("add_scaled", &Device::cpu())?;
/// let x = vec![1.0_f32, 2.0];
/// let mut y = vec![0.0_f32; 2];
/// add_scaled.launch((&mut y, &x, 10.0))?;
/// add_scaled.launch((&mut y, &x, 0.5))?;
/// assert_eq!(y, [10.5, 21.0]);
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    shared: Arc<Shared>,
    fast_math: bool,
    /// There are two consoles so that a clone can replace one sink and keep sharing the other.
    prints: Console,
    warnings: Console,
}

struct Shared {
    definition: Arc<Definition>,
    device: Device,
    /// A pool of launchers. A launch takes one and puts it back, so there are as many as have ever run at once.
    idle: Mutex<Vec<(Launcher, Components)>>,
}

impl Kernels {
    /// The kernel that a name such as `drift` or `fill::<Vec3>` stands for, to launch on that device.
    pub fn kernel(&self, name: impl Into<Text>, device: &Device) -> Result<Kernel> {
        let name = name.into();
        let templates = self.compiler.program.kernels(&name.0).map_err(Error::invalid)?;
        let definition = Arc::new(Definition { kernels: self.clone(), location: name.location(), name, templates });
        Ok(Kernel {
            shared: Arc::new(Shared { definition, device: device.clone(), idle: Mutex::default() }),
            fast_math: false,
            prints: Console::default(),
            warnings: Console::default(),
        })
    }
}

impl Kernel {
    /// Sets whether later launches may fuse and reorder float operations, as a scene's `fast_math` does.
    pub fn set_fast_math(&mut self, fast_math: bool) {
        self.fast_math = fast_math;
    }

    /// Sends what a launch prints to `sink`, in whole lines, instead of standard output.
    pub fn on_print(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        self.prints = Console::default();
        self.prints.sinks().print = Box::new(sink);
    }

    /// Sends each warning to `sink` instead of standard error.
    pub fn on_warning(&mut self, sink: impl FnMut(&str) + Send + 'static) {
        self.warnings = Console::default();
        self.warnings.sinks().warn = Box::new(sink);
    }

    /// Launches it over the shape of its first array, and waits for it to finish. With no array, it has a thread for
    /// each row of its first sparse matrix, or else a single thread.
    pub fn launch<'a>(&mut self, arguments: impl Into<Arguments<'a>>) -> Result<()> {
        let mut arguments = arguments.into().supply()?;
        self.with_launcher(|launcher, _| launcher.launch(None, &mut arguments))
    }

    /// Launches it over a shape of 1 to 4 axes.
    pub fn launch_over<'a>(&mut self, shape: impl AsRef<[usize]>, arguments: impl Into<Arguments<'a>>) -> Result<()> {
        let mut arguments = arguments.into().supply()?;
        self.with_launcher(|launcher, _| launcher.launch(Some(shape.as_ref()), &mut arguments))
    }

    /// Runs it in place over an application's own components, with a thread for each entity of the query.
    ///
    /// The query's components are its first arguments, and `rest` are the others. A component with one field, such as
    /// `Position(Vec3)`, is seen as that field unless the kernels declare the struct. A component is marked as changed
    /// only for the entities whose thread writes it, as with a `Mut`.
    ///
    /// A thread sees only its own table of the query. So the kernel may access these arrays only at `tid()`, and may
    /// use `tid()` for nothing else. Any other kernel would see one archetype and miss the rest, so it is rejected.
    pub fn launch_each<'a, 's, D: ContiguousQueryData, F: ArchetypeFilter>(
        &mut self,
        query: &'a mut Query<'_, 's, D, F>,
        rest: impl Into<Arguments<'a>>,
    ) -> Result<()>
    where
        D::Contiguous<'a, 's>: Into<Arguments<'a>>,
    {
        let tables = query.contiguous_iter_mut().map_err(|_| {
            let error = invalid("a kernel needs components that lie side by side", &self.shared.definition.location);
            with_help(error, "keep components that are stored in sparse sets out of the query and its filter")
        })?;
        self.launch_tables(tables, rest)
    }

    /// Like [`Kernel::launch_each`], but over tables that you choose. Each is a tuple of columns, such as an item of
    /// `Query::contiguous_iter_mut`, or a slice of one.
    pub fn launch_tables<'a>(
        &mut self,
        tables: impl IntoIterator<Item = impl Into<Arguments<'a>>>,
        rest: impl Into<Arguments<'a>>,
    ) -> Result<()> {
        let tables = tables.into_iter().map(Into::into);
        let rest = rest.into().supply()?;
        self.with_launcher(|launcher, components| launcher.launch_each(components, tables, rest))
    }

    fn with_launcher(&self, launch: impl FnOnce(&mut Launcher, &mut Components) -> Result<()>) -> Result<()> {
        let Shared { definition, device, idle } = &*self.shared;
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        let taken = idle().pop();
        let (mut launcher, mut components) =
            taken.unwrap_or_else(|| (Launcher::new(definition, device), Components::default()));
        launcher.fast_math = self.fast_math;
        let outcome = launch(&mut launcher, &mut components);
        launcher.warnings.drain(..).for_each(|warning| self.warnings.sinks().warn_once(&warning));
        self.prints.print(&launcher.printed);
        launcher.printed.clear();
        idle().push((launcher, components));
        outcome
    }
}
