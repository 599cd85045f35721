//! A download from the GPU to the host. The status's header comes first, and says whether the rest is valid.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, TryRecvError};

use weft_kernels::emit::wgsl::status::{HEADER_SIZE, Header};
use wgpu::{BufferUsages, PollType};

use super::{Context, context, lock};
use crate::error::Result;

pub(super) struct Download {
    staging: wgpu::Buffer,
    size: u64,
    submission: wgpu::SubmissionIndex,
    /// The count of completed dispatches that the header must hold.
    sealed: u32,
    /// wgpu drops its sender once the buffer is mapped, or cannot be. Any thread that polls the device may do that.
    mapping: Mutex<Receiver<Infallible>>,
}

/// A buffer for the header and that many bytes.
pub(super) fn staging_buffer(context: &Context, bytes: usize) -> Result<wgpu::Buffer> {
    context.buffer("results", HEADER_SIZE + bytes.next_multiple_of(8), BufferUsages::MAP_READ | BufferUsages::COPY_DST)
}

/// The whole words that hold `len` bytes from `start`.
pub(super) fn padded(start: usize, len: usize) -> Range<usize> {
    start..start + len.next_multiple_of(4)
}

impl Download {
    /// `submission` fills the first `size` bytes of `staging`.
    pub fn start(
        context: &Context,
        staging: wgpu::Buffer,
        size: u64,
        submission: wgpu::SubmissionIndex,
        sealed: u32,
    ) -> Result<Download> {
        let (sender, mapping) = mpsc::channel();
        let size = size.next_multiple_of(8);
        let map = || staging.map_async(wgpu::MapMode::Read, ..size, move |_| drop(sender));
        context.attempt(|| "finish its work".into(), map)?;
        Ok(Download { staging, size, submission, sealed, mapping: Mutex::new(mapping) })
    }

    /// Whether `finish` would return at once, as it does if the device is lost.
    pub fn has_arrived(&self, context: &Context) -> bool {
        let is_mapped = || matches!(lock(&self.mapping).try_recv(), Err(TryRecvError::Disconnected));
        let is_lost = || {
            let polled = context.attempt(|| "finish its work".into(), || context.device.poll(PollType::Poll));
            !matches!(polled, Ok(Ok(_)))
        };
        is_mapped() || is_lost() || is_mapped()
    }

    /// Waits for the download, and fills `bytes` with what follows the header.
    pub fn finish(self, context: &Context, bytes: &mut [u8]) -> Result<Header> {
        let header = context.attempt(
            || "finish its work".into(),
            || {
                context.device.poll(PollType::Wait { submission_index: Some(self.submission), timeout: None }).ok()?;
                _ = lock(&self.mapping).recv();
                let view = self.staging.get_mapped_range(..self.size).ok()?;
                bytes.copy_from_slice(&view[HEADER_SIZE..][..bytes.len()]);
                let header = Header::read(&view);
                drop(view);
                self.staging.unmap();
                Some(header)
            },
        )?;
        let header = header.ok_or_else(|| context::lost("it returned no results"))?;
        if header.completed != self.sealed {
            let missing = self.sealed.wrapping_sub(header.completed);
            return Err(context::lost(&format!(
                "its driver dropped work, and the last {missing} dispatches are in doubt"
            )));
        }
        Ok(header)
    }
}
