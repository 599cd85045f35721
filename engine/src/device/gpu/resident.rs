//! The copy of an array on the GPU.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weft_kernels::Diagnostic;
use wgpu::BufferUsages;

use super::{Stream, adapter, device_error};
use crate::array::{Buffer, Newest, Remote};
use crate::error::Result;

pub(super) struct Resident {
    stream: Arc<Stream>,
    pub buffer: wgpu::Buffer,
    /// The last batch of commands that uses it.
    pub batch: AtomicU64,
}

impl Remote for Resident {
    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        self.stream.download(&self.buffer, bytes)
    }

    fn read_ranges(&self, ranges: &[Range<usize>], bytes: &mut [u8]) -> Result<()> {
        self.stream.download_ranges(&self.buffer, ranges, bytes)
    }

    fn write_ranges(&self, ranges: &[Range<usize>], bytes: &[u8]) -> Result<()> {
        self.stream.upload_ranges(&self.buffer, self.batch.load(Relaxed), ranges, bytes)
    }
}

impl Resident {
    /// The copy that an array has on this stream, whether or not it is up to date.
    pub fn find(stream: &Arc<Stream>, array: &Buffer) -> Option<Arc<Resident>> {
        let copy: Arc<dyn Any + Send + Sync> = array.remote()?;
        copy.downcast::<Resident>().ok().filter(|copy| Arc::ptr_eq(&copy.stream, stream))
    }

    /// The same, made and brought up to date if need be.
    pub fn of(stream: &Arc<Stream>, array: &Buffer, name: impl Fn() -> String) -> Result<Arc<Resident>> {
        let resident = match Resident::find(stream, array) {
            Some(resident) if matches!(array.newest(), Newest::Remote | Newest::Both) => return Ok(resident),
            Some(resident) => resident,
            None => Resident::new(stream, array.len() * array.element_size(), &name())?,
        };
        if array.newest() != Newest::Zeros {
            array.fetch()?;
            stream.upload(&resident.buffer, resident.batch.load(Relaxed), array.bytes())?;
        }
        array.set_remote(resident.clone());
        Ok(resident)
    }

    pub fn new(stream: &Arc<Stream>, size: usize, name: &str) -> Result<Arc<Resident>> {
        let most = adapter::max_array_size(&stream.context.limits);
        if size as u64 > most {
            let message = format!("{name} takes {size} bytes, past this GPU's binding limit of {most}");
            let help = "split it between entities, or give the entries that use it `device = \"cpu\"`";
            return Err(device_error(Diagnostic::error(message).help(help)));
        }
        // No binding may be empty.
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let buffer = stream.context.buffer(name, size.max(1).next_multiple_of(16), usage)?;
        Ok(Arc::new(Resident { stream: stream.clone(), buffer, batch: AtomicU64::new(0) }))
    }
}
