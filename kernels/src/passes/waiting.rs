//! Finds the loops in which a thread may wait for another, as for a lock or a flag.
//!
//! Threads that run in lockstep cannot wait for each other: the lane that holds a lock is stalled until the others have
//! left the loop. But most loops over shared memory do not wait, and must stay fast. Examples are a retried
//! compare-exchange, a hash probe or a list walk, and a counter that hands out work.

use rustc_hash::{FxHashMap, FxHashSet};

use super::rebuild::first_yield_if_constant;
use super::usage::{Usage, usage};
use crate::ir::{Access, Atomic, Block, Compare, Inst, Kernel, Op, Value};
use crate::source::Span;
use crate::types::Scalar;

#[derive(Clone, Copy, Debug)]
pub struct WaitingLoop {
    /// The loop's continue condition, which identifies the loop.
    pub again: Value,
    /// The read that it waits on.
    pub span: Span,
    /// Whether nothing but another thread's write can end it.
    pub is_certain: bool,
}

pub fn waiting_loops(kernel: &Kernel) -> Vec<WaitingLoop> {
    let usages = usage(kernel);
    let mut found = Vec::new();
    if usages.iter().any(|usage| usage.is_shared() && !usage.is_sum_only()) {
        kernel.body.walk(&mut |inst| {
            if let Op::Loop { last, body, .. } = &inst.op
                && kernel.constant(body.yields[0]).is_none()
            {
                found.extend(Loop::new(kernel, &usages, inst, body, last.is_some()).waits());
            }
        });
    }
    found
}

/// How a loop reads shared memory.
#[derive(Clone, Copy, PartialEq)]
enum Read {
    Load,
    /// An atomic operation that is only there to read, such as adding 0.
    Poll,
    /// An exchange, with or without a comparison.
    Claim,
    /// Any other atomic operation.
    Count,
}

/// What some values depend on, among the things that can change from one iteration to the next.
#[derive(Default)]
struct Sources<'a> {
    shared_reads: Vec<(&'a Inst, &'a Access)>,
    /// Whether they depend on the loop's own progress: a loop-carried number, or the thread's own memory that the loop
    /// writes.
    has_progress: bool,
    has_carried_flags: bool,
}

impl Sources<'_> {
    fn is_empty(&self) -> bool {
        self.shared_reads.is_empty() && !self.has_progress && !self.has_carried_flags
    }
}

struct Loop<'a> {
    kernel: &'a Kernel,
    usages: &'a [Usage],
    body: &'a Block,
    is_counted: bool,
    /// For each value that the loop makes or carries: its instruction, and its position among the results or arguments.
    definitions: FxHashMap<Value, (&'a Inst, usize)>,
    /// Its instructions that write to an array or a local.
    writes: Vec<&'a Inst>,
}

fn is_write(op: &Op) -> bool {
    matches!(op, Op::Store(..) | Op::Accumulate(..) | Op::Atomic(..) | Op::LocalStore(..))
}

impl<'a> Loop<'a> {
    fn new(kernel: &'a Kernel, usages: &'a [Usage], inst: &'a Inst, body: &'a Block, is_counted: bool) -> Loop<'a> {
        let mut definitions = FxHashMap::default();
        let mut writes = Vec::new();
        let mut define =
            |values: &[Value], inst| definitions.extend((0..).zip(values).map(|(at, &value)| (value, (inst, at))));
        define(&body.args, inst);
        body.walk(&mut |inner| {
            define(&inner.results, inner);
            inner.op.blocks().for_each(|block| define(&block.args, inner));
            writes.extend(is_write(&inner.op).then_some(inner));
        });
        Loop { kernel, usages, body, is_counted, definitions, writes }
    }

    fn waits(&self) -> Option<WaitingLoop> {
        let again = self.body.yields[0];
        let exit = self.sources(again);
        let reads = &exit.shared_reads;
        let of_kind = |kind: Read| reads.iter().filter(move |(inst, _)| self.kind(inst) == kind);
        let has = |kind: Read| of_kind(kind).next().is_some();
        let moves_on = || reads.iter().all(|(_, access)| !self.sources(access.element).is_empty());
        let may_wait = if has(Read::Claim) {
            let retries = of_kind(Read::Claim).all(|(inst, _)| self.expects_what_it_saw(inst))
                && self.again_if_claims_hold() == Some(false);
            !retries && (!moves_on() || of_kind(Read::Claim).any(|(_, access)| self.is_released(access, reads)))
        } else if has(Read::Poll) {
            !self.is_counted
        } else if has(Read::Count) {
            of_kind(Read::Count).any(|(inst, access)| self.is_counted_back(inst, access))
        } else {
            let writes_it = |(_, read): &(_, &Access)| self.written().any(|(_, write)| write.element == read.element);
            !self.is_counted && !exit.has_progress && !reads.iter().any(writes_it)
        };
        let (first_read, _) = reads.first().filter(|_| may_wait)?;
        Some(WaitingLoop { again, span: first_read.span, is_certain: self.cannot_end_itself(&exit) })
    }

    /// Whether an iteration that does not exit leaves unchanged everything that the exit condition depends on.
    fn cannot_end_itself(&self, exit: &Sources) -> bool {
        let reads = &exit.shared_reads;
        let is_steady = |(inst, _): &(&Inst, _)| match inst.op {
            Op::Load(_) => true,
            Op::Atomic(Atomic::Add, ..) => self.kind(inst) == Read::Poll,
            Op::Atomic(Atomic::Exchange, ..) => self.again_if_claims_hold() == Some(true),
            Op::Atomic(Atomic::CompareExchange(expected), ..) => {
                self.sources(expected).is_empty() && self.again_if_claims_hold() == Some(false)
            }
            _ => false,
        };
        let disturbs = |(write, target): (&Inst, &Access)| {
            reads.iter().any(|(_, read)| read.array == target.array)
                && !reads.iter().any(|(read, _)| std::ptr::eq(*read, write))
        };
        let may_time_out =
            |op: &Op| matches!(op, Op::Assert { condition, .. } if self.sources(*condition).has_progress);
        !(self.is_counted || exit.has_progress || exit.has_carried_flags || self.body.any(&may_time_out))
            && reads.iter().all(is_steady)
            && !self.written().any(disturbs)
    }

    fn kind(&self, read: &Inst) -> Read {
        match read.op {
            Op::Atomic(Atomic::Exchange | Atomic::CompareExchange(_), ..) => Read::Claim,
            Op::Atomic(Atomic::Add, _, amount) if self.kernel.constant(amount) == Some(0) => Read::Poll,
            Op::Atomic(Atomic::Min | Atomic::Max, _, bound) if self.kernel.constant(bound).is_some() => Read::Poll,
            Op::Atomic(..) => Read::Count,
            _ => Read::Load,
        }
    }

    /// Its writes to arrays.
    fn written(&self) -> impl Iterator<Item = (&'a Inst, &'a Access)> {
        self.writes.iter().filter_map(|&inst| Some((inst, inst.op.access()?)))
    }

    /// Whether it is a compare-exchange that expects the value last seen, rather than a fixed one such as "free".
    fn expects_what_it_saw(&self, claim: &Inst) -> bool {
        let Op::Atomic(Atomic::CompareExchange(expected), ..) = claim.op else { return false };
        self.definitions.get(&expected).is_some_and(|(inst, _)| !matches!(inst.op, Op::Binary(..)))
            && !self.sources(expected).is_empty()
    }

    /// Whether the loop goes on if each exchange finds what it stores, and each compare-exchange what it expects.
    fn again_if_claims_hold(&self) -> Option<bool> {
        let again = first_yield_if_constant(self.kernel, self.body, &|builder, op, _| match *op {
            Op::Atomic(Atomic::Exchange, _, found) | Op::Atomic(Atomic::CompareExchange(found), ..) => {
                Some(vec![found])
            }
            Op::Compare(op @ (Compare::Eq | Compare::Ne), a, b) if a == b => {
                Some(vec![builder.boolean(op == Compare::Eq)])
            }
            _ => None,
        });
        again.map(|bits| bits != 0)
    }

    /// Whether code outside the loop releases what it claims, as with a pool of locks. The copy of a `while`'s test
    /// before the loop does not count, and nor does another compare-exchange, which is taken to be another probe.
    fn is_released(&self, claim: &Access, reads: &[(&Inst, &Access)]) -> bool {
        let mut is_released = false;
        self.kernel.body.walk(&mut |inst| {
            is_released |= is_write(&inst.op)
                && inst.op.access().is_some_and(|access| access.array == claim.array)
                && !matches!(inst.op, Op::Atomic(Atomic::CompareExchange(_), ..))
                && !reads.iter().any(|(read, _)| read.span == inst.span)
                && !self.writes.iter().any(|inner| std::ptr::eq(*inner, inst));
        });
        is_released
    }

    /// Whether the loop also changes a counter in another way, as a semaphore does when it finds no room.
    fn is_counted_back(&self, count: &Inst, counter: &Access) -> bool {
        self.written().any(|(inst, access)| access.element == counter.element && inst.span != count.span)
    }

    fn sources(&self, value: Value) -> Sources<'a> {
        let mut sources = Sources::default();
        let mut seen = FxHashSet::default();
        let mut open = vec![value];
        while let Some(value) = open.pop() {
            let Some(&(inst, position)) = self.definitions.get(&value).filter(|_| seen.insert(value)) else { continue };
            match &inst.op {
                Op::Loop { init, last, body } => {
                    open.extend(body.yields.get(position + 1));
                    if !std::ptr::eq(body, self.body) {
                        open.extend(init.get(position).into_iter().chain(last).chain(&body.yields[..1]));
                    } else if self.kernel.ty(value) == Scalar::Bool {
                        sources.has_carried_flags = true;
                    } else {
                        sources.has_progress = true;
                    }
                    continue;
                }
                Op::If { then, otherwise, .. } => open.extend([then.yields[position], otherwise.yields[position]]),
                Op::LocalLoad(local, _) => {
                    for store in
                        self.writes.iter().filter(|store| matches!(store.op, Op::LocalStore(id, ..) if id == *local))
                    {
                        sources.has_progress = true;
                        store.op.operands(|operand| open.push(operand));
                    }
                }
                Op::Load(access) | Op::Atomic(_, access, _) if self.usages[access.array.index()].is_shared() => {
                    sources.shared_reads.push((inst, access));
                }
                Op::Load(access) | Op::Atomic(_, access, _) => {
                    sources.has_progress |= self.written().any(|(_, write)| write.array == access.array);
                }
                _ => {}
            }
            inst.op.operands(|operand| open.push(operand));
        }
        sources
    }
}
