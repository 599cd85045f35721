//! The stencil radius of each operand of a fused group, for particular buffers.

use weft_kernels::ir::Op;
use weft_kernels::passes::{AccessPattern, Ring, usage};

use super::compiled::Compiled;
use super::radius::{Layout, MOST_ROWS, offsets};
use super::skew::LEAST_BYTES;
use crate::array::Buffer;

/// What a `Queue` must know of a group.
pub(super) struct Stencil {
    pub(super) shape: Vec<usize>,
    pub(super) rows: usize,
    pub(super) workers: usize,
    /// One for each operand.
    pub(super) footprints: Vec<Footprint>,
}

/// How some launches access one buffer.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    /// The stencil radius along each axis that could hold the rows.
    pub radii: [Option<usize>; 4],
    pub writes: bool,
    /// Whether a thread adds to elements other than its own, and whether adding is the only kind of access.
    pub scatters: bool,
    pub only_sums: bool,
    pub bytes: usize,
}

/// The cached analysis of a group: its `Stencil`, if it has one, and the operands that this holds for.
pub(crate) struct StencilAnalysis {
    shape: Vec<usize>,
    /// Each operand's shape, and its bytes if it is a constant value.
    operands: Vec<(Vec<usize>, Option<Vec<u8>>)>,
    pub(super) stencil: Option<Stencil>,
}

impl Footprint {
    pub fn join(self, other: Footprint) -> Footprint {
        Footprint {
            radii: std::array::from_fn(|axis| Some(self.radii[axis]?.max(other.radii[axis]?))),
            writes: self.writes || other.writes,
            scatters: self.scatters || other.scatters,
            only_sums: self.only_sums && other.only_sums,
            bytes: self.bytes,
        }
    }

    pub fn radius(&self) -> Option<usize> {
        self.radii.into_iter().flatten().min()
    }
}

impl StencilAnalysis {
    /// Whether the operands are large enough for time skewing to gain anything.
    pub fn is_worthwhile(operands: &[&Buffer]) -> bool {
        operands.iter().map(|buffer| bytes(buffer)).sum::<usize>() >= LEAST_BYTES
    }

    /// The group's threads must not share elements, unless it `may_scatter`. That allows scatter-adds, and changes the
    /// order of their sums.
    pub fn new(
        group: &Compiled,
        shape: &[usize],
        operands: &[&Buffer],
        is_constant: &[bool],
        may_scatter: bool,
    ) -> StencilAnalysis {
        let values: Vec<_> =
            operands.iter().zip(is_constant).map(|(it, &is)| (is && it.len() == 1).then_some(*it)).collect();
        let known =
            operands.iter().zip(&values).map(|(it, value)| (it.shape().to_vec(), value.map(|it| it.bytes().to_vec())));
        StencilAnalysis {
            shape: shape.to_vec(),
            operands: known.collect(),
            stencil: stencil(group, shape, operands, &values, may_scatter),
        }
    }

    pub fn is_stencil(&self) -> bool {
        self.stencil.is_some()
    }

    pub fn holds_for(&self, shape: &[usize], operands: &[&Buffer]) -> bool {
        let is_same = |((shape, value), buffer): (&(Vec<usize>, Option<Vec<u8>>), &&Buffer)| {
            shape == buffer.shape() && value.as_ref().is_none_or(|value| value == buffer.bytes())
        };
        self.shape == shape && self.operands.len() == operands.len() && self.operands.iter().zip(operands).all(is_same)
    }
}

fn bytes(buffer: &Buffer) -> usize {
    buffer.len() * buffer.element_size()
}

fn stencil(
    group: &Compiled,
    shape: &[usize],
    operands: &[&Buffer],
    values: &[Option<&Buffer>],
    may_scatter: bool,
) -> Option<Stencil> {
    let launches = || group.members.each.iter().map(|member| &member.launch);
    // A launch over a flat list takes its rows from an array that it covers.
    let is_flat = shape.len() == 1 && launches().all(|launch| launch.kernel.params.iter().all(|param| param.rank <= 1));
    let covered = operands.iter().find(|buffer| is_flat && buffer.len() == shape[0]).map(|buffer| buffer.shape());
    let rows = *covered.unwrap_or(shape).first().filter(|rows| (2..=MOST_ROWS).contains(*rows))?;
    let layout = |operand: usize| Layout {
        shape: Some(operands[operand].shape()),
        slab: None,
        bytes: 0,
        value: values[operand],
    };
    let untouched = |buffer: &&Buffer| Footprint {
        radii: [Some(0); 4],
        writes: false,
        scatters: false,
        only_sums: true,
        bytes: bytes(buffer),
    };
    let mut footprints: Vec<Footprint> = operands.iter().map(untouched).collect();
    for launch in launches() {
        let kernel = &launch.kernel;
        // A kernel with a loop is seldom bound by memory.
        let is_unfit = |op: &Op| matches!(op, Op::Loop { .. } | Op::Print(..));
        let is_placed = kernel.rank.map(usize::from) == Some(shape.len());
        if !is_placed || kernel.is_stacked || kernel.body.any(&is_unfit) || group.needs_one_thread {
            return None;
        }
        let found = offsets(launch, shape, &[rows], Ring { axis: 0, length: rows }, &layout);
        let uses = kernel.params.iter().zip(usage(kernel)).zip(found);
        for (((param, used), found), &operand) in uses.zip(&launch.arguments) {
            let scatters = used.sums == AccessPattern::Any;
            if used.is_shared() && !(may_scatter && used.is_sum_only()) {
                return None;
            }
            let radii = found.map(|offsets| offsets?.radius());
            let own = Footprint { radii, writes: param.mutable, scatters, only_sums: used.is_sum_only(), bytes: 0 };
            footprints[operand] = footprints[operand].join(own);
        }
    }
    Some(Stencil { shape: shape.to_vec(), rows, workers: group.workers.count(), footprints })
}
