//! What each instruction does in the backward pass.

use weft_kernels::Program;
use weft_kernels::adjoint::Differentiable;

use super::activity::Link;
use super::call::ReverseCall;
use super::launch::{CompileContext, Primal, ReverseLaunch};
use super::sharded::ReverseSharded;
use crate::device::Role;
use crate::error::{Error, Result};
use crate::program::{Kind, Launches, Slot};

pub(super) enum Reverse {
    Input(Slot, usize),
    Swap(Slot, Slot),
    Launch(Box<ReverseLaunch>),
    Sharded(Box<ReverseSharded>),
    Call(ReverseCall),
}

impl Reverse {
    /// Builds it from the links of one instruction. Returns `None` if no derivative flows through that.
    pub fn new(links: &mut [Link], kernels: &Program, context: &mut CompileContext) -> Result<Option<Reverse>> {
        let link = &links[0];
        let active = link.active();
        Ok(match &link.instruction.kind {
            Kind::Launch(_) if links.iter().all(|link| link.kernel.is_none()) => None,
            Kind::Launch(group) => {
                let primal = as_one_kernel(group, links, kernels)?;
                match &group.sharded {
                    Some(plan) => {
                        ReverseSharded::new(group, plan, primal, context)?.map(Box::new).map(Reverse::Sharded)
                    }
                    None => ReverseLaunch::new(group, &primal, group.extent.expected(), context)?
                        .map(Box::new)
                        .map(Reverse::Launch),
                }
            }
            _ if !active.contains(&true) => None,
            _ if let Some(number) = link.input() => Some(Reverse::Input(link.slots[0], number)),
            Kind::Swap(first, second) => Some(Reverse::Swap(*first, *second)),
            Kind::Call(call) => {
                ReverseCall::new(call, &link.instruction.origin, &link.edges, &active)?.map(Reverse::Call)
            }
            _ => None,
        })
    }

    /// The slots that a tape entry records, each with whether its contents are saved.
    pub fn kept_slots(&self) -> &[(Slot, bool)] {
        match self {
            Reverse::Launch(launch) => &launch.arguments,
            Reverse::Sharded(launch) => &launch.arguments,
            Reverse::Call(call) => &call.operands,
            Reverse::Input(..) | Reverse::Swap(..) => &[],
        }
    }
}

/// A fused group gets a single adjoint kernel. That recomputes the values that the launches pass to each other, so they
/// need not be saved.
fn as_one_kernel(group: &Launches, links: &mut [Link], kernels: &Program) -> Result<Primal> {
    let mut parts = Vec::new();
    for (link, launch) in links.iter_mut().zip(&group.launches) {
        let kernel = link.kernel.take().map_or_else(|| kernels.differentiable(&launch.kernel), Ok);
        parts.push((kernel.map_err(Error::invalid)?, &launch.arguments[..]));
    }
    if let [link] = links {
        let (mut kernel, _) = parts.remove(0);
        // Each thread of an expression stores to a different element. Analysis misses that where a slab shifts the
        // index.
        if group.launches[0].role == Role::Expression {
            kernel.assume_distinct_stores();
        }
        return Ok(Primal {
            kernel,
            arguments: link.slots.clone(),
            varied: link.varied.clone(),
            useful: link.useful.clone(),
        });
    }
    let (kernel, arguments) = Differentiable::fused(&parts).map_err(Error::invalid)?;
    let in_any = |marks_of: fn(&Link) -> Vec<bool>| {
        let marks = links.iter().flat_map(|link| link.slots.iter().zip(marks_of(link)));
        let marked: Vec<Slot> = marks.filter_map(|(&slot, mark)| mark.then_some(slot)).collect();
        arguments.iter().map(|slot| marked.contains(slot)).collect()
    };
    Ok(Primal {
        kernel,
        varied: in_any(|link| link.varied.clone()),
        useful: in_any(|link| link.useful.clone()),
        arguments,
    })
}
