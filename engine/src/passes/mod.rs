//! Passes over the program IR. Each has a file, and `PASSES` lists them in order.

pub(crate) mod block_in_time;
mod divergence;
pub(crate) mod fuse;
mod liveness;
pub(crate) mod lockstep;
pub(crate) mod protect_borrowed;
pub(crate) mod reuse_buffers;
pub(crate) mod shard;
pub(crate) mod simplify;

use crate::device::Device;
use crate::error::Result;
use crate::program::Program;

pub(crate) struct Pass {
    pub name: &'static str,
    run: fn(&mut Program, &Device) -> Result<()>,
}

pub(crate) const PASSES: [Pass; 6] = [
    Pass { name: "protect-borrowed", run: protect_borrowed::run },
    Pass { name: "simplify", run: simplify::run },
    Pass { name: "fuse", run: fuse::run },
    // For a batch, `lockstep` runs here.
    Pass { name: "shard", run: shard::run },
    Pass { name: "reuse-buffers", run: reuse_buffers::run },
    Pass { name: "block-in-time", run: block_in_time::run },
];

/// The number of passes that come before `lockstep`.
pub(crate) const BEFORE_LOCKSTEP: usize = 3;

pub(crate) fn apply(passes: &[Pass], program: &mut Program, device: &Device) -> Result<()> {
    debug_assert_eq!(program.validate(), Ok(()), "before the passes:\n{program}");
    for pass in passes {
        (pass.run)(program, device)?;
        debug_assert_eq!(program.validate(), Ok(()), "after `{}`:\n{program}", pass.name);
    }
    Ok(())
}
