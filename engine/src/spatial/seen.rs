//! What a grid or a tree remembers of an input, to tell whether that has changed since the last build.

use weft_kernels::Type;

use crate::array::{Buffer, Newest};
use crate::error::Result;

#[derive(Default)]
pub(super) struct Seen {
    /// The type and the length.
    layout: Option<(Type, usize)>,
    /// The version of its copy on a GPU.
    version: Option<u64>,
    /// `None` after a build on a GPU, unless only the host had the input.
    bytes: Option<Vec<u8>>,
}

impl Seen {
    /// Whether the buffer is sure to be as it was. This never waits for a GPU.
    pub fn matches(&self, buffer: &Buffer) -> bool {
        let has_version = self.version.is_some() && self.version == buffer.version();
        let has_bytes = |bytes: &Vec<u8>| {
            matches!(buffer.newest(), Newest::Zeros | Newest::Host | Newest::Both) && bytes == buffer.bytes()
        };
        self.is_alike(buffer) && (has_version || self.bytes.as_ref().is_some_and(has_bytes))
    }

    /// Whether it has the same type and length.
    pub fn is_alike(&self, buffer: &Buffer) -> bool {
        self.layout.as_ref().is_some_and(|(ty, len)| ty == buffer.ty() && *len == buffer.len())
    }

    pub fn forget_contents(&mut self) {
        self.version = None;
        self.bytes = None;
    }

    /// Remembers the buffer's bytes if it has changed, and says whether it has.
    pub fn update(&mut self, buffer: &Buffer) -> Result<bool> {
        if self.version.is_none() || self.version != buffer.version() {
            buffer.fetch()?;
        }
        let has_changed = !self.matches(buffer);
        if has_changed {
            buffer.fetch()?;
            self.layout = Some((buffer.ty().clone(), buffer.len()));
            buffer.bytes().clone_into(self.bytes.get_or_insert_default());
        }
        self.version = buffer.version();
        Ok(has_changed)
    }

    /// For an input that a GPU has just built from.
    pub fn of_gpu_input(buffer: &Buffer) -> Seen {
        let version = buffer.version();
        let bytes = version.is_none().then(|| buffer.bytes().to_vec());
        Seen { layout: Some((buffer.ty().clone(), buffer.len())), version, bytes }
    }
}
