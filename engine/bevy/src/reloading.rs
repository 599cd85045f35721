//! One kernel, as the asset that it comes from is edited.

use bevy_ecs::error::{BevyError, Result};
use bevy_ecs::query::QueryFilter;
use bevy_ecs::system::Query;
use weft::{Arguments, ErrorKind, Kernel};

use crate::assets::WeftKernels;
use crate::device::WeftDevice;
use crate::kernel_query::{self, KernelQuery};
use crate::report::log_warning;

#[derive(Default)]
pub struct ReloadingKernel {
    /// The version of the asset that was last looked at.
    seen: Option<WeftKernels>,
    current: Option<Kernel>,
    /// Kept until `current` has run, since only a launch shows whether its parameters fit the arguments.
    earlier: Option<Kernel>,
}

impl ReloadingKernel {
    /// Takes up a new version. One that has a mistake is passed over, and `report_kernel_mistakes` reports that.
    pub fn follow(&mut self, asset: Option<&WeftKernels>, name: &str, device: &WeftDevice) -> Result {
        let is_new = |asset: &&WeftKernels| !self.seen.as_ref().is_some_and(|seen| seen.is_same_version(asset));
        let Some(asset) = asset.filter(is_new) else { return Ok(()) };
        self.seen = Some(asset.clone());
        let Ok(kernels) = asset.get() else { return Ok(()) };
        let mut kernel = kernels.kernel(name, &device.for_components()).map_err(BevyError::error)?;
        kernel.on_warning(log_warning);
        let replaced = self.current.replace(kernel);
        self.earlier = self.earlier.take().or(replaced);
        Ok(())
    }

    /// Returns whether there was a kernel to launch.
    pub fn launch(&mut self, arguments: Arguments<'_>) -> Result<bool> {
        self.run(true, |kernel| kernel.launch(arguments))
    }

    pub fn launch_each<D: KernelQuery, F: QueryFilter>(
        &mut self,
        query: &mut Query<D, F>,
        rest: Arguments<'_>,
    ) -> Result<bool> {
        // A launch over no entities compiles nothing.
        let is_a_trial = self.earlier.is_some() && !query.is_empty();
        self.run(is_a_trial, |kernel| kernel_query::launch_each(kernel, query, rest))
    }

    fn run(&mut self, is_a_trial: bool, launch: impl FnOnce(&mut Kernel) -> weft::Result<()>) -> Result<bool> {
        let Some(kernel) = &mut self.current else { return Ok(false) };
        let outcome = launch(kernel);
        if let Some(earlier) = self.earlier.take_if(|_| is_a_trial)
            && outcome.as_ref().is_err_and(|error| error.kind() != ErrorKind::Fault)
        {
            self.current = Some(earlier);
        }
        outcome.map(|()| true).map_err(BevyError::error)
    }
}
