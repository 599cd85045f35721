//! The buffers of a run. What is kept for the way back shares them, and a shared one is copied before it is written.

use std::collections::HashMap;
use std::sync::Arc;

use weft_kernels::{Argument, Program, Snippet, Template, Type};

use crate::array::Buffer;
use crate::device::{Device, Launch, Operand, Pass, Role};
use crate::error::{Error, Result};

/// Anything smaller costs less to allocate and to copy on one thread than to look after.
const LARGE_BYTES: usize = 256 << 10;

pub(super) type Snapshot = Vec<Arc<Buffer>>;

pub(super) fn bytes_of(buffer: &Buffer) -> usize {
    buffer.len() * buffer.element_size().max(size_of::<String>() * usize::from(*buffer.ty() == Type::String))
}

/// Makes copies, in memory that was used before where it can: new pages cost more than the copy.
pub(super) struct Pool {
    device: Device,
    copiers: HashMap<Type, Pass>,
    free: Vec<Buffer>,
}

impl Pool {
    pub fn new(device: &Device) -> Pool {
        Pool { device: device.clone(), copiers: HashMap::new(), free: Vec::new() }
    }

    /// Compiles a kernel to copy buffers like this one, if that pays. On a GPU it spares them a visit to the host.
    pub fn expect(&mut self, buffer: &Buffer, program: &Program) -> Result<()> {
        let ty = buffer.ty();
        let pays = bytes_of(buffer) >= LARGE_BYTES && self.device.backend() == "llvm" || self.device.is_gpu();
        if !pays || !ty.is_data() || self.copiers.contains_key(ty) {
            return Ok(());
        }
        let text = "fn copy<_T>(_out: &mut Array<_T>, _in: &Array<_T>) { let _i = std::tid(); _out[_i] = _in[_i]; }";
        let (arguments, types) = ([0, 1].map(|_| Argument::Array(ty.clone(), 1)), std::slice::from_ref(ty));
        let kernel = (program.generated(&Snippet::standalone("<copy>", text), types))
            .and_then(|template| Template::instantiate(&[(&template, &arguments)]))
            .and_then(|(_, instance)| instance.compile(false));
        let launch = Launch { kernel: kernel.map_err(Error::invalid)?, arguments: vec![0, 1], role: Role::Expression };
        self.copiers.insert(ty.clone(), self.device.prepare(&[launch], &[buffer.len()])?);
        Ok(())
    }

    /// Its contents are unspecified.
    pub fn take(&mut self, ty: &Type, shape: &[usize]) -> Result<Buffer> {
        if let Some(position) = self.free.iter().rposition(|buffer| buffer.ty() == ty && buffer.shape() == shape) {
            return Ok(self.free.remove(position));
        }
        // Shapes that no longer occur must not pile up.
        let (buffer, mut dropped) = (Buffer::zeros(ty.clone(), shape)?, 0);
        while self.is_large(&buffer) && dropped < bytes_of(&buffer) && !self.free.is_empty() {
            dropped += bytes_of(&self.free.remove(0));
        }
        Ok(buffer)
    }

    pub fn copy(&mut self, source: &Buffer) -> Result<Buffer> {
        let (mut copy, is_large) = (self.take(source.ty(), source.shape())?, self.is_large(source));
        match self.copiers.get_mut(source.ty()).filter(|_| is_large) {
            Some(pass) => {
                let operands = &mut [Operand::Write(&mut copy), Operand::Read(source)];
                pass.run(&[source.len()], 1, operands, &[None], &mut String::new()).map_err(|fault| fault.error)?;
            }
            None => source.fetch().map(|()| copy.copy_run(0, source, 0..source.len()))?,
        }
        Ok(copy)
    }

    pub fn give_back(&mut self, buffer: Buffer) {
        if self.is_large(&buffer) {
            self.free.push(buffer);
        }
    }

    pub fn release(&mut self, shared: impl IntoIterator<Item = Arc<Buffer>>) {
        shared.into_iter().filter_map(Arc::into_inner).for_each(|buffer| self.give_back(buffer));
    }

    fn is_large(&self, buffer: &Buffer) -> bool {
        bytes_of(buffer) >= LARGE_BYTES || self.device.is_gpu() && buffer.remote().is_some()
    }
}
