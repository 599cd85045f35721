//! Loads a kernel's object file into this process.
//!
//! A kernel is one function and its constants, so linking it takes a few kinds of relocation. Doing that here gives one
//! path for every system and every source of LLVM, and generated code can call only what `runtime` supplies.
#![expect(unsafe_code, reason = "flushes the instruction cache")]

mod abi;
mod link;
mod relocation;
mod runtime;

use memmap2::{Mmap, MmapMut};

pub(super) use self::abi::kernel_abi;
pub(super) use self::link::{Image, link};
pub(super) use self::runtime::address_of;

/// A compiled function, which is unloaded when this is dropped.
pub(super) struct Code {
    memory: Mmap,
    entry: usize,
}

impl Code {
    /// The memory is never writable and executable at once, which Apple silicon and hardened Linux systems forbid.
    pub fn load(object: &[u8]) -> Result<Code, String> {
        let Image { bytes, entry } = link(object, &address_of)?;
        let refused = |error| format!("the system gives no executable memory: {error}");
        let mut memory = MmapMut::map_anon(bytes.len()).map_err(refused)?;
        memory.copy_from_slice(&bytes);
        let memory = memory.make_exec().map_err(refused)?;
        let range = memory.as_ptr_range();
        // SAFETY: the range is mapped and readable.
        if !unsafe { clear_cache::clear_cache(range.start, range.end) } {
            return Err("the instruction cache could not be flushed".into());
        }
        Ok(Code { memory, entry })
    }

    /// The start of the function `@kernel`.
    #[inline]
    pub fn entry(&self) -> *const u8 {
        self.memory.as_ptr().wrapping_add(self.entry)
    }
}
