//! The block interpreter: the fallback where there is no LLVM, and the reference for the other devices.
//!
//! A kernel becomes a tree of closures, and each closure does one instruction for a block of threads, in a loop that
//! rustc vectorises. A value that is the same in all of them is computed once.

mod access;
mod arithmetic;
mod control;
mod lower;
mod machine;
mod registers;
mod uniformity;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use weft_kernels::ir::Kernel;

use super::cpu::{Body, Frame, Halt};
use super::launch::PrintLog;
use lower::Code;
use machine::{Block, LANES, Line, Machine};

/// From this length of the last axis, a block stays on one line of the launch, so that its other indices are uniform.
const LONG_LINE: i32 = 64;

thread_local! {
    /// The registers, which a thread keeps from run to run.
    static SCRATCH: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn compile(kernel: &Arc<Kernel>) -> Arc<dyn Body> {
    Arc::new(Interpreter { kernel: kernel.clone(), code: Default::default() })
}

/// Which of the thread's indices differ within a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spread {
    OneThread,
    LastAxis,
    AllAxes,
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
        let height = code.height.min(threads.len().div_ceil(LANES));
        SCRATCH.with_borrow_mut(|scratch| {
            if scratch.len() < code.width * height {
                scratch.resize(code.width * height, Line::default());
            }
            scratch[..code.constants.len()].copy_from_slice(&code.constants);
            let mut machine = Machine::new(scratch, code.width, height, frame, printed);
            let mut first = threads.start;
            while first < threads.end {
                let mut len = (threads.end - first).min((height * LANES) as u32);
                if spread == Spread::LastAxis && rank > 1 {
                    len = len.min(line as u32 - first % line as u32);
                }
                machine.block = Block { first, len };
                machine.set_rows(0..(len as usize).div_ceil(LANES));
                machine.run(&code.steps).map_err(|fault| Halt { fault: *fault, untouched: first + len })?;
                first += len;
            }
            Ok(())
        })
    }
}
