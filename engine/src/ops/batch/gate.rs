//! Gates: the points at which each copy enters or leaves a divergent loop.

use weft_kernels::Scalar;

use super::layers::{assign, integer, is_true, running};
use super::rules::lockstep_rules;
use crate::array::Buffer;
use crate::error::{Error, Result};
use crate::program::{Context, Effect, Loop, Operation, Rules};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum GatePoint {
    Entry,
    BeforeIteration,
    AfterIteration,
}

/// The inputs are the loop's limit, its counter, and either the outer mask (at the entry) or the gate's test, if it has
/// one. The outputs are the loop's mask, and a value that keeps the loop going while any copy is active: its limit, its
/// `while` or its `until`.
pub(crate) struct Gate {
    point: GatePoint,
    /// Whether `while` is tested once more when the limit is reached.
    asks_again: bool,
    is_fault_to_run_out: bool,
}

impl Gate {
    pub fn new(point: GatePoint, of: &Loop) -> Gate {
        let must_end = !of.may_run_out;
        Gate {
            point,
            asks_again: of.while_true.is_some() && must_end,
            is_fault_to_run_out: of.tests().next().is_some() && must_end,
        }
    }

    /// Whether a copy stays active. `test` is the value of the condition here, if there is one.
    fn admits(&self, limit: i64, counter: i64, test: Option<bool>) -> Result<bool> {
        let (done, is_met) = match self.point {
            GatePoint::Entry if limit < 0 => return Err(Error::invalid(Loop::negative(limit))),
            GatePoint::Entry => (0, false),
            GatePoint::BeforeIteration => (counter, test == Some(false)),
            GatePoint::AfterIteration => (counter + 1, test == Some(true)),
        };
        let is_spent = done >= limit && (self.point == GatePoint::BeforeIteration || !self.asks_again);
        if is_spent && !is_met && self.is_fault_to_run_out {
            return Err(Error::invalid(Loop::ran_out(limit)));
        }
        Ok(!is_met && !is_spent)
    }
}

impl Operation for Gate {
    fn name(&self) -> String {
        format!("gate[{:?}]", self.point)
    }

    fn rules(&self) -> Rules<'_> {
        lockstep_rules(Effect::MayFault)
    }

    fn run(&self, inputs: &[&Buffer], outputs: &mut [&mut Buffer], _: &mut Context) -> Result<()> {
        let (arriving, test) =
            if self.point == GatePoint::Entry { (inputs[2], None) } else { (&*outputs[0], inputs.get(2)) };
        let mut admitted = vec![0; arriving.len()];
        for copy in running(arriving) {
            let test = test.map(|test| is_true(test, copy));
            let admits = self.admits(integer(inputs[0], copy), integer(inputs[1], copy), test);
            admitted[copy] = admits.map_err(|error| error.in_copy(copy))?.into();
        }
        assign(outputs[0], &admitted);
        let goes_on = admitted.contains(&1);
        let verdict = outputs[1].bytes_mut();
        match self.point {
            GatePoint::Entry => Scalar::I64.write(if goes_on { i64::MAX as u64 } else { 0 }, verdict),
            GatePoint::BeforeIteration => verdict[0] = goes_on.into(),
            GatePoint::AfterIteration => verdict[0] = (!goes_on).into(),
        }
        Ok(())
    }
}
