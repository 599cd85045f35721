//! Blocks, instructions, branches and loops.

use super::scalars::{self, from_bits, literal, pin, to_bits};
use super::{Emitter, Record};
use crate::ir::{Binary, Block, Inst, MessageId, Op, ParamId, Value};
use crate::types::Scalar;

/// Deeper branches are flattened into straight-line code with guarded effects, since drivers limit nesting, some of
/// them silently.
const MAX_BRANCH_DEPTH: usize = 24;

pub(super) fn name(value: Value) -> String {
    format!("v{}", value.0)
}

impl Emitter<'_> {
    pub(super) fn define(&mut self, value: Value, expression: String) {
        let ty = self.kernel.ty(value);
        let expression = if self.pinned[value.index()] { pin(&expression, ty) } else { expression };
        self.line(format!("let {} = {expression};", name(value)));
    }

    pub(super) fn block(&mut self, block: &Block) {
        block.insts.iter().for_each(|inst| self.inst(inst));
    }

    fn typed(&self, values: &[Value]) -> Vec<(String, Scalar)> {
        values.iter().map(|&value| (name(value), self.kernel.ty(value))).collect()
    }

    fn inst(&mut self, inst: &Inst) {
        let kernel = self.kernel;
        let result = || kernel.ty(inst.results[0]);
        let expression = match inst.op {
            Op::ThreadIndex(axis) => self.thread_index(axis),
            Op::Dim(array, axis) => format!("i32({})", self.record.dim(array, usize::from(axis))),
            Op::Argument(param, offset, shift) => self.argument(param, offset as usize, shift, result()),
            Op::Unary(op, a) => self.unary(op, &name(a), result()),
            Op::Binary(op @ (Binary::Div | Binary::Rem), a, b) if result().is_integer() => {
                let divisor = self.safe_divisor(a, b);
                self.binary(op, &name(a), &divisor, result())
            }
            Op::Binary(op, a, b) => self.binary(op, &name(a), &name(b), result()),
            Op::Compare(op, a, b) => self.comparison(op, [a, b]),
            Op::MulAdd(a, b, c, fusion) => self.mul_add([&name(a), &name(b), &name(c)], fusion, result()),
            Op::Select(condition, a, b) => format!("select({}, {}, {})", name(b), name(a), name(condition)),
            Op::Cast(a) => self.cast(&name(a), kernel.ty(a), result()),
            Op::Bitcast(a) => from_bits(&to_bits(&name(a), kernel.ty(a)), result()),
            Op::Element { array, ref indices, .. } if self.is_proved(inst) => {
                format!("i32({})", self.position(array, indices))
            }
            Op::Element { array, ref indices, message } => self.element(array, indices, message),
            Op::Load(ref access) => return self.load(access, &inst.results),
            Op::Store(ref access, ref values) => return self.store(access, values),
            Op::Accumulate(ref access, ref values) => return self.accumulate(access, values),
            Op::Atomic(op, ref access, value) => self.atomic(op, access, value),
            Op::LocalLoad(local, index) => self.local_load(local, index),
            Op::LocalStore(local, index, value) => return self.local_store(local, index, value),
            Op::Assert { condition, message, ref values } => {
                return self.fault_unless(&name(condition), message, &self.typed(values));
            }
            Op::Print(message, ref values) => return self.print(message, &self.typed(values)),
            Op::If { condition, ref then, ref otherwise } => {
                return self.branch(&name(condition), [then, otherwise], &inst.results);
            }
            Op::Loop { ref init, last, ref body } => return self.repeat(init, last, body, &inst.results),
        };
        self.define(inst.results[0], expression);
    }

    /// The divisor, or 1 where the hardware leaves the division undefined. That gives the results which the IR
    /// specifies.
    fn safe_divisor(&mut self, dividend: Value, divisor: Value) -> String {
        let ty = scalars::holder(self.kernel.ty(divisor));
        let constant = self.kernel.constant(divisor).map(|bits| self.kernel.ty(divisor).to_integer(bits));
        let [dividend, divisor] = [dividend, divisor].map(name);
        if constant.is_some_and(|constant| constant != 0 && constant != -1) {
            return divisor;
        }
        let [zero, one, minus_one, least] = [0, 1, -1, *ty.range().start()].map(|it| literal(ty, ty.wrap(it)));
        let mut is_undefined = format!("({divisor} == {zero})");
        if ty.is_signed() {
            is_undefined += &format!(" | (({dividend} == {least}) & ({divisor} == {minus_one}))");
        }
        self.bind("let", format!("select({divisor}, {one}, {is_undefined})"))
    }

    fn thread_index(&self, axis: u8) -> String {
        let later = axis + 1..self.kernel.rank.unwrap_or(1);
        let index =
            later.rev().fold("thread".to_owned(), |index, axis| format!("{index} / {}", Record::launch_dim(axis)));
        if axis == 0 { format!("i32({index})") } else { format!("i32({index} % {})", Record::launch_dim(axis)) }
    }

    fn argument(&mut self, param: ParamId, offset: usize, shift: Option<Value>, ty: Scalar) -> String {
        let offset = self.record.offset(param) + offset;
        let (words, first_bit) = match shift {
            None => {
                ([offset, offset + 4].map(|byte| self.record.value_word(param, byte)), format!("{}u", offset % 4 * 8))
            }
            Some(shift) => {
                // A thread that has faulted may hold any shift.
                let last = self.record.size() - ty.size();
                let byte = self.bind("let", format!("min({offset}u + bitcast<u32>({}), {last}u)", name(shift)));
                ([&byte, &format!("({byte} + 4u)")].map(|byte| Record::word_at(byte)), format!("({byte} % 4u * 8u)"))
            }
        };
        let bits = match ty.size() {
            8 => scalars::join_halves(&words[0], &words[1]),
            4 => words[0].clone(),
            _ => format!("({} >> {first_bit})", words[0]),
        };
        from_bits(&bits, ty)
    }

    /// Whether an `Op::Element` needs no check. In a flattened branch it does, since threads that failed the range test
    /// run it too.
    fn is_proved(&self, element: &Inst) -> bool {
        !self.is_flattened && self.proved.contains(&element.results[0])
    }

    fn position(&self, array: ParamId, indices: &[Value]) -> String {
        let position = indices.iter().enumerate().fold(None, |outer, (axis, &index)| {
            let index = format!("bitcast<u32>({})", name(index));
            match outer {
                Some(outer) => Some(format!("({outer} * {} + {index})", self.record.dim(array, axis))),
                None => Some(index),
            }
        });
        position.unwrap_or("0u".into())
    }

    /// After a fault the position is 0, which every binding has.
    fn element(&mut self, array: ParamId, indices: &[Value], message: MessageId) -> String {
        let dims: Vec<_> = (0..indices.len()).map(|axis| self.record.dim(array, axis)).collect();
        let test = |(&index, dim): (&Value, &String)| format!("(bitcast<u32>({}) < {dim})", name(index));
        let tests: Vec<_> = indices.iter().zip(&dims).map(test).collect();
        let inside = self.bind("let", tests.join(" & "));
        let mut values = self.typed(indices);
        values.extend(dims.iter().map(|dim| (dim.clone(), Scalar::U32)));
        self.fault_unless(&inside, message, &values);
        format!("i32(select(0u, {}, {inside}))", self.position(array, indices))
    }

    fn assign(&mut self, targets: &[String], values: &[Value]) {
        targets.iter().zip(values).for_each(|(target, &value)| self.line(format!("{target} = {};", name(value))));
    }

    fn branch(&mut self, condition: &str, arms: [&Block; 2], results: &[Value]) {
        // A workgroup reduction's store has barriers, which are not allowed in a branch.
        let has_barrier = |arm: &&Block| self.is_fold() && arm.any(&|op| matches!(op, Op::Store(..)));
        if self.depth > MAX_BRANCH_DEPTH || arms.iter().any(has_barrier) {
            let outer = self.guard.clone();
            let was_flattened = std::mem::replace(&mut self.is_flattened, true);
            for (arm, negation) in arms.into_iter().zip(["", "!"]) {
                self.guard = format!("alive & {}", self.bind("let", format!("{outer} & {negation}{condition}")));
                self.block(arm);
            }
            self.guard = outer;
            self.is_flattened = was_flattened;
            for (index, &result) in results.iter().enumerate() {
                let [then, otherwise] = arms.map(|arm| name(arm.yields[index]));
                self.define(result, format!("select({otherwise}, {then}, {condition})"));
            }
            return;
        }
        let zero = |&result: &Value| format!("{}()", scalars::name(self.kernel.ty(result)));
        let zeros: Vec<_> = results.iter().map(zero).collect();
        let variables: Vec<_> = zeros.into_iter().map(|zero| self.bind("var", zero)).collect();
        for (arm, head) in arms.into_iter().zip([format!("if {condition}"), "else".into()]) {
            if head != "else" || !arm.insts.is_empty() || !results.is_empty() {
                self.braces(head, |this| {
                    this.block(arm);
                    this.assign(&variables, &arm.yields);
                });
            }
        }
        results.iter().zip(variables).for_each(|(&result, variable)| self.define(result, variable));
    }

    fn can_fault(&self, block: &Block) -> bool {
        let mut can_fault = false;
        block.walk(&mut |inst| match inst.op {
            Op::Assert { .. } => can_fault = true,
            Op::Element { .. } => can_fault |= !self.is_proved(inst),
            _ => {}
        });
        can_fault
    }

    fn repeat(&mut self, init: &[Value], last: Option<Value>, body: &Block, results: &[Value]) {
        self.has_loops = true;
        let mut variables: Vec<_> = init.iter().map(|&value| self.bind("var", name(value))).collect();
        variables.extend(last.map(|last| self.bind("var", literal(self.kernel.ty(last), 0))));
        // A thread that has faulted stops after one iteration. If the loop cannot fault, that is tested only once.
        let mut conditions = Vec::new();
        let mut end = last.map(name);
        match last {
            Some(last) if !self.can_fault(body) => {
                let zero = literal(self.kernel.ty(last), 0);
                end = Some(self.bind("let", format!("select({zero}, {}, {})", name(last), self.guard)));
            }
            _ => conditions.push(self.guard.clone()),
        }
        if self.kernel.constant(body.yields[0]) != Some(1) {
            conditions.push(name(body.yields[0]));
        }
        self.braces("loop", |this| {
            body.args.iter().zip(&variables).for_each(|(&arg, variable)| this.define(arg, variable.clone()));
            this.block(body);
            this.assign(&variables, &body.yields[1..]);
            if let Some((last, end)) = last.zip(end) {
                let counter = name(body.args[init.len()]);
                this.line(format!("{} = {counter} + {};", variables[init.len()], literal(this.kernel.ty(last), 1)));
                conditions.push(format!("({counter} != {end})"));
            }
            this.line(format!("if !({}) {{ break; }}", conditions.join(" & ")));
        });
        results.iter().zip(variables).for_each(|(&result, variable)| self.define(result, variable));
    }
}
