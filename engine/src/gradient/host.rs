//! The reverses of what the host does. Most of that only moves elements, so running it on their positions instead shows
//! where each adjoint goes back to.

use std::sync::Arc;

use weft_kernels::Type;

use super::adjoints::{Adjoints, Kept};
use super::numbers::{float_leaves, floats, has_floats};
use crate::array::{Buffer, Fit, axes};
use crate::device::Device;
use crate::error::Result;
use crate::expr::{I64, invalid, with_help};
use crate::routine::{HostOp, JobKind, Slot, Step};
use crate::spatial::{Crew, order};

pub(super) struct ReverseHost {
    rule: Rule,
    /// The inputs, each with whether its contents must be kept.
    pub inputs: Vec<(Slot, bool)>,
    /// The positions of those that get adjoints.
    active: Vec<usize>,
    output: Slot,
}

enum Rule {
    Host(HostOp),
    Sort(Crew),
    /// Each corner of a mesh's triangles is a copy of a point.
    Corners,
}

/// How many of its first inputs hold the numbers of its output. The others only say which.
fn data_inputs(op: HostOp) -> usize {
    use HostOp::*;
    match op {
        UpdateSlice | Concat => 2,
        Convert | Copy | Slice | Reshape | Element | Gather | Scan | Filter => 1,
        Resize | Dim(_) | AsString | Join(_) | Compare(_) | LevelResults(_) | LevelLayout(_) | NotEmpty(_) => 0,
        ShapesDiffer => 0,
    }
}

/// A step's inputs and then its outputs, and the pairs of positions among them that a derivative joins.
pub(super) fn host_flow(step: &Step, start: &[Arc<Buffer>]) -> (Vec<Slot>, Vec<(usize, usize)>) {
    match step {
        Step::Host { op, inputs, output, .. } => {
            let count = if has_floats(start[*output].ty()) { data_inputs(*op) } else { 0 };
            ([&inputs[..], &[*output]].concat(), (0..count).map(|input| (input, inputs.len())).collect())
        }
        Step::Job(job) => {
            let first_output = job.inputs.len();
            let edge = match job.kind {
                JobKind::Sort => Some((0, first_output)),
                JobKind::Mesh => Some((0, first_output + 1)),
                JobKind::HashGrid => Some((2, first_output)),
                JobKind::Other => None,
            };
            ([&job.inputs[..], &job.outputs].concat(), Vec::from_iter(edge))
        }
        _ => Default::default(),
    }
}

impl ReverseHost {
    /// `edges` and `active` go by the positions of `host_flow`.
    pub fn new(step: &Step, edges: &[(usize, usize)], active: &[bool], device: &Device) -> Result<Option<ReverseHost>> {
        let flowing: Vec<usize> =
            edges.iter().filter(|(from, to)| active[*from] && active[*to]).map(|it| it.0).collect();
        let (rule, inputs, output, data) = match step {
            Step::Host { op, inputs, output, .. } if active[inputs.len()] => {
                (Rule::Host(*op), inputs, *output, if data_inputs(*op) == 0 { inputs.len() } else { data_inputs(*op) })
            }
            Step::Job(job) if !flowing.is_empty() => match job.kind {
                JobKind::Sort => (Rule::Sort(Crew::new(device)), &job.inputs, job.outputs[0], 0),
                JobKind::Mesh => (Rule::Corners, &job.inputs, job.outputs[1], 1),
                _ => {
                    let error = invalid("there is no derivative by the `period` of a grid", &job.place);
                    return Err(with_help(
                        error,
                        "wrap the displacement in the kernel, with the period as an argument",
                    ));
                }
            },
            _ => return Ok(None),
        };
        let inputs = inputs.iter().enumerate().map(|(position, &slot)| (slot, position >= data)).collect();
        Ok(Some(ReverseHost { rule, inputs, active: flowing, output }))
    }

    pub fn run(&self, kept: &[Kept], adjoints: &mut Adjoints) -> Result<()> {
        let Some(seed) = adjoints.take(self.output)?.filter(|_| !self.active.is_empty()) else { return Ok(()) };
        seed.fetch()?;
        let width = float_leaves(kept[0].ty()).len();
        let mut seeds = floats(&seed);
        let sources: Vec<usize> = match &self.rule {
            Rule::Host(HostOp::Convert) => {
                return adjoints.add(self.inputs[0].0, &kept[0], &floats(&converted_back(&seed, &kept[0])?));
            }
            Rule::Host(HostOp::Scan) => {
                (width..seeds.len()).rev().for_each(|later| seeds[later - width] += seeds[later]);
                return adjoints.add(self.inputs[0].0, &kept[0], &seeds);
            }
            Rule::Host(op) => positions::<i64>(&moved_positions(*op, kept, seed.shape())?),
            Rule::Sort(crew) => {
                let sources = positions::<i32>(&order(crew, kept[0].contents())?);
                share_among_ties(&mut seeds, &sources, &floats(kept[0].contents()));
                sources
            }
            Rule::Corners => positions::<i32>(kept[1].contents()),
        };
        let mut amounts = vec![0.0; kept.iter().take(2).map(Kept::len).sum::<usize>() * width];
        for (source, seed) in sources.into_iter().zip(seeds.chunks(width)) {
            amounts[source * width..].iter_mut().zip(seed).for_each(|(amount, seed)| *amount += seed);
        }
        self.active.iter().try_for_each(|&input| {
            adjoints.add(self.inputs[input].0, &kept[input], &amounts[input * kept[0].len() * width..])
        })
    }
}

/// Equal keys could have been sorted into any of their places, so each gets the mean of those places' adjoints.
fn share_among_ties(seeds: &mut [f64], sources: &[usize], keys: &[f64]) {
    let mut start = 0;
    for tie in sources.chunk_by(|&a, &b| keys[a] == keys[b]) {
        let shared = &mut seeds[start..start + tie.len()];
        shared.fill(shared.iter().sum::<f64>() / tie.len() as f64);
        start += tie.len();
    }
}

fn positions<T: bytemuck::Pod + Into<i64>>(buffer: &Buffer) -> Vec<usize> {
    bytemuck::cast_slice::<u8, T>(buffer.bytes()).iter().map(|&position| position.into() as usize).collect()
}

/// For each element of the output, the one that it came from, counted through the inputs that hold data.
fn moved_positions(op: HostOp, kept: &[Kept], shape: &[usize]) -> Result<Buffer> {
    let (mut numbered, mut next) = (Vec::new(), 0_i64..);
    for input in &kept[..data_inputs(op)] {
        let mut buffer = Buffer::zeros(I64, input.shape())?;
        bytemuck::cast_slice_mut(buffer.bytes_mut())
            .iter_mut()
            .zip(&mut next)
            .for_each(|(slot, number)| *slot = number);
        numbered.push(buffer);
    }
    let mut moved = Buffer::zeros(I64, shape)?;
    op.run(|input| numbered.get(input).unwrap_or_else(|| kept[input].contents()), &mut moved)?;
    Ok(moved)
}

fn converted_back(adjoint: &Buffer, like: &Kept) -> Result<Buffer> {
    let scalar = like.ty().scalar().map_or_else(|| like.ty().clone(), Type::Scalar);
    let mut scalars = adjoint.convert(&scalar, Fit::Plain)?;
    scalars.reshape(&like.shape().iter().copied().chain(axes(like.ty())).collect::<Vec<_>>())?;
    scalars.convert(like.ty(), Fit::Plain)
}
