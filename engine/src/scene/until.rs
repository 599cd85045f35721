//! The warning for a run whose steps end before its `until` is met.

use weft_kernels::Diagnostic;

use crate::array::Buffer;
use crate::error::Result;
use crate::expr::Value;

/// The condition is tested before each step, so the last step may have met it unseen. `at_the_end` is its value then. A
/// fault in it, such as an index past the last step, is no fault of the run.
pub(super) fn is_met(at_the_end: Result<Buffer>) -> bool {
    at_the_end.is_ok_and(|value| value.fetch().is_ok() && value.bytes() == [1])
}

pub(super) fn never_met(condition: &Value, steps: u64) -> Diagnostic {
    let plural = if steps == 1 { "" } else { "s" };
    Diagnostic::warning(format!("the run ended after {steps} step{plural}, before its `until` was met"))
        .at(condition.place())
        .help("raise `steps`, which is the most that a run takes, and 1 by default")
}
