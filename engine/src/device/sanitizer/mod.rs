//! The portable device's careful mode. It runs one thread at a time, and stops at a data race, a NaN or an infinity.

mod origin;
mod races;
mod thread;

use weft_kernels::Diagnostic;

use self::races::Races;
use self::thread::Thread;
use super::launch::{Launch, Operand, PrintLog};
use crate::array::element_count;
use crate::error::{Error, Result};

pub(super) fn run(launch: &Launch, shape: &[usize], operands: &mut [Operand<'_>], printed: &mut String) -> Result<()> {
    let (kernel, threads) = (&*launch.kernel, element_count(shape)?);
    let refuse = |problem: String| Err(Error::invalid(Diagnostic::error(format!("`{}` {problem}", kernel.name))));
    if let Some(rank) = kernel.rank.filter(|&rank| usize::from(rank) != shape.len()) {
        return refuse(format!("needs a launch of rank {rank}, not one of shape {shape:?}"));
    }
    let mut shapes = Vec::new();
    for (param, &index) in kernel.params.iter().zip(&launch.arguments) {
        let buffer = operands[index].buffer();
        let is_lent = !param.mutable || matches!(operands[index], Operand::Write(_));
        shapes.push(match usize::from(param.rank) {
            _ if buffer.element_size() != param.element.size() || !is_lent => {
                return refuse(format!("cannot take this array as `{}`", param.name));
            }
            0 if buffer.len() == 1 => Vec::new(),
            1 => vec![buffer.len()],
            rank if rank > 0 && rank == buffer.shape().len() => buffer.shape().to_vec(),
            _ => return refuse(format!("is given an array of another rank as `{}`", param.name)),
        });
    }
    let (races, mut log) = (Races::new(kernel, &shapes, threads)?, PrintLog::default());
    let mut thread = Thread::new(launch, shape, shapes, operands, races, &mut log);
    let outcome = (0..threads as u32).try_for_each(|position| thread.run(position));
    log.drain_into(kernel, printed);
    outcome
}

/// A thread as messages name it.
fn thread_name(position: u32, shape: &[usize]) -> String {
    match &crate::array::unravel(position as usize, shape)[..] {
        [] | [_] => format!("thread {position}"),
        index => format!("thread ({})", index.iter().map(usize::to_string).collect::<Vec<_>>().join(", ")),
    }
}
