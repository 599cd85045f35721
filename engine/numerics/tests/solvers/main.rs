//! Multigrid and the direct solves, on matrices whose products are taken in plain Rust.

mod direct;
mod multigrid;
mod problems;

use weft_numerics::Threads;

/// Runs tasks in order, on the calling thread.
struct OneThread;

impl Threads for OneThread {
    fn run(&self, tasks: usize, work: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(work);
    }
}
