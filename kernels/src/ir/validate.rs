//! Checks the rules that the devices rely on. A failure is a bug in the compiler, never in a kernel.

use rustc_hash::FxHashMap;

use super::{Access, Atomic, Binary, Block, Inst, Kernel, LocalId, MessageId, Op, ParamId, Piece, Unary, Value};
use crate::types::Scalar;

/// Says which rule is broken, if any.
pub fn validate(kernel: &Kernel) -> Result<(), String> {
    let visible = kernel.values.iter().map(|value| value.constant.is_some()).collect::<Vec<_>>();
    let mut validator = Validator { kernel, defined: visible.clone(), visible, elements: FxHashMap::default() };
    validator.block(&kernel.body, &[], &[])
}

struct Validator<'a> {
    kernel: &'a Kernel,
    defined: Vec<bool>,
    visible: Vec<bool>,
    elements: FxHashMap<Value, ParamId>,
}

fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("the IR breaks the rule that {rule}")) }
}

impl Validator<'_> {
    fn types(&self, values: &[Value]) -> Vec<Scalar> {
        values.iter().map(|&value| self.kernel.ty(value)).collect()
    }

    fn define(&mut self, values: &[Value]) -> Result<(), String> {
        values.iter().try_for_each(|value| {
            self.visible[value.index()] = true;
            require(!std::mem::replace(&mut self.defined[value.index()], true), "a value is defined once")
        })
    }

    fn block(&mut self, block: &Block, args: &[Scalar], yields: &[Scalar]) -> Result<(), String> {
        require(self.types(&block.args) == args && self.types(&block.yields) == yields, "blocks fit their operation")?;
        self.define(&block.args)?;
        for inst in &block.insts {
            let mut are_visible = true;
            inst.op.operands(|value| are_visible &= self.visible[value.index()]);
            require(are_visible, "operands are visible")?;
            self.inst(inst)?;
            self.define(&inst.results)?;
        }
        require(block.yields.iter().all(|value| self.visible[value.index()]), "yields are visible")?;
        for value in block.args.iter().chain(block.insts.iter().flat_map(|inst| &inst.results)) {
            self.visible[value.index()] = false;
        }
        Ok(())
    }

    fn inst(&mut self, inst: &Inst) -> Result<(), String> {
        use Scalar::{Bool, F16, F32, F64, I32, U32, U64};
        let kernel = self.kernel;
        let ty = |value: &Value| kernel.ty(*value);
        let results = self.types(&inst.results);
        let local = |id: &LocalId| &kernel.locals[id.index()];
        let fits = match (&inst.op, &results[..]) {
            (Op::ThreadIndex(axis), [I32]) => kernel.rank > Some(*axis),
            (Op::Dim(array, axis), [I32]) => kernel.params[array.index()].rank > *axis,
            (Op::Argument(param, offset, shift), [result]) => {
                let param = &kernel.params[param.index()];
                param.rank == 0
                    && *offset as usize + result.size() <= param.element.size()
                    && shift.is_none_or(|shift| ty(&shift) == I32)
            }
            (Op::Unary(op, a), [result]) => {
                ty(a) == *result
                    && match op {
                        Unary::Neg => !matches!(result, Bool | F16),
                        Unary::Not => !result.is_float(),
                        Unary::CountOnes | Unary::LeadingZeros | Unary::TrailingZeros => result.is_integer(),
                        _ => matches!(result, F32 | F64),
                    }
            }
            (Op::Binary(op, a, b), [result]) => {
                [ty(a), ty(b)] == [*result; 2]
                    && match op {
                        Binary::And | Binary::Or | Binary::Xor => !result.is_float(),
                        Binary::Rem | Binary::Shl | Binary::Shr => result.is_integer(),
                        Binary::MulHigh => matches!(result, U32 | U64),
                        Binary::OverCubedRoot => *result == F32,
                        _ => !matches!(result, Bool | F16),
                    }
            }
            (Op::Compare(_, a, b), [Bool]) => ty(a) == ty(b) && ty(a) != F16,
            (Op::MulAdd(a, b, c, _), [result @ (F32 | F64)]) => [ty(a), ty(b), ty(c)] == [*result; 3],
            (Op::Select(condition, a, b), [result]) => [ty(condition), ty(a), ty(b)] == [Bool, *result, *result],
            (Op::Cast(a), [result]) => match (ty(a), *result) {
                (F16, other) | (other, F16) => other == F32,
                (from, to) => to != Bool && (from != Bool || to.is_integer()),
            },
            (Op::Bitcast(a), [result]) => ty(a).bits() == result.bits() && *result != Bool,
            (Op::Element { array, indices, .. }, [I32]) => {
                self.elements.insert(inst.results[0], *array);
                self.types(indices) == vec![I32; usize::from(kernel.params[array.index()].rank)]
            }
            (Op::Load(access), _) => self.access(access, &results, false),
            (Op::Store(access, values), []) => self.access(access, &self.types(values), true),
            (Op::Accumulate(access, values), []) => {
                !self.types(values).contains(&Bool) && self.access(access, &self.types(values), true)
            }
            (Op::Atomic(op, access, value), [result]) => {
                let suits = match op {
                    Atomic::Exchange => true,
                    Atomic::CompareExchange(old) => ty(old) == *result,
                    Atomic::Bitwise(op) => matches!(op, Binary::And | Binary::Or | Binary::Xor) && !result.is_float(),
                    _ => *result != Bool,
                };
                suits && ty(value) == *result && self.access(access, &results, true)
            }
            (Op::LocalLoad(id, index), [result]) => ty(index) == I32 && local(id).ty == *result && local(id).len > 0,
            (Op::LocalStore(id, index, value), []) => {
                ty(index) == I32 && local(id).ty == ty(value) && local(id).table.is_none() && local(id).len > 0
            }
            (Op::Assert { condition, message, values }, []) => ty(condition) == Bool && self.message(*message, values),
            (Op::Print(message, values), []) => self.message(*message, values),
            (Op::If { condition, .. }, _) => {
                inst.op.blocks().try_for_each(|block| self.block(block, &[], &results))?;
                ty(condition) == Bool
            }
            (Op::Loop { init, last, body }, _) => {
                let args = [&results[..], &self.types(last.as_slice())].concat();
                self.block(body, &args, &[&[Bool], &results[..]].concat())?;
                self.types(init) == results && last.is_none_or(|last| matches!(ty(&last), U32 | U64))
            }
            _ => false,
        };
        if fits { Ok(()) } else { require(false, &format!("`{}` fits its operands", inst.op.name())) }
    }

    fn access(&self, access: &Access, types: &[Scalar], writes: bool) -> bool {
        let param = &self.kernel.params[access.array.index()];
        let size = param.element.size();
        let is_inside = |(&offset, ty): (&u32, &Scalar)| {
            (offset as usize).is_multiple_of(ty.size()) && offset as usize + ty.size() <= size
        };
        self.elements.get(&access.element) == Some(&access.array)
            && (param.mutable || !writes)
            && access.shift.is_none_or(|shift| self.kernel.ty(shift) == Scalar::I32)
            && access.offsets.len() == types.len()
            && access.offsets.is_sorted_by(|a, b| a < b)
            && access.offsets.iter().zip(types).all(is_inside)
    }

    fn message(&self, message: MessageId, values: &[Value]) -> bool {
        let leaves = self.kernel.messages[message.index()].pieces.iter().flat_map(|piece| match piece {
            Piece::Value(ty, _) => ty.leaves(),
            Piece::Text(_) => Vec::new(),
        });
        leaves.map(|leaf| leaf.scalar).eq(self.types(values))
    }
}
