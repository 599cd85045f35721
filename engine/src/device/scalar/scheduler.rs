//! Starts threads in order, and resumes the waiting ones in rounds until all have ended.

use super::thread::{Evaluator, Outcome, Thread};
use crate::error::Result;

/// How many threads may be waiting before the earlier ones are resumed. It doubles whenever a round ends none of them.
const FIRST_CAPACITY: usize = 64;
/// The memory limit for waiting threads.
const MOST_BYTES: usize = 1 << 30;

pub(super) fn run(evaluator: &mut Evaluator<'_, '_>, threads: u32) -> Result<()> {
    let most = (MOST_BYTES / evaluator.thread.bytes()).max(FIRST_CAPACITY);
    let mut capacity = FIRST_CAPACITY;
    let mut unstarted = 0..threads;
    let mut waiting: Vec<Thread> = Vec::new();
    loop {
        while waiting.len() < capacity
            && let Some(position) = unstarted.next()
        {
            if evaluator.start(position)? == Outcome::Waits {
                waiting.push(evaluator.thread.clone());
            }
        }
        if waiting.is_empty() {
            return Ok(());
        }

        // Alternating the direction of the rounds quickly resolves a chain of waiting threads in either direction.
        evaluator.has_changed = false;
        let before = waiting.len();
        for thread in std::mem::take(&mut waiting).into_iter().rev() {
            evaluator.thread = thread;
            if evaluator.resume()? == Outcome::Waits {
                waiting.push(evaluator.thread.clone());
            }
        }
        if waiting.len() < before {
            continue;
        }
        if !unstarted.is_empty() && capacity < most {
            capacity = most.min(2 * capacity);
        } else if !evaluator.has_changed {
            evaluator.thread = waiting.into_iter().min_by_key(|thread| thread.position).expect("some thread waits");
            return Err(evaluator.deadlock((!unstarted.is_empty()).then_some(most)));
        }
    }
}
