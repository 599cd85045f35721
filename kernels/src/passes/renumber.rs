//! Renumbers the parameters, values, locals and messages of a kernel's body.

use crate::ir::{Block, Kernel, LocalId, MessageId, Op, ParamId, Value};

/// Returns the old index of each parameter that is left.
pub fn drop_unused_params(kernel: &mut Kernel) -> Vec<usize> {
    let mut kept = Vec::new();
    kernel.body.walk(&mut |inst| {
        if let Op::Dim(param, _) | Op::Argument(param, ..) | Op::Element { array: param, .. } = inst.op {
            kept.push(param.index());
        }
    });
    kept.sort_unstable();
    kept.dedup();
    let params = (0..kernel.params.len()).map(|old| ParamId(kept.partition_point(|&kept| kept < old) as u32)).collect();
    Renumbering { params, values: 0, locals: 0, messages: 0 }.block(&mut kernel.body);
    kernel.params = kept.iter().map(|&old| kernel.params[old].clone()).collect();
    kept
}

/// The new parameter for each old one, and what to add to each other kind of handle.
pub(super) struct Renumbering {
    pub params: Vec<ParamId>,
    pub values: u32,
    pub locals: u32,
    pub messages: u32,
}

impl Renumbering {
    pub fn block(&self, block: &mut Block) {
        let renumber = |value: &mut Value| value.0 += self.values;
        block.args.iter_mut().chain(&mut block.yields).for_each(renumber);
        for inst in &mut block.insts {
            inst.results.iter_mut().for_each(renumber);
            inst.op.operands_mut(renumber);
            inst.op.blocks_mut().for_each(|block| self.block(block));
            match &mut inst.op {
                Op::Dim(param, _) | Op::Argument(param, ..) | Op::Element { array: param, .. } => {
                    *param = self.params[param.index()]
                }
                Op::Load(access) | Op::Store(access, _) | Op::Accumulate(access, _) | Op::Atomic(_, access, _) => {
                    access.array = self.params[access.array.index()];
                }
                Op::LocalLoad(LocalId(local), _) | Op::LocalStore(LocalId(local), ..) => *local += self.locals,
                _ => {}
            }
            if let Op::Element { message, .. } | Op::Assert { message, .. } | Op::Print(message, _) = &mut inst.op {
                *message = MessageId(message.0 + self.messages);
            }
        }
    }
}
