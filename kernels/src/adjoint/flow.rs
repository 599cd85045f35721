//! Where derivatives can flow in a kernel: a graph over its parameters, locals and values.
//!
//! Comparisons, indices and rounding end a path. Taking a float's bits does not, so that such a path can be reported as
//! an error.

use crate::ir::{Binary, Inst, Kernel, LocalId, Op, Unary, Value};
use crate::types::Scalar;

/// The nodes are the parameters, then the one for integers that are stored in arrays, then the locals and the values.
pub struct Flow {
    params: usize,
    locals: usize,
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
}

impl Flow {
    pub(crate) fn new(kernel: &Kernel) -> Flow {
        let params = kernel.params.len();
        let locals = kernel.locals.len();
        let none = vec![Vec::new(); params + 1 + locals + kernel.values.len()];
        let mut flow = Flow { params, locals, successors: none.clone(), predecessors: none };
        kernel.body.walk(&mut |inst| flow.add(kernel, inst));
        flow
    }

    /// The marked parameters, and those that they flow to.
    pub fn reached_from(&self, params: &[bool]) -> Vec<bool> {
        spread(&self.successors, params.iter().copied())[..self.params].to_vec()
    }

    /// The marked parameters, and those that flow to them.
    pub fn leading_to(&self, params: &[bool]) -> Vec<bool> {
        spread(&self.predecessors, params.iter().copied())[..self.params].to_vec()
    }

    /// The nodes on a path from a varied parameter to a useful one, or to an array's integers.
    pub(super) fn between(&self, varied: &[bool], useful: &[bool]) -> Vec<bool> {
        let leading = spread(&self.predecessors, useful.iter().copied().chain([true]));
        spread(&self.successors, varied.iter().copied()).into_iter().zip(leading).map(|(a, b)| a && b).collect()
    }

    /// The nodes on a path from one of the first values to one of the others.
    pub(crate) fn between_values(&self, varied: &[Value], useful: &[Value]) -> Vec<bool> {
        let marked = |values: &[Value]| {
            let mut marked = vec![false; self.successors.len()];
            values.iter().for_each(|&value| marked[self.value(value)] = true);
            marked.into_iter()
        };
        let leading = spread(&self.predecessors, marked(useful));
        spread(&self.successors, marked(varied)).into_iter().zip(leading).map(|(a, b)| a && b).collect()
    }

    pub(crate) fn local(&self, local: LocalId) -> usize {
        self.params + 1 + local.index()
    }

    pub(crate) fn value(&self, value: Value) -> usize {
        self.params + 1 + self.locals + value.index()
    }

    fn link(&mut self, from: usize, to: usize) {
        self.successors[from].push(to);
        self.predecessors[to].push(from);
    }

    fn add(&mut self, kernel: &Kernel, inst: &Inst) {
        let is_float = |value: &&Value| kernel.ty(**value).is_float();
        let mut pairs: Vec<(Value, Value)> = Vec::new();
        let zip = |from: &[Value], to: &[Value]| from.iter().copied().zip(to.iter().copied()).collect::<Vec<_>>();
        if let Some(array) = inst.op.access().map(|access| access.array.index()) {
            inst.results.iter().filter(is_float).for_each(|&result| self.link(array, self.value(result)));
            let written = match &inst.op {
                Op::Store(_, values) | Op::Accumulate(_, values) => values,
                Op::Atomic(_, _, value) => std::slice::from_ref(value),
                _ => &[],
            };
            return written
                .iter()
                .for_each(|value| self.link(self.value(*value), if is_float(&value) { array } else { self.params }));
        }
        match &inst.op {
            Op::Argument(param, ..) if is_float(&&inst.results[0]) => {
                self.link(param.index(), self.value(inst.results[0]))
            }
            Op::Argument(..) => {}
            Op::LocalLoad(local, _) => self.link(self.local(*local), self.value(inst.results[0])),
            Op::LocalStore(local, _, value) => self.link(self.value(*value), self.local(*local)),
            Op::If { then, otherwise, .. } => {
                pairs = [zip(&then.yields, &inst.results), zip(&otherwise.yields, &inst.results)].concat();
            }
            Op::Loop { init, body, .. } => {
                let next = &body.yields[1..];
                pairs = [zip(init, &body.args), zip(next, &body.args), zip(next, &inst.results)].concat();
            }
            Op::Unary(Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::RoundTiesEven, _) => {}
            Op::Cast(from) if is_float(&from) && !is_float(&&inst.results[0]) => {}
            Op::Binary(Binary::Modelled, _, model) => pairs.push((*model, inst.results[0])),
            op if op.is_pure() => op.operands(|operand| pairs.push((operand, inst.results[0]))),
            _ => {}
        }
        for (from, to) in pairs {
            if kernel.constant(from).is_none() && kernel.ty(to) != Scalar::Bool {
                self.link(self.value(from), self.value(to));
            }
        }
    }
}

/// Every node that can be reached from those that are marked. `marked` may cover only the first nodes.
fn spread(edges: &[Vec<usize>], marked: impl Iterator<Item = bool>) -> Vec<bool> {
    let mut reached = vec![false; edges.len()];
    let mut open: Vec<usize> = marked.enumerate().filter_map(|(node, is_marked)| is_marked.then_some(node)).collect();
    while let Some(node) = open.pop() {
        if !std::mem::replace(&mut reached[node], true) {
            open.extend(&edges[node]);
        }
    }
    reached
}
