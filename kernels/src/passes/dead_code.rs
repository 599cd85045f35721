//! Dead code elimination: removes what no store, fault, print or yielded value depends on.

use crate::ir::{Block, Inst, Kernel, Op, Value};

pub fn remove_dead_code(kernel: &mut Kernel) {
    remove(kernel, None);
}

/// Like `remove_dead_code`, for code that has run before, and so neither faults nor hangs. Nothing else reads the
/// parameters that `scratch` marks, so stores to them may be dead too.
pub fn remove_unobserved(kernel: &mut Kernel, scratch: &[bool]) {
    remove(kernel, Some(scratch));
}

fn remove(kernel: &mut Kernel, scratch: Option<&[bool]>) {
    let mut graph = Graph {
        origins: vec![None; kernel.values.len()],
        stores: vec![Vec::new(); kernel.params.len() + kernel.locals.len()],
        first_local: kernel.params.len(),
        scratch,
        ..Graph::default()
    };
    graph.add(&kernel.body, None);
    let (live_insts, live_values) = graph.mark(&kernel.body.yields);
    remove_unused(&mut kernel.body, &mut live_insts.into_iter(), &live_values);
}

/// Instructions are numbered in the order of `Block::walk`.
#[derive(Default)]
struct Graph<'a> {
    /// Each instruction, and the one that it is nested in.
    insts: Vec<(&'a Inst, Option<usize>)>,
    /// For each value, its instruction, and its position among the results or the loop's arguments.
    origins: Vec<Option<(usize, usize)>>,
    /// For each scratch array and each local, the instructions that write to it.
    stores: Vec<Vec<usize>>,
    first_local: usize,
    scratch: Option<&'a [bool]>,
}

impl<'a> Graph<'a> {
    /// The index in `stores` of the memory that an operation accesses, if that is private.
    fn private_memory(&self, op: &Op) -> Option<usize> {
        match op {
            Op::LocalLoad(local, _) | Op::LocalStore(local, ..) => Some(self.first_local + local.index()),
            _ => Some(op.access()?.array.index())
                .filter(|&array| self.scratch.and_then(|it| it.get(array)) == Some(&true)),
        }
    }

    fn add(&mut self, block: &'a Block, parent: Option<usize>) {
        for inst in &block.insts {
            let number = self.insts.len();
            self.insts.push((inst, parent));
            let writes = !matches!(inst.op, Op::Load(_) | Op::LocalLoad(..));
            if let Some(memory) = self.private_memory(&inst.op).filter(|_| writes) {
                self.stores[memory].push(number);
            }
            for values in inst.op.blocks().map(|block| &block.args).chain([&inst.results]) {
                values
                    .iter()
                    .enumerate()
                    .for_each(|(position, value)| self.origins[value.index()] = Some((number, position)));
            }
            inst.op.blocks().for_each(|block| self.add(block, Some(number)));
        }
    }

    fn mark(mut self, yields: &[Value]) -> (Vec<bool>, Vec<bool>) {
        let mut live_insts = vec![false; self.insts.len()];
        let mut live_values = vec![false; self.origins.len()];
        // A loop that is not counted may never end, and skipping it would hide that.
        let is_root = |op: &Op| match op {
            Op::Load(_) | Op::Argument(..) | Op::If { .. } | Op::Loop { last: Some(_), .. } => false,
            Op::Element { .. } | Op::Loop { .. } => self.scratch.is_none(),
            op => !op.is_pure() && self.private_memory(op).is_none(),
        };
        let mut insts: Vec<usize> = (0..self.insts.len()).filter(|&number| is_root(&self.insts[number].0.op)).collect();
        let mut values = yields.to_vec();
        loop {
            if let Some(number) = insts.pop() {
                if std::mem::replace(&mut live_insts[number], true) {
                    continue;
                }
                let (inst, parent) = self.insts[number];
                insts.extend(parent);
                match &inst.op {
                    Op::Loop { last, body, .. } => values.extend(last.iter().chain(&body.yields[..1])),
                    op => op.operands(|value| values.push(value)),
                }
                if let Some(memory) = self.private_memory(&inst.op) {
                    insts.append(&mut self.stores[memory]);
                }
            } else if let Some(value) = values.pop() {
                let was_live = std::mem::replace(&mut live_values[value.index()], true);
                let Some((number, position)) = self.origins[value.index()].filter(|_| !was_live) else { continue };
                let inst = self.insts[number].0;
                insts.push(number);
                match &inst.op {
                    Op::If { then, otherwise, .. } => {
                        values.extend([then.yields[position], otherwise.yields[position]])
                    }
                    Op::Loop { init, body, .. } if position < init.len() => {
                        values.extend([init[position], body.args[position], body.yields[position + 1]]);
                    }
                    _ => {}
                }
            } else {
                return (live_insts, live_values);
            }
        }
    }
}

fn remove_unused(block: &mut Block, live_insts: &mut impl Iterator<Item = bool>, live_values: &[bool]) {
    block.insts.retain_mut(|inst| {
        let is_live = live_insts.next().unwrap_or(true);
        inst.op.blocks_mut().for_each(|block| remove_unused(block, live_insts, live_values));
        let liveness = |values: &[Value]| values.iter().map(|value| live_values[value.index()]).collect::<Vec<_>>();
        let mut kept = liveness(&inst.results);
        match &mut inst.op {
            Op::Load(access) => keep(&mut access.offsets, &kept, 0),
            Op::If { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|arm| keep(&mut arm.yields, &kept, 0))
            }
            Op::Loop { init, body, .. } => {
                kept = liveness(&body.args[..init.len()]);
                keep(init, &kept, 0);
                keep(&mut body.args, &kept, 0);
                keep(&mut body.yields, &kept, 1);
            }
            _ => return is_live,
        }
        keep(&mut inst.results, &kept, 0);
        is_live
    });
}

/// Filters the items from the `first`th on. Those past the end of `kept` stay.
fn keep<T>(items: &mut Vec<T>, kept: &[bool], first: usize) {
    let mut flags = std::iter::repeat_n(&true, first).chain(kept);
    items.retain(|_| *flags.next().unwrap_or(&true));
}
