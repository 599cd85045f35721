//! The control shader, which is the only shader that is not a kernel. It sets and clears the marks that make the GPU
//! skip work, moves small values, and counts completed dispatches.

use std::num::NonZeroU64;
use std::sync::Arc;

use weft_kernels::emit::wgsl::status;
use wgpu::{BufferBindingType, BufferUsages};

use super::context::Pipeline;
use super::{Context, lock};
use crate::device::orders::{MOST_STORED, Mark};
use crate::error::Result;

pub(super) const RECORD_SIZE: usize = 16 + MOST_STORED;
const WORKGROUP_SIZE: u32 = 64;

// Marks share a word of the status with the id of a launch that has faulted. Those ids are below both of these.
const FIRST_GUESS: u32 = 2 << 30;
const FIRST_BRANCH: u32 = 3 << 30;

/// The shader's names for the operations, in the order of their codes.
const OPERATIONS: [&str; 8] = ["SEAL", "SKIP_UNLESS", "INVERT", "RESUME", "RESUME_ANY", "WRITE", "STORE", "SWAP"];

/// The control shader's operations. Most correspond to those of `Order`.
#[derive(Clone, Copy)]
pub(super) enum Operation<'a> {
    /// Advances the count of completed dispatches, unless an earlier seal has gone missing.
    Seal {
        before: u32,
        after: u32,
    },
    SkipUnless {
        expected: bool,
        mark: Mark,
    },
    Invert(Mark),
    Resume(Mark),
    ResumeAny,
    /// A store that ignores marks.
    Write(&'a [u8]),
    Store(&'a [u8]),
    Swap {
        bytes: usize,
    },
}

impl Operation<'_> {
    /// Writes the operation into a zeroed record, and returns the number of workgroups to dispatch.
    pub fn write(self, record: &mut [u8]) -> u32 {
        let words = |bytes: usize| bytes.div_ceil(4) as u32;
        let head = match self {
            Operation::Seal { before, after } => [0, 0, before, after],
            Operation::SkipUnless { expected, mark } => [1, encode(mark), expected.into(), 0],
            Operation::Invert(mark) => [2, encode(mark), 0, 0],
            Operation::Resume(mark) => [3, encode(mark), 0, 0],
            Operation::ResumeAny => [4, FIRST_GUESS, 0, 0],
            Operation::Write(bytes) => [5, 0, words(bytes.len()), 0],
            Operation::Store(bytes) => [6, 0, words(bytes.len()), 0],
            Operation::Swap { bytes } => [7, 0, words(bytes), 0],
        };
        record[..16].copy_from_slice(head.map(u32::to_le_bytes).as_flattened());
        if let Operation::Write(bytes) | Operation::Store(bytes) = self {
            record[16..][..bytes.len()].copy_from_slice(bytes);
        }
        if let Operation::Swap { bytes } = self { words(bytes).div_ceil(WORKGROUP_SIZE) } else { 1 }
    }
}

fn encode(mark: Mark) -> u32 {
    match mark {
        Mark::Guess(number) => FIRST_GUESS + number,
        Mark::Branch(depth) => FIRST_BRANCH + depth,
    }
}

/// The mark in the status's word `failed`, if that holds one.
pub(super) fn decode(failed: u32) -> Option<Mark> {
    let branch = failed.checked_sub(FIRST_BRANCH).map(Mark::Branch);
    branch.or(failed.checked_sub(FIRST_GUESS).map(Mark::Guess))
}

/// The shader, bound to one stream's records and status.
pub(super) struct Control {
    pub pipeline: Arc<Pipeline>,
    records: wgpu::Buffer,
    status: wgpu::Buffer,
    /// Placeholders for the array bindings that an operation does not use.
    spares: [wgpu::Buffer; 2],
}

impl Control {
    pub fn new(context: &Context, records: &wgpu::Buffer, status: &wgpu::Buffer) -> Result<Control> {
        let text = shader();
        let known = lock(&context.pipelines).get(&text).cloned();
        let pipeline = match known {
            Some(pipeline) => pipeline,
            None => Arc::new(context.attempt(|| "compile a shader".into(), || compile(&context.device, &text))?),
        };
        lock(&context.pipelines).insert(text, pipeline.clone());
        let spare = || context.buffer("a spare binding", 16, BufferUsages::STORAGE);
        Ok(Control { pipeline, records: records.clone(), status: status.clone(), spares: [spare()?, spare()?] })
    }

    /// The bindings for an operation on up to two arrays.
    pub fn bind(&self, context: &Context, arrays: &[&wgpu::Buffer]) -> Result<wgpu::BindGroup> {
        let record =
            wgpu::BufferBinding { buffer: &self.records, offset: 0, size: NonZeroU64::new(RECORD_SIZE as u64) };
        let buffers = [&self.status].into_iter().chain(arrays.iter().copied()).chain(&self.spares[arrays.len()..]);
        let resources =
            [wgpu::BindingResource::Buffer(record)].into_iter().chain(buffers.map(wgpu::Buffer::as_entire_binding));
        let entries: Vec<_> =
            resources.zip(0..).map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource }).collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &self.pipeline.layout, entries: &entries };
        context.attempt(|| "bind a value".into(), || context.device.create_bind_group(&descriptor))
    }
}

pub(super) fn shader() -> String {
    let sizes = [("STORED_VECTORS", MOST_STORED as u32 / 16), ("WORKGROUP_SIZE", WORKGROUP_SIZE)];
    let constants = OPERATIONS.into_iter().zip(0..).chain(sizes);
    let constants: Vec<_> = constants.map(|(name, value)| format!("const {name} = {value}u;")).collect();
    format!("{}\n{}\n{}", constants.join("\n"), status::declarations(), include_str!("control.wgsl"))
}

fn compile(device: &wgpu::Device, text: &str) -> Pipeline {
    let label = Some("control");
    let entries = [0, 1, 2, 3].map(|binding| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: if binding == 0 { BufferBindingType::Uniform } else { BufferBindingType::Storage { read_only: false } },
            has_dynamic_offset: binding == 0,
            min_binding_size: None,
        },
        count: None,
    });
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries: &entries });
    let layouts = wgpu::PipelineLayoutDescriptor { label, bind_group_layouts: &[Some(&layout)], immediate_size: 0 };
    let source = wgpu::ShaderSource::Wgsl(text.into());
    let compute = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label,
        layout: Some(&device.create_pipeline_layout(&layouts)),
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label, source }),
        entry_point: Some("main"),
        compilation_options: Default::default(),
        cache: None,
    });
    Pipeline { compute, layout }
}
