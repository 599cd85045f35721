//! Fuses kernels into one, in which each thread runs their bodies in order.

use super::renumber::Renumbering;
use super::{keep_in_registers, rebuild};
use crate::ir::{Block, Kernel, ParamId};

/// Each kernel comes with a key for each parameter, and parameters with the same key are merged. The kernels must have
/// the same rank, and share written arrays only at the thread's own index.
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
        fast_math: kernels.iter().all(|(kernel, _)| kernel.fast_math),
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
