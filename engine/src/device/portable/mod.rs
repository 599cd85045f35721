//! The block interpreter: the fallback where there is no LLVM, and the reference for the other devices.
//!
//! A kernel becomes a tree of closures, called handlers. Each executes one instruction for a block of
//! threads, in a loop that rustc vectorises. A value that is the same in all the threads is computed once, and an index
//! is computed as a few linear `runs`.

mod access;
mod address;
mod arithmetic;
mod borrowing;
mod bounds;
mod control;
mod inputs;
mod interleave;
mod linear;
mod locals;
mod lower;
mod machine;
mod mask;
mod registers;
mod runs;
mod scalar_access;
#[cfg(test)]
mod tests;
mod uniformity;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use weft_kernels::ir::Kernel;

use super::cpu::{Body, Frame, Halt};
use super::launch::PrintLog;
use lower::Code;
use machine::{Block, LANES, MOST_ROWS, Machine, Mask, Scratch};
use uniformity::Spread;

/// From this length of the last axis, a block stays on one line of the launch, so that its other indices are uniform.
const LONG_LINE: i32 = 64;

thread_local! {
    static SCRATCH: RefCell<Scratch> = const { RefCell::new(Scratch::EMPTY) };
}

pub(super) fn compile(kernel: &Arc<Kernel>) -> Arc<dyn Body> {
    Arc::new(Interpreter { kernel: kernel.clone(), code: Default::default() })
}

struct Interpreter {
    kernel: Arc<Kernel>,
    /// For each `Spread`, made when a launch first needs it.
    code: [OnceLock<Code>; 3],
}

impl Interpreter {
    fn interpret(&self, frame: Frame<'_>, threads: Range<u32>, printed: &mut PrintLog) -> Result<(), Halt> {
        let rank = usize::from(self.kernel.rank.unwrap_or(1));
        let line = frame.shape[rank - 1];
        let spread = match threads.len() {
            0 => return Ok(()),
            1 => Spread::OneThread,
            _ if rank == 1 || line >= LONG_LINE => Spread::LastAxis,
            _ => Spread::AllAxes,
        };
        let code = self.code[spread as usize].get_or_init(|| lower::lower(&self.kernel, spread));
        let height = code.layout.height.min(threads.len().div_ceil(LANES));
        SCRATCH.with_borrow_mut(|scratch| {
            let mut machine = Machine::new(scratch, code.layout, height, &code.constants, frame, printed);
            let mut first = threads.start;
            machine.run(&code.prologue).expect("what is the same for the whole launch cannot fault");
            while first < threads.end {
                let block = block_at(first, &frame.shape[..rank]);
                let mut len = (threads.end - first).min((height * LANES) as u32);
                if spread == Spread::LastAxis && rank > 1 {
                    len = len.min(line as u32 - block.index[rank - 1]);
                }
                machine.block = block;
                machine.mask = Mask::dense(0..len as usize);
                machine.run(&code.handlers).map_err(|fault| Halt { fault: *fault, untouched: first + len })?;
                first += len;
            }
            Ok(())
        })
    }
}

/// The only way to run an `Interpreter`, and so a `Machine`. What `Memory` relies on is guaranteed by the caller of
/// this.
#[expect(unsafe_code, reason = "the caller promises what `Machine` needs to share arrays between threads")]
impl Body for Interpreter {
    fn least_threads(&self) -> u32 {
        (MOST_ROWS * LANES / 2) as u32
    }

    unsafe fn run(&self, frame: Frame<'_>, threads: Range<u32>, printed: &mut PrintLog) -> Result<(), Halt> {
        self.interpret(frame, threads, printed)
    }
}

#[inline]
fn block_at(first: u32, shape: &[i32]) -> Block {
    let mut index = [first, 0, 0, 0];
    for axis in (1..shape.len()).rev() {
        index[axis] = index[0] % shape[axis] as u32;
        index[0] /= shape[axis] as u32;
    }
    Block { first, index }
}
