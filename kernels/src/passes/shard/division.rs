//! Decides which shard runs each thread, and what the shards must exchange before and after. The decision does not
//! depend on a shard's own rows, so all shards reach the same one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Window;
use crate::diagnostic::Diagnostic;
use crate::ir::{Atomic, Binary, Block, Inst, Kernel, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Division {
    /// A thread runs on the shard that owns row `tid + shift` of the parameter `leader`, with `tid` along this axis of
    /// the launch.
    Rows { axis: u8, shift: i64, leader: usize },
    /// Every shard starts every thread, but only the owner of this element, the first that the thread accesses,
    /// continues it.
    FirstElement(Value),
    /// Every shard runs every thread, and does only the writes to its own rows.
    Everywhere,
}

/// How to combine several shards' changes to their copies of an element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Merge {
    Store,
    /// The kernel does nothing else with the array, so the copies may start from zero.
    OnlySum,
    Sum,
    Min,
    Max,
    /// Each bit that a shard has changed is stored.
    Bits,
    /// Each bit that a shard has changed is flipped.
    Flip,
}

impl Merge {
    /// The merge that handles both kinds of change to one array, if there is one.
    fn with(self, other: Merge) -> Option<Merge> {
        match (self, other) {
            (Merge::Store, Merge::Bits) | (Merge::Bits, Merge::Store) => Some(Merge::Bits),
            _ => (self == other).then_some(self),
        }
    }
}

/// The lists have an entry for each parameter.
pub struct Sharing {
    pub division: Division,
    pub reads_halo: Vec<bool>,
    /// `Some` for an array that is written in its halo, or that every shard holds whole.
    pub merges: Vec<Option<Merge>>,
}

/// An index along the axis that is split.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Row {
    Thread(u8, i64),
    /// The same in every thread.
    Fixed(Value),
    Other(Value),
}

struct Analysis<'a> {
    kernel: &'a Kernel,
    windows: &'a [Option<Window>],
    /// The parameter and the row of each element of a sharded array.
    elements: FxHashMap<Value, (usize, Row)>,
    accesses: Vec<&'a Inst>,
    /// The values that something reads.
    used: FxHashSet<Value>,
}

/// `windows` has one for each parameter that is sharded.
pub fn share(kernel: &Kernel, windows: &[Option<Window>]) -> Result<Sharing, Diagnostic> {
    let analysis = Analysis::new(kernel, windows);
    let (division, leading_row) = analysis.divide()?;
    let cuts = |param: usize| windows[param].as_ref().map(|window| window.cuts);
    let count = kernel.params.len();
    let mut reads_halo = vec![false; count];
    let mut merges = vec![None; count];
    let mut only_sums = vec![true; count];
    for inst in &analysis.accesses {
        let Some(access) = inst.op.access() else { continue };
        let param = access.array.index();
        let row = analysis.row(inst);
        let merge = match inst.op {
            Op::Accumulate(..) | Op::Atomic(Atomic::Add, ..) => Some(Merge::Sum),
            Op::Atomic(Atomic::Min, ..) => Some(Merge::Min),
            Op::Atomic(Atomic::Max, ..) => Some(Merge::Max),
            Op::Atomic(Atomic::Bitwise(Binary::Xor), ..) => Some(Merge::Flip),
            Op::Atomic(Atomic::Bitwise(_), ..) => Some(Merge::Bits),
            Op::Store(..) | Op::Atomic(Atomic::Exchange, ..) => Some(Merge::Store),
            _ => None,
        };
        let Some((leader, leading_row)) = leading_row else {
            reads_halo[param] = row.is_some() && !analysis.writes().any(|write| array(write) == param);
            continue;
        };
        if row == Some(leading_row) && cuts(param) == cuts(leader) {
            continue;
        }
        only_sums[param] &= merge == Some(Merge::Sum);
        let name = &kernel.params[param].name;
        if matches!(inst.op, Op::Load(_)) {
            reads_halo[param] |= row.is_some();
            continue;
        }
        let Some(merge) = merge.filter(|_| !analysis.has_used_result(inst)) else {
            let help = "shards cannot take turns at an element; use `+=`, or leave these arrays out of `[shard]`";
            return Err(analysis.refuse(inst, format!("this atomic on `{name}` depends on other threads"), help));
        };
        merges[param] = merges[param].unwrap_or(merge).with(merge);
        if merges[param].is_none() {
            let help = "store to it in one kernel, and update it in another";
            return Err(analysis.refuse(inst, format!("it changes `{name}` in two ways outside its own row"), help));
        }
    }
    for (param, merge) in merges.iter_mut().enumerate() {
        match merge {
            Some(merge @ Merge::Sum) if only_sums[param] => *merge = Merge::OnlySum,
            // Finding what has changed needs the current values in the halo.
            Some(_) => reads_halo[param] |= windows[param].is_some(),
            None => {}
        }
    }
    Ok(Sharing { division, reads_halo, merges })
}

fn array(inst: &Inst) -> usize {
    inst.op.access().map_or(usize::MAX, |access| access.array.index())
}

fn has_effect(op: &Op) -> bool {
    matches!(op, Op::Store(..) | Op::Accumulate(..) | Op::Atomic(..) | Op::Print(..))
}

fn holds(inst: &Inst, test: &impl Fn(&Op) -> bool) -> bool {
    test(&inst.op) || inst.op.blocks().any(|block| block.any(test))
}

impl<'a> Analysis<'a> {
    fn new(kernel: &'a Kernel, windows: &'a [Option<Window>]) -> Analysis<'a> {
        let mut elements = FxHashMap::default();
        let mut accesses = Vec::new();
        let mut used = FxHashSet::default();
        let mut rows: FxHashMap<Value, Row> = FxHashMap::default();
        kernel.body.walk(&mut |inst| {
            let row = |value: Value| match rows.get(&value) {
                Some(row) => *row,
                None if kernel.constant(value).is_some() => Row::Fixed(value),
                None => Row::Other(value),
            };
            let mut is_fixed = inst.op.is_pure();
            inst.op.operands(|value| {
                used.insert(value);
                is_fixed &= matches!(row(value), Row::Fixed(_));
            });
            used.extend(inst.op.blocks().flat_map(|block| &block.yields));
            accesses.extend(inst.op.access().map(|_| inst));
            let found = match inst.op {
                Op::ThreadIndex(axis) => Row::Thread(axis, 0),
                Op::Binary(Binary::Add, a, b)
                    if let (Row::Thread(axis, shift), Some(bits)) = (row(a), kernel.constant(b)) =>
                {
                    Row::Thread(axis, shift + i64::from(bits as i32))
                }
                Op::Element { array, ref indices, .. } if let Some(window) = &windows[array.index()] => {
                    elements.insert(inst.results[0], (array.index(), row(indices[window.axis])));
                    return;
                }
                _ if is_fixed => Row::Fixed(inst.results[0]),
                _ => return,
            };
            rows.insert(inst.results[0], found);
        });
        Analysis { kernel, windows, elements, accesses, used }
    }

    fn row(&self, access: &Inst) -> Option<Row> {
        Some(self.elements.get(&access.op.access()?.element)?.1)
    }

    fn writes(&self) -> impl Iterator<Item = &'a Inst> {
        self.accesses.iter().copied().filter(|inst| has_effect(&inst.op))
    }

    fn has_used_result(&self, inst: &Inst) -> bool {
        inst.results.iter().any(|result| self.used.contains(result))
    }

    /// Chooses the division. If only one shard runs each thread, also returns the parameter and the row whose owner
    /// that is.
    fn divide(&self) -> Result<(Division, Option<(usize, Row)>), Diagnostic> {
        let by_thread = |inst: &&Inst| match self.row(inst)? {
            Row::Thread(axis, shift) => Some((axis, shift, array(inst))),
            _ => None,
        };
        let mut candidates: Vec<_> = self.writes().filter_map(|inst| by_thread(&inst)).collect();
        if candidates.is_empty() {
            candidates = self.accesses.iter().filter_map(by_thread).collect();
        }
        // The middle of a stencil needs the narrowest halo.
        let first_axis = candidates.first().map(|candidate| candidate.0);
        candidates.retain(|candidate| Some(candidate.0) == first_axis);
        candidates.sort_by_key(|candidate| candidate.1);
        candidates.dedup_by_key(|candidate| candidate.1);
        let sets_a_wall = self.writes().any(|inst| {
            matches!(self.row(inst), Some(Row::Fixed(_)))
                && self.kernel.rank < Some(self.kernel.params[array(inst)].rank)
        });
        let written_rows: FxHashSet<_> = self.writes().map(|inst| self.row(inst)).collect();
        let first = self.first_element(&self.kernel.body);
        let everywhere = self.can_run_everywhere();
        match (candidates.get(candidates.len() / 2), first) {
            (Some(&(axis, shift, leader)), _) if !(everywhere && sets_a_wall) => {
                Ok((Division::Rows { axis, shift, leader }, Some((leader, Row::Thread(axis, shift)))))
            }
            (None, Some(first)) if !everywhere || written_rows.len() <= 1 => {
                Ok((Division::FirstElement(first), Some(self.elements[&first])))
            }
            _ if everywhere => Ok((Division::Everywhere, None)),
            _ => {
                let found = self.accesses.iter().find(|inst| self.row(inst).is_some());
                let inst = found.or(self.accesses.first()).expect("a kernel without accesses can run everywhere");
                let cause = format!(
                    "no one shard can be chosen for a thread that accesses `{}` like this",
                    self.kernel.params[array(inst)].name
                );
                Err(self.refuse(inst, cause, "index the sharded axis by `tid()`, or leave the entity out of `[shard]`"))
            }
        }
    }

    fn is_sharded_element(&self, op: &Op) -> bool {
        matches!(op, Op::Element { array, .. } if self.windows[array.index()].is_some())
    }

    /// The first element of a sharded array that a thread accesses, if the thread has no effect without getting there.
    fn first_element(&self, block: &Block) -> Option<Value> {
        let matters = |op: &Op| has_effect(op) || self.is_sharded_element(op);
        let mut relevant = block.insts.iter().filter(|inst| holds(inst, &matters));
        let first = relevant.next()?;
        match &first.op {
            Op::Element { .. } => Some(first.results[0]),
            Op::If { then, otherwise, .. } if first.results.is_empty() && relevant.next().is_none() => {
                match [then, otherwise].map(|arm| arm.any(&matters)) {
                    [true, true] => None,
                    [in_then, _] => self.first_element(if in_then { then } else { otherwise }),
                }
            }
            _ => None,
        }
    }

    /// Whether what is read from sharded arrays flows, through arithmetic alone, only into what is written to them. A
    /// shard then needs only the elements for its own writes.
    fn can_run_everywhere(&self) -> bool {
        let mut read = FxHashSet::default();
        let mut can = true;
        self.kernel.body.walk(&mut |inst| {
            let mut takes_read = false;
            inst.op.operands(|value| takes_read |= read.contains(&value));
            match &inst.op {
                Op::Load(access) if self.row(inst).is_some() => {
                    can &= access.shift.is_none_or(|shift| !read.contains(&shift));
                    read.extend(inst.results.iter().copied());
                }
                op if op.is_pure() => read.extend(inst.results.iter().filter(|_| takes_read)),
                op if op.access().is_some() && has_effect(op) => {
                    can &= self.row(inst).is_some() && !self.has_used_result(inst)
                }
                _ => can &= !takes_read,
            }
        });
        self.kernel.body.walk(&mut |inst| {
            can &= !inst.op.blocks().flat_map(|block| &block.yields).any(|value| read.contains(value));
        });
        can
    }

    fn refuse(&self, inst: &Inst, cause: String, help: &str) -> Diagnostic {
        let error = Diagnostic::error(format!("the kernel `{}` cannot be sharded: {cause}", self.kernel.name));
        error.at(self.kernel.sources.locate(inst.span)).help(help)
    }
}
