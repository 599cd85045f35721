//! Scalar promotion: keeps a thread's own element in registers through a loop that updates it, as `force[i] += ..`
//! does. The loop then carries an ordinary reduction. The element's bounds check stays where it is, so the same fault
//! comes first.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::ir::{Access, Appender, Binary, Block, Compare, Inst, Kernel, Op, ParamId, Value, ValueInfo};
use crate::passes::{AccessPattern, usage};
use crate::types::Scalar;

/// More scalars than this would not stay in registers.
const MOST_FIELDS: usize = 16;

pub(super) fn carry_own_elements(kernel: &mut Kernel) {
    let usages = (0..).map(ParamId).zip(usage(kernel));
    for (array, _) in usages.filter(|(_, usage)| usage.stores != AccessPattern::Nothing && !usage.is_shared()) {
        let mut elements = FxHashMap::default();
        kernel.body.walk(&mut |inst| {
            if matches!(inst.op, Op::Element { array: other, .. } if other == array) {
                elements.insert(inst.results[0], inst.op.clone());
            }
        });
        Promotion { array, elements, values: &mut kernel.values }.block(&mut kernel.body);
    }
}

struct Promotion<'a> {
    array: ParamId,
    elements: FxHashMap<Value, Op>,
    values: &'a mut Vec<ValueInfo>,
}

/// The current value of each scalar of the element, by its offset.
type Fields = BTreeMap<u32, Value>;

impl Promotion<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut inst in std::mem::take(&mut block.insts) {
            let Some((element, types)) = self.only_element(&inst.op) else {
                inst.op.blocks_mut().for_each(|inner| self.block(inner));
                block.insts.push(inst);
                continue;
            };
            let array = self.array;
            let span = inst.span;
            let (offsets, types): (Vec<u32>, Vec<Scalar>) = types.into_iter().unzip();
            let access = |inside: &mut Appender<'_>| {
                let element = inside.pure(element.clone(), Scalar::I32);
                Access { array, element, shift: None, offsets: offsets.clone() }
            };
            let mut before = Appender { values: self.values, insts: &mut block.insts, span };
            let exists = is_in_bounds(&mut before, &element);
            let zeros = types.iter().map(|&ty| before.constant(ty, 0)).collect();
            let load = |inside: &mut Appender<'_>| {
                let access = access(inside);
                inside.emit(Op::Load(access), &types)
            };
            let first = before.branch(exists, load, |_| zeros);

            let mut fields: Fields = offsets.iter().copied().zip(first).collect();
            self.carry_through(&mut inst, &mut fields, &mut FxHashMap::default());
            block.insts.push(inst);
            let store = |inside: &mut Appender<'_>| {
                let access = access(inside);
                inside.emit(Op::Store(access, fields.into_values().collect()), &[])
            };
            Appender { values: self.values, insts: &mut block.insts, span }.branch(exists, store, |_| Vec::new());
        }
    }

    /// If a loop accesses only one element of the array and stores to it, returns that element and the type of each
    /// scalar that is accessed.
    fn only_element(&self, op: &Op) -> Option<(Op, BTreeMap<u32, Scalar>)> {
        let Op::Loop { body, .. } = op else { return None };
        let mut accesses = Vec::new();
        body.walk(&mut |inst| {
            accesses.extend(inst.op.access().filter(|it| it.array == self.array).map(|it| (it, inst)))
        });
        let element = &self.elements[&accesses.first()?.0.element];
        let Op::Element { indices, .. } = element else { return None };
        let mut types = BTreeMap::new();
        let mut is_stored = false;
        for (access, inst) in accesses {
            let scalars = match &inst.op {
                Op::Load(_) => &inst.results,
                Op::Store(_, scalars) => scalars,
                _ => return None,
            };
            is_stored |= inst.results.is_empty();
            let is_same =
                matches!(&self.elements[&access.element], Op::Element { indices: other, .. } if other == indices);
            if !is_same || access.shift.is_some() {
                return None;
            }
            types.extend(
                access.offsets.iter().zip(scalars).map(|(&offset, scalar)| (offset, self.values[scalar.index()].ty)),
            );
        }
        let inner = body.defined_values();
        let is_invariant = !indices.iter().any(|index| inner.contains(index));
        (is_stored && is_invariant && types.len() <= MOST_FIELDS).then(|| (element.clone(), types))
    }

    fn fresh(&mut self, fields: &Fields) -> Fields {
        let copies = fields.iter().map(|(&offset, &value)| {
            self.values.push(ValueInfo { constant: None, ..self.values[value.index()] });
            (offset, Value(self.values.len() as u32 - 1))
        });
        copies.collect()
    }

    /// Threads the fields through a branch or a loop, as extra arguments and results.
    fn carry_through(&mut self, inst: &mut Inst, fields: &mut Fields, loaded: &mut FxHashMap<Value, Value>) {
        if let Op::Loop { init, body, .. } = &mut inst.op {
            let args = self.fresh(fields);
            body.args.splice(init.len()..init.len(), args.values().copied());
            init.extend(fields.values());
            *fields = args;
        }
        inst.op.blocks_mut().for_each(|block| self.carry(block, fields.clone(), loaded));
        *fields = self.fresh(fields);
        inst.results.extend(fields.values());
    }

    /// Replaces the block's accesses with the fields, and makes it yield them.
    fn carry(&mut self, block: &mut Block, mut fields: Fields, loaded: &mut FxHashMap<Value, Value>) {
        let array = self.array;
        let reaches = |op: &Op| op.access().is_some_and(|access| access.array == array);
        block.insts.retain_mut(|inst| {
            inst.op.operands_mut(|value| *value = *loaded.get(value).unwrap_or(value));
            match &inst.op {
                Op::Load(access) if access.array == array => {
                    loaded.extend(
                        inst.results.iter().zip(&access.offsets).map(|(&result, offset)| (result, fields[offset])),
                    );
                }
                Op::Store(access, scalars) if access.array == array => {
                    fields.extend(access.offsets.iter().copied().zip(scalars.iter().copied()));
                }
                op if op.blocks().any(|inner| inner.any(&reaches)) => {
                    self.carry_through(inst, &mut fields, loaded);
                    return true;
                }
                _ => {
                    inst.op.blocks_mut().for_each(|inner| self.carry(inner, Fields::new(), loaded));
                    return true;
                }
            }
            false
        });
        block.yields.iter_mut().for_each(|value| *value = *loaded.get(value).unwrap_or(value));
        block.yields.extend(fields.values());
    }
}

fn is_in_bounds(out: &mut Appender<'_>, element: &Op) -> Value {
    let mut all = out.constant(Scalar::Bool, 1);
    let Op::Element { array, indices, .. } = element else { return all };
    for (axis, &index) in (0..).zip(indices) {
        let length = out.pure(Op::Dim(*array, axis), Scalar::I32);
        let [index, length] = [index, length].map(|value| out.pure(Op::Cast(value), Scalar::U32));
        let is_inside = out.pure(Op::Compare(Compare::Lt, index, length), Scalar::Bool);
        all = out.pure(Op::Binary(Binary::And, all, is_inside), Scalar::Bool);
    }
    all
}
