//! Finds, before the run, the operations that lie between the inputs and the result, and gives each its reverse.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::Program;
use weft_kernels::adjoint::Differentiable;

use super::host::{ReverseHost, host_flow};
use super::launch::ReverseLaunch;
use super::program::{Action, Operation};
use crate::array::Buffer;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::routine::{Slot, Step};

pub(super) enum Reverse {
    Input(Slot, usize),
    Swap(Slot, Slot),
    Launch(Box<ReverseLaunch>),
    Host(ReverseHost),
}

/// One operation's part in the flow.
struct Link {
    /// A launch's arguments, or else the operation's inputs and then its outputs.
    slots: Vec<Slot>,
    /// Pairs of positions in `slots`, unless it is a launch. That has its kernel's once anything varied reaches it.
    edges: Vec<(usize, usize)>,
    kernel: Option<Differentiable>,
    /// For each of `slots`: whether it depends on the inputs here, and whether the result depends on it.
    varied: Vec<bool>,
    useful: Vec<bool>,
}

pub(super) fn find_reverses(
    operations: &mut [Operation],
    stretches: &[(Range<usize>, bool)],
    start: &[Arc<Buffer>],
    result: Slot,
    device: &Device,
    kernels: &Program,
) -> Result<()> {
    let mut links: Vec<Link> = operations.iter().map(|operation| Link::new(&operation.action, start)).collect();
    let mut varied = vec![false; start.len()];
    for (range, repeats) in stretches {
        until_settled(&mut varied, *repeats, |varied| {
            range.clone().try_for_each(|index| links[index].vary(&operations[index].action, varied, kernels))
        })?;
    }
    let mut useful: Vec<bool> = (0..start.len()).map(|slot| slot == result).collect();
    for (range, repeats) in stretches.iter().rev() {
        until_settled(&mut useful, *repeats, |useful| {
            links[range.clone()].iter_mut().rev().for_each(|link| link.need(useful));
            Ok(())
        })?;
    }
    for (operation, link) in operations.iter_mut().zip(links) {
        operation.reverse = link.reverse(&operation.action, start, device)?;
    }
    Ok(())
}

/// Marks only ever get set, so this ends.
fn until_settled(marks: &mut [bool], repeats: bool, mut sweep: impl FnMut(&mut [bool]) -> Result<()>) -> Result<()> {
    loop {
        let before = repeats.then(|| marks.to_vec());
        sweep(marks)?;
        if before.is_none_or(|before| before == marks) {
            return Ok(());
        }
    }
}

impl Link {
    fn new(action: &Action, start: &[Arc<Buffer>]) -> Link {
        let (slots, edges) = match action {
            Action::Input(slot, _) | Action::Reset(slot) => (vec![*slot], Vec::new()),
            Action::Step(Step::Swap(first, second)) => (vec![*first, *second], vec![(0, 1), (1, 0)]),
            Action::Step(Step::Launch(pass)) => (pass.launches[0].arguments.clone(), Vec::new()),
            Action::Step(step) => host_flow(step, start),
        };
        Link { slots, edges, kernel: None, varied: Vec::new(), useful: Vec::new() }
    }

    fn vary(&mut self, action: &Action, varied: &mut [bool], kernels: &Program) -> Result<()> {
        let mut marks: Vec<bool> = self.slots.iter().map(|&slot| varied[slot]).collect();
        match action {
            Action::Input(..) => marks[0] = true,
            Action::Step(Step::Launch(pass)) if self.kernel.is_none() && marks.contains(&true) => {
                self.kernel = Some(kernels.differentiable(&pass.launches[0].kernel).map_err(Error::invalid)?);
            }
            _ => {}
        }
        self.edges.iter().for_each(|&(from, to)| marks[to] |= marks[from]);
        self.varied = self.kernel.as_ref().map(|kernel| kernel.flow.reached_from(&marks)).unwrap_or(marks);
        self.slots.iter().zip(&self.varied).for_each(|(&slot, &mark)| varied[slot] |= mark);
        Ok(())
    }

    fn need(&mut self, useful: &mut [bool]) {
        let mut marks: Vec<bool> = self.slots.iter().map(|&slot| useful[slot]).collect();
        self.edges.iter().for_each(|&(from, to)| marks[from] |= marks[to]);
        self.useful = self.kernel.as_ref().map(|kernel| kernel.flow.leading_to(&marks)).unwrap_or(marks);
        self.slots.iter().zip(&self.useful).for_each(|(&slot, &mark)| useful[slot] |= mark);
    }

    fn reverse(self, action: &Action, start: &[Arc<Buffer>], device: &Device) -> Result<Option<Reverse>> {
        let active: Vec<bool> =
            self.varied.iter().zip(&self.useful).map(|(varied, useful)| *varied && *useful).collect();
        Ok(match (action, self.kernel) {
            (Action::Step(Step::Launch(pass)), Some(kernel)) => {
                ReverseLaunch::new(pass, &kernel, [&self.varied, &self.useful], start, device)?
                    .map(|reverse| Reverse::Launch(Box::new(reverse)))
            }
            _ if !active.contains(&true) => None,
            (Action::Input(slot, number), _) => Some(Reverse::Input(*slot, *number)),
            (Action::Step(Step::Swap(first, second)), _) => Some(Reverse::Swap(*first, *second)),
            (Action::Step(step), _) => ReverseHost::new(step, &self.edges, &active, device)?.map(Reverse::Host),
            (Action::Reset(_), _) => None,
        })
    }
}
