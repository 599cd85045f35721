//! One launch on a GPU, prepared so that it can be recorded many times.

use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Instant;

use weft_kernels::emit::wgsl::{FIRST_VALUE_BINDING, Options, Record, Scratch, Shader, WORKGROUP_SIZE};
use weft_kernels::ir::ParamId;

use super::Stream;
use super::commands::{Command, Uses, ValueCopy, Work};
use super::context::Pipeline;
use super::cost::LaunchCost;
use super::resident::Resident;
use super::site::Site;
use super::state::State;
use crate::array::{Buffer, Newest};
use crate::device::launch::{PrintLog, stacked_dims};
use crate::device::{Launch, Operand};
use crate::error::Result;

/// The number of sets of arrays that a launch caches bind groups for. Swaps cycle it through a few sets, and a
/// routine's launch is used for all the arrays of a step.
const MOST_BIND_GROUPS: usize = 64;
/// A kernel that prints runs in slices that double up to this many threads, so that early threads get the log first.
const LARGEST_SLICE: u32 = 1 << 16;
/// A kernel with a scratch buffer runs in slices that need about this much of it.
const SCRATCH_BYTES: usize = 64 << 20;

pub(crate) struct Dispatch {
    stream: Arc<Stream>,
    launch: Launch,
    options: Options,
    shader: Shader,
    pipeline: Option<Arc<Pipeline>>,
    site: Arc<Site>,
    cost: LaunchCost,
    /// The cached bind groups, each keyed by its arrays followed by its values.
    bind_groups: Vec<(Vec<Option<Weak<Resident>>>, wgpu::BindGroup)>,
    /// The arrays of the current run.
    arrays: Vec<Arc<Resident>>,
    /// The values that only the GPU has: an entry for each of the shader's value bindings, and the rest, which are
    /// copied into the launch record.
    bound_values: Vec<Option<Arc<Resident>>>,
    copied_values: Vec<(ParamId, Arc<Resident>)>,
    /// The scratch buffer, with the number of threads that it has room for.
    scratch: Option<(Arc<Resident>, u32)>,
}

impl Dispatch {
    /// Fails if the adapter lacks something that the launch needs. Nothing is compiled yet.
    pub fn new(stream: &Arc<Stream>, launch: &Launch) -> Result<Dispatch> {
        Dispatch::with(stream, launch, launch.role.fold().into(), &[])
    }

    /// Like `new`, with explicit options. `parts` are the launches that it was fused from, if any.
    pub fn with(stream: &Arc<Stream>, launch: &Launch, options: Options, parts: &[Launch]) -> Result<Dispatch> {
        let parts = if parts.is_empty() { std::slice::from_ref(launch) } else { parts };
        let kernels = parts.iter().map(|part| part.kernel.clone()).collect();
        Ok(Dispatch {
            stream: stream.clone(),
            launch: launch.clone(),
            shader: stream.context.shader(launch, options.clone())?,
            options,
            pipeline: None,
            site: Arc::new(Site { kernels, notes: Vec::new(), shape: Vec::new() }),
            bind_groups: Vec::new(),
            arrays: Vec::new(),
            cost: LaunchCost::new(&launch.kernel),
            bound_values: Vec::new(),
            copied_values: Vec::new(),
            scratch: None,
        })
    }

    pub fn compile(&mut self) -> Result<()> {
        self.pipeline = Some(self.stream.context.pipeline(&self.launch.kernel.name, &self.shader)?);
        Ok(())
    }

    /// Whether submissions are sized by time, and this launch's time is unknown until it has run.
    pub fn needs_timing(&self) -> bool {
        self.stream.budget.is_some() && self.cost.is_untimed()
    }

    /// Records the launch, and waits for it only if it prints. `notes` are added to the faults of its parts.
    pub fn run(
        &mut self,
        shape: &[usize],
        operands: &mut [Operand<'_>],
        notes: &[Option<String>],
        printed: &mut String,
    ) -> Result<()> {
        let threads = shape.iter().fold(1_usize, |count, &dim| count.saturating_mul(dim)) as u32;
        if threads == 0 {
            return Ok(());
        }
        if self.site.shape != shape || self.site.notes != notes {
            let kernels = self.site.kernels.clone();
            self.site = Arc::new(Site { kernels, notes: notes.to_vec(), shape: shape.to_vec() });
        }
        if !self.is_within_bounds(shape, operands) {
            self.options.checks_bounds = true;
            self.shader = self.stream.context.shader(&self.launch, self.options.clone())?;
            self.pipeline = None;
            self.bind_groups.clear();
        }
        let stream = self.stream.clone();
        let start = Instant::now();
        let is_late = self.pipeline.is_none();
        if is_late {
            self.compile()?;
            stream.with(|state| {
                state.compile_time += start.elapsed();
                Ok(())
            })?;
        }
        let result = self
            .gather(operands)
            .and_then(|()| self.add_scratch(threads))
            .and_then(|()| stream.with(|state| self.record(state, threads, operands, printed)));
        self.arrays.clear();
        self.bound_values.clear();
        self.copied_values.clear();
        result?;
        for (param, _) in self.shader.arrays.iter().filter(|(_, written)| *written) {
            if let Operand::Write(array) = &mut operands[self.launch.arguments[param.index()]] {
                array.mark_remote_written();
            }
        }
        Ok(())
    }

    fn operand<'a>(&self, operands: &'a [Operand<'_>], param: ParamId) -> &'a Buffer {
        operands[self.launch.arguments[param.index()]].buffer()
    }

    /// The lengths that the shader sees of an array, with 1 for the axes past its rank.
    fn dims(&self, operands: &[Operand<'_>], id: ParamId) -> [u32; 4] {
        let kernel = &self.launch.kernel;
        let param = &kernel.params[id.index()];
        let operand = self.operand(operands, id);
        match param.rank {
            // A routine may see the elements as words or bytes.
            1 => {
                let len = (operand.len() * operand.element_size()).checked_div(param.element.size());
                padded(&[len.unwrap_or(operand.len())])
            }
            rank if kernel.is_stacked
                && let Some(dims) = stacked_dims(rank.into(), operand.shape()) =>
            {
                padded(&dims)
            }
            _ => padded(operand.shape()),
        }
    }

    /// Whether the shader reports its faults, or else can have none with these shapes.
    fn is_within_bounds(&self, shape: &[usize], operands: &[Operand<'_>]) -> bool {
        self.shader.fault_free.iter().flatten().all(|bound| {
            self.launch.kernel.rank.map(usize::from) == Some(shape.len())
                && shape[bound.launch_axis] <= self.dims(operands, bound.array)[bound.axis] as usize
        })
    }

    /// The buffers of the current run, if it cannot fault. A scratch buffer counts as written.
    fn uses(&self) -> Option<Uses> {
        let is_written = self.shader.arrays.iter().map(|&(_, written)| written).chain([true]);
        let values = self.bound_values.iter().flatten().map(|value| (value, false));
        let buffers = self.arrays.iter().zip(is_written).chain(values);
        self.shader.fault_free.as_ref().map(|_| buffers.map(|(it, writes)| (Arc::as_ptr(it).addr(), writes)).collect())
    }

    /// Uploads the arrays if necessary, and finds the values that are already on the device.
    fn gather(&mut self, operands: &[Operand<'_>]) -> Result<()> {
        let kernel = &self.launch.kernel;
        for &(param, _) in &self.shader.arrays {
            let array = self.operand(operands, param);
            let name = || match &kernel.params[param.index()].name {
                name if name.starts_with('_') => {
                    format!("an expression's array of `{}`, of shape {:?},", array.ty(), array.shape())
                }
                name => format!("the array `{name}` of kernel `{}`", kernel.name),
            };
            let resident = Resident::of(&self.stream, array, name)?;
            // The shader has no guards but its own, and a thread that has faulted reads the first element.
            let reach = (array.len() * array.element_size()).max(kernel.params[param.index()].element.size());
            assert!(resident.buffer.size() >= reach as u64, "a binding holds its array, and at least one element");
            self.arrays.push(resident);
        }
        let bound = self.shader.record.bound_values();
        self.bound_values.resize(bound.len(), None);
        for (param, _) in (0..).map(ParamId).zip(&kernel.params).filter(|(_, param)| param.rank == 0) {
            let value = self.operand(operands, param);
            if value.newest() != Newest::Remote {
                continue;
            }
            let Some(resident) = Resident::find(&self.stream, value) else {
                value.fetch()?;
                continue;
            };
            // A buffer that the launch may write as an array cannot be a uniform too.
            let can_bind = resident.buffer.usage().contains(wgpu::BufferUsages::UNIFORM)
                && !self.arrays.iter().any(|array| Arc::ptr_eq(array, &resident));
            match bound.iter().position(|value| value.param == param).filter(|_| can_bind) {
                Some(position) => self.bound_values[position] = Some(resident),
                None => self.copied_values.push((param, resident)),
            }
        }
        Ok(())
    }

    /// Puts a scratch buffer after the arrays, if the shader has one.
    fn add_scratch(&mut self, threads: u32) -> Result<()> {
        let Some(Scratch { tables, words_per_thread, .. }) = &self.shader.scratch else { return Ok(()) };
        let most = (SCRATCH_BYTES / 4).checked_div(*words_per_thread).unwrap_or(1 << 31) as u32;
        let wanted = threads.next_power_of_two().min(most - most % WORKGROUP_SIZE).max(WORKGROUP_SIZE);
        if self.scratch.as_ref().is_none_or(|(_, room)| *room < wanted) {
            let words = tables.len() + words_per_thread * wanted as usize;
            let name = format!("the local memory of kernel `{}`", self.launch.kernel.name);
            let resident = Resident::new(&self.stream, 4 * words, &name)?;
            self.stream.upload(&resident.buffer, 0, bytemuck::cast_slice(tables))?;
            self.scratch = Some((resident, wanted));
        }
        self.arrays.extend(self.scratch.iter().map(|(resident, _)| resident.clone()));
        Ok(())
    }

    fn record(
        &mut self,
        state: &mut State,
        threads: u32,
        operands: &[Operand<'_>],
        printed: &mut String,
    ) -> Result<()> {
        let Some(pipeline) = self.pipeline.clone() else { return Ok(()) };
        let bindings = self.bind_group(state, &pipeline)?;
        let id = state.begin(&self.site)?;
        let arguments = self.launch.arguments.iter().map(|&argument| operands[argument].buffer());
        let cost = state.pacer.as_ref().map(|pacer| self.cost.estimate(pacer, threads, arguments));
        let mut first = 0;
        while first < threads {
            let slice = if self.shader.prints { first.clamp(WORKGROUP_SIZE, LARGEST_SLICE) } else { threads };
            let slice = self.scratch.as_ref().map_or(slice, |(_, room)| slice.min(*room));
            let slice = slice.min(threads - first);
            let slice = first..first + cost.as_ref().map_or(Ok(slice), |cost| state.pace(cost, slice))?;
            let record = self.write_record(state, slice.clone(), id, operands)?;
            let count = (slice.len() as u32).div_ceil(WORKGROUP_SIZE);
            let most = self.stream.context.limits.max_compute_workgroups_per_dimension;
            let rows = count.div_ceil(most);
            state.commands.push(Command::Dispatch(Work {
                pipeline: pipeline.clone(),
                bindings: bindings.clone(),
                record,
                groups: [count.div_ceil(rows), rows],
                uses: self.uses(),
            }));
            cost.iter().for_each(|cost| state.charge(cost, slice.len() as u32));
            state.traffic.dispatches += 1;
            first = slice.end;
        }
        let used = self.bound().flatten().chain(self.copied_values.iter().map(|(_, value)| value));
        used.for_each(|resident| resident.last_use.store(state.submission, Relaxed));
        if !self.shader.prints {
            return Ok(());
        }
        let mut log = PrintLog::default();
        let result = state.collect_lines(&mut log);
        log.drain_into(&self.launch.kernel, printed);
        result
    }

    /// Writes the launch record, and returns its offset.
    fn write_record(&self, state: &mut State, threads: Range<u32>, id: u32, operands: &[Operand<'_>]) -> Result<u32> {
        let layout = &self.shader.record;
        let (start, record) = state.new_record(layout.size())?;
        Record::write_header(record, threads, id, padded(&self.site.shape));
        for (id, param) in (0..).map(ParamId).zip(&self.launch.kernel.params) {
            let operand = self.operand(operands, id);
            let place = &mut record[layout.offset(id)..];
            match param.rank {
                0 if operand.newest() == Newest::Remote => {}
                0 => place[..operand.element_size()].copy_from_slice(operand.element(0)),
                _ => Record::write_words(place, self.dims(operands, id)),
            }
        }
        for (param, resident) in &self.copied_values {
            let size = self.operand(operands, *param).element_size().next_multiple_of(4) as u64;
            state.commands.push(Command::Copy(ValueCopy {
                value: resident.buffer.clone(),
                size,
                to: (start + layout.offset(*param)) as u64,
            }));
        }
        Ok(start as u32)
    }

    /// What the current run binds, besides the launch record and the status.
    fn bound(&self) -> impl Iterator<Item = Option<&Arc<Resident>>> {
        self.arrays.iter().map(Some).chain(self.bound_values.iter().map(Option::as_ref))
    }

    fn bind_group(&mut self, state: &State, pipeline: &Pipeline) -> Result<wgpu::BindGroup> {
        let is_current = |buffers: &[Option<Weak<Resident>>]| {
            let addresses = buffers.iter().map(|buffer| buffer.as_ref().map(Weak::as_ptr));
            addresses.eq(self.bound().map(|buffer| buffer.map(Arc::as_ptr)))
        };
        if let Some((_, group)) = self.bind_groups.iter().find(|(buffers, _)| is_current(buffers)) {
            return Ok(group.clone());
        }
        // A bind group keeps its buffers alive.
        self.bind_groups.retain(|(buffers, _)| buffers.iter().flatten().all(|buffer| buffer.strong_count() > 0));
        self.bind_groups.truncate(MOST_BIND_GROUPS - 1);
        let size = NonZeroU64::new(self.shader.record.size() as u64);
        let record = wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer: &state.records, offset: 0, size });
        let arrays = self.arrays.iter().map(|array| array.buffer.as_entire_binding());
        let resources = [record, state.status.as_entire_binding()].into_iter().chain(arrays);
        let values = self.bound_values.iter().zip(self.shader.record.bound_values()).map(|(resident, value)| {
            let buffer = resident.as_ref().map_or(&state.zeros, |resident| &resident.buffer);
            let size = NonZeroU64::new(value.size as u64);
            wgpu::BindingResource::Buffer(wgpu::BufferBinding { buffer, offset: 0, size })
        });
        let resources = resources.zip(0..).chain(values.zip(FIRST_VALUE_BINDING..));
        let entries: Vec<_> = resources.map(|(resource, binding)| wgpu::BindGroupEntry { binding, resource }).collect();
        let descriptor = wgpu::BindGroupDescriptor { label: None, layout: &pipeline.layout, entries: &entries };
        let context = &self.stream.context;
        let group = context.attempt(
            || format!("bind the arrays of kernel `{}`", self.launch.kernel.name),
            || context.device.create_bind_group(&descriptor),
        )?;
        let buffers = self.bound().map(|buffer| buffer.map(Arc::downgrade)).collect();
        self.bind_groups.push((buffers, group.clone()));
        Ok(group)
    }
}

fn padded(shape: &[usize]) -> [u32; 4] {
    std::array::from_fn(|axis| shape.get(axis).map_or(1, |&dim| dim as u32))
}
