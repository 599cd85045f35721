//! Appends instructions, without simplifying them, to a block of a finished kernel.

use super::{Block, Inst, Op, Value, ValueInfo};
use crate::source::Span;
use crate::types::Scalar;

pub(crate) struct Appender<'a> {
    pub values: &'a mut Vec<ValueInfo>,
    pub insts: &'a mut Vec<Inst>,
    pub span: Span,
}

impl Appender<'_> {
    fn add(&mut self, info: ValueInfo) -> Value {
        self.values.push(info);
        Value(self.values.len() as u32 - 1)
    }

    /// A value that the caller will make a block's argument.
    pub fn value(&mut self, ty: Scalar) -> Value {
        self.add(ValueInfo { ty, constant: None })
    }

    pub fn constant(&mut self, ty: Scalar, bits: u64) -> Value {
        self.add(ValueInfo { ty, constant: Some(bits) })
    }

    pub fn emit(&mut self, op: Op, types: &[Scalar]) -> Vec<Value> {
        let results: Vec<_> = types.iter().map(|&ty| self.value(ty)).collect();
        self.insts.push(Inst { op, results: results.clone(), span: self.span });
        results
    }

    /// An instruction with one result.
    pub fn pure(&mut self, op: Op, ty: Scalar) -> Value {
        self.emit(op, &[ty])[0]
    }

    /// Each closure fills an arm, and returns what it yields.
    pub fn branch(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Appender<'_>) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Appender<'_>) -> Vec<Value>,
    ) -> Vec<Value> {
        let (then, otherwise) = (self.block(then), self.block(otherwise));
        let types: Vec<_> = then.yields.iter().map(|value| self.values[value.index()].ty).collect();
        self.emit(Op::If { condition, then, otherwise }, &types)
    }

    fn block(&mut self, fill: impl FnOnce(&mut Appender<'_>) -> Vec<Value>) -> Block {
        let mut insts = Vec::new();
        let yields = fill(&mut Appender { values: self.values, insts: &mut insts, span: self.span });
        Block { args: Vec::new(), insts, yields }
    }
}
