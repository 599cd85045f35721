//! Working with a GPU without waiting for it: stepping, reading back, and using an array in place.

use super::Simulation;
use super::data::location;
use super::state::Return;
use crate::array::{AnyArray, Buffer};
use crate::device::Readback;
use crate::error::Result;
use crate::expr::at;

/// An array as it was when [`Simulation::read_later`] was called, which may still be on its way from a GPU.
pub struct PendingArray {
    array: Buffer,
    /// The readback that will fill it, if it is not complete.
    readback: Option<Readback>,
}

impl PendingArray {
    /// Whether [`PendingArray::wait`] would return at once. This never waits.
    pub fn is_ready(&self) -> bool {
        self.readback.as_ref().is_none_or(Readback::has_arrived)
    }

    /// Waits for the array, and returns it. If an earlier step faulted, this returns that fault instead.
    pub fn wait(mut self) -> Result<AnyArray> {
        if let Some(readback) = self.readback {
            readback.finish(self.array.bytes_mut())?;
        }
        Ok(AnyArray(self.array))
    }
}

impl Simulation {
    /// Like [`Simulation::step`], but returns as soon as the steps have been submitted to a GPU. On other devices, and
    /// on shards, the two are the same.
    ///
    /// A fault in these steps is returned by [`Simulation::poll`] or by any later call that waits. At the latest, it is
    /// returned by the 16th later call of this method, which waits rather than let more work queue up. `step(0)` waits
    /// for all submitted steps. Steps still wait where the host needs a result, as for [`Simulation::stop_when`].
    ///
    /// ```
    /// use weft::{Array, Device, Kernels, Op, Simulation, Stage};
    ///
    /// let mut tank = Simulation::new(&Device::cpu(), &Kernels::from_sources([])?);
    /// tank.insert("tank", "level", Array::<f32>::zeros([1])?)?;
    /// tank.add(Stage::Step, Op::set("level", "level + 1.0"));
    /// tank.submit_steps(2)?;
    /// let level = tank.read_later("level")?;
    /// tank.submit_steps(5)?;
    /// assert_eq!(level.wait()?.as_slice::<f32>()?, [2.0]);
    /// # Ok::<(), weft::Error>(())
    /// ```
    pub fn submit_steps(&mut self, count: u64) -> Result<u64> {
        self.take_steps(count, Return::OnceSubmitted)
    }

    /// Whether every submitted step has finished, without waiting for any. Once one has faulted, this is an error.
    pub fn poll(&self) -> Result<bool> {
        self.refuse_after_fault()?;
        self.state.devices.poll()
    }

    /// Requests a copy of an array or a parameter as it will be after the steps submitted so far, without waiting for
    /// them.
    pub fn read_later(&self, name: &str) -> Result<PendingArray> {
        self.refuse_after_fault()?;
        let array = &self.array(name)?.0;
        array.refuse_part().map_err(|error| at(error, &location(name)))?;
        let readback = self.state.devices.start_readback(array)?;
        let array = match readback {
            Some(_) => Buffer::zero_bytes(array.ty().clone(), array.shape())?,
            None => array.try_clone()?,
        };
        Ok(PendingArray { array, readback })
    }

    /// The buffer that holds an array, on the device that was given to [`Device::from_wgpu`](crate::Device::from_wgpu).
    /// This does not wait, and uploads the array only if the host has changed it.
    ///
    /// The buffer starts with the bytes that [`AnyArray::as_bytes`] returns, and may be longer. Commands may read it as
    /// a storage, vertex or index buffer, or copy from it. They see the steps submitted so far, provided that they
    /// reach the queue before the simulation next changes. A swap or a resize moves the array to another buffer, so
    /// call this again each time.
    #[cfg(feature = "gpu")]
    pub fn wgpu_buffer(&self, name: &str) -> Result<wgpu::Buffer> {
        self.refuse_after_fault()?;
        let array = &self.array(name)?.0;
        let buffer = array.refuse_part().and_then(|()| self.device().wgpu_buffer(array, name));
        buffer.map_err(|error| at(error, &location(name)))
    }
}
