//! A function that has been outlined from a kernel, to be differentiated.

use rustc_hash::FxHashMap;

use crate::adjoint::{Flow, bits_refusal};
use crate::diagnostic::{Error, Result};
use crate::ir::{Block, Builder, Kernel, Local, Op, Value, ValueInfo};
use crate::passes;
use crate::types::Scalar;

/// Its body's arguments are its variables, and then what it captures. It may read the kernel's arrays, and shares the
/// numbering of its locals and messages.
#[derive(Clone)]
pub(crate) struct Function {
    pub code: Kernel,
    pub variables: usize,
    /// Whether it computes some values twice, and needs the same bits both times.
    pub must_repeat: bool,
}

impl Function {
    /// Outlines a block of `builder`'s into the empty kernel `frame`. Also returns the values that it captures.
    pub fn extract(builder: &Builder, mut body: Block, frame: Kernel) -> (Function, Vec<Value>) {
        let variables = body.args.len();
        let mut numbering = Numbering { builder, new: FxHashMap::default(), values: Vec::new(), captured: Vec::new() };
        numbering.block(&mut body);
        let Numbering { new, values, captured, .. } = numbering;
        body.args.extend(captured.iter().map(|value| new[value]));
        let mut code = Kernel { values, body, ..frame };
        passes::remove_dead_code(&mut code);
        (Function { code, variables, must_repeat: false }, captured)
    }

    /// Another function of the same arguments. `write` gives what it yields, and its locals.
    pub(super) fn rewritten(&self, write: impl FnOnce(&mut Builder, &[Value]) -> (Vec<Value>, Vec<Local>)) -> Function {
        let mut builder = Builder::new();
        let args: Vec<_> = self.code.body.args.iter().map(|&arg| builder.value(self.code.ty(arg))).collect();
        let (yields, locals) = write(&mut builder, &args);
        let (values, body) = builder.finish();
        let mut code = self.code.with_code(values, locals, Block { args, yields, ..body });
        passes::remove_dead_code(&mut code);
        Function { code, ..*self }
    }

    pub(super) fn inputs(&self) -> &[Value] {
        &self.code.body.args[..self.variables]
    }

    pub(super) fn outputs(&self) -> &[Value] {
        &self.code.body.yields
    }

    /// The type of its variables and of its results.
    pub(super) fn float(&self) -> Scalar {
        self.code.ty(self.inputs()[0])
    }

    /// Refuses a function whose result depends on its variables through the bits of a float.
    pub(super) fn check_bits(&self) -> Result<()> {
        let flow = Flow::new(&self.code);
        let active = flow.between_values(self.inputs(), self.outputs());
        let mut refusal: Option<Error> = None;
        self.code.body.walk(&mut |inst| {
            refusal = refusal.take().or_else(|| bits_refusal(&self.code, inst, |value| active[flow.value(value)]));
        });
        refusal.map_or(Ok(()), Err)
    }

    /// Whether a derivative passes through a loop.
    pub(super) fn has_active_loop(&self) -> bool {
        let flow = Flow::new(&self.code);
        let active = flow.between_values(self.inputs(), self.outputs());
        let is_active = |value: &Value| active[flow.value(*value)];
        let mut found = false;
        self.code
            .body
            .walk(&mut |inst| found |= matches!(inst.op, Op::Loop { .. }) && inst.results.iter().any(is_active));
        found
    }
}

/// Renumbers a block's values from 0.
struct Numbering<'a> {
    builder: &'a Builder,
    new: FxHashMap<Value, Value>,
    values: Vec<ValueInfo>,
    captured: Vec<Value>,
}

impl Numbering<'_> {
    fn define(&mut self, value: &mut Value) {
        self.values.push(ValueInfo { ty: self.builder.ty(*value), constant: self.builder.bits(*value) });
        let new = Value(self.values.len() as u32 - 1);
        self.new.insert(std::mem::replace(value, new), new);
    }

    fn read(&mut self, value: &mut Value) {
        if let Some(&new) = self.new.get(value) {
            *value = new;
            return;
        }
        if self.builder.bits(*value).is_none() {
            self.captured.push(*value);
        }
        self.define(value);
    }

    fn block(&mut self, block: &mut Block) {
        block.args.iter_mut().for_each(|arg| self.define(arg));
        for inst in &mut block.insts {
            inst.op.operands_mut(|operand| self.read(operand));
            inst.op.blocks_mut().for_each(|inner| self.block(inner));
            inst.results.iter_mut().for_each(|result| self.define(result));
        }
        block.yields.iter_mut().for_each(|value| self.read(value));
    }
}
