//! Binding operands to the parameters of a group's members, after checking that they match what the code was compiled
//! for.

use weft_kernels::Diagnostic;
use weft_kernels::ir::Param;

use super::RawArray;
use super::member::Members;
use crate::device::launch::{Launch, Operand, stacked_dims};
use crate::error::{Error, Result};

/// One operand, and the parameters that see it with the same rank and element type.
pub(super) struct Binding {
    pub operand: usize,
    /// The first of those parameters, made mutable if any of them is.
    param: Param,
    element_size: usize,
    is_stacked: bool,
    /// For each of those parameters, the index of its member and its index within that member.
    targets: Vec<(usize, usize)>,
    /// For a value: a copy of it for each iteration of a temporal block.
    kept: Vec<Vec<u64>>,
}

pub(super) fn bindings(members: &mut Members) -> Result<Vec<Binding>> {
    let mut bindings: Vec<Binding> = Vec::new();
    for (member, Launch { kernel, arguments, .. }) in members.all_mut().map(|member| &member.launch).enumerate() {
        for (position, (param, &operand)) in kernel.params.iter().zip(arguments).enumerate() {
            if param.mutable && arguments.iter().filter(|&&other| other == operand).count() > 1 {
                return Err(mismatch(param, "is bound to an array that another parameter has too"));
            }
            let is_same = |known: &&mut Binding| {
                (known.operand, known.param.rank, &known.param.element) == (operand, param.rank, &param.element)
            };
            match bindings.iter_mut().find(is_same) {
                Some(known) => {
                    known.param.mutable |= param.mutable;
                    known.targets.push((member, position));
                }
                None => {
                    let element_size = param.element.size();
                    let targets = vec![(member, position)];
                    let is_stacked = kernel.is_stacked;
                    bindings.push(Binding {
                        operand,
                        param: param.clone(),
                        element_size,
                        is_stacked,
                        targets,
                        kept: Vec::new(),
                    });
                }
            }
        }
    }
    Ok(bindings)
}

impl Binding {
    #[inline]
    pub fn bind(&self, operand: &mut Operand<'_>, members: &mut Members) -> Result<()> {
        let param = &self.param;
        let buffer = operand.buffer();
        let dims = match usize::from(param.rank) {
            _ if buffer.element_size() != self.element_size => return Err(mismatch(param, "is given another type")),
            1 => [buffer.len() as i32, 1, 1, 1],
            0 if buffer.len() == 1 => [1; 4],
            rank if rank > 0 && rank == buffer.shape().len() => dims(buffer.shape()),
            rank if self.is_stacked
                && let Some(shape) = stacked_dims(rank, buffer.shape()) =>
            {
                dims(&shape)
            }
            _ => return Err(mismatch(param, "is given an array of another rank")),
        };
        let data = match operand {
            _ if !param.mutable => operand.buffer().bytes().as_ptr().cast_mut(),
            Operand::Write(buffer) => buffer.bytes_mut().as_mut_ptr(),
            Operand::Read(_) => return Err(mismatch(param, "is given an array that may only be read")),
        };
        for &(member, position) in &self.targets {
            if let Some(member) = members.each.get_mut(member).or(members.merged.as_mut()) {
                member.arrays[position] = RawArray { data, dims };
            }
        }
        Ok(())
    }

    /// For a value, points argument set `1 + iteration` of each member at a copy of it, so that the operand may change.
    pub fn keep_value(&mut self, iteration: usize, operands: &[Operand<'_>], members: &mut Members) {
        if self.param.rank > 0 || self.param.mutable {
            return;
        }
        let bytes = operands[self.operand].buffer().bytes();
        if self.kept.len() <= iteration {
            self.kept.resize(iteration + 1, vec![0; self.element_size.div_ceil(size_of::<u64>())]);
        }
        let copy = bytemuck::cast_slice_mut::<u64, u8>(&mut self.kept[iteration]);
        copy[..bytes.len()].copy_from_slice(bytes);
        for &(member, position) in &self.targets {
            if let Some(member) = members.each.get_mut(member).or(members.merged.as_mut()) {
                member.arrays[(1 + iteration) * member.launch.arguments.len() + position].data = copy.as_mut_ptr();
            }
        }
    }
}

#[inline]
pub(super) fn dims(shape: &[usize]) -> [i32; 4] {
    std::array::from_fn(|axis| shape.get(axis).map_or(1, |&dim| dim as i32))
}

#[cold]
fn mismatch(param: &Param, problem: &str) -> Error {
    Error::invalid(Diagnostic::error(format!("the parameter `{}` {problem}", param.name)))
}
