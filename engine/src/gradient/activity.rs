//! Activity analysis: finds, before the run, the slots that both depend on the inputs and affect the result.
//!
//! A marked slot stays marked even if it is assigned again, so the two arms of an `if` can be analysed one after the
//! other.

use std::ops::Range;
use std::sync::Arc;

use weft_kernels::Program;
use weft_kernels::adjoint::Differentiable;

use super::call::call_edges;
use crate::array::Buffer;
use crate::device::Launch;
use crate::error::{Error, Result};
use crate::program::{Derivative, Effect, Instruction, Kind, Slot, walk};
use crate::ranks::{Communicator, diverged};

/// A node of the dataflow graph: a call, a swap, or one launch of a fused group.
pub(super) struct Link<'a> {
    pub instruction: &'a Instruction,
    pub launch: Option<&'a Launch>,
    /// A launch's arguments, or else the inputs and then the outputs.
    pub slots: Vec<Slot>,
    /// Dependences, as pairs of positions in `slots`. A launch uses those of `kernel` instead, which is set once a
    /// varied slot reaches it.
    pub edges: Vec<(usize, usize)>,
    pub kernel: Option<Differentiable>,
    /// For each of `slots`: whether it depends on the inputs here, and whether the result depends on it.
    pub varied: Vec<bool>,
    pub useful: Vec<bool>,
}

/// The links of a top-level instruction, and whether they may run more than once.
type Span = (Range<usize>, bool);

/// The links come in the order of the instructions.
pub(super) fn find_activity<'a>(
    body: &'a [Instruction],
    start: &[Arc<Buffer>],
    results: &[Slot],
    kernels: &Program,
    communicator: Option<&Communicator>,
) -> Result<Vec<Link<'a>>> {
    let mut links = Vec::new();
    let mut spans: Vec<Span> = Vec::new();
    for outermost in body {
        let first = links.len();
        walk(std::slice::from_ref(outermost), &mut |instruction| add_links(instruction, start, &mut links));
        spans.push((first..links.len(), outermost.any(&|inner| matches!(inner.kind, Kind::Loop(_)))));
    }
    loop {
        let mut varied = vec![false; start.len()];
        for (span, repeats) in &spans {
            until_settled(&mut varied, *repeats, |varied| {
                links[span.clone()].iter_mut().try_for_each(|link| link.vary(varied, kernels))
            })?;
        }
        let mut useful: Vec<bool> = (0..start.len()).map(|slot| results.contains(&slot)).collect();
        for (span, repeats) in spans.iter().rev() {
            until_settled(&mut useful, *repeats, |useful| {
                links[span.clone()].iter_mut().rev().for_each(|link| link.need(useful));
                Ok(())
            })?;
        }
        if communicator.map_or(Ok(true), |communicator| agree(&mut links, communicator))? {
            return Ok(links);
        }
    }
}

/// Iterates to a fixed point if `repeats`. Marks are only ever set, so this terminates.
fn until_settled(marks: &mut [bool], repeats: bool, mut spread: impl FnMut(&mut [bool]) -> Result<()>) -> Result<()> {
    loop {
        let before = repeats.then(|| marks.to_vec());
        spread(marks)?;
        if before.is_none_or(|before| before == marks) {
            return Ok(());
        }
    }
}

/// Merges the shards' marks on the links that they have in common, and returns whether they already agreed.
///
/// Their programs differ a little: a shard that owns no rows may skip its part of a reduction. Yet all must send the
/// same messages in the backward pass.
fn agree(links: &mut [Link], communicator: &Communicator) -> Result<bool> {
    let common = links.iter_mut().filter(|link| link.is_common());
    let mut marks: Vec<&mut bool> = common.flat_map(|link| link.varied.iter_mut().chain(&mut link.useful)).collect();
    let all: Vec<Vec<bool>> = communicator.all(&marks.iter().map(|mark| **mark).collect())?;
    if all.iter().any(|theirs| theirs.len() != marks.len()) {
        return Err(diverged());
    }
    all.iter().for_each(|theirs| marks.iter_mut().zip(theirs).for_each(|(own, theirs)| **own |= theirs));
    Ok(all.iter().all(|theirs| *theirs == all[0]))
}

fn add_links<'a>(instruction: &'a Instruction, start: &[Arc<Buffer>], links: &mut Vec<Link<'a>>) {
    let mut add = |launch, slots: Vec<Slot>, edges| {
        let none = vec![false; slots.len()];
        links.push(Link { instruction, launch, slots, edges, kernel: None, varied: none.clone(), useful: none });
    };
    match &instruction.kind {
        Kind::Swap(first, second) => add(None, vec![*first, *second], vec![(0, 1), (1, 0)]),
        Kind::Launch(group) => group.launches.iter().for_each(|it| add(Some(it), it.arguments.clone(), Vec::new())),
        Kind::Call(call) => add(None, [&call.inputs[..], &call.outputs].concat(), call_edges(call, start)),
        Kind::Count(_) | Kind::Stop(_) | Kind::If(_) | Kind::Loop(_) => {}
    }
}

impl Link<'_> {
    /// The index of the gradient's input, if this instruction marks one.
    pub fn input(&self) -> Option<usize> {
        let Kind::Call(call) = &self.instruction.kind else { return None };
        if let Derivative::Input(number) = call.operation.rules().derivative { Some(number) } else { None }
    }

    pub fn active(&self) -> Vec<bool> {
        self.varied.iter().zip(&self.useful).map(|(varied, useful)| *varied && *useful).collect()
    }

    /// Whether every shard has it.
    fn is_common(&self) -> bool {
        match &self.instruction.kind {
            Kind::Launch(group) => group.sharded.is_some(),
            Kind::Call(call) => call.operation.rules().effect == Effect::Communicates || self.input().is_some(),
            _ => false,
        }
    }

    fn vary(&mut self, varied: &mut [bool], kernels: &Program) -> Result<()> {
        let mut marks: Vec<bool> =
            self.slots.iter().zip(&self.varied).map(|(&slot, &own)| own || varied[slot]).collect();
        match self.launch {
            Some(launch) if self.kernel.is_none() && marks.contains(&true) => {
                self.kernel = Some(kernels.differentiable(&launch.kernel).map_err(Error::invalid)?);
            }
            _ if self.input().is_some() => marks[0] = true,
            _ => {}
        }
        self.edges.iter().for_each(|&(from, to)| marks[to] |= marks[from]);
        self.varied = self.kernel.as_ref().map(|kernel| kernel.flow.reached_from(&marks)).unwrap_or(marks);
        self.slots.iter().zip(&self.varied).for_each(|(&slot, &mark)| varied[slot] |= mark);
        Ok(())
    }

    fn need(&mut self, useful: &mut [bool]) {
        let mut marks: Vec<bool> =
            self.slots.iter().zip(&self.useful).map(|(&slot, &own)| own || useful[slot]).collect();
        self.edges.iter().for_each(|&(from, to)| marks[from] |= marks[to]);
        self.useful = self.kernel.as_ref().map(|kernel| kernel.flow.leading_to(&marks)).unwrap_or(marks);
        self.slots.iter().zip(&self.useful).for_each(|(&slot, &mark)| useful[slot] |= mark);
    }
}
