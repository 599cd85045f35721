//! The scalar evaluator, which runs one thread at a time, and slowly. It has two uses.
//!
//! - The sanitizer, which stops at a data race, a NaN or an infinity.
//! - Kernels whose threads wait for each other, since only here can a thread be suspended while another runs.

mod origin;
mod races;
mod scheduler;
mod thread;

use weft_kernels::Diagnostic;
use weft_kernels::passes::{WaitingLoop, waiting_loops};

use self::races::Races;
use self::thread::Evaluator;
use super::launch::{Launch, Operand, PrintLog, stacked_dims};
use crate::array::element_count;
use crate::error::{Error, Result};

pub(crate) struct Compiled {
    launch: Launch,
    sanitizes: bool,
    waiting_loops: Vec<WaitingLoop>,
}

impl Compiled {
    /// `None` for a launch that the fast devices can run.
    pub fn if_needed(launch: &Launch, sanitizes: bool) -> Option<Compiled> {
        let waiting_loops = waiting_loops(&launch.kernel);
        (sanitizes || !waiting_loops.is_empty()).then(|| Compiled { launch: launch.clone(), sanitizes, waiting_loops })
    }

    pub fn run(&self, shape: &[usize], operands: &mut [Operand<'_>], printed: &mut String) -> Result<()> {
        let threads = element_count(shape)?;
        let shapes = self.parameter_shapes(shape, operands)?;
        let races = self.sanitizes.then(|| Races::new(&self.launch.kernel, &shapes, threads)).transpose()?;
        let mut log = PrintLog::default();
        let mut evaluator = Evaluator::new(&self.launch, &self.waiting_loops, shape, shapes, operands, races, &mut log);
        let outcome = scheduler::run(&mut evaluator, threads as u32);
        log.drain_into(&self.launch.kernel, printed);
        outcome
    }

    /// The shape that each parameter sees, if the launch and the operands fit the kernel.
    fn parameter_shapes(&self, shape: &[usize], operands: &[Operand<'_>]) -> Result<Vec<Vec<usize>>> {
        let Launch { kernel, arguments, .. } = &self.launch;
        let refusal = |problem: String| Error::invalid(Diagnostic::error(format!("`{}` {problem}", kernel.name)));
        if let Some(rank) = kernel.rank.filter(|&rank| usize::from(rank) != shape.len()) {
            return Err(refusal(format!("needs a launch of rank {rank}, not one of shape {shape:?}")));
        }
        let shapes = kernel.params.iter().zip(arguments).map(|(param, &index)| {
            let buffer = operands[index].buffer();
            let is_lent = !param.mutable || matches!(operands[index], Operand::Write(_));
            match usize::from(param.rank) {
                _ if buffer.element_size() != param.element.size() || !is_lent => {
                    Err(refusal(format!("cannot take this array as `{}`", param.name)))
                }
                0 if buffer.len() == 1 => Ok(Vec::new()),
                1 => Ok(vec![buffer.len()]),
                rank if rank > 0 && rank == buffer.shape().len() => Ok(buffer.shape().to_vec()),
                rank if kernel.is_stacked
                    && let Some(dims) = stacked_dims(rank, buffer.shape()) =>
                {
                    Ok(dims[..rank].to_vec())
                }
                _ => Err(refusal(format!("is given an array of another rank as `{}`", param.name))),
            }
        });
        shapes.collect()
    }
}
