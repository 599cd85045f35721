//! The operations on linear registers. Each tries its rule on the runs, and otherwise falls back to the lane-wise
//! handler (`lanewise`).

use weft_kernels::Scalar;
use weft_kernels::ir::{Binary, Compare, Inst, Kernel, Op, Unary};

use super::arithmetic::{lanes, truth};
use super::machine::{Handler, LANES, Machine, Outcome};
use super::registers::Register;
use super::runs::{LaneRange, Ramp, Run};

const TRUE: Ramp = Ramp { origin: u32::MAX, stride: 0 };
const FALSE: Ramp = Ramp { origin: 0, stride: 0 };

/// Whether the result can be linear if the operands are.
pub(super) fn has_rule(kernel: &Kernel, inst: &Inst) -> bool {
    use Binary::*;
    let fits = |value| matches!(kernel.ty(value), Scalar::I32 | Scalar::U32 | Scalar::Bool);
    let mut all_fit = inst.results.iter().all(|&result| fits(result));
    inst.op.operands(|operand| all_fit &= fits(operand));
    all_fit
        && match inst.op {
            Op::Unary(op, _) => matches!(op, Unary::Neg | Unary::Not),
            Op::Binary(op, ..) => matches!(op, Add | Sub | Mul | Div | Rem | And | Or | Xor | Shl | Shr | Min | Max),
            Op::Compare(..) | Op::Select(..) | Op::Cast(_) | Op::Bitcast(_) | Op::Element { .. } => true,
            _ => false,
        }
}

/// Writes a linear register's values into its lanes, unless they are there already.
#[inline(always)]
pub(super) fn expand(machine: &mut Machine<'_>, register: Register) {
    if register.is_linear() && !machine.runs[register.slot as usize].is_expanded {
        write_lanes(machine, register);
    }
}

#[inline(never)]
fn write_lanes(machine: &mut Machine<'_>, register: Register) {
    let column = machine.column::<u32>(register).varying();
    let runs = &mut machine.runs[register.slot as usize];
    runs.is_expanded = true;
    for (part, ramp) in runs.within(0..usize::MAX) {
        #[cfg(test)]
        super::tests::count_expanded(part.len());
        // A run fills its last row to the end, and the next run then overwrites its own lanes.
        let rows = part.start.div_ceil(LANES)..part.end.div_ceil(LANES);
        (part.start..part.end.min(rows.start * LANES)).for_each(|lane| column.set_lane(lane, ramp.at(lane as u32)));
        let mut values = lanes(|lane| ramp.at((rows.start * LANES + lane) as u32));
        for row in rows {
            column.set(row, values);
            values = lanes(|lane| values[lane].wrapping_add(ramp.stride.wrapping_mul(LANES as u32)));
        }
    }
}

pub(super) fn expansion(register: Register) -> Handler {
    Box::new(move |machine| {
        expand(machine, register);
        Ok(())
    })
}

/// Gives a register one run, over the lanes that the mask spans.
#[inline(always)]
pub(super) fn set(machine: &mut Machine<'_>, out: Register, ramp: Ramp) {
    machine.runs[out.slot as usize].set(machine.mask.start as u32, Run { ramp, end: machine.mask.end as u32 });
}

/// Computes the runs of `out` over the lanes that the mask spans. `out` must not be one of the operands.
#[inline(always)]
pub(super) fn apply<const N: usize>(
    machine: &mut Machine<'_>,
    out: Register,
    operands: &[Register; N],
    rule: impl Fn(LaneRange, [Ramp; N]) -> Option<Run>,
) -> Option<()> {
    let start = machine.mask.start as u32;
    let run = run_from(machine, start, operands, &rule)?;
    machine.runs[out.slot as usize].set(start, run);
    if run.end < machine.mask.end as u32 { add_runs(machine, out, run.end, operands, rule) } else { Some(()) }
}

/// Separate from `apply`, so that a single run does not pay for setting up the loop.
#[inline(never)]
fn add_runs<const N: usize>(
    machine: &mut Machine<'_>,
    out: Register,
    mut start: u32,
    operands: &[Register; N],
    rule: impl Fn(LaneRange, [Ramp; N]) -> Option<Run>,
) -> Option<()> {
    while start < machine.mask.end as u32 {
        let run = run_from(machine, start, operands, &rule)?;
        machine.runs[out.slot as usize].push(run)?;
        start = run.end;
    }
    Some(())
}

#[inline(always)]
fn run_from<const N: usize>(
    machine: &Machine<'_>,
    start: u32,
    operands: &[Register; N],
    rule: &impl Fn(LaneRange, [Ramp; N]) -> Option<Run>,
) -> Option<Run> {
    let mut range = LaneRange { start, end: machine.mask.end as u32 };
    let mut ramps = [FALSE; N];
    for (ramp, &operand) in ramps.iter_mut().zip(operands) {
        if operand.is_uniform() {
            ramp.origin = machine.uniform(operand).lane(0);
        } else {
            let run = machine.runs[operand.slot as usize].find(start)?;
            *ramp = run.ramp;
            range.end = range.end.min(run.end);
        }
    }
    rule(range, ramps)
}

/// Computes a linear register lane by lane, where its rule fails.
pub(super) struct Fallback {
    out: Register,
    handlers: Vec<Handler>,
}

impl Fallback {
    pub fn new(out: Register, operands: &[Register], lanewise: Handler) -> Fallback {
        let expansions = operands.iter().filter(|operand| operand.is_linear()).map(|&operand| expansion(operand));
        Fallback { out, handlers: expansions.chain([lanewise]).collect() }
    }

    #[inline(never)]
    pub fn run(&self, machine: &mut Machine<'_>) -> Outcome {
        machine.runs[self.out.slot as usize].clear();
        machine.run(&self.handlers)
    }
}

fn handler<const N: usize>(
    out: Register,
    operands: [Register; N],
    lanewise: Handler,
    rule: impl Fn(LaneRange, [Ramp; N]) -> Option<Run> + Send + Sync + 'static,
) -> Handler {
    let fallback = Fallback::new(out, &operands, lanewise);
    Box::new(move |machine| match apply(machine, out, &operands, &rule) {
        Some(()) => Ok(()),
        None => fallback.run(machine),
    })
}

/// Also used for copies.
pub(super) fn cast(out: Register, a: Register, lanewise: Handler) -> Handler {
    let kept = if a.ty == Scalar::Bool && out.ty != Scalar::Bool { 1 } else { u32::MAX };
    handler(out, [a], lanewise, move |lanes, [a]| lanes.all(Ramp { origin: a.origin & kept, ..a }))
}

pub(super) fn unary(op: Unary, out: Register, a: Register, lanewise: Handler) -> Handler {
    let minuend = if op == Unary::Not { TRUE } else { FALSE };
    handler(out, [a], lanewise, move |lanes, [a]| lanes.all(minuend.minus(a)))
}

pub(super) fn select(out: Register, operands: [Register; 3], lanewise: Handler) -> Handler {
    handler(out, operands, lanewise, |lanes, [condition, a, b]| lanes.all(if condition.origin != 0 { a } else { b }))
}

pub(super) fn compare(op: Compare, out: Register, operands: [Register; 2], lanewise: Handler) -> Handler {
    let is_signed = operands[0].ty.is_signed();
    match op {
        Compare::Lt => handler(out, operands, lanewise, move |lanes, pair| lanes.if_less(pair, is_signed, TRUE, FALSE)),
        Compare::Le => {
            handler(out, operands, lanewise, move |lanes, [a, b]| lanes.if_less([b, a], is_signed, FALSE, TRUE))
        }
        Compare::Eq | Compare::Ne => {
            let [equal, otherwise] = [op == Compare::Eq, op == Compare::Ne].map(|holds| Ramp::flat(truth(holds)));
            handler(out, operands, lanewise, move |lanes, pair| lanes.if_equal(pair, equal, otherwise))
        }
    }
}

pub(super) fn binary(op: Binary, out: Register, operands: [Register; 2], lanewise: Handler) -> Handler {
    let is_signed = out.ty.is_signed();
    macro_rules! rule {
        (|$lanes:ident, $a:ident, $b:ident| $work:expr) => {
            handler(
                out,
                operands,
                lanewise,
                #[inline(always)]
                move |$lanes, [$a, $b]| $work,
            )
        };
    }
    match op {
        Binary::Add => rule!(|lanes, a, b| lanes.all(a.plus(b))),
        Binary::Sub => rule!(|lanes, a, b| lanes.all(a.minus(b))),
        Binary::Mul => rule!(|lanes, a, b| with_constant(a, b).and_then(|(a, factor)| lanes.all(a.times(factor)))),
        Binary::Shl => rule!(|lanes, a, b| lanes.all(a.times(1 << (b.constant()? % 32)))),
        Binary::Shr => rule!(|lanes, a, b| lanes.shift_right(a, b.constant()? % 32, is_signed)),
        Binary::Min => rule!(|lanes, a, b| lanes.if_less([b, a], is_signed, b, a)),
        Binary::Max => rule!(|lanes, a, b| lanes.if_less([a, b], is_signed, b, a)),
        Binary::Div => rule!(|lanes, a, b| lanes.quotient(a, b.constant()?, is_signed)),
        Binary::Rem => rule!(|lanes, a, b| Some(remainder(a, lanes.quotient(a, b.constant()?, is_signed)?, b.origin))),
        Binary::And => rule!(|lanes, a, b| match with_constant(a, b)? {
            (a, mask) if a.stride == 0 => lanes.all(Ramp::flat(a.origin & mask)),
            (a, mask) => {
                let period = mask.checked_add(1).filter(|period| period.is_power_of_two())?;
                Some(remainder(a, lanes.shift_right(a, period.trailing_zeros(), true)?, period))
            }
        }),
        Binary::Or => rule!(|lanes, a, b| lanes.all(Ramp::flat(a.constant()? | b.constant()?))),
        Binary::Xor => rule!(|lanes, a, b| lanes.all(Ramp::flat(a.constant()? ^ b.constant()?))),
        _ => unreachable!("`has_rule` admits no other operation"),
    }
}

/// If either operand of a commutative operation is the same in every lane, returns the other one and that constant.
#[inline(always)]
fn with_constant(a: Ramp, b: Ramp) -> Option<(Ramp, u32)> {
    b.constant().map(|constant| (a, constant)).or(a.constant().map(|constant| (b, constant)))
}

#[inline(always)]
fn remainder(a: Ramp, quotient: Run, divisor: u32) -> Run {
    Run { ramp: a.minus(quotient.ramp.times(divisor)), ..quotient }
}
