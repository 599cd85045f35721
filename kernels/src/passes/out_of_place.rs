//! Turns an in-place update into one that reads from another array, so that a caller who needs the old contents need
//! not copy them.

use rustc_hash::FxHashMap;

use super::usage::{AccessPattern, usage};
use crate::ir::{Block, Inst, Kernel, Op, Param, ParamId, Value};

/// The kernel with one more parameter, from which it loads what it used to load from `param`. Returns `None` unless
/// each thread loads only from its own element, and only before it writes there.
pub fn out_of_place(kernel: &Kernel, param: usize) -> Option<Kernel> {
    let mut is_written = false;
    let mut is_fit = matches!(usage(kernel)[param].pattern(), AccessPattern::Own(_));
    kernel.body.walk(&mut |inst| match &inst.op {
        Op::Loop { .. } => is_fit = false,
        Op::Load(access) => is_fit &= !(is_written && access.array.index() == param),
        op => is_written |= op.access().is_some_and(|access| access.array.index() == param),
    });
    if !is_fit {
        return None;
    }
    let mut kernel = kernel.clone();
    let mut body = std::mem::take(&mut kernel.body);
    kernel.params.push(Param { mutable: false, ..kernel.params[param].clone() });
    redirect(&mut body, &mut kernel, ParamId(param as u32), &mut FxHashMap::default());
    Some(Kernel { body, ..kernel })
}

/// `twins` has the element of the new parameter for each of the old one's.
fn redirect(block: &mut Block, kernel: &mut Kernel, old: ParamId, twins: &mut FxHashMap<Value, Value>) {
    let new = ParamId(kernel.params.len() as u32 - 1);
    for mut inst in std::mem::take(&mut block.insts) {
        let mut twin = None;
        match &mut inst.op {
            Op::Element { array, indices, message } if *array == old => {
                let element = Value(kernel.values.len() as u32);
                kernel.values.push(kernel.values[inst.results[0].index()]);
                twins.insert(inst.results[0], element);
                let op = Op::Element { array: new, indices: indices.clone(), message: *message };
                twin = Some(Inst { op, results: vec![element], span: inst.span });
            }
            Op::Load(access) if access.array == old => {
                access.array = new;
                access.element = twins[&access.element];
            }
            op => op.blocks_mut().for_each(|inner| redirect(inner, kernel, old, twins)),
        }
        block.insts.push(inst);
        block.insts.extend(twin);
    }
}
