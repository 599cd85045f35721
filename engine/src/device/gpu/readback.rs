//! Asynchronous readback of an array to the host.

use std::sync::Arc;

use super::download::{self, Download};
use super::resident::Resident;
use super::{Stream, context};
use crate::array::{Buffer, Newest};
use crate::error::Result;

pub(crate) struct Readback {
    stream: Arc<Stream>,
    download: Download,
}

impl Readback {
    /// `None` unless the array's current elements are only on this stream.
    pub(super) fn start(stream: &Arc<Stream>, array: &Buffer) -> Result<Option<Readback>> {
        let Some(resident) = Resident::find(stream, array).filter(|_| array.newest() == Newest::Remote) else {
            return Ok(None);
        };
        let len = array.len() * array.element_size();
        let staging = download::staging_buffer(&stream.context, len)?;
        let download = stream.with(|state| {
            state.traffic.bytes_to_host += len as u64;
            state.start_download(staging, Some((&resident.buffer, &[download::padded(0, len)])))
        })?;
        Ok(Some(Readback { stream: stream.clone(), download }))
    }

    pub fn has_arrived(&self) -> bool {
        self.download.has_arrived(&self.stream.context)
    }

    /// Waits for the elements. It is an error if an earlier launch has faulted.
    pub fn finish(self, bytes: &mut [u8]) -> Result<()> {
        if !self.has_arrived() {
            self.stream.count_wait();
        }
        if self.download.finish(&self.stream.context, bytes)?.failed == 0 {
            return Ok(());
        }
        // The stream has the launch's site, and may have found the fault already.
        let found = self.stream.wait().err();
        Err(self.stream.late_fault().or(found).unwrap_or_else(|| context::lost("it skipped launches")))
    }
}
