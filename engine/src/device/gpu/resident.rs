//! The copy of an array on the GPU.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use weft_kernels::Diagnostic;
use weft_kernels::emit::wgsl::LARGEST_BOUND_VALUE;
use wgpu::BufferUsages;

use super::control::Operation;
use super::{Stream, adapter, device_error};
use crate::array::{Buffer, Newest, Remote};
use crate::device::MOST_STORED;
use crate::error::Result;

pub(super) struct Resident {
    stream: Arc<Stream>,
    pub buffer: wgpu::Buffer,
    /// The last submission that uses it.
    pub last_use: AtomicU64,
    /// Its bind group for the control shader.
    bindings: OnceLock<wgpu::BindGroup>,
}

impl Remote for Resident {
    fn read(&self, bytes: &mut [u8]) -> Result<()> {
        self.stream.download(&self.buffer, bytes)
    }

    fn read_ranges(&self, ranges: &[Range<usize>], bytes: &mut [u8]) -> Result<()> {
        self.stream.download_ranges(&self.buffer, ranges, bytes)
    }

    fn write_ranges(&self, ranges: &[Range<usize>], bytes: &[u8]) -> Result<()> {
        self.stream.upload_ranges(&self.buffer, self.last_use.load(Relaxed), ranges, bytes)
    }

    fn capacity(&self) -> usize {
        self.buffer.size() as usize
    }
}

impl Resident {
    /// The copy that an array has on this stream, whether or not it is up to date.
    pub fn find(stream: &Arc<Stream>, array: &Buffer) -> Option<Arc<Resident>> {
        let copy: Arc<dyn Any + Send + Sync> = array.remote()?;
        copy.downcast::<Resident>().ok().filter(|copy| Arc::ptr_eq(&copy.stream, stream))
    }

    /// Like `find`, but creates the copy and brings it up to date if necessary.
    pub fn of(stream: &Arc<Stream>, array: &Buffer, name: impl Fn() -> String) -> Result<Arc<Resident>> {
        let resident = match Resident::find(stream, array) {
            Some(resident) if matches!(array.newest(), Newest::Remote | Newest::Both) => return Ok(resident),
            Some(resident) => resident,
            None => {
                // Give it the same capacity as the host's copy, as far as a binding allows.
                let room = array.capacity().min(adapter::max_array_size(&stream.context.limits) as usize);
                Resident::new(stream, room.max(array.len().max(1) * array.element_size()), &name())?
            }
        };
        if array.newest() != Newest::Zeros {
            array.fetch()?;
            resident.upload(array.bytes())?;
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
        // An application may draw from it.
        let usage = usage | BufferUsages::VERTEX | BufferUsages::INDEX;
        let usage = if size <= LARGEST_BOUND_VALUE { usage | BufferUsages::UNIFORM } else { usage };
        let buffer = stream.context.buffer(name, size.max(1).next_multiple_of(16), usage)?;
        Ok(Arc::new(Resident {
            stream: stream.clone(),
            buffer,
            last_use: AtomicU64::new(0),
            bindings: OnceLock::new(),
        }))
    }

    /// Uploads the bytes. If unsubmitted commands use the buffer, a small upload is recorded among them, since they
    /// would otherwise have to be submitted first.
    fn upload(&self, bytes: &[u8]) -> Result<()> {
        let last_use = self.last_use.load(Relaxed);
        let joins_commands = self.stream.with(|state| {
            let joins_commands = last_use == state.submission && bytes.len() <= MOST_STORED;
            state.traffic.bytes_to_device += if joins_commands { bytes.len() as u64 } else { 0 };
            Ok(joins_commands)
        })?;
        if joins_commands {
            self.control(Operation::Write(bytes))
        } else {
            self.stream.upload(&self.buffer, last_use, bytes)
        }
    }

    /// Records an operation of the control shader on this buffer.
    pub fn control(&self, operation: Operation<'_>) -> Result<()> {
        self.stream.with(|state| {
            let bindings = match self.bindings.get() {
                Some(bindings) => bindings,
                None => state.bind_control(&[&self.buffer]).map(|new| self.bindings.get_or_init(|| new))?,
            };
            state.control(operation, Some(bindings.clone()))?;
            self.last_use.store(state.submission, Relaxed);
            Ok(())
        })
    }
}
