//! Forward-mode differentiation: a copy of a function that carries tangents beside its values, in any number of
//! directions.
//!
//! A tangent that is known to be 0 is absent, and costs nothing. Loops and local arrays carry their tangents along, so
//! there is no tape. Values of the original function are called old.

use rustc_hash::FxHashMap;

use super::Function;
use crate::adjoint::{Flow, Rules, adjoint_type, without_model};
use crate::ir::{Binary, Block, Builder, Inst, Kernel, Local, LocalId, Op, Unary, Value};

pub(super) struct Tangents<'a> {
    source: &'a Kernel,
    pub builder: &'a mut Builder,
    pub locals: Vec<Local>,
    /// Whether the copy will be differentiated again.
    keeps_models: bool,
    /// The new value for each old one.
    new: Vec<Option<Value>>,
    directions: Vec<Direction>,
    /// Whether the values have been computed before, so that this run prints nothing.
    is_repeated: bool,
}

struct Direction {
    /// For each old value, whether the derivative passes through it.
    is_active: Vec<bool>,
    of_values: FxHashMap<Value, Value>,
    of_locals: FxHashMap<LocalId, LocalId>,
}

/// A direction, and a position among the results of a branch or a loop.
type Lane = (usize, usize);

impl<'a> Tangents<'a> {
    pub fn new(function: &'a Function, builder: &'a mut Builder, arguments: &[Value], keeps_models: bool) -> Self {
        let source = &function.code;
        let mut new = vec![None; source.values.len()];
        source.body.args.iter().zip(arguments).for_each(|(old, &argument)| new[old.index()] = Some(argument));
        let locals = source.locals.clone();
        Tangents { source, builder, locals, keeps_models, new, directions: Vec::new(), is_repeated: false }
    }

    /// Adds a direction, in which these variables have these tangents.
    pub fn add_direction(&mut self, flow: &Flow, variables: &[Value], tangents: &[Value]) {
        let active = flow.between_values(variables, &self.source.body.yields);
        let mut of_locals = FxHashMap::default();
        for (id, local) in (0..).map(LocalId).zip(&self.source.locals).filter(|(id, _)| active[flow.local(*id)]) {
            of_locals.insert(id, LocalId(self.locals.len() as u32));
            self.locals.push(Local { ty: adjoint_type(local.ty), len: local.len, table: None });
        }
        self.directions.push(Direction {
            is_active: (0..self.source.values.len() as u32).map(|value| active[flow.value(Value(value))]).collect(),
            of_values: variables.iter().copied().zip(tangents.iter().copied()).collect(),
            of_locals,
        });
    }

    /// Copies a block, and returns the values that it yields.
    pub fn run(&mut self, block: &Block) -> Vec<Value> {
        for inst in &block.insts {
            self.define(inst);
        }
        block.yields.iter().map(|&value| self.value(value)).collect()
    }

    /// Copies the function, unless the builder would then hold more instructions than `most`.
    pub fn run_within(&mut self, most: usize) -> bool {
        let source = self.source;
        source.body.insts.iter().all(|inst| {
            // Do not start a branch or a loop if even one instruction for each of its tangents would exceed the limit.
            let mut least = 0;
            inst.op.blocks().for_each(|block| block.walk(&mut |inner| least += self.lanes(&inner.results).len()));
            let fits = self.builder.size() + least <= most;
            if fits {
                self.define(inst);
            }
            fits
        })
    }

    /// Adds the tangents after a `run` of the function without them, and takes the values from that run.
    pub fn run_again(&mut self) {
        self.is_repeated = true;
        let source = self.source;
        let stores = |op: &Op| matches!(op, Op::LocalStore(..));
        for inst in &source.body.insts {
            let writes = stores(&inst.op) || inst.op.blocks().any(|block| block.any(&stores));
            if writes || !self.lanes(&inst.results).is_empty() {
                self.instruction(inst);
            }
        }
    }

    /// The tangent of an old value, which may be the constant 0.
    pub fn tangent(&mut self, direction: usize, old: Value) -> Value {
        match self.directions[direction].of_values.get(&old) {
            Some(&tangent) => tangent,
            None => self.builder.constant(adjoint_type(self.source.ty(old)), 0),
        }
    }

    fn set_tangent(&mut self, direction: usize, old: Value, tangent: Value) {
        if !self.builder.is_zero(tangent) {
            self.directions[direction].of_values.insert(old, tangent);
        }
    }

    fn value(&mut self, old: Value) -> Value {
        match self.source.constant(old) {
            Some(bits) => self.builder.constant(self.source.ty(old), bits),
            None => self.new[old.index()].expect("a value is defined before it is used"),
        }
    }

    /// The lanes in which the values are active.
    fn lanes(&self, values: &[Value]) -> Vec<Lane> {
        let all = (0..self.directions.len()).flat_map(|direction| (0..values.len()).map(move |k| (direction, k)));
        all.filter(|&(direction, k)| self.directions[direction].is_active[values[k].index()]).collect()
    }

    fn define(&mut self, inst: &Inst) {
        for (old, new) in inst.results.iter().zip(self.instruction(inst)) {
            self.new[old.index()] = Some(new);
        }
    }

    /// Gives the values of its results, and notes their tangents.
    fn instruction(&mut self, inst: &Inst) -> Vec<Value> {
        self.builder.span = inst.span;
        match &inst.op {
            Op::If { condition, then, otherwise } => self.branch(inst, *condition, [then, otherwise]),
            Op::Loop { init, last, body } => self.repeat(inst, init, *last, body),
            Op::Print(..) if self.is_repeated => Vec::new(),
            _ => self.simple_inst(inst),
        }
    }

    fn simple_inst(&mut self, inst: &Inst) -> Vec<Value> {
        let mut op = inst.op.clone();
        op.operands_mut(|value| *value = self.value(*value));
        let types: Vec<_> = inst.results.iter().map(|&result| self.source.ty(result)).collect();
        let stripped = (!self.keeps_models).then(|| without_model(self.builder, &op, &inst.op, self.source)).flatten();
        let results = match stripped {
            Some(value) => vec![value],
            None => self.builder.add(op.clone(), &types, &self.source.params),
        };
        if let (&Op::LocalStore(local, index, _), &Op::LocalStore(_, _, old)) = (&op, &inst.op) {
            for direction in 0..self.directions.len() {
                let Some(&tangents) = self.directions[direction].of_locals.get(&local) else { continue };
                let store = Op::LocalStore(tangents, index, self.tangent(direction, old));
                self.builder.emit(store, &[]);
            }
        }
        for (direction, _) in self.lanes(&inst.results) {
            let tangent = self.tangent_of_result(direction, inst, &op, results[0]);
            self.set_tangent(direction, inst.results[0], tangent);
        }
        results
    }

    /// `op` is the instruction's operation on the new values.
    fn tangent_of_result(&mut self, direction: usize, inst: &Inst, op: &Op, result: Value) -> Value {
        let ty = adjoint_type(self.builder.ty(result));
        let operands = inst.op.operand_list();
        match *op {
            Op::LocalLoad(local, index) => {
                self.builder.emit(Op::LocalLoad(self.directions[direction].of_locals[&local], index), &[ty])[0]
            }
            // The sum of the rule's two terms, in one instruction.
            Op::Select(condition, ..) => {
                let [a, b] = [1, 2].map(|position| self.tangent(direction, operands[position]));
                self.builder.select(condition, a, b)
            }
            _ => {
                let mut sum = None;
                for (position, operand) in operands.iter().enumerate() {
                    let Some(&seed) = self.directions[direction].of_values.get(operand) else { continue };
                    let mut rules =
                        Rules { builder: self.builder, keeps_models: self.keeps_models, may_be_discarded: false };
                    let Some(term) = rules.term(op, result, position, seed, ty) else { continue };
                    sum = Some(sum.map_or(term, |sum| plus(self.builder, sum, term)));
                }
                sum.unwrap_or_else(|| self.builder.constant(ty, 0))
            }
        }
    }

    /// Copies a block, and returns what it yields, followed by the tangents in the lanes. The first `skipped` yields
    /// are not results.
    fn run_with_tangents(&mut self, block: &Block, lanes: &[Lane], skipped: usize) -> Vec<Value> {
        let mut yields = self.run(block);
        yields.extend(lanes.iter().map(|&(direction, k)| self.tangent(direction, block.yields[skipped + k])));
        yields
    }

    /// Takes the tangents in the lanes off the end of `new`, for the old values.
    fn take_tangents(&mut self, old: &[Value], lanes: &[Lane], mut new: Vec<Value>) -> Vec<Value> {
        for (&(direction, k), tangent) in lanes.iter().zip(new.split_off(new.len() - lanes.len())) {
            self.set_tangent(direction, old[k], tangent);
        }
        new
    }

    fn branch(&mut self, inst: &Inst, condition: Value, arms: [&Block; 2]) -> Vec<Value> {
        let condition = self.value(condition);
        let lanes = self.lanes(&inst.results);
        let results = match self.builder.truth(condition) {
            Some(truth) => self.run_with_tangents(arms[usize::from(!truth)], &lanes, 0),
            None => {
                let [(then, first), (otherwise, second)] = [true, false].map(|truth| {
                    self.builder.open(Some((condition, truth)));
                    let yields = self.run_with_tangents(arms[usize::from(!truth)], &lanes, 0);
                    (self.builder.close(), yields)
                });
                let pairs: Vec<_> = first.into_iter().zip(second).map(|(a, b)| [Some(a), Some(b)]).collect();
                self.builder.span = inst.span;
                self.builder.finish_if(condition, [then, otherwise], &pairs)
            }
        };
        self.take_tangents(&inst.results, &lanes, results)
    }

    fn repeat(&mut self, inst: &Inst, old_init: &[Value], last: Option<Value>, body: &Block) -> Vec<Value> {
        let old_args = &body.args[..old_init.len()];
        let mut lanes = [self.lanes(old_args), self.lanes(&inst.results)].concat();
        lanes.sort_unstable();
        lanes.dedup();
        let mut init: Vec<_> = old_init.iter().map(|&value| self.value(value)).collect();
        init.extend(lanes.iter().map(|&(direction, k)| self.tangent(direction, old_init[k])));
        let last = last.map(|last| self.value(last));

        self.builder.open(None);
        let args: Vec<_> = init.iter().map(|&value| self.builder.value(self.builder.ty(value))).collect();
        let counter = last.map(|last| self.builder.value(self.builder.ty(last)));
        let values = self.take_tangents(old_args, &lanes, args.clone());
        for (old, new) in body.args.iter().zip(values.into_iter().chain(counter)) {
            self.new[old.index()] = Some(new);
        }
        let yields = self.run_with_tangents(body, &lanes, 1);
        let region = self.builder.close();

        let carried: Vec<_> = (0..init.len()).map(|k| [init[k], args[k], yields[k + 1]]).collect();
        self.builder.span = inst.span;
        let results = self.builder.finish_loop(region, last.zip(counter), yields[0], &carried);
        self.take_tangents(&inst.results, &lanes, results)
    }
}

impl Function {
    /// Inlines it into a builder, and returns what it yields.
    pub fn splice(&self, builder: &mut Builder, arguments: &[Value]) -> Vec<Value> {
        let span = builder.span;
        let yields = Tangents::new(self, builder, arguments, true).run(&self.code.body);
        builder.span = span;
        yields
    }

    /// The same function, for code that is not differentiated again.
    pub(super) fn without_models(&self) -> Function {
        self.rewritten(|builder, arguments| {
            (Tangents::new(self, builder, arguments, false).run(&self.code.body), self.code.locals.clone())
        })
    }
}

fn plus(builder: &mut Builder, sum: Value, term: Value) -> Value {
    match builder.definition(term) {
        Some(&Op::Unary(Unary::Neg, negated)) => builder.binary(Binary::Sub, sum, negated),
        _ => builder.binary(Binary::Add, sum, term),
    }
}
