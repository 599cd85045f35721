//! The buffers of a differentiated run, and the launches on them.
//!
//! Launches over large arrays may be deferred in a queue, and then run together with temporal blocking. That serves the
//! forward run, replays and the backward pass alike. Every access to a buffer's contents goes through here, and first
//! runs the queue if it depends on a queued launch.

use std::collections::HashMap;
use std::sync::Arc;

use smallvec::SmallVec;
use weft_kernels::{Argument, Program, Snippet, Template, Type};

use super::buffers::{Buffers, Handle, Layout, is_large};
use crate::array::Buffer;
use crate::device::{Compiled, Device, GroupFault, Launch, Operand, Queue, Role, StencilAnalysis};
use crate::error::{Error, Result};

/// A launcher caches its stencil analysis for this many shapes.
const MOST_ANALYSES: usize = 8;

pub(super) struct Store {
    device: Device,
    buffers: Buffers,
    launchers: Vec<Launcher>,
    copiers: HashMap<Type, LauncherId>,
    queue: Queue,
    /// The kernels' names, for each time that the queue has run.
    #[cfg(test)]
    pub blocks: Vec<Vec<String>>,
}

#[derive(Clone, Copy)]
pub(super) struct LauncherId(usize);

/// A fused group to compile. Its launches' arguments are indices into the group's operands.
pub(super) struct Group<'a> {
    pub launches: &'a [Launch],
    pub notes: Vec<Option<String>>,
    pub device: &'a Device,
    pub expected_shape: &'a [usize],
    /// For each operand, whether it is a value that its shape alone decides.
    pub is_constant: Vec<bool>,
    pub order: Order,
}

/// Whether a group's launches may be deferred.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Never: the shape varies, so a stencil analysis would not pay.
    AtOnce,
    /// Only if the result is bit for bit the same.
    SameResult,
    /// Even if that changes the order of additions in its sums.
    Any,
}

struct Launcher {
    compiled: Compiled,
    notes: Vec<Option<String>>,
    writes: Vec<bool>,
    is_constant: Vec<bool>,
    order: Order,
    analyses: Vec<Arc<StencilAnalysis>>,
    #[cfg(test)]
    name: String,
}

impl Store {
    pub fn new(device: &Device) -> Store {
        Store {
            device: device.clone(),
            buffers: Buffers::default(),
            launchers: Vec::new(),
            copiers: HashMap::new(),
            queue: Queue::default(),
            #[cfg(test)]
            blocks: Vec::new(),
        }
    }

    pub fn compile(&mut self, group: Group) -> Result<LauncherId> {
        let mut writes = vec![false; group.is_constant.len()];
        for Launch { kernel, arguments, .. } in group.launches {
            kernel.params.iter().zip(arguments).for_each(|(param, &operand)| writes[operand] |= param.mutable);
        }
        self.launchers.push(Launcher {
            compiled: group.device.prepare(group.launches, group.expected_shape)?,
            notes: group.notes,
            writes,
            is_constant: group.is_constant,
            // On shards, faults must occur in program order relative to messages.
            order: if self.device.communicator().is_some() { Order::AtOnce } else { group.order },
            analyses: Vec::new(),
            #[cfg(test)]
            name: group.launches.iter().map(|launch| &launch.kernel.name[..]).collect::<Vec<_>>().join(" + "),
        });
        Ok(LauncherId(self.launchers.len() - 1))
    }

    /// Compiles a kernel to copy buffers like this one, if that pays. On a GPU it avoids a round trip through the host.
    pub fn expect_copies(&mut self, buffer: &Buffer, program: &Program) -> Result<()> {
        let ty = buffer.ty();
        let pays = is_large(buffer) && self.device.backend() == "llvm" || self.device.is_gpu();
        if !pays || !ty.is_data() || self.copiers.contains_key(ty) {
            return Ok(());
        }
        let text = "fn copy<_T>(_out: &mut Array<_T>, _in: &Array<_T>) { let _i = std::tid(); _out[_i] = _in[_i]; }";
        let arguments = [0, 1].map(|_| Argument::Array(ty.clone(), 1));
        let kernel = (program.generated(&Snippet::standalone("<copy>", text), std::slice::from_ref(ty)))
            .and_then(|template| Template::instantiate(&[(&template, &arguments)]))
            .and_then(|(_, instance)| instance.compile(false));
        let copier = self.compile(Group {
            launches: &[Launch {
                kernel: kernel.map_err(Error::invalid)?,
                arguments: vec![0, 1],
                role: Role::Expression,
            }],
            notes: vec![None],
            device: &self.device.clone(),
            expected_shape: &[buffer.len()],
            is_constant: vec![false; 2],
            order: Order::SameResult,
        })?;
        self.copiers.insert(ty.clone(), copier);
        Ok(())
    }

    pub fn add(&mut self, buffer: impl Into<Arc<Buffer>>) -> Handle {
        self.buffers.reclaim(&|number| self.queue.writes(number).is_some());
        self.buffers.add(buffer.into())
    }

    /// Its contents are unspecified.
    pub fn blank(&mut self, layout: &Layout) -> Result<Handle> {
        self.buffers.blank(layout, &|number| self.queue.writes(number).is_some())
    }

    /// The buffer, without running the queue. Use it only for the layout, or for a single value, which a queued launch
    /// writes only if it is a sum of adjoints.
    pub fn peek(&self, handle: &Handle) -> &Buffer {
        self.buffers.get(handle.number())
    }

    pub fn read(&mut self, handle: &Handle) -> Result<&Arc<Buffer>> {
        self.make_way(&[(handle.number(), false)])?;
        let buffer = self.buffers.get(handle.number());
        buffer.fetch().map(|()| buffer)
    }

    /// Changes the buffer in place, so other handles to it see the change.
    pub fn update<R>(&mut self, handle: &Handle, work: impl FnOnce(&mut Buffer) -> Result<R>) -> Result<R> {
        self.lend(&[(handle.number(), true)], |operands| match &mut operands[0] {
            Operand::Write(buffer) => work(buffer),
            Operand::Read(_) => unreachable!("it is lent for writing"),
        })
    }

    pub fn remove(&mut self, handle: Handle) -> Result<Buffer> {
        self.make_way(&[(handle.number(), true)])?;
        let mut buffer = self.buffers.remove(handle)?;
        buffer.leave_device().map(|()| buffer)
    }

    pub fn is_shared(&self, handle: &Handle) -> bool {
        self.buffers.is_shared(handle)
    }

    /// Makes this the only handle to its buffer. The contents are preserved only if `keeps_contents`.
    pub fn unshare(&mut self, handle: &mut Handle, keeps_contents: bool) -> Result<()> {
        // Leave a queued launch its small argument and write a copy, so that changing it need not run the queue.
        let is_argument = self.queue.writes(handle.number()) == Some(false) && !is_large(self.peek(handle));
        if is_argument || self.is_shared(handle) {
            *handle = if keeps_contents { self.copy(handle)? } else { self.blank(&Layout::of(self.peek(handle)))? };
        }
        Ok(())
    }

    pub fn copy(&mut self, source: &Handle) -> Result<Handle> {
        let layout = Layout::of(self.peek(source));
        let copy = self.blank(&layout)?;
        match self.copiers.get(&layout.ty).filter(|_| is_large(self.peek(source))) {
            Some(&copier) => self.launch(copier, &[layout.len()], [&copy, source])?,
            None => {
                let source = self.read(source)?.clone();
                self.update(&copy, |copy| {
                    copy.copy_run(0, &source, 0..source.len());
                    Ok(())
                })?;
            }
        }
        if let Some(slab) = layout.slab {
            self.update(&copy, |copy| {
                copy.set_stale(slab.is_stale);
                Ok(())
            })?;
        }
        Ok(copy)
    }

    /// Lends buffers to `work`. Each operand is a buffer's number and whether it is written.
    pub fn lend<R>(
        &mut self,
        operands: &[(usize, bool)],
        work: impl FnOnce(&mut [Operand<'_>]) -> Result<R>,
    ) -> Result<R> {
        self.make_way(operands)?;
        let outcome = self.buffers.lend(operands, work);
        self.earliest_fault(outcome)
    }

    /// Runs a group, now or later.
    pub fn launch<'h>(
        &mut self,
        id: LauncherId,
        shape: &[usize],
        handles: impl IntoIterator<Item = &'h Handle>,
    ) -> Result<()> {
        let numbers: SmallVec<[usize; 16]> = handles.into_iter().map(Handle::number).collect();
        if let Some(analysis) = self.analysis(id, shape, &numbers).filter(|analysis| analysis.is_stencil()) {
            if self.queue.push(id.0, &analysis, &numbers) {
                return Ok(());
            }
            self.finish()?;
            if self.queue.push(id.0, &analysis, &numbers) {
                return Ok(());
            }
        }
        self.launch_now(id, shape, &numbers)
    }

    fn launch_now(&mut self, id: LauncherId, shape: &[usize], numbers: &[usize]) -> Result<()> {
        let operands: SmallVec<[_; 16]> =
            numbers.iter().copied().zip(self.launchers[id.0].writes.iter().copied()).collect();
        self.make_way(&operands)?;
        let Launcher { compiled, notes, .. } = &mut self.launchers[id.0];
        let outcome = self.buffers.lend(&operands, |table| compiled.run(shape, 1, table, notes, &mut String::new()));
        let outcome = outcome.map_err(|fault| explain(fault, notes));
        self.earliest_fault(outcome)
    }

    fn analysis(&mut self, id: LauncherId, shape: &[usize], numbers: &[usize]) -> Option<Arc<StencilAnalysis>> {
        let Launcher { compiled, is_constant, order, analyses, .. } = &mut self.launchers[id.0];
        let compiled = compiled.as_cpu().filter(|_| *order != Order::AtOnce)?;
        let operands: SmallVec<[&Buffer; 16]> = numbers.iter().map(|&number| &**self.buffers.get(number)).collect();
        if !StencilAnalysis::is_worthwhile(&operands) {
            return None;
        }
        if let Some(known) = analyses.iter().find(|analysis| analysis.holds_for(shape, &operands)) {
            return Some(known.clone());
        }
        analyses.truncate(MOST_ANALYSES - 1);
        analyses
            .insert(0, Arc::new(StencilAnalysis::new(compiled, shape, &operands, is_constant, *order == Order::Any)));
        analyses.first().cloned()
    }

    fn make_way(&mut self, operands: &[(usize, bool)]) -> Result<()> {
        let conflicts =
            |&(number, writes): &(usize, bool)| self.queue.writes(number).is_some_and(|also| writes || also);
        if operands.iter().any(conflicts) { self.finish() } else { Ok(()) }
    }

    /// After an error, runs the queue: a fault of a queued launch is earlier in program order, and is reported instead.
    pub fn earliest_fault<R>(&mut self, outcome: Result<R>) -> Result<R> {
        outcome.or_else(|error| self.finish().and(Err(error)))
    }

    /// Runs the queue.
    pub fn finish(&mut self) -> Result<()> {
        let queue = std::mem::take(&mut self.queue);
        if let Some((group, shape, numbers)) = queue.only_level() {
            return self.launch_now(LauncherId(group), shape, numbers);
        }
        #[cfg(test)]
        self.blocks.push(queue.groups().map(|group| self.launchers[group].name.clone()).collect());
        let operands: Vec<(usize, bool)> = queue.buffers().collect();
        let mut groups: Vec<_> = self.launchers.iter_mut().map(|launcher| launcher.compiled.as_cpu_mut()).collect();
        let outcome = self.buffers.lend(&operands, |table| queue.run(&mut groups, table));
        outcome.map_err(|(group, fault)| explain(fault, &self.launchers[group].notes))
    }
}

fn explain(GroupFault { launch, error }: GroupFault, notes: &[Option<String>]) -> Error {
    notes[launch % notes.len()].iter().fold(error, |error, note| error.map(|error| error.note(note)))
}
