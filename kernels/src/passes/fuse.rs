//! Joins kernels into one, in which each thread runs their bodies in order.

use super::{keep_in_registers, rebuild};
use crate::ir::{Block, Kernel, LocalId, MessageId, Op, ParamId, Value};

/// Each kernel comes with a key for each parameter, and parameters with one key become one. The kernels must agree on
/// their rank and `fast_math`, and share written arrays only at the thread's own index.
///
/// Returns the kernel, whose messages are theirs in order, and the key of each of its parameters.
pub fn fuse(kernels: &[(&Kernel, &[usize])]) -> (Kernel, Vec<usize>) {
    let name = kernels.iter().map(|(kernel, _)| &kernel.name[..]).collect::<Vec<_>>().join(" + ");
    let (first, _) = kernels[0];
    let mut fused = Kernel {
        name,
        params: Vec::new(),
        values: Vec::new(),
        locals: Vec::new(),
        messages: Vec::new(),
        body: Block::default(),
        sources: first.sources.clone(),
        ..*first
    };
    let mut fused_keys: Vec<usize> = Vec::new();
    for (kernel, keys) in kernels {
        let params = kernel.params.iter().zip(*keys).map(|(param, key)| {
            let same = fused_keys
                .iter()
                .zip(&fused.params)
                .position(|(known, other)| known == key && other.rank == param.rank);
            let position = same.unwrap_or_else(|| {
                fused_keys.push(*key);
                fused.params.push(param.clone());
                fused_keys.len() - 1
            });
            fused.params[position].mutable |= param.mutable;
            ParamId(position as u32)
        });
        let params = params.collect();
        let [values, locals, messages] =
            [fused.values.len(), fused.locals.len(), fused.messages.len()].map(|len| len as u32);
        let mut body = kernel.body.clone();
        Renumbering { params, values, locals, messages }.block(&mut body);
        fused.body.insts.append(&mut body.insts);
        fused.values.extend(&kernel.values);
        fused.locals.extend(kernel.locals.iter().cloned());
        fused.messages.extend(kernel.messages.iter().cloned());
    }
    rebuild::rebuild(&mut fused, &|_, _, _| None);
    keep_in_registers(&mut fused);
    (fused, fused_keys)
}

/// The new parameter for each old one, and what to add to each other kind of handle.
struct Renumbering {
    params: Vec<ParamId>,
    values: u32,
    locals: u32,
    messages: u32,
}

impl Renumbering {
    fn block(&self, block: &mut Block) {
        let renumber = |value: &mut Value| value.0 += self.values;
        block.args.iter_mut().chain(&mut block.yields).for_each(renumber);
        for inst in &mut block.insts {
            inst.results.iter_mut().for_each(renumber);
            inst.op.operands_mut(renumber);
            inst.op.blocks_mut().for_each(|block| self.block(block));
            match &mut inst.op {
                Op::Dim(param, _) | Op::Argument(param, _) | Op::Element { array: param, .. } => {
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
