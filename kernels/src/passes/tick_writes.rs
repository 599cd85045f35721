//! Makes a kernel record which elements it writes, for change detection.

use rustc_hash::FxHashMap;

use crate::ir::{Access, Block, Inst, Kernel, Op, Param, ParamId, Value, ValueInfo};
use crate::source::Span;
use crate::types::{Scalar, Type};

/// Which threads write to an array, as far as the code tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writers {
    None,
    /// Every write is under a condition.
    Some,
    /// All that do not fault.
    All,
}

pub fn writers(kernel: &Kernel, param: usize) -> Writers {
    let array = ParamId(param as u32);
    if always_writes(&kernel.body, array) {
        Writers::All
    } else if kernel.body.any(&|op| written(op, array).is_some()) {
        Writers::Some
    } else {
        Writers::None
    }
}

/// Appends two parameters: a `u32` array of the shape of `param`, and a `u32` tick. A thread that writes an element of
/// `param` also stores the tick at the same index of that array.
pub fn tick_writes(kernel: &mut Kernel, param: usize) {
    let Param { name, rank, shape, .. } = kernel.params[param].clone();
    let element = Type::Scalar(Scalar::U32);
    let ticks = ParamId(kernel.params.len() as u32);
    kernel.params.push(Param { name: format!("_{name}_ticks"), element: element.clone(), rank, mutable: true, shape });
    kernel.params.push(Param { name: format!("_{name}_tick"), element, rank: 0, mutable: false, shape: None });

    let tick = new_value(&mut kernel.values, Scalar::U32);
    let span = kernel.body.insts.first().map_or(Span::default(), |inst| inst.span);
    kernel.body.insts.insert(0, Inst { op: Op::Argument(ParamId(ticks.0 + 1), 0, None), results: vec![tick], span });
    let array = ParamId(param as u32);
    Rewriter { values: &mut kernel.values, array, ticks, tick, tick_elements: FxHashMap::default() }
        .rewrite(&mut kernel.body);
    debug_assert_eq!(crate::ir::validate(kernel), Ok(()));
}

fn written(op: &Op, array: ParamId) -> Option<&Access> {
    op.access().filter(|access| access.array == array && !matches!(op, Op::Load(_)))
}

fn always_writes(block: &Block, array: ParamId) -> bool {
    block.insts.iter().any(|inst| match &inst.op {
        Op::If { then, otherwise, .. } => always_writes(then, array) && always_writes(otherwise, array),
        Op::Loop { body, .. } => always_writes(body, array),
        op => written(op, array).is_some(),
    })
}

fn new_value(values: &mut Vec<ValueInfo>, ty: Scalar) -> Value {
    values.push(ValueInfo { ty, constant: None });
    Value(values.len() as u32 - 1)
}

struct Rewriter<'a> {
    values: &'a mut Vec<ValueInfo>,
    array: ParamId,
    ticks: ParamId,
    tick: Value,
    /// For each element of `array`, the operation that finds its tick.
    tick_elements: FxHashMap<Value, Op>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self, block: &mut Block) {
        for mut inst in std::mem::take(&mut block.insts) {
            inst.op.blocks_mut().for_each(|nested| self.rewrite(nested));
            if let Op::Element { array, indices, message } = &inst.op
                && *array == self.array
            {
                let op = Op::Element { array: self.ticks, indices: indices.clone(), message: *message };
                self.tick_elements.insert(inst.results[0], op);
            }
            let tick_element = written(&inst.op, self.array).map(|access| self.tick_elements[&access.element].clone());
            let span = inst.span;
            block.insts.push(inst);
            if let Some(op) = tick_element {
                let element = new_value(self.values, Scalar::I32);
                block.insts.push(Inst { op, results: vec![element], span });
                let access = Access { array: self.ticks, element, shift: None, offsets: vec![0] };
                block.insts.push(Inst { op: Op::Store(access, vec![self.tick]), results: Vec::new(), span });
            }
        }
    }
}
